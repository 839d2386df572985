//! From a formula's tokens to its instructions.

use super::functions::{FUNCTIONS, RANDOM, named};
use super::syntax::{TextPosition, Token, tokens};
use super::{AXES, Constants, Formula, Instruction, Variables};
use crate::error::{Error, Result, suggestion};

pub fn parse(text: &str, constants: &Constants, variables: Variables) -> Result<Vec<Instruction>> {
    if matches!(variables, Variables::Time | Variables::OnFace) && constants.contains_key("t") {
        return Err(Error::input("`t` is the time here, so constants.t needs another name"));
    }
    let mut parser = Parser { constants, variables, code: Vec::new(), random_calls: 0 };
    // For each operand on the stack, the index at which its code starts.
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
    variables: Variables,
    code: Vec<Instruction>,
    random_calls: u64,
}

impl Parser<'_> {
    /// Looks a name up among the constants, then the variables, and last the constants in any letter case.
    fn name(&self, name: &str, place: TextPosition) -> Result<Instruction> {
        let lower = name.to_lowercase();
        let mut alike = self.constants.iter().filter(|(known, _)| known.eq_ignore_ascii_case(name));
        let variables = self.variables.names();
        // Names may be typed in any letter case, but `T` may be a temperature wherever there is more than the time.
        let is_any_case = lower != "t" || self.variables == Variables::Time;
        let is_named_variable = matches!(self.variables, Variables::Named(_)) && variables.contains(&name);
        let variable = variables.iter().position(|&known| known == name || (is_any_case && known == lower));
        if is_named_variable && self.constants.contains_key(name) {
            Err(place.error(format!("`{name}` is a variable here, so constants.{name} needs another name")))
        } else if let Some(&value) = self.constants.get(name) {
            Ok(Instruction::Number(value))
        } else if lower == "pi" {
            Ok(Instruction::Number(std::f64::consts::PI))
        } else if let Some(number) = variable {
            Ok(Instruction::Variable(number))
        } else if AXES.contains(&lower.as_str()) {
            Err(self.not_pointwise(name, place))
        } else if let (Some((_, &value)), None) = (alike.next(), alike.next()) {
            Ok(Instruction::Number(value))
        } else {
            let known = self.constants.keys().map(String::as_str).chain(variables.iter().copied()).chain(["pi"]);
            Err(place.error(format!("unknown name `{name}`{}", suggestion(name, known))))
        }
    }

    /// The instruction that calls a function. The code of its `count` arguments begins at `start`.
    fn call(&mut self, name: &str, count: usize, start: usize, place: TextPosition) -> Result<Instruction> {
        if let Some(distribution) = named(RANDOM, name) {
            if self.variables != Variables::Coordinates {
                return Err(self.not_pointwise(name, place));
            }
            let seed = seed(count, self.code.split_off(start));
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

    /// The error for a coordinate or a random function where the formula may not have one.
    fn not_pointwise(&self, name: &str, place: TextPosition) -> Error {
        let needed = match self.variables {
            Variables::None => "a constant",
            Variables::Time => "a formula in t",
            Variables::OnFace => "a formula in x, y, z and t",
            Variables::Coordinates | Variables::Named(_) => "a formula without noise",
        };
        place.error(format!("`{name}` varies from point to point, but {needed} is needed here"))
    }
}

/// The seed of a random function, from the `code` of its `count` arguments.
fn seed(count: usize, code: Vec<Instruction>) -> Option<u64> {
    let seed = match count {
        0 => 0.0,
        1 => Formula { code }.as_constant()?,
        _ => return None,
    };
    (seed >= 0.0 && seed.fract() == 0.0).then_some(seed as u64)
}
