mod molecule;

use super::*;
use crate::forcefield::multipole::Splitting;
use crate::forcefield::tests::compile_kernels;
use crate::math::random::RandomKey;
use crate::particles::{EnergyVirial, Group, NeighborSettings, TENSOR, Verlet, VolumeMoveSettings};
use molecule::{CELL, POSITIONS, bare, model, terms};

const MOVES: VolumeMoveSettings =
    VolumeMoveSettings { pressure: 1.0, temperature: 300.0, every: 3, largest_change: 150.0, seed: 1 };

/// The positions of the atoms, and their cell.
type Geometry<'a> = (&'a [[f64; 3]], Option<Cell>);
const IN_CELL: Geometry = (&POSITIONS, Some(CELL));

fn defaults() -> DynamicsSettings {
    DynamicsSettings::new(UNITS, Arithmetic::F64, 0.25, NeighborSettings::with_skin(0.2))
}

fn begin(blocks: usize, model: &AmoebaModel, settings: DynamicsSettings, geometry: Geometry) -> (Dynamics, HostAtoms) {
    let machine = crate::testing::machine(&vec!["cpu"; blocks].join(","));
    let mut host = host_atoms(model, geometry.0, geometry.1).unwrap();
    let mut dynamics =
        start(&machine, model, &settings, &host, 0, vec![Box::new(Verlet { group: Group::ALL })]).unwrap();
    dynamics.collect(&mut host).unwrap();
    (dynamics, host)
}

fn energy_virial(model: &AmoebaModel, positions: &[[f64; 3]], cell: Option<Cell>) -> EnergyVirial {
    begin(1, model, defaults(), (positions, cell)).0.energy_virial().unwrap()
}

/// Compares forces and virial with differences of the energy, along one random move and under one general strain.
fn check_derivatives(name: &str, model: &AmoebaModel, cell: Option<Cell>) {
    const STEP: f64 = 5e-5;
    const STRAIN: [f64; 6] = [0.7, -0.4, 0.9, 0.5, -0.8, 0.3];
    // On a knot of the mesh's splines the energy has no second derivative, which would spoil the differences.
    let positions = POSITIONS.map(|position| position.map(|x| x + 0.0137));
    let (mut dynamics, host) = begin(2, model, defaults(), (&positions, cell));
    let direction = |atom: usize, axis: usize| RandomKey::new(5).with((3 * atom + axis) as u64).normal();
    let agrees = |what: &str, expected: f64, energy: &dyn Fn(f64) -> EnergyVirial| {
        let fall = |step: f64| energy(-step).total() - energy(step).total();
        let found = (8.0 * fall(STEP) - fall(2.0 * STEP)) / (12.0 * STEP);
        let agree = (found - expected).abs() < 1e-7 * (1.0 + expected.abs());
        assert!(agree && expected.abs() > 1e-3, "{what} of {name}: {expected} against {found}");
    };
    let along = (0..3 * positions.len()).map(|n| host.atoms[n / 3].force[n % 3] * direction(n / 3, n % 3));
    agrees("force", along.sum(), &|step| {
        let moved = |n: usize| [0, 1, 2].map(|axis| positions[n][axis] + step * direction(n, axis));
        energy_virial(model, &Vec::from_iter((0..positions.len()).map(moved)), cell)
    });
    let virial = dynamics.energy_virial().unwrap().virial;
    if model.restraints.is_empty() {
        agrees("virial", virial.iter().zip(STRAIN).map(|(part, strain)| part * strain).sum(), &|step| {
            let strained = |x: [f64; 3]| {
                let mut moved = x;
                TENSOR.iter().zip(STRAIN).for_each(|(&[a, b], strain)| moved[a] += step * strain * x[b]);
                moved
            };
            let cell = cell.map(|cell| {
                let [a, b, c] = cell.edges().map(strained);
                Cell { high: [a[0], b[1], c[2]], tilt: Some([b[0], c[0], c[1]]), ..cell }
            });
            energy_virial(model, &positions.map(strained), cell)
        });
    }
}

#[test]
fn forces_and_virials_are_derivatives_of_each_term() {
    for (cell, skipped) in [(None, 0), (Some(CELL), 10)] {
        let whole = model(cell.is_some());
        for (name, model) in terms(&whole).into_iter().skip(skipped) {
            let energies = energy_virial(&model, &POSITIONS, cell).energies;
            let present =
                Vec::from_iter(energies.iter().filter(|(_, energy)| *energy != 0.0).map(|(term, _)| term.name));
            assert!(TERMS.contains(&name) && present == [name], "{name}: {energies:?}");
            check_derivatives(name, &model, cell);
        }
    }
}

#[test]
fn each_term_may_have_an_ewald_sum_of_its_own() {
    // An even order keeps the shortest waves, which in a tilted cell mix the two sets of dipoles a little.
    let splittings = [Splitting { alpha: 0.7, order: 5 }, Splitting { alpha: 0.6, order: 7 }];
    let with = |permanent: usize, polarization: usize| {
        let mut model = AmoebaModel { restraints: Vec::new(), ..model(true) };
        let ewald = model.electrostatics.as_mut().and_then(|term| term.ewald.as_mut()).unwrap();
        (ewald.permanent, ewald.polarization) = (splittings[permanent], splittings[polarization]);
        model
    };
    let [first, second, both] =
        [with(0, 0), with(1, 1), with(0, 1)].map(|model| energy_virial(&model, &POSITIONS, Some(CELL)));
    for (alone, name) in [(&first, "multipole"), (&second, "polarization")] {
        assert!((both.named(name) - alone.named(name)).abs() < 1e-10);
        assert!((first.named(name) - second.named(name)).abs() > 1e-5);
    }
    check_derivatives("both", &with(0, 1), Some(CELL));
}

fn energy_after(dynamics: &mut Dynamics, steps: u64) -> f64 {
    dynamics.advance(steps).unwrap();
    dynamics.energy_virial().unwrap().total()
        + 0.5 * dynamics.kinetic_tensor(Group::ALL).unwrap()[..3].iter().sum::<f64>()
}

#[test]
fn inner_steps_converge_on_the_same_motion() {
    let end = |dt: f64, inner_steps: u64, blocks: usize| {
        let (mut dynamics, mut host) =
            begin(blocks, &model(true), DynamicsSettings { dt, inner_steps, ..defaults() }, IN_CELL);
        dynamics.advance((6.0 / dt) as u64).unwrap();
        dynamics.collect(&mut host).unwrap();
        Vec::from_iter(host.atoms.iter().flat_map(|atom| atom.velocity))
    };
    let fine = end(0.125, 1, 1);
    let [coarse, finer] = [end(1.0, 8, 3), end(0.5, 4, 1)]
        .map(|found| found.iter().zip(&fine).map(|(a, b)| (a - b).abs()).max_by(f64::total_cmp).unwrap());
    // The errors go as the difference of the squares of the outer steps.
    assert!((coarse / finer / (63.0 / 15.0) - 1.0).abs() < 0.1, "{coarse} {finer}");
}

#[test]
fn measuring_changes_no_step() {
    let monte_carlo = Some(MOVES);
    let [mut watched, mut left] =
        [0, 1].map(|_| begin(2, &model(true), DynamicsSettings { monte_carlo, ..defaults() }, IN_CELL).0);
    let last = (0..20).map(|_| energy_after(&mut watched, 1)).fold(0.0, |_, energy| energy);
    assert_eq!(last, energy_after(&mut left, 20));
    let [tried, taken] = left.statistics().volumes;
    assert!(tried == 7 && (1..tried).contains(&taken) && left.statistics().list_builds > 0, "{tried} {taken}");
}

/// With its molecules as anchors, an ideal gas of N has the mean volume (N + 1) k T / P.
#[test]
fn trials_of_the_volume_give_the_ideal_gas_law() {
    let whole = model(true);
    let valence = Valence { bonds: whole.valence.bonds[12..].into(), ..Valence::default() };
    let neighbors = [&vec![Vec::new(); 15], &whole.neighbors[15..]].concat();
    let (gas, pressure) = (AmoebaModel { neighbors, valence, ..bare(&whole) }, 300.0);
    let monte_carlo = Some(VolumeMoveSettings { pressure, every: 1, largest_change: 100.0, seed: 3, ..MOVES });
    let settings = DynamicsSettings { monte_carlo, dt: 1e-6, lists: NeighborSettings::with_skin(2.0), ..defaults() };
    let mut dynamics = begin(1, &gas, settings, IN_CELL).0;
    let mean =
        (0..4000).map(|_| dynamics.advance(10).map(|()| dynamics.cell().volume()).unwrap()).sum::<f64>() / 4000.0;
    let expected = 17.0 * UNITS.boltzmann * 300.0 * UNITS.pressure / pressure;
    // Counting atoms would give 12% more.
    assert!((mean / expected - 1.0).abs() < 0.05, "{mean} against {expected}");
}

#[test]
#[ignore = "needs NVRTC"]
fn nvrtc_compiles_the_kernels() {
    let monte_carlo = Some(VolumeMoveSettings { every: 1, largest_change: 1.0, ..MOVES });
    let settings = DynamicsSettings { arithmetic: Arithmetic::Mixed, monte_carlo, ..defaults() };
    let (mut dynamics, _) = begin(2, &model(true), settings, IN_CELL);
    dynamics.energy_virial().unwrap();
    dynamics.rescale_cell(1e-8).unwrap();
    dynamics.momentum_removal(crate::particles::Momentum::linear_of_all(1)).unwrap();
    let (plain, _) = begin(1, &terms(&model(true))[14].1, defaults(), IN_CELL);
    compile_kernels(&[dynamics, plain], 40);
}
