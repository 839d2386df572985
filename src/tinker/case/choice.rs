//! Chooses the integrator, thermostat and barostat: from the case, or else the key file, or else Tinker's defaults.

use super::Inheritance;
use super::keys::{Amoeba, Barostat, Integrator, Thermostat};
use super::method::{DynamicsMethod, HeatBath, PICOSECOND, PressureBath};
use crate::error::{Cause, Error, Result};
use crate::input::document::refusal;
use crate::math::formula::number::{Count, Finite, Positive, Whole};
use crate::tinker::files::{KeyValue, RunControl};

/// The default inner step of RESPA, in femtoseconds.
const USUAL_INNER_STEP: f64 = 0.5;
/// Tinker's coupling times in picoseconds. The Nose-Hoover times are periods of oscillation, and longer.
const TAU_TEMPERATURE: f64 = 0.2;
const TAU_PRESSURE: f64 = 2.0;
const NOSE_HOOVER_TAU_TEMPERATURE: f64 = 1.0;
const NOSE_HOOVER_TAU_PRESSURE: f64 = 10.0;
/// The isothermal compressibility of water, per atmosphere.
const COMPRESSIBILITY: f64 = 4.6e-5;
/// Tinker's steps between trials of the volume, and between removals of the momentum.
const VOLUME_INTERVAL: u64 = 25;
const INERTIA_INTERVAL: u64 = 100;
/// The least number of times that the cell is rescaled while the volume of water relaxes.
const RESCALINGS_PER_RELAXATION: f64 = 40.0;

/// Chooses the method, and writes each choice into the `keys` that the case has left open.
pub struct MethodChooser<'a> {
    pub keys: &'a mut Amoeba,
    pub control: &'a RunControl,
    pub inheritance: Inheritance,
    pub atoms: usize,
    /// Gets a warning wherever one of Tinker's methods is replaced by one of ours.
    pub warnings: &'a mut Vec<String>,
}

fn word(given: &Option<KeyValue<String>>) -> Option<&str> {
    given.as_ref().map(|given| given.value.as_str())
}

fn unsupported(keyword: &str, KeyValue { value, place }: &KeyValue<String>, known: &str) -> Error {
    Error::new(Cause::Unsupported, format!("`{keyword} {value:.40}` is not supported; there are {known}"))
        .at_place(place)
}

impl MethodChooser<'_> {
    pub fn method(mut self, dt: f64) -> Result<DynamicsMethod> {
        let control = self.control;
        let is_nose_hoover = |given| [given, &control.integrator].map(word).contains(&Some("nose-hoover"));
        let asks_for_chain =
            self.keys.thermostat == Some(Thermostat::NoseHoover) || is_nose_hoover(&control.thermostat);
        let asks_for_piston = self.keys.barostat == Some(Barostat::NoseHoover) || is_nose_hoover(&control.barostat);
        let (inner_steps, barostat) = (self.inner_steps(dt)?, self.barostat()?);
        let heat = self.thermostat(barostat, asks_for_chain)?;
        let piston = barostat.zip(self.keys.pressure).map(|(kind, Finite(pressure))| match kind {
            Barostat::Bussi => self.rescaling(pressure, dt),
            Barostat::MonteCarlo => self.monte_carlo(pressure),
            Barostat::NoseHoover => PressureBath::NoseHoover { pressure, tau: self.tau_pressure(asks_for_piston) },
        });
        let usual_interval = (!self.inheritance.has_first_defaults).then_some(INERTIA_INTERVAL);
        self.keys.remove_inertia = self.keys.remove_inertia.or(control.remove_inertia.or(usual_interval).map(Whole));
        let remove_inertia = self.keys.remove_inertia.map_or(0, |steps| steps.0);
        Ok(DynamicsMethod { dt, inner_steps, heat, piston, remove_inertia, seed: self.inheritance.seed })
    }

    /// The barostat's coupling time in femtoseconds. Nose-Hoover has its longer default only if it was asked for by
    /// name; as a stand-in it takes the default of the barostat that it replaces.
    fn tau_pressure(&mut self, is_nose_hoover: bool) -> f64 {
        let is_long = is_nose_hoover && !self.inheritance.has_first_defaults;
        let tau = self.control.tau_pressure.unwrap_or(if is_long { NOSE_HOOVER_TAU_PRESSURE } else { TAU_PRESSURE });
        self.keys.tau_pressure.get_or_insert(Positive(PICOSECOND * tau)).0
    }

    /// Stochastic cell rescaling, often enough to resolve the relaxation of the volume.
    fn rescaling(&mut self, pressure: f64, dt: f64) -> PressureBath {
        let (tau, usual) = (self.tau_pressure(false), self.control.compressibility.unwrap_or(COMPRESSIBILITY));
        let compressibility = self.keys.compress.get_or_insert(Positive(usual)).0;
        let relaxation = tau * (COMPRESSIBILITY / compressibility);
        let every = ((relaxation / RESCALINGS_PER_RELAXATION / dt).round() as u64).clamp(1, VOLUME_INTERVAL);
        PressureBath::Bussi { pressure, tau, compressibility, every }
    }

    fn monte_carlo(&mut self, pressure: f64) -> PressureBath {
        let control = self.control;
        if let Some(given) = control.volume_scale.as_ref().filter(|given| given.value == "atomic") {
            let note = "trials of the volume move bonded atoms together, not each alone";
            self.warnings.push(format!("{}: {note}", given.place));
        }
        // Tinker's default of 100 cubic angstrom suits N = 1,000 atoms, and volume fluctuations grow as sqrt(N).
        let growth = if self.inheritance.has_first_defaults { 1.0 } else { (self.atoms as f64 / 1e3).sqrt().max(1.0) };
        let usual_move = control.volume_move.unwrap_or((100.0 * growth).round());
        PressureBath::MonteCarlo {
            pressure,
            every: self.keys.volume_trial.get_or_insert(Count(control.volume_trial.unwrap_or(VOLUME_INTERVAL))).0,
            largest_change: self.keys.volume_move.get_or_insert(Positive(usual_move)).0,
        }
    }

    fn warn_of_substitute(&mut self, ours: &str, keyword: &str, KeyValue { value, place }: &KeyValue<String>) {
        self.warnings.push(format!("{place}: {ours} stands in for `{keyword} {value}`"));
    }

    fn integrator(&mut self) -> Result<Integrator> {
        let Some(given) = &self.control.integrator else {
            if self.keys.xyz.is_some() && self.keys.inner_steps.is_none() {
                self.warnings.push("velocity Verlet stands in for Beeman, the default integrator of Tinker".into());
            }
            return Ok(Integrator::Verlet);
        };
        const INTEGRATORS: &str = "verlet, beeman, respa, stochastic, baoab, baoabrespa and nose-hoover";
        let (integrator, ours) = match given.value.as_str() {
            "verlet" | "nose-hoover" => (Integrator::Verlet, None),
            "respa" | "vrespa" => (Integrator::Respa, None),
            "beeman" | "bussi" | "stochastic" | "baoab" | "obabo" => (Integrator::Verlet, Some("velocity Verlet")),
            "brespa" | "srespa" | "baoabrespa" => (Integrator::Respa, Some("RESPA with velocity Verlet")),
            _ => return Err(unsupported("integrator", given, INTEGRATORS)),
        };
        let has_friction = self.is_stochastic() && self.keys.temperature.is_some();
        let friction = if has_friction { " with Langevin forces" } else { "" };
        ours.into_iter().for_each(|ours| self.warn_of_substitute(&format!("{ours}{friction}"), "integrator", given));
        Ok(integrator)
    }

    fn is_stochastic(&self) -> bool {
        matches!(word(&self.control.integrator), Some("stochastic" | "baoab" | "obabo" | "srespa" | "baoabrespa"))
    }

    /// The inner steps of RESPA in a step of `dt`, or 1 for velocity Verlet.
    fn inner_steps(&mut self, dt: f64) -> Result<u64> {
        let is_split = self.keys.inner_steps.is_some_and(|steps| steps.0 > 1);
        let given = self.keys.integrator.or(is_split.then_some(Integrator::Respa));
        let integrator = given.map_or_else(|| self.integrator(), Ok)?;
        self.keys.integrator = Some(integrator);
        if integrator == Integrator::Verlet {
            let misplaced = || refusal("amoeba.inner_steps", "this is for integrator = \"respa\"");
            return if is_split { Err(misplaced()) } else { Ok(1) };
        }
        // `respa-inner` is a number of steps in some releases of Tinker, and a time in others.
        let (inner, short) = (self.control.respa_inner.as_ref(), self.control.short_step.as_ref());
        let fitted = |time: f64| (dt / time * (1.0 - 1e-9)).ceil();
        let steps = match inner.map(|given| given.value) {
            Some(count) if count >= 2.0 && count.fract() == 0.0 => count,
            Some(time) => fitted(time),
            None => fitted(short.map_or(USUAL_INNER_STEP, |given| PICOSECOND * given.value)),
        };
        const MOST: u64 = 1000;
        let key_line = inner.or(short).filter(|_| self.keys.inner_steps.is_none());
        let steps = self.keys.inner_steps.get_or_insert(Count(steps as u64)).0;
        if (1..=MOST).contains(&steps) {
            return Ok(steps);
        }
        let cause = format!("a step may have 1 to {MOST} inner ones, not {steps}");
        Err(key_line.map_or(refusal("amoeba.inner_steps", &cause), |given| Error::input(&cause).at_place(&given.place)))
    }

    fn barostat(&mut self) -> Result<Option<Barostat>> {
        let (control, has_heat) = (self.control, self.keys.temperature.is_some());
        if self.keys.pressure.is_none() {
            let unused = |_| Err(refusal("amoeba.barostat", "it needs amoeba.pressure"));
            return self.keys.barostat.map_or(Ok(None), unused);
        }
        if let Some(KeyValue { value, place }) = &control.pressure_shape {
            let message = format!("`{value}` pressure is not supported; the cell keeps its shape");
            return Err(Error::new(Cause::Unsupported, message).at_place(place));
        }
        let sets_trials = self.keys.volume_move.is_some() || self.keys.volume_trial.is_some();
        let (usual, ours) = match has_heat {
            false => (Barostat::NoseHoover, "Nose-Hoover"),
            true if sets_trials || self.inheritance.has_first_defaults => (Barostat::MonteCarlo, "Monte Carlo"),
            true => (Barostat::Bussi, "stochastic cell rescaling"),
        };
        let kind = match (self.keys.barostat, &control.barostat) {
            (Some(Barostat::MonteCarlo | Barostat::Bussi), _) if !has_heat => {
                return Err(refusal("amoeba.barostat", "this barostat needs amoeba.temperature"));
            }
            (Some(kind), _) => kind,
            _ if word(&control.integrator) == Some("nose-hoover") => Barostat::NoseHoover,
            (None, Some(given)) => match given.value.as_str() {
                "nose-hoover" => Barostat::NoseHoover,
                "montecarlo" if has_heat => Barostat::MonteCarlo,
                "bussi" if usual == Barostat::Bussi => usual,
                "montecarlo" | "berendsen" | "bussi" | "langevin" => {
                    self.warn_of_substitute(ours, "barostat", given);
                    usual
                }
                _ => return Err(unsupported("barostat", given, "montecarlo, nose-hoover, berendsen and bussi")),
            },
            (None, None) if usual == Barostat::Bussi => usual,
            (None, None) => {
                let note = format!("{ours} stands in for the default barostat of Tinker");
                self.warnings.extend(self.keys.xyz.as_ref().map(|_| note));
                usual
            }
        };
        Ok(Some(*self.keys.barostat.insert(kind)))
    }

    /// The thermostat, if the case has a temperature.
    fn thermostat(&mut self, barostat: Option<Barostat>, asks_for_chain: bool) -> Result<Option<HeatBath>> {
        const KEY: &str = "amoeba.thermostat";
        const KNOWN: [&str; 5] = ["bussi", "berendsen", "andersen", "nose-hoover", "langevin"];
        let Some(Positive(temperature)) = self.keys.temperature else {
            return self.keys.thermostat.map_or(Ok(None), |_| Err(refusal(KEY, "it needs amoeba.temperature")));
        };
        let (control, needs_chain) = (self.control, barostat == Some(Barostat::NoseHoover));
        let (usual, ours) =
            if needs_chain { (Thermostat::NoseHoover, "Nose-Hoover") } else { (Thermostat::Bussi, "Bussi") };
        let kind = match (self.keys.thermostat, &control.thermostat) {
            (Some(Thermostat::Bussi), _) if needs_chain => {
                return Err(refusal(KEY, "the barostat nose-hoover needs nose-hoover or langevin here"));
            }
            (Some(kind), _) => kind,
            // An unsupported thermostat, such as a quantum bath, is refused even if the integrator has its own.
            (None, Some(given)) if !KNOWN.contains(&&*given.value) => {
                return Err(unsupported("thermostat", given, "bussi, nose-hoover, berendsen and andersen"));
            }
            _ if self.is_stochastic() => Thermostat::Langevin,
            _ if word(&control.integrator) == Some("nose-hoover") => Thermostat::NoseHoover,
            (None, Some(given)) => match given.value.as_str() {
                "nose-hoover" => Thermostat::NoseHoover,
                "langevin" => Thermostat::Langevin,
                "bussi" if !needs_chain => Thermostat::Bussi,
                _ => {
                    self.warn_of_substitute(ours, "thermostat", given);
                    usual
                }
            },
            (None, None) => usual,
        };
        let is_long = kind == Thermostat::NoseHoover && asks_for_chain && !self.inheritance.has_first_defaults;
        let usual_tau = if is_long { NOSE_HOOVER_TAU_TEMPERATURE } else { TAU_TEMPERATURE };
        let tau = control.tau_temperature.unwrap_or(usual_tau);
        let tau = if kind == Thermostat::Langevin { 1.0 / control.friction.unwrap_or(1.0).max(1e-9) } else { tau };
        self.keys.thermostat = Some(kind);
        let Positive(tau) = *self.keys.tau_temperature.get_or_insert(Positive(PICOSECOND * tau));
        Ok(Some(HeatBath { kind, temperature, tau }))
    }
}
