//! The built-in box of water.

use super::geometry::{MOST_ATOMS, XyzFrame, centered};
use crate::comm::Communicator;
use crate::error::{Error, Result};
use crate::forcefield::amoeba::{AtomIndex, AtomShare, UNITS};
use crate::math::random::RandomKey;
use crate::math::vector::Vector;

pub const PARAMETERS: &str = include_str!("../../../launch/cases/water.prm");

/// The density, in g/cm^3.
const DENSITY: f64 = 0.997;
/// A molecule's mass in g/mol, bond length in angstrom and angle in degrees, as in the parameters.
const MASS: f64 = 15.995 + 2.0 * 1.008;
const BOND: f64 = 0.9572;
const ANGLE: f64 = 108.5;
/// The directions in which hydrogens can point: towards four of a site's eight nearest neighbours,
/// none of which has the opposite direction among its four.
const HYDROGEN_DIRECTIONS: [[f64; 3]; 4] = [[1.0, 1.0, 1.0], [1.0, -1.0, -1.0], [-1.0, 1.0, -1.0], [-1.0, -1.0, 1.0]];
/// The largest random number that is added to a component of one of the [`HYDROGEN_DIRECTIONS`].
const JITTER: f64 = 0.3;

/// This rank's atoms of a cube of water at 0.997 g/cm^3, for [`super::Keywords::or_water`].
///
/// The oxygens are on a body-centred lattice with evenly spread vacancies. Each molecule points its hydrogens roughly
/// along two random [`HYDROGEN_DIRECTIONS`], so that a hydrogen never faces another.
pub fn water(comm: &Communicator, molecules: usize) -> Result<XyzFrame> {
    if !(1..=MOST_ATOMS / 3).contains(&molecules) {
        return Err(Error::input(format!("a box of water has 1 to {} molecules, not {molecules}", MOST_ATOMS / 3)));
    }
    let edge = libm::cbrt(molecules as f64 * MASS * UNITS.density / DENSITY);
    let (mut counts, mut turn) = ([1; 3], 0);
    while 2 * counts.iter().product::<usize>() < molecules {
        counts[turn % 3] += 1;
        turn += 1;
    }
    let [nx, ny, nz] = counts;
    let (across, along) = libm::sincos((ANGLE / 2.0).to_radians());
    let unit = |vector: Vector<f64>| Vector(vector.0.map(|x| x / vector.squared().sqrt()));
    let (origin, title) = ("the built-in water box".into(), format!("{molecules} water molecules"));
    let (share, cell) = (AtomShare::new(comm, 3 * molecules), Some(centered([edge; 3], None)));
    let (own, mut water) = (share.atoms(), XyzFrame { origin, title, cell, share, ..XyzFrame::default() });
    for molecule in own.start as usize / 3..(own.end as usize).div_ceil(3) {
        let (site, key) = (molecule * (2 * nx * ny * nz) / molecules, RandomKey::new(molecule as u64));
        let cube = [site / 2 % nx, site / 2 / nx % ny, site / 2 / (nx * ny)];
        let offset = 0.25 + 0.5 * (site % 2) as f64;
        let oxygen = Vector([0, 1, 2].map(|a| edge * ((cube[a] as f64 + offset) / counts[a] as f64 - 0.5)));
        let first = key.with(4).below(4);
        let [u, v] = [first, (first + 1 + key.with(5).below(3)) % 4].map(|way| {
            let jitter = |axis: usize| JITTER * (2.0 * key.with(way).with(axis as u64).uniform() - 1.0);
            unit(Vector([0, 1, 2].map(|axis| HYDROGEN_DIRECTIONS[way as usize][axis] + jitter(axis))))
        });
        let (middle, side) = (oxygen.plus(unit(u.plus(v, 1.0)), BOND * along), unit(u.plus(v, -1.0)));
        let index = 3 * molecule as AtomIndex;
        let atoms = [
            ("O", 1, oxygen, vec![index + 1, index + 2]),
            ("H", 2, middle.plus(side, BOND * across), vec![index]),
            ("H", 2, middle.plus(side, -BOND * across), vec![index]),
        ];
        for (_, (name, kind, position, neighbors)) in (index..).zip(atoms).filter(|(atom, _)| own.contains(atom)) {
            water.names.push(name.into());
            water.types.push(kind);
            water.positions.push(position.0);
            water.neighbors.push(neighbors);
        }
    }
    Ok(water)
}
