//! The cell of a data file, and how the file's coordinates come to lie in it.

use crate::domain::Cell;
use crate::error::{Error, Result};
use crate::input::vectors::{cross, direction, dot};

/// The largest image flag in a file. The limit leaves room in 32 bits for the crossings of a run.
pub const LARGEST_IMAGE: i32 = 1 << 29;

type Cartesian = [f64; 3];

pub struct FileCell {
    pub cell: Cell,
    /// The cell's axes in the file's coordinates, where those differ.
    axes: Option<[Cartesian; 3]>,
}

impl FileCell {
    /// A cell in LAMMPS's restricted form, with edge a along x and edge b in the xy plane.
    pub fn restricted(cell: Cell) -> Result<Self> {
        if !(cell.volume().is_normal() && cell.widths().iter().all(|width| width.is_normal())) {
            return Err(Error::input("the box above this line is too large, too small or too flat"));
        }
        Ok(Self { cell, axes: None })
    }

    /// Rotates a general triclinic cell about its origin, until edge a lies along x and edge b in the xy plane.
    pub fn general(edges: [Cartesian; 3], origin: Cartesian, periodic: [bool; 3]) -> Result<Self> {
        let [a, b, c] = edges;
        let Some((x, z)) = direction(a).zip(direction(cross(a, b))).filter(|_| dot(cross(a, b), c) > 0.0) else {
            return Err(Error::input("avec, bvec and cvec above this line must be right-handed and span a volume"));
        };
        let axes = [x, cross(z, x), z];
        let [a, b, c] = [a, b, c].map(|edge| axes.map(|axis| dot(axis, edge)));
        let high = [origin[0] + a[0], origin[1] + b[1], origin[2] + c[2]];
        let cell = Cell { low: origin, high, tilt: Some([b[0], c[0], c[1]]), periodic };
        Ok(Self { axes: Some(axes), ..Self::restricted(cell)? })
    }

    /// Rotates a vector of the file as the cell was rotated.
    pub fn rotated(&self, given: Cartesian) -> Cartesian {
        self.axes.map_or(given, |axes| axes.map(|axis| dot(axis, given)))
    }

    /// Wraps a position of the file into the cell, and updates its image flags. As in LAMMPS, the flag of an axis that
    /// is not periodic becomes 0.
    pub fn wrap(&self, mut position: Cartesian, mut image: [i32; 3]) -> Result<(Cartesian, [i32; 3])> {
        let cell = &self.cell;
        if self.axes.is_some() {
            let offset = self.rotated([0, 1, 2].map(|axis| position[axis] - cell.low[axis]));
            position = [0, 1, 2].map(|axis| cell.low[axis] + offset[axis]);
        }
        let fractional = cell.fractional(position);
        for (axis, name) in ["x", "y", "z"].into_iter().enumerate() {
            if !cell.periodic[axis] && !cell.spans(position, axis) {
                return Err(Error::input(format!("the atom lies outside the box along {name}, which is not periodic")));
            } else if !cell.periodic[axis] {
                image[axis] = 0;
            } else if fractional[axis].is_nan() || fractional[axis].abs() > LARGEST_IMAGE.into() {
                return Err(Error::input(format!("the atom lies over {LARGEST_IMAGE} box lengths away along {name}")));
            }
        }
        cell.wrap(&mut position, &mut image);
        Ok((position, image))
    }
}
