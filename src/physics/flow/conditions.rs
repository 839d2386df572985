//! The boundary conditions of a flow, as the case gives them for each bounded face.

use super::gas::{FlowState, Gas};
use super::slots::StaticField;
use super::space::LocalGrid;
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
    /// The ghosts repeat the last point.
    Extrapolation,
    /// A non-reflecting outflow: waves leave and none come in, except one that may relax the pressure towards a value.
    Outflow {
        pressure: Option<Formula>,
    },
    Inflow {
        state: PrescribedState,
        turbulence: Option<Turbulence>,
    },
    /// Waves leave, and those that come in are the free stream's.
    FarField {
        free_stream: PrescribedState,
    },
    Wall(WallCondition),
}

#[derive(Clone, Debug, PartialEq)]
pub struct WallCondition {
    pub velocity: [Formula; 3],
    /// The wall is adiabatic if it has no temperature.
    pub temperature: Option<Formula>,
    /// Whether the gas has no viscosity, so that the wall sets only the velocity across it.
    pub slips: bool,
}

impl WallCondition {
    pub fn moves_along(&self, axis: usize) -> bool {
        self.velocity[axis].as_constant() != Some(0.0)
    }

    pub fn is_at_rest(&self) -> bool {
        (0..3).all(|axis| !self.moves_along(axis))
    }

    /// Whether the wall is a no-slip wall that conducts no heat, so that the gas alone sets its temperature.
    pub fn is_insulated(&self) -> bool {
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

    /// The state of an inflow.
    pub fn inflow(&self) -> Option<&PrescribedState> {
        if let Self::Inflow { state, .. } = self { Some(state) } else { None }
    }

    pub fn is_outflow(&self) -> bool {
        matches!(self, Self::Outflow { .. })
    }

    /// Whether the condition is a wall or a plane of symmetry.
    pub fn is_solid(&self) -> bool {
        matches!(self, Self::Symmetry | Self::Wall(_))
    }

    /// Whether the condition is a plane of symmetry or a wall without friction.
    pub fn slips(&self) -> bool {
        matches!(self, Self::Symmetry | Self::Wall(WallCondition { slips: true, .. }))
    }

    /// Whether the condition is a plane of symmetry or a wall that conducts no heat.
    pub fn is_adiabatic(&self) -> bool {
        self.is_solid() && !matches!(self, Self::Wall(wall) if wall.is_isothermal())
    }
}

/// A state that the case prescribes.
#[derive(Clone, Debug, PartialEq)]
pub enum PrescribedState {
    Formulas { density: Formula, velocity: [Formula; 3], heat: Heat },
    Profile,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Heat {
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

    /// Whether the condition of some part passes a `test`.
    pub fn has(&self, test: impl Fn(&Condition) -> bool) -> bool {
        self.conditions().any(test)
    }

    /// Whether the whole face reflects the flow as a mirror does.
    pub fn is_mirror(&self) -> bool {
        self.conditions()
            .all(|condition| condition.slips() && !matches!(condition, Condition::Wall(wall) if !wall.is_at_rest()))
    }

    /// Evaluates `under` for each condition of the face, and selects the values of the one that holds at the point.
    pub(super) fn choose<R: Real>(
        &self,
        space: &LocalGrid<impl GridPoint<Real = R>>,
        time: R,
        under: impl Fn(&Condition) -> Vec<R>,
    ) -> Vec<R> {
        self.choose_at([0; 3], space, time, under)
    }

    /// Like [`Self::choose`], but selects by the condition that holds at an `offset` from the point.
    pub(super) fn choose_at<R: Real>(
        &self,
        offset: [i32; 3],
        space: &LocalGrid<impl GridPoint<Real = R>>,
        time: R,
        under: impl Fn(&Condition) -> Vec<R>,
    ) -> Vec<R> {
        self.parts.iter().rev().fold(under(&self.rest), |rest, (place, condition)| {
            let holds = R::of(0.0).less(space.value(place, offset, time).abs());
            under(condition).into_iter().zip(rest).map(|(value, rest)| R::select(holds, value, rest)).collect()
        })
    }

    /// Whether the point, which has this `distance` from the face, lies on a part whose condition passes a `test`.
    pub(super) fn holds<R: Real>(
        &self,
        test: impl Fn(&Condition) -> bool,
        space: &LocalGrid<impl GridPoint<Real = R>>,
        time: R,
        distance: R,
    ) -> R::Mask {
        let reach = |condition: &Condition| vec![R::of(if test(condition) { 0.5 } else { -0.5 })];
        distance.less(self.choose(space, time, reach)[0])
    }
}

impl PrescribedState {
    pub(super) fn state<R: Real>(
        &self,
        space: &LocalGrid<impl GridPoint<Real = R>>,
        offset: [i32; 3],
        time: R,
    ) -> FlowState<R> {
        let Self::Formulas { density, velocity, heat } = self else {
            return FlowState::of(from_fn(|field| {
                space.stored(StaticField::Profile(field), offset).unwrap_or(R::of(0.0))
            }));
        };
        let value = |formula: &Formula| space.value(formula, offset, time);
        let temperature = match heat {
            Heat::Temperature(temperature) => value(temperature),
            Heat::Pressure(pressure) => value(pressure) / (Gas::read(space.point).gas_constant * value(density)),
        };
        FlowState { density: value(density), velocity: velocity.each_ref().map(value), temperature }
    }
}
