//! `solver plan` for particles.

use crate::job::log::counted;
use bytesize::ByteSize;
use serde::Serialize;
use std::fmt;

pub struct Estimate {
    pub physics: &'static str,
    pub atoms: f64,
    pub neighbors: f64,
    /// Of all blocks, and of each rank.
    pub device_bytes: f64,
    pub host_bytes: f64,
    pub checkpoint_bytes: f64,
    /// In words, what the first and the last of these leave out.
    pub omissions: [&'static str; 2],
}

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
    #[serde(skip)]
    omissions: [&'static str; 2],
}

#[derive(Serialize)]
struct Memory {
    /// Of each block, and of each rank.
    device_bytes: u64,
    host_bytes: u64,
}

impl Plan {
    pub fn new(case: &str, estimate: Estimate, ranks: usize, devices_per_rank: usize) -> Self {
        let blocks = ranks * devices_per_rank;
        Self {
            case: case.into(),
            physics: estimate.physics,
            atoms: estimate.atoms.round() as u64,
            neighbors_per_atom: estimate.neighbors,
            ranks,
            blocks,
            memory: Memory {
                device_bytes: (estimate.device_bytes / blocks as f64) as u64,
                host_bytes: estimate.host_bytes as u64,
            },
            checkpoint_bytes: estimate.checkpoint_bytes as u64,
            omissions: estimate.omissions,
        }
    }
}

impl fmt::Display for Plan {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let [of_devices, of_checkpoints] = self.omissions;
        let (ranks, blocks) = (counted(self.ranks, "rank"), counted(self.blocks, "block"));
        writeln!(out, "{:15}{}, {} with about {} atoms", "case", self.case, self.physics, self.atoms)?;
        writeln!(out, "{:15}{ranks}, {blocks} of about {} atoms", "layout", self.atoms / self.blocks as u64)?;
        writeln!(out, "{:15}about {:.0} for each atom", "neighbours", self.neighbors_per_atom)?;
        writeln!(out, "{:15}about {} per block{of_devices}", "device memory", ByteSize(self.memory.device_bytes))?;
        writeln!(
            out,
            "{:15}about {} per rank, besides its CPU blocks",
            "host memory",
            ByteSize(self.memory.host_bytes)
        )?;
        write!(out, "{:15}{} per checkpoint{of_checkpoints}", "disk", ByteSize(self.checkpoint_bytes))
    }
}
