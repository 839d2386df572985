//! Computes the fields of a flow that no step changes: coordinates, metrics and the profile.

use crate::domain::{Global, Region};
use crate::error::Result;
use crate::grid::Fields;
use crate::input::initial::FieldGenerator;
use crate::input::mesh::MappedGrid;
use crate::physics::flow::{FIELDS, FieldNumbering, FlowSettings, Form, Profile, StaticField, Variants};
use ndarray::Array3;

impl Profile {
    /// The five fields in a `region` of the `grid`. A height is the distance from the first point of the line along y.
    pub(super) fn on(&self, grid: MappedGrid, region: &Region<Global>) -> Result<Array3<[f64; 5]>> {
        let (points, feet) = (grid.coordinates(region)?, grid.coordinates(&region.along(1, 0, 1))?);
        let first = grid.coordinates(&Region::sized([0; 3], [1; 3]))?[0][[0; 3]];
        // A layer that grew along a period would jump at its end.
        let growth = f64::from(u8::from(grid.geometry.ends.bounded[0]));
        Ok(Array3::from_shape_fn(region.shape(), |(k, j, i)| {
            let height = (0..3).map(|a| (points[a][[k, j, i]] - feet[a][[k, 0, i]]).powi(2)).sum::<f64>().sqrt();
            let index = (region.start[1] + j as i64).clamp(0, grid.geometry.points[1] as i64 - 1);
            self.at(index as usize, height, growth * (feet[0][[k, 0, i]] - first))
        }))
    }
}

impl FieldGenerator for Profile {
    fn values(&self, field: &str, grid: MappedGrid, region: &Region<Global>) -> Result<Array3<f64>> {
        let number = FIELDS.iter().position(|&name| name == field).expect("a profile has only these fields");
        Ok(self.on(grid, region)?.map(|state| state[number]))
    }
}

/// Computes the static fields that the `settings` need. Every rank calls this.
pub fn fill(settings: &FlowSettings, grid: MappedGrid, fields: &mut Fields) -> Result<()> {
    let FieldNumbering { first_static, statics, .. } = FieldNumbering::new(settings);
    if statics.is_empty() {
        return Ok(());
    }
    let (radius, is_closed) = (settings.metric_radius(), settings.variants == Variants::Textbook);
    let mesh = || grid.mesh.expect("only a mesh has metrics");
    fields.set_static(first_static, |region| {
        let is_curved = matches!(settings.form, Form::Curved { .. });
        let cells = is_curved.then(|| mesh().cells(region, radius, is_closed)).transpose()?;
        let layer = settings.profile.as_ref().map(|profile| profile.on(grid, region)).transpose()?;
        let values = |wanted: &StaticField| match (*wanted, &cells, &layer) {
            (StaticField::Coordinate(axis), ..) => mesh().coordinate(axis, region),
            (StaticField::InverseSpacing(axis), ..) => {
                let line = mesh().spacings(axis, region, radius)?;
                Ok(line.broadcast(region.shape()).expect("it is one line of the box").mapv(f64::recip))
            }
            (StaticField::Area { axis, component }, Some(cells), _) => {
                Ok(cells.map(|cell| cell.areas[axis][component]))
            }
            (StaticField::InverseVolume, Some(cells), _) => Ok(cells.map(|cell| cell.volume.recip())),
            (StaticField::Profile(field), _, Some(layer)) => Ok(layer.map(|state| state[field])),
            _ => unreachable!("the slots follow the settings"),
        };
        statics.iter().map(values).collect()
    })
}
