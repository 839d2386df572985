//! Types by number or by name, and `labelmap`.

use crate::error::{Error, Result};
use crate::lammps::System;
use crate::lammps::language::words::{Words, span};
use std::collections::BTreeMap;
use std::ops::Range;

/// A `family` is a place in this list.
const FAMILIES: [&str; 3] = ["atom", "bond", "angle"];

/// By family, the type that each name stands for, from 0.
#[derive(Clone, Default)]
pub struct Labels(pub [BTreeMap<String, usize>; 3]);

impl Labels {
    /// One of so many `types`, from 0.
    pub fn kind(&self, family: usize, words: &mut Words, types: usize) -> Result<usize> {
        let number = |word: &str| word.parse::<usize>().ok()?.checked_sub(1).filter(|&kind| kind < types);
        let (what, wanted) = (format!("the {} type", FAMILIES[family]), format!("from 1 to {types}, or a label"));
        words.parsed(&what, &wanted, |word| number(word).or(self.0[family].get(word).copied()))
    }
}

impl System {
    pub(in crate::lammps) fn type_count(&self, family: usize) -> Result<usize> {
        let roll = self.roll()?;
        Ok([roll.types(), roll.bond_types, roll.angle_types][family])
    }

    pub(super) fn kind(&self, family: usize, words: &mut Words) -> Result<usize> {
        self.labels.kind(family, words, self.type_count(family)?)
    }

    /// A type, or a range with `*`.
    pub(in crate::lammps) fn types(&self, family: usize, words: &mut Words) -> Result<Range<usize>> {
        let count = self.type_count(family)?;
        if !words.peek().is_some_and(|word| word.contains('*') && !self.labels.0[family].contains_key(word)) {
            return self.kind(family, words).map(|kind| kind..kind + 1);
        }
        let (what, wanted) = (format!("the {} types", FAMILIES[family]), format!("within 1*{count}"));
        let numbers = words.parsed(&what, &wanted, |word| span(word, 1..=count as u64))?;
        Ok(*numbers.start() as usize - 1..*numbers.end() as usize)
    }
}

pub fn labelmap(system: &mut System, words: &mut Words) -> Result<()> {
    if words.take("clear") {
        system.labels = Labels::default();
        return Ok(());
    }
    let family = words.choice("the family", &[("atom", 0), ("bond", 1), ("angle", 2)])?;
    while words.peek().is_some() {
        let (kind, label) = (system.kind(family, words)?, words.word("the label")?);
        let labels = &mut system.labels.0[family];
        labels.retain(|_, own| *own != kind);
        if label.starts_with(|letter: char| letter.is_ascii_digit() || letter == '*') || labels.contains_key(&label) {
            return Err(Error::input(format!("the label `{label:.60}` is in use, or starts with a digit or `*`")));
        }
        labels.insert(label, kind);
    }
    Ok(())
}
