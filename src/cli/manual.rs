//! `solver manual`: makes man pages from the definitions of the commands.

use crate::error::{Context, Result};
use crate::job::stdout::delivered;
use std::path::PathBuf;
use std::{fs, io};

#[derive(clap::Args)]
pub struct Arguments {
    /// The folder for solver.1 and a page for each command, such as ~/.local/share/man/man1 [default: print solver.1]
    #[arg(value_name = "DIR")]
    folder: Option<PathBuf>,
}

pub fn main(arguments: &Arguments, definition: clap::Command) -> Result<()> {
    let definition = definition.disable_help_subcommand(true);
    let Some(folder) = &arguments.folder else {
        return delivered(clap_mangen::Man::new(definition).render(&mut io::stdout()));
    };
    fs::create_dir_all(folder).or_input(format_args!("cannot use {} as a folder", folder.display()))?;
    clap_mangen::generate_to(definition, folder).or_system(format_args!("cannot write into {}", folder.display()))
}
