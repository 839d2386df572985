//! Brings the keys and words of a case to lower case, where they may be given in any letter case.

use super::{join, refusal};
use crate::error::Result;
use crate::math::formula::AXES;
use toml::{Table, Value};

/// The keys that are not spelt in lower case.
const MIXED_CASE: [&str; 1] = ["lnT0"];
/// The keys whose values are words from a list and are not read as enums, which take any letter case by themselves.
const WORDS: [&str; 9] = [
    "physics",
    "precision",
    "boundary.x",
    "boundary.y",
    "boundary.z",
    "amoeba.integrator",
    "amoeba.thermostat",
    "amoeba.barostat",
    "output.trajectory.format",
];

/// Letter case matters only in the names that a case makes up: constants, molecules and the fields of typed equations.
#[derive(Clone, Copy)]
pub struct Folding {
    names_its_fields: bool,
}

impl Folding {
    pub fn of(case: &Table) -> Self {
        Self { names_its_fields: case.keys().any(|key| key.eq_ignore_ascii_case("custom")) }
    }

    pub fn name(self, parent: &str, name: &str) -> String {
        let lower = name.to_lowercase();
        let is_made_up = match parent.split('.').collect::<Vec<_>>()[..] {
            ["constants"] | ["custom", _] | ["md", .., "molecule"] => true,
            ["boundary"] => self.names_its_fields && !AXES.contains(&lower.as_str()),
            ["initial"] | ["boundary", ..] => self.names_its_fields,
            _ => false,
        };
        match MIXED_CASE.into_iter().find(|known| known.eq_ignore_ascii_case(name)) {
            _ if is_made_up => name.into(),
            Some(known) => known.into(),
            None => lower,
        }
    }

    pub fn table(self, parent: &str, table: Table) -> Result<Table> {
        let mut folded = Table::new();
        for (name, value) in table {
            let name = self.name(parent, &name);
            let key = join(parent, &name);
            if folded.insert(name, self.value(&key, value)?).is_some() {
                return Err(refusal(&key, "the key is given twice, in different letter cases"));
            }
        }
        Ok(folded)
    }

    pub fn value(self, key: &str, value: Value) -> Result<Value> {
        Ok(match value {
            Value::Table(table) => self.table(key, table)?.into(),
            Value::Array(list) => {
                Value::Array(list.into_iter().map(|item| self.value(key, item)).collect::<Result<_>>()?)
            }
            Value::String(word) if WORDS.contains(&key) => word.trim().to_lowercase().into(),
            other => other,
        })
    }
}
