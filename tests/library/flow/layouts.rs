//! The same bits on any layout, across a restart, and on a GPU.

use super::SCHEMES;
use crate::common::{Results, Run, Sandbox, assert_same_files, devices};
use std::process::Command;

const CASE: &str = "physics = 'flow'
grid = { points = [43, 19, 23], spacing = [0.9, 1.1, 1] }
boundary.x = [{ kind = 'inflow', u = '0.3 + 0.1 * sin(y + z + t)', p = 0.7 }, 'outflow']
boundary.y = [{ where = 'x + z > 20', kind = 'wall', temperature = 1.2, v = '0.01 * sin(x + t)', otherwise = 'symmetry' }, 'wall']
initial = { rho = '1 + 0.3 * noise()', u = '0.3 * noise()', w = '0.3 * noise()', T = '1 + 0.3 * noise()' }
flow = { reynolds = 50, viscous_order = 8 }
time = { cfl = 0.4, steps = 4 }
output = { series.steps = 2, snapshots.steps = 2 }";

/// With everything that a curved grid can have.
const CURVED: &str = "--set grid.x=x+0.3*sin(y/3)*sin(2*pi*z/23) --set grid.y=y+0.01*x^2 --set flow.mass_flux=0.01 \
    --set flow.filter.steps=2 --set flow.statistics.axes=['z'] --set flow.profile.displacement_thickness=2 \
    --set boundary.x=[{kind='inflow',profile=true,turbulence={intensity=0.01,length=9}},{kind='outflow',p=0.7,sponge={points=6,profile=true}}]";
const STRETCHED: &str =
    "--set grid.y=y+0.02*y^2 --set grid.z=z+sin(2*pi*z/23) --set flow.scheme=central --set time.cfl=0.2";
/// Walls with slip, a far field, and jumps at an outflow, on a curved grid.
const INVISCID: &str = "--set grid.x=x+0.3*sin(y/3)*sin(2*pi*z/23) --set grid.y=y+0.01*x^2 --set flow={scheme='hybrid'} \
    --set boundary.x=['outflow',{kind='far-field',u=0.3}] --set boundary.z=['wall','outflow']";

fn sandbox() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("case.toml", CASE);
    sandbox
}

fn results(sandbox: &Sandbox, job: &mut Command) -> Results {
    job.args(["--output", "out"]).succeeds();
    sandbox.results("out")
}

#[test]
fn any_cut_gives_the_same_bits_with_walls_and_without() {
    for keys in ["", "--set boundary={} --set flow={scheme='hybrid'} --set precision=f32", CURVED, STRETCHED, INVISCID]
    {
        let (sandbox, case) = (sandbox(), format!("case.toml {keys}"));
        let expected = results(&sandbox, &mut sandbox.solver(&format!("{case} --devices {} --threads 1", devices(1))));
        assert!(expected.len() >= 4);
        for (ranks, cut, blocks) in [(1, "[1,1,1]", 3), (4, "[2,2,1]", 1), (2, "[1,1,2] --no-overlap", 2)] {
            let mut job = sandbox
                .mpirun(ranks, &format!("{case} --overwrite --devices {} --set grid.ranks={cut}", devices(blocks)));
            assert_same_files(&results(&sandbox, &mut job), &expected, format!("{cut} {keys}"));
        }
        results(
            &sandbox,
            &mut sandbox.solver(&format!("{case} --overwrite --set time.steps=2 --devices {}", devices(2))),
        );
        assert!(
            results(&sandbox, &mut sandbox.solver(&format!("{case} --resume --devices {}", devices(1)))) == expected
        );
    }
}

fn check_against_the_cpu(runs: Vec<(String, Option<&str>)>) {
    std::thread::scope(|scope| {
        for (keys, variant) in runs {
            scope.spawn(move || {
                let sandbox = sandbox();
                let [cpu, gpu] = ["cpu", "0,0"].map(|devices| {
                    let mut job =
                        sandbox.solver(&format!("case.toml {keys} --overwrite --threads 2 --devices {devices}"));
                    results(&sandbox, job.envs(variant.map(|name| ("SLABWISE_KERNEL", name))))
                });
                assert_same_files(&gpu, &cpu, format!("{keys} {variant:?}"));
            });
        }
    });
}

#[test]
#[ignore = "needs a GPU"]
fn every_scheme_gives_the_bits_of_the_cpu_on_a_gpu() {
    let keys = |(n, scheme)| {
        let (characteristic, precision) = (n % 2 == 0, if n % 3 == 2 { "f32" } else { "f64" });
        (
            format!(
                "--set flow.scheme={scheme} --set flow.characteristic={characteristic} --set precision={precision}"
            ),
            None,
        )
    };
    check_against_the_cpu(SCHEMES.into_iter().enumerate().map(keys).collect());
}

#[test]
#[ignore = "needs a GPU"]
fn mapped_grids_give_the_bits_of_the_cpu_on_a_gpu() {
    let others = [
        "",
        "--set flow.scheme=hybrid --set precision=f32",
        "--set flow.variants=opencfd-scu --set flow.scheme=weno7-symbo-limited",
    ];
    let keys = others.into_iter().map(|more| format!("{CURVED} {more}")).chain([STRETCHED, INVISCID].map(String::from));
    check_against_the_cpu(keys.map(|keys| (keys, None)).collect());
}

#[test]
#[ignore = "needs a GPU"]
fn every_tile_gives_the_bits_of_the_cpu_on_a_gpu() {
    let tiles = ["stages-16x16-80", "stages-8x16-128"];
    check_against_the_cpu(tiles.map(|tile| ("--set boundary={}".into(), Some(tile))).into());
}
