//! A geometry with the classes and masses of its atoms, to which the terms are assigned.

use super::geometry::XyzFrame;
use super::keywords::Keywords;
use super::record::{KeywordLine, LineValues};
use super::table::{ParameterTable, reversed};
use super::text::words;
use super::unsupported::{self, Affected};
use super::vocabulary::{NONBONDED_TERMS, OTHER_TERMS, VALENCE_TERMS};
use crate::domain::Cell;
use crate::error::{Error, Result};
use crate::forcefield::amoeba::AtomIndex;
use std::cell::RefCell;
use std::collections::HashSet;

/// The mass of a hydrogen in g/mol under `heavy-hydrogen`, if that keyword gives none.
const HEAVY_HYDROGEN: f64 = 4.0;
/// The last digit of a coordinate file, in angstrom. Atoms that agree to this digit coincide.
const RESOLUTION: f64 = 1e-6;
/// The most types that one warning names.
const MOST_NAMED: usize = 10;

/// Whether the first numbers of a record are atom types or atom classes.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum KeyedBy {
    Type,
    Class,
}

pub struct Structure<'a> {
    pub geometry: &'a XyzFrame,
    pub keywords: &'a Keywords,
    pub cell: Option<Cell>,
    pub classes: Vec<u32>,
    pub atomic_numbers: Vec<u8>,
    pub masses: Vec<f64>,
    pub warnings: RefCell<Vec<String>>,
    /// The terms that are switched off, such as `bondterm`.
    terms_off: HashSet<&'static str>,
    /// The types and classes that some atom has.
    present: HashSet<(KeyedBy, u32)>,
}

impl<'a> Structure<'a> {
    pub fn new(geometry: &'a XyzFrame, keywords: &'a Keywords) -> Result<Self> {
        let terms_off = terms_off(keywords)?;
        let (cell, warnings) = (keywords.cell(geometry)?, keywords.warnings().into());
        let (classes, atomic_numbers, masses) = Default::default();
        let present = geometry.types.iter().map(|&kind| (KeyedBy::Type, kind)).collect();
        let mut system =
            Self { geometry, keywords, terms_off, cell, classes, atomic_numbers, masses, warnings, present };
        system.define_atoms()?;
        system.present.extend(system.classes.iter().map(|&class| (KeyedBy::Class, class)));
        unsupported::refusal(&system, Affected::Energy).map_or(Ok(()), Err)?;
        system.refuse_coincidence().map(|()| system)
    }

    fn define_atoms(&mut self) -> Result<()> {
        let (atom_records, types) = self.atom_and_type_records("atom");
        let table = ParameterTable::new(types, reversed, definition)?;
        for (atom, &kind) in (0..).zip(&self.geometry.types) {
            let &(class, atomic_number, mass) = table.last([kind])?.ok_or_else(|| self.missing("atom", &[atom]))?;
            self.classes.push(class.unwrap_or(kind));
            self.atomic_numbers.push(atomic_number);
            self.masses.push(mass);
        }
        if let Some(record) = self.keywords.last("heavy-hydrogen") {
            let mut values = record.single()?;
            let target = values.has_number().then(|| values.positive("a mass")).transpose()?;
            self.repartition(target.unwrap_or(HEAVY_HYDROGEN));
        }
        for record in atom_records {
            let mut values = record.values();
            let atom = values.atom(self.masses.len())? as usize;
            let class;
            (class, self.atomic_numbers[atom], self.masses[atom]) = definition(&mut values)?;
            self.classes[atom] = class.unwrap_or(self.classes[atom]);
        }
        Ok(())
    }

    /// Moves mass to the hydrogens (Feenstra, Hess and Berendsen, J. Comput. Chem. 20, 786, 1999) as Tinker does.
    fn repartition(&mut self, target: f64) {
        let (masses, neighbors) = (&mut self.masses, &self.geometry.neighbors);
        let bonded = |atom: usize| neighbors[atom].iter().map(|&other| other as usize);
        for atom in 0..masses.len() {
            let hydrogens = bonded(atom).filter(|&other| self.atomic_numbers[other] == 1);
            let total = masses[atom] + hydrogens.clone().map(|other| masses[other]).sum::<f64>();
            let share = target.min(total / (hydrogens.clone().count() + 1) as f64);
            for hydrogen in hydrogens {
                masses[atom] -= share - std::mem::replace(&mut masses[hydrogen], share);
            }
        }
        // An atom that is still light, as in a methyl group, takes mass from an atom one or two bonds away.
        for atom in 0..masses.len() {
            let deficit = target - masses[atom];
            let can_give = |&other: &usize| deficit > 0.0 && masses[other] > target + deficit;
            let farther = || bonded(atom).flat_map(bonded).filter(can_give).min();
            if let Some(donor) = bonded(atom).find(can_give).or_else(farther) {
                (masses[donor], masses[atom]) = (masses[donor] - deficit, target);
            }
        }
    }

    fn refuse_coincidence(&self) -> Result<()> {
        let point = |position: [f64; 3]| match self.cell {
            None => position.map(|x| (x / RESOLUTION).round() as i64),
            Some(cell) => {
                let (fractions, steps) = (cell.fractional(position), cell.lengths().map(|l| (l / RESOLUTION).ceil()));
                [0, 1, 2].map(|a| ((fractions[a] * steps[a]).round() as i64).rem_euclid(steps[a].max(1.0) as i64))
            }
        };
        let mut points: Vec<_> = self.geometry.positions.iter().map(|&position| point(position)).zip(0..).collect();
        points.sort_unstable();
        let Some(pair) = points.windows(2).find(|pair| pair[0].0 == pair[1].0) else { return Ok(()) };
        let [first, second] = [pair[0].1, pair[1].1].map(|atom: AtomIndex| self.geometry.positions[atom as usize]);
        let place = if first == second { "the same place" } else { "the same place in the cell" };
        Err(self.error(format!("{} are at {place}, {first:?}", self.describe(&[pair[0].1, pair[1].1]))))
    }

    /// Whether the system has all of the `count` types or classes that a record starts with. The wildcard 0, the
    /// number of a single atom and a malformed number all count as present.
    pub fn may_use(&self, record: &KeywordLine, count: usize, keyed_by: KeyedBy) -> bool {
        let is_absent = |number: u32| number != 0 && !self.present.contains(&(keyed_by, number));
        record.is_for_one_atom() || !words(&record.text).take(count).any(|word| word.parse().is_ok_and(is_absent))
    }

    /// The records of a keyword that the structure [may use](Self::may_use).
    pub fn usable(&self, word: &str, count: usize, keyed_by: KeyedBy) -> impl Iterator<Item = &'a KeywordLine> {
        self.keywords.all(word).iter().filter(move |record| self.may_use(record, count, keyed_by))
    }

    /// The usable records of a keyword for single atoms, and those for atom types.
    pub fn atom_and_type_records(&self, word: &str) -> (Vec<&'a KeywordLine>, Vec<&'a KeywordLine>) {
        self.usable(word, 1, KeyedBy::Type).partition(|record| record.is_for_one_atom())
    }

    pub fn is_on(&self, term: &str) -> bool {
        !self.terms_off.contains(term)
    }

    pub fn atoms(&self) -> std::ops::Range<AtomIndex> {
        0..self.geometry.positions.len() as AtomIndex
    }

    pub fn atom_type(&self, atom: AtomIndex) -> u32 {
        self.geometry.types[atom as usize]
    }

    pub fn classes<const N: usize>(&self, atoms: [AtomIndex; N]) -> [u32; N] {
        atoms.map(|atom| self.classes[atom as usize])
    }

    pub fn neighbors(&self, atom: AtomIndex) -> &'a [AtomIndex] {
        &self.geometry.neighbors[atom as usize]
    }

    pub fn others<const N: usize>(
        &self,
        atom: AtomIndex,
        excluded: [AtomIndex; N],
    ) -> impl Iterator<Item = AtomIndex> + Clone {
        self.neighbors(atom).iter().copied().filter(move |other| !excluded.contains(other))
    }

    /// The two other neighbours of an atom that has three.
    pub fn other_two(&self, atom: AtomIndex, excluded: AtomIndex) -> Option<[AtomIndex; 2]> {
        let mut others = self.others(atom, [excluded]);
        others.next().zip(others.next()).filter(|_| others.next().is_none()).map(Into::into)
    }

    /// Every bond once, with the lower atom first.
    pub fn bonds(&self) -> impl Iterator<Item = [AtomIndex; 2]> {
        self.atoms().flat_map(|a| self.neighbors(a).iter().filter(move |&&b| a < b).map(move |&b| [a, b]))
    }

    /// Every angle once, with the lower end first and the apex in the middle.
    pub fn angles(&self) -> impl Iterator<Item = [AtomIndex; 3]> {
        self.atoms().flat_map(|b| {
            let ends = self.neighbors(b);
            ends.iter().enumerate().flat_map(move |(index, &a)| ends[index + 1..].iter().map(move |&c| [a, b, c]))
        })
    }

    pub fn describe(&self, atoms: &[AtomIndex]) -> String {
        let one = |&atom: &AtomIndex| {
            let class = self.classes.get(atom as usize).map(|class| format!(", class {class}")).unwrap_or_default();
            format!("{} ({}, type {}{class})", atom + 1, self.geometry.names[atom as usize], self.atom_type(atom))
        };
        let noun = if atoms.len() == 1 { "atom" } else { "atoms" };
        format!("{noun} {}", atoms.iter().map(one).collect::<Vec<_>>().join(", "))
    }

    pub fn error(&self, message: String) -> Error {
        Error::input(message).at_place(&self.geometry.origin)
    }

    pub fn missing(&self, word: &str, atoms: &[AtomIndex]) -> Error {
        let source = match &self.keywords.parameters[..] {
            [] => ", and no key file names a parameter file with `parameters`".into(),
            names => format!(" in {} or the key", names.join(", ")),
        };
        self.error(format!("there is no `{word}` record for {}{source}", self.describe(atoms)))
    }

    /// As in Tinker, `atoms` without a record of a nonbonded term have no part in it. Since a mistyped record looks
    /// the same, the warning names the first atom of each type.
    pub fn warn_of_unassigned(&self, word: &str, atoms: &[AtomIndex]) {
        let mut sorted: Vec<_> = atoms.iter().map(|&atom| (self.atom_type(atom), atom)).collect();
        sorted.sort_unstable();
        let by_type: Vec<_> = sorted.chunk_by(|a, b| a.0 == b.0).collect();
        let describe = |alike: &&[(u32, AtomIndex)]| match alike.len() {
            1 => self.describe(&[alike[0].1]),
            count => format!("{} and {} more of its type", self.describe(&[alike[0].1]), count - 1),
        };
        let mut named: Vec<_> = by_type.iter().take(MOST_NAMED).map(describe).collect();
        named.extend((by_type.len() > MOST_NAMED).then(|| format!("{} more types", by_type.len() - MOST_NAMED)));
        if !named.is_empty() {
            self.warn(format!("there is no `{word}` record, so zero is taken, for {}", named.join("; ")));
        }
    }

    /// Adds a warning, unless it has been given before.
    pub fn warn(&self, warning: String) {
        if !self.warnings.borrow().contains(&warning) {
            self.warnings.borrow_mut().push(warning);
        }
    }

    /// Whether there are records of a nonbonded term. Their absence is allowed, but gets a warning, since a file that
    /// was cut short looks the same.
    pub fn has_records(&self, word: &str) -> bool {
        if !self.keywords.has(word) {
            self.warn(format!("there are no `{word}` records, so the energy lacks their term"));
        }
        self.keywords.has(word)
    }
}

/// The class, atomic number and mass in what follows the type of an `atom` record.
fn definition(values: &mut LineValues) -> Result<(Option<u32>, u8, f64)> {
    let record = values.record;
    let class = values.has_number().then(|| values.class()).transpose()?.filter(|&class| class != 0);
    let tail = record.text.splitn(3, '"').nth(2).ok_or_else(|| record.error("lacks a description in double quotes"))?;
    let mut values = record.values_of(tail);
    Ok((class, values.whole("the atomic number", 0..=u8::MAX)?, values.positive("the mass")?))
}

/// Reads switches such as `vdwterm none`. They act in their order, so `bondterm only` and `angleterm` leave two terms.
fn terms_off(keywords: &Keywords) -> Result<HashSet<&'static str>> {
    let terms = || [VALENCE_TERMS, NONBONDED_TERMS, OTHER_TERMS].into_iter().flat_map(|terms| terms.split(' '));
    let mut records: Vec<_> = terms().flat_map(|term| keywords.all(term)).collect();
    records.sort_unstable_by_key(|record| record.order());
    let mut off = HashSet::new();
    for record in records {
        match (record.word, record.option().map(|_| record.choice(&["none", "only"])).transpose()?) {
            ("valenceterm", Some("none")) | ("nonbondterm", Some("only")) => off.extend(VALENCE_TERMS.split(' ')),
            ("valenceterm", Some("only")) | ("nonbondterm", Some("none")) => off.extend(NONBONDED_TERMS.split(' ')),
            (word, Some("none")) => off.extend([word]),
            // Charge flux is part of the electrostatic terms, so `only` does not switch it off.
            (word, Some(_)) => {
                off.extend(terms().filter(|&term| term != "chgflxterm"));
                off.remove(word);
            }
            (word, None) => _ = off.remove(word),
        }
    }
    Ok(off)
}
