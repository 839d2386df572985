//! `previous-N`: the folder into which a job moves what is in its way and must not be lost.

use super::atomic_write::{self, cannot_write, draft_of};
use crate::error::{Context, Result};
use std::fs::{self, File};
use std::io::{self, ErrorKind, Seek, SeekFrom};
use std::path::{self, Path, PathBuf};

/// A job makes a folder of its own, with the first free N, when it first needs one.
#[derive(Default)]
pub struct Previous {
    output: PathBuf,
    number: Option<u64>,
}

impl Previous {
    pub fn new(output: &Path) -> Self {
        Self { output: output.into(), number: None }
    }

    pub fn folder(&mut self) -> PathBuf {
        let named = |number: u64| self.output.join(format!("previous-{number}"));
        let first_free = || (1..).find(|&number| named(number).symlink_metadata().is_err()).expect("numbers never end");
        named(*self.number.get_or_insert_with(first_free))
    }

    /// A free place for the file at `path`: its path within the output folder, or else its name, and then `suffix`.
    fn place(&mut self, path: &Path, suffix: &str) -> PathBuf {
        let [file, output] = [path, &self.output].map(|path| path::absolute(path).unwrap_or_else(|_| path.into()));
        let inside = file.strip_prefix(output).ok().filter(|rest| !rest.starts_with(".."));
        let name = inside.unwrap_or(file.file_name().unwrap_or_default().as_ref()).display().to_string();
        let folder = self.folder();
        let numbered = (2..).map(|number| format!("{name}{suffix}.{number}"));
        let mut places = [format!("{name}{suffix}")].into_iter().chain(numbered).map(|name| folder.join(name));
        places.find(|place| place.symlink_metadata().is_err()).expect("numbers never end")
    }

    /// Moves a file here, and gives its new path. Another job may have taken it first, as with a shared `log.lammps`.
    pub fn take(&mut self, path: &Path) -> Result<Option<PathBuf>> {
        if path.symlink_metadata().is_err() {
            return Ok(None);
        }
        let place = self.place(path, "");
        let failure = format!("cannot move {} to {}", path.display(), place.display());
        match move_file(path, &place) {
            Err(cause) if cause.kind() == ErrorKind::NotFound => Ok(None),
            moved => moved.or_system(failure).map(|()| Some(place)),
        }
    }

    /// Copies a file here, or with a `tail_from` only what follows that offset, as `NAME.tail`. Gives the path of the copy.
    pub fn copy(&mut self, path: &Path, tail_from: Option<u64>) -> Result<PathBuf> {
        let place = self.place(path, if tail_from.is_some() { ".tail" } else { "" });
        copy_from(path, tail_from.unwrap_or(0), &place).or_system(cannot_write(&place)).map(|()| place)
    }
}

/// Copies what follows the offset `start`. The copy appears whole or not at all.
pub fn copy_from(source: &Path, start: u64, target: &Path) -> io::Result<()> {
    fs::create_dir_all(target.parent().unwrap_or(target))?;
    let mut original = File::open(source)?;
    original.seek(SeekFrom::Start(start))?;
    atomic_write::replace(target, &draft_of(target), &mut |copy| io::copy(&mut original, copy).map(drop))
}

/// Renames a file, also from one file system to another.
pub fn move_file(source: &Path, target: &Path) -> io::Result<()> {
    fs::create_dir_all(target.parent().unwrap_or(target))?;
    match fs::rename(source, target) {
        Err(cause) if cause.kind() == ErrorKind::CrossesDevices => copy_from(source, 0, target)?,
        renamed => return renamed,
    }
    fs::remove_file(source)
}

/// Where a symbolic link leads, whether or not a file is there. Any other path leads to itself.
pub fn link_target(path: &Path) -> PathBuf {
    // Linux follows no more links than this.
    const MOST_LINKS: usize = 40;
    let follow = |link: &PathBuf| Some(link.with_file_name("").join(fs::read_link(link).ok()?));
    std::iter::successors(Some(path.to_owned()), follow).take(MOST_LINKS).last().expect("it starts with the path")
}
