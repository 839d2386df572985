//! The job of an AMOEBA case or a Tinker command. Its segments are a minimisation, dynamics, or one after the other.

pub mod analysis;
mod beside;
mod plan;
mod prepare;
mod recorder;
pub mod stages;

pub use plan::plan;

use super::case::AmoebaCase;
use super::simulation::AmoebaSimulation;
use crate::domain::Clock;
use crate::error::{Error, Result};
use crate::job::particles;
use crate::job::{DueAt, Job, LoopTimers, Pause, Segment, Summary};
use crate::output::names;
use crate::simulation::health::DriftFailure;
use recorder::AmoebaRecorder;
use serde_json::json;
use std::path::PathBuf;
use std::time::Duration;
use tracing::{info, warn};

/// The nanoseconds that a day simulates, with steps of `dt` femtoseconds.
pub fn nanoseconds_per_day(dt: f64, seconds_per_step: f64) -> f64 {
    86_400.0 * 1e-6 * dt / seconds_per_step
}

struct AmoebaJob<'a> {
    case: &'a AmoebaCase,
    simulation: AmoebaSimulation,
    recorder: AmoebaRecorder<'a>,
    /// If the job is a stage of `dynamic`, the coordinate file beside which it leaves its results.
    stage_xyz: Option<PathBuf>,
    is_resumed: bool,
    /// Whether the job has begun its first segment.
    has_begun: bool,
}

impl AmoebaJob<'_> {
    /// The segment of the phase that the simulation is in.
    fn begin_phase(&mut self) -> Result<Segment> {
        let simulation = &mut self.simulation;
        let (atoms, is_resumed) = (simulation.atoms(), self.is_resumed && !simulation.is_fresh);
        if let Some(method) = simulation.method() {
            let start = (!is_resumed).then(|| format!("; starting {}", simulation.setup.describe_velocities()));
            info!("dynamics: {method}{}", start.unwrap_or_default());
        }
        self.recorder.begin_phase(simulation, is_resumed)?;
        let (steps, is_final) = (simulation.clock().step..simulation.end_step, is_in_last_phase(simulation));
        Ok(self.recorder.shared.begin_segment(simulation.dynamics().statistics(), atoms, steps, is_resumed, is_final))
    }

    /// Writes the last state, and puts the results beside the coordinates if Tinker would. A minimisation that was
    /// stuck gives the text of its `failure`, which fails the job.
    fn finish_run(&mut self, failure: Option<String>) -> Result<()> {
        let path = self.recorder.write_last_state(&mut self.simulation)?;
        if let Some(text) = failure {
            return Err(Error::solution(format!("{text}; the lowest point is in {}", path.display())));
        }
        let (folder, setup) = (self.recorder.shared.folder, &self.simulation.setup);
        self.simulation.machine.comm.on_root(|| {
            if let Some(xyz) = &self.stage_xyz {
                let trajectory = recorder::trajectory_name(setup).map(|name| folder.path.join(name));
                return beside::end_stage(folder, xyz, trajectory.as_deref(), &setup.files);
            }
            self.case.beside.iter().for_each(|xyz| beside::next_version(folder, xyz, self.is_resumed));
            Ok(())
        })
    }
}

/// Whether the simulation is in its dynamics, or in a minimisation that no dynamics follows.
fn is_in_last_phase(simulation: &AmoebaSimulation) -> bool {
    simulation.method().is_some() || simulation.setup.method.is_none()
}

impl Job for AmoebaJob<'_> {
    fn next_segment(&mut self) -> Result<Option<Segment>> {
        if !std::mem::replace(&mut self.has_begun, true) {
            return self.begin_phase().map(Some);
        }
        let (is_last, mut failure) = (is_in_last_phase(&self.simulation), None);
        if self.simulation.method().is_none() {
            match self.simulation.minimization_report() {
                text if self.simulation.is_converged() => info!("{text}"),
                text if is_last && self.simulation.has_iterations_left() => failure = Some(text),
                text => warn!("{text}"),
            }
        }
        if is_last {
            return self.finish_run(failure).map(|()| None);
        }
        self.simulation.start_dynamics()?;
        // The summary's speed is that of the dynamics.
        Ok(Some(Segment { resets_timers: true, ..self.begin_phase()? }))
    }

    fn clock(&self) -> Clock {
        self.simulation.clock()
    }

    fn has_ended(&self) -> bool {
        self.simulation.has_ended()
    }

    fn observe(&mut self, pause: Pause) -> Result<Option<DriftFailure>> {
        if pause.is_new_step {
            self.recorder.observe(&mut self.simulation)?;
        }
        let step = self.clock().step;
        self.recorder.shared.energy.observe(step, pause, || self.simulation.conserved_energy())
    }

    fn save(&mut self, pause: Pause) -> Result<()> {
        if pause.has_checkpoint { self.recorder.checkpoint(&mut self.simulation) } else { Ok(()) }
    }

    fn next_output(&self) -> DueAt {
        let (setup, step) = (&self.simulation.setup, self.clock().step);
        let intervals = setup.series.iter().copied().chain(setup.trajectory.map(|(every, _)| every));
        let due = intervals.map(|every| DueAt::step((step + 1).next_multiple_of(every)));
        due.fold(self.recorder.shared.energy.next(step), DueAt::or_sooner)
    }

    fn advance(&mut self, steps: u64, _: f64) -> Result<()> {
        self.simulation.advance(steps)
    }

    fn end_segment(&mut self, is_stopping: bool, _: Duration) -> Result<()> {
        if !is_stopping && !recorder::has_row(&self.simulation) {
            self.recorder.write_row(&mut self.simulation)?;
        }
        self.recorder.shared.end_segment(self.simulation.dynamics().statistics());
        Ok(())
    }

    fn save_failed_state(&mut self, _: &Error) -> Result<Option<PathBuf>> {
        // A minimisation that was stuck has saved its lowest point already.
        let is_saved = self.simulation.setup.method.is_none() && self.has_ended();
        (!is_saved).then(|| self.recorder.write_xyz(&mut self.simulation, names::FAILED_XYZ)).transpose()
    }

    fn summarize(&mut self, summary: &mut Summary, timers: &LoopTimers) {
        let (simulation, setup) = (&self.simulation, &self.simulation.setup);
        (summary.case, summary.physics) = (setup.name.clone(), "amoeba");
        summary.problem = particles::problem(&setup.settings(), setup.arithmetic, "real", simulation.atoms());
        summary.results = simulation.minimization_summary();
        self.recorder.shared.summarize(summary, timers, "other");
        if let Some((method, seconds)) = simulation.method().zip(summary.seconds_per_step) {
            let speed = nanoseconds_per_day(method.dt, seconds);
            let iterations = simulation.dipole_iterations as f64 / timers.steps as f64;
            summary.results.extend([("ns_per_day", json!(speed)), ("dipole_iterations_per_step", json!(iterations))]);
            let remark = format!("performance: {speed:.4} ns/day, {iterations:.2} dipole iterations per step");
            summary.remarks.insert(0, remark);
        }
    }
}
