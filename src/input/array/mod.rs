//! Files that hold a field, of which each rank reads only its own boxes.

mod npy;
mod packed;
pub mod records;
mod snapshot;

pub use packed::{Element, Packed};
pub use snapshot::Snapshot;

use crate::comm::Communicator;
use crate::domain::{Global, Region};
use crate::error::{Cause, Context, Error, Result};
use crate::grid::Geometry;
use ndarray::Array3;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

pub struct ArrayFile {
    path: PathBuf,
    format: Format,
}

enum Format {
    Packed(Packed),
    Snapshot(Snapshot),
}

impl ArrayFile {
    /// Opens the array of `field`, which must have the grid's shape.
    pub fn open(path: &Path, field: &str, geometry: &Geometry) -> Result<Self> {
        let format = Format::open(path, field, geometry).map_err(|error| error.at(path.display()))?;
        Ok(Self { path: path.to_owned(), format })
    }

    /// Refuses an array that has a checksum and differs from it. Every rank calls this.
    pub fn verify(&self, comm: &Communicator) -> Result<()> {
        match &self.format {
            Format::Packed(_) => Ok(()),
            Format::Snapshot(dataset) => dataset.verify(comm).map_err(|error| error.at(self.path.display())),
        }
    }

    pub fn read(&self, piece: &Region<Global>) -> Result<Array3<f64>> {
        let values = match &self.format {
            Format::Packed(array) => array.read(piece),
            Format::Snapshot(dataset) => dataset.read(piece),
        };
        values.map_err(|error| error.at(self.path.display()))
    }
}

impl Format {
    fn open(path: &Path, field: &str, geometry: &Geometry) -> Result<Self> {
        if signature(&plain_file(path)?)? == b"\x89HDF" {
            return Snapshot::open(path, field, geometry).map(Self::Snapshot);
        }
        let points = |shape: &[usize]| check_shape(shape, geometry).map(|()| geometry.points);
        packed(path, (field, geometry.points), points).map(Self::Packed)
    }
}

pub fn plain_file(path: &Path) -> Result<File> {
    let missing = |error| Error::new(Cause::MissingFile(path.into()), error).at("cannot open it");
    // Opening a pipe would wait for a writer.
    if !path.metadata().map_err(missing)?.is_file() {
        return Err(Error::input("this is not a file"));
    }
    File::open(path).map_err(missing)
}

fn signature(file: &File) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    file.take(4).read_to_end(&mut bytes).or_input("cannot read it").map(|_| bytes)
}

/// A `.npy` file whose shape `points` accepts, or the array with this `name` in one of OpenCFD-SCU's for this `grid`.
pub fn packed(
    path: &Path,
    (name, grid): (&str, [usize; 3]),
    points: impl FnOnce(&[usize]) -> Result<[usize; 3]>,
) -> Result<Packed> {
    let file = plain_file(path)?;
    match path.extension() {
        _ if signature(&file)? == b"\x93NUM" => npy::open(file, points),
        Some(extension) if extension.eq_ignore_ascii_case("dat") => records::open(file, name, grid),
        _ => Err(Error::input("this is neither a .npy file nor an HDF5 snapshot, nor a .dat file of OpenCFD-SCU")),
    }
}

/// All values of a small `.npy` file, row by row. See [`npy::open`] for `points`.
pub fn table(file: File, points: impl FnOnce(&[usize]) -> Result<[usize; 3]>) -> Result<Vec<f64>> {
    let array = npy::open(file, points)?;
    if array.points.contains(&0) {
        return Ok(Vec::new());
    }
    Ok(array.read(&Region::sized([0; 3], array.points))?.into_iter().collect())
}

/// Leading axes of length 1 make no difference.
fn check_shape(found: &[usize], geometry: &Geometry) -> Result<()> {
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
