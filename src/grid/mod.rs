//! Fields on a uniform grid: their storage, operators, sweeps, reductions and time stepping.

mod block;
mod boxes;
mod cpu;
mod fields;
pub mod footprint;
mod geometry;
pub mod gpu;
mod lattice;
mod layout;
mod machine;
pub mod operators;
mod point;
mod reduce;
pub mod runge_kutta;
mod sample;
mod shares;
mod status;
mod stepper;
mod sweep;
mod traced;
mod walls;

pub use cpu::Interpreted;
pub use fields::Fields;
pub use geometry::{Ends, Geometry};
pub use lattice::Lattice;
pub use layout::Shape;
pub use machine::{Machine, Placement, Seat};
pub(crate) use point::parameters;
pub use point::{Parameters, Pass, Point};
pub use reduce::{Moment, Reducer, Statistics};
pub use sample::{Term, View};
pub use shares::Shares;
pub use stepper::{Clock, Model, Pace, Position, Step, Stepper, Timers};
pub use sweep::Program;
pub use traced::Traced;
pub use walls::Wall;
