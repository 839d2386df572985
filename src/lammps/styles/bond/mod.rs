//! The table of bond styles.

mod fene;
pub mod harmonic;

pub const STYLES: &[super::bonded::BondedStyle] = &[harmonic::STYLE, fene::STYLE];
