//! The columns of a text dump: their names in LAMMPS, and their values for an atom.

use super::{Kind, Value};
use crate::particles::{Atom, Roll};

/// A per-atom quantity. The number in a variant is the axis of a vector's component.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Column {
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

impl Column {
    /// Every column but [`Self::Extra`].
    pub fn all() -> impl Iterator<Item = Self> {
        use Column::*;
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

    pub fn kind(&self) -> Kind {
        match self {
            Self::Id | Self::Molecule | Self::Type | Self::Image(_) => Kind::Integer,
            Self::Element => Kind::Text,
            _ => Kind::Float,
        }
    }

    /// The value for `atom`. `elements` has a name for each type, and `extra` gives the value of an extra column.
    pub(super) fn value<'a>(
        &self,
        roll: &Roll,
        atom: &Atom,
        elements: &'a [String],
        extra: impl FnOnce() -> f64,
    ) -> Value<'a> {
        let scaled = |axis: usize| roll.cell.fractional(atom.position)[axis];
        match *self {
            Self::Id => Value::Integer(atom.id as i64),
            Self::Molecule => Value::Integer(atom.molecule),
            Self::Type => Value::Integer(i64::from(atom.kind) + 1),
            Self::Element => Value::Text(&elements[atom.kind as usize]),
            Self::Mass => Value::Float(roll.mass(atom)),
            Self::Charge => Value::Float(atom.charge),
            Self::Diameter => Value::Float(atom.diameter),
            Self::Radius => Value::Float(0.5 * atom.diameter),
            Self::Position(axis) => Value::Float(atom.position[axis]),
            Self::Scaled(axis) => Value::Float(scaled(axis)),
            Self::Unwrapped(axis) => Value::Float(roll.cell.unwrapped(atom.position, atom.image)[axis]),
            Self::ScaledUnwrapped(axis) => Value::Float(scaled(axis) + f64::from(atom.image[axis])),
            Self::Image(axis) => Value::Integer(atom.image[axis].into()),
            Self::Velocity(axis) => Value::Float(atom.velocity[axis]),
            Self::Force(axis) => Value::Float(atom.force[axis]),
            Self::Extra(_) => Value::Float(extra()),
        }
    }
}
