//! Stochastic cell rescaling (Bernetti and Bussi, J. Chem. Phys. 153, 114107, 2020): Berendsen's barostat, with the
//! noise that gives the volume the fluctuations of the isothermal-isobaric ensemble,
//!
//! ```text
//! d ln V = m (P - P0) dt + sqrt(2 m kT / V) dW,
//! ```
//!
//! where the mobility m is the compressibility over the coupling time. Atoms move with their anchors, as in a Monte Carlo
//! trial, so P is the pressure of the N anchors, N kT / V - dU/dV. That pressure is free of the vibrations of bonds to
//! hydrogen, and therefore one move can stand for many steps.

use super::volume_moves::VolumeMoves;
use crate::error::Result;
use crate::math::random::RandomKey;
use crate::math::{Real, Vector};
use crate::particles::{Dynamics, ForceContext, Loop, Over, Pass, PassHandle, Target, Value, gathered};

#[derive(Clone, Copy)]
pub struct CellRescaling {
    /// The rate of change of ln V for a unit of pressure.
    mobility: f64,
    /// Sums (anchor - atom) . force, by which the virial of the anchors exceeds that of the atoms.
    virial_excess: PassHandle,
}

impl Dynamics {
    /// Makes stochastic cell rescaling choose the moves of the volume, in place of Monte Carlo trials.
    pub fn rescale_cell(&mut self, mobility: f64) -> Result<()> {
        self.collectively(|Self { system, forces, volume_moves, .. }| {
            let moves = volume_moves.as_mut().expect("the settings have moves of the volume");
            let offset = forces.first_free_sum();
            let to_anchor = Loop::new(Over::Terms(moves.anchors.family), &|kernel| {
                (0..3).for_each(|axis| kernel.add(offset + axis, kernel.offset(0)[axis], Value::of(1.0)));
            });
            let loops = forces.loops.iter().map(|(_, each)| each).chain([&to_anchor]);
            let virial_excess = system.compile(Pass::new(loops, |kernel| {
                kernel.put(Target::Sum(0), Vector(gathered(kernel, offset)).dot(forces.gathered(kernel, 1)));
            }))?;
            moves.rescaling = Some(CellRescaling { mobility, virial_excess });
            Ok(())
        })
    }
}

impl CellRescaling {
    /// The change of the volume in one move, by Euler's method.
    pub(super) fn volume_change(self, dynamics: &mut Dynamics, moves: &VolumeMoves, noise: RandomKey) -> Result<f64> {
        let (units, volume, target) = (dynamics.settings.units, dynamics.cell().volume(), moves.settings);
        let of_atoms: f64 = dynamics.energy_virial()?.virial[..3].iter().sum();
        let virial = of_atoms + dynamics.system.totals(self.virial_excess)?[0];
        let kt = units.boltzmann * target.temperature;
        // `excess` is the energy (P - P0) V, and `compliance` is the change of ln V for each unit of it.
        let excess = moves.anchors.count as f64 * kt + virial / 3.0 - target.pressure * volume / units.pressure;
        let compliance = self.mobility * target.every as f64 * dynamics.settings.dt * units.pressure / volume;
        // The bonds between anchors vibrate faster than the moves follow each other. Their share of P is therefore a
        // noise too, with a variance of kT times their stiffness, and the random term is made smaller by as much.
        let variance = kt * compliance * (2.0 - compliance * moves.anchors.stiffness).max(0.0);
        Ok(volume * (compliance * excess + variance.sqrt() * noise.normal()).exp_m1())
    }
}
