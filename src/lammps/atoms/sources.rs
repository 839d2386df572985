//! The three sources of a script's atoms: a live simulation, the replay of a checkpoint's journal, and a dry run.

use crate::comm::Communicator;
use crate::error::Result;
use crate::lammps::journal::{Journal, departure};
use crate::particles::HostAtoms;
use crate::simulation::MdSimulation;

/// Where the atoms, and the values that are measured of them, come from. The defaults are for a source without atoms.
pub trait AtomSource {
    fn duplicate(&self) -> Box<dyn AtomSource>;

    /// The box with this rank's atoms, if there is a box.
    fn host(&self) -> Option<&HostAtoms>;

    fn host_mut(&mut self) -> Option<&mut HostAtoms>;

    fn set_host(&mut self, comm: &Communicator, host: Option<HostAtoms>);

    fn simulation(&self) -> Option<&MdSimulation> {
        None
    }

    fn simulation_mut(&mut self) -> Option<&mut MdSimulation> {
        None
    }

    fn journal(&mut self) -> Option<&mut Journal>;

    /// The value of the measurement `what`, if it is known without being made.
    fn recall(&mut self, _what: &str) -> Result<Option<f64>> {
        Ok(None)
    }

    /// Takes a measurement that has been made, with its phrase if a replay will need it. Returns it if it is real.
    fn record(&mut self, _what: Option<&str>, _value: f64) -> Option<f64> {
        None
    }
}

/// Real atoms. What the script measures of them goes into the journal.
#[derive(Clone, Default)]
pub struct Live {
    pub simulation: Option<MdSimulation>,
    pub journal: Journal,
}

impl AtomSource for Live {
    fn duplicate(&self) -> Box<dyn AtomSource> {
        Box::new(self.clone())
    }

    fn host(&self) -> Option<&HostAtoms> {
        self.simulation.as_ref().map(MdSimulation::atoms)
    }

    fn host_mut(&mut self) -> Option<&mut HostAtoms> {
        self.simulation.as_mut().map(MdSimulation::atoms_mut)
    }

    fn set_host(&mut self, comm: &Communicator, host: Option<HostAtoms>) {
        self.simulation = host.map(|host| MdSimulation::new(comm, host));
    }

    fn simulation(&self) -> Option<&MdSimulation> {
        self.simulation.as_ref()
    }

    fn simulation_mut(&mut self) -> Option<&mut MdSimulation> {
        self.simulation.as_mut()
    }

    fn journal(&mut self) -> Option<&mut Journal> {
        Some(&mut self.journal)
    }

    fn record(&mut self, what: Option<&str>, value: f64) -> Option<f64> {
        self.journal.entries.extend(what.map(|what| (what.into(), value.to_bits())));
        Some(value)
    }
}

/// An empty box on the way to the run of a checkpoint. Each measurement has the value that the journal holds for it.
#[derive(Clone)]
pub struct Replay {
    pub empty_box: Option<HostAtoms>,
    pub journal: Journal,
}

impl AtomSource for Replay {
    fn duplicate(&self) -> Box<dyn AtomSource> {
        Box::new(self.clone())
    }

    fn host(&self) -> Option<&HostAtoms> {
        self.empty_box.as_ref()
    }

    fn host_mut(&mut self) -> Option<&mut HostAtoms> {
        self.empty_box.as_mut()
    }

    fn set_host(&mut self, _: &Communicator, host: Option<HostAtoms>) {
        self.empty_box = host.as_ref().map(HostAtoms::without_atoms);
    }

    fn journal(&mut self) -> Option<&mut Journal> {
        Some(&mut self.journal)
    }

    fn recall(&mut self, what: &str) -> Result<Option<f64>> {
        self.journal.entries_replayed += 1;
        match self.journal.entries.get(self.journal.entries_replayed - 1) {
            Some((then, bits)) if then == what => Ok(Some(f64::from_bits(*bits))),
            other => Err(departure(other.map(|(then, _)| then.as_str()), what)),
        }
    }
}

/// An empty box in which commands are checked. No measurement has a value, and none is kept.
#[derive(Clone)]
pub struct DryRun {
    pub empty_box: Option<HostAtoms>,
}

impl AtomSource for DryRun {
    fn duplicate(&self) -> Box<dyn AtomSource> {
        Box::new(self.clone())
    }

    fn host(&self) -> Option<&HostAtoms> {
        self.empty_box.as_ref()
    }

    fn host_mut(&mut self) -> Option<&mut HostAtoms> {
        self.empty_box.as_mut()
    }

    fn set_host(&mut self, _: &Communicator, host: Option<HostAtoms>) {
        self.empty_box = host.as_ref().map(HostAtoms::without_atoms);
    }

    fn journal(&mut self) -> Option<&mut Journal> {
        None
    }
}
