//! The systems that check AMOEBA: an ion beside a polarizable atom, and a small box of water.

use super::{Environment, PhysicsChecks, Tolerances};
use crate::case::CaseSource;
use crate::domain::Machine;
use crate::error::Result;
use crate::forcefield::amoeba::{AmoebaModel, AmoebaSite, AtomShare, UNITS};
use crate::forcefield::multipole::{Electrostatics, Multipole, Polarization};
use crate::tinker::case::AmoebaCase;
use crate::tinker::job::analysis::Analysis;
use crate::tinker::simulation::AmoebaSimulation;
use std::rc::Rc;

pub(super) const CHECKS: PhysicsChecks = PhysicsChecks {
    physics: "amoeba",
    solution: "the dipole that an ion induces",
    error: induction_error,
    results: totals,
    tolerances: [Tolerances::of_atoms("f64", 1e-11, 1e-8), Tolerances::of_atoms("mixed", 1e-5, 1e-3)],
};

/// The water is hot, so that the neighbour lists are built again.
const WATER: &str = r#"
physics = "amoeba"
time = { dt = 1, steps = 10 }

[amoeba]
water = 64
keywords = ["ewald", "ewald-cutoff 4.5", "vdw-cutoff 4.5", "usolve-cutoff 3", "polar-eps 0.0000000001"]
initial_temperature = 1500
"#;

/// The largest relative error of the dipole a q / r^2 that a charge induces, of the energy -a q^2 / (2 r^4), and of
/// the force.
fn induction_error(environment: &Environment) -> Result<f64> {
    const DIRECTION: [f64; 3] = [2.0 / 7.0, 3.0 / 7.0, 6.0 / 7.0];
    let (charge, polarizability, distance) = (2.0, 1.5, 3.5f64);
    let multipole = Multipole { charge, ..Multipole::default() };
    let ion = AmoebaSite { mass: 1.0, multipole, ..AmoebaSite::default() };
    let polarization = Polarization {
        is_mutual: true,
        classes: 1,
        damping: vec![0.0],
        polar_scales: [1.0; 4],
        intra_scales: [1.0; 4],
        direct_scales: [1.0; 4],
        mutual_scales: [1.0; 4],
        tolerance: 1e-6,
        most_iterations: 20,
        predicts: false,
        near_cutoff: 0.0,
    };
    let electrostatics = Electrostatics {
        coulomb: UNITS.coulomb,
        cutoff: Some(9.0),
        ewald: None,
        has_permanent: true,
        scales: [1.0; 4],
        polarization: Some(polarization),
    };
    let share = AtomShare::new(environment.comm, 2);
    let own = share.atoms().start as usize..share.atoms().end as usize;
    let sites = [ion, AmoebaSite { mass: 1.0, polarizability, group: 1, ..AmoebaSite::default() }];
    let model = AmoebaModel {
        share,
        sites: sites[own.clone()].into(),
        neighbors: vec![Vec::new(); own.len()],
        electrostatics: Some(electrostatics),
        ..AmoebaModel::default()
    };
    let positions = [[0.0; 3], DIRECTION.map(|part| part * distance)];
    let machine = Rc::new(Machine::new(environment.comm, environment.placement)?);
    let found = Analysis::of(&machine, &model, &positions[own], None, environment.arithmetic())?;
    let field = charge / distance.powi(2);
    let energy = -0.5 * UNITS.coulomb * polarizability * field * field;
    let (dipole, force) = (polarizability * field, 4.0 * energy / distance);
    let [dipoles, forces] = [&found.induced_dipoles, &found.forces].map(|own| environment.comm.concatenated(own));
    let along = |a: usize| [dipoles[1][a] / dipole, forces[1][a] / force].map(|x| x / DIRECTION[a]);
    let ratios = (0..3).flat_map(along).chain([found.energy[0].1 / energy]);
    Ok(ratios.map(|ratio| (ratio - 1.0).abs()).max_by(f64::total_cmp).unwrap_or(f64::NAN))
}

/// The energies and the virial per atom, after some steps.
fn totals(environment: &Environment) -> Result<Vec<f64>> {
    let tolerance = if environment.precision == "mixed" { "0.00001" } else { "0.0000000001" };
    let source = CaseSource::text("verify", &WATER.replace("0.0000000001", tolerance));
    let case = AmoebaCase::new(source.document(&[format!("precision={}", environment.precision)])?)?;
    let machine = Rc::new(Machine::new(environment.comm, environment.placement)?);
    let setup = case.load(environment.comm)?;
    let mut system = AmoebaSimulation::new(&machine, &Rc::new(setup))?;
    system.advance(system.end_step)?;
    let totals = system.dynamics().energy_virial()?;
    let energies = totals.energies.iter().map(|&(_, energy)| energy);
    Ok(energies.chain(totals.virial).map(|total| total / system.atoms() as f64).collect())
}
