//! Writes to standard output, whose reader may leave early, as `head` does.

use crate::error::{Context, Result};
use std::io::{self, Write};

pub fn show(text: &str) -> Result<()> {
    ignore_broken_pipe(io::stdout().write_all(text.as_bytes()))
}

/// A reader that has closed the pipe has all that it wants, so that is no error.
pub fn ignore_broken_pipe(written: io::Result<()>) -> Result<()> {
    match written {
        Err(cause) if cause.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        written => written.or_system("cannot write to standard output"),
    }
}
