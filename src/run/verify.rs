//! Checks that this machine's ranks and devices compute the right numbers.

use super::Simulation;
use crate::case::{Case, builtin};
use crate::comm::Communicator;
use crate::device::selection::{Choice, Request};
use crate::error::Result;
use crate::grid::{Machine, Placement};
use crate::math::Precision;
use ndarray::Array3;

/// Twice the halo's depth and one more, so that every block has an interior.
const LAYERS_PER_BLOCK: usize = 7;
const POINTS_PER_WAVELENGTH: usize = 24;

pub struct Check {
    pub name: String,
    pub passed: bool,
    pub detail: String,
}

type State = Vec<Array3<f64>>;

/// Hands `report` each check as it ends. Every rank calls this, and gets the same checks.
pub fn checks(comm: &Communicator, placement: &Placement, mut report: impl FnMut(Check)) -> Result<()> {
    let machine = Machine::new(comm, placement)?;
    let layers = LAYERS_PER_BLOCK * machine.roster().counts().blocks;
    let first_device = machine.devices[0].gpu().map_or(Choice::Cpu, |gpu| Choice::Gpu(gpu.ordinal));
    let alone = |device| Placement { devices: Request::List(vec![device]), ..placement.clone() };

    for precision in [Precision::F64, Precision::F32] {
        let mut check = |against: &str, difference: f64, limit: f64| {
            let detail = match limit {
                0.0 if difference == 0.0 => "the same bits".into(),
                _ => format!("largest difference {difference:.1e}, limit {limit:.0e}"),
            };
            report(Check {
                name: format!("mhd {} against {against}", precision.name()),
                passed: difference <= limit,
                detail,
            });
        };
        // The wave's truncation error is 5e-7, and f32 rounds each of the 90 stages by up to 1e-8.
        let (exact_limit, cpu_limit) = if precision == Precision::F64 { (1e-6, 1e-12) } else { (2e-6, 1e-5) };
        check("the exact Alfven wave", wave_error(precision, layers, comm, placement)?, exact_limit);

        let case = rough_case(precision, layers)?;
        let spread = state(&finished(&case, comm, placement)?)?;
        for (against, device, limit) in [("the CPU", Choice::Cpu, cpu_limit), ("a single block", first_device, 0.0)] {
            let single = || state(&finished(&case, &Communicator::single(), &alone(device))?);
            check(against, comm.on_root(|| Ok(largest_difference(&spread, &single()?)))?, limit);
        }
    }
    Ok(())
}

/// The built-in wave's formulas hold at any time `t`.
fn wave_error(precision: Precision, layers: usize, comm: &Communicator, placement: &Placement) -> Result<f64> {
    let (n, wavelengths) = (POINTS_PER_WAVELENGTH, layers.div_ceil(POINTS_PER_WAVELENGTH));
    let overrides = [
        format!("precision={}", precision.name()),
        format!("grid.points=[{n}, {n}, {}]", n * wavelengths),
        format!("grid.spacing=2 * pi / {n}"),
        "time={ dt = 0.01, steps = 30 }".into(),
    ];
    let mut case = Case::new(builtin("alfven-wave")?.source(), &overrides)?;
    let mut simulation = finished(&case, comm, placement)?;
    let computed = state(&simulation)?;
    case.set("constants.t", &format!("{:?}", simulation.time()))?;
    case.initialize(simulation.stepper.fields_mut())?;
    Ok(largest_difference(&computed, &state(&simulation)?))
}

/// Every term is on and every point differs, so that no misplaced value can go unseen.
fn rough_case(precision: Precision, layers: usize) -> Result<Case> {
    let mut case = Case::from_toml(&format!(
        r#"
        physics = "mhd"
        precision = "{}"
        grid = {{ points = [37, 19, {}], spacing = [0.17, 0.33, 0.27] }}
        time = {{ cfl = 0.4, steps = 5 }}
        [mhd]
        upwind = true
        viscosity = 0.02
        bulk_viscosity = 0.01
        resistivity = 0.015
        conductivity = 0.03
        forcing = {{ magnitude = 0.1, helicity = 1, kmin = 1, kmax = 2 }}
        "#,
        precision.name(),
        layers + 10,
    ))?;
    for field in case.physics.clone().fields() {
        case.set(&format!("initial.{field}"), "0.1 * noise()")?;
    }
    Ok(case)
}

fn finished(case: &Case, comm: &Communicator, placement: &Placement) -> Result<Simulation> {
    let mut simulation = Simulation::placed(case, comm, placement)?;
    simulation.step(case.time.steps.expect("these cases count steps"))?;
    Ok(simulation)
}

fn state(simulation: &Simulation) -> Result<State> {
    simulation.case.physics.fields().into_iter().map(|field| simulation.read_field(field, .., .., ..)).collect()
}

/// Both states are finite, or their steps would have failed.
fn largest_difference(first: &State, second: &State) -> f64 {
    first.iter().flatten().zip(second.iter().flatten()).map(|(a, b)| (a - b).abs()).fold(0.0, f64::max)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::math::lanes::Width;
    use crate::run::Options;

    #[test]
    fn every_simd_width_gives_the_same_bits() {
        for precision in [Precision::F64, Precision::F32] {
            let case = rough_case(precision, 1).unwrap();
            let [widest, narrow, scalar] = [Width::Widest, Width::Narrow, Width::Scalar].map(|width| {
                let on_cpu = Options { devices: "cpu".into(), ..Options::default() }.placement().unwrap();
                state(&finished(&case, &Communicator::single(), &Placement { width, ..on_cpu }).unwrap()).unwrap()
            });
            assert!(widest == scalar && narrow == scalar);
        }
    }

    #[test]
    fn every_check_passes_on_one_block_and_on_many() {
        for devices in ["cpu", "cpu,cpu,cpu,cpu,cpu"] {
            let placement = Options { devices: devices.into(), ..Options::default() }.placement().unwrap();
            let mut checks = Vec::new();
            super::checks(&Communicator::single(), &placement, |check| checks.push(check)).unwrap();
            assert_eq!(checks.len(), 6);
            for check in checks {
                assert!(check.passed, "{}: {}", check.name, check.detail);
            }
        }
    }
}
