//! Hyperdiffusion, the scalar and the sources, and the step that allows for each optional term.

use super::{assert_near, growth_rate, largest_error, run_until, start};
use crate::support::{FIELDS, assert_refused, distance, whole};
use std::f64::consts::TAU;

/// The sixth difference multiplies a wave by `-(2 sin(k h / 2))^6`.
#[test]
fn hyperdiffusion_damps_each_field_by_its_own_coefficient() {
    let gain = |k: f64, n: f64| (2.0 * (k * TAU / n / 2.0).sin() * n / TAU).powi(6);
    for (field, coefficient) in [("lnrho", 1.0), ("uz", 2.0), ("az", 3.0), ("ss", 4.0), ("cc", 5.0)] {
        let mut simulation = start(&format!(
            "grid.points = [12, 20]\ntime.dt = 0.01\ninitial.{field} = '1e-6 * sin(3 * x + 2 * y)'
             [mhd]\nsound_speed = 1e-4\nlnT0 = 0\nscalar = true
             hyperdiffusion = {{ density = 1e-4, velocity = 2e-4, magnetic = 3e-4, entropy = 4e-4, scalar = 5e-4 }}"
        ));
        let exact = -1e-4 * coefficient * (gain(3.0, 12.0) + gain(2.0, 20.0));
        assert_near(field, growth_rate(&mut simulation, field, 0.1), exact, 1e-5);
    }
}

#[test]
fn a_scalar_drifts_with_the_gas_and_keeps_its_mass() {
    let mut simulation = start(
        "grid.points = [32]\ntime.dt = 0.01\ninitial = { ux = 0.7, cc = 'sin(x)' }\nmhd.scalar.diffusivity = 0.1",
    );
    simulation.step(100).unwrap();
    assert!(largest_error(&simulation, "cc", |[i, ..]| (-0.1f64).exp() * (i * TAU / 32.0 - 0.7).sin()) < 1e-6);

    let mut simulation = start(
        "grid.points = [48]\ntime.dt = 0.01\ninitial = { lnrho = '0.3 * sin(x)', cc = '1 + sin(x + 1)' }
         mhd.scalar.diffusivity = 0.3",
    );
    let masses = [0, 100].map(|steps| {
        simulation.step(steps).unwrap();
        (whole(&simulation, "lnrho").exp() * whole(&simulation, "cc")).sum()
    });
    assert_near("scalar mass", masses[1], masses[0], 1e-6);
}

#[test]
fn optional_terms_of_no_size_change_nothing() {
    let stirred = &crate::common::STIRRED.replace("physics = \"mhd\"", "").replace("[11, 7, 37]", "[7, 6, 5]");
    let [plain, traced] =
        ["", "rotation = [0, 0, 0]\nshear = 0\nshock_viscosity = 0\nsources.heating = 0"].map(|keys| {
            let keys = format!("[mhd]\nupwind = true\nforcing = {{ magnitude = 0.1, kmin = 1, kmax = 2 }}\n{keys}");
            let text = format!("physics = 'mhd'\n{}", stirred.replace("[mhd]", &keys));
            crate::support::after(&slabwise::Case::from_toml(&text).unwrap(), 3)
        });
    assert_eq!(distance(&plain, &traced, &FIELDS), 0.0);
}

#[test]
fn sources_know_the_time_the_place_and_the_gas() {
    // With rho = 2 and cv = 0.6: dT/dt = t - (T - 1), from T0 = 1.5.
    let mut simulation = start(
        "grid.points = [8]\ntime.dt = 0.005\ninitial.lnrho = 'ln(2)'
         [mhd]\nlnrho0 = 'ln(2)'\nscalar = true\nimposed_field = [0, 0, 3]
         sources = { heating = '1.2 * t', cooling = '0.6 * rho * (T - 1)', uz = 'cos(t)', cc = 'bz * x * p / T' }",
    );
    simulation.step(200).unwrap();
    assert!(largest_error(&simulation, "ss", |_| 0.6 * ((1.0 + 1.5 / 1f64.exp()) / 1.5).ln()) < 1e-7);
    assert!(largest_error(&simulation, "uz", |_| 1f64.sin()) < 1e-7);
    assert!(largest_error(&simulation, "cc", |[i, ..]| 3.0 * i * TAU / 8.0 * 0.8) < 1e-12);
}

#[test]
fn the_step_allows_for_each_term() {
    for (keys, field) in [
        ("rotation = [0, 0, 300]", "ux"),
        ("shear = 40", "uz"),
        ("hyperdiffusion.velocity = 5", "ux"),
        ("hyperdiffusion.magnetic = 5", "az"),
        ("scalar.diffusivity = 50", "cc"),
        ("shock_viscosity = 1e5", "ux"),
        ("sources.ux = '-1e3 * ux'", "ux"),
        ("sources = { ux = '500 * uy', uy = '-500 * ux' }", "ux"),
        ("sources.cooling = '1e3 * (T - 1.5)'", "ss"),
        ("sources.az = '-50 * jz'", "az"),
    ] {
        let mut simulation =
            start(&format!("grid.points = [8, 8]\ntime.cfl = 0.45\ninitial.{field} = '0.01 * noise()'\n[mhd]\n{keys}"));
        let before = simulation.reduce(field).unwrap().rms;
        simulation.step(40).unwrap_or_else(|error| panic!("{keys}: {error}"));
        let (after, dt) = (simulation.reduce(field).unwrap().rms, simulation.time() / 40.0);
        // Without the term a step is 0.35.
        assert!(after < 1.1 * before && dt < 0.1, "{keys}: {before} to {after} in steps of {dt}");
    }
}

#[test]
fn a_gas_falls_less_than_a_cell_in_its_first_step_and_a_jump_in_a_source_is_not_stiff() {
    let mut falling = start("grid = { points = [8], spacing = 1 }\nmhd.gravity = [1e4, 0, 0]");
    falling.step(1).unwrap();
    assert!(0.5e4 * falling.time().powi(2) < 1.0);
    let mut switched = start("grid = { points = [8], spacing = 1 }\nmhd.sources.ux = 'if(ux > 1e-4, 0, 0.01)'");
    switched.step(1).unwrap();
    assert!(switched.time() > 0.3);
}

/// The step's estimate of a source's stiffness tries values on both sides.
#[test]
fn a_source_may_start_at_the_edge_of_its_domain() {
    for power in ["cc^1.5", "(-cc)^1.5"] {
        let mut simulation = start(&format!("grid.points = [8]\nmhd = {{ scalar = true, sources.cc = '{power}' }}"));
        simulation.step(2).unwrap();
        assert!(simulation.time() > 0.5 && largest_error(&simulation, "cc", |_| 0.0) == 0.0);
    }
}

#[test]
fn false_switches_off_one_entry_of_a_table() {
    let keys = "grid.points = [8]\ninitial.ux = '0.1 * sin(x)'\n";
    let off = "boundary.x = { temperature = false }\nmhd = { sources.ux = false, hyperdiffusion.velocity = false }";
    let [plain, switched] = ["boundary.x = 'wall'", off]
        .map(|own| crate::support::after(&super::case(&format!("{keys}{own}")).unwrap(), 3));
    assert_eq!(distance(&plain, &switched, &FIELDS), 0.0);
}

#[test]
fn a_number_can_change_during_a_run_but_not_a_formula_or_the_shear() {
    let mut simulation = start("grid.points = [8]\ntime.dt = 0.1\nmhd = { gravity = [0, 0, 1], shear = 1 }");
    run_until(&mut simulation, 1.0);
    simulation.set_parameter("mhd.gravity", "[0, 0, '1 + 2']").unwrap();
    run_until(&mut simulation, 2.0);
    assert!(largest_error(&simulation, "uz", |_| 4.0) < 1e-13);
    for (key, value) in [("mhd.gravity", "[0, 0, 'x']"), ("mhd.shear", "2"), ("mhd.rotation", "[0, 0, 1]")] {
        assert_refused(simulation.set_parameter(key, value), &[key, "cannot change"]);
    }
}
