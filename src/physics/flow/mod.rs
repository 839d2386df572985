//! The compressible Euler and Navier-Stokes equations, in conservative finite differences.

mod central;
mod closures;
mod conditions;
mod diagnostics;
mod duct;
mod entry;
mod face_metrics;
mod faces;
mod far_field;
mod filter;
mod frozen;
mod gas;
mod half_cells;
pub mod input;
mod inviscid;
mod on_walls;
mod outflow;
mod positivity;
mod profile;
mod reconstruction;
mod settings;
mod similarity;
mod slots;
mod solid;
mod space;
mod sparse;
mod stages;
mod statistics;
mod turbulence;
mod viscous;
mod waves;

pub use conditions::{Condition, Face, Given, Heat, Sponge, Wall};
pub use entry::ENTRY;
pub use filter::Filter;
pub use profile::Profile;
pub use settings::{Form, Settings, Variants};
use slots::{Slots, Static};
pub use turbulence::Turbulence;

use super::{Equations, Physics};
use crate::error::Result;
use crate::grid::{
    Boundary, Fields, Geometry, GridOperation, Model, Moment, Parameters, Reducer, Schedule, Shape, Statistics, Step,
    Term, Traced,
};
use crate::input::document::refusal;
use crate::math::Precision;
use crate::math::formula::AXES;
use diagnostics::{Output, Term as Reported};
use gas::{COMPONENTS, ENERGY, Gas};
use stages::{Drive, Timing};

pub const FIELDS: [&str; COMPONENTS] = ["rho", "u", "v", "w", "T"];

pub struct Flow {
    settings: Settings,
    geometry: Geometry,
    slots: Slots,
}

/// The phases of a step are its Runge-Kutta stages, then each filter, and then the sampling of the means.
const STAGES: usize = 3;

impl Flow {
    pub fn new(settings: &Settings, geometry: &Geometry) -> Result<Self> {
        settings.check()?;
        let depth = settings.depth();
        if let Some(axis) = (0..3).find(|&axis| geometry.ends.bounded[axis] && geometry.points[axis] <= depth) {
            return Err(refusal("grid.points", format!("the bounded {} needs more than {depth}", AXES[axis])));
        }
        Ok(Self { settings: settings.clone(), geometry: *geometry, slots: Slots::new(settings) })
    }

    fn axes(&self) -> impl Iterator<Item = usize> + use<> {
        let active = self.geometry.active();
        (0..3).filter(move |&axis| active[axis])
    }

    /// Checks the initial state, whose temperature may still hold a pressure. Every rank calls this.
    pub fn start(&self, fields: &mut Fields, holds_pressure: bool) -> Result<()> {
        let (precision, parameters) = (fields.shape.precision, self.parameters());
        let terms = self.trace(&[0, ENERGY].map(|field| Output::Plain(Reported::Field(field))), precision);
        let found = Reducer::new(fields, terms, vec![Moment::Value; 2])?.reduce(fields, &parameters)?;
        let names = ["rho", if holds_pressure { "p" } else { "T" }];
        if let Some((name, found)) = names.into_iter().zip(found).find(|(_, found)| found.min <= 0.0) {
            let message = format!("must be positive everywhere, but its least value is {}", found.min);
            return Err(refusal(&format!("initial.{name}"), message));
        }
        let temperature = Term::derived(self.trace(&[Output::Plain(Reported::Temperature)], precision));
        if holds_pressure { fields.assign(ENERGY, &temperature, &parameters, &[]) } else { Ok(()) }
    }
}

impl Model for Flow {
    fn fields(&self) -> Vec<&str> {
        self.settings.fields()
    }

    fn schedule(&self, precision: Precision, with_speed: bool) -> Schedule {
        let mut phases: Vec<_> = (0..STAGES).map(|stage| self.stage_phase(stage, with_speed, precision)).collect();
        if self.settings.mass_flux.is_some() {
            let momentum_and_volume = [Reported::Conserved(1), Reported::One].map(Output::Weighted);
            phases[0].operations.insert(0, GridOperation::Reduce(self.trace(&momentum_and_volume, precision)));
        }
        phases.extend(self.settings.filters.iter().map(|filter| self.filter_phase(filter, precision)));
        phases.extend(self.settings.statistics.iter().map(|_| self.sampling_phase(precision)));
        let boundaries = self.fillings(precision).into_iter().map(Boundary::Wall).collect();
        Schedule::new(Shape::new(self.slots.count(), precision, self.settings.depth()), phases, boundaries)
    }

    fn fault(&self, field: usize) -> String {
        match self.slots.states.iter().map(|first| field.wrapping_sub(*first)).find(|&own| own < COMPONENTS) {
            Some(own @ (0 | ENERGY)) => format!("{} is not positive and finite", FIELDS[own]),
            own => format!("{} is not finite", own.map_or("a viscous flux", |own| FIELDS[own])),
        }
    }

    fn parameters(&self) -> Parameters {
        let mut parameters = Parameters::default();
        Gas::new(&self.settings).write(&mut parameters);
        self.write_spacing(&mut parameters);
        parameters
    }

    fn write_phase_parameters(&self, step: Step, phase: usize, parameters: &mut Parameters) {
        let mut timing = Timing::of_stage(step, phase.min(STAGES - 1));
        if phase >= STAGES {
            // A sample is weighted by the time since the one before it, and a filter has no weight.
            let sampled = self.settings.statistics.as_ref().filter(|_| phase == STAGES + self.settings.filters.len());
            timing.weight = sampled.map_or(0.0, |statistics| statistics.steps.0 as f64 * step.dt);
        }
        timing.write(parameters);
    }

    fn runs_phase(&self, step: Step, phase: usize) -> bool {
        phase.checked_sub(STAGES).is_none_or(|number| match self.settings.filters.get(number) {
            Some(filter) => filter.follows(step),
            None => self.settings.statistics.as_ref().is_some_and(|statistics| statistics.samples(step)),
        })
    }

    /// Sets the force that makes up within one step for the mass flux that the last step has lost.
    fn apply_feedback(&self, step: Step, _: usize, reduced: &[Statistics], parameters: &mut Parameters) {
        let wanted = self.settings.mass_flux.map_or(0.0, |wanted| wanted.0);
        Drive { force: (wanted - reduced[0].sum / reduced[1].sum) / step.dt.max(step.previous_dt) }.write(parameters);
    }

    fn speed(&self, precision: Precision) -> Traced {
        self.trace(&[Output::Plain(Reported::LimitingRate)], precision)
    }

    fn stable_step(&self, cfl: f64, rate: f64) -> f64 {
        cfl.min(self.largest_cfl()) / rate
    }
}
