//! What comes back when shocks, sound and vortices leave through an outflow or a far field.

use super::{Job, flow, until};
use crate::common::max_norm;
use crate::support::whole;
use slabwise::ndarray::{Array3, s};

/// The pressure at the time `end`, in units of that of the reference state.
fn pressure(keys: &str, end: f64) -> Array3<f64> {
    let simulation = until(&flow(keys), end);
    whole(&simulation, "rho") * whole(&simulation, "T")
}

#[test]
fn sods_shock_leaves_as_if_the_tube_went_on() {
    let tube = "grid = { points = [201], size = 1 }\nboundary.x = 'outflow'\ntime.end = 0.4
        initial = { rho = 'if(x < 0.5, 1, 0.125)', p = 'if(x < 0.5, 1, 0.1)' }";
    let [short, long] = ["", "--set grid={points=[601],size=3,origin=-1}"].map(|keys| {
        let job = Job::run(tube, keys);
        job.field("rho") * job.field("T")
    });
    let echo = max_norm((0..201).map(|i| short[i] / long[200 + i] - 1.0));
    println!("Sod's shock sends back {echo:.1e}");
    assert!(echo < 0.007);
}

#[test]
fn shocks_of_any_strength_leave_the_pressure_of_rankine_and_hugoniot() {
    // The shock's Mach number, and the velocity of the gas that it runs into.
    let shocks = [(1.1, 0.0), (1.4, 0.0), (1.7, 0.0), (2.0, 0.0), (10.0, 0.0), (100.0, 0.0), (1.5, -0.5), (2.0, -1.0)];
    for (number, (mach, ahead)) in shocks.into_iter().enumerate() {
        let (density, jump) = (6.0 * mach * mach / (mach * mach + 5.0), (7.0 * mach * mach - 1.0) / 6.0);
        let (behind, sign) = (ahead + mach * (1.0 - 1.0 / density), (-1f64).powi(number as i32));
        let exact_inflow =
            format!("{{ kind = 'far-field', rho = {density}, u = {}, T = {} }}", sign * behind, jump / density);
        for face in ["'outflow'".to_owned(), format!("{{ kind = 'far-field', u = {} }}", sign * ahead)] {
            let faces = if sign > 0.0 { [&exact_inflow, &face] } else { [&face, &exact_inflow] };
            let either = |behind: f64, ahead: f64| format!("'if({sign} * x < 0.2, {behind}, {ahead})'");
            let keys = format!(
                "grid = {{ points = [61], size = 1, origin = -0.5 }}\nboundary.x = [{}, {}]\ntime = {{ cfl = 0.4, steps = 1 }}
                initial = {{ rho = {}, u = {}, T = {} }}",
                faces[0], faces[1], either(density, 1.0), either(sign * behind, sign * ahead), either(jump / density, 1.0)
            );
            let echo = (pressure(&keys, 2.0 / (mach + ahead)).mean().unwrap() / jump - 1.0).abs();
            println!("Mach {mach} into u = {ahead}, through {face}: {echo:.1e}");
            assert!(echo < if ahead == 0.0 { 0.001 } else { 0.01 });
        }
    }
}

#[test]
fn a_contact_leaves_without_a_sound() {
    for face in ["'outflow'", "{ kind = 'far-field', u = 0.5 }"] {
        let keys = format!(
            "grid = {{ points = [61], size = 1 }}\nboundary.x = ['outflow', {face}]\ntime = {{ cfl = 0.4, steps = 1 }}
            initial = {{ rho = '2.5 - 1.5 * tanh(30 * (x - 0.7))', u = 0.5, p = '1 / 1.4' }}"
        );
        let echo = max_norm(pressure(&keys, 1.2) - 1.0);
        println!("a contact through {face}: {echo:.1e}");
        assert!(echo < 0.005);
    }
}

/// The largest difference in pressure between a square of outflows and the middle of one that is twice as wide.
fn echo_in_a_square(start: &str, dt: f64, end: f64) -> f64 {
    let [small, large] = [1, 2].map(|width| {
        let grid =
            format!("grid = {{ points = [{0}, {0}], size = {1}, origin = -{width} }}", 32 * width + 1, 2 * width);
        pressure(
            &format!(
                "{grid}\nboundary = {{ x = 'outflow', y = 'outflow' }}\n{start}\ntime = {{ dt = {dt}, steps = 1 }}"
            ),
            end,
        )
    });
    max_norm(small - large.slice(s![.., 16..49, 16..49]))
}

#[test]
fn a_ring_of_sound_a_blast_and_a_vortex_leave_a_square() {
    let sound = "initial = { rho = '1 + 1e-3 * exp(-25 * (x^2 + y^2))', T = '1 + 4e-4 * exp(-25 * (x^2 + y^2))' }";
    let blast = "initial = { rho = '2.5 - 1.5 * tanh(20 * (hypot(x, y) - 0.3))', T = '1.5 - 0.5 * tanh(20 * (hypot(x, y) - 0.3))' }";
    let vortex = "flow.mach = 0.5\ninitial.p = '1 / 0.35 - 0.02 * exp(1 - 16 * (x^2 + y^2))'
        initial.u = '1 - 0.8 * y * exp(0.5 - 8 * (x^2 + y^2))'\ninitial.v = '0.8 * x * exp(0.5 - 8 * (x^2 + y^2))'";
    let echoes = [
        echo_in_a_square(sound, 0.025, 1.8) / 1.4e-3,
        echo_in_a_square(blast, 0.0125, 1.1),
        echo_in_a_square(vortex, 0.01, 1.1) / (0.02 * 0.35 * 1f64.exp()),
    ];
    println!("sound, a blast and a vortex send back {echoes:?}");
    assert!(echoes[0] < 0.01 && echoes[1] < 0.04 && echoes[2] < 0.3);
}

#[test]
fn a_shock_that_runs_along_an_outflow_does_not_notice_it() {
    let [open, periodic] = ["outflow", "periodic"].map(|face| {
        let keys = format!(
            "grid = {{ points = [41, 6], spacing = 0.025 }}\nboundary = {{ x = 'outflow', y = '{face}' }}
            initial = {{ rho = 'if(x < 0.5, 1, 0.125)', p = 'if(x < 0.5, 1, 0.1)' }}\ntime = {{ dt = 0.003, steps = 1 }}"
        );
        pressure(&keys, 0.4)
    });
    let difference = max_norm(open - periodic);
    assert!(difference < 1e-10, "{difference:e}");
}

#[test]
fn an_oblique_shock_passes_through_the_top_of_a_wedge() {
    let keys =
        "grid = { points = [50, 15], size = [3.5, 1], origin = [-0.3, 0], y = 'y + tan(10 * pi / 180) * max(x, 0)' }
        boundary = { x = [{ kind = 'inflow', u = 1 }, 'outflow'], y = ['wall', 'outflow'] }
        initial.u = 1\nflow.mach = 2\ntime = { cfl = 0.8, steps = 1 }";
    let echo = max_norm(&pressure(keys, 7.0).slice(s![0, 0, 14..]) / 1.7066 - 1.0);
    println!("an oblique shock sends back {echo:.1e}");
    assert!(echo < 0.02);
}

#[test]
fn a_far_field_brings_any_start_to_its_stream() {
    for (scheme, mach) in [("weno5", 0.3), ("weno5", 2.5), ("central", 0.3), ("hybrid", 0.7)] {
        let case = flow(&format!(
            "grid = {{ points = [13, 11], size = 1, x = 'x + 0.2 * y^2' }}\nflow = {{ scheme = '{scheme}', mach = {mach} }}
            boundary.x = {{ kind = 'far-field', u = 0.8, v = -0.6 }}\nboundary.y = {{ kind = 'far-field', u = 0.8, v = -0.6 }}
            initial = {{ rho = 1.2, T = 0.9, u = 0.6, v = -0.4 }}\ntime = {{ cfl = 0.8, steps = 1 }}"
        ));
        let simulation = until(&case, 8.0);
        let stream = [("rho", 1.0), ("u", 0.8), ("v", -0.6), ("T", 1.0)];
        let error = max_norm(stream.map(|(name, wanted)| max_norm(whole(&simulation, name) - wanted)));
        println!("{scheme} at Mach {mach}: within {error:.1e} of the free stream");
        assert!(error < 1e-3);
    }
}
