//! Compressible magnetohydrodynamics: sixth order in space, third in time.

mod checks;
mod diagnostics;
mod entry;
mod equations;
mod forcing;
mod formulas;
mod input;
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
pub use settings::MhdSettings;

use super::Equations;
use crate::error::Result;
use crate::grid::runge_kutta::Stage;
use crate::grid::{
    FieldShape, GridBoundary, GridGeometry, GridModel, Parameters, StepSchedule, TimeStep, TracedPass, operators,
};
use crate::math::Precision;
use equations::{Coefficients, MhdSwitches};
use forcing::Forcing;
use formulas::{SHEAR_OFFSET, Times};

/// The equations of MHD on a given grid.
pub struct Mhd {
    settings: MhdSettings,
    geometry: GridGeometry,
    switches: MhdSwitches,
    forcing: Option<Forcing>,
}

/// Whether shear makes the boundary along x shear-periodic on this grid.
fn is_shear_periodic(geometry: &GridGeometry) -> bool {
    geometry.active()[1] && !geometry.ends.bounded[0]
}

impl Mhd {
    pub fn new(settings: &MhdSettings, geometry: &GridGeometry) -> Result<Self> {
        let switches = settings.switches();
        let mhd = Self { settings: settings.clone(), geometry: *geometry, switches, forcing: None };
        mhd.check()?;
        let forcing = settings.forcing.as_ref().map(|forcing| Forcing::new(forcing, settings.sound_speed.0, geometry));
        Ok(Self { forcing: forcing.transpose()?, ..mhd })
    }

    /// The rate of shear, if the boundary along x is shear-periodic.
    fn boundary_shear(&self) -> Option<f64> {
        self.settings.shear.filter(|_| is_shear_periodic(&self.geometry)).map(|rate| rate.0)
    }
}

impl GridModel for Mhd {
    fn fields(&self) -> Vec<&str> {
        self.switches.fields()
    }

    fn schedule(&self, precision: Precision, with_speed: bool) -> StepSchedule {
        let phases = Stage::ALL.map(|stage| self.phase(stage, with_speed, precision));
        let shear = self.boundary_shear().map(|_| GridBoundary::ShearPeriodic { offset_slot: SHEAR_OFFSET });
        let boundaries = self.walls(precision).into_iter().map(GridBoundary::Wall).chain(shear).collect();
        StepSchedule::new(FieldShape::new(self.fields().len(), precision, operators::RADIUS), phases.into(), boundaries)
    }

    fn fault(&self, field: usize) -> String {
        let name = self.fields()[field];
        match self.settings.formulas_on(name).join(" and ") {
            keys if keys.is_empty() => format!("{name} is not finite"),
            keys => format!("{name}, which depends on {keys}, is not finite"),
        }
    }

    fn parameters(&self) -> Parameters {
        let (Self { settings, geometry, .. }, mut parameters) = (self, Parameters::default());
        operators::write_weights(geometry, operators::RADIUS, &mut parameters);
        Coefficients::new(settings, geometry).write(&mut parameters);
        self.write_optional_terms(&mut parameters);
        // Each formula has a slot, so that a constant one can change during a run without recompiling.
        for (slot, (_, formula)) in (Times::END..).zip(settings.formulas()) {
            parameters.set(slot, formula.constant().unwrap_or(0.0));
        }
        parameters
    }

    fn write_phase_parameters(&self, step: TimeStep, phase: usize, parameters: &mut Parameters) {
        let (geometry, stage) = (&self.geometry, Stage::ALL[phase]);
        stage.write_weights(step.dt, parameters);
        let [before, after] = stage.times(step);
        let shear = self.boundary_shear().unwrap_or(0.0);
        let shear_offset = (shear * after * geometry.length(0) / geometry.length(1)).fract();
        Times { before, after, shear_offset: shear_offset * geometry.points[1] as f64 }.write(parameters);
        if let Some(forcing) = self.forcing.as_ref().filter(|_| stage.is_last()) {
            forcing.kick(step, shear_offset).write(parameters);
        }
    }

    fn speed(&self, precision: Precision) -> TracedPass {
        self.trace(precision, |point| vec![point.signal_speed()])
    }

    fn stable_step(&self, cfl: f64, speed: f64) -> f64 {
        cfl.min(self.largest_cfl()) * self.geometry.smallest_spacing() / speed
    }
}
