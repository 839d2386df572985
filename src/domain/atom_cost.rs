//! The model of a step of atoms on a given process grid. See `docs/scaling.md`.

use super::atom_grid::GhostVolumes;
use super::cost::{SECONDS_PER_EXCHANGE, SECONDS_PER_MESSAGE};
use super::{ClusterRates, ProcessGrid};

/// A ghost adds this share of an atom's time, for its packing and its part in list builds.
const GHOST_COST: f64 = 0.1;
/// With an Ewald mesh, the pairs are taken to be this share of an atom's time. Only they hide messages.
const PAIR_SHARE: f64 = 0.5;
/// The steps between two list builds, and the exchanges of a build: migrants and ghosts, each after their counts. Only
/// the last is long, and nothing hides it.
const STEPS_PER_BUILD: f64 = 8.0;
const EXCHANGES_PER_BUILD: f64 = 4.0;

/// A system of atoms at a uniform density, and what each of its steps takes.
#[derive(Clone, Copy)]
pub struct AtomLoad {
    pub atoms: f64,
    /// The widths of the cell, in depths of the ghost layer.
    pub widths: [f64; 3],
    /// The seconds of a step that do not depend on the number of atoms.
    pub fixed_seconds: f64,
    /// The exchanges of ghosts in a step, and the bytes that they carry together for each ghost.
    pub exchanges: f64,
    pub ghost_bytes: f64,
    /// The sums over all ranks in a step.
    pub reductions: f64,
    /// Whether interior atoms are computed while the ghosts travel.
    pub hides_ghosts: bool,
    /// Whether pairs are computed while the messages of the mesh travel.
    pub hides_mesh: bool,
    pub mesh: Option<MeshLoad>,
}

/// The work of a step on an Ewald mesh.
#[derive(Clone, Copy, Debug)]
pub struct MeshLoad {
    pub points: [f64; 3],
    /// The points along each axis that an atom touches.
    pub order: f64,
    /// The bytes of one real number.
    pub value_bytes: f64,
    /// The sets of sources that are spread, transformed there and back, and gathered, and the rounds in which that
    /// is done.
    pub sets: f64,
    pub solves: f64,
}

/// The seconds that an exchange takes on the links, if a block sends `bytes` in all, of which `far_bytes` leave its
/// node.
fn transfer_seconds(bytes: f64, far_bytes: f64, grid: &ProcessGrid, rates: &ClusterRates) -> f64 {
    let per_card = count(grid.blocks) / count(grid.nodes()) / rates.cards_per_node as f64;
    let to_host = if rates.staged { rates.device.host_bandwidth() } else { f64::INFINITY };
    let network =
        if far_bytes > 0.0 { rates.latency + far_bytes / to_host.min(rates.bandwidth / per_card) } else { 0.0 };
    network.max((bytes - far_bytes) / rates.device.peer_bandwidth())
}

fn count(along_axes: [usize; 3]) -> f64 {
    along_axes.iter().product::<usize>() as f64
}

impl MeshLoad {
    /// The seconds of the messages, if all blocks share the transform and nothing hides them. A solve sends the
    /// bricks to their owners and back, and transposes twice between slabs, or four times between pencils.
    pub fn message_seconds(&self, grid: &ProcessGrid, rates: &ClusterRates) -> f64 {
        let (blocks, [_, ny, nz]) = (count(grid.blocks), self.points);
        if blocks == 1.0 {
            return 0.0;
        }
        let exchange = |points: f64, partners: f64| {
            let bytes = points * self.value_bytes * self.sets / self.solves * (1.0 - 1.0 / blocks);
            let far_bytes = bytes * (blocks - blocks / count(grid.nodes())) / (blocks - 1.0);
            SECONDS_PER_EXCHANGE
                + partners.min(blocks - 1.0) * SECONDS_PER_MESSAGE
                + transfer_seconds(bytes, far_bytes, grid, rates)
        };
        let (transposes, owners) =
            if blocks <= ny.min(nz) { (2.0, [1.0, 1.0, blocks]) } else { (4.0, [1.0, blocks.sqrt(), blocks.sqrt()]) };
        let brick = [0, 1, 2].map(|a| (self.points[a] / grid.blocks[a] as f64 + self.order).min(self.points[a]));
        let owners_of_brick = (0..3).map(|a| (brick[a] / self.points[a] * owners[a] + 1.0).min(owners[a])).product();
        let transpose = exchange(self.points.iter().product::<f64>() / blocks, owners[2] - 1.0);
        self.solves * (2.0 * exchange(brick.iter().product(), owners_of_brick) + transposes * transpose)
    }
}

/// What a block has and does in one step.
pub struct AtomStepCost {
    /// Its ghosts, and those of them that come from other blocks.
    pub ghosts: f64,
    pub received_ghosts: f64,
    pub neighbors: usize,
    pub computing_seconds: f64,
    pub waiting_seconds: f64,
}

impl AtomLoad {
    /// The cost on a `grid`, where `rates.seconds_per_point` is the time for one atom.
    pub fn cost(&self, grid: &ProcessGrid, rates: &ClusterRates) -> AtomStepCost {
        let (blocks, density) = (count(grid.blocks), self.atoms / self.widths.iter().product::<f64>());
        let (of_block, of_node) =
            (GhostVolumes::of(self.widths, grid.blocks), GhostVolumes::of(self.widths, grid.nodes()));
        let (atoms, received_ghosts) = (self.atoms / blocks, density * of_block.received);
        let computing_seconds = self.fixed_seconds + (atoms + GHOST_COST * received_ghosts) * rates.seconds_per_point;
        let mut waiting_seconds = 0.0;
        if blocks > 1.0 {
            let far_ghosts = (density * of_node.received * count(grid.nodes()) / blocks).min(received_ghosts);
            let [bytes, far_bytes] =
                [received_ghosts, far_ghosts].map(|ghosts| ghosts * self.ghost_bytes / self.exchanges);
            let calls = of_block.neighbors as f64 * SECONDS_PER_MESSAGE;
            let trip = calls + transfer_seconds(bytes, far_bytes, grid, rates);
            let short_trip = calls + if far_bytes > 0.0 { rates.latency } else { 0.0 };
            let build = EXCHANGES_PER_BUILD * (SECONDS_PER_EXCHANGE + short_trip) + trip - short_trip;
            let inner = |a: usize| {
                if grid.blocks[a] > 1 { (1.0 - 2.0 * grid.blocks[a] as f64 / self.widths[a]).max(0.0) } else { 1.0 }
            };
            let pairs = atoms * rates.seconds_per_point * if self.mesh.is_some() { PAIR_SHARE } else { 1.0 };
            let hidden = if self.hides_ghosts { (0..3).map(inner).product::<f64>() * pairs } else { 0.0 };
            let mesh = self.mesh.map_or(0.0, |mesh| mesh.message_seconds(grid, rates));
            let reduction = SECONDS_PER_MESSAGE * count(grid.ranks).log2().ceil()
                + rates.latency * count(grid.nodes()).log2().ceil();
            waiting_seconds = self.exchanges * (SECONDS_PER_EXCHANGE + (trip - hidden).max(0.0))
                + build / STEPS_PER_BUILD
                + self.reductions * reduction
                + if self.hides_mesh { (mesh - pairs).max(0.0) } else { mesh };
        }
        AtomStepCost {
            ghosts: density * of_block.all,
            received_ghosts,
            neighbors: of_block.neighbors,
            computing_seconds,
            waiting_seconds,
        }
    }
}
