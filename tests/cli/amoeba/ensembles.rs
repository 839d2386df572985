//! What dynamics conserves, and the state that water settles in.

use super::{ALONE, BOX, largest_difference, sandbox, solver};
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
        volume_move = 300"#;
    sandbox.write("water.toml", case);
    sandbox.solver("water.toml --devices 0").succeeds();
    let [density, temperature] = ["density", "temperature"].map(|name| {
        let series = sandbox.column("out/water", name);
        series[series.len() - 800..].iter().sum::<f64>() / 800.0
    });
    println!("density {density}, temperature {temperature}");
    assert!((density - 1.0).abs() < 0.01 && (temperature - 298.0).abs() < 2.0);
}
