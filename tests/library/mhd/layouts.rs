//! With every feature on, all files have the same bits on any layout and across a restart.

use crate::common::{Results, Run, Sandbox, assert_same_files, devices, halo};
use std::process::Command;

const SHEARED: &str = "";
const PERIODIC: &str = "--set boundary={} --set grid.points=[9,28,7] --set precision=f32";
const FLAT: &str = "--set boundary={} --set grid.points=[40,42] --set time.steps=70 --set grid.size=[12,4] \
                    --set grid.origin=[-6,0] --set mhd.hyperdiffusion=false";
const CLOSED: &str = "--set boundary.x={temperature=1.5} --set boundary.y=no-slip --set mhd.shear=false \
                      --set output.spectra=false --set time.steps=6";
/// The compiled stage, between walls.
const PLAIN: &str = "--set mhd={conductivity=0.02} --set boundary.z={flux=0.01} --set output.streams=false \
                     --set time.steps=6";

pub fn sandbox() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("everything.toml", include_str!("everything.toml"));
    sandbox
}

#[track_caller]
fn results(sandbox: &Sandbox, job: &mut Command) -> Results {
    job.succeeds();
    sandbox.results("out/everything")
}

/// Each layout has its ranks along the axes, its blocks per rank and its options.
fn check(keys: &str, layouts: &[(&[usize], usize, &str)]) {
    let (sandbox, case) = (sandbox(), format!("everything.toml {keys} --overwrite --threads 1"));
    let expected = results(&sandbox, &mut sandbox.solver(&format!("{case} --devices {}", devices(1))));
    let halo = halo();
    for (ranks, blocks, options) in layouts {
        let cut = format!("{ranks:?}").replace(' ', "");
        let arguments = format!("{case} --set grid.ranks={cut} --devices {} {halo} {options}", devices(*blocks));
        assert_same_files(
            &results(&sandbox, &mut sandbox.mpirun(ranks.iter().product(), &arguments)),
            &expected,
            &arguments,
        );
    }
}

#[test]
fn a_shearing_box_between_walls() {
    check(SHEARED, &[(&[1, 1, 1], 4, ""), (&[3, 1, 1], 1, "--no-overlap"), (&[1, 4, 1], 1, ""), (&[2, 2, 1], 2, "")]);
}

#[test]
fn a_periodic_shearing_box_in_single_precision() {
    check(PERIODIC, &[(&[1, 3, 2], 1, "")]);
}

#[test]
fn a_flat_shearing_box_whose_blocks_have_cores() {
    check(FLAT, &[(&[1, 1], 5, ""), (&[2, 2], 2, ""), (&[1, 2], 1, "--no-overlap")]);
}

#[test]
fn walls_on_every_axis() {
    check(CLOSED, &[(&[3, 2, 1], 3, "")]);
    check(PLAIN, &[(&[2, 1, 2], 2, "")]);
}

#[test]
fn a_resumed_run_on_another_layout() {
    let (sandbox, case) = (sandbox(), |blocks| format!("everything.toml --threads 1 --devices {}", devices(blocks)));
    let mut expected = results(&sandbox, &mut sandbox.solver(&case(1)));
    // Its last rows are not due, and the rows after its last checkpoint are cut off.
    sandbox.solver(&format!("{} --overwrite --set time.steps=7", case(2))).succeeds();
    sandbox.solver(&format!("{} --resume --set output.checkpoints.steps=13", case(1))).succeeds();
    for name in ["summary.json", "checkpoints/step-000000025.ckpt"] {
        std::fs::remove_file(sandbox.path("out/everything").join(name)).unwrap();
    }
    let mut resumed = sandbox.mpirun(2, &format!("{} --resume --set grid.ranks=[1,2,1]", case(2)));
    let mut found = results(&sandbox, &mut resumed);
    // The first job has also written its last step, which the indexes list.
    for files in [&mut found, &mut expected] {
        files.retain(|name, _| !name.contains("step-000000007") && !name.ends_with(".xdmf"));
    }
    assert_same_files(&found, &expected, "a restart");
    assert_eq!(sandbox.json("out/everything/summary.json")["resumed"]["step"], 13);
}

/// The transforms of the two back ends differ by rounding.
#[test]
#[ignore = "needs a GPU"]
fn every_feature_gives_the_bits_of_the_cpu_on_a_gpu() {
    let runs = [
        (SHEARED, "0", None),
        (SHEARED, "0,0", Some("simple")),
        (SHEARED, "0,cpu", Some("marching-16x8")),
        (PERIODIC, "0,0", None),
        (FLAT, "0,0,0", None),
        (CLOSED, "0,0", None),
        (PLAIN, "0,0", None),
    ];
    let compare = |(keys, devices, variant): (&str, &str, Option<&str>)| {
        let sandbox = sandbox();
        let [cpu, gpu] = ["cpu", devices].map(|devices| {
            let mut job =
                sandbox.solver(&format!("everything.toml {keys} --overwrite --threads 2 --devices {devices}"));
            let mut files = results(&sandbox, job.envs(variant.map(|name| ("SLABWISE_KERNEL", name))));
            let column = |name| sandbox.column_of("out/everything/spectra.csv", name);
            let spectra = files.remove("spectra.csv").map(|_| ["kinetic_energy", "magnetic_helicity"].map(column));
            (files, spectra)
        });
        assert_same_files(&gpu.0, &cpu.0, format!("{keys} on {devices}"));
        let tolerance = if keys.contains("f32") { 1e-3 } else { 1e-11 };
        for (found, expected) in gpu.1.iter().flatten().zip(cpu.1.iter().flatten()) {
            let peak = expected.iter().fold(0.0, |most, own| own.abs().max(most));
            assert!(found.iter().zip(expected).all(|(a, b)| (a - b).abs() < tolerance * peak), "{keys} on {devices}");
        }
    };
    std::thread::scope(|scope| runs.into_iter().for_each(|run| drop(scope.spawn(move || compare(run)))));
}
