//! Coordinates, bonds and the periodic cell, from an `.xyz` file or an archive of several.

use super::rows::SharedRows;
use super::text::{LineReader, is_numeric, words};
use crate::comm::Communicator;
use crate::domain::Cell;
use crate::error::{Error, Result};
use crate::forcefield::amoeba::{AtomIndex, AtomShare};
use crate::input::atom_files::lines::{integer, malformed, quoted, real, vector};
use std::path::Path;

/// The largest edge of a cell, and the largest coordinate, in angstrom.
pub const FARTHEST: f64 = 1e6;
pub const MOST_ATOMS: usize = 50_000_000;
/// The most bonds of one atom, as in Tinker.
const MOST_BONDS: usize = 8;

/// One frame of an `.xyz` or `.arc` file, in angstrom. Its lists have this rank's share of the atoms.
#[derive(Clone, Debug, Default)]
pub struct XyzFrame {
    pub share: AtomShare,
    /// The name of the file, for messages.
    pub origin: String,
    pub title: String,
    pub names: Vec<String>,
    pub types: Vec<u32>,
    pub positions: Vec<[f64; 3]>,
    /// The atoms that each atom is bonded to, in ascending order.
    pub neighbors: Vec<Vec<AtomIndex>>,
    /// The periodic cell, if the frame has one. It is centred on the origin.
    pub cell: Option<Cell>,
}

impl XyzFrame {
    /// Reads the first frame of a file. Every rank calls this.
    pub fn read(comm: &Communicator, path: &Path) -> Result<Self> {
        XyzFrames::open(comm, path)?.frame()
    }

    /// Adds the atom of a line, with its bonds by the numbers of the file, and gives its own number.
    fn push(&mut self, line: &str) -> Result<u32> {
        let mut fields = Vec::with_capacity(6 + MOST_BONDS);
        fields.extend(words(line));
        if fields.len() < 6 {
            let line = quoted(line.trim());
            return Err(malformed(format!("an atom needs its number, name, x, y, z and type, not just {line}")));
        }
        let number = integer(fields[0], "an atom's number", 1..=u32::MAX)?;
        let position = vector(&fields[2..], "a coordinate")?;
        if position.iter().any(|x| x.abs() > FARTHEST) {
            return Err(Error::input(format!("atom {number} is more than {FARTHEST} angstrom from the origin")));
        }
        self.types.push(integer(fields[5], "an atom's type", 0..=u32::MAX)?);
        let bonded = fields[6..].iter().map(|field| integer(field, "a bonded atom's number", 0..=u32::MAX));
        let mut bonded = bonded.collect::<Result<Vec<_>>>()?;
        bonded.retain(|&other| other != 0);
        if bonded.len() > MOST_BONDS {
            return Err(Error::input(format!("atom {number} has more than {MOST_BONDS} bonds")));
        }
        self.names.push(fields[1].into());
        self.positions.push(position);
        self.neighbors.push(bonded);
        Ok(number)
    }
}

/// An iterator over the frames of an archive, which ends after an error. Every rank calls the methods.
pub struct XyzFrames {
    rows: SharedRows,
    /// Whether the current line starts a frame.
    has_more: bool,
}

impl XyzFrames {
    pub fn open(comm: &Communicator, path: &Path) -> Result<Self> {
        Self::new(SharedRows::open(comm, path, LineReader::next_with_word)?)
    }

    pub(super) fn new(mut rows: SharedRows) -> Result<Self> {
        let has_more = rows.on_all_ranks(SharedRows::advance)?;
        let empty = || Error::input("the file is empty").at_place(&rows.lines.name);
        rows.comm.agree(has_more.then_some(()).ok_or_else(empty)).map(|()| Self { rows, has_more })
    }

    fn frame(&mut self) -> Result<XyzFrame> {
        self.has_more = false;
        let start = self.rows.lines.number;
        let (mut geometry, mut labels) = (self.rows.on_all_ranks(heading)?, Vec::new());
        let (share, count) = (geometry.share.clone(), geometry.share.total);
        let parse = |lines: &LineReader| {
            geometry.push(&lines.line).map(|number| labels.push([number.into(), lines.number as u64]))
        };
        let ends_after =
            |atoms| Error::input(format!("the file ends after {atoms} of the {count} atoms of line {start}"));
        self.rows.read_atoms(&share, parse, ends_after)?;
        let has_more = self.rows.on_all_ranks(|rows| {
            let number = |rows: &SharedRows| XyzFrame::default().push(&rows.lines.line).ok();
            let (last, has_more) = (number(rows), rows.advance()?);
            match has_more && number(rows) > last {
                true => Err(Error::input(format!("there are more atoms than the {count} of line {start}"))),
                false => Ok(has_more),
            }
        })?;
        geometry.connect(&labels)?;
        self.has_more = has_more;
        Ok(geometry)
    }
}

/// Reads the number of atoms and the title on the current line, and the cell if one follows.
fn heading(rows: &mut SharedRows) -> Result<XyzFrame> {
    let mut head = words(&rows.lines.line);
    let count = integer(head.next().unwrap_or_default(), "the number of atoms", 1..=MOST_ATOMS)?;
    let (share, origin) = (AtomShare::new(&rows.comm, count), rows.lines.name.clone());
    let mut geometry = XyzFrame { share, origin, title: head.rest().into(), ..XyzFrame::default() };
    match rows.advance()? {
        true if is_cell(&rows.lines.line) => geometry.cell = cell(&rows.lines.line)?,
        true => rows.put_back(),
        false => {}
    }
    Ok(geometry)
}

impl Iterator for XyzFrames {
    type Item = Result<XyzFrame>;

    fn next(&mut self) -> Option<Self::Item> {
        self.has_more.then(|| self.frame())
    }
}

/// Whether a line gives a cell. The second word of an atom's line is a name, though it may start with a digit (`1HB`).
fn is_cell(line: &str) -> bool {
    words(line).take(2).all(|word| is_numeric(word) && (word.contains('.') || word.parse::<f64>().is_ok()))
}

fn cell(line: &str) -> Result<Option<Cell>> {
    let mut lattice = words(line).map(|word| real(word, "a cell's length or angle")).collect::<Result<Vec<_>>>()?;
    if lattice.len() == 3 {
        lattice.extend([90.0; 3]);
    }
    let expected = "expected a cell's three lengths and three angles, or an atom's number and name";
    from_lattice(lattice.try_into().map_err(|_| Error::input(expected))?)
}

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
