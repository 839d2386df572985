//! Snapshots and series have the same bits on any layout, and under any output schedule.

use crate::common::{Results, Run, STIRRED, Sandbox, assert_same_files, devices, halo};
use std::process::Command;

const FORCED: &str = "--set mhd.upwind=true --set mhd.forcing.magnitude=0.1 --set mhd.forcing.helicity=1 \
                      --set mhd.forcing.kmin=1 --set mhd.forcing.kmax=2.5 --set mhd.forcing.seed=7";

/// A case, with its results on one block and one thread.
struct Comparison {
    sandbox: Sandbox,
    case: String,
    expected: Results,
}

impl Comparison {
    fn new(text: &str, overrides: &str) -> Self {
        let sandbox = Sandbox::new();
        sandbox.write("compared.toml", text);
        let case = format!("compared.toml {overrides} --output out --overwrite");
        sandbox.solver(&format!("{case} --devices {} --threads 1", devices(1))).succeeds();
        let speeds = sandbox.column("out", "u_rms");
        assert!(speeds.is_sorted_by(|earlier, later| earlier != later), "the flow must evolve: {speeds:?}");
        let expected = results(&sandbox);
        assert_eq!(expected.keys().filter(|name| name.ends_with(".h5")).count(), 4);
        Self { sandbox, case, expected }
    }

    fn fixed(overrides: &str) -> Self {
        Self::new(STIRRED, overrides)
    }

    fn with_chosen_steps(overrides: &str) -> Self {
        Self::new(&STIRRED.replace("dt = 0.005", "cfl = 0.4"), overrides)
    }

    fn job(&self, ranks: usize, blocks: usize, options: &str) -> Command {
        let halo = if options.contains("--halo") { String::new() } else { halo() };
        self.sandbox.mpirun(ranks, &format!("{} --devices {} {halo} {options}", self.case, devices(blocks)))
    }

    #[track_caller]
    fn check_job(&self, job: &mut Command) {
        let outcome = job.succeeds();
        assert_same_files(&results(&self.sandbox), &self.expected, outcome);
    }

    #[track_caller]
    fn check(&self, ranks: usize, blocks: usize, options: &str) {
        self.check_job(&mut self.job(ranks, blocks, options));
        assert_eq!(self.sandbox.json("out/summary.json")["layout"]["blocks"], ranks * blocks);
    }

    fn check_every_layout(&self) {
        for (ranks, blocks) in (1..=4).flat_map(|ranks| (1..=3).map(move |blocks| (ranks, blocks))) {
            self.check(ranks, blocks, "");
            self.check(ranks, blocks, "--no-overlap");
        }
    }
}

/// The results and the checkpoints, which hold no layout either.
fn results(sandbox: &Sandbox) -> Results {
    let checkpoints = sandbox.files("out/checkpoints");
    sandbox.results("out").into_iter().chain(checkpoints).collect()
}

#[test]
fn three_dimensions() {
    Comparison::fixed("").check_every_layout();
}

#[test]
fn two_dimensions() {
    Comparison::fixed("--set grid.points=[19,43]").check_every_layout();
}

#[test]
fn one_dimension() {
    Comparison::fixed("--set grid.points=[101]").check_every_layout();
}

#[test]
fn every_shape_of_cut() {
    let comparison = Comparison::with_chosen_steps(&format!("{FORCED} --set grid.points=[139,37,19]"));
    let shapes = [[2, 1, 1], [1, 3, 1], [2, 2, 1], [3, 1, 2], [1, 2, 2], [2, 2, 2]];
    for (number, ranks) in shapes.into_iter().enumerate() {
        let options = format!("--set grid.ranks={ranks:?}").replace(", ", ",");
        comparison.check(ranks.iter().product(), 1 + number % 2, &options);
        assert_eq!(comparison.sandbox.json("out/summary.json")["layout"]["rank_grid"], serde_json::json!(ranks));
    }
    comparison.check(4, 2, "--set grid.ranks=[2,2,1] --no-overlap");
}

#[test]
fn the_devices_of_a_rank_are_cut_along_any_axes() {
    // Each axis has room for few blocks, which leaves one way to cut the grid.
    let cuts = [("[7,8,7]", 1, 8, [2, 2, 2]), ("[7,8,7]", 2, 4, [2, 2, 2]), ("[13,8,5]", 2, 4, [4, 2, 1])];
    for (points, ranks, blocks, expected) in cuts {
        let comparison = Comparison::with_chosen_steps(&format!("--set grid.points={points}"));
        comparison.check(ranks, blocks, "");
        assert_eq!(comparison.sandbox.json("out/summary.json")["layout"]["block_grid"], serde_json::json!(expected));
    }
    let comparison = Comparison::fixed("--set grid.points=[11,43,7]");
    comparison.check(2, 3, "--set grid.ranks=[1,1,2]");
    assert_eq!(comparison.sandbox.json("out/summary.json")["layout"]["cut_axis"], "y");
}

#[test]
fn cuts_of_thin_blocks_and_flat_grids() {
    let thin = Comparison::fixed("--set precision=f32");
    thin.check(6, 1, "--set grid.ranks=[3,2,1]");
    thin.check_job(thin.job(4, 2, "--set grid.ranks=[2,1,'auto']").env("SLABWISE_CHUNK_BYTES", "777"));
    Comparison::fixed("--set grid.points=[79,43]").check(4, 2, "--set grid.ranks=[2,2]");
    Comparison::fixed("--set grid.points=[13,1,23]").check(4, 1, "--set grid.ranks=[2,1,2]");
}

#[test]
fn a_grid_that_lacks_its_middle_axis() {
    Comparison::fixed("--set grid.points=[13,1,23]").check(3, 2, "");
}

#[test]
fn threads_and_blocks_with_an_interior() {
    let comparison = Comparison::fixed("--set grid.points=[67,29,53]");
    comparison.check(1, 1, "--threads 3");
    comparison.check(2, 1, "--threads 2");
    comparison.check(2, 2, "--threads 5 --no-overlap");
}

/// On a CPU the two routes are one. A GPU takes the second only under an MPI that is built for it.
#[test]
#[ignore = "needs a GPU and a CUDA-aware MPI"]
fn either_halo_route_with_cuda_aware_mpi() {
    assert_ne!(devices(1), "cpu", "SLABWISE_TEST_DEVICES must name a GPU");
    let comparison = Comparison::fixed("");
    for route in ["staged", "cuda-aware"] {
        comparison.check(2, 2, &format!("--halo {route}"));
        assert_eq!(comparison.sandbox.json("out/summary.json")["layout"]["halo"], route);
    }
}

#[test]
fn messages_and_writes_in_tiny_chunks() {
    let comparison = Comparison::fixed("");
    for (ranks, blocks, bytes) in [(2, 1, "1000"), (3, 2, "777")] {
        comparison.check_job(comparison.job(ranks, blocks, "").env("SLABWISE_CHUNK_BYTES", bytes));
    }
}

#[test]
fn single_precision() {
    for points in ["[11,7,37]", "[19,43]", "[101]"] {
        let comparison = Comparison::with_chosen_steps(&format!("--set precision=f32 --set grid.points={points}"));
        comparison.check(2, 3, "");
        comparison.check(3, 1, "--no-overlap");
    }
}

#[test]
fn chosen_steps_with_forcing() {
    let comparison = Comparison::with_chosen_steps(FORCED);
    comparison.check(1, 3, "");
    comparison.check(3, 1, "");
    comparison.check(4, 2, "--no-overlap");
}

#[test]
fn results_do_not_depend_on_the_output_schedule() {
    const LAST: &str = "snapshots/step-000000010.h5";
    for comparison in [Comparison::fixed(FORCED), Comparison::with_chosen_steps(FORCED)] {
        let series = String::from_utf8(comparison.expected["series.csv"].clone()).unwrap();
        for (rows, snapshots) in [("false", "{}"), ("{steps=1}", "{steps=1}"), ("{time=0.013}", "{time=0.031}")] {
            let schedules = format!("--set output.series={rows} --set output.snapshots={snapshots}");
            comparison.job(2, 1, &schedules).succeeds();
            let found = results(&comparison.sandbox);
            assert!(found[LAST] == comparison.expected[LAST], "{schedules}");
            let last_row = |bytes: &Vec<u8>| String::from_utf8_lossy(bytes).lines().last().map(String::from);
            let expected = series.lines().last().filter(|_| rows != "false").map(String::from);
            assert_eq!(found.get("series.csv").and_then(last_row), expected, "{schedules}");
        }
    }
}
