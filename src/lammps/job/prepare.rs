//! All that a script's job does before it may touch a file: the replay up to a checkpoint, the set-up and the dry run.

use super::recorder::{ScriptRecorder, settings_with_inputs};
use super::{ActiveRun, ResumedScript, ScriptJob};
use crate::domain::{Clock, Machine};
use crate::error::{Error, Result};
use crate::job::particles::{self, ResumeState};
use crate::job::{EarlierJob, JobContext, JobInput, JobStart, PreparedJob, log};
use crate::lammps::{Action, Interpreter, ResumeReport, Script, ScriptCheckpoint, TextOutput};
use crate::output::FolderClaim;
use crate::output::checkpoint::Change;
use crate::output::names::MD_ATOM_FILES;
use crate::particles::Atom;
use std::path::PathBuf;
use std::rc::Rc;

/// The limit on the pieces of output text that wait for the dry run to pass.
const MAX_HELD: usize = 10_000;
/// The limit on warnings about single commands, since a loop may have thousands.
const MAX_NAMED: usize = 5;

impl JobInput for Script {
    fn known_inputs(&self) -> Vec<PathBuf> {
        self.path.iter().cloned().collect()
    }

    fn prepare(&self, context: &JobContext, earlier: Option<EarlierJob>) -> Result<JobStart<PreparedJob<'_>>> {
        let comm = context.comm;
        let mut interpreter = Interpreter::new(self, comm, &particles::destination(context)?.path)?;
        let (mut resumed, mut replay) = (None, ResumeReport::default());
        let inputs = &mut |earlier: &_| interpreter.system.script.files.inputs_among(comm, earlier);
        let step_of = |saved: &ScriptCheckpoint| Ok(saved.step);
        match particles::find_start(comm, earlier, &self.settings(), inputs, &step_of)? {
            JobStart::AlreadyFinished(clock) => return Ok(JobStart::AlreadyFinished(clock)),
            JobStart::Ready(Some((saved, state))) => {
                let changes = &mut resumed.insert(state).resumption.new_changes;
                if let Some(change) = changes.iter().find(|change| change.key.contains("md.molecule.")) {
                    let refusal = format!("cannot resume: {change}, and the checkpoint's atoms were made from that");
                    return Err(Error::input(refusal));
                }
                let affects_averages =
                    |key: &str| ["md.", "constants.", "output.rdf"].iter().any(|table| key.starts_with(table));
                let averages_may_differ = changes.iter().any(|change| affects_averages(&change.key));
                replay = interpreter.resume(&saved.state.memory, saved.atoms, averages_may_differ)?;
                changes.extend(replay.changes.iter().cloned());
            }
            JobStart::Ready(None) => {}
        }
        let machine = Rc::new(Machine::new(comm, context.placement)?);
        interpreter.system.script.files.threads = machine.team.threads();
        log::opening_of_particles(&self.name, "md", self.arithmetic, &machine);

        let (held, action) = set_up(&mut interpreter)?;
        let dry_run = interpreter.dry_run(action.as_ref())?;
        if let Some(resumed) = &resumed {
            let finished_at = if dry_run.has_steps { None } else { check_changes(self, resumed, &replay)? };
            if let Some(clock) = finished_at {
                return Ok(JobStart::AlreadyFinished(clock));
            }
            resumed.resumption.log(interpreter.system.setup.clock.time());
        }
        for command in replay.unwritten.iter().take(MAX_NAMED) {
            tracing::warn!("`{command:.200}` comes before the checkpoint, so it writes nothing in this run");
        }
        if !dry_run.passed_over.is_empty() {
            let names = Vec::from_iter(dry_run.passed_over.iter().map(String::as_str)).join(", ");
            tracing::warn!("passed over, as they affect only speed or pictures: {names}");
        }
        if let Some(Action::Run(run)) = &action {
            let continued = resumed.as_ref().filter(|_| run.minimization.is_none());
            let age_of_lists = continued.map(|resumed| resumed.state.memory.age_of_lists);
            let launched = interpreter.system.launch(&machine, self.arithmetic, run, age_of_lists);
            launched.map_err(|error| error.at_place(&interpreter.place))?;
        }

        let system = &mut interpreter.system;
        let is_of_output_table =
            |path: &&PathBuf| !self.writes_in_place && MD_ATOM_FILES.iter().any(|name| path.ends_with(name));
        let checkpoint_bytes = system.atoms.count().unwrap_or(0) as f64 * size_of::<Atom>() as f64;
        Ok(JobStart::Ready(PreparedJob {
            claim: FolderClaim {
                case: self.resolved(),
                settings: settings_with_inputs(self, system)?,
                inputs: dry_run.inputs.clone(),
                atom_files: dry_run.outputs.iter().filter(is_of_output_table).cloned().collect(),
                working_directory: self.folder.clone(),
                is_stage: false,
                rewind: resumed.as_ref().map(|resumed| resumed.rewind(system.setup.clock.totals.steps)),
            },
            resumption: resumed.as_ref().map(|resumed| resumed.resumption.clone()),
            checkpoints: self.checkpoints,
            checkpoint_bytes_per_host: checkpoint_bytes / machine.hosts() as f64,
            open: Box::new(move |folder| {
                let (folder, resumed) = (folder.expect("the job has a destination"), resumed.as_ref());
                Ok(Box::new(ScriptJob {
                    script: self,
                    recorder: ScriptRecorder::open(self, &machine, folder, &interpreter.system, &dry_run, resumed)?,
                    interpreter,
                    held_text: [held, replay.headings].concat(),
                    first_action: action,
                    is_resumed: resumed.is_some(),
                    run_counts: dry_run.runs,
                    run: ActiveRun::default(),
                }))
            }),
        }))
    }
}

/// Checks the edits of a resumed case that has no step left. It refuses those that would have no effect, since only
/// commands after the last run still act. If a finished case has only been shortened, it returns that run's clock.
fn check_changes(script: &Script, resumed: &ResumedScript, replay: &ResumeReport) -> Result<Option<Clock>> {
    let ResumeState { state, resumption, finished_at } = resumed;
    let mut changes = resumption.new_changes.iter().filter(|change| change.affects_results());
    if finished_at.is_some() && changes.clone().all(Change::is_of_end) {
        return Ok(*finished_at);
    }
    // A checkpoint of version 0.1.0 has no record and no history of commands, so no edit can be shown to act.
    let ignores_all = state.record.is_none() || (script.writes_in_place && replay.is_past_end && finished_at.is_some());
    let needs_steps = |key: &str| ["command", "precision", "output.series"].contains(&key);
    let is_ignored = |change: &&Change| needs_steps(&change.key) || (ignores_all && !change.is_of_end());
    match (changes.rfind(is_ignored), replay.unwritten.first()) {
        (Some(change), _) => Err(resumption.too_late_for(change)),
        (None, Some(command)) => Err(resumption.too_late_for(&format_args!("`{command:.200}` is new"))),
        (None, None) => Ok(None),
    }
}

/// Interprets the script up to the first action that takes a step or writes a file, and holds back what it prints.
fn set_up(interpreter: &mut Interpreter) -> Result<(Vec<TextOutput>, Option<Action>)> {
    let mut held = Vec::new();
    let writes_a_file = |text: &[TextOutput]| text.iter().any(TextOutput::writes_a_file);
    loop {
        match interpreter.next_action()? {
            Some(Action::Text(text)) if held.len() < MAX_HELD && !writes_a_file(&text) => held.extend(text),
            first => return Ok((held, first)),
        }
    }
}
