//! A trial of molecular dynamics. It times the first run that has steps, and writes none of the script's files.

use super::grids::grown;
use super::trial::{Outcome, Stepping, Timing};
use super::{Mode, Study};
use crate::comm::Communicator;
use crate::domain::{Machine, Placement};
use crate::error::{Error, ErrorKind, Result};
use crate::lammps::{Action, Interpreter, Run, Script};
use crate::particles::{Dynamics, Minimizer};
use crate::tinker::case::Recipe;
use crate::tinker::simulation::AmoebaSimulation;
use std::rc::Rc;
use std::time::Instant;

/// Carries out all that comes before that run.
fn reach_run(interpreter: &mut Interpreter, script: &Script, machine: &Rc<Machine>) -> Result<Run> {
    loop {
        let action =
            interpreter.next_action()?.ok_or_else(|| Error::input("the case has no run with steps to time"))?;
        let (Action::Run(run), system) = (action, &mut interpreter.system) else { continue };
        if run.goal.is_none() && system.clock.span[1] > system.clock.span[0] {
            return Ok(run);
        }
        system.launch(machine, script.arithmetic, &run, None)?;
        if let Some(goal) = run.goal {
            system.drive(|dynamics| {
                let mut minimizer = Minimizer::new(dynamics, goal)?;
                while minimizer.iterate(dynamics)?.is_none() {}
                Ok(())
            })?;
        }
        system.land()?;
    }
}

pub fn measure(study: &Study, script: &Script, comm: &Communicator, placement: &Placement) -> Result<Outcome> {
    let (start, machine) = (Instant::now(), Rc::new(Machine::new(comm, placement)?));
    let mut interpreter = Interpreter::new(script, comm, &study.trial(comm.size()))?;
    let run = reach_run(&mut interpreter, script, &machine).map_err(|error| error.at(&study.name))?;
    let (system, steps) = (&mut interpreter.system, study.settings.steps);
    if study.settings.mode == Mode::Weak && comm.size() > 1 {
        system.replicate(grown([1; 3], [true; 3], comm.size()))?;
    }
    let [first, last] = system.clock.span;
    system.clock.ramp[1] = system.clock.ramp[1].max(first + study.warm_up_steps() + steps);
    match system.launch(&machine, script.arithmetic, &Run { continues: false, ..run }, None) {
        Err(error) if error.kind() == ErrorKind::Input => return Ok(Outcome::DoesNotFit { reason: error.to_string() }),
        launched => launched?,
    }
    let atoms = system.atoms()?;
    time(study, &machine, system.dynamics(), start, [atoms, last - first])
}

pub fn measure_amoeba(study: &Study, recipe: &Recipe, comm: &Communicator, placement: &Placement) -> Result<Outcome> {
    let (start, machine) = (Instant::now(), Rc::new(Machine::new(comm, placement)?));
    let copies = grown([1; 3], [true; 3], if study.settings.mode == Mode::Weak { comm.size() } else { 1 });
    let setup = Rc::new(comm.agree(recipe.multiplied(copies).load())?);
    let mut system = match AmoebaSimulation::new(&machine, &setup) {
        Err(error) if error.kind() == ErrorKind::Input => return Ok(Outcome::DoesNotFit { reason: error.to_string() }),
        started => started?,
    };
    system.relax()?;
    let counts = [system.atoms(), system.last];
    time(study, &machine, system.dynamics(), start, counts)
}

fn time(
    study: &Study,
    machine: &Machine,
    dynamics: &mut Dynamics,
    start: Instant,
    [atoms, steps_of_case]: [u64; 2],
) -> Result<Outcome> {
    let (start_up, steps) = (start.elapsed(), study.settings.steps);
    dynamics.advance(study.warm_up_steps())?;

    machine.comm.barrier();
    let (start, waited) = (Instant::now(), dynamics.waits());
    dynamics.advance(steps)?;
    let stepping = Stepping { total: start.elapsed(), waits: [0, 1].map(|n| dynamics.waits()[n] - waited[n]), steps };
    Ok(Outcome::Timed(Timing::gather(machine, [atoms as usize, 1, 1], stepping, start_up, steps_of_case as f64)))
}
