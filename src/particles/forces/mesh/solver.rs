//! The mesh for one number of sets: the bricks' memory, the transform, and the messages between the two.
//!
//! One set has a real transform. Two share a complex one, as its real and imaginary parts.

use super::bricks::{AtSeam, Brick, window};
use super::passes::MeshTables;
use super::stencil::{MeshTransfer, StencilLaunch};
use super::sum::BrickSum;
use super::{MeshSettings, cancellation};
use crate::device::Window;
use crate::domain::Cell;
use crate::error::Result;
use crate::fft::{Fft, FftQueue, MeshOwners, Values};
use crate::particles::neighbors::exchange::{AtomExchange, BlockMessage};
use crate::particles::{DeviceArray, DeviceSystem, PassHandle, Table};

/// Pieces arrive at multiples of this many bytes, so that they are copied in wide words.
const ALIGNMENT: usize = 16;

struct BlockArrays {
    brick: Brick,
    /// The fixed-point sums that are spread on the brick. Gathering clears them.
    sources: DeviceArray,
    /// The pieces of the other blocks' bricks that lie in this block's share, one after another.
    arrivals: DeviceArray,
    /// The potential on the brick. A sole owner reads it from the mesh instead.
    potentials: DeviceArray,
    /// The factor that turns each of the block's waves of the sources into that of the potential.
    factors: DeviceArray,
}

pub struct MeshSolver {
    settings: MeshSettings,
    sets: usize,
    pub fft: Fft,
    arrays: Vec<BlockArrays>,
    /// The cell for which the factors were computed, and the step in which that was queued.
    pub factors_made: Option<(Cell, u64)>,
    sum: BrickSum,
    to_owners: AtomExchange,
    to_bricks: AtomExchange,
    /// Whether sources have been spread and not cleared since.
    has_sources: bool,
}

/// The streams of the blocks, on which a solve does nothing once its step has been cancelled.
pub fn queues(system: &DeviceSystem) -> Vec<FftQueue<'_>> {
    let queue = |n: usize| FftQueue { stream: &system.blocks[n].store.stream, cancellation: cancellation(system, n) };
    (0..system.blocks.len()).map(queue).collect()
}

impl MeshSolver {
    /// Every rank calls this, and the other methods that take the system. [`Self::set_bricks`] must follow.
    pub fn new(system: &mut DeviceSystem, settings: MeshSettings, sets: usize, owners: MeshOwners) -> Result<Self> {
        let (values, real) = (if sets == 1 { Values::Real } else { Values::Complex }, settings.precision.bytes());
        let fft = Fft::new(&system.machine, settings.points, values, settings.precision, owners)?;
        let arrays = |(block, global): (usize, usize)| {
            let store = &system.blocks[block].store;
            let array = |record| DeviceArray::new(&store.device, record, 1);
            let (source, mut factors) = (sets * settings.fixed_point().bytes(), array(real)?);
            factors.reserve(&store.stream, fft.waves(global).volume(), 0)?;
            store.stream.fill(&factors.buffer, 0)?;
            let (sources, arrivals, potentials) = (array(source)?, array(source)?, array(sets * real)?);
            Ok(BlockArrays { brick: Brick::default(), sources, arrivals, potentials, factors })
        };
        let arrays = system.local_blocks().enumerate().map(arrays).collect::<Result<_>>()?;
        let (to_owners, to_bricks) = (AtomExchange::new(system)?, AtomExchange::new(system)?);
        let sum = BrickSum::new(system, settings, sets)?;
        Ok(Self { settings, sets, fft, arrays, factors_made: None, sum, to_owners, to_bricks, has_sources: false })
    }

    pub fn bytes(&self, block: usize) -> usize {
        let BlockArrays { sources, arrivals, potentials, factors, .. } = &self.arrays[block];
        self.fft.bytes(block)
            + [sources, arrivals, potentials, factors].map(|array| array.buffer.bytes()).iter().sum::<usize>()
    }

    fn is_sole_owner(&self, global_block: usize) -> bool {
        self.fft.owners().blocks == [global_block]
    }

    /// The messages of a piece of the `brick` of block `from` to its `owner`, and those of the way back. Each has its
    /// window in the brick, its window at the owner, and its extent. At the owner, sources arrive at the offset 0.
    fn copies(&self, from: usize, brick: Brick, owner: usize) -> [Vec<([Window; 2], [usize; 3])>; 2] {
        let (points, share) = (self.settings.points, self.fft.points(owner));
        let [source, potential] = [self.arrays[0].sources.record, self.arrays[0].potentials.record];
        let sources = brick.pieces(points, share, AtSeam::Wrap).into_iter().filter(|_| from != owner).map(|piece| {
            piece.copy([window(brick.size, piece.in_brick, source), window(piece.size, [0; 3], source)], source)
        });
        let potentials = brick.pieces(points, share, AtSeam::Cut).into_iter().map(|piece| {
            let ends = [(brick.size, piece.in_brick), (share.size(), piece.in_share)];
            piece.copy(ends.map(|(size, at)| window(size, at, potential)), potential)
        });
        [sources.collect(), potentials.filter(|_| !self.is_sole_owner(from)).collect()]
    }

    /// Fits the memory and the messages to the `bricks` of all blocks of all ranks.
    pub fn set_bricks(&mut self, system: &DeviceSystem, bricks: &[Brick]) -> Result<()> {
        let [mut sent_sources, mut received_sources, mut sent_potentials, mut received_potentials] =
            [const { Vec::new() }; 4];
        for (block, global) in system.local_blocks().enumerate() {
            let message = |other, end: usize| {
                move |(number, (windows, extent)): (usize, ([Window; 2], _))| BlockMessage {
                    block,
                    other,
                    number,
                    window: windows[end],
                    extent,
                }
            };
            let (brick, share) = (bricks[global], self.fft.points(global));
            for &owner in &self.fft.owners().blocks {
                let [sources, potentials] = self.copies(global, brick, owner);
                sent_sources.extend(sources.into_iter().enumerate().map(message(owner, 0)));
                received_potentials.extend(potentials.into_iter().enumerate().map(message(owner, 0)));
            }
            let (source, mut arrived, mut pieces) = (self.arrays[block].sources.record, 0, Vec::new());
            for (other, &theirs) in bricks.iter().enumerate().filter(|_| share.volume() > 0) {
                let [sources, potentials] = self.copies(other, theirs, global);
                sent_potentials.extend(potentials.into_iter().enumerate().map(message(other, 1)));
                let mut arrivals = sources.into_iter().enumerate().map(message(other, 1));
                for piece in theirs.pieces(self.settings.points, share, AtSeam::Wrap) {
                    // The block's own sources are added from where they were spread.
                    let mut place = window(theirs.size, piece.in_brick, source);
                    if let Some(mut arrival) = arrivals.next() {
                        place = Window { offset: arrived, ..window(piece.size, [0; 3], source) };
                        arrival.window.offset = arrived;
                        arrived += (piece.volume() * source).next_multiple_of(ALIGNMENT);
                        received_sources.push(arrival);
                    }
                    pieces.push((piece, other == global, place));
                }
            }
            let potentials = if self.is_sole_owner(global) { 0 } else { brick.volume() };
            let (stream, arrays) = (&system.blocks[block].store.stream, &mut self.arrays[block]);
            arrays.brick = brick;
            arrays.sources.reserve(stream, brick.volume(), 0)?;
            stream.fill(&arrays.sources.buffer, 0)?;
            arrays.arrivals.reserve(stream, arrived / source, 0)?;
            arrays.potentials.reserve(stream, potentials, 0)?;
            let located = pieces.into_iter().map(|(piece, is_own, Window { offset, layer_pitch, .. })| {
                (piece, if is_own { &arrays.sources } else { &arrays.arrivals }.address() + offset, layer_pitch)
            });
            self.sum.set_pieces(block, stream, share.size(), &Vec::from_iter(located))?;
        }
        self.to_owners.set_messages(system, [sent_sources, received_sources])?;
        self.to_bricks.set_messages(system, [sent_potentials, received_potentials])
    }

    /// Runs a `pass` with a row for each of the owners' waves. If it `has_totals`, the other blocks get zeros for them.
    pub fn over_waves(
        &self,
        system: &mut DeviceSystem,
        tables: &MeshTables,
        pass: PassHandle,
        has_totals: bool,
    ) -> Result<()> {
        for (block, global) in system.local_blocks().enumerate() {
            let (store, waves) = (&mut system.blocks[block].store, self.fft.waves(global));
            store.bind(tables.waves, self.fft.spectrum(block));
            store.bind(tables.factors, &self.arrays[block].factors.buffer);
            tables.set_waves(&mut system.registry, waves, self.sets == 1);
            if has_totals || waves.volume() > 0 {
                system.launch(block, pass, 0..waves.volume())?;
            }
        }
        Ok(())
    }

    /// Spreads or gathers on all blocks, with the atoms' `stencils`.
    pub fn transfer(&mut self, system: &DeviceSystem, transfer: &MeshTransfer, stencils: Table) -> Result<()> {
        let spreads = transfer.shape.spreads;
        assert_eq!(transfer.shape.sets, self.sets);
        let must_clear = std::mem::replace(&mut self.has_sources, spreads) && spreads;
        system.gpus_first().try_for_each(|block| {
            let (store, BlockArrays { brick, sources, potentials, .. }) =
                (&system.blocks[block].store, &self.arrays[block]);
            if must_clear {
                store.stream.fill(&sources.buffer, 0)?;
            }
            let is_in_place = !spreads && self.is_sole_owner(system.local_blocks().start + block);
            let (potentials, first, size) = match is_in_place {
                true => (self.fft.mesh(block), brick.first, self.settings.points),
                false => (&potentials.buffer, [0; 3], brick.size),
            };
            let [points, first, size] = [self.settings.points, first, size].map(|counts| counts.map(|n| n as u32));
            let launch = StencilLaunch {
                stencils: store.array(stencils).address(),
                rows: store.array(transfer.table).address(),
                sources: sources.address(),
                source_bytes: (brick.volume() * sources.record).next_multiple_of(ALIGNMENT),
                potentials: potentials.address(),
                cancellation: cancellation(system, block),
                scale: self.settings.scale(),
                points,
                first,
                size,
                atoms: store.owned as u32,
            };
            assert!(launch.source_bytes <= sources.buffer.bytes() && (brick.volume() > 0 || store.owned == 0));
            // SAFETY: both tables have a row for each atom, and `set_bricks` has made room for the brick.
            unsafe { transfer.run(system, block, &launch) }
        })
    }

    /// Sends the bricks' sources to the owners, and adds them up in the mesh of the transform.
    pub fn collect(&mut self, system: &DeviceSystem) -> Result<()> {
        self.to_owners.send(system, |n| [&self.arrays[n].sources.buffer, &self.arrays[n].arrivals.buffer])?;
        // SAFETY: only `set_bricks` moves the sources and the arrivals, and it has given the sum their addresses.
        system.gpus_first().try_for_each(|block| unsafe { self.sum.run(system, block, self.fft.mesh(block)) })
    }

    /// Sends each brick its part of the mesh.
    pub fn distribute(&mut self, system: &DeviceSystem) -> Result<()> {
        self.to_bricks.send(system, |block| [self.fft.mesh(block), &self.arrays[block].potentials.buffer])
    }

    /// Turns the sources on the bricks into the potentials on them.
    pub fn solve(&mut self, system: &DeviceSystem) -> Result<()> {
        self.collect(system)?;
        self.fft.filter(&queues(system), &Vec::from_iter(self.arrays.iter().map(|arrays| &arrays.factors.buffer)))?;
        self.distribute(system)
    }
}
