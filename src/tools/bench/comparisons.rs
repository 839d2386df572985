//! Benchmarks that compare two layouts or options, mostly on the MHD case. Both timings are taken in one job.

use super::timing::CASE;
use super::{Bench, Measurement};
use crate::case::{GridCase, builtin};
use crate::comm::Communicator;
use crate::device::selection::{DeviceChoice, DeviceRequest};
use crate::domain::{Machine, Placement};
use crate::error::{Context, Error, Result};
use crate::grid::Fields;
use crate::math::lanes::SimdWidth;
use std::process::Command;
use std::time::Instant;

impl Measurement {
    fn with_slowdown(self, name: &str, baseline: &Self) -> Self {
        let ratio = self.seconds_per_step / baseline.seconds_per_step;
        self.with(name, ratio)
    }

    fn with_speedup(self, name: &str, baseline_seconds: f64) -> Self {
        let ratio = baseline_seconds / self.seconds_per_step;
        self.with(name, ratio)
    }
}

fn on_cpu<'a>(bench: &Bench<'a>, threads: usize, width: SimdWidth) -> Bench<'a> {
    let devices = DeviceRequest::List(vec![DeviceChoice::Cpu]);
    Bench { placement: Placement { devices, threads: Some(threads), width, ..bench.placement }, ..*bench }
}

fn on_first_gpu<'a>(bench: &Bench<'a>, blocks: usize) -> Result<Bench<'a>> {
    let first =
        Machine::new(bench.comm, &bench.placement)?.devices.iter().find_map(|device| Some(device.gpu()?.ordinal));
    let devices = DeviceRequest::List(vec![DeviceChoice::Gpu(first.expect("the workload needs a GPU")); blocks]);
    Ok(Bench { placement: Placement { devices, ..bench.placement }, ..*bench })
}

pub(super) fn chosen_step(bench: &Bench) -> Result<Measurement> {
    Ok(bench.measure_mhd(&["time.cfl=0.01"])?.with_slowdown("times_fixed_step", &bench.measure_mhd(&[])?))
}

pub(super) fn split(bench: &Bench) -> Result<Measurement> {
    let split = on_first_gpu(bench, 4)?.measure_mhd(&[])?;
    Ok(split.with_slowdown("times_one_block", &on_first_gpu(bench, 1)?.measure_mhd(&[])?))
}

pub(super) fn simd(bench: &Bench) -> Result<Measurement> {
    let scalar = on_cpu(bench, 1, SimdWidth::Scalar).measure_mhd(&[])?.seconds_per_step;
    Ok(on_cpu(bench, 1, SimdWidth::Widest).measure_mhd(&[])?.with_speedup("speedup_over_scalar", scalar))
}

pub(super) fn threads(bench: &Bench) -> Result<Measurement> {
    let one = on_cpu(bench, 1, SimdWidth::Widest).measure_mhd(&[])?.seconds_per_step;
    Ok(on_cpu(bench, 2, SimdWidth::Widest).measure_mhd(&[])?.with_speedup("speedup_over_one_thread", one))
}

/// Times the built-in case `mhd-custom` with the state, the step and the coefficients of the workload `mhd`.
pub(super) fn typed(bench: &Bench) -> Result<Measurement> {
    let given: toml::Table = CASE.parse().expect("the case is TOML");
    let constant = |(name, value)| format!("constants.{name}={value}");
    let coefficients = given["mhd"].as_table().into_iter().flatten().map(constant);
    let tables = ["initial", "time", "output"].map(|key| format!("{key}={}", given[key]));
    let overrides: Vec<_> = coefficients.chain(tables).chain([bench.points_override()]).collect();
    let case = GridCase::new(builtin("mhd-custom")?.source(), &overrides)?;
    Ok(bench.measure_case(&case)?.with_slowdown("times_built_in", &bench.measure_mhd(&[])?))
}

/// Measures the GPU memory that the driver counts as taken, beyond that of the bare context.
pub(super) fn memory(bench: &Bench, case: &GridCase) -> Result<Measurement> {
    let bench = on_first_gpu(bench, 1)?;
    let machine = Machine::new(bench.comm, &bench.placement)?;
    let gpu = machine.devices[0].gpu().expect("the device is a GPU");
    let free = gpu.free_memory()?;
    let mut simulation = bench.warmed_up(case)?;
    let taken = free.saturating_sub(gpu.free_memory()?);
    Ok(bench.time(&mut simulation)?.with("bytes_per_point", taken as f64 / case.geometry.count() as f64))
}

/// Measures the share of the halo time that overlap hides. The halo time is the time of a step without overlap, minus
/// that of a step in which each rank's slab is a separate domain.
pub(super) fn overlap(bench: &Bench) -> Result<Measurement> {
    let start =
        |overlap: bool| Bench { placement: Placement { overlap, ..bench.placement.clone() }, ..*bench }.start_mhd(&[]);
    let without = bench.time(&mut start(false)?)?.seconds_per_step;
    let mut simulation = start(true)?;
    let with = bench.time(&mut simulation)?;

    let Fields { machine, decomposition, .. } = &simulation.stepper.fields;
    let (placement, points) = (machine.alone(usize::MAX), decomposition.slab(bench.comm.rank()).size());
    drop(simulation);
    let mut apart =
        bench.comm.agree(Bench { comm: &Communicator::single(), placement, points, ..*bench }.start_mhd(&[]))?;
    let apart = bench.time(&mut apart)?.seconds_per_step;

    let hidden = (without - with.seconds_per_step) / (without - apart);
    Ok(with.with("seconds_without_overlap", without).with("seconds_without_halos", apart).with("share_hidden", hidden))
}

pub(super) fn start_up(bench: &Bench) -> Result<Measurement> {
    let measurement = bench.measure_mhd(&[])?;
    let folder = tempfile::tempdir().or_system("cannot make a temporary folder")?;
    std::fs::write(folder.path().join("case.toml"), CASE).or_system("cannot write a temporary case")?;
    let mut solver = Command::new(std::env::current_exe().or_system("cannot find the solver")?);
    solver.current_dir(folder.path()).args(["run", "case.toml", "--overwrite", "--set", &bench.points_override()]);
    solver.args(["--devices", &bench.placement.devices.to_string(), "--threads", &measurement.threads.to_string()]);
    let mut seconds = || {
        let start = Instant::now();
        let output = solver.output().or_system("cannot start the solver")?;
        let log = String::from_utf8_lossy(&output.stderr);
        output.status.success().then(|| start.elapsed().as_secs_f64()).ok_or_else(|| Error::system(log.trim_end()))
    };
    // The first run fills the cache.
    seconds()?;
    Ok(measurement.with("seconds_for_process", seconds()?))
}

pub(super) fn ranks(bench: &Bench) -> Result<Measurement> {
    let all = on_cpu(bench, 1, SimdWidth::Widest);
    let alone = Bench { comm: &Communicator::single(), ..on_cpu(bench, 1, SimdWidth::Widest) };
    let one_rank = bench.comm.on_root(|| Ok(alone.measure_mhd(&[])?.seconds_per_step))?;
    Ok(all.measure_mhd(&[])?.with_speedup("speedup_over_one_rank", one_rank))
}
