//! An AMOEBA case on its devices: a minimisation, dynamics, or one after the other. It writes no files.

mod checkpoint;
mod measure;
mod molecules;
mod session;

pub use checkpoint::AmoebaCheckpoint;
pub use session::AmoebaSession;

use crate::domain::{Cell, Clock, Machine};
use crate::error::{Error, Result};
use crate::forcefield::amoeba::{self, UNITS};
use crate::particles::{
    Arithmetic, Dynamics, DynamicsSettings, HostAtoms, MinimizerSettings, Momentum, MomentumRemoval, NeighborSettings,
};
use crate::simulation::MdSimulation;
use crate::tinker::case::{AmoebaSetup, DynamicsMethod};
use molecules::Molecules;
use serde::{Deserialize, Serialize};
use std::rc::Rc;

/// The furthest that the minimiser moves an atom along an axis in one iteration, in angstrom.
const LONGEST_MOVE: f64 = 0.2;

/// The progress of the dynamics, as checkpoints store it.
#[derive(Clone, Copy, Serialize, Deserialize)]
struct Progress {
    method: DynamicsMethod,
    step: u64,
    /// The step and the time at which the time step got its current length.
    origin: (u64, f64),
    /// The cell at step 0, for which the Ewald sum is set up.
    first_cell: Cell,
    /// The step of the latest row of the series, and the iterations of the dipole solver since then.
    since_row: [u64; 2],
    /// The energy that the atoms have gained between steps, from moves of the volume and removals of their momentum.
    #[serde(default)]
    gained: f64,
}

impl Progress {
    fn time(&self) -> f64 {
        let (step, time) = self.origin;
        time + (self.step - step) as f64 * self.method.dt
    }

    /// The same step and time, but with `method` from here on.
    fn continued_by(self, method: DynamicsMethod) -> Self {
        let origin = if method.dt == self.method.dt { self.origin } else { (self.step, self.time()) };
        Self { method, origin, gained: if method == self.method { self.gained } else { 0.0 }, ..self }
    }
}

/// The atoms of an [`AmoebaSetup`], which are minimised first if it says so. Every rank calls the methods.
pub struct AmoebaSimulation {
    pub machine: Rc<Machine>,
    pub setup: Rc<AmoebaSetup>,
    pub md: MdSimulation,
    /// The molecules, once the output has needed them.
    molecules: Option<Molecules>,
    momentum_removal: Option<MomentumRemoval>,
    /// The iterations of the minimiser, in all jobs of the run.
    minimizer_iterations: u64,
    /// The latest rms gradient of this job's minimisation, in kcal/mol/A.
    rms_gradient: Option<f64>,
    /// The progress of the dynamics, or `None` during the minimisation.
    motion: Option<Progress>,
    /// The iteration that ends the minimisation, or the step that ends the dynamics.
    pub end_step: u64,
    /// Whether the current phase has begun in this job, and was not resumed.
    pub is_fresh: bool,
    /// The iterations of the dipole solver in this job's steps.
    pub dipole_iterations: u64,
}

/// The engine's settings for forces alone, in Tinker's units.
pub fn engine_settings(arithmetic: Arithmetic) -> DynamicsSettings {
    DynamicsSettings::new(UNITS, arithmetic, UNITS.dt, NeighborSettings::with_skin(UNITS.skin))
}

/// Takes `steps` steps. Returns the energy gained from the removals of momentum and moves of the volume among them.
fn take_steps(dynamics: &mut Dynamics, removal: Option<MomentumRemoval>, steps: u64) -> Result<f64> {
    let (end, work, mut removed) = (dynamics.step().saturating_add(steps), dynamics.work_of_volume_moves(), 0.0);
    while let Some(removal) = removal.filter(|removal| removal.next_step(dynamics.step() + 1) <= end) {
        dynamics.advance(removal.next_step(dynamics.step() + 1) - dynamics.step())?;
        removed += dynamics.remove_momentum(removal)?;
    }
    dynamics.advance(end - dynamics.step())?;
    Ok(dynamics.work_of_volume_moves() - work - removed)
}

impl AmoebaSimulation {
    /// Puts the atoms on the devices, at the start of the minimisation or else of the dynamics.
    pub fn new(machine: &Rc<Machine>, setup: &Rc<AmoebaSetup>) -> Result<Self> {
        let atoms = amoeba::host_atoms(&setup.model, &setup.geometry.positions, setup.geometry.cell)?;
        let mut simulation = Self::on_host(machine, setup, atoms);
        let longest_bond = setup.geometry.longest_bond();
        simulation.begin().map_err(|error| longest_bond.blame(error))?;
        Ok(simulation)
    }

    fn on_host(machine: &Rc<Machine>, setup: &Rc<AmoebaSetup>, atoms: HostAtoms) -> Self {
        Self {
            machine: machine.clone(),
            setup: setup.clone(),
            md: MdSimulation::new(&machine.comm, atoms),
            molecules: None,
            momentum_removal: None,
            minimizer_iterations: 0,
            rms_gradient: None,
            motion: None,
            end_step: 0,
            is_fresh: true,
            dipole_iterations: 0,
        }
    }

    /// Starts or continues the minimisation, or starts the dynamics if the case has none.
    fn begin(&mut self) -> Result<()> {
        let (setup, done) = (&self.setup, self.minimizer_iterations);
        let Some(wanted) = setup.minimization else { return self.start_dynamics() };
        self.end_step = wanted.iterations.map_or(0, |most| most.0).max(done);
        let settings = DynamicsSettings { step: done, minimizing: true, ..engine_settings(setup.arithmetic) };
        self.md.start(|atoms| amoeba::start(&self.machine, &setup.model, &settings, atoms, 0, Vec::new()))?;
        self.md.start_minimizer(MinimizerSettings {
            energy_tolerance: 0.0,
            force_tolerance: wanted.gradient.0 * (self.atoms() as f64).sqrt(),
            most_iterations: self.end_step - done,
            most_evaluations: u64::MAX,
            conjugate: true,
            longest_move: LONGEST_MOVE,
        })?;
        self.read_minimizer();
        Ok(())
    }

    /// Ends the minimisation, if there is one, and gives the atoms their velocities.
    pub fn start_dynamics(&mut self) -> Result<()> {
        let method = self.setup.method.ok_or_else(|| Error::input("the case has no [time], and so no steps"))?;
        let positions = self.unwrapped_positions()?;
        let velocities = self.setup.velocities(&positions);
        self.md.atoms_mut().atoms.iter_mut().zip(velocities).for_each(|(atom, velocity)| atom.velocity = velocity);
        self.is_fresh = true;
        let first_cell = self.md.atoms().cell;
        let start = Progress { method, step: 0, origin: (0, 0.0), first_cell, since_row: [0; 2], gained: 0.0 };
        self.launch(start, &[], None)
    }

    /// Goes through the minimisation without any output, if there is one, to the start of the dynamics.
    pub fn relax(&mut self) -> Result<()> {
        while self.motion.is_none() && !self.has_ended() {
            self.advance(1)?;
        }
        if self.motion.is_none() { self.start_dynamics() } else { Ok(()) }
    }

    /// Continues from the current positions and velocities by another method.
    pub fn switch_to(&mut self, method: DynamicsMethod) -> Result<()> {
        self.md.current_atoms()?;
        self.launch(self.motion.expect("the dynamics has started").continued_by(method), &[], None)
    }

    /// Sets the devices up for `motion`, with fixes that start from `fix_states`. A resumed run gives its checkpoint.
    fn launch(&mut self, motion: Progress, fix_states: &[Vec<f64>], saved: Option<&AmoebaCheckpoint>) -> Result<()> {
        let (Progress { method, step, .. }, setup) = (motion, &self.setup);
        self.motion = Some(motion);
        self.end_step = setup.last_step(motion.origin).max(step);
        let settings = DynamicsSettings {
            dt: method.dt,
            step,
            ramp: [0, self.end_step],
            resumed: saved.map(|saved| saved.age_of_lists),
            first_cell: saved.map(|_| motion.first_cell),
            inner_steps: method.inner_steps,
            monte_carlo: method.volume_moves(),
            ..engine_settings(setup.arithmetic)
        };
        let mut fixes = method.fixes(setup.constraints());
        fixes.iter_mut().zip(fix_states).for_each(|(fix, state)| fix.restore(state));
        let predicted = saved.map_or(0, |saved| saved.predicted);
        self.md.start(|atoms| amoeba::start(&self.machine, &setup.model, &settings, atoms, predicted, fixes))?;
        self.md.atoms_mut().columns.clear();
        self.momentum_removal = self.md.drive(|dynamics| {
            if let Some(mobility) = method.volume_mobility() {
                dynamics.rescale_cell(mobility)?;
            }
            let momentum = setup.inertia_interval(method).map(Momentum::linear_of_all);
            momentum.map(|momentum| dynamics.momentum_removal(momentum)).transpose()
        })?;
        Ok(())
    }

    pub fn dynamics(&mut self) -> &mut Dynamics {
        self.md.dynamics_mut().expect("the atoms are on the devices")
    }

    /// The number of atoms in the whole system.
    pub fn atoms(&self) -> u64 {
        self.setup.model.share.total as u64
    }

    /// The method of the dynamics, or `None` during the minimisation.
    pub fn method(&self) -> Option<DynamicsMethod> {
        self.motion.map(|motion| motion.method)
    }

    /// The step and the time. During the minimisation the step counts iterations, and the time is 0.
    pub fn clock(&self) -> Clock {
        let moving = |motion: Progress| Clock { step: motion.step, time: motion.time(), dt: motion.method.dt };
        self.motion.map_or(Clock { step: self.minimizer_iterations, time: 0.0, dt: 0.0 }, moving)
    }

    /// The minimiser's iterations plus the steps so far. Checkpoints are numbered by this.
    pub fn total_steps(&self) -> u64 {
        self.minimizer_iterations + self.motion.map_or(0, |motion| motion.step)
    }

    /// Whether the current phase, the minimisation or the dynamics, is over.
    pub fn has_ended(&self) -> bool {
        let is_minimized = self.motion.is_none() && (self.md.stop_criterion().is_some() || self.is_converged());
        self.clock().step >= self.end_step || is_minimized
    }

    pub fn is_converged(&self) -> bool {
        self.rms_gradient.zip(self.setup.minimization).is_some_and(|(gradient, wanted)| gradient <= wanted.gradient.0)
    }

    /// Takes `steps` steps, or one iteration of the minimiser.
    pub fn advance(&mut self, steps: u64) -> Result<()> {
        let Some(motion) = &mut self.motion else { return self.md.advance(1).map(|()| self.read_minimizer()) };
        self.md.drive(|dynamics| {
            let before = dynamics.statistics().iterations;
            let gained = take_steps(dynamics, self.momentum_removal, steps);
            motion.step = dynamics.step();
            motion.gained += gained?;
            let iterations = dynamics.statistics().iterations - before;
            motion.since_row[1] += iterations;
            self.dipole_iterations += iterations;
            Ok(())
        })
    }

    fn read_minimizer(&mut self) {
        self.minimizer_iterations = self.dynamics().step();
        let force_norm = self.md.minimizer().map(|minimizer| minimizer.force_norms[1]);
        self.rms_gradient = force_norm.map(|norm| norm / (self.atoms() as f64).sqrt());
    }

    /// The positions of this rank's atoms, continued through the faces of the cell.
    fn unwrapped_positions(&mut self) -> Result<Vec<[f64; 3]>> {
        let host = self.md.current_atoms()?;
        Ok(host.atoms.iter().map(|atom| host.cell.unwrapped(atom.position, atom.image)).collect())
    }
}
