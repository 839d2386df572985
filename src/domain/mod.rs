//! The machine, boxes of points or particles, and how the domain is cut into them.

mod arrangement;
mod cell;
mod clock;
mod cost;
mod decomposition;
mod machine;
mod partition;
mod region;

pub use arrangement::{ProcessGrid, RankCounts, RankMap, RequestedRanks};
pub use cell::Cell;
pub use clock::Clock;
pub use cost::{ClusterRates, HaloLoad, PassCost};
pub use decomposition::Decomposition;
pub use machine::{Machine, Placement};
pub use partition::{FractionalBox, Partition, WeightedPosition, arrangement};
pub use region::{Global, Local, Region};
