//! Writes small frames, which may come thousands to the second: each is put together in memory and written in one call.
//!
//! HDF5 takes longer to lay a file out than the system takes to write it, so it lays out only a series' first file.
//! That file is the template for the others, which differ only in their arrays, checksums, step, time and dt.

use super::FrameFormat;
use super::atomic_write::{cannot_write, draft_of};
use super::draft::converted;
use super::snapshot::checksum_placeholder;
use crate::domain::Clock;
use crate::error::{Context, Result};
use crate::math::Precision;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;

/// The bytes of a whole file, and the offsets at which one frame differs from another.
pub struct FileTemplate {
    bytes: Vec<u8>,
    /// The offset of each array.
    offsets: Vec<u64>,
    /// The offsets of the step, the time and dt, if the format has them.
    clock: Option<[usize; 3]>,
    /// The offset of each array's checksum, if the format has them.
    checksums: Vec<usize>,
    precision: Precision,
}

/// Bit patterns for the step, the time and dt, which are searched for in the template. No real value has them.
const PLACEHOLDERS: [u64; 3] = [0xfff4_9e37_79b9_7f4a, 0xffe4_7c15_f39c_c060, 0xffe1_5ced_c834_1082];

impl FileTemplate {
    /// Lays a file out as the draft of `path`, and reads it back. The first frame then overwrites that draft.
    pub fn new(frames: &FrameFormat, path: &Path) -> Result<Self> {
        let (draft, failure) = (draft_of(path), cannot_write(path));
        let [step, time, dt] = PLACEHOLDERS;
        let clock = Clock { step, time: f64::from_bits(time), dt: f64::from_bits(dt) };
        let offsets = frames.lay_out(&draft, clock).or_system(&failure)?;
        let bytes = fs::read(&draft).or_system(&failure)?;
        let find = |bits: u64| bytes.windows(8).position(|word| word == bits.to_ne_bytes()).expect("it was written");
        let clock = frames.is_hdf5().then(|| PLACEHOLDERS.map(find));
        let checksums = (0..offsets.len()).filter(|_| frames.is_hdf5()).map(checksum_placeholder).map(find).collect();
        Ok(Self { bytes, offsets, clock, checksums, precision: frames.precision })
    }

    /// Writes the draft of `path`, with `arrays` that have the precision `given`.
    pub fn write(&mut self, path: &Path, clock: Clock, arrays: &[Vec<u8>], given: Precision) -> io::Result<File> {
        let clock_bits = [clock.step, clock.time.to_bits(), clock.dt.to_bits()];
        for (position, bits) in self.clock.into_iter().flatten().zip(clock_bits) {
            self.bytes[position..][..8].copy_from_slice(&bits.to_ne_bytes());
        }
        for (number, (&offset, array)) in self.offsets.iter().zip(arrays).enumerate() {
            let array = converted(array, given, self.precision);
            self.bytes[offset as usize..][..array.len()].copy_from_slice(&array);
            if let Some(&position) = self.checksums.get(number) {
                self.bytes[position..][..8].copy_from_slice(&u64::from(crc32fast::hash(&array)).to_ne_bytes());
            }
        }
        let mut file = File::create(draft_of(path))?;
        file.write_all(&self.bytes).map(|()| file)
    }
}
