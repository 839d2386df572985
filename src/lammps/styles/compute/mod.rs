//! `compute` and `uncompute`. Each style is a file of this folder and a line of [`STYLES`].

mod ke;
mod ke_atom;
mod msd;
mod pe;
mod pe_atom;
mod pressure;
mod rdf;
mod reduce;
mod stress_atom;
mod temp;

pub use pressure::Pressure;
pub use temp::Temperature;

use super::context::StyleContext;
use crate::error::{Error, Result, require};
use crate::lammps::formula::Evaluator;
use crate::lammps::language::words::{Words, look_up_style};
use crate::lammps::{Setup, System};
use crate::particles::{BondedKind, Category, Group, HostAtoms};
use std::collections::BTreeMap;
use std::rc::Rc;

/// Reads the arguments that follow the name of a style.
type Define = fn(&mut StyleContext, &mut Words) -> Result<Box<dyn ComputeStyle>>;

pub const STYLES: &[(&str, Define)] = &[
    ("temp", temp::define),
    ("pe", pe::define),
    ("ke", ke::define),
    ("pressure", pressure::define),
    ("pe/atom", pe_atom::define),
    ("ke/atom", ke_atom::define),
    ("stress/atom", stress_atom::define),
    ("reduce", |context, words| reduce::define(context, words, false)),
    ("reduce/region", |context, words| reduce::define(context, words, true)),
    ("rdf", rdf::define),
    ("msd", msd::define),
];

/// What a compute or a fix gives for the whole system: a scalar, a vector, or the columns of an array.
#[derive(Clone, Debug, Default)]
pub struct GlobalValues {
    pub scalar: Option<f64>,
    pub vector: Vec<f64>,
    pub columns: Vec<Vec<f64>>,
    /// An extensive value grows with the number of atoms, by which `thermo_modify norm yes` divides it.
    pub is_scalar_extensive: bool,
    /// Whether each entry of the vector is extensive. Entries that are left out are not.
    pub extensive_entries: Vec<bool>,
}

impl GlobalValues {
    pub fn extensive(scalar: f64) -> Self {
        Self { scalar: Some(scalar), is_scalar_extensive: true, ..Self::default() }
    }

    /// A vector, which is also a scalar if it has a single entry.
    pub fn of_list(vector: Vec<f64>, extensive_entries: Vec<bool>) -> Self {
        let scalar = if let [only] = vector[..] { Some(only) } else { None };
        let is_scalar_extensive = extensive_entries == [true];
        Self { scalar, vector, columns: Vec::new(), is_scalar_extensive, extensive_entries }
    }
}

/// Every rank calls the methods that take an evaluator. The lengths of their results must not depend on the atoms,
/// apart from the length of a per-atom column.
pub trait ComputeStyle {
    fn values(&self, _: &mut Evaluator) -> Result<GlobalValues> {
        Ok(GlobalValues::default())
    }

    /// The columns of a per-atom compute, each with a value for each of this rank's atoms. A global compute has none.
    fn columns(&self, _: &mut Evaluator) -> Result<Vec<Vec<f64>>> {
        Ok(Vec::new())
    }

    /// The least cutoff that the neighbour lists of a run must have for this compute.
    fn reach(&self, _: &Setup) -> f64 {
        0.0
    }

    fn as_temperature(&self) -> Option<Temperature> {
        None
    }

    fn is_pressure(&self) -> bool {
        false
    }
}

/// The three computes that every script has.
pub fn thermo_computes() -> BTreeMap<String, Rc<dyn ComputeStyle>> {
    let (temperature, mut computes) = (Temperature { group: Group::ALL }, BTreeMap::<_, Rc<dyn ComputeStyle>>::new());
    computes.insert("thermo_temp".into(), Rc::new(temperature));
    computes.insert("thermo_press".into(), Rc::new(Pressure::total(temperature)));
    computes.insert("thermo_pe".into(), Rc::new(pe::PotentialEnergy { categories: all_categories() }));
    computes
}

pub fn compute(system: &mut System, words: &mut Words) -> Result<()> {
    let (id, group) = (words.name("the compute's id")?, words.word("the group")?);
    let define = look_up_style("the compute style", &system.setup.style_word(words)?, STYLES)?;
    require(!system.setup.computes.contains_key(&id), format_args!("there is a compute `{id}` already"))?;
    let mut context = StyleContext::new(system, &id, &group)?;
    let (compute, group) = (define(&mut context, words)?, context.group);
    system.setup.compute_groups.insert(id.clone(), group);
    system.setup.computes.insert(id, compute.into());
    Ok(())
}

pub fn uncompute(system: &mut System, words: &mut Words) -> Result<()> {
    let id = words.word("the compute's id")?;
    system.setup.compute(&id)?;
    system.setup.computes.remove(&id);
    system.setup.compute_groups.remove(&id);
    system.atoms.host_mut().into_iter().for_each(|host| drop(host.columns.remove(&id)));
    Ok(())
}

/// The keywords that choose the force terms of an energy or a virial.
const CATEGORIES: [(&str, Category); 6] = [
    ("pair", Category::Pair),
    ("bond", Category::Bonded(BondedKind::Bond)),
    ("angle", Category::Bonded(BondedKind::Angle)),
    ("kspace", Category::Kspace),
    ("dihedral", Category::Bonded(BondedKind::Dihedral)),
    ("improper", Category::Bonded(BondedKind::Improper)),
];

fn all_categories() -> Vec<Category> {
    CATEGORIES.map(|(_, category)| category).into()
}

/// Reads the keywords of [`CATEGORIES`] and any `others`, and returns their categories and whether `ke` is among them.
/// A command without keywords chooses all.
fn read_categories(words: &mut Words, others: &[&'static str]) -> Result<(Vec<Category>, bool)> {
    let known = [&CATEGORIES.map(|(name, _)| name)[..], &["fix"], others].concat();
    let given = std::iter::from_fn(|| words.keyword(&known).transpose()).collect::<Result<Vec<_>>>()?;
    let has = |word: &str| given.is_empty() || given.contains(&word);
    let chosen = CATEGORIES.into_iter().filter(|(name, _)| has(name) || has("virial"));
    Ok((chosen.map(|(_, category)| category).collect(), has("ke")))
}

/// A per-atom column that has `value(index)` for each atom of the group, and 0 for the others.
fn column(host: &HostAtoms, group: Group, value: impl Fn(usize) -> f64) -> Vec<f64> {
    host.atoms.iter().enumerate().map(|(index, atom)| if group.has(atom) { value(index) } else { 0.0 }).collect()
}

impl Setup {
    pub(in crate::lammps) fn temperature_compute(&self, id: &str) -> Result<Temperature> {
        let refusal = || Error::input(format!("the compute `{id}` gives no temperature"));
        self.compute(id)?.as_temperature().ok_or_else(refusal)
    }
}

impl Evaluator<'_> {
    /// The sum of m v_a v_b over `group` in units of energy, for xx, yy, zz, xy, xz and yz.
    pub fn kinetic(&mut self, group: Group) -> Result<[f64; 6]> {
        self.setup.check_masses(self.atoms.host()?)?;
        self.atoms.kinetic(group, &self.setup.units)
    }
}
