//! The names of a system in the formulas that are evaluated once, before it runs.

use crate::grid::Geometry;
use crate::math::formula::functions::{RANDOM, named};
use crate::math::formula::syntax::{self, Token};
use crate::math::formula::{AXES, Constants};
use std::collections::HashMap;
use toml::{Table, Value};

/// The text that each name stands for.
pub struct Names(HashMap<String, String>);

impl Names {
    /// The entries of the `tables`, the spacings, and the time at the start.
    pub fn new(tables: [&Table; 2], constants: &Constants, geometry: &Geometry) -> Self {
        let spacings = (0..3).map(|axis| (format!("d{}", AXES[axis]), format!("{:?}", geometry.spacing[axis])));
        let given = tables.into_iter().flatten().filter_map(|(name, value)| {
            let text = super::formula(name, value).ok()?;
            // In another field's formula it would draw other numbers.
            let is_random =
                |(token, _): &(Token, _)| matches!(token, Token::Call(name, _) if named(RANDOM, name).is_some());
            (!syntax::tokens(&text).ok()?.iter().any(is_random)).then(|| (name.clone(), format!("({text})")))
        });
        let all = spacings.chain([("t".into(), "0".into())]).chain(given);
        Self(all.filter(|(name, _)| !constants.contains_key(name)).collect())
    }

    /// Writes the names out, if `value` is a formula. One that then breaks a limit is left for its reader to refuse.
    pub fn expand(&self, value: &mut Value) {
        let Value::String(text) = value else { return };
        while let Some(longer) = self.expanded_once(text) {
            *text = longer;
        }
    }

    fn expanded_once(&self, text: &str) -> Option<String> {
        let (mut expanded, mut done) = (String::new(), 0);
        for (token, place) in syntax::tokens(text).ok()? {
            if let Token::Name(name) = token
                && let Some(meaning) = self.0.get(name).filter(|_| expanded.len() <= syntax::LONGEST)
            {
                expanded.extend([&text[done..place.position], meaning]);
                done = place.position + name.len();
            }
        }
        (done > 0).then(|| expanded + &text[done..])
    }
}
