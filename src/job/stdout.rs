//! Writes to standard output, whose reader may leave early, as `head` does.

use crate::error::{Context, Result};
use std::io::{self, Write};

pub fn show(text: &str) -> Result<()> {
    delivered(io::stdout().write_all(text.as_bytes()))
}

/// Ignores a broken pipe, since a reader that has closed it has all that it wants.
pub fn delivered(written: io::Result<()>) -> Result<()> {
    match written {
        Err(cause) if cause.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        written => written.or_system("cannot write to standard output"),
    }
}
