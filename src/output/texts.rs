//! The text files of a script: its logs, and what `print` and fixes write.

use super::aside::cannot_write;
use crate::error::{Context, Result};
use std::collections::BTreeSet;
use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};

/// Rank 0 alone uses it.
#[derive(Default)]
pub struct Texts {
    /// Those that a resumed job must cut back.
    pub paths: BTreeSet<PathBuf>,
    /// The latest that was written to.
    open: Option<(PathBuf, File)>,
}

impl Texts {
    /// Adds `text` to a file, or replaces its content.
    pub fn write(&mut self, path: &Path, text: &str, appends: bool) -> Result<()> {
        let (_, file) = match self.open.take().filter(|(open, _)| appends && open == path) {
            Some(open) => self.open.insert(open),
            None => {
                let file = File::options().create(true).write(true).append(appends).truncate(!appends).open(path);
                self.paths.insert(path.into());
                self.open.insert((path.into(), file.or_input(cannot_write(path))?))
            }
        };
        file.write_all(text.as_bytes()).or_system(cannot_write(path))
    }

    /// Makes all outlast a crash, and gives their lengths.
    pub fn sync(&self) -> Result<Vec<(&Path, u64)>> {
        let length = |path: &Path| match path.is_file() {
            true => File::open(path).and_then(|file| file.sync_data().and(file.metadata())).map(|own| own.len()),
            false => Ok(0),
        };
        self.paths.iter().map(|path| Ok((&**path, length(path).or_system(cannot_write(path))?))).collect()
    }

    /// Takes back what a file has gained since it had this `length`.
    pub fn cut_back(&mut self, path: &Path, length: u64) -> Result<()> {
        self.paths.insert(path.into());
        if path.metadata().is_ok_and(|file| file.is_file() && file.len() > length) {
            File::options()
                .write(true)
                .open(path)
                .and_then(|file| file.set_len(length))
                .or_system(cannot_write(path))?;
        }
        Ok(())
    }
}
