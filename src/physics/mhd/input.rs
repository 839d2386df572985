//! Reads `[mhd]`, and the walls that `[boundary]` gives it.

use super::settings::MhdSettings;
use super::walls::MhdWall;
use crate::error::{Result, suggestion};
use crate::input::document::{is_wanted, read, refusal, require, table_of};
use crate::input::reader::CaseReader;
use crate::math::formula::AXES;
use crate::math::formula::number::Finite;
use crate::physics::Physics;
use std::sync::Arc;
use toml::{Table, Value};

/// The words for a wall. Each stands for the default conditions, but for the velocity condition that it names.
const WORDS: [&str; 3] = ["wall", "stress-free", "no-slip"];
/// The keys that `false` leaves out, so that `--set` can switch their terms off.
const OPTIONAL: [&str; 7] = ["imposed_field", "gravity", "rotation", "shear", "shock_viscosity", "forcing", "scalar"];
/// The tables that `false` leaves out, as a whole or entry by entry.
const OPTIONAL_TABLES: [&str; 3] = ["hyperdiffusion", "sources", "derived"];

pub fn settings(reader: &mut CaseReader) -> Result<Arc<dyn Physics>> {
    let mut keys = reader.section("mhd")?;
    keys.retain(|key, value| !(OPTIONAL.contains(&key) || OPTIONAL_TABLES.contains(&key)) || is_wanted(value));
    for name in OPTIONAL_TABLES {
        if let Some(Value::Table(entries)) = keys.get_mut(name) {
            entries.retain(|_, value| is_wanted(value));
            if entries.is_empty() {
                keys.remove(name);
            }
        }
    }
    let message = "needs the rate S of its flow S x along y, as in --set mhd.shear=-1.5";
    require(!keys.get("shear").is_some_and(Value::is_bool), "mhd.shear", message)?;
    if let Some(scalar) = keys.get_mut("scalar").filter(|value| value.is_bool()) {
        *scalar = Table::new().into();
    }
    let mut settings: MhdSettings = read("mhd", keys)?;
    for (axis, ends) in reader.faces.iter().enumerate() {
        let Some(ends) = ends else { continue };
        let [low, high] = [0, 1].map(|side| wall(&format!("boundary.{}[{side}]", AXES[axis]), &ends[side]));
        settings.walls[axis] = Some([low?, high?]);
    }
    reader.input.table =
        table_of(&MhdSettings { ln_t0: Some(Finite(settings.reference_ln_temperature())), ..settings.clone() });
    Ok(Arc::new(settings))
}

fn wall(key: &str, given: &Value) -> Result<MhdWall> {
    let spelt = |word: &str| word.trim().to_lowercase().replace(['_', ' '], "-");
    let mut keys = given.as_table().cloned().unwrap_or_else(|| Table::from_iter([("kind".into(), given.clone())]));
    let kind = keys.remove("kind").unwrap_or(WORDS[0].into());
    match kind.as_str().map(spelt).unwrap_or_default().as_str() {
        "wall" => {}
        word if WORDS.contains(&word) => drop(keys.entry("velocity").or_insert(word.into())),
        word if word.starts_with("shear") => {
            return Err(refusal(key, "leave x periodic and give the rate mhd.shear, which makes it shearing-periodic"));
        }
        word => {
            let choices = r#""periodic", "wall", "stress-free", "no-slip" or a table like { magnetic = "conductor" }"#;
            let (kind, nearest) = (kind.to_string(), suggestion(word, WORDS.into_iter().chain(["periodic"])));
            return Err(refusal(key, format!("must be {choices}, not {kind:.40}{nearest}")));
        }
    }
    for name in ["velocity", "magnetic"] {
        if let Some(Value::String(word)) = keys.get_mut(name) {
            *word = spelt(word);
        }
    }
    keys.retain(|_, value| is_wanted(value));
    read(key, keys)
}
