//! Compressible flow.

mod faces;
mod files;
mod grids;
mod layouts;
mod means;
mod mistakes;
mod opencfd;
mod reference;
mod shocks;
mod smooth;

use slabwise::{Case, Simulation};

const SCHEMES: [&str; 8] = ["weno5", "weno7", "weno7-symbo", "upwind7", "omp6", "nnd2", "central", "hybrid"];
/// Those that differ from one of the above in a weight or a switch, with their orders.
const VARIATIONS: [(&str, f64); 3] = [("weno7-symbo-limited", 4.0), ("omp6-robust", 6.0), ("omp6-central", 8.0)];
const FIELDS: [&str; 5] = ["rho", "u", "v", "w", "T"];
/// A periodic grid that is curved along every axis.
const WAVY: &str =
    "grid.x = 'x + 0.2 * sin(y) * sin(z)'\ngrid.y = 'y + 0.2 * sin(z + x)'\ngrid.z = 'z + 0.2 * sin(x) * cos(y)'";

fn flow(keys: &str) -> Case {
    Case::from_toml(&format!("physics = 'flow'\n{keys}")).unwrap_or_else(|error| panic!("{error}"))
}

/// Steps until the time has passed `end`.
fn until(case: &Case, end: f64) -> Simulation {
    let mut simulation = crate::support::start(case);
    while simulation.time() < end * (1.0 - 1e-12) {
        simulation.step(1).unwrap();
    }
    simulation
}

/// The mean distance of a field from a function of its index.
fn mean_error(simulation: &Simulation, field: &str, exact: impl Fn([f64; 3]) -> f64) -> f64 {
    let values = crate::support::whole(simulation, field);
    let errors = values.indexed_iter().map(|((k, j, i), value)| (value - exact([i, j, k].map(|n| n as f64))).abs());
    errors.sum::<f64>() / values.len() as f64
}
