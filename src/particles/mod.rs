//! The engine of molecular dynamics: atoms in blocks on devices, their neighbour lists, their forces and their time steps.
//! `docs/md-engine.md` describes the method.

mod array;
mod backend;
mod bonded;
mod cpu;
mod faults;
mod forces;
pub mod frame;
mod gpu;
mod integrate;
mod neighbors;
mod observe;
mod pass;
mod program;
mod registry;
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
pub use bonded::{BondedKind, BondedTuple, Topology, TypeFamily};
use cpu::Direct;
pub use forces::context::{
    AT_CUTOFFS_SUM, EnergySum, FORCE_SUM, ForceContext, PairLaw, SLOW_FORCE_SUM, VIRIAL_SUM, parameters,
};
pub use forces::geometry::{TracedVector, dihedral_of_bonds, handedness, length, multiples, unit};
pub use forces::{
    BondedEnergy, BondedPotential, Category, EnergyTerm, EnergyVirial, EwaldSum, ForceBuilder, ForceField, ForceStage,
    ForceTerm, Members, Method, PerAtomEnergyVirial, Reciprocal, SpecialBonds, StageSetup, TENSOR, TailCorrection,
    TermCollector, TermFamily, Treatment, Wanted, gathered, mesh,
};
use frame::FRAME;
pub use integrate::dynamics::Dynamics;
pub use integrate::fixes::{
    Bath, Bussi, Fix, Langevin, Momentum, MomentumRemoval, NoseHoover, Ramp, Verlet, angular_velocity,
};
pub use integrate::minimize::{Goal, Minimizer};
pub use integrate::monte_carlo::Leaders;
pub use neighbors::ghosts::Ghosts;
pub use observe::Statistics;
pub use pass::{Loop, Over, Pass};
pub use program::{Input, Line, Sketch, Target, Value, choose, floor, index_in};
pub use registry::{Element, Registry, Slot, TOTALS, Table};
pub use roll::{Atom, AtomVector, Group, LARGEST_ID, MOST_TERM_TYPES, MOST_TYPES, Roll};
pub use settings::{Arithmetic, Lists, MonteCarlo, Settings};
use shape::Shape;
use store::Store;
use system::{AtomRange, Block};
pub use system::{Compiled, System};
pub use units::Units;
