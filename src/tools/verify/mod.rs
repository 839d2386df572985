//! `solver verify`: checks that this machine's ranks and devices compute the right numbers.

mod amoeba;
mod custom;
mod flow;
mod md;
mod mhd;
mod wave;

use crate::api::Simulation;
use crate::case::{CaseSource, GridCase};
use crate::comm::Communicator;
use crate::device::selection::{DeviceChoice, DeviceRequest};
use crate::domain::{Machine, Placement};
use crate::error::Result;
use crate::particles::Arithmetic;
use crate::simulation::GridSimulation;

const ALL_CHECKS: &[PhysicsChecks] =
    &[mhd::CHECKS, wave::CHECKS, flow::CHECKS, custom::CHECKS, md::CHECKS, amoeba::CHECKS];

struct PhysicsChecks {
    physics: &'static str,
    /// The name of an exact solution, and a function that computes the largest difference from it.
    solution: &'static str,
    error: fn(&Environment) -> Result<f64>,
    /// Runs a case with many features, and gives the final values, which are compared between layouts.
    results: fn(&Environment) -> Result<Vec<f64>>,
    tolerances: [Tolerances; 2],
}

/// The largest differences that pass in one precision: from the exact solution, a CPU run and an uncut run.
#[derive(Clone, Copy)]
struct Tolerances {
    precision: &'static str,
    exact: f64,
    cpu: f64,
    single_block: f64,
}

impl Tolerances {
    /// A grid has the same bits on any layout.
    const fn of_grid(exact_in_f64: f64, exact_in_f32: f64) -> [Self; 2] {
        [
            Self { precision: "f64", exact: exact_in_f64, cpu: 1e-12, single_block: 0.0 },
            Self { precision: "f32", exact: exact_in_f32, cpu: 1e-5, single_block: 0.0 },
        ]
    }

    const fn of_atoms(precision: &'static str, exact: f64, rounding: f64) -> Self {
        Self { precision, exact, cpu: rounding, single_block: rounding }
    }
}

/// Where, and in what precision, the checks run.
#[derive(Clone, Copy)]
struct Environment<'a> {
    comm: &'a Communicator,
    placement: &'a Placement,
    precision: &'static str,
    /// The number of blocks that the grids are sized for.
    blocks: usize,
}

/// Tells `report` whether each check has passed, and describes it. Every rank calls this, and gets the same results.
pub fn checks(comm: &Communicator, placement: &Placement, report: &mut dyn FnMut(bool, &str)) -> Result<()> {
    let machine = Machine::new(comm, placement)?;
    let first_device = machine.devices[0].gpu().map_or(DeviceChoice::Cpu, |gpu| DeviceChoice::Gpu(gpu.ordinal));
    let all = ALL_CHECKS.iter().flat_map(|checks| checks.tolerances.map(|tolerances| (checks, tolerances)));
    for (checks, tolerances) in all {
        let environment = Environment { comm, placement, precision: tolerances.precision, blocks: machine.blocks() };
        let mut check = |against: &str, difference: f64, limit: f64| {
            let detail = match limit {
                0.0 if difference == 0.0 => "the same bits".into(),
                _ => format!("largest difference {difference:.1e}, limit {limit:.0e}"),
            };
            let name = format!("{} {}", checks.physics, tolerances.precision);
            report(difference <= limit, &format!("{name} against {against}: {detail}"));
        };
        check(checks.solution, (checks.error)(&environment)?, tolerances.exact);

        let distributed = (checks.results)(&environment)?;
        let on_cpu = ("the CPU", DeviceChoice::Cpu, tolerances.cpu);
        for (against, device, limit) in [on_cpu, ("a single block", first_device, tolerances.single_block)] {
            let placement = &Placement { devices: DeviceRequest::List(vec![device]), ..placement.clone() };
            let alone = || (checks.results)(&Environment { comm: &Communicator::single(), placement, ..environment });
            // Ranks share their values as JSON, which has no NaN, so the difference travels as bits.
            let bits = comm.on_root(|| Ok(largest_difference(&distributed, &alone()?).to_bits()))?;
            check(against, f64::from_bits(bits), limit);
        }
    }
    Ok(())
}

impl Environment<'_> {
    fn arithmetic(&self) -> Arithmetic {
        if self.precision == "mixed" { Arithmetic::Mixed } else { Arithmetic::F64 }
    }

    /// The number of points along the cut axis that gives every block an interior between halos of this depth.
    fn fewest_points(&self, halo_depth: usize) -> usize {
        (2 * halo_depth + 1) * self.blocks
    }

    /// Reads a case, in whose `text` `$n` stands for the number of `points` along the cut axis.
    fn case(&self, text: &str, points: usize) -> Result<GridCase> {
        let source = CaseSource::text("verify", &text.replace("$n", &points.to_string()));
        GridCase::new(source, &[format!("precision={}", self.precision)])
    }

    /// The simulation of `case` after all its steps.
    fn finished(&self, case: &GridCase) -> Result<Simulation> {
        let mut grid = GridSimulation::placed(case, self.comm, self.placement)?;
        grid.step(case.time.steps.expect("these cases count steps"))?;
        Ok(Simulation::around(grid))
    }

    /// All fields at the end of `case`, and the traces if there are any.
    fn final_state(&self, case: &GridCase) -> Result<Vec<f64>> {
        let mut simulation = self.finished(case)?;
        let (_, traces) = simulation.take_traces();
        Ok(values(&simulation, &case.physics.fields())?.into_iter().chain(traces).collect())
    }

    /// The largest error of the `fields` at the end of a `case` whose initial formulas are exact at any time. They take
    /// the time from the constant `t`.
    fn error_at_end(&self, case: &GridCase, fields: &[&str]) -> Result<f64> {
        let (computed, mut later) = (self.finished(case)?, case.clone());
        later.set("constants.t", &format!("{:?}", computed.time()))?;
        let exact = Simulation::around(GridSimulation::placed(&later, self.comm, self.placement)?);
        Ok(largest_difference(&values(&computed, fields)?, &values(&exact, fields)?))
    }
}

fn values(simulation: &Simulation, fields: &[&str]) -> Result<Vec<f64>> {
    let mut all = Vec::new();
    fields.iter().try_for_each(|name| simulation.read_field(name, .., .., ..).map(|field| all.extend(field)))?;
    Ok(all)
}

/// The difference is NaN if any value is, or if there is none, so that the check fails.
fn largest_difference(first: &[f64], second: &[f64]) -> f64 {
    first.iter().zip(second).map(|(a, b)| (a - b).abs()).max_by(f64::total_cmp).unwrap_or(f64::NAN)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::api::Options;
    use crate::math::lanes::SimdWidth;

    #[test]
    fn a_value_that_is_not_a_number_passes_no_check() {
        assert!(largest_difference(&[f64::NAN, 1.0], &[0.0, 3.0]).is_nan());
    }

    #[test]
    fn every_simd_width_gives_the_same_bits() {
        let on_cpu = Options { devices: "cpu".into(), ..Options::default() }.placement().unwrap();
        for checks in ALL_CHECKS.iter().filter(|checks| checks.tolerances[0].single_block == 0.0) {
            for Tolerances { precision, .. } in checks.tolerances {
                let [widest, narrow, scalar] = [SimdWidth::Widest, SimdWidth::Narrow, SimdWidth::Scalar].map(|width| {
                    let (comm, placement) = (&Communicator::single(), &Placement { width, ..on_cpu.clone() });
                    (checks.results)(&Environment { comm, placement, precision, blocks: 1 }).unwrap()
                });
                assert!(widest == scalar && narrow == scalar);
            }
        }
    }
}
