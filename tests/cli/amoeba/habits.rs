//! Files and command lines as the users of Tinker and Tinker-HP have them.

use super::{ALONE, analyze, numbers_in, solver};
use crate::common::{Run, Sandbox};

const MODEL: &str = r#"# A made-up polarizable triatomic, for tests only.
atom 1 1 O "centre" 8 16.0 2
atom 2 2 H "arm" 1 1.0 1
bond 1 2 500.0 0.96
angle 2 1 2 50.0 107.0
vdwtype buffered-14-7
radiussize diameter
radiusrule cubic-mean
epsilonrule hhg
vdw 1 3.4 0.1
vdw 2 2.6 0.015 0.9
multipole 1 -2 -2 -0.6
  0 0 0.1
  0
  0 0
  0 0 0
multipole 2 1 2 0.3
  0 0 0
  0
  0 0
  0 0 0
polarize 1 0.8 0.39 2
polarize 2 0.5 0.39 1
"#;

const PAIR: &str = "6 two waters
1 O 0.0 0.0 0.0 1 2 3
2 H 0.96 0.0 0.0 2 1
3 H -0.24 0.93 0.0 2 1
4 O 2.9 0.1 0.2 1 5 6
5 H 3.2 0.6 0.95 2 4
6 H 3.3 0.5 -0.57 2 4
";

/// That of [`PAIR`] with [`MODEL`], and with [`UREY_BRADLEY`] too.
const ENERGY: f64 = -1.683_144_72;
const ENERGY_WITH_UREY_BRADLEY: f64 = 4.553_532_54;
const UREY_BRADLEY: &str = "ureybrad 2 1 2 30.0 1.2\n";

/// It holds `pair.xyz`, `pair.key` and `model.prm`.
fn sandbox() -> Sandbox {
    let sandbox = Sandbox::new();
    for (name, text) in [("model.prm", MODEL), ("pair.xyz", PAIR), ("pair.key", "parameters model")] {
        sandbox.write(name, text);
    }
    sandbox
}

#[track_caller]
fn energy(sandbox: &Sandbox, arguments: &str) -> f64 {
    analyze(sandbox, ALONE, arguments)["energy"]["total"].as_f64().unwrap()
}

#[track_caller]
fn assert_energy(sandbox: &Sandbox, arguments: &str, expected: f64) {
    let found = energy(sandbox, arguments);
    assert!((found - expected).abs() < 1e-8, "{arguments}: {found} against {expected}");
}

#[test]
fn a_name_with_an_extension_means_that_very_file() {
    let sandbox = sandbox();
    sandbox.write("pair.xyz_2", &PAIR.replace("2.9 0.1", "2.7 0.1"));
    assert_energy(&sandbox, "pair.xyz", ENERGY);
    assert!(energy(&sandbox, "pair") == energy(&sandbox, "pair.xyz_2") && energy(&sandbox, "pair") > ENERGY + 1.0);
    solver(&sandbox, ALONE, "analyze pair.xyz")
        .succeeds()
        .logged(&["files read: pair.xyz (as named, not the later pair.xyz_2), pair.key, model.prm"]);

    sandbox.write("pair.key", "parameters model.prm");
    sandbox.write("pair.key_2", "parameters model");
    sandbox.write("model.prm_2", &format!("{MODEL}{UREY_BRADLEY}"));
    assert_energy(&sandbox, "pair.xyz -k pair.key", ENERGY);
    assert_energy(&sandbox, "pair.xyz -k pair", ENERGY_WITH_UREY_BRADLEY);
}

#[test]
fn several_parameter_files_add_up_unless_the_command_line_names_one() {
    let sandbox = sandbox();
    sandbox.write("extra.prm", UREY_BRADLEY);
    for key in ["parameters extra\nparameters model", "parameters model\nparameters extra"] {
        sandbox.write("pair.key", key);
        assert_energy(&sandbox, "pair", ENERGY_WITH_UREY_BRADLEY);
    }
    assert_energy(&sandbox, "pair -p model", ENERGY);
    sandbox.solver("dynamic pair -KEY pair -param model.prm -t 1 0 1 1 1 --devices cpu").succeeds();
    assert!((sandbox.column("out/pair", "potential")[0] - ENERGY).abs() < 1e-8);
    solver(&sandbox, ALONE, "analyze pair -p absent").fails(2, &["--parameters", "absent"]);
}

#[test]
fn records_and_keywords_without_an_effect_are_accepted() {
    let sandbox = sandbox();
    for lines in ["chgpen 1 0.0 0.0\nchgpen 2 0.0 0.0", "ligand -1 3\nele-lambda 1.0\nvdw_lambda 1.0", "group 1 -1 3"] {
        sandbox.write("pair.key", &format!("parameters model\n{lines}"));
        assert_energy(&sandbox, "pair", ENERGY);
    }
}

#[test]
fn atoms_without_multipoles_count_as_zero_and_are_named() {
    let sandbox = sandbox();
    let bare = MODEL[..MODEL.find("multipole 2").unwrap()].to_owned() + "polarize 1 0.8 0.39\n";
    sandbox.write("model.prm", &bare);
    sandbox.write("zeros.prm", &format!("{bare}multipole 2 1 2 0\n0 0 0\n0\n0 0\n0 0 0\npolarize 2 0.0 0.39"));
    assert_energy(&sandbox, "pair", energy(&sandbox, "pair -p zeros"));
    let warning = |word| format!("no `{word}` record, so zero is taken, for atom 2 (H, type 2, class 2) and 3 more");
    solver(&sandbox, ALONE, "analyze pair").succeeds().logged(&[&warning("multipole"), &warning("polarize")]);
}

#[test]
fn a_very_long_bond_has_its_energy_or_is_named() {
    let sandbox = sandbox();
    sandbox.write("pair.xyz", &PAIR.replace("2 H 0.96 0.0 0.0", "2 H -20.0 -20.0 10.0"));
    let bond = analyze(&sandbox, ALONE, "pair")["energy"]["bond"].as_f64().unwrap();
    assert!((bond - 500.0 * (30.0_f64 - 0.96).powi(2)).abs() < 0.1, "{bond}");
    sandbox.write("pair.key", "parameters model\na-axis 41\ncutoff 4");
    for (layout, command) in [(ALONE, "analyze pair"), ((2, 1), "minimize pair 1")] {
        solver(&sandbox, layout, command).fails(2, &["the bond between atoms 1 and 2 is 30.00 angstrom long"]);
    }
}

#[test]
fn the_physics_of_tinker_hp_is_refused() {
    let sandbox = sandbox();
    for (lines, phrase, has_plain_energy) in [
        ("mlpot only\nml-model ani2x", "`mlpot` asks for a neural network", false),
        ("polar-alg 3", "`polar-alg` asks for truncated polarization", false),
        ("cvsmd\nsmdk 10\nsmdatoms 1", "`cvsmd` asks for steered dynamics", true),
        ("thermostat adqtb\nintegrator baoab", "`thermostat adqtb` is not supported", true),
        ("rattle water", "`rattle` asks for a constraint", true),
    ] {
        sandbox.write("pair.key", &format!("parameters model\n{lines}"));
        solver(&sandbox, ALONE, "dynamic pair 1 1 1 2 298").fails(2, &["pair.key:2", phrase]);
        solver(&sandbox, ALONE, "analyze pair").finish().exited_with(if has_plain_energy { 0 } else { 2 });
    }
    sandbox.write("pair.key", "parameters model");
    sandbox.write("pair.colvars", "");
    solver(&sandbox, ALONE, "dynamic pair 1 1 1 2 298").fails(2, &["pair.colvars", "not supported"]);
    assert!(!sandbox.path("out").exists());
}

#[test]
fn molecules_are_written_outside_the_cell_if_the_key_asks_for_it() {
    let sandbox = sandbox();
    sandbox.write("pair.xyz", &PAIR.replace(" 2.9 ", " 12.9 ").replace(" 3.2 ", " 13.2 ").replace(" 3.3 ", " 13.3 "));
    for (line, expected) in [("", 12.9 - 20.0), ("pbc-unwrap", 12.9)] {
        sandbox.write("pair.key", &format!("parameters model\na-axis 20\n{line}"));
        solver(&sandbox, ALONE, "dynamic pair 0 1 1 1 --output last --overwrite").succeeds();
        let oxygen = numbers_in(sandbox.read("last/final.xyz").lines().nth(5).unwrap());
        assert!((oxygen[1] - expected).abs() < 1e-9, "{oxygen:?}");
    }
}
