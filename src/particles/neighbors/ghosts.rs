//! The ghosts of each block: which atoms and periodic images they are, and their sites and rows of shared tables
//! in each step.

use super::picker::Picker;
use super::post::{Post, Traffic};
use crate::domain::{Bounds, Cell, Partition};
use crate::error::{Error, Result};
use crate::particles::array::Array;
use crate::particles::backend::{Bound, Cargo, MOST_ROWS, Packing, Zone};
use crate::particles::registry::{Element, Table};
use crate::particles::store::{RECORD, Store};
use crate::particles::system::{Block, System};

const MOST_IMAGES: f64 = 1e5;

pub struct Ghosts {
    picker: Picker,
    post: Post,
    shared: Vec<Shared>,
}

/// A table in which ghosts have rows too.
struct Shared {
    table: Table,
    post: Post,
    /// By block.
    outboxes: Vec<Array>,
}

impl Shared {
    fn aim(&mut self, system: &System, picker: &Picker) -> Result<()> {
        for ((outbox, block), sent) in self.outboxes.iter_mut().zip(&system.blocks).zip(&picker.traffic.sent) {
            outbox.reserve(&block.store.stream, Traffic::total(sent), 0)?;
        }
        self.post.aim_records(system, &picker.traffic, [self.table.record(), 1], |block| {
            let store = &system.blocks[block].store;
            [(&self.outboxes[block], 0), (store.array(self.table), store.owned + picker.images[block])]
        })
    }
}

/// The ghost layer in fractional coordinates, with a margin for rounding.
pub fn layers(cell: &Cell, width: f64) -> [f64; 3] {
    cell.widths().map(|across| width / across * (1.0 + 1e-9) + 1e-12)
}

/// The parts of one block that the blocks and their images have as ghosts, and the part that none has.
fn zones(partition: &Partition, own: usize, layers: [f64; 3], periodic: [bool; 3]) -> (Vec<Zone>, Bounds) {
    let ([own_low, own_high], mut zones) = (partition.boxes[own], Vec::new());
    for (other, [low, high]) in partition.boxes.iter().enumerate().filter(|(_, [low, high])| low[2] < high[2]) {
        let (low, high) = ([0, 1, 2].map(|a| low[a] - layers[a]), [0, 1, 2].map(|a| high[a] + layers[a]));
        let shifts = |a: usize| {
            let overlapping = (low[a] - own_high[a]).ceil() as i32..=(high[a] - own_low[a]).floor() as i32;
            overlapping.filter(move |&shift| periodic[a] || shift == 0).map(f64::from)
        };
        for shift in shifts(2).flat_map(|z| shifts(1).flat_map(move |y| shifts(0).map(move |x| [x, y, z]))) {
            let [low, high] = [low, high].map(|corner| [0, 1, 2].map(|a| corner[a] - shift[a]));
            zones.extend((other != own || shift != [0.0; 3]).then_some(Zone {
                low,
                high,
                shift,
                destination: other as u64,
            }));
        }
    }
    (zones, [[0, 1, 2].map(|a| own_low[a] + 1.001 * layers[a]), [0, 1, 2].map(|a| own_high[a] - 1.001 * layers[a])])
}

impl Ghosts {
    pub fn new(system: &System) -> Result<Self> {
        Ok(Self { picker: Picker::new(system)?, post: Post::new(system)?, shared: Vec::new() })
    }

    /// A table with a row of at least `width` entries for each atom and ghost. Every rank calls this.
    pub fn table(&mut self, system: &mut System, element: Element, width: usize) -> Result<Table> {
        let table = system.registry.table(element, width.next_multiple_of(RECORD / element.bytes()));
        system.blocks.iter_mut().try_for_each(|block| block.store.provide(table, 1, true))?;
        let outboxes =
            system.blocks.iter().map(|block| block.store.exchanged(table.record())).collect::<Result<_>>()?;
        let mut shared = Shared { table, post: Post::new(system)?, outboxes };
        shared.aim(system, &self.picker)?;
        self.shared.push(shared);
        Ok(table)
    }

    /// Gives the ghosts their atoms' rows of such a table. Every rank calls this.
    pub fn share(&mut self, system: &mut System, table: Table) -> Result<()> {
        let Shared { post, outboxes, .. } =
            self.shared.iter_mut().find(|own| own.table == table).expect("it is shared");
        let chunks = table.record() / RECORD;
        pack(system, &self.picker, (Cargo::Rows, chunks), |store, block| {
            [store.array(table), &outboxes[block]].map(Array::bound)
        })?;
        post.send(system, |block| [&outboxes[block].buffer, &system.blocks[block].store.array(table).buffer])
    }

    /// Chooses them anew, and sends their marks and sites. Every rank calls this.
    pub fn choose(&mut self, system: &mut System, partition: &Partition) -> Result<()> {
        let (layers, periodic) = (layers(system.cell(), system.width), system.cell().periodic);
        if (0..3).filter(|&a| periodic[a]).map(|a| 2.0 * layers[a].ceil() + 1.0).product::<f64>() > MOST_IMAGES {
            let (widths, reach) = (system.cell().widths(), system.width);
            return Err(Error::input(format!(
                "the box, {widths:?} across, is so small that a cutoff of {reach} reaches more than {MOST_IMAGES} of its images"
            )));
        }
        self.picker.pick(system, |own| zones(partition, own, layers, periodic))?;
        for (number, Block { store, .. }) in system.blocks.iter_mut().enumerate() {
            store.ghosts = self.picker.images[number] + Traffic::total(&self.picker.traffic.received[number]);
            if store.owned + store.ghosts >= MOST_ROWS {
                return Err(Error::system(format!(
                    "a device has {} atoms and ghosts, and the limit is {MOST_ROWS}",
                    store.owned + store.ghosts
                )));
            }
            store.reserve_sites(store.owned + store.ghosts, store.owned)?;
            store.fit_tables()?;
            store.outbox.reserve(&store.stream, Traffic::total(&self.picker.traffic.sent[number]), 0)?;
        }
        self.shared.iter_mut().try_for_each(|shared| shared.aim(system, &self.picker))?;
        for marks in [true, false] {
            let planes = if marks { 1 } else { system.shape.planes() };
            self.post.aim_records(system, &self.picker.traffic, [RECORD, planes], |block| {
                let store = &system.blocks[block].store;
                [(&store.outbox, 0), (records(store, marks), store.owned + self.picker.images[block])]
            })?;
            self.send(system, marks)?;
        }
        Ok(())
    }

    /// Sends the present sites. Every rank calls this.
    pub fn refresh(&mut self, system: &mut System) -> Result<()> {
        self.send(system, false)
    }

    fn send(&mut self, system: &mut System, marks: bool) -> Result<()> {
        let cargo = if marks { Cargo::Marks } else { Cargo::Sites };
        pack(system, &self.picker, (cargo, 1), |store, _| [records(store, marks), &store.outbox].map(Array::bound))?;
        let store = |block: usize| &system.blocks[block].store;
        self.post.send(system, |block| [&store(block).outbox.buffer, &records(store(block), marks).buffer])
    }
}

/// `arrays` gives a block's records and their outbox.
fn pack(
    system: &mut System,
    picker: &Picker,
    (cargo, chunks): (Cargo, usize),
    arrays: impl Fn(&Store, usize) -> [Bound; 2],
) -> Result<()> {
    let (edges, per_unit) = (system.cell().edges(), 1.0 / system.unit());
    for (number, Block { store, backend, .. }) in system.blocks.iter_mut().enumerate() {
        let [records, outbox] = arrays(store, number);
        let packing = Packing {
            records: records.first,
            outbox: outbox.first,
            pitch: records.pitch as usize,
            outbox_pitch: outbox.pitch as usize,
            picks: store.picks.address(),
            zones: picker.zones(number),
            edges,
            per_unit,
            owned: store.owned as u32,
            images: picker.images[number] as u32,
            count: picker.picks(number) as u32,
            cargo,
            chunks: chunks as u32,
        };
        backend.pack(store, &packing)?;
    }
    Ok(())
}

fn records(store: &Store, marks: bool) -> &Array {
    if marks { &store.marks } else { &store.sites }
}
