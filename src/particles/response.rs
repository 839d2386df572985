//! Forces that need more than loops over an atom's surroundings, since the atoms respond to each other.

use super::interactions::{Part, Tally};
use super::long_range::Weight;
use super::neighbors::ghosts::Ghosts;
use super::pass::Loop;
use super::shape::ID;
use super::system::System;
use super::{Dynamics, Roll, transfer};
use crate::domain::Partition;
use crate::error::Result;

/// Passes of a physics' own between new positions and the sum of the forces. Every rank calls the methods that take the
/// system.
pub trait Response {
    /// Adapts to new lists.
    fn follow(&mut self, system: &mut System, partition: &Partition) -> Result<()>;
    /// Gets ready what its loops gather, and tallies what the `weight` asks for.
    fn solve(&mut self, system: &mut System, ghosts: &mut Ghosts, weight: Weight) -> Result<()>;
    /// Tallies the energies and the virial of the latest solution, and changes nothing.
    fn measure(&mut self, system: &mut System) -> Result<()>;
    /// The latest, in which the loops have no share.
    fn tally(&self) -> Tally;
    fn progress(&self) -> Progress;
    /// Its memory on one block, besides tables.
    fn bytes(&self, block: usize) -> usize;
}

#[derive(Clone, Copy, Default)]
pub struct Progress {
    /// The steps that the predictor of the dipoles has seen.
    pub steps: u64,
    /// The first of the columns with the present dipoles, if there are any.
    pub dipoles: Option<usize>,
    pub solutions: u64,
    pub iterations: u64,
}

/// Makes a response once the atoms are on the devices, and adds the loops that gather its forces.
pub type Responder<'a> =
    Box<dyn FnOnce(&mut System, &mut Ghosts, &mut Vec<(Part, Loop)>) -> Result<Box<dyn Response>> + 'a>;

impl Dynamics {
    pub(super) fn progress(&self) -> Progress {
        self.forces.response.as_ref().map(|response| response.progress()).unwrap_or_default()
    }

    /// The steps that the predictor of the dipoles has seen, for a checkpoint.
    pub fn predicted_steps(&self) -> u64 {
        self.progress().steps
    }

    /// Both sets of induced dipoles of each atom of `roll`, which are 0 without polarization.
    pub fn dipoles(&mut self, roll: &Roll) -> Result<Vec<[[f64; 3]; 2]>> {
        let Some(first) = self.progress().dipoles else { return Ok(vec![[[0.0; 3]; 2]; roll.atoms.len()]) };
        Ok(self.vectors(roll, first)?.into_iter().zip(self.vectors(roll, first + 3)?).map(Into::into).collect())
    }

    fn vectors(&mut self, roll: &Roll, first: usize) -> Result<Vec<[f64; 3]>> {
        let mut vectors = vec![[0.0; 3]; roll.atoms.len()];
        let columns = [ID, first, first + 1, first + 2];
        self.together(|dynamics| {
            transfer::send_home(&dynamics.system, roll, (false, columns), |&[id, vector @ ..]| {
                vectors[roll.place(id as u64).expect("the atom came from this roll")] = vector
            })
        })?;
        Ok(vectors)
    }
}
