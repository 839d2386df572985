//! The leapfrog of waves: its arithmetic, its steps, and the same bits however it is run.

mod arithmetic;
mod kernels;
mod layouts;
mod steps;

use crate::common::{Results, Run, Sandbox, assert_same_files};

/// Between them they have each wall at each end, beside each other wall.
const FACES: [[&str; 3]; 4] = [
    ["'periodic'", "['fixed', 'absorbing']", "['absorbing', 'mirror']"],
    ["['mirror', 'fixed']", "'periodic'", "['fixed', 'absorbing']"],
    ["'absorbing'", "['absorbing', 'mirror']", "'periodic'"],
    ["['fixed', 'mirror']", "['mirror', 'fixed']", "['mirror', 'fixed']"],
];

/// Noise on a grid, with sources and receivers near its corners and in its middle. Odd `faces` have one speed.
fn noisy(points: &[usize], faces: usize, order: usize) -> String {
    let axes = || ["x", "y", "z"].into_iter().zip(FACES[faces]).take(points.len());
    let boundary: Vec<_> = axes().map(|(axis, face)| format!("{axis} = {face}")).collect();
    let at = |share: f64| format!("{:?}", points.iter().map(|&count| share * (count - 1) as f64).collect::<Vec<_>>());
    let (near, middle, far) = (at(0.013), at(0.497), at(0.991));
    let speed = if faces % 2 == 1 { "1.1" } else { "'1 + 0.2 * sin(x + 2 * y + 3 * z)'" };
    format!(
        "physics = 'wave'
        grid = {{ points = {points:?}, spacing = 1 }}
        boundary = {{ {} }}
        initial = {{ u = 'noise()', velocity = 'noise()' }}
        time = {{ dt = 0.3, steps = 41 }}
        output = {{ series.steps = 19, snapshots.steps = 19, checkpoints.steps = 38 }}
        [wave]
        speed = {speed}
        order = {order}
        max_dispersion = false
        absorbing_width = 7
        sources = [{{ position = {near}, ricker = 0.2 }}, {{ position = {middle}, formula = 'cos(t)' }}]
        receivers = {{ lines = [{{ from = {near}, to = {far}, count = 7 }}], steps = 3 }}",
        boundary.join(", ")
    )
}

/// The series, the snapshots and the traces in the folder `out`.
/// A case, with its results from one step per pass on one block.
struct Comparison {
    sandbox: Sandbox,
    expected: Results,
}

impl Comparison {
    const CASE: &str = "noisy.toml --output out --overwrite";

    fn new(text: &str, devices: &str) -> Self {
        let sandbox = Sandbox::new();
        sandbox.write("noisy.toml", text);
        sandbox
            .solver(&format!("{} --set wave.steps_per_pass=1 --devices {devices} --threads 1", Self::CASE))
            .succeeds();
        let expected = sandbox.results("out");
        assert_eq!(expected.keys().filter(|name| name.ends_with(".h5")).count(), 4);
        Self { sandbox, expected }
    }

    #[track_caller]
    fn check_job(&self, job: &mut std::process::Command) {
        let run = format!("{}\n{}", job.succeeds(), self.sandbox.read("noisy.toml"));
        assert_same_files(&self.sandbox.results("out"), &self.expected, run);
    }

    #[track_caller]
    fn check(&self, options: &str) {
        self.check_job(&mut self.sandbox.solver(&format!("{} {options}", Self::CASE)));
    }
}
