//! The AMOEBA polarizable force field (Ren and Ponder, J. Phys. Chem. B 107, 5933, 2003), as Tinker defines it.

mod conjugate;
mod coupling;
mod dispersion;
mod geometry;
mod induction;
mod leaders;
mod model;
mod nonbonded;
mod poles;
mod predictor;
mod radial;
mod reciprocal;
mod scaling;
mod sites;
mod surface;
mod terms;
#[cfg(test)]
mod tests;
mod valence;

pub use model::*;

use crate::comm::Communicator;
use crate::domain::{Cell, Machine};
use crate::error::{Error, Result};
use crate::particles::interactions::{Interactions, Part};
use crate::particles::{Account, Arithmetic, Atom, Dynamics, Fix, Roll, Settings, Units};
use nonbonded::{Nonbonded, Plan};
use sites::Sites;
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
pub const TERMS: [(&str, Account); 14] = [
    ("bond", Account::Bonds),
    ("angle", Account::Angles),
    ("stretch_bend", Account::StretchBends),
    ("urey_bradley", Account::UreyBradleys),
    ("out_of_plane", Account::OutOfPlane),
    ("torsion", Account::Torsions),
    ("pi_torsion", Account::PiTorsions),
    ("stretch_torsion", Account::StretchTorsions),
    ("angle_torsion", Account::AngleTorsions),
    ("torsion_torsion", Account::TorsionTorsions),
    ("vdw", Account::VanDerWaals),
    ("multipole", Account::Coulomb),
    ("polarization", Account::Polarization),
    ("restraint", Account::Restraints),
];

/// How far a system without a cell may spread from where it starts.
const OPEN_SPACE: f64 = 2e4;
/// Longer than the diagonal of that space.
const NO_CUTOFF: f64 = 4.0 * OPEN_SPACE;
const MOST_WITHOUT_CUTOFF: usize = 16_000;
/// That of an atom whose van der Waals site is shifted, for the margin of the lists.
const LONGEST_BOND: f64 = 1.5;

/// The atoms at rest, with ids from 1 in the order of the model. Every rank calls this, with all `positions`.
pub fn roll(comm: &Communicator, model: &Model, positions: &[[f64; 3]], cell: Option<Cell>) -> Result<Roll> {
    let middle = [0, 1, 2].map(|a| positions.iter().map(|position| position[a]).sum::<f64>() / positions.len() as f64);
    let [low, high] = [-OPEN_SPACE, OPEN_SPACE].map(|reach| middle.map(|middle| middle + reach));
    let mut roll = Roll::new(cell.unwrap_or(Cell { low, high, tilt: None, periodic: [false; 3] }), 1);
    let share = positions.len().div_ceil(comm.size());
    let own = (1..).zip(positions.iter().zip(&model.sites)).skip(comm.rank() * share).take(share);
    roll.atoms = own.map(|(id, (&position, site))| Atom { mass: site.mass, ..Atom::new(id, 0, position) }).collect();
    roll.settle(comm).map(|()| roll)
}

/// Puts the atoms on the devices and computes their forces. In a resumed run, the columns of `roll` hold the dipoles
/// of the last of the `predicted` steps that the predictor has seen.
/// Every rank calls this.
pub fn start(
    machine: &Rc<Machine>,
    model: &Model,
    settings: &Settings,
    roll: &Roll,
    predicted: u64,
    fixes: Vec<Box<dyn Fix>>,
) -> Result<Dynamics> {
    let (mut interactions, mut settings, cutoff) = (Interactions::default(), *settings, cutoff(model));
    if cutoff == Some(NO_CUTOFF) {
        // Fixed-point positions would be too coarse, and the lists are good for ever.
        (settings.arithmetic, settings.lists.skin) = (Arithmetic::F64, NO_CUTOFF);
    }
    interactions.bonding.get_or_insert_default();
    valence::add(&mut interactions, model, roll);
    interactions.leaders = settings.monte_carlo.map(|_| leaders::add(&mut interactions, model, roll));
    let depth = match model.electrostatics.as_ref().and_then(|own| own.polarization.as_ref()) {
        Some(own) if own.is_mutual && own.predicts && !settings.minimizing => predictor::DEPTH,
        polarization => polarization.is_some().into(),
    };
    let first_column = interactions.columns.end();
    (0..2 * depth).for_each(|number| _ = interactions.columns.add(format!("dipoles {number:03}")));
    // A run that has been told to predict in another way starts again.
    let steps = if roll.columns.len() == 2 * depth { predicted } else { 0 };
    let history = predictor::History { first_column, depth, steps };
    if let Some(cutoff) = cutoff {
        let (sites, scales) = (
            Sites::add(&mut interactions, model, roll),
            scaling::add(&mut interactions, model, roll, settings.arithmetic.precision())?,
        );
        let plan = Plan { model, sites, scales, farthest: NO_CUTOFF, skin: settings.lists.skin, history };
        interactions.cutoffs = vec![cutoff];
        interactions.tail = model.van_der_waals.as_ref().map_or([0.0; 2], |own| own.tail(model));
        interactions.responder = Some(Box::new(|system, ghosts, loops| {
            let (nonbonded, fetch) = Nonbonded::new(system, ghosts, plan)?;
            loops.push((Part::Pairs, fetch));
            Ok(Box::new(nonbonded))
        }));
    }
    if cutoff == Some(NO_CUTOFF) && model.sites.len() > MOST_WITHOUT_CUTOFF {
        return Err(Error::input(format!(
            "{} atoms need a cell or a `cutoff`: without, the limit is {MOST_WITHOUT_CUTOFF}",
            model.sites.len()
        )));
    }
    Dynamics::new(machine, interactions, &settings, roll, fixes)
}

/// The distance between atoms beyond which they do not interact, unless none do.
fn cutoff(model: &Model) -> Option<f64> {
    let shift = model
        .sites
        .iter()
        .filter_map(|site| site.reduction)
        .map(|(_, factor)| (1.0 - factor).abs() * LONGEST_BOND)
        .fold(0.0, f64::max);
    let of_sites = model.van_der_waals.iter().map(|own| own.cutoff.map_or(NO_CUTOFF, |[_, end]| end + 2.0 * shift));
    of_sites
        .chain(model.electrostatics.iter().map(|own| own.cutoff.unwrap_or(NO_CUTOFF)))
        .reduce(f64::max)
        .map(|cutoff| cutoff.min(NO_CUTOFF))
}
