//! The Fourier amplitudes of a shearing box, from those of a transform that took it to be periodic.
//!
//! Its waves along x are not whole in number: each row of y has its own offset from that. A line of amplitudes along x
//! is taken back to its points, rid of the offset's phase, and transformed again, which keeps the sum of its squares.

use rustfft::num_complex::Complex;
use rustfft::{Fft, FftPlanner};
use std::f64::consts::TAU;
use std::sync::Arc;

/// What a wave with `ky` periods along y has along x beyond a whole number, from -1/2 to 1/2, when the next image
/// of the box has moved by `slide` times its length along y.
pub fn sheared_offset(ky: f64, slide: f64) -> f64 {
    (ky * slide).round() - ky * slide
}

pub struct ShearedWaves {
    forward: Arc<dyn Fft<f64>>,
    backward: Arc<dyn Fft<f64>>,
}

impl ShearedWaves {
    /// For so many `points` along x.
    pub fn new(points: usize) -> Self {
        let mut planner = FftPlanner::new();
        Self { forward: planner.plan_fft_forward(points), backward: planner.plan_fft_inverse(points) }
    }

    /// Makes amplitude `n` of each of the `lines` that of the wave with `n + offset` periods.
    pub fn shift(&self, lines: &mut [Complex<f64>], offset: f64) {
        let points = self.forward.len() as f64;
        let factor = |i: usize| Complex::from_polar(1.0 / points, -TAU * offset * i as f64 / points);
        let factors: Vec<_> = (0..self.forward.len()).map(factor).collect();
        self.backward.process(lines);
        lines.iter_mut().zip(factors.iter().cycle()).for_each(|(value, factor)| *value *= factor);
        self.forward.process(lines);
    }
}
