//! The machine, boxes of points or particles, and how the domain is cut into them.

mod atom_cost;
mod atom_grid;
mod cell;
mod clock;
mod cost;
mod decomposition;
mod device_model;
mod machine;
mod partition;
mod process_grid;
mod region;

pub use atom_cost::{AtomLoad, AtomStepCost, MeshLoad};
pub use cell::{Cell, CellShape};
pub use clock::Clock;
pub use cost::{ClusterRates, HaloLoad, MARCH_START_PLANES, PassCost};
pub use decomposition::{Decomposition, HaloRegion};
pub use device_model::DeviceModel;
pub use machine::{Machine, Placement, RankPlacement};
pub use partition::{FractionalBox, Partition, WeightedPosition};
pub use process_grid::{ProcessGrid, RankCounts, RankMap, RequestedRanks};
pub use region::{Global, Local, Region};
