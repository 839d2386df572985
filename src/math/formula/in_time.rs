//! Formulas in the time alone, which are evaluated once a step.

use super::parse::{Varies, parse};
use super::{Constants, Instruction};
use crate::error::Result;

#[derive(Clone, Debug)]
pub struct TimeFormula(Vec<Instruction>);

impl TimeFormula {
    /// Parses a formula in `t` and `constants`.
    pub fn parse(text: &str, constants: &Constants) -> Result<Self> {
        parse(text, constants, Varies::InTime).map(Self)
    }

    pub fn at(&self, time: f64) -> f64 {
        let mut stack = Vec::new();
        for instruction in &self.0 {
            let value = match *instruction {
                Instruction::Number(value) => value,
                Instruction::Call(function) => {
                    let mut arguments = [0.0; 3];
                    arguments
                        .iter_mut()
                        .zip(stack.drain(stack.len() - function.arguments()..))
                        .for_each(|(a, b)| *a = b);
                    function.value(arguments)
                }
                // The parser admits no other variable.
                _ => time,
            };
            stack.push(value);
        }
        stack[0]
    }
}
