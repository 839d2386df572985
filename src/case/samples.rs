//! `[output.streams]` and `[output.probes]`: chosen fields at chosen points.

use super::document::{read, refusal};
use super::output::{EVERY_TENTH_STEP, Schedule, integer};
use super::resolve::table;
use crate::error::{Result, suggestion};
use crate::grid::{Geometry, Lattice};
use crate::math::Precision;
use crate::math::formula::AXES;
use crate::math::formula::number::{Count, Finite, Positive};
use crate::physics::Equations;
use serde::Deserialize;
use toml::{Table, Value};

const MOST_STREAMS: usize = 64;
const LONGEST_NAME: usize = 64;
const MOST_PROBES: usize = 10_000;

#[derive(Clone, Debug, PartialEq)]
pub struct Stream {
    pub name: String,
    pub schedule: Schedule,
    pub fields: Vec<String>,
    pub precision: Precision,
    pub lattice: Lattice,
    /// As it was given.
    plane: [Option<f64>; 3],
}

#[derive(Clone, Debug, PartialEq)]
pub struct Probes {
    pub schedule: Schedule,
    pub fields: Vec<String>,
    /// The grid point nearest to each of the `positions`.
    pub points: Vec<[usize; 3]>,
    positions: Vec<Vec<f64>>,
}

/// What there is to choose from.
pub struct Sampler<'a> {
    pub geometry: &'a Geometry,
    pub equations: &'a dyn Equations,
    /// The fields that are taken if none are given.
    pub usual: Vec<&'a str>,
    pub precision: Precision,
}

impl Sampler<'_> {
    pub fn streams(&self, given: Value) -> Result<Vec<Stream>> {
        const KEY: &str = "output.streams";
        let given: Table = read(KEY, given)?;
        if given.len() > MOST_STREAMS {
            return Err(refusal(KEY, format!("a case may have at most {MOST_STREAMS}")));
        }
        let wanted = given.into_iter().filter(|(_, keys)| keys.as_bool() != Some(false));
        wanted.map(|(name, keys)| self.stream(&format!("{KEY}.{name}"), name, keys)).collect()
    }

    fn stream(&self, key: &str, name: String, given: Value) -> Result<Stream> {
        #[derive(Deserialize)]
        #[serde(deny_unknown_fields)]
        struct Keys {
            steps: Option<Count>,
            time: Option<Positive>,
            fields: Option<Vec<String>>,
            plane: Option<Plane>,
            stride: Option<Count>,
            precision: Option<String>,
        }
        #[derive(Deserialize)]
        #[serde(deny_unknown_fields)]
        struct Plane {
            x: Option<Finite>,
            y: Option<Finite>,
            z: Option<Finite>,
        }
        let is_plain = |letter: char| letter.is_ascii_alphanumeric() || letter == '-' || letter == '_';
        if !(1..=LONGEST_NAME).contains(&name.len()) || !name.chars().all(is_plain) {
            let rule = format!("the name becomes a folder's, so it has up to {LONGEST_NAME} of a-z, 0-9, `-` and `_`");
            return Err(refusal(key, rule));
        }
        let Keys { steps, time, fields, plane, stride, precision } = read(key, given)?;
        let plane = plane.map_or([None; 3], |Plane { x, y, z }| [x, y, z].map(|place| place.map(|place| place.0)));
        let mut layers = [None; 3];
        for (axis, place) in (0..3).filter_map(|axis| Some((axis, plane[axis]?))) {
            layers[axis] = Some(self.nearest(&format!("{key}.plane.{}", AXES[axis]), axis, place)?);
        }
        let stride = stride.map_or(1, |stride| stride.0.min(Geometry::MOST_POINTS_PER_AXIS) as usize);
        let lattice = Lattice::new(self.geometry, stride, layers);
        if lattice.axes(self.geometry).is_empty() {
            return Err(refusal(&format!("{key}.plane"), "this leaves a single point; use output.probes for that"));
        }
        let precision = precision.map(|word| read(&format!("{key}.precision"), word.trim().to_lowercase()));
        Ok(Stream {
            name,
            schedule: Schedule::new(steps, time),
            fields: self.fields(&format!("{key}.fields"), fields)?,
            precision: precision.unwrap_or(Ok(self.precision))?,
            lattice,
            plane,
        })
    }

    pub fn probes(&self, given: Value) -> Result<Probes> {
        #[derive(Deserialize)]
        #[serde(deny_unknown_fields)]
        struct Keys {
            steps: Option<Count>,
            time: Option<Positive>,
            fields: Option<Vec<String>>,
            points: Vec<Vec<Finite>>,
        }
        let Keys { steps, time, fields, points } = read("output.probes", given)?;
        if !(1..=MOST_PROBES).contains(&points.len()) {
            return Err(refusal("output.probes.points", format!("give from 1 to {MOST_PROBES} points")));
        }
        let positions: Vec<Vec<f64>> = points.iter().map(|point| point.iter().map(|place| place.0).collect()).collect();
        let nearest = |(number, position): (usize, &Vec<f64>)| {
            let (key, dimensions) = (format!("output.probes.points[{number}]"), self.geometry.dimensions);
            if position.len() != dimensions {
                return Err(refusal(&key, format!("has {} entries, but grid.points has {dimensions}", position.len())));
            }
            let mut point = [0; 3];
            for (axis, &place) in position.iter().enumerate() {
                point[axis] = self.nearest(&key, axis, place)?;
            }
            Ok(point)
        };
        Ok(Probes {
            schedule: Some(Schedule::new(steps, time)).filter(|given| given.repeats()).unwrap_or(EVERY_TENTH_STEP),
            fields: self.fields("output.probes.fields", fields)?,
            points: positions.iter().enumerate().map(nearest).collect::<Result<_>>()?,
            positions,
        })
    }

    /// The index of the layer nearest to `place`. The upper end of a periodic axis is its lower end again.
    fn nearest(&self, key: &str, axis: usize, place: f64) -> Result<usize> {
        let Geometry { dimensions, points, spacing, origin, .. } = *self.geometry;
        let (index, name) = (((place - origin[axis]) / spacing[axis]).round(), AXES[axis]);
        if axis >= dimensions {
            return Err(refusal(key, format!("the grid has no axis {name}")));
        }
        if !(0.0..=self.geometry.intervals(axis) as f64).contains(&index) {
            let (low, high) = (origin[axis], origin[axis] + self.geometry.length(axis));
            return Err(refusal(key, format!("{name} = {place} is outside the box, which spans {low} to {high}")));
        }
        Ok(index as usize % points[axis])
    }

    fn fields(&self, key: &str, given: Option<Vec<String>>) -> Result<Vec<String>> {
        let Some(given) = given else { return Ok(self.usual.iter().copied().map(String::from).collect()) };
        let terms = self.equations.terms(self.precision);
        let known: Vec<_> = terms.iter().map(|(name, _)| name.as_str()).collect();
        let mut chosen = Vec::<String>::new();
        for name in given.iter().map(|name| name.trim()) {
            let exact = known.iter().find(|&&known| known == name);
            let Some(&found) = exact.or_else(|| known.iter().find(|known| known.eq_ignore_ascii_case(name))) else {
                let (nearest, all) = (suggestion(name, known.iter().copied()), known.join(" "));
                return Err(refusal(key, format!("unknown field `{name:.40}`{nearest} (the fields are {all})")));
            };
            if chosen.iter().any(|earlier| earlier == found) {
                return Err(refusal(key, format!("`{found}` is given twice")));
            }
            chosen.push(found.into());
        }
        if chosen.is_empty() { Err(refusal(key, "give at least one field")) } else { Ok(chosen) }
    }
}

impl Stream {
    pub(super) fn table(&self) -> Table {
        let plane = table(AXES.into_iter().zip(self.plane.map(|place| place.map(Value::from))));
        let mut keys = self.schedule.table();
        keys.extend(table([
            ("fields", Some(self.fields.clone().into())),
            ("stride", Some(integer(self.lattice.stride as u64))),
            ("precision", Some(self.precision.name().into())),
            ("plane", (!plane.is_empty()).then(|| plane.into())),
        ]));
        keys
    }
}

impl Probes {
    pub(super) fn table(&self) -> Table {
        let mut keys = self.schedule.table();
        keys.extend([("fields".into(), self.fields.clone().into()), ("points".into(), self.positions.clone().into())]);
        keys
    }
}
