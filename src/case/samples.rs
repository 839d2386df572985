//! Reads `[output.streams]` and `[output.probes]`, which write chosen fields at chosen points.

use super::output::{EVERY_TENTH_STEP, OutputInterval};
use crate::error::{Result, suggestion};
use crate::grid::{GridGeometry, INDICES, Mapping, OutputLattice};
use crate::input::document::{integer, is_wanted, read, refusal, require, table, table_of};
use crate::input::grid::{self, axes};
use crate::input::mesh::{MappedGrid, Mesh};
use crate::math::Precision;
use crate::math::formula::AXES;
use crate::math::formula::number::{Count, Finite, Positive, Whole};
use crate::physics::Equations;
use serde::{Deserialize, Serialize};
use toml::{Table, Value};

const MOST_STREAMS: usize = 64;
const LONGEST_NAME: usize = 64;
const MOST_PROBES: usize = 10_000;

#[derive(Clone, Debug, PartialEq)]
pub struct StreamSettings {
    pub name: String,
    pub schedule: OutputInterval,
    pub fields: Vec<String>,
    pub precision: Precision,
    pub lattice: OutputLattice,
    /// The key `plane`, for the resolved case.
    plane: Table,
}

#[derive(Clone, Debug, PartialEq)]
pub struct ProbeSettings {
    pub schedule: OutputInterval,
    pub fields: Vec<String>,
    /// The index of the grid point nearest to each of the `positions`, and the position of that point.
    pub points: Vec<[usize; 3]>,
    pub places: Vec<[f64; 3]>,
    positions: Vec<Vec<f64>>,
}

/// The planes to which a stream is cut, by coordinates or by indices.
#[derive(Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Plane {
    x: Option<Finite>,
    y: Option<Finite>,
    z: Option<Finite>,
    i: Option<Whole>,
    j: Option<Whole>,
    k: Option<Whole>,
}

/// The grid and the fields from which streams and probes choose.
pub struct SampleReader<'a> {
    pub grid: MappedGrid<'a>,
    pub equations: &'a dyn Equations,
    pub default_fields: Vec<&'a str>,
    pub precision: Precision,
}

impl SampleReader<'_> {
    pub fn streams(&self, given: Value) -> Result<Vec<StreamSettings>> {
        const KEY: &str = "output.streams";
        let given: Table = read(KEY, given)?;
        require(given.len() <= MOST_STREAMS, KEY, format_args!("a case may have at most {MOST_STREAMS}"))?;
        let wanted = given.into_iter().filter(|(_, keys)| is_wanted(keys));
        wanted.map(|(name, keys)| self.stream(&format!("{KEY}.{name}"), name, keys)).collect()
    }

    fn stream(&self, key: &str, name: String, given: Value) -> Result<StreamSettings> {
        #[derive(Default, Deserialize)]
        #[serde(default, deny_unknown_fields)]
        struct Keys {
            steps: Option<Count>,
            time: Option<Positive>,
            fields: Option<Vec<String>>,
            plane: Plane,
            average: Vec<String>,
            stride: Option<Count>,
            precision: Option<Precision>,
        }
        let is_plain = |letter: char| letter.is_ascii_alphanumeric() || letter == '-' || letter == '_';
        let rule = format!("the name becomes a folder's, so it has up to {LONGEST_NAME} of a-z, 0-9, `-` and `_`");
        require((1..=LONGEST_NAME).contains(&name.len()) && name.chars().all(is_plain), key, rule)?;
        let Keys { steps, time, fields, plane, average, stride, precision } = read(key, given)?;
        let (geometry, plane_indices) = (&self.grid.geometry, self.plane_indices(&format!("{key}.plane"), &plane)?);
        let stride = stride.map_or(1, |stride| stride.0.min(GridGeometry::MOST_POINTS_PER_AXIS) as usize);
        let (means, averaged) = (format!("{key}.average"), axes(&format!("{key}.average"), &average, geometry)?);
        let is_mean = averaged.contains(&true);
        require(!is_mean || stride == 1, &means, "means cannot have a stride")?;
        let has_both = (0..3).any(|axis| averaged[axis] && plane_indices[axis].is_some());
        require(!has_both, &means, "an axis has either a plane or a mean")?;
        let lattice = match is_mean {
            true => OutputLattice::averaged_over(geometry, plane_indices, averaged),
            false => OutputLattice::new(geometry, stride, plane_indices),
        };
        let has_axes = !lattice.axes(geometry).is_empty();
        require(has_axes || !is_mean, &means, "this leaves a single value; leave at least one axis out")?;
        require(has_axes, &format!("{key}.plane"), "this leaves a single point; use output.probes for that")?;
        let (schedule, fields) = (OutputInterval::new(steps, time), self.fields(&format!("{key}.fields"), fields)?);
        let precision = precision.unwrap_or(self.precision);
        Ok(StreamSettings { name, schedule, fields, precision, lattice, plane: table_of(&plane) })
    }

    fn plane_indices(&self, key: &str, &Plane { x, y, z, i, j, k }: &Plane) -> Result<[Option<usize>; 3]> {
        let [x, y, z] = [0, 1, 2].map(|axis| {
            let (points, by_index) = (self.grid.geometry.points[axis], format!("{key}.{}", INDICES[axis]));
            match ([x, y, z][axis], [i, j, k][axis]) {
                (Some(_), Some(_)) => Err(refusal(&by_index, format!("give either this or {}", AXES[axis]))),
                (Some(place), None) => self.nearest(&format!("{key}.{}", AXES[axis]), axis, place.0).map(Some),
                (None, Some(Whole(index))) if index < points as u64 => Ok(Some(index as usize)),
                (None, Some(_)) => Err(refusal(&by_index, format!("the indices go from 0 to {}", points - 1))),
                (None, None) => Ok(None),
            }
        });
        Ok([x?, y?, z?])
    }

    pub fn probes(&self, given: Value) -> Result<ProbeSettings> {
        #[derive(Deserialize)]
        #[serde(deny_unknown_fields)]
        struct Keys {
            steps: Option<Count>,
            time: Option<Positive>,
            fields: Option<Vec<String>>,
            points: Vec<Vec<Finite>>,
        }
        let Keys { steps, time, fields, points } = read("output.probes", given)?;
        let message = format_args!("give from 1 to {MOST_PROBES} points");
        require((1..=MOST_PROBES).contains(&points.len()), "output.probes.points", message)?;
        let positions: Vec<Vec<f64>> = points.iter().map(|point| point.iter().map(|place| place.0).collect()).collect();
        let (MappedGrid { geometry, mesh }, key) = (self.grid, |number| format!("output.probes.points[{number}]"));
        let position = |(number, given): (usize, &Vec<Finite>)| grid::position(&key(number), given, &geometry);
        let padded = points.iter().enumerate().map(position).collect::<Result<Vec<_>>>()?;
        let curved = mesh.filter(|mesh| matches!(mesh.mapping, Mapping::Curved));
        let found = curved.map(|mesh| mesh.nearest(&padded)).transpose()?;
        let nearest = |number: usize| {
            if let Some(found) = &found {
                return found[number].ok_or_else(|| refusal(&key(number), "it lies outside the grid"));
            }
            let mut point = [0; 3];
            for (axis, &place) in positions[number].iter().enumerate() {
                point[axis] = self.nearest(&key(number), axis, place)?;
            }
            Ok(point)
        };
        let points = (0..positions.len()).map(nearest).collect::<Result<Vec<_>>>()?;
        let uniform = |point: [usize; 3]| Ok([0, 1, 2].map(|axis| geometry.coordinate(axis, point[axis])));
        let places = points.iter().map(|&point| mesh.map_or(uniform(point), |mesh| mesh.position(point)));
        let given = OutputInterval::new(steps, time);
        let schedule = if given.repeats() { given } else { EVERY_TENTH_STEP };
        let fields = self.fields("output.probes.fields", fields)?;
        Ok(ProbeSettings { schedule, fields, places: places.collect::<Result<_>>()?, points, positions })
    }

    /// The index of the plane across `axis` that is nearest to `place`. A periodic axis wraps around.
    fn nearest(&self, key: &str, axis: usize, place: f64) -> Result<usize> {
        let (MappedGrid { geometry, mesh }, name) = (self.grid, AXES[axis]);
        require(axis < geometry.dimensions, key, format_args!("the grid has no axis {name}"))?;
        let mapping = mesh.map(|mesh| &mesh.mapping);
        let message = format_args!("on a curved grid a plane is given by its index {}", INDICES[axis]);
        require(!matches!(mapping, Some(Mapping::Curved)), key, message)?;
        let line = if let Some(Mapping::Stretched(lines)) = mapping { lines[axis].as_ref() } else { None };
        let (origin, points, last) = (geometry.origin[axis], geometry.points[axis], geometry.intervals(axis));
        let at = |index: usize| match line {
            Some(line) => line[index % points] + (index / points) as f64 * Mesh::periods(&geometry, mesh)[axis],
            None => geometry.coordinate(axis, index),
        };
        let index = line.map_or((place - origin) / geometry.spacing[axis], |line| {
            let below = line.partition_point(|&coordinate| coordinate <= place).clamp(1, last) - 1;
            below as f64 + (place - at(below)) / (at(below + 1) - at(below))
        });
        let message = format_args!("{name} = {place} is outside the box, which spans {} to {}", at(0), at(last));
        require((0.0..=last as f64).contains(&index.round()), key, message)?;
        Ok(index.round() as usize % points)
    }

    fn fields(&self, key: &str, given: Option<Vec<String>>) -> Result<Vec<String>> {
        let Some(given) = given else { return Ok(self.default_fields.iter().map(|&name| name.into()).collect()) };
        let terms = self.equations.terms(self.precision);
        let known: Vec<_> = terms.iter().map(|(name, _)| name.as_str()).collect();
        let mut chosen = Vec::<String>::new();
        for name in given.iter().map(|name| name.trim()) {
            let exact = known.iter().find(|&&known| known == name);
            let Some(&found) = exact.or_else(|| known.iter().find(|known| known.eq_ignore_ascii_case(name))) else {
                let (nearest, all) = (suggestion(name, known.iter().copied()), known.join(" "));
                return Err(refusal(key, format!("unknown field `{name:.40}`{nearest} (the fields are {all})")));
            };
            require(chosen.iter().all(|earlier| earlier != found), key, format_args!("`{found}` is given twice"))?;
            chosen.push(found.into());
        }
        if chosen.is_empty() { Err(refusal(key, "give at least one field")) } else { Ok(chosen) }
    }
}

impl StreamSettings {
    pub(super) fn table(&self) -> Table {
        let averaged: Vec<_> = (0..3).filter(|&axis| self.lattice.averaged[axis]).map(|axis| AXES[axis]).collect();
        let others = table([
            ("fields", Some(self.fields.clone().into())),
            ("stride", Some(integer(self.lattice.stride as u64))),
            ("precision", Some(self.precision.name().into())),
            ("plane", (!self.plane.is_empty()).then(|| self.plane.clone().into())),
            ("average", (!averaged.is_empty()).then(|| averaged.into())),
        ]);
        self.schedule.table().into_iter().chain(others).collect()
    }
}

impl ProbeSettings {
    pub(super) fn table(&self) -> Table {
        let others = [("fields".into(), self.fields.clone().into()), ("points".into(), self.positions.clone().into())];
        self.schedule.table().into_iter().chain(others).collect()
    }
}
