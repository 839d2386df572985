//! The columns of a text dump: their names in LAMMPS, and their values for an atom.

use super::{PrintfKind, PrintfValue};
use crate::particles::{Atom, HostAtoms};

/// A per-atom quantity. The number in a variant is the axis of a vector's component.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum DumpColumn {
    Id,
    Molecule,
    Type,
    Element,
    Mass,
    Charge,
    Diameter,
    Radius,
    Position(usize),
    Scaled(usize),
    Unwrapped(usize),
    ScaledUnwrapped(usize),
    Image(usize),
    Velocity(usize),
    Force(usize),
    /// A compute, fix or variable with this heading, whose values the caller passes with each frame.
    Extra(String),
}

impl DumpColumn {
    /// Every column but [`Self::Extra`].
    pub fn all() -> impl Iterator<Item = Self> {
        use DumpColumn::*;
        let vectors = [Position, Scaled, Unwrapped, ScaledUnwrapped, Image, Velocity, Force];
        let components = vectors.into_iter().flat_map(|vector| (0..3).map(vector));
        [Id, Molecule, Type, Element, Mass, Charge, Diameter, Radius].into_iter().chain(components)
    }

    pub fn named(name: &str) -> Option<Self> {
        Self::all().find(|column| column.name() == name)
    }

    pub fn name(&self) -> &str {
        match *self {
            Self::Id => "id",
            Self::Molecule => "mol",
            Self::Type => "type",
            Self::Element => "element",
            Self::Mass => "mass",
            Self::Charge => "q",
            Self::Diameter => "diameter",
            Self::Radius => "radius",
            Self::Position(axis) => ["x", "y", "z"][axis],
            Self::Scaled(axis) => ["xs", "ys", "zs"][axis],
            Self::Unwrapped(axis) => ["xu", "yu", "zu"][axis],
            Self::ScaledUnwrapped(axis) => ["xsu", "ysu", "zsu"][axis],
            Self::Image(axis) => ["ix", "iy", "iz"][axis],
            Self::Velocity(axis) => ["vx", "vy", "vz"][axis],
            Self::Force(axis) => ["fx", "fy", "fz"][axis],
            Self::Extra(ref name) => name,
        }
    }

    pub fn kind(&self) -> PrintfKind {
        match self {
            Self::Id | Self::Molecule | Self::Type | Self::Image(_) => PrintfKind::Integer,
            Self::Element => PrintfKind::Text,
            _ => PrintfKind::Float,
        }
    }

    /// The value for `atom`, unless the column is an extra one. `elements` has a name for each type.
    pub(super) fn value<'a>(&self, host: &HostAtoms, atom: &Atom, elements: &'a [String]) -> Option<PrintfValue<'a>> {
        let scaled = |axis: usize| host.cell.fractional(atom.position)[axis];
        Some(match *self {
            Self::Id => PrintfValue::Integer(atom.id as i64),
            Self::Molecule => PrintfValue::Integer(atom.molecule),
            Self::Type => PrintfValue::Integer(i64::from(atom.kind) + 1),
            Self::Element => PrintfValue::Text(&elements[atom.kind as usize]),
            Self::Mass => PrintfValue::Float(host.mass(atom)),
            Self::Charge => PrintfValue::Float(atom.charge),
            Self::Diameter => PrintfValue::Float(atom.diameter),
            Self::Radius => PrintfValue::Float(0.5 * atom.diameter),
            Self::Position(axis) => PrintfValue::Float(atom.position[axis]),
            Self::Scaled(axis) => PrintfValue::Float(scaled(axis)),
            Self::Unwrapped(axis) => PrintfValue::Float(host.cell.unwrapped(atom.position, atom.image)[axis]),
            Self::ScaledUnwrapped(axis) => PrintfValue::Float(scaled(axis) + f64::from(atom.image[axis])),
            Self::Image(axis) => PrintfValue::Integer(atom.image[axis].into()),
            Self::Velocity(axis) => PrintfValue::Float(atom.velocity[axis]),
            Self::Force(axis) => PrintfValue::Float(atom.force[axis]),
            Self::Extra(_) => return None,
        })
    }
}
