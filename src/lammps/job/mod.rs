//! The life of a job of particles: a set-up, and then the runs of its script.

mod dumps;
mod plan;
mod recorder;
mod runner;
mod statement;

pub use plan::plan;

use super::{Action, Interpreter, Memory, Note, Rehearsal, Replay, Script};
use crate::comm::Communicator;
use crate::domain::{Machine, Placement};
use crate::error::{Error, ErrorKind, Result};
use crate::job::ending::{Ending, conclude};
use crate::job::particles as atoms;
use crate::job::particles::{Driver, Past, Start, Subject, Summary};
use crate::job::stop::Limits;
use crate::output::checkpoint::Change;
use crate::output::{Claim, Destination};
use crate::particles::Atom;
use recorder::Recorder;
use runner::Runner;
use std::rc::Rc;

/// The lines of a set-up that wait until the script has proved good.
const MOST_HELD: usize = 10_000;
/// The commands that a warning is given for, of a loop that may have thousands.
const MOST_NAMED: usize = 5;

/// Runs `script` until it ends or has to stop. Every rank calls this.
pub fn run(
    script: &Script,
    comm: &Communicator,
    placement: &Placement,
    destination: &Destination,
    limits: &Limits,
) -> Result<Ending> {
    comm.on_root(|| destination.check(script.path.as_slice()))?;
    let mut interpreter = Interpreter::new(script, comm, &destination.path)?;
    let (mut past, mut replay) = (Past::default(), Replay::default());
    let inputs = |earlier: &_| interpreter.system.inputs_among(earlier);
    match Start::find(comm, &script.settings(), destination, inputs, |memory: &Memory| Ok(memory.step))? {
        Start::Finished(ending) => return Ok(ending),
        Start::From(saved, known) => {
            past = *known;
            if let Some(change) = past.new_changes.iter().find(|change| change.key.contains("md.molecule.")) {
                return Err(Error::input(format!(
                    "cannot resume: {change}, and the checkpoint's atoms were made from that"
                )));
            }
            let is_averaged =
                |change: &Change| ["md.", "constants.", "output.rdf"].iter().any(|own| change.key.starts_with(own));
            let doubts_averages = past.new_changes.iter().any(is_averaged);
            replay = interpreter.resume(&saved.state.memory, saved.roll, doubts_averages)?;
            past.new_changes.extend(replay.changes.iter().cloned());
        }
        Start::Afresh => {}
    }
    let machine = Rc::new(Machine::new(comm, placement)?);
    atoms::log_opening(&script.name, "md", script.arithmetic, &machine);

    let (held, first) = set_up(&mut interpreter)?;
    let rehearsal = interpreter.rehearse(first.as_ref())?;
    if let Some(ending) = check_changes(script, &mut past, &replay, &rehearsal)? {
        return Ok(ending);
    }
    past.log(interpreter.system.clock.time());
    for command in replay.unwritten.iter().take(MOST_NAMED) {
        tracing::warn!("`{command:.200}` comes before the checkpoint, so it writes nothing in this run");
    }
    let vacancy = comm.on_root(|| {
        destination.check_of_particles(rehearsal.outputs.iter().filter(|path| script.is_own_file(path)).cloned())?;
        destination.check(&rehearsal.inputs)
    })?;
    if !rehearsal.passed_over.is_empty() {
        let names = Vec::from_iter(rehearsal.passed_over.iter().map(String::as_str)).join(", ");
        tracing::warn!("passed over, as they affect only speed or pictures: {names}");
    }
    if let Some(Action::Run(run)) = &first {
        let age = past.state.as_ref().filter(|_| run.goal.is_none()).map(|state| state.memory.age_of_lists);
        let launched = interpreter.system.launch(&machine, script.arithmetic, run, age);
        launched.map_err(|error| error.at(&interpreter.place))?;
    }
    let settings = recorder::settings(script, &mut interpreter.system)?;
    limits.check_overwrite(comm, destination)?;

    // All input has proved good, so earlier results can go.
    let steps = interpreter.system.clock.career.steps;
    let (case, inputs, working_directory) = (&script.resolved(), &rehearsal.inputs, &script.folder);
    let claim = Claim { working_directory, ..Claim::new(case, settings.clone(), inputs, past.rewind(steps)) };
    let folder = destination.claim(comm, &vacancy, claim)?;
    let recorder = Recorder::open(script, &machine, &folder, &interpreter.system, &rehearsal, &past)?;
    let bytes = interpreter.system.atoms().unwrap_or(0) as f64 * size_of::<Atom>() as f64;
    let driver = Driver::new(&machine, &folder, limits, script.checkpoints, bytes)
        .watching(script.max_drift.limit(), past.energy());
    let mut runner = Runner { script, machine: &machine, recorder, driver, runs: rehearsal.runs };
    let start_up = limits.started.elapsed();

    let opened = runner.recorder.print([held, replay.openings].concat(), steps);
    let outcome = opened.and_then(|()| runner.go_on(&mut interpreter, first, past.state.is_some()));
    if outcome.as_ref().is_err_and(|error| error.kind() == ErrorKind::Solution) {
        runner.recorder.write_failed_state(&mut interpreter.system);
    }
    // A branch that the rehearsal did not take may have read further files.
    let outcome = outcome.and_then(|stop| match recorder::settings(script, &mut interpreter.system)? {
        all if all == settings => Ok(stop),
        all => comm.on_root(|| folder.set_settings(all)).map(|()| stop),
    });
    let times = (start_up, limits.started.elapsed());
    let system = &mut interpreter.system;
    let subject = Subject {
        case: &script.name,
        settings: script.settings(),
        physics: "md",
        precision: script.arithmetic,
        units: system.units.name,
        atoms: system.atoms().unwrap_or(0),
        clock: runner::clock(system),
        // Those that have ended, with the minimisations.
        particulars: vec![("runs", system.clock.career.runs.into())],
        remainder: "between_runs",
        diagnostics: runner.recorder.latest,
    };
    let summary = Summary::gather(subject, &machine, &runner.driver.account, past, &outcome, times);
    let written = conclude(comm, &folder, &summary, summary.status.stop.filter(|_| system.clock.career.steps == steps));
    outcome.and(written)?;
    Ok(summary.close())
}

/// Refuses the changes of a resumed job that has no step left to apply them to. Only those after its last run can still
/// have an effect. Gives the ending of a finished run whose case file merely ends sooner.
fn check_changes(
    script: &Script,
    past: &mut Past<Memory>,
    replay: &Replay,
    rehearsal: &Rehearsal,
) -> Result<Option<Ending>> {
    let (Some(resumed), Some(state), false) = (&past.resumed, &past.state, rehearsal.has_steps) else {
        return Ok(None);
    };
    let mut changes = past.new_changes.iter().filter(|change| change.affects_results());
    if past.finish.is_some() && changes.clone().all(Change::is_of_end) {
        return Ok(past.finish.take());
    }
    let is_ignored = |change: &&Change| match change.key.as_str() {
        "command" | "precision" | "output.series" => true,
        // Without a history, nothing shows where in the script a change acts.
        _ => {
            !change.is_of_end()
                && (state.record.is_none() || (script.writes_in_place && replay.is_past_end && past.finish.is_some()))
        }
    };
    match (changes.rfind(is_ignored), replay.unwritten.first()) {
        (Some(change), _) => Err(resumed.too_late_for(change)),
        (None, Some(command)) => Err(resumed.too_late_for(format_args!("`{command:.200}` is new"))),
        (None, None) => Ok(None),
    }
}

/// Goes to the first action that takes a step or writes a file, and holds back what is printed until then.
fn set_up(interpreter: &mut Interpreter) -> Result<(Vec<Note>, Option<Action>)> {
    let mut held = Vec::new();
    loop {
        match interpreter.next_action()? {
            Some(Action::Notes(notes)) if held.len() < MOST_HELD && !notes.iter().any(Note::writes_a_file) => {
                held.extend(notes);
            }
            first => return Ok((held, first)),
        }
    }
}
