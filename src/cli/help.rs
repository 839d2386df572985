//! `solver cases`, `solver completions` and `solver manual`, which describe the program itself.

use super::console::print;
use crate::case::{BUILTINS, builtin};
use crate::error::{Context, Result};
use crate::job::stdout::ignore_broken_pipe;
use std::fs;
use std::io::{self, Write};
use std::path::Path;

pub fn cases(name: Option<&str>) -> Result<()> {
    if let Some(name) = name {
        return print(builtin(name)?.text.trim_end());
    }
    let width = BUILTINS.iter().map(|case| case.name.len()).max().unwrap_or(0);
    BUILTINS.iter().try_for_each(|case| print(format_args!("{:width$}  {}", case.name, case.summary)))
}

pub fn completions(shell: clap_complete::Shell, mut definition: clap::Command) -> Result<()> {
    // `clap_complete` panics on a closed pipe, so it writes to memory first.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut definition, "solver", &mut script);
    ignore_broken_pipe(io::stdout().write_all(&script))
}

pub fn manual(folder: Option<&Path>, definition: clap::Command) -> Result<()> {
    let definition = definition.disable_help_subcommand(true);
    let Some(folder) = folder else {
        return ignore_broken_pipe(clap_mangen::Man::new(definition).render(&mut io::stdout()));
    };
    fs::create_dir_all(folder).or_input(format_args!("cannot use {} as a folder", folder.display()))?;
    clap_mangen::generate_to(definition, folder).or_system(format_args!("cannot write into {}", folder.display()))
}
