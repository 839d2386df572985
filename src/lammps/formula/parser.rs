//! Parses the text of a formula into a tree, with the precedence of LAMMPS.

use super::functions::{MATH, MathFunction, Query, function, miscounted, query};
use super::names::Meaning;
use crate::error::{Error, Result};
use crate::lammps::language::words::{malformed, number};

/// The deepest nesting of brackets, and of variables and computes that name one another.
pub const MAX_DEPTH: usize = 100;

pub enum Expression {
    Number(f64),
    /// An operand, and binary operators with their right operands, which apply from left to right. A long sum is a
    /// single node, so the depth of a tree is bounded by that of its brackets.
    Chain(Box<Expression>, Vec<(&'static MathFunction, Expression)>),
    Brackets(Box<Expression>),
    /// A mathematical function or a unary operator, with its arguments.
    Call(&'static MathFunction, Vec<Expression>),
    /// A variable, compute, fix, thermo keyword or attribute of the atoms, with its indices.
    Name(String, Meaning, Vec<Expression>),
    /// `ramp(start, stop)`.
    Ramp(Vec<Expression>),
    /// `random(low, high, seed)` or `normal(mean, deviation, seed)`, by its name.
    Random(&'static str, Vec<Expression>),
    /// The name, the code and the arguments of a function that takes names and not formulas, such as `xcm(all, x)`.
    Query(String, Query, Vec<String>),
}

/// The binary operators with their precedence. Each comes before any that is a prefix of it.
const OPERATORS: &[(u8, MathFunction)] = &[
    (1, function("||", 2, |[a, b, _]| f64::from(a != 0.0 || b != 0.0))),
    (1, function("|^", 2, |[a, b, _]| f64::from((a != 0.0) != (b != 0.0)))),
    (2, function("&&", 2, |[a, b, _]| f64::from(a != 0.0 && b != 0.0))),
    (3, function("==", 2, |[a, b, _]| f64::from(a == b))),
    (3, function("!=", 2, |[a, b, _]| f64::from(a != b))),
    (4, function("<=", 2, |[a, b, _]| f64::from(a <= b))),
    (4, function(">=", 2, |[a, b, _]| f64::from(a >= b))),
    (4, function("<", 2, |[a, b, _]| f64::from(a < b))),
    (4, function(">", 2, |[a, b, _]| f64::from(a > b))),
    (5, function("+", 2, |[a, b, _]| a + b)),
    (5, function("-", 2, |[a, b, _]| a - b)),
    (6, function("*", 2, |[a, b, _]| a * b)),
    (6, function("/", 2, |[a, b, _]| a / b)),
    (6, function("%", 2, |[a, b, _]| a % b)),
    (7, function("^", 2, |[a, b, _]| a.powf(b))),
];

/// The unary operators bind tighter than all others, so `-2^2` is 4.
const UNARY: &[MathFunction] = &[function("-", 1, |[a, ..]| -a), function("!", 1, |[a, ..]| f64::from(a == 0.0))];

pub fn parse(text: &str) -> Result<Expression> {
    Parser { rest: "", depth: 0 }.inner(text)
}

pub fn too_deep() -> Error {
    Error::input(format!("formulas are nested more than {MAX_DEPTH} deep, or name each other without end"))
}

/// The offset of the bracket that closes the one with which `text` starts.
pub fn closing_bracket(text: &str, open: char, close: char) -> Result<usize> {
    let mut depth = 0;
    let closes = |letter: char| {
        depth += i32::from(letter == open) - i32::from(letter == close);
        depth == 0
    };
    text.find(closes).ok_or_else(|| malformed(format_args!("a `{open}` is never closed")))
}

struct Parser<'a> {
    rest: &'a str,
    depth: usize,
}

impl<'a> Parser<'a> {
    /// Parses all of `text`, which lies one level deeper than this parser's own.
    fn inner(&self, text: &str) -> Result<Expression> {
        let mut parser = Parser { rest: text, depth: self.depth + 1 };
        let tree = parser.chain(0)?;
        if parser.rest.is_empty() { Ok(tree) } else { Err(parser.unexpected("an operator")) }
    }

    fn unexpected(&self, wanted: &str) -> Error {
        match self.rest {
            "" => malformed(format_args!("a formula ends where {wanted} should follow")),
            rest => malformed(format_args!("a formula has `{rest:.30}` where {wanted} should follow")),
        }
    }

    fn take(&mut self, length: usize) -> &'a str {
        let (taken, rest) = self.rest.split_at(length);
        self.rest = rest;
        taken
    }

    /// Takes the brackets that come next, and returns what they enclose.
    fn enclosed(&mut self, open: char, close: char) -> Result<&'a str> {
        let end = closing_bracket(self.rest, open, close)?;
        Ok(&self.take(end + 1)[1..end])
    }

    /// Reads up to the first operator whose precedence is not `above` this one.
    fn chain(&mut self, above: u8) -> Result<Expression> {
        let (first, mut links) = (self.operand()?, Vec::new());
        loop {
            self.rest = self.rest.trim_start();
            match OPERATORS.iter().find(|(_, operator)| self.rest.starts_with(operator.name)) {
                Some((precedence, operator)) if *precedence > above => {
                    self.take(operator.name.len());
                    links.push((operator, self.chain(*precedence)?));
                }
                _ => return Ok(if links.is_empty() { first } else { Expression::Chain(first.into(), links) }),
            }
        }
    }

    fn operand(&mut self) -> Result<Expression> {
        self.rest = self.rest.trim_start();
        if self.depth >= MAX_DEPTH {
            return Err(too_deep());
        }
        if let Some(operator) = UNARY.iter().find(|operator| self.rest.starts_with(operator.name)) {
            let mut parser = Parser { rest: &self.rest[1..], depth: self.depth + 1 };
            let operand = parser.operand()?;
            self.rest = parser.rest;
            return Ok(Expression::Call(operator, vec![operand]));
        }
        match self.rest.chars().next() {
            Some('(') => self.enclosed('(', ')').and_then(|text| Ok(Expression::Brackets(self.inner(text)?.into()))),
            Some('0'..='9' | '.') => self.number(),
            Some(letter) if letter.is_alphabetic() => {
                let length = self.rest.find(|letter: char| !letter.is_alphanumeric() && letter != '_');
                let name = self.take(length.unwrap_or(self.rest.len()));
                if self.rest.starts_with('(') {
                    return self.call(name);
                }
                let mut indices = Vec::new();
                while self.rest.starts_with('[') {
                    indices.push(self.enclosed('[', ']').and_then(|text| self.inner(text))?);
                }
                Ok(Expression::Name(name.into(), Meaning::of(name)?, indices))
            }
            _ => Err(self.unexpected("a number, a name or `(`")),
        }
    }

    fn number(&mut self) -> Result<Expression> {
        let mut before = ' ';
        let ends = |letter: char| {
            let is_in_exponent = matches!((std::mem::replace(&mut before, letter), letter), ('e' | 'E', '+' | '-'));
            !(is_in_exponent || matches!(letter, '0'..='9' | '.' | 'e' | 'E'))
        };
        let length = self.rest.find(ends).unwrap_or(self.rest.len());
        let value = number(&self.rest[..length]).ok_or_else(|| self.unexpected("a finite number"))?;
        self.take(length);
        Ok(Expression::Number(value))
    }

    fn call(&mut self, name: &str) -> Result<Expression> {
        let mut depth = 0;
        let separates = |letter: char| {
            depth += i32::from(letter == '(') - i32::from(letter == ')');
            depth == 0 && letter == ','
        };
        let arguments: Vec<_> = self.enclosed('(', ')')?.split(separates).map(str::trim).collect();
        let formulas = |count: usize| match arguments.len() == count {
            true => arguments.iter().map(|text| self.inner(text)).collect(),
            false => Err(miscounted(name, count)),
        };
        Ok(match (name, MATH.iter().find(|function| function.name == name)) {
            (_, Some(function)) => Expression::Call(function, formulas(function.arity)?),
            ("ramp", _) => Expression::Ramp(formulas(2)?),
            ("random", _) => Expression::Random("random", formulas(3)?),
            ("normal", _) => Expression::Random("normal", formulas(3)?),
            _ => Expression::Query(name.into(), query(name)?, arguments.into_iter().map(String::from).collect()),
        })
    }
}
