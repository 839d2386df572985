//! A coefficient or source term of `[mhd]`: a number, or a formula in the position, the time and the fields.

use crate::math::Real;
use crate::math::formula::number::known_constants;
use crate::math::formula::{Formula, Variables};
use serde::de::{Deserialize, Deserializer, Error};
use serde::{Serialize, Serializer};
use std::cell::OnceCell;
use toml::Value;

/// The position and the time, and then the stored and the derived fields under any switches.
#[rustfmt::skip]
const VARIABLES: &[&str] = &[
    "x", "y", "z", "t", "lnrho", "ux", "uy", "uz", "ax", "ay", "az", "ss", "cc", "rho", "T", "p", "u", "divu",
    "b", "bx", "by", "bz", "j", "jx", "jy", "jz", "vorticity", "vorticity_x", "vorticity_y", "vorticity_z",
];

pub const POSITION_AND_TIME: &[&str] = VARIABLES.split_at(4).0;

#[derive(Clone, Debug)]
pub struct TermFormula {
    /// The number or the text, as the resolved case repeats it.
    given: Value,
    formula: Formula,
}

impl TermFormula {
    /// The variables that the formula uses.
    pub fn names(&self) -> impl Iterator<Item = &'static str> {
        self.formula.variables().map(|number| VARIABLES[number])
    }

    pub fn constant(&self) -> Option<f64> {
        self.formula.as_constant()
    }

    /// Whether both formulas give the same kernel: both are constant, or both compute the same.
    pub fn is_like(&self, other: &Self) -> bool {
        self.constant().and(other.constant()).is_some() || self.formula == other.formula
    }

    /// The value, where `variable` is asked once for each variable that is used.
    pub fn over<R: Real>(&self, variable: &dyn Fn(&str) -> R) -> R {
        let values = vec![OnceCell::new(); VARIABLES.len()];
        self.formula.over(&|number| *values[number].get_or_init(|| variable(VARIABLES[number])))
    }
}

impl<'de> Deserialize<'de> for TermFormula {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let number = |value: f64| (Value::Float(value), Formula::number(value));
        let (given, formula) = match Value::deserialize(deserializer)? {
            Value::Integer(value) => number(value as f64),
            Value::Float(value) => number(value),
            Value::String(text) => {
                let parsed = known_constants(|constants| Formula::parse(&text, constants, Variables::Named(VARIABLES)));
                (Value::String(text), parsed.map_err(Error::custom)?)
            }
            other => return Err(Error::custom(format!("must be a number or a formula, not {other}"))),
        };
        match formula.as_constant().filter(|value| !value.is_finite()) {
            Some(value) => Err(Error::custom(format!("must be finite, not {value:?}"))),
            None => Ok(Self { given, formula }),
        }
    }
}

impl Serialize for TermFormula {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.given.serialize(serializer)
    }
}
