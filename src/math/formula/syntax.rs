//! Recursive descent from a formula's text to its tokens in postfix order. Names get their meaning later.

use super::AXES;
use super::functions::{Function, OPERATORS};
use crate::error::{Cause, Error, Result};

pub const LONGEST: usize = 100_000;
const DEEPEST: usize = 200;

/// A token in postfix order, which takes its operands from the tokens before it.
#[derive(Clone, Copy, Debug)]
pub enum Token<'a> {
    Number(f64),
    Name(&'a str),
    Operator(Function),
    /// A call of a function, with the number of its arguments.
    Call(&'a str, usize),
    /// `[a, b, c]`, with its length.
    List(usize),
    /// `.x`, `.y` or `.z`, with its axis.
    Component(usize),
}

impl Token<'_> {
    pub fn operands(self) -> usize {
        match self {
            Self::Number(_) | Self::Name(_) => 0,
            Self::Operator(function) => function.arguments(),
            Self::Call(_, count) | Self::List(count) => count,
            Self::Component(_) => 1,
        }
    }
}

/// Where a token stands in its formula.
#[derive(Clone, Copy)]
pub struct TextPosition<'a> {
    text: &'a str,
    pub position: usize,
}

impl TextPosition<'_> {
    /// An error whose `message` is followed by an excerpt of the formula, with a mark under this place.
    pub fn error(self, message: impl std::fmt::Display) -> Error {
        const CONTEXT: usize = 50;
        let on_one_line = |c: char| if c.is_control() { ' ' } else { c };
        let (before, after) = self.text.split_at(self.position);
        let column = before.chars().count();
        let shown = column.min(CONTEXT);
        let excerpt: String =
            before.chars().skip(column - shown).chain(after.chars().take(CONTEXT)).map(on_one_line).collect();
        Error::new(Cause::Syntax, format!("{message}\n    {excerpt}\n    {:shown$}^", ""))
    }
}

pub fn tokens(text: &str) -> Result<Vec<(Token<'_>, TextPosition<'_>)>> {
    if text.len() > LONGEST {
        return Err(Error::input(format!("the formula has {} characters; the limit is {LONGEST}", text.len())));
    }
    let mut parser = Parser { text, position: 0, tokens: Vec::new(), depth: 0 };
    parser.operators(0)?;
    if parser.rest().is_empty() { Ok(parser.tokens) } else { Err(parser.expected("an operator")) }
}

pub fn is_name(text: &str) -> bool {
    text.starts_with(starts_name) && text.chars().all(is_in_name)
}

fn starts_name(letter: char) -> bool {
    letter.is_alphabetic() || letter == '_'
}

fn is_in_name(letter: char) -> bool {
    letter.is_alphanumeric() || letter == '_'
}

struct Parser<'a> {
    text: &'a str,
    position: usize,
    tokens: Vec<(Token<'a>, TextPosition<'a>)>,
    depth: usize,
}

impl<'a> Parser<'a> {
    /// Skips white space and returns what follows.
    fn rest(&mut self) -> &'a str {
        let rest = self.text[self.position..].trim_start();
        self.position = self.text.len() - rest.len();
        rest
    }

    /// Where the next token starts.
    fn place(&mut self) -> TextPosition<'a> {
        self.rest();
        TextPosition { text: self.text, position: self.position }
    }

    fn accept(&mut self, symbol: &str) -> Option<TextPosition<'a>> {
        let place = self.place();
        self.rest().starts_with(symbol).then(|| {
            self.position += symbol.len();
            place
        })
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
        while let Some((place, function)) =
            operators.iter().find_map(|&(symbol, function)| Some((self.accept(symbol)?, function)))
        {
            count += 1;
            if level == 0 && count > 1 {
                return Err(place.error("comparisons cannot be chained: write `(a < x) * (x < b)`"));
            }
            self.operators(level + 1)?;
            self.tokens.push((Token::Operator(function), place));
        }
        Ok(())
    }

    /// A sign binds more loosely than a power, and powers group from the right.
    fn signed_power(&mut self) -> Result<()> {
        self.depth += 1;
        if self.depth > DEEPEST {
            return Err(self.place().error(format!("the formula nests more than {DEEPEST} deep")));
        }
        if let Some(place) = self.accept("-") {
            self.signed_power()?;
            self.tokens.push((Token::Operator(Function::Negate), place));
        } else if self.accept("+").is_some() {
            self.signed_power()?;
        } else {
            self.operand()?;
            self.components()?;
            if let Some(place) = self.accept("^").or_else(|| self.accept("**")) {
                self.signed_power()?;
                self.tokens.push((Token::Operator(Function::Power), place));
            }
        }
        self.depth -= 1;
        Ok(())
    }

    fn operand(&mut self) -> Result<()> {
        let place = self.place();
        let token = match self.rest().chars().next() {
            _ if self.accept("(").is_some() => {
                self.operators(0)?;
                return self.close(")");
            }
            _ if self.accept("[").is_some() => Token::List(self.list("]")?),
            Some('0'..='9' | '.') => self.number(place)?,
            Some(first) if starts_name(first) => {
                let name = self.take_while(is_in_name);
                if self.accept("(").is_some() { Token::Call(name, self.list(")")?) } else { Token::Name(name) }
            }
            _ => return Err(self.expected("a number, a name or `(`")),
        };
        self.tokens.push((token, place));
        Ok(())
    }

    fn components(&mut self) -> Result<()> {
        while self.rest().strip_prefix('.').is_some_and(|rest| rest.starts_with(starts_name)) {
            self.position += 1;
            let (place, name) = (self.place(), self.take_while(is_in_name));
            let axis = AXES.iter().position(|axis| axis.eq_ignore_ascii_case(name));
            self.tokens.push((Token::Component(axis.ok_or_else(|| place.error("a component is x, y or z"))?), place));
        }
        Ok(())
    }

    /// Parses formulas that are separated by commas up to the bracket `end`, and returns their number.
    fn list(&mut self, end: &str) -> Result<usize> {
        let mut length = 0;
        while if length == 0 { !self.rest().starts_with(end) } else { self.accept(",").is_some() } {
            self.operators(0)?;
            length += 1;
        }
        self.close(end).map(|()| length)
    }

    fn close(&mut self, end: &str) -> Result<()> {
        self.accept(end).map(drop).ok_or_else(|| self.expected(&format!("`{end}`")))
    }

    fn number(&mut self, place: TextPosition) -> Result<Token<'a>> {
        self.take_while(|c| c.is_ascii_digit() || c == '.');
        if let Some(exponent) = self.text[self.position..].strip_prefix(['e', 'E']) {
            self.position += if exponent.starts_with(['+', '-']) { 2 } else { 1 };
            self.take_while(|c| c.is_ascii_digit());
        }
        let digits = &self.text[place.position..self.position];
        digits.parse().map(Token::Number).map_err(|_| place.error(format!("`{digits}` is not a number")))
    }

    fn expected(&mut self, wanted: &str) -> Error {
        let found = self.rest().chars().next().map_or("the end".into(), |c| format!("`{c}`"));
        self.place().error(format!("expected {wanted}, found {found}"))
    }
}
