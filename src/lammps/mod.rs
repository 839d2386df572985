//! LAMMPS input scripts, and the case files that say the same things.
//!
//! An [`Interpreter`] carries commands out on a [`System`], and hands its caller each [`Action`] that
//! takes steps or writes a file. Every rank interprets the whole script.

mod attributes;
mod clock;
mod commands;
mod computes;
mod conservation;
mod dumps;
mod engine;
mod files;
mod fixes;
mod formula;
mod history;
mod interpreter;
pub mod job;
mod journal;
mod keywords;
mod lacks;
mod language;
mod lattice;
mod lowering;
mod molecule;
mod random;
mod region;
mod rehearsal;
mod resumption;
mod script;
pub mod styles;
mod sums;
mod system;
#[cfg(test)]
mod tests;
mod thermo;
mod vocabulary;

pub use dumps::Dump;
pub use files::Note;
pub use interpreter::Interpreter;
pub use journal::Memory;
pub use rehearsal::Rehearsal;
pub use resumption::Replay;
pub use script::Script;
pub use system::{Action, Run, System};

use computes::Values;
