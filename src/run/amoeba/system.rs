//! The atoms of a case on their devices, while they are minimised and while they move.

use crate::case::amoeba::{Identity, Method, Setup};
use crate::comm::Communicator;
use crate::domain::{Cell, Machine};
use crate::error::{Error, Result};
use crate::grid::Clock;
use crate::output::Mark;
use crate::output::checkpoint::particles::Saved;
use crate::particles::{Arithmetic, Dynamics, Goal, Group, Lists, Memory, Minimizer, Roll, Settings};
use crate::physics::amoeba::{self, UNITS};
use crate::run::amoeba::analysis::terms;
use crate::run::atoms::State;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use std::collections::BTreeMap;
use std::rc::Rc;

/// The furthest that the minimiser moves an atom along an axis in one iteration, in angstrom.
const LONGEST_MOVE: f64 = 0.2;

/// What a checkpoint holds besides the atoms and the history of their dipoles.
#[derive(Clone, Serialize, Deserialize)]
pub struct Bookmark {
    pub identity: Identity,
    /// Of the minimisation.
    iterations: u64,
    motion: Option<Motion>,
    age_of_lists: u64,
    /// The steps that the predictor has seen.
    predicted: u64,
    fixes: Vec<Vec<f64>>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
struct Motion {
    method: Method,
    step: u64,
    /// The step and the time since which steps have had their length.
    origin: (u64, f64),
    first_cell: Cell,
    /// The step of the latest row, and the iterations for dipoles since then.
    since_row: [u64; 2],
}

impl Motion {
    fn time(&self) -> f64 {
        self.origin.1 + (self.step - self.origin.0) as f64 * self.method.dt
    }

    /// The same moment, from which `method` goes on.
    fn by(self, method: Method) -> Self {
        let origin = if method.dt == self.method.dt { self.origin } else { (self.step, self.time()) };
        Self { method, origin, ..self }
    }
}

impl Bookmark {
    /// Its step and time, and whether `setup` ends there or before.
    pub fn place(&self, setup: &Setup) -> Result<(u64, f64, bool)> {
        match (self.motion, setup.method) {
            (Some(own), Some(method)) => Ok((own.step, own.time(), own.step >= setup.last_step(own.by(method).origin))),
            (Some(_), None) => Err(Error::input("it is of dynamics, and this case only minimises")),
            (None, _) => Ok((self.iterations, 0.0, false)),
        }
    }
}

/// Every rank calls the methods.
pub struct System<'a> {
    pub machine: &'a Rc<Machine>,
    pub setup: &'a Setup,
    roll: Roll,
    dynamics: Option<Dynamics>,
    minimizer: Option<Minimizer>,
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
    Settings {
        units: UNITS,
        arithmetic,
        dt: UNITS.dt,
        lists: Lists::with_skin(UNITS.skin),
        step: 0,
        ramp: [0; 2],
        resumed: None,
        first_cell: None,
        minimizing: false,
        inner_steps: 1,
        monte_carlo: None,
    }
}

/// A vector for each of all the `atoms`, from those of the ones at home here.
pub fn gathered(comm: &Communicator, atoms: usize, own: impl Iterator<Item = [f64; 3]>) -> Vec<[f64; 3]> {
    let share: Vec<_> = own.chain(std::iter::repeat([0.0; 3])).take(atoms.div_ceil(comm.size())).collect();
    comm.gather_floats(share.as_flattened()).as_chunks().0[..atoms].to_vec()
}

impl<'a> System<'a> {
    pub fn new(machine: &'a Rc<Machine>, setup: &'a Setup) -> Result<Self> {
        let roll = amoeba::roll(&machine.comm, &setup.model, &setup.geometry.positions, setup.geometry.cell)?;
        let mut system = Self::idle(machine, setup, roll);
        system.begin().map(|()| system)
    }

    fn idle(machine: &'a Rc<Machine>, setup: &'a Setup, roll: Roll) -> Self {
        let (dynamics, minimizer, criterion, descent, motion, last, iterations) = Default::default();
        Self { machine, setup, roll, dynamics, minimizer, criterion, descent, motion, last, is_fresh: true, iterations }
    }

    pub(super) fn resume(machine: &'a Rc<Machine>, setup: &'a Setup, saved: Saved<State<Bookmark>>) -> Result<Self> {
        let Saved { path, mut roll, marks, state: State { memory: bookmark, .. } } = saved;
        roll.settle(&machine.comm)?;
        let counts = [roll.counts(&machine.comm)[0], roll.largest_id(&machine.comm)];
        let is_whole =
            counts == [setup.model.sites.len() as u64; 2] && marks.values().all(|own| own.len() == roll.atoms.len());
        machine.comm.agree(
            is_whole
                .then_some(())
                .ok_or_else(|| Error::input("its atoms are not those of its header").at(path.display())),
        )?;
        let mut system =
            Self { is_fresh: false, descent: (bookmark.iterations, None), ..Self::idle(machine, setup, roll) };
        let Some((earlier, method)) = bookmark.motion.zip(setup.method) else { return system.begin().map(|()| system) };
        // The saved forces, dipoles and thermostats belong to the method that made them.
        let lists = marks.into_values().map(|marks| marks.iter().map(|mark| mark.position).collect()).collect();
        let carried = (earlier.method == method).then_some((&bookmark, Memory { steps: bookmark.predicted, lists }));
        system.launch(earlier.by(method), carried).map(|()| system)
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
        self.launch(Motion { method, step: 0, origin: (0, 0.0), first_cell: self.roll.cell, since_row: [0; 2] }, None)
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
            monte_carlo: method.monte_carlo(),
            ..settings(setup.arithmetic)
        };
        let mut fixes = method.fixes(setup.constraints());
        fixes.iter_mut().zip(earlier.iter().flat_map(|own| &own.fixes)).for_each(|(fix, state)| fix.restore(state));
        self.dynamics = Some(amoeba::start(self.machine, &setup.model, &settings, (&self.roll, memory), fixes)?);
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
            let result = dynamics.advance(steps);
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

    /// How the minimisation has ended and, if it has fallen short, whether that was for want of a lower energy.
    pub fn verdict(&self) -> (String, Option<bool>) {
        let (iterations, gradient) = (self.descent.0, self.descent.1.unwrap_or(f64::NAN));
        let state = format!("after {iterations} iterations the rms gradient is {} kcal/mol/A", gradient as f32);
        match (self.is_converged(), iterations >= self.last) {
            (true, _) => (format!("the minimisation has converged: {state}"), None),
            (_, true) => (format!("the minimisation has reached its limit: {state}"), Some(false)),
            _ => {
                let advice = "ask for a larger one, or lower polar-eps and use f64";
                (format!("the minimisation finds no lower energy: {state}; {advice}"), Some(true))
            }
        }
    }

    /// For the summary.
    pub fn particulars(&self) -> Vec<(&'static str, Value)> {
        let (iterations, gradient) = self.descent;
        let of = |own| json!({ "iterations": iterations, "rms_gradient": own, "converged": self.is_converged() });
        gradient.map(|own| ("minimization", of(own))).into_iter().collect()
    }

    /// A row of the series.
    pub fn measure(&mut self) -> Result<Vec<(&'static str, f64)>> {
        let (model, tally) = (&self.setup.model, self.dynamics().tally()?);
        let (potential, terms) = (tally.energies.iter().sum(), terms(model, &tally));
        let Some(Motion { method, step, since_row: [row, iterations], .. }) = self.motion else {
            return Ok(
                [vec![("potential", potential), ("rms_gradient", self.descent.1.unwrap_or(f64::NAN))], terms].concat()
            );
        };
        let kinetic = 0.5 * self.dynamics().kinetic(Group::ALL)?[..3].iter().sum::<f64>();
        let freedom = (3 * self.atoms()).saturating_sub(self.setup.constraints()).max(1) as f64;
        let mut values =
            [vec![("total", kinetic + potential), ("kinetic", kinetic), ("potential", potential)], terms].concat();
        values.push(("temperature", 2.0 * kinetic / (freedom * UNITS.boltzmann)));
        if self.setup.geometry.cell.is_some() {
            let (volume, mass) =
                (self.dynamics().cell().volume(), model.sites.iter().map(|site| site.mass).sum::<f64>());
            let pressure = UNITS.pressure * (2.0 * kinetic + tally.virial[..3].iter().sum::<f64>()) / (3.0 * volume);
            values.extend([("pressure", pressure), ("volume", volume), ("density", UNITS.density * mass / volume)]);
        }
        let reservoirs: f64 = self.dynamics().fixes().iter().map(|fix| fix.energy()).sum();
        values.extend(method.conserves().then_some(("conserved", kinetic + potential + reservoirs)));
        values.push(("dipole_iterations", iterations as f64 / (step - row).max(1) as f64));
        self.motion.iter_mut().for_each(|motion| motion.since_row = [step, 0]);
        Ok(values)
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

    /// The atoms as Tinker writes them: each molecule is whole, and has its centre of mass in the cell.
    pub fn whole(&mut self) -> Result<Roll> {
        let (mut positions, model) = (self.positions()?, &self.setup.model);
        let (mut roll, mut is_seen, mut members) = (self.roll.clone(), vec![false; positions.len()], Vec::new());
        for first in 0..positions.len() {
            members.clear();
            members.extend((!std::mem::replace(&mut is_seen[first], true)).then_some(first));
            let (mut next, mut mass, mut moment) = (0, 0.0, [0.0; 3]);
            while let Some(&atom) = members.get(next) {
                let bonded = model.neighbors[atom].iter().map(|&other| other as usize);
                members.extend(bonded.filter(|&other| !std::mem::replace(&mut is_seen[other], true)));
                moment = [0, 1, 2].map(|a| moment[a] + model.sites[atom].mass * positions[atom][a]);
                (next, mass) = (next + 1, mass + model.sites[atom].mass);
            }
            let center = moment.map(|moment| moment / mass);
            let inside = roll.cell.shortest(center);
            for &atom in &members {
                positions[atom] = [0, 1, 2].map(|a| positions[atom][a] + (inside[a] - center[a]));
            }
        }
        // Those of RESPA are weighted.
        let has_forces = self.method().is_none_or(|method| method.inner_steps == 1);
        for atom in &mut roll.atoms {
            (atom.position, atom.image) = (positions[atom.id as usize - 1], [0; 3]);
            atom.force = if has_forces { atom.force } else { [0.0; 3] };
        }
        Ok(roll)
    }

    /// What a checkpoint holds.
    pub(super) fn save(&mut self, identity: Identity) -> Result<(&Roll, BTreeMap<String, Vec<Mark>>, Bookmark)> {
        self.collect()?;
        let (dynamics, roll) = (self.dynamics.as_mut().expect("the atoms are on the devices"), &self.roll);
        let Memory { steps, lists } = self.motion.map(|_| dynamics.memory(roll)).transpose()?.unwrap_or_default();
        let marked =
            |list: Vec<_>| roll.atoms.iter().zip(list).map(|(atom, position)| Mark { id: atom.id, position }).collect();
        let marks = lists.into_iter().enumerate().map(|(number, list)| (format!("dipoles {number:03}"), marked(list)));
        let bookmark = Bookmark {
            identity,
            iterations: self.descent.0,
            motion: self.motion,
            age_of_lists: dynamics.age_of_lists(),
            predicted: steps,
            fixes: dynamics.fixes().iter().map(|fix| fix.state()).collect(),
        };
        Ok((roll, marks.collect(), bookmark))
    }
}
