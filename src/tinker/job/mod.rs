//! The life of a job of AMOEBA: a minimisation, dynamics, or one after the other.

pub mod analysis;
mod beside;
mod loading;
mod plan;
mod recorder;
mod resume;
pub mod stages;

pub use plan::plan;

use super::case::{Identity, Recipe};
use super::simulation::AmoebaSimulation;
use crate::comm::Communicator;
use crate::domain::{Machine, Placement};
use crate::error::{Error, ErrorKind, Result};
use crate::job::ending::{Ending, conclude};
use crate::job::particles as atoms;
use crate::job::particles::{Account, Course, Driver, Past, Start, Subject, Summary};
use crate::job::stop::{Limits, Reason};
use crate::output::{Claim, Destination, names};
use recorder::Recorder;
use serde_json::json;
use std::path::Path;
use std::rc::Rc;
use tracing::{info, warn};

/// The nanoseconds that a day simulates.
pub fn nanoseconds_per_day(dt: f64, seconds_per_step: f64) -> f64 {
    86_400.0 * 1e-6 * dt / seconds_per_step
}

/// Runs `recipe` until it ends or has to stop. Every rank calls this.
pub fn run(
    recipe: &Recipe,
    comm: &Communicator,
    placement: &Placement,
    destination: &Destination,
    limits: &Limits,
) -> Result<Ending> {
    comm.on_root(|| destination.check(recipe.path.as_slice()))?;
    let mut setup = loading::load(recipe, comm, destination)?;
    let stage_of = comm.on_root(|| stages::coordinates(recipe, destination))?;
    let inputs = recipe.inputs(comm, &setup)?;
    if recipe.beside.is_some() {
        setup.name_dyn(&destination.path.join(names::FIRST_DYN));
    }
    let setup = Rc::new(setup);
    let vacancy = comm.on_root(|| {
        destination.check_of_particles(Recorder::files(&setup).map(|name| destination.path.join(name)))?;
        destination.check(&setup.files)
    })?;
    let (identity, settings) = (Identity::of(&setup.model), setup.settings());
    let all_settings = settings.clone().into_iter().chain(inputs.clone()).collect();
    if let Some(ending) = stages::earlier_ending(comm, destination, &all_settings)? {
        return Ok(ending);
    }
    let (saved, past) =
        match resume::find_start(comm, destination, &setup, &identity, &inputs, recipe.beside.is_some())? {
            Start::Finished(ending) => return Ok(ending),
            Start::From(saved, past) => (Some(*saved), *past),
            Start::Afresh => (None, Past::default()),
        };
    let machine = Rc::new(Machine::new(comm, placement)?);
    atoms::log_opening(&setup.name, "amoeba", setup.arithmetic, &machine);
    setup.warnings.iter().for_each(|warning| warn!("{warning}"));
    let system = match saved {
        Some(saved) => AmoebaSimulation::resume(&machine, &setup, saved),
        None => AmoebaSimulation::new(&machine, &setup),
    }?;
    limits.check_overwrite(comm, destination)?;

    // All input has proved good, so earlier results can go.
    let career = system.total_steps();
    let case = setup.resolved();
    let working_directory =
        recipe.beside.as_ref().or(stage_of.as_ref()).map_or(Path::new(""), |xyz| stages::working_directory(xyz));
    let claim = Claim::new(&case, all_settings, &setup.files, past.rewind(career));
    let folder =
        destination.claim(comm, &vacancy, Claim { working_directory, is_stage: stage_of.is_some(), ..claim })?;
    let mut driver = Driver::new(&machine, &folder, limits, setup.checkpoints, plan::checkpoint_bytes(&setup))
        .watching(recipe.max_drift.limit(), past.energy());
    let mut recorder = Recorder::open(system, identity, &folder, &past)?;
    let trajectory = Recorder::trajectory(&setup).map(|name| folder.path.join(name));
    if let Some(xyz) = stage_of.as_ref().filter(|_| recipe.beside.is_some()) {
        comm.on_root(|| {
            trajectory.iter().for_each(|trajectory| beside::link(xyz, trajectory));
            stages::begin(&folder, xyz, recipe.dyn_file())
        })?;
    }
    let start_up = limits.started.elapsed();

    let outcome = go_on(&mut recorder, &mut driver, past.state.is_some());
    // A minimisation that falls short has saved its lowest point.
    if outcome.as_ref().is_err_and(|error| error.kind() == ErrorKind::Solution)
        && !(setup.method.is_none() && recorder.has_ended())
    {
        recorder.write_failed_state();
    }
    let leave_beside = || match (&stage_of, &recipe.beside) {
        (Some(xyz), _) => beside::end_stage(&folder, xyz, trajectory.as_deref(), &setup.files),
        (None, Some(xyz)) => {
            beside::next_version(&folder, xyz, past.state.is_some());
            Ok(())
        }
        (None, None) => Ok(()),
    };
    let outcome =
        outcome.and_then(|stop| if stop.is_none() { comm.on_root(leave_beside).map(|()| stop) } else { Ok(stop) });
    let (system, account) = (&recorder.system, &driver.account);
    let subject = Subject {
        case: &setup.name,
        settings,
        physics: "amoeba",
        precision: setup.arithmetic,
        units: "real",
        atoms: system.atoms(),
        clock: system.clock(),
        particulars: system.particulars(),
        remainder: "other",
        diagnostics: recorder.latest.clone(),
    };
    let mut summary = Summary::gather(subject, &machine, account, past, &outcome, (start_up, limits.started.elapsed()));
    if let Some((method, seconds)) = system.method().zip(summary.seconds_per_step) {
        let (pace, iterations) =
            (nanoseconds_per_day(method.dt, seconds), system.dipole_iterations as f64 / account.steps as f64);
        summary.particulars.extend([("ns_per_day", json!(pace)), ("dipole_iterations_per_step", json!(iterations))]);
        info!("performance: {pace:.4} ns/day, {iterations:.2} dipole iterations per step");
    }
    let written = conclude(comm, &folder, &summary, summary.status.stop.filter(|_| system.total_steps() == career));
    outcome.and(written)?;
    Ok(summary.close())
}

/// A job that `is_resumed` has had the outputs of its present step. Gives the reason if it has stopped early.
fn go_on(recorder: &mut Recorder, driver: &mut Driver, is_resumed: bool) -> Result<Option<Reason>> {
    let (setup, mut is_recorded) = (recorder.system.setup.clone(), is_resumed && !recorder.system.is_fresh);
    let mut shortfall = None;
    if recorder.system.method().is_none() {
        let stop = pursue(recorder, driver, is_recorded, setup.method.is_none())?;
        if stop.is_some() {
            return Ok(stop);
        }
        let (text, is_stuck) = recorder.system.verdict();
        match (is_stuck, setup.method) {
            (Some(true), None) => shortfall = Some(text),
            (Some(_), _) => warn!("{text}"),
            (None, _) => info!("{text}"),
        }
        if setup.method.is_some() {
            // Speeds are those of the dynamics.
            (driver.account, is_recorded) =
                (Account { statistics: driver.account.statistics.clone(), ..Account::default() }, false);
            recorder.system.start_dynamics()?;
        }
    }
    if let Some(method) = recorder.system.method() {
        let start = if is_recorded { String::new() } else { format!("; starting {}", setup.start()) };
        info!("dynamics: {method}{start}");
        let stop = pursue(recorder, driver, is_recorded, true)?;
        if stop.is_some() {
            return Ok(stop);
        }
    }
    let path = recorder.last_state()?;
    shortfall
        .map_or(Ok(None), |text| Err(Error::solution(format!("{text}; the lowest point is in {}", path.display()))))
}

fn pursue(recorder: &mut Recorder, driver: &mut Driver, is_recorded: bool, is_final: bool) -> Result<Option<Reason>> {
    let (atoms, last, statistics) =
        (recorder.system.atoms(), recorder.system.last, recorder.system.dynamics().statistics());
    atoms::log_layout(atoms, &statistics, &driver.account.statistics);
    driver.account.statistics = statistics;
    recorder.begin(is_recorded)?;
    if !is_recorded {
        driver.record(recorder)?;
    }
    let stop = driver.drive(recorder, atoms, last, is_final)?;
    if stop.is_none() && !recorder.has_row(recorder.clock().step) {
        recorder.row()?;
    }
    driver.account.statistics = recorder.system.dynamics().statistics();
    Ok(stop)
}
