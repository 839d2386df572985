//! Formulas in variables that a physics names, which are traced into its kernels.

use super::number::known_constants;
use super::parse::{Varies, parse};
use super::{Function, Instruction};
use crate::math::Real;
use serde::de::{self, Deserialize, Deserializer, Visitor};
use serde::{Serialize, Serializer};
use std::cell::OnceCell;
use std::fmt;
use std::marker::PhantomData;

pub trait Variables {
    const NAMES: &[&str];
}

/// A number or a formula in a case file.
#[derive(Clone, Debug)]
pub struct TracedFormula<V> {
    /// A plain number has none.
    text: Option<String>,
    code: Vec<Instruction>,
    variables: PhantomData<V>,
}

impl<V: Variables> TracedFormula<V> {
    /// The variables that it uses.
    pub fn names(&self) -> impl Iterator<Item = &'static str> {
        self.code.iter().filter_map(|own| if let Instruction::Coordinate(n) = own { Some(V::NAMES[*n]) } else { None })
    }

    /// Its value, if it depends on nothing.
    pub fn constant(&self) -> Option<f64> {
        self.names().next().is_none().then(|| super::evaluate::constant(&self.code))
    }

    /// Whether both are constant, or both compute the same.
    pub fn is_like(&self, other: &Self) -> bool {
        self.constant().and(other.constant()).is_some() || self.code == other.code
    }

    pub fn over<R: Real>(&self, variable: &dyn Fn(&str) -> R) -> R {
        let values: Vec<_> = V::NAMES.iter().map(|_| OnceCell::new()).collect();
        over(&self.code, &|number| *values[number].get_or_init(|| variable(V::NAMES[number])))
    }
}

/// What is constant is worked out here, in f64.
pub(super) fn over<R: Real>(code: &[Instruction], variable: &dyn Fn(usize) -> R) -> R {
    let mut stack: Vec<(R, Option<f64>)> = Vec::new();
    let known = |value: f64| (R::of(value), Some(value));
    for instruction in code {
        let value = match *instruction {
            Instruction::Number(value) => known(value),
            Instruction::Coordinate(number) => (variable(number), None),
            Instruction::Call(function) => {
                let (mut arguments, first) = ([known(0.0); 3], stack.len() - function.arguments());
                arguments.iter_mut().zip(stack.drain(first..)).for_each(|(to, from)| *to = from);
                let values = arguments.map(|argument| argument.0);
                match (function, arguments.map(|argument| argument.1)) {
                    (_, [Some(a), Some(b), Some(c)]) => known(function.value([a, b, c])),
                    (Function::Power, [_, Some(power @ (2.0 | 3.0 | 4.0)), _]) => {
                        ((1..power as usize).fold(values[0], |product, _| product * values[0]), None)
                    }
                    _ => (function.over(values), None),
                }
            }
            Instruction::Random { .. } => unreachable!("the parser admits none"),
        };
        stack.push(value);
    }
    stack[0].0
}

struct Reader<V>(PhantomData<V>);

impl<V: Variables> Visitor<'_> for Reader<V> {
    type Value = TracedFormula<V>;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("a number or a formula")
    }
    fn visit_f64<E>(self, value: f64) -> Result<Self::Value, E> {
        Ok(TracedFormula { text: None, code: vec![Instruction::Number(value)], variables: self.0 })
    }
    fn visit_i64<E: de::Error>(self, value: i64) -> Result<Self::Value, E> {
        self.visit_f64(value as f64)
    }
    fn visit_str<E: de::Error>(self, text: &str) -> Result<Self::Value, E> {
        let code = known_constants(|constants| parse(text, constants, Varies::With(V::NAMES))).map_err(E::custom)?;
        Ok(TracedFormula { text: Some(text.into()), code, variables: self.0 })
    }
}

impl<'de, V: Variables> Deserialize<'de> for TracedFormula<V> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let formula = deserializer.deserialize_any(Reader(PhantomData))?;
        match formula.constant().filter(|value| !value.is_finite()) {
            Some(value) => Err(de::Error::custom(format!("must be finite, not {value:?}"))),
            None => Ok(formula),
        }
    }
}

impl<V: Variables> Serialize for TracedFormula<V> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match &self.text {
            Some(text) => text.serialize(serializer),
            None => super::evaluate::constant(&self.code).serialize(serializer),
        }
    }
}
