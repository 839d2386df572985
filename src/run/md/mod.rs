//! The life of a job of particles: a set-up, and then the runs of its script.

mod plan;
mod recorder;
mod runner;
mod statement;

pub use plan::plan;

use super::atoms::{self, Driver, Past, Start, Subject, Summary};
use super::ending::{Ending, conclude};
use super::stop::Limits;
use crate::case::lammps::{Action, Interpreter, Memory, Note, Script};
use crate::comm::Communicator;
use crate::domain::{Machine, Placement};
use crate::error::Result;
use crate::output::Destination;
use crate::particles::Atom;
use recorder::Recorder;
use runner::Runner;
use std::rc::Rc;

/// The lines of a set-up that wait until the script has proved good.
const MOST_HELD: usize = 10_000;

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
    let mut past = Past::default();
    match Start::find(comm, &script.settings(), destination, |own: &Memory| Ok((own.step, own.time, false)))? {
        Start::Finished(ending) => return Ok(ending),
        Start::From(saved, known) => {
            past = *known;
            interpreter.resume(&saved.state.memory, saved.roll, saved.marks)?;
        }
        Start::Afresh => {}
    }
    let machine = Rc::new(Machine::new(comm, placement)?);
    atoms::log_opening(&script.name, "md", script.arithmetic, &machine);

    let (held, first) = set_up(&mut interpreter)?;
    let rehearsal = interpreter.rehearse(first.as_ref())?;
    let vacancy = comm.on_root(|| {
        let mut own = rehearsal.outputs.iter().filter(|path| script.is_own_file(path));
        own.try_for_each(|path| destination.check_of_particles(path))?;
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
    limits.check_overwrite(comm, destination)?;

    // All input has proved good, so earlier results can go.
    let steps = interpreter.system.clock.career.steps;
    let folder = destination.claim(comm, &vacancy, (&script.resolved(), &rehearsal.inputs), past.rewind(steps))?;
    let recorder = Recorder::open(script, &machine, &folder, &rehearsal, &past)?;
    let bytes = interpreter.system.atoms().unwrap_or(0) as f64 * size_of::<Atom>() as f64;
    let driver = Driver::new(&machine, &folder, limits, script.checkpoints, bytes);
    let mut runner = Runner { script, machine: &machine, recorder, driver, runs: rehearsal.runs };
    let start_up = limits.started.elapsed();

    let outcome =
        runner.recorder.print(held).and_then(|()| runner.go_on(&mut interpreter, first, past.state.is_some()));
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

/// Goes to the first action that takes a step or writes a file, and holds back what is printed until then.
fn set_up(interpreter: &mut Interpreter) -> Result<(Vec<Note>, Option<Action>)> {
    let mut held = Vec::new();
    loop {
        match interpreter.next_action()? {
            Some(Action::Notes(notes))
                if held.len() < MOST_HELD && !notes.iter().any(|own| matches!(own, Note::Write { .. })) =>
            {
                held.extend(notes);
            }
            first => return Ok((held, first)),
        }
    }
}
