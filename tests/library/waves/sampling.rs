//! Receivers get the interval that they ask for.

use crate::common::{Run, Sandbox, devices};

const LINE: &str = "physics = 'wave'\ngrid.points = [64]\ninitial.u = 'sin(x)'\ntime.end = 1
                    wave.receivers = { points = [[1]], interval = 0.1 }";

fn line() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("case.toml", LINE);
    sandbox
}

fn run(sandbox: &Sandbox, options: &str) -> std::process::Command {
    sandbox.solver(&format!("case.toml --output out --devices {} {options}", devices(1)))
}

/// The time and the value of each sample of the one receiver.
pub fn samples(sandbox: &Sandbox) -> Vec<[f64; 2]> {
    const HEADER: usize = 320;
    let bytes = std::fs::read(sandbox.path("out/traces.npy")).unwrap();
    let words = bytes[HEADER..].as_chunks::<8>().0;
    words.chunks(3).map(|record| [record[1], record[2]].map(f64::from_le_bytes)).collect()
}

#[track_caller]
fn assert_sampled(sandbox: &Sandbox, interval: f64, count: usize) {
    let samples = samples(sandbox);
    assert_eq!(samples.len(), count);
    for (number, [time, value]) in (0..).zip(samples) {
        assert!((time - interval * f64::from(number)).abs() < 1e-12, "sample {number} is at {time}");
        assert!((value - 1f64.sin() * time.cos()).abs() < 1e-3, "{value} at {time}");
    }
}

#[test]
fn a_chosen_step_divides_the_interval_and_if_it_can_the_end() {
    // cfl asks for steps of 0.039.
    for (interval, count, end) in [(0.1, 11, 1.0), (0.01, 101, 1.0), (0.15, 7, 1.0), (0.1234, 9, 33.0 * 0.1234 / 4.0)] {
        let sandbox = line();
        let outcome = run(&sandbox, &format!("--set wave.receivers.interval={interval}")).succeeds();
        assert!(!outcome.stderr.contains("warning"), "{outcome}");
        assert_sampled(&sandbox, interval, count);
        assert!((sandbox.json("out/summary.json")["time"].as_f64().unwrap() - end).abs() < 1e-12, "{interval}");
    }
}

#[test]
fn samples_stay_at_multiples_of_the_interval_when_a_resumed_run_changes_its_step() {
    let sandbox = line();
    run(&sandbox, "--set time.steps=7").succeeds();
    run(&sandbox, "--resume --set time.cfl=0.25").succeeds();
    assert_sampled(&sandbox, 0.1, 11);
}

#[test]
fn a_given_step_must_divide_the_interval() {
    let sandbox = line();
    run(&sandbox, "--set time.dt=0.03").fails(2, &["0.1 is no multiple of time.dt = 0.03", "\"0.1 / 4\""]);
    run(&sandbox, "--set time.dt=0.1/4").succeeds();
    assert_sampled(&sandbox, 0.1, 11);
}
