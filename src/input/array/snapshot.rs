//! Reads the fields and the grid of an HDF5 snapshot.

use super::check_shape;
use crate::comm::{Communicator, checksum};
use crate::domain::{Global, Region};
use crate::error::{Context, Error, Result};
use crate::grid::GridGeometry;
use crate::input::ensure;
use crate::math::Precision;
use crate::math::formula::AXES;
use hdf5_metno::{Dataset, File, Hyperslab, SliceOrIndex};
use ndarray::{Array3, IxDyn};
use std::path::Path;

/// The attribute of a dataset that holds the CRC-32 of its bytes, as they are stored.
pub const CHECKSUM_ATTRIBUTE: &str = "crc32";
/// The attribute of a file that holds the error with which its run has failed.
pub const FAILURE_ATTRIBUTE: &str = "failure";
const POINTS_PER_READ: usize = 1 << 20;

pub struct SnapshotField {
    dataset: Dataset,
    points: [usize; 3],
}

impl SnapshotField {
    pub fn open(path: &Path, field: &str, geometry: &GridGeometry) -> Result<Self> {
        let file = open(path)?;
        let dataset = file.dataset(field).map_err(|_| {
            let names = file.member_names().unwrap_or_default().join(" ");
            Error::input(format!("there is no dataset `{field}`; the file has: {names}"))
        })?;
        check_shape(&dataset.shape(), geometry)?;
        Ok(Self { dataset, points: geometry.points })
    }

    /// Refuses an array that differs from its checksum. Files from other programs have none. Every rank calls this.
    pub fn verify(&self, comm: &Communicator) -> Result<()> {
        let found = comm.agree(self.stored_checksum().or_input("cannot read it"))?;
        let Some((expected, stored)) = found else { return Ok(()) };
        let pieces = Region::sized([0; 3], self.points).pieces(POINTS_PER_READ);
        let mut own = pieces.skip(comm.rank()).step_by(comm.size());
        let share = own.try_fold(0, |all, piece| Ok(all ^ self.contribution(&piece, stored)?));
        if u64::from(checksum::combine(comm, &[comm.agree(share)?])[0]) == expected {
            return Ok(());
        }
        Err(Error::input(format!(
            "the dataset `{}` does not match its checksum, so the file is damaged; if you have changed it on purpose, \
             delete the dataset's attribute `{CHECKSUM_ATTRIBUTE}`",
            self.dataset.name().trim_start_matches('/')
        )))
    }

    /// What a `piece` contributes to the checksum of the array, whose values are `stored` in this precision.
    fn contribution(&self, piece: &Region<Global>, stored: Precision) -> Result<u32> {
        let (mut values, total) = (self.read(piece)?.into_iter(), self.points.iter().product::<usize>() as u64);
        Ok(piece.runs(self.points).fold(0, |all, (first, length)| {
            let run = values.by_ref().take(length);
            let bytes: Vec<_> = match stored {
                Precision::F32 => run.flat_map(|value| (value as f32).to_ne_bytes()).collect(),
                Precision::F64 => run.flat_map(f64::to_ne_bytes).collect(),
            };
            all ^ checksum::contribution(&bytes, (total - first - length as u64) * stored.bytes() as u64)
        }))
    }

    /// The checksum, if there is one, and the precision of the array.
    fn stored_checksum(&self) -> hdf5_metno::Result<Option<(u64, Precision)>> {
        if !self.dataset.attr_names()?.iter().any(|name| name == CHECKSUM_ATTRIBUTE) {
            return Ok(None);
        }
        let precision = if self.dataset.dtype()?.size() == size_of::<f32>() { Precision::F32 } else { Precision::F64 };
        // netCDF libraries save a scalar attribute as an array of one.
        Ok(self.dataset.attr(CHECKSUM_ATTRIBUTE)?.read_raw()?.first().map(|&checksum| (checksum, precision)))
    }

    /// The grid of a file, from its coordinates, and the names of its fields.
    pub fn outline(path: &Path) -> Result<(GridGeometry, Vec<String>)> {
        let file = open(path)?;
        let names = file.member_names().or_input("cannot read it")?;
        let (axes, fields): (Vec<_>, Vec<_>) = names.into_iter().partition(|name| AXES.contains(&name.as_str()));
        // A snapshot of a mapped grid has the origin and the spacing of the underlying uniform grid as attributes.
        let unmapped =
            |name: &str| file.attr(name).and_then(|attribute| attribute.read_raw::<f64>()).ok()?.try_into().ok();
        if let Some((origin, spacing)) = unmapped("unmapped_origin").zip(unmapped("unmapped_spacing")) {
            let shape = file.dataset("rho").or_input("it holds no whole flow")?.shape();
            let points = [0, 1, 2].map(|axis| shape.iter().rev().nth(axis).copied().unwrap_or(1));
            let unit = GridGeometry::unit(shape.len().min(3), points);
            return Ok((GridGeometry { origin, spacing, is_mapped: true, ..unit }, fields));
        }
        let mut geometry = GridGeometry::unit(axes.len().max(1), [1; 3]);
        for (axis, name) in AXES.into_iter().enumerate().take(geometry.dimensions) {
            let most = GridGeometry::MOST_POINTS_PER_AXIS;
            let dataset = file.dataset(name).ok().filter(|dataset| (1..=most).contains(&(dataset.size() as u64)));
            let coordinates = dataset.and_then(|dataset| dataset.read_raw::<f64>().ok());
            let coordinates = coordinates.ok_or_else(|| Error::input(format!("it has no coordinates `{name}`")))?;
            let (first, intervals) = (coordinates[0], coordinates.len() - 1);
            let spacing = if intervals == 0 { 1.0 } else { (coordinates[intervals] - first) / intervals as f64 };
            let is_even =
                |(&place, index): (&f64, u32)| (place - first - f64::from(index) * spacing).abs() < 1e-3 * spacing;
            let is_uniform = coordinates.iter().zip(0..).all(is_even);
            ensure(is_uniform, format_args!("its coordinates `{name}` do not rise in equal steps"))?;
            (geometry.points[axis], geometry.spacing[axis], geometry.origin[axis]) = (intervals + 1, spacing, first);
        }
        Ok((geometry, fields))
    }

    /// The time step that led to the snapshot, if the file states it.
    pub fn step_length(path: &Path) -> Result<Option<f64>> {
        Ok(open(path)?.attr("dt").and_then(|dt| dt.read_scalar()).ok())
    }

    pub fn read(&self, piece: &Region<Global>) -> Result<Array3<f64>> {
        let along = |axis: usize| SliceOrIndex::from(piece.start[axis] as usize..piece.end[axis] as usize);
        let selection = Hyperslab::from((0..self.dataset.ndim()).rev().map(along).collect::<Vec<_>>());
        let values = self.dataset.read_slice::<f64, _, IxDyn>(selection).or_input("cannot read it")?;
        Ok(values.into_shape_with_order(piece.shape()).expect("the selection is the piece"))
    }
}

fn open(path: &Path) -> Result<File> {
    // Many cluster file systems have no locks, and a viewer may hold one.
    let file = File::with_options().with_fapl(|access| access.file_locking(false)).open(path);
    let file = file.or_input("cannot read it as HDF5")?;
    let message = "it holds the state in which a run has failed; start from an earlier snapshot";
    ensure(file.attr(FAILURE_ATTRIBUTE).is_err(), message)?;
    Ok(file)
}
