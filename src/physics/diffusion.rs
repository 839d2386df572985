//! The diffusion equation `du/dt = D laplace(u)` in a periodic box, which is the example of `docs/adding-a-physics.md`.

use super::diagnostics::Report;
use super::{Diagnostics, Equations, Physics, PhysicsEntry};
use crate::error::Result;
use crate::grid::operators::{self, CentralDifferences};
use crate::grid::runge_kutta::{self, Stage};
use crate::grid::{
    FieldShape, FusedStencil, GridGeometry, GridModel, GridPoint, Parameters, SchedulePhase, StepSchedule, TimeStep,
    TracedPass, parameters,
};
use crate::math::Precision;
use crate::math::formula::number::Positive;
use serde::{Deserialize, Serialize};
use std::sync::Arc;

pub const ENTRY: PhysicsEntry = PhysicsEntry::new("diffusion", |reader| {
    let keys = reader.section("diffusion")?;
    Ok(Arc::new(reader.settings::<Settings>("diffusion", keys)?))
});

/// The keys of `[diffusion]`.
#[derive(Debug, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
struct Settings {
    diffusivity: Positive,
}

impl Physics for Settings {
    fn name(&self) -> &'static str {
        ENTRY.name
    }

    fn fields(&self) -> Vec<&str> {
        vec!["u"]
    }

    fn equations(&self, geometry: &GridGeometry) -> Result<Box<dyn Equations>> {
        Ok(Box::new(Diffusion { diffusivity: self.diffusivity.0, geometry: *geometry }))
    }

    fn has_same_terms(&self, other: &dyn Physics) -> bool {
        other.downcast::<Self>().is_some()
    }
}

parameters! {
    /// `speed` is the signal speed that would limit the step as much as the diffusion does.
    struct Coefficients from runge_kutta::END => { diffusivity, speed, }
}

struct Diffusion {
    diffusivity: f64,
    geometry: GridGeometry,
}

impl GridModel for Diffusion {
    fn fields(&self) -> Vec<&str> {
        vec!["u"]
    }

    fn schedule(&self, precision: Precision, with_speed: bool) -> StepSchedule {
        let phases = Stage::ALL.map(|stage| {
            let update = TracedPass::with_speed(precision, |point| {
                let Coefficients { diffusivity, speed } = Coefficients::read(point);
                let stencil: CentralDifferences<_> = CentralDifferences { point, active: self.geometry.active() };
                let next = stage.advance(point, 0, diffusivity * stencil.laplacian(0));
                (vec![next], (with_speed && stage.is_last()).then_some(speed))
            });
            SchedulePhase::of_stencils([FusedStencil::double_buffered(update)])
        });
        StepSchedule::new(FieldShape::new(1, precision, operators::RADIUS), phases.into(), Vec::new())
    }

    fn parameters(&self) -> Parameters {
        let (&Self { diffusivity, geometry }, mut parameters) = (self, Parameters::default());
        let speed = diffusivity * runge_kutta::speed_per_diffusivity(&geometry);
        operators::write_weights(&geometry, operators::RADIUS, &mut parameters);
        Coefficients { diffusivity, speed }.write(&mut parameters);
        parameters
    }

    fn write_phase_parameters(&self, step: TimeStep, phase: usize, parameters: &mut Parameters) {
        Stage::ALL[phase].write_weights(step.dt, parameters);
    }

    fn speed(&self, precision: Precision) -> TracedPass {
        TracedPass::new(precision, |point| vec![Coefficients::read(point).speed])
    }

    fn stable_step(&self, cfl: f64, speed: f64) -> f64 {
        cfl.min(self.largest_cfl()) * self.geometry.smallest_spacing() / speed
    }
}

impl Equations for Diffusion {
    fn series(&self, precision: Precision) -> Diagnostics {
        let terms = TracedPass::new(precision, |point| vec![point.load(0, [0; 3]); 2]);
        Diagnostics::new(&self.geometry, terms, vec![Report::Range("u"), Report::Integral("total")])
    }

    fn largest_cfl(&self) -> f64 {
        runge_kutta::largest_cfl(&self.geometry, false)
    }
}
