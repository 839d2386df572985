//! Spectra, plane averages and their report.

use super::layouts::sandbox;
use crate::common::{Run, Sandbox, devices};
use std::f64::consts::{PI, TAU};

const SPECTRA: [&str; 4] = ["kinetic_energy", "magnetic_energy", "kinetic_helicity", "magnetic_helicity"];

fn run(sandbox: &Sandbox, arguments: &str) {
    sandbox.solver(&format!("{arguments} --output out --overwrite --threads 1 --devices {}", devices(2))).succeeds();
}

#[test]
fn spectra_sum_to_the_integrals_of_the_series() {
    let sandbox = sandbox();
    for case in [
        "everything.toml",
        "stirred.toml --set grid.points=[12,10,14] --set grid.size=[3,7,5] --set mhd.mu0=2 \
         --set initial.ax=0.1*noise() --set initial.ay=0.1*noise() --set initial.az=0.1*noise()",
        "stirred.toml --set grid.points=[15,21]",
        "stirred.toml --set grid.points=[50]",
        "helical-dynamo --set constants.n=12",
    ] {
        run(&sandbox, &format!("{case} --set time.steps=3 --set output.spectra=true"));
        let last = |name: &str| sandbox.column("out", name).pop().unwrap();
        let errors = SPECTRA.map(|name| {
            let spectrum = sandbox.column_of("out/spectra.csv", name);
            (spectrum.iter().sum::<f64>() - last(name)).abs() / spectrum.iter().map(|own| own.abs()).sum::<f64>()
        });
        println!("{case}: {errors:?}");
        assert!(errors.iter().all(|&error| error < 1e-12), "{case}");
    }
}

#[test]
fn each_wave_lands_in_its_shell_with_its_helicity() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "waves.toml",
        "physics = 'mhd'\ngrid = { points = [24, 20, 48], size = ['pi', '2 * pi', '2 * pi'] }\ntime.steps = 0
         output = { spectra = true, snapshots = false }\nmhd = { entropy = false, scalar = true }
         [initial]\nux = 'sin(6 * z) + 0.5'\nuy = 'cos(6 * z)'\nay = 'cos(2 * x)'\naz = 'sin(2 * x)'
         cc = 'sin(4 * x - 4 * y + 6 * z)'",
    );
    let volume = PI * TAU * TAU;
    let check = |name: &str, expected: &[(usize, f64)]| {
        for (shell, found) in sandbox.column_of("out/spectra.csv", name).into_iter().enumerate() {
            let exact = expected.iter().find(|own| own.0 == shell).map_or(0.0, |own| own.1);
            assert!((found / volume - exact).abs() <= 2e-3 * exact.abs() + 1e-13, "{name}[{shell}]: {found}");
        }
    };
    run(&sandbox, "waves.toml");
    assert_eq!(sandbox.column_of("out/spectra.csv", "k")[..3], [0.0, 2.0, 4.0]);
    check("kinetic_energy", &[(0, 0.125), (3, 0.5)]);
    check("kinetic_helicity", &[(3, 6.0)]);
    check("magnetic_energy", &[(1, 2.0)]);
    check("magnetic_helicity", &[(1, -2.0)]);
    check("scalar_power", &[(4, 0.5)]);
    run(&sandbox, "waves.toml --set output.spectra.axes=['y','z']");
    check("magnetic_energy", &[(0, 2.0)]);
    check("scalar_power", &[(7, 0.5)]);
}

/// Shear turns `k = (1, 2)` into `(3.4, 2)` and `(-3, 1)` into `(-1.8, 1)`.
#[test]
fn a_shearing_wave_stays_within_one_shell() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "shear.toml",
        "physics = 'mhd'\ngrid = { points = [48, 32], origin = '-pi' }\ntime = { dt = 0.01, end = 0.8 }
         output = { spectra = true, snapshots = false }\ninitial.cc = 'cos(x + 2 * y) + 2 * sin(y - 3 * x)'
         mhd = { entropy = false, magnetic = false, scalar = true, shear = -1.5 }",
    );
    for (axes, [first, second]) in [("['x','y']", [4, 2]), ("['x']", [3, 2]), ("['y']", [2, 1])] {
        run(&sandbox, &format!("shear.toml --set output.spectra.axes={axes}"));
        for (shell, found) in sandbox.column_of("out/spectra.csv", "scalar_power").into_iter().enumerate() {
            let exact = [(first, 0.5), (second, 2.0)].iter().find(|own| own.0 == shell).map_or(0.0, |own| own.1);
            assert!((found / (TAU * TAU) - exact).abs() < 1e-3 * exact + 1e-8, "{axes}: {found} in shell {shell}");
        }
    }
}

#[test]
fn plane_averages_take_any_formula_of_the_fields() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "means.toml",
        "physics = 'mhd'\ngrid.points = [9, 8, 12]\nboundary.x = 'wall'\ntime.steps = 0
         initial = { lnrho = 'ln(2)', uy = 'sin(y) * z', uz = 'sin(y) * x' }\nmhd.derived.stress = 'rho * uy * uz'
         output.streams.means = { fields = ['stress'], average = ['x', 'y'] }",
    );
    run(&sandbox, "means.toml");
    let file = hdf5_metno::File::open(sandbox.path("out/streams/means/step-000000000.h5")).unwrap();
    let means = file.dataset("stress").unwrap().read_raw::<f64>().unwrap();
    assert_eq!(means.len(), 12);
    (0..12).for_each(|k| assert!((means[k] - PI * k as f64 * TAU / 12.0).abs() < 1e-13, "{means:?}"));
}

#[test]
fn the_report_plots_spectra_and_keeps_their_names_as_text() {
    let sandbox = sandbox();
    run(&sandbox, "everything.toml --set time.steps=2 --set output.spectra.steps=1");
    let table = sandbox.read("out/spectra.csv");
    sandbox.write("out/spectra.csv", &(table.replace("scalar_power", "<b>'") + "3,0.1,0"));
    sandbox.solver("report out").succeeds();
    let page = sandbox.read("out/report.html");
    assert!(SPECTRA.iter().chain(&["spectra"]).all(|name| page.contains(&format!("download=\"{name}.svg\""))));
    assert!(page.contains("&lt;b&gt;") && !page.contains("<b>") && !page.contains("class=\"warning\""));
}

#[test]
fn a_resolved_case_repeats_the_run() {
    let sandbox = sandbox();
    run(&sandbox, "everything.toml --set time.steps=2");
    sandbox.write("again.toml", &sandbox.read("out/case.toml"));
    let tables = || ["out/series.csv", "out/spectra.csv"].map(|name| sandbox.read(name));
    let first = tables();
    run(&sandbox, "again.toml");
    assert_eq!(tables(), first);
}
