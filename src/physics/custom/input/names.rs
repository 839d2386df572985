//! Expands defined names in initial values and coefficients, which are evaluated without the system's graph.

use crate::error::Result;
use crate::grid::GridGeometry;
use crate::input::document::require;
use crate::math::formula::functions::{RANDOM, named};
use crate::math::formula::syntax::{self, Token};
use crate::math::formula::{AXES, Constants};
use std::collections::HashMap;
use toml::{Table, Value};

/// The most bytes of all formulas together, over all rounds of expansion.
const MOST_BYTES: usize = 8 << 20;

pub struct NameExpander {
    /// The text that each name stands for.
    meanings: HashMap<String, String>,
    /// The bytes written so far.
    written: usize,
}

impl NameExpander {
    /// Knows the entries of the `tables`, the spacings `dx`, `dy` and `dz`, and the time `t` as 0.
    pub fn new(tables: [&Table; 2], constants: &Constants, geometry: &GridGeometry) -> Self {
        let spacings = (0..3).map(|axis| (format!("d{}", AXES[axis]), format!("{:?}", geometry.spacing[axis])));
        let given = tables.into_iter().flatten().filter_map(|(name, value)| {
            let text = super::formula(name, value).ok()?;
            // A random formula is left out, since in another field it would draw other numbers.
            let is_random =
                |(token, _): &(Token, _)| matches!(token, Token::Call(name, _) if named(RANDOM, name).is_some());
            (!syntax::tokens(&text).ok()?.iter().any(is_random)).then(|| (name.clone(), format!("({text})")))
        });
        let all = spacings.chain([("t".into(), "0".into())]).chain(given);
        Self { meanings: all.filter(|(name, _)| !constants.contains_key(name)).collect(), written: 0 }
    }

    /// Writes the names out, if `value` is a formula. A formula that gets too long is left for its parser to refuse.
    pub fn expand(&mut self, key: &str, value: &mut Value) -> Result<()> {
        let Value::String(text) = value else { return Ok(()) };
        while let Some(longer) = self.expanded_once(text) {
            self.written += longer.len();
            let message = "writing out the defined names takes over 8 MiB; does one name itself?";
            require(self.written <= MOST_BYTES, key, message)?;
            *text = longer;
        }
        Ok(())
    }

    fn expanded_once(&self, text: &str) -> Option<String> {
        let (mut expanded, mut done) = (String::new(), 0);
        for (token, place) in syntax::tokens(text).ok()? {
            if let Token::Name(name) = token
                && let Some(meaning) = self.meanings.get(name).filter(|_| expanded.len() <= syntax::LONGEST)
            {
                expanded.extend([&text[done..place.position], meaning]);
                done = place.position + name.len();
            }
        }
        (done > 0).then(|| expanded + &text[done..])
    }
}
