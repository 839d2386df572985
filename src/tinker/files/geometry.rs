//! Coordinates and bonds, from an `.xyz` file or an archive of several.

use super::cell::{FARTHEST, centered, from_lattice};
use super::text::{LineReader, is_numeric, words};
use crate::domain::Cell;
use crate::error::{Error, ErrorKind, Result};
use crate::forcefield::amoeba::AtomIndex;
use crate::input::atom_files::lines::{integer, malformed, quoted, real, vector};
use crate::math::Vector;
use std::collections::HashMap;
use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::Path;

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
        let cell =
            self.cell.ok_or_else(|| Error::input("only a periodic cell can be replicated").at_place(&self.origin))?;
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
                    let turns = |axis: usize| (fraction[axis] - fractions[other as usize][axis]).round() as i64;
                    let [x, y, z] =
                        [0, 1, 2].map(|a| (copy[a] as i64 + turns(a)).rem_euclid(counts[a] as i64) as usize);
                    ((x + nx * (y + ny * z)) * atoms) as AtomIndex + other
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
pub struct XyzFrames<R = BufReader<File>> {
    lines: LineReader<R>,
    /// Whether the current line starts a frame.
    has_more: bool,
}

impl XyzFrames {
    pub fn open(path: &Path) -> Result<Self> {
        Self::new(LineReader::open(path)?)
    }
}

impl<R: BufRead> XyzFrames<R> {
    pub(super) fn new(mut lines: LineReader<R>) -> Result<Self> {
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

impl<R: BufRead> Iterator for XyzFrames<R> {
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
