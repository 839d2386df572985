//! `replicate`: repeats the box, with its atoms and its topology, along each edge.

use super::bond_images::{PeriodicLinks, Shift};
use super::sites::share;
use crate::comm::Communicator;
use crate::error::{Result, require};
use crate::lammps::System;
use crate::lammps::language::words::Words;
use crate::particles::{Atom, BondedKind, BondedTuple, LARGEST_ID};
use bytemuck::Pod;

pub fn replicate(system: &mut System, words: &mut Words) -> Result<()> {
    let counts = words.three(|words| words.integer("a number of copies", 1..=1 << 20))?.map(|count| count as u64);
    let mut takes_nearest = false;
    while let Some(keyword) = words.keyword(&["bbox", "bond/periodic"])? {
        takes_nearest |= keyword == "bond/periodic";
    }
    let (copies, last_id) = (counts.iter().product::<u64>(), system.atoms.host()?.largest_id(&system.comm));
    system.atoms.expect_total(system.atoms.expected_count * copies as f64)?;
    let can_renumber = last_id.saturating_mul(copies) <= LARGEST_ID && system.atoms.host()?.columns.is_empty();
    require(can_renumber, "the ids would pass 2^53, or a compute msd has been defined before this")?;
    let last_molecule = system.atoms.largest_molecule()?;
    let layout = CellCopies { counts, last_id, periodic_links: system.join_molecules(counts, takes_nearest)? };
    let (comm, host) = (system.comm.clone(), system.atoms.host_mut()?);
    let old = host.cell;
    host.cell = old.stretched(counts.map(|count| count as f64));

    let cell = host.cell;
    let atom = |original: &Atom, copy: u64| {
        // The position is unwrapped first, so that a molecule across a face stays whole.
        let offset = layout.place(copy).map(|periods| periods as f64);
        let position = old.moved(old.unwrapped(original.position, original.image), offset);
        let mut atom = Atom { id: original.id + copy * last_id, position, image: [0; 3], ..*original };
        atom.molecule += if atom.molecule > 0 { copy as i64 * last_molecule } else { 0 };
        cell.wrap(&mut atom.position, &mut atom.image);
        atom
    };
    host.atoms = multiplied(&comm, &host.atoms, copies, atom);
    for group in host.topology.groups.iter_mut().filter(|group| group.types > 0) {
        group.tuples = multiplied(&comm, &group.tuples, copies, |tuple, copy| layout.tuple(group.kind, tuple, copy));
    }
    system.atoms.redistribute()?;
    let atoms = system.atoms.count()?;
    system.print_line(format_args!("Replicated to {atoms} atoms"));
    Ok(())
}

/// How the copies of the cell are numbered and joined.
struct CellCopies {
    counts: [u64; 3],
    /// The largest id in the original cell, by which the ids of each copy exceed those of the copy before.
    last_id: u64,
    periodic_links: PeriodicLinks,
}

impl CellCopies {
    /// The position of a `copy` in the array of copies, with x running fastest.
    fn place(&self, copy: u64) -> Shift {
        let [nx, ny, _] = self.counts;
        [copy % nx, copy / nx % ny, copy / nx / ny].map(|periods| periods as i64)
    }

    /// The number of the copy at a `place`, which may lie beyond the new cell.
    fn copy_at(&self, place: Shift) -> u64 {
        let [x, y, z] = [0, 1, 2].map(|axis| place[axis].rem_euclid(self.counts[axis] as i64) as u64);
        (z * self.counts[1] + y) * self.counts[0] + x
    }

    /// The copy of a `tuple` whose first atom is in this `copy` of the cell. Each further member is found by following
    /// the bonds that lead to it: along the chain, or through the central atom of an improper.
    fn tuple(&self, kind: BondedKind, tuple: &BondedTuple, mut copy: u64) -> BondedTuple {
        let center = if kind.is_chain() { None } else { self.periodic_links.center(tuple.members()) };
        let mut previous = tuple.members()[0];
        tuple.renumbered(|id| {
            for next in center.into_iter().chain([id]) {
                let shift = self.periodic_links.shift(std::mem::replace(&mut previous, next), next);
                if shift != [0; 3] {
                    copy = self.copy_at([0, 1, 2].map(|axis| self.place(copy)[axis] + shift[axis]));
                }
            }
            id + copy * self.last_id
        })
    }
}

impl System {
    /// Every rank calls this.
    pub fn replicate(&mut self, counts: [usize; 3]) -> Result<()> {
        replicate(self, &mut Words::new(counts.map(|count| count.to_string())))
    }
}

/// This rank's share of the `copies` of all ranks' `originals`. With many copies each rank makes whole ones, whose
/// atoms are then nearly all at their home rank. With few, each rank copies its own originals.
fn multiplied<T: Pod>(comm: &Communicator, originals: &[T], copies: u64, copy: impl Fn(&T, u64) -> T) -> Vec<T> {
    let makes_whole = copies >= 4 * comm.size() as u64;
    let whole = makes_whole.then(|| comm.concatenated(originals));
    let numbers = if makes_whole { share(comm, copies) } else { 0..copies };
    let originals = whole.as_deref().unwrap_or(originals);
    let mut all = Vec::with_capacity(originals.len() * (numbers.end - numbers.start) as usize);
    for number in numbers.take_while(|_| !originals.is_empty()) {
        all.extend(originals.iter().map(|original| copy(original, number)));
    }
    all
}
