//! From a document to a validated case, and back to the text of a case file.

use super::initial_from::InitialFromRun;
use super::samples::SampleReader;
use super::{GridCase, MaxDrift, OutputSettings, TimeSettings};
use crate::error::{Cause, Error, Result, suggestion};
use crate::grid::TimeStepControl;
use crate::input::document::{Document, constants, is_wanted, read, refusal, require, section, table};
use crate::input::grid;
use crate::input::mesh::{self, Mesh};
use crate::input::reader::{CaseReader, EarlierRun, PhysicsInput};
use crate::math::formula::number::with_constants;
use crate::math::formula::{AXES, Constants};
use crate::physics::{Feature, PHYSICS, PhysicsEntry};
use toml::{Table, Value};

/// The keys at the top of every case. Its physics adds a table of its own name.
const KEYS: [&str; 8] = ["physics", "precision", "constants", "grid", "boundary", "initial", "time", "output"];

/// Validates a document that has all its overrides.
pub fn case(given: Document) -> Result<GridCase> {
    resumed_case(given, None)
}

/// Like [`case`], but the physics may take defaults from the `earlier` run.
pub(super) fn resumed_case(given: Document, earlier: Option<EarlierRun>) -> Result<GridCase> {
    let mut document = given.clone();
    given.deferred.iter().try_for_each(|deferred| deferred.complete(&mut document))?;
    let resolve = || {
        let (entry, constants) = (check_top_level(&document.table)?, constants(section(&document, "constants")?)?);
        with_constants(&constants, || validate(document.clone(), entry, &constants, earlier))
    };
    resolve().map(|case| GridCase { document: given, ..case }).map_err(|error| document.locate(error))
}

/// Checks the keys at the top of a case, and finds its physics.
fn check_top_level(table: &Table) -> Result<&'static PhysicsEntry> {
    let given = table.get("physics").map(|name| read::<String>("physics", name.clone())).transpose()?;
    let has_particles = matches!(given.as_deref(), Some("md" | "amoeba"));
    require(!has_particles, "physics", "this needs a grid; molecular dynamics is run with `solver CASE`")?;
    let names: Vec<_> = PHYSICS.iter().map(|entry| entry.name).collect();
    let find = |given: String| {
        let message = format!("`{given}` is not supported by this version, which has {}, md, amoeba", names.join(", "));
        PhysicsEntry::find(&given).ok_or_else(|| refusal("physics", message))
    };
    let entry = given.map(find).transpose()?;
    let keys = [&KEYS[..], entry.map_or(&names[..], |entry| std::slice::from_ref(&entry.name))].concat();
    let malformed = |key: &str, message: &str| Error::new(Cause::Syntax, message).at_key(key);
    if let Some(key) = table.keys().find(|key| !keys.contains(&key.as_str())) {
        return Err(match entry.filter(|_| names.contains(&key.as_str())) {
            Some(entry) => refusal(key, format!("this table is not for physics = \"{}\"", entry.name)),
            None => malformed(key, &format!("unknown key{}", suggestion(key, keys))),
        });
    }
    entry.ok_or_else(|| malformed("physics", "the key is missing; start the file with physics = \"mhd\""))
}

fn validate(
    mut document: Document,
    entry: &PhysicsEntry,
    constants: &Constants,
    earlier: Option<EarlierRun>,
) -> Result<GridCase> {
    (entry.normalize)(&mut document, constants)?;
    let precision = document.table.get("precision").map(|word| read("precision", word.clone()));
    let precision = precision.transpose()?.unwrap_or_default();
    let faces = grid::faces(section(&document, "boundary")?)?;
    if let Some(axis) = faces.iter().position(Option::is_some) {
        entry.require(Feature::BoundedFaces, &format!("boundary.{}", AXES[axis]), "axes that are not periodic")?;
    }
    let mut keys = section(&document, "grid")?;
    let mapped = mesh::take_keys(&mut keys);
    let (mut geometry, ranks) = grid::geometry(keys, &faces)?;
    if let Some(key) = mapped.keys().next() {
        entry.require(Feature::MappedGrids, &format!("grid.{key}"), "stretched and curved grids")?;
    }
    let mesh = Mesh::read(mapped, &mut geometry, &document, constants)?;
    let (input, warnings) = (PhysicsInput::default(), document.warnings.clone());
    let mut reader =
        CaseReader { document: &document, constants, precision, geometry, mesh, faces, earlier, input, warnings };

    let physics = (entry.read)(&mut reader)?;
    let equations = physics.equations(&reader.geometry)?;
    let mut initial = reader.section("initial")?;
    let initial_from = InitialFromRun::take(&mut initial, &document)?;
    let initial = physics.read_initial(&mut reader, initial)?;

    let mut time = reader.section("time")?;
    let (max_drift, time) = (MaxDrift::take(&mut time)?, TimeSettings::read(time)?);
    if time.first_step > 0 || time.start > 0.0 {
        entry.require(Feature::StartTime, "time", "time.start and time.first_step")?;
    }
    if let (TimeStepControl::Courant(cfl), largest) = (time.step_control, equations.largest_cfl())
        && cfl > largest
    {
        reader.warn("time.cfl", format!("{cfl} would be unstable, so {largest:.3} is used"));
    }

    let mut output = reader.section("output")?;
    if output.contains_key("opencfd") {
        entry.require(Feature::OpenCfdFiles, "output.opencfd", "these files")?;
    }
    if output.get("spectra").is_some_and(is_wanted) {
        entry.require(Feature::Spectra, "output.spectra", "spectra")?;
    }
    physics.add_default_output(&reader, &mut output)?;
    let default_fields = physics.usual_fields();
    let samples = SampleReader { grid: reader.grid(), equations: &*equations, default_fields, precision };
    let output = OutputSettings::read(output, &samples)?;

    let CaseReader { geometry, mesh, faces, input, warnings, .. } = reader;
    Ok(GridCase {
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
        initial_from,
        input,
        document,
    })
}

/// The case with its defaults filled in. Its text has the digits that give back the bits of every real.
pub fn resolved(case: &GridCase) -> Table {
    let constants = case.constants.iter().map(|(name, &value)| (name.clone(), value.into()));
    let from = case.initial_from.iter().map(|run| ("from".to_owned(), run.path.display().to_string().into()));
    let mapped = case.mesh.iter().flat_map(|mesh| mesh.table.clone());
    let entries: [(&str, Value); 9] = [
        ("physics", case.physics.name().into()),
        ("precision", case.precision.name().into()),
        ("constants", Value::Table(constants.collect())),
        ("grid", Value::Table(grid::table(&case.geometry).into_iter().chain(mapped).collect())),
        ("boundary", grid::boundary_table(&case.geometry, &case.faces).into()),
        ("initial", Value::Table(from.chain(case.given_initial().map(|(_, values)| values.entry())).collect())),
        (case.physics.name(), case.input.table.clone().into()),
        ("time", Value::Table(case.time.table().into_iter().chain(case.max_drift.entry()).collect())),
        ("output", case.output.table().into()),
    ];
    table(entries.map(|(key, value)| (key, Some(value))))
}
