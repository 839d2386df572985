//! What waves report: their time series and their derived fields.

use super::Wave;
use super::equations::{Differences, StepCoefficients};
use crate::grid::blocking::{PREVIOUS, U, WaveFace};
use crate::grid::{FieldTerm, GridModel, GridPoint, TracedPass};
use crate::math::Precision;
use crate::physics::diagnostics::Report;
use crate::physics::{Diagnostics, Equations};

impl Equations for Wave {
    fn series(&self, precision: Precision) -> Diagnostics {
        let terms = TracedPass::new(precision, |point| {
            // The energy of a point counts with the fraction of its cell that lies inside the reflecting faces.
            let reflects = self.storage.walls.faces.map(|ends| ends.map(|wall| wall != WaveFace::Absorbing));
            let energy = with_differences!(self, differences => differences.energy(point));
            vec![point.load(U, [0; 3]), energy * self.geometry.share_of_cell(point, reflects)]
        });
        Diagnostics::new(&self.geometry, terms, vec![Report::Range("u"), Report::Integral("energy")])
    }

    /// The velocity is that of half a step ago.
    fn derived(&self, precision: Precision) -> Vec<(String, FieldTerm)> {
        let velocity = TracedPass::new(precision, |point| {
            vec![(point.load(U, [0; 3]) - point.load(PREVIOUS, [0; 3])) / StepCoefficients::read(point).dt]
        });
        let speed = (!self.storage.has_speed).then(|| ("speed", self.speed(precision)));
        let passes = [("velocity", velocity)].into_iter().chain(speed);
        passes.map(|(name, pass)| (name.into(), FieldTerm::derived(pass))).collect()
    }

    fn largest_cfl(&self) -> f64 {
        self.max_travel_per_step() / self.geometry.smallest_spacing()
    }
}
