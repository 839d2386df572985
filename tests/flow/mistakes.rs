//! Bad input is named with its key.

use crate::support::{assert_refused, devices, try_on};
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
        ("boundary.y = 'wall'", &["grid.points", "bounded y"]),
    ];
    for (keys, phrases) in table {
        let case = Case::from_toml(&format!("physics = 'flow'\ngrid.points = [16, 3]\ntime.steps = 1\n{keys}"));
        assert_refused(case.and_then(|case| try_on(&case, &devices())), phrases);
    }
}
