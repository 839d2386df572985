//! Which fields a flow stores, and in what order: those of a checkpoint first, and the static ones last.

use super::gas::COMPONENTS;
use super::settings::{FlowSettings, GridKind, Variants};
use super::viscous;
use crate::error::Result;
use crate::grid::Fields;
use crate::input::mesh::MappedGrid;
use crate::physics::Physics;

/// A quantity that is computed once, at every point and ghost, and that no step changes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum StaticField {
    Coordinate(usize),
    /// The inverse of the spacing along a stretched axis.
    InverseSpacing(usize),
    /// A component of the area vector of the face across an axis.
    Area {
        axis: usize,
        component: usize,
    },
    InverseVolume,
    /// One of `rho`, `u`, `v` and `T`, by its field.
    Profile(usize),
}

#[derive(Clone, Debug)]
pub struct FieldNumbering {
    /// The first fields of the three states, of the viscous fluxes and of the `statics`.
    pub states: [usize; 3],
    pub viscous: usize,
    pub first_static: usize,
    pub statics: Vec<StaticField>,
}

impl FieldNumbering {
    pub fn new(settings: &FlowSettings) -> Self {
        let checkpointed = settings.fields().len();
        let viscous = checkpointed + 2 * COMPONENTS;
        let marked = |marks: [bool; 3]| (0..3).filter(move |&axis| marks[axis]);
        let along_stretched = |axis| [StaticField::Coordinate(axis), StaticField::InverseSpacing(axis)];
        let mut statics = Vec::new();
        match settings.grid_kind {
            GridKind::Rectilinear { stretched } => statics.extend(marked(stretched).flat_map(along_stretched)),
            GridKind::Curved { active } => {
                statics.extend(marked(active).map(StaticField::Coordinate).chain([StaticField::InverseVolume]));
                let areas = |axis| marked(active).map(move |component| StaticField::Area { axis, component });
                statics.extend(marked(active).flat_map(areas));
            }
        }
        statics.extend(settings.profile.iter().flat_map(|_| [0, 1, 2, 4].map(StaticField::Profile)));
        let first_static = viscous + settings.reynolds.map_or(0, |_| viscous::FLUXES);
        Self { states: [0, checkpointed, checkpointed + COMPONENTS], viscous, first_static, statics }
    }

    /// The field that holds a static quantity, if the case needs it.
    pub fn of(&self, wanted: StaticField) -> Option<usize> {
        self.statics.iter().position(|stored| *stored == wanted).map(|number| self.first_static + number)
    }
}

/// Computes the static fields that the `settings` need. Every rank calls this.
pub fn fill_static_fields(settings: &FlowSettings, grid: MappedGrid, fields: &mut Fields) -> Result<()> {
    let FieldNumbering { first_static, statics, .. } = FieldNumbering::new(settings);
    if statics.is_empty() {
        return Ok(());
    }
    let (radius, is_closed) = (settings.metric_radius(), settings.variants == Variants::Textbook);
    let mesh = || grid.mesh.expect("only a mesh has metrics");
    fields.set_static(first_static, |region| {
        let is_curved = matches!(settings.grid_kind, GridKind::Curved { .. });
        let cells = is_curved.then(|| mesh().cells(region, radius, is_closed)).transpose()?;
        let layer = settings.profile.as_ref().map(|profile| profile.on(grid, region)).transpose()?;
        let values = |wanted: &StaticField| match (*wanted, &cells, &layer) {
            (StaticField::Coordinate(axis), ..) => mesh().coordinate(axis, region),
            (StaticField::InverseSpacing(axis), ..) => {
                let line = mesh().spacings(axis, region, radius)?;
                Ok(line.broadcast(region.shape()).expect("it is one line of the box").mapv(f64::recip))
            }
            (StaticField::Area { axis, component }, Some(cells), _) => Ok(cells.map(|c| c.areas[axis][component])),
            (StaticField::InverseVolume, Some(cells), _) => Ok(cells.map(|cell| cell.volume.recip())),
            (StaticField::Profile(field), _, Some(layer)) => Ok(layer.map(|state| state[field])),
            _ => unreachable!("the slots follow the settings"),
        };
        statics.iter().map(values).collect()
    })
}
