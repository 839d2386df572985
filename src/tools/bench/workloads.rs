//! The table of the workloads of `solver bench`.

use super::{Bench, Measurement, amoeba, comparisons, flow, md, output, splitting, wave};
use crate::error::Result;
use crate::particles::Arithmetic;

/// The default grid on GPUs, and that on CPUs.
type GridSizes = [[usize; 3]; 2];
type Measure = fn(&Bench) -> Result<Measurement>;

pub struct Workload {
    pub name: &'static str,
    pub summary: &'static str,
    pub(super) needs: &'static [Need],
    pub(super) points: GridSizes,
    pub(super) measure: Measure,
}

impl Workload {
    const fn new(name: &'static str, needs: &'static [Need], points: GridSizes, measure: Measure) -> Self {
        Self { name, summary: "", needs, points, measure }
    }

    const fn described(self, summary: &'static str) -> Self {
        Self { summary, ..self }
    }
}

/// Something that a workload cannot run without.
pub(super) struct Need {
    pub what: &'static str,
    pub is_met: fn(&Bench) -> bool,
}

const GPU: Need = Need { what: "a GPU", is_met: |bench| bench.has_gpu };
const ONE_RANK: Need = Need { what: "a single rank", is_met: |bench| bench.comm.size() == 1 };
const SEVERAL_RANKS: Need = Need { what: "two ranks or more", is_met: |bench| bench.comm.size() > 1 };
const POTENTIAL: Need = Need {
    what: "the file of a copper potential as a further argument, such as Cu_u3.eam of LAMMPS",
    is_met: |bench| bench.potential.is_some(),
};
const PROTEIN: Need = Need {
    what: "Tinker's .xyz file of DHFR, or its folder, as a further argument",
    is_met: |bench| !bench.systems.is_empty(),
};

const USUAL: GridSizes = [[256; 3]; 2];
const LARGE: GridSizes = [[512; 3]; 2];
const SMALL: GridSizes = [[128; 3]; 2];

pub const WORKLOADS: &[Workload] = &[
    Workload::new("mhd", &[], USUAL, |bench| bench.measure_mhd(&[]))
        .described("8 fields, order 6, one Runge-Kutta step of fixed length"),
    Workload::new("mhd-f32", &[], USUAL, |bench| bench.measure_mhd(&["precision=f32"])).described("the same in f32"),
    Workload::new("mhd-custom", &[], USUAL, comparisons::typed)
        .described("the same equations typed as formulas, against the built-in ones"),
    Workload::new("mhd-cfl", &[], [[256; 3], [128; 3]], comparisons::chosen_step)
        .described("a step chosen by the Courant number, against a fixed one"),
    Workload::new("mhd-output", &[], [[256; 3], [32; 3]], output::measure)
        .described("a snapshot every 1,000 steps, against none"),
    Workload::new("mhd-memory", &[GPU, ONE_RANK], LARGE, |bench| comparisons::memory(bench, &bench.mhd_case(&[])?))
        .described("GPU memory per point"),
    Workload::new("mhd-split", &[GPU, ONE_RANK], LARGE, comparisons::split)
        .described("four blocks on one GPU, against one block"),
    Workload::new("mhd-overlap", &[SEVERAL_RANKS], [[256, 256, 2048], [64, 64, 512]], comparisons::overlap)
        .described("the share of the halo time that overlap hides"),
    Workload::new("mhd-start", &[ONE_RANK], USUAL, comparisons::start_up)
        .described("a whole process that takes one step, with a warm kernel cache"),
    Workload::new("mhd-simd", &[ONE_RANK], SMALL, comparisons::simd)
        .described("one CPU thread with SIMD, against scalar code with FMA"),
    Workload::new("mhd-threads", &[ONE_RANK], SMALL, comparisons::threads).described("two CPU threads, against one"),
    Workload::new("mhd-ranks", &[SEVERAL_RANKS], SMALL, comparisons::ranks)
        .described("one CPU thread on each rank, against one rank"),
    Workload::new("wave", &[], [[16384, 16384, 1], [8192, 8192, 1]], |bench| wave::measure(bench, wave::PLANE))
        .described("2D, order 2, a constant speed, mirror faces"),
    Workload::new("wave-small", &[ONE_RANK], [[128, 128, 1]; 2], wave::whole_job)
        .described("the job wave-pulse after its start-up: a million steps and 1,001 snapshots"),
    Workload::new("wave-3d", &[], LARGE, |bench| wave::measure(bench, wave::VOLUME))
        .described("3D, order 8, a varying speed, f32, fixed faces"),
    Workload::new("flow-weno5", &[], [[256; 3], [96; 3]], |bench| bench.measure_case(&flow::vortex(bench)?))
        .described("Taylor-Green, viscous, WENO5 on a uniform grid, one Runge-Kutta step"),
    Workload::new("flow-symbo", &[], [[256; 3], [96; 3]], |bench| flow::curved(bench, false))
        .described("the same with WENO7-SYMBO and viscous terms of order 8, on a curved grid"),
    Workload::new("flow-characteristic", &[], [[256; 3], [96; 3]], |bench| flow::curved(bench, true))
        .described("flow-symbo with characteristic reconstruction"),
    Workload::new("flow-memory", &[GPU, ONE_RANK], LARGE, |bench| comparisons::memory(bench, &flow::vortex(bench)?))
        .described("flow-weno5, for its GPU memory per point"),
    Workload::new("split-mhd", &[], [[512; 3], [96; 3]], splitting::blast)
        .described("blast whole on one device, against four blocks there and against all ranks"),
    Workload::new("split-flow", &[], [[384; 3], [64; 3]], splitting::vortex)
        .described("the same for taylor-green with weno5"),
    Workload::new("split-wave", &[], [[601; 3], [151; 3]], splitting::shot).described("the same for seismic-shot"),
    Workload::new("split-lj", &[], [[80; 3], [16; 3]], |bench| {
        splitting::atoms(bench, |bench| md::built_in(bench, "lj-melt", "f64"))
    })
    .described("the same for lj-melt; --points counts cells of 4 atoms"),
    Workload::new("split-water", &[], [[48; 3], [12; 3]], |bench| {
        splitting::atoms(bench, |bench| md::built_in(bench, "water", "mixed"))
    })
    .described("the same for water in mixed precision; --points counts molecules"),
    Workload::new("split-amoeba", &[], [[40, 40, 20], [14; 3]], |bench| splitting::atoms(bench, amoeba::water))
        .described("the same for the workload amoeba-water"),
    Workload::new("lj", &[], [[100; 3], [20; 3]], |bench| md::lennard_jones(bench, Arithmetic::F64))
        .described("a Lennard-Jones liquid with new lists every 20 steps; --points counts cells of 4 atoms"),
    Workload::new("lj-mixed", &[], [[100; 3], [20; 3]], |bench| md::lennard_jones(bench, Arithmetic::Mixed))
        .described("the same in mixed precision"),
    Workload::new("lj-small", &[], [[20; 3]; 2], |bench| md::lennard_jones(bench, Arithmetic::Mixed))
        .described("32,000 atoms in mixed precision"),
    Workload::new("eam", &[POTENTIAL], [[80; 3], [20; 3]], md::copper)
        .described("hot copper, with the funcfl potential in a file that is named too"),
    Workload::new("amoeba-dhfr", &[PROTEIN], [[1; 3]; 2], |bench| amoeba::protein(bench, Arithmetic::Mixed))
        .described("AMOEBA in mixed precision, on the protein in water whose .xyz file or folder is named too"),
    Workload::new("amoeba-dhfr-f64", &[PROTEIN], [[1; 3]; 2], |bench| amoeba::protein(bench, Arithmetic::F64))
        .described("the same in f64"),
    Workload::new("amoeba-water", &[], [[40, 40, 20], [20, 20, 10]], amoeba::water).described(
        "AMOEBA water in mixed precision, built in or tiled from a file; the product of --points counts molecules",
    ),
];
