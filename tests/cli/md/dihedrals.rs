//! Dihedrals, from the files that give them to the checkpoints that keep them.

use super::{ALONE, atoms, largest_difference, prepared, printed, run, solver};
use crate::common::kills::assert_same_to_rounding;
use crate::common::{Run, Sandbox, max_norm};
use std::fs;

const OPLS: &str = "dihedral_style opls\ndihedral_coeff * 1.3 -0.4 0.7 0.2\n";
const K: [f64; 4] = [1.3, -0.4, 0.7, 0.2];

/// The OPLS energy at a dihedral angle, and its derivative.
fn opls(phi: f64) -> [f64; 2] {
    let terms = [(1.0, 1.0), (2.0, -1.0), (3.0, 1.0), (4.0, -1.0)].into_iter().zip(K);
    let parts = terms.map(|((n, sign), k)| [k * (1.0 + sign * (n * phi).cos()), -k * sign * n * (n * phi).sin()]);
    parts.fold([0.0; 2], |sum, part| [0, 1].map(|which| sum[which] + 0.5 * part[which]))
}

/// Each chain has its middle bond along z, and its last atom at a distance `sine` from that axis, turned by `phi`.
#[test]
fn the_opls_energy_and_force_are_exact_until_three_atoms_are_in_line() {
    let angles = [0.0, 40.0, -75.0, 120.0, 180.0].map(f64::to_radians);
    let chains = Vec::from_iter([0.9, 0.002, 0.0005, 0.0].into_iter().flat_map(|sine| angles.map(|phi| (sine, phi))));
    let (mut rows, mut dihedrals) = (String::new(), String::new());
    for (n, &(sine, phi)) in chains.iter().enumerate() {
        let last = [sine * phi.cos(), sine * phi.sin(), 1.0 + f64::sqrt(1.0 - sine * sine)];
        for (member, [x, y, z]) in [[0.8, 0.0, -0.5], [0.0; 3], [0.0, 0.0, 1.0], last].into_iter().enumerate() {
            rows += &format!("{} 1 1 {} {} {z}\n", 4 * n + member + 1, x + (n % 5 * 2) as f64, y + (n / 5 * 2) as f64);
        }
        dihedrals += &format!("{} 1 {} {} {} {}\n", n + 1, 4 * n + 1, 4 * n + 2, 4 * n + 3, 4 * n + 4);
    }
    let sandbox = Sandbox::new();
    let header = "80 atoms\n20 dihedrals\n1 atom types\n1 dihedral types\n0 10 xlo xhi\n0 10 ylo yhi\n0 10 zlo zhi";
    sandbox.write("chains.data", &format!("chains\n\n{header}\n\nAtoms\n\n{rows}\nDihedrals\n\n{dihedrals}"));
    let script = format!(
        "atom_style molecular\nread_data chains.data\nmass 1 1\n{OPLS}compute energy all pe/atom dihedral
        thermo_modify norm no\nrun 0\nprint 'totals $(edihed) $(emol) $(pe)'
        write_dump all custom last.dump c_energy fx fy fz modify format float %.17g"
    );
    for (layout, precision, tolerance) in [(ALONE, "f64", 1e-9), ((3, 1), "f64", 1e-9), ((1, 2), "mixed", 1e-5)] {
        let outcome = prepared(&sandbox, layout, &script, &format!("--set precision={precision}")).succeeds();
        let (found, mut total) = (atoms(&sandbox.read("last.dump")), 0.0);
        for (members, &(sine, phi)) in found.chunks(4).zip(&chains) {
            let [energy, slope] = opls(if sine < 0.001 { (phi.cos() * sine / 0.001).acos() } else { phi });
            let [share, fx, fy, fz] = members[3][..] else { panic!("{members:?}") };
            assert!((4.0 * share - energy).abs() < tolerance, "{share} at {sine} {phi}");
            let torque = [fx * sine - slope * phi.sin(), fy * sine + slope * phi.cos(), fz * sine];
            assert!(sine < 0.001 || max_norm(torque) < tolerance, "{members:?} at {sine} {phi}");
            assert!(max_norm(members.iter().flatten().copied()) < 1e4, "{members:?} at {sine} {phi}");
            total += energy;
        }
        assert!(largest_difference(&printed(&outcome, "totals"), &[vec![total; 3]]) < 20.0 * tolerance);
    }
}

/// A chain of four atoms with one more on its second, whose improper has no style.
const BRANCHED: &str = "a branched chain\n\n5 atoms\n4 bonds\n2 dihedrals\n1 impropers\n
Coords\n\n1 0.8 0 -0.5\n2 0 0 0\n3 0 0 1\n4 0.3 0.8 1.5\n5 -0.7 0.5 -0.4\n
Types\n\n1 1\n2 1\n3 1\n4 1\n5 1\n\nBonds\n\n1 1 1 2\n2 1 2 3\n3 1 3 4\n4 1 2 5\n
Dihedrals\n\n1 1 1 2 3 4\n2 side 5 2 3 4\n\nImpropers\n\n1 1 1 3 2 5\n";

#[test]
fn molecules_keep_their_dihedrals_through_replicate_delete_atoms_and_write_data() {
    let sandbox = Sandbox::new();
    sandbox.write("branched.mol", BRANCHED);
    let report = "thermo_modify norm no\nrun 0\nprint 'found $(dihedrals) $(impropers) $(edihed) $(ebond)'";
    let styles = "atom_style molecular\nbond_style harmonic\ndihedral_style opls";
    let script = format!(
        "{styles}\nregion box block 0 6 0 6 0 6\ncreate_box 1 box bond/types 1 dihedral/types 2 improper/types 1
        labelmap dihedral 2 side\nmolecule branched branched.mol\ncreate_atoms 0 single 0.1 0.1 5.9 mol branched 7
        mass 1 1\nbond_coeff 1 10 1\ndihedral_coeff 1 1.3 -0.4 0.7 0.2\ndihedral_coeff side 0 0 2 0\n{report}
        replicate 2 2 1\n{report}\ngroup first molecule 1\ndelete_atoms group first\n{report}\nwrite_data three.data
        clear\n{styles}\nread_data three.data\n{report}"
    );
    let found = printed(&run(&sandbox, (2, 1), &script), "found");
    assert!(found[0][..2] == [2.0, 1.0] && found[0][2] > 0.1, "{found:?}");
    let expected = [1.0, 4.0, 3.0, 3.0].map(|copies| found[0].iter().map(|value| copies * value).collect());
    assert!(largest_difference(&found, &expected) < 1e-11, "{found:?}");
    assert!(sandbox.read("three.data").contains("Dihedral Coeffs # opls\n\n1 1.3 -0.4 0.7 0.2\n2 0 0 2 0\n"));
}

/// The chain 1 2 3 4 closes on itself through the face, and the improper at atom 1 has members on both sides.
#[test]
fn replicate_joins_dihedrals_and_impropers_to_the_next_copy() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "ring.data",
        "ring\n\n5 atoms\n5 bonds\n1 dihedrals\n1 impropers\n1 atom types\n1 bond types\n1 dihedral types
        1 improper types\n0 4 xlo xhi\n0 9 ylo yhi\n0 9 zlo zhi\n
        Atoms\n\n1 1 1 0.5 1 1\n2 1 1 1.5 1.5 1\n3 1 1 2.5 1 1.5\n4 1 1 3.5 1.5 1\n5 1 1 0.5 0.2 1.3\n
        Bonds\n\n1 1 1 2\n2 1 2 3\n3 1 3 4\n4 1 4 1\n5 1 1 5\n\nDihedrals\n\n1 1 3 4 1 2\n\nImpropers\n\n1 1 4 2 1 5\n",
    );
    run(&sandbox, ALONE, "atom_style molecular\nread_data ring.data\nreplicate 2 1 1\nwrite_data two.data");
    let expected = "Dihedrals\n\n1 1 3 4 6 7\n2 1 8 9 1 2\n\nImpropers\n\n1 1 4 7 6 10\n2 1 9 2 1 5\n";
    assert!(sandbox.read("two.data").ends_with(expected), "{}", sandbox.read("two.data"));
}

const SCRIPT: &str = include_str!("format-1/bonded/in.test");

/// The data file of the stored checkpoint, with a dihedral that has these `members`.
fn chain_with(members: &str) -> String {
    let data =
        include_str!("format-1/bonded/chain.data").replace("2 angles", "2 angles\n1 dihedrals\n1 dihedral types");
    format!("{data}\nDihedral Coeffs\n\n1 1.3 -0.4 0.7 0.2\n\nDihedrals\n\n1 1 {members}\n")
}

#[test]
fn a_run_with_dihedrals_resumes_unless_they_have_changed() {
    let [unbroken, resumed] = [&[12][..], &[4, 12]].map(|stops| {
        let sandbox = Sandbox::new();
        sandbox.write("in.test", &format!("dihedral_style opls\n{SCRIPT}"));
        sandbox.write("chain.data", &chain_with("1 2 3 4"));
        for (steps, layout) in stops.iter().zip([ALONE, (2, 1)]) {
            solver(&sandbox, layout, &format!("in.test --resume -var steps {steps} -log none")).succeeds();
        }
        sandbox
    });
    assert!(unbroken.read("last.data").ends_with("Dihedrals\n\n1 1 1 2 3 4\n"));
    assert_same_to_rounding(&resumed.outputs(), &unbroken.outputs(), "a resume");
    resumed.write("chain.data", &chain_with("1 2 4 3"));
    solver(&resumed, ALONE, "in.test --resume -var steps 16").fails(2, &["cannot resume", "read_data of dihedrals"]);
}

fn store_checkpoint(sandbox: &Sandbox, bytes: &[u8]) {
    fs::create_dir_all(sandbox.path("out/test/checkpoints")).unwrap();
    fs::write(sandbox.path("out/test/checkpoints/step-000000004.ckpt"), bytes).unwrap();
}

#[test]
fn a_checkpoint_of_format_1_goes_on_without_the_dihedrals_that_it_lacks() {
    let sandbox = Sandbox::new();
    sandbox.write("chain.data", &chain_with("1 2 3 4"));
    store_checkpoint(&sandbox, include_bytes!("format-1/bonded/step-000000004.ckpt"));
    sandbox.write("in.test", &format!("dihedral_style opls\n{SCRIPT}"));
    solver(&sandbox, ALONE, "in.test --resume -var steps 8").fails(2, &["cannot resume", "0 dihedral types"]);
    sandbox.write("in.test", SCRIPT);
    for (steps, start) in [(8, 4), (12, 8)] {
        let outcome = solver(&sandbox, ALONE, &format!("in.test --resume -var steps {steps}")).succeeds();
        let phrases = [&format!("resuming at step {start}"), "without its dihedrals"];
        assert!(phrases.iter().all(|phrase| outcome.stderr.contains(phrase)), "{outcome}");
    }
}

#[test]
fn a_checkpoint_of_format_1_loses_nothing_if_the_data_file_has_only_dihedral_types() {
    let sandbox = Sandbox::new();
    let data = include_str!("format-1/bonded/chain.data").replace("2 angles", "2 angles\n1 dihedral types");
    sandbox.write("chain.data", &data);
    sandbox.write("in.test", SCRIPT);
    store_checkpoint(&sandbox, include_bytes!("format-1/bonded/step-000000004.ckpt"));
    let outcome = solver(&sandbox, ALONE, "in.test --resume -var steps 8").succeeds();
    assert!(outcome.stderr.contains("resuming at step 4") && !outcome.stderr.contains("without its"), "{outcome}");
}

#[test]
fn a_checkpoint_of_format_2_is_still_read() {
    let [unbroken, resumed] = [false, true].map(|has_checkpoint| {
        let sandbox = Sandbox::new();
        sandbox.write("in.test", include_str!("format-2/in.test"));
        sandbox.write("chain.data", include_str!("format-2/chain.data"));
        if has_checkpoint {
            store_checkpoint(&sandbox, include_bytes!("format-2/step-000000004.ckpt"));
        }
        let outcome = solver(&sandbox, (1, 2), "in.test --resume -var steps 12").succeeds();
        assert_eq!(outcome.stderr.contains("resuming at step 4"), has_checkpoint);
        printed(&outcome, "found")
    });
    assert!(unbroken[0].iter().all(|&value| value > 1e-4) && largest_difference(&resumed, &unbroken) < 1e-12);
}
