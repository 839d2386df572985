//! Migration: hands atoms to the blocks that they have moved into, however far away those are.

use super::exchange::AtomExchange;
use super::send_list::SendListBuilder;
use crate::domain::Partition;
use crate::error::Result;
use crate::math::Real;
use crate::particles::backend::SendRegion;
use crate::particles::layout::ID;
use crate::particles::registry::{COLUMNS, EntryType, SEND_LIST, Slot, Table};
use crate::particles::{DeviceArray, DeviceSystem, Input, Pass, PassHandle, Value};

pub struct Migration {
    pub send_lists: SendListBuilder,
    exchange: AtomExchange,
    /// Each block's send and receive buffer. A record holds all columns of one atom.
    buffers: Vec<[DeviceArray; 2]>,
    /// The table of those records. `pack` writes it in the send buffer, and `unpack` reads it in the receive buffer.
    records: Table,
    /// The parameter of `unpack` that gives the row of the first arriving atom.
    first_free_row: Slot,
    pack: PassHandle,
    unpack: PassHandle,
}

impl Migration {
    pub fn new(system: &mut DeviceSystem) -> Result<Self> {
        let columns = system.layout.columns;
        let (records, first_free_row) = (system.registry.table(EntryType::F64, columns), system.registry.allot(&[0.0]));
        let pack = system.compile(Pass::plain(|kernel| {
            let (atom, record) = (kernel.row(COLUMNS, kernel.own_row(SEND_LIST).get(0)), kernel.own_row(records));
            record.store_all(0, (0..columns).map(|column| atom.get(column)));
            atom.store(ID, Value::of(0.0));
        }))?;
        let unpack = system.compile(Pass::plain(|kernel| {
            let (row, record) = (kernel.parameter(first_free_row) + kernel.get(Input::Row), kernel.own_row(records));
            kernel.row(COLUMNS, row).store_all(0, (0..columns).map(|column| record.get(column)));
        }))?;
        let array = |device| DeviceArray::new(device, records.row_bytes(), 1);
        let buffers =
            system.machine.devices.iter().map(|device| Ok([array(device)?, array(device)?])).collect::<Result<_>>()?;
        let (send_lists, exchange) = (SendListBuilder::new(system)?, AtomExchange::new(system)?);
        Ok(Self { send_lists, exchange, buffers, records, first_free_row, pack, unpack })
    }

    /// Appends the arriving atoms to each block. The atoms that have left keep their rows, with the id 0, until the next
    /// sort drops them. Every rank calls this.
    pub fn run(&mut self, system: &mut DeviceSystem, partition: &Partition) -> Result<()> {
        self.send_lists.build(system, &|sender| {
            let region = |receiver| {
                let [low, high] = partition.open_box(receiver);
                SendRegion { low, high, shift: [0.0; 3], destination: receiver as u64 }
            };
            let others = (0..partition.boxes.len()).filter(|&block| block != sender);
            (others.map(region).collect(), partition.open_box(sender))
        })?;
        let lists = &self.send_lists;
        for (block, [leaving, arriving]) in self.buffers.iter_mut().enumerate() {
            let store = &mut system.blocks[block].store;
            leaving.reserve(&store.stream, lists.sent_by(block), 0)?;
            arriving.reserve(&store.stream, lists.received_by(block), 0)?;
            store.bind(self.records, &leaving.buffer);
            system.launch(block, self.pack, 0..lists.sent_by(block))?;
        }
        let arrays = |block: usize| self.buffers[block].each_ref();
        self.exchange.set_messages(system, lists.messages(1, &|block| arrays(block).map(|array| (array, 0))))?;
        self.exchange.send(system, |block| arrays(block).map(|array| &array.buffer))?;
        for (block, [_, arriving]) in self.buffers.iter().enumerate() {
            let (store, count) = (&mut system.blocks[block].store, lists.received_by(block));
            store.reserve_atoms(store.owned + count)?;
            store.bind(self.records, &arriving.buffer);
            system.registry.set(self.first_free_row, &[store.owned as f64]);
            store.owned += count;
            system.launch(block, self.unpack, 0..count)?;
        }
        Ok(())
    }
}
