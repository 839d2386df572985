//! A periodic cell from its lengths and angles.

use crate::domain::Cell;
use crate::error::{Error, Result};

/// The largest edge of a cell, and the largest coordinate, in angstrom.
pub const FARTHEST: f64 = 1e6;

/// The cell about the origin with these a, b, c, alpha, beta and gamma. A length of 0 stands for the largest,
/// and an angle of 0 for 90 degrees.
pub fn from_lattice(lattice: [f64; 6]) -> Result<Option<Cell>> {
    let (lengths, angles) = lattice.split_at(3);
    if let Some(length) = lengths.iter().find(|length| !(0.0..=FARTHEST).contains(*length)) {
        return Err(Error::input(format!("an edge of the cell must be from 0 to {FARTHEST} angstrom, not {length:?}")));
    }
    let largest = lengths.iter().copied().fold(0.0, f64::max);
    if largest == 0.0 {
        return Ok(None);
    }
    let [a, b, c] = [0, 1, 2].map(|axis| if lengths[axis] == 0.0 { largest } else { lengths[axis] });
    let angles = [0, 1, 2].map(|axis| if angles[axis] == 0.0 { 90.0 } else { angles[axis] });
    // Each cosine is the sine of the complement, which is exactly 0 for a right angle.
    let [cos_alpha, cos_beta, cos_gamma] = angles.map(|angle| (90.0 - angle).to_radians().sin());
    let sin_gamma = (1.0 - cos_gamma * cos_gamma).sqrt();
    // The unit vector along edge c is (cos beta, c_y, c_z).
    let c_y = (cos_alpha - cos_beta * cos_gamma) / sin_gamma;
    let c_z = (1.0 - cos_beta * cos_beta - c_y * c_y).sqrt();
    if !(c_z > 1e-6 && angles.iter().all(|angle| (0.0..180.0).contains(angle))) {
        let [alpha, beta, gamma] = angles;
        return Err(Error::input(format!("no cell has the angles {alpha:?}, {beta:?} and {gamma:?} degrees")));
    }
    let tilt = (angles != [90.0; 3]).then_some([b * cos_gamma, c * cos_beta, c * c_y]);
    Ok(Some(centered([a, b * sin_gamma, c * c_z], tilt)))
}

pub fn centered(lengths: [f64; 3], tilt: Option<[f64; 3]>) -> Cell {
    let low = Cell { low: [0.0; 3], high: lengths, tilt, periodic: [true; 3] }.cartesian([-0.5; 3]);
    Cell { low, high: [0, 1, 2].map(|axis| low[axis] + lengths[axis]), tilt, periodic: [true; 3] }
}
