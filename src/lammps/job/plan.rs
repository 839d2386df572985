//! `solver plan` for a script: an estimate from the commands before the first run, which makes no atom.

use crate::comm::Communicator;
use crate::error::Result;
use crate::job::particles::{Estimate, Plan};
use crate::lammps::{Interpreter, Script};
use crate::particles::Atom;
use std::f64::consts::PI;
use std::path::Path;

/// On a device, for an atom with its share of ghosts and buffers, and for an entry of its list with the spare room.
const ATOM_BYTES: f64 = 450.0;
const ENTRY_BYTES: f64 = 5.0;

/// It checks the whole script on the way.
pub fn plan(script: &Script, comm: &Communicator, ranks: usize, devices_per_rank: usize) -> Result<Plan> {
    let mut interpreter = Interpreter::new(script, comm, &Path::new("out").join(&script.name))?;
    interpreter.skip_to_first_run()?;
    let system = &interpreter.system;
    let (atoms, cutoff) = (system.atoms.expected, system.setup.forces.cutoff());
    let neighbors = atoms / system.atoms.cell()?.volume() * 4.0 / 3.0 * PI * (cutoff + system.setup.lists.skin).powi(3);
    let roll = atoms.round() * size_of::<Atom>() as f64;
    let estimate = Estimate {
        physics: "md",
        atoms,
        neighbors,
        device_bytes: atoms * (ATOM_BYTES + ENTRY_BYTES * neighbors),
        host_bytes: roll / ranks as f64,
        checkpoint_bytes: roll,
        omissions: [", without a mesh for pppm", ", without bonds and angles"],
    };
    Ok(Plan::new(&script.name, estimate, ranks, devices_per_rank))
}
