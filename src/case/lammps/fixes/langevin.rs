//! `fix langevin`: friction and random forces. Another fix must move the atoms.

use super::{Style, ramp};
use crate::case::lammps::System;
use crate::case::lammps::language::words::Words;
use crate::error::Result;
use crate::particles::{Fix, Group, Langevin};
use std::rc::Rc;

pub fn define(_: &mut System, _: &str, group: Group, words: &mut Words) -> Result<Rc<dyn Style>> {
    let (temperature, seed) = (ramp(words, "temperature", Words::non_negative)?, words.seed()?.into());
    while let Some(keyword) = words.keyword(&["zero", "tally", "omega", "angmom", "gjf"])? {
        words.only(keyword, false)?;
    }
    Ok(Rc::new(Langevin { group, temperature, seed }))
}

impl Style for Langevin {
    fn mover(&self) -> Option<Box<dyn Fix>> {
        Some(Box::new(Self { group: self.group, temperature: self.temperature, seed: self.seed }))
    }
}
