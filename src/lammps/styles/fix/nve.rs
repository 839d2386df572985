//! `fix nve`: velocity Verlet.

use super::{FixStyle, StyleContext, Words};
use crate::error::Result;
use crate::particles::{Fix, Verlet};

pub fn define(context: &mut StyleContext, _: &mut Words) -> Result<Box<dyn FixStyle>> {
    Ok(Box::new(Verlet { group: context.group }))
}

impl FixStyle for Verlet {
    fn on_devices(&self, _: u64) -> Option<Box<dyn Fix>> {
        Some(Box::new(Self { group: self.group }))
    }
}
