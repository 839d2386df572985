//! Which file a name stands for. Tinker never overwrites `name.xyz`: it goes on to `name.xyz_2`, and reads the last.

use crate::error::{Error, Result};
use std::path::{Path, PathBuf};

/// The coordinate file that `name` stands for: `.xyz` is optional, and the highest version (`name.xyz_2`) is taken.
pub fn find_xyz(name: &Path) -> Result<PathBuf> {
    let found = find(name, "xyz").or_else(|| find(name, "arc"));
    found.ok_or_else(|| Error::input(format!("there is no coordinate file {}", name.display())))
}

/// The `explicit` key file, or else NAME.key beside the coordinates, or else tinker.key.
pub fn find_key(xyz: &Path, explicit: Option<&Path>) -> Result<Option<PathBuf>> {
    let Some(name) = explicit else {
        return Ok(latest(&xyz.with_extension("key")).or_else(|| latest(&xyz.with_file_name("tinker.key"))));
    };
    find(name, "key").map(Some).ok_or_else(|| Error::input(format!("there is no key file {}", name.display())))
}

/// The parameter file of this name, from `folder` or else from the working folder.
pub fn find_parameters(name: &str, folder: &Path) -> Option<PathBuf> {
    let at_home = name.strip_prefix("~/").and_then(|name| Some(std::env::home_dir()?.join(name)));
    let name = at_home.unwrap_or(name.into());
    find(&folder.join(&name), "prm").or_else(|| find(&name, "prm"))
}

fn find(name: &Path, extension: &str) -> Option<PathBuf> {
    let extended = name.with_added_extension(extension);
    let [first, second] = if name.extension().is_some() { [name, &extended] } else { [&extended, name] };
    latest(first).or_else(|| latest(second))
}

/// The last in an unbroken row of versions.
pub fn latest(path: &Path) -> Option<PathBuf> {
    let version = |number: u32| {
        let mut name = path.as_os_str().to_owned();
        name.push(format!("_{number}"));
        PathBuf::from(name)
    };
    std::iter::once(path.into()).chain((2..).map(version)).take_while(|path| path.exists() && !path.is_dir()).last()
}
