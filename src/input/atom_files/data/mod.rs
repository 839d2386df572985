//! LAMMPS data files. Every rank streams the whole file, and keeps the atoms whose id leaves its number as the
//! remainder, with the bonded tuples that start at them.

mod atoms;
mod frame;
mod header;
mod sections;
#[cfg(test)]
mod tests;

use super::lines::Lines;
use crate::comm::Communicator;
use crate::error::{Error, Result};
use crate::output::atoms::AtomStyle;
use crate::particles::{BondedKind, Roll, TypeFamily};
use sections::Reader;
use serde::{Deserialize, Serialize};
use std::path::Path;

#[derive(Clone, Debug)]
pub struct Data {
    /// Settled.
    pub roll: Roll,
    /// By [`TypeFamily::index`], a name for every type, or none at all.
    pub labels: [Vec<String>; TypeFamily::COUNT],
    pub coefficients: Vec<CoefficientLine>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Section {
    Pair,
    PairIJ,
    #[serde(untagged)]
    Bonded(BondedKind),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CoefficientLine {
    pub section: Section,
    /// The style that the comment after the section's name gives.
    pub style_hint: Option<String>,
    /// In the file, from 1.
    pub line: usize,
    /// The type (two for `PairIJ`) as a number from 1, also where the file has a label, and then the coefficients.
    pub words: Vec<String>,
}

/// Every rank calls this.
pub fn read(comm: &Communicator, path: &Path, style: AtomStyle, periodic: [bool; 3]) -> Result<Data> {
    let mut lines = comm.agree(Lines::open(path))?;
    let share = atoms::Share { rank: comm.rank() as u64, ranks: comm.size() as u64 };
    let data = Reader::read(&mut lines, style, periodic, share).map_err(|error| lines.locate(error));
    // A row is checked by the rank that keeps it, and the first mistake in the file is the one to report.
    let mistakes = comm.all_gather(data.as_ref().err().map(|error| (lines.number, Error::into_details(error.clone()))));
    let first = mistakes.into_iter().flatten().min_by_key(|&(line, _)| line);
    let mut data = first.map_or(data, |(_, error)| Err(Error::from_details(error)))?;
    data.roll.settle(comm).map_err(|error| error.at(path.display()))?;
    Ok(data)
}
