//! Compressible magnetohydrodynamics: sixth order in space, third in time.

mod diagnostics;
mod equations;
mod forcing;
mod settings;
mod shell;

pub use settings::Settings;

use super::{Diagnostics, Equations};
use crate::error::{Error, Result};
use crate::grid::runge_kutta::{self, Stage};
use crate::grid::{Geometry, Model, Parameters, Pass, Point, Program, Step, Term, Traced, operators};
use crate::math::Precision;
use crate::math::vector::each_axis;
use equations::{Coefficients, LNRHO, POTENTIAL, State, Terms, VELOCITY};
use forcing::{Forcing, Kick};

pub struct Mhd {
    geometry: Geometry,
    terms: Terms,
    coefficients: Coefficients<f64>,
    forcing: Option<Forcing>,
}

impl Mhd {
    pub fn new(settings: &Settings, geometry: &Geometry) -> Result<Self> {
        if settings.imposed_field.is_some() && !settings.magnetic {
            return Err(Error::input("mhd.imposed_field: needs `magnetic = true`"));
        }
        let forcing = settings.forcing.as_ref().map(|forcing| Forcing::new(forcing, settings.sound_speed.0, geometry));
        let coefficients = Coefficients::new(settings, geometry);
        Ok(Self { geometry: *geometry, terms: settings.terms(), coefficients, forcing: forcing.transpose()? })
    }
}

/// One stage of a step.
struct Substep {
    terms: Terms,
    active: [bool; 3],
    stage: Stage,
    with_speed: bool,
}

impl Pass for Substep {
    #[inline(always)]
    fn evaluate<P: Point>(&self, point: &mut P) {
        let Self { terms, stage, .. } = *self;
        let state = State::new(point, terms, self.active);
        let rates = state.rates();
        if self.with_speed && stage.is_last() {
            let speed = state.signal_speed();
            point.speed(speed);
        }
        let mut velocity = each_axis!(a => stage.advance(point, VELOCITY + a, rates.velocity[a]));
        if terms.forcing && stage.is_last() {
            velocity = velocity + Kick::read(point).at(point);
        }
        point.store(LNRHO, stage.advance(point, LNRHO, rates.lnrho));
        each_axis!(a => point.store(VELOCITY + a, velocity[a]));
        if terms.magnetic {
            each_axis!(a => point.store(POTENTIAL + a, stage.advance(point, POTENTIAL + a, rates.potential[a])));
        }
        if terms.entropy {
            point.store(terms.entropy_field(), stage.advance(point, terms.entropy_field(), rates.entropy));
        }
    }
}

impl Model for Mhd {
    fn fields(&self) -> Vec<&str> {
        self.terms.fields()
    }

    fn passes(&self, with_speed: bool) -> Vec<Box<dyn Program>> {
        let substep = |stage| Substep { terms: self.terms, active: self.geometry.active(), stage, with_speed };
        Stage::ALL.map(|stage| Box::new(substep(stage)) as Box<dyn Program>).into()
    }

    fn parameters(&self) -> Parameters {
        let mut parameters = Parameters::default();
        operators::write_weights(&self.geometry, operators::RADIUS, &mut parameters);
        self.coefficients.write(&mut parameters);
        parameters
    }

    fn prepare(&self, step: Step, pass: usize, parameters: &mut Parameters) {
        let stage = Stage::ALL[pass];
        stage.write_weights(step.dt, parameters);
        if let Some(forcing) = self.forcing.as_ref().filter(|_| stage.is_last()) {
            forcing.kick(step).write(parameters);
        }
    }

    fn speed(&self, precision: Precision) -> Traced {
        self.trace_speed(precision)
    }

    fn stable_step(&self, cfl: f64, speed: f64) -> f64 {
        cfl.min(self.largest_cfl()) * self.geometry.smallest_spacing() / speed
    }
}

impl Equations for Mhd {
    fn series(&self, precision: Precision) -> Diagnostics {
        self.series_columns(precision)
    }

    fn quantity(&self, name: &str, precision: Precision) -> Result<Diagnostics> {
        self.reductions_of(name, precision)
    }

    fn derived(&self, precision: Precision) -> Vec<(String, Term)> {
        self.derived_fields(precision)
    }

    fn largest_cfl(&self) -> f64 {
        runge_kutta::largest_cfl(&self.geometry, self.terms.magnetic)
    }
}
