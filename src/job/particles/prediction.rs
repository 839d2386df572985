//! The layout that a run of atoms would take, and the time per step that a model predicts for it and for larger ones.

use crate::domain::{AtomLoad, AtomStepCost, Cell, ClusterRates, MeshLoad, ProcessGrid, RankCounts};
use crate::job::grid::plan::{Cluster, LEAST_EFFICIENCY, MOST_DEVICES};
use crate::job::log::{counted, format_size, significant};
use crate::particles::{Arithmetic, SPLIT_BETWEEN_RANKS};
use bytesize::ByteSize;
use serde::Serialize;
use std::fmt;

/// The kinds of force field whose rates are known.
#[derive(Clone, Copy, PartialEq)]
pub enum ForceKind {
    Pairs,
    EmbeddedAtoms,
    /// Pairs, and point charges on a mesh.
    Charges,
    Amoeba,
}

/// A step of one [`ForceKind`] in f64 on an H100.
struct StepRates {
    fixed_seconds: f64,
    /// The seconds for each of [`StepWork::neighbors`], and their share that remains in mixed precision.
    seconds_per_neighbor: f64,
    in_mixed: f64,
    /// The exchanges of ghosts, and their bytes for each ghost. Mixed precision halves those.
    exchanges: f64,
    ghost_bytes: f64,
    reductions: f64,
    /// The solves on the mesh, and the sets of sources in all of them.
    solves: [f64; 2],
}

impl ForceKind {
    /// The rates are fitted to `lj-melt` and `water`, and to the benchmarks of EAM and AMOEBA.
    fn rates(self) -> StepRates {
        let (fixed_seconds, seconds_per_neighbor, in_mixed, exchanges, ghost_bytes, reductions, solves) = match self {
            Self::Pairs => (30e-6, 6.4e-12, 0.7, 1.0, 32.0, 1.0, [0.0; 2]),
            Self::EmbeddedAtoms => (40e-6, 15e-12, 0.7, 2.0, 64.0, 1.0, [0.0; 2]),
            Self::Charges => (37e-6, 9.5e-12, 0.7, 1.0, 32.0, 2.0, [1.0; 2]),
            Self::Amoeba => (240e-6, 170e-12, 0.7, 10.0, 640.0, 7.0, [6.0, 11.0]),
        };
        StepRates { fixed_seconds, seconds_per_neighbor, in_mixed, exchanges, ghost_bytes, reductions, solves }
    }
}

/// What the time of a step depends on.
#[derive(Clone, Copy)]
pub struct StepWork {
    pub kind: ForceKind,
    pub arithmetic: Arithmetic,
    pub cell: Cell,
    /// The depth of the ghost layer: the longest cutoff and the skin.
    pub ghost_width: f64,
    /// The entries of an atom's neighbour list. For AMOEBA it is that of the multipoles, which take most of the time.
    pub neighbors: f64,
    /// The points of the Ewald mesh, if there is one.
    pub mesh: Option<[f64; 3]>,
}

impl StepWork {
    fn widths(&self) -> [f64; 3] {
        self.cell.widths().map(|width| width / self.ghost_width)
    }

    /// The process grid that a run chooses.
    pub fn grid(&self, counts: &RankCounts) -> ProcessGrid {
        ProcessGrid::for_atoms(self.widths(), counts, [None; 3])
    }
}

/// The members of these structures are keys of `solver plan --json`.
#[derive(Serialize)]
pub struct AtomForecast {
    layout: Layout,
    halo: GhostTraffic,
    prediction: Prediction,
    /// What the model takes the Ewald mesh to be, in words.
    #[serde(skip)]
    mesh: Option<String>,
}

#[derive(Serialize)]
struct Layout {
    /// Along each edge of the cell: all ranks, all blocks, and the ranks of one node.
    rank_grid: [usize; 3],
    block_grid: [usize; 3],
    node_tile: [usize; 3],
    ghosts_per_block: u64,
    /// The other blocks that each gets ghosts from.
    neighbor_blocks: usize,
}

#[derive(Serialize)]
struct GhostTraffic {
    /// The bytes of ghosts that all blocks receive from others.
    bytes_per_step: u64,
}

#[derive(Serialize)]
struct Prediction {
    #[serde(flatten)]
    asked: LayoutTime,
    device: &'static str,
    ns_per_atom: f64,
    /// The layout that was asked for, and then with the ranks doubled again and again.
    scaling: Vec<LayoutTime>,
}

#[derive(Clone, Copy, Serialize)]
struct LayoutTime {
    ranks: usize,
    devices: usize,
    rank_grid: [usize; 3],
    seconds_per_step: f64,
    /// The time of all atoms at the rate of one device, over the predicted time of all devices.
    efficiency: f64,
    waiting_seconds: f64,
}

impl AtomForecast {
    pub fn ghosts_per_block(&self) -> u64 {
        self.layout.ghosts_per_block
    }

    /// The forecast for so many `atoms`.
    pub fn new(work: &StepWork, atoms: f64, cluster: Cluster) -> Self {
        let (step, is_f64) = (work.kind.rates(), work.arithmetic == Arithmetic::F64);
        let (speed, size) = if is_f64 { (1.0, 1.0) } else { (step.in_mixed, 0.5) };
        let nominal = work.neighbors.max(1.0) * step.seconds_per_neighbor * speed * cluster.device.slowdown(is_f64);
        let rates = ClusterRates {
            device: cluster.device,
            seconds_per_point: cluster.seconds_per_point.unwrap_or(nominal),
            bandwidth: cluster.bandwidth.unwrap_or(ClusterRates::BANDWIDTH),
            latency: cluster.latency.unwrap_or(ClusterRates::LATENCY),
            lost_seconds_per_byte: 0.0,
            cards_per_node: cluster.cards_per_node.unwrap_or(cluster.ranks_per_node * cluster.devices_per_rank),
            staged: cluster.staged,
        };
        let StepRates { fixed_seconds, exchanges, reductions, solves: [solves, sets], .. } = step;
        let mesh = work.mesh.map(|points| MeshLoad { points, order: 5.0, value_bytes: 8.0 * size, sets, solves });
        let (widths, ghost_bytes) = (work.widths(), size * step.ghost_bytes);
        let on_ranks = |ranks: usize| {
            let counts = Cluster { ranks, ..cluster }.counts();
            let is_large = atoms >= (SPLIT_BETWEEN_RANKS * counts.blocks) as f64;
            let has_interior = is_large && matches!(work.kind, ForceKind::Pairs | ForceKind::Charges);
            let (hides_ghosts, hides_mesh) = (cluster.overlap && has_interior, cluster.overlap);
            let load = AtomLoad {
                atoms,
                widths,
                fixed_seconds,
                exchanges,
                ghost_bytes,
                reductions,
                hides_ghosts,
                hides_mesh,
                mesh,
            };
            let grid = work.grid(&counts);
            let cost @ AtomStepCost { computing_seconds, waiting_seconds, .. } = load.cost(&grid, &rates);
            let (devices, seconds_per_step) = (counts.blocks, computing_seconds + waiting_seconds);
            let efficiency = (fixed_seconds + atoms * rates.seconds_per_point) / devices as f64 / seconds_per_step;
            (
                grid,
                cost,
                LayoutTime { ranks, devices, rank_grid: grid.ranks, seconds_per_step, efficiency, waiting_seconds },
            )
        };
        let (grid, cost, asked) = on_ranks(cluster.ranks);
        let larger = (1..).map(|doublings| cluster.ranks << doublings).take_while(|&ranks| {
            ranks * cluster.devices_per_rank <= MOST_DEVICES
                && (ranks < cluster.ranks_per_node || ranks.is_multiple_of(cluster.ranks_per_node))
        });
        let larger = larger.map(|ranks| on_ranks(ranks).2).take_while(|time| time.efficiency >= LEAST_EFFICIENCY);
        let in_words = |points: [f64; 3]| {
            let size = format_size(&points.map(|count| count.round() as usize));
            match work.kind {
                ForceKind::Charges => format!("a guess of {size} points, which also stands for `kspace_style ewald`"),
                _ => format!("{size} points"),
            }
        };
        Self {
            mesh: work.mesh.map(in_words),
            layout: Layout {
                rank_grid: grid.ranks,
                block_grid: grid.blocks,
                node_tile: grid.tile,
                ghosts_per_block: cost.ghosts as u64,
                neighbor_blocks: cost.neighbors,
            },
            halo: GhostTraffic { bytes_per_step: (cost.received_ghosts * ghost_bytes * asked.devices as f64) as u64 },
            prediction: Prediction {
                asked,
                device: if cluster.seconds_per_point.is_none() { cluster.device.name } else { "device" },
                ns_per_atom: 1e9 * rates.seconds_per_point,
                scaling: [asked].into_iter().chain(larger).collect(),
            },
        }
    }
}

impl fmt::Display for AtomForecast {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let Self { layout, halo, mesh, prediction: Prediction { asked, device, ns_per_atom, scaling } } = self;
        let [ranks, tile, blocks] = [layout.rank_grid, layout.node_tile, layout.block_grid].map(|it| format_size(&it));
        writeln!(out, "cut            into {blocks} blocks, on {ranks} ranks; a node has {tile} of the ranks")?;
        let (ghosts, bytes) = (layout.ghosts_per_block, ByteSize(halo.bytes_per_step));
        write!(out, "ghosts         about {ghosts} per block, ")?;
        match layout.neighbor_blocks {
            0 => writeln!(out, "all periodic images of its own atoms")?,
            others => writeln!(out, "from {}; all blocks exchange {bytes} per step", counted(others, "other block"))?,
        }
        let (time, percent) = (1e3 * asked.seconds_per_step, 100.0 * asked.efficiency);
        writeln!(
            out,
            "prediction     {time:.3} ms per step at {percent:.0}% efficiency; from a model, not a measurement"
        )?;
        writeln!(out, "  assuming     {ns_per_atom:.3} ns per atom and step on one {device}, and a uniform density")?;
        writeln!(out, "  devices      GPUs, whatever --devices says")?;
        if let Some(mesh) = mesh {
            writeln!(out, "  Ewald mesh   {mesh}; all GPUs share its transform")?;
        }
        write!(
            out,
            "\n   ranks  devices            cut   ms per step  efficiency    GPU-hours per million steps  (predicted)"
        )?;
        scaling.iter().try_for_each(
            |&LayoutTime { ranks, devices, rank_grid, seconds_per_step, efficiency, .. }| {
                let (cut, time, percent) = (format_size(&rank_grid), 1e3 * seconds_per_step, 100.0 * efficiency);
                let hours = significant(1e6 * seconds_per_step * devices as f64 / 3600.0, 2);
                write!(out, "\n{ranks:>8} {devices:>8} {cut:>14} {time:>13.3} {percent:>10.0}% {hours:>12}")
            },
        )
    }
}
