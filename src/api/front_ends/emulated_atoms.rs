//! The trial of atoms in an emulated study, in which this process holds one rank's share as a periodic system.

use super::trial::{StepTimes, Trial, TrialResult, grown};
use crate::comm::Emulation;
use crate::device::selection::DeviceRequest;
use crate::domain::{Cell, Placement, RankCounts};
use crate::error::{Error, Result};
use crate::job::log::format_size;
use crate::job::particles::ParticlePlan;
use crate::math::formula::AXES;

/// A share may have this fraction more or fewer atoms than an even one.
const MOST_UNEVEN: f64 = 0.1;

/// The ranks along each edge in a weak study, where the case is the share.
pub(super) fn weak_grid(counts: RankCounts) -> [usize; 3] {
    grown([1; 3], [true; 3], counts.ranks)
}

/// The ranks along each edge that a run of the `plan`ned case would choose.
pub(super) fn strong_grid(plan: &ParticlePlan, counts: RankCounts) -> Result<[usize; 3]> {
    let work = plan.work.ok_or_else(|| Error::input("an emulated study needs atoms with a cell and a cutoff"))?;
    Ok(work.grid(&counts).ranks)
}

/// Refuses a `cell` that is not periodic along an axis that an emulated job `cuts`.
pub(super) fn check_periodic(cell: &Cell, cuts: [bool; 3]) -> Result<()> {
    let Some(axis) = (0..3).find(|&axis| cuts[axis] && !cell.periodic[axis]) else { return Ok(()) };
    let cause = format!("the emulated job cuts {}, so the box must be periodic along it", AXES[axis]);
    Err(Error::input(format!("{cause}. Make it so, or time the case without --emulate")))
}

/// Refuses the share of a cut into `ranks`, unless its `atom_ratio` to an even share is near 1.
pub(super) fn check_atom_ratio(atom_ratio: f64, ranks: [usize; 3]) -> Result<()> {
    if (atom_ratio - 1.0).abs() <= MOST_UNEVEN {
        return Ok(());
    }
    let (cut, percent) = (format_size(&ranks), 100.0 * atom_ratio);
    Err(Error::input(format!(
        "cut as {cut}, a periodic share has {percent:.0}% of a rank's atoms. The cut may not divide the lattice, the \
         molecules may be too large for a rank's box, or the density may be uneven. Enlarge the system, to multiples \
         of {cut} cells if it is a lattice, or use --weak"
    )))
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
    let (times, atom_ratio) =
        match time(&Trial { placement: &Placement { emulation, ..trial.placement.clone() }, ..*trial })? {
            (TrialResult::Timed(times), atom_ratio) => (times, atom_ratio),
            (unfit, _) => return Ok(unfit),
        };
    if !trial.is_weak {
        tracing::info!(
            "the share has {atom_ratio:.3} times the atoms of an even one, so its times are divided by that"
        );
    }
    let DeviceRequest::List(devices) = &trial.placement.devices else { unreachable!("the study lists the devices") };
    let placement =
        &Placement { devices: DeviceRequest::List(devices[..1].to_vec()), emulation: None, ..*trial.placement };
    let alone = match time(&Trial { placement, ..*trial })?.0 {
        TrialResult::Timed(times) => times.stepping.as_secs_f64() / (trial.steps * devices.len() as u64) as f64,
        unfit => return Ok(unfit),
    };
    let atoms = (times.size[0] * atom_ranks.iter().product::<usize>()) as f64 / atom_ratio;
    let [stepping, halo_wait, agreement] =
        [times.stepping, times.halo_wait, times.agreement].map(|it| it.div_f64(atom_ratio));
    Ok(TrialResult::Timed(StepTimes {
        size: [atoms.round() as usize, 1, 1],
        rank_grid: atom_ranks.into(),
        stepping: stepping + times.modelled,
        halo_wait: halo_wait + times.modelled,
        agreement,
        seconds_alone: Some(alone / atom_ratio),
        ..times
    }))
}
