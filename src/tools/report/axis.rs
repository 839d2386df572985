//! An axis of a plot: its range, where a value lies on it, and round numbers to mark.

use super::text::{number, power_of_ten};

/// Beyond this a difference of two values could overflow, so such values are not drawn.
const LARGEST: f64 = 1e300;

pub fn is_drawable(value: f64) -> bool {
    value.abs() <= LARGEST
}

#[derive(Clone, Copy, Default)]
pub struct ValueRange {
    pub low: f64,
    pub high: f64,
}

/// The range of the values that can be drawn.
pub fn range(values: impl IntoIterator<Item = f64>) -> Option<ValueRange> {
    let each =
        values.into_iter().filter(|&value| is_drawable(value)).map(|value| ValueRange { low: value, high: value });
    each.reduce(|all, next| ValueRange { low: all.low.min(next.low), high: all.high.max(next.high) })
}

#[derive(Default)]
pub struct Axis {
    pub name: String,
    low: f64,
    high: f64,
    is_logarithmic: bool,
    pub ticks: Vec<(f64, String)>,
    /// The factor and the offset that turn a label into its value, such as `×10⁻⁹ + 1.5`, or else nothing.
    pub note: String,
}

impl Axis {
    /// A linear axis from exactly `low` to `high`, with about `count` ticks.
    pub fn linear(low: f64, high: f64, count: usize) -> Self {
        if high - low < 1.0 / LARGEST {
            let margin = low.abs().max(1.0);
            let ticks = vec![(low, number(low, 6))];
            return Self { low: low - margin, high: high + margin, ticks, ..Self::default() };
        }
        // A conserved quantity varies only in its last digits, so the labels leave out the first ones.
        let offset = if high - low < 1e-4 * low.abs() { shortest_near(low, high - low) } else { 0.0 };
        let (first, last) = (low - offset, high - offset);
        let step = round_step((last - first) / count as f64);
        let magnitude = decade(first.abs().max(last.abs()));
        let exponent = if (-2..=4).contains(&magnitude) { 0 } else { magnitude };
        let decimals = (exponent - decade(step)).max(0) as usize;
        let tick = |index: i64| {
            let label = format!("{:.decimals$}", index as f64 * step / 10f64.powi(exponent));
            (offset + index as f64 * step, label.replace('-', "−"))
        };
        let ticks = ((first / step - 1e-9).ceil() as i64..=(last / step + 1e-9).floor() as i64).map(tick).collect();
        let factor = (exponent != 0).then(|| format!("×{}", power_of_ten(exponent)));
        let sign = if offset < 0.0 { '−' } else { '+' };
        let shift = (offset != 0.0).then(|| format!("{sign} {}", number(offset.abs(), 17)));
        let note = factor.into_iter().chain(shift).collect::<Vec<_>>().join(" ");
        Self { low, high, ticks, note, ..Self::default() }
    }

    /// A logarithmic axis between two positive values.
    pub fn logarithmic(low: f64, high: f64) -> Self {
        let (first, last) = (decade(low), decade(high) + 1);
        let stride = (last - first) / 7 + 1;
        let multiples: &[f64] = match high / low {
            ..12.0 => &[1.0, 1.5, 2.0, 3.0, 4.0, 6.0, 8.0],
            ..2000.0 => &[1.0, 2.0, 5.0],
            _ => &[1.0],
        };
        let label = |multiple: f64, exponent: i32| match multiples.len() {
            1 if first < -1 || last > 5 => power_of_ten(exponent),
            _ => number(multiple * 10f64.powi(exponent), 2),
        };
        let in_decade = |power| multiples.iter().map(move |&times| (times * 10f64.powi(power), label(times, power)));
        let ticks = (first..=last).filter(|power| power % stride == 0).flat_map(in_decade);
        let ticks = ticks.filter(|(value, _)| (low..=high).contains(value)).collect();
        Self { low, high, is_logarithmic: true, ticks, ..Self::default() }
    }

    /// A logarithmic axis that marks as many of the ascending `counts` as have room.
    pub fn counts(counts: &[f64]) -> Self {
        let (low, high) = (counts[0] / 1.15, counts[counts.len() - 1] * 1.15);
        let mut axis = Self { low, high, is_logarithmic: true, ..Self::default() };
        for &count in counts {
            if axis.ticks.last().is_none_or(|&(last, _)| axis.fraction(count) - axis.fraction(last) > 0.075) {
                axis.ticks.push((count, count.to_string()));
            }
        }
        axis
    }

    pub fn named(self, name: &str) -> Self {
        Self { name: name.into(), ..self }
    }

    /// Where `value` lies, from 0 at the low end to 1 at the high one. It is not finite for a value that cannot be drawn.
    pub fn fraction(&self, value: f64) -> f64 {
        let [low, high, at] = [self.low, self.high, value].map(|v| if self.is_logarithmic { v.ln() } else { v });
        if is_drawable(value) { (at - low) / (high - low) } else { f64::NAN }
    }
}

fn decade(value: f64) -> i32 {
    (value.log10() + 1e-12).floor() as i32
}

/// The nearest of 1, 2 and 5 times a power of ten.
fn round_step(rough: f64) -> f64 {
    let unit = 10f64.powi(decade(rough));
    let below = [(1.5, 1.0), (3.2, 2.0), (7.1, 5.0)].into_iter().find(|(limit, _)| rough / unit < *limit);
    unit * below.map_or(10.0, |(_, step)| step)
}

/// The number with the fewest digits that is within `distance` of `value`.
fn shortest_near(value: f64, distance: f64) -> f64 {
    let rounded = (0..17).filter_map(|digits| format!("{value:.digits$e}").parse::<f64>().ok());
    rounded.into_iter().find(|near| (near - value).abs() <= distance).unwrap_or(value)
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    fn labels(axis: &Axis) -> String {
        let labels: Vec<_> = axis.ticks.iter().map(|(_, label)| label.as_str()).collect();
        format!("{} [{}]", labels.join(" "), axis.note)
    }

    #[test]
    fn labels_are_round_and_short() {
        assert_eq!(labels(&Axis::linear(-0.3, 0.5, 4)), "−0.2 0.0 0.2 0.4 []");
        assert_eq!(labels(&Axis::linear(0.0, 4.1e-9, 4)), "0 1 2 3 4 [×10⁻⁹]");
        assert_eq!(labels(&Axis::linear(1.5 - 1.1e-12, 1.5 + 2.1e-12, 3)), "−1 0 1 2 [×10⁻¹² + 1.5]");
        assert_eq!(labels(&Axis::linear(7.0, 7.0, 4)), "7 []");
        assert_eq!(labels(&Axis::logarithmic(3e-5, 0.2)), "10⁻⁴ 10⁻³ 10⁻² 10⁻¹ []");
        assert_eq!(labels(&Axis::logarithmic(0.9, 12.0)), "1 2 5 10 []");
    }

    proptest! {
        #![proptest_config(crate::testing::repeatable())]

        #[test]
        fn any_range_has_a_few_ticks_within_it(low in -9.0..9.0f64, size in -295..295, width in -17.0..3.0f64) {
            let low = low * 10f64.powi(size);
            let axis = Axis::linear(low, low + low.abs() * 10f64.powf(width), 4);
            prop_assert!((1..=8).contains(&axis.ticks.len()), "{}", labels(&axis));
            for (value, label) in &axis.ticks {
                prop_assert!((-1e-6..=1.0 + 1e-6).contains(&axis.fraction(*value)) && label.chars().count() < 16);
            }
        }
    }
}
