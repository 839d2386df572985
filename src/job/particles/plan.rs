//! What `solver plan` prints for a case of particles.

use super::prediction::{AtomForecast, StepWork};
use crate::job::grid::plan::Cluster;
use crate::job::log::counted;
use bytesize::ByteSize;
use serde::Serialize;
use std::fmt;

/// The device memory of a ghost, with its messages and spare room.
const GHOST_BYTES: u64 = 450;

/// The members are the keys of `solver plan --json`.
#[derive(Serialize)]
pub struct ParticlePlan {
    pub case: String,
    pub physics: &'static str,
    pub atoms: u64,
    /// The neighbours within the cutoff and the skin, at the mean density of the box.
    pub neighbors_per_atom: f64,
    pub ranks: usize,
    pub blocks: usize,
    pub memory: PlannedMemory,
    pub checkpoint_bytes: u64,
    /// What the sizes of a block and of a checkpoint leave out, in words.
    #[serde(skip)]
    pub omissions: [&'static str; 2],
    /// The work of a step, if the atoms have a cell and a cutoff.
    #[serde(skip)]
    pub work: Option<StepWork>,
}

/// A plan with its layout and its predicted time.
#[derive(Serialize)]
pub struct PredictedPlan {
    #[serde(flatten)]
    plan: ParticlePlan,
    #[serde(flatten)]
    forecast: Option<AtomForecast>,
}

impl ParticlePlan {
    /// Adds the layout on a `cluster`, the memory of its ghosts, and the predicted time.
    pub fn predicted(mut self, cluster: Cluster) -> PredictedPlan {
        let forecast = self.work.map(|work| AtomForecast::new(&work, self.atoms as f64, cluster));
        let ghost_bytes = forecast.as_ref().map_or(0, AtomForecast::ghosts_per_block).saturating_mul(GHOST_BYTES);
        self.memory.device_bytes = self.memory.device_bytes.saturating_add(ghost_bytes);
        PredictedPlan { plan: self, forecast }
    }
}

impl fmt::Display for PredictedPlan {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        writeln!(out, "{}", self.plan)?;
        match &self.forecast {
            Some(forecast) => forecast.fmt(out),
            None => write!(out, "{:15}none, since the model needs atoms, a cell and a cutoff", "prediction"),
        }
    }
}

/// The memory of each block on its device, and of each rank on its host.
#[derive(Serialize)]
pub struct PlannedMemory {
    pub device_bytes: u64,
    pub host_bytes: u64,
}

impl fmt::Display for ParticlePlan {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let [of_devices, of_checkpoints] = self.omissions;
        let (ranks, blocks) = (counted(self.ranks, "rank"), counted(self.blocks, "block"));
        let [device, host] = [self.memory.device_bytes, self.memory.host_bytes].map(ByteSize);
        writeln!(out, "{:15}{}, {} with about {} atoms", "case", self.case, self.physics, self.atoms)?;
        writeln!(out, "{:15}{ranks}, {blocks} of about {} atoms", "layout", self.atoms / self.blocks as u64)?;
        writeln!(out, "{:15}about {:.0} for each atom", "neighbours", self.neighbors_per_atom)?;
        writeln!(out, "{:15}about {device} per block{of_devices}", "device memory")?;
        writeln!(out, "{:15}about {host} per rank, besides its CPU blocks", "host memory")?;
        write!(out, "{:15}{} per checkpoint{of_checkpoints}", "disk", ByteSize(self.checkpoint_bytes))
    }
}
