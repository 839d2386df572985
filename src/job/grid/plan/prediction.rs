//! The time per step that the halo model predicts, on one layout and on larger ones.

use super::steps_of_case;
use crate::case::GridCase;
use crate::domain::{ClusterRates, DeviceModel, HaloLoad, PassCost, ProcessGrid, RankCounts, RequestedRanks};
use crate::error::Result;
use crate::grid::{Stepper, SweepWork, TimeStepControl};
use crate::job::log::{counted, format_size, significant};
use crate::math::Precision;
use serde::Serialize;
use std::fmt;

/// Larger layouts are listed up to this many devices, and down to this efficiency.
pub const MOST_DEVICES: usize = 4096;
pub const LEAST_EFFICIENCY: f64 = 0.1;
/// Another layout is recommended if it takes less than this share of the time.
const ADVICE_BELOW: f64 = 0.95;

/// The machine that a plan is for. What is left out is taken from [`ClusterRates::nominal`].
#[derive(Clone, Copy)]
pub struct Cluster {
    pub ranks: usize,
    pub devices_per_rank: usize,
    pub ranks_per_node: usize,
    pub cards_per_node: Option<usize>,
    pub device: &'static DeviceModel,
    /// The time per point of a whole step on one device.
    pub seconds_per_point: Option<f64>,
    pub bandwidth: Option<f64>,
    pub latency: Option<f64>,
    pub lost_seconds_per_byte: f64,
    pub staged: bool,
    pub overlap: bool,
}

#[derive(Serialize)]
pub struct Prediction {
    #[serde(flatten)]
    asked: LayoutTime,
    /// The steps of the whole case, as far as they can be known or estimated.
    steps: Option<f64>,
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
    /// The time and the cost of the whole case, without output.
    run_hours: Option<f64>,
    gpu_hours: Option<f64>,
}

#[derive(Serialize)]
struct Assumptions {
    device: &'static str,
    ns_per_point: f64,
    /// Whether `ns_per_point` is the rate of that model of GPU, rather than given or measured.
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
    steps_of_case: Option<f64>,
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
        let pass = cost.seconds(self.overlap);
        // An all-reduce, of 2 log2(ranks) latencies, agrees on failures and on the time step.
        let steps_per_agreement =
            if let TimeStepControl::Fixed(_) = self.case.time.step_control { Stepper::STEPS_UNCHECKED } else { 1 };
        let agreement = 2.0 * (ranks as f64).log2().ceil() * self.rates.latency / steps_per_agreement as f64;
        let seconds_per_step = self.passes * pass + agreement;
        let ideal = self.passes * self.rates.seconds_per_point * self.case.geometry.count() as f64 / devices as f64;
        let rank_grid = arrangement.ranks[..self.case.geometry.dimensions].to_vec();
        let waiting_seconds = self.passes * (pass - cost.busy) + agreement;
        let efficiency = ideal / seconds_per_step;
        let run_hours = self.steps_of_case.map(|steps| steps * seconds_per_step / 3600.0);
        let gpu_hours = run_hours.map(|hours| hours * devices as f64);
        LayoutTime { ranks, devices, rank_grid, seconds_per_step, efficiency, waiting_seconds, run_hours, gpu_hours }
    }

    /// The time on `cluster` with the decomposition that a run would choose.
    fn predict_default(&self, cluster: Cluster, wanted: RequestedRanks) -> Result<LayoutTime> {
        ProcessGrid::nominal(&self.load, &cluster.counts(), wanted).map(|arrangement| self.predict(&arrangement))
    }

    fn advice(&self, cluster: Cluster, asked: &LayoutTime) -> Vec<String> {
        let is_faster = |layout: &LayoutTime| layout.seconds_per_step < ADVICE_BELOW * asked.seconds_per_step;
        let best = ProcessGrid::fastest(&self.load, &cluster.counts(), [None; 3], &self.rates);
        // The advice is what `grid.ranks` would give, which leaves the cut among a rank's devices to the nominal rates.
        let recut = best.and_then(|best| self.predict_default(cluster, best.ranks.map(Some))).ok().filter(is_faster);
        Vec::from_iter(recut.map(|layout| format!("grid.ranks = {:?} would be faster: {layout}", layout.rank_grid)))
    }
}

/// The time of a step of one point on a `device`. Memory or arithmetic bounds each sweep, at rates that are fitted to
/// the benchmarks of an H100.
fn seconds_per_point(case: &GridCase, device: &DeviceModel) -> Result<f64> {
    const BYTES_PER_SECOND: f64 = 2.2e12;
    let is_f64 = case.precision == Precision::F64;
    let operations_per_second = if is_f64 { 8.9e12 } else { 16.5e12 };
    let moving = |bytes: f64| bytes / BYTES_PER_SECOND * device.slowdown(false);
    if let Some(bytes) = case.physics.bytes_per_point_step(case.precision) {
        return Ok(moving(bytes));
    }
    let seconds = |SweepWork { values, operations }| {
        let computing = operations as f64 / operations_per_second * device.slowdown(is_f64);
        computing.max(moving((values * case.precision.bytes()) as f64))
    };
    Ok(case.physics.equations(&case.geometry)?.schedule(case.precision, false).sweeps().into_iter().map(seconds).sum())
}

impl Prediction {
    /// The prediction for a case that takes `passes` passes over the grid for `steps` steps.
    pub fn new(case: &GridCase, passes: usize, steps: usize, cluster: Cluster) -> Result<Self> {
        let (load, passes) = (case.shape().load(&case.geometry), passes as f64 / steps as f64);
        let mut nominal = ClusterRates::nominal(&load, cluster.ranks_per_node * cluster.devices_per_rank);
        nominal.seconds_per_point = seconds_per_point(case, cluster.device)? / passes;
        let rates = ClusterRates {
            device: cluster.device,
            seconds_per_point: cluster.seconds_per_point.map_or(nominal.seconds_per_point, |step| step / passes),
            bandwidth: cluster.bandwidth.unwrap_or(nominal.bandwidth),
            latency: cluster.latency.unwrap_or(nominal.latency),
            lost_seconds_per_byte: cluster.lost_seconds_per_byte,
            cards_per_node: cluster.cards_per_node.unwrap_or(nominal.cards_per_node),
            staged: cluster.staged,
        };
        let model = CostModel {
            case,
            load,
            rates,
            passes,
            steps,
            steps_of_case: steps_of_case(case),
            overlap: cluster.overlap,
        };
        let asked = model.predict_default(cluster, case.ranks)?;
        let larger = (1..).map_while(|doublings| {
            let ranks = cluster.ranks << doublings;
            let fills_nodes = ranks < cluster.ranks_per_node || ranks.is_multiple_of(cluster.ranks_per_node);
            model.predict_default(Cluster { ranks, ..cluster }, [None; 3]).ok().filter(|_| fills_nodes)
        });
        let is_listed = |layout: &LayoutTime| layout.devices <= MOST_DEVICES && layout.efficiency >= LEAST_EFFICIENCY;
        Ok(Self {
            steps: model.steps_of_case,
            assumptions: Assumptions {
                device: cluster.device.name,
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

    pub fn device(&self) -> &'static str {
        self.assumptions.device
    }
}

impl fmt::Display for LayoutTime {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{:.3} ms per step", 1e3 * self.seconds_per_step)
    }
}

impl fmt::Display for Prediction {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let Self { asked, steps, assumptions: assumed, advice, scaling } = self;
        let efficiency = 100.0 * asked.efficiency;
        writeln!(out, "prediction     {asked} at {efficiency:.0}% efficiency; from a model, not a measurement")?;
        let cost = |LayoutTime { devices, seconds_per_step, .. }: &LayoutTime| {
            significant(steps.unwrap_or(1e3) * seconds_per_step * *devices as f64 / 3600.0, 2)
        };
        match steps.zip(asked.run_hours) {
            Some((steps, hours)) => {
                write!(out, "  whole case   about {steps} steps, {} hours and ", significant(hours, 2))?
            }
            None => write!(out, "  cost         `cfl` decides the steps; each 1,000 of them take ")?,
        }
        writeln!(out, "{} GPU-hours", cost(asked))?;
        let device = if assumed.nominal_rate { assumed.device } else { "device" };
        writeln!(out, "  assuming     {:.3} ns per point and step on one {device}", assumed.ns_per_point)?;
        let (ranks, cards) = (counted(assumed.ranks_per_node, "rank"), counted(assumed.cards_per_node, "network card"));
        let (bandwidth, latency) = (1e-9 * assumed.bytes_per_second_per_card, 1e6 * assumed.latency_seconds);
        let overlap = if assumed.overlap { "overlapped" } else { "not overlapped" };
        write!(out, "               nodes with {ranks} and {cards} of {bandwidth:.3} GB/s; ")?;
        writeln!(out, "a latency of {latency:.1} us; {} halos, {overlap}", assumed.halo)?;
        advice.iter().try_for_each(|line| writeln!(out, "  advice       {line}"))?;
        write!(out, "\n   ranks  devices            cut   ms per step  efficiency    GPU-hours  (predicted)")?;
        scaling.iter().try_for_each(|layout @ LayoutTime { ranks, devices, rank_grid, efficiency, .. }| {
            let (cut, time, percent) = (format_size(rank_grid), 1e3 * layout.seconds_per_step, 100.0 * efficiency);
            write!(out, "\n{ranks:>8} {devices:>8} {cut:>14} {time:>13.3} {percent:>10.0}% {:>12}", cost(layout))
        })
    }
}
