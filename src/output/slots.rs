//! The host memory in which arrays wait to be written: a fixed number of buffers, used over and over.

use crate::device::{Device, HostBuffer};
use crate::error::Result;
use std::sync::mpsc::{self, Receiver, Sender};

/// How many buffers a rank may have, and of what size.
#[derive(Clone, Copy)]
pub struct Budget {
    /// Together at most the rank's share of the state.
    large: (usize, usize),
    /// For planes and the like, so that a frequent stream need not wait for a checkpoint.
    small: (usize, usize),
    /// The bytes in which streams are worked out.
    scratch: usize,
    /// The bytes of the small frames that may be waiting on rank 0.
    waiting: usize,
}

impl Budget {
    const SMALL_BYTES: usize = 1 << 20;
    const SMALL_COUNT: usize = 32;

    /// `state` is the size of the rank's share of one of the `fields`, and `streams` that of an array of each stream.
    pub fn new(fields: usize, state: usize, streams: impl Iterator<Item = usize>, scratch: usize) -> Self {
        let (small, large): (Vec<_>, Vec<_>) = streams.partition(|&bytes| bytes <= Self::SMALL_BYTES);
        let size = large.into_iter().fold(state, usize::max);
        // A rank's share of a stream can exceed its share of a field.
        let count = if state == 0 { fields } else { (fields * state / size).max(1) };
        Self {
            large: (count, size),
            small: (Self::SMALL_COUNT, small.into_iter().max().unwrap_or(0)),
            scratch,
            waiting: 0,
        }
    }

    /// How many small frames of this size may wait to be written.
    pub fn small_frames(bytes: usize) -> usize {
        (Self::SMALL_COUNT * Self::SMALL_BYTES / bytes).min(256)
    }

    /// With room for series of small frames of these sizes.
    pub fn with_small_frames(self, sizes: impl Iterator<Item = usize>) -> Self {
        Self { waiting: sizes.map(|bytes| bytes * Self::small_frames(bytes)).max().unwrap_or(0), ..self }
    }

    /// With one buffer of each size, stepping waits for all arrays but the last to be written.
    pub fn one_at_a_time(self) -> Self {
        Self { large: (1, self.large.1), small: (1, self.small.1), ..self }
    }

    pub fn bytes(&self) -> u64 {
        [self.large, self.small, (1, self.scratch + self.waiting)]
            .iter()
            .map(|&(count, size)| count as u64 * size as u64)
            .sum()
    }
}

pub struct Slots {
    large: Pool,
    small: Pool,
}

struct Pool {
    device: Device,
    size: usize,
    allocated: usize,
    most: usize,
    returns: Sender<HostBuffer>,
    free: Receiver<HostBuffer>,
}

/// A buffer on loan, which goes back when this is dropped.
pub struct Slot {
    buffer: Option<HostBuffer>,
    home: Sender<HostBuffer>,
}

impl Slots {
    /// Allocates nothing yet. The buffers will be pinned if `device` is a GPU.
    pub fn new(device: &Device, Budget { large, small, .. }: Budget) -> Self {
        let pool = |(most, size)| {
            let (returns, free) = mpsc::channel();
            Pool { device: device.clone(), size, allocated: 0, most, returns, free }
        };
        Self { large: pool(large), small: pool(small) }
    }

    /// A buffer of at least `bytes`, for which this may wait. Only if it is `worth_growing` does a
    /// pool get more than one: pinning takes longer than writing.
    pub fn take(&mut self, bytes: usize, is_stream: bool, worth_growing: bool) -> Result<Slot> {
        let pool =
            if bytes == 0 || (is_stream && bytes <= self.small.size) { &mut self.small } else { &mut self.large };
        pool.size = pool.size.max(bytes);
        while pool.allocated < if worth_growing { pool.most } else { 1 } {
            pool.returns.send(HostBuffer::new(&pool.device, pool.size)?).expect("the pool holds the other end");
            pool.allocated += 1;
        }
        Ok(Slot { buffer: pool.free.recv().ok(), home: pool.returns.clone() })
    }
}

impl Slot {
    pub fn buffer(&mut self) -> &mut HostBuffer {
        self.buffer.as_mut().expect("a slot keeps its buffer until it is dropped")
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        let _ = self.buffer.take().map(|buffer| self.home.send(buffer));
    }
}
