//! A run is never lost: it can be stopped or killed at any moment, and goes on with the same bits.

mod blow_ups;
mod changes;
mod copies;
mod damage;
mod folders;
mod formats;
mod inputs;
mod kills;
mod remeshing;
mod resuming;
mod stopping;

use crate::common::{STIRRED, Sandbox, assert_same_files, devices, wait_for};
use std::process::Command;

/// Forced, with steps that the flow chooses, and with every kind of output.
const BUSY: &str = r#"
[mhd.forcing]
magnitude = 0.05
helicity = 1
kmin = 1
kmax = 2.5
seed = 7
hold = { steps = 3 }

[time]
cfl = 0.1
steps = 40

[output]
series = { steps = 3 }
snapshots = { time = 0.07 }
checkpoints = { steps = 10 }
probes = { steps = 4, fields = ["ux", "bz"], points = [[1, 2, 6], [0, 0, 0]] }
streams.movie = { steps = 7, fields = ["jz"], plane = { y = 1 }, precision = "f32" }
"#;

/// For a job that only a stop ends.
const ENDLESS: &str = "stirred.toml --set time.steps=1000000000 --set output.snapshots={} --output out";

/// Also holds [`BUSY`], after the fields of `stirred.toml`, as `busy.toml`.
fn sandbox() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("busy.toml", &[STIRRED.split("[time]").next().unwrap(), BUSY].concat());
    sandbox
}

/// The solver on `ranks` ranks of `blocks` blocks each. A single rank has no launcher.
fn on(sandbox: &Sandbox, (ranks, blocks): (usize, usize), arguments: &str) -> Command {
    let arguments = format!("{arguments} --threads 1 --devices {}", devices(blocks));
    if ranks == 1 { sandbox.solver(&arguments) } else { sandbox.mpirun(ranks, &arguments) }
}

/// Each rank leaves its process number in a file for [`process_of`].
fn traceable(sandbox: &Sandbox, (ranks, blocks): (usize, usize), arguments: &str) -> Command {
    let arguments = format!("{arguments} --threads 1 --devices {}", devices(blocks));
    sandbox.mpirun_through(ranks, r#"echo $$ > "process-$rank"; exec "$@""#, &arguments)
}

fn process_of(sandbox: &Sandbox, rank: usize) -> u32 {
    sandbox.read(&format!("process-{rank}")).trim().parse().unwrap()
}

/// The step of the last whole row of the series in `out`.
fn latest_row(sandbox: &Sandbox) -> Option<u64> {
    let series = std::fs::read_to_string(sandbox.path("out/series.csv")).ok()?;
    series.rsplit('\n').nth(1)?.split(',').next()?.parse().ok()
}

#[track_caller]
fn wait_for_step(sandbox: &Sandbox, step: u64) {
    wait_for("a row of the series", || latest_row(sandbox).filter(|&latest| latest >= step));
}

fn checkpoint(step: u64) -> String {
    format!("checkpoints/step-{step:09}.ckpt")
}

/// The steps of the files in a folder, all of which must be numbered.
fn steps_in(sandbox: &Sandbox, folder: &str) -> Vec<u64> {
    let step = |name: String| name.strip_prefix("step-").expect(&name)[..9].parse().unwrap();
    sandbox.files(folder).into_keys().map(step).collect()
}

#[track_caller]
fn assert_same_results(sandbox: &Sandbox, found: &str, expected: &str) {
    assert_same_files(&sandbox.results(found), &sandbox.results(expected), found);
}

/// Leaves a folder as if its job had been killed before the checkpoints after `step` had their names.
fn lose_checkpoints_after(sandbox: &Sandbox, folder: &str, step: u64) {
    let later = steps_in(sandbox, &format!("{folder}/checkpoints")).into_iter().filter(|&own| own > step);
    for name in later.map(checkpoint).chain(["summary.json".into()]) {
        std::fs::remove_file(sandbox.path(folder).join(name)).unwrap();
    }
}

fn field(sandbox: &Sandbox, folder: &str, step: u64, name: &str) -> Vec<f64> {
    let file = hdf5_metno::File::open(sandbox.path(&format!("{folder}/snapshots/step-{step:09}.h5"))).unwrap();
    file.dataset(name).unwrap().read_raw().unwrap()
}
