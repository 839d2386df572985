//! The files that a script reads and writes, and the text that it prints.

use super::System;
use crate::comm::Communicator;
use crate::error::{Cause, Error, Result, require};
use crate::output::checkpoint::CaseValues;
use crate::output::{checksum_of_input, identity, names};
use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::Read;
use std::path::{self, Path, PathBuf};

/// The size limit of a text file that a script names. The coefficients of a large force field take some megabytes.
const MAX_BYTES: u64 = 16 << 20;

/// The prefixes of the keys under which a checkpoint's settings hold the script's inputs.
const FILE_KEY: &str = "inputs.";
const ENVIRONMENT_KEY: &str = "environment.";

/// Text that the interpreter's caller is to print or write. `Log` redirects the log to another file, or turns it off.
/// `Start` creates a file with its header lines, to which a fix appends later.
#[derive(Clone, Debug)]
pub enum TextOutput {
    Print { text: String, on_screen: bool, in_log: bool },
    Log { path: Option<PathBuf>, appends: bool },
    Write { path: PathBuf, text: String, appends: bool },
    Start { path: PathBuf, text: String },
}

impl TextOutput {
    /// Whether the text goes to a file other than the log.
    pub fn writes_a_file(&self) -> bool {
        matches!(self, Self::Write { .. } | Self::Start { .. })
    }

    pub fn everywhere(text: String) -> Self {
        Self::Print { text, on_screen: true, in_log: true }
    }
}

/// Keeps track of a script's files. Every rank calls the methods that take the communicator.
#[derive(Clone, Default)]
pub struct Files {
    /// The folders that relative paths are resolved against, for reading and for writing.
    pub(super) input_folder: PathBuf,
    pub(super) output_folder: PathBuf,
    /// The job's `--output` folder, in which some file names are reserved.
    pub(super) job_folder: PathBuf,
    /// The file of the script, whose text is part of the case and so needs no checksum.
    pub(super) script: Option<PathBuf>,
    pub(super) inputs: BTreeSet<PathBuf>,
    /// The checksum of each input, computed at most once per job.
    pub(super) checksums: BTreeMap<PathBuf, Option<String>>,
    /// The inputs that the current command has read.
    pub(super) latest_inputs: Vec<PathBuf>,
    /// Whether the current command has read a file with the name of one that the script writes.
    pub(super) has_read_output: bool,
    /// The names that the script has looked up in the environment.
    pub(super) environment: BTreeSet<String>,
    pub(super) outputs: BTreeSet<PathBuf>,
    /// Whether the caller discards the script's output files. One that is read back would then be missing or stale.
    pub(super) drops_outputs: bool,
    /// The threads that share the reading of a data file. One does until the job has its machine.
    pub(super) threads: usize,
    pub(super) pending_text: Vec<TextOutput>,
    /// Whether commands are repeated on the screen, and in the log.
    pub(super) echo: [bool; 2],
}

impl Files {
    /// The path of a file that a command is about to read.
    pub(super) fn input(&mut self, comm: &Communicator, name: &str) -> Result<PathBuf> {
        let (path, written) = (self.input_folder.join(name), self.output_folder.join(name));
        let mut matching = self.outputs.iter().filter(|output| matches_name(output, &written)).peekable();
        self.has_read_output |= matching.peek().is_some();
        let same_folder = |output: &PathBuf| [&path, &written].iter().any(|file| folder_of(file) == folder_of(output));
        if self.drops_outputs && matching.peek().is_some() && comm.on_root(|| Ok(matching.any(same_folder)))? {
            let refusal = "the script writes this file and reads it back, but only a run of `solver` writes files";
            return Err(Error::input(refusal).at(name));
        }
        if self.outputs.contains(&written) {
            return Ok(written);
        }
        self.inputs.insert(path.clone());
        self.latest_inputs.push(path.clone());
        Ok(path)
    }

    /// The value of a variable in the environment of rank 0.
    pub(super) fn environment(&mut self, comm: &Communicator, name: &str) -> Result<String> {
        self.environment.insert(name.into());
        comm.on_root(|| Ok(std::env::var(name).unwrap_or_default()))
    }

    pub(super) fn checksum(&mut self, comm: &Communicator, path: &Path) -> Result<Option<String>> {
        if !self.checksums.contains_key(path) {
            self.checksums.insert(path.into(), checksum_of_input(comm, path)?);
        }
        Ok(self.checksums[path].clone())
    }

    /// The checksums of the files that the script reads, and the values that it takes from the environment.
    pub(super) fn input_settings(&mut self, comm: &Communicator) -> Result<CaseValues> {
        let mut inputs = CaseValues::new();
        for path in Vec::from_iter(self.inputs.iter().filter(|&path| Some(path) != self.script.as_ref()).cloned()) {
            let key = format!("{FILE_KEY}{}", path.strip_prefix(&self.input_folder).unwrap_or(&path).display());
            inputs.extend(self.checksum(comm, &path)?.map(|checksum| (key, checksum.into())));
        }
        for name in self.environment.clone() {
            inputs.insert(format!("{ENVIRONMENT_KEY}{name}"), self.environment(comm, &name)?.into());
        }
        Ok(inputs)
    }

    /// The current value of each file checksum and environment variable in a checkpoint's `earlier` settings. A missing
    /// file counts as unchanged, since the script fails anyway if it still reads it.
    pub(super) fn inputs_among(&mut self, comm: &Communicator, earlier: &CaseValues) -> Result<CaseValues> {
        let mut inputs = CaseValues::new();
        for (key, saved) in earlier {
            if let Some(name) = key.strip_prefix(FILE_KEY) {
                let checksum = self.checksum(comm, &self.input_folder.join(name))?;
                inputs.insert(key.clone(), checksum.map_or_else(|| saved.clone(), Into::into));
            } else if let Some(name) = key.strip_prefix(ENVIRONMENT_KEY) {
                inputs.insert(key.clone(), self.environment(comm, name)?.into());
            }
        }
        Ok(inputs)
    }

    /// The path of a file that a command is about to write. Fails if it is an input, or if its folder does not exist.
    pub(super) fn output(&mut self, comm: &Communicator, name: &str) -> Result<PathBuf> {
        let path = self.output_folder.join(name);
        if !self.outputs.contains(&path) {
            comm.on_root(|| self.check_output(&path)).map_err(|error| error.at(path.display()))?;
            self.outputs.insert(path.clone());
        }
        Ok(path)
    }

    fn check_output(&self, path: &Path) -> Result<()> {
        let folder = path.parent().unwrap_or(path);
        let replaces = |input: &PathBuf| {
            let written = if matches_name(path, input) { folder.join(&*file_name(input)) } else { path.into() };
            written.is_file() && identity(&written) == identity(input)
        };
        let is_input = self.inputs.iter().any(replaces);
        require(!is_input, "it is an input of this run, and is never replaced; choose another name")?;
        let in_job = || Some(folder_of(path)?.strip_prefix(resolved(&self.job_folder)?).ok()?.join(&*file_name(path)));
        let is_reserved = in_job().is_some_and(|relative| names::is_reserved(&relative));
        require(!is_reserved, "the run keeps a file of its own there; choose another name")?;
        require(!path.is_dir(), "it is a folder")?;
        require(folder == self.output_folder || folder == Path::new("") || folder.is_dir(), "its folder does not exist")
    }

    pub(super) fn emit(&mut self, text: TextOutput) {
        self.pending_text.push(text);
    }

    pub fn take_text(&mut self) -> Vec<TextOutput> {
        std::mem::take(&mut self.pending_text)
    }
}

/// The absolute path of a `folder`, with its links resolved if it exists.
fn resolved(folder: &Path) -> Option<PathBuf> {
    Path::new(".").join(folder).canonicalize().or_else(|_| path::absolute(folder)).ok()
}

fn folder_of(file: &Path) -> Option<PathBuf> {
    resolved(file.parent().unwrap_or(file))
}

fn file_name(path: &Path) -> Cow<'_, str> {
    path.file_name().unwrap_or_default().to_string_lossy()
}

/// Whether `file` has the name of `output`, in which a `*` matches any step number. Their folders are not compared.
fn matches_name(output: &Path, file: &Path) -> bool {
    let (pattern, name) = (file_name(output), file_name(file));
    let step = pattern.split_once('*').and_then(|(start, end)| name.strip_prefix(start)?.strip_suffix(end));
    pattern == name || step.is_some_and(|step| step.parse::<u64>().is_ok())
}

impl System {
    /// The text of an input file, which rank 0 reads for all. Every rank calls this.
    pub(super) fn text_of_file(&mut self, name: &str) -> Result<String> {
        let path = self.script.files.input(&self.comm, name)?;
        let read = || {
            let mut bytes = Vec::new();
            File::open(&path).and_then(|file| file.take(MAX_BYTES + 1).read_to_end(&mut bytes)).map_err(|reason| {
                Error::new(Cause::MissingFile(path.clone()), reason).at(format_args!("cannot read {}", path.display()))
            })?;
            if bytes.len() as u64 > MAX_BYTES || bytes.contains(&0) {
                return Err(Error::input("it must be UTF-8 text of at most 16 MiB").at(path.display()));
            }
            Ok(String::from_utf8_lossy(&bytes).into_owned())
        };
        self.content_of(&path, |system| system.comm.on_root(read))
    }
}
