//! How the atoms move: the integrator, the thermostat and the barostat.

use super::keys::Thermostat;
use crate::particles::{Bussi, Fix, Group, Langevin, NoseHoover, NoseHooverBath, Ramp, Verlet, VolumeMoveSettings};
use serde::{Deserialize, Serialize};

/// One picosecond, in femtoseconds.
pub const PICOSECOND: f64 = 1e3;
/// The length of a Nose-Hoover chain.
const CHAIN: usize = 3;

/// The method of the dynamics, with times in femtoseconds. Checkpoints store it under these names.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct DynamicsMethod {
    pub dt: f64,
    /// The steps of the bonded terms within each step, which is 1 without RESPA.
    pub inner_steps: u64,
    pub(super) heat: Option<HeatBath>,
    pub(super) piston: Option<PressureBath>,
    /// The steps between removals of the total momentum, or 0 for none.
    #[serde(default)]
    pub(super) remove_inertia: u64,
    pub(super) seed: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct HeatBath {
    pub kind: Thermostat,
    pub temperature: f64,
    pub tau: f64,
}

/// A barostat. `Bussi` is stochastic cell rescaling. It and `MonteCarlo` act once in `every` steps.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) enum PressureBath {
    Bussi { pressure: f64, tau: f64, compressibility: f64, every: u64 },
    MonteCarlo { pressure: f64, every: u64, largest_change: f64 },
    NoseHoover { pressure: f64, tau: f64 },
}

impl DynamicsMethod {
    /// Velocity Verlet at constant energy.
    pub fn plain(dt: f64) -> Self {
        Self { dt, inner_steps: 1, heat: None, piston: None, remove_inertia: 0, seed: 1 }
    }

    pub fn is_microcanonical(&self) -> bool {
        self.heat.is_none() && self.piston.is_none()
    }

    /// Whether the method has a conserved quantity: the energy plus that of the thermostat and the barostat.
    pub fn conserves(&self) -> bool {
        self.heat.is_none_or(|heat| heat.kind != Thermostat::Langevin)
    }

    /// The moves of the volume between steps. They are Monte Carlo trials unless there is a [`Self::volume_mobility`].
    pub fn volume_moves(&self) -> Option<VolumeMoveSettings> {
        let (pressure, every, largest_change) = match self.piston? {
            PressureBath::MonteCarlo { pressure, every, largest_change } => (pressure, every, largest_change),
            PressureBath::Bussi { pressure, every, .. } => (pressure, every, f64::INFINITY),
            PressureBath::NoseHoover { .. } => return None,
        };
        let (temperature, seed) = (self.heat?.temperature, self.seed);
        Some(VolumeMoveSettings { pressure, temperature, every, largest_change, seed })
    }

    /// The rate d ln V / dt of stochastic cell rescaling, for each atmosphere of excess pressure.
    pub fn volume_mobility(&self) -> Option<f64> {
        let PressureBath::Bussi { tau, compressibility, .. } = self.piston? else { return None };
        Some(compressibility / tau)
    }

    /// The engine's fixes for this method. The temperature leaves out `constraints` degrees of freedom.
    pub fn fixes(&self, constraints: u64) -> Vec<Box<dyn Fix>> {
        let (group, seed) = (Group::ALL, self.seed);
        let steady = |value, damping| Ramp { start: value, stop: value, damping };
        let of_kind = |kind| self.heat.filter(|heat| heat.kind == kind).map(|heat| steady(heat.temperature, heat.tau));
        let bath = |target, length| NoseHooverBath { target, length, drag: 0.0 };
        let chain = of_kind(Thermostat::NoseHoover).map(|target| bath(target, CHAIN));
        let piston = self.piston.and_then(|piston| match piston {
            PressureBath::NoseHoover { pressure, tau } => Some(bath(steady(pressure, tau), chain.map_or(0, |_| CHAIN))),
            PressureBath::MonteCarlo { .. } | PressureBath::Bussi { .. } => None,
        });
        let integrator: Box<dyn Fix> = match of_kind(Thermostat::Bussi) {
            Some(target) => Box::new(Bussi::new(target, constraints as f64, seed)),
            None if chain.or(piston).is_some() => Box::new(NoseHoover::new(group, chain, piston)),
            None => Box::new(Verlet { group }),
        };
        let friction = of_kind(Thermostat::Langevin)
            .map(|temperature| Box::new(Langevin { group, temperature, seed, step_offset: 0 }) as _);
        [integrator].into_iter().chain(friction).collect()
    }
}

impl std::fmt::Display for DynamicsMethod {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self.inner_steps {
            1 => write!(out, "velocity Verlet with steps of {} fs", self.dt)?,
            inner => write!(out, "RESPA with steps of {} fs, and {inner} inner ones for the bonded terms", self.dt)?,
        }
        if let Some(HeatBath { kind, temperature, tau }) = self.heat {
            let name = ["Bussi", "Langevin", "Nose-Hoover"][kind as usize];
            write!(out, "; {name} thermostat at {temperature} K, tau {} fs", tau as f32)?;
        }
        match self.piston {
            Some(PressureBath::Bussi { pressure, tau, compressibility, every }) => {
                write!(out, "; Bussi barostat at {pressure} atm, tau {} fs, ", tau as f32)?;
                write!(out, "compressibility {compressibility:e} per atm, every {every} steps")
            }
            Some(PressureBath::MonteCarlo { pressure, every, .. }) => {
                write!(out, "; Monte Carlo barostat at {pressure} atm, every {every} steps")
            }
            Some(PressureBath::NoseHoover { pressure, tau }) => {
                write!(out, "; Nose-Hoover barostat at {pressure} atm, tau {} fs", tau as f32)
            }
            None => Ok(()),
        }
    }
}
