//! The case that the benchmarks run, and how its steps are timed.

use super::{Bench, Measurement};
use crate::case::{CaseSource, GridCase};
use crate::comm::Communicator;
use crate::error::Result;
use crate::grid::Fields;
use crate::job::RankSpread;
use crate::simulation::GridSimulation;

/// The MHD case. Every term is on, and every field varies along every axis.
pub const CASE: &str = r#"
physics = "mhd"
grid.size = ["2*pi", "2*pi", "2*pi"]
time = { dt = 1e-4, steps = 1 }
output = { snapshots = false, checkpoints = false }
mhd = { viscosity = 2e-3, bulk_viscosity = 1e-3, resistivity = 2e-3, conductivity = 2e-3 }

[initial]
lnrho = "0.1 * sin(x + 1) * cos(y) * sin(2*z)"
ux = "0.2 * sin(x) * cos(y + 2) * cos(z)"
uy = "0.2 * cos(2*x) * sin(y) * cos(z + 3)"
uz = "0.2 * cos(x + 4) * cos(2*y) * sin(z)"
ax = "0.1 * cos(x) * sin(y + 5) * sin(z)"
ay = "0.1 * sin(x) * cos(2*y) * sin(z + 6)"
az = "0.1 * sin(x + 7) * sin(y) * cos(2*z)"
ss = "0.1 * cos(2*x) * sin(y + 8) * cos(z)"
"#;

impl Bench<'_> {
    pub(super) fn points_override(&self) -> String {
        format!("grid.points={:?}", self.points)
    }

    /// Reads a case on this benchmark's grid. Each of the `changes` is `table.key=VALUE`.
    pub(super) fn case(&self, source: CaseSource, changes: &[&str]) -> Result<GridCase> {
        let overrides = changes.iter().map(|change| change.to_string()).chain([self.points_override()]);
        GridCase::new(source, &Vec::from_iter(overrides))
    }

    pub(super) fn mhd_case(&self, changes: &[&str]) -> Result<GridCase> {
        self.case(CaseSource::text("bench", CASE), changes)
    }

    pub(super) fn start_mhd(&self, changes: &[&str]) -> Result<GridSimulation> {
        self.warmed_up(&self.mhd_case(changes)?)
    }

    pub(super) fn warmed_up(&self, case: &GridCase) -> Result<GridSimulation> {
        let mut simulation = GridSimulation::placed(case, self.comm, &self.placement)?;
        simulation.step(2)?;
        Ok(simulation)
    }

    pub(super) fn time(&self, simulation: &mut GridSimulation) -> Result<Measurement> {
        let seconds_per_step = seconds_per_step(self.comm, simulation)?;
        let Fields { machine, shape, .. } = &simulation.stepper.fields;
        let measurement = Measurement::new(machine, shape.precision.name(), self.points, seconds_per_step);
        Ok(Measurement { kernel: simulation.stepper.kernel(), ..measurement })
    }

    pub(super) fn measure_case(&self, case: &GridCase) -> Result<Measurement> {
        self.time(&mut self.warmed_up(case)?)
    }

    pub(super) fn measure_mhd(&self, changes: &[&str]) -> Result<Measurement> {
        self.time(&mut self.start_mhd(changes)?)
    }
}

/// The median of several timings of some steps, each taken on the slowest rank.
pub fn seconds_per_step(comm: &Communicator, simulation: &mut GridSimulation) -> Result<f64> {
    const SECONDS_PER_REPEAT: f64 = 0.25;
    let steps_per_pass = simulation.stepper.fields.decomposition.steps_per_pass as u64;
    let mut time_steps = |steps: u64| -> Result<f64> {
        comm.barrier();
        simulation.stepper.timers = Default::default();
        simulation.step(steps)?;
        Ok(RankSpread::gather(comm, simulation.stepper.timers.stepping).max / steps as f64)
    };
    let passes = SECONDS_PER_REPEAT / (steps_per_pass as f64 * time_steps(steps_per_pass)?);
    let steps = steps_per_pass * passes.ceil().min(1000.0) as u64;
    median(|| time_steps(steps))
}

pub(super) const REPEATS: usize = 5;

pub(super) fn median(mut time_steps: impl FnMut() -> Result<f64>) -> Result<f64> {
    let mut times = (0..REPEATS).map(|_| time_steps()).collect::<Result<Vec<_>>>()?;
    times.sort_unstable_by(f64::total_cmp);
    Ok(times[REPEATS / 2])
}
