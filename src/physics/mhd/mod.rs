//! Compressible magnetohydrodynamics: sixth order in space, third in time.

mod checks;
mod diagnostics;
mod entry;
mod equations;
mod forcing;
mod formulas;
mod input;
mod invariants;
mod options;
mod passes;
mod quantities;
mod settings;
mod shell;
mod shock;
mod sources;
mod start;
mod term_formula;
mod walls;

pub use entry::ENTRY;
pub use settings::Settings;

use super::{Diagnostics, Equations};
use crate::error::Result;
use crate::grid::runge_kutta::{self, Stage};
use crate::grid::{Boundary, Geometry, Model, Parameters, Schedule, Shape, Spectrum, Step, Term, Traced, operators};
use crate::math::Precision;
use equations::{Coefficients, Terms};
use forcing::Forcing;
use formulas::{SLIDE, Times};
use options::Numbers;
use passes::Work;

/// The settings on a grid, which is all that shapes the passes.
pub struct Setup {
    settings: Settings,
    geometry: Geometry,
    terms: Terms,
}

impl Setup {
    /// The rate of shear, if the boundary along x is shear-periodic.
    fn boundary_shear(&self) -> Option<f64> {
        let slides = self.geometry.active()[1] && !self.geometry.ends.bounded[0];
        self.settings.shear.filter(|_| slides).map(|rate| rate.0)
    }
}

pub struct Mhd {
    setup: Setup,
    forcing: Option<Forcing>,
}

impl Mhd {
    pub fn new(settings: &Settings, geometry: &Geometry) -> Result<Self> {
        let setup = Setup { settings: settings.clone(), geometry: *geometry, terms: settings.terms() };
        setup.check()?;
        let forcing = settings.forcing.as_ref().map(|forcing| Forcing::new(forcing, settings.sound_speed.0, geometry));
        Ok(Self { setup, forcing: forcing.transpose()? })
    }
}

impl Model for Mhd {
    fn fields(&self) -> Vec<&str> {
        self.setup.terms.fields()
    }

    fn schedule(&self, precision: Precision, with_speed: bool) -> Schedule {
        let phases = Stage::ALL.map(|stage| self.setup.phase(stage, with_speed, precision));
        let shear = self.setup.boundary_shear().map(|_| Boundary::ShearPeriodic { offset_slot: SLIDE });
        let boundaries = self.setup.walls(precision).into_iter().map(Boundary::Wall).chain(shear).collect();
        Schedule::new(Shape::new(self.fields().len(), precision, operators::RADIUS), phases.into(), boundaries)
    }

    fn fault(&self, field: usize) -> String {
        let name = self.fields()[field];
        match self.setup.settings.formulas_on(name).join(" and ") {
            keys if keys.is_empty() => format!("{name} is not finite"),
            keys => format!("{name}, which depends on {keys}, is not finite"),
        }
    }

    fn parameters(&self) -> Parameters {
        let (Setup { settings, geometry, .. }, mut parameters) = (&self.setup, Parameters::default());
        operators::write_weights(geometry, operators::RADIUS, &mut parameters);
        Coefficients::new(settings, geometry).write(&mut parameters);
        Numbers::new(&self.setup).write(&mut parameters);
        self.setup.write_constants(&mut parameters);
        parameters
    }

    fn write_phase_parameters(&self, step: Step, phase: usize, parameters: &mut Parameters) {
        let (geometry, stage) = (&self.setup.geometry, Stage::ALL[phase]);
        stage.write_weights(step.dt, parameters);
        let [before, after] = stage.times(step);
        let shear = self.setup.boundary_shear().unwrap_or(0.0);
        let slide = (shear * after * geometry.length(0) / geometry.length(1)).fract();
        Times { before, after, slide: slide * geometry.points[1] as f64 }.write(parameters);
        if let Some(forcing) = self.forcing.as_ref().filter(|_| stage.is_last()) {
            forcing.kick(step, slide).write(parameters);
        }
    }

    fn speed(&self, precision: Precision) -> Traced {
        self.setup.trace(Work::Terms(&[quantities::Term::SignalSpeed]), precision)
    }

    fn stable_step(&self, cfl: f64, speed: f64) -> f64 {
        cfl.min(self.largest_cfl()) * self.setup.geometry.smallest_spacing() / speed
    }
}

impl Equations for Mhd {
    fn series(&self, precision: Precision) -> Diagnostics {
        self.setup.series_columns(precision)
    }

    fn quantity(&self, name: &str, precision: Precision) -> Result<Diagnostics> {
        self.setup.reductions_of(name, precision)
    }

    fn derived(&self, precision: Precision) -> Vec<(String, Term)> {
        self.setup.derived_fields(precision)
    }

    fn spectra(&self, precision: Precision) -> Vec<Spectrum> {
        self.setup.spectra(precision)
    }

    fn largest_cfl(&self) -> f64 {
        runge_kutta::largest_cfl(&self.setup.geometry, self.setup.terms.magnetic)
    }
}
