//! Reads the types of atoms, bonds and so on by number or by label, and carries out `labelmap`.

use crate::error::{Result, require};
use crate::lammps::System;
use crate::lammps::language::words::{Words, span};
use crate::particles::TypeFamily;
use std::collections::BTreeMap;
use std::ops::Range;

/// The type that each label stands for, counting from 0, for each [`TypeFamily`].
#[derive(Clone, Default)]
pub struct TypeLabels(pub [BTreeMap<String, usize>; TypeFamily::COUNT]);

impl TypeLabels {
    /// Reads a label, or a number from 1 to `types`. The result counts from 0.
    pub fn read_type(&self, family: TypeFamily, words: &mut Words, types: usize) -> Result<usize> {
        let number = |word: &str| word.parse::<usize>().ok()?.checked_sub(1).filter(|&kind| kind < types);
        let (what, wanted) = (format!("the {} type", family.name()), format!("from 1 to {types}, or a label"));
        words.defined(&what, &wanted, |word| number(word).or(self.0[family.index()].get(word).copied()))
    }
}

impl System {
    pub(super) fn read_type(&self, family: TypeFamily, words: &mut Words) -> Result<usize> {
        self.setup.labels.read_type(family, words, self.atoms.host()?.type_count(family))
    }

    /// Reads a type, or a range of types such as `2*4`. The result counts from 0.
    pub(in crate::lammps) fn read_types(&self, family: TypeFamily, words: &mut Words) -> Result<Range<usize>> {
        let count = self.atoms.host()?.type_count(family);
        let labels = &self.setup.labels.0[family.index()];
        if !words.peek().is_some_and(|word| word.contains('*') && !labels.contains_key(word)) {
            return self.read_type(family, words).map(|kind| kind..kind + 1);
        }
        let (what, wanted) = (format!("the {} types", family.name()), format!("within 1*{count}"));
        let numbers = words.defined(&what, &wanted, |word| span(word, 1..=count as u64))?;
        Ok(*numbers.start() as usize - 1..*numbers.end() as usize)
    }
}

pub fn labelmap(system: &mut System, words: &mut Words) -> Result<()> {
    if words.take("clear") {
        system.setup.labels = TypeLabels::default();
        return Ok(());
    }
    let families = Vec::from_iter(TypeFamily::all().map(|family| (family.name(), family)));
    let family = words.choice("the family", &families)?;
    while words.peek().is_some() {
        let (kind, label) = (system.read_type(family, words)?, words.word("the label")?);
        let labels = &mut system.setup.labels.0[family.index()];
        labels.retain(|_, labelled| *labelled != kind);
        let is_taken = labels.contains_key(&label) || label.starts_with(|c: char| c.is_ascii_digit() || c == '*');
        require(!is_taken, format_args!("the label `{label:.60}` is in use, or starts with a digit or `*`"))?;
        labels.insert(label, kind);
    }
    Ok(())
}
