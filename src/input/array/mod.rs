//! Files that hold a field, of which each rank reads only its own boxes.

mod binary;
mod npy;
pub mod records;
mod snapshot;

pub use binary::{BinaryArray, NumberFormat};
pub use snapshot::{CHECKSUM_ATTRIBUTE, FAILURE_ATTRIBUTE, SnapshotField};

use super::ensure;
use crate::domain::Region;
use crate::error::{Cause, Context, Error, Result};
use crate::grid::{Fields, GridGeometry};
use std::fs::File;
use std::io::Read;
use std::path::Path;

/// Refuses the shape of a NumPy array, or gives its numbers of points along x, y and z.
type ShapeCheck<'a> = dyn Fn(&[usize]) -> Result<[usize; 3]> + 'a;

/// The array of one field.
pub enum ArrayFile {
    Binary(BinaryArray),
    Snapshot(SnapshotField),
}

impl ArrayFile {
    /// Opens the array of `field`, which must have the grid's shape.
    pub fn open(path: &Path, field: &str, geometry: &GridGeometry) -> Result<Self> {
        if signature(&plain_file(path)?)? == b"\x89HDF" {
            return SnapshotField::open(path, field, geometry).map(Self::Snapshot);
        }
        let points = |shape: &[usize]| check_shape(shape, geometry).map(|()| geometry.points);
        binary(path, field, geometry.points, &points).map(Self::Binary)
    }

    /// Sets the stored field with this `number`, unless the array differs from its checksum. Every rank calls this.
    pub fn fill(&self, fields: &mut Fields, number: usize, path: &Path) -> Result<()> {
        let named = |error: Error| error.at(path.display());
        match self {
            Self::Binary(array) => fields.fill(number, |piece| array.read(piece).map_err(named)),
            Self::Snapshot(dataset) => {
                dataset.verify(&fields.machine.comm).map_err(named)?;
                fields.fill(number, |piece| dataset.read(piece).map_err(named))
            }
        }
    }
}

pub fn plain_file(path: &Path) -> Result<File> {
    let missing = |error| Error::new(Cause::MissingFile(path.into()), error).at("cannot open it");
    // Opening a pipe would wait for a writer.
    ensure(path.metadata().map_err(missing)?.is_file(), "this is not a file")?;
    File::open(path).map_err(missing)
}

fn signature(file: &File) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    file.take(4).read_to_end(&mut bytes).or_input("cannot read it").map(|_| bytes)
}

/// Opens a `.npy` file, or the array `name` in an OpenCFD-SCU file of this `grid`.
pub fn binary(path: &Path, name: &str, grid: [usize; 3], points: &ShapeCheck) -> Result<BinaryArray> {
    let file = plain_file(path)?;
    match path.extension() {
        _ if signature(&file)? == b"\x93NUM" => npy::open(file, points),
        Some(extension) if extension.eq_ignore_ascii_case("dat") => records::open(file, name, grid),
        _ => Err(Error::input("this is neither a .npy file nor an HDF5 snapshot, nor a .dat file of OpenCFD-SCU")),
    }
}

/// All values of a small `.npy` file, row by row.
pub fn table(file: File, points: &ShapeCheck) -> Result<Vec<f64>> {
    let array = npy::open(file, points)?;
    if array.points.contains(&0) {
        return Ok(Vec::new());
    }
    Ok(array.read(&Region::sized([0; 3], array.points))?.into_iter().collect())
}

/// Refuses an array whose shape is not the grid's. Leading axes of length 1 make no difference.
fn check_shape(found: &[usize], geometry: &GridGeometry) -> Result<()> {
    let wanted = geometry.array_shape();
    let trimmed = |shape: &[usize]| shape.iter().copied().skip_while(|&length| length == 1).collect::<Vec<_>>();
    if trimmed(found) == trimmed(&wanted) && found.len() <= 3 {
        return Ok(());
    }
    let tuple = |shape: &[usize]| shape.iter().map(usize::to_string).collect::<Vec<_>>().join(", ");
    let axes = ["nz", "ny", "nx"][3 - wanted.len()..].join(", ");
    let hint = if found.iter().rev().eq(&wanted) { "; transpose it" } else { "" };
    let (found, wanted) = (tuple(found), tuple(&wanted));
    Err(Error::input(format!("the array has the shape ({found}), but the grid needs ({axes}) = ({wanted}){hint}")))
}
