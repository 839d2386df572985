//! Formats this rank's share of a file or a frame, in which the rows of the ranks follow each other in order.

use super::format::in_c_locale;
use super::share::{SharedFile, TextShare};
use crate::device::host::ThreadTeam;
use crate::domain::Machine;
use crate::error::{Context, Result};
use crate::output::FileRecord;
use crate::output::atomic_write::{cannot_write, draft_of};
use std::fs::File;
use std::io::{self, Seek, SeekFrom, Write};
use std::ops::Range;
use std::path::Path;

/// The rows that a thread formats at a time.
const ROWS_PER_PIECE: usize = 2048;
const PIECES_PER_THREAD: usize = 16;

/// Every rank calls the methods in the same order. They call no MPI of their own, so any thread can format a frame.
pub struct OrderedWriter<'a> {
    team: &'a ThreadTeam,
    rank: usize,
    text: TextShare,
    /// Takes the text so far, on all ranks together. It bounds the memory that a whole file needs.
    flush: Option<&'a mut dyn FnMut(TextShare)>,
    /// The only rank of a job can flush in the middle of its rows.
    is_alone: bool,
}

impl<'a> OrderedWriter<'a> {
    /// The share of this `rank` in all that `add` writes.
    pub fn format(team: &'a ThreadTeam, rank: usize, add: impl FnOnce(&mut Self)) -> TextShare {
        let mut writer = Self { team, rank, text: TextShare::default(), flush: None, is_alone: false };
        add(&mut writer);
        writer.text
    }

    /// Adds bytes that are the same on all ranks, such as a header. They are written once.
    pub fn put(&mut self, bytes: impl AsRef<[u8]>) {
        if self.rank == 0 {
            self.text.push(bytes.as_ref().to_vec());
        }
    }

    /// Adds `count` rows of this rank, after the rows of the lower ranks. `row` appends one row's text.
    pub fn rows(&mut self, count: usize, row: impl Fn(usize, &mut Vec<u8>) + Sync) {
        let format = |rows: &Range<usize>| {
            let mut bytes = Vec::new();
            in_c_locale(|| rows.clone().for_each(|number| row(number, &mut bytes)));
            bytes.shrink_to_fit();
            bytes
        };
        self.add_pieces(count, &format);
    }

    fn add_pieces(&mut self, count: usize, format: &(dyn Fn(&Range<usize>) -> Vec<u8> + Sync)) {
        let pieces: Vec<_> =
            (0..count).step_by(ROWS_PER_PIECE).map(|first| first..count.min(first + ROWS_PER_PIECE)).collect();
        for batch in pieces.chunks(PIECES_PER_THREAD * self.team.threads()) {
            self.team.map(batch, format).into_iter().for_each(|bytes| self.text.push(bytes));
            if self.is_alone {
                self.flush();
            }
        }
        self.text.end_section();
        self.flush();
    }

    fn flush(&mut self) {
        if let Some(flush) = &mut self.flush {
            flush(std::mem::take(&mut self.text));
        }
    }
}

/// Sends all that `add` writes to rank 0's `stream`, one rank's part at a time. Every rank calls this.
pub fn to_stream(machine: &Machine, stream: &mut dyn Write, add: impl FnOnce(&mut OrderedWriter)) -> io::Result<()> {
    let Machine { comm, team, .. } = machine;
    let text = OrderedWriter::format(team, comm.rank(), add).place(comm);
    text.write_through_root(comm, (comm.rank() == 0).then_some(stream))
}

/// Makes a file that appears with all that `add` writes, or not at all. Every rank calls this.
pub fn whole_file(machine: &Machine, record: &FileRecord, path: &Path, add: &dyn Fn(&mut OrderedWriter)) -> Result<()> {
    let (Machine { comm, team, .. }, draft, failure) = (machine, &draft_of(path), &cannot_write(path));
    let mut on_root = comm.agree((comm.rank() == 0).then(|| File::create(draft)).transpose().or_input(failure))?;
    let (mut shared, mut length, mut written) = (SharedFile::default(), 0, Ok(()));
    let flush = &mut |text: TextShare| {
        let text = text.place(comm);
        let (start, bytes) = (length, text.total_bytes());
        length += bytes;
        let result = match shared.for_text(machine, on_root.as_ref(), draft, &text) {
            Some(file) => comm.while_writing(|| text.write_at(&file, start)),
            None => {
                let moved = on_root.iter_mut().try_for_each(|file| file.seek(SeekFrom::Start(start)).map(drop));
                moved.and(text.write_through_root(comm, on_root.as_mut().map(|file| file as _)))
            }
        };
        written = written.clone().and(result.or_system(failure));
    };
    let (rank, is_alone) = (comm.rank(), comm.size() == 1);
    let mut writer = OrderedWriter { team, rank, text: TextShare::default(), flush: Some(flush), is_alone };
    add(&mut writer);
    writer.flush();
    let sync = || shared.sync(comm, length, on_root.as_ref()).or_system(failure);
    let written = comm.agree(written.and_then(|()| sync()));
    comm.on_root(|| record.publish(path, written))
}
