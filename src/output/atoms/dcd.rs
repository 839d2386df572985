//! The DCD format of CHARMM: Fortran records, each between two copies of its length.

use super::concatenate::Outline;
use super::sink::Sink;
use super::{DumpSettings, Frame, Length};
use crate::domain::Cell;
use crate::output::{PROGRAM, VERSION};
use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::Path;

/// The length of a record of coordinates is a signed 32-bit number.
pub const MOST_ATOMS: u64 = i32::MAX as u64 / size_of::<f32>() as u64;

/// The length of [`header`]: three records, of 84, 164 and 4 bytes.
pub const HEADER_BYTES: u64 = 84 + 164 + 4 + 3 * 8;

// Places among the 20 integers that follow the signature.
const FRAMES: usize = 0;
const FIRST_STEP: usize = 1;
const INTERVAL: usize = 2;
const LAST_STEP: usize = 3;
const TIME_STEP: usize = 9;
const HAS_CELL: usize = 10;
const CHARMM_VERSION: usize = 19;

/// Steps that the format cannot hold become the largest that it can.
fn word(number: u64) -> [u8; 4] {
    i32::try_from(number).unwrap_or(i32::MAX).to_le_bytes()
}

fn record(content: &[u8]) -> Vec<u8> {
    let length = word(content.len() as u64);
    [&length, content, &length].concat()
}

pub fn header(settings: &DumpSettings, frame: &Frame, atoms: u64) -> Vec<u8> {
    let mut control = [[0; 4]; 20];
    control[FIRST_STEP] = word(frame.step);
    control[INTERVAL] = word(settings.every);
    control[TIME_STEP] = (frame.dt as f32).to_le_bytes();
    control[HAS_CELL] = word(settings.cell.into());
    control[CHARMM_VERSION] = word(24);
    let titles = format!("{:80}{:80}", format!("Written by {PROGRAM}"), format!("REMARKS Version {VERSION}"));
    let records =
        [&[b"CORD", control.as_flattened()].concat(), &[&word(2), titles.as_bytes()].concat(), &word(atoms)[..]];
    records.map(record).concat()
}

/// a, cos gamma, b, cos beta, cos alpha and c.
fn shape(cell: &Cell) -> [f64; 6] {
    let edges = cell.edges();
    let dot = |a: usize, b: usize| (0..3).map(|axis| edges[a][axis] * edges[b][axis]).sum::<f64>();
    let [a, b, c] = [0, 1, 2].map(|edge| dot(edge, edge).sqrt());
    [a, dot(0, 1) / (a * b), b, dot(0, 2) / (a * c), dot(1, 2) / (b * c), c]
}

pub fn write_frame(sink: &mut Sink, settings: &DumpSettings, frame: &Frame, atoms: u64) {
    let (roll, length) = (frame.roll, word(atoms * size_of::<f32>() as u64));
    if settings.cell {
        sink.put(record(shape(&roll.cell).map(f64::to_le_bytes).as_flattened()));
    }
    for axis in 0..3 {
        sink.put(length);
        sink.rows(roll.atoms.len(), |place, bytes| {
            let atom = &roll.atoms[place];
            if settings.group.has(atom) {
                let position =
                    if settings.unwrap { roll.cell.unwrapped(atom.position, atom.image) } else { atom.position };
                bytes.extend((position[axis] as f32).to_le_bytes());
            }
        });
        sink.put(length);
    }
}

/// That of any program's file with little-endian records.
pub(super) fn outline(path: &Path) -> io::Result<Outline> {
    let file = File::open(path)?;
    let word_at = |offset: u64| {
        let mut word = [0; 4];
        file.read_exact_at(&mut word, offset).map(|()| u64::from(u32::from_le_bytes(word)))
    };
    const CONTROL_BYTES: u64 = 84;
    if word_at(0)? != CONTROL_BYTES {
        return Err(io::ErrorKind::InvalidData.into());
    }
    // The titles follow the control words, and then the record of the number of atoms.
    let count_start = CONTROL_BYTES + 8 + word_at(CONTROL_BYTES + 8)? + 8;
    let has_cell = word_at(4 * (2 + HAS_CELL as u64))? != 0;
    Ok(Outline { header_bytes: count_start + 12, atoms: word_at(count_start + 4)?, has_cell })
}

/// The steps between frames, and the length of a step.
pub(super) fn spacing(path: &Path) -> io::Result<(u64, f64)> {
    let mut words = [[0; 4]; 2 + 20];
    File::open(path)?.read_exact_at(words.as_flattened_mut(), 0)?;
    Ok((u32::from_le_bytes(words[2 + INTERVAL]).into(), f32::from_le_bytes(words[2 + TIME_STEP]).into()))
}

/// Makes the header count the frames that the file holds.
pub(super) fn count_all_frames(path: &Path, Outline { header_bytes, atoms, has_cell }: Outline) -> io::Result<()> {
    let frame_bytes = 3 * (4 * atoms + 8) + if has_cell { 6 * 8 + 8 } else { 0 };
    let file = File::options().write(true).open(path)?;
    let frames = file.metadata()?.len().saturating_sub(header_bytes) / frame_bytes;
    file.write_all_at(&word(frames), 4 * (2 + FRAMES as u64))
}

/// Makes the header count the frames of `length`.
pub fn count_frames(file: &File, length: Length) -> io::Result<()> {
    // The record's length and the signature come first.
    let write = |place: usize, number| file.write_all_at(&word(number), 4 * (2 + place as u64));
    write(FRAMES, length.frames).and_then(|()| write(LAST_STEP, length.last_step))
}
