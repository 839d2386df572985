//! Load balancing: moves the cuts between blocks so that all take equally long for their forces.

use crate::device::Window;
use crate::domain::{Cell, Partition, WeightedPosition, ranks_per_axis};
use crate::error::Result;
use crate::particles::layout::POSITION;
use crate::particles::{DeviceSystem, HostAtoms};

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
        let in_layers = cell.widths().map(|across| across / system.ghost_width);
        let ranks = ranks_per_axis(machine.comm.size(), shares.len(), in_layers);
        let partition = Partition::new(&machine.comm, ranks, &system.first_blocks, &shares, &samples);
        let (seconds, interval) = (vec![f64::INFINITY; system.blocks.len()], INTERVALS[0]);
        let next_check = system.step + interval;
        Self { partition, rebalances: 0, shares, seconds, interval, next_check, is_timed: false }
    }

    /// At intervals, compares the loads and moves the cuts if they differ. Every rank calls this before atoms migrate.
    pub fn update(&mut self, system: &DeviceSystem) -> Result<()> {
        // Blocks that share a GPU run at the same time, so their times are not their own and are ignored.
        let gpus = || system.machine.devices.iter().filter_map(|device| Some(device.gpu()?.ordinal));
        let is_shared = gpus().enumerate().any(|(number, gpu)| gpus().take(number).any(|earlier| earlier == gpu));
        if std::mem::take(&mut self.is_timed) && !is_shared {
            for (seconds, block) in self.seconds.iter_mut().zip(&system.blocks) {
                *seconds = seconds.min(block.stopwatch.seconds()?);
            }
        }
        if system.step < self.next_check {
            return Ok(());
        }
        self.interval = (2 * self.interval).min(INTERVALS[1]);
        self.next_check = system.step + self.interval;
        let blocks = system.gather_by_block(|block| {
            let store = &system.blocks[block].store;
            let is_thin_cpu = store.device.gpu().is_none() && system.machine.has_gpu() && store.ghosts > store.owned;
            [store.owned as f64, self.seconds[block].max(1e-9), is_thin_cpu.into()]
        });
        self.seconds.fill(f64::INFINITY);

        let [atoms, seconds] = [0, 1].map(|part| blocks.iter().map(|block| block[part]).sum::<f64>());
        let count = self.shares.iter().filter(|&&share| share > 0.0).count() as f64;
        let shares: f64 = self.shares.iter().sum();
        let is_timed = atoms >= FEWEST_TIMED * count && seconds.is_finite();
        let speeds = || blocks.iter().map(|[owned, time, _]| owned / time);
        let (total_speed, least_speed) = (speeds().sum::<f64>(), LEAST_SPEED * speeds().fold(0.0, f64::max));
        let slows_gpu =
            |&[owned, time, is_thin_cpu]: &[f64; 3]| is_timed && is_thin_cpu == 1.0 && owned / time < least_speed;
        let load = |([owned, time, _], share): (&[f64; 3], &f64)| {
            if is_timed { time * count / seconds } else { (owned - 1.0) / atoms * shares / share }
        };
        if blocks.iter().any(slows_gpu) {
            tracing::info!(
                "the ghosts of the CPU cost more than its atoms save the GPU, so it gives them up for this run"
            );
        } else if blocks.iter().zip(&self.shares).map(load).all(|load| load <= MOST_IMBALANCE) {
            return Ok(());
        }
        let timed_blocks = self.shares.iter_mut().zip(&blocks).filter(|(share, _)| is_timed && **share > 0.0);
        for (share, block @ [owned, time, _]) in timed_blocks {
            let by_speed = if *owned > 0.0 { owned / time / total_speed } else { *share / shares };
            // A block that is not left idle keeps a few atoms, so that its speed stays known.
            *share = if slows_gpu(block) { 0.0 } else { by_speed.max(64.0 / atoms) };
        }
        let (comm, ranks) = (&system.machine.comm, self.partition.ranks);
        self.partition = Partition::new(comm, ranks, &system.first_blocks, &self.shares, &samples(system)?);
        self.rebalances += 1;
        Ok(())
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
