//! The trial of atoms in an emulated study, in which this process holds one rank's share as a periodic system.

use super::trial::{StepTimes, Trial, TrialResult, grown};
use crate::comm::Emulation;
use crate::device::selection::DeviceRequest;
use crate::domain::{Placement, RankCounts};
use crate::error::{Error, Result};

/// Times the share of a rank in a job with these `counts`, and then the same atoms as one block without neighbours.
pub(super) fn time_trial(
    counts: RankCounts,
    trial: &Trial,
    time: &dyn Fn(&Trial) -> Result<TrialResult>,
) -> Result<TrialResult> {
    if !trial.is_weak {
        return Err(Error::input("only a weak study of atoms can be emulated"));
    }
    let atom_ranks = grown([1; 3], [true; 3], counts.ranks);
    let emulation = trial.placement.emulation.map(|job| Emulation { atom_ranks, ..job });
    let times = match time(&Trial { placement: &Placement { emulation, ..trial.placement.clone() }, ..*trial })? {
        TrialResult::Timed(times) => times,
        unfit => return Ok(unfit),
    };
    let DeviceRequest::List(devices) = &trial.placement.devices else { unreachable!("the study lists the devices") };
    let placement =
        &Placement { devices: DeviceRequest::List(devices[..1].to_vec()), emulation: None, ..*trial.placement };
    let alone = match time(&Trial { placement, ..*trial })? {
        TrialResult::Timed(times) => times.stepping.as_secs_f64() / (trial.steps * devices.len() as u64) as f64,
        unfit => return Ok(unfit),
    };
    let size = [times.size[0] * counts.ranks, 1, 1];
    Ok(TrialResult::Timed(StepTimes { size, rank_grid: atom_ranks.into(), seconds_alone: Some(alone), ..times }))
}
