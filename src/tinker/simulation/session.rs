//! The driver of an AMOEBA case for a `ParticleSimulation`, whose atoms may be changed between steps.

use super::{AmoebaSimulation, engine_settings};
use crate::domain::{Clock, Machine};
use crate::error::{Error, Result};
use crate::forcefield::amoeba;
use crate::simulation::{MdDriver, MdSimulation};
use crate::tinker::case::{AmoebaCase, SeedSource};
use std::rc::Rc;

/// The thermo keywords of LAMMPS that stand for columns of the series.
const SYNONYMS: [(&str, &str); 6] = [
    ("pe", "potential"),
    ("ke", "kinetic"),
    ("etotal", "total"),
    ("temp", "temperature"),
    ("press", "pressure"),
    ("vol", "volume"),
];

pub struct AmoebaSession {
    simulation: AmoebaSimulation,
    /// The states of the thermostat and the barostat while the atoms are off the devices.
    fix_states: Vec<Vec<f64>>,
    /// What a job would have logged of the set-up.
    output: String,
}

impl AmoebaSession {
    /// Loads `case`, and goes through its minimisation to the start of its dynamics.
    pub fn open(case: &AmoebaCase, machine: &Rc<Machine>) -> Result<Self> {
        let seed_source = machine.comm.on_root(|| Ok(SeedSource::draw()))?;
        let setup = Rc::new(case.load_from(&machine.comm, seed_source)?);
        let output = setup.warnings.iter().cloned().chain(setup.describe_seed()).map(|line| line + "\n").collect();
        let mut simulation = AmoebaSimulation::new(machine, &setup)?;
        simulation.relax().map(|()| Self { simulation, fix_states: Vec::new(), output })
    }

    /// The simulation, with its atoms put back on the devices if they were taken off.
    fn running(&mut self) -> Result<&mut AmoebaSimulation> {
        if let Some(motion) = self.simulation.motion.filter(|_| !self.simulation.md.is_running()) {
            self.simulation.launch(motion, &self.fix_states, None)?;
        }
        Ok(&mut self.simulation)
    }
}

impl MdDriver for AmoebaSession {
    fn md(&self) -> Option<&MdSimulation> {
        Some(&self.simulation.md)
    }

    fn md_mut(&mut self) -> Option<&mut MdSimulation> {
        Some(&mut self.simulation.md)
    }

    fn clock(&self) -> Clock {
        self.simulation.clock()
    }

    fn command(&mut self, _: &str) -> Result<()> {
        Err(Error::input("an AMOEBA case takes no commands of LAMMPS; change its keys with `Case::set`"))
    }

    fn step(&mut self, count: u64) -> Result<()> {
        self.running()?.advance(count).inspect_err(|_| drop(self.suspend()))
    }

    fn suspend(&mut self) -> Result<()> {
        let md = &mut self.simulation.md;
        if let Some(dynamics) = md.dynamics() {
            self.fix_states = dynamics.fixes().iter().map(|fix| fix.state()).collect();
        }
        let downloaded = md.current_atoms().map(drop);
        md.release_devices();
        downloaded
    }

    fn forces(&mut self) -> Result<Vec<[f64; 3]>> {
        let AmoebaSimulation { machine, setup, md, motion, .. } = self.running()?;
        if motion.is_some_and(|motion| motion.method.inner_steps == 1) {
            return md.gather(|_, atom| atom.force);
        }
        // RESPA keeps a weighted sum of the forces, so a copy of the atoms computes the true ones.
        let mut copy = MdSimulation::new(&machine.comm, md.current_atoms()?.clone());
        let settings = engine_settings(setup.arithmetic);
        copy.start(|atoms| amoeba::start(machine, &setup.model, &settings, atoms, 0, Vec::new()))?;
        copy.gather(|_, atom| atom.force)
    }

    fn thermo(&mut self, name: &str) -> Result<f64> {
        self.running()?.value(SYNONYMS.iter().find(|(keyword, _)| *keyword == name).map_or(name, |(_, column)| column))
    }

    fn take_output(&mut self) -> String {
        std::mem::take(&mut self.output)
    }
}
