//! Computes. Each style is a file of its own, and a line of [`STYLES`].

mod displacement;
mod kinetic;
mod kinetic_atom;
mod potential;
mod potential_atom;
mod pressure;
mod radial;
mod reduce;
mod stress_atom;
mod temperature;

pub use pressure::Pressure;
pub use temperature::Temperature;

use super::System;
use super::commands::unsuffixed;
use super::language::words::Words;
use super::vocabulary::look_up;
use crate::error::{Error, Result};
use crate::particles::{BondedKind, Category, Group};
use std::collections::BTreeMap;
use std::rc::Rc;

/// Reads the arguments of the compute with this id and group.
type Definition = fn(&mut System, &str, Group, &mut Words) -> Result<Rc<dyn Compute>>;

const STYLES: [(&str, Definition); 11] = [
    ("temp", temperature::define),
    ("pe", potential::define),
    ("ke", kinetic::define),
    ("pressure", pressure::define),
    ("pe/atom", potential_atom::define),
    ("ke/atom", kinetic_atom::define),
    ("stress/atom", stress_atom::define),
    ("reduce", reduce::define),
    ("reduce/region", reduce::define_in_region),
    ("rdf", radial::define),
    ("msd", displacement::define),
];

/// What a compute or a fix gives for the whole system.
#[derive(Clone, Debug, Default)]
pub struct Values {
    pub scalar: Option<f64>,
    pub vector: Vec<f64>,
    /// Of an array.
    pub columns: Vec<Vec<f64>>,
    /// Whether the scalar and each entry of the vector grow with the system. Those left out do not.
    pub extensive: (bool, Vec<bool>),
}

impl Values {
    pub fn extensive(scalar: f64) -> Self {
        Self { scalar: Some(scalar), extensive: (true, Vec::new()), ..Self::default() }
    }

    /// A single value is a scalar.
    pub fn of_list(vector: Vec<f64>, extensive: Vec<bool>) -> Self {
        let scalar = if let [only] = vector[..] { Some(only) } else { None };
        Self { scalar, vector, columns: Vec::new(), extensive: (extensive == [true], extensive) }
    }

    pub fn is_extensive(&self, entry: Option<usize>) -> bool {
        entry.map_or(self.extensive.0, |entry| self.extensive.1.get(entry) == Some(&true))
    }
}

/// Every rank calls the methods that take the system. They must also work on one without atoms.
pub trait Compute {
    fn values(&self, _: &mut System) -> Result<Values> {
        Ok(Values::default())
    }

    fn is_per_atom(&self) -> bool {
        false
    }

    /// Each has a value for each atom of the roll.
    fn columns(&self, _: &mut System) -> Result<Vec<Vec<f64>>> {
        Ok(Vec::new())
    }

    /// Before each run, tells it the longest cutoff of the forces.
    fn follow_cutoff(&self, _cutoff: f64) {}

    /// How far the neighbour lists must reach for it.
    fn reach(&self) -> f64 {
        0.0
    }

    fn as_temperature(&self) -> Option<Temperature> {
        None
    }

    fn is_pressure(&self) -> bool {
        false
    }
}

pub fn find(style: &str) -> Result<Definition> {
    look_up("the compute style", unsuffixed(style), &STYLES)
}

/// Those that every script has.
pub fn of_thermo() -> BTreeMap<String, Rc<dyn Compute>> {
    let temperature = Temperature::of(Group::ALL);
    let all: [(&str, Rc<dyn Compute>); 3] = [
        ("thermo_temp", Rc::new(temperature)),
        ("thermo_press", Rc::new(Pressure::new(Some(temperature)))),
        ("thermo_pe", Rc::new(potential::Potential(PARTS.into()))),
    ];
    all.map(|(id, compute)| (id.into(), compute)).into()
}

pub fn compute(system: &mut System, words: &mut Words) -> Result<()> {
    let (id, group) = (words.name("the compute's id")?, words.word("the group")?);
    let define = find(&system.style_word(words)?)?;
    if system.computes.contains_key(&id) {
        return Err(Error::input(format!("there is a compute `{id}` already")));
    }
    let group = system.group(&group)?;
    let compute = define(system, &id, group, words)?;
    system.groups_of_computes.insert(id.clone(), group);
    system.computes.insert(id, compute);
    Ok(())
}

pub fn uncompute(system: &mut System, words: &mut Words) -> Result<()> {
    let id = words.word("the compute's id")?;
    system.compute(&id)?;
    system.computes.remove(&id);
    system.groups_of_computes.remove(&id);
    system.roll_mut().into_iter().for_each(|roll| drop(roll.columns.remove(&id)));
    Ok(())
}

const PARTS: [Category; 6] = [
    Category::Pair,
    Category::Bonded(BondedKind::Bond),
    Category::Bonded(BondedKind::Angle),
    Category::Kspace,
    Category::Bonded(BondedKind::Dihedral),
    Category::Bonded(BondedKind::Improper),
];

/// The interactions that the keywords name, which are all without any, and whether `ke` is among them.
fn parts(words: &mut Words, more: &[&'static str]) -> Result<(Vec<Category>, bool)> {
    let known = [&["pair", "bond", "angle", "kspace", "dihedral", "improper", "fix"], more].concat();
    let given = std::iter::from_fn(|| words.keyword(&known).transpose()).collect::<Result<Vec<_>>>()?;
    let has = |word: &str| given.is_empty() || given.contains(&word);
    let chosen = PARTS.into_iter().zip(&known).filter(|(_, word)| has(word) || has("virial"));
    Ok((chosen.map(|(part, _)| part).collect(), has("ke")))
}

/// A column with a `value` for each atom of the group, by its place in the roll, and 0 for the others.
fn column(system: &System, group: Group, value: impl Fn(usize) -> f64) -> Result<Vec<f64>> {
    let atoms = system.roll()?.atoms.iter().enumerate();
    Ok(atoms.map(|(place, atom)| if group.has(atom) { value(place) } else { 0.0 }).collect())
}

impl System {
    pub(super) fn values_of(&mut self, id: &str) -> Result<Rc<Values>> {
        if !self.engine.values.contains_key(id) {
            let values = self.nested(|system| system.compute(id)?.values(system))?;
            self.engine.values.insert(id.into(), values.into());
        }
        Ok(self.engine.values[id].clone())
    }

    pub(super) fn columns_of(&mut self, id: &str) -> Result<Rc<Vec<Vec<f64>>>> {
        if !self.engine.columns.contains_key(id) {
            let columns = self.compute(id)?.columns(self)?;
            self.engine.columns.insert(id.into(), columns.into());
        }
        Ok(self.engine.columns[id].clone())
    }

    pub(super) fn thermometer(&self, id: &str) -> Result<Temperature> {
        self.compute(id)?
            .as_temperature()
            .ok_or_else(|| Error::input(format!("the compute `{id}` gives no temperature")))
    }
}
