//! `solver verify`: checks the machine against exact solutions.

use super::console::print;
use super::placement::PlacementArguments;
use crate::comm::Communicator;
use crate::error::{Error, Result};
use crate::tools::verify::checks;

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    placement: PlacementArguments,
}

pub fn main(arguments: &Arguments, comm: &Communicator) -> Result<()> {
    let (mut count, mut failures, mut printed) = (0, 0, Ok(()));
    checks(comm, &arguments.placement.apply(comm)?, |check| {
        count += 1;
        failures += usize::from(!check.passed);
        if comm.rank() == 0 && printed.is_ok() {
            let verdict = if check.passed { "ok" } else { "FAILED" };
            printed = print(format_args!("{verdict:6}  {}: {}", check.name, check.detail));
        }
    })?;
    let verdict =
        if failures == 0 { Ok(()) } else { Err(Error::solution(format!("{failures} of {count} checks failed"))) };
    comm.agree(verdict.and(printed))
}
