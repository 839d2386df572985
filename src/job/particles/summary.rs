//! The `summary.json` of a job of particles, and the lines that open and close its log.

use super::Account;
use super::resume::{self, Past};
use crate::domain::{Clock, Machine};
use crate::error::Result;
use crate::job::ending::{Ending, Spread, Status, as_map, host_bytes};
use crate::job::log;
use crate::job::log::{RANKS_LISTED, counted};
use crate::job::resumed::Resumed;
use crate::job::stop::Reason;
use crate::output::checkpoint::{Change, Settings};
use crate::output::{PROGRAM, VERSION};
use crate::particles::{Arithmetic, Statistics};
use bytesize::ByteSize;
use serde::Serialize;
use serde_json::{Value, json};
use std::time::Duration;
use tracing::info;

/// What has run, and where it has ended.
pub struct Subject<'a> {
    pub case: &'a str,
    pub settings: Settings,
    pub physics: &'static str,
    pub precision: Arithmetic,
    pub units: &'static str,
    pub atoms: u64,
    pub clock: Clock,
    /// The keys that only this physics has.
    pub particulars: Vec<(&'static str, Value)>,
    /// The name of the time that belongs to no other phase.
    pub remainder: &'static str,
    /// The last row of the table.
    pub diagnostics: Vec<(String, f64)>,
}

#[derive(Serialize)]
pub struct Summary {
    #[serde(flatten)]
    pub status: Status,
    case: String,
    /// By which `--resume` knows the case of a finished run whose folder has no record.
    case_checksum: u32,
    physics: &'static str,
    precision: Arithmetic,
    units: &'static str,
    atoms: u64,
    steps: u64,
    time: f64,
    dt: f64,
    #[serde(flatten, serialize_with = "as_map")]
    pub particulars: Vec<(&'static str, Value)>,
    resumed: Option<Resumed>,
    /// Over all jobs of the run. All that follows is of this job alone.
    changes: Vec<Change>,
    /// The largest, as a share of the kinetic and potential energies, in the runs that must conserve their sum.
    energy_drift: Option<f64>,
    /// Of stepping alone, on the slowest rank.
    pub seconds_per_step: Option<f64>,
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

pub fn log_opening(case: &str, physics: &str, arithmetic: Arithmetic, machine: &Machine) {
    let precision = if arithmetic == Arithmetic::Mixed { "mixed precision" } else { "f64" };
    let (ranks, hosts) = (counted(machine.seats.len(), "rank"), counted(machine.hosts(), "host"));
    info!(
        "{PROGRAM} {VERSION}: {case}, {physics} in {precision}; {ranks} on {hosts}, {}",
        counted(machine.blocks(), "block")
    );
    for (rank, seat) in machine.seats.iter().enumerate().take(RANKS_LISTED) {
        info!("rank {rank} on {}: {}; {}", seat.host, seat.devices.join(", "), counted(seat.threads, "thread"));
    }
    log::choices(machine);
}

/// Says where the state of a failed solution is, or why it has not been `written` there.
pub fn log_failed_state(written: Result<()>, path: &std::path::Path) {
    match written {
        Ok(()) => info!("the failed state is in {}", path.display()),
        Err(cause) => tracing::warn!("the failed state is not saved: {cause}"),
    }
}

/// Says only what differs from the run `before`.
pub fn log_layout(atoms: u64, now: &Statistics, before: &Statistics) {
    if now.layout != before.layout {
        let memory = ByteSize(now.device_bytes.iter().copied().max().unwrap_or(0));
        info!("layout: {atoms} atoms, {}; {memory} on the fullest device", now.layout);
    }
    if let Some(sum) = now.long_range.as_ref().filter(|_| now.long_range != before.long_range) {
        info!("long range: {sum}");
    }
}

impl Summary {
    /// Every rank calls this.
    pub fn gather<M>(
        subject: Subject,
        machine: &Machine,
        account: &Account,
        past: Past<M>,
        outcome: &Result<Option<Reason>>,
        (start_up, wall): (Duration, Duration),
    ) -> Self {
        let spread = |own: Duration| Spread::gather(&machine.comm, own);
        let stepping = Some(spread(account.stepping).max).filter(|_| account.steps > 0);
        let phases = [
            ("start_up", start_up),
            ("stepping", account.stepping),
            ("output", account.output),
            ("checkpoints", account.checkpoints),
            (
                subject.remainder,
                wall.saturating_sub(start_up + account.stepping + account.output + account.checkpoints),
            ),
        ];
        let throughput = |seconds: f64| Throughput {
            atom_steps_per_second: account.atom_steps / seconds,
            nanoseconds_per_atom: 1e9 * seconds / account.atom_steps,
        };
        Self {
            status: Status::of(outcome),
            case: subject.case.into(),
            case_checksum: resume::checksum(&subject.settings),
            physics: subject.physics,
            precision: subject.precision,
            units: subject.units,
            atoms: subject.atoms,
            steps: subject.clock.step,
            time: subject.clock.time,
            dt: subject.clock.dt,
            particulars: subject.particulars,
            changes: past.changes(),
            resumed: past.resumed,
            energy_drift: account.energy_drift,
            seconds_per_step: stepping.map(|seconds| seconds / account.steps as f64),
            wall_seconds: spread(wall).max,
            checkpoint_seconds: account.longest_checkpoint.map(|time| time.as_secs_f64()),
            throughput: stepping.map(throughput),
            layout: json!({
                "ranks": machine.seats.len(),
                "hosts": machine.hosts(),
                "blocks": machine.blocks(),
                "halo": machine.route.name(),
                "seats": machine.seats,
            }),
            statistics: account.statistics.clone(),
            phases: phases.map(|(name, own)| (name, spread(own))).into(),
            memory: json!({
                "device_bytes": account.statistics.device_bytes.iter().max(),
                "host_bytes": host_bytes(&machine.comm),
            }),
            diagnostics: subject.diagnostics,
        }
    }

    pub fn close(self) -> Ending {
        if let Some((seconds, Throughput { atom_steps_per_second: rate, .. })) =
            self.seconds_per_step.zip(self.throughput.as_ref())
        {
            info!("throughput: {:.4} ms per step, {rate:.3e} atom-steps per second", 1e3 * seconds);
        }
        if let Some(drift) = self.energy_drift {
            info!("drift of the total energy: {drift:+.2e} of the kinetic and potential energies");
        }
        log::shares(self.wall_seconds, &self.phases);
        let Self { steps, time, status: Status { stop, .. }, phases, diagnostics, .. } = self;
        Ending { step: steps, time, has_run: true, stop, phases, diagnostics }
    }
}
