//! `run` and `minimize`, and the commands about their steps.

use crate::error::{Result, require};
use crate::lammps::clock::LAST_STEP;
use crate::lammps::language::words::Words;
use crate::lammps::styles::{dump, fix};
use crate::lammps::{Action, Run, Setup, System};
use crate::particles::MinimizerSettings;

pub fn timestep(setup: &mut Setup, words: &mut Words) -> Result<()> {
    setup.clock.set_time(setup.clock.time());
    words.positive("the time step").map(|dt| setup.clock.dt = dt)
}

pub fn thermo(setup: &mut Setup, words: &mut Words) -> Result<()> {
    words.whole("the interval", 0).map(|every| setup.thermo.every = every)
}

pub fn reset_timestep(setup: &mut Setup, words: &mut Words) -> Result<()> {
    let (step, clock) = (words.whole("the step", 0)?, &mut setup.clock);
    let time = step.checked_sub(clock.step).map_or(0.0, |ahead| clock.time() + ahead as f64 * clock.dt);
    clock.renumber(step);
    clock.set_time(if words.take("time") { words.number("the time")? } else { time });
    setup.fixes.iter_mut().filter(|fix| !fix.acts_on_atoms).for_each(|fix| fix.state.clear());
    Ok(())
}

pub fn run(system: &mut System, words: &mut Words) -> Result<()> {
    let (step, count) = (system.setup.clock.step, words.whole("the number of steps", 0)?);
    let (mut last, mut start, mut stop) = (step + count, None, None);
    let mut run = Run { minimization: None, keeps_lists: false, prints_report: true };
    while let Some(keyword) = words.keyword(&["upto", "start", "stop", "pre", "post"])? {
        match keyword {
            "upto" => last = count,
            "start" => start = Some(words.whole("the start", 0)?),
            "stop" => stop = Some(words.whole("the stop", 0)?),
            "pre" => run.keeps_lists = !words.yes_or_no(keyword)?,
            _ => run.prints_report = words.yes_or_no(keyword)?,
        }
    }
    let ramp = [start.unwrap_or(step), stop.unwrap_or(last)];
    let is_forward = [ramp[0], step, last, ramp[1]].is_sorted();
    require(is_forward, format_args!("a run from step {step} to {last} must go forward, between `start` and `stop`"))?;
    request_run(system, run, last, ramp)
}

pub fn min_style(setup: &mut Setup, words: &mut Words) -> Result<()> {
    setup.style_of("min_style", words).map(|style| setup.min_is_conjugate = style == "cg")
}

pub fn min_modify(setup: &mut Setup, words: &mut Words) -> Result<()> {
    while let Some(keyword) = words.keyword(&["dmax", "line", "norm"])? {
        match keyword {
            "dmax" => setup.min_longest_move = words.positive("the longest move")?,
            "norm" => drop(words.one_of("the norm", &["two"])?),
            _ => {
                words.one_of("the line search", &["backtrack", "quadratic", "forcezero"])?;
                setup.passed_over.insert("min_modify line".into());
            }
        }
    }
    Ok(())
}

pub fn minimize(system: &mut System, words: &mut Words) -> Result<()> {
    let criteria = MinimizerSettings {
        energy_tolerance: words.non_negative("the tolerance of the energy")?,
        force_tolerance: words.non_negative("the tolerance of the force")?,
        most_iterations: words.whole("the number of iterations", 0)?,
        most_evaluations: words.whole("the number of evaluations", 0)?,
        conjugate: system.setup.min_is_conjugate,
        longest_move: system.setup.min_longest_move,
    };
    let span = [system.setup.clock.step, system.setup.clock.step + criteria.most_iterations];
    request_run(system, Run { minimization: Some(criteria), keeps_lists: false, prints_report: true }, span[1], span)
}

/// Checks all that a run to the step `last` needs, with its outputs, and leaves the run to the caller.
fn request_run(system: &mut System, run: Run, last: u64, ramp: [u64; 2]) -> Result<()> {
    (system.setup.clock.span, system.setup.clock.ramp) = ([system.setup.clock.step, last], ramp);
    system.setup.clock.is_minimizing = run.minimization.is_some();
    require(last <= LAST_STEP, "the last step must be at most 2^53")?;
    system.setup.check_masses(system.atoms.host()?)?;
    system.setup.check_forces(system.atoms.host()?)?;
    if run.minimization.is_none() {
        fix::prepare_run(system)?;
    }
    system.check_bond_lengths()?;
    system.try_out(|evaluator| {
        let setup = evaluator.setup;
        setup.thermo.text(&evaluator.thermo_row()?, 0, 0.0)?;
        setup.dumps.iter().try_for_each(|dump| dump.extra_columns(evaluator).map(drop))?;
        setup.fixes.iter().try_for_each(|fix| fix.sample(evaluator).map(drop))
    })?;
    dump::check_files(&system.setup.dumps)?;
    system.script.action = Some(Action::Run(run));
    Ok(())
}
