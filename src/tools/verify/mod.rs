//! Checks that this machine's ranks and devices compute the right numbers.

mod amoeba;
mod custom;
mod flow;
mod md;
mod mhd;
mod wave;

use crate::api::Simulation;
use crate::case::Case;
use crate::comm::Communicator;
use crate::device::selection::{Choice, Request};
use crate::domain::{Machine, Placement};
use crate::error::Result;
use crate::math::Precision;
use crate::particles::Arithmetic;
use crate::simulation;
use ndarray::Array3;

const SUBJECTS: &[Subject] = &[mhd::SUBJECT, wave::SUBJECT, flow::SUBJECT, custom::SUBJECT];

/// How one physics is checked. Its cases are sized for a number of blocks.
struct Subject {
    physics: &'static str,
    solution: &'static str,
    /// The largest difference from that solution.
    error: fn(Precision, usize, &Communicator, &Placement) -> Result<f64>,
    /// Of that error, in f64 and in f32.
    limits: [f64; 2],
    rough_case: fn(Precision, usize) -> Result<Case>,
}

const PARTICLES: [Particles; 2] = [
    Particles {
        physics: "md",
        solution: "the Madelung constant",
        error: md::madelung_error,
        totals: md::totals,
        limits: [[1e-7, 1e-11], [1e-5, 1e-4]],
    },
    Particles {
        physics: "amoeba",
        solution: "the dipole that an ion induces",
        error: amoeba::induction_error,
        totals: amoeba::totals,
        limits: [[1e-11, 1e-8], [1e-5, 1e-3]],
    },
];

/// How a physics of particles is checked.
struct Particles {
    physics: &'static str,
    solution: &'static str,
    error: fn(Arithmetic, &Communicator, &Placement) -> Result<f64>,
    /// After some steps.
    totals: fn(Arithmetic, &Communicator, &Placement) -> Result<Vec<f64>>,
    /// Of the error and of the differences between totals, in f64 and in mixed precision.
    limits: [[f64; 2]; 2],
}

pub struct Check {
    pub name: String,
    pub passed: bool,
    pub detail: String,
}

type State = Vec<Array3<f64>>;

/// Hands `report` each check as it ends. Every rank calls this, and gets the same checks.
pub fn checks(comm: &Communicator, placement: &Placement, mut report: impl FnMut(Check)) -> Result<()> {
    let machine = Machine::new(comm, placement)?;
    let blocks = machine.blocks();
    let first_device = machine.devices[0].gpu().map_or(Choice::Cpu, |gpu| Choice::Gpu(gpu.ordinal));
    let alone = |device| Placement { devices: Request::List(vec![device]), ..placement.clone() };

    let mut check = |subject: [&str; 2], against: &str, difference: f64, limit: f64| {
        let detail = match limit {
            0.0 if difference == 0.0 => "the same bits".into(),
            _ => format!("largest difference {difference:.1e}, limit {limit:.0e}"),
        };
        report(Check { name: format!("{} against {against}", subject.join(" ")), passed: difference <= limit, detail });
    };
    for (subject, precision) in trials() {
        let mut check =
            |against, difference, limit| check([subject.physics, precision.name()], against, difference, limit);
        let which = usize::from(precision == Precision::F32);
        check(subject.solution, (subject.error)(precision, blocks, comm, placement)?, subject.limits[which]);

        let (case, cpu_limit) = ((subject.rough_case)(precision, blocks)?, [1e-12, 1e-5][which]);
        let spread = results(finished(&case, comm, placement)?)?;
        for (against, device, limit) in [("the CPU", Choice::Cpu, cpu_limit), ("a single block", first_device, 0.0)] {
            let single = || results(finished(&case, &Communicator::single(), &alone(device))?);
            check(against, comm.on_root(|| Ok(largest_difference(&spread, &single()?)))?, limit);
        }
    }
    for (subject, which) in PARTICLES.iter().flat_map(|subject| [(subject, 0), (subject, 1)]) {
        let (arithmetic, name) = [(Arithmetic::F64, "f64"), (Arithmetic::Mixed, "mixed")][which];
        let ([exact_limit, limit], name) = (subject.limits[which], [subject.physics, name]);
        check(name, subject.solution, (subject.error)(arithmetic, comm, placement)?, exact_limit);
        let spread = (subject.totals)(arithmetic, comm, placement)?;
        for (against, device) in [("the CPU", Choice::Cpu), ("a single block", first_device)] {
            let single = || (subject.totals)(arithmetic, &Communicator::single(), &alone(device));
            // As bits, since ranks share their values as JSON, which has no NaN.
            let bits = comm.on_root(|| Ok(largest_gap(&spread, &single()?).to_bits()))?;
            check(name, against, f64::from_bits(bits), limit);
        }
    }
    Ok(())
}

fn trials() -> impl Iterator<Item = (&'static Subject, Precision)> {
    SUBJECTS.iter().flat_map(|subject| [(subject, Precision::F64), (subject, Precision::F32)])
}

/// The simulation of `case` after all its steps.
fn finished(case: &Case, comm: &Communicator, placement: &Placement) -> Result<Simulation> {
    let mut grid = simulation::Simulation::placed(case, comm, placement)?;
    grid.step(case.time.steps.expect("these cases count steps"))?;
    Ok(Simulation::around(grid))
}

/// The largest error of the `fields` at the end of a `case` whose initial formulas are exact at any time. They take the
/// time from the constant `t`.
fn error_at_end(mut case: Case, fields: &[&str], comm: &Communicator, placement: &Placement) -> Result<f64> {
    let computed = finished(&case, comm, placement)?;
    case.set("constants.t", &format!("{:?}", computed.time()))?;
    let exact = Simulation::around(simulation::Simulation::placed(&case, comm, placement)?);
    Ok(largest_difference(&read_fields(&computed, fields)?, &read_fields(&exact, fields)?))
}

fn read_fields(simulation: &Simulation, names: &[&str]) -> Result<State> {
    names.iter().map(|name| simulation.read_field(name, .., .., ..)).collect()
}

fn state(simulation: &Simulation) -> Result<State> {
    read_fields(simulation, &simulation.grid.case.physics.fields())
}

/// The state, and the traces if there are any.
fn results(mut simulation: Simulation) -> Result<State> {
    let traces = simulation.take_traces().1.insert_axis(ndarray::Axis(0));
    Ok([state(&simulation)?, vec![traces]].concat())
}

fn largest_difference(first: &State, second: &State) -> f64 {
    largest_gap(first.iter().flatten(), second.iter().flatten())
}

/// It is NaN if any value is, so that the check fails.
fn largest_gap<'a>(first: impl IntoIterator<Item = &'a f64>, second: impl IntoIterator<Item = &'a f64>) -> f64 {
    first.into_iter().zip(second).map(|(a, b)| (a - b).abs()).max_by(f64::total_cmp).unwrap_or(0.0)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::api::Options;
    use crate::math::lanes::Width;

    #[test]
    fn a_value_that_is_not_a_number_passes_no_check() {
        assert!(largest_gap(&[f64::NAN, 1.0], &[0.0, 3.0]).is_nan());
    }

    #[test]
    fn every_simd_width_gives_the_same_bits() {
        for (subject, precision) in trials() {
            let case = (subject.rough_case)(precision, 1).unwrap();
            let [widest, narrow, scalar] = [Width::Widest, Width::Narrow, Width::Scalar].map(|width| {
                let on_cpu = Options { devices: "cpu".into(), ..Options::default() }.placement().unwrap();
                state(&finished(&case, &Communicator::single(), &Placement { width, ..on_cpu }).unwrap()).unwrap()
            });
            assert!(widest == scalar && narrow == scalar);
        }
    }
}
