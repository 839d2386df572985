//! The halo model: how long one pass takes on a given process grid. See `docs/scaling.md`.
//!
//! A GPU computes the rims across z that face other nodes, and sends their halos. It then does the same for all its
//! other rims, and computes its interior while the halos travel. A pass ends when the device has done all its work and
//! the last halo has arrived. How the devices of a node are shared among its ranks makes no difference.

use super::{DeviceModel, ProcessGrid};

/// The cost of starting a march along z, as a number of planes.
pub const MARCH_START_PLANES: usize = 3;
/// A GPU computes whole tiles of this many points, and its boundary regions are made of them.
const TILE: [usize; 3] = [32, 8, 1];
/// The rows of a halo across x are shorter than a cache line, so their bytes take this many times as long to copy.
const SHORT_ROW_FACTOR: f64 = 5.0;
/// The seconds for which an exchange idles a device, in the gaps between the launches that it adds.
pub(super) const SECONDS_PER_EXCHANGE: f64 = 20e-6;
/// The seconds of the host's calls for one message.
pub(super) const SECONDS_PER_MESSAGE: f64 = 2e-6;

/// The grid that is to be cut into blocks, and what its stencils need.
#[derive(Clone, Copy, Debug)]
pub struct HaloLoad {
    pub points: [usize; 3],
    pub start: [i64; 3],
    /// Whether each axis ends in faces, rather than being periodic.
    pub bounded: [bool; 3],
    /// How far stencils reach.
    pub depth: usize,
    /// The most axes along which one read is displaced: 1 if only faces travel, 2 with edges, and 3 with corners too.
    pub halo_axes: usize,
    /// Whole rows travel with their padding, which makes them a multiple of this many points.
    pub row_multiple: usize,
    /// Whether a GPU marches along z, if the grid has that axis.
    pub marches: bool,
    /// The most steps that a pass may take between two exchanges.
    pub most_steps: usize,
    /// The size in bytes of all fields at one point.
    pub point_bytes: usize,
    /// The bytes per point of the fields that halos carry.
    pub halo_bytes: usize,
    /// The bytes per point that cross a shear-periodic boundary at the ends of x in one pass.
    pub sheared_bytes: usize,
}

/// The speeds of a cluster, in seconds and bytes per second.
#[derive(Clone, Copy, Debug)]
pub struct ClusterRates {
    pub device: &'static DeviceModel,
    /// The time that one device takes for one point in one pass.
    pub seconds_per_point: f64,
    /// The bandwidth of one network card, in each direction.
    pub bandwidth: f64,
    pub latency: f64,
    /// The computing time that a block loses for each byte that it exchanges with other nodes.
    pub lost_seconds_per_byte: f64,
    pub cards_per_node: usize,
    /// Whether halos that leave the node go through host memory.
    pub staged: bool,
}

/// The seconds that the parts of one pass take on the block that has the most to do.
#[derive(Clone, Copy, Debug)]
pub struct PassCost {
    /// The device's own work: computing, and copying halos.
    pub busy: f64,
    /// The time that the halos spend on their links, beyond what `busy` holds of it.
    transfer: f64,
    /// The time from the start of the pass until the last halo is in place.
    arrival: f64,
}

impl HaloLoad {
    pub fn periodic(points: [usize; 3], depth: usize, point_bytes: usize) -> Self {
        let (start, bounded) = ([0; 3], [false; 3]);
        Self {
            points,
            start,
            bounded,
            depth,
            halo_axes: 3,
            row_multiple: 1,
            marches: true,
            most_steps: 1,
            point_bytes,
            halo_bytes: point_bytes,
            sheared_bytes: 0,
        }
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

    /// The most bytes that a part receives from the others in one pass.
    pub fn received_bytes(&self, parts: [usize; 3]) -> f64 {
        self.bytes_from(parts, self.neighbours(parts))
    }

    /// The bytes that a part at an end of x receives across a shear-periodic boundary in one pass, on average.
    ///
    /// It gets the outermost columns of each part that has rows opposite its own, its ghosts or its interpolation points.
    fn bytes_across_shear(&self, parts: [usize; 3]) -> f64 {
        const FURTHER_TAPS: usize = 7;
        let ([_, rows, planes], ghosts) = (self.part(parts), self.ghosts());
        let (ends, others) = if parts[0] == 1 { (2, parts[1] - 1) } else { (1, parts[1]) };
        let senders = (2.0 + (2 * ghosts[1] + FURTHER_TAPS) as f64 / rows as f64).min(others as f64);
        senders * (ends * ghosts[0] * rows * (planes + 2 * ghosts[2]) * self.sheared_bytes) as f64
    }

    /// The most neighbours that a part has along each axis.
    fn neighbours(&self, parts: [usize; 3]) -> [usize; 3] {
        [0, 1, 2].map(|axis| if parts[axis] > 1 && !self.bounded[axis] { 2 } else { (parts[axis] - 1).min(2) })
    }

    /// The bytes that the largest part receives if it has this many `neighbours` along each axis.
    fn bytes_from(&self, parts: [usize; 3], neighbours: [usize; 3]) -> f64 {
        let (size, ghosts) = (self.part(parts), self.ghosts());
        let with_ghosts = |a: usize| (size[a] + 2 * ghosts[a]).next_multiple_of([self.row_multiple, 1, 1][a]);
        let along = |a: usize| if parts[a] == 1 { with_ghosts(a) } else { size[a] };
        self.halo_bytes as f64 * self.sum_over_halos(&along, &|a| neighbours[a] * ghosts[a])
    }

    /// Sums over the kinds of faces, edges and corners that travel. Each gives the product of a factor for each axis,
    /// depending on whether it runs `along` that axis or lies `across` it.
    fn sum_over_halos(&self, along: &dyn Fn(usize) -> usize, across: &dyn Fn(usize) -> usize) -> f64 {
        let sets_of_axes = (1..8u8).filter(|axes| axes.count_ones() as usize <= self.halo_axes);
        let factor = |axes: u8, a: usize| if axes >> a & 1 == 1 { across(a) } else { along(a) };
        sets_of_axes.map(|axes| (0..3).map(|a| factor(axes, a) as f64).product::<f64>()).sum()
    }
}

impl ClusterRates {
    /// The network that holds unless the user names another, with a card of 200 Gb/s for each GPU.
    pub const BANDWIDTH: f64 = 25e9;
    pub const LATENCY: f64 = 5e-6;

    /// The rates of H100s on the default network. A pass takes about the same time per byte in any physics.
    pub fn nominal(load: &HaloLoad, devices_per_node: usize) -> Self {
        const SECONDS_PER_BYTE: f64 = 1.31e-12;
        Self {
            device: &DeviceModel::H100,
            seconds_per_point: SECONDS_PER_BYTE * load.point_bytes as f64,
            bandwidth: Self::BANDWIDTH,
            latency: Self::LATENCY,
            lost_seconds_per_byte: 0.0,
            cards_per_node: devices_per_node,
            staged: true,
        }
    }
}

impl PassCost {
    pub fn of(load: &HaloLoad, grid: &ProcessGrid, rates: &ClusterRates) -> Self {
        let (blocks, nodes, device) = (grid.blocks, grid.nodes(), rates.device);
        let [rims_across_z, all_rims, computing] =
            computed_points(load, grid, device).map(|points| points * rates.seconds_per_point);
        if blocks == [1; 3] {
            return Self { busy: computing, transfer: 0.0, arrival: 0.0 };
        }
        // The block at a corner of its node's tile has the fewest neighbours on the node.
        let all = load.neighbours(blocks);
        let near = [0, 1, 2].map(|a| if nodes[a] == 1 { all[a] } else { usize::from(blocks[a] > nodes[a]) });
        // The bytes from the node and from beyond it, without those that lie across one axis.
        let bytes = |left_out: Option<usize>| {
            let kept = |counts: [usize; 3]| [0, 1, 2].map(|a| if Some(a) == left_out { 0 } else { counts[a] });
            let [all, near] = [all, near].map(|counts| load.bytes_from(blocks, kept(counts)));
            [near, all - near]
        };
        let ([near_bytes, far_bytes], in_long_rows) = (bytes(None), bytes(Some(0)));
        let copying = |bytes: f64, in_long_rows: f64| {
            (in_long_rows + SHORT_ROW_FACTOR * (bytes - in_long_rows)) / device.copy_bandwidth()
        };
        // Unpacking takes as long as packing.
        let packing = copying(far_bytes, in_long_rows[1]);

        let of_all_cards = load.received_bytes(nodes) / (rates.cards_per_node as f64 * rates.bandwidth);
        let to_host = if rates.staged { far_bytes / device.host_bandwidth() } else { 0.0 };
        let network = (far_bytes / rates.bandwidth).max(of_all_cards).max(to_host);
        let on_links = |[near, far]: [f64; 2]| (near / device.peer_bandwidth()).max(network * far / far_bytes.max(1.0));
        let (of_all, of_later) = (on_links([near_bytes, far_bytes]), on_links(bytes(Some(2))));
        let leading_rims = if device.is_gpu && blocks[..2] != [1; 2] { all[2] - near[2] } else { 0 };
        let last_byte = match leading_rims {
            0 => all_rims + packing + of_all,
            _ => (rims_across_z * leading_rims as f64 / 2.0 + of_all).max(all_rims + packing + of_later),
        };
        let messages = load.sum_over_halos(&|_| 1, &|a| all[a]);
        let delay = messages * SECONDS_PER_MESSAGE + if far_bytes > 0.0 { rates.latency } else { 0.0 };
        let lost = far_bytes * rates.lost_seconds_per_byte;
        // The columns that cross a shear-periodic boundary travel after the halos, and nothing hides them.
        let shear_link = if nodes[..2] == [1; 2] { device.peer_bandwidth() } else { rates.bandwidth };
        let shear = load.bytes_across_shear(blocks) / shear_link;
        let copies = copying(near_bytes, in_long_rows[0]) + 2.0 * packing;
        Self {
            busy: computing + copies + lost + shear + SECONDS_PER_EXCHANGE,
            transfer: delay + (of_all - lost).max(0.0),
            arrival: last_byte + delay + packing + shear,
        }
    }

    /// The time of the pass, with or without the `overlap` of computing and halos.
    pub fn seconds(&self, overlap: bool) -> f64 {
        if overlap { self.busy.max(self.arrival) } else { self.busy + self.transfer }
    }
}

/// The points that the largest block computes in its two rims across z, in all its rims, and in all.
fn computed_points(load: &HaloLoad, &ProcessGrid { blocks, .. }: &ProcessGrid, device: &DeviceModel) -> [f64; 3] {
    let (size, ghosts, has_tiles) = (load.part(blocks), load.ghosts(), device.is_gpu && load.last_axis() == 2);
    let tile = if has_tiles { TILE } else { [1; 3] };
    // The points that are left when the boundary regions of the axes from `first` on are taken away.
    let inner = |first: usize| -> f64 {
        let depth = |a: usize| if a >= first && blocks[a] > 1 { ghosts[a].next_multiple_of(tile[a]) } else { 0 };
        (0..3).map(|a| size[a].saturating_sub(2 * depth(a)).next_multiple_of(tile[a]) as f64).product()
    };
    let (whole, interior) = (inner(3), inner(0));
    if interior == 0.0 {
        return [whole; 3];
    }
    // A cut along z turns each march into three.
    let starts =
        if has_tiles && load.marches && blocks[2] > 1 { (2 * MARCH_START_PLANES) as f64 / size[2] as f64 } else { 0.0 };
    let all = whole * (1.0 + starts);
    [all - inner(2), all - interior, all]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_part_receives_the_faces_edges_and_corners_that_stencils_read() {
        let corners = HaloLoad::periodic([40; 3], 1, 1);
        let bytes = |halo_axes| HaloLoad { halo_axes, ..corners }.received_bytes([4; 3]);
        assert_eq!([1, 2, 3].map(bytes), [600.0, 720.0, 728.0]);
        assert_eq!(HaloLoad { bounded: [true; 3], ..corners }.received_bytes([1, 1, 2]), 42.0 * 42.0);
    }

    #[test]
    fn only_cuts_across_x_or_y_send_columns_across_a_shearing_boundary() {
        let load = HaloLoad { sheared_bytes: 1, ..HaloLoad::periodic([40; 3], 1, 1) };
        let strips = [[1, 1, 4], [2, 1, 1], [1, 2, 1]].map(|parts| load.bytes_across_shear(parts) / 42.0);
        assert_eq!(strips, [0.0, 40.0, 2.0 * 20.0]);
    }
}
