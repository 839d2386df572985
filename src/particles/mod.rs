//! Atoms on devices: migration, ghosts, neighbour lists, integrators and Ewald sums.

mod api;
mod roll;
mod settings;
mod units;

pub use api::*;
pub use roll::{Atom, Group, LARGEST_ID, MOST_TERM_TYPES, MOST_TYPES, Roll, Term};
pub use settings::{Arithmetic, Lists, Settings};
pub use units::Units;
