//! Each condition on each axis, and atmospheres at rest.

use super::{AXES, along, assert_near, growth_rate, largest_error, run_until, start};
use crate::common::{Run, Sandbox, devices};
use crate::support::whole;
use slabwise::Case;
use std::f64::consts::PI;

/// The rate at which a `field` decays between `walls` on the `axis`. Its `shape` is in `across`, and in `beside` for
/// the next axis, and the diffusivities are 0.1.
fn decay(axis: usize, walls: &str, field: &str, shape: &str) -> f64 {
    let (across, beside, mut points) = (AXES[axis], AXES[(axis + 1) % 3], [1; 3]);
    (points[axis], points[(axis + 1) % 3]) = (17, if shape.contains("beside") { 12 } else { 1 });
    let mut simulation = start(&format!(
        "grid = {{ points = {points:?}, size = {} }}\nboundary.{across} = {walls}\ninitial.{field} = '1e-6 * {}'
         mhd = {{ entropy = false, viscosity = 0.1, resistivity = 0.1, scalar.diffusivity = 0.1 }}",
        along(axis, 1, 2),
        shape.replace("across", across).replace("beside", beside)
    ));
    -growth_rate(&mut simulation, field, 0.2) / (0.1 * PI * PI)
}

#[test]
fn a_field_decays_between_conductors_and_other_walls() {
    let (conductor, normal) = ("{ magnetic = 'conductor' }", "{ magnetic = 'normal-field' }");
    for axis in 0..3 {
        let [across, along] = [0, 2].map(|turn| format!("a{}", AXES[(axis + turn) % 3]));
        for (walls, field, shape, exact) in [
            (conductor, &along, "sin(pi * across) * cos(pi * beside)", 2.0),
            (conductor, &across, "cos(pi * across) * cos(pi * beside)", 2.0),
            (normal, &along, "cos(pi * across)", 1.0),
            (normal, &across, "sin(2 * pi * across)", 4.0),
            (&format!("[{conductor}, {normal}]"), &along, "sin(pi * across / 2)", 0.25),
        ] {
            assert_near(&format!("{field} at {walls}"), decay(axis, walls, field, shape), exact, 0.01);
        }
    }
}

#[test]
fn a_flow_and_a_scalar_decay_between_walls() {
    for axis in 0..3 {
        let flow = &format!("u{}", AXES[(axis + 2) % 3]);
        for (walls, field, shape, exact) in [
            ("'no-slip'", flow.as_str(), "sin(pi * across)", 1.0),
            ("['stress-free', 'no-slip']", flow, "cos(pi * across / 2)", 0.25),
            ("[{ scalar = 0 }, 'wall']", "cc", "sin(1.5 * pi * across)", 2.25),
        ] {
            assert_near(&format!("{field} at {walls}"), decay(axis, walls, field, shape), exact, 0.01);
        }
    }
}

#[test]
fn an_isothermal_atmosphere_stays_at_rest() {
    for (axis, name) in AXES.into_iter().enumerate() {
        // Uniform gravity, and that of a disc.
        for (entropy, gravity, ln_p) in [(true, "-3", "-5 * h"), (false, "-8 * h", "-4 * h^2")] {
            let [gravity, ln_p] = [gravity, ln_p].map(|formula| formula.replace('h', name));
            let mut simulation = start(&format!(
                "grid = {{ points = {}, size = 1 }}\nboundary.{name} = 'wall'
                 initial = {{ lnrho = '{ln_p}', ss = '-0.4 * {ln_p}' }}
                 mhd = {{ magnetic = false, entropy = {entropy}, viscosity = 1e-3, gravity = {} }}",
                along(axis, 33, 1),
                along(axis, format!("'{gravity}'"), 0)
            ));
            simulation.step(400).unwrap();
            let speed = simulation.reduce("u").unwrap().max;
            println!("isothermal atmosphere at time {:.1}: {speed:.1e}", simulation.time());
            assert!(speed < 1e-13);
        }
    }
}

fn layer(settings: &[(&str, &str)]) -> Case {
    crate::support::with(Case::builtin("convection").unwrap(), &[&[("output", "{}")], settings].concat())
}

#[test]
fn a_polytrope_between_a_flux_and_a_temperature_stays_at_rest() {
    let speeds = ["[1, 1, 17]", "[1, 1, 33]"].map(|points| {
        let mut simulation = crate::support::start(&layer(&[("grid.points", points), ("initial.uz", "0")]));
        let mut fastest = 0f64;
        for tenth in 1..=20 {
            run_until(&mut simulation, 0.1 * f64::from(tenth));
            fastest = fastest.max(simulation.reduce("u").unwrap().max);
        }
        fastest
    });
    println!("polytrope: {:.1e}, {:.1e}", speeds[0], speeds[1]);
    assert!(speeds[1] < 1e-6 && speeds[0] > 16.0 * speeds[1]);
}

#[test]
fn a_layer_convects_only_if_it_is_unstable() {
    let speeds = ["1", "2"].map(|index| {
        let flat = [("constants.n", "12"), ("grid.points", "[24, 1, 13]"), ("constants.m", index)];
        let mut simulation = crate::support::start(&layer(&flat));
        run_until(&mut simulation, 25.0);
        simulation.reduce("u").unwrap().rms
    });
    assert!(speeds[0] > 0.05 && speeds[1] < 1e-3, "{speeds:?}");
}

#[test]
fn pressure_holds_a_rotating_flow_along_a_wall() {
    let mut simulation = start(
        "grid = { points = [17], size = 1 }\nboundary.x = 'wall'\ninitial = { uy = 0.2, lnrho = '0.4 * x' }
         mhd = { entropy = false, magnetic = false, rotation = [0, 0, 1] }",
    );
    simulation.step(200).unwrap();
    assert!(largest_error(&simulation, "ux", |_| 0.0) < 1e-14);
}

#[test]
fn a_forcing_wave_counts_its_periods_from_wall_to_wall() {
    let mut simulation = start(
        "grid.points = [9]\nboundary.x = 'wall'\ntime.dt = 0.25
         mhd.forcing = { magnitude = 2, mode = { k = [1, 0, 0], re = [0, 0, 1], im = [0, 0, 0], kaver = 1 } }",
    );
    simulation.step(1).unwrap();
    assert!(largest_error(&simulation, "uz", |[i, ..]| (i * PI / 4.0).cos()) < 1e-14);
}

#[test]
fn conduction_leads_to_the_line_between_a_temperature_and_a_flux() {
    let mut simulation = start(
        "grid = { points = [9], size = 1 }\nboundary.x = [{ temperature = '1.5 + 0.5 * exp(-t^2)' }, { flux = 0.1 }]
         mhd = { magnetic = false, conductivity = 0.5, viscosity = 0.3 }",
    );
    run_until(&mut simulation, 12.0);
    let temperature = (whole(&simulation, "ss") * (5.0 / 3.0) + whole(&simulation, "lnrho") * (2.0 / 3.0)).exp() * 1.5;
    for (i, found) in temperature.iter().enumerate() {
        assert!((found - (1.5 + 0.2 * i as f64 / 8.0)).abs() < 1e-5, "{temperature}");
    }
}

#[test]
fn a_closed_box_keeps_its_mass_and_gains_the_heat_of_its_flux() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "box.toml",
        "physics = 'mhd'\ngrid = { points = [25, 25], size = 1 }\ntime.end = 1\noutput.series = {}
         boundary = { x = 'no-slip', y = [{ flux = '0.02 * t * sin(pi * x)^2' }, { magnetic = 'normal-field' }] }
         initial = { ux = '0.1 * sin(pi * x) * cos(pi * y)', az = '0.05 * sin(pi * x) * sin(pi * y / 2)' }
         mhd = { viscosity = 0.01, resistivity = 0.01, conductivity = 0.02 }",
    );
    sandbox.solver(&format!("box.toml --set output.series.time=1 --threads 1 --devices {}", devices(1))).succeeds();
    let gain = |name: &str| sandbox.column("out/box", name).into_iter().reduce(|first, last| last - first).unwrap();
    assert!((sandbox.column("out/box", "mass")[0] - 1.0).abs() < 1e-12);
    println!("mass: {:.1e}", gain("mass"));
    assert!(gain("mass").abs() < 1e-5);
    assert_near("heat", gain("kinetic_energy") + gain("magnetic_energy") + gain("thermal_energy"), 0.005, 0.01);
}
