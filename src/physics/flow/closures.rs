//! What bounded faces change of the rates at the points on them and near them.

use super::conditions::{Condition, Face, Sponge};
use super::gas::{Components, smaller};
use super::inviscid::{Flux, euler};
use super::sparse::{Part, Sparse};
use super::stages::Timing;
use super::viscous::slope;
use super::waves::{FAST, SLOW, Waves};
use crate::grid::Point;
use crate::math::Real;
use std::array::from_fn;

/// A jump in pressure of this share between the last two points is a shock, which is no small wave.
const SHOCK: f64 = 0.2;
/// Of Rudy and Strikwerda, J. Comput. Phys. 36, 55 (1980).
const RELAXATION: f64 = 0.28;

impl<R: Real, P: Point<Real = R>> Flux<'_, P> {
    /// What a cell gains from the Euler fluxes through its faces `below` and `above`.
    pub fn gain(&self, [below, above]: [Components<R>; 2]) -> Components<R> {
        let faces: Vec<_> =
            self.space.flow.faces().filter(|own| own.1 == self.axis).map(|own| (own.0, own.2)).collect();
        let mut gain = self.without_incoming(&faces, from_fn(|n| below[n] - above[n]));
        let (state, now) = (self.state_at(0), Timing::read(self.space.point).now);
        for (face, side) in faces {
            let distance = self.space.distance(self.axis, side);
            if face.has_wall() {
                // Half a cell lies inside, and only what the wall blows passes it. So a closed box keeps its mass.
                let blown = state.density * self.space.area(self.axis, 0).dot(state.velocity);
                let half = if side == 0 { blown - above[0] } else { below[0] - blown };
                gain[0] = R::select(face.is_wall((&self.space, now), distance), half + half, gain[0]);
            }
            if let Some(sponge) = &face.sponge {
                gain = self.damped(gain, sponge, distance);
            }
        }
        gain
    }

    /// Thompson, J. Comput. Phys. 68, 1 (1987): on an outflow, the waves that would come in are left out.
    fn without_incoming(&self, faces: &[(&Face, usize)], gain: Components<R>) -> Components<R> {
        let (space, axis, gas, state, zero) = (&self.space, self.axis, self.gas, self.state_at(0), R::of(0.0));
        let is_open =
            |(face, _): &&(&Face, usize)| face.conditions().any(|own| matches!(own, Condition::Outflow { .. }));
        let (pressure, now) = (state.pressure(&gas), Timing::read(space.point).now);
        // The outward direction, which is 0 elsewhere, and what the pressure lacks.
        let mut opening = None;
        for &(face, side) in faces.iter().filter(is_open) {
            let inward = 1 - 2 * side as i32;
            let own = face.choose((space, now), |condition| match condition {
                Condition::Outflow { pressure: wanted } => {
                    let lack = wanted.as_ref().map_or(zero, |wanted| space.value(wanted, [0; 3], now) - pressure);
                    vec![R::of((-inward).into()), lack]
                }
                _ => vec![zero; 2],
            });
            let inner = self.state_at(inward).pressure(&gas);
            let is_gentle = (inner - pressure).abs().less(R::of(SHOCK) * smaller(inner, pressure));
            let applies = space.distance(axis, side).less(R::select(is_gentle, R::of(0.5), R::of(-0.5)));
            opening =
                Some(from_fn::<_, 2, _>(|n| R::select(applies, own[n], opening.map_or(zero, |own: [R; 2]| own[n]))));
        }
        let Some([outward, lack]) = opening else { return gain };

        let area = space.area(axis, 0);
        let waves = Waves { gas, velocity: state.velocity, sound: state.sound_speed(&gas), normal: area.unit() };
        let (across, sound) = (waves.normal.dot(state.velocity), waves.sound);
        let physical = self.without_widening(gain);
        let subsonic = (R::of(1.0) - across * across / (sound * sound)).larger(zero);
        let rate = RELAXATION / 2.0 / space.flow.geometry.intervals(axis) as f64;
        let drawn = area.length().times(R::of(rate) * subsonic * lack / sound).value();
        let incoming = waves.sum(from_fn(|wave| {
            let amplitude = waves.amplitude(wave, physical);
            let unwanted = if let FAST | SLOW = wave { amplitude - drawn } else { amplitude };
            R::select((outward * Waves::speed(wave, across, sound)).less(zero), unwanted, zero)
        }));
        from_fn(|n| gain[n] - incoming[n])
    }

    /// Without what a uniform stream would gain as the faces differ, for which the other axes make up.
    fn without_widening(&self, gain: Components<R>) -> Components<R> {
        if !self.space.is_curved() {
            return gain;
        }
        let change = |a: usize| match self.space.area(self.axis, 0).0[a] {
            Part::Zero => Part::Zero,
            _ => Part::Value(slope(self.settings().metric_radius(), |at| self.space.area(self.axis, at).dense()[a])),
        };
        let lost = euler(&self.gas, &self.state_at(0), Sparse(from_fn(change)));
        from_fn(|n| gain[n] + lost[n])
    }

    /// The rate rises with the square of the depth, and never outruns the fastest wave, so the step stays stable.
    fn damped(&self, gain: Components<R>, sponge: &Sponge, distance: R) -> Components<R> {
        let (state, points) = (self.state_at(0), sponge.points as f64);
        let depth = R::of(-1.0 / points).mul_add(distance, R::of(1.0)).larger(R::of(0.0));
        let rate = smaller(R::of(sponge.strength / points) * depth * depth, R::of(1.0))
            * self.space.fastest(self.axis, &state);
        let wanted = sponge.state.state(&self.space, [0; 3], Timing::read(self.space.point).now);
        let (own, wanted) = (state.conserved(&self.gas), wanted.conserved(&self.gas));
        from_fn(|n| R::select(distance.less(R::of(points)), rate.mul_add(wanted[n] - own[n], gain[n]), gain[n]))
    }
}
