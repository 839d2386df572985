//! `fix momentum`: removes the linear or angular momentum of a group at regular steps.

use super::{FixStyle, StyleContext, Words};
use crate::error::Result;
use crate::lammps::language::words::malformed;
use crate::particles::{Fix, Momentum};

pub fn define(context: &mut StyleContext, words: &mut Words) -> Result<Box<dyn FixStyle>> {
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
        return Err(malformed("`linear` or `angular` is missing"));
    }
    Ok(Box::new(Momentum { group: context.group, every, linear: linear.unwrap_or_default(), angular, rescales }))
}

impl FixStyle for Momentum {
    fn on_devices(&self, _: u64) -> Option<Box<dyn Fix>> {
        Some(Box::new(*self))
    }

    fn conserves_energy(&self) -> bool {
        false
    }
}
