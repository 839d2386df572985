//! `solver plan` for a grid: what a case would take on some layout, counted without allocating any of it.

mod prediction;
mod steps;

pub use prediction::{Cluster, LEAST_EFFICIENCY, MOST_DEVICES};
pub use steps::steps_of_case;

use crate::case::GridCase;
use crate::domain::Decomposition;
use crate::error::Result;
use crate::grid::footprint::{FILE_BUFFERS, Footprint};
use crate::job::grid::storage::{self, DiskUsage};
use crate::job::log::{counted, format_size};
use crate::math::Precision;
use crate::math::formula::AXES;
use bytesize::ByteSize;
use prediction::Prediction;
use serde::Serialize;
use std::fmt;

/// The members of the plan and of its parts are the keys of `solver plan --json`.
#[derive(Serialize)]
pub struct GridPlan {
    case: String,
    physics: &'static str,
    precision: Precision,
    points: Vec<usize>,
    total_points: u64,
    layout: Layout,
    memory: Memory,
    halo: HaloTraffic,
    disk: DiskUsage,
    prediction: Prediction,
}

#[derive(Serialize)]
struct Layout {
    ranks: usize,
    devices_per_rank: usize,
    blocks: usize,
    /// Along each axis: all ranks, all blocks, the ranks of one node, and the points of the largest block.
    rank_grid: Vec<usize>,
    block_grid: Vec<usize>,
    node_tile: Vec<usize>,
    largest_block: Vec<usize>,
    /// The last axis along which a rank's share is cut among its devices, and the layers of the blocks along it.
    cut_axis: &'static str,
    thinnest_block: usize,
    thickest_block: usize,
}

#[derive(Serialize)]
struct Memory {
    /// The memory of the fullest device, with its message buffers.
    device_bytes: u64,
    all_devices_bytes: u64,
    /// Whether the fullest device's bytes fit the model of GPU that the plan is for.
    fits: bool,
    /// The most that a rank needs besides its devices: buffers for files and staged halos.
    host_bytes: u64,
}

#[derive(Serialize)]
struct HaloTraffic {
    /// The bytes that all blocks receive.
    bytes_per_step: u64,
    /// The part of those bytes that comes from another rank.
    bytes_per_step_between_ranks: u64,
}

impl GridPlan {
    pub fn new(case: &GridCase, cluster: Cluster) -> Result<Self> {
        let Cluster { ranks, devices_per_rank, .. } = cluster;
        let (geometry, shape) = (case.geometry, case.shape());
        let load = shape.load(&geometry);
        let cut = Decomposition::new(&load, &cluster.counts().rank_map(), case.ranks)?;
        let (process_grid, axes, axis) = (cut.process_grid, ..geometry.dimensions, cut.device_axis());
        let blocks: Vec<_> = (0..cut.blocks()).map(|block| Footprint::of(&cut, shape, block)).collect();
        let bytes = |count: fn(&Footprint) -> usize| blocks.iter().map(move |block| count(block) as u64);
        let total = |count| bytes(count).fold(0, u64::saturating_add);
        let on_device = |block: &Footprint| block.arrays + block.messages;
        let spectra =
            case.output.spectra.map_or(0, |spectra| spectra.shells.bytes_per_block(&cut, case.precision) as u64);
        let staged = blocks.chunks(devices_per_rank).map(|rank| rank.iter().map(|block| block.messages).sum::<usize>());
        let device_bytes = bytes(on_device).max().unwrap_or(0) + spectra;
        let exchanges = shape.exchanges_per_step as u64;
        let per_step = |bytes: u64| exchanges.saturating_mul(bytes) / cut.steps_per_pass as u64;
        Ok(Self {
            case: case.name.clone(),
            physics: case.physics.name(),
            precision: case.precision,
            points: geometry.points[..geometry.dimensions].to_vec(),
            total_points: geometry.count() as u64,
            layout: Layout {
                ranks,
                devices_per_rank,
                blocks: cut.blocks(),
                rank_grid: process_grid.ranks[axes].to_vec(),
                block_grid: process_grid.blocks[axes].to_vec(),
                node_tile: process_grid.tile[axes].to_vec(),
                largest_block: cut.largest_block()[axes].to_vec(),
                cut_axis: AXES[axis],
                thinnest_block: geometry.points[axis] / process_grid.blocks[axis],
                thickest_block: geometry.points[axis].div_ceil(process_grid.blocks[axis]),
            },
            memory: Memory {
                device_bytes,
                fits: device_bytes <= cluster.device.memory_bytes,
                all_devices_bytes: total(on_device).saturating_add(spectra.saturating_mul(cut.blocks() as u64)),
                host_bytes: (FILE_BUFFERS + staged.max().unwrap_or(0)) as u64 + storage::host_bytes(case, &cut),
            },
            halo: HaloTraffic {
                bytes_per_step: per_step(total(|block| block.halos)),
                bytes_per_step_between_ranks: per_step(total(|block| block.remote_halos)),
            },
            disk: DiskUsage::of(case)?,
            prediction: Prediction::new(case, exchanges as usize, cut.steps_per_pass, cluster)?,
        })
    }
}

impl fmt::Display for GridPlan {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let Self { case, physics, precision, points, layout, memory, halo, disk, .. } = self;
        writeln!(out, "case           {case}: {physics} in {} on {} points", precision.name(), format_size(points))?;
        let (ranks, devices) = (counted(layout.ranks, "rank"), counted(layout.devices_per_rank, "device"));
        let (cut, tile) = (format_size(&layout.rank_grid), format_size(&layout.node_tile));
        writeln!(out, "layout         {ranks} with {devices} each, cut as {cut}, of which {tile} on a node")?;
        let (cut, size) = (format_size(&layout.block_grid), format_size(&layout.largest_block));
        writeln!(out, "blocks         {} of up to {size} points, cut as {cut}", layout.blocks)?;
        let (each, all) = (ByteSize(memory.device_bytes), ByteSize(memory.all_devices_bytes));
        let excess =
            if memory.fits { String::new() } else { format!(", more than one {} has", self.prediction.device()) };
        writeln!(out, "device memory  {each} on the fullest device{excess}, {all} on all")?;
        writeln!(out, "host memory    {} per rank, besides that of CPU devices", ByteSize(memory.host_bytes))?;
        let (all, remote) = (ByteSize(halo.bytes_per_step), ByteSize(halo.bytes_per_step_between_ranks));
        writeln!(out, "halos          {all} per step, of which {remote} between ranks")?;
        write!(out, "disk           {disk}\n{}", self.prediction)
    }
}
