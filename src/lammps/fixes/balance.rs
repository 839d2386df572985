//! `fix balance`, which is passed over: the cuts follow the measured load in any case.

use super::Style;
use crate::error::Result;
use crate::lammps::System;
use crate::lammps::language::words::Words;
use crate::particles::Group;
use std::rc::Rc;

struct Balance;

pub fn define(system: &mut System, _: &str, _: Group, words: &mut Words) -> Result<Rc<dyn Style>> {
    system.passed_over.insert("fix balance".into());
    words.rest();
    Ok(Rc::new(Balance))
}

impl Style for Balance {}
