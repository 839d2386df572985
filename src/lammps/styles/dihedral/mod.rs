//! The table of dihedral styles. As in LAMMPS, the dihedral angle is 180 degrees in the trans conformation.

pub const STYLES: &[super::bonded::BondedStyle] = &[];
