//! An index of a text file, by which a rank or a thread can start to read in its middle and still know the line.
//!
//! The file is cut into *pieces* of whole lines. The ranks share the counting of each piece's lines and *rows*, which
//! are the lines that have more than a comment. Rows are numbered from 0 through the whole file.

use crate::comm::Communicator;
use crate::device::host::ThreadTeam;
use crate::error::{Context, Result};
use crate::input::atom_files::lines::LineReader;
use crate::input::text::LONGEST_LINE;
use bytemuck::{Pod, Zeroable};
use std::fs::File;
use std::io::{self, Read};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::Arc;

const BUFFER_BYTES: usize = 1 << 18;
/// A thread takes about this many pieces between two reports of progress.
const PIECES_PER_THREAD: usize = 8;

/// A number of bytes, and of the lines and rows in them.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
struct TextExtent {
    bytes: u64,
    lines: u64,
    rows: u64,
}

/// Moves to the next line that is a row, if there is one. Formats differ in what they take for a comment.
pub type NextRow = fn(&mut LineReader) -> Result<bool>;

pub struct PieceIndex {
    next_row: NextRow,
    file: Arc<File>,
    name: String,
    length: u64,
    /// All that comes before each piece.
    starts: Vec<TextExtent>,
}

/// Reads a range of a file's bytes. Several threads can each have one for the same open file.
struct FileRange(Arc<File>, Range<u64>);

impl Read for FileRange {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let Self(file, range) = self;
        let wanted = (range.end - range.start).min(buffer.len() as u64) as usize;
        file.read_at(&mut buffer[..wanted], range.start).inspect(|&count| range.start += count as u64)
    }
}

/// Applies `transform` to this rank's even share of the `pieces` on all threads, and hands the results to `keep` in
/// order, until that returns false. Only a few results per thread exist at a time.
pub fn share_pieces<T: Send + Sync>(
    comm: &Communicator,
    team: &ThreadTeam,
    pieces: Range<usize>,
    transform: impl Fn(usize) -> T + Sync,
    mut keep: impl FnMut(T) -> bool,
) {
    let first_of = |rank: usize| pieces.start + (pieces.len() * rank).div_ceil(comm.size());
    let own = Vec::from_iter(first_of(comm.rank())..first_of(comm.rank() + 1));
    for batch in own.chunks(PIECES_PER_THREAD * team.threads()) {
        if !team.map(batch, |&piece| transform(piece)).into_iter().all(&mut keep) {
            return;
        }
        comm.note_progress();
    }
}

impl PieceIndex {
    /// Indexes a file in pieces of about `piece_bytes`. There is no index of a pipe, nor of a file that has different
    /// lengths on different ranks. Every rank calls this.
    pub fn new(
        comm: &Communicator,
        team: &ThreadTeam,
        path: &Path,
        piece_bytes: u64,
        next_row: NextRow,
    ) -> Result<Option<Self>> {
        let lengths = comm.concatenated(&[path.metadata().ok().filter(|found| found.is_file()).map_or(0, |f| f.len())]);
        if lengths.iter().any(|&length| length == 0 || length != lengths[0]) {
            return Ok(None);
        }
        let (name, length) = (path.display().to_string(), lengths[0]);
        let failure = &format!("cannot read {name}");
        let file = Arc::new(comm.agree(File::open(path).or_input(failure))?);
        let (mut index, mut extents) = (Self { next_row, file, name, length, starts: Vec::new() }, Vec::new());
        let measure = |piece: usize| {
            let [start, end] = [piece, piece + 1].map(|piece| index.line_start_after(piece as u64 * piece_bytes));
            Ok(index.measure(start?..end?))
        };
        share_pieces(comm, team, 0..length.div_ceil(piece_bytes) as usize, measure, |extent| {
            extents.push(extent);
            true
        });
        let extents = comm.agree(extents.into_iter().collect::<io::Result<Vec<_>>>().or_input(failure))?;
        let mut sum = TextExtent::default();
        for TextExtent { bytes, lines, rows } in comm.concatenated(&extents) {
            index.starts.push(sum);
            sum = TextExtent { bytes: sum.bytes + bytes, lines: sum.lines + lines, rows: sum.rows + rows };
        }
        Ok(Some(index))
    }

    /// Where the line after the one at this `offset` starts. A line that is too long anyway may be cut.
    fn line_start_after(&self, offset: u64) -> io::Result<u64> {
        if offset == 0 || offset >= self.length {
            return Ok(offset.min(self.length));
        }
        let end = self.length.min(offset + LONGEST_LINE as u64 + 2);
        let mut bytes = io::BufReader::with_capacity(512, FileRange(self.file.clone(), offset..self.length)).bytes();
        for next in offset + 1..end {
            match bytes.next().transpose()? {
                Some(b'\n') => return Ok(next),
                Some(b'\r') => return Ok(next + u64::from(bytes.next().transpose()? == Some(b'\n'))),
                _ => {}
            }
        }
        Ok(end)
    }

    fn measure(&self, bytes: Range<u64>) -> TextExtent {
        let (mut lines, mut rows) = (self.reader(bytes.clone(), 0), 0);
        // A line that cannot be read counts as the piece's last row. Whoever comes to parse that row reports it.
        let has_bad_line = loop {
            match (self.next_row)(&mut lines) {
                Ok(true) => rows += 1,
                ended => break ended.is_err(),
            }
        };
        TextExtent { bytes: bytes.end - bytes.start, lines: lines.number as u64, rows: rows + u64::from(has_bad_line) }
    }

    fn reader(&self, bytes: Range<u64>, lines_before: u64) -> LineReader {
        let capacity = (bytes.end - bytes.start).clamp(1, BUFFER_BYTES as u64) as usize;
        let mut lines = LineReader::buffered(&self.name, capacity, Box::new(FileRange(self.file.clone(), bytes)));
        lines.number = lines_before as usize;
        lines
    }

    /// A reader of one `piece`.
    pub fn lines_of(&self, piece: usize) -> LineReader {
        let (start, end) = (self.starts[piece], self.starts.get(piece + 1).map_or(self.length, |next| next.bytes));
        self.reader(start.bytes..end, start.lines)
    }

    /// The rows of a `piece`. The last piece also has all rows that the file lacks.
    pub fn rows_of(&self, piece: usize) -> Range<u64> {
        self.starts[piece].rows..self.starts.get(piece + 1).map_or(u64::MAX, |next| next.rows)
    }

    pub fn piece_with(&self, row: u64) -> usize {
        self.starts.partition_point(|start| start.rows <= row) - 1
    }

    /// The number of rows up to and including the `line` with this number, which counts from 1.
    pub fn rows_through(&self, line: usize) -> Result<u64> {
        let piece = self.starts.partition_point(|start| start.lines < line as u64) - 1;
        let (mut lines, mut rows) = (self.lines_of(piece), self.starts[piece].rows);
        while lines.number < line && (self.next_row)(&mut lines)? {
            rows += 1;
        }
        Ok(rows)
    }

    /// Moves `lines` on by `count` rows, or to their end.
    pub fn skip_rows(&self, lines: &mut LineReader, mut count: u64) -> Result<()> {
        while count > 0 && (self.next_row)(lines)? {
            count -= 1;
        }
        Ok(())
    }

    /// A reader of the rest of the file, whose current line is this `row`.
    pub fn lines_from(&self, row: u64) -> Result<LineReader> {
        let start = self.starts[self.piece_with(row)];
        let mut lines = self.reader(start.bytes..self.length, start.lines);
        self.skip_rows(&mut lines, row + 1 - start.rows).map(|()| lines)
    }
}
