//! Predicts the numerical dispersion of the sources' waves, to choose the step and to refuse a grid that is too coarse.
//!
//! A plane wave with the wave vector k has the frequency `ω = c |k|`. On the grid it has the frequency ω' of
//! `sin(ω' dt / 2) = c K dt / 2`, where `-K²` is what the differences make of the Laplacian's `-|k|²`. After a time τ its
//! phase is therefore off by `(ω' - ω) τ`. Averaging that over the spectrum of a signal predicts the relative L2 error of
//! its traces. Each frequency is taken at its worst direction and speed, so real errors are mostly smaller.

use super::spectrum::{AnalysisWindow, SignalSpectrum, angular_frequency};
use super::time_step::dividing_step;
use super::{Signal, Survey, Wave, equations};
use crate::error::{Error, Result};
use crate::grid::blocking::WaveSpeeds;
use crate::grid::{GridGeometry, PointSignals};
use rustfft::FftPlanner;
use std::f64::consts::PI;
use std::sync::Arc;

/// However short a run is, its waves are taken to travel at least this many grid spacings.
const SHORTEST_PATH: f64 = 40.0;
/// Waves are taken to travel at most this many diagonals of the grid if no face absorbs, and otherwise one.
const CROSSINGS_OF_A_CLOSED_BOX: f64 = 10.0;
/// The fraction of the limit that a chosen step may add to the grid's own error.
const STEP_ERROR_BUDGET: f64 = 1.0 / 8.0;
/// The fraction of the limit that an advised spacing aims at.
const GRID_ERROR_BUDGET: f64 = 1.0 / 3.0;
/// The squared relative error of a wave whose phase is uncorrelated with the true one.
const MAX_SQUARED_ERROR: f64 = 2.0;
const ABRUPT_SIGNAL: &str =
    "; a signal that jumps, or is already on at t = 0, holds high frequencies until it is smoothed or delayed";

/// The largest relative error that dispersion may cause, and the length of the run, in time or in steps.
#[derive(Clone, Copy, Debug)]
pub struct DispersionLimit {
    pub error: f64,
    pub end: Option<f64>,
    pub steps: Option<u64>,
}

#[derive(Clone, Copy)]
struct Discretization {
    geometry: GridGeometry,
    radius: usize,
    /// The time step. With 0, only the error of the spatial differences counts.
    dt: f64,
}

/// The spectra of all sources, and how far their waves travel in one run.
struct ErrorModel {
    /// Each spectrum with the number of its source.
    spectra: Vec<(usize, SignalSpectrum)>,
    /// The path at the slowest speed, and that at the fastest.
    paths: [TravelPath; 2],
}

#[derive(Clone, Copy)]
struct TravelPath {
    speed: f64,
    distance: f64,
}

impl Wave {
    /// The longest step up to `longest` that adds little to the error of the grid.
    pub(super) fn step_for_sources(&self, longest: f64, speeds: WaveSpeeds) -> f64 {
        let Some(limit) = self.dispersion_limit else { return longest };
        // `time.steps` is ignored, so that a run can be extended by more steps of the same length.
        let duration = limit.end.unwrap_or(diagonal(&self.geometry) / speeds.slowest);
        ErrorModel::new(self, speeds, duration).accurate_step(self.scheme(longest), limit.error)
    }

    /// Refuses a source whose waves would be wrong by more than the limit, and advises a step, spacing or order.
    pub(super) fn check_dispersion(&self, dt: f64, speeds: WaveSpeeds) -> Result<()> {
        let Some(limit) = self.dispersion_limit else { return Ok(()) };
        let duration = limit.end.unwrap_or(limit.steps.unwrap_or(0) as f64 * dt);
        let (model, scheme) = (ErrorModel::new(self, speeds, duration), self.scheme(dt));
        let worst = model.worst(scheme).filter(|(error, _)| *error > limit.error);
        let Some((error, (number, spectrum))) = worst else { return Ok(()) };
        let advised_step = |scheme: Discretization| {
            let stable = equations::max_travel_per_step(&scheme.geometry, scheme.radius) / speeds.fastest;
            let dt = model.accurate_step(Discretization { dt: dt.min(stable), ..scheme }, limit.error);
            self.signals.interval().map_or(two_digits(dt).to_string(), |interval| dividing_step(interval, dt))
        };
        let error_of_grid = |scheme: Discretization| model.error(Discretization { dt: 0.0, ..scheme });
        let frequency = spectrum.highest_frequency();
        let (too_coarse, resolution, cure) = if error_of_grid(scheme) <= 0.5 * limit.error {
            let resolution = format!("{} steps per period", two_digits(1.0 / (frequency * dt)));
            ("step", resolution, format!("time.dt = {}", advised_step(scheme)))
        } else {
            let (spacing, order) = (largest_spacing(&self.geometry), 2 * scheme.radius);
            let points = two_digits(speeds.slowest / (frequency * spacing));
            let is_fine = |scheme: &Discretization| error_of_grid(*scheme) <= GRID_ERROR_BUDGET * limit.error;
            let finer = shrinking(spacing).map(|spacing| scheme.refined(two_digits(spacing))).find(is_fine);
            let finer = finer.map(|finer| (format!("grid.spacing = {}", largest_spacing(&finer.geometry)), finer));
            let eighth = Discretization { radius: 4, ..scheme };
            let higher = is_fine(&eighth).then(|| ("wave.order = 8".into(), eighth));
            let cures = finer.into_iter().chain(higher);
            let cures = cures.map(|(key, scheme)| format!("{key} with time.dt = {}, or ", advised_step(scheme)));
            let resolution =
                format!("{points} points per wavelength at the speed {} and order {order}", speeds.slowest);
            ("grid", resolution, cures.chain(["lower frequencies".into()]).collect())
        };
        let signal = &self.signals.survey.sources[*number].signal;
        let is_smooth = matches!(signal, Signal::Ricker { .. }) && signal.starts_from_silence();
        let hint = if is_smooth { "" } else { ABRUPT_SIGNAL };
        Err(Error::input(format!(
            "the {too_coarse} cannot carry this source: its frequencies reach {}, which gives \
             {resolution}, so dispersion would put its waves off by {:.0}% (wave.max_dispersion is {}); use {cure}{hint}",
            two_digits(frequency),
            100.0 * error,
            limit.error
        )).at_key(format!("wave.sources[{number}]")))
    }

    fn scheme(&self, dt: f64) -> Discretization {
        Discretization { geometry: self.geometry, radius: self.storage.radius, dt }
    }
}

impl ErrorModel {
    fn new(wave: &Wave, WaveSpeeds { slowest, fastest }: WaveSpeeds, duration: f64) -> Self {
        let geometry = &wave.geometry;
        let is_open = (0..3).any(|axis| wave.storage.walls.absorbs(axis));
        let longest = diagonal(geometry) * if is_open { 1.0 } else { CROSSINGS_OF_A_CLOSED_BOX };
        let shortest = SHORTEST_PATH * largest_spacing(geometry);
        let path = |speed: f64| TravelPath { speed, distance: (speed * duration).min(longest).max(shortest) };
        let (fade, interval) = (shortest / slowest, 0.25 * largest_spacing(geometry) / slowest);
        let signals = active_signals(&wave.signals.survey);
        // Many signals share a budget of samples, so that the analysis stays a small part of the start-up.
        let most_samples = ((1 << 22) / signals.len().max(1)).clamp(1 << 11, 1 << 18);
        let window = AnalysisWindow { duration: duration.max(fade), fade, interval, most_samples };
        let mut planner = FftPlanner::new();
        let spectra =
            signals.into_iter().map(|(number, signal)| (number, SignalSpectrum::of(signal, window, &mut planner)));
        Self { spectra: spectra.collect(), paths: [slowest, fastest].map(path) }
    }

    /// The largest error of any source, with that source.
    fn worst(&self, scheme: Discretization) -> Option<(f64, &(usize, SignalSpectrum))> {
        let lowest = self.spectra.iter().filter_map(|(_, spectrum)| Some(spectrum.0.first()?.0)).min()?;
        let mut known: Vec<Option<f64>> = Vec::new();
        let mut squared_error = |band: i32| {
            let place = (band - lowest) as usize;
            known.resize(known.len().max(place + 1), None);
            *known[place].get_or_insert_with(|| {
                let errors = self.paths.map(|path| scheme.squared_error(angular_frequency(band), path));
                errors[0].max(errors[1])
            })
        };
        let errors = self.spectra.iter().map(|source @ (_, SignalSpectrum(bands))| {
            (bands.iter().map(|&(band, share)| share * squared_error(band)).sum::<f64>().sqrt(), source)
        });
        errors.reduce(|worst, other| if other.0 > worst.0 { other } else { worst })
    }

    fn error(&self, scheme: Discretization) -> f64 {
        self.worst(scheme).map_or(0.0, |(error, _)| error)
    }

    /// The longest step up to that of the `scheme` whose own error is a small fraction of the `limit`.
    fn accurate_step(&self, scheme: Discretization, limit: f64) -> f64 {
        let error = |dt: f64| self.error(Discretization { dt, ..scheme });
        let allowed = error(0.0).hypot(STEP_ERROR_BUDGET * limit);
        shrinking(scheme.dt).find(|&dt| error(dt) <= allowed).unwrap_or(scheme.dt)
    }
}

impl Discretization {
    /// The same method on a grid with no spacing above `largest`.
    fn refined(mut self, largest: f64) -> Self {
        self.geometry.spacing = self.geometry.spacing.map(|spacing| spacing.min(largest));
        self
    }

    /// The grid slows a wave most along its coarsest axis, and least where the phase changes alike from point to point
    /// along all axes. The step speeds up all waves alike, so the net error is largest in one of these directions.
    fn squared_error(&self, frequency: f64, path: TravelPath) -> f64 {
        let wavenumber = frequency / path.speed;
        let axes = self.geometry.spacings().count() as f64;
        let inverse_squares: f64 = self.geometry.spacings().map(|spacing| spacing.powi(-2)).sum();
        let along_axis = wavenumber * largest_spacing(&self.geometry);
        let along_diagonal = wavenumber / inverse_squares.sqrt();
        let phases = if axes > 1.0 { &[along_axis, along_diagonal][..] } else { &[along_axis] };
        phases.iter().map(|&phase| self.squared_error_at(frequency, phase, path)).fold(0.0, f64::max)
    }

    /// The squared relative error of a wave whose phase changes by `phase` from one point to the next.
    fn squared_error_at(&self, frequency: f64, phase: f64, TravelPath { speed, distance }: TravelPath) -> f64 {
        if phase >= PI || frequency * self.dt >= PI {
            return MAX_SQUARED_ERROR;
        }
        let sinc = |angle: f64| libm::sin(angle) / angle;
        let terms = (1..).map(f64::from).zip(equations::weights(self.radius));
        // K² / k², and its derivative by k². A source's amplitude is inversely proportional to the latter.
        let symbol: f64 = terms.clone().map(|(m, weight)| weight * (m * sinc(0.5 * m * phase)).powi(2)).sum();
        let slope: f64 = terms.map(|(m, weight)| weight * m * m * sinc(m * phase)).sum();
        let sine = (0.5 * frequency * symbol.sqrt() * self.dt).min(1.0);
        let speed_ratio = symbol.sqrt() * if sine > 0.0 { libm::asin(sine) / sine } else { 1.0 };
        let phase_error = (speed_ratio - 1.0) * frequency * distance / speed;
        (phase_error.powi(2) + (1.0 / slope - 1.0).powi(2)).min(MAX_SQUARED_ERROR)
    }
}

/// The signals of nonzero amplitude, by the number of their source. Consecutive sources with one file count once.
fn active_signals(survey: &Survey) -> Vec<(usize, &Signal)> {
    let active = survey.sources.iter().enumerate().filter(|(_, source)| source.amplitude != 0.0);
    let mut signals: Vec<_> = active.map(|(number, source)| (number, &source.signal)).collect();
    signals.dedup_by(|(_, first), (_, other)| match (first, other) {
        (Signal::Samples(first), Signal::Samples(other)) => Arc::ptr_eq(first, other),
        _ => false,
    });
    signals
}

fn largest_spacing(geometry: &GridGeometry) -> f64 {
    geometry.spacings().fold(0.0, f64::max)
}

fn diagonal(geometry: &GridGeometry) -> f64 {
    (0..3).filter(|&axis| geometry.active()[axis]).map(|axis| geometry.length(axis).powi(2)).sum::<f64>().sqrt()
}

/// `start` and ever smaller values, down to a millionth of it.
fn shrinking(start: f64) -> impl Iterator<Item = f64> {
    std::iter::successors(Some(start), |value| Some(0.93 * value)).take(190)
}

/// Rounds down to two significant digits, for a message.
fn two_digits(value: f64) -> f64 {
    let exponent = value.log10().floor() - 1.0;
    format!("{}e{exponent}", (value / 10f64.powf(exponent) * (1.0 + 1e-12)).floor()).parse().unwrap_or(value)
}
