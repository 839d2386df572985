//! What formulas can ask of each atom.

use super::System;
use crate::error::Result;
use crate::particles::{Atom, Roll};

pub type Attribute = fn(&Roll, &Atom) -> f64;

const ATTRIBUTES: [(&str, Attribute); 15] = [
    ("id", |_, atom| atom.id as f64),
    ("mass", Roll::mass),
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
    ATTRIBUTES.into_iter().find(|own| own.0 == name).map(|own| own.1)
}

pub fn names() -> impl Iterator<Item = &'static str> {
    ATTRIBUTES.into_iter().map(|own| own.0)
}

impl System {
    pub(super) fn attribute(&mut self, attribute: Attribute) -> Result<Vec<f64>> {
        let roll = self.present()?;
        Ok(roll.atoms.iter().map(|atom| attribute(roll, atom)).collect())
    }
}
