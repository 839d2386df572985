//! What the ranks of a study do: warm up, time some steps, and write one small record.

use super::{Study, particles, table};
use crate::case::{Case, Input, Source};
use crate::comm::Communicator;
use crate::device::host;
use crate::device::selection::{Choice, Request};
use crate::domain::{Machine, Placement};
use crate::error::{Error, ErrorKind, Result};
use crate::job::log;
use crate::job::log::counted;
use crate::job::write_whole;
use crate::output::VERSION;
use crate::simulation::{Options, Simulation};
use serde::{Deserialize, Serialize};
use std::collections::BTreeSet;
use std::path::Path;
use std::time::{Duration, Instant};

/// The parts of a step.
pub const PHASES: [&str; 3] = ["computing", "halo_wait", "agreement"];

#[derive(Serialize, Deserialize)]
#[serde(tag = "status", rename_all = "snake_case")]
pub enum Outcome {
    Timed(Timing),
    DoesNotFit { reason: String },
}

#[derive(Serialize, Deserialize)]
pub struct Timing {
    pub version: String,
    /// Or the atoms, and 1 and 1.
    pub points: [usize; 3],
    pub nodes: usize,
    pub gpus: usize,
    /// Of the ranks that compute on the CPU.
    pub threads: usize,
    /// Whether some ranks had more threads between them than processors.
    pub is_crowded: bool,
    /// The kind of the first rank's first device.
    pub device: String,
    /// On the slowest rank.
    pub seconds_per_step: f64,
    /// The seconds per step in each of the [`PHASES`], as means over the ranks.
    pub phases: [f64; 3],
    pub start_up_seconds: f64,
    /// How many steps the whole case would take at this trial's last step length.
    pub steps_of_case: f64,
}

/// Takes the repeats that the study in `folder` lacks for `ranks`. Every rank calls this.
///
/// A job script's `devices` count where the study leaves the choice open.
pub fn run(folder: &Path, ranks: usize, devices: Option<&str>, comm: &Communicator) -> Result<()> {
    if comm.size() != ranks {
        let advice = "it must belong to the MPI that the solver was built with";
        return Err(Error::input(format!(
            "the launcher started {}, not {ranks}; {advice}",
            counted(comm.size(), "rank")
        )));
    }
    let mut study = comm.on_root(|| Study::open(folder))?;
    study.folder = folder.into();
    let (source, repeats) =
        comm.on_root(|| Ok((Source::find(&study.trial(ranks).join("case.toml"))?, study.missing_repeats(ranks))))?;
    let mut input = comm.agree(source.input(&[]))?;
    if let Input::Grid(case) = &mut input {
        comm.agree(case.check_files())?;
        case.name.clone_from(&study.name);
    }
    let placement = share_of_node(&study, comm, comm.agree(placement(&study, devices))?)?;
    for repeat in repeats {
        let outcome = match &input {
            Input::Grid(case) => measure(&study, case, comm, &placement)?,
            Input::Particles(script) => particles::measure(&study, script, comm, &placement)?,
            Input::Amoeba(recipe) => particles::measure_amoeba(&study, recipe, comm, &placement)?,
        };
        comm.on_root(|| {
            write_whole(&study.record(ranks, repeat), &serde_json::to_string_pretty(&outcome).expect("plain data"))?;
            table::gather(&study).map(drop)
        })?;
        match outcome {
            Outcome::Timed(timing) => tracing::info!("repeat {repeat}: {:.4e} s per step", timing.seconds_per_step),
            Outcome::DoesNotFit { reason } => {
                tracing::warn!("{reason}");
                break;
            }
        }
    }
    Ok(())
}

pub fn placement(study: &Study, fallback: Option<&str>) -> Result<Placement> {
    let settings = &study.settings;
    let devices = fallback.filter(|_| settings.devices == "auto").unwrap_or(&settings.devices).into();
    Options { devices, threads: settings.threads, halo: settings.halo.parse()?, overlap: !settings.no_overlap }
        .placement()
}

/// Left alone, one rank would take the whole node, and two ranks be no faster than it.
/// What the user or SLURM has allotted to each rank stays as it is.
fn share_of_node(study: &Study, comm: &Communicator, mut placement: Placement) -> Result<Placement> {
    let is_allotted = |variable| std::env::var_os(variable).is_some();
    let machine = Machine::new(comm, &placement)?;
    let own = &machine.seats[comm.rank()];
    if placement.threads.is_none() && !is_allotted("SLURM_CPUS_PER_TASK") {
        placement.threads =
            Some((study.processors.unwrap_or_else(host::processors) / study.shares_per_node).clamp(1, own.threads));
    }
    if machine.has_gpu() && !matches!(placement.devices, Request::List(_)) && !is_allotted("SLURM_GPUS_PER_TASK") {
        let on_node: usize =
            machine.seats.iter().filter(|seat| seat.host == own.host).map(|seat| seat.devices.len()).sum();
        let gpus = machine.devices.iter().filter_map(|device| Some(Choice::Gpu(device.gpu()?.ordinal)));
        placement.devices = Request::List(gpus.take((on_node / study.shares_per_node).max(1)).collect());
    }
    Ok(placement)
}

fn measure(study: &Study, case: &Case, comm: &Communicator, placement: &Placement) -> Result<Outcome> {
    let start = Instant::now();
    let mut simulation = match Simulation::allocated(case, comm, placement) {
        // The case and the devices have each proved good, so it is the two together that fail.
        Err(error) if error.kind() == ErrorKind::Input => return Ok(Outcome::DoesNotFit { reason: error.to_string() }),
        allocated => allocated?,
    };
    case.initialize(&mut simulation.stepper)?;
    log::opening(&simulation);
    simulation.prepare()?;
    let start_up = start.elapsed();
    simulation.step(study.warm_up_steps())?;

    comm.barrier();
    simulation.stepper.timers = Default::default();
    simulation.step(study.settings.steps)?;
    let (stepper, timers) = (&simulation.stepper, simulation.stepper.timers);
    let stepping =
        Stepping { total: timers.stepping, waits: [timers.halo_wait, timers.agreement], steps: study.settings.steps };
    let steps_to_end = case.time.end.map_or(f64::INFINITY, |end| (end / stepper.clock.dt).round());
    let steps_of_case = steps_to_end.min(case.time.steps.unwrap_or(u64::MAX) as f64);
    Ok(Outcome::Timed(Timing::gather(&stepper.fields.machine, case.geometry.points, stepping, start_up, steps_of_case)))
}

/// What the timed steps took on this rank.
pub(super) struct Stepping {
    pub total: Duration,
    /// For halos, and for the other ranks' agreement.
    pub waits: [Duration; 2],
    pub steps: u64,
}

impl Timing {
    pub(super) fn gather(
        machine: &Machine,
        points: [usize; 3],
        stepping: Stepping,
        start_up: Duration,
        steps_of_case: f64,
    ) -> Self {
        let (Stepping { total, waits: [halo_wait, agreement], .. }, steps) = (&stepping, stepping.steps as f64);
        let of_ranks = |own: Duration| machine.comm.all_gather(own.as_secs_f64()).into_iter();
        let slowest = |own| of_ranks(own).fold(0.0, f64::max);
        let mean = |own| of_ranks(own).sum::<f64>() / machine.comm.size() as f64;
        let computing = total.saturating_sub(*halo_wait + *agreement);

        let gpus: Vec<_> = machine.devices.iter().filter_map(|device| device.gpu()).collect();
        let uuids = machine.comm.all_gather(gpus.iter().map(|gpu| gpu.uuid.clone()).collect::<Vec<_>>());
        let own_threads = if gpus.len() < machine.devices.len() { machine.team.threads() } else { 0 };
        let mask = (host::name(), host::affinity());
        let sharers = machine.comm.all_gather(mask.clone()).into_iter().filter(|other| *other == mask).count();
        let crowded = machine.comm.all_gather(sharers * own_threads > host::processors());
        Self {
            version: VERSION.into(),
            points,
            nodes: machine.hosts(),
            gpus: uuids.iter().flatten().collect::<BTreeSet<_>>().len(),
            threads: machine.comm.all_gather(own_threads).into_iter().sum(),
            is_crowded: crowded.contains(&true),
            device: gpus.first().map_or_else(|| machine.seats[0].devices[0].clone(), |gpu| gpu.name.clone()),
            seconds_per_step: slowest(*total) / steps,
            phases: [computing, *halo_wait, *agreement].map(|own| mean(own) / steps),
            start_up_seconds: slowest(start_up),
            steps_of_case,
        }
    }
}
