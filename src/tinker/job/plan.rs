//! `solver plan` for AMOEBA: an estimate from a small part of the system.

use crate::error::Result;
use crate::forcefield::amoeba::UNITS;
use crate::job::particles::{Estimate, Plan};
use crate::particles::{Arithmetic, Atom, AtomVector};
use crate::tinker::case::{HOST_BYTES_PER_ATOM, Recipe, Setup};
use std::f64::consts::PI;

/// On a device: for an atom with its share of ghosts and buffers, for an entry of a list, and for a point of the mesh.
const ATOM_BYTES: f64 = 3000.0;
const ENTRY_BYTES: f64 = 5.0;
const POINT_BYTES: f64 = 64.0;
/// The vectors of an atom's dipoles that a predictor keeps.
const HISTORY: usize = 32;

pub(super) fn checkpoint_bytes(setup: &Setup) -> f64 {
    let predicts = setup.model.electrostatics.iter().flat_map(|own| &own.polarization).any(|own| own.predicts);
    (setup.model.sites.len() * (size_of::<Atom>() + usize::from(predicts) * HISTORY * size_of::<AtomVector>())) as f64
}

/// It checks the case and its files on the way.
pub fn plan(recipe: &Recipe, ranks: usize, devices_per_rank: usize) -> Result<Plan> {
    let (sample, times) = recipe.sample();
    let setup = sample.load()?;
    let (model, atoms) = (&setup.model, setup.model.sites.len() as f64);
    let within = |cutoff: Option<f64>| match setup.geometry.cell.zip(cutoff) {
        Some((cell, cutoff)) => atoms / cell.volume() * 4.0 / 3.0 * PI * (cutoff + UNITS.skin).powi(3),
        None => atoms - 1.0,
    };
    let contacts = model.van_der_waals.as_ref().map_or(0.0, |own| within(own.cutoff.map(|ends| ends[1])));
    let charges = model.electrostatics.as_ref().map_or(0.0, |own| within(own.cutoff));
    let points = model.electrostatics.as_ref().and_then(|own| own.ewald).map_or(0, |own| own.points.iter().product());
    // Each pair of multipoles keeps a few numbers for the iteration.
    let kept = if setup.arithmetic == Arithmetic::Mixed { 20.0 } else { 40.0 };
    let per_atom = ATOM_BYTES + ENTRY_BYTES * (contacts + charges) + kept * charges;
    let estimate = Estimate {
        physics: "amoeba",
        atoms: atoms * times,
        neighbors: contacts.max(charges),
        device_bytes: (atoms * per_atom + POINT_BYTES * points as f64) * times,
        host_bytes: atoms * times * (HOST_BYTES_PER_ATOM + size_of::<Atom>() as f64 / ranks as f64),
        checkpoint_bytes: checkpoint_bytes(&setup) * times,
        omissions: ["", ""],
    };
    Ok(Plan::new(&setup.name, estimate, ranks, devices_per_rank))
}
