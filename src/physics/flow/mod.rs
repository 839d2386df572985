//! The compressible Euler and Navier-Stokes equations, in conservative finite differences.

mod diagnostics;
mod faces;
mod gas;
mod inviscid;
mod positivity;
mod reconstruction;
mod settings;
mod stages;
mod viscous;

pub use settings::{Condition, Face, Heat, Settings};

use super::{Diagnostics, Equations};
use crate::error::{Error, Result};
use crate::grid::chain::Link;
use crate::grid::{Fields, Geometry, Model, Moment, Parameters, Reducer, Shape, Step, Term, Traced, Wall};
use crate::math::Precision;
use crate::math::formula::AXES;
use diagnostics::{Output, Term as Reported};
use gas::{COMPONENTS, ENERGY, Gas};
use settings::Scheme;

pub const FIELDS: [&str; COMPONENTS] = ["rho", "u", "v", "w", "T"];

pub struct Flow {
    settings: Settings,
    geometry: Geometry,
}

/// How far a pass reads.
fn depth(settings: &Settings) -> usize {
    let is_narrow = matches!(settings.scheme, Scheme::Weno5 | Scheme::Nnd2 | Scheme::Central);
    settings.radius().max(if is_narrow { 3 } else { 4 })
}

pub fn shape(settings: &Settings, precision: Precision) -> Shape {
    let fluxes = settings.reynolds.map_or(0, |_| viscous::FLUXES);
    let shape = Shape::new(stages::VISCOUS + fluxes, precision, depth(settings));
    Shape { arrays: 1, halo_fields: COMPONENTS, sent_fields: COMPONENTS + fluxes, ..shape }
}

impl Flow {
    pub fn new(settings: &Settings, geometry: &Geometry) -> Result<Self> {
        if ![6, 8].contains(&settings.viscous_order.0) {
            return Err(Error::input(format!("flow.viscous_order: must be 6 or 8, not {}", settings.viscous_order.0)));
        }
        if !(settings.gamma.0 > 1.0 && settings.gamma.0 < 3.0) {
            return Err(Error::input(format!("flow.gamma: must lie between 1 and 3, not {}", settings.gamma.0)));
        }
        let depth = depth(settings);
        if let Some(axis) = (0..3).find(|&axis| geometry.ends.bounded[axis] && geometry.points[axis] <= depth) {
            return Err(Error::input(format!("grid.points: the bounded {} needs more than {depth}", AXES[axis])));
        }
        Ok(Self { settings: settings.clone(), geometry: *geometry })
    }

    /// Checks the initial state, whose temperature may still hold a pressure. Every rank calls this.
    pub fn start(&self, fields: &mut Fields, holds_pressure: bool) -> Result<()> {
        let (precision, parameters) = (fields.shape.precision, self.parameters());
        let terms = self.trace(&[0, ENERGY].map(|field| Output::Plain(Reported::Field(field))), precision);
        let found = Reducer::new(fields, terms, vec![Moment::Value; 2])?.reduce(fields, &parameters)?;
        let names = ["rho", if holds_pressure { "p" } else { "T" }];
        if let Some((name, found)) = names.into_iter().zip(found).find(|(_, found)| found.min <= 0.0) {
            return Err(Error::input(format!(
                "initial.{name}: must be positive everywhere, but its least value is {}",
                found.min
            )));
        }
        let temperature = Term::derived(self.trace(&[Output::Plain(Reported::Temperature)], precision));
        if holds_pressure { fields.assign(ENERGY, (&temperature, &parameters), &[]) } else { Ok(()) }
    }
}

impl Model for Flow {
    fn fields(&self) -> Vec<&str> {
        FIELDS.into()
    }

    fn links(&self, with_speed: bool, precision: Precision) -> Vec<Link> {
        self.chain(with_speed, precision)
    }

    fn stages(&self) -> usize {
        3
    }

    fn walls(&self, precision: Precision) -> Vec<Wall> {
        self.fillings(precision)
    }

    fn fault(&self, field: usize) -> String {
        match (field < stages::VISCOUS).then_some(field % COMPONENTS) {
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
        self.write_timing(step, pass, parameters);
    }

    fn speed(&self, precision: Precision) -> Traced {
        self.trace(&[Output::Plain(Reported::LimitingRate)], precision)
    }

    fn stable_step(&self, cfl: f64, rate: f64) -> f64 {
        cfl.min(self.largest_cfl()) / rate
    }
}

impl Equations for Flow {
    fn series(&self, precision: Precision) -> Diagnostics {
        self.series_columns(precision)
    }

    fn quantity(&self, name: &str, precision: Precision) -> Result<Diagnostics> {
        self.reductions_of(name, precision)
    }

    fn derived(&self, precision: Precision) -> Vec<(String, Term)> {
        self.derived_fields(precision)
    }

    /// That of the central difference of order 8.
    fn largest_cfl(&self) -> f64 {
        1.0
    }
}
