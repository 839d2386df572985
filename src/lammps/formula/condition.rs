//! The conditions of `if`, which compare numbers or words.

use crate::error::{Error, Result};
use crate::lammps::System;
use crate::lammps::language::substitution::UNKNOWN;

impl System {
    /// `None` if only a run can tell.
    pub(in crate::lammps) fn holds(&mut self, condition: &str) -> Result<Option<bool>> {
        let text = self.substituted(condition)?;
        let separates = |letter: char| letter.is_whitespace() || "()<>=!&|^".contains(letter);
        let (mut formula, mut words, mut rest) = (String::new(), Vec::new(), text.as_str());
        while let Some(start) = rest.find(|letter| !separates(letter)) {
            formula.push_str(&rest[..start]);
            let (word, after) = rest[start..].split_at(rest[start..].find(separates).unwrap_or(rest.len() - start));
            let is_compared =
                ["==", "!="].iter().any(|own| formula.trim_end().ends_with(own) || after.trim_start().starts_with(own));
            if word == UNKNOWN || word.starts_with(|letter: char| letter.is_ascii_digit() || "-.".contains(letter)) {
                formula.push_str(word);
            } else if is_compared {
                // Equal words get the same number, and one that no script compares with.
                words.push(word);
                formula.push_str(&format!("{}1e290", words.iter().take_while(|own| **own != word).count()));
            } else {
                return Err(Error::input(format!(
                    "the word `{word:.60}` can only be compared by == or !=; write $({word:.60}) for its value"
                )));
            }
            rest = after;
        }
        let value = self.scalar(&(formula + rest))?;
        Ok((!value.is_nan()).then_some(value != 0.0))
    }
}
