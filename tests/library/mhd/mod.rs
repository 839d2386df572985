//! MHD beyond the periodic box: walls, optional terms, the shearing box and spectra.

mod astaroth;
mod damage;
mod drift;
mod failures;
mod layouts;
mod mistakes;
mod outputs;
mod reference;
mod shear;
mod shocks;
mod starts;
mod terms;
mod walls;
mod waves;

use slabwise::{Case, Simulation};

fn case(keys: &str) -> slabwise::Result<Case> {
    Case::from_toml(&format!("physics = 'mhd'\ntime.steps = 1\n{keys}"))
}

fn start(keys: &str) -> Simulation {
    crate::support::start(&case(keys).unwrap_or_else(|error| panic!("{error}")))
}

/// Steps until the time has passed `end`.
fn run_until(simulation: &mut Simulation, end: f64) {
    while simulation.time() < end * (1.0 - 1e-12) {
        simulation.step(1).unwrap();
    }
}

/// The largest distance of a field from a function of its index.
fn largest_error(simulation: &Simulation, field: &str, exact: impl Fn([f64; 3]) -> f64) -> f64 {
    let values = crate::support::whole(simulation, field);
    let errors = values.indexed_iter().map(|((k, j, i), value)| (value - exact([i, j, k].map(|n| n as f64))).abs());
    errors.max_by(f64::total_cmp).unwrap()
}

/// The rate at which a field grows from now until the time `end`.
fn growth_rate(simulation: &mut Simulation, field: &str, end: f64) -> f64 {
    let (time, size) = (simulation.time(), simulation.reduce(field).unwrap().rms);
    run_until(simulation, end);
    (simulation.reduce(field).unwrap().rms / size).ln() / (simulation.time() - time)
}

#[track_caller]
fn assert_near(what: &str, found: f64, exact: f64, tolerance: f64) {
    let error = (found / exact - 1.0).abs();
    println!("{what}: {found:.6} for {exact:.6}, off by {error:.1e}");
    assert!(error < tolerance, "{what}");
}

/// A list for the three axes, with one value along `axis` and another along the rest.
fn along(axis: usize, own: impl ToString, rest: impl ToString) -> String {
    format!("[{}]", [0, 1, 2].map(|other| if other == axis { own.to_string() } else { rest.to_string() }).join(", "))
}

const AXES: [&str; 3] = ["x", "y", "z"];
