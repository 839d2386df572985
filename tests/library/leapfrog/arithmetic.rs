//! The step against a plain model of it, and what it conserves.

use super::noisy;
use crate::common::{Run, Sandbox, devices};
use crate::support::{largest_difference, start, whole};
use slabwise::Case;
use slabwise::ndarray::Array3;

const WEIGHTS: [&[f64]; 4] = [
    &[-2.0, 1.0],
    &[-5.0 / 2.0, 4.0 / 3.0, -1.0 / 12.0],
    &[-49.0 / 18.0, 3.0 / 2.0, -3.0 / 20.0, 1.0 / 90.0],
    &[-205.0 / 72.0, 8.0 / 5.0, -1.0 / 5.0, 8.0 / 315.0, -1.0 / 560.0],
];

/// x is periodic, y has a mirror below and is fixed above, and z has them the other way round.
fn beyond(u: &Array3<f64>, mut at: [i64; 3]) -> f64 {
    let (nz, ny, nx) = u.dim();
    let mut sign = 1.0;
    for (axis, last, signs) in [(1, ny as i64 - 1, [1.0, -1.0]), (2, nz as i64 - 1, [-1.0, 1.0])] {
        if at[axis] < 0 {
            (at[axis], sign) = (-at[axis], sign * signs[0]);
        } else if at[axis] > last {
            (at[axis], sign) = (2 * last - at[axis], sign * signs[1]);
        }
    }
    sign * u[[at[2] as usize, at[1] as usize, at[0].rem_euclid(nx as i64) as usize]]
}

#[test]
fn a_plain_model_gives_the_same_steps() {
    const SPACING: [f64; 3] = [0.7, 1.1, 0.9];
    const DT: f64 = 0.2;
    for (dimensions, weights) in (1..=3).flat_map(|dimensions| WEIGHTS.map(|weights| (dimensions, weights))) {
        let boundary = ["", "y = ['mirror', 'fixed']", "z = ['fixed', 'mirror']"][..dimensions].join("\n");
        let text = format!(
            "physics = 'wave'\ngrid = {{ points = {:?}, spacing = {:?} }}\ntime = {{ dt = {DT}, steps = 1 }}
            initial = {{ u = 'noise()', u_previous = 'noise()' }}
            wave = {{ speed = '1.2 + 0.3 * sin(x + y - z)', order = {} }}\n[boundary]\n{boundary}",
            &[19, 13, 11][..dimensions],
            &SPACING[..dimensions],
            2 * weights.len() - 2,
        );
        let mut simulation = start(&Case::from_toml(&text).unwrap());
        let [mut u, mut previous, speed] = ["u", "u_previous", "speed"].map(|field| whole(&simulation, field));
        for _ in 0..23 {
            let next = Array3::from_shape_fn(u.dim(), |(k, j, i)| {
                let reach = weights.len() as i64 - 1;
                let term = |(axis, m): (usize, i64)| {
                    let mut at = [i, j, k].map(|index| index as i64);
                    at[axis] += m;
                    weights[m.unsigned_abs() as usize] * beyond(&u, at) / SPACING[axis].powi(2)
                };
                let laplacian: f64 =
                    (0..dimensions).flat_map(|axis| (-reach..=reach).map(move |m| (axis, m))).map(term).sum();
                2.0 * u[[k, j, i]] - previous[[k, j, i]] + (DT * speed[[k, j, i]]).powi(2) * laplacian
            });
            previous = std::mem::replace(&mut u, next);
        }
        simulation.step(23).unwrap();
        for (field, expected) in [("u", &u), ("u_previous", &previous)] {
            let difference = largest_difference(&whole(&simulation, field), expected);
            assert!(difference < 1e-12, "{field} is off by {difference:e}: {text}");
        }
    }
}

fn energies(text: &str, options: &str) -> Vec<f64> {
    let sandbox = Sandbox::new();
    sandbox.write("case.toml", &text.lines().filter(|line| !line.contains("position")).collect::<Vec<_>>().join("\n"));
    sandbox
        .solver(&format!(
            "case.toml --output out --devices {} --set output.snapshots=false --set output.checkpoints=false {options}",
            devices(2)
        ))
        .succeeds();
    sandbox.column("out", "energy")
}

#[test]
fn reflecting_walls_conserve_the_energy() {
    for (points, order) in [(&[41][..], 4), (&[23, 29], 2), (&[23, 29], 8), (&[13, 11, 17], 6)] {
        for speed in ["1.1", "1+0.2*sin(x+y+z)"] {
            let all = energies(&noisy(points, 3, order), &format!("--set wave.speed={speed} --set time.steps=400"));
            assert!(all[0] > 1.0 && all.iter().all(|energy| (energy / all[0] - 1.0).abs() < 1e-13), "{all:?}");
        }
    }
}

#[test]
fn layers_stay_stable_at_the_largest_step() {
    for (points, order) in [(&[13, 17][..], 2), (&[13, 17], 8), (&[9, 9, 9], 4)] {
        let all = energies(&noisy(points, 2, order), "--set time={cfl=9,steps=20000} --set output.series.steps=5000");
        assert!(all[4].abs() < all[1].abs().min(1e-2 * all[0]), "{all:?}");
    }
}

#[test]
fn single_precision_keeps_a_mean_and_the_shortest_wave_at_the_limit() {
    let text = "physics = 'wave'\nprecision = 'f32'\ngrid = { points = [16, 12], spacing = [0.7, 0.3] }\nwave.order = 8
                initial.u = '1 + 0.01 * noise()'\ntime = { cfl = 9, steps = 1 }";
    let mut simulation = start(&Case::from_toml(text).unwrap());
    let before = simulation.reduce("u").unwrap();
    simulation.step(50_000).unwrap();
    let after = simulation.reduce("u").unwrap();
    assert!((after.sum / before.sum - 1.0).abs() < 0.5 && after.max - after.min < 5.0, "{before:?} {after:?}");
}
