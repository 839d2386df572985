//! `solver plan` for particles: an estimate from the commands before the first run, which makes no atom.

use crate::case::lammps::{Interpreter, Script};
use crate::comm::Communicator;
use crate::error::Result;
use crate::particles::Atom;
use crate::run::log::counted;
use bytesize::ByteSize;
use serde::Serialize;
use std::f64::consts::PI;
use std::fmt;
use std::path::Path;

/// On a device, for an atom with its share of ghosts and buffers, and for an entry of its list with the spare room.
const ATOM_BYTES: f64 = 450.0;
const ENTRY_BYTES: f64 = 5.0;

#[derive(Serialize)]
pub struct Plan {
    case: String,
    physics: &'static str,
    atoms: u64,
    /// Within the cutoff and the skin, at the mean density of the box.
    neighbors_per_atom: f64,
    ranks: usize,
    blocks: usize,
    memory: Memory,
    checkpoint_bytes: u64,
}

#[derive(Serialize)]
struct Memory {
    /// Of each block, and of each rank.
    device_bytes: u64,
    host_bytes: u64,
}

impl Plan {
    /// It checks the whole script on the way.
    pub fn new(script: &Script, comm: &Communicator, ranks: usize, devices_per_rank: usize) -> Result<Self> {
        let mut interpreter = Interpreter::new(script, comm, &Path::new("out").join(&script.name))?;
        let (atoms, cutoff) = interpreter.estimate()?;
        let (system, blocks) = (&interpreter.system, ranks * devices_per_rank);
        let neighbors = atoms / system.cell()?.volume() * 4.0 / 3.0 * PI * (cutoff + system.lists.skin).powi(3);
        let roll = atoms.round() * size_of::<Atom>() as f64;
        Ok(Self {
            case: script.name.clone(),
            physics: "md",
            atoms: atoms.round() as u64,
            neighbors_per_atom: neighbors,
            ranks,
            blocks,
            memory: Memory {
                device_bytes: (atoms / blocks as f64 * (ATOM_BYTES + ENTRY_BYTES * neighbors)) as u64,
                host_bytes: (roll / ranks as f64) as u64,
            },
            checkpoint_bytes: roll as u64,
        })
    }
}

impl fmt::Display for Plan {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let (ranks, blocks) = (counted(self.ranks, "rank"), counted(self.blocks, "block"));
        writeln!(out, "{:15}{}, md with about {} atoms", "case", self.case, self.atoms)?;
        writeln!(out, "{:15}{ranks}, {blocks} of about {} atoms", "layout", self.atoms / self.blocks as u64)?;
        writeln!(out, "{:15}about {:.0} for each atom", "neighbours", self.neighbors_per_atom)?;
        writeln!(
            out,
            "{:15}about {} per block, without a mesh for pppm",
            "device memory",
            ByteSize(self.memory.device_bytes)
        )?;
        writeln!(
            out,
            "{:15}about {} per rank, besides its CPU blocks",
            "host memory",
            ByteSize(self.memory.host_bytes)
        )?;
        write!(out, "{:15}{} per checkpoint, without bonds and angles", "disk", ByteSize(self.checkpoint_bytes))
    }
}
