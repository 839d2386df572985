//! Formulas within the text of a command: `$x`, `${name}`, `$(formula:format)`, and the conditions of `if`.

use super::Evaluator;
use super::parser::closing_bracket;
use crate::error::{Error, Result, require};
use crate::lammps::language::lines::{MAX_LINE_BYTES, find_unquoted, too_long};
use crate::lammps::language::variables::Variable;
use crate::lammps::language::words::{by_name, malformed};
use crate::output::atoms::{PrintfFormat, PrintfKind, PrintfValue};

/// The text that a dry run substitutes for a value that only a real run can tell.
pub const UNKNOWN: &str = "NotYetMeasured";
/// The limit for one command. A substituted value is searched again, so one that names itself would never end.
const MAX_SUBSTITUTIONS: usize = 4096;

impl Evaluator<'_> {
    /// `text` with the values of its variables and formulas, except within quotes.
    pub fn substituted(&mut self, text: &str) -> Result<String> {
        self.substituted_by(text, None)
    }

    /// Like [`Self::substituted`], but a `stand_in`, if given, takes the place of every value.
    pub fn substituted_by(&mut self, text: &str, stand_in: Option<&str>) -> Result<String> {
        let (mut text, mut start) = (text.to_owned(), 0);
        for _ in 0..MAX_SUBSTITUTIONS {
            let Some(dollar) = find_unquoted(&text, start, '$') else { return Ok(text) };
            let rest = &text[dollar + 1..];
            let (length, value) = match rest.chars().next() {
                Some('{') => {
                    let end = closing_bracket(rest, '{', '}')?;
                    (end + 1, self.variable_text(&rest[1..end])?)
                }
                Some('(') => {
                    let end = closing_bracket(rest, '(', ')')?;
                    let format = rest[..end].rfind(":%");
                    let formula = &rest[1..format.unwrap_or(end)];
                    (end + 1, self.printed(formula, format.map_or("%.20g", |colon| &rest[colon + 1..end]))?)
                }
                Some(letter) => (letter.len_utf8(), self.variable_text(&rest[..letter.len_utf8()])?),
                None => return Err(malformed("a variable's name must follow `$`")),
            };
            text.replace_range(dollar..dollar + 1 + length, stand_in.unwrap_or(&value));
            if text.len() > MAX_LINE_BYTES {
                return Err(too_long());
            }
            start = dollar;
        }
        Err(Error::input("the variables of this command name each other without end"))
    }

    /// The text that `${name}` stands for.
    pub(super) fn variable_text(&mut self, name: &str) -> Result<String> {
        match by_name("variable", name, self.variables)? {
            Variable::Loop { value, digits, .. } => Ok(format!("{value:0digits$}")),
            Variable::Equal(_) => self.printed(&format!("v_{name}"), "%.15g"),
            Variable::Format { variable, format } => self.printed(&format!("v_{variable}"), format),
            Variable::Atom(_) => Err(Error::input(format!("`{name}` has a value for each atom, so it has no text"))),
            text => Ok(text.definition()),
        }
    }

    fn printed(&mut self, formula: &str, format: &str) -> Result<String> {
        let (format, value) = (PrintfFormat::of(PrintfKind::Float, format)?, self.scalar(formula)?);
        Ok(if value.is_nan() { UNKNOWN.into() } else { format.text(PrintfValue::Float(value)) })
    }

    /// Whether the `condition` of an `if`, which compares numbers or words, holds. `None` if only a real run can tell.
    pub fn holds(&mut self, condition: &str) -> Result<Option<bool>> {
        let text = self.substituted(condition)?;
        let separates = |letter: char| letter.is_whitespace() || "()<>=!&|^".contains(letter);
        let (mut formula, mut words, mut rest) = (String::new(), Vec::new(), text.as_str());
        while let Some(start) = rest.find(|letter| !separates(letter)) {
            formula.push_str(&rest[..start]);
            let (word, after) = rest[start..].split_at(rest[start..].find(separates).unwrap_or(rest.len() - start));
            let is_beside =
                |operator| formula.trim_end().ends_with(operator) || after.trim_start().starts_with(operator);
            if word == UNKNOWN || word.starts_with(|letter: char| letter.is_ascii_digit() || "-.".contains(letter)) {
                formula.push_str(word);
            } else {
                let advice = format_args!("can only be compared by == or !=; write $({word:.60}) for its value");
                require(is_beside("==") || is_beside("!="), format_args!("the word `{word:.60}` {advice}"))?;
                // Equal words become the same number, and one that no script compares with.
                words.push(word);
                formula.push_str(&format!("{}1e290", words.iter().take_while(|earlier| **earlier != word).count()));
            }
            rest = after;
        }
        let value = self.scalar(&(formula + rest))?;
        Ok((!value.is_nan()).then_some(value != 0.0))
    }
}
