//! `solver doctor` and `solver verify`, which check the machine.

use super::console::{print, print_once};
use super::placement::PlacementArguments;
use crate::comm::Communicator;
use crate::error::{Error, Result};
use crate::tools::doctor::examine;
use crate::tools::verify::checks;

pub fn doctor(json: bool, placement: &PlacementArguments, comm: &Communicator) -> Result<()> {
    let diagnosis = examine(comm, &placement.apply(comm)?)?;
    let as_json = || serde_json::to_string_pretty(&diagnosis).expect("a diagnosis is plain data");
    print_once(comm, if json { as_json() } else { diagnosis.to_string() })?;
    diagnosis.error.map_or(Ok(()), |cause| Err(Error::system(cause)))
}

pub fn verify(placement: &PlacementArguments, comm: &Communicator) -> Result<()> {
    let (mut count, mut failures, mut printed) = (0, 0, Ok(()));
    checks(comm, &placement.apply(comm)?, &mut |has_passed, description| {
        count += 1;
        failures += usize::from(!has_passed);
        if comm.rank() == 0 && printed.is_ok() {
            printed = print(format_args!("{:6}  {description}", if has_passed { "ok" } else { "FAILED" }));
        }
    })?;
    let failure = Error::solution(format!("{failures} of {count} checks failed"));
    comm.agree(if failures == 0 { printed } else { Err(failure) })
}
