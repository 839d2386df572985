//! Formulas that users type: `0.1 * sin(k * y) * exp(-(z - pi)^2)`.

mod evaluate;
pub mod functions;
mod in_time;
pub mod number;
mod on_face;
mod parse;
mod real;
pub mod syntax;
#[cfg(test)]
mod tests;
mod traced;

pub use evaluate::Points;
pub use functions::Function;
pub use in_time::TimeFormula;
pub use on_face::FaceFormula;
pub use traced::{TracedFormula, Variables};

use crate::error::Result;
use parse::Varies;
use std::collections::BTreeMap;

/// The names that a case defines for its formulas.
pub type Constants = BTreeMap<String, f64>;

/// The names of the coordinates.
pub const AXES: [&str; 3] = ["x", "y", "z"];

/// A parsed formula in x, y and z, as instructions for a stack machine.
#[derive(Clone, Debug)]
pub struct Formula(Vec<Instruction>);

#[derive(Clone, Copy, Debug, PartialEq)]
enum Instruction {
    Number(f64),
    Coordinate(usize),
    Call(Function),
    /// The `call`-th random function of the formula.
    Random {
        distribution: Distribution,
        seed: u64,
        call: u64,
    },
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Distribution {
    /// Uniform in [-1, 1).
    Noise,
    /// Uniform in [0, 1).
    Uniform,
    Normal,
}

impl Formula {
    /// Parses a formula in the coordinates and `constants`.
    pub fn parse(text: &str, constants: &Constants) -> Result<Self> {
        parse::parse(text, constants, Varies::ByPoint).map(Self)
    }

    /// The value of a formula in `constants` alone.
    pub fn constant(text: &str, constants: &Constants) -> Result<f64> {
        parse::parse(text, constants, Varies::Never).map(|code| evaluate::constant(&code))
    }

    pub fn varies_along(&self, axis: usize) -> bool {
        self.0.iter().any(|own| *own == Instruction::Coordinate(axis) || matches!(own, Instruction::Random { .. }))
    }

    /// Whether formulas give `name` a meaning of their own.
    pub fn is_reserved(name: &str) -> bool {
        name == "pi" || AXES.contains(&name)
    }
}
