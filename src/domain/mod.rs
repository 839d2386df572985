//! Boxes of points, and how the domain is cut into them.

mod arrangement;
mod cost;
mod decomposition;
mod region;

pub use arrangement::{Arrangement, Counts, Roster, Wanted};
pub use cost::{Cost, Load, Rates};
pub use decomposition::Decomposition;
pub use region::{Global, Local, Region};
