//! The records of one keyword, by their types or classes.

use super::keywords::Keywords;
use super::record::{KeywordLine, Layer, LineValues};
use super::structure::Structure;
use crate::error::{Error, Result};
use crate::forcefield::amoeba::AtomIndex;
use std::collections::HashMap;

const LARGEST_RING: usize = 5;

pub struct ParameterTable<'a, const N: usize, T> {
    entries: HashMap<[u32; N], Vec<TableEntry<'a, N, T>>>,
    /// Gives the other order of classes that a record also matches, which is usually the reverse.
    mirror: fn([u32; N]) -> [u32; N],
}

pub struct TableEntry<'a, const N: usize, T> {
    pub classes: [u32; N],
    pub record: &'a KeywordLine,
    /// A fault in a parameter file matters only if the record is needed.
    value: Result<T>,
}

impl<const N: usize, T> TableEntry<'_, N, T> {
    pub fn value(&self) -> Result<&T> {
        self.value.as_ref().map_err(Clone::clone)
    }
}

pub fn reversed<const N: usize, T>(mut chain: [T; N]) -> [T; N] {
    chain.reverse();
    chain
}

impl<'a, const N: usize, T> ParameterTable<'a, N, T> {
    /// Reads the records of a keyword that match a chain in either direction. `parse` reads what follows the classes.
    pub fn read(keywords: &'a Keywords, word: &str, parse: impl Fn(&mut LineValues) -> Result<T>) -> Result<Self> {
        Self::new(keywords.all(word), reversed, parse)
    }

    pub fn new(
        records: impl IntoIterator<Item = &'a KeywordLine>,
        mirror: fn([u32; N]) -> [u32; N],
        parse: impl Fn(&mut LineValues) -> Result<T>,
    ) -> Result<Self> {
        let mut entries: HashMap<_, Vec<_>> = HashMap::new();
        for record in records {
            if record.is_for_one_atom() {
                return Err(record.error("is not supported for single atoms; give them a type and class of their own"));
            }
            let mut values = record.values();
            let classes = values.array(LineValues::class)?;
            let entry = TableEntry { classes, record, value: parse(&mut values) };
            let same_classes = entries.entry(classes.min(mirror(classes))).or_default();
            if record.layer != Layer::Parameters {
                entry.value()?;
                same_classes.clear();
            }
            same_classes.push(entry);
        }
        Ok(Self { entries, mirror })
    }

    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    pub fn classes(&self) -> impl Iterator<Item = [u32; N]> {
        self.entries.keys().copied()
    }

    /// The records for these `classes`: the last one in a key file, or else all those of the parameter files.
    pub fn entries(&self, classes: [u32; N]) -> &[TableEntry<'a, N, T>] {
        self.entries.get(&classes.min((self.mirror)(classes))).map_or(&[], Vec::as_slice)
    }

    /// The first record for these `classes`, which is the one that Tinker takes for a bonded term.
    pub fn first(&self, classes: [u32; N]) -> Result<Option<&T>> {
        self.entries(classes).first().map(TableEntry::value).transpose()
    }

    /// The last record for these `classes`, which is the one that Tinker takes for any other term.
    pub fn last(&self, classes: [u32; N]) -> Result<Option<&T>> {
        self.entries(classes).last().map(TableEntry::value).transpose()
    }
}

/// The records of a keyword such as `bond`, with those such as `bond5` that replace them in small rings.
pub struct RingTables<'a, const N: usize, T> {
    system: &'a Structure<'a>,
    word: &'static str,
    ordinary: ParameterTable<'a, N, T>,
    /// The ring sizes that have records, each with its table.
    rings: Vec<(usize, ParameterTable<'a, N, T>)>,
    has_all_sizes: bool,
}

impl<'a, const N: usize, T> RingTables<'a, N, T> {
    pub fn read(system: &'a Structure, word: &'static str, parse: fn(&mut LineValues) -> Result<T>) -> Result<Self> {
        let table = |size| Ok((size, ParameterTable::read(system.keywords, &format!("{word}{size}"), parse)?));
        let mut rings = (N.max(3)..=LARGEST_RING).map(table).collect::<Result<Vec<_>>>()?;
        let has_all_sizes = rings.iter().all(|(_, table)| !table.is_empty());
        rings.retain(|(_, table)| !table.is_empty());
        Ok(Self { system, word, ordinary: ParameterTable::read(system.keywords, word, parse)?, rings, has_all_sizes })
    }

    /// Runs `search` on the table that applies to a `chain` of atoms: that of its smallest ring, or the ordinary one.
    ///
    /// Tinker's manual has a ring's records apply as soon as there are any, but the program uses them only if there
    /// are some for every size. We follow the program, but take a ring's record where there is no ordinary one.
    pub fn find<V>(
        &self,
        chain: [AtomIndex; N],
        search: impl Fn(&ParameterTable<N, T>) -> Result<Option<V>>,
    ) -> Result<Option<V>> {
        let Some((size, table)) = self.ring(chain) else { return search(&self.ordinary) };
        let of_ring = search(table)?;
        if self.has_all_sizes {
            return Ok(of_ring);
        }
        let ordinary = search(&self.ordinary)?;
        if ordinary.is_some() && of_ring.is_some() {
            let word = self.word;
            self.system.warn(format!(
                "as in Tinker, `{word}{size}` records yield to `{word}` records unless there are some for every size \
                 of ring up to {LARGEST_RING}"
            ));
        }
        Ok(ordinary.or(of_ring))
    }

    /// The error for a chain that has no record.
    pub fn missing(&self, chain: [AtomIndex; N]) -> Error {
        let size = self.ring(chain).map(|(size, _)| size.to_string()).unwrap_or_default();
        self.system.missing(&format!("{}{size}", self.word), &chain)
    }

    fn ring(&self, chain: [AtomIndex; N]) -> Option<&(usize, ParameterTable<'a, N, T>)> {
        self.rings.first()?;
        let smallest = (N.max(3)..=LARGEST_RING).find(|&size| closes_ring(self.system, &mut chain.to_vec(), size))?;
        self.rings.iter().find(|(size, _)| *size == smallest)
    }
}

/// Whether a `path` along bonds goes on to a ring of this size.
fn closes_ring(system: &Structure, path: &mut Vec<AtomIndex>, size: usize) -> bool {
    let ahead = system.neighbors(path[path.len() - 1]);
    if path.len() == size {
        return ahead.contains(&path[0]);
    }
    ahead.iter().any(|next| {
        let is_new = !path.contains(next);
        path.push(*next);
        let is_closed = is_new && closes_ring(system, path, size);
        path.pop();
        is_closed
    })
}
