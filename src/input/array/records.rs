//! OpenCFD-SCU's files: a little-endian Fortran record for each plane of each array. They lack the grid's size.

use super::binary::{BinaryArray, NumberFormat};
use crate::error::{Context, Error, Result};
use crate::input::ensure;
use crate::input::fortran::{MARKER, MARKERS, bytes_at, integer_at};
use crate::math::formula::AXES;
use std::fs::File;

/// The arrays of a state, in the order of the file.
pub const FIELDS: [&str; 5] = ["rho", "u", "v", "w", "T"];
/// The size in bytes of a state's first record: the step as an int32, and the time.
const CLOCK_BYTES: u64 = 12;

/// Opens the array `name` of a state or of a mesh. In a mesh, ten arrays of metrics may follow the coordinates.
pub fn open(file: File, name: &str, points @ [nx, ny, nz]: [usize; 3]) -> Result<BinaryArray> {
    let [field, coordinate] = [&FIELDS[..], &AXES].map(|names| names.iter().position(|known| *known == name));
    let (start, number, array_counts) = match (field, coordinate) {
        (Some(number), _) => (clock(&file).map(|_| CLOCK_BYTES + MARKERS)?, number, &[FIELDS.len()][..]),
        (_, Some(number)) => (0, number, &[3, 13][..]),
        _ => return Err(Error::input(format!("OpenCFD-SCU's files have no field {name}"))),
    };
    let plane = (size_of::<f64>() * nx * ny) as u64;
    let (array, found) = (nz as u64 * (plane + MARKERS), file.metadata().or_input("cannot read it")?.len());
    let length = |count: usize| start + count as u64 * array;
    let (fits, needed) = (array_counts.iter().any(|&count| length(count) == found), length(array_counts[0]));
    ensure(fits, format_args!("it has {found} bytes, but {nx} x {ny} x {nz} points need {needed}"))?;
    let marker = integer_at(&file, start).or_input("it is cut short")?;
    ensure(marker == plane, format_args!("its planes have {marker} bytes, but {nx} x {ny} points need {plane}"))?;
    let (offset, element) = (start + number as u64 * array + MARKER, NumberFormat::float(size_of::<f64>(), false));
    Ok(BinaryArray { file: file.into(), offset, points, element, is_transposed: false, gap: MARKERS })
}

/// The step and the time of a state.
pub fn clock(file: &File) -> Result<(u64, f64)> {
    let read = || Ok::<_, std::io::Error>((integer_at(file, 0)?, bytes_at(file, MARKER)?, bytes_at(file, MARKER + 4)?));
    let (length, step, time) = read().or_input("it is cut short")?;
    let (step, time) = (i32::from_le_bytes(step), f64::from_le_bytes(time));
    let is_clock = length == CLOCK_BYTES && step >= 0 && time >= 0.0 && time.is_finite();
    ensure(is_clock, "it does not start with a step and a time, as OpenCFD-SCU's states do")?;
    Ok((step as u64, time))
}
