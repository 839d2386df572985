//! `solver doctor`: examines MPI, the GPUs and the links between them.

use super::console::print_once;
use super::placement::PlacementArguments;
use crate::comm::Communicator;
use crate::error::{Error, Result};
use crate::tools::doctor::examine;

#[derive(clap::Args)]
pub struct Arguments {
    /// Print JSON, in bytes and seconds
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    placement: PlacementArguments,
}

pub fn main(arguments: &Arguments, comm: &Communicator) -> Result<()> {
    let examination = examine(comm, &arguments.placement.apply(comm)?)?;
    let json = || serde_json::to_string_pretty(&examination).expect("an examination is plain data");
    print_once(comm, if arguments.json { json() } else { examination.to_string() })?;
    examination.error.map_or(Ok(()), |cause| Err(Error::system(cause)))
}
