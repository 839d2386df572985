//! The language of scripts, and the systems that they set up.

use super::{ALONE, LIQUID, largest_difference, prepared, printed, rows, run, solver};
use crate::common::{Run, Sandbox};

// The comments at their ends hold what LAMMPS 22 Jul 2025 prints for them on one rank.
const SET_UP: &str = include_str!("in.set-up");
const MEASUREMENTS: &str = include_str!("in.measurements");
const BAROSTATS: &str = include_str!("in.barostats");
const MOMENTUM: &str = include_str!("in.momentum");
const TILTED: &str = include_str!("in.tilted");

fn assert_as_in_lammps(script: &str, outcome: &super::Outcome) {
    let theirs = rows(&script.lines().filter_map(|line| line.strip_prefix("# found")).collect::<Vec<_>>().join("\n"));
    assert!(largest_difference(&printed(outcome, "found"), &theirs) < 1e-8, "{outcome}");
}

#[test]
fn a_set_up_is_that_of_lammps_and_has_the_same_bits_on_any_ranks() {
    let [alone, spread] = [1, 3].map(|ranks| {
        let sandbox = Sandbox::new();
        sandbox.write("bent.mol", include_str!("bent.mol"));
        assert_as_in_lammps(SET_UP, &run(&sandbox, (ranks, 1), SET_UP));
        ["molecules.data", "crystal.data"].map(|name| sandbox.read(name))
    });
    assert!(alone == spread);
}

#[test]
fn computes_and_fixes_measure_what_those_of_lammps_do() {
    assert_as_in_lammps(MEASUREMENTS, &run(&Sandbox::new(), (2, 2), MEASUREMENTS));
    assert_as_in_lammps(TILTED, &run(&Sandbox::new(), ALONE, TILTED));
}

#[test]
fn barostats_on_a_group_or_under_a_ramp_follow_those_of_lammps() {
    assert_as_in_lammps(BAROSTATS, &run(&Sandbox::new(), (1, 2), BAROSTATS));
}

#[test]
fn fix_momentum_stops_what_that_of_lammps_does() {
    assert_as_in_lammps(MOMENTUM, &run(&Sandbox::new(), (2, 1), MOMENTUM));
}

#[test]
fn the_form_of_the_file_changes_nothing() {
    let script = format!("{LIQUID}fix move all &\n nve # é\nprint \"\"\"two\nlines # $n\"\"\"\nrun 5");
    let forms =
        [script.clone(), format!("\u{feff}{}", script.replace('\n', "\r\n")), script.replace(" all ", "\tall \t")];
    let results = forms.map(|form| {
        let sandbox = Sandbox::new();
        assert!(run(&sandbox, ALONE, &form).stdout.contains("two\nlines # 4\n"));
        sandbox.read("out/test/series.csv")
    });
    assert!(results.iter().all(|own| *own == results[0]));
}

#[test]
fn the_options_of_lammps_name_the_script_its_variables_and_its_log() {
    let sandbox = Sandbox::new();
    sandbox.write("inputs/part.in", "print 'value $x'\n");
    sandbox.write(
        "inputs/loop.toml",
        "variable x index 1\nlabel again\ninclude inputs/part.in\nnext x\njump SELF again\n",
    );
    let outcome = solver(&sandbox, (2, 1), "-in inputs/loop.toml -var x 3 -4 5.5 -log my.log").succeeds();
    assert_eq!(printed(&outcome, "value").concat(), [3.0, -4.0, 5.5]);
    assert!(sandbox.read("my.log").contains("value -4\n") && !sandbox.path("log.lammps").exists());
    // The copy repeats it from any folder.
    let again = sandbox.solver("case.toml --output again").current_dir(sandbox.path("out/loop")).succeeds();
    assert_eq!(printed(&again, "value"), printed(&outcome, "value"));
    assert!(solver(&sandbox, ALONE, "run -var x 7 inputs/part.in").succeeds().stdout.starts_with("value 7\n"));
}

#[test]
fn a_script_can_read_what_it_has_written() {
    let script = format!(
        "{LIQUID}fix move all nve\nrun 20\nprint 'found $(pe) $(ke) $(press)'\nwrite_data state.data pair ij\nclear
        pair_style lj/cut 1\npair_modify shift yes\nread_data state.data\nrun 0\nprint 'found $(pe) $(ke) $(press)'"
    );
    let found = printed(&run(&Sandbox::new(), (2, 1), &script), "found");
    assert!(largest_difference(&found[..1], &found[1..]) < 1e-12);
}

#[test]
fn the_series_has_the_columns_of_all_runs() {
    let sandbox = Sandbox::new();
    let runs =
        "thermo_style custom temp\nrun 1\nreset_timestep 0\ntimestep 0.25\nthermo_style custom atoms time step\nrun 1";
    prepared(&sandbox, ALONE, &format!("{LIQUID}velocity all set 0 0 0\n{runs}"), "").succeeds();
    let cell = |text: &str| text.parse().map_or(text.to_owned(), |number: f64| number.to_string());
    let line = |line: &str| line.split(',').map(cell).collect::<Vec<_>>().join(",");
    let lines: Vec<_> = sandbox.read("out/test/series.csv").lines().map(line).collect();
    assert_eq!(
        lines,
        ["step,time,dt,temp,atoms", "0,0,0.005,0,", "1,0.005,0.005,0,", "0,0,0.25,,256", "1,0.25,0.25,,256"]
    );
}

#[test]
fn excluded_pairs_stay_out_of_the_radial_distribution_under_an_ewald_sum() {
    let sandbox = Sandbox::new();
    let data = "a bonded pair and a third atom\n\n3 atoms\n1 bonds\n1 atom types\n1 bond types\n0 9 xlo xhi\n0 9 ylo yhi\n0 9 zlo zhi\n\n\
                Atoms\n\n1 1 1 1 1 1 1\n2 1 1 -1 1.7 1 1\n3 2 1 0 3.2 1 1\n\nBonds\n\n1 1 1 2\n";
    sandbox.write("three.data", data);
    let script = "atom_style full\nread_data three.data\nmass 1 1\npair_style coul/long 3\npair_coeff * *\nkspace_style ewald 1e-3
compute shells all rdf 3\nfix mean all ave/time 1 1 1 c_shells[*] mode vector\nrun 0
print \"within $(3*f_mean[1][3]) $(3*f_mean[2][3]) $(3*f_mean[3][3])\"";
    assert!(largest_difference(&printed(&run(&sandbox, ALONE, script), "within"), &[vec![0.0, 2.0, 4.0]]) < 1e-12);
}
