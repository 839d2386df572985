//! A system into a checkpoint, and out of it.

use super::{Motion, System};
use crate::domain::Machine;
use crate::error::{Error, Result};
use crate::job::particles::State;
use crate::output::Mark;
use crate::output::checkpoint::particles::{Marks, Saved};
use crate::particles::{Memory, Roll};
use crate::tinker::case::{Identity, Inheritance, Setup};
use serde::{Deserialize, Serialize};
use std::rc::Rc;

/// What a checkpoint holds besides the atoms and the history of their dipoles.
#[derive(Clone, Serialize, Deserialize)]
pub struct Bookmark {
    pub identity: Identity,
    #[serde(default)]
    pub inheritance: Option<Inheritance>,
    /// Of the minimisation.
    iterations: u64,
    motion: Option<Motion>,
    pub(super) age_of_lists: u64,
    /// The steps that the predictor has seen.
    predicted: u64,
    pub(super) fixes: Vec<Vec<f64>>,
}

impl Bookmark {
    /// Whether it is of dynamics, and not of a minimisation.
    pub fn has_moved(&self) -> bool {
        self.motion.is_some()
    }

    /// Its step and time, and whether `setup` ends there or before.
    pub fn place(&self, setup: &Setup) -> Result<(u64, f64, bool)> {
        match (self.motion, setup.method) {
            (Some(own), Some(method)) => Ok((own.step, own.time(), own.step >= setup.last_step(own.by(method).origin))),
            (Some(_), None) => Err(Error::input("it is of dynamics, and this case only minimises")),
            (None, _) => Ok((self.iterations, 0.0, false)),
        }
    }
}

impl<'a> System<'a> {
    pub fn resume(machine: &'a Rc<Machine>, setup: &'a Setup, saved: Saved<State<Bookmark>>) -> Result<Self> {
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

    /// What a checkpoint holds.
    pub fn save(&mut self, identity: Identity) -> Result<(&Roll, Marks, Bookmark)> {
        self.collect()?;
        let (dynamics, roll) = (self.dynamics.as_mut().expect("the atoms are on the devices"), &self.roll);
        let Memory { steps, lists } = self.motion.map(|_| dynamics.memory(roll)).transpose()?.unwrap_or_default();
        let marked =
            |list: Vec<_>| roll.atoms.iter().zip(list).map(|(atom, position)| Mark { id: atom.id, position }).collect();
        let marks = lists.into_iter().enumerate().map(|(number, list)| (format!("dipoles {number:03}"), marked(list)));
        let bookmark = Bookmark {
            identity,
            inheritance: self.setup.inheritance,
            iterations: self.descent.0,
            motion: self.motion,
            age_of_lists: dynamics.age_of_lists(),
            predicted: steps,
            fixes: dynamics.fixes().iter().map(|fix| fix.state()).collect(),
        };
        Ok((roll, marks.collect(), bookmark))
    }
}
