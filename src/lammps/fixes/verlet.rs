//! `fix nve`: velocity Verlet.

use super::Style;
use crate::error::Result;
use crate::lammps::System;
use crate::lammps::language::words::Words;
use crate::particles::{Fix, Group, Verlet};
use std::rc::Rc;

pub fn define(_: &mut System, _: &str, group: Group, _: &mut Words) -> Result<Rc<dyn Style>> {
    Ok(Rc::new(Verlet { group }))
}

impl Style for Verlet {
    fn mover(&self, _: u64) -> Option<Box<dyn Fix>> {
        Some(Box::new(Self { group: self.group }))
    }
}
