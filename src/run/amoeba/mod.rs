//! The life of a job of AMOEBA: a minimisation, dynamics, or one after the other.

pub mod analysis;
mod beside;
mod plan;
mod recorder;
mod system;

pub use plan::plan;
pub use system::System;

use super::atoms::{self, Account, Course, Driver, Past, Start, Subject, Summary};
use super::ending::{Ending, conclude};
use super::stop::{Limits, Reason};
use crate::case::amoeba::{Identity, Recipe};
use crate::comm::Communicator;
use crate::domain::{Machine, Placement};
use crate::error::{Error, Result};
use crate::output::Destination;
use recorder::Recorder;
use serde_json::json;
use std::rc::Rc;
use system::Bookmark;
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
    let setup = comm.agree(recipe.load())?;
    let vacancy = comm.on_root(|| {
        Recorder::files(&setup).try_for_each(|name| destination.check_of_particles(&destination.path.join(name)))?;
        destination.check(&setup.files)
    })?;
    let (identity, settings) = (Identity::of(&setup.model), setup.settings());
    let place = |earlier: &Bookmark| {
        identity.check(&earlier.identity)?;
        earlier.place(&setup)
    };
    let (saved, past) = match Start::find(comm, &settings, destination, place)? {
        Start::Finished(ending) => return Ok(ending),
        Start::From(saved, past) => (Some(*saved), *past),
        Start::Afresh => (None, Past::default()),
    };
    let machine = Rc::new(Machine::new(comm, placement)?);
    atoms::log_opening(&setup.name, "amoeba", setup.arithmetic, &machine);
    setup.warnings.iter().for_each(|warning| warn!("{warning}"));
    let system = match saved {
        Some(saved) => System::resume(&machine, &setup, saved),
        None => System::new(&machine, &setup),
    }?;
    limits.check_overwrite(comm, destination)?;

    // All input has proved good, so earlier results can go.
    let career = system.career();
    let folder = destination.claim(comm, &vacancy, (&setup.resolved(), &setup.files), past.rewind(career))?;
    let mut driver = Driver::new(&machine, &folder, limits, setup.checkpoints, plan::checkpoint_bytes(&setup));
    let mut recorder = Recorder::open(system, identity, &folder, &past)?;
    if let Some((xyz, name)) = recipe.beside.as_ref().zip(Recorder::trajectory(&setup)).filter(|_| comm.rank() == 0) {
        beside::link(xyz, &folder.path.join(name));
    }
    let start_up = limits.started.elapsed();

    let outcome = go_on(&mut recorder, &mut driver, past.state.is_some());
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
            (nanoseconds_per_day(method.dt, seconds), system.iterations as f64 / account.steps as f64);
        summary.particulars.extend([("ns_per_day", json!(pace)), ("dipole_iterations_per_step", json!(iterations))]);
        info!("performance: {pace:.4} ns/day, {iterations:.2} dipole iterations per step");
    }
    let written = conclude(comm, &folder, &summary, summary.status.stop.filter(|_| system.career() == career));
    if outcome.and_then(|stop| written.map(|()| stop))?.is_none() && setup.method.is_none() && comm.rank() == 0 {
        recipe.beside.iter().for_each(|xyz| beside::next_version(xyz, &folder.path));
    }
    Ok(summary.close())
}

/// A job that `is_resumed` has had the outputs of its present step. Gives the reason if it has stopped early.
fn go_on(recorder: &mut Recorder, driver: &mut Driver, is_resumed: bool) -> Result<Option<Reason>> {
    let (setup, mut is_recorded) = (recorder.system.setup, is_resumed && !recorder.system.is_fresh);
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
            recorder.system.set_moving()?;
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
