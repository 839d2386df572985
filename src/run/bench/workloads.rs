//! What is measured. A ratio comes from two timings in one job.

use super::Need::{Gpu, OneRank, Potential, Protein, SeveralRanks};
use super::timing::CASE;
use super::{Bench, Measurement, Workload};
use crate::case::{Case, builtin};
use crate::comm::Communicator;
use crate::device::selection::{Choice, Request};
use crate::error::{Context, Error, Result};
use crate::grid::{Fields, Machine, Placement};
use crate::math::lanes::Width;
use crate::particles::Arithmetic;
use crate::run::Simulation;
use std::process::Command;
use std::time::Instant;

const USUAL: [[usize; 3]; 2] = [[256; 3]; 2];
const LARGE: [[usize; 3]; 2] = [[512; 3]; 2];
const SMALL: [[usize; 3]; 2] = [[128; 3]; 2];

pub const WORKLOADS: &[Workload] = &[
    Workload {
        name: "mhd",
        summary: "8 fields, order 6, one Runge-Kutta step of fixed length",
        needs: &[],
        points: USUAL,
        measure: |bench| bench.measure(&[]),
    },
    Workload {
        name: "mhd-f32",
        summary: "the same in f32",
        needs: &[],
        points: USUAL,
        measure: |bench| bench.measure(&["precision=f32"]),
    },
    Workload {
        name: "mhd-custom",
        summary: "the same equations typed as formulas, against the built-in ones",
        needs: &[],
        points: USUAL,
        measure: typed,
    },
    Workload {
        name: "mhd-cfl",
        summary: "a step chosen by the Courant number, against a fixed one",
        needs: &[],
        points: [[256; 3], [128; 3]],
        measure: |bench| Ok(slowdown(bench.measure(&["time.cfl=0.01"])?, "times_fixed_step", &bench.measure(&[])?)),
    },
    Workload {
        name: "mhd-output",
        summary: "a snapshot every 1,000 steps, against none",
        needs: &[],
        points: [[256; 3], [32; 3]],
        measure: super::output::measure,
    },
    Workload {
        name: "mhd-memory",
        summary: "GPU memory per point",
        needs: &[Gpu, OneRank],
        points: LARGE,
        measure: |bench| memory(bench, |bench| bench.start(&[])),
    },
    Workload {
        name: "mhd-split",
        summary: "four blocks on one GPU, against one block",
        needs: &[Gpu, OneRank],
        points: LARGE,
        measure: |bench| {
            Ok(slowdown(
                on_first_gpu(bench, 4)?.measure(&[])?,
                "times_one_block",
                &on_first_gpu(bench, 1)?.measure(&[])?,
            ))
        },
    },
    Workload {
        name: "mhd-overlap",
        summary: "the share of the halo time that overlap hides",
        needs: &[SeveralRanks],
        points: [[256, 256, 2048], [64, 64, 512]],
        measure: overlap,
    },
    Workload {
        name: "mhd-start",
        summary: "a whole process that takes one step, with a warm kernel cache",
        needs: &[OneRank],
        points: USUAL,
        measure: start_up,
    },
    Workload {
        name: "mhd-simd",
        summary: "one CPU thread with SIMD, against scalar code with FMA",
        needs: &[OneRank],
        points: SMALL,
        measure: |bench| {
            let scalar = on_cpu(bench, 1, Width::Scalar).measure(&[])?;
            Ok(speedup(on_cpu(bench, 1, Width::Widest).measure(&[])?, "speedup_over_scalar", &scalar))
        },
    },
    Workload {
        name: "mhd-threads",
        summary: "two CPU threads, against one",
        needs: &[OneRank],
        points: SMALL,
        measure: |bench| {
            let one = on_cpu(bench, 1, Width::Widest).measure(&[])?;
            Ok(speedup(on_cpu(bench, 2, Width::Widest).measure(&[])?, "speedup_over_one_thread", &one))
        },
    },
    Workload {
        name: "mhd-ranks",
        summary: "one CPU thread on each rank, against one rank",
        needs: &[SeveralRanks],
        points: SMALL,
        measure: ranks,
    },
    Workload {
        name: "wave",
        summary: "2D, order 2, a constant speed, mirror faces",
        needs: &[],
        points: [[16384, 16384, 1], [8192, 8192, 1]],
        measure: super::wave::plane,
    },
    Workload {
        name: "wave-small",
        summary: "the job wave-pulse after its start-up: a million steps and 1,001 snapshots",
        needs: &[OneRank],
        points: [[128, 128, 1]; 2],
        measure: super::wave::small,
    },
    Workload {
        name: "wave-3d",
        summary: "3D, order 8, a varying speed, f32, fixed faces",
        needs: &[],
        points: LARGE,
        measure: super::wave::volume,
    },
    Workload {
        name: "flow-weno5",
        summary: "Taylor-Green, viscous, WENO5 on a uniform grid, one Runge-Kutta step",
        needs: &[],
        points: [[256; 3], [96; 3]],
        measure: super::flow::weno5,
    },
    Workload {
        name: "flow-symbo",
        summary: "the same with WENO7-SYMBO and viscous terms of order 8, on a curved grid",
        needs: &[],
        points: [[256; 3], [96; 3]],
        measure: |bench| super::flow::curved(bench, false),
    },
    Workload {
        name: "flow-characteristic",
        summary: "flow-symbo with characteristic reconstruction",
        needs: &[],
        points: [[256; 3], [96; 3]],
        measure: |bench| super::flow::curved(bench, true),
    },
    Workload {
        name: "flow-memory",
        summary: "flow-weno5, for its GPU memory per point",
        needs: &[Gpu, OneRank],
        points: LARGE,
        measure: |bench| memory(bench, |bench| bench.warmed_up(&super::flow::vortex(bench)?)),
    },
    Workload {
        name: "lj",
        summary: "a Lennard-Jones liquid with new lists every 20 steps; --points counts cells of 4 atoms",
        needs: &[],
        points: [[100; 3], [20; 3]],
        measure: |bench| super::md::lennard_jones(bench, Arithmetic::F64),
    },
    Workload {
        name: "lj-mixed",
        summary: "the same in mixed precision",
        needs: &[],
        points: [[100; 3], [20; 3]],
        measure: |bench| super::md::lennard_jones(bench, Arithmetic::Mixed),
    },
    Workload {
        name: "lj-small",
        summary: "32,000 atoms in mixed precision",
        needs: &[],
        points: [[20; 3]; 2],
        measure: |bench| super::md::lennard_jones(bench, Arithmetic::Mixed),
    },
    Workload {
        name: "eam",
        summary: "hot copper, with the funcfl potential in a file that is named too",
        needs: &[Potential],
        points: [[80; 3], [20; 3]],
        measure: super::md::copper,
    },
    Workload {
        name: "amoeba-dhfr",
        summary: "AMOEBA in mixed precision, on the protein in water whose .xyz file or folder is named too",
        needs: &[Protein],
        points: [[1; 3]; 2],
        measure: |bench| super::amoeba::protein(bench, Arithmetic::Mixed),
    },
    Workload {
        name: "amoeba-dhfr-f64",
        summary: "the same in f64",
        needs: &[Protein],
        points: [[1; 3]; 2],
        measure: |bench| super::amoeba::protein(bench, Arithmetic::F64),
    },
    Workload {
        name: "amoeba-water",
        summary: "AMOEBA water in mixed precision, built in or tiled from a file; the product of --points counts molecules",
        needs: &[],
        points: [[40, 40, 20], [20, 20, 10]],
        measure: super::amoeba::water,
    },
];

fn slowdown(measured: Measurement, name: &str, baseline: &Measurement) -> Measurement {
    let ratio = measured.seconds_per_step / baseline.seconds_per_step;
    measured.with(name, ratio)
}

fn speedup(measured: Measurement, name: &str, baseline: &Measurement) -> Measurement {
    let ratio = baseline.seconds_per_step / measured.seconds_per_step;
    measured.with(name, ratio)
}

fn on_cpu<'a>(bench: &Bench<'a>, threads: usize, width: Width) -> Bench<'a> {
    let devices = Request::List(vec![Choice::Cpu]);
    Bench { placement: Placement { devices, threads: Some(threads), width, ..bench.placement }, ..*bench }
}

fn on_first_gpu<'a>(bench: &Bench<'a>, blocks: usize) -> Result<Bench<'a>> {
    let first =
        Machine::new(bench.comm, &bench.placement)?.devices.iter().find_map(|device| Some(device.gpu()?.ordinal));
    let devices = Request::List(vec![Choice::Gpu(first.expect("the workload needs a GPU")); blocks]);
    Ok(Bench { placement: Placement { devices, ..bench.placement }, ..*bench })
}

/// The built-in case of that name, with the state, the step and the coefficients of the others.
fn typed(bench: &Bench) -> Result<Measurement> {
    let given: toml::Table = CASE.parse().expect("the case is TOML");
    let coefficients =
        given["mhd"].as_table().into_iter().flatten().map(|(name, value)| format!("constants.{name}={value}"));
    let tables = ["initial", "time", "output"].map(|key| format!("{key}={}", given[key]));
    let case = Case::new(
        builtin("mhd-custom")?.source(),
        &coefficients.chain(tables).chain([bench.grid()]).collect::<Vec<_>>(),
    )?;
    let typed = bench.time(&mut bench.warmed_up(&case)?)?;
    Ok(slowdown(typed, "times_built_in", &bench.measure(&[])?))
}

/// What the driver counts as taken, beyond the bare context.
fn memory(bench: &Bench, start: fn(&Bench) -> Result<Simulation>) -> Result<Measurement> {
    let bench = on_first_gpu(bench, 1)?;
    let machine = Machine::new(bench.comm, &bench.placement)?;
    let gpu = machine.devices[0].gpu().expect("the device is a GPU");
    let free = gpu.free_memory()?;
    let mut simulation = start(&bench)?;
    let taken = free.saturating_sub(gpu.free_memory()?);
    Ok(bench.time(&mut simulation)?.with("bytes_per_point", taken as f64 / simulation.case.geometry.count() as f64))
}

/// The halo time is what a step takes beyond one in which each rank's share is a domain of its own.
fn overlap(bench: &Bench) -> Result<Measurement> {
    let start =
        |overlap: bool| Bench { placement: Placement { overlap, ..bench.placement.clone() }, ..*bench }.start(&[]);
    let without = bench.time(&mut start(false)?)?.seconds_per_step;
    let mut simulation = start(true)?;
    let with = bench.time(&mut simulation)?;

    let Fields { machine, cut, .. } = &simulation.stepper.fields;
    let (placement, points) = (machine.alone(usize::MAX), cut.slab(bench.comm.rank()).size());
    drop(simulation);
    let mut apart =
        bench.comm.agree(Bench { comm: &Communicator::single(), placement, points, ..*bench }.start(&[]))?;
    let apart = bench.time(&mut apart)?.seconds_per_step;

    let hidden = (without - with.seconds_per_step) / (without - apart);
    Ok(with.with("seconds_without_overlap", without).with("seconds_without_halos", apart).with("share_hidden", hidden))
}

fn start_up(bench: &Bench) -> Result<Measurement> {
    let measurement = bench.measure(&[])?;
    let folder = tempfile::tempdir().or_system("cannot make a temporary folder")?;
    std::fs::write(folder.path().join("case.toml"), CASE).or_system("cannot write a temporary case")?;
    let mut solver = Command::new(std::env::current_exe().or_system("cannot find the solver")?);
    solver.current_dir(folder.path()).args(["run", "case.toml", "--overwrite", "--set", &bench.grid()]);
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

fn ranks(bench: &Bench) -> Result<Measurement> {
    let all = on_cpu(bench, 1, Width::Widest);
    let alone = Bench { comm: &Communicator::single(), ..on_cpu(bench, 1, Width::Widest) };
    let one_rank = bench.comm.on_root(|| Ok(alone.measure(&[])?.seconds_per_step))?;
    let measurement = all.measure(&[])?;
    let ratio = one_rank / measurement.seconds_per_step;
    Ok(measurement.with("speedup_over_one_rank", ratio))
}
