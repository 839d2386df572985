//! A three-dimensional Fourier transform of real or complex values, which some of the blocks hold: its *owners*.
//!
//! An owner transforms the lines that it holds whole, and a transpose then gives it whole lines along the next axis.
//! One owner needs no transpose, slabs need one, and pencils two. Each line gets the same arithmetic in all three
//! cases, so the result does not depend on the owners. Arrays have x fastest, and complex values are (re, im).

mod array;
mod cpu;
mod gpu;
mod layout;
#[cfg(test)]
mod tests;

pub use layout::MeshOwners;

use crate::comm::{Endpoint, Exchange, ExchangeBlock};
use crate::device::{Buffer, Stream};
use crate::domain::{Global, Machine, Region};
use crate::error::{Error, Result};
use crate::math::Precision;
use array::{ArrayShape, FftArray};
use layout::FftLayout;
use std::marker::PhantomData;
use std::rc::Rc;

/// The most points along an axis.
pub const LONGEST: usize = 2048;

/// A length up to 2^11 has no prime factors other than 2, 3, 5 and 7 if it divides their product to the power 11.
fn is_supported(length: usize) -> bool {
    (1..=LONGEST).contains(&length) && 210u128.pow(LONGEST.ilog2()).is_multiple_of(length as u128)
}

/// The least product of 2, 3, 5 and 7 from `at_least` on. Above [`LONGEST`], it is `at_least` itself.
pub fn good_length(at_least: usize) -> usize {
    (at_least..=LONGEST).find(|&length| is_supported(length)).unwrap_or(at_least)
}

/// The values of a mesh. The spectrum of real values has only the waves from 0 to half the points along x, since the
/// others are their complex conjugates.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Values {
    Real,
    Complex,
}

/// Makes queued work do nothing if, when its turn comes, a `u64` in its device's memory is at most a `limit`.
/// Kernels declare this structure again. The default cancels nothing.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Cancellation<'a> {
    address: usize,
    limit: u64,
    buffer: PhantomData<&'a Buffer>,
}

impl<'a> Cancellation<'a> {
    /// Watches the `u64` at this `offset` of a `buffer`.
    pub fn new(buffer: &'a Buffer, offset: usize, limit: u64) -> Self {
        assert!(offset.is_multiple_of(size_of::<u64>()) && offset + size_of::<u64>() <= buffer.bytes());
        Self { address: buffer.address() + offset, limit, buffer: PhantomData }
    }

    /// # Safety
    /// The buffer must be host memory.
    pub unsafe fn is_raised_on_host(self) -> bool {
        // SAFETY: `new` has checked the bounds and the alignment, and the buffer is still borrowed.
        self.address != 0 && unsafe { (self.address as *const u64).read() } <= self.limit
    }
}

/// Where a block's part of a transform is queued. A cancelled transform still sends its messages.
#[derive(Clone, Copy)]
pub struct FftQueue<'a> {
    pub stream: &'a Stream,
    /// It must watch memory of the stream's device.
    pub cancellation: Cancellation<'a>,
}

impl<'a> From<&'a Stream> for FftQueue<'a> {
    fn from(stream: &'a Stream) -> Self {
        Self { stream, cancellation: Cancellation::default() }
    }
}

/// The complex lines of an array that is laid out as `[count / stride][length][stride]`.
#[derive(Clone, Copy, Debug)]
struct AxisLines {
    length: usize,
    stride: usize,
    count: usize,
    /// If each line is a pair of adjacent real rows, as its real and imaginary parts: the rows of a plane. If those are
    /// odd, the last one is paired with zeros.
    real_rows: Option<usize>,
}

impl AxisLines {
    /// The lines along an `axis`, unless a transform would change nothing. The first axis of `size` is the fastest.
    fn along(axis: usize, size: [usize; 3]) -> Option<Self> {
        let (length, points) = (size[axis], size.iter().product::<usize>());
        let stride = size[..axis].iter().product();
        (length > 1 && points > 0).then(|| Self { length, stride, count: points / length, real_rows: None })
    }

    /// The pairs of rows of a real array, if it has any.
    fn real_pairs([length, rows, planes]: [usize; 3]) -> Option<Self> {
        let count = rows.div_ceil(2) * planes;
        (count > 0).then_some(Self { length, stride: 1, count, real_rows: Some(rows) })
    }

    fn points(self) -> usize {
        self.length * self.count
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Direction {
    Forward,
    Backward,
}

#[derive(Clone, Copy)]
enum LineWork<'a> {
    Transform(Direction),
    /// A forward transform, a product with these factors, and a backward transform.
    Filter(&'a Buffer),
}

/// Gives the [`LineWork`] of a block of this rank.
type BlockWork<'a> = &'a dyn Fn(usize) -> LineWork<'a>;

pub struct Fft {
    machine: Rc<Machine>,
    layout: FftLayout,
    /// For each stage, the array of each local block.
    stages: Vec<Vec<FftArray>>,
    /// The transposes between each stage and the next, by [`Direction`].
    transposes: Vec<[Exchange; 2]>,
    /// For each local block, the bytes of its messages to and from other ranks.
    message_bytes: Vec<usize>,
}

/// The arrays that a transpose sends from and then those that it receives into, each with the stream of its block.
fn exchange_blocks<'a>(stages: [&'a [FftArray]; 2], queues: &[FftQueue<'a>]) -> Vec<ExchangeBlock<'a>> {
    let block = |(array, queue): (&'a FftArray, &FftQueue<'a>)| ExchangeBlock {
        device: &array.device,
        stream: queue.stream,
        buffer: &array.complex,
    };
    stages.into_iter().flat_map(|arrays| arrays.iter().zip(queues)).map(block).collect()
}

impl Fft {
    /// The mesh and the spectrum start as zeros. Every rank calls this.
    pub fn new(
        machine: &Rc<Machine>,
        points: [usize; 3],
        values: Values,
        precision: Precision,
        owners: MeshOwners,
    ) -> Result<Self> {
        if let Some(length) = points.iter().find(|&&length| !is_supported(length)) {
            let rule = format!("each length must be a product of 2, 3, 5 and 7, and at most {LONGEST}");
            return Err(Error::input(format!("a Fourier transform cannot have {length} points along an axis: {rule}")));
        }
        assert!(values == Values::Complex || points[0] > 1, "a real transform needs several points along x");
        let layout = FftLayout::new(points, values, owners, &machine.rank_map().devices, machine.comm.rank());
        let (axes, local) = (layout.stages(), layout.local.clone());
        let array = |axes: &std::ops::Range<usize>, device, block| {
            let size = layout.region(axes.start, block).size();
            let real_length = (values == Values::Real && axes.start == 0).then_some(points[0]);
            let shape = ArrayShape { size, axes: axes.clone(), real_length, precision, is_whole: axes.len() == 3 };
            FftArray::new(device, &machine.team, shape)
        };
        let arrays =
            |axes| machine.devices.iter().zip(local.clone()).map(|(device, n)| array(axes, device, n)).collect();
        let has_owner = local.clone().any(|block| layout.owners.blocks.contains(&block));
        let mut message_bytes = vec![0; local.len()];
        let (stages, transposes) = machine.once_per_model(has_owner.into(), || {
            let stages: Vec<Vec<_>> = axes.iter().map(arrays).collect::<Result<_>>()?;
            let streams = machine.devices.iter().map(Stream::new).collect::<Result<Vec<_>>>()?;
            let queues = Vec::from_iter(streams.iter().map(FftQueue::from));
            let mut transpose = |from: usize, to: usize| {
                let transfers = layout.transfers(axes[from].start, axes[to].start, 2 * precision.bytes());
                for transfer in &transfers {
                    if let (Endpoint::Here(here), Endpoint::Remote(_)) | (Endpoint::Remote(_), Endpoint::Here(here)) =
                        (transfer.from, transfer.to)
                    {
                        message_bytes[here.block % local.len()] += transfer.extent.iter().product::<usize>();
                    }
                }
                let blocks = exchange_blocks([&stages[from], &stages[to]], &queues);
                Exchange::new(&machine.transport, &blocks, &transfers).map(Exchange::with_signals)
            };
            let both_ways = |later: usize| Ok([transpose(later - 1, later)?, transpose(later, later - 1)?]);
            let transposes = (1..axes.len()).map(both_ways).collect::<Result<_>>()?;
            Ok((stages, transposes))
        })?;
        Ok(Self { machine: machine.clone(), layout, stages, transposes, message_bytes })
    }

    pub fn owners(&self) -> &MeshOwners {
        &self.layout.owners
    }

    /// The points that a block holds in real space, which are whole lines along x.
    pub fn points(&self, global_block: usize) -> Region<Global> {
        self.layout.region(0, global_block).along(0, 0, self.layout.points[0] as i64)
    }

    /// The indices of the waves that a block holds, which are whole lines along z.
    pub fn waves(&self, global_block: usize) -> Region<Global> {
        self.layout.region(2, global_block)
    }

    /// The values at a block's [`Self::points`]. Without any, it has room for one.
    pub fn mesh(&self, local_block: usize) -> &Buffer {
        let FftArray { complex, reals, .. } = &self.stages[0][local_block];
        reals.as_ref().unwrap_or(complex)
    }

    /// The amplitudes of a block's [`Self::waves`]. With complex values and one owner, this is the mesh.
    pub fn spectrum(&self, local_block: usize) -> &Buffer {
        &self.stages[self.stages.len() - 1][local_block].complex
    }

    pub fn bytes(&self, local_block: usize) -> usize {
        self.stages.iter().map(|arrays| arrays[local_block].bytes()).sum::<usize>() + self.message_bytes[local_block]
    }

    /// Queues the sums of the mesh times exp(-i k x) into the spectrum, on each local block's queue. The mesh may be
    /// overwritten. Every rank calls this.
    pub fn forward(&mut self, queues: &[FftQueue]) -> Result<()> {
        self.run(queues, &|_| LineWork::Transform(Direction::Forward))
    }

    /// The reverse of [`Self::forward`], with exp(i k x). It does not divide by the number of points.
    pub fn backward(&mut self, queues: &[FftQueue]) -> Result<()> {
        self.run(queues, &|_| LineWork::Transform(Direction::Backward))
    }

    /// Transforms forward and backward, and multiplies each wave by a real factor in between. A local block's `factors`
    /// lie on its device, laid out as its spectrum. There must be more than one z plane.
    pub fn filter(&mut self, queues: &[FftQueue], factors: &[&Buffer]) -> Result<()> {
        let fits = |(block, buffer): (usize, &&Buffer)| 2 * buffer.bytes() >= self.spectrum(block).bytes();
        assert!(self.layout.points[2] > 1 && factors.iter().enumerate().all(fits));
        self.run(queues, &|block| LineWork::Filter(factors[block]))
    }

    /// Does the `work` in the last stage. The other stages come before it, after it, or for a filter both.
    fn run(&mut self, queues: &[FftQueue], work: BlockWork) -> Result<()> {
        let last = self.transposes.len();
        let has_sweep = |direction| !matches!(work(0), LineWork::Transform(only) if only != direction);
        let mut steps = || {
            for stage in (0..last).filter(|_| has_sweep(Direction::Forward)) {
                self.transform(queues, stage, &|_| LineWork::Transform(Direction::Forward))?;
                self.transpose(queues, stage, stage + 1)?;
            }
            self.transform(queues, last, work)?;
            for stage in (0..last).rev().filter(|_| has_sweep(Direction::Backward)) {
                self.transpose(queues, stage + 1, stage)?;
                self.transform(queues, stage, &|_| LineWork::Transform(Direction::Backward))?;
            }
            Ok(())
        };
        let result = steps();
        self.machine.comm.or_abort(result)
    }

    fn transpose(&mut self, queues: &[FftQueue], from: usize, to: usize) -> Result<()> {
        let exchange = &mut self.transposes[from.min(to)][usize::from(to < from)];
        exchange.run(&exchange_blocks([&self.stages[from], &self.stages[to]], queues))
    }

    fn transform(&mut self, queues: &[FftQueue], stage: usize, work: BlockWork) -> Result<()> {
        assert_eq!(queues.len(), self.layout.local.len(), "each local block needs a queue");
        // GPUs get their work before this thread turns to that of the CPU.
        for on_gpu in [true, false] {
            let arrays = self.stages[stage].iter_mut().enumerate();
            let mut arrays = arrays.filter(|(_, array)| array.device.gpu().is_some() == on_gpu);
            arrays.try_for_each(|(block, array)| array.transform(&queues[block], &self.machine.team, work(block)))?;
        }
        Ok(())
    }
}
