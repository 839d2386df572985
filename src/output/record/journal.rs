//! The record on disk: one line of JSON for each event, written before the event happens.
//!
//! One thing happens at a time, so after a kill only the last line can describe something that has not happened.
//! A reservation is the exception: it lasts while the ranks write a frame of a dump.

use super::version::{Version, WrittenRange};
use crate::error::{Context, Error, Result};
use crate::output::atomic_write::{self, cannot_write, draft_of};
use crate::output::checkpoint::CaseValues;
use serde::{Deserialize, Serialize};
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, ErrorKind, Write};
use std::path::{Path, PathBuf};

const FORMAT: u32 = 1;

/// The run that a folder belongs to, as its latest job had it.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct RecordedRun {
    /// The resolved case, and the checksum of each file that the run has read.
    pub settings: CaseValues,
    /// The number of the SLURM job, and the command within it.
    pub slurm_step: Option<String>,
    /// How often SLURM had requeued that job.
    pub requeues: u32,
    /// Whether the run is a stage of Tinker's `dynamic`, which leaves results beside its coordinates.
    pub is_stage: bool,
    /// The settings with which such a stage has finished, before later jobs took it further.
    pub finished_with: Vec<CaseValues>,
}

/// A file that the run has written.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Written {
    pub version: Version,
    /// Earlier versions that a checkpoint may need back, the oldest first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub replaced: Vec<Replaced>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Replaced {
    pub version: Version,
    /// The epoch in which it was replaced.
    pub epoch: u64,
    /// The name of this version's file in the folder of replaced files.
    pub number: u64,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum JournalEvent {
    Format(u32),
    Run(RecordedRun),
    /// All that is known of a file, or with `None` that it is gone.
    File {
        name: String,
        written: Option<Written>,
        /// A file that the event renames. While that exists, the event has not happened.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        renames: Option<String>,
    },
    Growth {
        name: String,
        #[serde(rename = "segment")]
        range: WrittenRange,
        /// The first bytes of an append to a shared file, which tell a torn one from another program's line.
        #[serde(default, skip_serializing_if = "String::is_empty")]
        opening: String,
    },
    /// Ranks begin to write this range. Other events may follow while they do, until a `Growth` ends it.
    Reservation {
        name: String,
        range: WrittenRange,
    },
}

/// The events in the file at `path`, which need not exist, up to the first line that a kill or a crash has torn.
pub fn read(path: &Path) -> Result<Vec<JournalEvent>> {
    let file = match File::open(path) {
        Err(cause) if matches!(cause.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => return Ok(Vec::new()),
        opened => opened.or_input(format_args!("cannot read {}", path.display()))?,
    };
    let events = Vec::from_iter(BufReader::new(file).lines().map_while(|line| serde_json::from_str(&line.ok()?).ok()));
    match events.first() {
        Some(JournalEvent::Format(FORMAT)) => Ok(events),
        Some(JournalEvent::Format(other)) => {
            let message = format!("it has format {other}, but this version reads only {FORMAT}");
            Err(Error::input(message).at_place(path.display()))
        }
        _ => Ok(Vec::new()),
    }
}

pub struct JournalFile {
    path: PathBuf,
    file: File,
    bytes: u64,
    /// The length that the file had when it was last written whole.
    compact_bytes: u64,
}

impl JournalFile {
    /// Replaces the file by one that has just these `events`.
    pub fn write(path: &Path, events: impl Iterator<Item = JournalEvent>) -> Result<Self> {
        let events = [JournalEvent::Format(FORMAT)].into_iter().chain(events);
        let (text, failure) = (Vec::from_iter(events.flat_map(|event| line(&event))), &cannot_write(path));
        fs::create_dir_all(path.parent().unwrap_or(path)).or_system(failure)?;
        atomic_write::replace(path, &draft_of(path), &mut |file| file.write_all(&text)).or_system(failure)?;
        let file = File::options().append(true).open(path).or_system(failure)?;
        Ok(Self { path: path.into(), file, bytes: text.len() as u64, compact_bytes: text.len() as u64 })
    }

    /// Adds `event`, and then tries to `carry_out` what it describes. Unless that succeeds, the event is taken back.
    pub fn announce(&mut self, event: &JournalEvent, carry_out: impl FnOnce() -> io::Result<bool>) -> io::Result<bool> {
        let line = line(event);
        let has_happened = self.file.write_all(&line).and_then(|()| carry_out());
        match has_happened {
            Ok(true) => self.bytes += line.len() as u64,
            _ => self.file.set_len(self.bytes)?,
        }
        has_happened
    }

    /// Whether the journal has grown enough to be worth writing whole, with its events merged.
    pub fn needs_compacting(&self) -> bool {
        self.bytes > 4 * self.compact_bytes + (4 << 20)
    }

    pub fn sync(&self) -> Result<()> {
        self.file.sync_data().or_system(cannot_write(&self.path))
    }
}

fn line(event: &JournalEvent) -> Vec<u8> {
    let mut line = serde_json::to_vec(event).expect("an event is plain data");
    line.push(b'\n');
    line
}
