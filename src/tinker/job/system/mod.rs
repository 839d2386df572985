//! The atoms of a case on their devices, while they are minimised and while they move.

mod bookmark;
mod loading;
mod views;

pub use bookmark::Bookmark;

use crate::comm::Communicator;
use crate::domain::{Cell, Machine};
use crate::error::{Error, Result};
use crate::forcefield::amoeba;
use crate::forcefield::amoeba::UNITS;
use crate::grid::Clock;
use crate::job::particles as atoms;
use crate::particles::{Arithmetic, Dynamics, Goal, InertiaRemover, Lists, Memory, Minimizer, Roll, Settings};
use crate::tinker::case::{Method, Setup};
use serde::{Deserialize, Serialize};
use std::rc::Rc;

/// The furthest that the minimiser moves an atom along an axis in one iteration, in angstrom.
const LONGEST_MOVE: f64 = 0.2;

#[derive(Clone, Copy, Serialize, Deserialize)]
struct Motion {
    method: Method,
    step: u64,
    /// The step and the time since which steps have had their length.
    origin: (u64, f64),
    first_cell: Cell,
    /// The step of the latest row, and the iterations for dipoles since then.
    since_row: [u64; 2],
    /// The energy that the atoms have gained between steps, from moves of the volume and removals of their momentum.
    #[serde(default)]
    gained: f64,
}

impl Motion {
    fn time(&self) -> f64 {
        self.origin.1 + (self.step - self.origin.0) as f64 * self.method.dt
    }

    /// The same moment, from which `method` goes on.
    fn by(self, method: Method) -> Self {
        let origin = if method.dt == self.method.dt { self.origin } else { (self.step, self.time()) };
        Self { method, origin, gained: if method == self.method { self.gained } else { 0.0 }, ..self }
    }
}

/// Every rank calls the methods.
pub struct System<'a> {
    pub machine: &'a Rc<Machine>,
    pub setup: &'a Setup,
    roll: Roll,
    dynamics: Option<Dynamics>,
    minimizer: Option<Minimizer>,
    /// If the dynamics removes the total momentum, the steps between removals too.
    inertia: Option<(u64, InertiaRemover)>,
    /// Why the minimiser has ended.
    criterion: Option<&'static str>,
    /// Its iterations, in all jobs, and its latest gradient.
    descent: (u64, Option<f64>),
    motion: Option<Motion>,
    /// The step or the iteration that ends the present phase.
    pub last: u64,
    /// Whether the present phase has begun in this job.
    pub is_fresh: bool,
    /// Those for dipoles, in this job's steps.
    pub iterations: u64,
}

/// Those for forces alone.
pub fn settings(arithmetic: Arithmetic) -> Settings {
    atoms::settings(UNITS, arithmetic, UNITS.dt, Lists::with_skin(UNITS.skin))
}

/// A vector for each of all the `atoms`, from those of the ones at home here.
pub fn gathered(comm: &Communicator, atoms: usize, own: impl Iterator<Item = [f64; 3]>) -> Vec<[f64; 3]> {
    let share: Vec<_> = own.chain(std::iter::repeat([0.0; 3])).take(atoms.div_ceil(comm.size())).collect();
    comm.gather_floats(share.as_flattened()).as_chunks().0[..atoms].to_vec()
}

/// Takes so many `steps`, with the removals of `inertia` that fall among them, and gives the energy that the atoms have
/// gained between steps.
fn take_steps(dynamics: &mut Dynamics, inertia: Option<(u64, InertiaRemover)>, steps: u64) -> Result<f64> {
    let (end, work, mut removed) = (dynamics.step() + steps, dynamics.work_of_volume_moves(), 0.0);
    if let Some((every, remover)) = inertia {
        for due in ((dynamics.step() + 1).next_multiple_of(every)..=end).step_by(every as usize) {
            dynamics.advance(due - dynamics.step())?;
            removed += remover.remove(dynamics)?;
        }
    }
    dynamics.advance(end - dynamics.step())?;
    Ok(dynamics.work_of_volume_moves() - work - removed)
}

impl<'a> System<'a> {
    pub fn new(machine: &'a Rc<Machine>, setup: &'a Setup) -> Result<Self> {
        let roll = amoeba::roll(&machine.comm, &setup.model, &setup.geometry.positions, setup.geometry.cell)?;
        let mut system = Self::idle(machine, setup, roll);
        let blame = |error: Error| setup.geometry.blame_long_bond(error);
        system.begin().map_err(blame).map(|()| system)
    }

    fn idle(machine: &'a Rc<Machine>, setup: &'a Setup, roll: Roll) -> Self {
        let (dynamics, minimizer, inertia, criterion, descent, motion, last, iterations) = Default::default();
        Self {
            machine,
            setup,
            roll,
            dynamics,
            minimizer,
            inertia,
            criterion,
            descent,
            motion,
            last,
            is_fresh: true,
            iterations,
        }
    }

    fn begin(&mut self) -> Result<()> {
        let (setup, done) = (self.setup, self.descent.0);
        let Some(wanted) = setup.minimization else { return self.set_moving() };
        self.last = wanted.iterations.map_or(0, |most| most.0).max(done);
        let settings = Settings { step: done, minimizing: true, ..settings(setup.arithmetic) };
        let dynamics = amoeba::start(self.machine, &setup.model, &settings, (&self.roll, None), Vec::new())?;
        let goal = Goal {
            energy_tolerance: 0.0,
            force_tolerance: wanted.gradient.0 * (self.atoms() as f64).sqrt(),
            most_iterations: self.last - done,
            most_evaluations: u64::MAX,
            conjugate: true,
            longest_move: LONGEST_MOVE,
        };
        self.minimizer = Some(Minimizer::new(self.dynamics.insert(dynamics), goal)?);
        self.note_descent();
        Ok(())
    }

    /// Ends the minimisation, if there is one, and gives the atoms their velocities.
    pub fn set_moving(&mut self) -> Result<()> {
        let method = self.setup.method.ok_or_else(|| Error::input("the case has no [time], and so no steps"))?;
        let (positions, roll) = (self.positions()?, &mut self.roll);
        let velocities = self.setup.velocities(&positions);
        roll.atoms.iter_mut().for_each(|atom| atom.velocity = velocities[atom.id as usize - 1]);
        self.is_fresh = true;
        let first_cell = self.roll.cell;
        self.launch(Motion { method, step: 0, origin: (0, 0.0), first_cell, since_row: [0; 2], gained: 0.0 }, None)
    }

    /// Goes through the minimisation without any output, if there is one, to the start of the dynamics.
    pub fn relax(&mut self) -> Result<()> {
        if self.motion.is_some() {
            return Ok(());
        }
        while !self.has_ended() {
            self.advance(1)?;
        }
        self.set_moving()
    }

    /// Goes on from the present positions and velocities by another method.
    pub fn switch_to(&mut self, method: Method) -> Result<()> {
        self.collect()?;
        self.launch(self.motion.expect("the atoms move").by(method), None)
    }

    fn launch(&mut self, motion: Motion, carried: Option<(&Bookmark, Memory)>) -> Result<()> {
        let (Motion { method, step, .. }, setup, (earlier, memory)) = (motion, self.setup, carried.unzip());
        (self.dynamics, self.minimizer, self.motion) = (None, None, Some(motion));
        self.last = setup.last_step(motion.origin).max(step);
        let settings = Settings {
            dt: method.dt,
            step,
            ramp: [0, self.last],
            resumed: earlier.map(|own| own.age_of_lists),
            first_cell: earlier.map(|_| motion.first_cell),
            inner_steps: method.inner_steps,
            monte_carlo: method.volume_moves(),
            ..settings(setup.arithmetic)
        };
        let mut fixes = method.fixes(setup.constraints());
        fixes.iter_mut().zip(earlier.iter().flat_map(|own| &own.fixes)).for_each(|(fix, state)| fix.restore(state));
        let dynamics = amoeba::start(self.machine, &setup.model, &settings, (&self.roll, memory), fixes)?;
        let dynamics = self.dynamics.insert(dynamics);
        if let Some(mobility) = method.volume_mobility() {
            dynamics.rescale_cell(mobility)?;
        }
        let remover = |every| InertiaRemover::new(dynamics).map(|remover| (every, remover));
        self.inertia = setup.inertia_interval(method).map(remover).transpose()?;
        Ok(())
    }

    pub fn dynamics(&mut self) -> &mut Dynamics {
        self.dynamics.as_mut().expect("the atoms are on the devices")
    }

    pub fn atoms(&self) -> u64 {
        self.setup.model.sites.len() as u64
    }

    /// There is none while it minimises.
    pub fn method(&self) -> Option<Method> {
        self.motion.map(|motion| motion.method)
    }

    pub fn clock(&self) -> Clock {
        let moving = |own: Motion| Clock { step: own.step, time: own.time(), dt: own.method.dt };
        self.motion.map_or(Clock { step: self.descent.0, time: 0.0, dt: 0.0 }, moving)
    }

    /// The iterations and steps so far, which name a checkpoint.
    pub fn career(&self) -> u64 {
        self.descent.0 + self.motion.map_or(0, |motion| motion.step)
    }

    pub fn has_ended(&self) -> bool {
        self.clock().step >= self.last || (self.motion.is_none() && (self.criterion.is_some() || self.is_converged()))
    }

    fn is_converged(&self) -> bool {
        self.descent.1.zip(self.setup.minimization).is_some_and(|(gradient, wanted)| gradient <= wanted.gradient.0)
    }

    /// Takes so many steps, or one iteration.
    pub fn advance(&mut self, steps: u64) -> Result<()> {
        let dynamics = self.dynamics.as_mut().expect("the atoms are on the devices");
        if let Some(motion) = &mut self.motion {
            let before = dynamics.statistics().iterations;
            let result = take_steps(dynamics, self.inertia, steps).map(|gained| motion.gained += gained);
            motion.step = dynamics.step();
            let iterations = result.map(|()| dynamics.statistics().iterations - before)?;
            motion.since_row[1] += iterations;
            self.iterations += iterations;
        } else if let Some(minimizer) = &mut self.minimizer {
            self.criterion = minimizer.iterate(dynamics)?;
            self.note_descent();
        }
        Ok(())
    }

    fn note_descent(&mut self) {
        let norm = self.minimizer.as_ref().map(|minimizer| minimizer.force_norms[1]);
        self.descent = (self.dynamics().step(), norm.map(|norm| norm / (self.atoms() as f64).sqrt()));
    }

    fn collect(&mut self) -> Result<()> {
        self.dynamics.iter_mut().try_for_each(|dynamics| dynamics.collect(&mut self.roll))
    }

    /// Of all atoms, as if the cell had no faces.
    fn positions(&mut self) -> Result<Vec<[f64; 3]>> {
        self.collect()?;
        let own = self.roll.atoms.iter().map(|atom| self.roll.cell.unwrapped(atom.position, atom.image));
        Ok(gathered(&self.machine.comm, self.atoms() as usize, own))
    }
}
