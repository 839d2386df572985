//! `solver plan` for a script: an estimate from the commands before the first run, which makes no atom.

use crate::comm::Communicator;
use crate::error::Result;
use crate::job::particles::{ParticlePlan, PlannedMemory};
use crate::lammps::{Interpreter, Script};
use crate::particles::Atom;
use std::f64::consts::PI;
use std::path::Path;

/// The device memory per atom, with ghosts and buffers, and per neighbour-list entry, with spare room.
const ATOM_BYTES: f64 = 450.0;
const ENTRY_BYTES: f64 = 5.0;

/// Estimates what the script needs, and checks all of it on the way.
pub fn plan(script: &Script, comm: &Communicator, ranks: usize, devices_per_rank: usize) -> Result<ParticlePlan> {
    let mut interpreter = Interpreter::new(script, comm, &Path::new("out").join(&script.name))?;
    interpreter.skip_to_first_run()?;
    let system = &interpreter.system;
    let (atoms, cutoff) = (system.atoms.expected_count, system.setup.forces.cutoff());
    let neighbors = atoms / system.atoms.cell()?.volume() * 4.0 / 3.0 * PI * (cutoff + system.setup.lists.skin).powi(3);
    let (all_atoms, blocks) = (atoms.round() * size_of::<Atom>() as f64, ranks * devices_per_rank);
    let device_bytes = (atoms * (ATOM_BYTES + ENTRY_BYTES * neighbors) / blocks as f64) as u64;
    Ok(ParticlePlan {
        case: script.name.clone(),
        physics: "md",
        atoms: atoms.round() as u64,
        neighbors_per_atom: neighbors,
        ranks,
        blocks,
        memory: PlannedMemory { device_bytes, host_bytes: all_atoms as u64 / ranks as u64 },
        checkpoint_bytes: all_atoms as u64,
        omissions: [", without a mesh for pppm", ", without bonds and angles"],
    })
}
