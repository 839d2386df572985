//! A script that cannot be run is refused before its first step, and before any file is touched.

use super::{ALONE, LIQUID, prepared, run, solver};
use crate::common::{Run, Sandbox, binary};

/// It would take hours. The line after it is the 15th.
fn after_a_long_run(commands: &str) -> String {
    format!("{LIQUID}fix move all nve\ndump film all atom 10 film.dump\nrun 100000000\n{commands}\nrun 1\n")
}

#[test]
fn a_mistake_after_a_run_is_found_before_it() {
    let sandbox = Sandbox::new();
    let mistakes: [(&str, &[&str]); _] = [
        ("fix 2 all shake 1e-4 20 0 b 1", &["in.test:15: fix:", "`shake` is not supported"]),
        ("velocty all scale 1", &["in.test:15:", "`velocty`", "`velocity`"]),
        ("pair_style tersoff", &["in.test:15: pair_style:", "`tersoff` is not supported"]),
        ("fix 2 all npt temp 1 1 1 aniso 1 1 1", &["in.test:15:", "`aniso` is not supported"]),
        ("fix 2 all langevin v_hot 1 1 1", &["in.test:15:", "`v_hot`", "not supported"]),
        ("fix 2 all nvt temp 1 1", &["in.test:15:", "the damping time is missing"]),
        ("thermo_style custom step tmep", &["in.test:15:", "`tmep`", "`temp`"]),
        ("thermo_style custom step c_absent", &["in.test:16:", "no compute `absent`"]),
        ("thermo_modify format float %s", &["in.test:15:", "%s"]),
        ("dump 2 all custom 1 no/folder id", &["in.test:15:", "no/folder", "does not exist"]),
        ("dump 2 all custom 1 q.dump id q", &["in.test:15:", "carry no `charge`"]),
        ("print \"$(pe/atom)\"", &["in.test:15:", "`atom`", "`atoms`"]),
        ("print ${absent}", &["in.test:15:", "no variable `absent`"]),
        ("timestep -1", &["in.test:15:", "positive", "`-1`"]),
        ("timestep 1 2", &["in.test:15:", "`2`"]),
        ("pair_coeff 1 2 1 1", &["in.test:15:", "from 1 to 1"]),
        ("pair_style lj/cut/coul/long 3", &["in.test:16:", "pair_coeff"]),
        ("group few id 1\ncompute warmth few temp\ngroup few delete", &["in.test:17:", "still uses the group `few`"]),
        ("comm_modify vel yes group few", &["in.test:15: comm_modify:", "`group`", "not supported"]),
        ("timer timeout 0:10:00 every 100", &["in.test:15: timer:", "`timeout`", "--walltime"]),
        ("neigh_modify exclude type 1 1", &["in.test:15:", "`exclude` is not supported"]),
        ("unfix move\nfix a all nph iso 1 1 1\ngroup no empty\nfix b no nph iso 1 1 1", &["both change the box"]),
        ("unfix bath", &["in.test:15:", "no fix `bath`"]),
        ("include absent.in", &["in.test:15:", "cannot read absent.in"]),
        ("include in.test", &["in.test:"]),
        ("jump SELF nowhere", &["in.test:15:", "label nowhere"]),
        ("write_data in.test", &["in.test:15:", "is an input of this run"]),
        ("print \"open", &["in.test:15:", "never closed"]),
        ("variable a equal v_a\nprint $a", &["in.test:16:", "nested"]),
        ("clear\nboundary p p s", &["in.test:16:", "shrink-wrapped"]),
        ("clear\ndimension 2", &["in.test:16:", "two dimensions"]),
        ("if \"$(temp) > 9\" then \"fix 2 all rigid single\"", &["in.test:15:", "`rigid`"]),
        ("fix 2 all langevin $(temp) 1 1 1\nunfix 3", &["in.test:16:", "no fix `3`"]),
        ("if \"$(temp) > 9\" then \"velocity all scale hot\"", &["in.test:15:", "`hot`"]),
        ("label again\nrun 1\nif \"$(temp) > 1\" then \"jump SELF again\"\nshell ls", &["in.test:18:", "`shell`"]),
    ];
    for (commands, phrases) in mistakes {
        prepared(&sandbox, ALONE, &after_a_long_run(commands), "").fails(2, phrases);
        assert_eq!(sandbox.files("").keys().collect::<Vec<_>>(), ["in.test", "stirred.toml"], "{commands}");
    }
}

#[test]
fn only_a_slip_of_typing_gets_a_suggestion() {
    let sandbox = Sandbox::new();
    let commands = [
        ("fix 2 all langevn 1 1 1 1", Some("langevin")),
        ("Pair_Coeff * * 1 1", Some("pair_coeff")),
        ("thermo_style custom temperature", Some("temp")),
        ("fix 2 all recenter 0 0 0", None),
        ("fix 2 all nve/limit 0.1", None),
        ("fix 2 all nvk", None),
        ("fix 2 all npt temp 1 1 1 aniso 1 1 1", None),
        ("fix_modify move energy yes", None),
        ("pair_style meam", None),
        ("read_dump old.dump 0 x y z", None),
        ("thermo_style custom timeremain", None),
    ];
    for (command, meant) in commands {
        let outcome = prepared(&sandbox, ALONE, &format!("{LIQUID}{command}"), "").fails(2, &["is not supported"]);
        let suggested =
            outcome.stderr.split_once("the nearest valid one is `").and_then(|(_, rest)| rest.split('`').next());
        assert_eq!(suggested, meant, "{outcome}");
    }
}

#[test]
fn all_that_is_lacking_is_listed_once_by_all_ranks() {
    let script = after_a_long_run("compute 1 all cna/atom 1.2\nfix 2 all deform 1 x erate 1\nwrite_restart last");
    let phrases =
        ["in.test:15: compute", "`cna/atom`", "in.test:16: fix", "`deform`", "in.test:17:", "`write_restart`"];
    prepared(&Sandbox::new(), (3, 1), &script, "").fails(2, &phrases).logged(&["`cna/atom`"]);
}

#[test]
fn what_affects_only_speed_or_pictures_gets_one_warning() {
    let sandbox = Sandbox::new();
    let script = format!(
        "newton off\nprocessors * * 1\npackage gpu 1\n{LIQUID}fix move all nve/kk\nrun 2\nbalance 1.1 rcb
        dump picture all image 1 step.*.jpg type type zoom 2\ndump_modify picture pad 3 backcolor white\nrun 2\nundump picture"
    );
    let outcome = prepared(&sandbox, ALONE, &script, "-sf omp").succeeds();
    outcome.logged(&["WARN", "newton", "processors", "package", "/kk", "balance", "dump image", "-sf"]);
}

#[test]
fn limits_are_refused_quickly() {
    let sandbox = Sandbox::new();
    let nested = format!("print $({}1{})", "(".repeat(500), ")".repeat(500));
    let limits = [
        (format!("print {}", "x".repeat(100_000)), "at most 65536 bytes"),
        (nested, "nested more than 100"),
        ("include in.test".into(), "more than 32 files"),
        (format!("include in.test\n{}", "clear\n".repeat(20_000)), "at most 500000 commands"),
        ("a\n".repeat(500_000), "`a` is not supported"),
        (format!("{LIQUID}compute all all rdf 65536{}", " 1 1".repeat(17)), "at most 1048576 bins"),
        ("variable a index '$a'\nprint $a".into(), "without end"),
        ("echo none\nlabel again\njump in.test again".into(), "does a loop never end"),
        (format!("variable n index 100000\n{LIQUID}"), "4.000e15 atoms need"),
        (format!("{LIQUID}replicate 10000 10000 10000"), "atoms need"),
    ];
    for (script, phrase) in limits {
        prepared(&sandbox, ALONE, &script, "").fails(2, &["in.test:", phrase]);
    }
}

#[test]
fn what_would_not_fit_in_memory_is_refused() {
    let sandbox = Sandbox::new();
    let start = "lattice sc 1\nregion box block 0 170 0 170 0 170\ncreate_box 4096 box\npair_style lj/cut 1";
    for (command, phrase) in [("create_atoms 1 box", "atoms need"), ("pair_coeff * * 1 1", "pairs of types need")] {
        sandbox.write("in.test", &format!("{start}\n{command}"));
        let job = "ulimit -v 1000000; exec $0 in.test --devices cpu --threads 1";
        sandbox.command("sh").args(["-c", job, &binary()]).fails(2, &["in.test:5", phrase]);
    }
}

#[test]
fn neither_inputs_nor_earlier_results_are_replaced() {
    let sandbox = Sandbox::new();
    run(&sandbox, ALONE, &format!("{LIQUID}write_data 0.data"));
    solver(&sandbox, ALONE, "in.test").fails(2, &["--overwrite"]);
    solver(&sandbox, ALONE, "in.test --overwrite -log in.test").fails(2, &["is an input"]);
    let data = sandbox.read("0.data");
    for writer in ["write_data ./0.data", "dump 1 all atom 1 *.data", "print a append 0.data", "log 0.data"] {
        let script = format!("pair_style lj/cut 2.5\nread_data 0.data\nrun 0\n{writer}");
        prepared(&sandbox, ALONE, &script, "").fails(2, &["in.test:4", "is an input"]);
    }
    assert_eq!(sandbox.read("0.data"), data);
}

#[test]
fn two_fixes_cannot_move_one_atom() {
    let script = format!("{LIQUID}group some id 200:300\nfix move all nve\nfix bath some nvt temp 1 1 1\nrun 1");
    prepared(&Sandbox::new(), (2, 1), &script, "").fails(2, &["in.test:15", "`move` and `bath`", "atom 200"]);
}
