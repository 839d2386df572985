//! An initial field that contradicts the faces is refused, not clipped.

use crate::common::{Run, Sandbox, devices};

#[test]
fn a_jump_at_a_fixed_face_or_across_a_period_is_refused() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "case.toml",
        "physics = 'wave'\ngrid.points = [33, 32]\nboundary.x = ['fixed', 'absorbing']\ntime.steps = 1",
    );
    let run = |start: &str| {
        sandbox.solver(&format!("case.toml --output out --overwrite --set initial.{start} --devices {}", devices(1)))
    };
    run("u=cos(x)").fails(2, &["initial.u", "the low face of x", "fixed"]);
    run("u=sin(x)*y").fails(2, &["initial.u", "periodic axis y"]);
    for start in ["u=sin(x/4)*cos(y)", "u=exp(-(x-3)^2-(y-2.5)^2)", "u=noise()", "velocity=1"] {
        run(start).succeeds();
    }
}
