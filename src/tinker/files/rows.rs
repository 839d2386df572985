//! Reads a file with a row for each atom, of which each rank parses only its own.

use super::text::LineReader;
use crate::comm::{Communicator, chunk_bytes};
use crate::device::host::ThreadTeam;
use crate::error::{Error, Result};
use crate::forcefield::amoeba::{AtomIndex, AtomShare};
use crate::input::atom_files::pieces::{NextRow, PieceIndex};
use std::path::Path;

/// A reader of the *rows* of a file, which are its lines without the blank ones and the comments.
pub struct SharedRows {
    pub comm: Communicator,
    pub lines: LineReader,
    next_row: NextRow,
    /// Without an index, as of a pipe, a rank goes through the lines of the others too.
    index: Option<PieceIndex>,
    /// The rows that have been passed.
    passed: u64,
    /// Whether the current line is a row that has been put back.
    is_held: bool,
}

impl SharedRows {
    /// Every rank calls this.
    pub fn open(comm: &Communicator, path: &Path, next_row: NextRow) -> Result<Self> {
        let mut rows = Self::new(comm, comm.agree(LineReader::open(path))?, next_row);
        if comm.size() > 1 {
            let team = comm.agree(ThreadTeam::new(1))?;
            rows.index = PieceIndex::new(comm, &team, path, chunk_bytes() as u64 / 8, next_row)?;
        }
        Ok(rows)
    }

    pub fn new(comm: &Communicator, lines: LineReader, next_row: NextRow) -> Self {
        Self { comm: comm.clone(), lines, next_row, index: None, passed: 0, is_held: false }
    }

    /// Goes to the next row, and returns whether there is one.
    pub fn advance(&mut self) -> Result<bool> {
        self.passed += 1;
        if std::mem::take(&mut self.is_held) { Ok(true) } else { (self.next_row)(&mut self.lines) }
    }

    /// Makes the current row the next one too.
    pub fn put_back(&mut self) {
        (self.passed, self.is_held) = (self.passed - 1, true);
    }

    fn skip(&mut self, rows: u64) -> Result<()> {
        let end = self.passed + rows;
        if let Some(index) = self.index.as_ref().filter(|_| rows > 0) {
            (self.lines, self.passed, self.is_held) = (index.lines_from(end - 1)?, end, false);
        }
        while self.passed < end && self.advance()? {}
        Ok(())
    }

    /// Lets every rank `read` on. If any fails, all get the error of the lowest such rank, with its file and line.
    pub fn on_all_ranks<T>(&mut self, read: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let result = read(self).map_err(|error| self.lines.locate(error));
        self.comm.first_mistake(result)
    }

    /// Passes the rows of all atoms, and hands `parse` those of this rank's `share`. `ends_after` gives the error for a
    /// file that has only so many. Every rank calls this.
    pub fn read_atoms(
        &mut self,
        share: &AtomShare,
        mut parse: impl FnMut(&LineReader) -> Result<()>,
        ends_after: impl Fn(AtomIndex) -> Error,
    ) -> Result<()> {
        let own = share.atoms();
        self.on_all_ranks(|rows| {
            rows.skip(own.start.into())?;
            own.clone().try_for_each(|atom| if rows.advance()? { parse(&rows.lines) } else { Err(ends_after(atom)) })
        })?;
        self.on_all_ranks(|rows| rows.skip(share.total as u64 - u64::from(own.end)))
    }
}
