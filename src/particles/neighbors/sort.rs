//! The first half of a list build: atoms are wrapped into the cell, migrate to their blocks, and are sorted by bin.
//!
//! Where ghosts are to travel during the forces, a block's interior atoms are sorted before its boundary atoms.

use super::ghosts::layers;
use super::migration::{Migration, note_crossings};
use super::neighborhood::Neighborhood;
use super::search;
use crate::domain::{FractionalBox, Partition};
use crate::error::Result;
use crate::math::{Real, Vector};
use crate::particles::faults::{self, AtomFault};
use crate::particles::layout::{ID, IMAGE, POSITION, POSITION_AT_BUILD, RECOMPUTED};
use crate::particles::program::{KernelBuilder, Target, Value, divide, floor};
use crate::particles::registry::{BINNED_POSITIONS, SPARE_COLUMNS, Slot};
use crate::particles::{AtomBlock, CELL, DeviceSystem, Pass, PassHandle};
use std::sync::LazyLock;

/// The columns that one pass of the permutation moves. A thread holds them all in registers.
const MOVED_AT_ONCE: usize = 40;
/// The fewest atoms of a GPU's block for which overlap pays for the second launch in each step, as measured on an H100.
/// Ghosts from the same rank arrive so soon that there is less to hide.
pub const SPLIT_BETWEEN_RANKS: usize = 100_000;
const SPLIT_WITHIN_RANK: usize = if cfg!(test) { 0 } else { 1_000_000 };
/// Tests set `SLABWISE_SPLIT_ALL`, so that their small blocks are split too.
static SPLITS_ALL: LazyLock<bool> = LazyLock::new(|| std::env::var_os("SLABWISE_SPLIT_ALL").is_some());
/// On the CPU the second launch costs a barrier, and a block needs this many atoms for each thread but the first.
const SPLIT_PER_THREAD: usize = 4096;

pub struct AtomSort {
    wrap: PassHandle,
    /// With several blocks, the migration and the pass that gives the atoms their sort keys after it.
    migration: Option<(Migration, PassHandle)>,
    /// The parameters of the key pass: the interior box, and the bins along z.
    slots: Slot,
    permute: Vec<PassHandle>,
    may_split: bool,
    splits_any: bool,
}

impl AtomSort {
    /// If the sort `keeps_state`, as for a resumed run, it also moves the forces and the positions at the latest build.
    /// It `may_split` blocks into interior and boundary if the forces can overlap with the update of ghosts.
    pub fn new(system: &mut DeviceSystem, keeps_state: bool, may_split: bool) -> Result<Self> {
        let (layout, periodic, slots) =
            (system.layout.clone(), system.cell().periodic, system.registry.allot(&[0.0; 9]));
        let cuts = system.machine.placement.emulated_cuts();
        let wrap = system.compile(Pass::plain(|kernel| {
            let fractional = CELL.fractional(kernel, kernel.vector(POSITION));
            let crossings = Vector([0, 1, 2].map(|a| if periodic[a] { floor(fractional[a]) } else { Value::of(0.0) }));
            let wrapped = |column| CELL.shifted(kernel, kernel.vector(column), Vector(crossings.0.map(|n| -n)));
            kernel.put_vector(POSITION, wrapped(POSITION));
            if keeps_state {
                kernel.put_vector(POSITION_AT_BUILD, wrapped(POSITION_AT_BUILD));
            } else if cuts != [false; 3] {
                note_crossings(kernel, wrapped(POSITION), crossings, cuts);
            }
            kernel.put_vector(IMAGE, kernel.vector(IMAGE) + crossings);
            put_search_position(kernel, wrapped(POSITION) - CELL.center(kernel), kernel.column(ID));
        }))?;
        let moved: Vec<_> = (0..layout.columns).filter(|column| keeps_state || !RECOMPUTED.contains(column)).collect();
        let permute = |(number, columns): (usize, &[usize])| {
            system.compile(Pass::plain(|kernel| {
                let atom = kernel.row(SPARE_COLUMNS, kernel.own_row(BINNED_POSITIONS).get(3));
                columns.iter().for_each(|&column| kernel.put(Target::Column(column), atom.get(column)));
                if number > 0 {
                    return;
                }
                let position = atom.vector(POSITION);
                if !keeps_state {
                    kernel.put_vector(POSITION_AT_BUILD, position);
                }
                put_search_position(kernel, position - CELL.center(kernel), atom.get(ID));
                layout.put_packed_position(kernel, position, None, |column| atom.get(column));
                let fractional = CELL.fractional(kernel, position);
                let is_inside = |a: usize| (fractional[a] - Value::of(0.5)).abs().less(Value::of(0.5 + 1e-12));
                faults::report(kernel, (0..3).filter(|&a| !periodic[a]).map(|a| (AtomFault::Outside, is_inside(a))));
            }))
        };
        let permute = moved.chunks(MOVED_AT_ONCE).enumerate().map(permute).collect::<Result<_>>()?;
        let migration =
            system.exchanges_ghosts().then(|| Ok((Migration::new(system)?, system.compile(key_pass(slots))?)));
        Ok(Self { wrap, migration: migration.transpose()?, slots, permute, may_split, splits_any: false })
    }

    /// Gives each block its atoms in order, with their packed and search positions. A block's next status has the
    /// number of its interior atoms as its first total, if blocks exchange ghosts. Atoms migrate only to the blocks
    /// that are `nearby`, if those are given. Every rank calls this.
    pub fn run(
        &mut self,
        system: &mut DeviceSystem,
        partition: &Partition,
        nearby: Option<&Neighborhood>,
    ) -> Result<()> {
        system.blocks.iter().try_for_each(|block| block.store.clear_status())?;
        self.splits_any = false;
        system.run(self.wrap)?;
        self.migration.iter_mut().try_for_each(|(migration, _)| migration.run(system, partition, nearby))?;
        for block in system.gpus_first() {
            let mut bins = search::bins(system, partition, block);
            let rows = system.blocks[block].store.owned;
            if let Some((_, keys)) = &self.migration {
                let is_split = self.may_split && split_pays(system, block);
                self.splits_any |= is_split;
                let bounds = partition.boxes[system.local_blocks().start + block];
                let [low, high] = if is_split { interior(system, bounds) } else { [[0.0; 3]; 2] };
                let along_z = [bins.per_length[2].into(), bins.first[2].into(), bins.count[2].into()];
                system.registry.set(self.slots, [low, high, along_z].as_flattened());
                system.blocks[block].store.reserve_positions(rows, 0)?;
                system.launch(block, *keys, 0..rows)?;
                // The key along z is now the index of a layer of bins. In a block that is not split, the second stack
                // of layers wraps around onto the first.
                (bins.per_length[2], bins.first[2]) = (1.0, 0);
                bins.count[2] *= if is_split { 2 } else { 1 };
            }
            let AtomBlock { store, backend, .. } = &mut system.blocks[block];
            backend.sort(store, &bins, rows)?;
            store.owned -= self.departures(block);
            std::mem::swap(&mut store.columns, &mut store.spare);
        }
        self.permute.iter().try_for_each(|&pass| system.run(pass))
    }

    /// Whether the latest sort may have put the interior atoms of any block first.
    pub fn splits_any(&self) -> bool {
        self.splits_any
    }

    /// The atoms that have left a block in the latest sort.
    pub fn departures(&self, block: usize) -> usize {
        self.migration.as_ref().map_or(0, |(migration, _)| migration.send_lists.sent_by(block))
    }

    pub fn has_strays(&self, block: usize) -> bool {
        self.migration.as_ref().is_some_and(|(migration, _)| migration.has_strays(block))
    }

    /// Frees the buffers of the migration, and the room that departed atoms have left in the columns.
    pub fn release_buffers(&mut self, system: &mut DeviceSystem) -> Result<()> {
        if let Some((migration, _)) = &mut self.migration {
            *migration = Migration::new(system)?;
        }
        let stores = system.blocks.iter_mut().map(|block| &mut block.store);
        stores.filter(|store| store.columns.pitch > store.owned * 5 / 4).try_for_each(|store| {
            store.spare.resize(&store.stream, store.owned, 0)?;
            store.columns.resize(&store.stream, store.owned, store.owned)
        })
    }
}

fn put_search_position(kernel: &KernelBuilder, position: Vector<Value>, id: Value) {
    let parts = position.0.into_iter().chain([id]);
    (0..).zip(parts).for_each(|(part, value)| kernel.put(Target::SearchPosition(part), value));
}

/// Whether a block is large enough to be computed in two launches.
fn split_pays(system: &DeviceSystem, block: usize) -> bool {
    let (store, machine) = (&system.blocks[block].store, &system.machine);
    let has_other_ranks = machine.comm.size() > 1 || machine.placement.emulated_cuts() != [false; 3];
    let on_gpu = if has_other_ranks { SPLIT_BETWEEN_RANKS } else { SPLIT_WITHIN_RANK };
    *SPLITS_ALL
        || store.owned
            >= if store.device.gpu().is_some() { on_gpu } else { SPLIT_PER_THREAD * (machine.team.threads() - 1) }
}

/// The fractional box whose atoms have no neighbour on another block. A face of the block's `bounds` has no other block
/// beyond it if it is a fixed face of the cell, or if the block spans a periodic axis that no emulated job cuts.
fn interior(system: &DeviceSystem, [low, high]: FractionalBox) -> FractionalBox {
    let (layers, periodic) = (layers(system.cell(), search::outer_radius(system)), system.cell().periodic);
    let cuts = system.machine.placement.emulated_cuts();
    let depth = |a: usize, is_face_of_cell: bool| {
        let is_free = if periodic[a] { low[a] <= 0.0 && high[a] >= 1.0 && !cuts[a] } else { is_face_of_cell };
        if is_free { f64::NEG_INFINITY } else { layers[a] }
    };
    [[0, 1, 2].map(|a| low[a] + depth(a, low[a] <= 0.0)), [0, 1, 2].map(|a| high[a] - depth(a, high[a] >= 1.0))]
}

/// Writes the search positions by which atoms are sorted, and counts the interior atoms. In place of z an atom gets the
/// number of its layer of bins, and a boundary atom gets that of a second stack of layers above the first.
fn key_pass(slots: Slot) -> Pass {
    Pass::plain(|kernel| {
        let [low, high, [per_length, first, layers]] =
            [0, 3, 6].map(|offset| kernel.parameters::<3>(slots.plus(offset)));
        let (position, zero, one) = (kernel.vector(POSITION), Value::of(0.0), Value::of(1.0));
        let (fractional, Vector([x, y, z])) = (CELL.fractional(kernel, position), position - CELL.center(kernel));
        let inside = (0..3).flat_map(|a| [low[a].less(fractional[a]), fractional[a].less(high[a])]);
        let is_interior = inside.fold(one, |all, holds| Value::select(holds, all, zero));
        let (_, layer) = divide(floor(z * per_length) - first, layers);
        put_search_position(kernel, Vector([x, y, (one - is_interior).mul_add(layers, layer)]), kernel.column(ID));
        kernel.put(Target::Sum(0), is_interior);
    })
}
