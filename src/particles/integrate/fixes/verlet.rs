//! The velocity Verlet integrator, LAMMPS's `fix nve`.

use super::Fix;
use crate::particles::Group;

/// The default halves of a step in [`Fix`] do the arithmetic.
pub struct Verlet {
    pub group: Group,
}

impl Fix for Verlet {
    fn integrates(&self) -> Option<Group> {
        Some(self.group)
    }
}
