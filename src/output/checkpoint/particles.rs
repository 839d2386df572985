//! The checkpoints of particle systems. They start as those of grids do, but with the signature `SLABATOM`.
//!
//! The sections follow: atoms, bonds, angles, and then each named column. Their records lie as in memory, in the
//! order of the ids, so the file does not depend on the layout. The header has each one's count and CRC-32.

use super::preamble::{Format, Opened, damaged};
use super::{Search, prune};
use crate::comm::{Communicator, chunk_bytes};
use crate::domain::Cell;
use crate::error::{Context, Error, Result};
use crate::output::{Folder, aside, checksum, names};
use crate::particles::{Atom, AtomVector, Group, LARGEST_ID, MOST_TYPES, Roll, Term};
use bytemuck::{Pod, cast_slice, cast_slice_mut};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use std::fs::{self, File};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

const FORMAT: Format = Format { signature: b"SLABATOM", version: 1 };
const _: () = assert!(size_of::<Atom>() == 160, "another record needs another version of the format");

#[derive(Serialize, Deserialize)]
struct Header<T> {
    step: u64,
    cell: Cell,
    /// Of atoms, bonds and angles.
    types: [usize; 3],
    /// The names of the columns.
    marks: Vec<String>,
    /// The count and the checksum of each.
    sections: Vec<(u64, u32)>,
    state: T,
}

impl<T> Header<T> {
    fn is_sound(&self) -> bool {
        let has_volume = self.cell.lengths().iter().chain(&self.cell.widths()).all(|own| own.is_normal() && *own > 0.0);
        self.sections.len() == 3 + self.marks.len() && self.types[0] <= MOST_TYPES && has_volume
    }
}

/// A file whose every byte has been checked. Each rank has a part of the records, which may not be at home there.
pub struct Saved<T> {
    pub path: PathBuf,
    pub roll: Roll,
    pub state: T,
}

fn record_bytes(section: usize) -> u64 {
    *[size_of::<Atom>(), size_of::<Term<2>>(), size_of::<Term<3>>()].get(section).unwrap_or(&size_of::<AtomVector>())
        as u64
}

/// Writes the checkpoint of a `step`, with all else that the caller needs as its `state`, and then leaves only the
/// `kept` newest. Every rank calls this.
pub fn write(
    comm: &Communicator,
    folder: &Folder,
    (step, kept): (u64, usize),
    roll: &Roll,
    state: &impl Serialize,
) -> Result<()> {
    let path = folder.path.join(names::CHECKPOINTS.path(step));
    let (draft, failure) = (aside::draft_of(&path), &aside::cannot_write(&path));
    let of_roll: [&[u8]; 3] = [cast_slice(&roll.atoms), cast_slice(&roll.bonds), cast_slice(&roll.angles)];
    let parts: Vec<_> = of_roll.into_iter().chain(roll.columns.values().map(|own| cast_slice(own))).collect();
    let lengths = comm.all_gather(parts.iter().map(|part| part.len() as u64).collect::<Vec<_>>());
    let sum = |ranks: &[Vec<u64>], section: usize| ranks.iter().map(|own| own[section]).sum::<u64>();
    let shares =
        parts.iter().enumerate().map(|(n, part)| checksum::contribution(part, sum(&lengths[comm.rank() + 1..], n)));
    let checksums = checksum::combine(comm, &shares.collect::<Vec<_>>());
    let sections =
        checksums.into_iter().enumerate().map(|(n, own)| (sum(&lengths, n) / record_bytes(n), own)).collect();
    let types = [roll.types(), roll.bond_types, roll.angle_types];
    let header =
        Header { step, cell: roll.cell, types, marks: roll.columns.keys().cloned().collect(), sections, state };

    let parent = folder.path.join(names::CHECKPOINTS.folder);
    let laid_out = comm.on_root(|| {
        folder.check_held()?;
        let preamble = FORMAT.preamble(&header).or_system(failure)?;
        fs::create_dir_all(&parent).and_then(|()| fs::write(&draft, &preamble)).or_system(failure)?;
        Ok(preamble.len() as u64)
    });
    let fill = |mut start: u64| {
        let file = File::options().write(true).open(&draft)?;
        for (section, part) in parts.iter().enumerate() {
            let offsets = (start + sum(&lengths[..comm.rank()], section)..).step_by(chunk_bytes());
            part.chunks(chunk_bytes()).zip(offsets).try_for_each(|(chunk, offset)| file.write_all_at(chunk, offset))?;
            start += sum(&lengths, section);
        }
        file.sync_all()
    };
    let written = laid_out.and_then(|start| comm.agree(fill(start).or_system(failure)));
    comm.on_root(|| {
        folder.record.publish(&path, written)?;
        aside::sync_folder(&parent);
        aside::sync_folder(&folder.path);
        prune(&folder.path, &folder.record, kept)
    })
}

/// Every rank calls this.
pub fn search<T: Serialize + DeserializeOwned>(comm: &Communicator, folder: &Path) -> Result<Search<Saved<T>>> {
    Search::by(comm, folder, |path| read(comm, path).map_err(|error| error.at(path.display())))
}

fn read<T: Serialize + DeserializeOwned>(comm: &Communicator, path: &Path) -> Result<(u64, Saved<T>)> {
    let (header, start) = comm.on_root(|| {
        let Opened { header, start, length, .. } = FORMAT.open::<Header<T>>(path)?;
        let bytes = header.sections.iter().enumerate().map(|(n, (count, _))| count.saturating_mul(record_bytes(n)));
        match bytes.fold(start, u64::saturating_add) {
            expected if expected != length => Err(damaged(format!("it has {length} bytes in place of {expected}"))),
            _ if !header.is_sound() => Err(damaged("its header contradicts itself")),
            _ => Ok((header, start)),
        }
    })?;
    let file = comm.agree(File::open(path).or_input("every rank must be able to read it"))?;
    let mut reader = Reader { comm, file, start, sections: header.sections.into_iter() };
    let mut roll = Roll::new(header.cell, header.types[0]);
    [_, roll.bond_types, roll.angle_types] = header.types;
    (roll.atoms, roll.bonds, roll.angles) = (reader.share("atoms")?, reader.share("bonds")?, reader.share("angles")?);
    comm.agree(check_records(&roll))?;
    roll.columns = header.marks.into_iter().map(|name| Ok((name, reader.share("marks")?))).collect::<Result<_>>()?;
    Ok((header.step, Saved { path: path.into(), roll, state: header.state }))
}

/// A checksum is also right for what was wrong when it was written.
fn check_records(roll: &Roll) -> Result<()> {
    let is_sound = |atom: &&Atom| {
        let is_finite = atom.position.iter().chain(&atom.velocity).all(|own| own.is_finite());
        (1..=LARGEST_ID).contains(&atom.id) && (atom.kind as usize) < roll.types() && Group::ALL.has(atom) && is_finite
    };
    if let Some(atom) = roll.atoms.iter().find(|atom| !is_sound(atom)) {
        return Err(damaged(format!("the record of atom {} is not valid", atom.id)));
    }
    let are_known = roll.bonds.iter().all(|bond| bond.kind < roll.bond_types as u64)
        && roll.angles.iter().all(|angle| angle.kind < roll.angle_types as u64);
    are_known.then_some(()).ok_or_else(|| damaged("a bond or an angle has a type that its header lacks"))
}

struct Reader<'a> {
    comm: &'a Communicator,
    file: File,
    /// Of the next section.
    start: u64,
    sections: std::vec::IntoIter<(u64, u32)>,
}

impl Reader<'_> {
    /// This rank's part of the next section.
    fn share<T: Pod>(&mut self, name: &str) -> Result<Vec<T>> {
        let ((count, expected), size) = (self.sections.next().unwrap_or_default(), size_of::<T>() as u64);
        let bound = |rank: usize| count.min(count.div_ceil(self.comm.size() as u64) * rank as u64);
        let (first, end) = (bound(self.comm.rank()), bound(self.comm.rank() + 1));
        let mut records = Vec::new();
        let room = records.try_reserve_exact((end - first) as usize);
        self.comm
            .agree(room.map_err(|_| Error::input(format!("there is no memory for its {name}; use more nodes"))))?;
        records.resize((end - first) as usize, T::zeroed());
        let (bytes, offsets) = (cast_slice_mut(&mut records), (self.start + first * size..).step_by(chunk_bytes()));
        let read =
            bytes.chunks_mut(chunk_bytes()).zip(offsets).try_for_each(|(own, at)| self.file.read_exact_at(own, at));
        self.comm.agree(read.or_system("cannot read it"))?;
        self.start += count * size;
        match checksum::combine(self.comm, &[checksum::contribution(bytes, (count - end) * size)]) == [expected] {
            true => Ok(records),
            false => Err(damaged(format!("the checksum of its {name} is wrong"))),
        }
    }
}
