//! Formulas in the coordinates and the time, which are traced into the kernels of a face.

use super::parse::{Varies, parse};
use super::{Constants, Instruction};
use crate::error::Result;
use crate::math::Real;

#[derive(Clone, Debug, PartialEq)]
pub struct FaceFormula(Vec<Instruction>);

impl FaceFormula {
    /// Parses a formula in x, y, z, t, the indices and `constants`.
    pub fn parse(text: &str, constants: &Constants) -> Result<Self> {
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
        super::traced::over(&self.0, &|number| [x, y, z, time, i, j, k][number])
    }
}
