//! The table of dihedral styles. As in LAMMPS, the dihedral angle is 180 degrees in the trans conformation.

mod opls;

pub const STYLES: &[super::bonded::BondedStyle] = &[opls::STYLE];
