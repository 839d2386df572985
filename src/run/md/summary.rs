//! The `summary.json` of a job of particles, and the lines that open and close its log.

use super::resume::{self, Past};
use super::runner::Runner;
use crate::case::lammps::{Script, System};
use crate::device::host;
use crate::device::selection::Request;
use crate::domain::Machine;
use crate::error::Result;
use crate::output::checkpoint::Change;
use crate::output::{PROGRAM, VERSION};
use crate::particles::{Arithmetic, Statistics};
use crate::run::job::Ending;
use crate::run::log::{self, RANKS_LISTED, counted};
use crate::run::stop::Reason;
use crate::run::summary::{Spread, as_map};
use serde::Serialize;
use serde_json::{Value, json};
use std::collections::BTreeSet;
use std::time::Duration;
use tracing::info;

#[derive(Serialize)]
pub struct Summary {
    program: &'static str,
    version: &'static str,
    status: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<String>,
    #[serde(rename = "stopped_by", skip_serializing_if = "Option::is_none")]
    pub stop: Option<Reason>,
    case: String,
    /// By which `--resume` knows that a finished run has nothing left to do.
    case_checksum: u32,
    physics: &'static str,
    precision: Arithmetic,
    units: &'static str,
    atoms: u64,
    steps: u64,
    time: f64,
    dt: f64,
    /// Those that have ended, with the minimisations.
    runs: u64,
    resumed: Value,
    /// Over all jobs of the run. All that follows is of this job alone.
    changes: Vec<Change>,
    /// Of stepping alone, on the slowest rank.
    seconds_per_step: Option<f64>,
    wall_seconds: f64,
    checkpoint_seconds: Option<f64>,
    throughput: Option<Throughput>,
    layout: Value,
    /// Of the latest run.
    statistics: Statistics,
    /// In seconds.
    #[serde(serialize_with = "as_map")]
    phases: Vec<(&'static str, Spread)>,
    memory: Value,
    /// The last row of the table.
    #[serde(serialize_with = "as_map")]
    diagnostics: Vec<(String, f64)>,
}

#[derive(Serialize)]
struct Throughput {
    atom_steps_per_second: f64,
    nanoseconds_per_atom: f64,
}

pub fn hosts(machine: &Machine) -> usize {
    machine.seats.iter().map(|seat| &seat.host).collect::<BTreeSet<_>>().len()
}

fn blocks(machine: &Machine) -> usize {
    machine.seats.iter().map(|seat| seat.devices.len()).sum()
}

pub fn log_opening(script: &Script, machine: &Machine) {
    let precision = if script.arithmetic == Arithmetic::Mixed { "mixed precision" } else { "f64" };
    let (ranks, hosts) = (counted(machine.seats.len(), "rank"), counted(hosts(machine), "host"));
    info!(
        "{PROGRAM} {VERSION}: {}, md in {precision}; {ranks} on {hosts}, {}",
        script.name,
        counted(blocks(machine), "block")
    );
    for (rank, seat) in machine.seats.iter().enumerate().take(RANKS_LISTED) {
        info!("rank {rank} on {}: {}; {}", seat.host, seat.devices.join(", "), counted(seat.threads, "thread"));
    }
    if machine.has_gpu() && machine.seats.len() > 1 {
        info!("halos are {}: {}", machine.route.name(), machine.reason_for_route);
    }
    if machine.placement.devices == Request::Auto && !machine.has_gpu() {
        info!("no GPU was found, so the CPU is used");
    }
}

impl Summary {
    /// Every rank calls this.
    pub fn gather(
        script: &Script,
        Runner { machine, recorder, account, .. }: &Runner,
        system: &mut System,
        past: Past,
        outcome: &Result<Option<Reason>>,
        (start_up, wall): (Duration, Duration),
    ) -> Self {
        let spread = |own: Duration| Spread::of(&machine.comm.all_gather(own.as_secs_f64()));
        let stepping = Some(spread(account.stepping).max).filter(|_| account.steps > 0);
        let phases = [
            ("start_up", start_up),
            ("stepping", account.stepping),
            ("output", account.output),
            ("checkpoints", account.checkpoints),
            ("between_runs", wall.saturating_sub(start_up + account.stepping + account.output + account.checkpoints)),
        ];
        let throughput = |seconds: f64| Throughput {
            atom_steps_per_second: account.atom_steps / seconds,
            nanoseconds_per_atom: 1e9 * seconds / account.atom_steps,
        };
        Self {
            program: PROGRAM,
            version: VERSION,
            status: match outcome {
                Ok(None) => "finished",
                Ok(Some(_)) => "stopped",
                Err(_) => "failed",
            },
            error: outcome.as_ref().err().map(ToString::to_string),
            stop: outcome.clone().unwrap_or(None),
            case: script.name.clone(),
            case_checksum: resume::checksum(script),
            physics: "md",
            precision: script.arithmetic,
            units: system.units.name,
            atoms: system.atoms().unwrap_or(0),
            steps: system.clock.step,
            time: system.clock.time(),
            dt: system.clock.dt,
            runs: system.clock.career.runs,
            resumed: past.resumed,
            changes: past.changes,
            seconds_per_step: stepping.map(|seconds| seconds / account.steps as f64),
            wall_seconds: spread(wall).max,
            checkpoint_seconds: recorder.checkpoint_time.map(|time| time.as_secs_f64()),
            throughput: stepping.map(throughput),
            layout: json!({
                "ranks": machine.seats.len(),
                "hosts": hosts(machine),
                "blocks": blocks(machine),
                "halo": machine.route.name(),
                "seats": machine.seats,
            }),
            statistics: account.statistics.clone(),
            phases: phases.map(|(name, own)| (name, spread(own))).into(),
            memory: json!({
                "device_bytes": account.statistics.device_bytes.iter().max(),
                "host_bytes": machine.comm.all_gather(host::peak_memory()).iter().max(),
            }),
            diagnostics: recorder.latest.clone(),
        }
    }

    pub fn close(self) -> Ending {
        if let Some((seconds, Throughput { atom_steps_per_second: rate, .. })) =
            self.seconds_per_step.zip(self.throughput.as_ref())
        {
            info!("throughput: {:.4} ms per step, {rate:.3e} atom-steps per second", 1e3 * seconds);
        }
        log::shares(self.wall_seconds, &self.phases);
        let Self { steps, time, stop, phases, diagnostics, .. } = self;
        Ending { step: steps, time, has_run: true, stop, phases, diagnostics }
    }
}
