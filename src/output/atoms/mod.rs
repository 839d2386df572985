//! The files that LAMMPS writes of a particle system: dumps, DCD trajectories and data files.

mod column;
mod data;
mod dcd;
mod dump;
mod format;
mod settings;
mod sink;
mod style;
#[cfg(test)]
mod tests;
mod text;

pub use column::Column;
pub use data::write_data;
pub use dump::{Dump, Frame, Length};
pub use format::{Format, Kind, Value};
pub use settings::{DumpSettings, DumpStyle};
pub use style::AtomStyle;
