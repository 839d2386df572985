//! Finding a checkpoint that is whole, and reading it on any layout.

use super::{FORMAT_VERSION, Header, PREFIX_BYTES, SIGNATURE, WORD};
use crate::comm::{Communicator, chunk_bytes};
use crate::device::{Device, HostBuffer};
use crate::domain::{Global, Region};
use crate::error::{Context, Error, ErrorKind, Result};
use crate::grid::{Fields, Lattice, Shares};
use crate::math::Float;
use crate::math::real::with_float;
use crate::output::draft::Share;
use crate::output::{checksum, names};
use ndarray::Array3;
use serde::{Deserialize, Serialize};
use std::fs::File;
use std::io::Read;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

/// A case file has at most 1 MiB.
const LONGEST_HEADER: u64 = 64 << 20;

/// A file whose every byte has been checked.
pub struct Checkpoint {
    pub path: PathBuf,
    pub header: Header,
    file: File,
    /// Where the first array lies.
    start: u64,
}

/// The newest valid checkpoint of a folder.
pub struct Search {
    pub found: Option<Checkpoint>,
    /// What is wrong with each newer one.
    pub skipped: Vec<String>,
}

/// All of a file but its arrays.
#[derive(Serialize, Deserialize)]
struct Outline {
    header: Header,
    start: u64,
    checksums: Vec<u32>,
}

/// Unlike any other error, this one makes a search go on to an older file.
fn damaged(cause: impl std::fmt::Display) -> Error {
    Error::system(cause)
}

impl Search {
    /// Every rank calls this.
    pub fn of(comm: &Communicator, folder: &Path) -> Result<Self> {
        let mut skipped = Vec::new();
        for (step, path) in comm.on_root(|| names::CHECKPOINTS.list(folder))? {
            match Checkpoint::check(comm, &path) {
                Ok(found) if found.step() == step => {
                    return Ok(Self { found: Some(found), skipped });
                }
                Ok(found) => skipped.push(format!("{}: it holds step {}", path.display(), found.step())),
                Err(damage) if damage.kind() == ErrorKind::System => skipped.push(damage.to_string()),
                Err(error) => return Err(error),
            }
        }
        Ok(Self { found: None, skipped })
    }
}

impl Checkpoint {
    pub fn step(&self) -> u64 {
        self.header.position.clock.step
    }

    pub fn is_named(path: &Path) -> bool {
        path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("ckpt"))
    }

    /// Every rank calls this.
    pub fn open(comm: &Communicator, path: &Path) -> Result<Self> {
        Self::check(comm, path).map_err(Error::input)
    }

    fn check(comm: &Communicator, path: &Path) -> Result<Self> {
        let check = || {
            let Outline { header, start, checksums } = comm.on_root(|| Outline::read(path))?;
            let file = comm.agree(File::open(path).or_input("every rank must be able to read it"))?;
            let checkpoint = Self { path: path.to_owned(), header, file, start };
            let own =
                (0..checksums.len()).map(|field| checkpoint.own_checksum(comm, field)).collect::<Result<Vec<_>>>();
            let found = checksum::combine(comm, &comm.agree(own)?);
            match (0..found.len()).find(|&field| found[field] != checksums[field]) {
                Some(field) => Err(damaged(format!("the checksum of {} is wrong", checkpoint.header.fields[field]))),
                None => Ok(checkpoint),
            }
        };
        check().map_err(|error| error.at(path.display()))
    }

    fn read_at(&self, field: usize, offset: u64, bytes: &mut [u8]) -> Result<()> {
        let position = self.start + field as u64 * self.header.array_bytes() + offset;
        self.file.read_exact_at(bytes, position).or_system("cannot read it")
    }

    /// The ranks share an array out in whole requests.
    fn own_checksum(&self, comm: &Communicator, field: usize) -> Result<u32> {
        let (total, chunk) = (self.header.array_bytes(), chunk_bytes() as u64);
        let first_of = |rank: usize| (u128::from(total.div_ceil(chunk)) * rank as u128 / comm.size() as u128) as u64;
        let mut buffer = Vec::new();
        (first_of(comm.rank())..first_of(comm.rank() + 1)).try_fold(0, |all, request| {
            let (start, end) = (request * chunk, total.min((request + 1) * chunk));
            buffer.resize((end - start) as usize, 0);
            self.read_at(field, start, &mut buffer)?;
            Ok(all ^ checksum::contribution(&buffer, total - end))
        })
    }

    /// Sets the first `count` of fields that have its grid, its precision and its names. Every rank calls this.
    pub fn load(&self, fields: &mut Fields, count: usize) -> Result<()> {
        let (comm, Header { precision, .. }) = (fields.machine.comm.clone(), &self.header);
        let shares = Shares::new(fields, Lattice::with_layers(&fields.geometry));
        let share = Share { region: shares.own, points: shares.lattice.points, precision: *precision };
        let mut buffer = comm.agree(HostBuffer::new(&Device::Cpu, shares.bytes()))?;
        for field in 0..count {
            let read = share.requests().try_for_each(|(index, range)| {
                self.read_at(field, index * precision.bytes() as u64, &mut buffer.bytes_mut()[range])
            });
            comm.agree(read).map_err(|error| error.at(self.path.display()))?;
            shares.scatter(fields, field, &mut buffer)?;
        }
        Ok(())
    }

    /// A box of a field.
    pub fn read(&self, field: usize, region: &Region<Global>) -> Result<Array3<f64>> {
        // Reading past what lies between the rows is faster than a request for each.
        const WIDEST_GAP: usize = 1 << 13;
        let (stored, precision) = (self.header.geometry().with_layers(), self.header.precision);
        let (points, region) = (stored.size(), &region.shifted(stored.start.map(|first| -first)));
        let is_narrow = points[0] - region.size()[0] <= WIDEST_GAP;
        let rows = if is_narrow { region.along(0, 0, points[0] as i64) } else { *region };
        let (width, wanted) = (rows.size()[0], region.within(&rows));
        let mut values = Vec::with_capacity(region.volume());
        with_float!(precision, F => {
            let mut stored = Vec::<F>::new();
            for piece in rows.pieces(width.max(chunk_bytes() / size_of::<F>())) {
                for (index, length) in piece.runs(points) {
                    stored.resize(length, 0.0);
                    self.read_at(field, index * size_of::<F>() as u64, bytemuck::cast_slice_mut(&mut stored))?;
                    let cropped = stored.chunks(width).flat_map(|row| &row[wanted.start[0] as usize..wanted.end[0] as usize]);
                    values.extend(cropped.map(|value| value.widen()));
                }
            }
        });
        Ok(Array3::from_shape_vec(region.shape(), values).expect("the rows make up the box"))
    }
}

impl Outline {
    fn read(path: &Path) -> Result<Self> {
        // Opening a pipe would wait for a writer.
        let length =
            path.metadata().ok().filter(|file| file.is_file()).ok_or_else(|| damaged("it is not a file"))?.len();
        let file = File::open(path).or_input("cannot open it")?;
        let take = |count: u64| {
            let mut bytes = Vec::new();
            (&file).take(count).read_to_end(&mut bytes).or_system("cannot read it")?;
            if bytes.len() as u64 == count { Ok(bytes) } else { Err(damaged("it is cut short within its header")) }
        };
        let word = |bytes: &[u8]| u32::from_le_bytes(bytes[..WORD].try_into().expect("it is one word"));
        let prefix = take(PREFIX_BYTES as u64)?;
        let numbers =
            prefix.strip_prefix(SIGNATURE).ok_or_else(|| damaged("it does not start as a checkpoint does"))?;
        let (version, text) = (word(numbers), take(u64::from(word(&numbers[WORD..])).min(LONGEST_HEADER))?);
        if word(&take(WORD as u64)?) != crc32fast::hash(&[&prefix[..], &text].concat()) {
            return Err(damaged("the checksum of its header is wrong"));
        }
        if version != FORMAT_VERSION {
            return Err(Error::input(format!("it has format {version}, but this version reads only {FORMAT_VERSION}")));
        }
        let header: Header = serde_json::from_slice(&text).or_system("its header cannot be read")?;
        let (start, fields) = ((PREFIX_BYTES + text.len() + WORD) as u64, header.fields.len());
        let expected =
            header.array_bytes().saturating_add(WORD as u64).saturating_mul(fields as u64).saturating_add(start);
        if length != expected {
            return Err(damaged(format!("it has {length} bytes in place of {expected}")));
        }
        let mut checksums = vec![0; fields];
        let trailer = bytemuck::cast_slice_mut(&mut checksums);
        file.read_exact_at(trailer, length - trailer.len() as u64).or_system("cannot read it")?;
        Ok(Self { header, start, checksums })
    }
}
