//! Schemes that make `u` at the next step from `u` now and one step ago.
//!
//! A grid in one plane takes several steps per pass over memory. A tile is read with a skirt that is as many
//! times as deep as the stencil, the part of it that is right shrinks with each step, and the tile alone is
//! written back. Every point gets the same arithmetic whichever tile computes it, so the bits do not depend on
//! the number of steps. A grid that has a z axis takes one step per pass, which overwrites the old level.

mod cpu;
mod engine;
mod fitting;
mod folds;
pub mod gpu;
mod levels;
mod signals;
mod tiling;
mod walls;

pub use engine::{Batch, Engine, History};
pub use fitting::{Fit, check_interval, divides, dividing_step};
pub use signals::{Cadence, Sample, Signals};
pub use walls::{Wall, Walls};

use super::{Parameters, Pass, Shape, Term, Traced};
use crate::error::Result;
use crate::math::Precision;

/// The stored fields. The speed is one only if it varies, and each axis's memory follows them.
pub const U: usize = 0;
pub const PREVIOUS: usize = 1;
pub const SPEED: usize = 2;
/// The fields in which the absorbing layers of one axis remember the past.
pub const MEMORIES: usize = 3;

/// What is stored, and how far a step reaches.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Storage {
    pub walls: Walls,
    pub radius: usize,
    pub has_speed: bool,
}

impl Storage {
    /// The deepest ghosts, by the number of axes that vary.
    const DEEPEST: [usize; 2] = [64, 16];

    /// The first memory of `axis`, which has some only if it [absorbs](Walls::absorbs).
    pub fn memory(&self, axis: usize) -> usize {
        SPEED + usize::from(self.has_speed) + MEMORIES * (0..axis).filter(|&a| self.walls.absorbs(a)).count()
    }

    pub fn fields(&self) -> usize {
        self.memory(3)
    }

    /// Whether a pass can take several steps.
    fn is_flat(&self) -> bool {
        !self.walls.active()[2]
    }

    /// The least that a step of one point moves through memory.
    pub fn bytes_per_step(&self, shape: Shape) -> f64 {
        let values = 3 + usize::from(self.is_flat()) + usize::from(self.has_speed);
        (values * shape.precision.bytes()) as f64 / shape.most_steps as f64
    }

    /// With up to `steps_per_pass`, or as many as suit the grid.
    pub fn shape(&self, precision: Precision, steps_per_pass: Option<usize>) -> Shape {
        // Up to here launches and barriers cost more than the skirts' extra arithmetic.
        const SMALL: usize = 1 << 18;
        let shape = Shape::new(self.fields(), precision, self.radius);
        if !self.is_flat() {
            return Shape { halo_fields: 1, sent_fields: 1, ..shape };
        }
        let (deepest, usual) = match self.walls.active() {
            [true, true, _] => (Self::DEEPEST[1], if self.walls.stored.volume() <= SMALL { 16 } else { 12 }),
            _ => (Self::DEEPEST[0], Self::DEEPEST[0]),
        };
        Shape { most_steps: steps_per_pass.unwrap_or(usual / self.radius).min(deepest / self.radius), ..shape }
    }
}

/// The least and the greatest speed on the grid.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Speeds {
    pub slowest: f64,
    pub fastest: f64,
}

/// An equation of second order in time. Only `u` is ever read at other points.
pub trait Scheme {
    fn storage(&self) -> Storage;
    /// The speed, unless it is a field.
    fn uniform_speed(&self) -> Option<f64>;
    /// Refuses a step that would not be stable.
    fn check_step(&self, dt: f64, largest_speed: f64, precision: Precision) -> Result<()>;
    /// The longest step up to `longest` that follows the sources accurately.
    fn accurate_step(&self, longest: f64, speeds: Speeds) -> f64;
    /// Refuses a source that the grid or the step cannot carry.
    fn check_sources(&self, dt: f64, speeds: Speeds) -> Result<()>;
    /// Its one output is the next `u`.
    fn step(&self) -> Box<dyn Update>;
    /// What follows the step in the layers of `axis`. It finds the next `u` as the previous value of `u`, and
    /// its outputs are that corrected, and then the axis's memories.
    fn absorption(&self, axis: usize) -> Box<dyn Update>;
    /// `u` one step ago, from what the field [`PREVIOUS`] holds by the `history` given to [`Self::numbers`].
    fn level_before(&self, precision: Precision) -> Term;
    fn numbers(&self, dt: f64, largest_speed: f64, history: History) -> Parameters;
    fn signals(&self) -> &dyn Signals;
}

/// A [`Pass`] with its generic method instantiated for each back end.
pub trait Update: Sync {
    fn trace(&self, precision: Precision) -> Traced;
    fn run(&self, rows: cpu::Rows);
}

impl<T: Pass + Copy> Update for T {
    fn trace(&self, precision: Precision) -> Traced {
        Traced::of(self, precision)
    }
    fn run(&self, rows: cpu::Rows) {
        rows.update(self);
    }
}

/// The parts of a step.
pub struct Updates {
    storage: Storage,
    step: Box<dyn Update>,
    /// By axis.
    absorption: [Option<Box<dyn Update>>; 3],
}

impl Updates {
    pub fn of(scheme: &dyn Scheme) -> Self {
        let storage = scheme.storage();
        let absorption = [0, 1, 2].map(|axis| storage.walls.absorbs(axis).then(|| scheme.absorption(axis)));
        Self { storage, step: scheme.step(), absorption }
    }
}

/// One pass, with its run-time numbers.
#[derive(Clone, Copy)]
struct Leap<'a> {
    steps: usize,
    parameters: &'a Parameters,
    /// Marks a non-finite value that this pass makes.
    stamp: usize,
    /// Whether to look for one, where that takes a trip of its own.
    is_checked: bool,
    /// The row of the forcing that its first step takes.
    forcing_row: usize,
    samples: signals::Due,
}
