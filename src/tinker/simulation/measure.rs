//! What can be measured of an AMOEBA simulation: rows of the series, frames, and how its minimisation has ended.

use super::{AmoebaSimulation, Molecules, Progress};
use crate::domain::Clock;
use crate::error::{Error, Result, suggestion};
use crate::forcefield::amoeba::UNITS;
use crate::job::particles::ConservedEnergy;
use crate::particles::{Group, HostAtoms};
use serde_json::{Value, json};

impl AmoebaSimulation {
    /// A sentence on how the minimisation has ended.
    pub fn minimization_report(&self) -> String {
        let (iterations, gradient) = (self.minimizer_iterations, self.rms_gradient.unwrap_or(f64::NAN));
        let state = format!("after {iterations} iterations the rms gradient is {} kcal/mol/A", gradient as f32);
        let advice = "ask for a larger one, or lower polar-eps and use f64";
        match (self.is_converged(), self.has_iterations_left()) {
            (true, _) => format!("the minimisation has converged: {state}"),
            (false, false) => format!("the minimisation has reached its limit: {state}"),
            (false, true) => format!("the minimisation finds no lower energy: {state}; {advice}"),
        }
    }

    pub fn has_iterations_left(&self) -> bool {
        self.minimizer_iterations < self.end_step
    }

    /// The entry of `summary.json` on the minimisation, if this job has made one.
    pub fn minimization_summary(&self) -> Vec<(&'static str, Value)> {
        let (iterations, converged) = (self.minimizer_iterations, self.is_converged());
        let entry = |gradient| json!({ "iterations": iterations, "rms_gradient": gradient, "converged": converged });
        self.rms_gradient.map(|gradient| ("minimization", entry(gradient))).into_iter().collect()
    }

    /// A row of the series. The next row's mean of the dipole iterations counts from here.
    pub fn measure(&mut self) -> Result<Vec<(&'static str, f64)>> {
        let values = self.thermo()?;
        self.motion.iter_mut().for_each(|motion| motion.since_row = [motion.step, 0]);
        Ok(values)
    }

    /// One column of the series at the current step, by its `name`.
    pub fn value(&mut self, name: &str) -> Result<f64> {
        let Clock { step, time, dt } = self.clock();
        let row = [vec![("step", step as f64), ("time", time), ("dt", dt)], self.thermo()?].concat();
        row.iter().find(|(column, _)| *column == name).map(|&(_, value)| value).ok_or_else(|| {
            let nearest = suggestion(name, row.iter().map(|&(column, _)| column));
            Error::input(format!("the series of this case has no column `{name}`{nearest}"))
        })
    }

    /// The energies and the other thermodynamic values at the current step, named as in the series.
    fn thermo(&mut self) -> Result<Vec<(&'static str, f64)>> {
        let (setup, sums) = (self.setup.clone(), self.dynamics().energy_virial()?);
        let (potential, terms) = (sums.total(), setup.terms.energies(&sums));
        let Some(Progress { method, step, since_row: [row, iterations], gained, .. }) = self.motion else {
            let gradient = self.rms_gradient.unwrap_or(f64::NAN);
            return Ok([vec![("potential", potential), ("rms_gradient", gradient)], terms].concat());
        };
        let kinetic = 0.5 * self.dynamics().kinetic_tensor(Group::ALL)?[..3].iter().sum::<f64>();
        let freedom = (3 * self.atoms()).saturating_sub(self.setup.constraints()).max(1) as f64;
        let mut values = vec![("total", kinetic + potential), ("kinetic", kinetic), ("potential", potential)];
        values.extend(terms.into_iter().chain([("temperature", 2.0 * kinetic / (freedom * UNITS.boltzmann))]));
        if self.setup.geometry.cell.is_some() {
            let (volume, mass) = (self.dynamics().cell().volume(), setup.mass);
            let pressure = UNITS.pressure * (2.0 * kinetic + sums.virial[..3].iter().sum::<f64>()) / (3.0 * volume);
            values.extend([("pressure", pressure), ("volume", volume), ("density", UNITS.density * mass / volume)]);
        }
        let reservoirs: f64 = self.dynamics().fixes().iter().map(|fix| fix.energy()).sum();
        values.extend(method.conserves().then_some(("conserved", kinetic + potential + reservoirs - gained)));
        values.push(("dipole_iterations", iterations as f64 / (step - row).max(1) as f64));
        Ok(values)
    }

    /// The total energy, if the ensemble is NVE. A thermostat or a barostat exchanges energy, or takes up its drift.
    pub fn conserved_energy(&mut self) -> Result<Option<ConservedEnergy>> {
        if !self.method().is_some_and(|method| method.is_microcanonical()) {
            return Ok(None);
        }
        let kinetic = 0.5 * self.dynamics().kinetic_tensor(Group::ALL)?[..3].iter().sum::<f64>();
        Ok(Some(ConservedEnergy { total: kinetic + self.dynamics().energy_virial()?.total(), kinetic }))
    }

    /// This rank's atoms as Tinker writes them: each molecule is whole, and has its centre of mass in the cell unless
    /// the key says `unwrap-coords`.
    pub fn whole_molecules(&mut self) -> Result<HostAtoms> {
        let (positions, model) = (self.unwrapped_positions()?, &self.setup.model);
        // RESPA's forces are a weighted sum, and not those of the potential.
        let has_forces = self.method().is_none_or(|method| method.inner_steps == 1);
        let (mut host, molecules) =
            (self.md.atoms().clone(), self.molecules.get_or_insert_with(|| Molecules::of(model)));
        let centers = molecules.centers(model.sites.iter().map(|site| site.mass).zip(positions.iter().copied()));
        for ((atom, position), center) in host.atoms.iter_mut().zip(&positions).zip(centers) {
            let inside = if self.setup.unwraps { center } else { host.cell.minimum_image(center) };
            (atom.position, atom.image) = ([0, 1, 2].map(|a| position[a] + (inside[a] - center[a])), [0; 3]);
            atom.force = if has_forces { atom.force } else { [0.0; 3] };
        }
        Ok(host)
    }
}
