//! The records of one keyword, by their types or classes.

use super::keywords::Keywords;
use super::record::{KeywordLine, Layer, LineValues};
use crate::error::Result;
use std::collections::HashMap;

pub struct ParameterTable<'a, const N: usize, T> {
    entries: HashMap<[u32; N], Vec<TableEntry<'a, N, T>>>,
    /// The other order in which a record matches.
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
            let classes = values.several(LineValues::class)?;
            let entry = TableEntry { classes, record, value: parse(&mut values) };
            let rivals = entries.entry(classes.min(mirror(classes))).or_default();
            if record.layer != Layer::Parameters {
                entry.value()?;
                rivals.clear();
            }
            rivals.push(entry);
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
