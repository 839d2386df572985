//! Source terms that a case gives as formulas, and how fast they act.

use super::Mhd;
use super::equations::LNRHO;
use super::formulas::MhdPoint;
use crate::grid::GridPoint;
use crate::math::Real;

/// The keys of `[mhd.sources]` that are powers per unit volume, with their signs.
pub const POWERS: [(&str, f64); 2] = [("heating", 1.0), ("cooling", -1.0)];

/// The relative step of the finite difference that estimates a source's derivative. It leaves four digits in f32.
const PERTURBATION: f64 = 1.0 / 1024.0;

/// Returns `value`, which must not be negative, if it is finite, and else `otherwise`.
pub fn finite_or<R: Real>(value: R, otherwise: R) -> R {
    R::select(value.less(R::of(f64::INFINITY)), value, otherwise)
}

impl<R: Real, P: GridPoint<Real = R>> MhdPoint<'_, P> {
    /// What the formulas add to the rate of a field.
    pub fn source(&self, field: usize) -> Option<R> {
        let Mhd { settings, switches, .. } = self.mhd;
        let name = switches.fields()[field];
        let term = |key| settings.sources.get(key).map(|formula| self.formula(formula));
        let powers = POWERS.into_iter().filter(|_| name == "ss");
        let power = powers.filter_map(|(key, sign)| Some(term(key)? * R::of(sign))).reduce(R::add);
        let of_power = power.map(|power| self.entropy_from(power * self.state().inverse_density));
        term(name).into_iter().chain(of_power).reduce(R::add)
    }

    /// The fastest rate of the sources, which limits the step. For the source `S` of a field `f` this is `|∂S/∂f|`,
    /// summed over a vector's components. For `lnrho` and `ss`, the relative rate of change of ρ or T is added.
    pub fn stiffness(&self) -> Option<R> {
        let (kinds, coeffs) = (self.mhd.kinds(), self.state().coeffs);
        let sound_speed = coeffs.sound_speed_squared.sqrt();
        let potential = sound_speed * R::of(self.mhd.geometry.smallest_spacing());
        // The typical size of each kind of field, which keeps the step finite where the field is 0.
        let scales = [R::of(1.0), sound_speed, potential, R::of(1.0) / coeffs.theta_per_entropy, R::of(1.0)];
        let rate = |field: usize| {
            let (source, scale) = (self.source(field)?, scales[kinds[field]]);
            let derivative = |other: usize| {
                let step = (self.load(other, [0; 3]).abs() + scale) * R::of(PERTURBATION);
                let change =
                    |by: R| self.perturbed(other, by).source(field).map_or(by, |changed| (changed - source).abs());
                // The smaller change counts, which skips a jump in the formula or a side on which it has no value.
                let (up, down) = (change(step), change(-step));
                R::select(up.less(down), up, finite_or(down, up)) / step
            };
            let is_logarithm = field == LNRHO || self.mhd.switches.fields()[field] == "ss";
            let derivatives = (0..kinds.len()).filter(|&other| kinds[other] == kinds[field]).map(derivative);
            derivatives.chain(is_logarithm.then(|| source.abs() / scale)).reduce(R::add)
        };
        (0..kinds.len()).filter_map(rate).map(|stiffness| finite_or(stiffness, R::of(0.0))).reduce(R::larger)
    }
}
