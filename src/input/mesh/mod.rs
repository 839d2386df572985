//! Where the points of a stretched or a curved grid lie: `grid.x`, `grid.y`, `grid.z` and `grid.plot3d`.

mod cells;
mod coordinate;
mod extension;
mod plot3d;
mod search;

pub use extension::{by_period, joined};

use super::document::{Document, file_of, file_value, read, refusal, require};
use crate::domain::{Global, Region};
use crate::error::Result;
use crate::grid::{GridGeometry, Mapping};
use crate::math::formula::{AXES, Constants, Formula, Variables};
use coordinate::Coordinate;
use ndarray::Array3;
use std::path::PathBuf;
use toml::{Table, Value};

const KEYS: [&str; 5] = ["x", "y", "z", "plot3d", "one_sided"];

/// Takes the keys that describe a mesh out of `[grid]`.
pub fn take_keys(grid: &mut Table) -> Table {
    KEYS.into_iter().filter_map(|key| grid.remove_entry(key)).collect()
}

/// The coordinates of a mapped grid. A rank holds only the boxes that it asks for, unless the file is text.
#[derive(Clone, Debug)]
pub struct Mesh {
    geometry: GridGeometry,
    coordinates: [Coordinate; 3],
    /// `shifts[axis][coordinate]` is what one period along a periodic axis adds to the coordinate.
    shifts: [[f64; 3]; 3],
    /// Whether the metrics take one-sided differences at the ends of each axis.
    one_sided: [bool; 3],
    /// 1, or -1 if the axes are left-handed.
    handedness: f64,
    pub mapping: Mapping,
    /// The mesh's keys in the resolved case.
    pub table: Table,
    pub files: Vec<PathBuf>,
    /// The checksum of some points, by which a resumed run recognises the mesh.
    pub checksum: u32,
}

impl Mesh {
    /// A mesh whose points lie where those of the unmapped grid do.
    pub fn even(geometry: GridGeometry) -> Self {
        let length = |axis, coordinate| if coordinate == axis { geometry.length(axis) } else { 0.0 };
        Self {
            geometry,
            coordinates: std::array::from_fn(|_| Coordinate::Uniform),
            shifts: [0, 1, 2].map(|axis| [0, 1, 2].map(|coordinate| length(axis, coordinate))),
            one_sided: [false; 3],
            handedness: 1.0,
            mapping: Mapping::Curved,
            table: Table::new(),
            files: Vec::new(),
            checksum: 0,
        }
    }

    /// Reads the `keys` of a mesh. A uniform grid has none, and no mesh.
    pub fn read(keys: Table, grid: &mut GridGeometry, case: &Document, constants: &Constants) -> Result<Option<Self>> {
        if keys.is_empty() {
            return Ok(None);
        }
        grid.is_mapped = true;
        let mut mesh = Self::even(*grid);
        if let Some(name) = AXES.into_iter().find(|name| keys.contains_key(*name) && keys.contains_key("plot3d")) {
            return Err(refusal(&format!("grid.{name}"), "give either coordinates or plot3d, not both"));
        }
        for (name, value) in keys {
            let value = mesh.read_key(&name, value, case, constants)?;
            mesh.table.insert(name, value);
        }
        mesh.shifts = mesh.find_shifts()?;
        let is_stretched_only = |coordinate: usize| {
            (0..3).all(|axis| axis == coordinate || !mesh.coordinates[coordinate].varies_along(axis, grid))
        };
        if (0..3).all(is_stretched_only) {
            let [x, y, z] = [0, 1, 2].map(|axis| mesh.line(axis));
            mesh.mapping = Mapping::Stretched([x?, y?, z?]);
        }
        mesh.handedness = mesh.find_handedness()?;
        // In f32, as the last bits of a formula's value may differ from one machine to another.
        let sample: Vec<_> =
            mesh.sample()?.into_iter().map(|(_, place)| place.map(|value| (value + 1e-6) as f32)).collect();
        mesh.checksum = crc32fast::hash(bytemuck::cast_slice(&sample));
        Ok(Some(mesh))
    }

    /// Reads the key `grid.name`, and returns its value in the resolved case.
    fn read_key(&mut self, name: &str, value: Value, document: &Document, constants: &Constants) -> Result<Value> {
        let (key, geometry) = (format!("grid.{name}"), self.geometry);
        let axis = AXES.iter().position(|axis| *axis == name);
        let is_active = axis.is_none_or(|axis| geometry.active()[axis]);
        require(is_active, &key, "the grid has only one point along this axis")?;
        let file = match (axis, &value) {
            _ if name == "one_sided" => {
                let flags: Vec<bool> = super::grid::per_axis(&key, value.clone(), geometry.dimensions)?;
                self.one_sided[..flags.len()].copy_from_slice(&flags);
                return Ok(value);
            }
            (_, Value::Table(_)) => file_of(&key, value)?,
            (None, _) => read(&key, value)?,
            (Some(_), Value::String(text)) if text.ends_with(".npy") => {
                return Err(refusal(&key, format!("a file is given as {{ file = {text:?} }}")));
            }
            (Some(axis), Value::String(text)) => {
                let formula = Formula::parse(text, constants, Variables::Coordinates);
                self.coordinates[axis] = Coordinate::Formula(formula.map_err(|error| error.at_key(&key))?);
                return Ok(value);
            }
            _ => return Err(refusal(&key, "must be a formula in quotes, or { file = \"...\" }")),
        };
        let path = document.path_of(&key, file)?;
        let opened = match axis {
            Some(axis) => Coordinate::open(&path, axis, &geometry).map(|opened| self.coordinates[axis] = opened),
            None => plot3d::open(&path, &geometry).map(|all| self.coordinates = all),
        };
        opened.map_err(|error| error.at(path.display()).at_key(&key))?;
        let entry = file_value(&path);
        self.files.push(path);
        Ok(entry)
    }

    fn key(&self, coordinate: usize) -> String {
        format!("grid.{}", if self.table.contains_key("plot3d") { "plot3d" } else { AXES[coordinate] })
    }

    /// Whether the grid stays valid if it gets more points along `axis`, at the same spacing.
    pub fn can_grow(&self, axis: usize) -> bool {
        !self.coordinates.iter().any(|source| source.varies_along(axis, &self.geometry))
    }

    /// The period of the grid along each coordinate, or 0 where it is not periodic.
    pub fn periods(geometry: &GridGeometry, mesh: Option<&Self>) -> [f64; 3] {
        [0, 1, 2].map(|axis| match mesh {
            _ if geometry.ends.bounded[axis] || !geometry.active()[axis] => 0.0,
            Some(mesh) => mesh.shifts[axis][axis],
            None => geometry.length(axis),
        })
    }

    /// The values of a stretched coordinate, which must rise.
    fn line(&self, axis: usize) -> Result<Option<std::sync::Arc<[f64]>>> {
        if matches!(self.coordinates[axis], Coordinate::Uniform) {
            return Ok(None);
        }
        let (points, is_periodic) = (self.geometry.points[axis], !self.geometry.ends.bounded[axis]);
        let region = Region::sized([0; 3], [1; 3]).along(axis, 0, (points + usize::from(is_periodic)) as i64);
        let values: Vec<_> = self.extended(axis, &region)?.into_iter().collect();
        let Some(index) = values.windows(2).position(|pair| !(pair[1] - pair[0] > 0.0 && pair[1].is_finite())) else {
            return Ok(Some(values[..points].into()));
        };
        let (value, next) = (values[index], values[index + 1]);
        Err(refusal(&self.key(axis), format!("must rise, but goes from {value} to {next} at index {index}")))
    }
}

/// Where the points of a grid lie, whether it is mapped or not.
#[derive(Clone, Copy)]
pub struct MappedGrid<'a> {
    pub geometry: GridGeometry,
    pub mesh: Option<&'a Mesh>,
}

impl MappedGrid<'_> {
    pub fn coordinates(&self, region: &Region<Global>) -> Result<[Array3<f64>; 3]> {
        let GridGeometry { origin, spacing, .. } = self.geometry;
        let at = |axis: usize, index: usize| origin[axis] + (region.start[axis] + index as i64) as f64 * spacing[axis];
        let uniform = |axis: usize| Array3::from_shape_fn(region.shape(), |(k, j, i)| at(axis, [i, j, k][axis]));
        let along = |axis| self.mesh.map_or_else(|| Ok(uniform(axis)), |mesh| mesh.coordinate(axis, region));
        Ok([along(0)?, along(1)?, along(2)?])
    }
}
