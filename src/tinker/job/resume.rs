//! What `--resume` makes of the output folder of a job of AMOEBA.

use crate::comm::Communicator;
use crate::error::{Error, Result};
use crate::job::particles::{Start, State};
use crate::output::Destination;
use crate::output::checkpoint::particles::Saved;
use crate::output::checkpoint::{Change, Settings};
use crate::tinker::case::{Identity, Setup, sift_changes};
use crate::tinker::simulation::AmoebaCheckpoint;

/// For a case with these `inputs`. One that `is_command` could be a later stage. Every rank calls this.
pub fn find_start(
    comm: &Communicator,
    destination: &Destination,
    setup: &Setup,
    identity: &Identity,
    inputs: &Settings,
    is_command: bool,
) -> Result<Start<AmoebaCheckpoint>> {
    let step_of =
        |earlier: &AmoebaCheckpoint| identity.check(&earlier.identity).and_then(|()| Ok(earlier.place(setup)?.0));
    let (saved, mut past) = match Start::find(comm, &setup.settings(), destination, |_| Ok(inputs.clone()), step_of)? {
        Start::From(saved, past) => (saved, past),
        other => return Ok(other),
    };
    let Saved { path, state: State { memory, case, .. }, .. } = &*saved;
    let (_, time, has_ended) = memory.place(setup)?;
    let sifted = sift_changes(&mut past.new_changes, case, memory.has_moved());
    sifted.map_err(|error| error.at(format_args!("cannot resume from {}", path.display())))?;
    let needs_steps =
        |change: &&Change| change.affects_results() && !change.is_of_end() && change.key != "time.max_drift";
    match (past.new_changes.iter().find(needs_steps), &past.resumed) {
        (Some(change), Some(resumed)) if has_ended => {
            let advice = if is_command { ", or leave --resume out to begin the next stage" } else { "" };
            return Err(Error::input(format!("{}{advice}", resumed.too_late_for(change))));
        }
        (None, _) if has_ended || past.new_changes.is_empty() => {
            if let Some(ending) = past.finish.take() {
                return Ok(Start::Finished(ending));
            }
        }
        _ => {}
    }
    past.log(time);
    Ok(Start::From(saved, past))
}
