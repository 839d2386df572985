//! Coordinates, bonds and the periodic cell, from an `.xyz` file or an archive of several.

use super::text::{LineReader, is_numeric, words};
use crate::domain::Cell;
use crate::error::{Error, ErrorKind, Result};
use crate::forcefield::amoeba::AtomIndex;
use crate::input::atom_files::lines::{integer, malformed, quoted, real, vector};
use crate::math::Vector;
use std::collections::HashMap;
use std::path::Path;

/// The largest edge of a cell, and the largest coordinate, in angstrom.
pub const FARTHEST: f64 = 1e6;
pub const MOST_ATOMS: usize = 50_000_000;
/// The most bonds of one atom, as in Tinker.
const MOST_BONDS: usize = 8;
/// A length in angstrom that no chemical bond has.
const OVERLONG_BOND: f64 = 5.0;

/// One frame of an `.xyz` or `.arc` file, in angstrom.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct XyzFrame {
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
    /// Reads the first frame of a file.
    pub fn read(path: &Path) -> Result<Self> {
        XyzFrames::open(path)?.frame()
    }

    /// Replaces an `error` in the first forces by one that names an overlong bond, if there is one. The devices find
    /// bonded partners only within a few cutoffs of each other.
    pub fn blame_long_bond(&self, error: Error) -> Error {
        let length = |a: usize, b: usize| {
            let difference = Vector(self.positions[a]) - Vector(self.positions[b]);
            Vector(self.cell.map_or(difference.0, |cell| cell.minimum_image(difference.0))).squared().sqrt()
        };
        let bonds = (0..).zip(&self.neighbors).flat_map(|(a, bonded)| bonded.iter().map(move |&b| (a, b as usize)));
        let lengths = bonds.filter(|(a, b)| a < b).map(|(a, b)| (length(a, b), a + 1, b + 1));
        match lengths.max_by(|a, b| a.0.total_cmp(&b.0)) {
            Some((length, a, b)) if length > OVERLONG_BOND && error.kind() == ErrorKind::Solution => {
                let advice = "too long for its forces to be computed; correct their coordinates or their bonds";
                Error::input(format!("the bond between atoms {a} and {b} is {length:.2} angstrom long, {advice}"))
            }
            _ => error,
        }
    }

    /// Repeats the cell and its atoms `counts` times along each edge.
    pub fn replicate(&self, counts: [usize; 3]) -> Result<Self> {
        let not_periodic = || Error::input("only a periodic cell can be replicated").at_place(&self.origin);
        let cell = self.cell.ok_or_else(not_periodic)?;
        let atoms = self.positions.len();
        if !(1..=MOST_ATOMS).contains(&counts.iter().fold(atoms, |total, &count| total.saturating_mul(count))) {
            return Err(Error::input(format!("{counts:?} copies of {atoms} atoms must make 1 to {MOST_ATOMS} atoms")));
        }
        let [nx, ny, nz] = counts;
        let lengths = [0, 1, 2].map(|axis| cell.lengths()[axis] * counts[axis] as f64);
        let tilt = cell.tilt.map(|[xy, xz, yz]| [xy * ny as f64, xz * nz as f64, yz * nz as f64]);
        let (origin, title) = (self.origin.clone(), self.title.clone());
        let mut whole = Self { origin, title, cell: Some(centered(lengths, tilt)), ..Self::default() };
        let fractions: Vec<_> = self.positions.iter().map(|&position| cell.fractional(position)).collect();
        for copy in (0..nx * ny * nz).map(|copy| [copy % nx, copy / nx % ny, copy / (nx * ny)]) {
            let shift = [0, 1, 2].map(|axis| copy[axis] as f64 - (counts[axis] - 1) as f64 / 2.0);
            whole.names.extend_from_slice(&self.names);
            whole.types.extend(&self.types);
            whole.positions.extend(self.positions.iter().map(|&position| cell.moved(position, shift)));
            for (fraction, neighbors) in fractions.iter().zip(&self.neighbors) {
                // A bond through a face of the cell ends in the next copy.
                let partner = |&other: &AtomIndex| {
                    let crossings = |axis: usize| (fraction[axis] - fractions[other as usize][axis]).round() as i64;
                    let wrapped = |a: usize| (copy[a] as i64 + crossings(a)).rem_euclid(counts[a] as i64) as usize;
                    ((wrapped(0) + nx * (wrapped(1) + ny * wrapped(2))) * atoms) as AtomIndex + other
                };
                let mut partners: Vec<_> = neighbors.iter().map(partner).collect();
                partners.sort_unstable();
                whole.neighbors.push(partners);
            }
        }
        Ok(whole)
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

    /// Turns the atom numbers in the bonds into indices, and checks the bonds. The `labels` are each atom's number and line.
    fn connect(&mut self, labels: &[(u32, usize)]) -> Result<()> {
        let fault = |atom: usize, what: String| {
            let (number, line) = labels[atom];
            Error::input(format!("atom {number} {what}")).at_place(format_args!("{}:{line}", self.origin))
        };
        let mut indices = HashMap::new();
        if !(1..).zip(labels).all(|(index, &(number, _))| index == number) {
            for (atom, &(number, _)) in labels.iter().enumerate() {
                if let Some(first) = indices.insert(number, atom) {
                    return Err(fault(atom, format!("is already on line {}", labels[first].1)));
                }
            }
        }
        for (atom, bonded) in self.neighbors.iter_mut().enumerate() {
            for other in bonded.iter_mut() {
                let index = if indices.is_empty() { Some(*other as usize - 1) } else { indices.get(other).copied() };
                *other = match index.filter(|&index| index < labels.len()) {
                    None => return Err(fault(atom, format!("is bonded to atom {other}, which is not in the file"))),
                    Some(index) if index == atom => return Err(fault(atom, "is bonded to itself".into())),
                    Some(index) => index as AtomIndex,
                };
            }
            bonded.sort_unstable();
            if let Some(pair) = bonded.windows(2).find(|pair| pair[0] == pair[1]) {
                return Err(fault(atom, format!("lists its bond to atom {} twice", labels[pair[0] as usize].0)));
            }
        }
        for (atom, bonded) in self.neighbors.iter().enumerate() {
            if let Some(&other) = bonded.iter().find(|&&k| !self.neighbors[k as usize].contains(&(atom as AtomIndex))) {
                let (other, line) = labels[other as usize];
                let what = format!("has a one-sided bond to atom {other}, which does not list it on line {line}");
                return Err(fault(atom, what));
            }
        }
        Ok(())
    }
}

/// An iterator over the frames of an archive, which ends after an error.
pub struct XyzFrames {
    lines: LineReader,
    /// Whether the current line starts a frame.
    has_more: bool,
}

impl XyzFrames {
    pub fn open(path: &Path) -> Result<Self> {
        Self::new(LineReader::open(path)?)
    }

    pub(super) fn new(mut lines: LineReader) -> Result<Self> {
        match lines.advance()? {
            true => Ok(Self { lines, has_more: true }),
            false => Err(Error::input("the file is empty").at_place(lines.name)),
        }
    }

    fn frame(&mut self) -> Result<XyzFrame> {
        self.has_more = false;
        let lines = &mut self.lines;
        let mut head = words(&lines.line);
        let count = integer(head.next().unwrap_or_default(), "the number of atoms", 1..=MOST_ATOMS);
        let (count, start) = (count.map_err(|error| lines.locate(error))?, lines.number);
        let mut geometry = XyzFrame { origin: lines.name.clone(), title: head.rest().into(), ..XyzFrame::default() };
        let mut has_line = lines.advance()?;
        if has_line && is_cell(&lines.line) {
            geometry.cell = cell(&lines.line).map_err(|error| lines.locate(error))?;
            has_line = lines.advance()?;
        }
        let mut labels = Vec::new();
        while labels.len() < count {
            if !has_line {
                let message = format!("the file ends after {} of the {count} atoms of line {start}", labels.len());
                return Err(lines.locate(Error::input(message)));
            }
            labels.push((geometry.push(&lines.line).map_err(|error| lines.locate(error))?, lines.number));
            has_line = lines.advance()?;
        }
        if has_line && XyzFrame::default().push(&lines.line).is_ok_and(|number| number > labels[count - 1].0) {
            return Err(lines.locate(Error::input(format!("there are more atoms than the {count} of line {start}"))));
        }
        geometry.connect(&labels)?;
        self.has_more = has_line;
        Ok(geometry)
    }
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
