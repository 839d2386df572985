//! Repeats a periodic system along the edges of its cell. Each rank makes only its own atoms of the copies.

use super::geometry::{MOST_ATOMS, XyzFrame, centered};
use crate::error::{Error, Result};
use crate::forcefield::amoeba::{AtomIndex, AtomShare};
use bytemuck::Pod;

/// For each of this rank's atoms among the `copies`, the values of the atom of the `original` that it repeats. The
/// owner of that atom calls `values_at` with its place, and `make` turns them into the result. Every rank calls this.
pub fn copied<T: Pod, I: IntoIterator<Item = T>, U>(
    original: &AtomShare,
    copies: &AtomShare,
    values_at: impl Fn(usize) -> I,
    make: impl Fn(AtomIndex, &[T]) -> U,
) -> Vec<U> {
    let source = |atom: AtomIndex| atom % original.total as AtomIndex;
    let sources = || copies.atoms().take(original.total).map(source);
    let values =
        original.comm.look_up(sources(), |atom| original.owner(atom), |atom| values_at(original.own_place(atom)));
    let lists = Vec::from_iter(sources().map(|atom| values.of(atom)));
    copies.atoms().zip(lists.iter().cycle()).map(|(atom, values)| make(atom, values)).collect()
}

impl XyzFrame {
    /// Repeats the cell and its atoms `counts` times along each edge. Every rank calls this.
    pub fn replicate(&self, counts: [usize; 3]) -> Result<Self> {
        let not_periodic = || Error::input("only a periodic cell can be replicated").at_place(&self.origin);
        let (cell, original, atoms) = (self.cell.ok_or_else(not_periodic)?, &self.share, self.share.total);
        let total = counts.iter().fold(atoms, |total, &count| total.saturating_mul(count));
        if !(1..=MOST_ATOMS).contains(&total) {
            return Err(Error::input(format!("{counts:?} copies of {atoms} atoms must make 1 to {MOST_ATOMS} atoms")));
        }
        let ([nx, ny, nz], share) = (counts, AtomShare::new(&original.comm, total));
        let lengths = [0, 1, 2].map(|axis| cell.lengths()[axis] * counts[axis] as f64);
        let tilt = cell.tilt.map(|[xy, xz, yz]| [xy * ny as f64, xz * nz as f64, yz * nz as f64]);
        let copy_of = |atom: AtomIndex| {
            let copy = atom as usize / atoms;
            [copy % nx, copy / nx % ny, copy / (nx * ny)]
        };
        let moved = |atom, position: &[[f64; 3]]| {
            let copy = copy_of(atom);
            cell.moved(position[0], [0, 1, 2].map(|axis| copy[axis] as f64 - (counts[axis] - 1) as f64 / 2.0))
        };
        // A bond through a face of the cell ends in the next copy. So each comes with the faces that it crosses.
        let position = &original.extended(&self.positions, self.neighbors.iter().flatten().copied());
        let bonds_at = |place: usize| {
            self.neighbors[place].iter().map(move |&other| {
                let [from, to] = [self.positions[place], position(other)].map(|end| cell.fractional(end));
                let [x, y, z] = [0, 1, 2].map(|axis| (from[axis] - to[axis]).round() as i64);
                [other.into(), x, y, z]
            })
        };
        let partners = |atom, bonds: &[[i64; 4]]| {
            let copy = copy_of(atom);
            let partner = |&[other, crossings @ ..]: &[i64; 4]| {
                let wrapped = |a: usize| (copy[a] as i64 + crossings[a]).rem_euclid(counts[a] as i64) as usize;
                ((wrapped(0) + nx * (wrapped(1) + ny * wrapped(2))) * atoms) as AtomIndex + other as AtomIndex
            };
            let mut partners: Vec<_> = bonds.iter().map(partner).collect();
            partners.sort_unstable();
            partners
        };
        let name = |_, bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        Ok(Self {
            origin: self.origin.clone(),
            title: self.title.clone(),
            names: copied(original, &share, |place| self.names[place].bytes(), name),
            types: copied(original, &share, |place| [self.types[place]], |_, kind| kind[0]),
            positions: copied(original, &share, |place| [self.positions[place]], moved),
            neighbors: copied(original, &share, bonds_at, partners),
            cell: Some(centered(lengths, tilt)),
            share,
        })
    }
}
