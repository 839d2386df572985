//! The files that a script reads and writes, and the text that it prints.

use super::System;
use crate::error::{Context, Error, Result};
use crate::output::identity;
use std::collections::BTreeSet;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

/// Of a file that a script names: the coefficients of a large force field take some megabytes.
const MOST_BYTES: u64 = 16 << 20;

/// Text on its way out.
#[derive(Clone, Debug)]
pub enum Note {
    Say {
        text: String,
        on_screen: bool,
        in_log: bool,
    },
    /// The log goes on in another file, or in none.
    Log {
        path: Option<PathBuf>,
        appends: bool,
    },
    Write {
        path: PathBuf,
        text: String,
        appends: bool,
    },
}

impl Note {
    pub fn everywhere(text: String) -> Self {
        Self::Say { text, on_screen: true, in_log: true }
    }
}

#[derive(Clone, Default)]
pub struct Files {
    /// Where relative paths count from, for reading and for writing.
    pub folders: [PathBuf; 2],
    pub inputs: BTreeSet<PathBuf>,
    pub outputs: BTreeSet<PathBuf>,
    pub notes: Vec<Note>,
    /// Whether commands are repeated on the screen, and in the log.
    pub echo: [bool; 2],
}

impl System {
    pub(super) fn input(&mut self, name: impl AsRef<Path>) -> PathBuf {
        let written = self.files.folders[1].join(&name);
        if self.files.outputs.contains(&written) {
            return written;
        }
        let path = self.files.folders[0].join(name);
        self.files.inputs.insert(path.clone());
        path
    }

    /// Every rank calls this.
    pub(super) fn text_of_file(&mut self, name: &str) -> Result<String> {
        let path = self.input(name);
        self.comm.on_root(|| {
            let mut bytes = Vec::new();
            let read = File::open(&path).and_then(|file| file.take(MOST_BYTES + 1).read_to_end(&mut bytes));
            read.or_input(format_args!("cannot read {}", path.display()))?;
            if bytes.len() as u64 > MOST_BYTES || bytes.contains(&0) {
                return Err(Error::input("it must be UTF-8 text of at most 16 MiB").at(path.display()));
            }
            Ok(String::from_utf8_lossy(&bytes).into_owned())
        })
    }

    /// Refuses a file that has been read, or that has no folder. Every rank calls this.
    pub(super) fn output(&mut self, name: &str) -> Result<PathBuf> {
        let (path, files) = (self.files.folders[1].join(name), &self.files);
        if !files.outputs.contains(&path) {
            self.comm.on_root(|| files.check_output(&path)).map_err(|error| error.at(path.display()))?;
            self.files.outputs.insert(path.clone());
        }
        Ok(path)
    }

    pub(super) fn note(&mut self, note: Note) {
        self.files.notes.push(note);
    }

    /// Those that the fixes of a run have made.
    pub fn take_notes(&mut self) -> Vec<Note> {
        std::mem::take(&mut self.files.notes)
    }
}

impl Files {
    fn check_output(&self, path: &Path) -> Result<()> {
        let (folder, name) = (path.parent().unwrap_or(path), path.file_name().unwrap_or_default().to_string_lossy());
        let replaces = |input: &PathBuf| {
            // A `*` stands for any step.
            let own = input.file_name().unwrap_or_default().to_string_lossy();
            let step = name.split_once('*').and_then(|(start, end)| own.strip_prefix(start)?.strip_suffix(end));
            let is_step = step.is_some_and(|step| step.parse::<u64>().is_ok());
            let written = folder.join(if is_step { &*own } else { &*name });
            written.is_file() && identity(&written) == identity(input)
        };
        if self.inputs.iter().any(replaces) {
            return Err(Error::input("it is an input of this run, and is never replaced; choose another name"));
        }
        if path.is_dir() {
            return Err(Error::input("it is a folder"));
        }
        match folder == self.folders[1] || folder == Path::new("") || folder.is_dir() {
            true => Ok(()),
            false => Err(Error::input("its folder does not exist")),
        }
    }
}
