//! Shares the long sections of a data file among ranks and threads, and finds the first mistake that any of them meets.

use super::atoms::{AtomReference, ParsedRows};
use super::sections::{DataFileReader, Section};
use crate::comm::{Communicator, ReduceOperation};
use crate::device::host::ThreadTeam;
use crate::error::{Error, Result};
use crate::input::atom_files::lines::LineReader;
use crate::input::atom_files::pieces::{PieceIndex, share_pieces};
use crate::particles::{HostAtoms, TypeFamily};
use std::ops::Range;
use std::sync::Mutex;

/// An error that names its file and line. Of several, the one with the least `order` is reported.
struct Mistake {
    /// The line, and the column of an atom that does not exist. That comes before any other mistake of its line, since
    /// the columns after a malformed one are never read.
    order: [u64; 2],
    error: Error,
}

impl Mistake {
    fn at(lines: &LineReader, error: Error) -> Self {
        Self { order: [lines.number as u64, u64::MAX], error: lines.locate(error) }
    }
}

/// Every rank calls the methods.
pub struct SharedReading<'a> {
    pub comm: &'a Communicator,
    pub team: &'a ThreadTeam,
    /// A pipe has no index, and one thread needs none. Each rank then goes through all lines, and parses its share.
    pub index: Option<PieceIndex>,
    /// The ids of the atoms of all ranks, if they have no gaps. A row that names one of them needs no other check.
    pub gapless_ids: Range<u64>,
}

/// Gives every rank the first of the `mistakes` of all ranks.
fn first_of(comm: &Communicator, mistakes: impl IntoIterator<Item = Mistake>) -> Result<()> {
    let own = mistakes.into_iter().min_by_key(|mistake| mistake.order);
    let all = comm.all_gather(own.map(|Mistake { order, error }| (order, error.into_details())));
    all.into_iter()
        .flatten()
        .min_by_key(|&(order, _)| order)
        .map_or(Ok(()), |(_, error)| Err(Error::from_details(error)))
}

/// If the `result` of any rank is an error, gives all ranks the one whose current line comes first in the file.
pub fn agree<T>(comm: &Communicator, result: Result<T>, lines: &LineReader) -> Result<T> {
    first_of(comm, result.as_ref().err().map(|error| Mistake::at(lines, error.clone()))).and(result)
}

impl SharedReading<'_> {
    /// Reads the rows of a `section`, which has some, and sends what they hold to its home ranks. `lines` moves on from
    /// the heading to the last row.
    pub fn read(&mut self, reader: &mut DataFileReader, section: &Section, lines: &mut LineReader) -> Result<()> {
        let (comm, mut parsed) = (self.comm, ParsedRows::default());
        let malformed = self.parse(reader, section, lines, &mut parsed).err();
        let host = &mut reader.host;
        let absent = self.first_absent(host, parsed.references, &lines.name);
        first_of(comm, malformed.into_iter().chain(absent))?;
        match section.family {
            Some(TypeFamily::Atom) => {
                host.atoms = parsed.atoms;
                host.send_atoms_home(comm);
                let twice = |id| Error::input(format!("`Atoms`, which ends here, has the id {id} twice"));
                agree(comm, host.repeated_id().map(twice).map_or(Ok(()), Err), lines)?;
                // The largest of the negated ids is the least id.
                let ends = host.atoms.first().zip(host.atoms.last());
                let mut ends = ends.map_or([i64::MIN; 2], |(first, last)| [-(first.id as i64), last.id as i64]);
                comm.all_reduce(&mut ends, ReduceOperation::Max);
                let ids = -ends[0] as u64..ends[1] as u64 + 1;
                self.gapless_ids = if ids.end - ids.start == section.rows { ids } else { 0..0 };
            }
            Some(TypeFamily::Bonded(kind)) => {
                host.topology[kind].tuples = parsed.tuples;
                host.send_tuples_home(comm, kind);
            }
            None => {
                let mut velocities = comm.deliver(parsed.velocities, |row| host.home_rank(row.id));
                // Of two rows for one atom, the later one holds.
                velocities.sort_by_key(|row| row.line);
                for row in velocities {
                    let index = host.index_of(row.id).expect("the atom is known to exist");
                    host.atoms[index].velocity = row.velocity;
                }
            }
        }
        Ok(())
    }

    /// Adds this rank's share of the rows to `parsed`, as far as its first mistake.
    fn parse(
        &self,
        reader: &DataFileReader,
        section: &Section,
        lines: &mut LineReader,
        parsed: &mut ParsedRows,
    ) -> Result<(), Mistake> {
        let gapless_ids = &self.gapless_ids;
        let Some(index) = &self.index else {
            let (rank, ranks) = (self.comm.rank() as u64, self.comm.size() as u64);
            let read = (0..section.rows).try_for_each(|row| match row % ranks == rank {
                true => reader.read_row(section, row, lines, gapless_ids, parsed),
                false => section.next_row(row, lines).map(drop),
            });
            return read.map_err(|error| Mistake::at(lines, error));
        };
        let first = index.rows_through(section.line).map_err(|error| Mistake::at(lines, error))?;
        let (last, mut outcome) = (first + section.rows - 1, Ok(()));
        // Fresh memory for each piece would cost as many page faults again as the atoms do.
        let emptied = Mutex::new(Vec::<ParsedRows>::new());
        let emptied = || emptied.lock().expect("a panic ends the job");
        let parse_piece = |piece: usize| {
            let mut part = emptied().pop().unwrap_or_default();
            let (mut lines, all) = (index.lines_of(piece), index.rows_of(piece));
            let rows = all.start.max(first)..all.end.min(last + 1);
            let read = index.skip_rows(&mut lines, rows.start - all.start).and_then(|()| {
                rows.into_iter()
                    .try_for_each(|row| reader.read_row(section, row - first, &mut lines, gapless_ids, &mut part))
            });
            (part, read.map_err(|error| Mistake::at(&lines, error)))
        };
        let pieces = index.piece_with(first)..index.piece_with(last) + 1;
        share_pieces(self.comm, self.team, pieces, parse_piece, |(mut part, read)| {
            parsed.append(&mut part);
            emptied().push(part);
            outcome = read;
            outcome.is_ok()
        });
        outcome?;
        // If this fails, the rank that has the piece has met the same line, and says where it is.
        *lines = index
            .lines_from(last)
            .map_err(|error| Mistake { order: [u64::MAX; 2], error: error.at_place(&lines.name) })?;
        Ok(())
    }

    /// The first of all ranks' `references` that names an atom which this rank would have, but lacks.
    fn first_absent(&self, host: &HostAtoms, references: Vec<AtomReference>, file: &str) -> Option<Mistake> {
        let references = self.comm.deliver(references, |reference| host.home_rank(reference.id));
        let absent = references.into_iter().filter(|reference| host.index_of(reference.id).is_none());
        let AtomReference { id, line, column } = absent.min_by_key(|reference| (reference.line, reference.column))?;
        let error = Error::input(format!("`Atoms` has no atom {id}")).at_place(format_args!("{file}:{line}"));
        Some(Mistake { order: [line, column], error })
    }
}
