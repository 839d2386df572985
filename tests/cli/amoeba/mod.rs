//! AMOEBA, through the program.

mod cases;
mod commands;
mod ensembles;
mod faults;
mod habits;
mod mistakes;
mod reference;
mod restarts;
mod seeds;
mod shares;
mod stages;
mod trajectories;

use crate::common::{Run, Sandbox, devices, halo};
use serde_json::Value;
use std::process::Command;

/// Ranks, and devices for each.
type Layout = (usize, usize);
const ALONE: Layout = (1, 1);

const WATER_PARAMETERS: &str = include_str!("../../../launch/cases/water.prm");

/// Three molecules of water, away from any minimum.
const TRIMER: &str = "9 a water trimer
1 O  1.60  0.05  0.10 1 2 3
2 H  1.20  0.93  0.02 2 1
3 H  2.25  0.08  0.82 2 1
4 O -0.75  1.45 -0.10 1 5 6
5 H -1.35  0.68 -0.05 2 4
6 H -1.05  2.02 -0.83 2 4
7 O -0.85 -1.40  0.05 1 8 9
8 H  0.10 -1.55  0.02 2 7
9 H -1.22 -2.00  0.72 2 7
";
const TRIMER_KEY: &str = "parameters water\npolar-eps 0.0000000001\nrandomseed 1\n";

/// The smallest box of water that is worth the name. `[amoeba]` is its last table.
const BOX: &str = r#"physics = "amoeba"
time = { dt = 1, steps = 12 }
output = { series = { steps = 2 }, trajectory = { steps = 4 } }

[amoeba]
water = 27
seed = 1
keywords = ["ewald", "ewald-cutoff 4", "vdw-cutoff 4", "usolve-cutoff 3", "polar-eps 0.0000000001"]
"#;

/// It holds `trimer.xyz` with its key file and parameters, and [`BOX`] as `box.toml`.
fn sandbox() -> Sandbox {
    let sandbox = Sandbox::new();
    let files =
        [("water.prm", WATER_PARAMETERS), ("trimer.xyz", TRIMER), ("trimer.key", TRIMER_KEY), ("box.toml", BOX)];
    files.into_iter().for_each(|(name, text)| sandbox.write(name, text));
    sandbox
}

fn solver(sandbox: &Sandbox, (ranks, count): Layout, arguments: &str) -> Command {
    let arguments = format!("{arguments} --devices {} --threads 1", devices(count));
    if ranks == 1 { sandbox.solver(&arguments) } else { sandbox.mpirun(ranks, &format!("{arguments} {}", halo())) }
}

/// What `solver analyze --json` prints for a file of one frame.
#[track_caller]
fn analyze(sandbox: &Sandbox, layout: Layout, arguments: &str) -> Value {
    serde_json::from_str(&solver(sandbox, layout, &format!("analyze {arguments} --json")).succeeds().stdout).unwrap()
}

/// All those in a value, in order.
fn numbers(value: &Value) -> Vec<f64> {
    match value {
        Value::Array(items) => items.iter().flat_map(numbers).collect(),
        Value::Object(entries) => entries.values().flat_map(numbers).collect(),
        number => vec![number.as_f64().unwrap()],
    }
}

/// All those that stand between blanks or commas.
fn numbers_in(text: &str) -> Vec<f64> {
    text.split([' ', '\n', ',']).filter_map(|word| word.parse().ok()).collect()
}

#[track_caller]
fn largest_difference(ours: &[f64], theirs: &[f64]) -> f64 {
    assert!(!ours.is_empty() && ours.len() == theirs.len(), "{} numbers against {}", ours.len(), theirs.len());
    ours.iter().zip(theirs).map(|(a, b)| (a - b).abs()).max_by(f64::total_cmp).unwrap()
}
