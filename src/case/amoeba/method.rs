//! How the atoms move: what the case says, or else the key file, or else a default.

use super::keys::{Amoeba, Barostat, Integrator, Thermostat};
use crate::case::document::refusal;
use crate::case::tinker::{Control, Given};
use crate::error::{Error, Result};
use crate::math::formula::number::{Count, Positive, Whole};
use crate::particles::{self, Bussi, Fix, Group, Langevin, MonteCarlo, NoseHoover, Ramp, Verlet};
use serde::{Deserialize, Serialize};

/// In femtoseconds.
pub const PICOSECOND: f64 = 1e3;
const USUAL_INNER_STEP: f64 = 0.5;
/// The thermostats of a Nose-Hoover chain.
const CHAIN: usize = 3;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Method {
    pub dt: f64,
    pub inner_steps: u64,
    heat: Option<Heat>,
    piston: Option<Piston>,
    pub(super) seed: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
struct Heat {
    kind: Thermostat,
    temperature: f64,
    tau: f64,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
enum Piston {
    MonteCarlo { pressure: f64, every: u64, largest_change: f64 },
    NoseHoover { pressure: f64, tau: f64 },
}

/// Fills in the `keys` that a case has left open.
pub struct Choice<'a> {
    pub keys: &'a mut Amoeba,
    pub control: &'a Control,
    /// Gains a line for each method that stands in for another.
    pub notes: &'a mut Vec<String>,
}

fn word(given: &Option<Given<String>>) -> Option<&str> {
    given.as_ref().map(|given| given.value.as_str())
}

fn lacking(keyword: &str, Given { value, place }: &Given<String>, known: &str) -> Error {
    Error::input(format!("`{keyword} {value:.40}` is not supported; there are {known}")).at(place)
}

impl Choice<'_> {
    pub fn method(mut self, dt: f64) -> Result<Method> {
        let (inner_steps, barostat) = (self.inner_steps(dt)?, self.barostat()?);
        let heat = self.heat(barostat)?;
        let (keys, control) = (self.keys, self.control);
        let piston = barostat.zip(keys.pressure).map(|(kind, pressure)| match kind {
            Barostat::MonteCarlo => Piston::MonteCarlo {
                pressure: pressure.0,
                every: keys.volume_trial.get_or_insert(Count(control.volume_trial.unwrap_or(25).max(1))).0,
                largest_change: keys.volume_move.get_or_insert(Positive(control.volume_move.unwrap_or(100.0))).0,
            },
            Barostat::NoseHoover => Piston::NoseHoover {
                pressure: pressure.0,
                tau: keys.tau_pressure.get_or_insert(Positive(PICOSECOND * control.tau_pressure.unwrap_or(2.0))).0,
            },
        });
        if let Some(given) = control.volume_scale.as_ref().filter(|own| own.value == "atomic")
            && barostat == Some(Barostat::MonteCarlo)
        {
            self.notes
                .push(format!("{}: trials of the volume move bonded atoms together, not each alone", given.place));
        }
        if control.remove_inertia.is_some_and(|steps| steps > 0) {
            self.notes.push("remove-inertia: the overall motion is removed only from new velocities".into());
        }
        let seed = keys.seed.get_or_insert(Whole(control.random_seed.unwrap_or(1) % (1 << 53))).0;
        Ok(Method { dt, inner_steps, heat, piston, seed })
    }

    fn stand_in(&mut self, ours: &str, keyword: &str, Given { value, place }: &Given<String>) {
        self.notes.push(format!("{place}: {ours} stands in for `{keyword} {value}`"));
    }

    fn integrator(&mut self) -> Result<Integrator> {
        let Some(given) = &self.control.integrator else {
            if self.keys.xyz.is_some() && self.keys.inner_steps.is_none() {
                self.notes.push("velocity Verlet stands in for Beeman, the default integrator of Tinker".into());
            }
            return Ok(Integrator::Verlet);
        };
        let (integrator, ours) = match given.value.as_str() {
            "verlet" | "nose-hoover" => (Integrator::Verlet, None),
            "respa" | "vrespa" => (Integrator::Respa, None),
            "beeman" | "bussi" | "stochastic" | "baoab" | "obabo" => (Integrator::Verlet, Some("velocity Verlet")),
            "brespa" | "srespa" => (Integrator::Respa, Some("RESPA with velocity Verlet")),
            _ => return Err(lacking("integrator", given, "verlet, beeman, respa, stochastic, baoab and nose-hoover")),
        };
        let friction =
            if self.is_stochastic() && self.keys.temperature.is_some() { " with Langevin forces" } else { "" };
        ours.into_iter().for_each(|ours| self.stand_in(&format!("{ours}{friction}"), "integrator", given));
        Ok(integrator)
    }

    fn is_stochastic(&self) -> bool {
        matches!(word(&self.control.integrator), Some("stochastic" | "baoab" | "obabo" | "srespa"))
    }

    fn inner_steps(&mut self, dt: f64) -> Result<u64> {
        let is_split = self.keys.inner_steps.is_some_and(|steps| steps.0 > 1);
        let given = self.keys.integrator.or(is_split.then_some(Integrator::Respa));
        let integrator = given.map_or_else(|| self.integrator(), Ok)?;
        self.keys.integrator = Some(integrator);
        if integrator == Integrator::Verlet {
            return if is_split {
                Err(refusal("amoeba.inner_steps", "this is for integrator = \"respa\""))
            } else {
                Ok(1)
            };
        }
        // Some releases of Tinker take a count, and others a time.
        let steps = match self.control.respa_inner.as_ref().map_or(USUAL_INNER_STEP, |given| given.value) {
            count if count >= 2.0 && count.fract() == 0.0 => count,
            time => (dt / time * (1.0 - 1e-9)).ceil(),
        };
        const MOST: u64 = 1000;
        let key_line = self.control.respa_inner.as_ref().filter(|_| self.keys.inner_steps.is_none());
        let steps = self.keys.inner_steps.get_or_insert(Count(steps as u64)).0;
        if (1..=MOST).contains(&steps) {
            return Ok(steps);
        }
        let cause = format!("a step may have 1 to {MOST} inner ones, not {steps}");
        Err(match key_line {
            Some(given) => Error::input(cause).at(&given.place),
            None => refusal("amoeba.inner_steps", cause),
        })
    }

    fn barostat(&mut self) -> Result<Option<Barostat>> {
        let (control, has_heat) = (self.control, self.keys.temperature.is_some());
        if self.keys.pressure.is_none() {
            return self
                .keys
                .barostat
                .map_or(Ok(None), |_| Err(refusal("amoeba.barostat", "it needs amoeba.pressure")));
        }
        if let Some(Given { value, place }) = &control.pressure_shape {
            return Err(
                Error::input(format!("`{value}` pressure is not supported; the cell keeps its shape")).at(place)
            );
        }
        let (usual, ours) =
            if has_heat { (Barostat::MonteCarlo, "Monte Carlo") } else { (Barostat::NoseHoover, "Nose-Hoover") };
        let kind = match (self.keys.barostat, &control.barostat) {
            (Some(Barostat::MonteCarlo), _) if !has_heat => {
                return Err(refusal("amoeba.barostat", "Monte Carlo needs amoeba.temperature"));
            }
            (Some(kind), _) => kind,
            _ if word(&control.integrator) == Some("nose-hoover") => Barostat::NoseHoover,
            (None, Some(given)) => match given.value.as_str() {
                "nose-hoover" => Barostat::NoseHoover,
                "montecarlo" if has_heat => Barostat::MonteCarlo,
                "montecarlo" | "berendsen" | "bussi" | "langevin" => {
                    self.stand_in(ours, "barostat", given);
                    usual
                }
                _ => return Err(lacking("barostat", given, "montecarlo, nose-hoover, berendsen and bussi")),
            },
            (None, None) => {
                let note = format!("{ours} stands in for the default barostat of Tinker");
                self.notes.extend(self.keys.xyz.as_ref().map(|_| note));
                usual
            }
        };
        Ok(Some(*self.keys.barostat.insert(kind)))
    }

    fn heat(&mut self, barostat: Option<Barostat>) -> Result<Option<Heat>> {
        const KEY: &str = "amoeba.thermostat";
        let Some(Positive(temperature)) = self.keys.temperature else {
            return self.keys.thermostat.map_or(Ok(None), |_| Err(refusal(KEY, "it needs amoeba.temperature")));
        };
        let (control, is_chained) = (self.control, barostat == Some(Barostat::NoseHoover));
        let (usual, ours) =
            if is_chained { (Thermostat::NoseHoover, "Nose-Hoover") } else { (Thermostat::Bussi, "Bussi") };
        let kind = match (self.keys.thermostat, &control.thermostat) {
            (Some(Thermostat::Bussi), _) if is_chained => {
                return Err(refusal(KEY, "the barostat nose-hoover needs nose-hoover or langevin here"));
            }
            (Some(kind), _) => kind,
            _ if self.is_stochastic() => Thermostat::Langevin,
            _ if word(&control.integrator) == Some("nose-hoover") => Thermostat::NoseHoover,
            (None, Some(given)) => match given.value.as_str() {
                "nose-hoover" => Thermostat::NoseHoover,
                "langevin" => Thermostat::Langevin,
                "bussi" if !is_chained => Thermostat::Bussi,
                "bussi" | "berendsen" | "andersen" => {
                    self.stand_in(ours, "thermostat", given);
                    usual
                }
                _ => return Err(lacking("thermostat", given, "bussi, nose-hoover, berendsen and andersen")),
            },
            (None, None) => usual,
        };
        let tau = match kind {
            Thermostat::Langevin => 1.0 / control.friction.unwrap_or(1.0).max(1e-9),
            _ => control.tau_temperature.unwrap_or(0.2),
        };
        self.keys.thermostat = Some(kind);
        Ok(Some(Heat { kind, temperature, tau: self.keys.tau_temperature.get_or_insert(Positive(PICOSECOND * tau)).0 }))
    }
}

impl Method {
    /// Velocity Verlet at constant energy.
    pub fn plain(dt: f64) -> Self {
        Self { dt, inner_steps: 1, heat: None, piston: None, seed: 1 }
    }

    /// The degrees of freedom that hold no heat, of a system that keeps so many `momenta` at zero by itself.
    pub(super) fn constraints(&self, momenta: u64) -> u64 {
        match self.heat.map(|heat| heat.kind) {
            Some(Thermostat::Langevin) => 0,
            Some(Thermostat::NoseHoover) => 3,
            _ => momenta,
        }
    }

    /// Whether the energy of the atoms and of the fixes is constant.
    pub fn conserves(&self) -> bool {
        self.heat.is_none_or(|heat| heat.kind != Thermostat::Langevin) && self.monte_carlo().is_none()
    }

    pub fn monte_carlo(&self) -> Option<MonteCarlo> {
        let Piston::MonteCarlo { pressure, every, largest_change } = self.piston? else { return None };
        Some(MonteCarlo { pressure, temperature: self.heat?.temperature, every, largest_change, seed: self.seed })
    }

    pub fn fixes(&self, constraints: u64) -> Vec<Box<dyn Fix>> {
        let (group, seed, steady) =
            (Group::ALL, self.seed, |value, damping| Ramp { start: value, stop: value, damping });
        let of_kind = |kind| self.heat.filter(|heat| heat.kind == kind).map(|heat| steady(heat.temperature, heat.tau));
        let chain = of_kind(Thermostat::NoseHoover).map(|target| particles::Bath { target, length: CHAIN, drag: 0.0 });
        let piston = self.piston.and_then(|piston| match piston {
            Piston::NoseHoover { pressure, tau } => {
                Some(particles::Bath { target: steady(pressure, tau), length: chain.map_or(0, |_| CHAIN), drag: 0.0 })
            }
            Piston::MonteCarlo { .. } => None,
        });
        let mover: Box<dyn Fix> = match of_kind(Thermostat::Bussi) {
            Some(target) => Box::new(Bussi::new(target, constraints as f64, seed)),
            None if chain.or(piston).is_some() => Box::new(NoseHoover::new(group, chain, piston)),
            None => Box::new(Verlet { group }),
        };
        let friction =
            of_kind(Thermostat::Langevin).map(|temperature| Box::new(Langevin { group, temperature, seed }) as _);
        [mover].into_iter().chain(friction).collect()
    }
}

impl std::fmt::Display for Method {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self.inner_steps {
            1 => write!(out, "velocity Verlet with steps of {} fs", self.dt)?,
            inner => write!(out, "RESPA with steps of {} fs, and {inner} inner ones for the bonded terms", self.dt)?,
        }
        if let Some(Heat { kind, temperature, tau }) = self.heat {
            let name = ["Bussi", "Langevin", "Nose-Hoover"][kind as usize];
            write!(out, "; {name} thermostat at {temperature} K, tau {} fs", tau as f32)?;
        }
        match self.piston {
            Some(Piston::MonteCarlo { pressure, every, .. }) => {
                write!(out, "; Monte Carlo barostat at {pressure} atm, every {every} steps")
            }
            Some(Piston::NoseHoover { pressure, tau }) => {
                write!(out, "; Nose-Hoover barostat at {pressure} atm, tau {} fs", tau as f32)
            }
            None => Ok(()),
        }
    }
}
