//! From a formula's tokens to its instructions.

use super::functions::{FUNCTIONS, RANDOM, named};
use super::syntax::{Place, Token, tokens};
use super::{AXES, Constants, Instruction};
use crate::error::{Error, Result, suggestion};

/// What a formula may vary with.
#[derive(Clone, Copy, PartialEq)]
pub enum Varies {
    Never,
    /// With the coordinates and with random numbers.
    ByPoint,
    /// With `t`, which is then the only coordinate.
    InTime,
    /// With the coordinates, and with `t` and the indices as four more.
    OnFace,
    /// With these variables.
    With(&'static [&'static str]),
}

const ON_FACE: [&str; 7] = ["x", "y", "z", "t", "index_x", "index_y", "index_z"];

pub fn parse(text: &str, constants: &Constants, varies: Varies) -> Result<Vec<Instruction>> {
    if matches!(varies, Varies::InTime | Varies::OnFace) && constants.contains_key("t") {
        return Err(Error::input("`t` is the time here, so constants.t needs another name"));
    }
    let mut parser = Parser { constants, varies, code: Vec::new(), random_calls: 0 };
    // Where the code of each operand starts that is still to be used.
    let mut starts = Vec::new();
    for (token, place) in tokens(text)? {
        let start = starts.drain(starts.len() - token.operands()..).next().unwrap_or(parser.code.len());
        let instruction = match token {
            Token::Number(value) => Instruction::Number(value),
            Token::Name(name) => parser.name(name, place)?,
            Token::Operator(function) => Instruction::Call(function),
            Token::Call(name, count) => parser.call(name, count, start, place)?,
            Token::List(_) | Token::Component(_) => return Err(place.error("a number is needed here, not a vector")),
        };
        parser.code.push(instruction);
        starts.push(start);
    }
    Ok(parser.code)
}

struct Parser<'a> {
    constants: &'a Constants,
    varies: Varies,
    code: Vec<Instruction>,
    random_calls: u64,
}

impl Parser<'_> {
    /// A constant as it is spelt, then a built-in name, then the one constant that differs in case.
    fn name(&self, name: &str, place: Place) -> Result<Instruction> {
        let lower = name.to_lowercase();
        let mut alike = self.constants.iter().filter(|(known, _)| known.eq_ignore_ascii_case(name));
        let variables = if let Varies::With(names) = self.varies { names } else { &[] };
        // Where there are fields, `T` is never the time.
        let among = |names: &[&str]| names.iter().position(|&own| own == name || (own == lower && lower != "t"));
        if variables.contains(&name) && self.constants.contains_key(name) {
            Err(place.error(format!("`{name}` is a variable here, so constants.{name} needs another name")))
        } else if let Some(&value) = self.constants.get(name) {
            Ok(Instruction::Number(value))
        } else if lower == "pi" {
            Ok(Instruction::Number(std::f64::consts::PI))
        } else if let Some(number) = among(variables) {
            Ok(Instruction::Coordinate(number))
        } else if lower == "t" && self.varies == Varies::InTime {
            Ok(Instruction::Coordinate(0))
        } else if let (Varies::OnFace, Some(axis)) = (self.varies, among(&ON_FACE)) {
            Ok(Instruction::Coordinate(axis))
        } else if let Some(axis) = AXES.iter().position(|&axis| axis == lower) {
            self.require_pointwise(name, place).map(|()| Instruction::Coordinate(axis))
        } else if let (Some((_, &value)), None) = (alike.next(), alike.next()) {
            Ok(Instruction::Number(value))
        } else {
            let coordinates: &[_] = match self.varies {
                Varies::Never => &[],
                Varies::ByPoint => &AXES,
                Varies::InTime => &["t"],
                Varies::OnFace => &ON_FACE,
                Varies::With(names) => names,
            };
            let known = self.constants.keys().map(String::as_str).chain(coordinates.iter().copied()).chain(["pi"]);
            Err(place.error(format!("unknown name `{name}`{}", suggestion(name, known))))
        }
    }

    /// The code of its `count` arguments begins at `start`.
    fn call(&mut self, name: &str, count: usize, start: usize, place: Place) -> Result<Instruction> {
        if let Some(distribution) = named(RANDOM, name) {
            self.require_pointwise(name, place)?;
            let seed = seed(count, &self.code.split_off(start));
            let seed = seed.ok_or_else(|| place.error("a seed is one constant whole number, 0 or more"))?;
            self.random_calls += 1;
            return Ok(Instruction::Random { distribution, seed, call: self.random_calls - 1 });
        }
        let Some(function) = named(FUNCTIONS, name) else {
            let known = FUNCTIONS.iter().map(|entry| entry.0).chain(RANDOM.iter().map(|entry| entry.0));
            return Err(place.error(format!("unknown function `{name}`{}", suggestion(name, known))));
        };
        if count != function.arguments() {
            return Err(place.error(format!("`{name}` takes {} argument(s), not {count}", function.arguments())));
        }
        Ok(Instruction::Call(function))
    }

    fn require_pointwise(&self, name: &str, place: Place) -> Result<()> {
        let needed = match self.varies {
            Varies::ByPoint => return Ok(()),
            Varies::Never => "a constant",
            Varies::InTime => "a formula in t",
            Varies::OnFace => "a formula in x, y, z and t",
            Varies::With(_) => "a formula without noise",
        };
        Err(place.error(format!("`{name}` varies from point to point, but {needed} is needed here")))
    }
}

/// From the `code` of a random function's `count` arguments.
fn seed(count: usize, code: &[Instruction]) -> Option<u64> {
    let is_constant = code.iter().all(|own| matches!(own, Instruction::Number(_) | Instruction::Call(_)));
    let seed = match count {
        0 => 0.0,
        1 if is_constant => super::evaluate::constant(code),
        _ => return None,
    };
    (seed >= 0.0 && seed.fract() == 0.0).then_some(seed as u64)
}
