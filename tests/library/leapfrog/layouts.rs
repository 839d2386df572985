//! The bits depend neither on the steps per pass nor on the cut, and a resumed run has them too.

use super::{Comparison, FACES, noisy};
use crate::common::{Run, devices, halo};

fn comparison(points: &[usize], faces: usize, order: usize) -> Comparison {
    Comparison::new(&noisy(points, faces, order), &devices(1))
}

fn on_ranks(comparison: &Comparison, ranks: &[usize], options: &str) {
    let cut = format!("{ranks:?}").replace(' ', "");
    let halo = halo();
    let arguments = format!("{} --set grid.ranks={cut} --devices {} {halo} {options}", Comparison::CASE, devices(1));
    comparison.check_job(&mut comparison.sandbox.mpirun(ranks.iter().product(), &arguments));
}

#[test]
fn any_number_of_steps_per_pass_on_any_blocks() {
    for (faces, order) in (0..FACES.len()).flat_map(|faces| [2, 4, 6, 8].map(|order| (faces, order))) {
        for points in [&[53][..], &[37, 43], &[3, 29], &[1, 31]] {
            let comparison = comparison(points, faces, order);
            comparison.check(&format!("--devices {}", devices(1)));
            comparison.check(&format!("--devices {} --set wave.steps_per_pass=3", devices(3)));
        }
    }
}

#[test]
fn grids_of_many_tiles_in_both_precisions() {
    for (faces, points) in [&[9001][..], &[601, 421], &[613, 409], &[587, 431]].into_iter().enumerate() {
        let precision = ["f64", "f32"][faces / 2];
        let comparison =
            Comparison::new(&format!("precision = '{precision}'\n{}", noisy(points, faces, 2)), &devices(1));
        comparison.check(&format!("--devices {} --threads 3 --set wave.steps_per_pass=64", devices(1)));
        comparison.check(&format!("--devices {}", devices(2)));
    }
}

#[test]
fn three_dimensions_on_any_blocks() {
    for (faces, order) in [2, 8, 4, 6].into_iter().enumerate() {
        for points in [[19, 13, 43], [2, 1, 31]] {
            let comparison = comparison(&points, faces, order);
            comparison.check(&format!("--devices {} --threads 2", devices(3)));
            comparison.check(&format!("--devices {} --no-overlap", devices(2)));
        }
    }
}

#[test]
fn ranks_that_cut_every_axis() {
    for faces in 0..FACES.len() {
        let plane = comparison(&[83, 61], faces, 2 + 2 * faces);
        on_ranks(&plane, &[2, 2], "");
        on_ranks(&plane, &[3, 1], "--no-overlap");
        let volume = comparison(&[83, 19, 23], faces, 8 - 2 * faces);
        on_ranks(&volume, &[[2, 2, 1], [1, 2, 2], [2, 1, 2], [2, 2, 1]][faces], "");
    }
}

#[test]
fn a_run_resumes_on_another_layout() {
    for (faces, points) in [&[23, 19, 29][..], &[67], &[41, 37], &[19, 17, 13]].into_iter().enumerate() {
        let comparison = comparison(points, faces, 4);
        let Comparison { sandbox, .. } = &comparison;
        sandbox.solver(&format!("{} --set time.steps=19 --devices {}", Comparison::CASE, devices(2))).succeeds();
        comparison
            .check_job(&mut sandbox.solver(&format!("noisy.toml --output out --resume --devices {}", devices(3))));
    }
}
