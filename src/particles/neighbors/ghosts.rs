//! Ghosts: the copies of other blocks' atoms, and of periodic images, that lie within the ghost layer of a block.
//!
//! They are chosen at each list build. After that, only their positions and their rows of shared tables travel. In a
//! block's arrays, its own periodic images follow its atoms, and the ghosts from other blocks follow those.

use super::exchange::AtomExchange;
use super::neighborhood::{NearImage, Neighborhood};
use super::send_list::{RegionTest, SendListBuilder};
use crate::comm::InFlight;
use crate::device::Buffer;
use crate::domain::{Cell, Partition};
use crate::error::{Error, Result};
use crate::particles::backend::{GhostPacking, GhostPayload, MOST_ROWS, SendRegion};
use crate::particles::layout::POSITION;
use crate::particles::store::{AtomStore, RECORD};
use crate::particles::{AtomBlock, CELL, DeviceArray, DeviceSystem, EntryType, Table};

pub struct GhostAtoms {
    send_lists: SendListBuilder,
    /// The version of the neighbourhood that the send regions were made from.
    version: u64,
    /// The exchange of a list build, and each block's send and receive buffer for it. These have the planes of the
    /// packed positions, and then one for the search positions.
    new_ghosts: AtomExchange,
    buffers: Vec<[DeviceArray; 2]>,
    /// The exchange of a step.
    positions: AtomExchange,
    tables: Vec<SharedTable>,
}

/// A per-atom table in which ghosts have rows too.
struct SharedTable {
    table: Table,
    exchange: AtomExchange,
    send_buffers: Vec<DeviceArray>,
}

impl SharedTable {
    fn set_messages(&mut self, system: &DeviceSystem, send_lists: &SendListBuilder) -> Result<()> {
        for (block, buffer) in self.send_buffers.iter_mut().enumerate() {
            buffer.reserve(&system.blocks[block].store.stream, send_lists.sent_by(block), 0)?;
        }
        let ends = |block: usize| {
            let store = &system.blocks[block].store;
            [(&self.send_buffers[block], 0), (store.array(self.table), store.owned + send_lists.own[block])]
        };
        self.exchange.set_messages(system, send_lists.messages(1, &ends))
    }
}

/// The thickness of a layer of this `width` in fractional coordinates, with a margin for rounding.
pub fn layers(cell: &Cell, width: f64) -> [f64; 3] {
    cell.widths().map(|across| width / across * (1.0 + 1e-9) + 1e-12)
}

/// The boxes of the `images` near the block `sender`, in its frame. Their atoms become ghosts within a margin of these.
fn regions(partition: &Partition, sender: usize, images: &[NearImage]) -> Vec<SendRegion> {
    let region = |&NearImage { block, shift, receiver }: &NearImage| {
        let shift = shift.map(f64::from);
        let [low, high] = partition.boxes[block].map(|corner| [0, 1, 2].map(|a| corner[a] - shift[a]));
        SendRegion { low, high, shift, destination: receiver as u64 }
    };
    images.iter().filter(|image| (image.block, image.shift) != (sender, [0; 3])).map(region).collect()
}

/// Every rank calls each of these methods.
impl GhostAtoms {
    pub fn new(system: &DeviceSystem) -> Result<Self> {
        let planes = system.layout.planes() + 1;
        let buffer =
            |store: &AtomStore| DeviceArray::exchanged(&store.device, store.partner_gpu.as_ref(), RECORD, planes);
        let buffers = system.blocks.iter().map(|block| Ok([buffer(&block.store)?, buffer(&block.store)?]));
        Ok(Self {
            send_lists: SendListBuilder::new(system)?,
            version: 0,
            new_ghosts: AtomExchange::new(system)?,
            buffers: buffers.collect::<Result<_>>()?,
            positions: AtomExchange::new(system)?,
            tables: Vec::new(),
        })
    }

    /// Makes a table with a row of at least `width` entries for each atom and each ghost.
    pub fn table(&mut self, system: &mut DeviceSystem, element: EntryType, width: usize) -> Result<Table> {
        let table = system.registry.table(element, width.next_multiple_of(RECORD / element.bytes()));
        system.blocks.iter_mut().try_for_each(|block| block.store.add_atom_table(table, 1, true))?;
        let record = table.row_bytes();
        let buffer = |store: &AtomStore| DeviceArray::exchanged(&store.device, store.partner_gpu.as_ref(), record, 1);
        let send_buffers = system.blocks.iter().map(|block| buffer(&block.store)).collect::<Result<_>>()?;
        let mut shared = SharedTable { table, exchange: AtomExchange::new(system)?, send_buffers };
        shared.set_messages(system, &self.send_lists)?;
        self.tables.push(shared);
        Ok(table)
    }

    /// Copies the atoms' rows of a table from [`Self::table`] to their ghosts.
    pub fn share(&mut self, system: &mut DeviceSystem, table: Table) -> Result<()> {
        let shared = self.tables.iter().position(|shared| shared.table == table).expect("the table has ghost rows");
        let send_buffers = &self.tables[shared].send_buffers;
        self.pack(system, GhostPayload::TableRows, &|block, store| {
            [store.array(table), &send_buffers[block]].map(start)
        })?;
        let SharedTable { exchange, send_buffers, .. } = &mut self.tables[shared];
        exchange.send(system, |block| [&send_buffers[block].buffer, &system.blocks[block].store.array(table).buffer])
    }

    /// Chooses the ghosts for new lists, and packs their search positions and packed positions. [`Self::send_chosen`] and
    /// [`Self::plan_updates`] must follow.
    pub(super) fn choose(
        &mut self,
        system: &mut DeviceSystem,
        partition: &Partition,
        near: &Neighborhood,
    ) -> Result<()> {
        let (first, margins) = (system.local_blocks().start, layers(system.cell(), system.ghost_width));
        if std::mem::replace(&mut self.version, near.version) != near.version {
            self.send_lists.set_regions(system, &|block| regions(partition, first + block, &near.images[block]))?;
        }
        self.send_lists.build(system, &|block| {
            let [low, high] = partition.boxes[first + block];
            let inner = [(low, 1.001), (high, -1.001)].map(|(end, by)| [0, 1, 2].map(|a| end[a] + by * margins[a]));
            RegionTest { column: POSITION, inner, margins }
        })?;
        let lists = &self.send_lists;
        for (block, AtomBlock { store, .. }) in system.blocks.iter_mut().enumerate() {
            store.ghosts = lists.own[block] + lists.received_by(block);
            let rows = store.owned + store.ghosts;
            if rows >= MOST_ROWS {
                let message = format!("a device has {rows} atoms and ghosts, and the limit is {MOST_ROWS}");
                return Err(Error::system(message));
            }
            store.reserve_positions(rows, store.owned)?;
            store.resize_atom_tables()?;
            for (buffer, rows) in self.buffers[block].iter_mut().zip([lists.sent_by(block), lists.received_by(block)]) {
                buffer.reserve(&store.stream, rows, 0)?;
            }
        }
        let (planes, buffers) = (system.layout.planes(), &self.buffers);
        let outgoing = |block: usize, plane| PlaneStart::of(&buffers[block][0], plane);
        self.pack(system, GhostPayload::PackedPositions, &|n, store| [start(&store.packed_positions), outgoing(n, 0)])?;
        self.pack(system, GhostPayload::SearchPositions, &|n, store| {
            [start(&store.search_positions), outgoing(n, planes)]
        })
    }

    /// The number of a block's own periodic images, which are in place once the ghosts have been chosen.
    pub(super) fn images(&self, block: usize) -> usize {
        self.send_lists.own[block]
    }

    /// Sends the chosen ghosts, and perhaps queues other work `meanwhile`.
    pub(super) fn send_chosen(&mut self, system: &mut DeviceSystem, meanwhile: Option<Work>) -> Result<()> {
        let (planes, buffers, lists) = (system.layout.planes(), &self.buffers, &self.send_lists);
        let ends = |block: usize| buffers[block].each_ref().map(|buffer| (buffer, 0));
        self.new_ghosts.set_messages(system, lists.messages(planes + 1, &ends))?;
        let ends = |block: usize| buffers[block].each_ref().map(|array| &array.buffer);
        if let Some(work) = meanwhile {
            let in_flight = self.new_ghosts.start(system, &|block| ends(block))?;
            system.fork()?;
            work(system)?;
            return system.on_side_streams(|system| {
                in_flight.map_or(Ok(()), |guard| self.new_ghosts.finish(guard, system, &|block| ends(block)))?;
                Self::place_arrivals(system, lists, buffers)
            });
        }
        self.new_ghosts.send(system, ends)?;
        Self::place_arrivals(system, lists, buffers)
    }

    /// Copies the planes of the new ghosts from the incoming `buffers` to the blocks' arrays.
    fn place_arrivals(system: &DeviceSystem, lists: &SendListBuilder, buffers: &[[DeviceArray; 2]]) -> Result<()> {
        let planes = system.layout.planes();
        for (block, AtomBlock { store, .. }) in
            system.blocks.iter().enumerate().filter(|&(n, _)| lists.received_by(n) > 0)
        {
            let (arrived, extent) = (&buffers[block][1], [lists.received_by(block) * RECORD, 1, 1]);
            for plane in 0..=planes {
                let array = if plane < planes { &store.packed_positions } else { &store.search_positions };
                let to = (&array.buffer, array.window(plane % planes, store.owned + lists.own[block]));
                store.stream.copy(to, (&arrived.buffer, arrived.window(plane, 0)), extent)?;
            }
        }
        Ok(())
    }

    /// Sets the messages that carry positions and the rows of tables to the chosen ghosts, until the next build. The
    /// devices can search for neighbours meanwhile.
    pub(super) fn plan_updates(&mut self, system: &mut DeviceSystem) -> Result<()> {
        let lists = &self.send_lists;
        for (block, AtomBlock { store, .. }) in system.blocks.iter_mut().enumerate() {
            store.send_buffer.reserve(&store.stream, lists.sent_by(block), 0)?;
        }
        self.tables.iter_mut().try_for_each(|shared| shared.set_messages(system, lists))?;
        let ends = |block: usize| {
            let store = &system.blocks[block].store;
            [(&store.send_buffer, 0), (&store.packed_positions, store.owned + lists.own[block])]
        };
        self.positions.set_messages(system, lists.messages(system.layout.planes(), &ends))
    }

    /// Starts to send the current positions to the ghosts. Passes that are queued next may read a block's own periodic
    /// images. The other ghosts must wait for [`Self::finish_update`], if this returns a guard.
    pub fn start_update(&mut self, system: &mut DeviceSystem) -> Result<Option<InFlight>> {
        self.pack_positions(system)?;
        self.positions.start(system, &position_buffers(system))
    }

    pub fn finish_update(&mut self, system: &DeviceSystem, in_flight: Option<InFlight>) -> Result<()> {
        let buffers = position_buffers(system);
        in_flight.map_or(Ok(()), |guard| self.positions.finish(guard, system, &buffers))
    }

    /// Sends the current positions to the ghosts, and waits for them.
    pub fn refresh(&mut self, system: &mut DeviceSystem) -> Result<()> {
        self.pack_positions(system)?;
        self.positions.send(system, position_buffers(system))
    }

    fn pack_positions(&self, system: &mut DeviceSystem) -> Result<()> {
        let ends = |_, store: &AtomStore| [&store.packed_positions, &store.send_buffer].map(start);
        self.pack(system, GhostPayload::PackedPositions, &ends)
    }

    /// Copies records to each block's periodic images and to a send buffer. `ends` gives a block's records and buffer.
    fn pack(&self, system: &mut DeviceSystem, payload: GhostPayload, ends: PackingEnds) -> Result<()> {
        let (edges, per_unit) = (system.cell().edges(), 1.0 / system.unit());
        let resident_edges = system.registry.resident_index(CELL.edges_slot());
        for (block, AtomBlock { store, backend, .. }) in system.blocks.iter_mut().enumerate() {
            let [records, send_buffer] = ends(block, store);
            let packing = GhostPacking {
                records: records.address,
                send_buffer: send_buffer.address,
                pitch: records.pitch,
                send_pitch: send_buffer.pitch,
                send_list: store.send_list.address(),
                regions: self.send_lists.address_of_regions(block),
                resident_edges: resident_edges.map_or(0, |index| store.status.parameter_address(index)),
                edges,
                per_unit,
                owned: store.owned as u32,
                images: self.send_lists.own[block] as u32,
                count: (self.send_lists.own[block] + self.send_lists.sent_by(block)) as u32,
                payload,
                chunks: (records.record / RECORD) as u32,
            };
            // SAFETY: `choose` has built the send list for these regions, and made room for all ghosts in the records
            // and the send buffers. Migration overwrites the list, but `choose` always follows it.
            unsafe { backend.pack(store, &packing)? };
        }
        Ok(())
    }
}

/// A plane of an array, with the array's pitch and the bytes of its records.
struct PlaneStart {
    address: usize,
    pitch: usize,
    record: usize,
}

type Work<'a> = &'a dyn Fn(&mut DeviceSystem) -> Result<()>;
type PackingEnds<'a> = &'a dyn Fn(usize, &AtomStore) -> [PlaneStart; 2];

impl PlaneStart {
    fn of(array: &DeviceArray, plane: usize) -> Self {
        Self { address: array.address() + array.window(plane, 0).offset, pitch: array.pitch, record: array.record }
    }
}

fn start(array: &DeviceArray) -> PlaneStart {
    PlaneStart::of(array, 0)
}

fn position_buffers<'a>(system: &'a DeviceSystem) -> impl Fn(usize) -> [&'a Buffer; 2] {
    move |n| [&system.blocks[n].store.send_buffer.buffer, &system.blocks[n].store.packed_positions.buffer]
}
