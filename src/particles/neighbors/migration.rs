//! Migration: hands atoms to the blocks that they have moved into.
//!
//! An ordinary build looks only at the blocks nearby. An atom that has gone further is a *stray*: it stays where it is,
//! and the build is repeated with all blocks.

use super::exchange::AtomExchange;
use super::neighborhood::{NearImage, Neighborhood};
use super::send_list::{RegionTest, SendListBuilder};
use crate::domain::{FractionalBox, Partition};
use crate::error::Result;
use crate::math::{Real, Vector};
use crate::particles::backend::SendRegion;
use crate::particles::layout::{ID, POSITION, POSITION_AT_BUILD};
use crate::particles::registry::{COLUMNS, EntryType, SEND_LIST, Slot, Table};
use crate::particles::{CELL, DeviceArray, DeviceSystem, Input, KernelBuilder, Pass, PassHandle, Value};

pub struct Migration {
    pub send_lists: SendListBuilder,
    /// The version of the neighbourhood that the regions were made from, unless they are those of all blocks.
    version: Option<u64>,
    exchange: AtomExchange,
    /// Each block's send and receive buffer. A record holds all columns of one atom.
    buffers: Vec<[DeviceArray; 2]>,
    /// The table of those records. `pack` writes it in the send buffer, and `unpack` reads it in the receive buffer.
    records: Table,
    /// The parameter that gives `pack` its first entry of the send list, and `unpack` the row of the first arrival.
    first_row: Slot,
    pack: PassHandle,
    unpack: PassHandle,
}

/// Wrapping hides which face of the cell an atom has crossed, and so which emulated rank must get it. So the pass that
/// wraps an emulated rank's atoms also stores each wrapped `position`, moved by two edges for each of its `crossings`
/// along the `cuts`. The gap of an edge keeps rounding from mixing up the faces.
pub fn note_crossings(kernel: &KernelBuilder, position: Vector<Value>, crossings: Vector<Value>, cuts: [bool; 3]) {
    let multiples = [0, 1, 2].map(|a| if cuts[a] { crossings[a] + crossings[a] } else { Value::of(0.0) });
    kernel.put_vector(POSITION_AT_BUILD, CELL.shifted(kernel, position, Vector(multiples)));
}

/// The box that holds the atoms for a `block` with this periodic `shift`, as [`note_crossings`] stores them.
fn box_of(partition: &Partition, block: usize, shift: [i32; 3], cuts: [bool; 3]) -> FractionalBox {
    let moved = |a: usize, end: f64| if cuts[a] { end.clamp(-0.5, 1.5) - 2.0 * f64::from(shift[a]) } else { end };
    partition.open_box(block).map(|corner| [0, 1, 2].map(|a| moved(a, corner[a])))
}

fn region([low, high]: FractionalBox, destination: usize) -> SendRegion {
    SendRegion { low, high, shift: [0.0; 3], destination: destination as u64 }
}

/// The regions of the `images` near the block `sender`. The last holds all space and names the sender itself, so that
/// every atom which leaves the sender's box is counted there, whether or not another region takes it.
fn nearby_regions(partition: &Partition, sender: usize, images: &[NearImage], cuts: [bool; 3]) -> Vec<SendRegion> {
    let mut regions = Vec::new();
    for &NearImage { block, shift, receiver } in images.iter().filter(|image| image.receiver != sender) {
        let region = region(box_of(partition, block, shift, cuts), receiver);
        regions.extend(Some(region).filter(|region| !regions.contains(region)));
    }
    regions.push(region([[f64::NEG_INFINITY; 3], [f64::INFINITY; 3]], sender));
    regions
}

impl Migration {
    pub fn new(system: &mut DeviceSystem) -> Result<Self> {
        let columns = system.layout.columns;
        let (records, first_row) = (system.registry.table(EntryType::F64, columns), system.registry.allot(&[0.0]));
        let pack = system.compile(Pass::plain(|kernel| {
            let entry = kernel.row(SEND_LIST, kernel.parameter(first_row) + kernel.get(Input::Row));
            let (atom, record) = (kernel.row(COLUMNS, entry.get(0)), kernel.own_row(records));
            record.store_all(0, (0..columns).map(|column| atom.get(column)));
            atom.store(ID, Value::of(0.0));
        }))?;
        let unpack = system.compile(Pass::plain(|kernel| {
            let (row, record) = (kernel.parameter(first_row) + kernel.get(Input::Row), kernel.own_row(records));
            kernel.row(COLUMNS, row).store_all(0, (0..columns).map(|column| record.get(column)));
        }))?;
        let array = |device| DeviceArray::new(device, records.row_bytes(), 1);
        let buffers =
            system.machine.devices.iter().map(|device| Ok([array(device)?, array(device)?])).collect::<Result<_>>()?;
        let (send_lists, exchange) = (SendListBuilder::new(system)?, AtomExchange::new(system)?);
        Ok(Self { send_lists, version: None, exchange, buffers, records, first_row, pack, unpack })
    }

    /// Whether the latest run has left an atom of this `block` behind, because it has gone beyond the blocks nearby.
    pub fn has_strays(&self, block: usize) -> bool {
        self.send_lists.own[block] > self.send_lists.sent_by(block)
    }

    /// Appends the arriving atoms to each block. The atoms that have left keep their rows, with the id 0, until the
    /// next sort drops them. Without a `neighborhood` they may go to any block. Every rank calls this.
    pub fn run(
        &mut self,
        system: &mut DeviceSystem,
        partition: &Partition,
        neighborhood: Option<&Neighborhood>,
    ) -> Result<()> {
        let (first, version) = (system.local_blocks().start, neighborhood.map(|near| near.version));
        let cuts = neighborhood.map_or([false; 3], |_| system.machine.placement.emulated_cuts());
        if std::mem::replace(&mut self.version, version) != version || version.is_none() {
            self.send_lists.set_regions(system, &|block| match neighborhood {
                Some(near) => nearby_regions(partition, first + block, &near.images[block], cuts),
                None => {
                    let others = (0..partition.boxes.len()).filter(|&other| other != first + block);
                    others.map(|other| region(partition.open_box(other), other)).collect()
                }
            })?;
        }
        let column = if cuts == [false; 3] { POSITION } else { POSITION_AT_BUILD };
        let test =
            |block| RegionTest { column, inner: box_of(partition, first + block, [0; 3], cuts), margins: [0.0; 3] };
        self.send_lists.build(system, &test)?;
        let lists = &self.send_lists;
        for (block, [leaving, arriving]) in self.buffers.iter_mut().enumerate() {
            let store = &mut system.blocks[block].store;
            for (array, count) in [(&mut *leaving, lists.sent_by(block)), (arriving, lists.received_by(block))] {
                // The counts of ordinary builds are small and vary widely, and each new buffer makes the host wait.
                let spare = if version.is_some() && count > array.pitch { count } else { 0 };
                array.reserve(&store.stream, count + spare, 0)?;
            }
            store.bind(self.records, &leaving.buffer);
            system.registry.set(self.first_row, &[lists.own[block] as f64]);
            system.launch(block, self.pack, 0..lists.sent_by(block))?;
        }
        let arrays = |block: usize| self.buffers[block].each_ref();
        self.exchange.set_messages(system, lists.messages(1, &|block| arrays(block).map(|array| (array, 0))))?;
        self.exchange.send(system, |block| arrays(block).map(|array| &array.buffer))?;
        for (block, [_, arriving]) in self.buffers.iter().enumerate() {
            let (store, count) = (&mut system.blocks[block].store, lists.received_by(block));
            store.reserve_atoms(store.owned + count)?;
            store.bind(self.records, &arriving.buffer);
            system.registry.set(self.first_row, &[store.owned as f64]);
            store.owned += count;
            system.launch(block, self.unpack, 0..count)?;
        }
        Ok(())
    }
}
