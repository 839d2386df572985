//! The output folder: what may be removed from it, and what must stay.

use super::{PROGRAM, aside, case_copy, series, snapshot, xdmf};
use crate::error::{Context, Error, Result};
use serde::{Deserialize, Serialize};
use std::fs::{self, File};
use std::io::{ErrorKind, Read};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

const SUMMARY: &str = "summary.json";

/// Where the user wants the results.
pub struct Destination {
    pub path: PathBuf,
    /// Whether earlier results may go.
    pub overwrite: bool,
}

/// A folder that has been found fit for a run.
#[derive(Serialize, Deserialize)]
pub struct Folder {
    pub path: PathBuf,
    /// The name that the resolved case gets.
    pub case_name: String,
}

impl Destination {
    /// Refuses a folder in which a run would replace something that it must not. Changes nothing.
    pub fn check(&self, inputs: &[PathBuf]) -> Result<()> {
        self.removable(inputs).map(drop)
    }

    /// Creates the folder or clears it of earlier results, and writes the resolved `case` there.
    pub fn claim(&self, inputs: &[PathBuf], case: &str) -> Result<Folder> {
        let removable = self.removable(inputs)?;
        fs::create_dir_all(&self.path).or_input(format_args!("cannot create the folder {}", self.path.display()))?;
        for path in removable {
            fs::remove_file(&path).or_system(format_args!("cannot remove {}", path.display()))?;
        }
        let is_free = |name: &String| self.path.join(name).symlink_metadata().is_err();
        let case_name = case_copy::names().find(is_free).expect("the names never end");
        aside::write(&self.path.join(&case_name), &case_copy::sealed(case))?;
        Ok(Folder { path: self.path.clone(), case_name })
    }

    /// The files of an earlier run, if they may go.
    fn removable(&self, inputs: &[PathBuf]) -> Result<Vec<PathBuf>> {
        if self.path.to_str().is_none() {
            return Err(Error::input(format!("the output folder's name {:?} is not UTF-8", self.path)));
        }
        let identity = |path: &Path| path.metadata().ok().map(|file| (file.dev(), file.ino()));
        let inputs: Vec<_> = inputs.iter().filter_map(|path| identity(path)).collect();
        let is_input = |path: &Path| identity(path).is_some_and(|file| inputs.contains(&file));
        let refusal = |path: &Path, why: &str| {
            Err(Error::input(format!("{} {why}, and is never replaced; choose another --output", path.display())))
        };

        let (mut results, mut drafts) = (Vec::new(), Vec::new());
        for (name, path) in entries(&self.path)? {
            if case_copy::could_be_named(&name) {
                results.extend((!is_input(&path) && case_copy::is_sealed(&text_of(&path, u64::MAX))).then_some(path));
            } else if let Some(is_ours) = recogniser(&name) {
                if !path.is_file() || !is_ours(&text_of(&path, 256)) {
                    return refusal(&path, &format!("was not written by {PROGRAM}"));
                }
                results.push(path);
            } else if aside::final_name(&name).is_some_and(|name| recogniser(name).is_some()) {
                drafts.push(path);
            }
        }
        for (name, path) in entries(&self.path.join(snapshot::FOLDER))? {
            if snapshot::is_name(&name) {
                results.push(path);
            } else if aside::final_name(&name).is_some_and(snapshot::is_name) {
                drafts.push(path);
            }
        }

        if let Some(input) = results.iter().chain(&drafts).find(|path| is_input(path)) {
            return refusal(input, "is an input of this run");
        }
        if !self.overwrite && !results.is_empty() {
            return Err(Error::input(format!(
                "{} holds the results of an earlier run; choose another --output, or replace them with --overwrite",
                self.path.display()
            )));
        }
        Ok([results, drafts].concat())
    }
}

impl Folder {
    /// `summary` must name the program in its first key.
    pub fn write_summary(&self, summary: &impl Serialize) -> Result<()> {
        let text = serde_json::to_string_pretty(summary).expect("a summary is plain data");
        aside::write(&self.path.join(SUMMARY), &(text + "\n"))
    }
}

/// For a name that a run needs, the test of whether a file that starts with some text is ours.
fn recogniser(name: &str) -> Option<fn(&str) -> bool> {
    match name {
        SUMMARY => Some(|start| start.contains(&format!("\"program\": \"{PROGRAM}\""))),
        series::NAME => Some(series::is_ours),
        xdmf::NAME => Some(xdmf::is_ours),
        _ => None,
    }
}

/// The names and paths in a folder, which need not exist.
fn entries(folder: &Path) -> Result<Vec<(String, PathBuf)>> {
    let entry = |entry: fs::DirEntry| (entry.file_name().to_string_lossy().into_owned(), entry.path());
    match fs::read_dir(folder) {
        Err(cause) if cause.kind() == ErrorKind::NotFound => Ok(Vec::new()),
        listing => listing
            .and_then(|listing| listing.map(|found| found.map(entry)).collect())
            .or_input(format_args!("cannot use {} as a folder for output", folder.display())),
    }
}

/// Up to `limit` bytes of a plain file. What cannot be read is empty, and so is not recognised.
fn text_of(path: &Path, limit: u64) -> String {
    let mut bytes = Vec::new();
    if path.is_file() {
        let _ = File::open(path).and_then(|file| file.take(limit).read_to_end(&mut bytes));
    }
    String::from_utf8_lossy(&bytes).into_owned()
}
