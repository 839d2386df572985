//! The engine of molecular dynamics: atoms in blocks on devices, their neighbour lists, their forces and their time steps.
//! `docs/md-engine.md` describes the method.

mod array;
mod backend;
mod bonded;
mod cpu;
mod faults;
pub mod forces;
pub mod frame;
mod gpu;
mod integrate;
mod neighbors;
mod observe;
pub mod pass;
pub mod program;
pub mod registry;
mod roll;
mod settings;
mod setup;
pub mod shape;
mod store;
mod system;
pub mod topology;
mod transfer;
mod units;

use array::Array;
pub use bonded::{BondedGroup, BondedKind, BondedTuple, Topology, TypeFamily};
use cpu::Direct;
pub use forces::{
    BondedEnergy, BondedPotential, Category, EnergyTerm, EnergyVirial, EwaldSum, ForceBuilder, ForceField, ForceStage,
    ForceTerm, Members, Method, PerAtomEnergyVirial, Reciprocal, SpecialBonds, Wanted, gathered,
};
pub use integrate::dynamics::Dynamics;
pub use integrate::fixes::{
    Bath, Bussi, Fix, Langevin, Momentum, MomentumRemoval, NoseHoover, Ramp, Verlet, angular_velocity,
};
pub use integrate::minimize::{Goal, Minimizer};
pub use integrate::monte_carlo::Leaders;
pub use neighbors::ghosts::Ghosts;
pub use observe::Statistics;
use pass::Pass;
pub use roll::{Atom, AtomVector, Group, LARGEST_ID, MOST_TERM_TYPES, MOST_TYPES, Roll};
pub use settings::{Arithmetic, Lists, MonteCarlo, Settings};
use system::Block;
pub use system::{Compiled, System};
pub use units::Units;
