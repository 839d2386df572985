//! What a scaling study asks a front end to time, and what it gets back.

use super::emulated_atoms::check_periodic;
use crate::comm::{Communicator, Route};
use crate::domain::{ClusterRates, DeviceModel, MeshLoad, Placement, ProcessGrid, RankCounts, RequestedRanks};
use crate::error::{Error, ErrorKind, Result};
use crate::particles::Dynamics;
use std::time::{Duration, Instant};

/// One timing of a case on all ranks of `comm`.
pub struct Trial<'a> {
    /// The name of the study's case, for messages.
    pub name: &'a str,
    pub comm: &'a Communicator,
    pub placement: &'a Placement,
    /// Whether each rank gets the whole system of the case.
    pub is_weak: bool,
    pub warm_up_steps: u64,
    pub steps: u64,
    /// In an emulated trial, the job of which this process plays a rank, and the cut that it takes if that fits.
    pub emulated: Option<RankCounts>,
    pub cut: RequestedRanks,
}

pub enum TrialResult {
    Timed(StepTimes),
    /// The case and the devices are each valid, but the case is too large for the devices or too small to be cut
    /// among them.
    DoesNotFit(Error),
}

/// What a trial took on this rank.
pub struct StepTimes {
    /// The points along each axis, or else the number of atoms, 1 and 1.
    pub size: [usize; 3],
    /// The ranks along each axis of a grid. For atoms it is empty, unless the trial is emulated.
    pub rank_grid: Vec<usize>,
    pub start_up: Duration,
    /// The time of the timed steps, which includes the two waits.
    pub stepping: Duration,
    pub halo_wait: Duration,
    /// The wait for the other ranks to agree on failures and on the next step.
    pub agreement: Duration,
    /// In an emulated trial of atoms, the time that a model gives the messages of the Ewald mesh.
    pub modelled: Duration,
    /// How many steps the whole case would take at the trial's last time step.
    pub steps_of_case: f64,
    /// In an emulated trial, the seconds per step of one device on an even share of the points, without any cut.
    pub seconds_alone: Option<f64>,
}

impl TrialResult {
    /// The result of a trial in which a valid case could not be put on the devices.
    pub(super) fn of_failed_start(error: Error) -> Result<Self> {
        if error.kind() == ErrorKind::Input { Ok(Self::DoesNotFit(error)) } else { Err(error) }
    }
}

impl Trial<'_> {
    /// The copies of a particle system along each edge of its cell.
    pub(super) fn copies(&self) -> [usize; 3] {
        grown([1; 3], [true; 3], if self.is_weak { self.comm.size() } else { 1 })
    }

    /// The time that the messages of the `meshes` of this rank's share would take in all timed steps of an emulated
    /// job.
    fn time_of_mesh_messages(&self, meshes: &[MeshLoad], grid: &ProcessGrid) -> Duration {
        let Some((job, counts)) = self.placement.emulation.zip(self.emulated).filter(|(job, _)| job.ranks > 1) else {
            return Duration::ZERO;
        };
        // The emulated network is slowed as much as the rank's blocks are by sharing one device.
        let devices = counts.blocks / counts.ranks;
        let rates = ClusterRates {
            device: &DeviceModel::H100,
            seconds_per_point: 0.0,
            bandwidth: job.bandwidth * devices as f64,
            latency: job.latency / devices as f64,
            lost_seconds_per_byte: 0.0,
            cards_per_node: devices * counts.ranks_per_node,
            staged: self.placement.route != Some(Route::CudaAware),
        };
        let of_job =
            |mesh: &MeshLoad| MeshLoad { points: [0, 1, 2].map(|a| mesh.points[a] * grid.ranks[a] as f64), ..*mesh };
        let seconds = meshes.iter().map(|mesh| of_job(mesh).message_seconds(grid, &rates));
        Duration::from_secs_f64(self.steps as f64 * devices as f64 * seconds.fold(0.0, |sum, one| sum + one))
    }

    /// Times a run of atoms. `began` is the start of its set-up, and `all_steps` the length of the whole case.
    pub(super) fn time_atoms(&self, dynamics: &mut Dynamics, began: Instant, all_steps: u64) -> Result<TrialResult> {
        let start_up = began.elapsed();
        check_periodic(dynamics.cell(), self.placement.emulated_cuts())?;
        dynamics.advance(self.warm_up_steps)?;
        let atoms = dynamics.statistics().atoms.iter().sum::<u64>() as usize;
        self.comm.barrier();
        let (start, waited) = (Instant::now(), dynamics.waits());
        dynamics.advance(self.steps)?;
        let (stepping, steps_of_case) = (start.elapsed(), all_steps as f64);
        let [halo_wait, agreement] = [0, 1].map(|kind| dynamics.waits()[kind] - waited[kind]);
        let (size, seconds_alone) = ([atoms, 1, 1], None);
        Ok(TrialResult::Timed(StepTimes {
            size,
            rank_grid: Vec::new(),
            start_up,
            stepping,
            halo_wait,
            agreement,
            modelled: self.time_of_mesh_messages(&dynamics.mesh_loads(), dynamics.process_grid()),
            steps_of_case,
            seconds_alone,
        }))
    }
}

/// Multiplies one rank's `points` by `ranks`, for weak scaling. The prime factors go to z, y and x in turn, the largest
/// first.
pub(super) fn grown(mut points: [usize; 3], can_grow: [bool; 3], mut ranks: usize) -> [usize; 3] {
    let axes = (0..3).rev().filter(|&axis| can_grow[axis]).cycle();
    let mut factors = Vec::new();
    while ranks > 1 {
        let least = (2..ranks).find(|&factor| ranks.is_multiple_of(factor)).unwrap_or(ranks);
        factors.push(least);
        ranks /= least;
    }
    factors.into_iter().rev().zip(axes).for_each(|(factor, axis)| points[axis] *= factor);
    points
}

#[cfg(test)]
mod tests {
    use super::grown;

    #[test]
    fn z_y_and_x_grow_in_turn() {
        let expected = [(1, [8, 9, 10]), (2, [8, 9, 20]), (4, [8, 18, 20]), (8, [16, 18, 20]), (16, [16, 18, 40])];
        for (ranks, points) in expected.into_iter().chain([(6, [8, 18, 30]), (7, [8, 9, 70])]) {
            assert_eq!(grown([8, 9, 10], [true; 3], ranks), points);
        }
    }

    #[test]
    fn each_rank_keeps_its_points_and_absent_axes_stay_absent() {
        for (points, ranks) in [[5, 1, 1], [5, 7, 1], [5, 1, 7], [3, 5, 7]].into_iter().zip([12, 360, 97, 4096]) {
            let all = grown(points, points.map(|length| length > 1), ranks);
            assert_eq!(all.iter().product::<usize>(), ranks * points.iter().product::<usize>());
            assert_eq!(all.map(|length| length > 1), points.map(|length| length > 1));
        }
    }
}
