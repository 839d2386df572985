//! How the terms of a force field declare what they need of the engine, before the atoms are on the devices.

use super::context::{EnergySum, FIRST_ENERGY_SUM};
use super::{Category, EnergyTerm, ForceStage, Forces, TailCorrection};
use crate::comm::Communicator;
use crate::error::Result;
use crate::math::Precision;
use crate::particles::bonded_columns::{BondedRecords, special_labels};
use crate::particles::layout::NamedColumns;
use crate::particles::pass::MOST_SUMS;
use crate::particles::{
    BondedKind, DeviceSystem, DynamicsSettings, GhostAtoms, HostAtoms, Loop, MoleculeAnchors, Registry, index_in,
};

/// One part of a force field, such as a pair style, a bond style or an Ewald sum.
pub trait ForceTerm {
    /// Declares the term's energies, per-atom state, cutoffs and bonded terms, and adds its loops and stages. Every
    /// rank calls this.
    fn build(&self, builder: &mut ForceBuilder) -> Result<()>;
}

/// The potential energy of a system, as a sum of terms.
#[derive(Default)]
pub struct ForceField<'a> {
    pub special: SpecialBonds,
    /// The stages of the terms run in this order.
    pub terms: Vec<Box<dyn ForceTerm + 'a>>,
}

/// The weights of the pair terms between atoms that are 1, 2 and 3 bonds apart: LAMMPS's `special_bonds`.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct SpecialBonds {
    pub lj: [f64; 3],
    pub coulomb: [f64; 3],
}

impl SpecialBonds {
    /// Whether atoms that are `index + 1` bonds apart have no pair interaction at all.
    pub fn excludes(&self, index: usize) -> bool {
        self.lj[index] == 0.0 && self.coulomb[index] == 0.0
    }
}

/// How the neighbour lists hold 1-2, 1-3 or 1-4 pairs. If force terms disagree, the later variant wins.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Treatment {
    Plain,
    /// The pairs are listed, with that number of bonds as their label.
    Weighted,
    /// The pairs are left out of the lists.
    Dropped,
    /// The pairs have the weight 0, but are listed and labelled, since an Ewald sum must subtract their smooth part.
    Excluded,
}

/// The arguments of a stage's constructor, which runs once the atoms are on the devices.
pub struct StageSetup<'a> {
    pub system: &'a mut DeviceSystem,
    pub ghosts: &'a mut GhostAtoms,
    /// The loops of the force pass, to which the stage adds those that read its results.
    pub loops: &'a mut Vec<(Category, Loop)>,
    /// Whether the force pass follows the stage directly.
    pub is_last: bool,
}

pub type StageFactory = Box<dyn FnOnce(StageSetup) -> Result<Box<dyn ForceStage>>>;

/// What the terms of a force field have declared so far.
pub struct ForceBuilder<'a> {
    pub comm: &'a Communicator,
    pub host: &'a HostAtoms,
    pub settings: &'a DynamicsSettings,
    /// The force field's weights, or all 1 in a system without bonds.
    pub special: SpecialBonds,
    pub registry: Registry,
    /// Per-atom state that migrates with its atom and enters checkpoints.
    pub columns: NamedColumns,
    /// The families of bonded terms, and the labels of pairs in the neighbour lists.
    pub bonding: BondedRecords,
    /// Whether some loop reads charges, which then travel as the scalar of the packed positions.
    pub reads_charges: bool,
    /// How molecules move rigidly when a barostat changes the volume between steps.
    pub anchors: Option<MoleculeAnchors>,
    /// The factor by which the tables of the stages raise the memory per atom.
    pub memory_factor: f64,
    /// The longest cutoff of each pair of types, or nothing if no pairs interact.
    pub(in crate::particles) cutoffs: Vec<f64>,
    /// The treatment of the pairs that are 1, 2 and 3 bonds apart.
    pub(in crate::particles) treatments: [Treatment; 3],
    pub(in crate::particles) forces: Forces,
}

impl<'a> ForceBuilder<'a> {
    /// Lets all terms of `field` declare themselves. Every rank calls this.
    pub fn of(
        field: &ForceField,
        comm: &'a Communicator,
        settings: &'a DynamicsSettings,
        host: &'a HostAtoms,
    ) -> Result<Self> {
        let has_bonds = host.topology[BondedKind::Bond].count(comm) > 0;
        let special = if has_bonds { field.special } else { SpecialBonds { lj: [1.0; 3], coulomb: [1.0; 3] } };
        let mut builder = Self {
            comm,
            host,
            settings,
            special,
            registry: Registry::default(),
            columns: NamedColumns::default(),
            bonding: BondedRecords::default(),
            reads_charges: false,
            anchors: None,
            memory_factor: 1.0,
            cutoffs: Vec::new(),
            // As in LAMMPS, a style that takes no weights counts in full each pair that is not excluded.
            treatments: [0, 1, 2].map(|n| if special.excludes(n) { Treatment::Dropped } else { Treatment::Plain }),
            forces: Forces::default(),
        };
        field.terms.iter().try_for_each(|term| term.build(&mut builder))?;
        let labelled = builder.treatments.map(|treatment| treatment != Treatment::Plain);
        builder.bonding.labels.extend(special_labels(comm, host, labelled)?);
        Ok(builder)
    }

    pub fn precision(&self) -> Precision {
        self.settings.arithmetic.precision()
    }

    /// The accumulator in which loops sum the energy `term`. Only the energies that are asked for take one.
    pub fn energy(&mut self, term: EnergyTerm) -> EnergySum {
        let number = index_in(&mut self.forces.energies, term);
        assert!(self.forces.first_free_sum() + 3 <= MOST_SUMS, "no accumulator is left for `{}`", term.name);
        EnergySum(FIRST_ENERGY_SUM + number)
    }

    /// Makes the neighbour lists hold the pairs within the `cutoff` of their two types.
    pub fn list_pairs(&mut self, cutoff: &dyn Fn(usize, usize) -> f64) {
        let types = self.host.types();
        self.cutoffs.resize(types * types, 0.0);
        for (pair, longest) in self.cutoffs.iter_mut().enumerate() {
            *longest = longest.max(cutoff(pair / types, pair % types));
        }
    }

    /// Asks for these `treatments` of the pairs that are 1, 2 and 3 bonds apart.
    pub fn treat_special_pairs(&mut self, treatments: [Treatment; 3]) {
        self.treatments = [0, 1, 2].map(|n| self.treatments[n].max(treatments[n]));
    }

    pub fn add_loop(&mut self, category: Category, force_loop: Loop) {
        self.forces.loops.push((category, force_loop));
    }

    pub fn add_tail(&mut self, tail: TailCorrection) {
        self.forces.tails.push(tail);
    }

    /// Adds a stage, which `make` makes on every rank once the atoms are on the devices.
    pub fn add_stage(&mut self, make: impl FnOnce(StageSetup) -> Result<Box<dyn ForceStage>> + 'static) {
        self.forces.has_stage_before_forces = true;
        self.add_side_stage(make);
    }

    /// Adds a stage that reads no ghosts, and whose results only its own loops read. It may run beside the other loops.
    pub fn add_side_stage(&mut self, make: impl FnOnce(StageSetup) -> Result<Box<dyn ForceStage>> + 'static) {
        self.forces.factories.push(Box::new(make));
    }
}
