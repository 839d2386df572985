//! Sets the points of bounded faces, and the ghosts beyond them, which continue the flow.

use super::Flow;
use super::conditions::{Condition, Face};
use super::gas::{COMPONENTS, ENERGY, State, along, dot};
use super::reconstruction::minmod;
use super::settings::Form;
use super::space::Space;
use super::stages::Timing;
use super::viscous::{self, FLUXES, STRESSES};
use crate::grid::{Pass, Point, Traced, Wall};
use crate::math::formula::FaceFormula;
use crate::math::{Precision, Real};
use std::array::from_fn;

/// What is set from one face.
struct Filling<'a> {
    flow: &'a Flow,
    face: &'a Face,
    axis: usize,
    /// The first field of a state or of the viscous fluxes, and which of those are set.
    first: usize,
    fields: Vec<usize>,
    /// From the face, with the sign of the outward direction.
    distances: Vec<i32>,
}

impl Pass for Filling<'_> {
    fn evaluate<P: Point>(&self, point: &mut P) {
        let space = Space { flow: self.flow, point: &*point };
        let at = |&distance: &i32| {
            self.face.choose((&space, Timing::read(space.point).time), |condition| {
                let all = match self.first == self.flow.slots.viscous {
                    true => self.fluxes(&space, condition, distance).to_vec(),
                    false => self.state(&space, condition, distance).fields().to_vec(),
                };
                self.fields.iter().map(|&field| all[field]).collect()
            })
        };
        let outputs: Vec<_> = self.distances.iter().flat_map(at).collect();
        outputs.into_iter().enumerate().for_each(|(output, value)| point.store(output, value));
    }
}

impl Filling<'_> {
    fn state<R: Real>(&self, space: &Space<impl Point<Real = R>>, condition: &Condition, distance: i32) -> State<R> {
        let at = |distance| State::load(space.point, self.first, along(self.axis, distance));
        let (own, image, time) = (at(0), at(-distance), Timing::read(space.point).time);
        let normal = space.area(self.axis, 0).unit();
        let value = |formula: &FaceFormula| space.value(formula, [0; 3], time);
        match condition {
            Condition::Outflow { .. } if distance != 0 => State::of(from_fn(|field| {
                let [last, inner, innermost] = [0, 1, 2].map(|depth| at(-depth * distance.signum()).fields()[field]);
                let rise = R::of(distance.abs().into()) * minmod(last - inner, inner - innermost);
                last + if let 0 | ENERGY = field { rise.larger(R::of(-0.5) * last) } else { rise }
            })),
            Condition::Outflow { .. } | Condition::Extrapolation => own,
            Condition::Symmetry if distance == 0 => {
                // What rounding has left stays, so that a restart, which sets the faces again, changes no bit.
                let noise = R::of(16.0 * 0.5f64.powi(R::PRECISION.mantissa_bits() as i32));
                let is_flat = normal.dot(own.velocity).abs().less(noise * dot(own.velocity, own.velocity).sqrt());
                let flat = normal.flattened(own.velocity);
                State { velocity: from_fn(|a| R::select(is_flat, own.velocity[a], flat[a])), ..own }
            }
            Condition::Symmetry => State { velocity: normal.mirrored(image.velocity), ..image },
            Condition::Inflow { state, turbulence } => {
                let mean = state.state(space, along(self.axis, distance), time);
                turbulence.as_ref().map_or(mean, |turbulence| turbulence.added_to(mean, space, time))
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
    fn fluxes<R: Real>(
        &self,
        space: &Space<impl Point<Real = R>>,
        condition: &Condition,
        distance: i32,
    ) -> [R; FLUXES] {
        let [own, image]: [[R; FLUXES]; 2] =
            [0, -distance].map(|at| from_fn(|number| space.point.load(self.first + number, along(self.axis, at))));
        match condition {
            Condition::Outflow { .. } | Condition::Extrapolation | Condition::Inflow { .. } => own,
            Condition::Wall { temperature: Some(_), .. } => image,
            Condition::Wall { .. } => {
                from_fn(|n| if n < STRESSES.len() { image[n] } else { own[n].mul_add(R::of(2.0), -image[n]) })
            }
            Condition::Symmetry => {
                let normal = space.area(self.axis, 0).unit();
                let [x, y, z, energy]: [[R; 3]; 4] =
                    from_fn(|n| normal.mirrored(from_fn(|axis| image[viscous::fluxes_along(axis)[n]])));
                let stress = |&[i, j]: &[usize; 2]| normal.mirrored([x[j], y[j], z[j]])[i];
                from_fn(|n| STRESSES.get(n).map_or_else(|| energy[n - STRESSES.len()], stress))
            }
        }
    }
}

impl Flow {
    /// Each bounded face, with its axis and its side.
    pub(super) fn faces(&self) -> impl Iterator<Item = (&Face, usize, usize)> {
        let bounded = (0..6).map(|n| (n / 2, n % 2)).filter(|&(axis, _)| self.geometry.ends.bounded[axis]);
        bounded.map(|(axis, side)| (&self.settings.faces[axis].as_ref().expect("it is bounded")[side], axis, side))
    }

    /// For each state, first the values on all faces and then the ghosts, which need those. Then the viscous fluxes.
    pub(super) fn fillings(&self, precision: Precision) -> Vec<Wall> {
        let (ghosts, viscous) = (1..=self.settings.depth() as i32, self.slots.viscous);
        let states = self.slots.states.into_iter().flat_map(|first| [(first, 0..=0), (first, ghosts.clone())]);
        let mut faces: Vec<_> = self.faces().collect();
        // Where a wall meets another face, the wall has the last word.
        faces.sort_by_key(|(face, ..)| face.has_wall());
        let mut walls = Vec::new();
        for (first, distances) in states.chain(self.settings.reynolds.map(|_| (viscous, ghosts.clone()))) {
            for &(face, axis, side) in &faces {
                let is_open = |own: &Condition| matches!(own, Condition::Outflow { .. } | Condition::Extrapolation);
                if *distances.end() == 0 && face.conditions().all(is_open) {
                    continue;
                }
                let distances: Vec<_> =
                    distances.clone().map(|distance| if side == 0 { -distance } else { distance }).collect();
                let fields: Vec<_> = match self.settings.form {
                    _ if first != viscous => (0..COMPONENTS).collect(),
                    Form::Rectilinear { .. } => viscous::fluxes_along(axis).into(),
                    Form::Curved { .. } => (0..FLUXES).collect(),
                };
                let targets = distances
                    .iter()
                    .flat_map(|&distance| fields.iter().map(move |field| (first + field, distance)))
                    .collect();
                let values = Traced::of(&Filling { flow: self, face, axis, first, fields, distances }, precision);
                walls.push(Wall { axis, layer: side * (self.geometry.points[axis] - 1), values, targets });
            }
        }
        walls
    }
}
