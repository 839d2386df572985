//! The ways to give sources and receivers, and the mistakes in them.

use super::{misfit, traces};
use crate::common::{Run, Sandbox, devices};
use crate::support::assert_refused;
use npyz::WriterBuilder;
use slabwise::Case;
use std::fs::File;

fn read(sandbox: &Sandbox, survey: &str) -> slabwise::Result<Case> {
    let grid = "grid = { points = [41, 30], spacing = 1 }\nboundary.x = 'fixed'\ntime = { dt = 0.1, steps = 1 }";
    sandbox.write("shot/case.toml", &format!("physics = 'wave'\n{grid}\n[wave]\nspeed = 2\n{survey}"));
    Case::read(sandbox.path("shot/case.toml"))
}

fn save(sandbox: &Sandbox, name: &str, shape: &[u64], values: impl IntoIterator<Item = f64>) {
    let options = npyz::WriteOptions::new().default_dtype().shape(shape);
    let mut file = options.writer(File::create(sandbox.path(name)).unwrap()).begin_nd().unwrap();
    file.extend(values).and_then(|()| file.finish()).unwrap();
}

#[test]
fn a_wavelet_is_the_same_as_a_formula_and_as_a_file() {
    let sandbox = Sandbox::new();
    let ricker = |time: f64| {
        let square = (std::f64::consts::PI * 0.2 * (time - 6.0)).powi(2);
        (1.0 - 2.0 * square) * (-square).exp()
    };
    let times = || (0..=300).map(|n| 0.05 * f64::from(n));
    let rows: String = times().map(|time| format!("{},{time}\r\n", ricker(time))).collect();
    sandbox.write("shot/timed.csv", &format!("Amplitude,Time (s)\r\n{rows}"));
    save(&sandbox, "shot/bare.npy", &[301], times().map(ricker));
    let of = |signals: &[&str]| {
        let sources: String =
            signals.iter().map(|own| format!("[[wave.sources]]\nposition = [9.5, 7]\n{own}\n")).collect();
        traces(&read(&sandbox, &format!("receivers.points = [[20, 11.2]]\n{sources}")).unwrap(), 150).1
    };
    let expected = of(&["ricker = { frequency = 0.2, delay = 6 }"]);
    let formula = "formula = 'if(t < 20, 1 - 2 * (pi * 0.2 * (t - 6))^2, 7) * exp(-(pi * 0.2 * (t - 6))^2)'";
    for signals in [
        &[formula][..],
        &["file = 'timed.csv'"],
        &["file = 'bare.npy'\ninterval = 0.05"],
        &["file = 'timed.csv'\namplitude = 3", &format!("{formula}\namplitude = -2")],
    ] {
        assert!(misfit(&of(signals), &expected) < 1e-5, "{signals:?}");
    }
}

#[test]
fn points_lines_and_files_give_traces_in_that_order_at_whole_steps() {
    let sandbox = Sandbox::new();
    sandbox.write("shot/stations.txt", "# x y\n30.5\t2\n1 1\n");
    save(&sandbox, "shot/stations.npy", &[2, 2], [30.5, 2.0, 1.0, 1.0]);
    let of = |receivers: &str| {
        let survey = format!("sources = {{ position = [20, 9], ricker = 0.2 }}\nreceivers = {{ {receivers} }}");
        traces(&read(&sandbox, &survey).unwrap(), 100)
    };
    let (times, all) = of("points = [[1, 1], [10, 30], [12.5, 25], [15, 20], [30.5, 2], [1, 1]]");
    assert_eq!(all.dim(), (101, 6));
    for (file, sampling) in [("txt", "interval = 0.3"), ("npy", "interval = '3 * 0.1'"), ("npy", "steps = 3")] {
        let line = "lines = [{ from = [10, 30], to = [15, 20], count = 3 }]";
        let (some_times, some) = of(&format!("file = 'stations.{file}', {line}, points = [[1, 1]], {sampling}"));
        assert_eq!(some_times, times.iter().copied().step_by(3).collect::<Vec<_>>());
        assert_eq!(some, all.slice(slabwise::ndarray::s![..;3, ..]));
    }
}

#[test]
fn mistakes_are_named_with_their_place() {
    let sandbox = Sandbox::new();
    sandbox.write("shot/far.csv", "x,y\n1,2\n\n41,2\n");
    sandbox.write("shot/deep.csv", "x,y,z\n1,0,2\n3,0,2\n");
    sandbox.write("shot/back.csv", "0,1\n2,1\n1,0\n");
    sandbox.write("shot/bare.txt", "1\nnan\n");
    save(&sandbox, "shot/wide.npy", &[2, 3], [1.0; 6]);
    let source = |keys: &str| format!("sources = [{{ position = [1, 2], {keys} }}]");
    for (survey, phrases) in [
        (
            "sources = [{ position = [1], ricker = 1 }]".into(),
            ["case.toml:7: wave.sources[0].position", "has 1 entries"],
        ),
        ("sources = [{ position = [-1, 2], ricker = 1 }]".into(), ["x = -1 is outside the grid", "0 to 40"]),
        (source("amplitude = 2"), ["wave.sources[0]", "give one of `ricker`"]),
        (source("ricker = 1, formula = 't'"), ["wave.sources[0]", "give one of `ricker`"]),
        (source("ricker = -1"), ["wave.sources[0].ricker", "must be positive"]),
        (source("ricker = { frequncy = 1 }"), ["ricker.frequncy", "`frequency`"]),
        (source("formula = 'sin(x * t)'"), ["wave.sources[0].formula", "`x`"]),
        (source("formula = 'sin(t) / t'"), ["wave.sources[0].formula", "NaN at t = 0"]),
        (source("file = 'none.csv'"), ["none.csv", "cannot open it"]),
        (source("file = 'back.csv'"), ["back.csv: line 3", "1 follows 2"]),
        (source("file = 'bare.txt'"), ["bare.txt: line 1", "give their `interval`"]),
        (source("file = 'bare.txt', interval = 1"), ["bare.txt: line 2", "not finite"]),
        ("receivers.file = 'deep.csv'".into(), ["deep.csv", "its y is 0 and its z is not"]),
        ("receivers.file = 'far.csv'".into(), ["far.csv: line 4", "x = 41 is outside"]),
        ("receivers.file = 'wide.npy'".into(), ["[2, 3]", "(x, y)"]),
        ("receivers.interval = 1".into(), ["wave.receivers", "give from 1 to 100000"]),
        ("receivers.lines = [{ from = [0, 0], to = [1, 1], count = 1e15 }]".into(), ["lines[0].count", "100000"]),
        ("receivers = { points = [[1, 1]], steps = 2, interval = 1 }".into(), ["receivers.steps", "either"]),
    ] {
        assert_refused(read(&sandbox, &survey), &phrases);
    }
}

#[test]
fn a_silent_source_is_refused_unless_others_sound() {
    let (sandbox, silent) = (Sandbox::new(), "{ position = [40, 2], ricker = 0.05 }");
    assert_refused(read(&sandbox, &format!("sources = [{silent}]")), &["wave.sources", "on a fixed face"]);
    read(&sandbox, &format!("sources = [{silent}, {{ position = [20, 2], ricker = 0.05 }}]")).unwrap();
    let outcome = sandbox.solver(&format!("shot/case.toml --devices {}", devices(1))).succeeds();
    outcome.logged(&["wave.sources[0]: it lies on a fixed face"]);
}
