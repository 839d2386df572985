//! Boxes of points, and how the domain is cut into them.

mod decomposition;
mod region;

pub use decomposition::Decomposition;
pub use region::{Global, Local, Region};
