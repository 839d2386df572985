//! `[flow]`, and what `[boundary]` and `[initial]` mean for a flow.

use super::ancestor::Ancestor;
use super::document::{Document, read, refusal};
use super::grid::Faces;
use super::initial::Initial;
use super::resolve::{Particulars, section};
use crate::error::{Result, suggestion};
use crate::math::formula::number::Finite;
use crate::math::formula::{AXES, Constants, FaceFormula};
use crate::physics::flow::{Condition, FIELDS, Face, Heat, Settings};
use toml::{Table, Value};

/// Of one face.
const MOST_PARTS: usize = 16;

pub fn settings(document: &Document, faces: &Faces, constants: &Constants) -> Result<(Settings, Particulars)> {
    let mut settings: Settings = read("flow", section(document, "flow")?)?;
    for (axis, ends) in faces.iter().enumerate() {
        let Some([low, high]) = ends.clone() else { continue };
        let reader = Reader { key: format!("boundary.{}", AXES[axis]), constants };
        settings.faces[axis] = Some([reader.face(low)?, reader.face(high)?]);
    }
    let table = Table::try_from(&settings).expect("the settings came from TOML");
    Ok((settings, Particulars { coefficients: Vec::new(), table }))
}

/// One entry per field. The last may be the pressure.
pub fn initial(
    mut given: Table,
    ancestor: Option<&mut Ancestor>,
    document: &Document,
    constants: &Constants,
) -> Result<Vec<Initial>> {
    // The document has its keys in lower case.
    given.remove("t").and_then(|temperature| given.insert("T".into(), temperature));
    if let Some(name) = given.keys().find(|name| *name != "p" && !FIELDS.contains(&name.as_str())) {
        let nearest = suggestion(name, FIELDS.into_iter().chain(["p", "from"]));
        return Err(refusal(
            &format!("initial.{name}"),
            format!("unknown field{nearest} (the fields are rho u v w, and T or p)"),
        ));
    }
    let mut names = FIELDS;
    if given.contains_key("p") {
        if given.contains_key("T") {
            return Err(refusal("initial.p", "give either p or T, not both"));
        }
        names[4] = "p";
    }
    if let Some(ancestor) = ancestor.filter(|_| given.contains_key(names[4])) {
        ancestor.overridden.push("T".into());
    }
    let read_one = |(name, default): (&str, i64)| {
        Initial::read(
            &format!("initial.{name}"),
            name,
            given.remove(name).unwrap_or(default.into()),
            constants,
            document.folder(),
        )
    };
    names.into_iter().zip([1, 0, 0, 0, 1]).map(read_one).collect()
}

struct Reader<'a> {
    key: String,
    constants: &'a Constants,
}

impl Reader<'_> {
    fn face(&self, mut given: Value) -> Result<Face> {
        let mut parts = Vec::new();
        loop {
            let mut table = match given {
                Value::String(kind) => Table::from_iter([("kind".into(), kind.into())]),
                other => read(&self.key, other)?,
            };
            match (self.formula(&mut table, "where")?, table.remove("otherwise")) {
                (None, None) => return Ok(Face { parts, rest: self.condition(table)? }),
                _ if parts.len() == MOST_PARTS => {
                    return Err(refusal(&self.key, format!("a face may have {MOST_PARTS} parts")));
                }
                (Some(place), Some(rest)) => {
                    parts.push((place, self.condition(table)?));
                    given = rest;
                }
                _ => return Err(refusal(&self.key, "a part of a face needs both `where` and `otherwise`")),
            }
        }
    }

    fn condition(&self, mut table: Table) -> Result<Condition> {
        const KINDS: [&str; 4] = ["symmetry", "outflow", "inflow", "wall"];
        let kind = table
            .remove("kind")
            .ok_or_else(|| refusal(&self.key, format!("`kind` is missing: {}", KINDS.join(", "))))?;
        let kind = read::<String>(&self.key, kind)?.to_lowercase();
        let one = || FaceFormula::number(1.0);
        let (condition, keys): (_, &[_]) = match kind.as_str() {
            "symmetry" => (Condition::Symmetry, &[]),
            "outflow" => (Condition::Outflow, &[]),
            "wall" => {
                let (velocity, temperature) =
                    (self.velocity(&mut table)?, self.positive(&mut table, ["t", "temperature"])?);
                (Condition::Wall { velocity, temperature }, &["velocity", "temperature"])
            }
            "inflow" => {
                let heat = match (
                    self.positive(&mut table, ["t", "temperature"])?,
                    self.positive(&mut table, ["p", "pressure"])?,
                ) {
                    (Some(_), Some(_)) => return Err(refusal(&self.key, "give either p or T, not both")),
                    (_, Some(pressure)) => Heat::Pressure(pressure),
                    (temperature, None) => Heat::Temperature(temperature.unwrap_or_else(one)),
                };
                let density = self.positive(&mut table, ["rho", "density"])?.unwrap_or_else(one);
                (
                    Condition::Inflow { density, velocity: self.velocity(&mut table)?, heat },
                    &["rho", "u", "v", "w", "velocity", "T", "p"],
                )
            }
            _ => {
                let message = format!(
                    "`{kind}` is no face of a flow{}; they are periodic, {}",
                    suggestion(&kind, KINDS),
                    KINDS.join(", ")
                );
                return Err(refusal(&self.key, message));
            }
        };
        let Some(name) = table.keys().next() else { return Ok(condition) };
        Err(refusal(
            &self.key,
            format!("`{name}` is given twice, or is no key of {kind}{}", suggestion(name, keys.iter().copied())),
        ))
    }

    /// From a list, or from `u`, `v` and `w`.
    fn velocity(&self, table: &mut Table) -> Result<[FaceFormula; 3]> {
        let key = format!("{}.velocity", self.key);
        let mut components: Vec<Value> = table.remove("velocity").map_or(Ok(Vec::new()), |list| read(&key, list))?;
        if components.len() > 3 {
            return Err(refusal(&key, format!("has {} entries, but at most 3 are needed", components.len())));
        }
        if components.is_empty() {
            components = ["u", "v", "w"].map(|name| table.remove(name).unwrap_or(0.into())).into();
        }
        components.resize(3, 0.into());
        let [u, v, w] = [0, 1, 2].map(|axis| self.parse(&key, components[axis].clone()));
        Ok([u?, v?, w?])
    }

    /// Under either of two `names`.
    fn positive(&self, table: &mut Table, names: [&str; 2]) -> Result<Option<FaceFormula>> {
        let name = names[usize::from(!table.contains_key(names[0]))];
        let formula = self.formula(table, name)?;
        match formula.as_ref().and_then(FaceFormula::constant).filter(|value| *value <= 0.0) {
            Some(value) => Err(refusal(&format!("{}.{name}", self.key), format!("must be positive, not {value}"))),
            None => Ok(formula),
        }
    }

    fn formula(&self, table: &mut Table, name: &str) -> Result<Option<FaceFormula>> {
        table.remove(name).map(|given| self.parse(&format!("{}.{name}", self.key), given)).transpose()
    }

    fn parse(&self, key: &str, given: Value) -> Result<FaceFormula> {
        match given {
            Value::String(text) => FaceFormula::parse(&text, self.constants).map_err(|error| error.at(key)),
            other => read(key, other).map(|Finite(value)| FaceFormula::number(value)),
        }
    }
}
