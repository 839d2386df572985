//! Atoms through the public interface.

use crate::common::ranks::{is_rank, run_this_test};
use crate::common::{Run, Sandbox, max_norm};
use crate::support::{assert_refused, devices, try_on, with};
use slabwise::ndarray::{Array2, Axis, array};
use slabwise::{Case, Communicator, ErrorKind, Options, ParticleSimulation};

/// Two atoms at rest, 1.5 apart.
const DIMER: &str = "units lj
    region box block 0 10 0 12 0 14
    create_box 1 box
    create_atoms 1 single 1 1 1
    create_atoms 1 single 2.5 1 1
    mass 1 1
    pair_style lj/cut 3
    pair_coeff 1 1 1 1
    fix move all nve";

const WATER: &str = r#"
    physics = "amoeba"
    time = { dt = 1, steps = 6 }
    output.series.steps = 3
    [amoeba]
    water = 64
    keywords = ["ewald-cutoff 4.5", "vdw-cutoff 4.5", "usolve-cutoff 3", "polar-eps 0.00000001"]
    minimize = { gradient = 5, iterations = 2 }
    integrator = "respa"
    temperature = 300
    thermostat = "nose-hoover"
    seed = 3"#;

fn options() -> Options {
    let mut options = Options::default();
    (options.devices, options.threads) = (devices(), Some(1));
    options
}

fn start(case: &Case) -> ParticleSimulation {
    ParticleSimulation::new(case, &Communicator::single(), &options()).unwrap()
}

fn of_commands(lines: &str) -> ParticleSimulation {
    let mut atoms = ParticleSimulation::empty(&Communicator::single(), &options()).unwrap();
    atoms.command(lines).unwrap();
    atoms
}

/// The built-in melt with 500 atoms.
fn melt() -> Case {
    with(Case::builtin("lj-melt").unwrap(), &[("constants.cells", "5"), ("time.steps", "200")])
}

fn distance(first: &Array2<f64>, second: &Array2<f64>) -> f64 {
    assert!(first.dim() == second.dim() && !first.is_empty());
    max_norm(first - second)
}

#[test]
fn a_melt_conserves_energy_and_momentum_and_has_the_series_of_the_command_line() {
    let sandbox = Sandbox::new();
    let mut solver = sandbox.solver("run lj-melt --output out --set constants.cells=5 --set time.steps=200");
    solver.args(["--set", "md.pair_modify=shift yes"]).succeeds();
    let mut atoms = start(&with(melt(), &[("md.pair_modify", "shift yes")]));
    assert_eq!((atoms.steps(), atoms.atom_count()), (0, 500));
    let edge = 5.0 * (4.0f64 / 0.8442).cbrt();
    assert!(distance(&atoms.cell().unwrap(), &(Array2::eye(3) * edge)) < 1e-12);

    let (lattice, energy) = (atoms.positions().unwrap(), atoms.thermo("etotal").unwrap());
    assert_eq!(sandbox.column("out", "step"), [0.0, 100.0, 200.0]);
    for row in 0..3 {
        for name in ["temp", "pe", "press"] {
            let (found, expected) = (atoms.thermo(name).unwrap(), sandbox.column("out", name)[row]);
            assert!((found - expected).abs() < 1e-12, "{name} in row {row}: {found}, not {expected}");
        }
        assert!((atoms.thermo("etotal").unwrap() - energy).abs() < 3e-3);
        assert!(max_norm(atoms.velocities().unwrap().sum_axis(Axis(0))) < 1e-11);
        assert!(max_norm(atoms.forces().unwrap().sum_axis(Axis(0))) < 1e-9);
        [1, 62, 37].into_iter().for_each(|count| atoms.step(count).unwrap());
    }
    assert!(atoms.steps() == 300 && (atoms.time() - 1.5).abs() < 1e-12);
    let displacement = (atoms.positions().unwrap() - lattice).pow2().sum() / 500.0;
    assert!(displacement > 0.3 && (displacement - atoms.thermo("c_msd[4]").unwrap()).abs() < 1e-10, "{displacement}");
}

#[test]
fn calls_in_a_row_are_one_run_whose_ramp_stops_at_its_end() {
    let case = with(melt(), &[("md.fix", "['move all nve', 'bath all langevin 3 1 0.05 7']"), ("time.steps", "50")]);
    let [mut at_once, mut in_parts] = [0; 2].map(|_| start(&case));
    at_once.step(150).unwrap();
    for count in [0, 1, 70, 79] {
        in_parts.step(count).unwrap();
        in_parts.forces().unwrap();
        assert_refused(in_parts.command("timestep 0.001\nfix 1 all nonsense"), &["nonsense"]);
    }
    assert_eq!(in_parts.positions().unwrap(), at_once.positions().unwrap());
    assert!((at_once.thermo("temp").unwrap() - 1.0).abs() < 0.15);
}

#[test]
fn commands_set_up_a_dimer_whose_force_follows_its_positions() {
    let mut atoms = of_commands(DIMER);
    assert_eq!(atoms.cell().unwrap(), Array2::from_diag(&array![10.0, 12.0, 14.0]));
    for (first, second) in [(1.0, 2.5), (9.5, 10.7), (-20.0, -18.0)] {
        let positions = array![[first, 1.0, 1.0], [second, 1.0, 1.0]];
        atoms.set_positions(positions.view()).unwrap();
        let r: f64 = second - first;
        let force = 24.0 * (2.0 * r.powi(-13) - r.powi(-7));
        assert!(distance(&atoms.forces().unwrap(), &array![[-force, 0.0, 0.0], [force, 0.0, 0.0]]) < 1e-12);
        assert!((atoms.thermo("pe").unwrap() - 2.0 * (r.powi(-12) - r.powi(-6))).abs() < 1e-12);
        assert!(distance(&atoms.positions().unwrap(), &positions) < 1e-13);
    }
    atoms.command("minimize 0 1e-10 100 1000").unwrap();
    let positions = atoms.positions().unwrap();
    assert!((positions[[1, 0]] - positions[[0, 0]] - 2f64.powf(1.0 / 6.0)).abs() < 1e-6);
}

#[test]
fn reversed_velocities_lead_back_to_the_crystal() {
    let mut atoms = start(&melt());
    let lattice = atoms.positions().unwrap();
    atoms.step(40).unwrap();
    assert!(distance(&atoms.positions().unwrap(), &lattice) > 0.1);
    let reversed = -atoms.velocities().unwrap();
    atoms.set_velocities(reversed.view()).unwrap();
    atoms.step(15).unwrap();
    atoms.command("run 25").unwrap();
    assert!(atoms.steps() == 80 && distance(&atoms.positions().unwrap(), &lattice) < 1e-10);
}

#[test]
fn what_a_script_prints_is_kept_until_it_is_taken() {
    let mut atoms = of_commands(DIMER);
    assert_eq!(atoms.take_output(), "Created 1 atoms\n".repeat(2));
    atoms.command("print \"$(atoms) atoms\"\nthermo_style custom step\nthermo 4").unwrap();
    atoms.command("fix say all print 5 \"at $(step)\"").unwrap();
    [3, 6].into_iter().for_each(|count| atoms.step(count).unwrap());
    atoms.command("print done").unwrap();
    let output = atoms.take_output();
    let lines: Vec<_> = output.lines().map(str::trim).collect();
    assert_eq!(lines, ["2 atoms", "Step", "at 0", "0", "4", "at 5", "8", "9", "done"]);
    assert_eq!(atoms.take_output(), "");
}

#[test]
fn a_refused_call_changes_nothing() {
    assert_refused(try_on(&melt(), "cpu"), &["ParticleSimulation"]);
    let grid = std::thread::spawn(|| Case::builtin("sod").unwrap()).join().unwrap();
    assert_refused(ParticleSimulation::new(&grid, &Communicator::single(), &options()), &["`Simulation::new`"]);
    let error = melt().set("time.steps", "-1").unwrap_err();
    assert_eq!((error.key(), error.place()), (Some("time.steps"), Some("set time.steps=-1")));

    let mut atoms = of_commands("");
    assert_refused(atoms.step(1), &["no box"]);
    assert!(atoms.atom_count() == 0 && atoms.cell().is_none() && atoms.positions().unwrap().dim() == (0, 3));
    atoms.command(DIMER).unwrap();
    atoms.step(3).unwrap();
    let (positions, sandbox) = (atoms.positions().unwrap(), Sandbox::new());
    for line in ["write_data FILE", "dump 1 all atom 1 FILE", "log FILE", "print text file FILE"] {
        let line = line.replace("FILE", &sandbox.path("file").display().to_string());
        assert_refused(atoms.command(&format!("create_atoms 1 single 5 5 5\n{line}")), &["writes no files"]);
    }
    assert!(!sandbox.path("file").exists());
    // Only the forces can show this mistake.
    let overlap = "print lost\ncreate_atoms 1 single 5 5 5\ncreate_atoms 1 single 5 5 5\nrun 10";
    assert_ne!(atoms.command(overlap).unwrap_err().kind(), ErrorKind::System);
    assert_refused(atoms.set_positions(Array2::zeros((3, 2)).view()), &["positions", "(3, 2)", "(2, 3)"]);
    assert_refused(atoms.set_velocities(Array2::from_elem((2, 3), f64::NAN).view()), &["velocities", "NaN"]);
    assert_refused(atoms.thermo("tmep"), &["tmep"]);
    assert!(atoms.steps() == 3 && atoms.positions().unwrap() == positions && !atoms.take_output().contains("lost"));

    // Atoms that were set on top of each other can be set apart again.
    atoms.set_positions(Array2::ones((2, 3)).view()).unwrap();
    assert!(atoms.step(1).is_err());
    atoms.set_positions(positions.view()).unwrap();
    atoms.step(1).unwrap();
    assert!(distance(&atoms.positions().unwrap(), &positions) < 1e-3);
}

#[test]
fn amoeba_water_has_the_series_of_the_command_line_and_the_forces_of_its_energy() {
    let sandbox = Sandbox::new();
    sandbox.write("water.toml", WATER);
    sandbox.solver("run water.toml --output out").succeeds();
    let mut atoms = start(&Case::read(sandbox.path("water.toml")).unwrap());
    for row in 0..3 {
        for (name, column) in [("pe", "potential"), ("temp", "temperature"), ("conserved", "conserved")] {
            let (found, expected) = (atoms.thermo(name).unwrap(), sandbox.column("out", column)[row]);
            assert!((found - expected).abs() < 1e-9, "{name} in row {row}: {found}, not {expected}");
        }
        [1, 2].into_iter().for_each(|count| atoms.step(count).unwrap());
    }
    assert_eq!((atoms.steps(), atoms.time(), atoms.atom_count()), (9, 9.0, 192));
    assert_refused(atoms.command("run 1"), &["AMOEBA"]);
    assert_refused(atoms.thermo("potental"), &["`potential`"]);

    let (positions, force, conserved) =
        (atoms.positions().unwrap(), atoms.forces().unwrap()[[4, 1]], atoms.thermo("conserved").unwrap());
    let [behind, ahead, _] = [-1e-4, 1e-4, 0.0].map(|shift| {
        let mut moved = positions.clone();
        moved[[4, 1]] += shift;
        atoms.set_positions(moved.view()).unwrap();
        atoms.thermo("pe").unwrap()
    });
    assert!(force.abs() > 0.1 && ((behind - ahead) / 2e-4 - force).abs() < 1e-3, "{force}");
    // The thermostat has kept its state.
    assert!((atoms.thermo("conserved").unwrap() - conserved).abs() < 1e-5);
    atoms.step(1).unwrap();
}

#[test]
fn two_ranks_give_the_atoms_of_one() {
    if !is_rank() {
        let sandbox = Sandbox::new();
        run_this_test(&mut sandbox.launcher(2)).succeeds();
        return;
    }
    let world = Communicator::world().unwrap();
    assert_eq!(world.size(), 2);
    let [spread, alone] = [&world, &Communicator::single()].map(|comm| {
        let mut atoms = ParticleSimulation::new(&melt(), comm, &options()).unwrap();
        atoms.step(10).unwrap();
        // The ranks then hold different numbers of atoms, with gaps between their ids.
        atoms.command("group gone id 3:40\ndelete_atoms group gone compress no").unwrap();
        assert_refused(atoms.command("read_data absent"), &["read_data"]);
        assert_refused(atoms.set_velocities(Array2::zeros((500, 3)).view()), &["(462, 3)"]);
        let velocities = Array2::from_shape_fn((462, 3), |(row, axis)| ((3 * row + axis) as f64).sin());
        atoms.set_velocities(velocities.view()).unwrap();
        assert_eq!(atoms.velocities().unwrap(), velocities);
        atoms.step(20).unwrap();
        [atoms.positions(), atoms.forces()].map(Result::unwrap)
    });
    assert!(distance(&spread[0], &alone[0]) < 1e-11 && distance(&spread[1], &alone[1]) < 1e-8);
}
