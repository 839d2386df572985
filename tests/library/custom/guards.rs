//! What keeps typed equations from ending well with a wrong answer.

use super::{custom, try_custom};
use crate::support::{assert_refused, devices, start, try_on, with};
use slabwise::Case;

#[test]
fn a_step_just_beyond_the_stable_one_is_a_failure_while_the_fields_are_finite() {
    // At order 6 the limits are 0.41 for diffusion and 1.09 for advection.
    for (rate, stable, unstable) in [("dxx(u)", "0.41", "0.425"), ("-dx(u)", "1.08", "1.13")] {
        let run = |dt: &str| {
            start(&custom(&[
                ("grid.spacing", "1"),
                ("grid.points", "[64]"),
                ("initial.u", "'exp(-(x - 32)^2 / 8)'"),
                ("custom.ddt", &format!("{{ u = '{rate}', v = 0 }}")),
                ("time", &format!("{{ dt = {dt}, steps = 1 }}")),
            ]))
            .step(1000)
        };
        run(stable).unwrap();
        let error = run(unstable).unwrap_err().to_string();
        assert!(error.contains("u has grown") && error.contains("along x") && error.contains("time.dt"), "{error}");
    }
}

#[test]
fn growth_that_the_grid_resolves_or_that_noise_seeds_is_no_instability() {
    for initial in ["'1e-6 * sin(2 * x)'", "'1e-6 * noise()'"] {
        let settings = [
            ("grid.points", "[32, 16]"),
            ("initial.u", initial),
            ("custom.ddt", "{ u = 'u + 1e-5 * laplace(u)', v = 0 }"),
            ("time", "{ dt = 0.01, steps = 1 }"),
        ];
        let mut simulation = start(&custom(&settings));
        simulation.step(1000).unwrap();
        assert!(simulation.reduce("u").unwrap().max > 1e-2);
    }
}

#[test]
fn a_diagnostic_that_is_declared_conserved_is_watched() {
    let keys = |conserved, rate| {
        [
            ("initial.u", "'2 + sin(x)'"),
            ("custom.diagnostics.mass", "'integral(u)'"),
            ("custom.conserved", conserved),
            ("custom.ddt", rate),
            ("time", "{ dt = 1e-3, steps = 1 }"),
        ]
    };
    start(&custom(&keys("['mass']", "{ u = '-dx(u^2 / 2)', v = 0 }"))).step(500).unwrap();
    let error = start(&custom(&keys("['mass']", "{ u = '-u', v = 0 }"))).step(500).unwrap_err().to_string();
    assert!(error.contains("mass has fallen") && error.contains("-39.35%"), "{error}");
    assert_refused(try_custom(&keys("['mas']", "{ u = 0, v = 0 }")), &["custom.conserved", "`mass`"]);
}

#[test]
fn a_potential_may_not_jump_but_other_fields_may() {
    let mhd = |key, value| {
        try_on(&with(Case::builtin("mhd-custom").unwrap(), &[("constants.n", "12"), (key, value)]), &devices())
    };
    assert_refused(mhd("initial.az", "-0.3 * x"), &["initial.az", "periodic axis x"]);
    for (key, value) in
        [("initial.ax", "x"), ("initial.ux", "y"), ("initial.lnrho", "x > 3"), ("initial.ss", "0.1 * x")]
    {
        mhd(key, value).unwrap_or_else(|error| panic!("{key}: {error}"));
    }
    let ramp = |rate: &str, boundary| {
        let ddt = format!("{{ u = '{rate}', v = 0 }}");
        try_on(&custom(&[("initial.u", "'x'"), ("boundary.x", boundary), ("custom.ddt", &ddt)]), &devices())
    };
    assert_refused(ramp("dx(u)^2 + dxx(u)", "'periodic'"), &["initial.u", "periodic axis x"]);
    assert_refused(ramp("dx(u)^2 + dxx(u)", "'odd'"), &["initial.u", "high face of x"]);
    for rate in ["dxx(u)", "-u * dx(u)", "-dy(v) * dx(u)", "dy(u)^2"] {
        ["'periodic'", "'odd'"].into_iter().for_each(|boundary| drop(ramp(rate, boundary).unwrap()));
    }
}

#[test]
fn a_coarse_pattern_that_saturates_is_no_instability() {
    // Swift and Hohenberg's stripes, with five points to a wave.
    let settings = [
        ("grid.spacing", "1.25"),
        ("grid.points", "[80]"),
        ("initial.u", "'1e-3 * cos(2 * pi * x / 6.25)'"),
        ("custom.auxiliary", "{ curve = 'dxx(u)' }"),
        ("custom.ddt", "{ u = '-0.5 * u - 2 * curve - dxx(curve) - u^3', v = 0 }"),
        ("time", "{ dt = 0.02, steps = 1 }"),
    ];
    let mut simulation = start(&custom(&settings));
    for _ in 0..20 {
        simulation.step(100).unwrap();
    }
    assert!(crate::support::whole(&simulation, "u").iter().any(|u| u.abs() > 0.5));
}
