//! The table of angle styles. The apex of an angle is its member 1.

mod harmonic;

pub const STYLES: &[super::bonded::BondedStyle] = &[harmonic::STYLE];
