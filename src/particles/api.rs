//! The signatures of the engine, which is being written.
#![allow(unused_variables)]

use super::{Group, Roll};
use crate::domain::Cell;
use crate::error::Result;
use std::ops::Range;

/// What moves atoms or adds to their forces in each step. Fixes act in the order of their list.
pub trait Fix {
    fn boxed(&self) -> Box<dyn Fix> {
        todo!()
    }
    /// The atoms whose positions it advances, if any.
    fn integrates(&self) -> Option<Group> {
        todo!()
    }
    /// What a checkpoint must hold of it.
    fn state(&self) -> Vec<f64> {
        todo!()
    }
    fn restore(&mut self, state: &[f64]) {}
    /// The energy of its reservoirs, which the total of the atoms is conserved with: `ecouple`.
    fn energy(&self) -> f64 {
        todo!()
    }
}

/// Velocity Verlet.
pub struct Verlet {
    pub group: Group,
}
impl Fix for Verlet {}

/// A value that goes from one end to the other over the run, and the time in which it is approached.
#[derive(Clone, Copy, Debug)]
pub struct Ramp {
    pub start: f64,
    pub stop: f64,
    pub damping: f64,
}

pub struct Langevin {
    pub group: Group,
    pub temperature: Ramp,
    pub seed: u64,
}
impl Fix for Langevin {}

/// A chain of thermostats of this `length` (3 in LAMMPS), and the `drag` on it (0).
#[derive(Clone, Copy, Debug)]
pub struct Bath {
    pub target: Ramp,
    pub length: usize,
    pub drag: f64,
}

/// Velocity Verlet with a thermostat, an isotropic barostat, or both: nvt, nph and npt.
pub struct NoseHoover;
impl NoseHoover {
    pub fn new(group: Group, temperature: Option<Bath>, pressure: Option<Bath>) -> Self {
        todo!()
    }
}
impl Fix for NoseHoover {}

/// How the long-range part of the Coulomb sum is made. What is not given follows from the accuracy.
#[derive(Clone, Copy, Debug)]
pub struct Reciprocal {
    /// The rms error of a force, as a fraction of that between two unit charges a unit apart.
    pub accuracy: f64,
    /// `gewald`
    pub splitting: Option<f64>,
    pub method: Method,
}

#[derive(Clone, Copy, Debug)]
pub enum Method {
    /// `kmax/ewald`
    Ewald { waves: Option<[usize; 3]> },
    /// The order is from 3 to 7.
    Mesh { points: Option<[usize; 3]>, order: Option<usize> },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Account {
    VanDerWaals,
    Coulomb,
    LongRange,
    Bonds,
    Angles,
}

/// Which interactions count.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Part {
    Pairs,
    Bonds,
    Angles,
    LongRange,
}

/// Totals over all atoms, in units of energy.
#[derive(Clone, Copy, Debug, Default, serde::Serialize, serde::Deserialize)]
pub struct Tally {
    /// By [`Account`]. The first includes the tail.
    pub energies: [f64; 5],
    pub tail: f64,
    /// The sum of r_a f_b for xx, yy, zz, xy, xz and yz, with that of the tail.
    pub virial: [f64; 6],
}

/// One atom's part of a [`Tally`], without the tail.
#[derive(Clone, Copy, Debug, Default)]
pub struct Share {
    pub energy: f64,
    pub virial: [f64; 6],
}

#[derive(Clone, Debug, Default, serde::Serialize)]
pub struct Statistics {
    /// Since the set-up.
    pub list_builds: u64,
    /// Those that were needed at the first step that allowed one, although earlier steps were not checked.
    pub dangerous_builds: u64,
    pub rebalances: u64,
    /// By block of all ranks.
    pub atoms: Vec<u64>,
    pub ghosts: Vec<u64>,
    pub device_bytes: Vec<u64>,
    /// In words: how the cell is cut, and the splitting and mesh of an Ewald sum.
    pub layout: String,
    pub long_range: Option<String>,
}

/// A particle system on the devices, for one run. Every rank calls each method that takes `&mut self`,
/// and gets the same result or error.
pub struct Dynamics;

impl Dynamics {
    pub fn step(&self) -> u64 {
        todo!()
    }
    pub fn cell(&self) -> &Cell {
        todo!()
    }
    /// With their present state.
    pub fn fixes(&self) -> &[Box<dyn Fix>] {
        todo!()
    }
    /// The steps since the lists were built.
    pub fn age_of_lists(&self) -> u64 {
        todo!()
    }
    /// Returns when the devices have made these steps.
    pub fn advance(&mut self, steps: u64) -> Result<()> {
        todo!()
    }
    /// It costs about one step, or nothing if repeated at the same step.
    pub fn tally(&mut self) -> Result<Tally> {
        todo!()
    }
    /// The sum of m v_a v_b in units of energy, ordered as the virial. It costs far less than a step.
    pub fn kinetic(&mut self, group: Group) -> Result<[f64; 6]> {
        todo!()
    }
    /// Brings the cell and the atoms' positions, images, velocities, forces and anchors up to date. It costs many steps.
    pub fn collect(&mut self, roll: &mut Roll) -> Result<()> {
        todo!()
    }
    /// For each atom of `roll`.
    pub fn shares(&mut self, roll: &Roll, parts: &[Part]) -> Result<Vec<Share>> {
        todo!()
    }
    /// A histogram of the distances up to `cutoff` from each atom with one of the first `types` to its neighbours with
    /// one of the second, both in `group`. The lists must reach that far.
    pub fn distances(&mut self, group: Group, types: [Range<usize>; 2], cutoff: f64, bins: usize) -> Result<Vec<u64>> {
        todo!()
    }
    pub fn statistics(&mut self) -> Statistics {
        todo!()
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Goal {
    pub energy_tolerance: f64,
    pub force_tolerance: f64,
    pub most_iterations: u64,
    pub most_evaluations: u64,
    /// Conjugate gradients, or else steepest descent.
    pub conjugate: bool,
    /// The furthest that an atom moves along an axis in one iteration: `dmax`, 0.1 in LAMMPS.
    pub longest_move: f64,
}

/// Every rank calls its methods. Fixes do not act.
pub struct Minimizer {
    pub iterations: u64,
    pub evaluations: u64,
    /// The first, the one before the last, and the last.
    pub energies: [f64; 3],
    /// The length of the vector of all forces, at first and now.
    pub force_norms: [f64; 2],
}

impl Minimizer {
    /// The settings of `dynamics` must say `minimizing`.
    pub fn new(dynamics: &mut Dynamics, goal: Goal) -> Result<Self> {
        todo!()
    }
    /// Makes one iteration, which counts as a step, unless the goal was met before. Gives the criterion that ends it.
    pub fn iterate(&mut self, dynamics: &mut Dynamics) -> Result<Option<&'static str>> {
        todo!()
    }
}
