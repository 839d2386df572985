//! The attributes of an atom that formulas can name.

use crate::particles::{Atom, HostAtoms};

pub type Attribute = fn(&HostAtoms, &Atom) -> f64;

const ATTRIBUTES: &[(&str, Attribute)] = &[
    ("id", |_, atom| atom.id as f64),
    ("mass", HostAtoms::mass),
    ("type", |_, atom| f64::from(atom.kind + 1)),
    ("mol", |_, atom| atom.molecule as f64),
    ("radius", |_, atom| 0.5 * atom.diameter),
    ("q", |_, atom| atom.charge),
    ("x", |_, atom| atom.position[0]),
    ("y", |_, atom| atom.position[1]),
    ("z", |_, atom| atom.position[2]),
    ("vx", |_, atom| atom.velocity[0]),
    ("vy", |_, atom| atom.velocity[1]),
    ("vz", |_, atom| atom.velocity[2]),
    ("fx", |_, atom| atom.force[0]),
    ("fy", |_, atom| atom.force[1]),
    ("fz", |_, atom| atom.force[2]),
];

pub fn find(name: &str) -> Option<Attribute> {
    ATTRIBUTES.iter().find(|(known, _)| *known == name).map(|(_, attribute)| *attribute)
}

pub fn names() -> impl Iterator<Item = &'static str> {
    ATTRIBUTES.iter().map(|(name, _)| *name)
}
