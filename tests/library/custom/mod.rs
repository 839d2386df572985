//! Equations that the user types.

mod exact;
mod faces;
mod guards;
mod jobs;
mod language;
mod mistakes;

use slabwise::{Case, Simulation};

/// Fields `u` and `v` that stand still on 16 x 12 points, with the given keys.
fn custom(settings: &[(&str, &str)]) -> Case {
    try_custom(settings).unwrap_or_else(|error| panic!("{error}"))
}

/// The keys are set all at once, as they may not be valid one by one.
fn try_custom(settings: &[(&str, &str)]) -> slabwise::Result<Case> {
    let defaults = [
        ("physics", "'custom'"),
        ("grid.points", "[16, 12]"),
        ("custom.fields", "['u', 'v']"),
        ("custom.ddt", "{ u = 0, v = 0 }"),
        ("time", "{ dt = 1, steps = 1 }"),
    ];
    let kept = defaults.iter().filter(|(key, _)| settings.iter().all(|(given, _)| given != key));
    Case::from_toml(&kept.chain(settings).map(|(key, value)| format!("{key} = {value}\n")).collect::<String>())
}

/// The largest difference of a field from a function of x, y and z, on a grid that starts at 0.
fn error(simulation: &Simulation, field: &str, spacing: f64, exact: impl Fn([f64; 3]) -> f64) -> f64 {
    let values = crate::support::whole(simulation, field);
    let errors =
        values.indexed_iter().map(|((k, j, i), value)| (value - exact([i, j, k].map(|n| n as f64 * spacing))).abs());
    errors.max_by(f64::total_cmp).unwrap()
}

/// For errors at two resolutions, of which the second is twice the first.
#[track_caller]
fn assert_order(what: &str, [coarse, fine]: [f64; 2], expected: f64) {
    let order = (coarse / fine).log2();
    println!("{what}: errors {coarse:.1e} and {fine:.1e}, order {order:.2}");
    assert!((order - expected).abs() < 0.25, "{what} has order {order}, not {expected}: {coarse:e}, {fine:e}");
}
