//! `traces.npy`, a NumPy array of records that grows by one for each sample, and the positions of its receivers.
//!
//! The header has a fixed length, and counts a record only once that is written. So a reader always finds a whole file.

use super::atomic_write::{cannot_write, write_draft};
use super::record::{FileLayout, GrowingFile};
use super::{FileRecord, Folder, names};
use crate::error::{Context, Result};
use crate::grid::ReceiverSample;
use std::fs::{self, File, OpenOptions};
use std::io::{self, BufReader, Read, Write};
use std::num::NonZeroU32;
use std::os::unix::fs::FileExt;
use std::path::Path;

/// The header is longer than NumPy would make it, which tells our files from others.
const HEADER_BYTES: usize = 320;
/// Version 1.0 of the format, and the length of the rest of the header.
const MAGIC: [u8; 10] = {
    let [low, high] = (HEADER_BYTES as u16 - 10).to_le_bytes();
    [0x93, b'N', b'U', b'M', b'P', b'Y', 1, 0, low, high]
};

fn npy_header(types: &str, shape: &str) -> Vec<u8> {
    let text = format!("{{'descr': {types}, 'fortran_order': False, 'shape': ({shape})}}");
    [&MAGIC, format!("{text:0$}\n", HEADER_BYTES - MAGIC.len() - 1).as_bytes()].concat()
}

fn read_header(path: &Path) -> Option<String> {
    let mut bytes = [0; HEADER_BYTES];
    path.is_file().then(|| File::open(path).ok()?.read_exact(&mut bytes).ok())??;
    String::from_utf8(bytes.strip_prefix(&MAGIC)?.to_vec()).ok()
}

pub(super) fn is_ours(path: &Path) -> bool {
    read_header(path).is_some()
}

/// An open `traces.npy`, which only rank 0 holds.
pub struct Traces {
    file: File,
    /// A file that is only read has no writer.
    writer: Option<GrowingFile>,
    pub receivers: usize,
    pub samples: u64,
    /// The step after the last sample that earlier jobs have left.
    next_step: u64,
}

impl Traces {
    /// The size of one sample, with its step and its time.
    pub fn sample_bytes(receivers: usize) -> u64 {
        8 * (2 + receivers as u64)
    }

    /// Continues or starts the traces of the receivers at these `positions`. Those of other receivers are moved aside.
    pub fn open(folder: &Folder, positions: &[[f64; 3]], dimensions: usize) -> Result<Self> {
        let [path, positions_file] = [names::TRACES, names::TRACE_POSITIONS].map(|name| folder.path.join(name));
        let mut wanted = npy_header("'<f8'", &format!("{}, {dimensions}", positions.len()));
        let coordinates = positions.iter().flat_map(|position| &position[..dimensions]);
        wanted.extend(coordinates.flat_map(|coordinate| coordinate.to_le_bytes()));
        if fs::read(&positions_file).ok().as_ref() != Some(&wanted) {
            if path.exists() {
                folder.record.set_aside(&path)?;
                let moved = folder.record.set_aside(&positions_file)?;
                tracing::warn!("the receivers have changed, so their earlier traces are in {}", moved.display());
            }
            folder.record.write(&positions_file, &wanted)?;
        }
        if !path.exists() {
            let written = write_draft(&path, &mut |draft| draft.write_all(&Self::header(positions.len(), 0)));
            let layout = FileLayout { header_bytes: HEADER_BYTES as u64, known: Vec::new() };
            folder.record.publish_laid_out(&path, written.map(|()| layout))?;
        }
        Self::cut_back(&folder.record, &path, u64::MAX, false)
    }

    fn header(receivers: usize, samples: u64) -> Vec<u8> {
        npy_header(&format!("[('step', '<i8'), ('time', '<f8'), ('u', '<f8', ({receivers},))]"), &format!("{samples},"))
    }

    fn open_file(path: &Path, options: &OpenOptions) -> io::Result<Self> {
        let receivers = |text: String| text.split_once("'<f8', (")?.1.split_once(',')?.0.parse::<NonZeroU32>().ok();
        let receivers = read_header(path).and_then(receivers).ok_or(io::ErrorKind::InvalidData)?.get() as usize;
        let file = options.open(path)?;
        let samples = (file.metadata()?.len() - HEADER_BYTES as u64) / Self::sample_bytes(receivers);
        Ok(Self { file, writer: None, receivers, samples, next_step: 0 })
    }

    pub fn open_read_only(path: &Path) -> io::Result<Self> {
        Self::open_file(path, File::options().read(true))
    }

    /// The time and the receivers' values of the sample with this `number`.
    pub fn sample(&self, number: u64) -> io::Result<(f64, Vec<f64>)> {
        let mut words = vec![[0; 8]; 2 + self.receivers];
        self.file.read_exact_at(words.as_flattened_mut(), self.offset_of(number))?;
        Ok((f64::from_le_bytes(words[1]), words[2..].iter().copied().map(f64::from_le_bytes).collect()))
    }

    /// Removes the samples after step `last`, and one that was only half written. With `must_keep` they go to `previous-N`.
    pub(super) fn cut_back(record: &FileRecord, path: &Path, last: u64, must_keep: bool) -> Result<Self> {
        let count = || {
            let mut traces = Self::open_file(path, File::options().read(true).write(true))?;
            (traces.samples, traces.next_step) = traces.count_samples(last)?;
            traces.write_header().map(|()| traces)
        };
        let traces = count().or_system(cannot_write(path))?;
        record.cut(path, traces.offset_of(traces.samples), must_keep)?;
        Ok(Self { writer: Some(record.extend(path, HEADER_BYTES as u64)?), ..traces })
    }

    fn offset_of(&self, sample: u64) -> u64 {
        HEADER_BYTES as u64 + sample * Self::sample_bytes(self.receivers)
    }

    fn write_header(&self) -> io::Result<()> {
        self.file.write_all_at(&Self::header(self.receivers, self.samples), 0)
    }

    /// Adds `samples` to the file, but for those that an earlier job has left there.
    pub fn append(&mut self, samples: &[ReceiverSample]) -> Result<()> {
        let mut bytes = Vec::new();
        for ReceiverSample { step, time, values } in samples.iter().filter(|sample| sample.step >= self.next_step) {
            bytes.extend(step.to_le_bytes());
            bytes.extend([time].into_iter().chain(values).flat_map(|value| value.to_le_bytes()));
        }
        let writer = self.writer.as_mut().expect("the traces are open for writing");
        let failure = cannot_write(&writer.path);
        writer.write_all(&bytes).or_system(&failure)?;
        self.samples += bytes.len() as u64 / Self::sample_bytes(self.receivers);
        self.write_header().or_system(failure)
    }

    /// Counts the whole samples up to step `last`, and gives the step after theirs. Steps must rise, since a machine
    /// that crashes can leave zeros in place of what it had not stored.
    fn count_samples(&self, last: u64) -> io::Result<(u64, u64)> {
        let (mut reader, mut step, mut next_step) = (BufReader::new(&self.file), [0; 8], 0);
        reader.seek_relative(HEADER_BYTES as i64)?;
        for sample in 0..self.samples {
            reader.read_exact(&mut step)?;
            reader.seek_relative(Self::sample_bytes(self.receivers) as i64 - 8)?;
            if !(next_step..=last).contains(&u64::from_le_bytes(step)) {
                return Ok((sample, next_step));
            }
            next_step = u64::from_le_bytes(step).saturating_add(1);
        }
        Ok((self.samples, next_step))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_that_ends_anywhere_after_the_kept_samples_is_cut_back_to_them() {
        let (folder, record) = FileRecord::for_test();
        let file = folder.path().join(names::TRACES);
        let up_to = |last: u64| {
            fs::write(&file, Traces::header(2, 0)).unwrap();
            let samples = (0..=last).step_by(5).map(|step| ReceiverSample { step, time: 0.5, values: vec![1.0, 2.0] });
            Traces::cut_back(&record, &file, 0, false).unwrap().append(&samples.collect::<Vec<_>>()).unwrap();
            fs::read(&file).unwrap()
        };
        let (kept, longer) = (up_to(12), up_to(22));
        for (length, zeros) in (kept.len()..=longer.len()).flat_map(|length| [(length, 0), (length, 70)]) {
            fs::write(&file, [&longer[..length], &vec![0; zeros]].concat()).unwrap();
            Traces::cut_back(&record, &file, 12, false).unwrap();
            assert_eq!(fs::read(&file).unwrap(), kept);
        }
    }
}
