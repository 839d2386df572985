//! Checks that an initial field continues into its periodic image, or agrees with the condition at a wall.
//!
//! A mismatch counts only if it is large by two measures. It must exceed the second differences near that end, so that
//! noise passes. And it must matter beside the whole field, so that the tail of a Gaussian passes.

use super::{FieldTerm, GridGeometry, GridPoint, Reducer, Stepper, SummedPower, TermStatistics, TracedPass};
use crate::error::Result;
use crate::math::Real;
use std::ops::Range;

/// Along fewer points, noise cannot be told from a jump.
const FEWEST_POINTS: usize = 8;
/// The layers next to an end in which first and second differences are measured.
const NEAR_LAYERS: f64 = 6.0;
/// A jump is significant if it adds this fraction to the integral of the squared gradient.
const GRADIENT_FRACTION: f64 = 0.05;
/// A value or a slope on a wall is significant if it is this fraction of the largest anywhere.
const PEAK_FRACTION: f64 = 0.1;

/// What a field must do at the end of an axis. A `side` is 0 for the low face and 1 for the high one.
#[derive(Clone, Copy, PartialEq)]
pub enum EndCondition {
    /// The field continues into its periodic image without a jump.
    Periodic,
    /// The field reaches the `value` of the wall without a jump.
    Reaches { side: usize, value: f64 },
    /// The field has no slope across the wall.
    Flat { side: usize },
    /// The field is 0 on the wall, or at most `negligible`.
    Vanishes { side: usize, negligible: f64 },
}

/// A condition on one stored field.
#[derive(Clone)]
pub struct EndRule {
    pub field: usize,
    /// The components of the vector that the field belongs to, whose size sets the scale of a mismatch.
    pub vector: Range<usize>,
    pub axis: usize,
    pub condition: EndCondition,
}

/// The worst point of a broken rule, and the size of the jump, of the value or of the slope there.
pub struct Mismatch {
    pub index: [usize; 3],
    pub size: f64,
}

#[derive(Clone, Copy)]
enum Measure {
    /// The jump, the value or the difference to the next point, at the end of the axis.
    Mismatch,
    /// The first and the second difference between points inside the grid, near the end.
    FirstDifference,
    SecondDifference,
    /// The square of the vector, or of its gradient times the spacing of the rule's axis, at every point.
    Scale,
}

impl Measure {
    const ALL: [(Self, SummedPower); 4] = [
        (Self::Mismatch, SummedPower::Square),
        (Self::FirstDifference, SummedPower::Value),
        (Self::SecondDifference, SummedPower::Value),
        (Self::Scale, SummedPower::Value),
    ];
}

impl EndRule {
    /// The value of a measure at a point. Only periodic ghosts count, so the walls need not be filled.
    fn measure<R: Real>(&self, measure: Measure, geometry: &GridGeometry, point: &impl GridPoint<Real = R>) -> R {
        let at = |field, axis, distance: i32| point.load(field, [0, 1, 2].map(|a| i32::from(a == axis) * distance));
        let from_end =
            |axis: usize, side: usize| (point.index(axis) - R::of((side * (geometry.points[axis] - 1)) as f64)).abs();
        // `within` gives 0 beyond some `layers` from an end, and `inside` gives 0 on the end itself.
        let within =
            |layers: f64, distance: R, value: R| R::select(distance.less(R::of(layers + 0.5)), value, R::of(0.0));
        let inside = |distance: R, value: R| R::select(R::of(0.5).less(distance), value, R::of(0.0));
        let forward = |field, axis| inside(from_end(axis, 1), at(field, axis, 1) - at(field, axis, 0));

        let along = |distance| at(self.field, self.axis, distance);
        let second_difference = || along(1) + along(-1) - along(0) - along(0);
        let [low, high] = [0, 1].map(|side| from_end(self.axis, side));
        let distance = match self.condition {
            EndCondition::Periodic => R::select(low.less(high), low, high),
            EndCondition::Reaches { side, .. } | EndCondition::Flat { side } | EndCondition::Vanishes { side, .. } => {
                [low, high][side]
            }
        };
        let near_end = |value: R| within(NEAR_LAYERS, distance, value).abs();
        let at_end = |value: R| within(0.0, distance, value).abs();
        match (measure, self.condition) {
            (Measure::Mismatch, EndCondition::Periodic) => within(0.0, high, along(1) - along(0)).abs(),
            (Measure::Mismatch, EndCondition::Reaches { value, .. }) => at_end(along(0) - R::of(value)),
            (Measure::Mismatch, EndCondition::Flat { side }) => at_end(along([1, -1][side]) - along(0)),
            (Measure::Mismatch, EndCondition::Vanishes { .. }) => at_end(along(0)),
            (Measure::FirstDifference, _) => near_end(forward(self.field, self.axis)),
            (Measure::SecondDifference, _) => near_end(inside(low, inside(high, second_difference()))),
            (Measure::Scale, EndCondition::Vanishes { .. }) => {
                self.vector.clone().map(|field| at(field, 0, 0)).fold(R::of(0.0), |sum, part| part.mul_add(part, sum))
            }
            (Measure::Scale, _) => {
                let axes = (0..3).filter(|&axis| geometry.active()[axis]);
                let scaled =
                    |field, axis| forward(field, axis) * R::of(geometry.spacing[self.axis] / geometry.spacing[axis]);
                let parts = axes.flat_map(|axis| self.vector.clone().map(move |field| scaled(field, axis)));
                parts.fold(R::of(0.0), |sum, part| part.mul_add(part, sum))
            }
        }
    }

    /// Judges the rule by the statistics of each [`Measure`].
    fn is_broken(&self, &[mismatch, first, second, scale]: &[TermStatistics; 4]) -> bool {
        // The difference across a periodic end is the jump plus the field's ordinary slope, which is taken off.
        let size = mismatch.max - if self.condition == EndCondition::Periodic { first.max } else { 0.0 };
        let largest = scale.max.sqrt();
        let is_significant = match self.condition {
            EndCondition::Periodic | EndCondition::Reaches { .. } => {
                size > largest || mismatch.sum * (size / mismatch.max).powi(2) > GRADIENT_FRACTION * scale.sum
            }
            EndCondition::Flat { .. } => size > PEAK_FRACTION * largest,
            EndCondition::Vanishes { negligible, .. } => size > negligible.max(PEAK_FRACTION * largest),
        };
        is_significant && size > 2.0 * second.max
    }
}

impl Stepper {
    /// The number of the first of the `rules` that the current fields break, and its mismatch. Every rank calls this.
    pub fn first_broken_rule(&mut self, rules: &[EndRule]) -> Result<Option<(usize, Mismatch)>> {
        let (geometry, precision) = (self.fields.geometry, self.fields.shape.precision);
        let trace = |outputs: &[(&EndRule, Measure)]| {
            TracedPass::new(precision, |point| {
                outputs.iter().map(|(rule, measure)| rule.measure(*measure, &geometry, point)).collect()
            })
        };
        let rules: Vec<_> =
            rules.iter().enumerate().filter(|(_, rule)| geometry.points[rule.axis] >= FEWEST_POINTS).collect();
        for batch in rules.chunks(super::reduce::MOST_TERMS / Measure::ALL.len()) {
            let all = batch.iter().flat_map(|&(_, rule)| Measure::ALL.map(|(measure, power)| ((rule, measure), power)));
            let (outputs, powers): (Vec<_>, Vec<_>) = all.unzip();
            let statistics = self.reduce(&Reducer::new(&self.fields, trace(&outputs), powers)?)?;
            let mut measured = batch.iter().zip(statistics.as_chunks().0);
            if let Some((&(number, rule), _)) = measured.find(|((_, rule), measures)| rule.is_broken(measures)) {
                let (index, size) = self.peak(&FieldTerm::derived(trace(&[(rule, Measure::Mismatch)])))?;
                let per_length = matches!(rule.condition, EndCondition::Flat { .. });
                let size = if per_length { size / geometry.spacing[rule.axis] } else { size };
                return Ok(Some((number, Mismatch { index, size })));
            }
        }
        Ok(None)
    }
}
