//! Stochastic cell rescaling (Bernetti and Bussi, J. Chem. Phys. 153, 114107, 2020): Berendsen's barostat, with the
//! noise that gives the volume the fluctuations of the isothermal-isobaric ensemble,
//!
//! ```text
//! d ln V = m (P - P0) dt + sqrt(2 m kT / V) dW,
//! ```
//!
//! where the mobility m is the compressibility over the coupling time. Atoms move with their leaders, as in a Monte Carlo
//! trial, so P is the pressure of the N leaders, N kT / V - dU/dV. It is free of the vibrations of bonds to hydrogen, and
//! therefore one move can stand for many steps.

use super::monte_carlo::Trials;
use crate::error::Result;
use crate::math::random::Key;
use crate::math::{Real, Vector};
use crate::particles::Dynamics;
use crate::particles::forces::context::ForceContext;
use crate::particles::forces::gathered;
use crate::particles::pass::{Loop, Over, Pass};
use crate::particles::program::{Program, Target, Value};
use crate::particles::system::Compiled;

#[derive(Clone, Copy)]
pub struct CellRescaling {
    /// Per unit of pressure and of time.
    mobility: f64,
    /// Sums (leader - atom) . force, by which the virial of the leaders exceeds that of the atoms.
    virial_excess: Compiled,
}

impl Dynamics {
    /// Makes its moves of the volume those of stochastic cell rescaling, in place of Monte Carlo trials.
    pub fn rescale_cell(&mut self, mobility: f64) -> Result<()> {
        self.together(|Self { system, forces, trials, .. }| {
            let trials = trials.as_mut().expect("its settings have moves of the volume");
            let offset_sum = forces.first_free_sum();
            let program = Program::record(|sketch| {
                (0..3).for_each(|axis| sketch.add(offset_sum + axis, sketch.offset(0)[axis], Value::of(1.0)));
            });
            let to_leader = Loop { over: Over::Terms(trials.leaders.family), program };
            let loops = forces.loops.iter().map(|(_, each)| each).chain([&to_leader]);
            let virial_excess = system.compile(Pass::new(loops, |sketch| {
                sketch.put(Target::Sum(0), Vector(gathered(sketch, offset_sum)).dot(forces.gathered(sketch, 1)));
            }))?;
            trials.rescaling = Some(CellRescaling { mobility, virial_excess });
            Ok(())
        })
    }
}

impl CellRescaling {
    /// That of one move, by Euler's method.
    pub(super) fn volume_change(self, dynamics: &mut Dynamics, trials: &Trials, noise: Key) -> Result<f64> {
        let (units, volume, wanted) = (dynamics.settings.units, dynamics.cell().volume(), trials.wanted);
        let of_atoms: f64 = dynamics.tally()?.virial[..3].iter().sum();
        let virial = of_atoms + dynamics.system.totals(self.virial_excess)?[0];
        let thermal = units.boltzmann * wanted.temperature;
        // (P - P0) V, and the change of ln V for each unit of that energy.
        let excess = trials.leaders.count as f64 * thermal + virial / 3.0 - wanted.pressure * volume / units.pressure;
        let compliance = self.mobility * wanted.every as f64 * dynamics.settings.dt * units.pressure / volume;
        // The bonds between leaders vibrate faster than the moves follow each other. Their share of P is therefore a
        // noise too, of variance kT times their stiffness, and the drawn noise is smaller by as much.
        let variance = thermal * compliance * (2.0 - compliance * trials.leaders.stiffness).max(0.0);
        Ok(volume * (compliance * excess + variance.sqrt() * noise.normal()).exp_m1())
    }
}
