//! All that the commands of a script have set up.

use super::clock::Clock;
use super::commands::{GuessedBond, Labels};
use super::computes::{self, Compute};
use super::dumps::Dump;
use super::engine::Engine;
use super::files::{Files, Note};
use super::fixes::Fix;
use super::formula::Effort;
use super::journal::Journal;
use super::language::variables::Variable;
use super::language::words::undefined;
use super::lattice::Lattice;
use super::molecule::Molecule;
use super::random::Marsaglia;
use super::region::Region;
use super::styles::ForceStyles;
use super::thermo::Thermo;
use crate::comm::Communicator;
use crate::error::{Error, Result};
use crate::input::atom_files::AtomStyle;
use crate::particles::{Goal, Group, Lists, Roll, Units};
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::mem::take;
use std::path::PathBuf;
use std::rc::Rc;

/// Only a live system has atoms. In the other modes runs are skipped and nothing is written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    Live,
    /// On the way to the run of a checkpoint. What was measured comes from the journal.
    Replay,
    /// In search of mistakes. What a run would measure is unknown.
    Rehearsal,
}

/// What a script leaves to its caller.
#[derive(Clone, Debug)]
pub enum Action {
    Notes(Vec<Note>),
    Run(Run),
    WriteDump(Box<Dump>),
    WriteData { path: PathBuf, coefficients: String },
}

/// Its steps are those of the system's clock.
#[derive(Clone, Copy, Debug)]
pub struct Run {
    /// That of a minimisation.
    pub goal: Option<Goal>,
    /// Whether it keeps the lists and forces of the run before, where it can: `pre no`.
    pub continues: bool,
    /// Whether its speed is printed: `post yes`.
    pub reports: bool,
}

/// What a command about one atom would otherwise have to look at all atoms for. A script may have such a command for
/// each atom. It is forgotten whenever the roll is settled.
#[derive(Clone, Default)]
pub(super) struct KnownCounts {
    pub largest_molecule: Option<i64>,
    pub group_sizes: HashMap<Group, u64>,
}

#[derive(Clone)]
pub struct System {
    pub comm: Communicator,
    pub units: Units,
    pub style: AtomStyle,
    pub clock: Clock,
    pub thermo: Thermo,
    pub dumps: Vec<Dump>,
    pub lists: Lists,
    pub(super) forces: ForceStyles,
    pub(super) periodic: [bool; 3],
    pub(super) roll: Option<Roll>,
    pub(super) counts: KnownCounts,
    /// Those of `replicate`, for the next run to check.
    pub(super) guessed_bonds: Vec<GuessedBond>,
    /// About how many atoms the commands have made, or would have in a live system.
    pub(super) expected: f64,
    pub(super) labels: Labels,
    pub(super) lattice: Lattice,
    pub(super) regions: BTreeMap<String, Rc<Region>>,
    pub(super) groups: BTreeMap<String, Group>,
    pub(super) molecules: BTreeMap<String, Rc<Molecule>>,
    pub(super) computes: BTreeMap<String, Rc<dyn Compute>>,
    /// Of those that the script has defined.
    pub(super) groups_of_computes: BTreeMap<String, Group>,
    pub(super) fixes: Vec<Fix>,
    /// Its tolerances and counts are those of the latest `minimize`.
    pub(super) goal: Goal,
    pub(super) engine: Engine,
    pub(super) action: Option<Action>,
    pub(super) effort: Effort,
    /// Whether the formula in hand is that of an atom-style variable.
    pub(super) is_for_each_atom: bool,
    // What follows outlasts `clear`.
    pub(super) mode: Mode,
    pub(super) variables: BTreeMap<String, Variable>,
    /// Of `random` and `normal` in formulas.
    pub(super) stream: Option<Marsaglia>,
    pub(super) journal: Journal,
    pub(super) files: Files,
    /// The names of what affects only speed or pictures.
    pub(super) passed_over: BTreeSet<String>,
}

impl System {
    pub(super) fn new(comm: &Communicator, files: Files) -> Self {
        let units = Units::LJ;
        Self {
            comm: comm.clone(),
            units,
            style: AtomStyle::default(),
            clock: Clock::new(units.dt),
            thermo: Thermo::default(),
            dumps: Vec::new(),
            lists: Lists::with_skin(units.skin),
            forces: ForceStyles::default(),
            periodic: [true; 3],
            roll: None,
            counts: KnownCounts::default(),
            guessed_bonds: Vec::new(),
            expected: 0.0,
            labels: Labels::default(),
            lattice: Lattice::none(1.0),
            regions: BTreeMap::new(),
            groups: [("all".into(), Group::ALL)].into(),
            molecules: BTreeMap::new(),
            computes: computes::of_thermo(),
            groups_of_computes: BTreeMap::new(),
            fixes: Vec::new(),
            goal: Goal {
                energy_tolerance: 0.0,
                force_tolerance: 0.0,
                most_iterations: 0,
                most_evaluations: 0,
                conjugate: true,
                longest_move: 0.1,
            },
            engine: Engine::default(),
            action: None,
            effort: Effort::default(),
            is_for_each_atom: false,
            mode: Mode::Live,
            variables: BTreeMap::new(),
            stream: None,
            journal: Journal::default(),
            files,
            passed_over: BTreeSet::new(),
        }
    }

    pub(super) fn clear(&mut self) {
        let old = std::mem::replace(self, Self::new(&self.comm.clone(), self.files.clone()));
        (self.mode, self.variables, self.stream) = (old.mode, old.variables, old.stream);
        (self.journal, self.passed_over, self.clock.career) = (old.journal, old.passed_over, old.clock.career);
    }

    /// A copy for a rehearsal.
    pub(super) fn sketch(&mut self) -> Self {
        let atoms = self.roll.as_mut().map(|roll| {
            let types = roll.topology.types_alone();
            (take(&mut roll.atoms), std::mem::replace(&mut roll.topology, types), take(&mut roll.columns))
        });
        let journal = take(&mut self.journal);
        let sketch = Self { mode: Mode::Rehearsal, ..self.clone() };
        self.journal = journal;
        if let Some((roll, atoms)) = self.roll.as_mut().zip(atoms) {
            (roll.atoms, roll.topology, roll.columns) = atoms;
        }
        sketch
    }

    pub(super) fn is_live(&self) -> bool {
        self.mode == Mode::Live
    }

    /// During a run, its positions and velocities are old ones: see [`Self::present`].
    pub fn roll(&self) -> Result<&Roll> {
        self.roll.as_ref().ok_or_else(no_box)
    }

    pub(super) fn roll_mut(&mut self) -> Result<&mut Roll> {
        self.roll.as_mut().ok_or_else(no_box)
    }

    pub(super) fn check_no_box(&self) -> Result<()> {
        let refusal = || Error::input("this must come before the box is made; `clear` starts a new system");
        self.roll.as_ref().map_or(Ok(()), |_| Err(refusal()))
    }

    pub(super) fn check_masses(&self) -> Result<()> {
        let absent = self.roll()?.masses.iter().position(Option::is_none).filter(|_| self.style != AtomStyle::Sphere);
        absent.map_or(Ok(()), |kind| Err(Error::input(format!("type {} has no mass", kind + 1))))
    }

    /// After atoms have been added or removed. Every rank calls this.
    pub(super) fn settle(&mut self) -> Result<()> {
        self.engine.discard();
        self.counts = KnownCounts::default();
        self.roll.as_mut().ok_or_else(no_box)?.settle(&self.comm)
    }

    /// The largest id of a molecule, or 0. Every rank calls this.
    pub(super) fn largest_molecule(&mut self) -> Result<i64> {
        if let Some(known) = self.counts.largest_molecule {
            return Ok(known);
        }
        let largest = self.largest(self.roll()?.atoms.iter().map(|atom| atom.molecule as f64)).max(0.0) as i64;
        Ok(*self.counts.largest_molecule.insert(largest))
    }

    pub(super) fn group(&self, name: &str) -> Result<Group> {
        named("group", name, &self.groups)
    }

    pub(super) fn region(&self, name: &str) -> Result<Rc<Region>> {
        named("region", name, &self.regions)
    }

    pub(super) fn compute(&self, id: &str) -> Result<Rc<dyn Compute>> {
        named("compute", id, &self.computes)
    }

    pub(super) fn fix(&self, id: &str) -> Result<&Fix> {
        let found = self.fixes.iter().find(|fix| fix.id == id);
        found.ok_or_else(|| undefined("fix", id, self.fixes.iter().map(|fix| fix.id.as_str())))
    }
}

fn no_box() -> Error {
    Error::input("there is no box yet; create_box or read_data must come first")
}

pub fn named<T: Clone>(what: &str, name: &str, all: &BTreeMap<String, T>) -> Result<T> {
    all.get(name).cloned().ok_or_else(|| undefined(what, name, all.keys().map(String::as_str)))
}
