//! The conditions on bounded faces. The last point lies on the face, and ghosts beyond it continue the flow.

use super::Flow;
use super::gas::{COMPONENTS, Gas, State, along};
use super::settings::{Condition, Face, Heat};
use super::stages::{STATES, Timing, VISCOUS};
use super::viscous::{self, STRESSES};
use crate::grid::{Pass, Point, Traced, Wall};
use crate::math::formula::{FaceFormula, Function};
use crate::math::{Precision, Real};
use std::array::from_fn;

/// What is set from one face.
struct Filling<'a> {
    flow: &'a Flow,
    face: &'a Face,
    axis: usize,
    /// The first field of a state, or [`VISCOUS`].
    first: usize,
    /// From the face, with the sign of the outward direction.
    distances: Vec<i32>,
}

impl Pass for Filling<'_> {
    fn evaluate<P: Point>(&self, point: &mut P) {
        let under = |condition, distance| match self.first {
            VISCOUS => self.fluxes(point, condition, distance),
            _ => self.state(point, condition, distance).fields().into(),
        };
        let at = |&distance: &i32| {
            self.face.parts.iter().rev().fold(under(&self.face.rest, distance), |rest, (place, condition)| {
                let holds = P::Real::of(0.0).less(self.value(point, place, 0).abs());
                under(condition, distance)
                    .into_iter()
                    .zip(rest)
                    .map(|(own, rest)| Real::select(holds, own, rest))
                    .collect()
            })
        };
        let outputs: Vec<_> = self.distances.iter().flat_map(at).collect();
        outputs.into_iter().enumerate().for_each(|(output, value)| point.store(output, value));
    }
}

impl Filling<'_> {
    /// At `distance` from the face. Along a periodic axis a ghost has the coordinate of its image.
    fn value<R: Real>(&self, point: &impl Point<Real = R>, formula: &FaceFormula, distance: i32) -> R {
        let geometry = &self.flow.geometry;
        let coordinate = |axis: usize| {
            let (index, period) = (
                point.index(axis) + R::of(along(self.axis, distance)[axis].into()),
                R::of(geometry.points[axis] as f64),
            );
            let index = if geometry.ends.bounded[axis] { index } else { Function::Mod.over([index, period, period]) };
            R::of(geometry.origin[axis]) + index * R::of(geometry.spacing[axis])
        };
        formula.over(from_fn(coordinate), Timing::read(point).time)
    }

    fn state<R: Real>(&self, point: &impl Point<Real = R>, condition: &Condition, distance: i32) -> State<R> {
        let [own, mut image] = [0, -distance].map(|at| State::load(point, self.first, along(self.axis, at)));
        let value = |formula: &FaceFormula| self.value(point, formula, distance);
        match condition {
            Condition::Outflow => own,
            Condition::Symmetry => {
                image.velocity[self.axis] = if distance == 0 { R::of(0.0) } else { -image.velocity[self.axis] };
                image
            }
            Condition::Inflow { density, velocity, heat } => {
                let temperature = match heat {
                    Heat::Temperature(temperature) => value(temperature),
                    Heat::Pressure(pressure) => value(pressure) / (Gas::read(point).gas_constant * value(density)),
                };
                State { density: value(density), velocity: velocity.each_ref().map(value), temperature }
            }
            Condition::Wall { velocity, temperature } if distance == 0 => State {
                velocity: velocity.each_ref().map(value),
                temperature: temperature.as_ref().map_or(own.temperature, value),
                ..own
            },
            Condition::Wall { temperature, .. } => {
                let velocity = from_fn(|a| own.velocity[a].mul_add(R::of(2.0), -image.velocity[a]));
                // ln T is odd about an isothermal wall, so T stays positive. The pressure is even.
                let ratio = temperature.as_ref().map_or(R::of(1.0), |_| own.temperature / image.temperature);
                State {
                    density: image.density / (ratio * ratio),
                    velocity,
                    temperature: image.temperature * (ratio * ratio),
                }
            }
        }
    }

    /// The viscous fluxes have the symmetry that the ghosts of the state give them.
    fn fluxes<R: Real>(&self, point: &impl Point<Real = R>, condition: &Condition, distance: i32) -> Vec<R> {
        let flux = |number: usize| {
            let [own, image] = [0, -distance].map(|at| point.load(VISCOUS + number, along(self.axis, at)));
            match (condition, number >= STRESSES.len()) {
                (Condition::Outflow | Condition::Inflow { .. }, _) => own,
                (Condition::Symmetry, _) if number != self.axis => -image,
                (Condition::Wall { temperature: None, .. }, true) => own.mul_add(R::of(2.0), -image),
                _ => image,
            }
        };
        viscous::fluxes_along(self.axis).map(flux).into()
    }
}

impl Flow {
    /// For each state, first the values on all faces and then the ghosts, which need those. Then the viscous fluxes.
    pub(super) fn fillings(&self, precision: Precision) -> Vec<Wall> {
        let ghosts = 1..=super::depth(&self.settings) as i32;
        let states = STATES.into_iter().flat_map(|first| [(first, 0..=0), (first, ghosts.clone())]);
        let mut walls = Vec::new();
        for (first, distances) in states.chain(self.settings.reynolds.map(|_| (VISCOUS, ghosts.clone()))) {
            for (axis, side) in (0..6).map(|n| (n / 2, n % 2)).filter(|&(axis, _)| self.geometry.ends.bounded[axis]) {
                let face = &self.settings.faces[axis].as_ref().expect("the axis is bounded")[side];
                if *distances.end() == 0 && face.parts.is_empty() && matches!(face.rest, Condition::Outflow) {
                    continue;
                }
                let distances: Vec<_> =
                    distances.clone().map(|distance| if side == 0 { -distance } else { distance }).collect();
                let fields: Vec<_> =
                    if first == VISCOUS { viscous::fluxes_along(axis).into() } else { (0..COMPONENTS).collect() };
                let targets = distances
                    .iter()
                    .flat_map(|&distance| fields.iter().map(move |field| (first + field, distance)))
                    .collect();
                let values = Traced::of(&Filling { flow: self, face, axis, first, distances }, precision);
                walls.push(Wall { axis, layer: side * (self.geometry.points[axis] - 1), values, targets });
            }
        }
        walls
    }
}
