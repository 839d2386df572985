//! The lines around a thermo table, in the words of LAMMPS where other programs look for them.

use crate::error::Result;
use crate::lammps::System;
use crate::output::atoms::{Format, Value};
use crate::particles::{Minimizer, Statistics};

const DAY: f64 = 86_400.0;

pub fn loop_time(system: &System, (seconds, steps): (f64, u64), atoms: u64) -> String {
    format!("Loop time of {seconds:.6} on {} procs for {steps} steps with {atoms} atoms\n\n", system.comm.size())
}

/// A `minimization` has its criterion.
pub fn report(
    system: &System,
    (seconds, steps): (f64, u64),
    atoms: u64,
    minimization: Option<(&Minimizer, &str)>,
    statistics: &Statistics,
) -> Result<String> {
    let mut text = String::new();
    if let Some((own, criterion)) = minimization {
        let format = Format::new("%18.15g")?;
        let divisor = if system.prints_per_atom() { atoms.max(1) as f64 } else { 1.0 };
        let energies = own.energies.map(|energy| format.text(Value::Float(energy / divisor))).join(" ");
        text = format!(
            "Minimization stats:\n  Stopping criterion = {criterion}\n  Energy initial, next-to-last, final = \n    {energies}\n  \
             Force two-norm initial, final = {:.7e} {:.7e}\n  Iterations, force evaluations = {} {}\n\n",
            own.force_norms[0], own.force_norms[1], own.iterations, own.evaluations
        );
    } else if steps > 0 {
        let rate = steps as f64 / seconds;
        let per_day = rate * system.clock.dt * DAY;
        let in_nanoseconds =
            |unit: f64| format!("{:.3} ns/day, {:.3} hours/ns", per_day * unit, 24.0 / (per_day * unit));
        let pace = match system.units.name {
            "real" => in_nanoseconds(1e-6),
            "metal" => in_nanoseconds(1e-3),
            _ => format!("{per_day:.3} tau/day"),
        };
        text =
            format!("Performance: {pace}, {rate:.3} timesteps/s, {:.3} Matom-step/s\n\n", 1e-6 * rate * atoms as f64);
    }
    let dangerous =
        if system.lists.check { format!("= {}", statistics.dangerous_builds) } else { "not checked".into() };
    Ok(format!("{text}Neighbor list builds = {}\nDangerous builds {dangerous}\n", statistics.list_builds))
}
