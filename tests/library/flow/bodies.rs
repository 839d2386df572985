//! A cylinder and an airfoil, on coarse grids. `docs/flow-accuracy.md` has them on fine ones.

use super::Job;
use crate::common::max_norm;
use slabwise::ndarray::{ArrayD, Axis};

/// The amplitude of the shortest wave along an axis, from sixth differences.
fn sawtooth(mut values: ArrayD<f64>, axis: usize) -> f64 {
    for _ in 0..6 {
        values = (&values.slice_axis(Axis(axis), (1..).into()) - &values.slice_axis(Axis(axis), (..-1).into())) / 2.0;
    }
    max_norm(values)
}

#[test]
fn the_central_schemes_grow_no_sawtooth_round_a_cylinder() {
    let case =
        "grid = { points = [32, 24], size = ['2 * pi', 1], x = '0.5 * 40^y * cos(x)', y = '-0.5 * 40^y * sin(x)' }
        boundary.y = ['wall', { kind = 'inflow', u = 1, where = 'x < 0', otherwise = 'outflow' }]
        initial.u = '1 - exp(-4 * (hypot(x, y) - 0.5))'\nflow = { mach = 0.3, reynolds = 40, viscosity = 'constant' }
        time = { cfl = 0.9, end = 20 }\noutput.series.time = 2";
    for keys in ["--set flow.scheme=central", "--set flow.scheme=hybrid --set flow.viscous_order=8"] {
        let job = Job::run(case, keys);
        let (drags, rough) = (job.column("force_x"), [0, 1].map(|axis| sawtooth(job.field("rho"), axis)));
        println!("{keys}: a sawtooth of {rough:?}, and the drag {drags:?}");
        assert!(max_norm(rough) < 0.01 && drags[5..].iter().all(|drag| (1.5..1.8).contains(&(2.0 * drag))));
    }
}

#[test]
fn a_cylinder_at_a_reynolds_number_of_40_has_the_published_drag() {
    // Half of it, as the flow is symmetric.
    let half = "--set grid.points=[25,48] --set grid.size=['pi',1] --set boundary.x=symmetry";
    let job = Job::run(include_str!("cylinder.toml"), &format!("{half} --set flow.mach=0.25 --set time.end=60"));
    let [total, friction] = ["force_x", "friction_force_x"].map(|name| 4.0 * job.last(name));
    println!("the cylinder's drag coefficient is {total}, of which friction makes {friction}");
    // Dennis and Chang, J. Fluid Mech. 42, 471 (1970), have 1.52.
    assert!((total / 1.52 - 1.0).abs() < 0.03 && (0.49..0.56).contains(&friction));
}

/// The coefficient of lift, and the largest one of pressure on the wall, at Mach 0.5.
fn airfoil(keys: &str) -> [f64; 2] {
    let job = Job::run(include_str!("airfoil.toml"), &format!("--set flow.mach=0.5 --set constants.far=3.6 {keys}"));
    let (sine, cosine) = 2f64.to_radians().sin_cos();
    let lift = 2.0 * (cosine * job.last("force_y") - sine * job.last("force_x"));
    let pressure = (job.field("rho") * job.field("T") - 1.0) / (0.7 * 0.25);
    let most = pressure.index_axis(Axis(0), 0).fold(f64::MIN, |most, own| most.max(*own));
    println!("{keys}: the lift is {lift}, and Cp reaches {most}");
    [lift, most]
}

#[test]
fn the_lift_of_an_airfoil_with_a_sharp_trailing_edge_rises_towards_theory() {
    // The exact lift without compressibility, scaled as Prandtl and Glauert do.
    let theory = 0.2487 / 0.75f64.sqrt();
    let [coarse, fine] = [24, 48].map(|n| airfoil(&format!("--set constants.n={n} --set time.end=15")));
    assert!(0.65 * theory < coarse[0] && coarse[0] + 0.015 < fine[0] && (0.8..1.0).contains(&(fine[0] / theory)));
    let others = ["--set constants.shift=0.5", "--set flow.scheme=central", "--set constants.power=2"];
    let others = others.map(|keys| airfoil(&format!("--set constants.n=24 --set time.end=10 {keys}")));
    for [lift, most] in others.into_iter().chain([coarse, fine]) {
        // The stagnation pressure has Cp = 1.064.
        assert!((0.6..1.1).contains(&(lift / theory)) && most < 1.07);
    }
}
