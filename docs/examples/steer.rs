//! Steers a simulation from Rust: adds a jet to a shear flow, and raises the viscosity half way.
//!
//!     cargo run --release --example steer
//!     mpirun -n 2 target/release/examples/steer

use slabwise::ndarray::Array3;
use slabwise::{Case, Communicator, Options, Result, Simulation};

const CASE: &str = r#"
    physics = "mhd"
    grid = { points = [32, 32, 32], size = "2 * pi" }
    initial = { ux = "0.1 * sin(z)", az = "0.05 * cos(x)" }
    mhd = { viscosity = 0.02, resistivity = 0.02 }
    time = { cfl = 0.4, steps = 100 }
"#;

fn main() -> Result<()> {
    let ranks = Communicator::world()?;
    let mut simulation = Simulation::new(&Case::from_toml(CASE)?, &ranks, &Options::default())?;

    // Indices are global, and arrays have the shape (nz, ny, nx), whichever ranks hold the box.
    let jet = Array3::from_shape_fn((16, 16, 16), |(k, j, i)| {
        let squared_distance: f64 = [i, j, k].iter().map(|&index| (index as f64 - 8.0).powi(2)).sum();
        0.3 * (-squared_distance / 8.0).exp()
    });
    simulation.write_field("uy", 8..24, 8..24, 8..24, jet.view())?;

    for viscosity in ["0.02", "0.02", "0.2", "0.2"] {
        simulation.set_parameter("mhd.viscosity", viscosity)?;
        simulation.step(25)?;
        // Every rank takes part in a reduction or a read, even if only one prints.
        let (speed, field) = (simulation.reduce("u")?, simulation.reduce("b")?);
        let centre = simulation.read_field("uy", 16..17, 16..17, 16..17)?[[0, 0, 0]];
        if ranks.rank() == 0 {
            let (step, time) = (simulation.steps(), simulation.time());
            println!("step {step:3}  t {time:.2}  u_rms {:.4}  b_max {:.4}  uy {centre:+.4}", speed.rms, field.max);
        }
    }
    Ok(())
}
