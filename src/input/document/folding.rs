//! Brings the keys and words of a case to lower case, where they may be given in any letter case.

use super::{join, require};
use crate::error::Result;
use crate::math::formula::AXES;
use toml::{Table, Value};

/// The keys that are not spelt in lower case.
const MIXED_CASE: [&str; 1] = ["lnT0"];
/// The keys whose words are brought to lower case here. Words that are read as enums need no entry.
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

/// Letter case matters only in the names that the user chooses: constants, molecules and the fields of `[custom]`.
#[derive(Clone, Copy)]
pub struct Folding {
    has_custom_fields: bool,
}

impl Folding {
    pub fn of(case: &Table) -> Self {
        Self { has_custom_fields: case.keys().any(|key| key.eq_ignore_ascii_case("custom")) }
    }

    pub fn name(self, parent: &str, name: &str) -> String {
        let lower = name.to_lowercase();
        let is_user_name = match parent.split('.').collect::<Vec<_>>()[..] {
            ["constants"] | ["custom", _] | ["md", .., "molecule"] => true,
            ["boundary"] => self.has_custom_fields && !AXES.contains(&lower.as_str()),
            ["initial"] | ["boundary", ..] => self.has_custom_fields,
            _ => false,
        };
        match MIXED_CASE.into_iter().find(|known| known.eq_ignore_ascii_case(name)) {
            _ if is_user_name => name.into(),
            Some(known) => known.into(),
            None => lower,
        }
    }

    pub fn table(self, parent: &str, table: Table) -> Result<Table> {
        let mut folded = Table::new();
        for (name, value) in table {
            let name = self.name(parent, &name);
            let key = join(parent, &name);
            let is_new = folded.insert(name, self.value(&key, value)?).is_none();
            require(is_new, &key, "the key is given twice, in different letter cases")?;
        }
        Ok(folded)
    }

    pub fn value(self, key: &str, value: Value) -> Result<Value> {
        Ok(match value {
            Value::Table(table) => self.table(key, table)?.into(),
            Value::Array(list) => Value::Array(list.into_iter().map(|v| self.value(key, v)).collect::<Result<_>>()?),
            Value::String(word) if WORDS.contains(&key) => word.trim().to_lowercase().into(),
            other => other,
        })
    }
}
