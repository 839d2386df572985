//! The DCD format of CHARMM, in Fortran records: a header, and for each frame the cell and all x, all y and all z.

use super::concatenate::TrajectoryHeader;
use super::ordered::OrderedWriter;
use super::{DumpFrame, DumpLength, DumpSettings};
use crate::domain::Cell;
use crate::input::fortran::{self, MARKER, MARKERS, bytes_at, integer_at, record};
use crate::input::vectors::dot;
use crate::output::{PROGRAM, VERSION};
use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::Path;

/// The length of a record of coordinates is a signed 32-bit number.
pub const MOST_ATOMS: u64 = i32::MAX as u64 / size_of::<f32>() as u64;

/// The length of [`header`]: the records of the control words, the titles and the number of atoms.
pub const HEADER_BYTES: u64 = CONTROL_BYTES + 164 + 4 + 3 * MARKERS;
/// The first record holds a signature and 20 control words.
const CONTROL_BYTES: u64 = 84;

// The indices of the control words that are used.
const FRAMES: usize = 0;
const FIRST_STEP: usize = 1;
const INTERVAL: usize = 2;
const LAST_STEP: usize = 3;
const TIME_STEP: usize = 9;
const HAS_CELL: usize = 10;
const CHARMM_VERSION: usize = 19;

/// A number as an int32, saturated at the largest value.
fn word(number: u64) -> [u8; 4] {
    fortran::integer(number).unwrap_or(i32::MAX.to_le_bytes())
}

/// The offset of the control word at `index`, after the marker and the signature.
fn offset(index: usize) -> u64 {
    MARKER + 4 * (1 + index as u64)
}

pub fn header(settings: &DumpSettings, frame: &DumpFrame, atoms: u64) -> Vec<u8> {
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

/// The cell in CHARMM's order: a, cos gamma, b, cos beta, cos alpha and c.
fn shape(cell: &Cell) -> [f64; 6] {
    let [x, y, z] = cell.edges();
    let [a, b, c] = [x, y, z].map(|edge| dot(edge, edge).sqrt());
    [a, dot(x, y) / (a * b), b, dot(x, z) / (a * c), dot(y, z) / (b * c), c]
}

pub fn write_frame(writer: &mut OrderedWriter, settings: &DumpSettings, frame: &DumpFrame, atoms: u64) {
    let (host, length) = (&*frame.atoms, word(atoms * size_of::<f32>() as u64));
    if settings.cell {
        writer.put(record(shape(&host.cell).map(f64::to_le_bytes).as_flattened()));
    }
    for axis in 0..3 {
        writer.put(length);
        writer.rows(host.atoms.len(), |index, bytes| {
            let atom = &host.atoms[index];
            if settings.group.has(atom) {
                let position =
                    if settings.unwrap { host.cell.unwrapped(atom.position, atom.image) } else { atom.position };
                bytes.extend((position[axis] as f32).to_le_bytes());
            }
        });
        writer.put(length);
    }
}

/// Reads the header of a DCD file that any program has written, if its records are little-endian.
pub(super) fn read_header(path: &Path) -> io::Result<TrajectoryHeader> {
    let file = File::open(path)?;
    if integer_at(&file, 0)? != CONTROL_BYTES {
        return Err(io::ErrorKind::InvalidData.into());
    }
    // The titles follow the control words, and then the record of the number of atoms.
    let count_start = CONTROL_BYTES + MARKERS + integer_at(&file, CONTROL_BYTES + MARKERS)? + MARKERS;
    let has_cell = integer_at(&file, offset(HAS_CELL))? != 0;
    let atoms = integer_at(&file, count_start + MARKER)?;
    Ok(TrajectoryHeader { header_bytes: count_start + 4 + MARKERS, atoms, has_cell })
}

/// The number of steps between frames and the time step, as the header states them.
pub(super) fn spacing(path: &Path) -> io::Result<(u64, f64)> {
    let file = File::open(path)?;
    Ok((integer_at(&file, offset(INTERVAL))?, f32::from_le_bytes(bytes_at(&file, offset(TIME_STEP))?).into()))
}

/// Makes the header count the frames that the file holds.
pub(super) fn count_all_frames(path: &Path, header: TrajectoryHeader) -> io::Result<()> {
    let frame_bytes = 3 * (4 * header.atoms + MARKERS) + if header.has_cell { 6 * 8 + MARKERS } else { 0 };
    let file = File::options().write(true).open(path)?;
    let frames = file.metadata()?.len().saturating_sub(header.header_bytes) / frame_bytes;
    file.write_all_at(&word(frames), offset(FRAMES))
}

/// Makes the header count the frames of `length`.
pub fn count_frames(file: &File, length: DumpLength) -> io::Result<()> {
    file.write_all_at(&word(length.frames), offset(FRAMES))?;
    file.write_all_at(&word(length.last_step), offset(LAST_STEP))
}
