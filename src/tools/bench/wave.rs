//! The workloads of waves.

use super::{Bench, Measurement};
use crate::case::{CaseSource, GridCase, builtin};
use crate::error::Result;
use crate::job::{self, JobContext, JobLimits};
use std::time::Instant;

pub(super) const PLANE: &str = r#"
physics = "wave"
grid.spacing = 1
boundary = { x = "mirror", y = "mirror" }
initial.u = "sin(0.1 * x + 1) * cos(0.07 * y)"
initial.u_previous = "u"
wave = { speed = 1, order = 2 }
time = { dt = 0.5, steps = 1 }
"#;

/// `tests/library/waves/against_devito.py` times the same case.
pub(super) const VOLUME: &str = r#"
physics = "wave"
precision = "f32"
grid.spacing = 1
boundary = { x = "fixed", y = "fixed", z = "fixed" }
initial.u = "sin(0.1 * x) * sin(0.07 * y) * sin(0.13 * z)"
initial.u_previous = "u"
wave = { speed = "2 + sin(0.02 * x) * cos(0.03 * y) * cos(0.05 * z)", order = 8 }
time = { dt = 0.1, steps = 1 }
"#;

/// Times the job `wave-pulse` with its files, from its first step to its end.
pub(super) fn whole_job(bench: &Bench) -> Result<Measurement> {
    let case = sized_case(bench, builtin("wave-pulse")?.source())?;
    let stepping = bench.measure_case(&case)?;
    let (_scratch, destination) = bench.scratch_folder()?;
    let limits = JobLimits { started: Instant::now(), walltime: None, signals: Default::default() };
    let Bench { comm, placement, .. } = bench;
    let summary = job::run(&case, &JobContext { comm, placement, destination: Some(&destination), limits: &limits })?;
    let start_up = summary.phases.iter().find(|(phase, _)| *phase == "start_up");
    let seconds = limits.started.elapsed().as_secs_f64() - start_up.map_or(0.0, |(_, seconds)| seconds.max);
    let of_job = stepping.with_time(seconds / summary.steps as f64).with("seconds", seconds);
    let phases = summary.phases.iter().filter(|(_, seconds)| seconds.max > 0.0);
    Ok(phases.fold(of_job, |all, (phase, time)| all.with(&format!("seconds_{phase}"), time.max)))
}

fn sized_case(bench: &Bench, source: CaseSource) -> Result<GridCase> {
    let axes = if bench.points[2] == 1 { 2 } else { 3 };
    GridCase::new(source, &[format!("grid.points={:?}", &bench.points[..axes])])
}

pub(super) fn measure(bench: &Bench, text: &str) -> Result<Measurement> {
    let measurement = bench.measure_case(&sized_case(bench, CaseSource::text("bench", text))?)?;
    let rate = 1.0 / measurement.ns_per_point;
    Ok(measurement.with("giga_point_steps_per_second", rate))
}
