//! Reads a Plot3D grid of one block, in two or three dimensions.
//!
//! The file does not say how it was written: as text or in binary, with or without Fortran's record markers, a count of
//! blocks or blanking, in either byte order and precision. Only one reading fits the grid's size and the file's length.

use super::coordinate::{Coordinate, fits};
use crate::error::{Cause, Context, Error, Result};
use crate::grid::GridGeometry;
use crate::input::array::{self, BinaryArray, NumberFormat};
use crate::input::ensure;
use crate::input::text::{lines, real};
use ndarray::Array3;
use std::fs::File;
use std::io::{BufReader, Read, Seek, SeekFrom};
use std::os::unix::fs::FileExt;
use std::sync::Arc;

/// The most bytes of a grid in text, which each rank reads whole.
const LONGEST_TEXT: u64 = 1 << 30;

pub fn open(path: &std::path::Path, geometry: &GridGeometry) -> Result<[Coordinate; 3]> {
    let (mut file, mut bytes) = (array::plain_file(path)?, Vec::new());
    let length = file.metadata().or_input("cannot read it")?.len();
    (&file).take(64).read_to_end(&mut bytes).or_input("cannot read it")?;
    let mut all = if bytes.contains(&0) {
        binary(file, &bytes, length, geometry)?
    } else {
        ensure(length <= LONGEST_TEXT, "a Plot3D text may have at most 1 GiB; save it in binary")?;
        file.read_to_end(&mut bytes).or_input("cannot read it")?;
        text(&String::from_utf8_lossy(&bytes), geometry)?
    };
    all.resize(3, Coordinate::Uniform);
    Ok([0, 1, 2].map(|axis| if geometry.active()[axis] { all[axis].clone() } else { Coordinate::Uniform }))
}

/// The size of the array in points, if a header with these `sizes` suits the grid. A plane is repeated along z.
fn fitting_points(sizes: &[u64], geometry: &GridGeometry) -> Option<[usize; 3]> {
    let points = [0, 1, 2].map(|axis| sizes.get(axis).map_or(1, |&size| size as usize));
    (0..3).all(|axis| fits(geometry, axis, points[axis]) || (axis == 2 && points[axis] == 1)).then_some(points)
}

fn wrong_header(start: &[u64], geometry: &GridGeometry) -> Error {
    let points = &geometry.points[..geometry.dimensions];
    let found = match start {
        [] => "it does not start with a count of blocks or the sizes of one".into(),
        _ => format!("its header starts with {start:?}"),
    };
    Error::input(format!("{found}, but one block of grid.points = {points:?} is needed"))
}

/// The error for a blanked point. Plot3D marks with 0 the points inside a body or under another block, which would here
/// be filled with gas.
fn blanked(number: usize, [nx, ny, _]: [usize; 3]) -> Error {
    let index = [number % nx, number / nx % ny, number / nx / ny];
    let advice = "make the body a face of the grid";
    Error::input(format!("the point {index:?} is blanked, but a grid cannot have holes; {advice}"))
}

/// Refuses a binary file whose blanking, which begins at the byte `start`, marks a hole.
fn check_blanking(file: &File, start: u64, points: [usize; 3]) -> Result<()> {
    let (mut flags, mut flag) = (BufReader::new(file), [0; 4]);
    flags.seek(SeekFrom::Start(start)).or_input("cannot read it")?;
    for number in 0..points.iter().product() {
        flags.read_exact(&mut flag).or_input("cannot read it")?;
        if flag == [0; 4] {
            return Err(blanked(number, points));
        }
    }
    Ok(())
}

/// The count of blocks and the sizes, without the markers of the records that hold them.
fn without_markers(mut words: &[u64]) -> Vec<u64> {
    let mut values = Vec::new();
    while let [marker @ (4..), rest @ ..] = words
        && let Some((record, [end, rest @ ..])) = rest.split_at_checked(*marker as usize / 4)
        && end == marker
    {
        values.extend(record);
        words = rest;
    }
    if values.is_empty() { words.iter().take(4).copied().collect() } else { values }
}

fn binary(file: File, start: &[u8], length: u64, geometry: &GridGeometry) -> Result<Vec<Coordinate>> {
    let words = |big_endian: bool| -> Vec<u64> {
        let word = |bytes: &[u8; 4]| if big_endian { u32::from_be_bytes(*bytes) } else { u32::from_le_bytes(*bytes) };
        start.as_chunks().0.iter().map(|bytes| word(bytes).into()).collect()
    };
    let (file, mut is_header_known) = (Arc::new(file), false);
    // Each of four bits is one choice in the layout of the file.
    for choice in 0..16 {
        let [big_endian, has_markers, has_count, is_plane] = [0, 1, 2, 3].map(|bit| choice >> bit & 1 == 1);
        let (words, axes, marker) = (words(big_endian), 3 - u64::from(is_plane), u64::from(has_markers));
        let record = |values: &[u64]| {
            let marker = vec![4 * values.len() as u64; marker as usize];
            [&marker, values, &marker].concat()
        };
        let count = if has_count { record(&[1]) } else { Vec::new() };
        let first_size = count.len() + marker as usize;
        let Some(sizes) = words.get(first_size..first_size + axes as usize) else { continue };
        let header = [count, record(sizes)].concat();
        let Some(points) = fitting_points(sizes, geometry).filter(|_| words.starts_with(&header)) else { continue };
        is_header_known = true;
        let (volume, offset) = (sizes.iter().product::<u64>(), 4 * (header.len() as u64 + marker));
        for (bytes, blanking) in [(8, 0), (4, 0), (8, 4), (4, 4)] {
            let payload = volume * (axes * bytes + blanking);
            // A record too long for its marker is cut into several, which makes the file longer.
            if length != offset + payload + 4 * marker {
                continue;
            }
            let mut last = [0; 4];
            file.read_exact_at(&mut last, length - 4 - 4 * marker).or_input("cannot read it")?;
            // A file without z can have the same length. Its last four bytes are then part of a float, and no small
            // nonzero flag.
            let flag = if big_endian { i32::from_be_bytes(last) } else { i32::from_le_bytes(last) };
            if blanking > 0 && !(1..1 << 16).contains(&flag.unsigned_abs()) {
                continue;
            }
            if blanking > 0 {
                check_blanking(&file, offset + volume * axes * bytes, points)?;
            }
            let element = NumberFormat::float(bytes as usize, big_endian);
            let first = BinaryArray { file, offset, points, element, is_transposed: false, gap: 0 };
            let array =
                |number| Coordinate::File(BinaryArray { offset: offset + number * volume * bytes, ..first.clone() });
            return Ok((0..axes).map(array).collect());
        }
    }
    if is_header_known {
        return Err(Error::input(format!(
            "its {length} bytes are not those of such a block; it may be truncated, or have its coordinates in \
             several records, as Fortran writes more than 2 GiB"
        )));
    }
    Err(wrong_header(&without_markers(&words(start[0] == 0)), geometry))
}

fn text(text: &str, geometry: &GridGeometry) -> Result<Vec<Coordinate>> {
    // A header, and the coordinates and blanking of a grid that repeats its first points.
    let most = 4 + 4 * geometry.points.iter().map(|points| points + 1).product::<usize>();
    let (mut numbers, mut is_cut) = (Vec::new(), false);
    'lines: for (number, line) in (1..).zip(lines(text)) {
        for word in line.split(|c: char| c.is_whitespace() || c == ',').filter(|word| !word.is_empty()) {
            // Fortran writes `3*0.0` for three zeros.
            let (times, value) =
                word.split_once('*').map_or((Some(1), word), |(times, value)| (times.parse().ok(), value));
            let malformed = || Error::input(format!("line {number}: `{word:.40}` is not a number"));
            let (times, value) = times.zip(real(value)).ok_or_else(malformed)?;
            is_cut = times > most - numbers.len();
            if is_cut {
                break 'lines;
            }
            let no_room =
                |_| Error::new(Cause::OutOfMemory, format!("there is no memory for `{word:.40}`; save it in binary"));
            numbers.try_reserve(times).map_err(|error| no_room(error).at(format_args!("line {number}")))?;
            numbers.resize(numbers.len() + times, value);
        }
    }
    let start: Vec<_> =
        numbers.iter().take(4).take_while(|number| number.fract() == 0.0).map(|&number| number as u64).collect();
    let mut needed = None;
    for (skipped, axes) in [(1, 3), (0, 3), (1, 2), (0, 2)] {
        let sizes = start.get(skipped..skipped + axes).filter(|_| skipped == 0 || start[0] == 1);
        let Some([nx, ny, nz]) = sizes.and_then(|sizes| fitting_points(sizes, geometry)) else { continue };
        let (values, volume) = (&numbers[skipped + axes..], nx * ny * nz);
        needed.get_or_insert((values.len(), axes * volume));
        if !is_cut && [axes, axes + 1].iter().any(|arrays| values.len() == arrays * volume) {
            // If the last array is all zeros, it is the z of a plane and not a set of blanking flags.
            let flags = &values[axes * volume..];
            let has_flags = flags.iter().any(|&flag| flag != 0.0);
            if let Some(hole) = flags.iter().position(|&flag| has_flags && flag == 0.0) {
                return Err(blanked(hole, [nx, ny, nz]));
            }
            let array = |part: &[f64]| Array3::from_shape_vec([nz, ny, nx], part.to_vec()).expect("it has that size");
            return Ok(values.chunks(volume).take(axes).map(|part| Coordinate::Memory(array(part).into())).collect());
        }
    }
    let Some((found, needed)) = needed else { return Err(wrong_header(&start, geometry)) };
    let more = if is_cut { " or more" } else { "" };
    Err(Error::input(format!("it has {found}{more} coordinates in place of {needed}")))
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    fn read(given: &str) -> Result<Vec<f64>> {
        let geometry = GridGeometry::unit(2, [3, 2, 1]);
        Ok(text(given, &geometry)?[1].values(1, &geometry, &geometry.region())?.into_iter().collect())
    }

    #[test]
    fn a_text_reads_the_same_however_it_was_saved() {
        for given in [
            "3 2\n0 1 2 0 1 2\n0 0 0 1.5 1.5 1.5",
            "\u{feff} 1\r\n\r\n3,\t2, 1\r\n0 1 2 0 1 2 3*0.0 3*1.5D0\r\n6*0\r\n",
            "1\r3 2\r0 1 2 0 1 2 0 0 0 .15e1 15E-1 +1.5 6*1",
        ] {
            assert_eq!(read(given).unwrap(), [0.0, 0.0, 0.0, 1.5, 1.5, 1.5], "{given:?}");
        }
    }

    #[test]
    fn another_grid_is_refused_with_its_sizes() {
        let swapped = [4, 1, 4, 8, 5, 7, 8, 560, 0];
        for (words, header) in [(&swapped[..], "[1, 5, 7]"), (&[4, 2, 4, 16, 7, 5, 7, 5, 16], "[2, 7, 5, 7, 5]")] {
            let start: Vec<_> = words.iter().flat_map(|&word| u32::to_be_bytes(word)).collect();
            let found = binary(tempfile::tempfile().unwrap(), &start, 596, &GridGeometry::unit(2, [7, 5, 1]));
            assert!(found.unwrap_err().to_string().contains(header));
        }
    }

    proptest! {
        #![proptest_config(crate::testing::repeatable())]

        #[test]
        fn any_text_gives_a_whole_grid_or_an_error(given in "(1 )?(3 2 )?([0-9]{1,12}\\*)?[-0-3.*d, \n]{0,40}") {
            prop_assert!(read(&given).ok().is_none_or(|values| values.len() == 6));
        }

        #[test]
        fn any_bytes_give_an_error(start in prop::collection::vec(prop::sample::select(vec![0u8, 0, 0, 1, 2, 3, 4, 8]), 1..64)) {
            let empty = tempfile::tempfile().unwrap();
            prop_assert!(binary(empty, &start, start.len() as u64, &GridGeometry::unit(2, [3, 2, 1])).is_err());
        }
    }
}
