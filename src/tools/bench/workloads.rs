//! The table of the workloads of `solver bench`.

use super::Need::{Gpu, OneRank, Potential, Protein, SeveralRanks};
use super::{Workload, amoeba, comparisons, flow, md, output, wave};
use crate::particles::Arithmetic;

const USUAL: [[usize; 3]; 2] = [[256; 3]; 2];
const LARGE: [[usize; 3]; 2] = [[512; 3]; 2];
const SMALL: [[usize; 3]; 2] = [[128; 3]; 2];

pub const WORKLOADS: &[Workload] = &[
    Workload {
        name: "mhd",
        summary: "8 fields, order 6, one Runge-Kutta step of fixed length",
        needs: &[],
        points: USUAL,
        measure: |bench| bench.measure_mhd(&[]),
    },
    Workload {
        name: "mhd-f32",
        summary: "the same in f32",
        needs: &[],
        points: USUAL,
        measure: |bench| bench.measure_mhd(&["precision=f32"]),
    },
    Workload {
        name: "mhd-custom",
        summary: "the same equations typed as formulas, against the built-in ones",
        needs: &[],
        points: USUAL,
        measure: comparisons::typed,
    },
    Workload {
        name: "mhd-cfl",
        summary: "a step chosen by the Courant number, against a fixed one",
        needs: &[],
        points: [[256; 3], [128; 3]],
        measure: comparisons::chosen_step,
    },
    Workload {
        name: "mhd-output",
        summary: "a snapshot every 1,000 steps, against none",
        needs: &[],
        points: [[256; 3], [32; 3]],
        measure: output::measure,
    },
    Workload {
        name: "mhd-memory",
        summary: "GPU memory per point",
        needs: &[Gpu, OneRank],
        points: LARGE,
        measure: |bench| comparisons::memory(bench, |bench| bench.start_mhd(&[])),
    },
    Workload {
        name: "mhd-split",
        summary: "four blocks on one GPU, against one block",
        needs: &[Gpu, OneRank],
        points: LARGE,
        measure: comparisons::split,
    },
    Workload {
        name: "mhd-overlap",
        summary: "the share of the halo time that overlap hides",
        needs: &[SeveralRanks],
        points: [[256, 256, 2048], [64, 64, 512]],
        measure: comparisons::overlap,
    },
    Workload {
        name: "mhd-start",
        summary: "a whole process that takes one step, with a warm kernel cache",
        needs: &[OneRank],
        points: USUAL,
        measure: comparisons::start_up,
    },
    Workload {
        name: "mhd-simd",
        summary: "one CPU thread with SIMD, against scalar code with FMA",
        needs: &[OneRank],
        points: SMALL,
        measure: comparisons::simd,
    },
    Workload {
        name: "mhd-threads",
        summary: "two CPU threads, against one",
        needs: &[OneRank],
        points: SMALL,
        measure: comparisons::threads,
    },
    Workload {
        name: "mhd-ranks",
        summary: "one CPU thread on each rank, against one rank",
        needs: &[SeveralRanks],
        points: SMALL,
        measure: comparisons::ranks,
    },
    Workload {
        name: "wave",
        summary: "2D, order 2, a constant speed, mirror faces",
        needs: &[],
        points: [[16384, 16384, 1], [8192, 8192, 1]],
        measure: |bench| wave::measure(bench, wave::PLANE),
    },
    Workload {
        name: "wave-small",
        summary: "the job wave-pulse after its start-up: a million steps and 1,001 snapshots",
        needs: &[OneRank],
        points: [[128, 128, 1]; 2],
        measure: wave::whole_job,
    },
    Workload {
        name: "wave-3d",
        summary: "3D, order 8, a varying speed, f32, fixed faces",
        needs: &[],
        points: LARGE,
        measure: |bench| wave::measure(bench, wave::VOLUME),
    },
    Workload {
        name: "flow-weno5",
        summary: "Taylor-Green, viscous, WENO5 on a uniform grid, one Runge-Kutta step",
        needs: &[],
        points: [[256; 3], [96; 3]],
        measure: |bench| bench.measure_case(&flow::vortex(bench)?),
    },
    Workload {
        name: "flow-symbo",
        summary: "the same with WENO7-SYMBO and viscous terms of order 8, on a curved grid",
        needs: &[],
        points: [[256; 3], [96; 3]],
        measure: |bench| flow::curved(bench, false),
    },
    Workload {
        name: "flow-characteristic",
        summary: "flow-symbo with characteristic reconstruction",
        needs: &[],
        points: [[256; 3], [96; 3]],
        measure: |bench| flow::curved(bench, true),
    },
    Workload {
        name: "flow-memory",
        summary: "flow-weno5, for its GPU memory per point",
        needs: &[Gpu, OneRank],
        points: LARGE,
        measure: |bench| comparisons::memory(bench, |bench| bench.warmed_up(&flow::vortex(bench)?)),
    },
    Workload {
        name: "lj",
        summary: "a Lennard-Jones liquid with new lists every 20 steps; --points counts cells of 4 atoms",
        needs: &[],
        points: [[100; 3], [20; 3]],
        measure: |bench| md::lennard_jones(bench, Arithmetic::F64),
    },
    Workload {
        name: "lj-mixed",
        summary: "the same in mixed precision",
        needs: &[],
        points: [[100; 3], [20; 3]],
        measure: |bench| md::lennard_jones(bench, Arithmetic::Mixed),
    },
    Workload {
        name: "lj-small",
        summary: "32,000 atoms in mixed precision",
        needs: &[],
        points: [[20; 3]; 2],
        measure: |bench| md::lennard_jones(bench, Arithmetic::Mixed),
    },
    Workload {
        name: "eam",
        summary: "hot copper, with the funcfl potential in a file that is named too",
        needs: &[Potential],
        points: [[80; 3], [20; 3]],
        measure: md::copper,
    },
    Workload {
        name: "amoeba-dhfr",
        summary: "AMOEBA in mixed precision, on the protein in water whose .xyz file or folder is named too",
        needs: &[Protein],
        points: [[1; 3]; 2],
        measure: |bench| amoeba::protein(bench, Arithmetic::Mixed),
    },
    Workload {
        name: "amoeba-dhfr-f64",
        summary: "the same in f64",
        needs: &[Protein],
        points: [[1; 3]; 2],
        measure: |bench| amoeba::protein(bench, Arithmetic::F64),
    },
    Workload {
        name: "amoeba-water",
        summary: "AMOEBA water in mixed precision, built in or tiled from a file; the product of --points counts molecules",
        needs: &[],
        points: [[40, 40, 20], [20, 20, 10]],
        measure: amoeba::water,
    },
];
