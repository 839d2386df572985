//! Reads `[custom]`: a system of equations as formulas.

mod boundary;

use crate::error::Result;
use crate::grid::GridGeometry;
use crate::input::document::{Document, read, refusal, require, section};
use crate::input::grid;
use crate::input::initial::FieldInput;
use crate::input::reader::CaseReader;
use crate::math::formula::functions::{RANDOM, named};
use crate::math::formula::number::{Count, Finite};
use crate::math::formula::syntax::{self, Token};
use crate::math::formula::{AXES, Constants, Formula};
use crate::physics::Physics;
use crate::physics::custom::{EquationSystem, NamedFormula, SystemText, match_spelling};
use serde::Deserialize;
use std::collections::HashMap;
use std::sync::Arc;
use toml::{Table, Value};

const DEFAULT_ORDER: u64 = 6;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Keys {
    fields: Vec<String>,
    order: Option<Count>,
    step_limit: Option<Value>,
    /// A `time.dt` that depends on the solution is a step limit, so [`normalize`] moves it here.
    #[serde(rename = "time.dt")]
    dt: Option<Value>,
    define: Table,
    auxiliary: Table,
    coefficients: Table,
    ddt: Table,
    diagnostics: Table,
    conserved: Vec<String>,
}

/// Rewrites `[boundary]`, `[initial]` and `[time]` from the spellings of typed equations into those of all physics.
pub fn normalize(document: &mut Document, constants: &Constants) -> Result<()> {
    let keys: Keys = read("custom", section(document, "custom")?)?;
    require(!keys.fields.is_empty(), "custom.fields", "give at least one field")?;
    let boundary = boundary::by_axis(section(document, "boundary")?)?;
    let (geometry, _) = grid::geometry(section(document, "grid")?, &grid::faces(boundary.clone())?)?;
    document.table.insert("boundary".into(), boundary.into());

    let mut names = NameExpander::new([&keys.define, &keys.coefficients], constants, &geometry);
    let coefficients = document.table["custom"].get_mut("coefficients").and_then(Value::as_table_mut);
    for (name, value) in coefficients.into_iter().flatten() {
        names.expand(&format!("custom.coefficients.{name}"), value)?;
    }
    let mut initial = Table::new();
    for (name, mut value) in section(document, "initial")? {
        if !name.eq_ignore_ascii_case("from") {
            names.expand(&format!("initial.{name}"), &mut value)?;
        }
        let field = match_spelling(&name, keys.fields.iter().map(String::as_str).chain(["from"])).unwrap_or(&name);
        let is_new = initial.insert(field.into(), value).is_none();
        require(is_new, &format!("initial.{name}"), "the key is given twice, in different letter cases")?;
    }
    document.table.insert("initial".into(), initial.into());

    let (time, place) = (section(document, "time")?, document.place("time.dt").to_owned());
    if let Some(text) = time.get("dt").and_then(Value::as_str).filter(|_| !time.contains_key("cfl")) {
        let spacings = (0..3).map(|axis| (format!("d{}", AXES[axis]), geometry.spacing[axis]));
        if let Ok(dt) = Formula::constant(text, &spacings.chain(constants.clone()).collect()) {
            return document.insert("time.dt", dt.into(), place);
        }
        let custom = section(document, "custom")?.into_iter().chain([("time.dt".into(), text.into())]);
        document.table.insert("custom".into(), Value::Table(custom.collect()));
    } else if time.contains_key("dt") || time.contains_key("cfl") {
        return Ok(());
    }
    document.insert("time.cfl", 1.into(), place)
}

/// Reads `[custom]` from a document that has been through [`normalize`].
pub fn system(reader: &mut CaseReader) -> Result<Arc<dyn Physics>> {
    let mut table = reader.section("custom")?;
    let keys: Keys = read("custom", table.clone())?;
    let order = grid::order("custom.order", keys.order, DEFAULT_ORDER)?;
    let limit =
        keys.dt.map(|value| ("time", "dt", value)).or(keys.step_limit.map(|value| ("custom", "step_limit", value)));
    let coefficient =
        |(name, value): (&String, &Value)| FieldInput::read(reader, "custom.coefficients", name, value.clone());
    let coefficients: Vec<_> = keys.coefficients.iter().map(coefficient).collect::<Result<_>>()?;
    let texts = keys.coefficients.into_iter().map(|(name, value)| (name, value.as_str().unwrap_or_default().into()));
    let text = SystemText {
        fields: keys.fields,
        order: order as usize,
        coefficients: entries("coefficients", texts)?,
        define: entries("define", keys.define)?,
        auxiliary: entries("auxiliary", keys.auxiliary)?,
        ddt: entries("ddt", keys.ddt)?,
        step_limit: limit.map(|(table, name, value)| entry(table, name.into(), &value)).transpose()?,
        diagnostics: entries("diagnostics", keys.diagnostics)?,
        conserved: keys.conserved,
        faces: boundary::rules(&reader.faces)?,
    };
    let system = EquationSystem::new(&text, reader.constants, &reader.geometry)?;
    let message = "nothing sets the step; give time.dt, or a formula for the longest stable one as custom.step_limit";
    require(text.step_limit.is_some() || reader.section("time")?.contains_key("dt"), "time", message)?;

    table.insert("order".into(), Value::Integer(order as i64));
    if let Some(limit) = table.remove("time.dt") {
        table.insert("step_limit".into(), limit);
    }
    if !coefficients.is_empty() {
        table.insert("coefficients".into(), Value::Table(coefficients.iter().map(FieldInput::entry).collect()));
    }
    (reader.input.table, reader.input.coefficients) = (table, coefficients);
    Ok(Arc::new(Arc::new(system)))
}

fn entries(table: &str, given: impl IntoIterator<Item = (String, Value)>) -> Result<Vec<NamedFormula>> {
    given.into_iter().map(|(name, value)| entry(&format!("custom.{table}"), name, &value)).collect()
}

fn entry(table: &str, name: String, value: &Value) -> Result<NamedFormula> {
    let key = format!("{table}.{name}");
    Ok(NamedFormula { text: formula(&key, value)?, key, name })
}

/// The text of a formula, which may also be given as a number, or as a list for a vector.
fn formula(key: &str, value: &Value) -> Result<String> {
    match value {
        Value::String(text) => Ok(text.clone()),
        Value::Integer(_) | Value::Float(_) => read(key, value.clone()).map(|Finite(number)| format!("{number:?}")),
        Value::Array(list) => {
            let components = list.iter().map(|component| formula(key, component)).collect::<Result<Vec<_>>>()?;
            Ok(format!("[{}]", components.join(", ")))
        }
        Value::Table(keys) if keys.contains_key("file") => {
            Err(refusal(key, "a field from a file belongs in [custom.coefficients]"))
        }
        _ => Err(refusal(key, "must be a formula in quotes, a number, or a list of those for a vector")),
    }
}

/// The most bytes of all formulas together, over all rounds of expansion.
const MOST_BYTES: usize = 8 << 20;

/// Expands defined names in initial values and coefficients, which are evaluated without the system's graph.
struct NameExpander {
    /// The text that each name stands for.
    meanings: HashMap<String, String>,
    /// The bytes written so far.
    written: usize,
}

impl NameExpander {
    /// Knows the entries of the `tables`, the spacings `dx`, `dy` and `dz`, and the time `t` as 0.
    fn new(tables: [&Table; 2], constants: &Constants, geometry: &GridGeometry) -> Self {
        let spacings = (0..3).map(|axis| (format!("d{}", AXES[axis]), format!("{:?}", geometry.spacing[axis])));
        let given = tables.into_iter().flatten().filter_map(|(name, value)| {
            let text = formula(name, value).ok()?;
            // A random formula is left out, since in another field it would draw other numbers.
            let is_random =
                |(token, _): &(Token, _)| matches!(token, Token::Call(name, _) if named(RANDOM, name).is_some());
            (!syntax::tokens(&text).ok()?.iter().any(is_random)).then(|| (name.clone(), format!("({text})")))
        });
        let all = spacings.chain([("t".into(), "0".into())]).chain(given);
        Self { meanings: all.filter(|(name, _)| !constants.contains_key(name)).collect(), written: 0 }
    }

    /// Writes the names out, if `value` is a formula. A formula that gets too long is left for its parser to refuse.
    fn expand(&mut self, key: &str, value: &mut Value) -> Result<()> {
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
