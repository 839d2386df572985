//! `fix langevin`: friction and random forces. Another fix must move the atoms.

use super::{FixStyle, StyleContext, Words, ramp};
use crate::error::Result;
use crate::particles::{Fix, Langevin};

pub fn define(context: &mut StyleContext, words: &mut Words) -> Result<Box<dyn FixStyle>> {
    let (temperature, mut seed) = (ramp(words, "temperature", Words::non_negative)?, words.seed()?.into());
    while let Some(keyword) = words.keyword(&["zero", "tally", "omega", "angmom", "gjf"])? {
        words.only(keyword, false)?;
    }
    // Two baths with one seed would give an atom that is in both the same force twice. No script has seeds this large.
    while context.setup().fixes.iter().any(|other| other.id != context.id && other.style.seed() == Some(seed)) {
        seed += 1 << u32::BITS;
    }
    Ok(Box::new(Langevin { group: context.group, temperature, seed, step_offset: 0 }))
}

impl FixStyle for Langevin {
    fn on_devices(&self, noise_offset: u64) -> Option<Box<dyn Fix>> {
        Some(Box::new(Langevin { step_offset: noise_offset, ..*self }))
    }

    fn seed(&self) -> Option<u64> {
        Some(self.seed)
    }

    fn conserves_energy(&self) -> bool {
        false
    }
}
