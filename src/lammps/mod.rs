//! The front end for LAMMPS input scripts, and for the case files that say the same things.
//!
//! An [`Interpreter`] carries commands out on a [`System`], and hands its caller each [`Action`] that takes steps or
//! writes a file. Every rank interprets the whole script.
//!
//! The same commands run in three ways: live, in a dry run that checks the script before its first step, and in a
//! replay that leads back to a checkpoint. [`Atoms`] hides which it is, so no command or style has to know.

mod atoms;
mod clock;
mod commands;
mod dry_run;
mod files;
mod formula;
mod history;
mod interpreter;
pub mod job;
mod journal;
mod language;
mod lowering;
mod molecule;
mod random;
mod resume;
mod running;
mod script;
mod session;
mod setup;
pub mod styles;
mod system;
#[cfg(test)]
mod tests;
mod thermo;

pub use interpreter::Interpreter;
pub use script::Script;
pub use session::ScriptSession;
pub use system::{Action, Run, System};

use atoms::Atoms;
use dry_run::DryRunReport;
use files::TextOutput;
use journal::ScriptCheckpoint;
use resume::ResumeReport;
use setup::Setup;
use styles::dump::DumpDefinition;
