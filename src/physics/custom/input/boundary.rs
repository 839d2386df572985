//! Reads `[boundary]` for typed equations: conditions by face and by field, nested in either order.

use super::formula;
use crate::error::{Result, suggestion};
use crate::input::document::{refusal, require};
use crate::input::grid::FaceValues;
use crate::math::formula::AXES;
use crate::physics::custom::{BoundaryRule, FieldCondition};
use toml::{Table, Value};

const WORDS: [&str; 3] = ["mirror", "odd", "extrapolate"];
const KEYS: [&str; 4] = ["value", "gradient", "low", "high"];
const CHOICES: &str = "\"mirror\", \"odd\", \"extrapolate\", { value = ... } or { gradient = ... }";

/// Turns `boundary.FIELD.AXIS` into `boundary.AXIS.FIELD`. An axis that is periodic for all is so as a whole.
pub fn by_axis(given: Table) -> Result<Table> {
    let is_of_field = |(name, value): &(String, Value)| !AXES.contains(&name.as_str()) && value.is_table();
    let (of_fields, mut table): (Table, Table) = given.into_iter().partition(is_of_field);
    for (field, axes) in &of_fields {
        for (name, value) in axes.as_table().into_iter().flatten() {
            let (axis, key) = (name.to_lowercase(), format!("boundary.{field}.{name}"));
            let message = format_args!("one of `{field}` and `{name}` must be an axis: x, y or z");
            require(AXES.contains(&axis.as_str()), &key, message)?;
            let face = table.entry(axis).or_insert(Table::new().into());
            if !face.is_table() {
                *face = Table::from_iter([("default".into(), face.clone())]).into();
            }
            let earlier = face.as_table_mut().and_then(|face| face.insert(field.clone(), value.clone()));
            require(earlier.is_none(), &key, "this is given twice")?;
        }
    }
    let periodic = table.iter_mut().filter(|(_, value)| value.is_table() && is_periodic(value));
    periodic.for_each(|(_, value)| *value = "periodic".into());
    Ok(table)
}

fn is_periodic(value: &Value) -> bool {
    match value {
        Value::String(word) => word.trim().eq_ignore_ascii_case("periodic"),
        Value::Array(ends) => ends.len() == 2 && ends.iter().all(is_periodic),
        Value::Table(table) => !table.is_empty() && table.values().all(is_periodic),
        _ => false,
    }
}

pub fn rules(faces: &FaceValues) -> Result<[[Vec<BoundaryRule>; 2]; 3]> {
    let mut rules: [[Vec<BoundaryRule>; 2]; 3] = Default::default();
    for (axis, ends) in faces.iter().enumerate() {
        for (side, value) in ends.iter().flatten().enumerate() {
            rules[axis][side] = gather(&format!("boundary.{}", AXES[axis]), value, side, None)?;
        }
    }
    Ok(rules)
}

/// The rules that `value` gives for one `side` of an axis. `subject` is the field that an outer key has named.
fn gather(key: &str, value: &Value, side: usize, subject: Option<&String>) -> Result<Vec<BoundaryRule>> {
    let rule = |key: &str, condition| Ok(vec![BoundaryRule { key: key.into(), subject: subject.cloned(), condition }]);
    match value {
        Value::Array(ends) if ends.len() == 2 => gather(key, &ends[side], side, subject),
        Value::Array(_) => Err(refusal(key, "give one condition for both ends, or [low, high]")),
        Value::String(word) => match word.trim().to_lowercase().as_str() {
            "mirror" => rule(key, FieldCondition::Gradient("0".into())),
            "odd" => rule(key, FieldCondition::Value("0".into())),
            "extrapolate" => rule(key, FieldCondition::Extrapolate),
            "periodic" => Err(refusal(key, "an axis is periodic for all fields and at both ends, or not at all")),
            word => Err(refusal(key, format!("must be {CHOICES}, not `{word:.40}`{}", suggestion(word, WORDS)))),
        },
        Value::Table(table) if !table.is_empty() => {
            let part = |(name, value): (&String, &Value)| {
                let key = &format!("{key}.{name}");
                match name.to_lowercase().as_str() {
                    "value" => rule(key, FieldCondition::Value(formula(key, value)?)),
                    "gradient" => rule(key, FieldCondition::Gradient(formula(key, value)?)),
                    end @ ("low" | "high") if usize::from(end == "high") != side => Ok(Vec::new()),
                    "low" | "high" | "default" => gather(key, value, side, subject),
                    _ if subject.is_none() => gather(key, value, side, Some(name)),
                    _ => Err(refusal(key, format!("unknown key{}", suggestion(name, KEYS)))),
                }
            };
            Ok(table.iter().map(part).collect::<Result<Vec<_>>>()?.concat())
        }
        _ => Err(refusal(key, format!("must be {CHOICES}, or a table of those by field"))),
    }
}
