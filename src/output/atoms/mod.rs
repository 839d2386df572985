//! The files of a particle system: the dumps and data files of LAMMPS, DCD trajectories, and Tinker's files.

mod column;
mod concatenate;
mod data;
mod dcd;
mod decimal;
mod dump;
mod dump_file;
mod format;
mod frame;
mod ordered;
mod settings;
mod share;
#[cfg(test)]
mod tests;
mod text;
pub mod tinker;

pub use column::DumpColumn;
pub use concatenate::{append_trajectory, recount_frames};
pub use data::DataFileWriter;
pub use dump::{DumpLength, DumpWriter};
pub use format::{ColumnFormats, PrintfFormat, PrintfKind, PrintfValue};
pub use frame::DumpFrame;
pub use ordered::to_stream;
pub use settings::{DumpSettings, DumpStyle};
