//! Open faces, sponges, synthetic turbulence, walls, and the force that drives a channel.

use super::files::last;
use super::{flow, until};
use crate::common::{Run, Sandbox, devices, max_norm};
use crate::support::{after, whole};

#[test]
fn sound_leaves_through_an_outflow_or_a_sponge() {
    let faces = [
        ("'outflow'", 0.0..0.01),
        ("{ kind = 'wall', sponge = { points = 40, u = 0 } }", 0.0..0.002),
        ("'wall'", 0.3..1.0),
    ];
    for ((face, range), scheme) in faces.iter().flat_map(|face| [(face, "weno5"), (face, "central")]) {
        let case = flow(&format!(
            "grid = {{ points = [201], size = 2, origin = -1 }}\nboundary.x = {face}\nflow.scheme = '{scheme}'
            initial = {{ rho = '1 + 1e-3 * exp(-100 * x^2)', T = '1 + 0.4e-3 * exp(-100 * x^2)' }}\ntime = {{ cfl = 0.5, steps = 1 }}"
        ));
        let left = max_norm(whole(&until(&case, 1.6), "u")) / 1e-3;
        println!("{face}, {scheme}: {left:.1e} of the pulse is left");
        assert!(range.contains(&left));
    }
}

#[test]
fn an_outflow_draws_the_pressure_towards_its_own() {
    let case = flow(
        "grid = { points = [41], size = 1 }\nboundary.x = ['symmetry', { kind = 'outflow', p = 0.7 }]
        initial.p = 0.72\ntime = { cfl = 0.8, steps = 1 }",
    );
    let pressure = until(&case, 40.0).reduce("p").unwrap();
    assert!((pressure.min - 0.7).abs().max((pressure.max - 0.7).abs()) < 1e-4, "{pressure:?}");
}

#[test]
fn synthetic_turbulence_has_the_stresses_that_it_was_given() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "case.toml",
        "physics = 'flow'\ngrid = { points = [6, 12, 12], spacing = 0.5 }\ninitial.u = 1\ntime = { dt = 0.1, steps = 1500 }
        boundary.x = [{ kind = 'inflow', u = 1, turbulence = { intensity = [0.04, 0.02, 0.03], correlation = -0.4, length = 4 } }, 'outflow']
        flow = { mach = 2, scheme = 'nnd2', statistics.axes = ['y', 'z'] }",
    );
    sandbox.solver(&format!("case.toml --output out --devices {}", devices(1))).succeeds();
    for (name, wanted) in [("uu", 16e-4), ("vv", 4e-4), ("ww", 9e-4), ("uv", -3.2e-4)] {
        let found = last(&sandbox.path("out/streams/statistics"), &format!("reynolds_{name}"))[0];
        assert!((found / wanted - 1.0).abs() < 0.1, "{name}: {found:e}");
    }
}

#[test]
fn a_driven_channel_keeps_its_mass_and_its_flux_and_has_poiseuille_friction() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "case.toml",
        "physics = 'flow'\ngrid = { points = [1, 33], size = 2, origin = -1, y = 'tanh(y) / tanh(1)' }
        boundary.y = { kind = 'wall', temperature = 1 }\ninitial.u = '1 - y^8'\ntime = { cfl = 0.9, end = 30 }
        flow = { mach = 0.3, reynolds = 10, viscosity = 'constant', scheme = 'central', mass_flux = 1, statistics.start = 25 }
        output.streams.wall.fields = ['u', 'wall_friction', 'wall_heat_flux', 'wall_pressure', 'p']",
    );
    sandbox.solver(&format!("case.toml --output out --devices {}", devices(2))).succeeds();
    let [mass, momentum] = ["mass", "momentum_x"].map(|name| sandbox.column("out", name));
    assert!(mass.iter().all(|own| (own / mass[0] - 1.0).abs() < 1e-12));
    assert!((momentum[momentum.len() - 1] / mass[0] - 1.0).abs() < 2e-3);
    let [u, friction, heat, on_wall, pressure] = ["u", "wall_friction", "wall_heat_flux", "wall_pressure", "p"]
        .map(|name| last(&sandbox.path("out/streams/wall"), name));
    for wall in [0, 32] {
        // The force's work, which is the friction times the bulk velocity, leaves as heat.
        assert!((friction[[wall, 0]] / (0.2 * u[[16, 0]]) - 1.0).abs() < 0.01, "{friction}");
        assert!((heat[[wall, 0]] / friction[[wall, 0]] - 1.0).abs() < 0.02, "{heat}");
        assert_eq!(on_wall[[wall, 0]], pressure[[wall, 0]]);
    }
    assert_eq!(friction[[1, 0]], 0.0);
    let mean = last(&sandbox.path("out/streams/statistics"), "mean_wall_friction");
    assert!((mean[[0, 0]] / friction[[0, 0]] - 1.0).abs() < 1e-3);
}

#[test]
fn an_inflow_and_the_start_take_a_profile_file() {
    let sandbox = Sandbox::new();
    sandbox.write("layer.csv", "u,y,T,rho,v\r\n0,0,2,0.5,0\r\n1,2,1,1,0\r\n");
    let case = flow(&format!(
        "grid = {{ points = [8, 9], size = 4 }}\nboundary = {{ x = [{{ kind = 'inflow', profile = true }}, 'outflow'], y = ['wall', 'outflow'] }}
        flow = {{ mach = 2, reynolds = 100, profile.file = {:?} }}\ntime = {{ dt = 0.05, steps = 1 }}",
        sandbox.path("layer.csv")
    ));
    let (start, later) = (whole(&after(&case, 0), "u"), whole(&after(&case, 10), "u"));
    for j in 0..9 {
        assert_eq!([start[[0, j, 5]], later[[0, j, 0]]], [(j as f64 / 4.0).min(1.0); 2]);
    }
    assert!(later != start);
}

#[test]
fn the_filter_calms_a_shock_and_conserves_and_leaves_smooth_flow_alone() {
    let density = |pressure: &str, filter: &str| {
        let case = flow(&format!(
            "grid.points = [200]\ninitial.p = '{pressure}'\nflow = {{ scheme = 'central', filter = {filter} }}
            time = {{ dt = 0.005, steps = 1 }}"
        ));
        whole(&after(&case, 150), "rho").into_iter().collect::<Vec<_>>()
    };
    let roughness = |values: &[f64]| values.windows(2).map(|pair| (pair[1] - pair[0]).abs()).sum::<f64>();
    let step = "if(abs(x - pi) < 1.5, 1.5, 1)";
    let (plain, filtered) = (density(step, "false"), density(step, "{ steps = 2 }"));
    assert!(roughness(&filtered) < 0.5 * roughness(&plain), "{} {}", roughness(&filtered), roughness(&plain));
    assert!((filtered.iter().sum::<f64>() / 200.0 - 1.0).abs() < 1e-14);
    let near = |own: Vec<f64>, other: &[f64]| super::files::farthest(&own, other) < 1e-12;
    assert_eq!(density(step, "[false]"), plain);
    assert!(near(density(step, "{ where = 'x < 0' }"), &plain));
    assert!(near(density("1 + 0.1 * sin(x)", "true"), &density("1 + 0.1 * sin(x)", "false")));
}
