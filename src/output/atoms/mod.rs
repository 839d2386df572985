//! The files of a particle system: the dumps and data files of LAMMPS, DCD trajectories, and Tinker's files.

mod column;
mod concatenate;
mod data;
mod dcd;
mod dump;
mod format;
mod ordered;
mod settings;
#[cfg(test)]
mod tests;
mod text;
pub mod tinker;

pub use column::DumpColumn;
pub use concatenate::{append_trajectory, recount_frames};
pub use data::DataFileWriter;
pub use dump::{DumpFrame, DumpLength, DumpWriter};
pub use format::{ColumnFormats, PrintfFormat, PrintfKind, PrintfValue};
pub use settings::{DumpSettings, DumpStyle};
