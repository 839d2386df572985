//! Maxwell's velocities, which depend on the seed and on each atom's number alone. Every rank calls these functions for
//! its own atoms. Sums are taken in the order of the atoms, so that no bit depends on the number of ranks.

use crate::forcefield::amoeba::{AmoebaModel, AmoebaSite, UNITS};
use crate::math::Vector;
use crate::math::random::RandomKey;

/// Keeps the random numbers of the velocities apart from others with the same seed.
const STREAM: u64 = 0x3a7e11;

type Xyz = [f64; 3];

/// Draws velocities without momentum and, with more than 3 `constraints`, without angular momentum. They are scaled so
/// that the other degrees of freedom have exactly the `temperature`.
pub fn maxwell(model: &AmoebaModel, positions: &[Xyz], temperature: f64, constraints: u64, seed: u64) -> Vec<Xyz> {
    let (share, sites, key) = (&model.share, &model.sites, RandomKey::new(seed).with(STREAM));
    let draw =
        |(id, site): (u64, &AmoebaSite)| [0, 1, 2].map(|axis| key.with(id).with(axis).normal() / site.mass.sqrt());
    let drawn: Vec<_> = (u64::from(share.atoms().start) + 1..).zip(sites).map(draw).collect();
    let velocities = without_inertia(&drawn, model, positions, constraints > 3);
    let of_atom = |(site, &velocity): (&AmoebaSite, &[f64; 3])| UNITS.inertia * site.mass * Vector(velocity).squared();
    let [twice_kinetic] = share.comm.sum_in_order(sites.iter().zip(&velocities).map(|atom| [of_atom(atom)]));
    let wanted = (3 * share.total as u64).saturating_sub(constraints) as f64 * UNITS.boltzmann * temperature;
    let factor = if twice_kinetic > 1e-12 { (wanted / twice_kinetic).sqrt() } else { 0.0 };
    velocities.into_iter().map(|velocity| (Vector(velocity) * factor).0).collect()
}

/// The `given` velocities without the motion of the centre of mass and, if it `stops_spin`, the rotation about it.
pub fn without_inertia(given: &[Xyz], model: &AmoebaModel, positions: &[Xyz], stops_spin: bool) -> Vec<Xyz> {
    let (comm, sites, atoms) = (&model.share.comm, &model.sites, 0..model.sites.len());
    let weighted = |part: &dyn Fn(usize) -> Vector<f64>| {
        let add_own = |start: Xyz| atoms.clone().fold(Vector(start), |sum, n| sum.plus(part(n), sites[n].mass));
        let mut total = [0.0; 3];
        comm.accumulate(&mut total, |total| total.copy_from_slice(&add_own([total[0], total[1], total[2]]).0));
        Vector(total)
    };
    let per_mass = 1.0 / comm.sum_in_order(sites.iter().map(|site| [site.mass]))[0];
    let drift = weighted(&|n| Vector(given[n])) * per_mass;
    let mut velocities: Vec<_> = given.iter().map(|&velocity| Vector(velocity) - drift).collect();
    if stops_spin {
        let center = weighted(&|n| Vector(positions[n])) * per_mass;
        let arm = |n: usize| Vector(positions[n]) - center;
        let unit = |axis: usize| Vector([0, 1, 2].map(|other| f64::from(other == axis)));
        // A little more on the diagonal gives the inertia of a linear molecule an inverse.
        let row = |axis| weighted(&|n| (unit(axis) * (arm(n).squared() + 1e-9)).plus(arm(n), -arm(n)[axis]));
        let ([a, b, c], spin) = ([0, 1, 2].map(row), weighted(&|n| arm(n).cross(velocities[n])));
        let rate = Vector([b.cross(c), c.cross(a), a.cross(b)].map(|row| row.dot(spin) / a.dot(b.cross(c))));
        atoms.clone().for_each(|n| velocities[n] = velocities[n] - rate.cross(arm(n)));
    }
    velocities.into_iter().map(|velocity| velocity.0).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::comm::Communicator;
    use crate::forcefield::amoeba::AtomShare;

    #[test]
    fn a_free_molecule_neither_drifts_nor_turns_and_has_its_temperature() {
        let places = [[0.3, 0.1, 0.2], [1.1, 0.7, -0.2], [-0.4, 0.9, 0.3], [2.0, -1.0, 0.5]];
        for (count, constraints) in [(2, 5), (4, 6)] {
            let sites = &[16.0, 1.0, 2.0, 12.0].map(|mass| AmoebaSite { mass, ..AmoebaSite::default() })[..count];
            let share = AtomShare::new(&Communicator::single(), count);
            let model = AmoebaModel { share, sites: sites.into(), ..AmoebaModel::default() };
            let velocities = maxwell(&model, &places[..count], 300.0, constraints, 7);
            let (mut momentum, mut spin, mut kinetic) = (Vector([0.0; 3]), Vector([0.0; 3]), 0.0);
            for ((site, place), velocity) in sites.iter().zip(places).zip(velocities.into_iter().map(Vector)) {
                momentum = momentum.plus(velocity, site.mass);
                spin = spin.plus(Vector(place).cross(velocity), site.mass);
                kinetic += UNITS.inertia * site.mass * velocity.squared();
            }
            assert!(momentum.squared() < 1e-18 && spin.squared() < 1e-15, "{count}");
            assert!((kinetic / UNITS.boltzmann / (3 * count as u64 - constraints) as f64 - 300.0).abs() < 1e-9);
        }
    }
}
