//! The GPU kernels of typed equations give the bits of the CPU.

use crate::common::{Results, Run, Sandbox, WALLED};

/// The tables, the snapshots and the streams.
fn results(case: &str, devices: &str, variant: Option<&str>) -> Results {
    let sandbox = Sandbox::new();
    sandbox.write("walled.toml", WALLED);
    let mut solver = sandbox.solver(&format!("{case} --devices {devices} --output out"));
    solver.envs(variant.map(|name| ("SLABWISE_KERNEL", name))).succeeds();
    sandbox.results("out")
}

/// Each of the `runs` is a case, its devices, and a variant other than the tuner's.
fn check(runs: &[(&str, &str, Option<&str>)]) {
    std::thread::scope(|scope| {
        for &(case, devices, variant) in runs {
            let same = move || results(case, devices, variant) == results(case, "cpu", None);
            scope.spawn(move || assert!(same(), "{case} on {devices} with {variant:?}"));
        }
    });
}

#[test]
#[ignore = "needs a GPU"]
fn walls_and_auxiliary_fields_at_each_order_on_a_gpu() {
    check(&[
        ("walled.toml", "0", None),
        ("walled.toml", "0,0", Some("simple")),
        ("walled.toml --set custom.order=2", "0,0,0", Some("marching-32x8-deep")),
        ("walled.toml --set custom.order=4 --set boundary.x=periodic", "0,cpu", Some("marching-16x8")),
        (
            "walled.toml --set custom.order=8 --set boundary.z=periodic --set precision=f32",
            "0,0",
            Some("marching-32x8"),
        ),
        ("walled.toml --set custom.order=8 --set boundary.y=periodic", "0", None),
    ]);
}

#[test]
#[ignore = "needs a GPU"]
fn the_built_in_cases_on_a_gpu() {
    let names = ["heat", "burgers", "gray-scott", "shallow-water", "cahn-hilliard", "mhd-custom"];
    let cases = names.map(|name| format!("{name} --set time.steps=20"));
    check(&cases.each_ref().map(|case| (case.as_str(), "0,0", None)));
}

#[test]
#[ignore = "needs a GPU"]
fn every_function_on_a_gpu() {
    let rate = "sin(9*u)+cos(u)*tan(u/2)+asin(u/9)-acos(u/9)+atan2(u,x-3)+sinh(u)+cosh(u)-tanh(u)+asinh(u)+acosh(9+u)+\
                atanh(u/9)+log2(9+u)+cbrt(u)+hypot(u,x)+erf(u)-erfc(3*u)+(9+u)^u+round(3*u)+mod(9*u,2)+sign(u)+\
                min(u,0.2)*max(u,-0.3)+(u>=0.3)+if(u>0,ceil(u),3)";
    let case = |precision| {
        format!("burgers --set custom.ddt.u={rate} --set time={{dt=1e-3,steps=3}} --set precision={precision}")
    };
    check(&[(&case("f64"), "0", None), (&case("f32"), "0", None)]);
}
