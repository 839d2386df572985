//! Every GPU kernel gives the bits of the CPU.

use super::{Comparison, noisy};
use crate::common::Run;

/// The refusal of an unknown variant lists the known ones.
fn check_every_variant(points: &[usize], faces: usize, order: usize, precision: &str) {
    let comparison = Comparison::new(&format!("precision = '{precision}'\n{}", noisy(points, faces, order)), "cpu");
    let job = |variant: &str| {
        let mut job = comparison.sandbox.solver(&format!("{} --devices 0,0", Comparison::CASE));
        job.env("SLABWISE_KERNEL", variant);
        job
    };
    let refusal = job("unknown").fails(2, &["variants: "]).stderr;
    refusal
        .rsplit("variants: ")
        .next()
        .unwrap()
        .trim()
        .split(", ")
        .for_each(|name| comparison.check_job(&mut job(name)));
}

fn side_by_side(cases: &[(&[usize], usize, usize, &str)]) {
    std::thread::scope(|scope| {
        for &(points, faces, order, precision) in cases {
            scope.spawn(move || check_every_variant(points, faces, order, precision));
        }
    });
}

#[test]
#[ignore = "needs a GPU"]
fn every_variant_for_small_planes_on_a_gpu() {
    side_by_side(&[(&[101, 83], 0, 2, "f64"), (&[71, 89], 3, 8, "f32")]);
}

#[test]
#[ignore = "needs a GPU"]
fn every_variant_for_large_planes_on_a_gpu() {
    let points = &[751, 773][..];
    side_by_side(&[
        (points, 1, 2, "f64"),
        (points, 0, 2, "f32"),
        (points, 2, 4, "f64"),
        (points, 3, 6, "f32"),
        (points, 0, 8, "f64"),
    ]);
}

#[test]
#[ignore = "needs a GPU"]
fn every_variant_for_volumes_on_a_gpu() {
    side_by_side(&[(&[139, 37, 41], 2, 8, "f32"), (&[71, 37, 41], 1, 6, "f64")]);
}

#[test]
#[ignore = "needs a GPU"]
fn lines_and_mixed_devices_on_a_gpu() {
    for (faces, points) in [&[1, 997][..], &[997], &[23, 1, 37], &[61, 67]].into_iter().enumerate() {
        Comparison::new(&noisy(points, faces, 4), "cpu").check("--devices 0,cpu");
    }
}
