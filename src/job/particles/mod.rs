//! What the jobs of LAMMPS scripts and of Tinker's commands share: the watch on the energy, the search for a checkpoint,
//! and their part of the summary.

mod energy;
mod plan;
mod resume;

pub use energy::{Energy, EnergyBaseline, EnergyMonitor};
pub use plan::{Estimate, Plan};
pub use resume::{ResumeState, State, Trajectory, find_start};

use super::interface::FinalCheckpoint;
use super::{DueAt, JobContext, LoopTimers, Segment, Summary};
use crate::domain::Machine;
use crate::error::{Error, Result};
use crate::output::Destination;
use crate::output::checkpoint::Settings as CaseSettings;
use crate::particles::{Arithmetic, Lists, Settings, Statistics, Units};
use bytesize::ByteSize;
use serde_json::json;

/// Those of plain steps from a fresh start.
pub fn settings(units: Units, arithmetic: Arithmetic, dt: f64, lists: Lists) -> Settings {
    Settings {
        units,
        arithmetic,
        dt,
        lists,
        step: 0,
        ramp: [0; 2],
        resumed: None,
        first_cell: None,
        minimizing: false,
        inner_steps: 1,
        monte_carlo: None,
    }
}

/// The destination of a job of particles, which cannot do without one.
pub fn destination<'a>(context: &JobContext<'a>) -> Result<&'a Destination> {
    context.destination.ok_or_else(|| Error::input("the demo has no particles; try `solver lj-melt`"))
}

/// The segment of a run or a minimisation that ends at `last_step` or before. If it `is_final`, no other follows it.
pub fn segment(atoms: u64, last_step: u64, is_resumed: bool, is_final: bool) -> Segment {
    let (end, final_checkpoint) =
        (DueAt::step(last_step), if is_final { FinalCheckpoint::AfterSteps } else { FinalCheckpoint::Never });
    Segment {
        end,
        size: atoms,
        is_resumed,
        has_fixed_dt: true,
        final_checkpoint,
        shows_bar: false,
        resets_timers: false,
    }
}

/// Logs how the atoms are spread over the devices, and the long-range sum, where they differ from the run `before`.
pub fn log_layout(atoms: u64, now: &Statistics, before: &Statistics) {
    if now.layout != before.layout {
        let memory = ByteSize(now.device_bytes.iter().copied().max().unwrap_or(0));
        tracing::info!("layout: {atoms} atoms, {}; {memory} on the fullest device", now.layout);
    }
    if let Some(sum) = now.long_range.as_ref().filter(|_| now.long_range != before.long_range) {
        tracing::info!("long range: {sum}");
    }
}

/// What the summary says of any job of particles.
pub struct ParticleSummary<'a> {
    /// The values of the case, without the checksums of its inputs.
    pub settings: CaseSettings,
    pub precision: Arithmetic,
    pub units: &'static str,
    pub atoms: u64,
    pub energy: &'a EnergyMonitor,
    /// The counts of the latest run.
    pub statistics: &'a Statistics,
    /// The name of the phase that holds all time outside the others.
    pub remainder: &'static str,
}

impl ParticleSummary<'_> {
    /// Every rank calls this.
    pub fn add_to(self, summary: &mut Summary, machine: &Machine, timers: &LoopTimers) {
        let (comm, drift) = (&machine.comm, self.energy.largest_drift);
        summary.problem = vec![
            // By this checksum `--resume` knows the case of a finished run whose folder has no record.
            ("case_checksum", json!(resume::checksum(&self.settings))),
            ("precision", json!(self.precision)),
            ("units", json!(self.units)),
            ("atoms", json!(self.atoms)),
        ];
        summary.results.extend([("energy_drift", json!(drift)), ("statistics", json!(self.statistics))]);
        summary.set_machine(machine, self.statistics.device_bytes.iter().copied().max());
        for (name, time) in
            [("stepping", timers.stepping), ("output", timers.observing), ("checkpoints", timers.saving)]
        {
            summary.add_phase(comm, name, time);
        }
        summary.add_phase(comm, self.remainder, summary.unassigned);
        if let Some(seconds) = summary.set_speed(comm, timers.steps, timers.stepping) {
            let rate = timers.updates / (seconds * timers.steps as f64);
            summary.throughput = json!({ "atom_steps_per_second": rate, "nanoseconds_per_atom": 1e9 / rate });
            summary
                .remarks
                .push(format!("throughput: {:.4} ms per step, {rate:.3e} atom-steps per second", 1e3 * seconds));
        }
        let remark = |drift| format!("drift of the total energy: {drift:+.2e} of the kinetic and potential energies");
        summary.remarks.extend(drift.map(remark));
    }
}
