//! `replicate`.

use crate::case::lammps::System;
use crate::case::lammps::language::words::Words;
use crate::comm::Communicator;
use crate::error::{Error, Result};
use crate::particles::{Atom, LARGEST_ID, Term};
use bytemuck::Pod;

pub fn replicate(system: &mut System, words: &mut Words) -> Result<()> {
    let counts = words.three(|words| words.integer("a number of copies", 1..=1 << 20))?.map(|count| count as u64);
    words.take("bbox");
    let (copies, last_id) = (counts.iter().product::<u64>(), system.roll()?.largest_id(&system.comm));
    system.expect(system.expected * copies as f64)?;
    if last_id.saturating_mul(copies) > LARGEST_ID || !system.marks.is_empty() {
        return Err(Error::input("the ids would pass 2^53, or a compute msd has been defined before this"));
    }
    let last_molecule = system.largest(system.roll()?.atoms.iter().map(|atom| atom.molecule as f64)).max(0.0) as i64;
    let (comm, roll) = (system.comm.clone(), system.roll_mut()?);
    let old = roll.cell;
    roll.cell.high = [0, 1, 2].map(|axis| old.low[axis] + counts[axis] as f64 * old.lengths()[axis]);
    roll.cell.tilt = old.tilt.map(|[xy, xz, yz]| [xy * counts[1] as f64, xz * counts[2] as f64, yz * counts[2] as f64]);

    let cell = roll.cell;
    let atom = |original: &Atom, copy: u64| {
        let shift = [copy % counts[0], copy / counts[0] % counts[1], copy / counts[0] / counts[1]];
        // Unwrapped, so that a molecule across a face stays whole.
        let position = old.moved(old.unwrapped(original.position, original.image), shift.map(|own| own as f64));
        let mut atom = Atom { id: original.id + copy * last_id, position, image: [0; 3], ..*original };
        atom.molecule += if atom.molecule > 0 { copy as i64 * last_molecule } else { 0 };
        cell.wrap(&mut atom.position, &mut atom.image);
        atom
    };
    fn term<const N: usize>(last_id: u64) -> impl Fn(&Term<N>, u64) -> Term<N> {
        move |term, copy| Term { atoms: term.atoms.map(|id| id + copy * last_id), ..*term }
    }
    roll.atoms = multiplied(&comm, &roll.atoms, copies, atom);
    roll.bonds = multiplied(&comm, &roll.bonds, copies, term(last_id));
    roll.angles = multiplied(&comm, &roll.angles, copies, term(last_id));
    system.settle()?;
    system.engine.forget();
    let atoms = system.atoms()?;
    system.say(format_args!("Replicated to {atoms} atoms"));
    Ok(())
}

impl System {
    /// As the command. Every rank calls this.
    pub fn replicate(&mut self, counts: [usize; 3]) -> Result<()> {
        replicate(self, &mut Words::new(counts.map(|count| count.to_string())))
    }
}

/// This rank's share of the copies of all ranks' `originals`. With many copies it makes whole ones, which are then
/// nearly all at home already.
fn multiplied<T: Pod>(comm: &Communicator, originals: &[T], copies: u64, copy: impl Fn(&T, u64) -> T) -> Vec<T> {
    let (rank, size) = (comm.rank() as u64, comm.size() as u64);
    let (mut whole, mut numbers) = (Vec::new(), 0..copies);
    if copies >= 4 * size {
        for (root, count) in comm.all_gather(originals.len()).into_iter().enumerate() {
            let mut part = if root == comm.rank() { originals.to_vec() } else { vec![T::zeroed(); count] };
            comm.broadcast_bytes(root, bytemuck::cast_slice_mut(&mut part));
            whole.append(&mut part);
        }
        let first = |rank: u64| (u128::from(copies) * u128::from(rank) / u128::from(size)) as u64;
        numbers = first(rank)..first(rank + 1);
    }
    let originals = if copies >= 4 * size { &whole } else { originals };
    let mut all = Vec::with_capacity(originals.len() * (numbers.end - numbers.start) as usize);
    numbers.take_while(|_| !originals.is_empty()).for_each(|n| all.extend(originals.iter().map(|own| copy(own, n))));
    all
}
