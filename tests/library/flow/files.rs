//! The files that flows read and write, as the tests make and open them.

use slabwise::ndarray::ArrayD;
use std::path::Path;

/// A Fortran record.
pub fn record(bytes: &[u8]) -> Vec<u8> {
    let count = (bytes.len() as u32).to_le_bytes();
    [&count, bytes, &count].concat()
}

/// Arrays as OpenCFD-SCU stores them, in planes of so many `points`.
pub fn planes(values: &[f64], points: usize) -> Vec<u8> {
    values.chunks(points).flat_map(|plane| record(bytemuck::cast_slice(plane))).collect()
}

pub fn state(step: i32, time: f64, values: &[f64], points: usize) -> Vec<u8> {
    [record(&[&step.to_le_bytes()[..], &time.to_le_bytes()].concat()), planes(values, points)].concat()
}

/// The step, the time and the values of such a state, which must be whole.
pub fn read_state(path: &Path, points: usize) -> (i32, f64, Vec<f64>) {
    let bytes = std::fs::read(path).unwrap();
    let records = bytes[20..].chunks(8 * points + 8).flat_map(|own| own[4..own.len() - 4].chunks(8));
    let values: Vec<f64> = records.map(bytemuck::pod_read_unaligned).collect();
    let (step, time) = (bytemuck::pod_read_unaligned(&bytes[4..8]), bytemuck::pod_read_unaligned(&bytes[8..16]));
    assert!(state(step, time, &values, points) == bytes, "the records of {} are not whole", path.display());
    (step, time, values)
}

pub fn npy(shape: &[usize], values: &[f64]) -> Vec<u8> {
    let shape: String = shape.iter().map(|length| format!("{length},")).collect();
    let header = format!("{:117}\n", format!("{{'descr': '<f8', 'fortran_order': False, 'shape': ({shape}), }}"));
    [b"\x93NUMPY\x01\x00\x76\x00", header.as_bytes(), bytemuck::cast_slice(values)].concat()
}

/// A dataset of the last HDF5 file in a `folder`.
pub fn last(folder: &Path, name: &str) -> ArrayD<f64> {
    let files = std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let path = files.filter(|path| path.extension().unwrap() == "h5").max().unwrap();
    let file = hdf5_metno::File::with_options().with_fapl(|access| access.file_locking(false)).open(path).unwrap();
    file.dataset(name).unwrap().read_dyn().unwrap()
}

pub fn farthest<'a>(first: impl IntoIterator<Item = &'a f64>, second: impl IntoIterator<Item = &'a f64>) -> f64 {
    first.into_iter().zip(second).map(|(own, other)| (own - other).abs()).max_by(f64::total_cmp).unwrap()
}
