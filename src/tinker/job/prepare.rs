//! All that an AMOEBA job does before it may touch a file: it reads its input and finds where it starts.

use super::recorder::{self, AmoebaRecorder, Resumed};
use super::{AmoebaJob, beside, plan, stages};
use crate::case::changes::flattened;
use crate::comm::Communicator;
use crate::domain::{Clock, Machine};
use crate::error::Result;
use crate::job::particles::{self, ParticleJobState};
use crate::job::{EarlierJob, JobContext, JobInput, JobStart, PreparedJob, Resumption, log};
use crate::output::checkpoint::particles::search;
use crate::output::{Destination, FolderClaim, names};
use crate::tinker::case::{AmoebaCase, AmoebaSetup, Inheritance, ModelIdentity, SeedSource, filter_changes};
use crate::tinker::files::describe_files;
use crate::tinker::simulation::{AmoebaCheckpoint, AmoebaSimulation};
use std::path::{Path, PathBuf};
use std::rc::Rc;

impl JobInput for AmoebaCase {
    fn known_inputs(&self) -> Vec<PathBuf> {
        self.document.path.iter().cloned().collect()
    }

    fn prepare(&self, context: &JobContext, earlier: Option<EarlierJob>) -> Result<JobStart<PreparedJob<'_>>> {
        let (comm, destination) = (context.comm, particles::destination(context)?);
        let mut setup = load(self, comm, destination)?;
        let stage_xyz = comm.on_root(|| stages::coordinates(self, destination))?;
        let inputs = self.inputs(comm, &setup)?;
        if self.beside.is_some() {
            setup.name_dyn(&destination.path.join(names::FIRST_DYN));
        }
        // An input that the job would overwrite is reported here, before it could be mistaken for a change of the case.
        comm.on_root(|| destination.check(&setup.files).map(drop))?;
        let (identity, mut settings) = (ModelIdentity::of(&setup.model), setup.settings());
        settings.extend(inputs.clone());
        if let Some(clock) = stages::earlier_ending(comm, destination, &settings)? {
            return Ok(JobStart::AlreadyFinished(clock));
        }
        let step_of =
            |saved: &AmoebaCheckpoint| identity.check(&saved.identity).and_then(|()| Ok(saved.progress(&setup)?.0));
        let start = particles::find_start(comm, earlier, &setup.settings(), &mut |_| Ok(inputs.clone()), &step_of)?;
        let (saved, mut resumed) = match start {
            JobStart::AlreadyFinished(clock) => return Ok(JobStart::AlreadyFinished(clock)),
            JobStart::Ready(point) => point.unzip(),
        };
        if let Some(clock) = resumed.as_mut().map_or(Ok(None), |resumed| check_changes(self, &setup, resumed))? {
            return Ok(JobStart::AlreadyFinished(clock));
        }

        let (machine, setup) = (Rc::new(Machine::new(comm, context.placement)?), Rc::new(setup));
        log::opening_of_particles(&setup.name, "amoeba", setup.arithmetic, &machine);
        setup.warnings.iter().for_each(|warning| tracing::warn!("{warning}"));
        let simulation = match saved {
            Some(saved) => AmoebaSimulation::resume(&machine, &setup, saved),
            None => AmoebaSimulation::new(&machine, &setup),
        }?;

        let xyz = self.beside.as_ref().or(stage_xyz.as_ref());
        Ok(JobStart::Ready(PreparedJob {
            claim: FolderClaim {
                case: setup.resolved(),
                settings,
                inputs: setup.files.clone(),
                atom_files: recorder::atom_files(&setup).map(|name| destination.path.join(name)).collect(),
                working_directory: xyz.map_or(PathBuf::new(), |xyz| stages::working_directory(xyz).into()),
                is_stage: stage_xyz.is_some(),
                rewind: resumed.as_ref().map(|resumed| resumed.rewind(simulation.total_steps())),
            },
            resumption: resumed.as_ref().map(|resumed| resumed.resumption.clone()),
            checkpoints: setup.checkpoints,
            checkpoint_bytes_per_host: plan::checkpoint_bytes(&setup) / machine.hosts() as f64,
            open: Box::new(move |folder| {
                let (folder, resumed) = (folder.expect("the job has a destination"), resumed.as_ref());
                let recorder = AmoebaRecorder::open(&simulation, identity, self.max_drift, folder, resumed)?;
                if let Some(xyz) = stage_xyz.as_ref().filter(|_| self.beside.is_some()) {
                    machine.comm.on_root(|| {
                        if let Some(name) = recorder::trajectory_name(&setup) {
                            beside::link(xyz, &folder.path.join(name));
                        }
                        stages::begin(folder, xyz, self.keys.restart.as_deref())
                    })?;
                }
                let is_resumed = resumed.is_some();
                Ok(Box::new(AmoebaJob { case: self, simulation, recorder, stage_xyz, is_resumed, has_begun: false }))
            }),
        }))
    }
}

/// Reads the files of `case`, and logs their names and the random seed: a new one, or that of the run which is resumed.
fn load(case: &AmoebaCase, comm: &Communicator, destination: &Destination) -> Result<AmoebaSetup> {
    let earlier = if destination.earlier.resumes() { inheritance(comm, &destination.path)? } else { None };
    let seed_source = comm.on_root(|| Ok(earlier.map_or_else(SeedSource::draw, SeedSource::Earlier)))?;
    let setup = case.load_from(comm, seed_source)?;
    let files = (!setup.files.is_empty()).then(|| describe_files(&setup.files));
    files.into_iter().chain(setup.describe_seed()).for_each(|line| tracing::info!("{line}"));
    Ok(setup)
}

/// What a resumed run inherits, such as its seed: from the newest checkpoint in `folder`, or else the case there.
fn inheritance(comm: &Communicator, folder: &Path) -> Result<Option<Inheritance>> {
    if let Some(saved) = search::<ParticleJobState<AmoebaCheckpoint>>(comm, folder)?.found {
        return Ok(saved.state.memory.inheritance.or_else(|| Inheritance::of_settings(&saved.state.case)));
    }
    comm.on_root(|| {
        let mut copies = ["case.resolved.toml", "case.toml"].into_iter().map(|name| folder.join(name));
        let text = copies.find(|path| Destination::around(path).is_some()).map(std::fs::read_to_string);
        Ok(text.and_then(|text| Inheritance::of_settings(&flattened(&text.ok()?.parse().ok()?))))
    })
}

/// Refuses the changes that a resumed job cannot apply. Gives the clock of a finished run to which it adds nothing, and
/// otherwise logs the checkpoint.
fn check_changes(case: &AmoebaCase, setup: &AmoebaSetup, resumed: &mut Resumed) -> Result<Option<Clock>> {
    let Resumed { state, resumption, .. } = resumed;
    let (_, time, has_ended) = state.memory.progress(setup)?;
    let filtered = filter_changes(&mut resumption.new_changes, &state.case, state.memory.has_moved());
    filtered.map_err(|error| Resumption::refusal(&resumption.checkpoint, error))?;
    if let Some(change) = resumed.change_of_physics().filter(|_| has_ended) {
        let advice = if case.beside.is_some() { ", or leave --resume out to begin the next stage" } else { "" };
        return Err(resumed.resumption.too_late_for(change).followed_by(advice));
    }
    let finished_at = resumed.finished_at.filter(|_| has_ended || resumed.resumption.new_changes.is_empty());
    if finished_at.is_none() {
        resumed.resumption.log(time);
    }
    Ok(finished_at)
}
