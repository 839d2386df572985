//! The three parts that commands act on: the script's own state, the set-up and the atoms.

use super::files::{Files, TextOutput};
use super::formula::Evaluator;
use super::language::variables::Variables;
use super::random::Marsaglia;
use super::{Atoms, DumpDefinition, Setup};
use crate::comm::Communicator;
use crate::domain::Cell;
use crate::error::Result;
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
    /// When a minimisation stops. A run of dynamics has no goal.
    pub goal: Option<MinimizerSettings>,
    /// `pre no`: whether the run keeps the neighbour lists and forces of the run before, where it can.
    pub continues: bool,
    /// `post yes`: whether its speed is printed.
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
    /// An evaluator for the arguments of a command. A replay gets back all that it measures.
    pub(super) fn evaluator(&mut self) -> Evaluator<'_> {
        self.observer().journaled()
    }

    /// An evaluator for output, which cannot steer the script.
    pub fn observer(&mut self) -> Evaluator<'_> {
        Evaluator::new(&self.setup, &mut self.atoms, &self.script.variables, &mut self.script.random)
    }

    /// Lets `check` try formulas and computes as if during a run, but without atoms. That shows their mistakes and the
    /// lengths of their vectors, and changes nothing.
    pub(super) fn try_out<T>(&self, check: impl FnOnce(&mut Evaluator) -> Result<T>) -> Result<T> {
        let mut atoms = self.atoms.dry_run();
        atoms.mark_forces_computed();
        check(&mut Evaluator::new(&self.setup, &mut atoms, &self.script.variables, &mut self.script.random.clone()))
    }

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
