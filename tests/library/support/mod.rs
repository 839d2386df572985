//! What the tests of the library share.

pub mod riemann;

use slabwise::ndarray::Array3;
use slabwise::{Case, Communicator, Options, Simulation};

pub const FIELDS: [&str; 8] = ["lnrho", "ux", "uy", "uz", "ax", "ay", "az", "ss"];

/// `SLABWISE_TEST_DEVICES`, or the CPU.
pub fn devices() -> String {
    std::env::var("SLABWISE_TEST_DEVICES").unwrap_or_else(|_| "cpu".into())
}

pub fn try_on(case: &Case, devices: &str) -> slabwise::Result<Simulation> {
    let mut options = Options::default();
    // The test harness already keeps every core busy.
    (options.devices, options.threads) = (devices.into(), Some(1));
    Simulation::new(case, &Communicator::single(), &options)
}

pub fn start(case: &Case) -> Simulation {
    try_on(case, &devices()).unwrap()
}

pub fn after(case: &Case, steps: u64) -> Simulation {
    let mut simulation = start(case);
    simulation.step(steps).unwrap();
    simulation
}

pub fn with(mut case: Case, settings: &[(&str, &str)]) -> Case {
    settings.iter().for_each(|(key, value)| case.set(key, value).unwrap());
    case
}

/// An MHD case of the given keys, for a test that counts its own steps.
pub fn mhd(settings: &[(&str, &str)]) -> Case {
    with(Case::from_toml("physics = 'mhd'\ngrid.points = [8]\ntime.steps = 1").unwrap(), settings)
}

pub fn whole(simulation: &Simulation, field: &str) -> Array3<f64> {
    simulation.read_field(field, .., .., ..).unwrap()
}

pub fn largest_difference(first: &Array3<f64>, second: &Array3<f64>) -> f64 {
    assert_eq!(first.dim(), second.dim());
    (first - second).iter().map(|difference| difference.abs()).max_by(f64::total_cmp).unwrap()
}

/// The largest difference in any of `fields`.
pub fn distance(first: &Simulation, second: &Simulation, fields: &[&str]) -> f64 {
    let of = |field: &&str| largest_difference(&whole(first, field), &whole(second, field));
    fields.iter().map(of).max_by(f64::total_cmp).unwrap()
}

#[track_caller]
pub fn assert_refused<T>(result: slabwise::Result<T>, phrases: &[&str]) {
    let Err(error) = result else { panic!("accepted, instead of an error with {phrases:?}") };
    assert_eq!(error.kind(), slabwise::ErrorKind::Input, "{error}");
    for phrase in phrases {
        assert!(error.to_string().contains(phrase), "`{phrase}` is not in: {error}");
    }
}
