//! The lines after a thermo table, in the words of LAMMPS where other programs look for them.

use super::ActiveRun;
use crate::error::Result;
use crate::lammps::System;
use crate::output::atoms::{PrintfFormat, PrintfValue};
use crate::particles::EngineStatistics;

const SECONDS_PER_DAY: f64 = 86_400.0;

/// The lines after a `run` that has taken `seconds`.
pub fn closing_lines(system: &System, run: &ActiveRun, seconds: f64, statistics: &EngineStatistics) -> Result<String> {
    let (ranks, atoms, steps) = (system.comm.size(), run.atoms, system.setup.clock.step - run.first_step);
    let mut text = format!("Loop time of {seconds:.6} on {ranks} procs for {steps} steps with {atoms} atoms\n\n");
    if !run.prints_report {
        return Ok(text);
    }
    let minimization = system.atoms.simulation().and_then(|md| md.minimizer().zip(md.stop_criterion()));
    if let Some((minimizer, criterion)) = minimization {
        let format = PrintfFormat::new("%18.15g")?;
        let divisor = if system.setup.prints_per_atom() { atoms.max(1) as f64 } else { 1.0 };
        let energies = minimizer.energies.map(|energy| format.text(PrintfValue::Float(energy / divisor))).join(" ");
        text += &format!(
            "Minimization stats:\n  Stopping criterion = {criterion}\n  Energy initial, next-to-last, final = \n    {energies}\n  \
             Force two-norm initial, final = {:.7e} {:.7e}\n  Iterations, force evaluations = {} {}\n\n",
            minimizer.force_norms[0], minimizer.force_norms[1], minimizer.iterations, minimizer.evaluations
        );
    } else if steps > 0 {
        let rate = steps as f64 / seconds;
        let per_day = rate * system.setup.clock.dt * SECONDS_PER_DAY;
        let in_nanoseconds =
            |unit: f64| format!("{:.3} ns/day, {:.3} hours/ns", per_day * unit, 24.0 / (per_day * unit));
        let speed = match system.setup.units.name {
            "real" => in_nanoseconds(1e-6),
            "metal" => in_nanoseconds(1e-3),
            _ => format!("{per_day:.3} tau/day"),
        };
        let millions = 1e-6 * rate * atoms as f64;
        text += &format!("Performance: {speed}, {rate:.3} timesteps/s, {millions:.3} Matom-step/s\n\n");
    }
    let dangerous =
        if system.setup.lists.check { format!("= {}", statistics.dangerous_builds) } else { "not checked".into() };
    Ok(format!("{text}Neighbor list builds = {}\nDangerous builds {dangerous}\n", statistics.list_builds))
}
