//! Which file a name stands for. Tinker never overwrites `name.xyz`: it goes on to `name.xyz_2`.
//! A name without an extension stands for the last of these versions, and any other name for that very file.

use crate::error::{Cause, Error, Result};
use std::ffi::OsString;
use std::path::{Path, PathBuf};

/// The coordinate file that `name` stands for, in which `.xyz` or `.arc` is optional.
pub fn find_xyz(name: &Path) -> Result<PathBuf> {
    find(name, "xyz").or_else(|| find(name, "arc")).ok_or_else(|| missing("coordinate", name))
}

/// The line of the log that names the `files` that were read, and any later version that was passed over.
pub fn describe_files(files: &[PathBuf]) -> String {
    let describe = |path: &PathBuf| match latest(path).filter(|later| later != path) {
        Some(later) => format!("{} (as named, not the later {})", path.display(), later.display()),
        None => path.display().to_string(),
    };
    format!("files read: {}", files.iter().map(describe).collect::<Vec<_>>().join(", "))
}

/// The `explicit` key file, or else NAME.key beside the coordinates, or else tinker.key.
pub fn find_key(xyz: &Path, explicit: Option<&Path>) -> Result<Option<PathBuf>> {
    let Some(name) = explicit else {
        return Ok(latest(&xyz.with_extension("key")).or_else(|| latest(&xyz.with_file_name("tinker.key"))));
    };
    find(name, "key").map(Some).ok_or_else(|| missing("key", name))
}

/// The parameter file of this name, from `folder` or else from the working folder.
pub fn find_parameters(name: &str, folder: &Path) -> Option<PathBuf> {
    let at_home = name.strip_prefix("~/").and_then(|name| Some(std::env::home_dir()?.join(name)));
    let name = at_home.unwrap_or(name.into());
    find(&folder.join(&name), "prm").or_else(|| find(&name, "prm"))
}

fn missing(kind: &str, name: &Path) -> Error {
    Error::new(Cause::MissingFile(name.into()), format_args!("there is no {kind} file {}", name.display()))
}

fn find(name: &Path, extension: &str) -> Option<PathBuf> {
    is_readable(name).then(|| name.into()).or_else(|| latest(&name.with_added_extension(extension)))
}

/// Whether there is a file or a pipe at `path`.
fn is_readable(path: &Path) -> bool {
    path.exists() && !path.is_dir()
}

/// The last of `path`, `path_2`, `path_3` and so on, up to the first that is missing.
pub fn latest(path: &Path) -> Option<PathBuf> {
    let version = |number: u32| PathBuf::from(OsString::from_iter([path.as_os_str(), format!("_{number}").as_ref()]));
    std::iter::once(path.into()).chain((2..).map(version)).take_while(|path| is_readable(path)).last()
}
