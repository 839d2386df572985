//! Shock tubes against the exact solution of the Riemann problem.

use super::run_until;
use crate::support::riemann::exact_density;
use crate::support::{start, whole, with};
use slabwise::Case;

#[test]
fn a_shock_tube_converges_to_the_riemann_solution_with_and_without_a_field() {
    let gas = [("constants.gamma", "1.4"), ("constants.b_left", "0"), ("constants.b_right", "0")];
    for (gamma, settings) in [(2.0, &[][..]), (1.4, &gas)] {
        let errors = [256u32, 512].map(|n| {
            let case = with(with(Case::builtin("shock-tube").unwrap(), settings), &[("constants.n", &n.to_string())]);
            let mut simulation = start(&case);
            run_until(&mut simulation, 0.15);
            let exact = |x: f64| exact_density(gamma, [1.0, 0.0, 1.0], [0.125, 0.0, 0.1], x / simulation.time());
            let density = whole(&simulation, "lnrho").exp();
            let points = density.iter().zip(0u32..).map(|(own, i)| (own, exact(f64::from(i) / f64::from(n) - 0.5)));
            let mean = points.map(|(own, exact)| (own - exact).abs()).sum::<f64>() / density.sum();
            // Between the contact and the shock, whose heating sets the density there.
            let behind = (density[[0, 0, 45 * n as usize / 64]] / exact(13.0 / 64.0) - 1.0).abs();
            println!("gamma {gamma} on {n} points: {mean:.1e} in the mean, {behind:.1e} behind the shock");
            (mean, behind)
        });
        assert!(errors[1].0 < 0.01 && errors[1].1 < 0.01 && errors[0].0 > 1.5 * errors[1].0);
    }
}

#[test]
fn shock_viscosity_is_the_smoothed_peak_of_the_compression() {
    let simulation = super::start("grid.points = [32]\ninitial.ux = 'sin(x)'\nmhd.shock_viscosity = 3");
    let h = std::f64::consts::TAU / 32.0;
    let peak = |i: f64| [-1.0, 0.0, 1.0].map(|n| -((i + n) * h).cos()).into_iter().fold(0.0, f64::max);
    let exact = |[i, ..]: [f64; 3]| 3.0 * h * h * (peak(i - 1.0) + 2.0 * peak(i) + peak(i + 1.0)) / 4.0;
    assert!(super::largest_error(&simulation, "shock", exact) < 1e-7);
}
