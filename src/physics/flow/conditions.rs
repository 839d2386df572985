//! The boundary conditions of a flow, as the case gives them for each boundary face.

use super::gas::{FlowState, Gas};
use super::local_grid::LocalGrid;
use super::numbering::StaticField;
use super::turbulence::Turbulence;
use crate::grid::GridPoint;
use crate::math::Real;
use crate::math::formula::Formula;
use std::array::from_fn;

/// The conditions on one face. Each of the `parts` holds where its formula is not 0 and no earlier part holds. The
/// condition `rest` holds everywhere else.
#[derive(Clone, Debug, PartialEq)]
pub struct FaceConditions {
    pub parts: Vec<(Formula, Condition)>,
    pub rest: Condition,
    pub sponge: Option<Sponge>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Condition {
    Symmetry,
    /// Zeroth-order extrapolation: the ghosts copy the last point.
    Extrapolation,
    /// A non-reflecting outflow: waves leave and none come in, except one that may relax the pressure towards a value.
    Outflow {
        pressure: Option<Formula>,
    },
    Inflow {
        state: PrescribedState,
        turbulence: Option<Turbulence>,
    },
    /// A characteristic far field: outgoing waves leave, and incoming ones are those of this free stream.
    FarField(PrescribedState),
    Wall(WallCondition),
}

#[derive(Clone, Debug, PartialEq)]
pub struct WallCondition {
    pub velocity: [Formula; 3],
    /// The wall is adiabatic if it has no temperature.
    pub temperature: Option<Formula>,
    /// Whether the gas is inviscid, so that the wall sets only the normal velocity.
    pub slips: bool,
}

impl WallCondition {
    pub fn moves_along(&self, axis: usize) -> bool {
        self.velocity[axis].as_constant() != Some(0.0)
    }

    pub fn is_at_rest(&self) -> bool {
        (0..3).all(|axis| !self.moves_along(axis))
    }

    pub fn is_adiabatic_no_slip(&self) -> bool {
        self.temperature.is_none() && !self.slips
    }

    pub fn is_isothermal(&self) -> bool {
        self.temperature.is_some() && !self.slips
    }
}

impl Condition {
    pub fn is_wall(&self) -> bool {
        matches!(self, Self::Wall(_))
    }

    pub fn is_moving_wall(&self) -> bool {
        matches!(self, Self::Wall(wall) if !wall.is_at_rest())
    }

    pub fn inflow(&self) -> Option<&PrescribedState> {
        if let Self::Inflow { state, .. } = self { Some(state) } else { None }
    }

    pub fn is_outflow(&self) -> bool {
        matches!(self, Self::Outflow { .. })
    }

    pub fn is_solid(&self) -> bool {
        matches!(self, Self::Symmetry | Self::Wall(_))
    }

    pub fn slips(&self) -> bool {
        matches!(self, Self::Symmetry | Self::Wall(WallCondition { slips: true, .. }))
    }

    pub fn is_adiabatic(&self) -> bool {
        self.is_solid() && !matches!(self, Self::Wall(wall) if wall.is_isothermal())
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum PrescribedState {
    Formulas { density: Formula, velocity: [Formula; 3], heat: ThermalValue },
    Profile,
}

#[derive(Clone, Debug, PartialEq)]
pub enum ThermalValue {
    Temperature(Formula),
    Pressure(Formula),
}

/// A sponge layer: the last `points` before a face, in which the flow relaxes towards a `state`.
#[derive(Clone, Debug, PartialEq)]
pub struct Sponge {
    pub points: usize,
    pub strength: f64,
    pub state: PrescribedState,
}

impl FaceConditions {
    pub fn conditions(&self) -> impl Iterator<Item = &Condition> {
        self.parts.iter().map(|part| &part.1).chain([&self.rest])
    }

    pub fn has(&self, test: impl Fn(&Condition) -> bool) -> bool {
        self.conditions().any(test)
    }

    /// Whether the whole face reflects the flow as a mirror does.
    pub fn is_mirror(&self) -> bool {
        self.conditions().all(|condition| condition.slips() && !condition.is_moving_wall())
    }
}

/// A boundary face of the grid. `side` is 0 at the low end of the axis, and 1 at the high end.
#[derive(Clone, Copy)]
pub struct Face<'a> {
    pub conditions: &'a FaceConditions,
    pub axis: usize,
    pub side: usize,
}

impl<R: Real, P: GridPoint<Real = R>> LocalGrid<'_, P> {
    /// The `values` for the condition that holds on the `face` at an `offset`. Those of all conditions are traced.
    pub fn choose(&self, face: Face, offset: [i32; 3], time: R, values: impl Fn(&Condition) -> Vec<R>) -> Vec<R> {
        face.conditions.parts.iter().rev().fold(values(&face.conditions.rest), |rest, (place, condition)| {
            let holds = R::of(0.0).less(self.value(place, offset, time).abs());
            values(condition).into_iter().zip(rest).map(|(value, rest)| R::select(holds, value, rest)).collect()
        })
    }

    /// A flag as a traced number: 0.5 if the `face`'s condition at the point passes a `test`, and otherwise -0.5.
    pub fn signed_match(&self, face: Face, test: impl Fn(&Condition) -> bool, time: R) -> R {
        self.choose(face, [0; 3], time, |condition| vec![R::of(if test(condition) { 0.5 } else { -0.5 })])[0]
    }

    /// Whether the point lies on a part of the `face` whose condition passes a `test`.
    pub fn lies_on(&self, face: Face, test: impl Fn(&Condition) -> bool, time: R) -> R::Mask {
        self.distance(face).less(self.signed_match(face, test, time))
    }

    pub fn prescribed(&self, state: &PrescribedState, offset: [i32; 3], time: R) -> FlowState<R> {
        let profile = |field| self.stored(StaticField::Profile(field), offset).unwrap_or(R::of(0.0));
        let PrescribedState::Formulas { density, velocity, heat } = state else {
            return FlowState::of(from_fn(profile));
        };
        let value = |formula: &Formula| self.value(formula, offset, time);
        let temperature = match heat {
            ThermalValue::Temperature(temperature) => value(temperature),
            ThermalValue::Pressure(pressure) => value(pressure) / (Gas::read(self.point).gas_constant * value(density)),
        };
        FlowState { density: value(density), velocity: velocity.each_ref().map(value), temperature }
    }
}
