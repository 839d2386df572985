//! `analyze`, `dynamic` and `minimize`, as a user of Tinker meets them.

use super::{ALONE, TRIMER, TRIMER_KEY, analyze, largest_difference, numbers, numbers_in, sandbox, solver};
use crate::common::Run;
use serde_json::Value;

#[test]
fn analyze_gives_the_same_as_a_table_and_as_json_on_any_layout() {
    let sandbox = sandbox();
    let before = sandbox.files("");
    let [alone, spread] = [ALONE, (2, 2)].map(|layout| analyze(&sandbox, layout, "trimer"));
    assert!(largest_difference(&numbers(&alone), &numbers(&spread)) < 1e-9);
    let names: Vec<_> = alone["energy"].as_object().unwrap().keys().collect();
    assert_eq!(names, ["total", "bond", "angle", "urey_bradley", "vdw", "multipole", "polarization"]);
    assert_eq!(alone["term_counts"].to_string(), r#"{"bond":6,"angle":3,"urey_bradley":3}"#);
    assert!(alone["pcg_iterations"].as_u64().unwrap() > 3);

    // Without a cell the virial is minus the sum of r f.
    let positions: Vec<_> = TRIMER.lines().skip(1).map(|line| numbers_in(line)[1..4].to_vec()).collect();
    let forces = numbers(&alone["forces"]);
    let part = |n: usize| -positions.iter().zip(forces.chunks(3)).map(|(r, f)| r[n / 3] * f[n % 3]).sum::<f64>();
    assert!(largest_difference(&numbers(&alone["virial"]), &(0..9).map(part).collect::<Vec<_>>()) < 1e-7);

    let table = solver(&sandbox, ALONE, "analyze trimer.xyz -k trimer.key e v").succeeds().stdout;
    let [total, bond, angle, urey, rest @ ..] = &numbers(&alone["energy"])[..] else { panic!() };
    let expected = [&[*total, *bond, 6.0, *angle, 3.0, *urey, 3.0], rest, &numbers(&alone["virial"])].concat();
    assert!(largest_difference(&numbers_in(&table), &expected) < 1e-6 && table.contains("Total Potential Energy :"));
    solver(&sandbox, ALONE, "analyze trimer --precision mixed").succeeds().logged(&["computed in f64"]);
    assert!(sandbox.files("") == before);
}

#[test]
fn dynamic_leaves_an_archive_whose_frames_have_the_energies_of_the_series() {
    let sandbox = sandbox();
    let outcome =
        solver(&sandbox, (2, 1), "dynamic trimer 20 0.5 0.002 2 300").succeeds().logged(&["stands in for Beeman"]);
    assert!(outcome.stdout.contains("MD Step") && outcome.stdout.contains("finished at step 20, time 10;"));
    assert_eq!(sandbox.column("out/trimer", "step"), [0.0, 4.0, 8.0, 12.0, 16.0, 20.0]);
    assert!((sandbox.column("out/trimer", "temperature")[0] - 300.0).abs() < 1e-9);
    let frames = solver(&sandbox, ALONE, "analyze trimer.arc --json").succeeds().stdout;
    let total = |line: &str| serde_json::from_str::<Value>(line).unwrap()["energy"]["total"].as_f64().unwrap();
    let energies: Vec<_> = frames.lines().map(total).collect();
    assert!(largest_difference(&energies, &sandbox.column("out/trimer", "potential")[1..]) < 1e-3);

    std::fs::remove_file(sandbox.path("trimer.dyn")).unwrap();
    solver(&sandbox, ALONE, "dynamic trimer 20 0.5 0.002 2 300").fails(2, &["--overwrite"]);
    solver(&sandbox, (2, 1), "out/trimer/case.toml --output again").succeeds();
    assert_eq!(sandbox.read("again/trajectory.arc"), sandbox.read("trimer.arc"));

    std::fs::remove_file(sandbox.path("trimer.arc")).unwrap();
    sandbox.write("trimer.arc", "mine");
    solver(&sandbox, ALONE, "dynamic trimer 4 0.5 0.002 nve 300 --overwrite").succeeds().logged(&[
        "trimer.arc holds other atoms",
        "the argument 300 is not used",
        "from rest",
    ]);
    assert!(sandbox.read("trimer.arc") == "mine" && sandbox.column("out/trimer", "kinetic")[0] == 0.0);
}

#[test]
fn a_dyn_file_takes_a_run_further() {
    let sandbox = sandbox();
    let hot = "--set amoeba.initial_temperature=400";
    solver(&sandbox, ALONE, &format!("dynamic trimer 10 0.5 1 1 {hot} --output first")).succeeds();
    solver(&sandbox, ALONE, &format!("dynamic trimer 20 0.5 1 1 {hot} --output whole")).succeeds();
    assert!(!sandbox.path("trimer.arc").exists());
    sandbox.write("trimer.dyn", &sandbox.read("first/final.dyn").replace("e-", "D-"));
    solver(&sandbox, ALONE, "dynamic trimer 10 0.5 1 1 --output second").succeeds().logged(&["the .dyn file"]);
    let [whole, second] = ["whole", "second"].map(|own| numbers_in(&sandbox.read(&format!("{own}/final.xyz"))));
    assert!(largest_difference(&whole, &second) < 1e-8);
}

#[test]
fn minimize_leaves_the_next_version_for_the_next_program() {
    let sandbox = sandbox();
    for (gradient, version, folder) in [(1.0, "xyz_2", "trimer-minimize"), (0.1, "xyz_3", "trimer_2-minimize")] {
        solver(&sandbox, ALONE, &format!("minimize trimer {gradient}")).succeeds().logged(&["has converged"]);
        let forces = numbers(&analyze(&sandbox, ALONE, "trimer")["forces"]);
        let found = (forces.iter().map(|force| force * force).sum::<f64>() / 9.0).sqrt();
        let series = sandbox.column(&format!("out/{folder}"), "rms_gradient");
        assert!(
            found < gradient && (found - series[series.len() - 1]).abs() < 1e-6 && series[series.len() - 2] > gradient
        );
        assert!(sandbox.path(&format!("trimer.{version}")).exists() && sandbox.read("trimer.xyz") == TRIMER);
    }
    sandbox.write("trimer.key", &format!("{TRIMER_KEY}maxiter 2"));
    solver(&sandbox, ALONE, "minimize trimer 1e-6").succeeds().logged(&["reached its limit: after 2 iterations"]);
    assert_eq!(sandbox.json("out/trimer_3-minimize/summary.json")["minimization"]["converged"], false);
}

#[test]
fn the_key_file_chooses_the_method_and_the_log_names_what_stands_in() {
    let sandbox = sandbox();
    let cell = "a-axis 12\ncutoff 5\n";
    let methods: [(&str, &str, &[&str]); 10] = [
        ("integrator respa\nrespa-inner 0.25", "1", &["4 inner ones"]),
        (
            "integrator verlet\nthermostat berendsen\ntau-temperature 0.1",
            "2 250",
            &["Bussi stands in", "250 K, tau 100 fs"],
        ),
        (
            "integrator baoab\nfriction 5",
            "nvt",
            &["for `integrator baoab`", "Langevin thermostat at 298 K, tau 200 fs"],
        ),
        ("integrator nose-hoover\ntau-pressure 1", "4 300 2", &["Nose-Hoover thermostat", "2 atm, tau 1000 fs"]),
        ("integrator nose-hoover", "4", &["298 K, tau 1000 fs", "1 atm, tau 10000 fs"]),
        ("", "4", &["Bussi thermostat at 298 K, tau 200 fs", "Bussi barostat at 1 atm, tau 2000 fs"]),
        ("barostat berendsen\ncompress 0.0001", "4", &["cell rescaling stands in", "1e-4 per atm, every 23 steps"]),
        ("barostat montecarlo\nvolume-trial 2", "4", &["Monte Carlo barostat at 1 atm, every 2 steps"]),
        ("barostat montecarlo", "3 -5", &["Nose-Hoover stands in", "barostat at -5 atm, tau 2000 fs"]),
        ("integrator baoabrespa\ndshort 0.0002", "2", &["5 inner ones", "Langevin thermostat"]),
    ];
    for (lines, ensemble, phrases) in methods {
        sandbox.write("other.key", &format!("{TRIMER_KEY}{cell}{lines}"));
        solver(&sandbox, ALONE, &format!("dynamic trimer -k other.key 3 1 1 {ensemble} --overwrite"))
            .succeeds()
            .logged(phrases);
    }
    let [first, again, other] = [5, 5, 6].map(|seed| {
        sandbox.write("trimer.key", &format!("{TRIMER_KEY}randomseed {seed}"));
        solver(&sandbox, ALONE, "dynamic trimer 1 1 1 2 --overwrite").succeeds();
        sandbox.read("out/trimer/final.xyz")
    });
    assert!(first == again && first != other);
}

/// Rounding leaves the angle just short of straight, in a direction that means nothing.
#[test]
fn a_straight_angle_pushes_no_atom_sideways() {
    let sandbox = sandbox();
    sandbox.write("line.xyz", "3\n1 O 0.1 0.2 0.3 1 2 3\n2 H 0.4 0.8 1.2 2 1\n3 H -0.2 -0.4 -0.6 2 1");
    sandbox.write("line.key", "parameters water\nstrbnd 2 1 2 10 10\nstrbndterm only");
    let forces = numbers(&analyze(&sandbox, ALONE, "line")["forces"]);
    let along = |force: &[f64]| [1.0, 2.0, 3.0].map(|part| part * force[0]);
    assert!(forces[3].abs() > 1.0 && forces.chunks(3).all(|own| largest_difference(own, &along(own)) < 1e-9));
}
