//! Velocity Verlet.

use super::{Fix, Moving};
use crate::particles::Group;

pub struct Verlet {
    pub group: Group,
}

impl Fix for Verlet {
    fn integrates(&self) -> Option<Group> {
        Some(self.group)
    }

    fn before_forces(&self, atom: &mut Moving) {
        atom.within(self.group, |atom| {
            atom.kick();
            atom.drift();
        });
    }

    fn after_forces(&self, atom: &mut Moving) {
        atom.within(self.group, Moving::kick);
    }
}
