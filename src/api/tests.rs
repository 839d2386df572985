//! Runs the example of `docs/adding-a-physics.md`, which only the unit tests have in their table of physics.

use super::{Case, Options, Simulation};
use crate::comm::Communicator;

const CASE: &str = "physics = 'diffusion'\ndiffusion.diffusivity = 0.1\ngrid.points = [8, 8]\n\
                    initial.u = 'sin(x) * sin(y)'\ntime = { cfl = 0.02, steps = 1 }";

/// The relative error of a wave, which should decay as `exp(-2 D t)`, after the `overrides`.
fn error_of_decay(overrides: &[(&str, &str)]) -> f64 {
    let mut case = Case::from_toml(CASE).unwrap();
    overrides.iter().for_each(|(key, value)| case.set(key, value).unwrap());
    let options = Options { devices: "cpu".into(), threads: Some(1), ..Options::default() };
    let mut simulation = Simulation::new(&case, &Communicator::single(), &options).unwrap();
    while simulation.time() < 2.0 {
        simulation.step(1).unwrap();
    }
    (simulation.reduce("u").unwrap().rms / (0.5 * (-0.2 * simulation.time()).exp()) - 1.0).abs()
}

#[test]
fn the_manuals_diffusion_decays_as_it_should_to_sixth_order() {
    let [coarse, fine] = ["[8, 8]", "[16, 16]"].map(|points| error_of_decay(&[("grid.points", points)]));
    assert!(fine < 1e-5 && (5.7..6.2).contains(&(coarse / fine).log2()), "{coarse:e} {fine:e}");
    // Noise would blow up at a step beyond the limit of stability.
    let rough = [("grid.points", "[64, 64]"), ("time.cfl", "9"), ("initial.u", "sin(x) * sin(y) + 1e-9 * noise()")];
    assert!(error_of_decay(&rough) < 1e-6);
    assert_eq!(Case::from_toml(&format!("{CASE}\nboundary.x = 'wall'")).unwrap_err().key(), Some("boundary.x"));
}

#[test]
fn a_case_may_cross_threads_and_panics() {
    let case = Case::from_toml(CASE).unwrap();
    std::thread::scope(|scope| _ = scope.spawn(|| std::panic::catch_unwind(|| case.clone()).unwrap()));
}
