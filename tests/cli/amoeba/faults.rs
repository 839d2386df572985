//! A run that goes wrong ends on every rank, with one message that names the atom.

use super::{ALONE, BOX, TRIMER, TRIMER_KEY, numbers_in, sandbox, solver};
use crate::common::{Run, binary};

#[test]
fn dipoles_that_do_not_converge_stop_the_run() {
    let sandbox = sandbox();
    sandbox.write("trimer.key", &format!("{TRIMER_KEY}polar-iter 2"));
    let phrases =
        ["at step 0 have not converged in 2 iteration", "the residual is", "The worst is atom", "`polar-iter`"];
    let [alone, spread] = [ALONE, (2, 2)].map(|layout| {
        let message = solver(&sandbox, layout, "analyze trimer").fails(3, &phrases).stderr;
        message.lines().find(|line| line.contains("worst")).unwrap().split_once("the induced").unwrap().1.to_owned()
    });
    assert_eq!(alone, spread);
    let (atom, place) = alone.split_once("worst is atom ").unwrap().1.split_once(" at (").unwrap();
    let given = numbers_in(TRIMER.lines().nth(atom.parse().unwrap()).unwrap());
    assert_eq!(numbers_in(place.split_once(')').unwrap().0), given[1..4]);
}

#[test]
fn atoms_at_one_place_are_named() {
    let sandbox = sandbox();
    sandbox.write("trimer.xyz", &TRIMER.replace("-0.85 -1.40  0.05", "1.60  0.05  0.10"));
    for layout in [ALONE, (2, 1)] {
        solver(&sandbox, layout, "dynamic trimer 5 1 1 1 --overwrite").fails(2, &["atoms 1 (O", "7 (O", "same place"]);
    }
}

#[test]
fn a_step_that_is_too_long_names_the_atom_that_flies_off() {
    let sandbox = sandbox();
    sandbox.write("box.toml", &format!("{BOX}initial_temperature = 300"));
    for layout in [ALONE, (3, 1)] {
        solver(&sandbox, layout, "box.toml --set time={dt=12,steps=500} --overwrite").fails(3, &["atom ", "step"]);
    }
}

#[test]
fn a_box_within_twice_the_cutoff_and_a_one_sided_bond_are_refused() {
    let sandbox = sandbox();
    sandbox.write("small.key", &format!("{TRIMER_KEY}a-axis 17"));
    solver(&sandbox, ALONE, "analyze trimer -k small.key").fails(2, &["17", "cutoff"]);
    sandbox.write("trimer.xyz", &TRIMER.replace("0.82 2 1", "0.82 2"));
    solver(&sandbox, (2, 1), "analyze trimer").fails(2, &["trimer.xyz:", "atom 1", "atom 3"]);
}

#[test]
fn a_mesh_that_memory_cannot_hold_is_refused() {
    let sandbox = sandbox();
    sandbox.write("trimer.key", &format!("{TRIMER_KEY}a-axis 20\newald\npme-grid 2048"));
    let script = "ulimit -v 4000000; exec $0 analyze trimer --devices cpu --threads 1";
    sandbox.command("sh").args(["-c", script, &binary()]).fails(2, &["2048 x 2048 x 2048 points", "is free"]);
}
