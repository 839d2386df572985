//! The files that a script reads and writes, and the text that it prints.

use super::System;
use crate::error::{Cause, Error, Result};
use crate::output::checkpoint::Settings;
use crate::output::{checksum_of_input, identity, names};
use std::borrow::Cow;
use std::collections::BTreeSet;
use std::fs::File;
use std::io::Read;
use std::path::{self, Path, PathBuf};

/// Of a file that a script names: the coefficients of a large force field take some megabytes.
const MOST_BYTES: u64 = 16 << 20;

/// The keys of a script's inputs among the settings of a run start with these.
const FILE_KEY: &str = "inputs.";
const ENVIRONMENT_KEY: &str = "environment.";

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
    /// The head of a file that a fix goes on to fill.
    Start {
        path: PathBuf,
        text: String,
    },
}

impl Note {
    /// The head of a fix's file, which the fix starts unless it `appends`.
    pub fn opening(path: PathBuf, text: String, appends: bool) -> Self {
        if appends { Self::Write { path, text, appends } } else { Self::Start { path, text } }
    }

    /// Whether it writes to a file other than the log.
    pub fn writes_a_file(&self) -> bool {
        matches!(self, Self::Write { .. } | Self::Start { .. })
    }

    pub fn everywhere(text: String) -> Self {
        Self::Say { text, on_screen: true, in_log: true }
    }
}

#[derive(Clone, Default)]
pub struct Files {
    /// Where relative paths count from, for reading and for writing.
    pub folders: [PathBuf; 2],
    /// The output folder.
    pub results: PathBuf,
    pub inputs: BTreeSet<PathBuf>,
    /// Those that the present command has read.
    pub latest_inputs: Vec<PathBuf>,
    /// Whether the present command has read a file with the name of one that the script writes.
    pub has_read_output: bool,
    /// The names that the script has looked up in the environment.
    pub environment: BTreeSet<String>,
    pub outputs: BTreeSet<PathBuf>,
    pub notes: Vec<Note>,
    /// Whether commands are repeated on the screen, and in the log.
    pub echo: [bool; 2],
}

impl System {
    pub(super) fn input(&mut self, name: impl AsRef<Path>) -> PathBuf {
        let written = self.files.folders[1].join(&name);
        self.files.has_read_output |= self.files.outputs.iter().any(|output| may_name(output, &written));
        if self.has_written(&written) {
            return written;
        }
        let path = self.files.folders[0].join(name);
        self.files.inputs.insert(path.clone());
        self.files.latest_inputs.push(path.clone());
        path
    }

    /// Whether the script itself has written the file.
    pub(super) fn has_written(&self, path: &Path) -> bool {
        self.files.outputs.contains(path)
    }

    /// The value of a variable of rank 0's environment. Every rank calls this.
    pub(super) fn environment(&mut self, name: &str) -> Result<String> {
        self.files.environment.insert(name.into());
        self.comm.on_root(|| Ok(std::env::var(name).unwrap_or_default()))
    }

    /// That of an input file when this job first asked. Every rank calls this.
    pub(super) fn checksum(&mut self, path: &Path) -> Result<Option<String>> {
        if !self.journal.checksums.contains_key(path) {
            self.journal.checksums.insert(path.into(), checksum_of_input(&self.comm, path)?);
        }
        Ok(self.journal.checksums[path].clone())
    }

    /// The checksums of the files that the script reads, and the values that it takes from the environment.
    /// Every rank calls this.
    pub fn inputs(&mut self) -> Result<Settings> {
        let mut inputs = Settings::new();
        for path in self
            .files
            .inputs
            .clone()
            .into_iter()
            .filter(|path| Some(path) != self.journal.script.as_ref())
            .collect::<Vec<_>>()
        {
            let name = path.strip_prefix(&self.files.folders[0]).unwrap_or(&path).display().to_string();
            inputs.extend(self.checksum(&path)?.map(|checksum| (format!("{FILE_KEY}{name}"), checksum.into())));
        }
        for name in self.files.environment.clone() {
            inputs.insert(format!("{ENVIRONMENT_KEY}{name}"), self.environment(&name)?.into());
        }
        Ok(inputs)
    }

    /// The present values of the inputs among some `earlier` settings. A file that is gone has not changed, and is
    /// missed if the script still reads it. Every rank calls this.
    pub fn inputs_among(&mut self, earlier: &Settings) -> Result<Settings> {
        let mut inputs = Settings::new();
        for (key, then) in earlier {
            if let Some(name) = key.strip_prefix(FILE_KEY) {
                let checksum = self.checksum(&self.files.folders[0].join(name))?;
                inputs.insert(key.clone(), checksum.map_or_else(|| then.clone(), Into::into));
            } else if let Some(name) = key.strip_prefix(ENVIRONMENT_KEY) {
                inputs.insert(key.clone(), self.environment(name)?.into());
            }
        }
        Ok(inputs)
    }

    /// Every rank calls this.
    pub(super) fn text_of_file(&mut self, name: &str) -> Result<String> {
        let path = self.input(name);
        self.content_of(&path, |system| {
            system.comm.on_root(|| {
                let mut bytes = Vec::new();
                let read = File::open(&path).and_then(|file| file.take(MOST_BYTES + 1).read_to_end(&mut bytes));
                read.map_err(|reason| {
                    Error::new(Cause::MissingFile(path.clone()), reason)
                        .at(format_args!("cannot read {}", path.display()))
                })?;
                if bytes.len() as u64 > MOST_BYTES || bytes.contains(&0) {
                    return Err(Error::input("it must be UTF-8 text of at most 16 MiB").at(path.display()));
                }
                Ok(String::from_utf8_lossy(&bytes).into_owned())
            })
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

fn file_name(path: &Path) -> Cow<'_, str> {
    path.file_name().unwrap_or_default().to_string_lossy()
}

/// Whether `file` has the name of `output`, in which a `*` stands for any step. Their folders are not compared.
fn may_name(output: &Path, file: &Path) -> bool {
    let (pattern, name) = (file_name(output), file_name(file));
    let step = pattern.split_once('*').and_then(|(start, end)| name.strip_prefix(start)?.strip_suffix(end));
    pattern == name || step.is_some_and(|step| step.parse::<u64>().is_ok())
}

impl Files {
    fn check_output(&self, path: &Path) -> Result<()> {
        let (folder, name) = (path.parent().unwrap_or(path), file_name(path));
        let replaces = |input: &PathBuf| {
            let written = if may_name(path, input) { folder.join(&*file_name(input)) } else { path.into() };
            written.is_file() && identity(&written) == identity(input)
        };
        if self.inputs.iter().any(replaces) {
            return Err(Error::input("it is an input of this run, and is never replaced; choose another name"));
        }
        let real = |folder: &Path| Path::new(".").join(folder).canonicalize().or_else(|_| path::absolute(folder)).ok();
        let within = real(folder)
            .zip(real(&self.results))
            .and_then(|(own, results)| Some(own.strip_prefix(results).ok()?.join(&*name)));
        if within.is_some_and(|own| names::is_reserved(&own)) {
            return Err(Error::input("the run keeps a file of its own there; choose another name"));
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
