//! Results go to standard output; the log and errors go to standard error.

use crate::comm::Communicator;
use crate::error::{Error, Result};
use crate::job::stdout::ignore_broken_pipe;
use std::fmt::Display;
use std::io::{self, IsTerminal, Write};
use std::process::ExitCode;
use tracing::level_filters::LevelFilter;

/// Starts the log. Only rank 0 logs, at the level that `SLABWISE_LOG` names.
pub fn start_log(rank: usize) {
    if rank == 0 {
        let level = std::env::var("SLABWISE_LOG").ok().filter(|level| !level.is_empty());
        let coloured = io::stderr().is_terminal() && std::env::var_os("NO_COLOR").is_none();
        let format = tracing_subscriber::fmt().with_target(false).without_time();
        let log = format.with_ansi(coloured).log_internal_errors(false).with_writer(io::stderr);
        log.with_max_level(level.and_then(|level| level.parse().ok()).unwrap_or(LevelFilter::INFO)).init();
    }
}

pub fn print(text: impl Display) -> Result<()> {
    ignore_broken_pipe(writeln!(io::stdout(), "{text}"))
}

/// Prints a line on rank 0 only. Every rank calls this.
pub fn print_once(comm: &Communicator, text: impl Display) -> Result<()> {
    comm.on_root(|| print(text))
}

/// Prints `error` on rank 0, and gives its exit code.
pub fn fail(error: Error, rank: usize) -> ExitCode {
    if rank == 0 {
        // The line goes out in one write, so that a launcher's own lines cannot split it.
        let _ = io::stderr().write_all(format!("error: {error}\n").as_bytes());
    }
    error.exit_code().into()
}
