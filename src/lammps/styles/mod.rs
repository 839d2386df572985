//! The styles that commands choose by name. Each is one file in the folder of its kind, and one line of that folder's
//! table. `docs/adding-a-style.md` shows how to add one.

mod angle;
pub mod bond;
pub mod bonded;
pub mod compute;
mod context;
mod dihedral;
pub mod dump;
pub mod fix;
mod force_field;
pub mod kspace;
pub mod pair;

pub use force_field::{ForceStyles, dielectric, force_style_names, special_bonds};
