//! Files that hold a field, of which each rank reads only its own boxes.

mod npy;
mod snapshot;

pub use snapshot::Snapshot;

use crate::domain::{Global, Region};
use crate::error::{Context, Error, Result};
use crate::grid::Geometry;
use ndarray::Array3;
use npy::Npy;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

pub struct ArrayFile {
    path: PathBuf,
    format: Format,
}

enum Format {
    Npy(Npy),
    Snapshot(Snapshot),
}

impl ArrayFile {
    /// Opens the array of `field`, which must have the grid's shape.
    pub fn open(path: &Path, field: &str, geometry: &Geometry) -> Result<Self> {
        let format = Format::open(path, field, geometry).map_err(|error| error.at(path.display()))?;
        Ok(Self { path: path.to_owned(), format })
    }

    pub fn read(&self, piece: &Region<Global>) -> Result<Array3<f64>> {
        let values = match &self.format {
            Format::Npy(array) => array.read(piece),
            Format::Snapshot(dataset) => dataset.read(piece),
        };
        values.map_err(|error| error.at(self.path.display()))
    }
}

impl Format {
    fn open(path: &Path, field: &str, geometry: &Geometry) -> Result<Self> {
        // Opening a pipe would wait for a writer.
        if !path.metadata().or_input("cannot open it")?.is_file() {
            return Err(Error::input("this is not a file"));
        }
        let file = File::open(path).or_input("cannot open it")?;
        let mut signature = Vec::new();
        (&file).take(4).read_to_end(&mut signature).or_input("cannot read it")?;
        match signature.as_slice() {
            b"\x93NUM" => {
                Npy::open(file, |shape| check_shape(shape, geometry).map(|()| geometry.points)).map(Self::Npy)
            }
            b"\x89HDF" => Snapshot::open(path, field, geometry).map(Self::Snapshot),
            _ => Err(Error::input("this is neither a .npy file nor an HDF5 snapshot")),
        }
    }
}

/// All values of a small `.npy` file, row by row. See [`Npy::open`] for `points`.
pub fn table(file: File, points: impl FnOnce(&[usize]) -> Result<[usize; 3]>) -> Result<Vec<f64>> {
    let array = Npy::open(file, points)?;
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
