//! The velocity Verlet integrator, LAMMPS's `fix nve`.

use super::{Fix, TracedAtom};
use crate::particles::Group;

pub struct Verlet {
    pub group: Group,
}

impl Fix for Verlet {
    fn integrates(&self) -> Option<Group> {
        Some(self.group)
    }

    fn before_forces(&self, atom: &mut TracedAtom) {
        atom.within(self.group, |atom| {
            atom.kick();
            atom.drift();
        });
    }

    fn after_forces(&self, atom: &mut TracedAtom) {
        atom.within(self.group, TracedAtom::kick);
    }
}
