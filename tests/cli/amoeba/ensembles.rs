//! What dynamics conserves, and the state that water settles in.

use super::{ALONE, BOX, largest_difference, numbers_in, sandbox, solver};
use crate::common::Run;

#[test]
fn the_error_of_the_energy_goes_as_the_square_of_the_step() {
    let sandbox = sandbox();
    let [coarse, fine] = [0.5, 0.25].map(|dt| {
        let options = "--set amoeba.initial_temperature=300 --set output.series={steps=1} --overwrite";
        solver(&sandbox, ALONE, &format!("dynamic trimer {} {dt} 1 nve {options}", 100.0 / dt)).succeeds();
        let totals = sandbox.column("out/trimer", "total");
        largest_difference(&totals, &vec![totals[0]; totals.len()])
    });
    assert!((coarse / fine / 4.0 - 1.0).abs() < 0.1, "{coarse} {fine}");
}

#[test]
fn the_predictor_saves_iterations_and_changes_nothing_else() {
    let sandbox = sandbox();
    let [[predicted, few], [cold, many]] = ["polar-predict", "polar-predict none"].map(|line| {
        let rough = BOX.replace("0.0000000001", &format!("0.0000001\", \"{line}"));
        sandbox.write("box.toml", &format!("{rough}temperature = 300"));
        solver(&sandbox, (1, 2), "box.toml --set time={dt=0.5,steps=30} --overwrite").succeeds();
        ["potential", "dipole_iterations"].map(|name| *sandbox.column("out/box", name).last().unwrap())
    });
    assert!((predicted - cold).abs() < 1e-4 && few + 2.0 < many, "{predicted} {cold} {few} {many}");
}

/// Berendsen's formula with Tinker's defaults gives 4.6e-5 of the volume for each atmosphere in 2 ps.
#[test]
fn the_default_barostat_shrinks_a_large_box_as_fast_as_tinkers() {
    let sandbox = sandbox();
    let atom = |n: usize| format!("{} Ar {} {} {} 1\n", n + 1, 16 * (n % 6), 16 * (n / 6 % 6), 16 * (n / 36));
    sandbox.write("gas.xyz", &format!("216\n{}", (0..216).map(atom).collect::<String>()));
    let argon = "atom 1 1 Ar \"argon\" 18 39.9 0\nvdwtype buffered-14-7\nradiussize diameter\nvdw 1 3.8 0.25";
    sandbox.write("gas.key", &format!("parameters none\n{argon}\na-axis 100\nrandomseed 1"));
    solver(&sandbox, ALONE, "dynamic gas 1000 1 1 4 298 1000").succeeds();
    let strain = (sandbox.column("out/gas", "volume").last().unwrap() / 1e6).ln();
    // The gas has 9 atm, and the noise of the barostat amounts to 0.0014.
    assert!((strain + 4.6e-5 * 991.0 / 2.0).abs() < 0.004, "{strain}");
}

/// The volume of N molecules that do not interact has the mean (N + 1) kT / P, and 1 / (N + 1) of its square as variance.
#[test]
fn cell_rescaling_gives_a_gas_of_flexible_molecules_its_volume_and_fluctuations() {
    let sandbox = sandbox();
    let case = r#"physics = "amoeba"
        time = { dt = 1, steps = 15000 }
        output = { series = { steps = 20 } }
        [amoeba]
        water = 27
        keywords = ["nonbondterm none"]
        temperature = 300
        pressure = 100
        compress = 0.01
        tau_pressure = 50
        seed = 1"#;
    sandbox.write("gas.toml", case);
    solver(&sandbox, ALONE, "gas.toml").succeeds();
    let volumes = &sandbox.column("out/gas", "volume")[10..];
    let mean = volumes.iter().sum::<f64>() / volumes.len() as f64;
    let variance = volumes.iter().map(|volume| (volume - mean).powi(2)).sum::<f64>() / volumes.len() as f64;
    let per_molecule = 1.987_204e-3 * 300.0 * 68_568.4 / 100.0;
    let ratios = [mean / (28.0 * per_molecule), variance / (28.0 * per_molecule * per_molecule)];
    // Three standard errors of 150 independent samples.
    assert!((ratios[0] - 1.0).abs() < 0.046 && (ratios[1] - 1.0).abs() < 0.35, "{ratios:?}");
}

/// Near 0 K and with a tiny step, only the barostat moves the atoms, at a rate that shows the pressure which it sees.
#[test]
fn the_pressure_that_rescales_the_cell_is_the_slope_of_the_energy() {
    let sandbox = sandbox();
    let ensemble = "temperature = 1e-9\npressure = 0\ntau_pressure = 1\nthermostat = 'langevin'\ninner_steps = 2";
    sandbox.write("box.toml", &format!("{BOX}{ensemble}"));
    solver(&sandbox, (1, 2), "box.toml --set time={dt=1e-6,steps=1}").succeeds();
    let [volumes, energies] = ["volume", "potential"].map(|name| sandbox.column("out/box", name));
    let seen = (volumes[1] / volumes[0]).ln() / (4.6e-5 * 25.0 * 1e-6);
    let slope = -68_568.4 * (energies[1] - energies[0]) / (volumes[1] - volumes[0]);
    assert!((seen / slope - 1.0).abs() < 1e-3, "{seen} against {slope} atm");
}

#[test]
fn moves_of_the_volume_are_counted_in_the_conserved_energy_and_resume_on_any_layout() {
    for (barostat, layout) in [("tau_pressure = 15", (2, 2)), ("volume_trial = 2\nvolume_move = 30", (1, 2))] {
        let sandbox = sandbox();
        let ensemble = "temperature = 300\npressure = 20000\nremove_inertia = 5";
        sandbox.write("box.toml", &format!("{BOX}{ensemble}\n{barostat}"));
        let run = |layout, options: &str| {
            solver(&sandbox, layout, &format!("box.toml --set time.dt=0.1 {options}")).succeeds();
        };
        run(ALONE, "--output whole");
        run(ALONE, "--output parts --set time.steps=6");
        run(layout, "--output parts --resume");
        for name in ["volume", "conserved"] {
            let difference = largest_difference(&sandbox.column("parts", name), &sandbox.column("whole", name));
            assert!(difference < 1e-7, "{barostat}: {name} differs by {difference}");
        }
        let [conserved, potential] = ["conserved", "potential"].map(|name| {
            let series = sandbox.column("whole", name);
            largest_difference(&series, &vec![series[0]; series.len()])
        });
        assert!(conserved < 0.02 && potential > 1.0, "{barostat}: {conserved} {potential}");
    }
}

#[test]
fn the_momentum_that_the_mesh_gives_the_atoms_is_removed() {
    let sandbox = sandbox();
    sandbox.write("box.toml", &format!("{}initial_temperature = 300", BOX.replace("0.0000000001", "0.001")));
    let [removed, left] = ["", "--set amoeba.remove_inertia=0"].map(|option| {
        solver(&sandbox, (1, 2), &format!("box.toml --set time.steps=100 --set output={{}} {option} --overwrite"))
            .succeeds();
        let last = sandbox.read("out/box/final.dyn");
        let velocities = &numbers_in(last.split_once("Velocities").unwrap().1)[..3 * 81];
        let mass = |atom: usize| if atom.is_multiple_of(3) { 15.995 } else { 1.008 };
        let momentum = |axis: usize| (0..81).map(|atom| mass(atom) * velocities[3 * atom + axis]).sum::<f64>();
        largest_difference(&[0, 1, 2].map(momentum), &[0.0; 3])
    });
    assert!(removed < 1e-10 && left > 1e-2, "{removed} {left}");
}

#[test]
#[ignore = "needs a GPU"]
fn on_a_gpu_water_has_its_density() {
    let sandbox = sandbox();
    let case = r#"physics = "amoeba"
        precision = "mixed"
        time = { dt = 2, end = 1e5 }
        output = { series = { steps = 50 } }
        [amoeba]
        water = 1000
        keywords = ["ewald", "vdw-correction", "polar-eps 0.00001", "polar-predict"]
        minimize = { gradient = 5 }
        integrator = "respa"
        temperature = 298
        pressure = 1
        seed = 1"#;
    sandbox.write("water.toml", case);
    sandbox.solver("water.toml --devices 0").succeeds();
    let [density, temperature] = ["density", "temperature"].map(|name| {
        let series = sandbox.column("out/water", name);
        series[series.len() - 800..].iter().sum::<f64>() / 800.0
    });
    println!("density {density}, temperature {temperature}");
    assert!((density - 1.0).abs() < 0.01 && (temperature - 298.0).abs() < 2.0);
}
