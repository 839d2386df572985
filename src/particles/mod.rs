//! The engine of molecular dynamics: atoms in blocks on devices, their neighbour lists, their forces and their time steps.
//! `docs/md-engine.md` describes the method.

mod array;
mod backend;
mod bonded;
pub mod bonded_columns;
pub mod cell;
mod cpu;
mod faults;
mod forces;
mod gpu;
mod graphs;
mod host_atoms;
mod integrate;
pub mod layout;
mod neighbors;
mod observe;
mod pass;
mod periodic_share;
mod program;
mod reduce;
mod registry;
mod settings;
mod setup;
mod side_stream;
mod status;
mod store;
mod system;
mod transfer;
mod units;

use array::DeviceArray;
pub use bonded::{BondedKind, BondedTuple, Topology, TypeFamily};
use cell::CELL;
use cpu::CompiledPairLoop;
pub use forces::bonded::{
    BondedEnergy, BondedPotential, Members, TermCollector, TermFamily, TracedVector, dihedral_of_bonds, handedness,
    length, multiples, unit,
};
pub use forces::context::{
    AT_CUTOFFS_SUM, EnergySum, FORCE_SUM, ForceContext, PairLaw, SLOW_FORCE_SUM, VIRIAL_SUM, parameters,
};
pub use forces::{
    Category, EnergyTerm, EnergyVirial, EwaldSum, ForceBuilder, ForceField, ForceStage, ForceTerm, KspaceMethod,
    KspaceSettings, PerAtomEnergyVirial, SpecialBonds, StageSetup, TENSOR, TailCorrection, Treatment, Wanted, gathered,
    mesh,
};
pub use host_atoms::{Atom, AtomVector, Group, HostAtoms, LARGEST_ID, MOST_BONDED_TYPES, MOST_TYPES};
pub use integrate::Dynamics;
pub use integrate::fixes::{
    Bussi, Fix, Langevin, Momentum, MomentumRemoval, NoseHoover, NoseHooverBath, Ramp, Verlet, angular_velocity,
};
pub use integrate::minimize::{Minimizer, MinimizerSettings};
pub use integrate::volume_moves::MoleculeAnchors;
use layout::AtomLayout;
pub use neighbors::{SPLIT_BETWEEN_RANKS, ghosts::GhostAtoms};
pub use observe::EngineStatistics;
pub use pass::{Loop, Over, Pass};
pub use program::{Input, KernelBuilder, TableRow, Target, Value, choose, floor, index_in};
pub use registry::{EntryType, Registry, Slot, Table};
pub use settings::{Arithmetic, DynamicsSettings, NeighborSettings, VolumeMoveSettings};
pub use side_stream::PassBeside;
use store::AtomStore;
use system::{AtomBlock, AtomRange};
pub use system::{DeviceSystem, PassHandle};
pub use transfer::MovingVectors;
pub use units::Units;
