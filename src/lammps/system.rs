//! The three parts that commands act on: the script's own state, the set-up and the atoms.

use super::files::{Files, TextOutput};
use super::language::variables::VariableTable;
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
    pub keeps_lists: bool,
    /// `post yes`: the run's speed and statistics are printed.
    pub prints_report: bool,
}

/// The state of the script as a program, which `clear` leaves alone.
#[derive(Clone)]
pub struct ScriptState {
    pub(super) variables: VariableTable,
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
    /// The cell at the start of the run that is being resumed, which [`Self::launch`] hands to the engine.
    pub(super) first_cell: Option<Cell>,
}

impl System {
    pub(super) fn without_atoms(&self) -> Self {
        let (comm, script, setup) = (self.comm.clone(), self.script.clone(), self.setup.clone());
        Self { comm, script, setup, atoms: self.atoms.dry_run(), first_cell: None }
    }

    /// Prints on the screen and in the log.
    pub(super) fn print_line(&mut self, line: impl std::fmt::Display) {
        self.script.files.emit(TextOutput::everywhere(format!("{line}\n")));
    }
}
