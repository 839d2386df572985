//! The keywords such as `bondterm none` and `vdwterm only`, which switch terms of the energy on and off.

use super::keywords::Keywords;
use super::vocabulary::{NONBONDED_TERMS, OTHER_TERMS, VALENCE_TERMS};
use crate::error::Result;
use std::collections::HashSet;

pub struct Switches {
    off: HashSet<&'static str>,
}

impl Switches {
    /// The lines act in their order, so `bondterm only` and then `angleterm` leave two terms.
    pub fn read(keywords: &Keywords) -> Result<Self> {
        let terms = || [VALENCE_TERMS, NONBONDED_TERMS, OTHER_TERMS].into_iter().flat_map(|terms| terms.split(' '));
        let mut records: Vec<_> = terms().flat_map(|term| keywords.all(term)).collect();
        records.sort_by_key(|record| record.order());
        let mut off = HashSet::new();
        for record in records {
            match (record.word, record.option().map(|_| record.choice(&["none", "only"])).transpose()?) {
                ("valenceterm", Some("none")) | ("nonbondterm", Some("only")) => off.extend(VALENCE_TERMS.split(' ')),
                ("valenceterm", Some("only")) | ("nonbondterm", Some("none")) => off.extend(NONBONDED_TERMS.split(' ')),
                (word, Some("none")) => off.extend([word]),
                // Charge flux is part of the electrostatic terms, and outlasts an `only`.
                (word, Some(_)) => {
                    off.extend(terms().filter(|&term| term != "chgflxterm"));
                    off.remove(word);
                }
                (word, None) => _ = off.remove(word),
            }
        }
        Ok(Self { off })
    }

    pub fn is_on(&self, term: &str) -> bool {
        !self.off.contains(term)
    }
}
