//! Every GPU kernel gives the bits of the CPU.

use crate::common::{Results, Run, STIRRED, Sandbox};

const EVERY_TERM: &str = "--set mhd.upwind=true --set mhd.imposed_field=[0.1,0.2,0.3] --set mhd.bulk_viscosity=0.01 \
                          --set mhd.forcing={magnitude=0.1,helicity=1,kmin=1,kmax=2.5}";
const FEWEST_TERMS: &str = "--set mhd={entropy=false,magnetic=false,viscosity=0.02} \
                            --set initial={lnrho='0.1*noise()',ux='0.1*noise()',uz='0.1*noise()'}";

fn sandbox() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("chosen.toml", &STIRRED.replace("dt = 0.005", "cfl = 0.4"));
    sandbox
}

/// The series and the snapshots.
fn results(case: &str, devices: &str, variant: Option<&str>) -> Results {
    let sandbox = sandbox();
    let mut solver = sandbox.solver(&format!("chosen.toml {case} --devices {devices} --output out"));
    solver.envs(variant.map(|name| ("SLABWISE_KERNEL", name))).succeeds();
    sandbox.results("out")
}

/// The refusal of an unknown variant lists the known ones.
fn variants(case: &str) -> Vec<String> {
    let sandbox = sandbox();
    let mut solver = sandbox.solver(&format!("chosen.toml {case} --devices 0"));
    let refusal = solver.env("SLABWISE_KERNEL", "unknown").fails(2, &["variants: "]).stderr;
    refusal.rsplit("variants: ").next().unwrap().trim().split(", ").map(String::from).collect()
}

fn check_every_variant(case: &str) {
    let expected = &results(case, "cpu", None);
    std::thread::scope(|scope| {
        for variant in variants(case) {
            scope.spawn(move || assert!(results(case, "0,0", Some(&variant)) == *expected, "{variant}: {case}"));
        }
    });
}

#[test]
#[ignore = "needs a GPU"]
fn every_variant_in_double_precision_on_a_gpu() {
    check_every_variant(&format!("{EVERY_TERM} --set grid.points=[53,29,37]"));
}

#[test]
#[ignore = "needs a GPU"]
fn every_variant_in_single_precision_on_a_gpu() {
    check_every_variant(&format!("{EVERY_TERM} --set grid.points=[71,29,37] --set precision=f32"));
}

#[test]
#[ignore = "needs a GPU"]
fn thin_grids_and_mixed_devices_on_a_gpu() {
    let case = |points: &str| format!("{FEWEST_TERMS} --set grid.points={points}");
    std::thread::scope(|scope| {
        for (points, devices) in [("[5,2,31]", "0"), ("[40,19,2]", "0"), ("[19,43]", "0,cpu"), ("[101]", "0,0")] {
            let same = move || results(&case(points), devices, None) == results(&case(points), "cpu", None);
            scope.spawn(move || assert!(same(), "{points} on {devices}"));
        }
    });
}

#[test]
#[ignore = "needs a GPU"]
fn one_rank_compiles_and_tunes_for_all_on_a_gpu() {
    let sandbox = sandbox();
    sandbox.mpirun_through(3, r#"SLABWISE_CACHE=cache-$rank exec "$@""#, "chosen.toml --devices 0").succeeds();
    assert_eq!([0, 1, 2].map(|rank| sandbox.path(&format!("cache-{rank}")).exists()), [true, false, false]);
}
