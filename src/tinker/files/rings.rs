//! The records that stand in for the ordinary ones in rings of three to five atoms.

use super::record::LineValues;
use super::structure::Structure;
use super::table::ParameterTable;
use crate::error::{Error, Result};
use crate::forcefield::amoeba::AtomIndex;

const LARGEST_RING: usize = 5;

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
    /// are some for every size. We follow the program. Where it would stop for want of an ordinary record, we take the
    /// ring's.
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
                "as in Tinker, `{word}{size}` records yield to `{word}` records unless there are some for every size of \
                 ring up to {LARGEST_RING}"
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
