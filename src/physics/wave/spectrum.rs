//! The energy spectrum of a source's signal, in bands of equal width on a logarithmic scale.

use super::Signal;
use rustfft::FftPlanner;
use rustfft::num_complex::Complex;
use std::f64::consts::{FRAC_PI_2, TAU};

const BANDS_PER_OCTAVE: f64 = 16.0;
/// A band with less than this fraction of the energy is left out.
const NEGLIGIBLE_SHARE: f64 = 1e-9;
/// Samples resolve a signal if straight lines between them miss less than this fraction of its energy.
const INTERPOLATION_ERROR: f64 = 1e-3;
/// A Ricker wavelet is below 1e-15 of its peak beyond this many periods from the peak.
const RICKER_HALF_WIDTH: f64 = 2.0;
const RICKER_SAMPLES: usize = 256;

/// The angular frequency in the middle of a band.
pub fn angular_frequency(band: i32) -> f64 {
    libm::exp2(f64::from(band) / BANDS_PER_OCTAVE)
}

/// The part of a signal that is analysed.
#[derive(Clone, Copy)]
pub struct AnalysisWindow {
    /// From t = 0 to this time the signal counts in full.
    pub duration: f64,
    /// The signal then fades out over this time, as cutting it off would add frequencies that it does not have.
    pub fade: f64,
    /// The time between samples, unless the signal needs closer ones.
    pub interval: f64,
    /// The limit on the number of samples. Only the start of a longer signal is analysed.
    pub most_samples: usize,
}

/// The bands in rising order, each with its fraction of the signal's energy. A silent signal has none.
pub struct SignalSpectrum(pub Vec<(i32, f64)>);

impl SignalSpectrum {
    pub fn of(signal: &Signal, window: AnalysisWindow, planner: &mut FftPlanner<f64>) -> Self {
        let (values, interval) = samples(signal, window);
        let peak = values.iter().map(|value| value.abs()).reduce(f64::max);
        let Some(peak) = peak.filter(|&peak| peak > 0.0) else { return Self(Vec::new()) };
        // The zeros that follow stand for the silence before t = 0, so an abrupt start counts as a jump.
        let length = (2 * values.len()).next_power_of_two();
        let mut lines: Vec<_> = values.iter().map(|value| Complex::from(value / peak)).collect();
        lines.resize(length, Complex::ZERO);
        planner.plan_fft_forward(length).process(&mut lines);

        let line_spacing = TAU / (length as f64 * interval);
        let mut energies: Vec<(i32, f64)> = Vec::new();
        for (number, line) in lines[..=length / 2].iter().enumerate() {
            // The line at frequency 0 stands for the half of its width that is positive.
            let (frequency, width) = if number == 0 { (0.25, 0.5) } else { (number as f64, 1.0) };
            let band = (libm::log2(frequency * line_spacing) * BANDS_PER_OCTAVE).round() as i32;
            match energies.last_mut() {
                Some((last, energy)) if *last == band => *energy += width * line.norm_sqr(),
                _ => energies.push((band, width * line.norm_sqr())),
            }
        }
        let total: f64 = energies.iter().map(|(_, energy)| energy).sum();
        let shares = energies.into_iter().map(|(band, energy)| (band, energy / total));
        Self(shares.filter(|&(_, share)| share > NEGLIGIBLE_SHARE).collect())
    }

    /// The frequency, in cycles per unit time, below which 99.9% of the energy lies.
    pub fn highest_frequency(&self) -> f64 {
        let mut above = 0.0;
        let top = self.0.iter().rfind(|(_, share)| {
            above += share;
            above > 1e-3
        });
        top.map_or(0.0, |&(band, _)| angular_frequency(band) / TAU)
    }
}

/// Evenly spaced samples that resolve the signal, and the time between them.
fn samples(signal: &Signal, window: AnalysisWindow) -> (Vec<f64>, f64) {
    let AnalysisWindow { fade, most_samples, .. } = window;
    let duration = window.duration.min(window.interval * most_samples as f64 - fade);
    let (start, end, rows) = match signal {
        Signal::Ricker { frequency, delay } => {
            let [start, end] = [-1.0, 1.0].map(|side| (delay + side * RICKER_HALF_WIDTH / frequency).max(0.0));
            let interval = (end - start) / RICKER_SAMPLES as f64;
            let count = if interval > 0.0 { RICKER_SAMPLES } else { 0 };
            return ((0..count).map(|n| signal.at(start + n as f64 * interval)).collect(), interval);
        }
        Signal::Formula(_) => (0.0, duration + fade, 0),
        Signal::Samples(rows) => (rows[0][0].max(0.0), rows[rows.len() - 1][0].min(duration + fade), rows.len()),
    };
    if start >= end {
        return (Vec::new(), 0.0);
    }
    // A value that is not finite ends the run when it gets there, with a message of its own.
    let faded = |time: f64| {
        let weight = libm::cos(FRAC_PI_2 * ((time - duration) / fade).max(0.0)).powi(2);
        Some(weight * signal.at(time)).filter(|value| value.is_finite()).unwrap_or(0.0)
    };
    let mut count = (((end - start) / window.interval) as usize).max(rows).clamp(64, most_samples);
    loop {
        let interval = (end - start) / count as f64;
        let at = |place: f64| faded(start + place * interval);
        let values: Vec<_> = (0..=count).map(|n| at(n as f64)).collect();
        if count == most_samples || is_resolved(&values, at) {
            // The fade would make a short pulse out of the rising flank of one that comes after the run.
            let (during, after): (Vec<_>, Vec<_>) =
                (0..=count).map(|n| start + n as f64 * interval).partition(|&time| time <= duration);
            let peak = |times: Vec<f64>| times.into_iter().map(|time| signal.at(time).abs()).fold(0.0, f64::max);
            return if peak(during) < 1e-3 * peak(after) { (Vec::new(), 0.0) } else { (values, interval) };
        }
        count = (4 * count + 1).min(most_samples);
    }
}

/// Whether straight lines between the `values` predict the signal `at` places between them. Values that are all 0 may
/// have missed a short pulse.
fn is_resolved(values: &[f64], at: impl Fn(f64) -> f64) -> bool {
    // No multiple of the golden section is a whole number, so no aliased frequency matches there too.
    const OFFSET: f64 = 0.381_966_011_250_105;
    let miss = |(n, pair): (usize, &[f64])| (at(n as f64 + OFFSET) - pair[0] - OFFSET * (pair[1] - pair[0])).powi(2);
    let energy: f64 = values.iter().map(|value| value * value).sum();
    values.windows(2).enumerate().map(miss).sum::<f64>() < INTERPOLATION_ERROR * energy
}
