//! Reads LAMMPS data files. Every rank reads the header and the short sections. The rows of atoms, velocities and
//! bonded tuples are shared among all ranks and threads, and then sent to their home ranks.

mod atoms;
mod header;
mod sections;
mod shared;
#[cfg(test)]
mod tests;

use super::lines::LineReader;
use super::pieces::PieceIndex;
use crate::comm::{Communicator, chunk_bytes};
use crate::device::host::ThreadTeam;
use crate::error::Result;
use crate::input::atom_files::AtomStyle;
use crate::particles::{BondedKind, HostAtoms, TypeFamily};
use sections::DataFileReader;
use serde::{Deserialize, Serialize};
use shared::{SharedReading, agree};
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
pub fn read(
    comm: &Communicator,
    team: &ThreadTeam,
    path: &Path,
    style: AtomStyle,
    periodic: [bool; 3],
) -> Result<DataFile> {
    read_in_pieces(comm, team, path, style, periodic, chunk_bytes() as u64 / 8)
}

fn read_in_pieces(
    comm: &Communicator,
    team: &ThreadTeam,
    path: &Path,
    style: AtomStyle,
    periodic: [bool; 3],
    piece_bytes: u64,
) -> Result<DataFile> {
    let lines = &mut comm.agree(LineReader::open(path))?;
    let mut reader = agree(comm, DataFileReader::new(lines, style, periodic), lines)?;
    let is_shared = comm.size() > 1 || team.threads() > 1;
    let index =
        if is_shared { PieceIndex::new(comm, team, path, piece_bytes, LineReader::next_content)? } else { None };
    let mut shared = SharedReading { comm, team, index, gapless_ids: 0..0 };
    while let Some(section) = agree(comm, reader.next_long_section(lines), lines)? {
        shared.read(&mut reader, &section, lines)?;
    }
    agree(comm, reader.finish(), lines)
}
