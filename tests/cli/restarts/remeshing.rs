//! `[initial] from`: a new run from another's state, on the same grid or on another.

use super::{checkpoint, field, on, sandbox};
use crate::common::{Run, Sandbox};

const WAVES: &str = r#"
physics = "mhd"
grid = { points = [16, 20, 24], origin = 0.3 }
initial = { ux = "sin(x + y - z)", az = "cos(2 * z) * sin(x)" }
time = { dt = 0.01, steps = 0 }
"#;

fn with_waves() -> Sandbox {
    let sandbox = sandbox();
    sandbox.write("waves.toml", WAVES);
    sandbox
}

#[test]
fn the_same_grid_gets_the_same_bits_from_a_folder_a_checkpoint_or_a_snapshot() {
    let sandbox = sandbox();
    sandbox.solver("stirred.toml --output first").succeeds();
    sandbox.solver("stirred.toml --set output.checkpoints=false --output bare").succeeds();
    let named = format!("first/{}", checkpoint(10));
    for (from, step) in [("first", 10), ("bare", 10), (&named, 10), ("first/snapshots/step-000000004.h5", 4)] {
        let case = format!("stirred.toml --set initial={{from='{from}',uz=0.5}} --output out --overwrite");
        on(&sandbox, (1, 3), &case).succeeds();
        assert_eq!(field(&sandbox, "out", 0, "ss"), field(&sandbox, "first", step, "ss"), "{from}");
        assert!(field(&sandbox, "out", 0, "uz").iter().all(|&value| value == 0.5));
    }
    sandbox.solver("out/case.toml --output again").succeeds();
    assert_eq!(sandbox.read("again/series.csv"), sandbox.read("out/series.csv"));
}

#[test]
fn another_grid_gets_the_interpolant_with_the_same_bits_on_any_layout() {
    let sandbox = with_waves();
    sandbox.solver("waves.toml --output coarse").succeeds();
    for grid in [
        "grid={points=[41,33,50],origin=-1}",
        "grid={points=[9,7,30],size=['2*pi','2*pi','4*pi']}",
        "grid.points=[31,29]",
    ] {
        let case = format!("waves.toml --set {grid} --overwrite --output");
        sandbox.solver(&format!("{case} exact")).succeeds();
        let source = if grid.starts_with("grid.points") {
            "--set initial={from='flat'}"
        } else {
            "--set initial={from='coarse'}"
        };
        sandbox.solver("waves.toml --set grid.points=[16,20] --output flat --overwrite").succeeds();
        on(&sandbox, (1, 1), &format!("{case} one {source}")).succeeds();
        let cuts = if source.contains("flat") { "[2,2]" } else { "[2,1,2]" };
        on(&sandbox, (4, 2), &format!("{case} many {source} --set grid.ranks={cuts}")).succeeds();
        for name in ["ux", "az"] {
            let [exact, one, many] = ["exact", "one", "many"].map(|folder| field(&sandbox, folder, 0, name));
            assert_eq!(one, many);
            // Midway between points the error of six-point interpolation is 5 (k h)^6 / 1024 along each axis.
            let bound =
                5.0 / 1024.0 * ((4.0 * std::f64::consts::PI / 24.0).powi(6) + (std::f64::consts::TAU / 16.0).powi(6));
            assert!(one.iter().zip(exact).all(|(found, exact)| (found - exact).abs() < bound), "{grid}: {name}");
        }
    }
}

#[test]
fn a_flat_run_without_a_magnetic_field_can_start_a_full_one() {
    let sandbox = with_waves();
    sandbox
        .solver("waves.toml --set grid.points=[16,20] --set mhd.magnetic=false --set precision=f32 --output flat")
        .succeeds();
    let outcome = on(&sandbox, (2, 1), "waves.toml --set initial={from='flat',az='sin(x)'} --output out").succeeds();
    outcome.logged(&["start at their defaults: ax ay\n"]);
    assert_eq!(field(&sandbox, "out", 0, "ux"), field(&sandbox, "flat", 0, "ux").repeat(24));
}

#[test]
fn a_flat_run_takes_one_plane_of_a_full_one_and_says_which() {
    let sandbox = with_waves();
    sandbox.solver("waves.toml --set grid.origin=0 --output full").succeeds();
    let flat = "waves.toml --set grid={points=[16,20]} --set initial={from='full'} --output out";
    on(&sandbox, (2, 1), flat).succeeds().logged(&["only the values at z = 0\n"]);
    assert_eq!(field(&sandbox, "out", 0, "ux"), field(&sandbox, "full", 0, "ux")[..16 * 20]);
}

#[test]
fn what_cannot_be_a_start_is_refused_and_a_source_is_never_replaced() {
    let sandbox = with_waves();
    sandbox.solver("waves.toml --output first").succeeds();
    sandbox.write("empty/notes.txt", "");
    sandbox.write("cut.ckpt", "SLABWISE");
    let before = sandbox.files("first");
    for (arguments, phrases) in [
        ("--set initial.from=nowhere", ["initial.from", "cannot open"]),
        ("--set initial.from=empty", ["initial.from", "no valid checkpoint and no snapshot"]),
        ("--set initial.from=cut.ckpt", ["cut.ckpt", "cut short"]),
        ("--set initial.from=waves.toml", ["initial.from", "HDF5"]),
        ("--set initial.from=first --set grid.size=5", ["along x", "this one has 5"]),
        ("--set initial.from=first", [&checkpoint(0), "is an input of this run"]),
    ] {
        sandbox.solver(&format!("waves.toml {arguments} --output first --overwrite")).fails(2, &phrases);
    }
    assert!(sandbox.files("first") == before);
}
