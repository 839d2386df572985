//! Notices a numerical instability of typed equations before the fields overflow.
//!
//! The solver does not know what typed equations conserve, nor their longest stable step. But a step that is too long
//! amplifies waves of two to five points, which no resolved solution is made of. So whenever a field's range has grown
//! tenfold, its correlation with its neighbours is measured. A wave with the phase `k` per point has the correlations
//! `cos k` and `cos 2k` at the distances of one and two points; noise has 0, and a smooth field nearly 1.

use crate::error::{Error, Result};
use crate::grid::{FieldTerm, GridPoint, Reducer, Stepper, SummedPower, TermStatistics, TracedPass};
use crate::math::formula::AXES;
use crate::physics::invariants::SeriesRow;

/// The growth of a field's range after which it is examined.
const GROWTH: f64 = 10.0;
/// A range below this share of the largest initial value of any field may be rounding or truncation error alone.
const NEGLIGIBLE: f64 = 1e-3;
/// Coarse patterns of three to five points may be real, as in spinodal decomposition. Those saturate below this range.
const SATURATED: f64 = 10.0;
/// Along fewer points, noise can look like a wave.
const FEWEST_POINTS: usize = 16;

#[derive(Default)]
pub struct InstabilityMonitor {
    /// The range of each evolved field when it was last found free of grid-scale waves.
    stable_ranges: Vec<f64>,
}

impl InstabilityMonitor {
    /// Fails if a field has grown into grid-scale waves along one of the `checked` axes. `names` are those of fields
    /// 0, 1, ..., and `row` has their current ranges. Every rank calls this.
    pub fn check(&mut self, names: &[&str], checked: [bool; 3], row: &SeriesRow, stepper: &mut Stepper) -> Result<()> {
        let bounds = |name: &&str| ["min", "max"].map(|end| row.value(&format!("{name}_{end}")));
        let ranges = names.iter().map(bounds).map(|[min, max]| max - min);
        if self.stable_ranges.is_empty() {
            let largest = names.iter().flat_map(bounds).map(f64::abs).fold(0.0, f64::max);
            self.stable_ranges = ranges.map(|range| range.max(NEGLIGIBLE * largest)).collect();
            return Ok(());
        }
        let points = stepper.fields.geometry.points;
        let axes: Vec<_> = (0..3).filter(|&a| points[a] >= FEWEST_POINTS && checked[a]).collect();
        for (field, range) in ranges.enumerate() {
            if axes.is_empty() || range <= GROWTH * self.stable_ranges[field] {
                continue;
            }
            let most_correlation = if range > SATURATED { 0.3 } else { -0.5 };
            if let Some(axis) = axis_of_short_waves(stepper, field, &axes, most_correlation)? {
                let (index, size) = stepper.peak(&FieldTerm::stored(field))?;
                let (step, name, place, axis) = (stepper.clock.step, names[field], stepper.describe(index), AXES[axis]);
                return Err(Error::solution(format!(
                    "step {step}: {name} has grown to {size:.3e} at {place} in waves of a few points along {axis}, so \
                     the scheme is unstable; try a smaller time.dt or time.cfl, or more diffusion (time.max_drift = \
                     false skips this check)"
                )));
            }
            self.stable_ranges[field] = range;
        }
        Ok(())
    }
}

/// The first axis along which short waves hold most of a field's variance: neighbours have a correlation below `most`,
/// and points two apart a strong one, which noise lacks.
fn axis_of_short_waves(stepper: &mut Stepper, field: usize, axes: &[usize], most: f64) -> Result<Option<usize>> {
    // The field twice, for its mean and its mean square, and then its differences over one and two points on each axis.
    let terms = TracedPass::new(stepper.fields.shape.precision, |point| {
        let at = |axis, distance: i32| point.load(field, [0, 1, 2].map(|other| i32::from(other == axis) * distance));
        let differences = axes.iter().flat_map(|&axis| [at(axis, 1) - at(axis, 0), at(axis, 1) - at(axis, -1)]);
        [at(0, 0); 2].into_iter().chain(differences).collect()
    });
    let moments = std::iter::once(SummedPower::Value).chain(vec![SummedPower::Square; 1 + 2 * axes.len()]).collect();
    let sums = stepper.reduce(&Reducer::new(&stepper.fields, terms, moments)?)?;
    let variance = sums[1].sum - sums[0].sum.powi(2) / stepper.fields.geometry.count() as f64;
    // The correlation at a distance d is 1 - sum (f(x + d) - f(x))^2 / (2 sum (f - mean f)^2).
    let has_short_waves = |(_, squares): &(&usize, &[TermStatistics])| {
        let [nearest, next] = [0, 1].map(|distance| 1.0 - squares[distance].sum / (2.0 * variance));
        nearest < most && next.abs() > 0.55
    };
    Ok(axes.iter().zip(sums[2..].chunks(2)).find(has_short_waves).map(|(&axis, _)| axis))
}
