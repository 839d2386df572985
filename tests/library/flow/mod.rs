//! Compressible flow.

mod bodies;
mod ducts;
mod echoes;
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
mod walls;

use crate::common::{Run, Sandbox, devices};
use slabwise::ndarray::ArrayD;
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

/// A run of the solver that has ended well.
struct Job(Sandbox);

impl Job {
    /// The `case` may leave out its physics.
    fn run(case: &str, arguments: &str) -> Self {
        let sandbox = Sandbox::new();
        sandbox.write("case.toml", case);
        let arguments = format!("case.toml --set physics=flow --output out --devices {} {arguments}", devices(1));
        sandbox.solver(&arguments).succeeds();
        Self(sandbox)
    }

    /// Of the series.
    fn column(&self, name: &str) -> Vec<f64> {
        self.0.column("out", name)
    }

    fn last(&self, column: &str) -> f64 {
        *self.column(column).last().unwrap()
    }

    fn largest(&self, column: &str) -> f64 {
        self.column(column).into_iter().max_by(f64::total_cmp).unwrap()
    }

    /// Of the last snapshot.
    fn field(&self, name: &str) -> ArrayD<f64> {
        files::last(&self.0.path("out/snapshots"), name)
    }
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
