//! The scalar wave equation: leapfrog in time, and orders 2 to 8 in space.

/// Runs `$body` with the [`Differences`] of a wave's order.
macro_rules! with_differences {
    ($wave:expr, $differences:ident => $body:expr) => {
        with_differences!($wave, $differences, $body, 1 2 3 4)
    };
    ($wave:expr, $differences:ident, $body:expr, $($radius:literal)*) => {
        match $wave.storage.radius {
            $($radius => {
                let $differences = Differences::<$radius> { active: $wave.geometry.active(), has_speed: $wave.storage.has_speed };
                $body
            })*
            _ => unreachable!("the case has checked the order"),
        }
    };
}

mod dispersion;
mod entry;
mod equations;
mod input;
mod pml;
mod sinc;
mod spectrum;
mod survey;
mod time_step;

pub use dispersion::DispersionLimit;
pub use entry::ENTRY;
pub use survey::{Signal, Survey, WaveSource};

use super::diagnostics::Report;
use super::{Diagnostics, Equations};
use crate::error::Result;
use crate::grid::blocking::{
    LeapfrogPass, LeapfrogScheme, LeapfrogStorage, OldLevel, PREVIOUS, SPEED, StepRequest, U, WaveBoundaries, WaveFace,
};
use crate::grid::{
    FieldTerm, GridGeometry, GridModel, GridPoint, Parameters, PointSignals, StepSchedule, TracedPass, Tracer,
};
use crate::math::Precision;
use equations::{Differences, StepCoefficients};
use pml::Absorption;
use std::rc::Rc;
use std::sync::Arc;
use survey::SurveyOnGrid;

/// The keys of `[wave]`, and the faces of `[boundary]`.
#[derive(Clone, Debug)]
pub struct WaveSettings {
    /// The wave speed, unless it varies from point to point.
    pub speed: Option<f64>,
    pub storage: LeapfrogStorage,
    pub absorbing_width: usize,
    pub steps_per_pass: Option<usize>,
    pub survey: Survey,
    pub dispersion_limit: Option<DispersionLimit>,
}

impl WaveSettings {
    pub fn new(speed: Option<f64>, order: usize, faces: [[WaveFace; 2]; 3], geometry: &GridGeometry) -> Self {
        let (walls, survey) = (WaveBoundaries::new(faces, geometry), Survey::default());
        let storage = LeapfrogStorage { walls, radius: order / 2, has_speed: speed.is_none() };
        let absorbing_width = geometry.ends.layers.as_flattened().iter().fold(1, |widest, &width| width.max(widest));
        Self { speed, storage, absorbing_width, steps_per_pass: None, survey, dispersion_limit: None }
    }
}

/// The names of the stored fields, which end with the memory variables of the absorbing layers.
fn fields(storage: &LeapfrogStorage) -> Vec<&'static str> {
    const MEMORIES: [[&str; 3]; 3] = [
        ["layer_x_below", "layer_x_above", "layer_x"],
        ["layer_y_below", "layer_y_above", "layer_y"],
        ["layer_z_below", "layer_z_above", "layer_z"],
    ];
    let memories = (0..3).filter(|&axis| storage.walls.absorbs(axis)).flat_map(|axis| MEMORIES[axis]);
    ["u", "u_previous"].into_iter().chain(storage.has_speed.then_some("speed")).chain(memories).collect()
}

#[derive(Clone)]
pub struct Wave {
    geometry: GridGeometry,
    storage: LeapfrogStorage,
    speed: Option<f64>,
    absorbing_width: usize,
    steps_per_pass: Option<usize>,
    signals: Arc<SurveyOnGrid>,
    dispersion_limit: Option<DispersionLimit>,
}

impl Wave {
    pub fn new(settings: &WaveSettings, geometry: &GridGeometry) -> Self {
        let WaveSettings { speed, storage, absorbing_width, steps_per_pass, dispersion_limit, .. } = *settings;
        let storage = LeapfrogStorage { walls: WaveBoundaries::new(storage.walls.faces, geometry), ..storage };
        let signals = Arc::new(SurveyOnGrid::new(settings.survey.clone(), *geometry, storage.walls));
        Self { geometry: *geometry, storage, speed, absorbing_width, steps_per_pass, signals, dispersion_limit }
    }

    fn max_travel_per_step(&self) -> f64 {
        equations::max_travel_per_step(&self.geometry, self.storage.radius)
    }
}

impl LeapfrogScheme for Wave {
    fn storage(&self) -> LeapfrogStorage {
        self.storage
    }

    fn uniform_speed(&self) -> Option<f64> {
        self.speed
    }

    fn time_step(&self, request: StepRequest) -> Result<f64> {
        self.choose_step(request)
    }

    fn step(&self) -> Box<dyn LeapfrogPass> {
        with_differences!(self, differences => Box::new(differences))
    }

    fn absorption(&self, axis: usize) -> Box<dyn LeapfrogPass> {
        let memory = self.storage.memory(axis);
        with_differences!(self, differences => match axis {
            0 => Box::new(Absorption::<_, 0> { differences, memory }),
            1 => Box::new(Absorption::<_, 1> { differences, memory }),
            _ => Box::new(Absorption::<_, 2> { differences, memory }),
        })
    }

    fn level_before(&self, precision: Precision) -> FieldTerm {
        let level = |point: &Tracer| with_differences!(self, differences => vec![differences.level_before(point)]);
        FieldTerm::derived(TracedPass::new(precision, level))
    }

    fn parameters(&self, dt: f64, largest_speed: f64, old_level: OldLevel) -> Parameters {
        let (mut parameters, scale) = (Parameters::default(), (dt * self.speed.unwrap_or(1.0)).powi(2));
        let [u_weight, held_weight, laplacian_weight] = old_level.weights(dt);
        StepCoefficients { dt, speed: largest_speed, scale, u_weight, held_weight, laplacian_weight }
            .write(&mut parameters);
        equations::write_weights(&self.geometry, self.storage.radius, scale, &mut parameters);
        pml::write_damping(&self.geometry, self.absorbing_width, largest_speed * dt, &mut parameters);
        parameters
    }

    fn signals(&self) -> &dyn PointSignals {
        &*self.signals
    }
}

impl GridModel for Wave {
    fn fields(&self) -> Vec<&str> {
        fields(&self.storage)
    }

    fn schedule(&self, precision: Precision, _: bool) -> StepSchedule {
        StepSchedule::leapfrog(self.storage.shape(precision, self.steps_per_pass), Rc::new(self.clone()))
    }

    fn speed(&self, precision: Precision) -> TracedPass {
        TracedPass::new(precision, |point| {
            vec![self.speed.map_or_else(|| point.load(SPEED, [0; 3]), |_| StepCoefficients::read(point).speed)]
        })
    }

    fn stable_step(&self, cfl: f64, speed: f64) -> f64 {
        (cfl * self.geometry.smallest_spacing()).min(self.max_travel_per_step()) / speed
    }
}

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
