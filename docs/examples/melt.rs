//! Melts a Lennard-Jones crystal from Rust, and then cools the liquid by scaling its velocities.
//!
//!     cargo run --release --example melt
//!     mpirun -n 2 target/release/examples/melt

use slabwise::{Case, Communicator, Options, ParticleSimulation, Result};

fn main() -> Result<()> {
    let ranks = Communicator::world()?;
    let mut case = Case::builtin("lj-melt")?;
    case.set("constants.cells", "6")?;
    let mut atoms = ParticleSimulation::new(&case, &ranks, &Options::default())?;
    let lattice = atoms.positions()?;

    for target in [None, None, Some(1.0), Some(1.0), Some(0.5), Some(0.5)] {
        if let Some(temperature) = target {
            let velocities = atoms.velocities()? * f64::sqrt(temperature / atoms.thermo("temp")?);
            atoms.set_velocities(velocities.view())?;
        }
        atoms.step(200)?;
        // Every rank takes part in a measurement, even if only one prints.
        let (temperature, energy) = (atoms.thermo("temp")?, atoms.thermo("etotal")?);
        let displacement = (atoms.positions()? - &lattice).pow2().sum() / atoms.atom_count() as f64;
        if ranks.rank() == 0 {
            let step = atoms.steps();
            println!("step {step:4}  T {temperature:.3}  E {energy:.4}  mean squared displacement {displacement:.3}");
        }
    }
    Ok(())
}
