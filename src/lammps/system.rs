//! The three parts that commands act on: the script's own state, the set-up and the atoms.

use super::files::{Files, TextOutput};
use super::language::variables::Variables;
use super::random::Marsaglia;
use super::{Atoms, DumpDefinition, Setup};
use crate::comm::Communicator;
use crate::domain::Cell;
use crate::particles::MinimizerSettings;
use std::path::PathBuf;

/// Work that the interpreter leaves to its caller, who owns the devices and the files.
#[derive(Clone, Debug)]
pub enum Action {
    Text(Vec<TextOutput>),
    Run(Run),
    WriteDump(Box<DumpDefinition>),
    WriteData { path: PathBuf, coefficients: String },
}

/// A `run` or a `minimize`. The set-up's clock has its first and last step.
#[derive(Clone, Copy, Debug)]
pub struct Run {
    /// The stopping criteria of a `minimize`. A `run` has none.
    pub minimization: Option<MinimizerSettings>,
    /// `pre no`: the run keeps the neighbour lists and forces of the run before, where it can.
    pub continues: bool,
    /// `post yes`: the run's speed and statistics are printed.
    pub reports: bool,
}

/// The state of the script as a program, which outlasts `clear`.
#[derive(Clone)]
pub struct ScriptState {
    pub(super) variables: Variables,
    /// The generator of `random` and `normal` in formulas, once one of them has seeded it.
    pub(super) random: Option<Marsaglia>,
    pub files: Files,
    /// What the latest command has left for the interpreter's caller.
    pub(super) action: Option<Action>,
}

#[derive(Clone)]
pub struct System {
    pub comm: Communicator,
    pub script: ScriptState,
    pub setup: Setup,
    pub atoms: Atoms,
    /// The cell with which a resumed run first began, until that run is launched again.
    pub(super) first_cell: Option<Cell>,
}

impl System {
    /// A copy without atoms, for a dry run.
    pub(super) fn dry_run(&self) -> Self {
        let (comm, script, setup) = (self.comm.clone(), self.script.clone(), self.setup.clone());
        Self { comm, script, setup, atoms: self.atoms.dry_run(), first_cell: None }
    }

    /// Prints a `line` on the screen and in the log.
    pub(super) fn say(&mut self, line: impl std::fmt::Display) {
        self.script.files.emit(TextOutput::everywhere(format!("{line}\n")));
    }
}
