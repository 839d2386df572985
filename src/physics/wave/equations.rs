//! The pointwise arithmetic of `u_tt = c² ∇²u`.

use crate::grid::blocking::{PREVIOUS, SPEED, U};
use crate::grid::operators::{LARGEST_RADIUS, inwards};
use crate::grid::{GridGeometry, GridPass, GridPoint, Parameters, parameters};
use crate::math::Real;

/// The weights of `u[m] - 2 u[0] + u[-m]` in the second derivative at unit spacing, by the distance `m` from 1.
pub fn weights(radius: usize) -> impl Iterator<Item = f64> + Clone {
    // 2 (-1)^(m+1) (r!)² / (m² (r-m)! (r+m)!)
    let factorial = |n: usize| (1..=n).product::<usize>() as f64;
    (1..=radius).map(move |m| {
        let sign = if m % 2 == 1 { 2.0 } else { -2.0 };
        sign * factorial(radius).powi(2) / ((m * m) as f64 * factorial(radius - m) * factorial(radius + m))
    })
}

/// The longest distance that a wave may travel in a stable step, which the shortest wave on the grid sets.
pub fn max_travel_per_step(geometry: &GridGeometry, radius: usize) -> f64 {
    let gain = 4.0 * weights(radius).step_by(2).sum::<f64>();
    2.0 / (gain * geometry.spacings().map(|h| h.powi(-2)).sum::<f64>()).sqrt()
}

/// The parameter slots of each axis: the weights of the second derivative, and then those of [`Differences::flux`].
const SLOTS_PER_AXIS: usize = 2 * LARGEST_RADIUS;

parameters! {
    pub struct StepCoefficients from 3 * SLOTS_PER_AXIS => {
        dt,
        /// The largest wave speed.
        speed,
        /// The factor that is folded into the stencil's weights: `dt²`, times `c²` if that is uniform.
        scale,
        /// The old time level is `u_weight u + held_weight h + laplacian_weight dt² c² ∇²u`, if its field holds `h`.
        u_weight,
        held_weight,
        laplacian_weight,
    }
}

pub fn write_weights(geometry: &GridGeometry, radius: usize, scale: f64, parameters: &mut Parameters) {
    for axis in 0..3 {
        let scaled = weights(radius).map(|weight| weight * (scale / geometry.spacing[axis].powi(2)));
        for (n, weight) in scaled.clone().enumerate() {
            // Weights that were rounded up would make a step at the stability limit unstable.
            parameters.set_towards_zero(axis * SLOTS_PER_AXIS + n, weight);
            parameters.set(axis * SLOTS_PER_AXIS + LARGEST_RADIUS + n, scaled.clone().skip(n).sum());
        }
    }
}

/// The differences of order `2 REACH`, each times [`StepCoefficients::scale`].
#[derive(Clone, Copy)]
pub struct Differences<const REACH: usize> {
    pub active: [bool; 3],
    pub has_speed: bool,
}

#[inline(always)]
fn along<P: GridPoint>(point: &P, field: usize, axis: usize, distance: i32) -> P::Real {
    let mut offset = [0; 3];
    offset[axis] = distance;
    point.load(field, offset)
}

impl<const REACH: usize> Differences<REACH> {
    #[inline(always)]
    fn weight<P: GridPoint>(point: &P, axis: usize, distance: i32) -> P::Real {
        point.parameter(axis * SLOTS_PER_AXIS + distance as usize - 1)
    }

    /// `start` plus the second derivative. Its bits are the same for a mirror image of `u`.
    #[inline(always)]
    fn plus_second<R: Real, P: GridPoint<Real = R>>(&self, start: R, point: &P, axis: usize) -> R {
        if !self.active[axis] {
            return start;
        }
        let u = point.load(U, [0; 3]);
        inwards!(sum = start, m => {
            let even = u.mul_add(R::of(-2.0), along(point, U, axis, m) + along(point, U, axis, -m));
            Self::weight(point, axis, m).mul_add(even, sum)
        })
    }

    #[inline(always)]
    fn plus_laplacian<R: Real, P: GridPoint<Real = R>>(&self, start: R, point: &P) -> R {
        let plane = self.plus_second(start, point, 0);
        if REACH == 1 || !self.active[2] {
            return self.plus_second(self.plus_second(plane, point, 1), point, 2);
        }
        // Separate sums let a CPU overlap the latencies of their terms.
        plane + (self.plus_second(R::of(0.0), point, 1) + self.plus_second(R::of(0.0), point, 2))
    }

    /// The gradient half a point above (`side` 1) or below (0), over the spacing. Their difference is the second
    /// derivative.
    #[inline(always)]
    pub fn flux<R: Real, P: GridPoint<Real = R>>(point: &P, axis: usize, side: i32) -> R {
        inwards!(sum = R::of(0.0), m => {
            let rise = along(point, U, axis, side + m - 1) - along(point, U, axis, side - m);
            point.parameter(axis * SLOTS_PER_AXIS + LARGEST_RADIUS + m as usize - 1).mul_add(rise, sum)
        })
    }

    /// `start + dt² c² ∇²u`, from a `laplacian` that has the factor [`StepCoefficients::scale`].
    #[inline(always)]
    pub fn accelerated<R: Real, P: GridPoint<Real = R>>(&self, start: R, point: &P, laplacian: R) -> R {
        if !self.has_speed {
            return start + laplacian;
        }
        let speed = point.load(SPEED, [0; 3]);
        (speed * speed).mul_add(laplacian, start)
    }

    /// `u` one step ago, by the weights in [`StepCoefficients`].
    pub fn level_before<R: Real, P: GridPoint<Real = R>>(&self, point: &P) -> R {
        let StepCoefficients { u_weight, held_weight, laplacian_weight, .. } = StepCoefficients::read(point);
        let extrapolated = u_weight * point.load(U, [0; 3]) + held_weight * point.load(PREVIOUS, [0; 3]);
        self.accelerated(extrapolated, point, laplacian_weight * self.plus_laplacian(R::of(0.0), point))
    }

    /// `u_t² / 2c² + ∇u · ∇u_previous / 2`, with the gradients whose sum a step conserves.
    pub fn energy<R: Real, P: GridPoint<Real = R>>(&self, point: &P) -> R {
        let rise = |field, axis, distance| along(point, field, axis, distance) - point.load(field, [0; 3]);
        let change = point.load(U, [0; 3]) - point.load(PREVIOUS, [0; 3]);
        let change = if self.has_speed { change / point.load(SPEED, [0; 3]) } else { change };
        let mut twice = change * change;
        for axis in (0..3).filter(|&axis| self.active[axis]) {
            for distance in (1..=REACH as i32).flat_map(|m| [m, -m]) {
                let product = rise(U, axis, distance) * rise(PREVIOUS, axis, distance);
                twice = twice + R::of(0.5) * Self::weight(point, axis, distance.abs()) * product;
            }
        }
        R::of(0.5) * twice / StepCoefficients::read(point).scale
    }
}

/// `u_next = 2 u - u_previous + dt² c² ∇²u`
impl<const REACH: usize> GridPass for Differences<REACH> {
    #[inline(always)]
    fn evaluate<P: GridPoint>(&self, point: &mut P) {
        let extrapolated = point.load(U, [0; 3]).mul_add(Real::of(2.0), -point.load(PREVIOUS, [0; 3]));
        let next = if self.has_speed {
            self.accelerated(extrapolated, point, self.plus_laplacian(Real::of(0.0), point))
        } else {
            self.plus_laplacian(extrapolated, point)
        };
        point.store(0, next);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_weights_are_the_textbook_ones() {
        assert_eq!(weights(1).collect::<Vec<_>>(), [1.0]);
        assert_eq!(weights(4).collect::<Vec<_>>(), [8.0 / 5.0, -1.0 / 5.0, 8.0 / 315.0, -1.0 / 560.0]);
    }
}
