//! From a document to a validated case, and back to the text of a case file.

use super::ancestor::Ancestor;
use super::output::EVERY_TENTH_STEP;
use super::samples::Sampler;
use super::{Case, MaxDrift, Output, Time};
use crate::error::{Result, suggestion};
use crate::grid::leapfrog::History;
use crate::grid::{Geometry, Pace};
use crate::input::document::{Document, read, refusal, table};
pub use crate::input::document::{constants, section};
use crate::input::grid::Faces;
use crate::input::initial::Initial;
use crate::input::mesh;
use crate::input::mesh::{Ground, Mesh};
use crate::input::{grid, initial};
use crate::math::formula::Constants;
use crate::math::formula::number::with_constants;
use crate::physics;
use crate::physics::custom::input as custom;
use crate::physics::flow::input as flow;
use crate::physics::mhd::input as mhd;
use crate::physics::wave::input as wave;
use std::path::PathBuf;
use toml::{Table, Value};

const KEYS: [&str; 8] = ["physics", "precision", "constants", "grid", "boundary", "initial", "time", "output"];
/// Each has a table of its name.
const PHYSICS: &[&str] = &["mhd", "wave", "flow", "custom"];

/// What a case keeps of its physics' table, besides the settings.
#[derive(Clone, Debug)]
pub struct Particulars {
    /// Their fields follow those that are shown.
    pub coefficients: Vec<Initial>,
    /// With its defaults filled in.
    pub table: Table,
    /// Those that it names besides, with their keys.
    pub files: Vec<(String, PathBuf)>,
}

impl Particulars {
    pub fn of(table: Table) -> Self {
        Self { coefficients: Vec::new(), table, files: Vec::new() }
    }
}

pub fn case(given: Document) -> Result<Case> {
    let mut document = given.clone();
    given.deferred.iter().try_for_each(|deferred| deferred.complete(&mut document))?;
    let resolve = || {
        let name = check_outline(&document.table)?;
        let constants = constants(section(&document, "constants")?)?;
        with_constants(&constants, || validate(&document, name, &constants))
    };
    resolve().map(|case| Case { document: given, ..case }).map_err(|error| document.locate(error))
}

/// Gives the name of the physics.
fn check_outline(table: &Table) -> Result<&'static str> {
    let given = table.get("physics").map(|name| read::<String>("physics", name.clone())).transpose()?;
    if matches!(given.as_deref(), Some("md" | "amoeba")) {
        return Err(refusal("physics", "this needs a grid; molecular dynamics is run with `solver CASE`"));
    }
    let known = |given: &String| {
        let unknown =
            || format!("`{given}` is not supported by this version, which has {}, md, amoeba", PHYSICS.join(", "));
        PHYSICS.iter().copied().find(|name| name == given).ok_or_else(|| refusal("physics", unknown()))
    };
    let name = given.as_ref().map(known).transpose()?;
    let keys: Vec<_> = KEYS.iter().chain(PHYSICS.iter().filter(|&&own| name.is_none_or(|name| name == own))).collect();
    if let Some(key) = table.keys().find(|key| !keys.contains(&&key.as_str())) {
        return Err(match name.filter(|_| PHYSICS.contains(&key.as_str())) {
            Some(name) => refusal(key, format!("this table is not for physics = \"{name}\"")),
            None => refusal(key, format!("unknown key{}", suggestion(key, keys.into_iter().copied()))),
        });
    }
    name.ok_or_else(|| refusal("physics", "the key is missing; start the file with physics = \"mhd\""))
}

/// What the case says of its physics: in the table of that name, and of the faces.
fn settings(
    name: &str,
    document: &Document,
    faces: &Faces,
    (geometry, mesh): (&mut Geometry, Option<&Mesh>),
    constants: &Constants,
) -> Result<(physics::Settings, Particulars)> {
    use physics::Settings::{Custom, Flow, Mhd, Wave};
    match name {
        "wave" => wave::settings(document, faces, geometry, constants).map(|(own, rest)| (Wave(own), rest)),
        "flow" => {
            let ground = Ground { geometry: *geometry, mesh };
            flow::settings(document, faces, ground, constants).map(|(own, rest)| (Flow(own), rest))
        }
        "custom" => custom::system(document, faces, geometry, constants).map(|(own, rest)| (Custom(own.into()), rest)),
        _ => mhd::settings(document, faces).map(|(own, rest)| (Mhd(own), rest)),
    }
}

fn validate(given: &Document, name: &str, constants: &Constants) -> Result<Case> {
    let document = &if name == "custom" { custom::spelt_out(given, constants)? } else { given.clone() };
    let precision = document.table.get("precision").map(|word| read("precision", word.clone())).transpose()?;
    let faces = grid::faces(section(document, "boundary")?)?;
    let mut keys = section(document, "grid")?;
    let mapped = mesh::take_keys(&mut keys);
    let (mut geometry, ranks) = grid::geometry(keys, &faces)?;
    if let Some(key) = mapped.keys().find(|_| name != "flow") {
        return Err(refusal(&format!("grid.{key}"), "only physics = \"flow\" has stretched and curved grids"));
    }
    let mesh = Mesh::read(mapped, &mut geometry, document, constants)?;
    let (physics, particulars) = settings(name, document, &faces, (&mut geometry, mesh.as_ref()), constants)?;
    let (equations, precision) = (physics.equations(&geometry)?, precision.unwrap_or_default());
    let largest_cfl = equations.largest_cfl();
    let mut initial = section(document, "initial")?;
    let mut ancestor = Ancestor::read(&mut initial, document)?;
    let ((initial, history), idle) = match &physics {
        physics::Settings::Wave(own) => {
            (wave::initial((initial, own), ancestor.as_mut(), document, constants)?, Vec::new())
        }
        physics::Settings::Flow(own) => {
            ((flow::initial((initial, own), ancestor.as_mut(), document, constants)?, None), Vec::new())
        }
        _ => initial::read_all(initial, &physics, constants, document)
            .map(|(all, idle)| ((all, Some(History::Step)), idle))?,
    };
    let mut time = section(document, "time")?;
    let max_drift = MaxDrift::take(&mut time)?;
    let time = Time::read(time)?;
    if time.first != (0, 0.0) && name != "flow" {
        return Err(refusal("time", "only physics = \"flow\" has time.start and time.first_step"));
    }
    if let (Some(scheme), Pace::Fixed(dt)) = (equations.scheme(), time.pace) {
        scheme.uniform_speed().map_or(Ok(()), |speed| scheme.check_step(dt, speed, precision))?;
    }

    let mut warnings = document.warnings.clone();
    if !idle.is_empty() {
        let (place, names) = (document.place("initial"), idle.join(", "));
        warnings.push(format!("{place}: initial: not used, as the switches leave these fields out: {names}"));
    }
    if let physics::Settings::Wave(own) = &physics
        && let silent @ [number, ..] = &own.survey.silent_sources(&geometry, &own.storage.walls)[..]
    {
        // A line of sources may well end on such a face.
        if silent.len() == own.survey.sources.len() {
            let cause =
                "every source lies on a fixed face, where u stays 0; move it into the grid, or make the face a mirror";
            return Err(refusal("wave.sources", cause));
        }
        let place = document.place("wave.sources");
        warnings.push(format!("{place}: wave.sources[{number}]: it lies on a fixed face, and so is silent"));
    }
    if let Pace::Courant(cfl) = time.pace
        && cfl > largest_cfl
    {
        let place = document.place("time.cfl");
        warnings.push(format!("{place}: time.cfl: {cfl} would be unstable, so {largest_cfl:.3} is used"));
    }
    let (ground, usual) = (Ground { geometry, mesh: mesh.as_ref() }, physics.usual_fields());
    let sampler = Sampler { ground, equations: &*equations, usual, precision };
    let series = if equations.scheme().is_some() { wave::usual_series(&time) } else { EVERY_TENTH_STEP };
    let mut output = section(document, "output")?;
    match &physics {
        physics::Settings::Flow(own) => flow::statistics_stream(own, &geometry, &mut output)?,
        _ if output.get("opencfd").is_some() => return Err(refusal("output.opencfd", "only a flow has these files")),
        _ => {}
    }
    let output = Output::read(output, &sampler, series)?;
    Ok(Case {
        name: document.name.clone(),
        precision,
        geometry,
        mesh,
        ranks,
        faces,
        physics,
        time,
        max_drift,
        output,
        warnings,
        constants: constants.clone(),
        initial,
        ancestor,
        history,
        particulars,
        document: given.clone(),
    })
}

/// The case with its defaults filled in. Its text has the digits that give back the bits of every real.
pub fn resolved(case: &Case) -> Table {
    let constants = case.constants.iter().map(|(name, &value)| (name.clone(), value.into()));
    let from = case.ancestor.iter().map(|ancestor| ("from".to_owned(), ancestor.path.display().to_string().into()));
    let mapped = case.mesh.iter().flat_map(|mesh| mesh.table.clone());
    let entries: [(&str, Value); 9] = [
        ("physics", case.physics.name().into()),
        ("precision", case.precision.name().into()),
        ("constants", Value::Table(constants.collect())),
        ("grid", Value::Table(grid::table(&case.geometry).into_iter().chain(mapped).collect())),
        ("boundary", grid::boundary_table(&case.geometry, &case.faces).into()),
        ("initial", Value::Table(from.chain(case.own_initial().map(|(_, initial)| initial.entry())).collect())),
        (case.physics.name(), case.particulars.table.clone().into()),
        ("time", Value::Table(case.time.table().into_iter().chain(case.max_drift.entry()).collect())),
        ("output", case.output.table().into()),
    ];
    table(entries.map(|(key, value)| (key, Some(value))))
}
