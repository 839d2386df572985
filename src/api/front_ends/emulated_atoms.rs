//! The trial of atoms in an emulated study, in which this process holds one rank's share as a periodic system.

use super::trial::{StepTimes, Trial, TrialResult, grown};
use crate::comm::Emulation;
use crate::device::selection::DeviceRequest;
use crate::domain::{Placement, RankCounts};
use crate::error::{Error, Result};
use crate::job::particles::ParticlePlan;

/// A share may have this fraction more or fewer atoms than an even one.
const MOST_UNEVEN: f64 = 0.25;

/// The ranks along each edge in a weak study, where the case is the share.
pub(super) fn weak_grid(counts: RankCounts) -> [usize; 3] {
    grown([1; 3], [true; 3], counts.ranks)
}

/// The ranks along each edge that a run of the `plan`ned case would choose.
pub(super) fn strong_grid(plan: &ParticlePlan, counts: RankCounts) -> Result<[usize; 3]> {
    let work = plan.work.ok_or_else(|| Error::input("an emulated study needs atoms with a cell and a cutoff"))?;
    Ok(work.grid(&counts).ranks)
}

/// Refuses a share that has `filling` times the atoms of an even one, unless that is near 1.
pub(super) fn check_filling(filling: f64) -> Result<()> {
    let cause = "its molecules are too large for a rank's box, or its density is uneven";
    let message =
        || format!("a periodic share of the case has {:.0}% of a rank's atoms: {cause}. Use --weak", 100.0 * filling);
    if (filling - 1.0).abs() <= MOST_UNEVEN { Ok(()) } else { Err(Error::input(message())) }
}

/// Times the share of one rank among `atom_ranks`, and then the same atoms as one block without neighbours. `time` sets
/// the share up and times it. It also gives the share's atoms over those of an even one, by which the times are
/// divided.
pub(super) fn time_trial(
    atom_ranks: [usize; 3],
    trial: &Trial,
    time: &dyn Fn(&Trial) -> Result<(TrialResult, f64)>,
) -> Result<TrialResult> {
    let emulation = trial.placement.emulation.map(|job| Emulation { atom_ranks, ..job });
    let (times, filling) =
        match time(&Trial { placement: &Placement { emulation, ..trial.placement.clone() }, ..*trial })? {
            (TrialResult::Timed(times), filling) => (times, filling),
            (unfit, _) => return Ok(unfit),
        };
    let DeviceRequest::List(devices) = &trial.placement.devices else { unreachable!("the study lists the devices") };
    let placement =
        &Placement { devices: DeviceRequest::List(devices[..1].to_vec()), emulation: None, ..*trial.placement };
    let alone = match time(&Trial { placement, ..*trial })?.0 {
        TrialResult::Timed(times) => times.stepping.as_secs_f64() / (trial.steps * devices.len() as u64) as f64,
        unfit => return Ok(unfit),
    };
    let atoms = (times.size[0] * atom_ranks.iter().product::<usize>()) as f64 / filling;
    let [stepping, halo_wait, agreement] =
        [times.stepping, times.halo_wait, times.agreement].map(|it| it.div_f64(filling));
    Ok(TrialResult::Timed(StepTimes {
        size: [atoms.round() as usize, 1, 1],
        rank_grid: atom_ranks.into(),
        stepping: stepping + times.modelled,
        halo_wait: halo_wait + times.modelled,
        agreement,
        seconds_alone: Some(alone / filling),
        ..times
    }))
}
