//! Every kernel that a physics can ask for must compile. This needs NVRTC, but no GPU.

use super::Settings;
use crate::device::host::{Team, processors};
use crate::device::{KernelSource, Packer, compiler};
use crate::grid::Geometry;
use crate::grid::gpu::{Variant, reduce_sources};
use crate::math::Precision;

/// Compute capability, and shared memory per thread block.
const TURING: (u32, usize) = (75, 64 << 10);
const AMPERE: (u32, usize) = (80, 163 << 10);
const HOPPER: (u32, usize) = (90, 227 << 10);

const EVERY_TERM: &str = "upwind = true\nimposed_field = [1, 0, 0]\nforcing = { magnitude = 1, kmin = 1, kmax = 2 }";
const FEWEST_TERMS: &str = "entropy = false\nmagnetic = false";

/// Each variant of the last pass, the first variant of the others, the reductions and the packing.
fn sources(table: &str, points: [usize; 3], precision: Precision, gpu: (u32, usize)) -> Vec<(String, KernelSource)> {
    let settings = Settings::Mhd(toml::from_str(table).unwrap());
    let geometry = Geometry { dimensions: 3, points, spacing: [1.0; 3], origin: [0.0; 3], ends: Default::default() };
    let (equations, shape) = (settings.equations(&geometry).unwrap(), settings.shape(precision));
    let variants = Variant::all(shape, geometry.active().map(|active| usize::from(active) * shape.depth), gpu.0, gpu.1);
    let mut all = Vec::new();
    for (from_last, pass) in equations.passes(true).iter().rev().enumerate() {
        let chosen = if from_last == 0 { &variants[..] } else { &variants[..1] };
        all.extend(
            chosen
                .iter()
                .map(|variant| (format!("{variant}-{from_last}"), variant.source(shape, 272, &pass.trace(precision)))),
        );
    }
    let series = equations.series(precision);
    let (terms, moments) = series.terms();
    all.extend(["bounds", "sums"].map(String::from).into_iter().zip(reduce_sources(shape, terms, &moments)));
    all.push(("pack".into(), Packer::source()));
    all
}

#[test]
#[ignore = "needs NVRTC"]
fn nvrtc_compiles_every_kernel_variant() {
    let table = [
        ("", [8, 8, 8], Precision::F64, HOPPER),
        ("", [8, 8, 8], Precision::F32, HOPPER),
        (EVERY_TERM, [8, 8, 8], Precision::F64, AMPERE),
        (FEWEST_TERMS, [8, 8, 8], Precision::F32, AMPERE),
        (EVERY_TERM, [8, 8, 1], Precision::F32, TURING),
        (FEWEST_TERMS, [8, 1, 1], Precision::F64, TURING),
    ];
    let team = Team::new(processors()).unwrap();
    for (settings, points, precision, gpu) in table {
        team.map(&sources(settings, points, precision, gpu), |(name, source)| {
            let cubin = compiler::compile(&source.text, gpu.0).unwrap_or_else(|error| panic!("{name}: {error}"));
            assert!(cubin.starts_with(b"\x7fELF"), "{name}");
        });
    }
}
