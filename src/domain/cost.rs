//! The halo model: how long one pass takes on a given process grid.
//!
//! A block first computes its boundary regions, and then its interior while the halos travel. Packing, MPI and
//! unpacking work on different chunks at once, so the slowest of them sets the time. See `docs/prediction.md`.

use super::ProcessGrid;

/// The tile of points that one thread block computes. Boundary regions are made of whole tiles.
const TILE: [usize; 3] = [32, 8, 1];
/// The cost of starting the marching kernel, as a number of planes along z.
const START_IN_PLANES: usize = 2;

/// The grid that is to be cut into blocks, and what its stencils need.
#[derive(Clone, Copy, Debug)]
pub struct HaloLoad {
    pub points: [usize; 3],
    pub start: [i64; 3],
    /// Whether each axis ends in faces, rather than being periodic.
    pub bounded: [bool; 3],
    /// How far stencils reach.
    pub depth: usize,
    /// The most steps that a pass may take between two exchanges.
    pub most_steps: usize,
    /// The size in bytes of all fields at one point.
    pub point_bytes: usize,
    /// The bytes per point of the fields that halos carry.
    pub halo_bytes: usize,
}

/// The speeds of a cluster, in seconds and bytes per second.
#[derive(Clone, Copy, Debug)]
pub struct ClusterRates {
    /// The time that one device takes for one point in one pass.
    pub seconds_per_point: f64,
    /// The bandwidth of one network card, in each direction.
    pub bandwidth: f64,
    pub latency: f64,
    pub cards_per_node: usize,
    /// Whether halos go through host memory.
    pub staged: bool,
}

/// The seconds that the parts of one pass take on one block.
#[derive(Clone, Copy, Debug)]
pub struct PassCost {
    pub boundary: f64,
    pub interior: f64,
    pub transfer: f64,
}

impl HaloLoad {
    pub fn periodic(points: [usize; 3], depth: usize, point_bytes: usize) -> Self {
        Self { points, start: [0; 3], bounded: [false; 3], depth, most_steps: 1, point_bytes, halo_bytes: point_bytes }
    }

    /// Ghost layers on each side. An axis that the grid lacks has none.
    pub fn ghosts(&self) -> [usize; 3] {
        self.points.map(|length| if length > 1 { self.depth } else { 0 })
    }

    /// The last axis along which the grid has more than one point.
    pub fn last_axis(&self) -> usize {
        self.points.iter().rposition(|&length| length > 1).unwrap_or(0)
    }

    /// The largest part when the axes are cut into `parts`.
    pub fn part(&self, parts: [usize; 3]) -> [usize; 3] {
        [0, 1, 2].map(|axis| self.points[axis].div_ceil(parts[axis]))
    }

    /// The bytes that the largest part receives from the others in one pass.
    pub fn received_bytes(&self, parts: [usize; 3]) -> f64 {
        let (size, ghosts) = (self.part(parts), self.ghosts());
        let volume = |grows: &dyn Fn(usize) -> bool| {
            (0..3).map(|axis| (size[axis] + if grows(axis) { 2 * ghosts[axis] } else { 0 }) as f64).product::<f64>()
        };
        (volume(&|_| true) - volume(&|axis| parts[axis] == 1)) * self.halo_bytes as f64
    }
}

impl ClusterRates {
    /// The bandwidth between a GPU and pinned memory: PCIe 4 with 16 lanes.
    const HOST_LINK: f64 = 25e9;
    /// The bandwidth between two ranks of a node, where one core copies through shared memory.
    const SHARED_MEMORY: f64 = 10e9;
    /// The bandwidth between two GPUs of a node: NVLink.
    const PEER_LINK: f64 = 100e9;
    /// The time of the host's calls to pack, send, receive and unpack one message.
    const SECONDS_PER_MESSAGE: f64 = 15e-6;

    /// The rates of H100s, each with a 200 Gb/s network card. A pass takes about the same time per byte in any physics.
    pub fn nominal(load: &HaloLoad, devices_per_node: usize) -> Self {
        const SECONDS_PER_BYTE: f64 = 1.31e-12;
        let seconds_per_point = SECONDS_PER_BYTE * load.point_bytes as f64;
        Self { seconds_per_point, bandwidth: 25e9, latency: 5e-6, cards_per_node: devices_per_node, staged: true }
    }
}

impl PassCost {
    /// The cost of the largest block.
    pub fn of(load: &HaloLoad, process_grid: &ProcessGrid, rates: &ClusterRates) -> Self {
        let (size, ghosts) = (load.part(process_grid.blocks), load.ghosts());
        let tile = if load.last_axis() == 2 { TILE } else { [1; 3] };
        let boundary_depth =
            |a: usize| if process_grid.blocks[a] > 1 { ghosts[a].next_multiple_of(tile[a]) } else { 0 };
        let interior = [0, 1, 2].map(|axis| size[axis].saturating_sub(2 * boundary_depth(axis)));
        let padded_points =
            |size: [usize; 3]| (0..3).map(|a| size[a].next_multiple_of(tile[a]) as f64).product::<f64>();
        // A block that is cut along z starts the kernel for both of its ends and its interior, or once if it has none.
        let kernel_starts =
            if boundary_depth(2) > 0 && padded_points(interior) > 0.0 { 3 } else { usize::from(boundary_depth(2) > 0) };
        let all = padded_points([size[0], size[1], size[2] + kernel_starts * START_IN_PLANES]);
        Self {
            boundary: rates.seconds_per_point * (all - padded_points(interior)),
            interior: rates.seconds_per_point * padded_points(interior),
            transfer: transfer_seconds(load, process_grid, rates),
        }
    }

    pub fn seconds(&self) -> f64 {
        self.boundary + self.interior.max(self.transfer)
    }
}

/// The seconds that the halos of one pass take to arrive.
fn transfer_seconds(load: &HaloLoad, process_grid: &ProcessGrid, rates: &ClusterRates) -> f64 {
    let [block, rank, node] =
        [process_grid.blocks, process_grid.ranks, process_grid.nodes()].map(|parts| load.received_bytes(parts));
    if process_grid.ranks == [1; 3] {
        return block / ClusterRates::PEER_LINK;
    }
    let (ranks_per_node, devices) = (process_grid.tile.iter().product::<usize>(), process_grid.devices_per_rank());
    let within_node = (rank - node / ranks_per_node as f64).max(0.0);
    // The seconds on the network, between the ranks of a node, and between a GPU and its host or peer.
    let stages = [
        // A rank drives one card.
        node / (rates.bandwidth * rates.cards_per_node.min(ranks_per_node) as f64),
        within_node / if rates.staged { ClusterRates::SHARED_MEMORY } else { ClusterRates::PEER_LINK },
        block.min(rank) / if rates.staged { ClusterRates::HOST_LINK } else { ClusterRates::PEER_LINK },
    ];
    let neighbours = process_grid.blocks.iter().map(|&count| if count > 1 { 3 } else { 1 }).product::<usize>() - 1;
    // Each device has a message from each neighbour, but those between the devices of one rank do not count.
    let messages = devices * neighbours - 2 * (devices - 1);
    rates.latency + messages as f64 * ClusterRates::SECONDS_PER_MESSAGE + stages.into_iter().fold(0.0, f64::max)
}
