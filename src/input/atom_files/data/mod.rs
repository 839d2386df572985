//! Reads LAMMPS data files. Every rank streams the whole file. It keeps the atoms whose id modulo the number of ranks
//! is its own rank, with the bonded tuples that start at them, and at the end sends them to their home ranks.

mod atoms;
mod header;
mod sections;
#[cfg(test)]
mod tests;

use super::lines::LineReader;
use crate::comm::Communicator;
use crate::error::{Error, Result};
use crate::input::atom_files::AtomStyle;
use crate::particles::{BondedKind, HostAtoms, TypeFamily};
use serde::{Deserialize, Serialize};
use std::path::Path;

#[derive(Clone, Debug)]
pub struct DataFile {
    /// The atoms and the topology, at their home ranks.
    pub atoms: HostAtoms,
    /// The labels of each family, by [`TypeFamily::index`]. A family has one for every type, or none at all.
    pub labels: [Vec<String>; TypeFamily::COUNT],
    pub coefficients: Vec<CoefficientLine>,
}

/// A section of coefficients. Checkpoints store it as `Pair`, `PairIJ`, or the name of the bonded kind.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum CoefficientSection {
    Pair,
    PairIJ,
    #[serde(untagged)]
    Bonded(BondedKind),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CoefficientLine {
    pub section: CoefficientSection,
    /// The style that the comment after the section's name gives.
    pub style_hint: Option<String>,
    /// The number of the line in the file, from 1.
    pub line: usize,
    /// The type (two for `PairIJ`) as a number from 1, also where the file has a label, and then the coefficients.
    pub words: Vec<String>,
}

/// Reads a data file for atoms of this `style`, in a box with these `periodic` axes. Every rank calls this.
pub fn read(comm: &Communicator, path: &Path, style: AtomStyle, periodic: [bool; 3]) -> Result<DataFile> {
    let mut lines = comm.agree(LineReader::open(path))?;
    let data = sections::read(&mut lines, style, periodic, comm).map_err(|error| lines.locate(error));
    // A row is checked by the rank that keeps it, and the first mistake in the file is the one to report.
    let mistakes = comm.all_gather(data.as_ref().err().map(|error| (lines.number, Error::into_details(error.clone()))));
    let first = mistakes.into_iter().flatten().min_by_key(|&(line, _)| line);
    let mut data = first.map_or(data, |(_, error)| Err(Error::from_details(error)))?;
    data.atoms.redistribute(comm).map_err(|error| error.at_place(path.display()))?;
    Ok(data)
}
