//! Running means, against those of all the snapshots.

use super::files::{farthest, last};
use crate::common::{Run, Sandbox, devices};
use crate::support::{start, whole};
use slabwise::Case;
use slabwise::ndarray::{Array3, Axis};

const CASE: &str =
    "physics = 'flow'\ngrid = { points = [12, 10, 9], y = 'y + 0.3 * sin(y)' }\ntime = { dt = 0.05, steps = 20 }
initial = { rho = '1 + 0.3 * noise()', u = '2 + 0.3 * noise()', v = '0.3 * noise()' }
flow.statistics = { start = 0.42, steps = 2, axes = ['x', 'z'] }";

#[test]
fn they_are_those_of_the_samples_over_time_and_axes_and_survive_a_restart() {
    let sandbox = Sandbox::new();
    sandbox.write("case.toml", CASE);
    let solver = |keys: &str| sandbox.solver(&format!("case.toml --devices {} {keys}", devices(2))).succeeds();
    solver("--output whole");
    // They are switched on by one resumed job, and carried on by the next.
    solver("--output parts --set time.steps=5 --set flow.statistics=false");
    solver("--output parts --resume --set time.steps=13");
    sandbox.mpirun(2, &format!("case.toml --output parts --resume --devices {}", devices(1))).succeeds();
    let frame =
        |folder: &str| std::fs::read(sandbox.path(folder).join("streams/statistics/step-000000020.h5")).unwrap();
    assert!(frame("whole") == frame("parts"));

    let mut simulation = start(&Case::from_toml(CASE).unwrap());
    simulation.step(8).unwrap();
    let mut sample = |_| simulation.step(2).map(|()| ["rho", "u", "v"].map(|name| whole(&simulation, name))).unwrap();
    let samples: Vec<_> = (0..6).map(&mut sample).collect();
    let mean = |of: &dyn Fn(&[Array3<f64>; 3]) -> Array3<f64>| {
        let sum = samples.iter().map(of).reduce(|sum, own| sum + own).unwrap();
        sum.mean_axis(Axis(2)).unwrap().mean_axis(Axis(0)).unwrap() / 6.0
    };
    let [density, u, v] = [0, 1, 2].map(|n| mean(&|own| own[n].clone()));
    let [favre_u, favre_v] = [1, 2].map(|n| mean(&|own| &own[0] * &own[n]) / &density);
    for (name, expected) in [
        ("averaged_time", &density * 0.0 + 0.6),
        ("reynolds_uv", mean(&|own| &own[1] * &own[2]) - &u * v),
        ("variance_rho", mean(&|own| &own[0] * &own[0]) - &density * &density),
        ("favre_uv", mean(&|own| &own[0] * &own[1] * &own[2]) / &density - &favre_u * favre_v),
        ("mean_u", u),
        ("favre_u", favre_u),
    ] {
        assert!(farthest(&last(&sandbox.path("whole/streams/statistics"), name), &expected) < 1e-13, "{name}");
    }
}
