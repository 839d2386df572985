//! `solver plan` for AMOEBA: an estimate from a small part of the system.

use crate::comm::Communicator;
use crate::error::Result;
use crate::forcefield::amoeba::UNITS;
use crate::job::particles::{ForceKind, ParticlePlan, PlannedMemory, StepWork};
use crate::particles::{Arithmetic, Atom, AtomVector};
use crate::tinker::case::{AmoebaCase, AmoebaSetup, HOST_BYTES_PER_ATOM};
use std::f64::consts::PI;

/// The device memory of an atom with its buffers, of a neighbour-list entry, and of a PME point.
const ATOM_BYTES: f64 = 3000.0;
const ENTRY_BYTES: f64 = 5.0;
const POINT_BYTES: f64 = 64.0;
/// The number of earlier dipoles that the predictor keeps for each atom.
const HISTORY: usize = 32;

pub(super) fn checkpoint_bytes(setup: &AmoebaSetup) -> f64 {
    let predicts = setup.model.electrostatics.iter().flat_map(|term| &term.polarization).any(|term| term.predicts);
    (setup.model.share.total * (size_of::<Atom>() + usize::from(predicts) * HISTORY * size_of::<AtomVector>())) as f64
}

/// Estimates what the case needs, and checks it and its files on the way.
pub fn plan(case: &AmoebaCase, ranks: usize, devices_per_rank: usize) -> Result<ParticlePlan> {
    let (sample, times) = case.sample();
    let setup = sample.load(&Communicator::single())?;
    let (model, atoms) = (&setup.model, setup.model.share.total as f64);
    let within = |cutoff: Option<f64>| match setup.geometry.cell.zip(cutoff) {
        Some((cell, cutoff)) => atoms / cell.volume() * 4.0 / 3.0 * PI * (cutoff + UNITS.skin).powi(3),
        None => atoms - 1.0,
    };
    let vdw_neighbors = model.van_der_waals.as_ref().map_or(0.0, |term| within(term.cutoff.map(|ends| ends[1])));
    let multipole_neighbors = model.electrostatics.as_ref().map_or(0.0, |term| within(term.cutoff));
    let ewald = model.electrostatics.as_ref().and_then(|term| term.ewald);
    let points = ewald.map_or(0, |mesh| mesh.points.iter().product());
    // Each pair of multipoles keeps this many bytes for the dipole solver.
    let pair_bytes = if setup.arithmetic == Arithmetic::Mixed { 20.0 } else { 40.0 };
    let per_atom = ATOM_BYTES + ENTRY_BYTES * (vdw_neighbors + multipole_neighbors) + pair_bytes * multipole_neighbors;
    let blocks = ranks * devices_per_rank;
    let device_bytes = ((atoms * per_atom + POINT_BYTES * points as f64) * times / blocks as f64) as u64;
    let host_bytes = (atoms * times * (HOST_BYTES_PER_ATOM + size_of::<Atom>() as f64) / ranks as f64) as u64;
    let (growth, vdw_cutoff) = (case.growth_from(&sample), model.van_der_waals.as_ref().and_then(|term| term.cutoff));
    let cutoffs = [vdw_cutoff.map(|ends| ends[1]), model.electrostatics.as_ref().and_then(|term| term.cutoff)];
    let work = setup.geometry.cell.zip(cutoffs.into_iter().flatten().reduce(f64::max)).map(|(cell, cutoff)| StepWork {
        kind: ForceKind::Amoeba,
        arithmetic: setup.arithmetic,
        cell: cell.stretched(growth),
        ghost_width: cutoff + UNITS.skin,
        neighbors: if model.electrostatics.is_some() { multipole_neighbors } else { vdw_neighbors },
        mesh: ewald.map(|mesh| [0, 1, 2].map(|axis| mesh.points[axis] as f64 * growth[axis])),
    });
    Ok(ParticlePlan {
        case: setup.name.clone(),
        physics: "amoeba",
        atoms: (atoms * times).round() as u64,
        neighbors_per_atom: vdw_neighbors.max(multipole_neighbors),
        ranks,
        blocks,
        memory: PlannedMemory { device_bytes, host_bytes },
        checkpoint_bytes: (checkpoint_bytes(&setup) * times) as u64,
        omissions: ["", ""],
        work,
    })
}
