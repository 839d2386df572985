//! `solver completions`: prints the script by which a shell completes commands and options.

use crate::error::Result;
use crate::job::stdout::delivered;
use clap_complete::Shell;
use std::io::{self, Write};

#[derive(clap::Args)]
pub struct Arguments {
    /// The shell that will read the script
    shell: Shell,
}

pub fn main(arguments: &Arguments, mut definition: clap::Command) -> Result<()> {
    // The generator panics if it cannot write, so it writes to memory and not to a pipe.
    let mut script = Vec::new();
    clap_complete::generate(arguments.shell, &mut definition, "solver", &mut script);
    delivered(io::stdout().write_all(&script))
}
