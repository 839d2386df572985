//! The AMOEBA polarizable force field (Ren and Ponder, J. Phys. Chem. B 107, 5933, 2003), as Tinker defines it.

mod anchors;
pub mod graph;
mod model;
mod nonbonded;
mod scaling;
mod share;
mod surface;
#[cfg(test)]
mod tests;
mod thole;
mod valence;
mod van_der_waals;

pub use model::*;
pub use share::AtomShare;

use crate::domain::{Cell, Machine};
use crate::error::{Result, require};
use crate::forcefield::multipole::DipoleHistory;
use crate::particles::{Arithmetic, Atom, Dynamics, DynamicsSettings, Fix, ForceField, ForceTerm, HostAtoms, Units};
use nonbonded::{NonbondedStage, NonbondedTerm};
use std::rc::Rc;

/// Angstrom, femtosecond, kcal/mol, g/mol and atmosphere, with the digits of Tinker.
pub const UNITS: Units = Units {
    name: "tinker",
    boltzmann: 1.987_204_258_6e-3,
    inertia: 1e6 / 418.4,
    pressure: 68_568.411_2,
    coulomb: 332.063_713_3,
    density: 1.0 / 0.602_214_076,
    dt: 1.0,
    skin: 1.5,
};

/// The parts of the energy, by the names that users see.
pub const TERMS: [&str; 14] = [
    "bond",
    "angle",
    "stretch_bend",
    "urey_bradley",
    "out_of_plane",
    "torsion",
    "pi_torsion",
    "stretch_torsion",
    "angle_torsion",
    "torsion_torsion",
    "vdw",
    "multipole",
    "polarization",
    "restraint",
];

/// How far a system without a cell may spread from where it starts.
const OPEN_SPACE: f64 = 2e4;
/// The stand-in for no cutoff: longer than the diagonal of that space.
const NO_CUTOFF: f64 = 4.0 * OPEN_SPACE;
const MAX_ATOMS_WITHOUT_CUTOFF: usize = 16_000;
/// The longest bond of an atom whose van der Waals site is shifted. It sets the margin of the lists.
const LONGEST_BOND: f64 = 1.5;

/// This rank's atoms at rest at the positions `xyz`, with ids from 1 in the order of the model. Every rank calls this.
pub fn host_atoms(model: &AmoebaModel, xyz: &[[f64; 3]], cell: Option<Cell>) -> Result<HostAtoms> {
    let share = &model.share;
    let open_space = || {
        let middle = share.comm.sum_in_order(xyz.iter().copied()).map(|sum| sum / share.total as f64);
        let [low, high] = [-OPEN_SPACE, OPEN_SPACE].map(|reach| middle.map(|middle| middle + reach));
        Cell { low, high, tilt: None, periodic: [false; 3] }
    };
    let mut host = HostAtoms::new(cell.unwrap_or_else(open_space), 1);
    let own = (u64::from(share.atoms().start) + 1..).zip(xyz.iter().zip(&model.sites));
    host.atoms = own.map(|(id, (&position, site))| Atom { mass: site.mass, ..Atom::new(id, 0, position) }).collect();
    host.redistribute(&share.comm).map(|()| host)
}

/// Puts the atoms on the devices and computes their forces. In a resumed run, the columns of `host` hold the dipoles
/// of the last of the `predicted` steps that the predictor has seen. Every rank calls this.
pub fn start(
    machine: &Rc<Machine>,
    model: &AmoebaModel,
    settings: &DynamicsSettings,
    host: &HostAtoms,
    predicted: u64,
    fixes: Vec<Box<dyn Fix>>,
) -> Result<Dynamics> {
    let mut settings = *settings;
    if cutoff(model) == Some(NO_CUTOFF) {
        let (atoms, limit) = (model.share.total, MAX_ATOMS_WITHOUT_CUTOFF);
        require(atoms <= limit, format!("{atoms} atoms need a cell or a `cutoff`: without, the limit is {limit}"))?;
        // Fixed-point positions would be too coarse, and the lists never need a rebuild.
        (settings.arithmetic, settings.lists.skin) = (Arithmetic::F64, NO_CUTOFF);
    }
    let terms: Vec<Box<dyn ForceTerm>> =
        vec![Box::new(valence::ValenceTerm(model)), Box::new(NonbondedTerm { model, predicted })];
    Dynamics::new(machine, &ForceField { terms, ..ForceField::default() }, &settings, host, fixes)
}

/// The steps that the predictor of the dipoles has seen, for a checkpoint.
pub fn predicted_steps(dynamics: &Dynamics) -> u64 {
    history(dynamics).map_or(0, |history| history.steps)
}

/// Both sets of induced dipoles of each atom of `host`, which are 0 without polarization. Every rank calls this.
pub fn dipoles(dynamics: &mut Dynamics, host: &HostAtoms) -> Result<Vec<[[f64; 3]; 2]>> {
    let mut host = host.clone();
    dynamics.collect_columns(&mut host)?;
    let latest = history(dynamics).map(|history| history.latest_names().map(|name| &host.columns[&name]));
    let of_atom = |atom: usize| latest.map_or([[0.0; 3]; 2], |sets| sets.map(|set| set[atom].value));
    Ok((0..host.atoms.len()).map(of_atom).collect())
}

fn history(dynamics: &Dynamics) -> Option<DipoleHistory> {
    Some(dynamics.force_stage::<NonbondedStage>()?.multipoles.as_ref()?.induction.as_ref()?.predictor.history)
}

/// The distance beyond which atoms do not interact, or nothing if the model has no nonbonded terms. Every rank
/// calls this.
fn cutoff(model: &AmoebaModel) -> Option<f64> {
    let shifts = model.sites.iter().filter_map(|site| site.reduction).map(|(_, factor)| (1.0 - factor).abs());
    let largest_by_rank = model.share.comm.gather_floats(&[shifts.fold(0.0, f64::max)]);
    let margin = 2.0 * (largest_by_rank.into_iter().fold(0.0, f64::max) * LONGEST_BOND);
    let of_vdw = model.van_der_waals.iter().map(|term| term.cutoff.map_or(NO_CUTOFF, |[_, end]| end + margin));
    let of_multipoles = model.electrostatics.iter().map(|term| term.cutoff.unwrap_or(NO_CUTOFF));
    of_vdw.chain(of_multipoles).reduce(f64::max).map(|cutoff| cutoff.min(NO_CUTOFF))
}
