//! The Fourier amplitudes of a shearing box, from those of a transform that took it to be periodic.
//!
//! A sheared wave has no whole number of periods along x: each wave number along y has its own offset from a whole
//! number. So a line of amplitudes along x is transformed back to its points, divided by the offset's phase, and
//! transformed again. That keeps the sum of its squares.

use rustfft::num_complex::Complex;
use rustfft::{Fft, FftPlanner};
use std::f64::consts::TAU;
use std::sync::Arc;

/// The offset, from -1/2 to 1/2, of the periods along x from a whole number, for a wave with `ky` periods along y. The
/// next image of the box has moved by `slide` times the box's length along y.
pub fn sheared_offset(ky: f64, slide: f64) -> f64 {
    (ky * slide).round() - ky * slide
}

pub struct ShearedWaves {
    forward: Arc<dyn Fft<f64>>,
    backward: Arc<dyn Fft<f64>>,
}

impl ShearedWaves {
    /// Plans the transforms of lines with this many `points`.
    pub fn new(points: usize) -> Self {
        let mut planner = FftPlanner::new();
        Self { forward: planner.plan_fft_forward(points), backward: planner.plan_fft_inverse(points) }
    }

    /// Changes amplitude `n` of each of the `lines` into the amplitude of the wave with `n + offset` periods.
    pub fn shift(&self, lines: &mut [Complex<f64>], offset: f64) {
        let points = self.forward.len() as f64;
        let factor = |i: usize| Complex::from_polar(1.0 / points, -TAU * offset * i as f64 / points);
        let factors: Vec<_> = (0..self.forward.len()).map(factor).collect();
        self.backward.process(lines);
        lines.iter_mut().zip(factors.iter().cycle()).for_each(|(value, factor)| *value *= factor);
        self.forward.process(lines);
    }
}
