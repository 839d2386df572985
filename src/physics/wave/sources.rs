//! Point sources: `f = amplitude signal(t) δ(x - position)`.

use crate::math::formula::Formula;
use std::f64::consts::PI;
use std::sync::Arc;

#[derive(Clone, Debug)]
pub struct WaveSource {
    pub position: [f64; 3],
    pub amplitude: f64,
    pub signal: Signal,
}

#[derive(Clone, Debug)]
pub enum Signal {
    /// `(1 - 2 a²) exp(-a²)`, where `a = π frequency (t - delay)`.
    Ricker {
        frequency: f64,
        delay: f64,
    },
    Formula(Formula),
    /// Two or more rising times with their values, joined by straight lines. Outside them the signal is 0.
    Samples(Arc<[[f64; 2]]>),
}

impl Signal {
    /// The default delay of a Ricker wavelet in periods, with which it starts at 1e-8 of its peak.
    pub const RICKER_DELAY: f64 = 1.5;

    /// Whether the signal is 0 at t = 0, or as small as a Ricker wavelet with the default delay.
    pub fn starts_from_silence(&self) -> bool {
        self.at(0.0).abs() <= if matches!(self, Self::Ricker { .. }) { 2e-8 } else { 0.0 }
    }

    pub fn at(&self, time: f64) -> f64 {
        match self {
            Self::Ricker { frequency, delay } => {
                let square = (PI * frequency * (time - delay)).powi(2);
                (1.0 - 2.0 * square) * libm::exp(-square)
            }
            Self::Formula(formula) => formula.value(&[time]),
            Self::Samples(samples) => {
                const ROUNDING: f64 = 1e-6;
                let next = samples.partition_point(|&[sampled, _]| sampled <= time).clamp(1, samples.len() - 1);
                let ([start, first], [end, second]) = (samples[next - 1], samples[next]);
                let share = (time - start) / (end - start);
                if (-ROUNDING..=1.0 + ROUNDING).contains(&share) { first + share * (second - first) } else { 0.0 }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn samples_are_joined_by_lines_and_end_in_silence() {
        let signal = Signal::Samples([[1.0, 2.0], [2.0, 4.0], [6.0, -4.0]].into());
        assert_eq!([0.9, 1.0, 1.5, 2.0, 3.0, 6.0, 6.1].map(|time| signal.at(time)), [0., 2., 3., 4., 2., -4., 0.]);
    }
}
