//! What all jobs of particles have in common: the step loop, the search for a checkpoint, and the summary.

mod driver;
mod plan;
mod resume;
mod summary;

pub use driver::{Account, Course, Driver};
pub use plan::{Estimate, Plan};
pub use resume::{Past, Start, State};
pub use summary::{Subject, Summary, log_layout, log_opening};

use crate::error::{Context, Result};
use std::io::{ErrorKind, Write};

/// Writes to standard output. A reader that has closed the pipe has all that it wants.
pub fn show(text: &str) -> Result<()> {
    match std::io::stdout().write_all(text.as_bytes()) {
        Err(cause) if cause.kind() != ErrorKind::BrokenPipe => Err(cause).or_system("cannot write to standard output"),
        _ => Ok(()),
    }
}
