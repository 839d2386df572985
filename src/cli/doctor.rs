//! `solver doctor`.

use super::console::print_report;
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
    print_report(comm, &examination, arguments.json)?;
    examination.error.map_or(Ok(()), |cause| Err(Error::system(cause)))
}
