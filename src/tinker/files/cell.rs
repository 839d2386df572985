//! A periodic cell from its lengths and angles.

use crate::domain::Cell;
use crate::error::{Error, Result};

/// The limit of an edge of the cell and of a coordinate, in angstrom.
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
    // The sine of the complement is exactly 0 for a right angle.
    let [alpha, beta, gamma] = angles.map(|angle| (90.0 - angle).to_radians().sin());
    let sine = (1.0 - gamma * gamma).sqrt();
    let slant = (alpha - beta * gamma) / sine;
    let height = (1.0 - beta * beta - slant * slant).sqrt();
    if !(height > 1e-6 && angles.iter().all(|angle| (0.0..180.0).contains(angle))) {
        let [alpha, beta, gamma] = angles;
        return Err(Error::input(format!("no cell has the angles {alpha:?}, {beta:?} and {gamma:?} degrees")));
    }
    let tilt = (angles != [90.0; 3]).then_some([b * gamma, c * beta, c * slant]);
    Ok(Some(centered([a, b * sine, c * height], tilt)))
}

pub fn centered(lengths: [f64; 3], tilt: Option<[f64; 3]>) -> Cell {
    let low = Cell { low: [0.0; 3], high: lengths, tilt, periodic: [true; 3] }.cartesian([-0.5; 3]);
    Cell { low, high: [0, 1, 2].map(|axis| low[axis] + lengths[axis]), tilt, periodic: [true; 3] }
}
