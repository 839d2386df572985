//! Each mistake gets one error that names its cause and place, and nothing is written.

use super::{ALONE, BOX, TRIMER, TRIMER_KEY, sandbox, solver};
use crate::common::Run;

#[test]
fn a_mistake_on_the_command_line_is_named() {
    let sandbox = sandbox();
    let mistakes: [(&str, &[&str]); 11] = [
        ("analyze trimer EM", &["letter `M`"]),
        ("analyze dimer", &["dimer"]),
        ("analyze trimer -k absent.key", &["absent.key"]),
        ("dynamic trimer 10 1 1", &["ENSEMBLE"]),
        ("dynamic trimer 10 1 1 5", &["4 or npt"]),
        ("dynamic trimer 10 0 1 1", &["DT_FS", "positive"]),
        ("dynamic trimer 10 1 1 2 -3", &["T: ", "positive"]),
        ("dynamic trimer 10 1 1 4", &["ENSEMBLE", "periodic cell"]),
        ("dynamic trimer 10 1 1 3 300 1", &["NPH"]),
        ("minimize trimer 0", &["GRADIENT", "positive"]),
        ("trimer.xyz", &["solver dynamic"]),
    ];
    for (arguments, phrases) in mistakes {
        solver(&sandbox, ALONE, arguments).fails(2, phrases);
    }
    solver(&sandbox, (2, 1), "minimize dimer 1").fails(2, &["dimer"]);
    assert!(!sandbox.path("out").exists());
}

#[test]
fn a_method_that_nothing_can_stand_in_for_is_refused_with_its_line() {
    let sandbox = sandbox();
    for (line, phrase) in [
        ("integrator rigidbody", "`integrator rigidbody`"),
        ("thermostat tepid", "`thermostat tepid`"),
        ("barostat aneroid", "`barostat aneroid`"),
        ("aniso-pressure", "`aniso`"),
        ("freeze-c-axis", "`freeze-c-axis`"),
        ("respa-inner 1e-5\nintegrator respa", "1 to 1000 inner ones"),
    ] {
        sandbox.write("trimer.key", &format!("{TRIMER_KEY}a-axis 20\n{line}"));
        solver(&sandbox, ALONE, "dynamic trimer 1 1 1 4").fails(2, &["trimer.key:5", phrase]);
    }
    assert!(!sandbox.path("out").exists());
}

#[test]
fn a_mistake_in_a_case_file_has_its_line() {
    let sandbox = sandbox();
    let mistakes = [
        ("temprature = 300", "box.toml:9", "`temperature`"),
        ("thermostat = 'berendsen'", "box.toml:9", "bussi, langevin, nose-hoover"),
        ("thermostat = 'bussi'", "box.toml:9", "needs amoeba.temperature"),
        ("pressure = 1\nbarostat = 'monte-carlo'", "box.toml:10", "needs amoeba.temperature"),
        ("integrator = 'verlet'\ninner_steps = 4", "box.toml:10", "respa"),
        ("xyz = 'trimer.xyz'", "box.toml:5", "either"),
        ("key = 3", "box.toml:9", "a file, or false"),
        ("replicate = [1e5, 1e5, 1e5]", "box.toml:9", "is free"),
        ("[grid]", "box.toml:9", "unknown key"),
    ];
    for (lines, place, phrase) in mistakes {
        sandbox.write("box.toml", &format!("{BOX}{lines}"));
        solver(&sandbox, ALONE, "box.toml").fails(2, &[place, phrase]);
    }
    sandbox.write("box.toml", BOX);
    solver(&sandbox, ALONE, "box.toml --set time={dt=1}").fails(2, &["nothing ends the run"]);
    solver(&sandbox, ALONE, "box.toml --set output.trajectory.format=xtc").fails(2, &["arc, dcd"]);
    assert!(!sandbox.path("out").exists());
}

#[test]
fn a_dyn_file_of_other_atoms_or_cut_short_is_refused() {
    let sandbox = sandbox();
    solver(&sandbox, ALONE, "dynamic trimer 1 1 1 2 --output first").succeeds();
    let text = sandbox.read("first/final.dyn");
    let lines: Vec<_> = text.lines().collect();
    for (text, phrases) in [
        (text.replacen(" 9 ", " 6 ", 1), ["trimer.dyn:2", "6 atoms"]),
        (lines[..20].join("\n"), ["trimer.dyn", "velocities"]),
        (text.replace(lines[7], "1 2 NaN"), ["trimer.dyn:8", "three numbers"]),
    ] {
        sandbox.write("trimer.dyn", &text);
        solver(&sandbox, ALONE, "dynamic trimer 1 1 1 2").fails(2, &phrases);
    }
}

#[test]
fn neither_an_input_nor_a_file_of_the_user_is_replaced() {
    let sandbox = sandbox();
    sandbox.write("mine/final.xyz", TRIMER);
    solver(&sandbox, ALONE, "minimize trimer 9 --output mine --overwrite").fails(2, &["final.xyz", "never replaced"]);
    solver(&sandbox, ALONE, "minimize trimer 9 --output ours").succeeds();
    for option in ["--overwrite", "--resume"] {
        let again = format!("minimize ours/final.xyz -k trimer.key 1 --output ours {option}");
        solver(&sandbox, ALONE, &again).fails(2, &["final.xyz is an input"]);
    }
}
