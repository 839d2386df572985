//! Orders of convergence, conservation, and exact viscous flows.

use super::{SCHEMES, WAVY, flow, mean_error, until};
use crate::common::{Run, Sandbox, devices};
use crate::support::{after, largest_difference, whole, with};
use slabwise::Case;
use std::f64::consts::TAU;

#[test]
fn each_scheme_has_its_design_order() {
    // WENO7 has its order only where the roughness is below epsilon, and so in a weak wave.
    for (scheme, order) in SCHEMES.into_iter().zip([5.0, 7.0, 4.0, 7.0, 6.0, 2.0, 6.0, 6.0]).chain(super::VARIATIONS) {
        for characteristic in [false, true] {
            let amplitude = if scheme == "weno7" { 1e-4 } else { 0.05 };
            let [coarse, fine] = [24, 48].map(|n| {
                // Low orders take more points to reach their rate.
                let n = if order < 5.0 { 2 * n } else { n };
                let case = flow(&format!(
                    "grid.points = [{n}]\ninitial = {{ rho = '1 + {amplitude} * sin(x)', u = 0.7, v = 0.2, p = 1 }}
                    flow = {{ scheme = '{scheme}', characteristic = {characteristic} }}\ntime = {{ dt = 5e-4, steps = 1 }}"
                ));
                mean_error(&after(&case, 1000), "rho", |[i, ..]| 1.0 + amplitude * (TAU * i / n as f64 - 0.35).sin())
            });
            let rate = (coarse / fine).log2();
            println!("{scheme}, characteristic {characteristic}: order {rate:.2}, error {fine:.1e}");
            assert!(rate > order - 0.25, "{scheme}: {coarse:e} {fine:e}");
        }
    }
}

#[test]
fn a_vortex_drifts_at_fifth_order_and_steps_are_of_third() {
    let vortex = |n: usize, dt: f64, scheme: &str| {
        let time = format!("{{ dt = {dt}, steps = 1 }}");
        with(
            Case::builtin("isentropic-vortex").unwrap(),
            &[("constants.n", &n.to_string()), ("time", &time), ("flow.scheme", scheme)],
        )
    };
    let [coarse, fine] = [96, 192].map(|n| {
        let mut exact = vortex(n, 0.005, "weno5");
        let computed = whole(&after(&exact, 20), "rho");
        exact.set("grid.origin", "-8.1").unwrap();
        (computed - whole(&after(&exact, 0), "rho")).mapv(f64::abs).mean().unwrap()
    });
    assert!((coarse / fine).log2() > 4.5, "{coarse:e} {fine:e}");
    let [long, middle, short] = [1, 2, 4].map(|n| whole(&after(&vortex(32, 0.04 / n as f64, "central"), 10 * n), "u"));
    let rate = (largest_difference(&long, &middle) / largest_difference(&middle, &short)).log2();
    assert!((2.9..3.1).contains(&rate), "{rate}");
}

#[test]
fn a_periodic_box_conserves_mass_momentum_and_energy() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "case.toml",
        "physics = 'flow'\ngrid.points = [13, 11, 9]\nflow.reynolds = 30\ntime = { cfl = 0.4, steps = 20 }
        initial = { rho = '1 + 0.2 * noise()', u = '1 + 0.4 * noise()', v = '0.4 * noise() - 1', w = '0.5 + 0.4 * noise()', T = '1 + 0.2 * noise()' }",
    );
    sandbox.write("wavy.toml", &format!("{}\n{WAVY}", sandbox.read("case.toml")));
    for (scheme, case) in SCHEMES.into_iter().flat_map(|scheme| [(scheme, "case"), (scheme, "wavy")]) {
        sandbox
            .solver(&format!(
                "{case}.toml --set flow.scheme={scheme} --output out --overwrite --devices {}",
                devices(1)
            ))
            .succeeds();
        for column in ["mass", "momentum_x", "momentum_y", "momentum_z", "energy"] {
            let all = sandbox.column("out", column);
            assert!(all.iter().all(|value| (value / all[0] - 1.0).abs() < 1e-14), "{scheme}, {column}: {all:?}");
        }
        let kinetic = sandbox.column("out", "kinetic_energy");
        assert!(kinetic[kinetic.len() - 1] < 0.99 * kinetic[0]);
    }
}

#[test]
fn couette_flow_has_its_exact_velocity_and_temperature() {
    // With a constant viscosity the velocity is linear, and friction adds a parabola of this height to T.
    let heating = 0.72 * 0.4 * 1.5 * 1.5 / 2.0;
    let isothermal = |y: f64| 1.0 + 0.2 * y + heating * y * (1.0 - y);
    let adiabatic = |y: f64| 1.2 + heating * (1.0 - y * y);
    for (low, exact) in
        [("{ kind = 'wall', temperature = 1 }", &isothermal as &dyn Fn(f64) -> f64), ("'wall'", &adiabatic)]
    {
        let case = flow(&format!(
            "grid = {{ points = [1, 25], size = 1 }}\nboundary.y = [{low}, {{ kind = 'wall', temperature = 1.2, velocity = [1, 0, 0] }}]
            initial.u = 'y'\nflow = {{ mach = 1.5, reynolds = 5, viscosity = 'constant' }}\ntime = {{ cfl = 0.9, steps = 1 }}"
        ));
        let simulation = until(&case, 20.0);
        let errors = [
            mean_error(&simulation, "u", |[_, j, _]| j / 24.0),
            mean_error(&simulation, "T", |[_, j, _]| exact(j / 24.0)),
        ];
        println!("Couette flow over {low}: u within {:.1e}, T within {:.1e}", errors[0], errors[1]);
        assert!(errors.iter().all(|error| *error < 1e-3), "{errors:?}");
    }
}

#[test]
fn a_shear_wave_decays_by_each_law_of_viscosity() {
    let sutherland = 2f64.powf(1.5) * (1.0 + 0.4) / (2.0 + 0.4);
    for (law, viscosity) in [("constant", 1.0), ("power", 2f64.powf(0.75)), ("sutherland", sutherland)] {
        let case = flow(&format!(
            "grid.points = [32]\ninitial = {{ w = '1e-5 * sin(x)', T = 2 }}\ntime = {{ dt = 0.01, steps = 1 }}
            flow = {{ reynolds = 10, viscosity = '{law}', reference_temperature = 276, scheme = 'central', viscous_order = 8 }}"
        ));
        let exact = |[i, ..]: [f64; 3]| 1e-5 * (-0.1 * viscosity).exp() * (TAU * i / 32.0).sin();
        assert!(mean_error(&after(&case, 100), "w", exact) < 1e-13, "{law}");
    }
}

#[test]
fn a_plane_of_symmetry_stands_for_the_other_half() {
    let rest = "initial = { rho = '1 + 0.3 * cos(x) * sin(y)', u = 'sin(x) * cos(y + 1)', v = 'cos(2 * x)', w = 'cos(x + 0 * y)' }
                flow.reynolds = 20\ntime = { dt = 0.02, steps = 1 }";
    let both = after(&flow(&format!("grid.points = [20, 12]\n{rest}")), 20);
    let half = after(
        &flow(&format!("grid = {{ points = [11, 12], size = ['pi', '2 * pi'] }}\nboundary.x = 'symmetry'\n{rest}")),
        20,
    );
    for field in ["rho", "u", "v", "w", "T"] {
        let difference = largest_difference(&both.read_field(field, ..11, .., ..).unwrap(), &whole(&half, field));
        assert!(difference < 1e-12, "{field}: {difference:e}");
    }
}
