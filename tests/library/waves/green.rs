//! Point sources against the Green's functions, and what absorbing faces send back.

use super::{misfit, traces, wave};
use crate::support::with;
use slabwise::ndarray::Array2;
use std::f64::consts::PI;

const SPEED: f64 = 2.0;
/// The peak's wavelength is then 12.5.
const FREQUENCY: f64 = 0.16;

/// The field of a Ricker source with the default delay, in an endless medium.
fn green(dimensions: usize, distance: f64, time: f64) -> f64 {
    let (late, travel) = (time - 1.5 / FREQUENCY, distance / SPEED);
    let bell = |late: f64| (-(PI * FREQUENCY * late).powi(2)).exp();
    let ricker = |late: f64| (1.0 - 2.0 * (PI * FREQUENCY * late).powi(2)) * bell(late);
    match dimensions {
        1 => (late - travel) * bell(late - travel) / (2.0 * SPEED),
        2 => {
            let tail = (0..600).map(|n| 0.01 * ricker(late - travel * (0.01 * (f64::from(n) + 0.5)).cosh()));
            tail.sum::<f64>() / (2.0 * PI * SPEED * SPEED)
        }
        _ => ricker(late - travel) / (4.0 * PI * SPEED * SPEED * distance),
    }
}

/// The misfit of the traces of a source at the first of its `images`, each of which has a sign.
fn against_images(grid: &str, images: &[(&[f64], f64)], receivers: &[&[f64]], steps: u64) -> f64 {
    let case = wave(&format!(
        "{grid}
         time.dt = 0.04
         [wave]
         speed = {SPEED}
         order = 8
         sources = [{{ position = {:?}, ricker = {FREQUENCY}, amplitude = 3 }}]
         receivers = {{ points = {receivers:?}, steps = 4 }}",
        images[0].0
    ));
    let (times, found) = traces(&case, steps);
    let expected = Array2::from_shape_fn(found.dim(), |(sample, receiver)| {
        let field = |&(image, sign): &(&[f64], f64)| {
            let distance = image.iter().zip(receivers[receiver]).fold(0.0, |sum, (a, b)| f64::hypot(sum, a - b));
            3.0 * sign * green(image.len(), distance, times[sample])
        };
        images.iter().map(field).sum()
    });
    let misfit = misfit(&found, &expected);
    println!("{images:?}: {misfit:.1e}");
    misfit
}

#[test]
fn a_point_source_gives_the_greens_function_on_grid_points_and_between_them() {
    let spacing = [0.9, 1.1, 1.0];
    for (dimensions, shift) in (1..=3).flat_map(|dimensions| [(dimensions, 0.0), (dimensions, 0.37)]) {
        let at = |index: [f64; 3]| (0..dimensions).map(|axis| spacing[axis] * index[axis]).collect::<Vec<_>>();
        let grid = format!(
            "grid = {{ points = {:?}, spacing = {:?}, origin = {:?} }}",
            &[72, 56, 60][..dimensions],
            &spacing[..dimensions],
            at([-30.0; 3])
        );
        let receivers = [at([12.0 - shift, 0.0, shift]), at([-9.0 + 2.0 * shift, 6.0 - shift, 5.0])];
        let source = at([shift, -shift, 0.5 * shift]);
        assert!(against_images(&grid, &[(&source, 1.0)], &[&receivers[0], &receivers[1]], 520) < 3e-3);
    }
}

#[test]
fn next_to_a_face_or_on_it_sources_and_receivers_see_their_images() {
    let grid = |faces: &str| format!("grid = {{ points = [81, 71], spacing = 1 }}\nboundary = {{ {faces} }}");
    let corner = grid("x = 'mirror', y = 'fixed'");
    for (x, y) in [(0.6, 1.3), (0.0, 0.4), (2.0, 3.0)] {
        let images: [(&[f64], _); 4] = [(&[x, y], 1.0), (&[-x, y], 1.0), (&[x, -y], -1.0), (&[-x, -y], -1.0)];
        assert!(against_images(&corner, &images, &[&[0.0, 14.2], &[1.4, 11.0], &[9.5, 9.5]], 600) < 3e-3);
    }
    let images: [(&[f64], _); 4] =
        [(&[79.5, 61.0], 1.0), (&[80.5, 61.0], 1.0), (&[79.5, 79.0], -1.0), (&[80.5, 79.0], -1.0)];
    assert!(against_images(&corner, &images, &[&[68.3, 69.6], &[80.0, 50.0]], 600) < 3e-3);

    let images: [(&[f64], _); 4] =
        [(&[80.3, 0.8], 1.0), (&[-0.7, 0.8], 1.0), (&[80.3, 71.8], 1.0), (&[-0.7, 71.8], 1.0)];
    assert!(against_images(&grid(""), &images, &[&[12.0, 70.5], &[81.0, 13.3], &[70.0, 62.0]], 600) < 3e-3);
}

#[test]
fn absorbing_faces_return_under_a_hundredth_of_the_amplitude() {
    for (dimensions, order) in [(1, 2), (1, 8), (2, 2), (2, 4), (2, 8)] {
        let axes = |values: [f64; 2]| format!("{:?}", &values[..dimensions]);
        let rim = [[0.0, 0.0], [60.0, 50.0], [60.0, 0.0], [30.0, 50.0], [1.5, 20.2], [45.0, 25.0]].map(axes).join(", ");
        let open = wave(&format!(
            "grid = {{ points = {}, spacing = 1 }}
             boundary = {{ {} }}
             time.dt = 0.2
             [wave]
             speed = {SPEED}
             order = {order}
             max_dispersion = false
             sources = [{{ position = {}, ricker = {FREQUENCY} }}]
             receivers.points = [{rim}]",
            axes([61.0, 51.0]),
            ["x = 'absorbing'", "y = 'absorbing'"][..dimensions].join(", "),
            axes([20.0, 15.5])
        ));
        // In 600 steps a wave travels 240 points.
        let grid = format!("{{ points = {}, spacing = 1, origin = -125 }}", axes([310.0, 300.0]));
        let endless = with(open.clone(), &[("grid", &grid), ("boundary", "{}")]);
        let returned = misfit(&traces(&open, 600).1, &traces(&endless, 600).1);
        println!("{dimensions}D, order {order}: {returned:.1e}");
        assert!(returned < 0.01);
    }
}

#[test]
fn a_small_box_with_absorbing_faces_stands_for_all_of_space() {
    let grid = "grid = { points = [25, 21, 23], spacing = 1 }
                boundary = { x = 'absorbing', y = 'absorbing', z = 'absorbing' }";
    let receivers: [&[f64]; 3] = [&[24.0, 20.0, 22.0], &[0.4, 10.0, 20.5], &[12.0, 19.3, 0.0]];
    assert!(against_images(grid, &[(&[9.2, 8.7, 10.5], 1.0)], &receivers, 1200) < 0.01);
}
