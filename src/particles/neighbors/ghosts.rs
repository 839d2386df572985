//! Ghosts: the copies of other blocks' atoms, and of periodic images, that lie within the ghost layer of a block.
//!
//! They are chosen at each list build. After that, only their positions and their rows of shared tables travel. In a
//! block's arrays, its own periodic images follow its atoms, and the ghosts from other blocks follow those.

use super::exchange::AtomExchange;
use super::send_list::{SendListBuilder, SendRegions};
use crate::comm::InFlight;
use crate::device::Buffer;
use crate::domain::{Cell, Partition};
use crate::error::{Error, Result};
use crate::particles::backend::{GhostPacking, GhostPayload, MOST_ROWS, SendRegion};
use crate::particles::store::{AtomStore, RECORD};
use crate::particles::{AtomBlock, DeviceArray, DeviceSystem, EntryType, Table};

const MOST_IMAGES: f64 = 1e5;

pub struct GhostAtoms {
    send_lists: SendListBuilder,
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
            [(&self.send_buffers[block], 0), (store.array(self.table), store.owned + send_lists.images[block])]
        };
        self.exchange.set_messages(system, send_lists.messages(1, &ends))
    }
}

/// The thickness of a layer of this `width` in fractional coordinates, with a margin for rounding.
pub fn layers(cell: &Cell, width: f64) -> [f64; 3] {
    cell.widths().map(|across| width / across * (1.0 + 1e-9) + 1e-12)
}

/// The parts of the `sender` that lie in the ghost layer of some block or of one of its periodic images.
fn regions(partition: &Partition, sender: usize, layers: [f64; 3], periodic: [bool; 3]) -> SendRegions {
    let ([bottom, top], mut regions) = (partition.boxes[sender], Vec::new());
    for (receiver, [low, high]) in partition.boxes.iter().enumerate().filter(|(_, [low, high])| low[2] < high[2]) {
        let (low, high) = ([0, 1, 2].map(|a| low[a] - layers[a]), [0, 1, 2].map(|a| high[a] + layers[a]));
        let shifts = |a: usize| {
            let overlapping = (low[a] - top[a]).ceil() as i32..=(high[a] - bottom[a]).floor() as i32;
            overlapping.filter(move |&shift| periodic[a] || shift == 0).map(f64::from)
        };
        let shifts = shifts(2).flat_map(|z| shifts(1).flat_map(move |y| shifts(0).map(move |x| [x, y, z])));
        for shift in shifts.filter(|&shift| receiver != sender || shift != [0.0; 3]) {
            let [low, high] = [low, high].map(|corner| [0, 1, 2].map(|a| corner[a] - shift[a]));
            regions.push(SendRegion { low, high, shift, destination: receiver as u64 });
        }
    }
    (regions, [[0, 1, 2].map(|a| bottom[a] + 1.001 * layers[a]), [0, 1, 2].map(|a| top[a] - 1.001 * layers[a])])
}

/// Every rank calls each of these methods.
impl GhostAtoms {
    pub fn new(system: &DeviceSystem) -> Result<Self> {
        let (send_lists, positions) = (SendListBuilder::new(system)?, AtomExchange::new(system)?);
        Ok(Self { send_lists, positions, tables: Vec::new() })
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
        self.pack(system, GhostPayload::TableRows, Some(&self.tables[shared]))?;
        let SharedTable { exchange, send_buffers, .. } = &mut self.tables[shared];
        exchange.send(system, |block| [&send_buffers[block].buffer, &system.blocks[block].store.array(table).buffer])
    }

    /// Chooses the ghosts for new lists, and sends their search positions and packed positions.
    pub fn choose(&mut self, system: &mut DeviceSystem, partition: &Partition) -> Result<()> {
        let (layers, periodic) = (layers(system.cell(), system.ghost_width), system.cell().periodic);
        if (0..3).filter(|&a| periodic[a]).map(|a| 2.0 * layers[a].ceil() + 1.0).product::<f64>() > MOST_IMAGES {
            let (widths, cutoff) = (system.cell().widths(), system.ghost_width);
            let reach = format!("a cutoff of {cutoff} reaches more than {MOST_IMAGES} of its images");
            return Err(Error::input(format!("the box, {widths:?} across, is so small that {reach}")));
        }
        self.send_lists.build(system, &|sender| regions(partition, sender, layers, periodic))?;
        let lists = &self.send_lists;
        for (block, AtomBlock { store, .. }) in system.blocks.iter_mut().enumerate() {
            store.ghosts = lists.images[block] + lists.received_by(block);
            let rows = store.owned + store.ghosts;
            if rows >= MOST_ROWS {
                let message = format!("a device has {rows} atoms and ghosts, and the limit is {MOST_ROWS}");
                return Err(Error::system(message));
            }
            store.reserve_positions(rows, store.owned)?;
            store.resize_atom_tables()?;
            store.send_buffer.reserve(&store.stream, lists.sent_by(block), 0)?;
        }
        self.tables.iter_mut().try_for_each(|shared| shared.set_messages(system, lists))?;
        // The messages for packed positions are set last, and stay until the next build.
        let planes = system.layout.planes();
        for (payload, planes) in [(GhostPayload::SearchPositions, 1), (GhostPayload::PackedPositions, planes)] {
            let ends = |block: usize| {
                let store = &system.blocks[block].store;
                [(&store.send_buffer, 0), (positions(store, payload), store.owned + lists.images[block])]
            };
            self.positions.set_messages(system, lists.messages(planes, &ends))?;
            self.pack(system, payload, None)?;
            self.positions.send(system, position_buffers(system, payload))?;
        }
        Ok(())
    }

    /// Starts to send the current positions to the ghosts. Passes that are queued next may read a block's own periodic
    /// images. The other ghosts must wait for [`Self::finish_update`], if this returns a guard.
    pub fn start_update(&mut self, system: &mut DeviceSystem) -> Result<Option<InFlight>> {
        self.pack(system, GhostPayload::PackedPositions, None)?;
        self.positions.start(system, &position_buffers(system, GhostPayload::PackedPositions))
    }

    pub fn finish_update(&mut self, system: &DeviceSystem, in_flight: Option<InFlight>) -> Result<()> {
        let buffers = position_buffers(system, GhostPayload::PackedPositions);
        in_flight.map_or(Ok(()), |guard| self.positions.finish(guard, system, &buffers))
    }

    /// Sends the current positions to the ghosts, and waits for them.
    pub fn refresh(&mut self, system: &mut DeviceSystem) -> Result<()> {
        self.start_update(system).and_then(|in_flight| self.finish_update(system, in_flight))
    }

    /// Copies positions, or the rows of a `shared` table, to each block's periodic images and to its send buffer.
    fn pack(&self, system: &mut DeviceSystem, payload: GhostPayload, shared: Option<&SharedTable>) -> Result<()> {
        let (edges, per_unit) = (system.cell().edges(), 1.0 / system.unit());
        for (block, AtomBlock { store, backend, .. }) in system.blocks.iter_mut().enumerate() {
            let (records, send_buffer) = match shared {
                Some(shared) => (store.array(shared.table), &shared.send_buffers[block]),
                None => (positions(store, payload), &store.send_buffer),
            };
            let packing = GhostPacking {
                records: records.address(),
                send_buffer: send_buffer.address(),
                pitch: records.pitch,
                send_pitch: send_buffer.pitch,
                send_list: store.send_list.address(),
                regions: self.send_lists.regions[block].1.address(),
                edges,
                per_unit,
                owned: store.owned as u32,
                images: self.send_lists.images[block] as u32,
                count: (self.send_lists.images[block] + self.send_lists.sent_by(block)) as u32,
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

fn positions(store: &AtomStore, payload: GhostPayload) -> &DeviceArray {
    if payload == GhostPayload::SearchPositions { &store.search_positions } else { &store.packed_positions }
}

fn position_buffers<'a>(system: &'a DeviceSystem, payload: GhostPayload) -> impl Fn(usize) -> [&'a Buffer; 2] {
    move |n| [&system.blocks[n].store.send_buffer.buffer, &positions(&system.blocks[n].store, payload).buffer]
}
