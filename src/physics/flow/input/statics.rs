//! The fields of a flow that no step changes: coordinates, metrics and the profile.

use crate::domain::{Global, Region};
use crate::error::Result;
use crate::grid::Fields;
use crate::input::mesh::Ground;
use crate::physics::flow::{Form, Profile, Settings, Slots, Static, Variants};
use ndarray::Array3;

impl Ground<'_> {
    /// The five fields. A height is the distance from the first point of the line along y.
    pub fn profile(&self, profile: &Profile, region: &Region<Global>) -> Result<Array3<[f64; 5]>> {
        let (own, feet) = (self.coordinates(region)?, self.coordinates(&region.along(1, 0, 1))?);
        let first = self.coordinates(&Region::sized([0; 3], [1; 3]))?[0][[0; 3]];
        // A layer that grew along a period would jump at its end.
        let growth = f64::from(u8::from(self.geometry.ends.bounded[0]));
        Ok(Array3::from_shape_fn(region.shape(), |(k, j, i)| {
            let height = (0..3).map(|a| (own[a][[k, j, i]] - feet[a][[k, 0, i]]).powi(2)).sum::<f64>().sqrt();
            let index = (region.start[1] + j as i64).clamp(0, self.geometry.points[1] as i64 - 1);
            profile.at(index as usize, height, growth * (feet[0][[k, 0, i]] - first))
        }))
    }

    /// Every rank calls this.
    pub fn fix(&self, settings: &Settings, fields: &mut Fields) -> Result<()> {
        let Slots { first_static, statics, .. } = Slots::new(settings);
        if statics.is_empty() {
            return Ok(());
        }
        let (radius, is_closed) = (settings.metric_radius(), settings.variants == Variants::Textbook);
        let mesh = || self.mesh.expect("only a mesh has metrics");
        fields.fix(first_static, |region| {
            let is_curved = matches!(settings.form, Form::Curved { .. });
            let cells = is_curved.then(|| mesh().cells(region, radius, is_closed)).transpose()?;
            let layer = settings.profile.as_ref().map(|profile| self.profile(profile, region)).transpose()?;
            let values = |wanted: &Static| match (*wanted, &cells, &layer) {
                (Static::Coordinate(axis), ..) => mesh().coordinate(axis, region),
                (Static::InverseSpacing(axis), ..) => {
                    let line = mesh().spacings(axis, region, radius)?;
                    Ok(line.broadcast(region.shape()).expect("it is one line of the box").mapv(f64::recip))
                }
                (Static::Area { axis, component }, Some(cells), _) => Ok(cells.map(|own| own.areas[axis][component])),
                (Static::InverseVolume, Some(cells), _) => Ok(cells.map(|own| own.volume.recip())),
                (Static::Profile(field), _, Some(layer)) => Ok(layer.map(|own| own[field])),
                _ => unreachable!("the slots follow the settings"),
            };
            statics.iter().map(values).collect()
        })
    }
}
