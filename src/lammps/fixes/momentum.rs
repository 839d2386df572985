//! `fix momentum`: stops the drift or the rotation of a group, every so many steps.

use super::Style;
use crate::error::{Error, Result};
use crate::lammps::System;
use crate::lammps::language::words::Words;
use crate::particles::{Fix, Group, Momentum};
use std::rc::Rc;

pub fn define(_: &mut System, _: &str, group: Group, words: &mut Words) -> Result<Rc<dyn Style>> {
    let every = words.whole("the interval", 1)?;
    let (mut linear, mut angular, mut rescales) = (None, false, false);
    while let Some(keyword) = words.keyword(&["linear", "angular", "rescale"])? {
        match keyword {
            "linear" => linear = Some(words.three(|words| Ok(words.integer("the flag of an axis", 0..=1)? == 1))?),
            "angular" => angular = true,
            _ => rescales = true,
        }
    }
    if linear.is_none() && !angular {
        return Err(Error::input("`linear` or `angular` is missing"));
    }
    Ok(Rc::new(Momentum { group, every, linear: linear.unwrap_or_default(), angular, rescales }))
}

impl Style for Momentum {
    fn mover(&self, _: u64) -> Option<Box<dyn Fix>> {
        Some(Box::new(*self))
    }

    fn conserves_energy(&self) -> bool {
        false
    }
}
