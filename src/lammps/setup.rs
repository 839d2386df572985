//! What the commands of a script have defined, apart from the atoms.

use super::clock::ScriptClock;
use super::commands::{GuessedBond, Lattice, ScriptRegion, TypeLabels};
use super::language::words::{Words, by_name, undefined, unsuffixed};
use super::molecule::Molecule;
use super::styles::ForceStyles;
use super::styles::compute::{self, ComputeStyle};
use super::styles::dump::DumpDefinition;
use super::styles::fix::FixDefinition;
use super::thermo::Thermo;
use crate::error::{Error, Result, require};
use crate::input::atom_files::AtomStyle;
use crate::particles::{BondedKind, Group, HostAtoms, NeighborSettings, Units};
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

/// The set-up is plain data, and the same on every rank. A dry run works on a clone.
#[derive(Clone)]
pub struct Setup {
    pub units: Units,
    pub atom_style: AtomStyle,
    pub periodic: [bool; 3],
    pub clock: ScriptClock,
    pub lists: NeighborSettings,
    pub(super) forces: ForceStyles,
    /// The bonds for which `replicate` had to guess the periodic image. The next run checks them.
    pub(super) guessed_bonds: Vec<GuessedBond>,
    /// The numbers of atoms, bonds and so on that `read_data` has read, in the order of `TypeFamily::all`.
    pub(super) data_file_counts: Vec<u64>,
    pub(super) labels: TypeLabels,
    pub(super) lattice: Lattice,
    pub(super) regions: BTreeMap<String, Rc<ScriptRegion>>,
    pub(super) groups: BTreeMap<String, Group>,
    pub(super) molecules: BTreeMap<String, Rc<Molecule>>,
    pub(super) computes: BTreeMap<String, Rc<dyn ComputeStyle>>,
    /// The group of each compute that a `compute` command has defined.
    pub(super) compute_groups: BTreeMap<String, Group>,
    /// The fixes, in the order in which they act.
    pub(super) fixes: Vec<FixDefinition>,
    pub(super) dumps: Vec<DumpDefinition>,
    pub(super) thermo: Thermo,
    /// Whether `min_style` is `cg`, and the value of `min_modify dmax`.
    pub(super) min_is_conjugate: bool,
    pub(super) min_longest_move: f64,
    /// The commands and options that were accepted without effect, since they affect only speed or pictures.
    pub(super) passed_over: BTreeSet<String>,
}

impl Default for Setup {
    fn default() -> Self {
        Self {
            units: Units::LJ,
            atom_style: AtomStyle::default(),
            periodic: [true; 3],
            clock: ScriptClock::new(Units::LJ.dt),
            lists: NeighborSettings::with_skin(Units::LJ.skin),
            forces: ForceStyles::default(),
            guessed_bonds: Vec::new(),
            data_file_counts: Vec::new(),
            labels: TypeLabels::default(),
            lattice: Lattice::none(1.0),
            regions: BTreeMap::new(),
            groups: [("all".into(), Group::ALL)].into(),
            molecules: BTreeMap::new(),
            computes: compute::thermo_computes(),
            compute_groups: BTreeMap::new(),
            fixes: Vec::new(),
            dumps: Vec::new(),
            thermo: Thermo::default(),
            min_is_conjugate: true,
            min_longest_move: 0.1,
            passed_over: BTreeSet::new(),
        }
    }
}

impl Setup {
    pub(super) fn group(&self, name: &str) -> Result<Group> {
        by_name("group", name, &self.groups).copied()
    }

    pub(super) fn region(&self, name: &str) -> Result<Rc<ScriptRegion>> {
        by_name("region", name, &self.regions).cloned()
    }

    pub(super) fn read_group(&self, words: &mut Words) -> Result<Group> {
        self.group(&words.word("the group")?)
    }

    pub(super) fn read_region(&self, words: &mut Words) -> Result<Rc<ScriptRegion>> {
        self.region(&words.word("the region")?)
    }

    pub(super) fn compute(&self, id: &str) -> Result<&dyn ComputeStyle> {
        by_name("compute", id, &self.computes).map(Rc::as_ref)
    }

    pub(super) fn fix(&self, id: &str) -> Result<&FixDefinition> {
        let found = self.fixes.iter().find(|fix| fix.id == id);
        found.ok_or_else(|| undefined("fix", id, self.fixes.iter().map(|fix| fix.id.as_str())))
    }

    /// Takes the name of a style from `words`, and passes over the suffix of an accelerator package.
    pub(super) fn style_word(&mut self, words: &mut Words) -> Result<String> {
        let word = words.word("the style")?;
        let (style, suffix) = word.split_at(unsuffixed(&word).len());
        self.passed_over.extend((!suffix.is_empty()).then(|| format!("the suffix {suffix}")));
        Ok(style.into())
    }

    /// Refuses a `property`, such as `charge` or `bonds`, that the atom style lacks.
    pub(super) fn check_carried(&self, property: &str) -> Result<()> {
        let style = self.atom_style;
        let is_carried = match property {
            "charge" => style.has_charges(),
            "mol" => style.has_bonds(),
            "mass" | "diameter" | "density" => style == AtomStyle::Sphere,
            _ => BondedKind::ALL.iter().all(|&kind| kind.plural() != property || style.allows(kind)),
        };
        require(is_carried, format_args!("the atoms of atom_style {} carry no `{property}`", style.name()))
    }

    /// Refuses a type of the `host` box that has no mass, unless each atom has its own.
    pub(super) fn check_masses(&self, host: &HostAtoms) -> Result<()> {
        let absent = host.masses.iter().position(Option::is_none).filter(|_| self.atom_style != AtomStyle::Sphere);
        absent.map_or(Ok(()), |kind| Err(Error::input(format!("type {} has no mass", kind + 1))))
    }
}
