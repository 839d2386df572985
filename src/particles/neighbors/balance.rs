//! Load balancing: moves the cuts between blocks so that all take equally long for their forces.

use crate::comm::ReduceOperation;
use crate::device::Window;
use crate::domain::{Cell, Partition, ProcessGrid, WeightedPosition};
use crate::error::Result;
use crate::math::Vector;
use crate::particles::layout::POSITION;
use crate::particles::{AtomBlock, DeviceSystem, HostAtoms};

/// The number of each block's atoms that new cuts are chosen from.
const SAMPLES: usize = 1 << 13;
/// The largest ratio of a block's load to the mean that leaves the cuts in place.
const MOST_IMBALANCE: f64 = 1.1;
/// With fewer atoms per block, times say more about latency than about work, so atoms are counted instead.
const FEWEST_TIMED: f64 = 2000.0;
/// The steps until the first check of the load, and the most steps between later ones. The interval doubles in between.
const INTERVALS: [u64; 2] = [10, 200];
/// A CPU beside a GPU is left idle if it has more ghosts than atoms, and less than this fraction of the best speed.
const LEAST_SPEED: f64 = 0.05;
/// A first guess at the speed of one CPU thread, as a fraction of a GPU's.
const THREAD_SPEED: f64 = 2e-3;

pub struct Balancer {
    /// The process grid of the job. If that is emulated, the partition has only the blocks of one rank.
    pub grid: ProcessGrid,
    pub partition: Partition,
    pub rebalances: u64,
    /// For each block of all ranks, a number in proportion to the atoms that it should have.
    shares: Vec<f64>,
    /// For each block of this rank, the shortest time that its forces have taken since the latest check.
    seconds: Vec<f64>,
    interval: u64,
    next_check: u64,
    /// Whether the stopwatches hold times that have not been read.
    pub is_timed: bool,
}

fn sample(cell: &Cell, mut position: [f64; 3], weight: f64) -> WeightedPosition {
    cell.wrap(&mut position, &mut [0; 3]);
    WeightedPosition { position: cell.fractional(position), weight }
}

/// Cuts the cell among all blocks of a `grid`, or among those of one rank if the job is emulated. Every rank calls
/// this.
fn cut(system: &DeviceSystem, grid: &ProcessGrid, shares: &[f64], samples: &[WeightedPosition]) -> Partition {
    let of_rank =
        ProcessGrid { ranks: [1; 3], tile: [1; 3], blocks: [0, 1, 2].map(|a| grid.blocks[a] / grid.ranks[a]) };
    let grid = system.machine.placement.emulation.map_or(grid, |_| &of_rank);
    Partition::new(&system.machine.comm, grid, &system.first_blocks, shares, samples)
}

impl Balancer {
    /// Chooses the first cuts from the host's atoms. Every rank calls this.
    pub fn new(system: &DeviceSystem, host: &HostAtoms) -> Self {
        let (machine, cell) = (&system.machine, system.cell());
        let on_cpu = machine.devices.iter().filter(|device| device.gpu().is_none()).count();
        let cpu_share = THREAD_SPEED * machine.team.threads() as f64 / on_cpu as f64;
        let share = |block: usize| [if machine.devices[block].gpu().is_some() { 1.0 } else { cpu_share }];
        let shares = system.gather_by_block(share).concat();
        // The stride is odd, and each sample is moved within it, so that the samples do not line up with a lattice.
        let stride = (host.atoms.len() / (4 * SAMPLES)) | 1;
        let jittered = |first: usize| &host.atoms[(first + first / stride * 7919 % stride).min(host.atoms.len() - 1)];
        let chosen = (0..host.atoms.len()).step_by(stride).map(jittered);
        let samples = Vec::from_iter(chosen.map(|atom| sample(cell, atom.position, stride as f64)));
        let emulated = machine.placement.emulation.map(|job| job.atom_ranks);
        let (widths, copies) = (cell.widths(), emulated.unwrap_or([1; 3]));
        let in_layers = [0, 1, 2].map(|axis| copies[axis] as f64 * widths[axis] / system.ghost_width);
        let wanted = emulated.map_or([None; 3], |ranks| ranks.map(Some));
        let grid = ProcessGrid::for_atoms(in_layers, &machine.rank_map().counts(), wanted);
        let partition = cut(system, &grid, &shares, &samples);
        let (seconds, interval) = (vec![f64::INFINITY; system.blocks.len()], INTERVALS[0]);
        let next_check = system.step + interval;
        Self { grid, partition, rebalances: 0, shares, seconds, interval, next_check, is_timed: false }
    }

    /// At intervals, compares the loads and moves the cuts if they differ. Returns whether it has. Every rank calls
    /// this before atoms migrate.
    pub fn update(&mut self, system: &DeviceSystem) -> Result<bool> {
        // Blocks that share a GPU run at the same time, so their times are not their own and are ignored.
        if std::mem::take(&mut self.is_timed) && !system.machine.shares_gpus {
            for (seconds, block) in self.seconds.iter_mut().zip(&system.blocks) {
                *seconds = seconds.min(block.stopwatch.seconds()?);
            }
        }
        if system.step < self.next_check {
            return Ok(false);
        }
        self.interval = (2 * self.interval).min(INTERVALS[1]);
        self.next_check = system.step + self.interval;
        let of_block = |(block, seconds): (&AtomBlock, &f64)| {
            let store = &block.store;
            let is_thin_cpu = store.device.gpu().is_none() && system.machine.has_gpu() && store.ghosts > store.owned;
            [store.owned as f64, seconds.max(1e-9), is_thin_cpu.into()]
        };
        let local = Vec::from_iter(system.blocks.iter().zip(&self.seconds).map(of_block));
        self.seconds.fill(f64::INFINITY);

        let (mut sums, mut largest) = ([0.0; 3], [0; 4]);
        for (&[owned, time, is_thin_cpu], share) in local.iter().zip(&self.shares[system.local_blocks()]) {
            sums = (Vector(sums) + Vector([owned, time, owned / time])).0;
            let slowness = if is_thin_cpu == 1.0 { time / owned } else { 0.0 };
            // Numbers that are not negative have the order of their bits.
            let bits = [time, (owned - 1.0) / share, owned / time, slowness].map(|it| it.max(0.0).to_bits() as i64);
            largest = std::array::from_fn(|n| largest[n].max(bits[n]));
        }
        system.machine.comm.sum(&mut sums);
        system.machine.comm.all_reduce(&mut largest, ReduceOperation::Max);
        (0..2).try_for_each(|_| system.machine.transport.emulate_all_reduce())?;
        let ([atoms, seconds, total_speed], largest) = (sums, largest.map(|bits| f64::from_bits(bits as u64)));
        let [longest_time, most_per_share, best_speed, slowness_of_thin_cpu] = largest;

        let count = self.shares.iter().filter(|&&share| share > 0.0).count() as f64;
        let shares: f64 = self.shares.iter().sum();
        let is_timed = atoms >= FEWEST_TIMED * count && seconds.is_finite();
        let is_slow = |slowness: f64| is_timed && slowness * LEAST_SPEED * best_speed > 1.0;
        let slows_gpu = |&[owned, time, is_thin_cpu]: &[f64; 3]| is_thin_cpu == 1.0 && is_slow(time / owned);
        let load = if is_timed { longest_time * count / seconds } else { most_per_share * shares / atoms.max(1.0) };
        if is_slow(slowness_of_thin_cpu) {
            tracing::info!(
                "the ghosts of the CPU cost more than its atoms save the GPU, so it gives them up for this run"
            );
        } else if load <= MOST_IMBALANCE {
            return Ok(false);
        }
        let blocks = system.gather_by_block(|block| local[block]);
        let timed_blocks = self.shares.iter_mut().zip(&blocks).filter(|(share, _)| is_timed && **share > 0.0);
        for (share, block @ [owned, time, _]) in timed_blocks {
            let by_speed = if *owned > 0.0 { owned / time / total_speed } else { *share / shares };
            // A block that is not left idle keeps a few atoms, so that its speed stays known.
            *share = if slows_gpu(block) { 0.0 } else { by_speed.max(64.0 / atoms) };
        }
        self.partition = cut(system, &self.grid, &self.shares, &samples(system)?);
        self.rebalances += 1;
        Ok(true)
    }
}

/// Downloads the positions of evenly spaced rows of each block.
fn samples(system: &DeviceSystem) -> Result<Vec<WeightedPosition>> {
    let mut samples = Vec::new();
    for store in system.blocks.iter().map(|block| &block.store).filter(|store| store.owned > 0) {
        let stride = store.owned.div_ceil(SAMPLES);
        let (count, row_pitch) = (store.owned / stride, stride * size_of::<f64>());
        let mut columns = [0, 1, 2].map(|_| vec![0.0; count]);
        for (axis, column) in columns.iter_mut().enumerate() {
            let offset = store.columns.window(POSITION + axis, stride / 2).offset;
            let from = (&store.columns.buffer, Window { offset, row_pitch, layer_pitch: count * row_pitch });
            store.stream.download(bytemuck::cast_slice_mut(column), from, [size_of::<f64>(), count, 1])?;
        }
        let weight = store.owned as f64 / count as f64;
        samples.extend((0..count).map(|n| sample(system.cell(), columns.each_ref().map(|column| column[n]), weight)));
    }
    Ok(samples)
}
