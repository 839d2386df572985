//! The functions of formulas.

use super::{Value, groups};
use crate::error::{Error, Result};
use crate::lammps::System;
use crate::lammps::random::Marsaglia;
use crate::lammps::vocabulary::unknown;
use crate::math::random::Key;

type Function = (&'static str, usize, fn([f64; 3]) -> f64);

/// With the number of their arguments.
const MATH: [Function; 17] = [
    ("sqrt", 1, |[a, ..]| a.sqrt()),
    ("exp", 1, |[a, ..]| a.exp()),
    ("ln", 1, |[a, ..]| a.ln()),
    ("log", 1, |[a, ..]| a.log10()),
    ("abs", 1, |[a, ..]| a.abs()),
    ("sign", 1, |[a, ..]| if a < 0.0 { -1.0 } else { 1.0 }),
    ("sin", 1, |[a, ..]| a.sin()),
    ("cos", 1, |[a, ..]| a.cos()),
    ("tan", 1, |[a, ..]| a.tan()),
    ("asin", 1, |[a, ..]| a.asin()),
    ("acos", 1, |[a, ..]| a.acos()),
    ("atan", 1, |[a, ..]| a.atan()),
    ("atan2", 2, |[a, b, _]| a.atan2(b)),
    ("ceil", 1, |[a, ..]| a.ceil()),
    ("floor", 1, |[a, ..]| a.floor()),
    ("round", 1, |[a, ..]| (a + 0.5).floor()),
    ("ternary", 3, |[a, b, c]| if a != 0.0 { b } else { c }),
];

type Reduction = (&'static str, fn(&[f64]) -> f64);

/// Of a global vector.
const REDUCTIONS: [Reduction; 5] = [
    ("sum", |all| all.iter().sum()),
    ("min", |all| all.iter().copied().fold(f64::INFINITY, f64::min)),
    ("max", |all| all.iter().copied().fold(f64::NEG_INFINITY, f64::max)),
    ("ave", |all| all.iter().sum::<f64>() / all.len() as f64),
    ("trap", |all| all.windows(2).map(|pair| 0.5 * (pair[0] + pair[1])).sum()),
];

const OTHERS: [&str; 6] = ["ramp", "random", "normal", "gmask", "rmask", "is_defined"];

pub fn exactly<'a, const N: usize>(name: &str, arguments: &[&'a str]) -> Result<[&'a str; N]> {
    arguments.try_into().map_err(|_| miscounted(name, N))
}

fn miscounted(name: &str, count: usize) -> Error {
    Error::input(format!("`{name}` takes {count} argument{}", if count == 1 { "" } else { "s" }))
}

impl System {
    pub(super) fn call(&mut self, name: &str, arguments: &[&str]) -> Result<Value> {
        if let Some((_, count, function)) = MATH.into_iter().find(|own| own.0 == name) {
            if arguments.len() != count {
                return Err(miscounted(name, count));
            }
            let operands = arguments.iter().map(|own| self.evaluate(own)).collect::<Result<Vec<_>>>()?;
            return Value::apply(name, &operands, function);
        }
        if let Some((_, reduce)) = REDUCTIONS.into_iter().find(|own| own.0 == name) {
            let [vector] = exactly(name, arguments)?;
            return self.measured(name, |system| Ok(reduce(&system.vector(vector)?))).map(Value::One);
        }
        match name {
            "ramp" => {
                let [from, to] = exactly(name, arguments)?;
                let share = self.measured(name, |system| Ok(system.clock.share_of_ramp()))?;
                let operands = [self.evaluate(from)?, self.evaluate(to)?, Value::One(share)];
                Value::apply(name, &operands, |[from, to, share]| from + share * (to - from))
            }
            "random" | "normal" => self.random(name, exactly(name, arguments)?),
            "gmask" => {
                let group = self.group(exactly::<1>(name, arguments)?[0])?;
                Ok(Value::Each(self.roll()?.atoms.iter().map(|atom| group.has(atom).into()).collect()))
            }
            "rmask" => {
                let region = self.region(exactly::<1>(name, arguments)?[0])?;
                Ok(Value::Each(self.present()?.atoms.iter().map(|atom| region.has(atom.position).into()).collect()))
            }
            "is_defined" => Ok(Value::One(f64::from(match exactly(name, arguments)? {
                ["variable", id] => self.variable(id).is_ok(),
                ["compute", id] => self.compute(id).is_ok(),
                ["fix", id] => self.fixes.iter().any(|fix| fix.id == id),
                ["dump", id] => self.dumps.iter().any(|dump| dump.id == id),
                ["group", id] => self.group(id).is_ok(),
                ["region", id] => self.region(id).is_ok(),
                [other, _] => return Err(unknown("the category", other, ["variable", "compute", "fix", "dump"])),
            }))),
            _ if groups::FUNCTIONS.contains(&name) => {
                self.measured(name, |system| system.of_group(name, arguments)).map(Value::One)
            }
            _ => {
                let known = MATH.map(|own| own.0).into_iter().chain(REDUCTIONS.map(|own| own.0));
                Err(unknown("the function", name, known.chain(OTHERS).chain(groups::FUNCTIONS)))
            }
        }
    }

    /// Only the first seed of a script counts, as in LAMMPS.
    fn random(&mut self, name: &str, [first, second, seed]: [&str; 3]) -> Result<Value> {
        let (first, second, seed) = (self.evaluate(first)?, self.evaluate(second)?, self.scalar(seed)?);
        let is_normal = name == "normal";
        let drawn = self.measured(name, |system| {
            let stream = match &mut system.stream {
                Some(stream) => stream,
                none => none.insert(Marsaglia::new(if seed.is_nan() { 1 } else { seed as u32 })?),
            };
            Ok(if is_normal { stream.normal() } else { stream.uniform() })
        })?;
        let key = |id: u64| Key::new(drawn.to_bits()).with(id);
        let of_atom = |id: u64| if is_normal { key(id).normal() } else { key(id).uniform() };
        let drawn = match self.is_for_each_atom {
            true => Value::Each(self.roll()?.atoms.iter().map(|atom| of_atom(atom.id)).collect()),
            false => Value::One(drawn),
        };
        Value::apply(name, &[first, second, drawn], |[a, b, drawn]| a + drawn * if is_normal { b } else { b - a })
    }
}
