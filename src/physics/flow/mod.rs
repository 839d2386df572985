//! The compressible Euler and Navier-Stokes equations, in conservative finite differences.

mod central;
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
mod local_grid;
mod numbering;
mod on_walls;
mod outflow;
mod positivity;
mod profile;
mod reconstruction;
mod settings;
mod similarity;
mod solid;
mod sparse;
mod stages;
mod statistics;
mod turbulence;
mod viscous;
mod waves;

pub use conditions::{Condition, FaceConditions, PrescribedState, ThermalValue};
pub use entry::ENTRY;
pub use filter::Filter;
use numbering::{FieldNumbering, StaticField};
pub use profile::Profile;
pub use settings::{FlowSettings, GridKind};
pub use turbulence::Turbulence;

use super::{Equations, Physics};
use crate::codegen::trace::Trace;
use crate::error::Result;
use crate::grid::{
    FieldShape, FieldTerm, Fields, GridBoundary, GridGeometry, GridModel, GridOperation, GridPoint, Parameters,
    Reducer, StepSchedule, SummedPower, TermStatistics, TimeStep, TracedPass, Tracer,
};
use crate::input::document::refusal;
use crate::math::formula::AXES;
use crate::math::{Precision, Real};
use gas::{COMPONENTS, ENERGY, FlowState, Gas};
use local_grid::LocalGrid;
use stages::{BodyForce, Timing};

pub const FIELDS: [&str; COMPONENTS] = ["rho", "u", "v", "w", "T"];

/// The equations of a flow on a given grid.
pub struct Flow {
    settings: FlowSettings,
    geometry: GridGeometry,
    numbering: FieldNumbering,
}

/// The phases of a step are its Runge-Kutta stages, then each filter, and then the sampling of the means.
const STAGES: usize = 3;

impl Flow {
    pub fn new(settings: &FlowSettings, geometry: &GridGeometry) -> Result<Self> {
        let depth = settings.depth();
        if let Some(axis) = (0..3).find(|&axis| geometry.ends.bounded[axis] && geometry.points[axis] <= depth) {
            return Err(refusal("grid.points", format!("the bounded {} needs more than {depth}", AXES[axis])));
        }
        Ok(Self { settings: settings.clone(), geometry: *geometry, numbering: FieldNumbering::new(settings) })
    }

    fn axes(&self) -> impl Iterator<Item = usize> + use<> {
        let active = self.geometry.active();
        (0..3).filter(move |&axis| active[axis])
    }

    fn trace(&self, precision: Precision, values: impl FnOnce(&LocalGrid<Tracer>) -> Vec<Trace>) -> TracedPass {
        TracedPass::new(precision, |point| values(&LocalGrid { flow: self, point }))
    }

    /// Checks the initial state, and converts `T` from a pressure if it `holds_pressure`. Every rank calls this.
    pub fn start(&self, fields: &mut Fields, holds_pressure: bool) -> Result<()> {
        let (precision, parameters) = (fields.shape.precision, self.parameters());
        let terms = TracedPass::new(precision, |point| vec![point.load(0, [0; 3]), point.load(ENERGY, [0; 3])]);
        let found = Reducer::new(fields, terms, vec![SummedPower::Value; 2])?.reduce(fields, &parameters)?;
        let names = ["rho", if holds_pressure { "p" } else { "T" }];
        if let Some((name, found)) = names.into_iter().zip(found).find(|(_, found)| found.min <= 0.0) {
            let message = format!("must be positive everywhere, but its least value is {}", found.min);
            return Err(refusal(&format!("initial.{name}"), message));
        }
        let temperature = FieldTerm::derived(TracedPass::new(precision, |point| {
            vec![point.load(ENERGY, [0; 3]) / (Gas::read(point).gas_constant * point.load(0, [0; 3]))]
        }));
        if holds_pressure { fields.assign(ENERGY, &temperature, &parameters, &[]) } else { Ok(()) }
    }
}

impl GridModel for Flow {
    fn fields(&self) -> Vec<&str> {
        self.settings.fields()
    }

    fn schedule(&self, precision: Precision, with_speed: bool) -> StepSchedule {
        let mut phases: Vec<_> = (0..STAGES).map(|stage| self.stage_phase(stage, with_speed, precision)).collect();
        if self.settings.mass_flux.is_some() {
            let momentum_and_volume = self.trace(precision, |grid| {
                let momentum = FlowState::load(grid.point, 0, [0; 3]).conserved(&Gas::read(grid.point))[1];
                [momentum, Real::of(1.0)].map(|term| term * grid.weight()).into()
            });
            phases[0].operations.insert(0, GridOperation::Reduce(momentum_and_volume));
        }
        phases.extend(self.settings.filters.iter().map(|filter| self.filter_phase(filter, precision)));
        phases.extend(self.settings.statistics.iter().map(|_| self.sampling_phase(precision)));
        let boundaries = self.walls(precision).into_iter().map(GridBoundary::Wall).collect();
        let fields = self.numbering.first_static + self.numbering.statics.len();
        StepSchedule::new(FieldShape::new(fields, precision, self.settings.depth()), phases, boundaries)
    }

    fn fault(&self, field: usize) -> String {
        let mut components = self.numbering.states.iter().map(|first| field.wrapping_sub(*first));
        match components.find(|&component| component < COMPONENTS) {
            Some(component @ (0 | ENERGY)) => format!("{} is not positive and finite", FIELDS[component]),
            component => format!("{} is not finite", component.map_or("a viscous flux", |component| FIELDS[component])),
        }
    }

    fn parameters(&self) -> Parameters {
        let mut parameters = Parameters::default();
        Gas::new(&self.settings).write(&mut parameters);
        self.write_spacing(&mut parameters);
        parameters
    }

    fn write_phase_parameters(&self, step: TimeStep, phase: usize, parameters: &mut Parameters) {
        let mut timing = Timing::of_stage(step, phase.min(STAGES - 1));
        if phase >= STAGES {
            // A sample is weighted by the time since the one before it, and a filter has no weight.
            let sampled = self.settings.statistics.as_ref().filter(|_| phase == STAGES + self.settings.filters.len());
            timing.weight = sampled.map_or(0.0, |statistics| statistics.steps.0 as f64 * step.dt);
        }
        timing.write(parameters);
    }

    fn runs_phase(&self, step: TimeStep, phase: usize) -> bool {
        let (settings, is_due) = (&self.settings, |steps: u64| (step.number + 1).is_multiple_of(steps));
        phase.checked_sub(STAGES).is_none_or(|number| match settings.filters.get(number) {
            Some(filter) => is_due(filter.steps) && step.end <= filter.end,
            None => settings.statistics.as_ref().is_some_and(|means| step.end > means.start.0 && is_due(means.steps.0)),
        })
    }

    /// Sets the body force that restores the wanted mass flux within one step.
    fn apply_feedback(&self, step: TimeStep, _: usize, reduced: &[TermStatistics], parameters: &mut Parameters) {
        let wanted = self.settings.mass_flux.map_or(0.0, |wanted| wanted.0);
        let mass_flux = reduced[0].sum / reduced[1].sum;
        BodyForce { force: (wanted - mass_flux) / step.dt.max(step.previous_dt) }.write(parameters);
    }

    fn speed(&self, precision: Precision) -> TracedPass {
        self.trace(precision, |grid| vec![grid.limiting_rate(&FlowState::load(grid.point, 0, [0; 3]))])
    }

    fn stable_step(&self, cfl: f64, rate: f64) -> f64 {
        cfl.min(self.largest_cfl()) / rate
    }
}
