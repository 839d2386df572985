//! Formulas in the coordinates and the time, which are traced into the kernels of a face.

use super::parse::{Varies, parse};
use super::{Constants, Instruction};
use crate::error::{Error, Result};
use crate::math::Real;

#[derive(Clone, Debug, PartialEq)]
pub struct FaceFormula(Vec<Instruction>);

impl FaceFormula {
    /// Parses a formula in x, y, z, t, the indices and `constants`.
    pub fn parse(text: &str, constants: &Constants) -> Result<Self> {
        if constants.contains_key("t") {
            return Err(Error::input("`t` is the time here, so constants.t needs another name"));
        }
        parse(text, constants, Varies::OnFace).map(Self)
    }

    pub fn number(value: f64) -> Self {
        Self(vec![Instruction::Number(value)])
    }

    /// Its value, if it depends on nothing.
    pub fn constant(&self) -> Option<f64> {
        let is_constant = self.0.iter().all(|own| !matches!(own, Instruction::Coordinate(_)));
        is_constant.then(|| super::evaluate::constant(&self.0))
    }

    pub fn over<R: Real>(&self, [[x, y, z], [i, j, k]]: [[R; 3]; 2], time: R) -> R {
        // What is constant is worked out here, in f64.
        let mut stack: Vec<(R, Option<f64>)> = Vec::new();
        let known = |value: f64| (R::of(value), Some(value));
        for instruction in &self.0 {
            let value = match *instruction {
                Instruction::Number(value) => known(value),
                Instruction::Coordinate(axis) => ([x, y, z, time, i, j, k][axis], None),
                Instruction::Call(function) => {
                    let mut arguments = [known(0.0); 3];
                    arguments
                        .iter_mut()
                        .zip(stack.drain(stack.len() - function.arguments()..))
                        .for_each(|(to, from)| *to = from);
                    match arguments.map(|argument| argument.1) {
                        [Some(a), Some(b), Some(c)] => known(function.value([a, b, c])),
                        _ => (function.over(arguments.map(|argument| argument.0)), None),
                    }
                }
                Instruction::Random { .. } => unreachable!("the parser admits none"),
            };
            stack.push(value);
        }
        stack[0].0
    }
}
