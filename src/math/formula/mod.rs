//! Formulas that users type: `0.1 * sin(k * y) * exp(-(z - pi)^2)`.

mod evaluate;
pub mod functions;
pub mod number;
mod parse;
pub(super) mod real;
pub mod syntax;
#[cfg(test)]
mod tests;

pub use evaluate::PointBox;
pub use functions::Function;

use crate::error::Result;
use std::collections::BTreeMap;

/// The names that a case defines for its formulas.
pub type Constants = BTreeMap<String, f64>;

pub const AXES: [&str; 3] = ["x", "y", "z"];

/// The variables that a formula may use, besides the constants.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Variables {
    None,
    /// x, y and z. Only such a formula may draw random numbers.
    Coordinates,
    /// The time t.
    Time,
    /// x, y, z, t, and the three indices of a point on a face.
    OnFace,
    /// Variables that a physics names, such as its fields.
    Named(&'static [&'static str]),
}

impl Variables {
    /// The names, in the order in which the variables are numbered.
    pub fn names(self) -> &'static [&'static str] {
        match self {
            Self::None => &[],
            Self::Coordinates => &AXES,
            Self::Time => &["t"],
            Self::OnFace => &["x", "y", "z", "t", "index_x", "index_y", "index_z"],
            Self::Named(names) => names,
        }
    }
}

/// A parsed formula, as instructions for a stack machine.
#[derive(Clone, Debug, PartialEq)]
pub struct Formula {
    code: Vec<Instruction>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Instruction {
    Number(f64),
    /// A variable, by its place in [`Variables::names`].
    Variable(usize),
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
    pub fn parse(text: &str, constants: &Constants, variables: Variables) -> Result<Self> {
        parse::parse(text, constants, variables).map(|code| Self { code })
    }

    pub fn number(value: f64) -> Self {
        Self { code: vec![Instruction::Number(value)] }
    }

    pub fn constant(text: &str, constants: &Constants) -> Result<f64> {
        Self::parse(text, constants, Variables::None).map(|formula| formula.value(&[]))
    }

    /// The value of this formula, if it depends on nothing.
    pub fn as_constant(&self) -> Option<f64> {
        let is_constant = |step: &Instruction| matches!(step, Instruction::Number(_) | Instruction::Call(_));
        self.code.iter().all(is_constant).then(|| self.value(&[]))
    }

    /// The numbers of the variables that the formula reads, in the order of their use.
    pub fn variables(&self) -> impl Iterator<Item = usize> {
        self.code.iter().filter_map(|step| if let Instruction::Variable(number) = step { Some(*number) } else { None })
    }

    /// Whether a formula in the coordinates changes along an `axis`.
    pub fn varies_along(&self, axis: usize) -> bool {
        self.code.iter().any(|step| *step == Instruction::Variable(axis) || matches!(step, Instruction::Random { .. }))
    }

    /// Whether formulas give `name` a meaning of their own.
    pub fn is_reserved(name: &str) -> bool {
        name == "pi" || AXES.contains(&name)
    }
}
