//! What a fix or compute style may use while it reads its arguments.

use super::compute::ComputeStyle;
use crate::error::Result;
use crate::lammps::formula::Evaluator;
use crate::lammps::language::words::Words;
use crate::lammps::{Setup, System, TextOutput};
use crate::particles::{AtomVector, Group, TypeFamily};
use std::ops::Range;
use std::path::{Path, PathBuf};

/// The context of one `fix` or `compute` command. It gives no value that depends on the atoms, so a style comes out
/// the same in a live script, in a replay and in a dry run.
pub struct StyleContext<'a> {
    pub id: &'a str,
    pub group: Group,
    system: &'a mut System,
}

impl<'a> StyleContext<'a> {
    pub fn new(system: &'a mut System, id: &'a str, group: &str) -> Result<Self> {
        Ok(Self { id, group: system.setup.group(group)?, system })
    }

    pub fn setup(&self) -> &Setup {
        &self.system.setup
    }

    /// Takes an atom type, or a range of them such as `2*`, from `words`. The result counts from 0.
    pub fn atom_types(&self, words: &mut Words) -> Result<Range<usize>> {
        self.system.read_types(TypeFamily::Atom, words)
    }

    /// Lets `check` evaluate formulas without atoms, to learn the lengths of vectors. Measured values are NaN there.
    pub fn try_out<T>(&mut self, check: impl FnOnce(&mut Evaluator) -> Result<T>) -> Result<T> {
        self.system.try_out(check)
    }

    pub fn read_output_path(&mut self, words: &mut Words) -> Result<PathBuf> {
        self.system.script.files.output(&self.system.comm, &words.word("the file")?)
    }

    /// Writes `text` as the heading of an output file, which starts anew unless the style `appends`.
    pub fn write_heading(&mut self, path: &Path, text: String, appends: bool) {
        let (path, files) = (path.into(), &mut self.system.script.files);
        files.emit(if appends { TextOutput::Write { path, text, appends } } else { TextOutput::Start { path, text } });
    }

    /// Defines the compute `{id}_{suffix}`, as a thermostat does for its temperature.
    pub fn add_compute(&mut self, suffix: &str, compute: Box<dyn ComputeStyle>) {
        self.system.setup.computes.insert(format!("{}_{suffix}", self.id), compute.into());
    }

    /// Stores the unwrapped positions of the group in the atoms' column named `id`, which checkpoints keep.
    pub fn store_positions(&mut self) -> Result<()> {
        let host = self.system.atoms.host_mut()?;
        let members = host.atoms.iter().filter(|atom| self.group.has(atom));
        let column =
            members.map(|atom| AtomVector { id: atom.id, value: host.cell.unwrapped(atom.position, atom.image) });
        host.columns.insert(self.id.into(), column.collect());
        Ok(())
    }

    /// Adds `what` to the warning about features that affect only speed or pictures.
    pub fn pass_over(&mut self, what: &str) {
        self.system.setup.passed_over.insert(what.into());
    }
}
