//! The GPU back end: launches the kernels of `kernels/particles`, and owns the neighbour lists and other scratch arrays.
//!
//! Each kernel begins by waiting for the one before it, so all can be launched with `launch_early`.

pub mod source;

use super::backend::{
    Bins, BlockReduction, GhostPacking, NeighborSearch, ParticleBackend, PassLaunch, RegionSelection,
};
use super::bonded_columns::OWN_LINK;
use super::pass::{CACHED_PER_PAIR, Loop, Over, PRUNED_LISTS, Pass, PassTotals};
use super::{AtomLayout, AtomStore, DeviceArray};
use crate::device::{Argument, Device, Gpu, HostBuffer, Kernel, Window};
use crate::error::Result;
use source::{THREADS, WARP};
use std::sync::Arc;

/// The bins that one thread block of `kernels/particles/bins.cu` scans.
const BINS_PER_SCAN: usize = 16 * THREADS;
const WORD: usize = size_of::<u32>();
/// The entries of a neighbour list are stored and read in groups of this many.
const GROUP: usize = 4;
/// From this capacity on, an atom's neighbour list is built by a whole warp and not by one thread.
const LONG_LIST: usize = 300;
/// The most *lanes*, which are the threads that share the loops of one atom.
const MOST_LANES: usize = 16;
/// The fewest lanes in a pass with pruned lists, so that together they read whole sectors of memory.
const PRUNED_LANES: usize = 8;
/// An atom with more bonded terms than this gets more lanes.
const TERMS_PER_LANE: usize = 12;

/// The second argument of `pass.cu`: the addresses of the back end's own arrays.
#[repr(C)]
struct PassLists {
    entries: usize,
    lengths: usize,
    partners: usize,
    partial_sums: usize,
    /// For each kind of pruned list, the addresses of its entries, its cache and its lengths, and then its capacity.
    pruned: [[usize; 4]; PRUNED_LISTS],
    groups: u32,
}

/// The argument of `bins.cu`. That file describes the arrays.
#[repr(C)]
struct BinSort {
    search_positions: usize,
    binned_positions: usize,
    starts: usize,
    scan_totals: usize,
    arrivals: usize,
    members: usize,
    bins: Bins,
    count: u32,
}

/// One kind of pruned list for all atoms. Each atom has room for `capacity` entries, and for their cached values.
struct PrunedLists {
    entries: DeviceArray,
    cache: DeviceArray,
    lengths: DeviceArray,
    capacity: usize,
}

struct GpuPass {
    kernel: Kernel,
    lanes: usize,
    totals: PassTotals,
    /// The registry's slot for each parameter of the pass.
    slots: Vec<usize>,
    /// A bit for each kind of pruned list that the pass writes.
    prunes: u32,
}

pub struct GpuBackend {
    gpu: Arc<Gpu>,
    layout: AtomLayout,
    total: Kernel,
    select: Kernel,
    ghosts: Kernel,
    /// The kernels that build lists with a thread for each atom, and with a warp for each.
    search: [Kernel; 2],
    sort_stages: Vec<Kernel>,
    /// The kernels that combine and that post the records of a reduction, if there are other blocks.
    reduce: Vec<Kernel>,
    /// The lanes that a loop over neighbours needs to keep the GPU busy.
    lanes: usize,
    passes: Vec<GpuPass>,
    /// The parameters of a launch in f64 and then in f32, as `Parameters` in `pass.cuh`.
    parameters: Vec<f64>,
    partial_sums: DeviceArray,
    /// For each destination, the next free entry of the send list.
    cursors: DeviceArray,
    host_cursors: HostBuffer,
    starts: DeviceArray,
    scan_totals: DeviceArray,
    arrivals: DeviceArray,
    members: DeviceArray,
    /// The neighbour lists. Each atom has room for `groups` times [`GROUP`] entries.
    lists: DeviceArray,
    groups: usize,
    /// The length of each list, in groups.
    lengths: DeviceArray,
    /// The rows of the atoms' bonded partners, with a column for each [link](super::bonded_columns).
    partners: DeviceArray,
    pruned: [PrunedLists; PRUNED_LISTS],
}

impl GpuBackend {
    /// The back end for a block that will have about this many `atoms`.
    pub fn new(gpu: &Arc<Gpu>, layout: &AtomLayout, atoms: usize, is_alone: bool) -> Result<Self> {
        // A quarter of the threads that a GPU can hold keep it busy.
        let threads_per_atom = gpu.multiprocessors * gpu.most_threads / 4 / atoms.max(1);
        let device = Device::Gpu(gpu.clone());
        let mut kernels = source::common_kernels(layout).into_iter().map(|source| Kernel::new(gpu, &source));
        let mut next = || kernels.next().expect("`common_kernels` lists them");
        let array = |record| DeviceArray::new(&device, record, 1);
        let pruned = || -> Result<_> {
            let cache = array(CACHED_PER_PAIR * layout.precision().bytes())?;
            Ok(PrunedLists { entries: array(WORD)?, cache, lengths: array(WORD)?, capacity: 2 * MOST_LANES })
        };
        Ok(Self {
            gpu: gpu.clone(),
            layout: layout.clone(),
            total: next()?,
            select: next()?,
            ghosts: next()?,
            search: [next()?, next()?],
            sort_stages: kernels.collect::<Result<_>>()?,
            reduce: source::reductions(layout)
                .iter()
                .filter(|_| !is_alone)
                .map(|source| Kernel::new(gpu, source))
                .collect::<Result<_>>()?,
            lanes: 1 << threads_per_atom.clamp(1, MOST_LANES).ilog2(),
            passes: Vec::new(),
            parameters: Vec::new(),
            partial_sums: array(size_of::<f64>())?,
            cursors: array(WORD)?,
            host_cursors: HostBuffer::new(&device, WORD)?,
            starts: array(WORD)?,
            scan_totals: array(WORD)?,
            arrivals: array(WORD)?,
            members: array(2 * WORD)?,
            lists: array(GROUP * WORD)?,
            groups: 1,
            lengths: array(WORD)?,
            partners: array(WORD)?,
            pruned: [pruned()?, pruned()?],
        })
    }

    fn lanes(&self, pass: &Pass) -> usize {
        let families = &self.layout.families;
        let terms = |each: &Loop| if let Over::Terms(family) = each.over { families[family].columns.len() } else { 0 };
        if pass.uses_pruned_lists() {
            self.lanes.max(PRUNED_LANES)
        } else if pass.loops.iter().any(|each| each.over == Over::Neighbors) {
            self.lanes
        } else {
            // Loops with a single iteration have nothing to share.
            let fewest = if pass.loops.iter().all(|each| terms(each) == 1) { 1 } else { self.lanes };
            fewest.max(1 << (pass.loops.iter().map(terms).sum::<usize>() / TERMS_PER_LANE).clamp(1, MOST_LANES).ilog2())
        }
    }

    /// Launches `select.cu`, which only counts if the address of the `send_list` is 0.
    ///
    /// # Safety
    /// The addresses must be valid, and the send list must have room for the entries that the cursors allow.
    unsafe fn launch_select(&self, store: &AtomStore, selection: &RegionSelection, send_list: usize) -> Result<()> {
        let cursors = self.cursors.address();
        let arguments = &mut [Argument::of(selection), Argument::of(&cursors), Argument::of(&send_list)];
        // SAFETY: there is a cursor for each destination, and the caller is responsible for the rest.
        unsafe { self.select.launch_early(&store.stream, thread_blocks(selection.rows as usize), arguments) }
    }
}

fn thread_blocks(threads: usize) -> usize {
    threads.div_ceil(THREADS)
}

impl ParticleBackend for GpuBackend {
    fn compile(&mut self, pass: &Pass) -> Result<()> {
        let (lanes, prunes) = (self.lanes(pass), pass.loops.iter().map(Loop::pruned_lists).sum());
        let kernel = Kernel::new(&self.gpu, &source::of_pass(&self.layout, pass, lanes))?;
        tracing::debug!("pass {} with {} loops: {kernel}", self.passes.len(), pass.loops.len());
        self.passes.push(GpuPass { kernel, lanes, totals: pass.totals(), slots: pass.parameters.clone(), prunes });
        Ok(())
    }

    unsafe fn run(&mut self, store: &AtomStore, pass: usize, launch: &PassLaunch, registry: &[f64]) -> Result<()> {
        let (GpuPass { kernel, lanes, totals, slots, prunes }, stream) = (&self.passes[pass], &store.stream);
        for (_, lists) in self.pruned.iter_mut().enumerate().filter(|(kind, _)| prunes >> kind & 1 == 1) {
            lists.lengths.reserve(stream, store.owned, 0)?;
            lists.entries.reserve(stream, store.owned * lists.capacity, 0)?;
            lists.cache.reserve(stream, store.owned * lists.capacity, 0)?;
        }
        let blocks = thread_blocks((launch.end_row - launch.first_row) as usize * lanes);
        self.partial_sums.reserve(stream, blocks * totals.count, 0)?;
        self.parameters.clear();
        self.parameters.extend(slots.iter().map(|&slot| registry[slot]));
        self.parameters.resize(2 * slots.len().max(1), 0.0);
        let floats: &mut [f32] = bytemuck::cast_slice_mut(&mut self.parameters[slots.len()..]);
        floats.iter_mut().zip(slots).for_each(|(float, &slot)| *float = registry[slot] as f32);

        let describe = |of: &PrunedLists| [of.entries.address(), of.cache.address(), of.lengths.address(), of.capacity];
        let pruned = self.pruned.each_ref().map(describe);
        let [entries, lengths, partners, partial_sums] =
            [&self.lists, &self.lengths, &self.partners, &self.partial_sums].map(DeviceArray::address);
        let lists = PassLists { entries, lengths, partners, partial_sums, pruned, groups: self.groups as u32 };
        let arguments = &mut [Argument::of(launch), Argument::of(&lists), Argument::of(&self.parameters[..])];
        // SAFETY: the caller is responsible for the launch. The lists name only atoms and ghosts of the store, the
        // other arrays have the room that was just reserved, and the kernel clamps indices to their tables.
        unsafe { kernel.launch_early(stream, blocks, arguments)? };

        let integers = [blocks as u32, totals.largest, launch.first_row];
        let [count, largest, first_row] = integers.each_ref().map(Argument::of);
        let [partial_sums, results, status] = [&partial_sums, &launch.totals, &launch.status].map(Argument::of);
        let arguments = &mut [partial_sums, count, largest, first_row, results, status, Argument::of(&launch.step)];
        // SAFETY: each total has a partial sum for each thread block, and a place.
        unsafe { self.total.launch_early(stream, totals.count, arguments) }
    }

    unsafe fn count(&mut self, store: &AtomStore, selection: &RegionSelection, destinations: usize) -> Result<()> {
        self.cursors.reserve(&store.stream, destinations, 0)?;
        if self.host_cursors.for_copies().bytes() < destinations * WORD {
            self.host_cursors = HostBuffer::new(&store.device, self.cursors.buffer.bytes())?;
        }
        store.stream.fill(&self.cursors.buffer, 0)?;
        // SAFETY: the caller is responsible for the selection, and no send list is written.
        unsafe { self.launch_select(store, selection, 0)? };
        let extent = [destinations * WORD, 1, 1];
        let whole = Window::packed(extent);
        store.stream.copy((self.host_cursors.for_copies(), whole), (&self.cursors.buffer, whole), extent)
    }

    fn counts(&mut self, store: &AtomStore) -> Result<&[u32]> {
        store.stream.synchronize().map(|()| bytemuck::cast_slice(self.host_cursors.bytes()))
    }

    unsafe fn select(&mut self, store: &AtomStore, selection: &RegionSelection, starts: &[u32]) -> Result<()> {
        let extent = [size_of_val(starts), 1, 1];
        let whole = Window::packed(extent);
        self.host_cursors.bytes_mut()[..extent[0]].copy_from_slice(bytemuck::cast_slice(starts));
        store.stream.copy((&self.cursors.buffer, whole), (self.host_cursors.for_copies(), whole), extent)?;
        // SAFETY: the caller is responsible for the selection, and for the room in the send list.
        unsafe { self.launch_select(store, selection, store.send_list.address()) }
    }

    unsafe fn pack(&mut self, store: &AtomStore, packing: &GhostPacking) -> Result<()> {
        let blocks = thread_blocks(packing.count as usize * packing.chunks as usize);
        // SAFETY: the caller is responsible for the addresses, and for the room that the ghosts need.
        unsafe { self.ghosts.launch_early(&store.stream, blocks, &mut [Argument::of(packing)]) }
    }

    unsafe fn reduce(&mut self, store: &AtomStore, reduction: &BlockReduction, posts: bool) -> Result<()> {
        // SAFETY: the caller is responsible for the addresses.
        unsafe { self.reduce[usize::from(posts)].launch_early(&store.stream, 1, &mut [Argument::of(reduction)]) }
    }

    fn sort(&mut self, store: &AtomStore, bins: &Bins, count: usize) -> Result<()> {
        assert!(count <= store.search_positions.pitch.min(store.binned_positions.pitch));
        let (stream, blocks, scans) = (&store.stream, thread_blocks(count), (bins.total() + 1).div_ceil(BINS_PER_SCAN));
        self.starts.reserve(stream, scans * BINS_PER_SCAN, 0)?;
        self.scan_totals.reserve(stream, scans, 0)?;
        self.arrivals.reserve(stream, count, 0)?;
        self.members.reserve(stream, count, 0)?;
        stream.fill(&self.starts.buffer, 0)?;
        let (search_positions, binned_positions) = (store.search_positions.address(), store.binned_positions.address());
        let [starts, scan_totals, arrivals, members] =
            [&self.starts, &self.scan_totals, &self.arrivals, &self.members].map(DeviceArray::address);
        let (bins, count) = (*bins, count as u32);
        let sort = BinSort { search_positions, binned_positions, starts, scan_totals, arrivals, members, bins, count };
        // SAFETY: all arrays have the room that was just checked or reserved, and every position has a bin in the table.
        let launch =
            |(stage, blocks): (&Kernel, _)| unsafe { stage.launch_early(stream, blocks, &mut [Argument::of(&sort)]) };
        self.sort_stages.iter().zip([blocks, scans, scans, blocks, blocks]).try_for_each(launch)
    }

    unsafe fn build_lists(&mut self, store: &AtomStore, search: &NeighborSearch, capacity: usize) -> Result<()> {
        let (stream, rows) = (&store.stream, store.owned.next_multiple_of(THREADS));
        self.groups = capacity.div_ceil(GROUP).max(self.lanes);
        self.lists.reserve(stream, rows * self.groups, 0)?;
        self.lengths.reserve(stream, rows, 0)?;
        self.partners.reserve(stream, search.pitch * self.layout.links.min(OWN_LINK as usize), 0)?;
        let addresses = [&self.starts, &self.lists, &self.lengths, &self.partners].map(DeviceArray::address);
        let ([starts, lists, lengths, partners], groups) = (addresses.each_ref().map(Argument::of), self.groups as u32);
        let arguments = &mut [Argument::of(search), starts, lists, lengths, partners, Argument::of(&groups)];
        let ([by_thread, by_warp], is_long) = (&self.search, capacity >= LONG_LIST);
        let searched = (search.end_row - search.first_row) as usize;
        let (kernel, threads) = if is_long { (by_warp, searched * WARP) } else { (by_thread, searched) };
        // SAFETY: the caller is responsible for the search. The other arrays have the room that was just reserved, and
        // the kernel counts the entries beyond it without storing them.
        unsafe { kernel.launch_early(stream, thread_blocks(threads), arguments) }
    }

    fn grow_pruned_list(&mut self, list: usize, entries: usize) {
        self.pruned[list].capacity = entries.next_multiple_of(PRUNED_LANES);
    }

    fn bytes(&self) -> usize {
        let scratch = [&self.partial_sums, &self.starts, &self.arrivals, &self.members];
        let pruned = self.pruned.iter().flat_map(|lists| [&lists.entries, &lists.cache, &lists.lengths]);
        let lists = [&self.lists, &self.lengths, &self.partners].into_iter().chain(pruned);
        lists.chain(scratch).map(|array| array.buffer.bytes()).sum()
    }
}
