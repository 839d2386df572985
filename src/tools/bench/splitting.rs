//! What splitting costs: the time of a problem on one device, over its time in several blocks or on several ranks.
//!
//! Where the parts share the device, a perfect split gives 1. Beside each ratio stands its ceiling, in which the same
//! shares are separate problems without halos. A new row implements [`Splittable`], and is a line of the workloads.

use super::{Bench, Measurement, seconds_per_step};
use crate::case::{GridCase, builtin};
use crate::comm::Communicator;
use crate::domain::{Machine, ProcessGrid, RankCounts};
use crate::error::Result;

const BLOCKS: usize = 4;

pub(super) trait Splittable {
    /// Times the whole problem on the ranks and devices of `bench`.
    fn time(&self, bench: &Bench) -> Result<Measurement>;

    /// The seconds per step of one device's share in a job with these `counts`, as a separate problem on `alone`.
    /// All ranks of `together` time such a share at once.
    fn time_share(&self, counts: RankCounts, alone: &Bench, together: &Communicator) -> Result<f64>;
}

pub(super) fn compare(bench: &Bench, problem: &dyn Splittable) -> Result<Measurement> {
    let (machine, single) = (Machine::new(bench.comm, &bench.placement)?, &Communicator::single());
    let alone = |blocks: usize| Bench { comm: single, placement: machine.alone(1).repeated(blocks), ..*bench };
    let mut measurement = Measurement::default();
    let [whole, in_blocks, in_shares] = bench.comm.on_root(|| {
        let whole = problem.time(&alone(1))?.seconds_per_step;
        measurement = problem.time(&alone(BLOCKS))?;
        let share = problem.time_share(RankCounts::uniform(1, BLOCKS, 1), &alone(1), single)?;
        Ok([whole, measurement.seconds_per_step, BLOCKS as f64 * share])
    })?;
    if bench.comm.size() > 1 {
        let on_ranks = problem.time(&Bench { comm: bench.comm, ..alone(1) })?;
        let counts = RankCounts { blocks: bench.comm.size(), even: true, ..machine.rank_map().counts() };
        let (split, shares) = (on_ranks.seconds_per_step, problem.time_share(counts, &alone(1), bench.comm)?);
        measurement = on_ranks.with("whole_over_ranks", whole / split).with("ceiling_of_ranks", whole / shares);
    }
    let measurement = measurement.with("seconds_whole", whole).with("whole_over_blocks", whole / in_blocks);
    Ok(measurement.with("ceiling_of_blocks", whole / in_shares))
}

impl Splittable for GridCase {
    fn time(&self, bench: &Bench) -> Result<Measurement> {
        bench.measure_case(self)
    }

    fn time_share(&self, counts: RankCounts, alone: &Bench, together: &Communicator) -> Result<f64> {
        let grid = ProcessGrid::nominal(&self.shape().load(&self.geometry), &counts, self.ranks)?;
        seconds_per_step(together, &mut together.agree(alone.warmed_up(&self.share_for_timing(grid.blocks)?))?)
    }
}

/// A workload of atoms, whose number is in proportion to the product of `points`.
struct AtomProblem {
    measure: fn(&Bench) -> Result<Measurement>,
    points: [usize; 3],
}

impl Splittable for AtomProblem {
    fn time(&self, bench: &Bench) -> Result<Measurement> {
        (self.measure)(bench)
    }

    /// The share has the shape of the whole. It has whole cells, so its time is scaled to the exact number of atoms.
    fn time_share(&self, counts: RankCounts, alone: &Bench, together: &Communicator) -> Result<f64> {
        let points = self.points.map(|cells| (cells as f64 / (counts.blocks as f64).cbrt()).round().max(1.0) as usize);
        let share = Bench { points, peers: Some(together), placement: alone.placement.clone(), ..*alone };
        let [whole, part] = [self.points, points].map(|cells| cells.iter().product::<usize>() as f64);
        Ok(self.time(&share)?.seconds_per_step * whole / part / counts.blocks as f64)
    }
}

pub(super) fn atoms(bench: &Bench, measure: fn(&Bench) -> Result<Measurement>) -> Result<Measurement> {
    compare(bench, &AtomProblem { measure, points: bench.points })
}

pub(super) fn blast(bench: &Bench) -> Result<Measurement> {
    compare(bench, &bench.case(builtin("blast")?.source(), &[&format!("constants.n={}", bench.points[0])])?)
}

pub(super) fn vortex(bench: &Bench) -> Result<Measurement> {
    compare(bench, &bench.case(builtin("taylor-green")?.source(), &["flow.scheme=weno5"])?)
}

pub(super) fn shot(bench: &Bench) -> Result<Measurement> {
    // A small grid is coarsened until it holds the case's 2 km of receivers, whatever that does to the waves.
    let spacing = 2000usize.div_ceil(bench.points.into_iter().fold(usize::MAX, usize::min).max(2) - 1).max(10);
    let changes = [&format!("grid.spacing={spacing}"), "wave.max_dispersion=false"];
    compare(bench, &bench.case(builtin("seismic-shot")?.source(), &changes)?)
}
