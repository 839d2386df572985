//! `solver plan` for a script: an estimate from the commands before the first run, which makes no atom.

use crate::comm::Communicator;
use crate::error::Result;
use crate::job::particles::{ForceKind, ParticlePlan, PlannedMemory, StepWork};
use crate::lammps::{Interpreter, Script};
use crate::particles::{Atom, BondedKind};
use std::f64::consts::PI;
use std::path::Path;

/// The device memory per atom, with its buffers, and per neighbour-list entry, with spare room.
const ATOM_BYTES: f64 = 450.0;
const ENTRY_BYTES: f64 = 5.0;
/// The true mesh of an Ewald sum depends on the charges. At usual accuracies, about this many spacings make a cutoff.
const SPACINGS_PER_CUTOFF: f64 = 8.0;

/// Estimates what the script needs, and checks all of it on the way.
pub fn plan(script: &Script, comm: &Communicator, ranks: usize, devices_per_rank: usize) -> Result<ParticlePlan> {
    let mut interpreter = Interpreter::new(script, comm, &Path::new("out").join(&script.name))?;
    interpreter.skip_to_first_run()?;
    let system = &interpreter.system;
    let (atoms, cutoff) = (system.atoms.expected_count, system.setup.forces.cutoff());
    let (cell, ghost_width) = (system.atoms.cell()?, cutoff + system.setup.lists.skin);
    let neighbors = atoms / cell.volume() * 4.0 / 3.0 * PI * ghost_width.powi(3);
    let kind = system.setup.forces.kind();
    let mesh = (kind == ForceKind::Charges).then(|| cell.lengths().map(|length| SPACINGS_PER_CUTOFF * length / cutoff));
    let work = StepWork { kind, arithmetic: script.arithmetic, cell, ghost_width, neighbors, mesh };
    let (all_atoms, blocks) = (atoms.round() * size_of::<Atom>() as f64, ranks * devices_per_rank);
    let device_bytes = (atoms * (ATOM_BYTES + ENTRY_BYTES * neighbors) / blocks as f64) as u64;
    let has_bonds = system.setup.forces.has_style(BondedKind::Bond);
    Ok(ParticlePlan {
        case: script.name.clone(),
        physics: "md",
        atoms: atoms.round() as u64,
        neighbors_per_atom: neighbors,
        ranks,
        blocks,
        memory: PlannedMemory { device_bytes, host_bytes: all_atoms as u64 / ranks as u64 },
        checkpoint_bytes: all_atoms as u64,
        omissions: [
            if mesh.is_some() { ", not counting the Ewald sum" } else { "" },
            if has_bonds { ", not counting bonded terms" } else { "" },
        ],
        work: Some(work).filter(|_| cutoff > 0.0 && atoms > 0.0),
    })
}
