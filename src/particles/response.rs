//! Forces that need more than loops over an atom's surroundings, since the atoms respond to each other.
#![allow(unused)]

use super::{Dynamics, Roll};
use crate::error::Result;

/// What such forces remember of earlier steps.
#[derive(Clone, Debug, Default)]
pub struct Memory {
    /// How many steps they have seen.
    pub steps: u64,
    /// Each list has a vector for each atom of the roll. Their number depends on the model and on nothing else.
    pub lists: Vec<Vec<[f64; 3]>>,
}

impl Dynamics {
    /// For a checkpoint. It costs many steps.
    pub fn memory(&mut self, roll: &Roll) -> Result<Memory> {
        todo!()
    }

    /// Both sets of induced dipoles of each atom of `roll`, which are 0 without polarization.
    pub fn dipoles(&mut self, roll: &Roll) -> Result<Vec<[[f64; 3]; 2]>> {
        todo!()
    }
}
