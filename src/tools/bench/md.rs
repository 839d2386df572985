//! The workloads of molecular dynamics: `in.lj` and `in.eam` of LAMMPS, with more atoms. Their size counts fcc cells.

use super::timing::{STRETCHES, median, slowest};
use super::{Bench, Measurement};
use crate::domain::{Cell, Machine};
use crate::error::{Error, Result};
use crate::forcefield::manybody::EamTerm;
use crate::forcefield::pair::{Coefficients, LjCoulomb, LjCoulombTerm};
use crate::input::atom_files::potential;
use crate::math::random::Key;
use crate::particles::{
    Arithmetic, Atom, Dynamics, ForceField, ForceTerm, Group, Lists, Roll, Settings, Units, Verlet,
};
use std::rc::Rc;
use std::time::Instant;

/// A crystal, and how it is heated and stepped.
struct Melt<'a> {
    pair: Box<dyn ForceTerm + 'a>,
    lattice_constant: f64,
    mass: f64,
    temperature: f64,
    units: Units,
    lists: Lists,
}

pub(super) fn lennard_jones(bench: &Bench, arithmetic: Arithmetic) -> Result<Measurement> {
    let given = [([0, 0], Coefficients { epsilon: 1.0, sigma: 1.0, ..Coefficients::default() })].into();
    let law = LjCoulomb { lj_cutoff: Some(2.5), given, ..LjCoulomb::default() };
    let melt = Melt {
        pair: Box::new(LjCoulombTerm { law: &law, dielectric: 1.0, splitting: None }),
        lattice_constant: (4.0f64 / 0.8442).cbrt(),
        mass: 1.0,
        temperature: 1.44,
        units: Units::LJ,
        lists: Lists { every: 20, check: false, ..Lists::with_skin(0.3) },
    };
    measure(bench, melt, arithmetic)
}

pub(super) fn copper(bench: &Bench) -> Result<Measurement> {
    let file = bench.file.expect("the workload needs it");
    let potential = bench.comm.agree(potential::funcfl(&[file]))?;
    let melt = Melt {
        pair: Box::new(EamTerm(&potential.eam)),
        lattice_constant: 3.615,
        mass: potential.masses[0],
        temperature: 1600.0,
        units: Units::METAL,
        lists: Lists { delay: 5, ..Lists::with_skin(1.0) },
    };
    measure(bench, melt, Arithmetic::F64)
}

fn crystal(bench: &Bench, melt: &Melt) -> Result<Roll> {
    const BASIS: [[f64; 3]; 4] = [[0.0, 0.0, 0.0], [0.5, 0.5, 0.0], [0.5, 0.0, 0.5], [0.0, 0.5, 0.5]];
    let ([nx, ny, nz], comm) = (bench.points, bench.comm);
    let atoms = [nx, ny, nz].into_iter().try_fold(BASIS.len(), usize::checked_mul).filter(|&atoms| atoms > 0);
    let fits =
        |atoms: &usize| (atoms / comm.size()) as u64 <= crate::device::host::free_memory() / size_of::<Atom>() as u64;
    let atoms = comm.agree(
        atoms
            .filter(fits)
            .ok_or_else(|| Error::input(format!("{nx} x {ny} x {nz} cells are none, or more than memory holds"))),
    )?;
    let high = bench.points.map(|cells| cells as f64 * melt.lattice_constant);
    let mut roll = Roll::new(Cell { low: [0.0; 3], high, tilt: None, periodic: [true; 3] }, 1);
    let spread = (12.0 * melt.units.boltzmann * melt.temperature / (melt.mass * melt.units.inertia)).sqrt();
    let atom = |n: usize| {
        let cell = [n / 4 % nx, n / 4 / nx % ny, n / 4 / nx / ny];
        let velocity = [0, 1, 2].map(|axis| spread * (Key::new(n as u64).with(axis).uniform() - 0.5));
        Atom {
            velocity,
            ..Atom::new(n as u64 + 1, 0, [0, 1, 2].map(|a| (cell[a] as f64 + BASIS[n % 4][a]) * melt.lattice_constant))
        }
    };
    let share = atoms.div_ceil(comm.size());
    (roll.masses[0], roll.atoms) =
        (Some(melt.mass), (comm.rank() * share..atoms.min((comm.rank() + 1) * share)).map(atom).collect());
    roll.settle(comm).map(|()| roll)
}

/// Lets the crystal melt, and then times it.
fn measure(bench: &Bench, melt: Melt, arithmetic: Arithmetic) -> Result<Measurement> {
    const STEPS: u64 = 100;
    let (comm, roll) = (bench.comm, crystal(bench, &melt)?);
    let machine = Rc::new(Machine::new(comm, &bench.placement)?);
    let Melt { pair, units, lists, .. } = melt;
    let settings = Settings { ramp: [0, STEPS], ..Settings::new(units, arithmetic, 0.005, lists) };
    let field = ForceField { terms: vec![pair], ..ForceField::default() };
    let mut dynamics = Dynamics::new(&machine, &field, &settings, &roll, vec![Box::new(Verlet { group: Group::ALL })])?;
    dynamics.advance(STEPS)?;
    let measurement = time(&machine, &mut dynamics, arithmetic, STEPS)?;
    let rate = 1.0 / measurement.ns_per_point;
    Ok(measurement.with("giga_atom_steps_per_second", rate))
}

/// Times several stretches of `steps` steps, and takes their median.
pub(super) fn time(
    machine: &Machine,
    dynamics: &mut Dynamics,
    arithmetic: Arithmetic,
    steps: u64,
) -> Result<Measurement> {
    let (comm, earlier_builds) = (&machine.comm, dynamics.statistics().list_builds);
    let stretch = || {
        comm.barrier();
        let start = Instant::now();
        dynamics.advance(steps).map(|()| slowest(comm, start.elapsed()) / steps as f64)
    };
    let (seconds_per_step, statistics) = (median(stretch)?, dynamics.statistics());
    let (atoms, builds) = (statistics.atoms.iter().sum::<u64>() as f64, statistics.list_builds - earlier_builds);
    let precision = if arithmetic == Arithmetic::Mixed { "mixed" } else { "f64" };
    Ok(Measurement::new(machine, precision, [atoms as usize, 1, 1], seconds_per_step)
        .with("steps_per_list", (STRETCHES as u64 * steps) as f64 / builds.max(1) as f64)
        .with("bytes_per_atom", statistics.device_bytes.iter().sum::<u64>() as f64 / atoms))
}
