//! The velocity Verlet integrator, LAMMPS's `fix nve`.

use super::Fix;
use crate::particles::Group;

/// The kicks and the drift are the default methods of [`Fix`].
pub struct Verlet {
    pub group: Group,
}

impl Fix for Verlet {
    fn integrates(&self) -> Option<Group> {
        Some(self.group)
    }
}
