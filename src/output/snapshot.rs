//! Snapshots, and the frames of streams: one HDF5 file for the whole domain, written by many ranks at once.
//!
//! Rank 0 lays the file out with contiguous datasets that are allocated but not filled. Each rank
//! then writes its share at their offsets, so serial HDF5 is enough.

use super::names::{self, Numbered};
use super::scales;
use super::xdmf::Xdmf;
use crate::grid::{Clock, Geometry, Lattice};
use crate::math::Precision;
use crate::math::formula::AXES;
use crate::math::real::with_float;
use hdf5_metno::dataset::{AllocTime, FillTime};
use hdf5_metno::{Dataset, File};
use std::path::{Path, PathBuf};

const FORMAT_VERSION: u32 = 1;

/// What the files of one time series hold.
#[derive(Clone)]
pub struct Frames {
    /// The stream's name; the snapshots have none.
    pub stream: Option<String>,
    pub geometry: Geometry,
    pub lattice: Lattice,
    pub fields: Vec<String>,
    pub precision: Precision,
}

impl Frames {
    /// The folder of the index, and the files as the index names them.
    pub(super) fn home(&self, output: &Path) -> (PathBuf, Numbered) {
        match &self.stream {
            Some(name) => (output.join(names::STREAMS).join(name), names::STREAM_FRAMES),
            None => (output.to_owned(), names::SNAPSHOTS),
        }
    }

    pub(super) fn open_index(&self, output: &Path) -> Xdmf {
        let path = self.home(output).0.join(self.stream.as_deref().map_or(names::INDEX.into(), names::stream_index));
        Xdmf::open(path, self.lattice.geometry(&self.geometry), self.precision, self.fields.clone())
    }

    /// Writes all but the fields' values, and gives the offset at which each field starts.
    pub(super) fn lay_out(&self, path: &Path, clock: Clock) -> hdf5_metno::Result<Vec<u64>> {
        let Self { geometry, lattice, .. } = self;
        // Many parallel file systems have no locks.
        let file = File::with_options().with_fapl(|access| access.file_locking(false)).create(path)?;
        file.new_attr::<u32>().create("format_version")?.write_scalar(&FORMAT_VERSION)?;
        file.new_attr::<u64>().create("step")?.write_scalar(&clock.step)?;
        file.new_attr::<f64>().create("time")?.write_scalar(&clock.time)?;
        for (axis, layer) in (0..3).filter_map(|axis| Some((axis, lattice.layers[axis]?))) {
            let name = format!("plane_{}", AXES[axis]);
            file.new_attr::<f64>().create(name.as_str())?.write_scalar(&geometry.coordinate(axis, layer))?;
        }
        let shape: Vec<_> = lattice.axes(geometry).into_iter().map(|axis| lattice.points[axis]).collect();
        let dataset = |name: &String| {
            let builder = with_float!(self.precision, F => file.new_dataset::<F>());
            let unfilled = builder.no_chunk().alloc_time(Some(AllocTime::Early)).fill_time(FillTime::Never);
            unfilled.obj_track_times(false).shape(&shape).create(name.as_str())
        };
        let datasets = self.fields.iter().map(dataset).collect::<Result<Vec<_>, _>>()?;
        scales::attach(&file, geometry, lattice, &datasets)?;
        let offsets = datasets.iter().map(Dataset::offset).collect::<Option<_>>().ok_or("a dataset has no offset")?;
        drop(datasets);
        file.close()?;
        Ok(offsets)
    }
}
