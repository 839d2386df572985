//! A block's work on a GPU. Every kernel waits for the one before it by itself, so all are launched early.

pub mod source;

use super::array::Array;
use super::backend::{Backend, Bins, Launch, Packing, Search, Selection};
use super::pass::{KEPT_LISTS, Loop, NOTES, Over, Pass, Totals};
use super::shape::Shape;
use super::store::Store;
use super::topology::OWN_LINK;
use crate::device::{Argument, Device, Gpu, HostBuffer, Kernel, Window};
use crate::error::Result;
use source::{THREADS, WARP};
use std::sync::Arc;

/// The bins that one thread block of `kernels/particles/bins.cu` scans.
const STRETCH: usize = 16 * THREADS;
const WORD: usize = size_of::<u32>();
/// List entries are read this many at a time.
const GROUP: usize = 4;
/// A list with room for so many entries is built by a whole warp.
const LONG_LIST: usize = 300;
const MOST_LANES: usize = 16;
/// The threads that share an atom's kept lists, so that together they read whole sectors.
const KEPT_LANES: usize = 8;
/// The terms that one thread should have at most.
const TERMS_PER_LANE: usize = 12;

#[repr(C)]
struct Listed {
    lists: usize,
    lengths: usize,
    partners: usize,
    partial_sums: usize,
    /// The addresses of the entries, notes and lengths of each, and its room.
    kept: [[usize; 4]; KEPT_LISTS],
    groups: u32,
}

struct Kept {
    entries: Array,
    notes: Array,
    lengths: Array,
    room: usize,
}

struct Compiled {
    kernel: Kernel,
    /// The threads per row.
    lanes: usize,
    totals: Totals,
    /// A bit for each list that it keeps.
    kept: u32,
}

#[repr(C)]
struct Sorting {
    marks: usize,
    probes: usize,
    starts: usize,
    stretches: usize,
    arrivals: usize,
    members: usize,
    bins: Bins,
    count: u32,
}

pub struct OnGpu {
    gpu: Arc<Gpu>,
    shape: Shape,
    total: Kernel,
    select: Kernel,
    ghosts: Kernel,
    /// With a thread for each atom, and with a warp.
    listing: [Kernel; 2],
    stages: Vec<Kernel>,
    /// The threads that share the loops of an atom.
    lanes: usize,
    passes: Vec<Compiled>,
    /// As `Parameters` in `kernels/particles/pass.cuh`.
    parameters: Vec<f64>,
    partial_sums: Array,
    cursors: Array,
    /// The cursors on their way to and from the host.
    staged: HostBuffer,
    starts: Array,
    stretches: Array,
    arrivals: Array,
    members: Array,
    lists: Array,
    groups: usize,
    lengths: Array,
    partners: Array,
    kept: [Kept; KEPT_LISTS],
}

impl OnGpu {
    /// One of so many `blocks`, which will have about so many `atoms`.
    pub fn new(gpu: &Arc<Gpu>, shape: &Shape, blocks: usize, atoms: usize) -> Result<Self> {
        // A quarter of the threads that it holds keep a GPU busy.
        let spare_threads = gpu.multiprocessors * gpu.most_threads / 4 / atoms.max(1);
        let device = Device::Gpu(gpu.clone());
        let mut kernels = source::fixed(shape).into_iter().map(|source| Kernel::new(gpu, &source));
        let mut next = || kernels.next().expect("there are ten");
        let array = |record| Array::new(&device, record, 1);
        let kept = || -> Result<_> {
            let notes = array(NOTES * shape.precision().bytes())?;
            Ok(Kept { entries: array(WORD)?, notes, lengths: array(WORD)?, room: 2 * MOST_LANES })
        };
        Ok(Self {
            gpu: gpu.clone(),
            shape: shape.clone(),
            total: next()?,
            select: next()?,
            ghosts: next()?,
            listing: [next()?, next()?],
            stages: kernels.collect::<Result<_>>()?,
            lanes: 1 << spare_threads.clamp(1, MOST_LANES).ilog2(),
            passes: Vec::new(),
            parameters: Vec::new(),
            partial_sums: array(size_of::<f64>())?,
            cursors: Array::with_room(&device, WORD, 1, blocks)?,
            staged: HostBuffer::new(&device, blocks * WORD)?,
            starts: array(WORD)?,
            stretches: array(WORD)?,
            arrivals: array(WORD)?,
            members: array(2 * WORD)?,
            lists: array(GROUP * WORD)?,
            groups: 1,
            lengths: array(WORD)?,
            partners: array(WORD)?,
            kept: [kept()?, kept()?],
        })
    }

    fn lanes(&self, pass: &Pass) -> usize {
        let terms = |each: &Loop| {
            if let Over::Terms(family) = each.over { self.shape.families[family].columns.len() } else { 0 }
        };
        if pass.sifts() {
            self.lanes.max(KEPT_LANES)
        } else if pass.loops.iter().any(|each| each.over == Over::Neighbors) {
            self.lanes
        } else {
            let terms: usize = pass.loops.iter().map(terms).sum();
            let wanted = if pass.loops.iter().all(|each| terms_are_single(each, &self.shape)) { 1 } else { self.lanes };
            wanted.max(1 << (terms / TERMS_PER_LANE).clamp(1, MOST_LANES).ilog2())
        }
    }

    fn launch_selection(&self, store: &Store, selection: &Selection, picks: usize) -> Result<()> {
        let cursors = self.cursors.address();
        let arguments = &mut [Argument::of(selection), Argument::of(&cursors), Argument::of(&picks)];
        // SAFETY: there is a cursor for each block, and room for the picks that were counted.
        unsafe { self.select.launch_early(&store.stream, blocks(selection.rows as usize), arguments) }
    }
}

fn terms_are_single(each: &Loop, shape: &Shape) -> bool {
    matches!(each.over, Over::Terms(family) if shape.families[family].columns.len() == 1)
}

fn blocks(threads: usize) -> usize {
    threads.div_ceil(THREADS)
}

impl Backend for OnGpu {
    fn compile(&mut self, pass: &Pass) -> Result<()> {
        let lanes = self.lanes(pass);
        let kernel = Kernel::new(&self.gpu, &source::of_pass(&self.shape, pass, lanes))?;
        tracing::debug!("pass {} with {} loops: {kernel}", self.passes.len(), pass.loops.len());
        self.passes.push(Compiled {
            kernel,
            lanes,
            totals: pass.totals(),
            kept: pass.loops.iter().map(Loop::kept).sum(),
        });
        Ok(())
    }

    fn run(&mut self, store: &Store, pass: usize, launch: &Launch, [parameters, _]: [&[f64]; 2]) -> Result<()> {
        let Compiled { kernel, lanes, totals, kept } = &self.passes[pass];
        for (_, Kept { entries, notes, lengths, room }) in
            self.kept.iter_mut().enumerate().filter(|(list, _)| kept >> list & 1 == 1)
        {
            lengths.reserve(&store.stream, launch.rows as usize, 0)?;
            [entries, notes]
                .into_iter()
                .try_for_each(|array| array.reserve(&store.stream, launch.rows as usize * *room, 0))?;
        }
        let kept = self
            .kept
            .each_ref()
            .map(|kept| [kept.entries.address(), kept.notes.address(), kept.lengths.address(), kept.room]);
        let blocks = blocks(launch.rows as usize * lanes);
        self.partial_sums.reserve(&store.stream, blocks * totals.count, 0)?;
        self.parameters.clear();
        self.parameters.extend(parameters);
        self.parameters.resize(2 * parameters.len().max(1), 0.0);
        let narrow: &mut [f32] = bytemuck::cast_slice_mut(&mut self.parameters[parameters.len()..]);
        narrow.iter_mut().zip(parameters).for_each(|(narrow, &wide)| *narrow = wide as f32);
        let [lists, lengths, partners, partial_sums] =
            [&self.lists, &self.lengths, &self.partners, &self.partial_sums].map(Array::address);
        let listed = Listed { lists, lengths, partners, partial_sums, kept, groups: self.groups as u32 };
        let (parts, results) = (blocks as u32, launch.status + std::mem::offset_of!(super::backend::Status, totals));
        // SAFETY: the store has room for the rows and their sites, lists name only those, and the kernel keeps
        // indices within their tables.
        unsafe {
            kernel.launch_early(
                &store.stream,
                blocks,
                &mut [Argument::of(launch), Argument::of(&listed), Argument::of(&self.parameters[..])],
            )?;
            let arguments = &mut [
                Argument::of(&partial_sums),
                Argument::of(&parts),
                Argument::of(&totals.largest),
                Argument::of(&results),
            ];
            self.total.launch_early(&store.stream, totals.count, arguments)
        }
    }

    fn count(&mut self, store: &Store, selection: &Selection, destinations: usize) -> Result<Vec<u32>> {
        store.stream.fill(&self.cursors.buffer, 0)?;
        self.launch_selection(store, selection, 0)?;
        let extent = [destinations * WORD, 1, 1];
        store.stream.copy(
            (self.staged.for_copies(), Window::packed(extent)),
            (&self.cursors.buffer, Window::packed(extent)),
            extent,
        )?;
        store.stream.synchronize()?;
        Ok(bytemuck::cast_slice(self.staged.bytes())[..destinations].to_vec())
    }

    fn pick(&mut self, store: &Store, selection: &Selection, starts: &[u32]) -> Result<()> {
        let extent = [size_of_val(starts), 1, 1];
        self.staged.bytes_mut()[..extent[0]].copy_from_slice(bytemuck::cast_slice(starts));
        store.stream.copy(
            (&self.cursors.buffer, Window::packed(extent)),
            (self.staged.for_copies(), Window::packed(extent)),
            extent,
        )?;
        self.launch_selection(store, selection, store.picks.address())
    }

    fn pack(&mut self, store: &Store, packing: &Packing) -> Result<()> {
        // SAFETY: the store has room for the images and, in its outbox, for the other picks.
        unsafe {
            self.ghosts.launch_early(
                &store.stream,
                blocks(packing.count as usize * packing.chunks as usize),
                &mut [Argument::of(packing)],
            )
        }
    }

    fn sort(&mut self, store: &Store, bins: &Bins, count: usize) -> Result<()> {
        let (stream, stretches) = (&store.stream, (bins.total() + 1).div_ceil(STRETCH));
        self.starts.reserve(stream, stretches * STRETCH, 0)?;
        self.stretches.reserve(stream, stretches, 0)?;
        self.arrivals.reserve(stream, count, 0)?;
        self.members.reserve(stream, count, 0)?;
        stream.fill(&self.starts.buffer, 0)?;
        let sorting = Sorting {
            marks: store.marks.address(),
            probes: store.probes.address(),
            starts: self.starts.address(),
            stretches: self.stretches.address(),
            arrivals: self.arrivals.address(),
            members: self.members.address(),
            bins: *bins,
            count: count as u32,
        };
        let sizes = [blocks(count), stretches, stretches, blocks(count), blocks(count)];
        // SAFETY: the arrays have the room that was just reserved, and every mark has a bin within the table.
        self.stages.iter().zip(sizes).try_for_each(|(stage, blocks)| unsafe {
            stage.launch_early(stream, blocks, &mut [Argument::of(&sorting)])
        })
    }

    fn list(&mut self, store: &Store, search: &Search, longest: usize) -> Result<()> {
        let (stream, rows) = (&store.stream, (search.rows as usize).next_multiple_of(THREADS));
        self.groups = longest.div_ceil(GROUP).max(self.lanes);
        self.lists.reserve(stream, rows * self.groups, 0)?;
        self.lengths.reserve(stream, rows, 0)?;
        self.partners.reserve(stream, search.pitch * self.shape.links.min(OWN_LINK as usize), 0)?;
        let (addresses, groups) =
            ([&self.starts, &self.lists, &self.lengths, &self.partners].map(Array::address), self.groups as u32);
        let is_long = longest >= LONG_LIST;
        let [starts, lists, lengths, partners] = addresses.each_ref().map(Argument::of);
        // SAFETY: the arrays have the room that was just reserved, and the kernel only counts entries beyond it.
        unsafe {
            self.listing[usize::from(is_long)].launch_early(
                stream,
                blocks(if is_long { rows * WARP } else { rows }),
                &mut [Argument::of(search), starts, lists, lengths, partners, Argument::of(&groups)],
            )
        }
    }

    fn widen(&mut self, list: usize, entries: usize) {
        self.kept[list].room = entries.next_multiple_of(KEPT_LANES);
    }

    fn bytes(&self) -> usize {
        let arrays = [
            &self.partial_sums,
            &self.starts,
            &self.arrivals,
            &self.members,
            &self.lists,
            &self.lengths,
            &self.partners,
        ];
        let kept = self.kept.iter().flat_map(|kept| [&kept.entries, &kept.notes, &kept.lengths]);
        arrays.into_iter().chain(kept).map(|array| array.buffer.bytes()).sum()
    }
}
