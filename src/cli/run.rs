//! `solver run`.

use super::placement::PlacementArguments;
use super::{console, demo};
use crate::case::{Case, Source};
use crate::comm::Communicator;
use crate::error::Result;
use crate::output::Destination;
use crate::run::job;
use std::path::{Path, PathBuf};

#[derive(clap::Args)]
pub struct Arguments {
    /// A .toml file, a built-in case's name or an astaroth.conf [default: ./case.toml, or else a short demo]
    case: Option<PathBuf>,
    /// The folder for the results [default: out/<case name>]
    #[arg(long, value_name = "DIR")]
    output: Option<PathBuf>,
    /// Replace the results of an earlier run in that folder
    #[arg(long)]
    overwrite: bool,
    /// Override one key of the case; repeatable
    #[arg(long = "set", value_name = "TABLE.KEY=VALUE")]
    overrides: Vec<String>,
    #[command(flatten)]
    placement: PlacementArguments,
}

pub fn main(arguments: &Arguments, comm: &Communicator) -> Result<()> {
    let placement = arguments.placement.apply(comm)?;
    let local = Some(Path::new("case.toml")).filter(|path| comm.rank() == 0 && path.symlink_metadata().is_ok());
    let source = comm.on_root(|| arguments.case.as_deref().or(local).map(Source::find).transpose())?;
    let is_demo = source.is_none();
    let source = source.unwrap_or_else(|| demo::source(comm.size(), &placement.devices));
    let case = comm.agree(Case::new(source, &arguments.overrides))?;
    let folder = arguments.output.clone().or_else(|| (!is_demo).then(|| Path::new("out").join(&case.name)));
    let destination = folder.map(|path| Destination { path, overwrite: arguments.overwrite });

    let summary = job::run(&case, comm, &placement, destination.as_ref())?;

    let results = match destination {
        Some(destination) => format!("results are in {}", destination.path.display()),
        None => demo::results(&summary.diagnostics),
    };
    console::print_once(comm, format_args!("finished at step {}, time {}; {results}", summary.steps, summary.time))
}
