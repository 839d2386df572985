//! `run` and `minimize`, and the commands about their steps.

use crate::error::{Error, Result};
use crate::lammps::clock::LAST_STEP;
use crate::lammps::language::words::Words;
use crate::lammps::{Action, Run, System};
use crate::particles::Goal;

pub fn timestep(system: &mut System, words: &mut Words) -> Result<()> {
    system.clock.set_time(system.clock.time());
    words.positive("the time step").map(|dt| system.clock.dt = dt)
}

pub fn thermo(system: &mut System, words: &mut Words) -> Result<()> {
    words.whole("the interval", 0).map(|every| system.thermo.every = every)
}

pub fn reset_timestep(system: &mut System, words: &mut Words) -> Result<()> {
    let (step, clock) = (words.whole("the step", 0)?, &mut system.clock);
    let time = step.checked_sub(clock.step).map_or(0.0, |ahead| clock.time() + ahead as f64 * clock.dt);
    clock.renumber(step);
    clock.set_time(if words.take("time") { words.number("the time")? } else { time });
    system.fixes.iter_mut().filter(|fix| !fix.moves()).for_each(|fix| fix.state.clear());
    Ok(())
}

pub fn run(system: &mut System, words: &mut Words) -> Result<()> {
    let (step, count) = (system.clock.step, words.whole("the number of steps", 0)?);
    let (mut last, mut start, mut stop) = (step + count, None, None);
    let mut run = Run { goal: None, continues: false, reports: true };
    while let Some(keyword) = words.keyword(&["upto", "start", "stop", "pre", "post"])? {
        match keyword {
            "upto" => last = count,
            "start" => start = Some(words.whole("the start", 0)?),
            "stop" => stop = Some(words.whole("the stop", 0)?),
            "pre" => run.continues = !words.yes(keyword)?,
            _ => run.reports = words.yes(keyword)?,
        }
    }
    let ramp = [start.unwrap_or(step), stop.unwrap_or(last)];
    if ![ramp[0], step, last, ramp[1]].is_sorted() {
        return Err(Error::input(format!(
            "a run from step {step} to {last} must go forward, between `start` and `stop`"
        )));
    }
    begin(system, run, last, ramp)
}

pub fn min_style(system: &mut System, words: &mut Words) -> Result<()> {
    system.style_of("min_style", words).map(|style| system.goal.conjugate = style == "cg")
}

pub fn min_modify(system: &mut System, words: &mut Words) -> Result<()> {
    while let Some(keyword) = words.keyword(&["dmax", "line", "norm"])? {
        match keyword {
            "dmax" => system.goal.longest_move = words.positive("the longest move")?,
            "norm" => drop(words.one_of("the norm", &["two"])?),
            _ => {
                words.one_of("the line search", &["backtrack", "quadratic", "forcezero"])?;
                system.passed_over.insert("min_modify line".into());
            }
        }
    }
    Ok(())
}

pub fn minimize(system: &mut System, words: &mut Words) -> Result<()> {
    let goal = Goal {
        energy_tolerance: words.non_negative("the tolerance of the energy")?,
        force_tolerance: words.non_negative("the tolerance of the force")?,
        most_iterations: words.whole("the number of iterations", 0)?,
        most_evaluations: words.whole("the number of evaluations", 0)?,
        ..system.goal
    };
    let span = [system.clock.step, system.clock.step + goal.most_iterations];
    begin(system, Run { goal: Some(goal), continues: false, reports: true }, span[1], span)
}

/// Checks all that a run needs, and leaves it to the caller.
fn begin(system: &mut System, run: Run, last: u64, ramp: [u64; 2]) -> Result<()> {
    (system.clock.span, system.clock.ramp) = ([system.clock.step, last], ramp);
    system.clock.is_timeless = run.goal.is_some();
    if last > LAST_STEP {
        return Err(Error::input("the last step must be at most 2^53"));
    }
    system.check_masses()?;
    system.forces.check(system.roll()?)?;
    if system.forces.needs_charges() {
        system.check_carried("charge")?;
    }
    if run.goal.is_none() && !system.check_integrators()? && last > system.clock.step && system.is_live() {
        tracing::warn!("no fix integrates, so no atom will move in this run");
    }
    if run.goal.is_none() {
        system.continue_noise();
    }
    system.check_bond_lengths()?;
    let cutoff = system.forces.cutoff();
    system.computes.values().for_each(|compute| compute.follow_cutoff(cutoff));
    let mut sketch = system.sketch();
    sketch.engine.pretend();
    let row = sketch.thermo_row()?;
    sketch.thermo.text(&row, 0, 0.0)?;
    system.dumps.iter().try_for_each(|dump| dump.extras(&mut sketch).map(drop))?;
    sketch.sample()?;
    system.action = Some(Action::Run(run));
    Ok(())
}
