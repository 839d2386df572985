//! The sources and the receivers of a case, and their weights on the points of a grid.

use super::sinc::{Role, SincWeights};
use super::sources::WaveSource;
use crate::grid::blocking::WaveBoundaries;
use crate::grid::{GridGeometry, PointSignals};
use crate::physics::Sampling;
use std::sync::{Arc, OnceLock};

#[derive(Clone, Debug, Default)]
pub struct Survey {
    pub sources: Vec<WaveSource>,
    /// The positions of the receivers, in the order of the traces.
    pub receivers: Arc<[[f64; 3]]>,
    pub sampling: Sampling,
    /// Whether an interval is rounded down to whole steps. Otherwise the step has to divide it.
    pub rounds_interval: bool,
}

/// A survey on a grid. The weights are computed on first use, so `solver plan` never pays for them.
pub struct SurveyOnGrid {
    pub survey: Survey,
    geometry: GridGeometry,
    walls: WaveBoundaries,
    source_weights: OnceLock<SincWeights>,
    receiver_weights: OnceLock<SincWeights>,
}

impl SurveyOnGrid {
    pub fn new(survey: Survey, geometry: GridGeometry, walls: WaveBoundaries) -> Self {
        Self { survey, geometry, walls, source_weights: OnceLock::new(), receiver_weights: OnceLock::new() }
    }

    fn sources(&self) -> &SincWeights {
        let positions = self.survey.sources.iter().map(|source| source.position);
        self.source_weights.get_or_init(|| SincWeights::new(positions, &self.geometry, &self.walls, Role::Source))
    }

    fn receivers(&self) -> &SincWeights {
        let positions = self.survey.receivers.iter().copied();
        self.receiver_weights.get_or_init(|| SincWeights::new(positions, &self.geometry, &self.walls, Role::Receiver))
    }
}

impl PointSignals for SurveyOnGrid {
    fn source_points(&self) -> &[[i64; 3]] {
        &self.sources().points
    }

    fn write_forcing(&self, time: f64, forcing: &mut [f64]) {
        forcing.fill(0.0);
        for (source, weights) in self.survey.sources.iter().zip(self.sources().weights()) {
            let value = source.amplitude * source.signal.at(time);
            weights.for_each(|(slot, weight)| forcing[slot] += weight * value);
        }
    }

    fn receiver_points(&self) -> &[[i64; 3]] {
        &self.receivers().points
    }

    fn receive(&self, u: &[f64]) -> Vec<f64> {
        let receivers = self.receivers().weights();
        receivers.map(|weights| weights.fold(0.0, |sum, (slot, weight)| sum + weight * u[slot])).collect()
    }

    fn steps_per_sample(&self, dt: f64) -> u64 {
        self.survey.sampling.steps(dt)
    }

    fn interval(&self) -> Option<f64> {
        match self.survey.sampling {
            Sampling::Interval(interval) if !self.survey.rounds_interval => Some(interval),
            _ => None,
        }
    }
}
