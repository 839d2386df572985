//! Bad input is named with its key.

use crate::support::{after, assert_refused, devices, try_on, whole};
use slabwise::Case;

#[test]
fn mistakes_are_named() {
    let table: &[(&str, &[&str])] = &[
        ("flow.scheme = 'weno6'", &["flow.scheme", "weno5"]),
        ("flow.viscous_order = 4", &["flow.viscous_order", "6 or 8"]),
        ("flow.gamma = 1", &["flow.gamma"]),
        ("initial = { p = 1, T = 1 }", &["initial.p", "not both"]),
        ("initial.ux = 1", &["initial.ux", "rho u v w"]),
        ("initial.p = 'sin(x)'", &["initial.p", "positive"]),
        ("initial.rho = 0", &["initial.rho", "positive"]),
        ("boundary.x = 'outlow'", &["boundary.x", "outflow"]),
        ("boundary.x = { kind = 'wall', temprature = 1 }", &["boundary.x", "temperature"]),
        ("boundary.x = { kind = 'wall', temperature = -1 }", &["boundary.x.temperature", "positive"]),
        ("boundary.x = { kind = 'inflow', u = 'sin(s)' }", &["boundary.x", "unknown name `s`"]),
        ("boundary.x = { kind = 'inflow', u = 'noise()' }", &["boundary.x", "noise"]),
        ("boundary.x = { kind = 'wall', where = 'y > 1' }", &["`where` and `otherwise`"]),
        ("boundary.x = 'far-field'", &["boundary.x", "free stream"]),
        ("boundary.x = 'farfield'", &["boundary.x", "far-field"]),
        ("grid.x = 'sin(x)'", &["grid.x", "must rise"]),
        ("grid.x = 'log(x)'", &["grid.x", "not finite"]),
        ("grid.z = 'z'", &["grid.z", "only one point"]),
        ("grid.y = 'y + x^2 * (1 + y)'", &["grid.y", "boundary.x"]),
        ("grid.x = 'x + 2 * sin(x) + sin(y)'", &["grid", "folded"]),
        ("grid.plot3d = 'none.xyz'", &["grid.plot3d", "none.xyz"]),
        ("boundary.x = { kind = 'inflow', profile = true }", &["boundary.x", "[flow.profile]"]),
        ("boundary.x = { kind = 'inflow', profile = true, T = 1 }", &["boundary.x", "`T`, not both"]),
        ("boundary.x = { kind = 'outflow', non_reflecting = false, p = 1 }", &["boundary.x", "`p`, not both"]),
        ("output.streams.a.average = ['x', 'y']", &["output.streams.a.average", "single value"]),
        ("boundary.x = { kind = 'outflow', sponge.points = 4 }", &["boundary.x.sponge", "state"]),
        ("flow.statistics.axes = ['z']", &["flow.statistics.axes", "no axis `z`"]),
        ("flow.filter.strenght = 1", &["flow.filter", "strength"]),
        ("boundary.y = 'wall'", &["grid.points", "bounded y"]),
    ];
    for (keys, phrases) in table {
        let case = Case::from_toml(&format!("physics = 'flow'\ngrid.points = [16, 3]\ntime.steps = 1\n{keys}"));
        assert_refused(case.and_then(|case| try_on(&case, &devices())), phrases);
    }
}

#[test]
fn letter_case_does_not_matter() {
    let density =
        |keys: &str| whole(&after(&super::flow(&format!("grid.points = [16]\ntime.steps = 1\n{keys}")), 3), "rho");
    let keys = "flow = { scheme = 'WENO7-Symbo', reynolds = 9, viscosity = 'Power' }\ninitial.T = 2\nboundary.x = [{ kind = 'Wall', T = 1 }, 'OUTFLOW']";
    assert!(density(keys) == density(&keys.to_lowercase()) && density(keys).iter().any(|value| *value != 1.0));
}
