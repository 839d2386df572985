//! The mesh of `pppm`: its owners, and its precision.

use super::{Layout, atoms, prepared, printed};
use crate::common::{Outcome, Run, Sandbox};

/// 216 ions of a molten salt in a tilted cell. It has no kspace_style, fix or run.
const MELT: &str =
    "units real\natom_style charge\nlattice sc 3.3\nregion box prism 0 6 0 6 0 6 1 0 -1\ncreate_box 1 box
    create_atoms 1 box\nmass 1 30\nvariable charge atom 2*(id%2)-1\nset group all charge v_charge
    displace_atoms all random 0.1 0.1 0.1 5\npair_style lj/cut/coul/long 7\npair_coeff 1 1 0.1 3\nneighbor 0.5 bin
    velocity all create 2000 1\ntimestep 4\n";
const DUMP_FORCES: &str = "write_dump all custom last.dump fx fy fz modify sort id format float %.17g\n";

fn run(sandbox: &Sandbox, layout: Layout, owners: Option<&str>, precision: &str, commands: &str) -> Outcome {
    let mut command =
        prepared(sandbox, layout, &format!("{MELT}{commands}\n{DUMP_FORCES}"), &format!("--set precision={precision}"));
    command.env_remove("SLABWISE_MESH_OWNERS").envs(owners.map(|owners| ("SLABWISE_MESH_OWNERS", owners))).succeeds()
}

/// A barostat feeds the last bit of the virial back into the trajectory.
#[test]
fn no_bit_depends_on_the_owners_of_the_mesh() {
    let commands = "kspace_style pppm 1e-4\nkspace_modify mesh 15 14 18 order 4
        fix move all npt temp 2000 2000 400 iso 1 1 1000\nrun 20\nprint 'found $(pe:%.17g) $(pxy:%.17g) $(vol:%.17g)'";
    let choices = [
        (None, ""),
        (Some("1"), "1 block"),
        (Some("3"), "3 blocks as slabs"),
        (Some("2x2"), "4 blocks as 2 x 2 pencils"),
    ];
    for (layout, precision) in [((1, 5), "f64"), ((4, 1), "f64"), ((2, 2), "mixed")] {
        let results = choices.map(|(owners, described)| {
            let sandbox = Sandbox::new();
            let outcome = run(&sandbox, layout, owners, precision, commands);
            let log = outcome.stdout.clone() + &outcome.stderr;
            assert!(log.contains(&format!("order 4, transformed on {described}")), "{log}");
            [printed(&outcome, "found"), atoms(&sandbox.read("last.dump"))].concat()
        });
        assert!(results[0].len() == 217 && results.iter().all(|result| *result == results[0]), "{layout:?}");
    }
}

/// The accuracies have sums of 32 bits, a mesh in f32 with sums of 64 bits, and a mesh in f64.
#[test]
fn mixed_precision_adds_little_to_the_error_of_the_mesh() {
    // Between two unit charges an angstrom apart.
    const UNIT_FORCE: f64 = 332.06371;
    for accuracy in [1e-5, 1e-6, 4e-7] {
        let [exact, mixed] = ["f64", "mixed"].map(|precision| {
            let sandbox = Sandbox::new();
            run(&sandbox, (1, 2), None, precision, &format!("kspace_style pppm {accuracy}\nrun 0"));
            atoms(&sandbox.read("last.dump")).concat()
        });
        let squares: f64 = exact.iter().zip(&mixed).map(|(a, b)| (a - b).powi(2)).sum();
        let error = (squares / 216.0).sqrt() / UNIT_FORCE;
        println!("{accuracy:e}: {error:e}");
        assert!(error < 0.2 * accuracy);
    }
}

/// Thousands of charges on a few mesh points are too many for sums of 32 bits.
#[test]
fn dense_charges_overflow_no_sum() {
    let script = |atoms: usize, radius: f64, mesh: &str| {
        format!(
            "atom_style charge\nregion box block 0 10 0 10 0 10\ncreate_box 1 box\nregion ball sphere 5 5 5 {radius}
            create_atoms 1 random {atoms} 77 ball\nmass * 1\nset group all charge 0.1\npair_style lj/cut/coul/long 4
            pair_coeff * * 0 1\nkspace_style pppm 0.01\n{mesh}\nrun 0\nprint 'found $(elong:%.17g)'"
        )
    };
    let job = |sandbox: &Sandbox, script: &str, precision: &str| {
        super::prepared(sandbox, super::ALONE, script, &format!("--set precision={precision}"))
    };
    let [exact, mixed] = ["f64", "mixed"]
        .map(|precision| printed(&job(&Sandbox::new(), &script(3000, 2.5, ""), precision).succeeds(), "found")[0][0]);
    assert!((mixed - exact).abs() < 1e-4, "{mixed} {exact}");
    // A speck in a fine mesh gets 32 bits. If it fills them, that is an error and not a wrong energy.
    job(&Sandbox::new(), &script(1000, 0.05, "kspace_modify mesh 16 16 16"), "mixed").fails(3, &["not finite"]);
}
