//! A geometry with the classes and masses of its atoms, to which the terms are assigned.
//!
//! A rank assigns the terms that start at its own atoms, and knows the other ranks' atoms only within [`REACH`] bonds
//! of them. Each loop over its atoms ends with [`Structure::agree`], so that all ranks go on or fail together.

use super::geometry::XyzFrame;
use super::keywords::Keywords;
use super::record::{KeywordLine, LineValues};
use super::table::{ParameterTable, reversed};
use super::text::words;
use super::unsupported::{self, Affected};
use super::vocabulary::{NONBONDED_TERMS, OTHER_TERMS, VALENCE_TERMS};
use super::{coincidence, masses};
use crate::comm::ListsByKey;
use crate::domain::Cell;
use crate::error::{Error, Result};
use crate::forcefield::amoeba::graph::BondGraph;
use crate::forcefield::amoeba::{AtomIndex, AtomShare};
use std::cell::RefCell;
use std::collections::{BTreeMap, HashSet};

/// The mass of a hydrogen in g/mol under `heavy-hydrogen`, if that keyword gives none.
const HEAVY_HYDROGEN: f64 = 4.0;
/// The most bonds between a term's first atom and one that decides its record: the far side of a ring of five.
const REACH: usize = 3;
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
    graph: BondGraph<'a>,
    /// The other ranks' atoms within reach, in ascending order, and their names.
    halo: Vec<AtomIndex>,
    halo_names: ListsByKey<u8>,
    /// These lists have an entry for each of the [`Self::known_atoms`].
    types: Vec<u32>,
    classes: Vec<u32>,
    atomic_numbers: Vec<u8>,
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
        let (share, graph) = (&geometry.share, BondGraph::new(&geometry.share, &geometry.neighbors, REACH));
        let halo_types = share.fetch(graph.halo.keys(), |place| [geometry.types[place]]);
        let mut system = Self {
            geometry,
            keywords,
            cell,
            halo: graph.halo.keys().collect(),
            halo_names: share.fetch(graph.halo.keys(), |place| geometry.names[place].bytes()),
            graph,
            types: [&geometry.types[..], &halo_types.values].concat(),
            classes: Vec::new(),
            atomic_numbers: Vec::new(),
            masses: Vec::new(),
            warnings,
            terms_off,
            present: HashSet::new(),
        };
        system.note_present(KeyedBy::Type);
        system.define_atoms()?;
        system.note_present(KeyedBy::Class);
        unsupported::refusal(&system, Affected::Energy).map_or(Ok(()), Err)?;
        coincidence::refuse(&system).map(|()| system)
    }

    fn note_present(&mut self, keyed_by: KeyedBy) {
        let here: HashSet<_> = if keyed_by == KeyedBy::Type { &self.types } else { &self.classes }.iter().collect();
        let all = self.share().comm.concatenated(&Vec::from_iter(here.into_iter().copied()));
        self.present.extend(all.into_iter().map(|number| (keyed_by, number)));
    }

    fn define_atoms(&mut self) -> Result<()> {
        let (atom_records, types) = self.atom_and_type_records("atom");
        let table = ParameterTable::new(types, reversed, definition)?;
        let define = |atom: AtomIndex| {
            let kind = self.atom_type(atom);
            let &(class, atomic_number, mass) = table.last([kind])?.ok_or_else(|| self.missing("atom", &[atom]))?;
            Ok((class.unwrap_or(kind), atomic_number, mass))
        };
        let mut defined: (Vec<_>, Vec<_>, Vec<_>) = self.agree(self.atoms().map(define).collect())?;
        defined.extend(self.halo.iter().map(|&atom| define(atom).expect("its owner has found the record")));
        (self.classes, self.atomic_numbers, self.masses) = defined;
        if let Some(record) = self.keywords.last("heavy-hydrogen") {
            let mut values = record.single()?;
            let target = values.has_number().then(|| values.positive("a mass")).transpose()?;
            self.masses = masses::repartitioned(self, target.unwrap_or(HEAVY_HYDROGEN));
        }
        for record in atom_records {
            let mut values = record.values();
            let (atom, (class, atomic_number, mass)) = (values.atom(self.share().total)?, definition(&mut values)?);
            if let Some(slot) = self.find_slot(atom) {
                (self.atomic_numbers[slot], self.masses[slot]) = (atomic_number, mass);
                self.classes[slot] = class.unwrap_or(self.classes[slot]);
            }
        }
        Ok(())
    }

    /// Gives all ranks the warnings and the first error of a loop over their atoms. Every rank calls this.
    pub fn agree<T>(&self, result: Result<T>) -> Result<T> {
        let comm = &self.share().comm;
        comm.all_gather(self.warnings.take()).into_iter().flatten().for_each(|warning| self.warn(warning));
        comm.first_mistake(result)
    }

    /// Collects what `term` makes of each of this rank's `chains` of atoms, if anything. Every rank calls this.
    pub fn terms<C, T>(
        &self,
        chains: impl Iterator<Item = C>,
        mut term: impl FnMut(C) -> Result<Option<T>>,
    ) -> Result<Vec<T>> {
        self.agree(chains.filter_map(|chain| term(chain).transpose()).collect())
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

    pub fn share(&self) -> &'a AtomShare {
        &self.geometry.share
    }

    /// This rank's own atoms.
    pub fn atoms(&self) -> std::ops::Range<AtomIndex> {
        self.share().atoms()
    }

    /// This rank's own atoms, and then the others within reach.
    pub fn known_atoms(&self) -> impl Iterator<Item = AtomIndex> {
        self.atoms().chain(self.halo.iter().copied())
    }

    fn find_slot(&self, atom: AtomIndex) -> Option<usize> {
        self.share().place(atom).or_else(|| Some(self.geometry.types.len() + self.halo.binary_search(&atom).ok()?))
    }

    /// The place of an atom among the [`Self::known_atoms`].
    pub fn slot(&self, atom: AtomIndex) -> usize {
        self.find_slot(atom).expect("the atom is within reach")
    }

    pub fn atom_type(&self, atom: AtomIndex) -> u32 {
        self.types[self.slot(atom)]
    }

    pub fn atomic_number(&self, atom: AtomIndex) -> u8 {
        self.atomic_numbers[self.slot(atom)]
    }

    pub fn classes<const N: usize>(&self, atoms: [AtomIndex; N]) -> [u32; N] {
        atoms.map(|atom| self.classes[self.slot(atom)])
    }

    pub fn neighbors(&self, atom: AtomIndex) -> &[AtomIndex] {
        self.graph.neighbors(atom)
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

    /// The angles whose apex this rank owns, with the lower end first and the apex in the middle.
    pub fn angles(&self) -> impl Iterator<Item = [AtomIndex; 3]> {
        self.atoms().flat_map(|b| {
            let ends = self.neighbors(b);
            ends.iter().enumerate().flat_map(move |(index, &a)| ends[index + 1..].iter().map(move |&c| [a, b, c]))
        })
    }

    /// An atom's number, name, type and class.
    pub fn label(&self, atom: AtomIndex) -> String {
        let class = self.classes.get(self.slot(atom)).map(|class| format!(", class {class}")).unwrap_or_default();
        let name = self.share().place(atom).map(|place| self.geometry.names[place].as_bytes());
        let name = String::from_utf8_lossy(name.unwrap_or(self.halo_names.of(atom)));
        format!("{} ({name}, type {}{class})", atom + 1, self.atom_type(atom))
    }

    pub fn describe(&self, atoms: &[AtomIndex]) -> String {
        let noun = if atoms.len() == 1 { "atom" } else { "atoms" };
        format!("{noun} {}", atoms.iter().map(|&atom| self.label(atom)).collect::<Vec<_>>().join(", "))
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
    /// the same, the warning names the first atom of each type. Every rank calls this.
    pub fn warn_of_unassigned(&self, word: &str, atoms: &[AtomIndex]) {
        let (mut here, mut by_type) = (BTreeMap::new(), BTreeMap::new());
        for &atom in atoms {
            here.entry(self.atom_type(atom)).or_insert_with(|| (self.describe(&[atom]), 0)).1 += 1;
        }
        for (kind, (first, count)) in self.share().comm.all_gather(here).into_iter().flatten() {
            by_type.entry(kind).or_insert((first, 0)).1 += count;
        }
        let describe = |(first, count): &(String, usize)| match count {
            1 => first.clone(),
            count => format!("{first} and {} more of its type", count - 1),
        };
        let mut named: Vec<_> = by_type.values().take(MOST_NAMED).map(describe).collect();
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
