//! The time per step that the halo model predicts, on one layout and on larger ones.

use crate::case::GridCase;
use crate::domain::{ClusterRates, HaloLoad, PassCost, ProcessGrid, RankCounts, RequestedRanks};
use crate::error::Result;
use crate::grid::{Stepper, TimeStepControl};
use crate::job::log::{counted, format_size};
use serde::Serialize;
use std::fmt;

/// Larger layouts are listed up to this many devices, and down to this efficiency.
const MOST_DEVICES: usize = 4096;
const LEAST_EFFICIENCY: f64 = 0.1;
/// Another layout is recommended if it takes less than this share of the time.
const ADVICE_BELOW: f64 = 0.95;

/// The machine that a plan is for. What is left out is taken from [`ClusterRates::nominal`].
#[derive(Clone, Copy)]
pub struct Cluster {
    pub ranks: usize,
    pub devices_per_rank: usize,
    pub ranks_per_node: usize,
    pub cards_per_node: Option<usize>,
    /// The time per point of a whole step on one device.
    pub seconds_per_point: Option<f64>,
    pub bandwidth: Option<f64>,
    pub latency: Option<f64>,
    pub staged: bool,
    pub overlap: bool,
}

#[derive(Serialize)]
pub struct Prediction {
    #[serde(flatten)]
    asked: LayoutTime,
    assumptions: Assumptions,
    advice: Vec<String>,
    /// The layout that was asked for, and then with the ranks doubled again and again.
    scaling: Vec<LayoutTime>,
}

#[derive(Clone, Serialize)]
struct LayoutTime {
    ranks: usize,
    devices: usize,
    rank_grid: Vec<usize>,
    seconds_per_step: f64,
    /// The ideal time, without waits or redundant work in halos, over the predicted time.
    efficiency: f64,
    /// The part of a step in which the devices wait.
    waiting_seconds: f64,
}

#[derive(Serialize)]
struct Assumptions {
    ns_per_point: f64,
    /// Whether `ns_per_point` is the rate of an H100, rather than given or measured.
    nominal_rate: bool,
    bytes_per_second_per_card: f64,
    latency_seconds: f64,
    cards_per_node: usize,
    ranks_per_node: usize,
    halo: &'static str,
    overlap: bool,
}

struct CostModel<'a> {
    case: &'a GridCase,
    load: HaloLoad,
    rates: ClusterRates,
    /// The passes over the grid in one step.
    passes: f64,
    /// The steps that one pass takes, which multiply the depth of its halos.
    steps: usize,
    overlap: bool,
}

impl Cluster {
    pub fn counts(&self) -> RankCounts {
        RankCounts::uniform(self.ranks, self.devices_per_rank, self.ranks_per_node)
    }
}

impl CostModel<'_> {
    fn predict(&self, arrangement: &ProcessGrid) -> LayoutTime {
        let (ranks, devices) = (arrangement.ranks.iter().product(), arrangement.blocks.iter().product());
        let load = HaloLoad { depth: self.steps * self.load.depth, ..self.load };
        let cost = PassCost::of(&load, arrangement, &self.rates);
        let computing = cost.boundary + cost.interior;
        let pass = if self.overlap { cost.seconds() } else { computing + cost.transfer };
        // An all-reduce, of 2 log2(ranks) latencies, agrees on failures and on the time step.
        let steps_per_agreement =
            if let TimeStepControl::Fixed(_) = self.case.time.step_control { Stepper::STEPS_UNCHECKED } else { 1 };
        let agreement = 2.0 * (ranks as f64).log2().ceil() * self.rates.latency / steps_per_agreement as f64;
        let seconds_per_step = self.passes * pass + agreement;
        let ideal = self.passes * self.rates.seconds_per_point * self.case.geometry.count() as f64 / devices as f64;
        let rank_grid = arrangement.ranks[..self.case.geometry.dimensions].to_vec();
        let waiting_seconds = self.passes * (pass - computing) + agreement;
        let efficiency = ideal / seconds_per_step;
        LayoutTime { ranks, devices, rank_grid, seconds_per_step, efficiency, waiting_seconds }
    }

    /// The time on `cluster` with the decomposition that a run would choose.
    fn predict_default(&self, cluster: Cluster, wanted: RequestedRanks) -> Result<LayoutTime> {
        ProcessGrid::nominal(&self.load, &cluster.counts(), wanted).map(|arrangement| self.predict(&arrangement))
    }

    fn advice(&self, cluster: Cluster, asked: &LayoutTime) -> Vec<String> {
        let is_faster = |layout: &LayoutTime| layout.seconds_per_step < ADVICE_BELOW * asked.seconds_per_step;
        let best = ProcessGrid::fastest(&self.load, &cluster.counts(), [None; 3], &self.rates);
        let recut = best.map(|best| self.predict(&best)).ok().filter(is_faster);
        let recut = recut.map(|layout| format!("grid.ranks = {:?} would be faster: {layout}", layout.rank_grid));
        let Cluster { ranks, devices_per_rank: devices, ranks_per_node, .. } = cluster;
        let (ranks, ranks_per_node) = (ranks * devices, ranks_per_node * devices);
        let one_each = Cluster { ranks, devices_per_rank: 1, ranks_per_node, ..cluster };
        let split = self.predict_default(one_each, [None; 3]).ok().filter(|layout| devices > 1 && is_faster(layout));
        recut.into_iter().chain(split.map(|layout| format!("one rank per GPU would be faster: {layout}"))).collect()
    }
}

impl Prediction {
    /// The prediction for a case that takes `passes` passes over the grid for `steps` steps.
    pub fn new(case: &GridCase, passes: usize, steps: usize, cluster: Cluster) -> Result<Self> {
        let (load, passes) = (case.shape().load(&case.geometry), passes as f64 / steps as f64);
        let mut nominal = ClusterRates::nominal(&load, cluster.ranks_per_node * cluster.devices_per_rank);
        if let Some(bytes) = case.physics.bytes_per_point_step(case.precision) {
            // The memory bandwidth that the wave benchmarks reach on an H100.
            const BYTES_PER_SECOND: f64 = 2.2e12;
            nominal.seconds_per_point = bytes / BYTES_PER_SECOND;
        }
        let rates = ClusterRates {
            seconds_per_point: cluster.seconds_per_point.map_or(nominal.seconds_per_point, |step| step / passes),
            bandwidth: cluster.bandwidth.unwrap_or(nominal.bandwidth),
            latency: cluster.latency.unwrap_or(nominal.latency),
            cards_per_node: cluster.cards_per_node.unwrap_or(nominal.cards_per_node),
            staged: cluster.staged,
        };
        let model = CostModel { case, load, rates, passes, steps, overlap: cluster.overlap };
        let asked = model.predict_default(cluster, case.ranks)?;
        let larger = (1..).map_while(|doublings| {
            let ranks = cluster.ranks << doublings;
            let fills_nodes = ranks < cluster.ranks_per_node || ranks.is_multiple_of(cluster.ranks_per_node);
            model.predict_default(Cluster { ranks, ..cluster }, [None; 3]).ok().filter(|_| fills_nodes)
        });
        let is_listed = |layout: &LayoutTime| layout.devices <= MOST_DEVICES && layout.efficiency >= LEAST_EFFICIENCY;
        Ok(Self {
            assumptions: Assumptions {
                ns_per_point: 1e9 * passes * rates.seconds_per_point,
                nominal_rate: cluster.seconds_per_point.is_none(),
                bytes_per_second_per_card: rates.bandwidth,
                latency_seconds: rates.latency,
                cards_per_node: rates.cards_per_node,
                ranks_per_node: cluster.ranks_per_node,
                halo: if cluster.staged { "staged" } else { "cuda-aware" },
                overlap: cluster.overlap,
            },
            advice: model.advice(cluster, &asked),
            scaling: [asked.clone()].into_iter().chain(larger.take_while(is_listed)).collect(),
            asked,
        })
    }
}

impl fmt::Display for LayoutTime {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{:.3} ms per step", 1e3 * self.seconds_per_step)
    }
}

impl fmt::Display for Prediction {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let Self { asked, assumptions: assumed, advice, scaling } = self;
        let efficiency = 100.0 * asked.efficiency;
        writeln!(out, "prediction     {asked} at {efficiency:.0}% efficiency; from a model, not a measurement")?;
        let source = if assumed.nominal_rate { ", as on an H100" } else { "" };
        writeln!(out, "  assuming     {:.3} ns per point and step on one device{source}", assumed.ns_per_point)?;
        let (ranks, cards) = (counted(assumed.ranks_per_node, "rank"), counted(assumed.cards_per_node, "network card"));
        let (bandwidth, latency) = (1e-9 * assumed.bytes_per_second_per_card, 1e6 * assumed.latency_seconds);
        let overlap = if assumed.overlap { "overlapped" } else { "not overlapped" };
        write!(out, "               nodes with {ranks} and {cards} of {bandwidth:.3} GB/s; ")?;
        writeln!(out, "a latency of {latency:.1} us; {} halos, {overlap}", assumed.halo)?;
        advice.iter().try_for_each(|line| writeln!(out, "  advice       {line}"))?;
        write!(out, "\n   ranks  devices            cut   ms per step  efficiency  (predicted)")?;
        scaling.iter().try_for_each(|LayoutTime { ranks, devices, rank_grid, seconds_per_step, efficiency, .. }| {
            let (cut, time, percent) = (format_size(rank_grid), 1e3 * seconds_per_step, 100.0 * efficiency);
            write!(out, "\n{ranks:>8} {devices:>8} {cut:>14} {time:>13.3} {percent:>10.0}%")
        })
    }
}
