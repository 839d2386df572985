//! Reads `[flow]`, and what `[initial]` means for a flow.

mod ducts;
mod faces;
pub mod profile;

use crate::error::Result;
use crate::grid::{GridGeometry, Mapping};
use crate::input::document::{is_wanted, read, refusal, require};
use crate::input::grid::axes;
use crate::input::initial::{FieldInput, FieldValues, InitialState, check_names};
use crate::input::mesh::Mesh;
use crate::input::reader::CaseReader;
use crate::math::formula::number::{Count, NonNegative, Positive};
use crate::math::formula::{AXES, Constants};
use crate::physics::Physics;
use crate::physics::flow::{FIELDS, Filter, FlowSettings, GridKind};
use std::sync::Arc;
use toml::{Table, Value};

pub const MOST_FILTERS: usize = 16;

pub fn settings(reader: &mut CaseReader) -> Result<Arc<dyn Physics>> {
    let (geometry, constants, mut given) = (reader.geometry, reader.constants, reader.section("flow")?);
    let [layer, filters] = ["profile", "filter"].map(|key| given.remove(key).filter(is_wanted));
    if let Some(has_means) = given.get("statistics").and_then(Value::as_bool) {
        given.remove("statistics");
        given.extend(has_means.then(|| ("statistics".to_owned(), Table::new().into())));
    }
    let mut settings: FlowSettings = reader.settings("flow", given)?;
    settings.check()?;
    settings.periods = Mesh::periods(&geometry, reader.mesh.as_ref());
    settings.grid_kind = match reader.mesh.as_ref().map(|mesh| &mesh.mapping) {
        Some(Mapping::Curved) => GridKind::Curved { active: geometry.active() },
        Some(Mapping::Stretched(lines)) => GridKind::Rectilinear { stretched: lines.each_ref().map(Option::is_some) },
        _ => settings.grid_kind,
    };
    if let Some(layer) = layer {
        settings.profile = Some(profile::profile(reader, layer, &settings)?.into());
    }
    if let Some(filters) = filters {
        let mut list = filters.as_array().cloned().unwrap_or_else(|| vec![filters.clone()]);
        list.retain(is_wanted);
        require(list.len() <= MOST_FILTERS, "flow.filter", format_args!("a case may have at most {MOST_FILTERS}"))?;
        settings.filters = list.into_iter().map(|keys| filter(keys, &geometry, constants)).collect::<Result<_>>()?;
        reader.input.table.insert("filter".into(), filters);
    }
    for (axis, ends) in reader.faces.iter().enumerate() {
        let Some([low, high]) = ends.clone() else { continue };
        let key = format!("boundary.{}", AXES[axis]);
        let (has_profile, is_viscous) = (settings.profile.is_some(), settings.reynolds.is_some());
        let end = faces::FaceReader { key, axis, constants, has_profile, is_viscous };
        let both = [end.face(low)?, end.face(high)?];
        let mut sponges = both.iter().flat_map(|face| &face.sponge);
        if let Some(sponge) = sponges.find(|sponge| sponge.points > geometry.points[axis]) {
            return Err(refusal(&end.key, format!("a sponge of {} points is longer than the grid", sponge.points)));
        }
        settings.faces[axis] = Some(both);
    }
    for axis in 0..3 {
        settings.is_duct[axis] = ducts::is_subsonic_duct(&settings, reader.grid(), axis)?;
    }
    Ok(Arc::new(settings))
}

fn filter(given: Value, geometry: &GridGeometry, constants: &Constants) -> Result<Filter> {
    #[derive(serde::Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Keys {
        steps: Option<Count>,
        end: Option<NonNegative>,
        strength: Option<Positive>,
        threshold: Option<Positive>,
        axes: Option<Vec<String>>,
        r#where: Option<Value>,
    }
    let keys: Keys = read("flow.filter", if given.as_bool().is_some() { Table::new().into() } else { given })?;
    let filter = Filter {
        steps: keys.steps.map_or(1, |steps| steps.0),
        end: keys.end.map_or(f64::INFINITY, |end| end.0),
        strength: keys.strength.map_or(1.0, |strength| strength.0),
        threshold: keys.threshold.map_or(1e-5, |threshold| threshold.0),
        axes: keys.axes.map_or(Ok([true; 3]), |names| axes("flow.filter.axes", &names, geometry))?,
        region: faces::formula("flow.filter.where", keys.r#where.unwrap_or(1.into()), constants)?,
    };
    let message = "must be below 2, or the filter would amplify the shortest waves";
    require(filter.strength < 2.0, "flow.filter.strength", message)?;
    let has_axis = (0..3).any(|axis| filter.axes[axis] && geometry.active()[axis]);
    has_axis.then_some(filter).ok_or_else(|| refusal("flow.filter.axes", "give an axis that has more than one point"))
}

/// Adds the stream `statistics` of the running means to `[output]`, or completes the one that the case gives.
pub fn add_statistics_stream(settings: &FlowSettings, geometry: &GridGeometry, output: &mut Table) -> Result<()> {
    let Some(statistics) = &settings.statistics else { return Ok(()) };
    let leaves_axis = axes("flow.statistics.axes", &statistics.axes, geometry)?[..geometry.dimensions].contains(&false);
    require(leaves_axis, "flow.statistics.axes", "leave at least one axis out; the series has integrals over all")?;
    let mut keys = output.get("snapshots").and_then(Value::as_table).cloned().unwrap_or_default();
    keys.insert("fields".into(), settings.fields()[FIELDS.len()..].to_vec().into());
    keys.insert("average".into(), statistics.axes.clone().into());
    if let Some(streams) = output.entry("streams").or_insert(Table::new().into()).as_table_mut() {
        let given = streams.entry("statistics").or_insert(Table::new().into());
        if let Some(given) = given.as_table_mut() {
            let is_default = |name: &str| given.is_empty() || ["fields", "average"].contains(&name);
            keys.retain(|name, _| is_default(name) && !given.contains_key(name));
            given.extend(keys);
        }
    }
    Ok(())
}

/// Reads `rho`, `u`, `v`, `w`, and `T` or `p`. With `[flow.profile]`, a field that is left out takes that profile.
pub fn initial(settings: &FlowSettings, reader: &CaseReader, mut given: Table) -> Result<InitialState> {
    // The document has its keys in lower case.
    given.remove("t").and_then(|temperature| given.insert("T".into(), temperature));
    check_names(&given, &[&FIELDS[..], &["p"]].concat(), "rho u v w, and T or p")?;
    let mut names = FIELDS;
    if given.contains_key("p") {
        require(!given.contains_key("T"), "initial.p", "give either p or T, not both")?;
        names[4] = "p";
    }
    // A pressure stands in the field of the temperature until the flow starts.
    let explicit = given.keys().map(|name| if name == "p" { "T".into() } else { name.clone() }).collect();
    let is_profile = |value: &Value| value.as_str().is_some_and(|word| word.trim().eq_ignore_ascii_case("profile"));
    let field = |(name, default): (&str, i64)| match (given.remove(name), &settings.profile) {
        (value, Some(profile)) if name != "p" && value.as_ref().is_none_or(is_profile) => {
            Ok(FieldInput::initial(name, FieldValues::Generated("profile", profile.clone())))
        }
        (value, _) => FieldInput::read(reader, "initial", name, value.unwrap_or(default.into())),
    };
    let fields = names.into_iter().zip([1, 0, 0, 0, 1]).map(field).collect::<Result<_>>()?;
    Ok(InitialState { fields, explicit, ..InitialState::default() })
}
