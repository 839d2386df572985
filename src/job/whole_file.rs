//! Small files that several jobs may write at once.

use crate::error::{Context, Result};
use std::fs::Permissions;
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

/// Each writer has a draft of its own, so a reader finds one whole version or another.
pub fn write_whole(path: &Path, text: &str) -> Result<()> {
    let write = || -> io::Result<()> {
        let folder = path.parent().unwrap_or(Path::new("."));
        let mut draft = tempfile::Builder::new().permissions(Permissions::from_mode(0o666)).tempfile_in(folder)?;
        draft.write_all(text.as_bytes())?;
        draft.as_file().sync_data()?;
        draft.persist(path)?;
        Ok(())
    };
    write().or_system(format_args!("cannot write {}", path.display()))
}
