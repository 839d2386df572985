//! Hands atoms to the blocks that they have moved into, however far away those are.

use super::picker::Picker;
use super::post::{Post, Traffic};
use crate::domain::Partition;
use crate::error::Result;
use crate::math::Real;
use crate::particles::array::Array;
use crate::particles::backend::Zone;
use crate::particles::pass::Pass;
use crate::particles::program::{Input, Value};
use crate::particles::registry::{COLUMNS, Element, PICKS, Slot, Table};
use crate::particles::shape::ID;
use crate::particles::system::{Compiled, System};

pub struct Migration {
    picker: Picker,
    post: Post,
    /// By block, the whole rows of those that leave and of those that arrive.
    parcels: Vec<[Array; 2]>,
    table: Table,
    first_free: Slot,
    depart: Compiled,
    arrive: Compiled,
}

impl Migration {
    pub fn new(system: &mut System) -> Result<Self> {
        let columns = system.shape.columns;
        let (table, first_free) = (system.registry.table(Element::F64, columns), system.registry.allot(&[0.0]));
        let depart = system.compile(Pass::plain(|sketch| {
            let number = sketch.get(Input::Row);
            let (atom, parcel) = (sketch.line(COLUMNS, sketch.line(PICKS, number).get(0)), sketch.line(table, number));
            (0..columns).for_each(|column| parcel.store(column, atom.get(column)));
            atom.store(ID, Value::of(0.0));
        }))?;
        let arrive = system.compile(Pass::plain(|sketch| {
            let number = sketch.get(Input::Row);
            let (atom, parcel) =
                (sketch.line(COLUMNS, sketch.parameter(first_free) + number), sketch.line(table, number));
            (0..columns).for_each(|column| atom.store(column, parcel.get(column)));
        }))?;
        let array = |device| Array::new(device, columns * size_of::<f64>(), 1);
        let parcels =
            system.machine.devices.iter().map(|device| Ok([array(device)?, array(device)?])).collect::<Result<_>>()?;
        Ok(Self { picker: Picker::new(system)?, post: Post::new(system)?, parcels, table, first_free, depart, arrive })
    }

    /// Those that arrive follow a block's atoms. Those that have left keep their rows, without an id, until the next
    /// sort: see [`Self::departed`]. Every rank calls this.
    pub fn run(&mut self, system: &mut System, partition: &Partition) -> Result<()> {
        self.picker.pick(system, |own| {
            let zone = |other| {
                let [low, high] = partition.open_box(other);
                Zone { low, high, shift: [0.0; 3], destination: other as u64 }
            };
            ((0..partition.boxes.len()).filter(|&other| other != own).map(zone).collect(), partition.open_box(own))
        })?;
        let traffic = &self.picker.traffic;
        for (block, [leaving, arriving]) in self.parcels.iter_mut().enumerate() {
            let (store, count) = (&mut system.blocks[block].store, self.picker.picks(block));
            leaving.reserve(&store.stream, count, 0)?;
            arriving.reserve(&store.stream, Traffic::total(&traffic.received[block]), 0)?;
            store.bind(self.table, leaving.bound());
            system.run_on(block, self.depart, count)?;
        }
        let record = system.shape.columns * size_of::<f64>();
        self.post.aim_records(system, traffic, [record, 1], |block| {
            self.parcels[block].each_ref().map(|array| (array, 0))
        })?;
        self.post.send(system, |block| self.parcels[block].each_ref().map(|array| &array.buffer))?;
        for (block, [_, arriving]) in self.parcels.iter().enumerate() {
            let (store, count) = (&mut system.blocks[block].store, Traffic::total(&traffic.received[block]));
            store.reserve_atoms(store.owned + count)?;
            store.bind(self.table, arriving.bound());
            system.registry.set(self.first_free, &[store.owned as f64]);
            store.owned += count;
            system.run_on(block, self.arrive, count)?;
        }
        Ok(())
    }

    pub fn departed(&self, block: usize) -> usize {
        self.picker.picks(block)
    }
}
