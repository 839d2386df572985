//! Reads the faces of a flow from `[boundary]`.

use crate::error::{Result, suggestion};
use crate::input::document::{read, refusal, require};
use crate::math::formula::number::{Count, Finite, Positive, Whole};
use crate::math::formula::{Constants, Formula, Variables};
use crate::physics::flow::conditions::{Sponge, WallCondition};
use crate::physics::flow::{Condition, FaceConditions, PrescribedState, ThermalValue, Turbulence};
use serde::Deserialize;
use toml::{Table, Value};

/// The most parts of one face that have a `where`.
const MOST_PARTS: usize = 16;
const KINDS: [&str; 5] = ["symmetry", "outflow", "inflow", "far-field", "wall"];
const STATE_KEYS: [&str; 8] = ["rho", "u", "v", "w", "velocity", "T", "p", "profile"];

pub struct FaceReader<'a> {
    pub key: String,
    pub axis: usize,
    pub constants: &'a Constants,
    pub has_profile: bool,
    pub is_viscous: bool,
}

impl FaceReader<'_> {
    pub fn face(&self, mut given: Value) -> Result<FaceConditions> {
        let (mut parts, mut sponge) = (Vec::new(), None);
        loop {
            let mut table = match given {
                Value::String(kind) => Table::from_iter([("kind".into(), kind.into())]),
                other => read(&self.key, other)?,
            };
            if parts.is_empty() {
                sponge = table.remove("sponge").map(|keys| self.nested("sponge").sponge(keys)).transpose()?;
            }
            let (region, otherwise) = (self.formula(&mut table, "where")?, table.remove("otherwise"));
            if region.is_none() && otherwise.is_none() {
                return Ok(FaceConditions { parts, rest: self.condition(table)?, sponge });
            }
            require(parts.len() < MOST_PARTS, &self.key, format_args!("a face may have {MOST_PARTS} parts"))?;
            let incomplete = || refusal(&self.key, "a part of a face needs both `where` and `otherwise`");
            let (region, otherwise) = region.zip(otherwise).ok_or_else(incomplete)?;
            parts.push((region, self.condition(table)?));
            given = otherwise;
        }
    }

    fn nested(&self, name: &str) -> Self {
        Self { key: format!("{}.{name}", self.key), ..*self }
    }

    fn take<T: serde::de::DeserializeOwned>(&self, table: &mut Table, name: &str) -> Result<Option<T>> {
        table.remove(name).map(|value| read(&self.nested(name).key, value)).transpose()
    }

    fn condition(&self, mut table: Table) -> Result<Condition> {
        let missing = || refusal(&self.key, format!("`kind` is missing: {}", KINDS.join(", ")));
        let kind = self.take::<String>(&mut table, "kind")?.ok_or_else(missing)?.trim().to_lowercase();
        let (condition, keys): (_, &[_]) = match kind.as_str() {
            "symmetry" => (Condition::Symmetry, &[]),
            "outflow" if self.take(&mut table, "non_reflecting")? == Some(false) => {
                self.exclude(&table, "non_reflecting = false", &["p", "pressure"])?;
                (Condition::Extrapolation, &["sponge"])
            }
            "outflow" => {
                let pressure = self.positive(&mut table, ["p", "pressure"])?;
                (Condition::Outflow { pressure }, &["p", "sponge", "non_reflecting"])
            }
            "wall" => {
                let velocity = self.velocity(&mut table)?;
                let temperature = self.positive(&mut table, ["t", "temperature"])?;
                let wall = WallCondition { velocity, temperature, slips: !self.is_viscous };
                (Condition::Wall(wall), &["velocity", "temperature"])
            }
            "far-field" if table.is_empty() => {
                let example = r#"{ kind = "far-field", u = 1 }"#;
                return Err(refusal(&self.key, format!("a far field needs the free stream's state, as in {example}")));
            }
            "far-field" => (Condition::FarField(self.state(&mut table)?), &STATE_KEYS),
            "inflow" => {
                let turbulence = table.remove("turbulence").map(|keys| self.nested("turbulence").turbulence(keys));
                let (state, turbulence) = (self.state(&mut table)?, turbulence.transpose()?);
                (Condition::Inflow { state, turbulence }, &[&STATE_KEYS[..], &["turbulence"]].concat())
            }
            _ => {
                let (nearest, all) = (suggestion(&kind, KINDS), KINDS.join(", "));
                let message = format!("`{kind}` is no face of a flow{nearest}; they are periodic, {all}");
                return Err(refusal(&self.key, message));
            }
        };
        self.refuse_leftovers(&table, &kind, keys).map(|()| condition)
    }

    fn refuse_leftovers(&self, rest: &Table, kind: &str, keys: &[&str]) -> Result<()> {
        let Some(name) = rest.keys().next() else { return Ok(()) };
        let nearest = suggestion(name, keys.iter().copied().filter(|key| key != name));
        Err(refusal(&self.key, format!("`{name}` is given twice, or is no key of {kind}{nearest}")))
    }

    fn exclude(&self, table: &Table, choice: &str, names: &[&str]) -> Result<()> {
        let Some(name) = names.iter().find(|name| table.contains_key(&name.to_lowercase())) else { return Ok(()) };
        Err(refusal(&self.key, format!("give either `{choice}` or `{name}`, not both")))
    }

    fn state(&self, table: &mut Table) -> Result<PrescribedState> {
        if self.take(table, "profile")? == Some(true) {
            self.exclude(table, "profile = true", &STATE_KEYS)?;
            require(self.has_profile, &self.key, "`profile = true` needs the table [flow.profile]")?;
            return Ok(PrescribedState::Profile);
        }
        let one = || Formula::number(1.0);
        let temperature = self.positive(table, ["t", "temperature"])?;
        let pressure = self.positive(table, ["p", "pressure"])?;
        require(temperature.is_none() || pressure.is_none(), &self.key, "give either p or T, not both")?;
        let heat = pressure.map_or(ThermalValue::Temperature(temperature.unwrap_or_else(one)), ThermalValue::Pressure);
        let density = self.positive(table, ["rho", "density"])?.unwrap_or_else(one);
        Ok(PrescribedState::Formulas { density, velocity: self.velocity(table)?, heat })
    }

    fn sponge(&self, given: Value) -> Result<Sponge> {
        let mut table: Table = read(&self.key, given)?;
        let missing = || refusal(&self.key, "the key `points` is missing");
        let points = self.take::<Count>(&mut table, "points")?.ok_or_else(missing)?.0 as usize;
        let strength = self.take::<Positive>(&mut table, "strength")?.map_or(12.0, |strength| strength.0);
        require(!table.is_empty(), &self.key, "give the state towards which it draws the flow, or `profile = true`")?;
        let sponge = Sponge { points, strength, state: self.state(&mut table)? };
        self.refuse_leftovers(&table, "a sponge", &[&STATE_KEYS[..], &["points", "strength"]].concat()).map(|()| sponge)
    }

    fn turbulence(&self, given: Value) -> Result<Turbulence> {
        #[derive(Deserialize)]
        #[serde(deny_unknown_fields)]
        struct Keys {
            intensity: Value,
            correlation: Option<Value>,
            length: Positive,
            speed: Option<Finite>,
            seed: Option<Whole>,
        }
        let Keys { intensity, correlation, length, speed, seed } = read(&self.key, given)?;
        let [intensities, correlations] = ["intensity", "correlation"].map(|name| self.nested(name).key);
        let list = intensity.as_array().cloned().unwrap_or_else(|| vec![intensity; 3]);
        let correlation = self.parse(&correlations, correlation.unwrap_or(0.into()))?;
        if let Some(value) = correlation.as_constant().filter(|value| value.abs() > 1.0) {
            return Err(refusal(&correlations, format!("must lie between -1 and 1, not {value}")));
        }
        let (speed, seed) = (speed.map_or(1.0, |speed| speed.0), seed.map_or(0, |seed| seed.0));
        let intensity = self.vector(&intensities, list)?;
        Ok(Turbulence { intensity, correlation, length: length.0, speed, axis: self.axis, seed })
    }

    /// Takes the key `velocity`, or else `u`, `v` and `w`.
    fn velocity(&self, table: &mut Table) -> Result<[Formula; 3]> {
        let list = self.take(table, "velocity")?;
        let list = list.unwrap_or_else(|| ["u", "v", "w"].map(|name| table.remove(name).unwrap_or(0.into())).into());
        self.vector(&self.nested("velocity").key, list)
    }

    fn vector(&self, key: &str, list: Vec<Value>) -> Result<[Formula; 3]> {
        require(list.len() <= 3, key, format_args!("has {} entries, but at most 3 are needed", list.len()))?;
        let [u, v, w] = [0, 1, 2].map(|axis| self.parse(key, list.get(axis).cloned().unwrap_or(0.into())));
        Ok([u?, v?, w?])
    }

    /// Takes a positive quantity that may have either of two `names`.
    fn positive(&self, table: &mut Table, names: [&str; 2]) -> Result<Option<Formula>> {
        let name = names[usize::from(!table.contains_key(names[0]))];
        let formula = self.formula(table, name)?;
        match formula.as_ref().and_then(Formula::as_constant).filter(|value| *value <= 0.0) {
            Some(value) => Err(refusal(&self.nested(name).key, format!("must be positive, not {value}"))),
            None => Ok(formula),
        }
    }

    fn formula(&self, table: &mut Table, name: &str) -> Result<Option<Formula>> {
        table.remove(name).map(|given| self.parse(&self.nested(name).key, given)).transpose()
    }

    fn parse(&self, key: &str, given: Value) -> Result<Formula> {
        formula(key, given, self.constants)
    }
}

/// Reads a number, or a formula of position and time.
pub fn formula(key: &str, given: Value, constants: &Constants) -> Result<Formula> {
    match given {
        Value::String(text) => Formula::parse(&text, constants, Variables::OnFace).map_err(|error| error.at_key(key)),
        other => read(key, other).map(|Finite(value)| Formula::number(value)),
    }
}
