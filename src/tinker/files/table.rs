//! The records of one keyword, by their types or classes.

use super::keywords::Keywords;
use super::record::{Layer, Record, Values};
use crate::error::Result;
use std::collections::HashMap;

pub struct Table<'a, const N: usize, T> {
    entries: HashMap<[u32; N], Vec<Entry<'a, N, T>>>,
    /// The other order in which a record matches.
    mirror: fn([u32; N]) -> [u32; N],
}

pub struct Entry<'a, const N: usize, T> {
    pub classes: [u32; N],
    pub record: &'a Record,
    /// A fault in a parameter file matters only if the record is needed.
    value: Result<T>,
}

impl<const N: usize, T> Entry<'_, N, T> {
    pub fn value(&self) -> Result<&T> {
        self.value.as_ref().map_err(Clone::clone)
    }
}

pub fn reversed<const N: usize, T>(mut chain: [T; N]) -> [T; N] {
    chain.reverse();
    chain
}

impl<'a, const N: usize, T> Table<'a, N, T> {
    /// Records that match in either direction. `parse` reads what follows the classes.
    pub fn read(keywords: &'a Keywords, word: &str, parse: impl Fn(&mut Values) -> Result<T>) -> Result<Self> {
        Self::new(keywords.all(word), reversed, parse)
    }

    pub fn new(
        records: impl IntoIterator<Item = &'a Record>,
        mirror: fn([u32; N]) -> [u32; N],
        parse: impl Fn(&mut Values) -> Result<T>,
    ) -> Result<Self> {
        let mut entries: HashMap<_, Vec<_>> = HashMap::new();
        for record in records {
            if record.is_for_one_atom() {
                return Err(record.error("is not supported for single atoms; give them a type and class of their own"));
            }
            let mut values = record.values();
            let classes = values.several(Values::class)?;
            let entry = Entry { classes, record, value: parse(&mut values) };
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

    /// The last that a key file has, or else all of the parameter file.
    pub fn entries(&self, classes: [u32; N]) -> &[Entry<'a, N, T>] {
        self.entries.get(&classes.min((self.mirror)(classes))).map_or(&[], Vec::as_slice)
    }

    /// Of two bonded records in a parameter file, Tinker takes the first.
    pub fn first(&self, classes: [u32; N]) -> Result<Option<&T>> {
        self.entries(classes).first().map(Entry::value).transpose()
    }

    /// Of two others, it takes the last.
    pub fn last(&self, classes: [u32; N]) -> Result<Option<&T>> {
        self.entries(classes).last().map(Entry::value).transpose()
    }
}
