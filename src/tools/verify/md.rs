//! The systems that check molecular dynamics: a crystal of ions, at rest and in motion.

use super::{Environment, PhysicsChecks, Tolerances};
use crate::domain::{Cell, Machine};
use crate::error::Result;
use crate::forcefield::pair::{Coulomb, LjCoulomb, LjCoulombTerm, PairCoefficients};
use crate::lammps::styles::bond::harmonic;
use crate::math::random::RandomKey;
use crate::particles::{
    Atom, BondedKind, BondedPotential, BondedTuple, Category, Dynamics, DynamicsSettings, EwaldSum, ForceField, Group,
    HostAtoms, KspaceMethod, KspaceSettings, NeighborSettings, Units, Verlet,
};
use std::rc::Rc;

pub(super) const CHECKS: PhysicsChecks = PhysicsChecks {
    physics: "md",
    solution: "the Madelung constant",
    error: madelung_error,
    results: totals,
    tolerances: [Tolerances::of_atoms("f64", 1e-7, 1e-11), Tolerances::of_atoms("mixed", 1e-5, 1e-4)],
};

/// The Madelung constant M of rock salt. The Coulomb energy per pair of ions is -M in these units.
const MADELUNG: f64 = 1.747_564_594_633_182;
const SIDE: u64 = 8;

/// A rock-salt crystal of unit charges, one unit apart. If it `is_moving`, the ions have random velocities, and pairs
/// of them have harmonic bonds.
fn crystal(environment: &Environment, is_moving: bool) -> Result<Dynamics> {
    let Environment { comm, placement, .. } = *environment;
    let mut host = HostAtoms::new(Cell { low: [0.0; 3], high: [SIDE as f64; 3], tilt: None, periodic: [true; 3] }, 2);
    (host.masses, host.topology[BondedKind::Bond].types) = (vec![Some(1.0), Some(1.5)], 1);
    for n in (comm.rank() as u64..SIDE.pow(3)).step_by(comm.size()) {
        let place = [n % SIDE, n / SIDE % SIDE, n / SIDE / SIDE];
        let kind = (place.iter().sum::<u64>() % 2) as u32;
        let velocity = [0, 1, 2].map(|axis| f64::from(is_moving) * RandomKey::new(n).with(axis).normal());
        let at_rest = Atom::new(n + 1, kind, place.map(|index| index as f64));
        host.atoms.push(Atom { velocity, charge: 1.0 - 2.0 * f64::from(kind), ..at_rest });
        let bond = (is_moving && n % 2 == 1).then(|| BondedTuple::new(0, &[n, n + 1]));
        host.topology[BondedKind::Bond].tuples.extend(bond);
    }
    host.redistribute(comm)?;
    let coefficients = || PairCoefficients { epsilon: 0.5, sigma: 0.9, ..PairCoefficients::default() };
    let given = [0, 1].map(|kind| ([kind; 2], coefficients())).into();
    let coulomb = Coulomb { cutoff: 3.5, long: true };
    let law = LjCoulomb { lj_cutoff: Some(2.5), coulomb: Some(coulomb), given, ..LjCoulomb::default() };
    let (accuracy, method) = (if is_moving { 1e-4 } else { 1e-8 }, KspaceMethod::Mesh { points: None, order: None });
    let settings = DynamicsSettings::new(Units::LJ, environment.arithmetic(), 0.004, NeighborSettings::with_skin(0.2));
    let kspace = KspaceSettings { accuracy, splitting: None, method };
    let mesh = EwaldSum::new(comm, &host, &settings, kspace, coulomb.cutoff, 1.0)?;
    let pairs = LjCoulombTerm { law: &law, dielectric: 1.0, splitting: Some(mesh.splitting) };
    let bonds =
        BondedPotential { kind: BondedKind::Bond, coefficients: vec![vec![50.0, 1.0]], energy: harmonic::STYLE.energy };
    let field = ForceField { terms: vec![Box::new(pairs), Box::new(bonds), Box::new(mesh)], ..ForceField::default() };
    let machine = Rc::new(Machine::new(comm, placement)?);
    Dynamics::new(&machine, &field, &settings, &host, vec![Box::new(Verlet { group: Group::ALL })])
}

fn madelung_error(environment: &Environment) -> Result<f64> {
    let totals = crystal(environment, false)?.energy_virial()?;
    let energy_per_pair = (totals.named("coulomb") + totals.of(Category::Kspace)) * 2.0 / SIDE.pow(3) as f64;
    Ok((energy_per_pair + MADELUNG).abs())
}

/// The energies, virial and kinetic tensor per atom, after enough steps to rebuild the neighbour lists.
fn totals(environment: &Environment) -> Result<Vec<f64>> {
    let mut dynamics = crystal(environment, true)?;
    dynamics.advance(20)?;
    let (totals, kinetic) = (dynamics.energy_virial()?, dynamics.kinetic_tensor(Group::ALL)?);
    let energies = totals.energies.iter().map(|&(_, energy)| energy);
    Ok(energies.chain(totals.virial).chain(kinetic).map(|total| total / SIDE.pow(3) as f64).collect())
}
