//! Families of terms: who has them, and the tables of their constants.

use super::Index;
use crate::math::Precision;
use crate::particles::Roll;
use crate::particles::interactions::Interactions;
use crate::particles::registry::Table;
use crate::particles::topology::Terms;
use std::collections::HashMap;
use std::ops::Range;

/// The terms of one family as they are collected. Terms with equal constants have one type, which is the same on all
/// ranks, since each goes through the whole model.
pub struct Collector {
    terms: Terms,
    own: Range<Index>,
    types: HashMap<Vec<u64>, u32>,
    constants: Vec<f64>,
}

/// The atoms that are at home on this rank.
pub fn at_home(roll: &Roll) -> Range<Index> {
    let first = roll.atoms.first().map_or(0, |atom| atom.id - 1) as Index;
    first..first + roll.atoms.len() as Index
}

impl Collector {
    pub fn new(roll: &Roll, name: &'static str, members: usize) -> Self {
        Self {
            terms: Terms { members, name, records: Vec::new() },
            own: at_home(roll),
            types: HashMap::new(),
            constants: Vec::new(),
        }
    }

    /// Gives a term with these `members` to its `holders`.
    pub fn add(&mut self, holders: &[Index], members: &[Index], constants: &[f64]) {
        let key: &[u64] = bytemuck::cast_slice(constants);
        let kind = self.types.get(key).copied().unwrap_or_else(|| {
            self.constants.extend(constants);
            self.types.insert(key.into(), self.types.len() as u32);
            self.types.len() as u32 - 1
        });
        for holder in holders.iter().filter(|holder| self.own.contains(holder)) {
            let mut parts = [holder + 1, kind].into_iter().chain(members.iter().map(|member| member + 1));
            self.terms.records.push(std::array::from_fn(|_| parts.next().unwrap_or(0)));
        }
    }

    /// The number of the family and the table of its types, unless it has no terms.
    pub fn finish(self, interactions: &mut Interactions) -> Option<(usize, Table)> {
        let width = self.constants.len().checked_div(self.types.len())?;
        let families = &mut interactions.bonding.get_or_insert_default().families;
        families.push(self.terms);
        Some((families.len() - 1, interactions.registry.constant_of_width(Precision::F64, width, &self.constants)))
    }
}
