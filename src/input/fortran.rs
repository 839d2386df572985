//! Fortran's unformatted sequential files, in little-endian order, as DCD trajectories and OpenCFD-SCU's files have them.
//! Each record stands between two markers, which hold its length in bytes as an int32.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;

/// The size of one marker, in bytes.
pub const MARKER: u64 = 4;
/// The size of a record's two markers, which is also the gap between the contents of two records.
pub const MARKERS: u64 = 2 * MARKER;

/// A marker, or any other default integer.
pub fn integer(value: u64) -> io::Result<[u8; 4]> {
    let too_large = |_| io::Error::other(format!("the format cannot count to {value}"));
    i32::try_from(value).map(i32::to_le_bytes).map_err(too_large)
}

/// A whole record, for `content` of less than 2 GiB.
pub fn record(content: &[u8]) -> Vec<u8> {
    let marker = integer(content.len() as u64).expect("the record is short");
    [&marker, content, &marker].concat()
}

pub fn bytes_at<const N: usize>(file: &File, offset: u64) -> io::Result<[u8; N]> {
    let mut bytes = [0; N];
    file.read_exact_at(&mut bytes, offset).map(|()| bytes)
}

/// Reads a marker, or another integer that cannot be negative.
pub fn integer_at(file: &File, offset: u64) -> io::Result<u64> {
    bytes_at(file, offset).map(|bytes| u32::from_le_bytes(bytes).into())
}
