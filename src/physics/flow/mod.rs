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
use crate::grid::chain::Link;
use crate::grid::{Fields, Geometry, Model, Moment, Parameters, Reducer, Shape, Statistics, Step, Term, Traced};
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
    /// By link.
    duties: Vec<Duty>,
}

/// What some links in a row are for.
#[derive(Clone, Copy, PartialEq)]
enum Duty {
    Stage(usize),
    Filter(usize),
    Sample,
}

pub fn shape(settings: &Settings, precision: Precision) -> Shape {
    let fluxes = settings.reynolds.map_or(0, |_| viscous::FLUXES);
    let shape = Shape::new(Slots::new(settings).count(), precision, settings.depth());
    Shape { arrays: 1, halo_fields: COMPONENTS, sent_fields: COMPONENTS + fluxes, ..shape }
}

impl Flow {
    pub fn new(settings: &Settings, geometry: &Geometry) -> Result<Self> {
        settings.check()?;
        let depth = settings.depth();
        if let Some(axis) = (0..3).find(|&axis| geometry.ends.bounded[axis] && geometry.points[axis] <= depth) {
            return Err(refusal("grid.points", format!("the bounded {} needs more than {depth}", AXES[axis])));
        }
        let flow =
            Self { settings: settings.clone(), geometry: *geometry, slots: Slots::new(settings), duties: vec![] };
        let stages = (0..3).map(|stage| (Duty::Stage(stage), flow.links_per_stage()));
        let filters = (0..).map(Duty::Filter).zip(settings.filters.iter().map(|filter| flow.links_per_filter(filter)));
        let samples = settings.statistics.iter().map(|_| (Duty::Sample, 1 + usize::from(flow.has_viscous_walls())));
        let duties = stages.chain(filters).chain(samples).flat_map(|(duty, links)| vec![duty; links]).collect();
        Ok(Self { duties, ..flow })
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
        if holds_pressure { fields.assign(ENERGY, (&temperature, &parameters), &[]) } else { Ok(()) }
    }
}

impl Model for Flow {
    fn fields(&self) -> Vec<&str> {
        self.settings.fields()
    }

    fn links(&self, with_speed: bool, precision: Precision) -> Vec<Link> {
        let links = |duties: &[Duty]| match duties[0] {
            Duty::Stage(stage) => self.stage_links(stage, with_speed, precision),
            Duty::Filter(number) => self.filter_links(&self.settings.filters[number], precision),
            Duty::Sample => self.sampling_links(precision),
        };
        self.duties.chunk_by(|own, next| own == next).flat_map(links).collect()
    }

    fn stages(&self) -> usize {
        3
    }

    fn walls(&self, precision: Precision) -> Vec<crate::grid::Wall> {
        self.fillings(precision)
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

    fn prepare(&self, step: Step, pass: usize, parameters: &mut Parameters) {
        let between_samples = self.settings.statistics.as_ref().map_or(0.0, |own| own.steps.0 as f64 * step.dt);
        let timing = match self.duties[pass] {
            Duty::Stage(stage) => Timing::of_stage(step, stage),
            Duty::Filter(_) => Timing { weight: 0.0, ..Timing::of_stage(step, 2) },
            Duty::Sample => Timing { weight: between_samples, ..Timing::of_stage(step, 2) },
        };
        timing.write(parameters);
    }

    fn takes(&self, step: Step, pass: usize) -> bool {
        match self.duties[pass] {
            Duty::Stage(_) => true,
            Duty::Filter(number) => self.settings.filters[number].follows(step),
            Duty::Sample => self.settings.statistics.as_ref().is_some_and(|own| own.samples(step)),
        }
    }

    fn gauges(&self, precision: Precision) -> Option<Traced> {
        let outputs = [Reported::Conserved(1), Reported::One].map(Output::Weighted);
        self.settings.mass_flux.map(|_| self.trace(&outputs, precision))
    }

    /// The force makes up within one step for what the last has lost.
    fn steer(&self, gauges: &[Statistics], dt: f64, parameters: &mut Parameters) {
        let wanted = self.settings.mass_flux.map_or(0.0, |wanted| wanted.0);
        Drive { force: (wanted - gauges[0].sum / gauges[1].sum) / dt }.write(parameters);
    }

    fn speed(&self, precision: Precision) -> Traced {
        self.trace(&[Output::Plain(Reported::LimitingRate)], precision)
    }

    fn stable_step(&self, cfl: f64, rate: f64) -> f64 {
        cfl.min(self.largest_cfl()) / rate
    }
}
