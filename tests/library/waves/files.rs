//! Traces, raw files and small snapshots.

use crate::common::{Results, Run, Sandbox, binary, devices, wait_for};
use std::fs;

pub const SHOT: &str = r#"
physics = "wave"
grid = { points = [23, 19, 37], spacing = [1, 1.1, 0.9] }
boundary = { x = ["mirror", "absorbing"], z = ["fixed", "absorbing"] }
time = { dt = 0.15, steps = 60 }

[wave]
speed = "1.5 + 0.02 * z + 0.1 * sin(x)"
order = 4
max_dispersion = false
absorbing_width = 5
sources = [{ position = [1.2, 10.1, 16.5], ricker = 0.4 }, { position = [11, 0.3, 1], formula = "sin(t)" }]
receivers = { lines = [{ from = [0, 0, 0.3], to = [22, 20.9, 32.4], count = 9 }], steps = 3 }

[output]
snapshots = { steps = 10 }
raw = true
checkpoints = { steps = 21 }
"#;

pub fn shot() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("shot.toml", SHOT);
    sandbox
}

fn run(sandbox: &Sandbox, arguments: &str) -> std::process::Command {
    sandbox.solver(&format!("shot.toml --devices {} {arguments}", devices(1)))
}

/// What depends on neither the layout nor the jobs.
fn results(sandbox: &Sandbox, folder: &str) -> Results {
    let mut files = sandbox.files(folder);
    files.retain(|name, _| ["trace", "data", "run.xdmf"].iter().any(|start| name.starts_with(start)));
    files
}

#[test]
fn traces_and_raw_files_have_the_same_bits_on_any_layout_and_from_the_resolved_case() {
    let sandbox = shot();
    run(&sandbox, "--output one").succeeds();
    let expected = results(&sandbox, "one");
    assert_eq!(expected.len(), 2 + 8 + 1);
    for (ranks, blocks, cut) in [(2, 2, "[1,1,2]"), (4, 1, "[2,2,1]")] {
        let layout = format!("--devices {} --set grid.ranks={cut} --output {ranks}", devices(blocks));
        sandbox.mpirun(ranks, &format!("one/case.toml {layout}")).succeeds();
        assert!(results(&sandbox, &ranks.to_string()) == expected, "{cut}");
    }
}

#[test]
fn a_resumed_run_cuts_them_back_and_leaves_those_of_an_unbroken_one() {
    let sandbox = shot();
    run(&sandbox, "--output whole").succeeds();
    run(&sandbox, "--output parts --set time.steps=25").succeeds();
    run(&sandbox, "--output parts --set time.steps=53 --resume").succeeds();
    fs::remove_file(sandbox.path("parts/checkpoints/step-000000053.ckpt")).unwrap();
    run(&sandbox, "--output parts --resume --set output.raw.steps=5").fails(2, &["numbered by 10 steps"]);
    run(&sandbox, "--output parts --resume").succeeds().logged(&["resuming at step 42"]);
    let [mut whole, mut parts] = ["whole", "parts"].map(|folder| results(&sandbox, folder));
    // The first job has left a snapshot of its last step.
    assert!(whole.remove("run.xdmf") != parts.remove("run.xdmf") && whole == parts);

    let moved = "--output parts --resume --set time.steps=66 --set wave.receivers.points=[[1,1,1]]";
    run(&sandbox, moved).succeeds().logged(&["the receivers have changed"]);
    assert!(
        sandbox
            .files("parts")
            .iter()
            .any(|(name, bytes)| name.ends_with("/traces.npy") && *bytes == whole["traces.npy"])
    );
}

#[test]
fn a_raw_file_holds_its_snapshots_values_as_doubles() {
    let sandbox = shot();
    run(&sandbox, "--output out --set precision=f32 --set time.steps=45").succeeds();
    assert_eq!(sandbox.files("out/data").keys().last().unwrap(), "00004.dat");
    for number in 0..=4 {
        let file = hdf5_metno::File::open(sandbox.path(&format!("out/snapshots/step-{:09}.h5", 10 * number))).unwrap();
        let [step, time] = ["step", "time"].map(|name| file.attr(name).unwrap().read_scalar::<f64>().unwrap());
        assert_eq!([step, time], [f64::from(10 * number), f64::from(10 * number) * 0.15]);
        let values = file.dataset("u").unwrap().read_raw::<f64>().unwrap();
        let bytes: Vec<_> = values.into_iter().flat_map(f64::to_le_bytes).collect();
        assert!(bytes == fs::read(sandbox.path(&format!("out/data/{number:05}.dat"))).unwrap());
    }
}

#[test]
fn only_our_own_traces_and_raw_files_are_replaced() {
    let sandbox = shot();
    for name in ["traces.npy", "data/00900.dat", "data.json"] {
        sandbox.write(&format!("theirs/{name}"), "theirs");
        run(&sandbox, "--output theirs --overwrite").fails(2, &[name, "never replaced"]);
        fs::remove_file(sandbox.path(&format!("theirs/{name}"))).unwrap();
    }
    run(&sandbox, "--output out").succeeds();
    sandbox.write("out/data/plot.py", "theirs");
    let again = "--output out --overwrite --set wave.receivers";
    run(&sandbox, &format!("{again}.file=out/trace_positions.npy")).fails(2, &["is an input of this run"]);
    run(&sandbox, &format!("{again}=false --set output.raw=false")).succeeds();
    assert_eq!(results(&sandbox, "out").into_keys().collect::<Vec<_>>(), ["data/plot.py", "run.xdmf"]);
}

#[test]
#[ignore = "needs python3 with numpy"]
fn numpy_reads_the_traces_while_the_run_goes_on() {
    const READER: &str = "
import numpy as np
lengths = set()
while len(lengths) < 4:
    traces = np.load('out/traces.npy')
    assert traces['u'].shape == (len(traces), 9) and np.array_equal(traces['step'], 3 * np.arange(len(traces)))
    assert np.array_equal(traces['time'], 0.15 * traces['step'])
    lengths.add(len(traces))
assert np.load('out/trace_positions.npy')[-1].tolist() == [22, 20.9, 32.4]
";
    let sandbox = shot();
    let job = run(&sandbox, "--output out --set time.steps=1e12 --set output={}").start();
    wait_for("the traces", || sandbox.path("out/traces.npy").exists().then_some(()));
    sandbox.command("python3").args(["-c", READER]).succeeds();
    sandbox.write("out/STOP", "");
    job.finish().exited_with(75);
}

#[test]
#[ignore = "needs python3 with devito"]
fn the_traces_of_a_layered_model_match_devitos() {
    let sandbox = Sandbox::new();
    sandbox.write("against_devito.py", include_str!("against_devito.py"));
    let arguments = ["against_devito.py", "traces", &binary(), "--devices", &devices(1)];
    let outcome = sandbox.command("python3").args(arguments).succeeds();
    assert_eq!(outcome.stdout.matches("every trace is within").count(), 2);
    println!("{}", outcome.stdout);
}
