//! Recursive descent from a formula's text to its instructions.

use super::functions::{FUNCTIONS, NEGATE, OPERATORS, POWER, RANDOM};
use super::{AXES, Constants, Distribution, Instruction};
use crate::error::{Error, Result, suggestion};

const LONGEST: usize = 100_000;
const DEEPEST: usize = 200;

/// `pointwise` admits coordinates and random numbers.
pub fn parse(text: &str, constants: &Constants, pointwise: bool) -> Result<Vec<Instruction>> {
    if text.len() > LONGEST {
        return Err(Error::input(format!("the formula has {} characters; the limit is {LONGEST}", text.len())));
    }
    let mut parser = Parser { text, position: 0, constants, pointwise, code: Vec::new(), depth: 0, random_calls: 0 };
    parser.operators(0)?;
    if parser.rest().is_empty() { Ok(parser.code) } else { Err(parser.expected("an operator")) }
}

struct Parser<'a> {
    text: &'a str,
    position: usize,
    constants: &'a Constants,
    pointwise: bool,
    code: Vec<Instruction>,
    depth: usize,
    random_calls: u64,
}

impl<'a> Parser<'a> {
    /// Skips white space and returns what follows.
    fn rest(&mut self) -> &'a str {
        let rest = self.text[self.position..].trim_start();
        self.position = self.text.len() - rest.len();
        rest
    }

    fn accept(&mut self, symbol: &str) -> bool {
        let found = self.rest().starts_with(symbol);
        self.position += if found { symbol.len() } else { 0 };
        found
    }

    fn take_while(&mut self, belongs: impl Fn(char) -> bool) -> &'a str {
        let rest = &self.text[self.position..];
        let length = rest.find(|c| !belongs(c)).unwrap_or(rest.len());
        self.position += length;
        &rest[..length]
    }

    fn operators(&mut self, level: usize) -> Result<()> {
        let Some(operators) = OPERATORS.get(level) else { return self.signed_power() };
        self.operators(level + 1)?;
        let mut count = 0;
        while let Some((symbol, function)) = operators.iter().find(|(symbol, _)| self.accept(symbol)) {
            count += 1;
            if level == 0 && count > 1 {
                let message = "comparisons cannot be chained: write `(a < x) * (x < b)`";
                return Err(self.error_at(self.position - symbol.len(), message));
            }
            self.operators(level + 1)?;
            self.code.push(Instruction::Call(*function));
        }
        Ok(())
    }

    /// A sign binds more loosely than a power, and powers group from the right.
    fn signed_power(&mut self) -> Result<()> {
        self.depth += 1;
        if self.depth > DEEPEST {
            return Err(self.error_at(self.position, &format!("the formula nests more than {DEEPEST} deep")));
        }
        if self.accept("-") {
            self.signed_power()?;
            self.code.push(Instruction::Call(NEGATE));
        } else if self.accept("+") {
            self.signed_power()?;
        } else {
            self.operand()?;
            if self.accept("^") || self.accept("**") {
                self.signed_power()?;
                self.code.push(Instruction::Call(POWER));
            }
        }
        self.depth -= 1;
        Ok(())
    }

    fn operand(&mut self) -> Result<()> {
        match self.rest().chars().next() {
            Some('(') => {
                self.position += 1;
                self.operators(0)?;
                self.close()
            }
            Some('0'..='9' | '.') => self.number(),
            Some(first) if first.is_alphabetic() || first == '_' => {
                let start = self.position;
                let name = self.take_while(|c| c.is_alphanumeric() || c == '_');
                if self.accept("(") { self.call(name, start) } else { self.name(name, start) }
            }
            _ => Err(self.expected("a number, a name or `(`")),
        }
    }

    fn close(&mut self) -> Result<()> {
        if self.accept(")") { Ok(()) } else { Err(self.expected("`)`")) }
    }

    fn number(&mut self) -> Result<()> {
        let start = self.position;
        self.take_while(|c| c.is_ascii_digit() || c == '.');
        if let Some(exponent) = self.text[self.position..].strip_prefix(['e', 'E']) {
            self.position += if exponent.starts_with(['+', '-']) { 2 } else { 1 };
            self.take_while(|c| c.is_ascii_digit());
        }
        let digits = &self.text[start..self.position];
        let value = digits.parse().map_err(|_| self.error_at(start, &format!("`{digits}` is not a number")))?;
        self.code.push(Instruction::Number(value));
        Ok(())
    }

    /// A constant as it is spelt, then a built-in name, then the one constant that differs in case.
    fn name(&mut self, name: &str, start: usize) -> Result<()> {
        let lower = name.to_lowercase();
        let mut alike = self.constants.iter().filter(|(known, _)| known.eq_ignore_ascii_case(name));
        let instruction = if let Some(&value) = self.constants.get(name) {
            Instruction::Number(value)
        } else if lower == "pi" {
            Instruction::Number(std::f64::consts::PI)
        } else if let Some(axis) = AXES.iter().position(|&axis| axis == lower) {
            self.require_pointwise(name, start)?;
            Instruction::Coordinate(axis)
        } else if let (Some((_, &value)), None) = (alike.next(), alike.next()) {
            Instruction::Number(value)
        } else {
            let coordinates = AXES.into_iter().filter(|_| self.pointwise);
            let known = self.constants.keys().map(String::as_str).chain(coordinates).chain(["pi"]);
            return Err(self.error_at(start, &format!("unknown name `{name}`{}", suggestion(name, known))));
        };
        self.code.push(instruction);
        Ok(())
    }

    fn call(&mut self, name: &str, start: usize) -> Result<()> {
        if let Some(&(_, distribution)) = RANDOM.iter().find(|(known, _)| known.eq_ignore_ascii_case(name)) {
            self.require_pointwise(name, start)?;
            return self.random(distribution);
        }
        let Some(&(_, function)) = FUNCTIONS.iter().find(|(known, _)| known.eq_ignore_ascii_case(name)) else {
            let known = FUNCTIONS.iter().map(|entry| entry.0).chain(RANDOM.iter().map(|entry| entry.0));
            return Err(self.error_at(start, &format!("unknown function `{name}`{}", suggestion(name, known))));
        };
        let mut given = 0;
        while given == 0 || self.accept(",") {
            self.operators(0)?;
            given += 1;
        }
        self.close()?;
        if given != function.arguments() {
            let message = format!("`{name}` takes {} argument(s), not {given}", function.arguments());
            return Err(self.error_at(start, &message));
        }
        self.code.push(Instruction::Call(function));
        Ok(())
    }

    /// The rest of a call with an optional seed.
    fn random(&mut self, distribution: Distribution) -> Result<()> {
        let mut seed = 0.0;
        if !self.accept(")") {
            let (start, first) = (self.position, self.code.len());
            let pointwise = std::mem::replace(&mut self.pointwise, false);
            self.operators(0)?;
            self.pointwise = pointwise;
            self.close()?;
            seed = super::evaluate::constant(&self.code.split_off(first));
            if seed < 0.0 || seed.fract() != 0.0 {
                return Err(self.error_at(start, "a seed is a whole number, 0 or more"));
            }
        }
        self.code.push(Instruction::Random { distribution, seed: seed as u64, call: self.random_calls });
        self.random_calls += 1;
        Ok(())
    }

    fn require_pointwise(&self, name: &str, start: usize) -> Result<()> {
        if self.pointwise {
            return Ok(());
        }
        Err(self.error_at(start, &format!("`{name}` varies from point to point, but a constant is needed here")))
    }

    fn expected(&mut self, wanted: &str) -> Error {
        let found = self.rest().chars().next().map_or("the end".into(), |c| format!("`{c}`"));
        self.error_at(self.position, &format!("expected {wanted}, found {found}"))
    }

    /// The message, then the text around `position` with a mark under it.
    fn error_at(&self, position: usize, message: &str) -> Error {
        const CONTEXT: usize = 50;
        let on_one_line = |c: char| if c.is_control() { ' ' } else { c };
        let (before, after) = self.text.split_at(position);
        let column = before.chars().count();
        let shown = column.min(CONTEXT);
        let excerpt: String =
            before.chars().skip(column - shown).chain(after.chars().take(CONTEXT)).map(on_one_line).collect();
        Error::input(format!("{message}\n    {excerpt}\n    {:shown$}^", ""))
    }
}
