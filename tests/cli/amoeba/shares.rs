//! One molecule whose atoms are spread over all ranks.

use super::{ALONE, analyze, largest_difference, numbers, numbers_in, solver};
use crate::common::{Run, Sandbox};

fn sandbox() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("chain.xyz", include_str!("chain/chain.xyz"));
    sandbox.write("chain.key", &format!("{}restrain-position -30 50 2 0\n", include_str!("chain/chain.key")));
    sandbox
}

#[test]
fn a_molecule_on_several_ranks_has_the_same_energies_forces_and_dipoles() {
    let [alone, spread] = [ALONE, (5, 1)].map(|layout| analyze(&sandbox(), layout, "chain"));
    assert_eq!(alone["energy"].as_object().unwrap().len(), 15, "{}", alone["energy"]);
    assert_eq!(alone["term_counts"], spread["term_counts"]);
    for key in ["energy", "forces", "induced_dipoles", "induced_dipoles_p", "virial"] {
        assert!(largest_difference(&numbers(&alone[key]), &numbers(&spread[key])) < 1e-8, "{key}");
    }
}

#[test]
fn a_molecule_on_several_ranks_starts_moves_and_is_written_alike() {
    let sandbox = sandbox();
    let settings = "--set amoeba.barostat=monte-carlo --set amoeba.volume_trial=1 --set amoeba.volume_move=2";
    let [alone, spread] = [ALONE, (3, 1)].map(|layout| {
        [0, 4].map(|steps| {
            let folder = format!("out-{}-{steps}", layout.0);
            let arguments = format!("dynamic chain {steps} 0.5 0.001 4 300 1 {settings} --output {folder}");
            solver(&sandbox, layout, &arguments).succeeds();
            let restart = sandbox.read(&format!("{folder}/final.dyn"));
            // The accelerations are sums whose order depends on the blocks.
            let state = restart.split_once("Accelerations").unwrap().0;
            ["final.xyz", "trajectory.arc"].map(|name| sandbox.read(&format!("{folder}/{name}"))).concat() + state
        })
    });
    assert_eq!(alone[0], spread[0]);
    // The molecule lies one cell too high in its file.
    assert!(numbers_in(alone[0].lines().nth(2).unwrap())[3].abs() < 6.0, "{}", alone[0]);
    assert!(largest_difference(&numbers_in(&alone[1]), &numbers_in(&spread[1])) < 1.5e-6);
}
