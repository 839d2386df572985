//! What an AMOEBA simulation saves in a checkpoint, and how it continues from one.

use super::{AmoebaSimulation, Progress};
use crate::domain::Machine;
use crate::error::{Error, Result};
use crate::job::particles::ParticleJobState;
use crate::output::checkpoint::particles::ParticleCheckpoint;
use crate::particles::HostAtoms;
use crate::tinker::case::{AmoebaSetup, Inheritance, ModelIdentity};
use serde::{Deserialize, Serialize};
use std::rc::Rc;

/// What a checkpoint holds besides the atoms and the history of their dipoles.
#[derive(Clone, Serialize, Deserialize)]
pub struct AmoebaCheckpoint {
    pub identity: ModelIdentity,
    #[serde(default)]
    pub inheritance: Option<Inheritance>,
    #[serde(rename = "iterations")]
    minimizer_iterations: u64,
    motion: Option<Progress>,
    pub(super) age_of_lists: u64,
    /// The steps that the dipole predictor has seen.
    pub(super) predicted: u64,
    /// The state of each fix, such as a thermostat's chain.
    fixes: Vec<Vec<f64>>,
}

impl AmoebaCheckpoint {
    /// Whether the checkpoint was written during the dynamics, and not during the minimisation.
    pub fn has_moved(&self) -> bool {
        self.motion.is_some()
    }

    /// The checkpoint's step and time, and whether `setup` ends there or before.
    pub fn progress(&self, setup: &AmoebaSetup) -> Result<(u64, f64, bool)> {
        let Some(motion) = self.motion else { return Ok((self.minimizer_iterations, 0.0, false)) };
        let method = setup.method.ok_or_else(|| Error::input("it is of dynamics, and this case only minimises"))?;
        Ok((motion.step, motion.time(), motion.step >= setup.last_step(motion.continued_by(method).origin)))
    }
}

impl AmoebaSimulation {
    /// Puts the atoms of a checkpoint on the devices.
    pub fn resume(
        machine: &Rc<Machine>,
        setup: &Rc<AmoebaSetup>,
        saved: ParticleCheckpoint<ParticleJobState<AmoebaCheckpoint>>,
    ) -> Result<Self> {
        let ParticleCheckpoint { path, atoms: mut host, state: ParticleJobState { memory: checkpoint, .. } } = saved;
        host.redistribute(&machine.comm)?;
        let counts = [host.atom_count(&machine.comm), host.largest_id(&machine.comm)];
        let is_whole = counts == [setup.model.share.total as u64; 2]
            && host.columns.values().all(|list| list.len() == host.atoms.len());
        let damage = || Error::input("its atoms are not those of its header").at_place(path.display());
        machine.comm.agree(is_whole.then_some(()).ok_or_else(damage))?;
        let minimizer_iterations = checkpoint.minimizer_iterations;
        let mut simulation = Self { is_fresh: false, minimizer_iterations, ..Self::on_host(machine, setup, host) };
        let Some((motion, method)) = checkpoint.motion.zip(setup.method) else {
            return simulation.begin().map(|()| simulation);
        };
        // The saved forces, dipoles and thermostats are valid only for the method that made them.
        let saved = (motion.method == method).then_some(&checkpoint);
        simulation.launch(motion.continued_by(method), saved.map_or(&[], |saved| &saved.fixes), saved)?;
        Ok(simulation)
    }

    /// The contents of a checkpoint: the atoms with the history of their dipoles, and all else.
    pub fn save(&mut self, identity: ModelIdentity) -> Result<(&HostAtoms, AmoebaCheckpoint)> {
        self.md.atoms_with_columns()?;
        let (host, dynamics) = self.md.atoms_and_dynamics();
        let dynamics = dynamics.expect("the atoms are on the devices");
        let checkpoint = AmoebaCheckpoint {
            identity,
            inheritance: self.setup.inheritance,
            minimizer_iterations: self.minimizer_iterations,
            motion: self.motion,
            age_of_lists: dynamics.age_of_lists(),
            predicted: crate::forcefield::amoeba::predicted_steps(dynamics),
            fixes: dynamics.fixes().iter().map(|fix| fix.state()).collect(),
        };
        Ok((host, checkpoint))
    }
}
