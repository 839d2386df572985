//! One field of an HDF5 snapshot.

use super::check_shape;
use crate::domain::{Global, Region};
use crate::error::{Context, Error, Result};
use crate::grid::Geometry;
use hdf5_metno::{Dataset, File, Hyperslab, SliceOrIndex};
use ndarray::{Array3, IxDyn};
use std::path::Path;

pub struct Snapshot(Dataset);

impl Snapshot {
    pub fn open(path: &Path, field: &str, geometry: &Geometry) -> Result<Self> {
        // Many cluster file systems have no locks, and a viewer may hold one.
        let file = File::with_options().with_fapl(|access| access.file_locking(false)).open(path);
        let file = file.or_input("cannot read it as HDF5")?;
        let dataset = file.dataset(field).map_err(|_| {
            let names = file.member_names().unwrap_or_default().join(" ");
            Error::input(format!("there is no dataset `{field}`; the file has: {names}"))
        })?;
        check_shape(&dataset.shape(), geometry)?;
        Ok(Self(dataset))
    }

    pub fn read(&self, piece: &Region<Global>) -> Result<Array3<f64>> {
        let along = |axis: usize| SliceOrIndex::from(piece.start[axis] as usize..piece.end[axis] as usize);
        let selection = Hyperslab::from((0..self.0.ndim()).rev().map(along).collect::<Vec<_>>());
        let values = self.0.read_slice::<f64, _, IxDyn>(selection).or_input("cannot read it")?;
        Ok(values.into_shape_with_order(piece.shape()).expect("the selection is the piece"))
    }
}
