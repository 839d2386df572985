//! What a case says of each bounded face.

use super::gas::{Gas, State};
use super::slots::Static;
use super::space::Space;
use super::turbulence::Turbulence;
use crate::grid::Point;
use crate::math::Real;
use crate::math::formula::FaceFormula;
use std::array::from_fn;

/// Each of the `parts` holds where its formula is not 0 and no earlier one holds. The `rest` holds elsewhere.
#[derive(Clone, Debug, PartialEq)]
pub struct Face {
    pub parts: Vec<(FaceFormula, Condition)>,
    pub rest: Condition,
    pub sponge: Option<Sponge>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Condition {
    Symmetry,
    /// The ghosts repeat the last point.
    Extrapolation,
    /// Waves leave and none come in, but for one that may draw the pressure towards a value.
    Outflow {
        pressure: Option<FaceFormula>,
    },
    Inflow {
        state: Given,
        turbulence: Option<Turbulence>,
    },
    /// Without a temperature it is adiabatic.
    Wall {
        velocity: [FaceFormula; 3],
        temperature: Option<FaceFormula>,
    },
}

/// A state that the case prescribes.
#[derive(Clone, Debug, PartialEq)]
pub enum Given {
    Formulas { density: FaceFormula, velocity: [FaceFormula; 3], heat: Heat },
    Profile,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Heat {
    Temperature(FaceFormula),
    Pressure(FaceFormula),
}

/// The last `points` before a face, in which the flow is drawn towards a `state`.
#[derive(Clone, Debug, PartialEq)]
pub struct Sponge {
    pub points: usize,
    pub strength: f64,
    pub state: Given,
}

impl Face {
    pub fn conditions(&self) -> impl Iterator<Item = &Condition> {
        self.parts.iter().map(|part| &part.1).chain([&self.rest])
    }

    pub fn has_wall(&self) -> bool {
        self.conditions().any(|own| matches!(own, Condition::Wall { .. }))
    }

    /// The values `under` the condition that holds at the point.
    pub(super) fn choose<R: Real>(
        &self,
        (space, time): (&Space<impl Point<Real = R>>, R),
        under: impl Fn(&Condition) -> Vec<R>,
    ) -> Vec<R> {
        self.parts.iter().rev().fold(under(&self.rest), |rest, (place, condition)| {
            let holds = R::of(0.0).less(space.value(place, [0; 3], time).abs());
            under(condition).into_iter().zip(rest).map(|(own, rest)| R::select(holds, own, rest)).collect()
        })
    }

    /// Whether the point lies on a wall of this face, from which it has this `distance`.
    pub(super) fn is_wall<R: Real>(&self, place: (&Space<impl Point<Real = R>>, R), distance: R) -> R::Mask {
        let reach = |own: &Condition| vec![R::of(if matches!(own, Condition::Wall { .. }) { 0.5 } else { -0.5 })];
        distance.less(self.choose(place, reach)[0])
    }
}

impl Given {
    pub(super) fn state<R: Real>(&self, space: &Space<impl Point<Real = R>>, offset: [i32; 3], time: R) -> State<R> {
        let Self::Formulas { density, velocity, heat } = self else {
            return State::of(from_fn(|field| space.stored(Static::Profile(field), offset).unwrap_or(R::of(0.0))));
        };
        let value = |formula: &FaceFormula| space.value(formula, offset, time);
        let temperature = match heat {
            Heat::Temperature(temperature) => value(temperature),
            Heat::Pressure(pressure) => value(pressure) / (Gas::read(space.point).gas_constant * value(density)),
        };
        State { density: value(density), velocity: velocity.each_ref().map(value), temperature }
    }
}
