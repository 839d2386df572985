//! One trial of a scaling study: the ranks warm up, time some steps, and write the result to a JSON file.

use super::{ScalingMode, Study, StudySettings, table};
use crate::api::front_ends::trial::{StepTimes, Trial, TrialResult};
use crate::api::{Options, front_ends};
use crate::case::CaseSource;
use crate::comm::{self, Communicator};
use crate::device::host;
use crate::device::selection::{DeviceChoice, DeviceRequest};
use crate::domain::{Machine, Placement};
use crate::error::{Cause, Error, Result};
use crate::job::RankSpread;
use crate::job::log::counted;
use crate::output::{VERSION, write_whole};
use serde::{Deserialize, Serialize};
use std::collections::BTreeSet;
use std::path::Path;

pub const PHASES: [&str; 3] = ["computing", "halo_wait", "agreement"];

#[derive(Serialize, Deserialize)]
#[serde(tag = "status", rename_all = "snake_case")]
pub enum TrialRecord {
    Timed(Box<TrialTiming>),
    DoesNotFit { reason: String },
}

#[derive(Serialize, Deserialize)]
pub struct TrialTiming {
    pub version: String,
    /// The points along each axis, or else the number of atoms, 1 and 1.
    pub points: [usize; 3],
    /// The ranks along each axis of a grid. For atoms it is empty, unless the trial is emulated.
    #[serde(default)]
    pub rank_grid: Vec<usize>,
    pub nodes: usize,
    pub gpus: usize,
    /// The threads of all ranks that compute on the CPU.
    pub threads: usize,
    /// Whether some ranks had more threads between them than processors.
    pub is_crowded: bool,
    /// The kind of the first rank's first device.
    pub device: String,
    /// The time of the slowest rank.
    pub seconds_per_step: f64,
    /// The seconds per step in each of the [`PHASES`], as means over the ranks.
    pub phases: [f64; 3],
    /// The part of the wait for halos that a model has added, for the messages of an Ewald mesh.
    #[serde(default)]
    pub modelled_seconds: f64,
    pub start_up_seconds: f64,
    /// How many steps the whole case would take at this trial's last step length.
    pub steps_of_case: f64,
    /// In an emulated trial, the seconds per step of one device on an even share of the points, without any cut.
    pub seconds_alone: Option<f64>,
    pub provenance: Option<Provenance>,
}

/// What a trial ran on.
#[derive(Clone, Serialize, Deserialize)]
pub struct Provenance {
    pub commit: String,
    /// The model of the first rank's CPU.
    pub processor: String,
    pub hosts: Vec<String>,
    pub mpi: String,
    /// The routes of halos, with `, ` between them.
    pub route: String,
}

/// Runs the repeats that the study in `folder` lacks for `ranks`. Every rank calls this.
///
/// The `devices` of a job script apply if the study leaves the choice open.
pub fn run(folder: &Path, ranks: usize, devices: Option<String>, commit: &str, comm: &Communicator) -> Result<()> {
    let mut study = comm.on_root(|| Study::open(folder))?;
    study.folder = folder.into();
    let (processes, cluster) = (study.processes(ranks), study.settings.emulate);
    if comm.size() != processes {
        let advice = "it must belong to the MPI that the solver was built with";
        let started = counted(comm.size(), "rank");
        return Err(Error::input(format!("the launcher started {started}, not {processes}; {advice}")));
    }
    let (source, repeats) =
        comm.on_root(|| Ok((CaseSource::find(&study.trial(ranks).join("case.toml"))?, study.missing_repeats(ranks))))?;
    let input = comm.agree(source.document(&[]).and_then(|document| front_ends::read(document, &[])))?;
    comm.agree(input.check_files())?;
    let asked = comm.agree(placement(&study, devices.as_deref()))?;
    let placement = match cluster {
        Some(cluster) => cluster.placement(ranks, comm, &asked)?,
        None => share_of_node(&study, comm, asked)?,
    };
    let (emulated, cut) = cluster.map_or((None, [None; 3]), |cluster| (Some(cluster.counts(ranks)), cluster.cut));
    let (is_weak, steps) = (study.settings.mode == ScalingMode::Weak, study.settings.steps);
    let trial = Trial {
        name: &study.name,
        comm,
        placement: &placement,
        is_weak,
        warm_up_steps: study.warm_up_steps(),
        steps,
        emulated,
        cut,
    };
    for repeat in repeats {
        let outcome = match emulated.map_or_else(|| input.time_trial(&trial), |job| input.emulate_trial(job, &trial)) {
            Ok(TrialResult::Timed(times)) => TrialRecord::Timed(TrialTiming::gather(&trial, times, commit)?.into()),
            Err(error) if *error.cause() != Cause::OutOfMemory => return Err(error),
            Ok(TrialResult::DoesNotFit(error)) | Err(error) => TrialRecord::DoesNotFit { reason: error.to_string() },
        };
        comm.on_root(|| {
            write_whole(&study.record(ranks, repeat), &serde_json::to_string_pretty(&outcome).expect("plain data"))?;
            table::gather(&study).map(drop)
        })?;
        match outcome {
            TrialRecord::Timed(timing) => tracing::info!("repeat {repeat}: {:.4e} s per step", timing.seconds_per_step),
            TrialRecord::DoesNotFit { reason } => {
                tracing::warn!("{reason}");
                break;
            }
        }
    }
    Ok(())
}

pub fn placement(study: &Study, fallback: Option<&str>) -> Result<Placement> {
    let StudySettings { devices, threads, halo, no_overlap, .. } = &study.settings;
    let devices = fallback.filter(|_| devices == "auto").unwrap_or(devices).into();
    Options { devices, threads: *threads, halo: halo.parse()?, overlap: !no_overlap }.placement()
}

/// Limits each rank to its share of the node. Otherwise one rank would take it all, and two would be no faster.
/// What the user or SLURM has allotted to each rank stays as it is.
fn share_of_node(study: &Study, comm: &Communicator, mut placement: Placement) -> Result<Placement> {
    let is_allotted = |variable| std::env::var_os(variable).is_some();
    let machine = Machine::new(comm, &placement)?;
    let local = &machine.ranks[comm.rank()];
    if placement.threads.is_none() && !is_allotted("SLURM_CPUS_PER_TASK") {
        let share = study.processors.unwrap_or_else(host::processors) / study.shares_per_node;
        placement.threads = Some(share.clamp(1, local.threads));
    }
    let has_own_gpus = matches!(placement.devices, DeviceRequest::List(_)) || is_allotted("SLURM_GPUS_PER_TASK");
    if machine.has_gpu() && !has_own_gpus {
        let on_node: usize =
            machine.ranks.iter().filter(|rank| rank.host == local.host).map(|rank| rank.devices.len()).sum();
        let gpus = machine.devices.iter().filter_map(|device| Some(DeviceChoice::Gpu(device.gpu()?.ordinal)));
        placement.devices = DeviceRequest::List(gpus.take((on_node / study.shares_per_node).max(1)).collect());
    }
    Ok(placement)
}

impl TrialTiming {
    /// Combines the `times` of all ranks. Every rank calls this.
    fn gather(&Trial { comm, placement, steps, emulated, .. }: &Trial, times: StepTimes, commit: &str) -> Result<Self> {
        let machine = Machine::new(comm, placement)?;
        let StepTimes {
            size,
            rank_grid,
            start_up,
            stepping,
            halo_wait,
            agreement,
            modelled,
            steps_of_case,
            seconds_alone,
        } = times;
        let over_ranks = |time| RankSpread::gather(comm, time);
        let computing = stepping.saturating_sub(halo_wait + agreement);

        let gpus: Vec<_> = machine.devices.iter().filter_map(|device| device.gpu()).collect();
        let mut uuids = comm.all_gather(Vec::from_iter(gpus.iter().map(|gpu| gpu.uuid.clone()))).concat();
        uuids.sort_unstable();
        uuids.dedup();
        let local_threads = if gpus.len() < machine.devices.len() { machine.team.threads() } else { 0 };
        let mask = (host::name(), host::affinity());
        let sharers = comm.all_gather(mask.clone()).into_iter().filter(|other| *other == mask).count();
        let crowded = comm.all_gather(sharers * local_threads > host::processors());
        let hosts = BTreeSet::from_iter(machine.ranks.iter().map(|rank| rank.host.clone())).into_iter().collect();
        let (commit, processor, route) = (commit.into(), host::processor_model(), machine.halo_routes());
        // In an emulated trial one device has done the work of all of a rank's, and stands for all of the job's.
        let (stretch, devices) = emulated.map_or((1, 1), |job| (job.blocks / job.ranks, job.blocks));
        let steps = steps as f64 * stretch as f64;
        Ok(Self {
            version: VERSION.into(),
            points: size,
            rank_grid,
            nodes: emulated.map_or(machine.hosts(), |job| job.ranks / job.ranks_per_node),
            gpus: devices * uuids.len(),
            threads: devices * comm.all_gather(local_threads).into_iter().sum::<usize>(),
            is_crowded: crowded.contains(&true),
            device: gpus.first().map_or_else(|| machine.ranks[0].devices[0].clone(), |gpu| gpu.name.clone()),
            seconds_per_step: over_ranks(stepping).max / steps,
            phases: [computing, halo_wait, agreement].map(|time| over_ranks(time).mean / steps),
            modelled_seconds: modelled.as_secs_f64() / steps,
            start_up_seconds: over_ranks(start_up).max,
            steps_of_case,
            seconds_alone,
            provenance: Some(Provenance { commit, processor, hosts, mpi: comm::library(), route }),
        })
    }
}
