//! The state of a molecular dynamics run: the atoms on the hosts, and their dynamics on the devices.
//!
//! LAMMPS scripts and Tinker's commands both drive this type. The front end supplies the force field and the fixes.

use crate::comm::Communicator;
use crate::domain::{Cell, Clock};
use crate::error::Result;
use crate::particles::{
    Atom, Dynamics, EnergyVirial, Group, HostAtoms, Minimizer, MinimizerSettings, MovingVectors, Units,
};
use std::sync::Arc;

/// How the public `ParticleSimulation` controls a front end's [`MdSimulation`]. Every rank calls the methods. Those
/// without a comment are documented on `ParticleSimulation`.
pub trait MdDriver {
    /// The atoms, once there is a box.
    fn md(&self) -> Option<&MdSimulation>;
    fn md_mut(&mut self) -> Option<&mut MdSimulation>;
    /// Downloads the atoms and frees the devices, so that the host's atoms can be changed.
    fn suspend(&mut self) -> Result<()>;
    fn clock(&self) -> Clock;
    fn command(&mut self, lines: &str) -> Result<()>;
    fn step(&mut self, count: u64) -> Result<()>;
    fn forces(&mut self) -> Result<Vec<[f64; 3]>>;
    fn thermo(&mut self, name: &str) -> Result<f64>;
    fn take_output(&mut self) -> String;
}

/// Atoms that go through any number of runs and minimisations. Every rank calls each method that takes `&mut self`.
pub struct MdSimulation {
    comm: Communicator,
    /// A frame of a dump shares the atoms until it is formatted. They are copied if they must change before that.
    atoms: Arc<HostAtoms>,
    /// The dynamics outlasts its run, for per-atom energies and pair distances that are asked for afterwards.
    dynamics: Option<Dynamics>,
    minimizer: Option<Minimizer>,
    stop_criterion: Option<&'static str>,
    is_running: bool,
    /// The vectors that the devices have changed since `atoms` last got them.
    stale: MovingVectors,
    /// Whether this run has needed more vectors at the step of a frame than that shows. Later frames then download all,
    /// so that the atoms which they share need not be copied.
    needs_all_vectors: bool,
    /// The energies and the virial at the end of the latest run.
    final_energies: Option<EnergyVirial>,
}

/// A copy has the host's atoms as they were last downloaded, and nothing on the devices.
impl Clone for MdSimulation {
    fn clone(&self) -> Self {
        Self { final_energies: self.final_energies.clone(), ..Self::new(&self.comm, self.atoms().clone()) }
    }
}

impl MdSimulation {
    pub fn new(comm: &Communicator, atoms: HostAtoms) -> Self {
        Self {
            comm: comm.clone(),
            atoms: Arc::new(atoms),
            dynamics: None,
            minimizer: None,
            stop_criterion: None,
            is_running: false,
            stale: MovingVectors::NONE,
            needs_all_vectors: false,
            final_energies: None,
        }
    }

    /// This rank's atoms. During a run their positions and velocities may be old: see [`Self::current_atoms`].
    pub fn atoms(&self) -> &HostAtoms {
        &self.atoms
    }

    /// This rank's atoms at the current step. They are downloaded if the devices have moved them.
    pub fn current_atoms(&mut self) -> Result<&HostAtoms> {
        self.download(MovingVectors::ALL)?;
        Ok(&self.atoms)
    }

    /// This rank's atoms for another thread to read. The cell and the `wanted` vectors are those of the current step.
    pub fn shared_atoms(&mut self, wanted: MovingVectors) -> Result<Arc<HostAtoms>> {
        self.download(if self.needs_all_vectors { MovingVectors::ALL } else { wanted }).map(|()| self.atoms.clone())
    }

    fn download(&mut self, wanted: MovingVectors) -> Result<()> {
        let missing = wanted.within(self.stale);
        // The cell comes with the first download after a step, even if that has no vector.
        let is_needed = missing != MovingVectors::NONE || self.stale == MovingVectors::ALL;
        if let Some(dynamics) = self.dynamics.as_mut().filter(|_| is_needed) {
            dynamics.collect_vectors(Arc::make_mut(&mut self.atoms), missing)?;
            self.needs_all_vectors |= self.stale != MovingVectors::ALL;
            self.stale = self.stale.without(missing);
        }
        Ok(())
    }

    /// The current atoms with the named columns of the fixes and force terms, for a checkpoint or a later run.
    pub fn atoms_with_columns(&mut self) -> Result<&HostAtoms> {
        if let Some(dynamics) = self.dynamics.as_mut().filter(|_| self.is_running) {
            dynamics.collect_columns(Arc::make_mut(&mut self.atoms))?;
        }
        self.current_atoms()
    }

    /// This rank's atoms, to be changed between runs. The devices see the change at the next [`Self::start`].
    pub fn atoms_mut(&mut self) -> &mut HostAtoms {
        Arc::make_mut(&mut self.atoms)
    }

    /// Begins a run with the dynamics that `build` makes of the host's atoms. The previous one frees its memory first.
    pub fn start(&mut self, build: impl FnOnce(&HostAtoms) -> Result<Dynamics>) -> Result<()> {
        self.release_devices();
        self.dynamics = Some(build(&self.atoms)?);
        (self.is_running, self.stale, self.needs_all_vectors) = (true, MovingVectors::ALL, false);
        Ok(())
    }

    /// Makes the run that has just started a minimisation.
    pub fn start_minimizer(&mut self, settings: MinimizerSettings) -> Result<()> {
        self.minimizer = Some(self.drive(|dynamics| Minimizer::new(dynamics, settings))?);
        Ok(())
    }

    /// Takes `steps` steps, or one iteration of a minimisation.
    pub fn advance(&mut self, steps: u64) -> Result<()> {
        let dynamics = self.dynamics.as_mut().expect("a run has started");
        self.stale = MovingVectors::ALL;
        match &mut self.minimizer {
            Some(minimizer) => minimizer.iterate(dynamics).map(|criterion| self.stop_criterion = criterion),
            None => dynamics.advance(steps),
        }
    }

    /// Lets `work` move the atoms on the devices.
    pub fn drive<T>(&mut self, work: impl FnOnce(&mut Dynamics) -> Result<T>) -> Result<T> {
        self.stale = MovingVectors::ALL;
        work(self.dynamics.as_mut().expect("a run has started"))
    }

    /// Ends the run. The host then has the final atoms, and [`Self::energy_virial`] gives the final energies.
    pub fn finish(&mut self) -> Result<()> {
        self.atoms_with_columns()?;
        self.final_energies = self.energy_virial()?;
        self.is_running = false;
        Ok(())
    }

    /// Frees the devices, whose copy of the atoms is useless once the host has moved, added or removed some.
    pub fn release_devices(&mut self) {
        (self.minimizer, self.stop_criterion, self.dynamics) = (None, None, None);
        (self.is_running, self.stale) = (false, MovingVectors::NONE);
    }

    pub fn is_running(&self) -> bool {
        self.is_running
    }

    /// The dynamics of the current or the latest run.
    pub fn dynamics(&self) -> Option<&Dynamics> {
        self.dynamics.as_ref()
    }

    /// The dynamics, for measurements. Work that moves atoms goes through [`Self::drive`].
    pub fn dynamics_mut(&mut self) -> Option<&mut Dynamics> {
        self.dynamics.as_mut()
    }

    /// This rank's atoms with the dynamics, for a per-atom measurement. The atoms are not downloaded.
    pub fn atoms_and_dynamics(&mut self) -> (&HostAtoms, Option<&mut Dynamics>) {
        (&self.atoms, self.dynamics.as_mut())
    }

    /// The minimiser, if the current or the latest run is a minimisation.
    pub fn minimizer(&self) -> Option<&Minimizer> {
        self.minimizer.as_ref()
    }

    /// Why the minimiser has stopped, if it has.
    pub fn stop_criterion(&self) -> Option<&'static str> {
        self.stop_criterion
    }

    /// The current cell, which a barostat changes during a run.
    pub fn cell(&self) -> Cell {
        self.dynamics.as_ref().filter(|_| self.is_running).map_or(self.atoms.cell, |dynamics| *dynamics.cell())
    }

    /// The energies and the virial at the current step, or at the end of the latest run if there has been one.
    pub fn energy_virial(&mut self) -> Result<Option<EnergyVirial>> {
        match self.dynamics.as_mut().filter(|_| self.is_running) {
            Some(dynamics) => dynamics.energy_virial().map(Some),
            None => Ok(self.final_energies.clone()),
        }
    }

    /// The sum of m v_a v_b over `group` in units of energy, ordered as by [`dyad`].
    pub fn kinetic(&mut self, group: Group, units: &Units) -> Result<[f64; 6]> {
        if let Some(dynamics) = self.dynamics.as_mut().filter(|_| self.is_running) {
            return dynamics.kinetic_tensor(group);
        }
        let members = self.atoms.atoms.iter().filter(|atom| group.has(atom));
        let terms = members.map(|atom| dyad(atom.velocity, self.atoms.mass(atom)));
        Ok(self.comm.sum_in_order(terms).map(|sum| sum * units.inertia))
    }

    /// A `vector` of each atom at the current step, in the order of the ids. Every rank gets those of all atoms.
    pub fn gather(&mut self, vector: impl Fn(&HostAtoms, &Atom) -> [f64; 3]) -> Result<Vec<[f64; 3]>> {
        self.current_atoms()?;
        Ok(self.comm.concatenated(&Vec::from_iter(self.atoms.atoms.iter().map(|atom| vector(&self.atoms, atom)))))
    }
}

/// The products `factor` v_a v_b for xx, yy, zz, xy, xz and yz, which is the order of the virial.
pub fn dyad(vector: [f64; 3], factor: f64) -> [f64; 6] {
    let [x, y, z] = vector;
    [x * x, y * y, z * z, x * y, x * z, y * z].map(|product| factor * product)
}
