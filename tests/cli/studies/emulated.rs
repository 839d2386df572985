//! Studies in which one process plays a rank of each job.

use super::report::report;
use super::scale::{assert_close, column, scale};
use crate::common::{Run, Sandbox, devices};

const LOG: &str = "study/trials/ranks-00008/log.txt";

#[test]
fn an_emulated_study_needs_no_launcher_and_is_labelled_everywhere() {
    let sandbox = Sandbox::new();
    let options = "--strong --emulate --ranks 1,8 --ranks-per-node 2 --bandwidth 50 --steps 2 --repeats 1";
    let printed = scale(&sandbox, options).env("PATH", "").succeeds().stdout;
    assert!(printed.starts_with("emulated") && printed.contains("50 GB/s and 5 µs"), "{printed}");
    assert_eq!(["ranks", "nodes", "emulated"].map(|name| column(&sandbox, name)), [[1.0, 8.0], [1.0, 4.0], [1.0; 2]]);
    let seconds = column(&sandbox, "seconds_per_step");
    assert_close(column(&sandbox, "efficiency")[1], seconds[0] / seconds[1] / 8.0);
    assert_close(column(&sandbox, "run_hours")[1], 10.0 * seconds[1] / 3600.0);
    assert!(sandbox.read(LOG).contains("one of 8 ranks (emulated)"));

    let page = report(&sandbox, "study");
    assert!(page.contains("Halos: by MPI between nodes, by MPI within a node.") && page.contains(">Cut<"));
    assert!(page.contains("Strong scaling of stirred, emulated") && !page.contains(">measured<"));
    sandbox.solver("report study --svg plots").succeeds();
    let plots = sandbox.files("plots");
    assert_eq!(plots.len(), 4);
    assert!(plots.values().all(|plot| String::from_utf8_lossy(plot).contains("emulated at 50 GB/s and 5 µs")));
    sandbox.write("plots/efficiency.svg", "my own");
    sandbox.solver("report study --svg plots").fails(2, &["efficiency.svg", "never replaced"]);

    let before = sandbox.files("study");
    scale(&sandbox, "--strong --ranks 1 --steps 2").fails(2, &["holds a study that is emulated"]);
    scale(&sandbox, &options.replace("50", "25")).fails(2, &["bandwidth = 50.0, not 25.0"]);
    assert!(sandbox.files("study") == before);
}

#[test]
fn without_one_rank_the_baseline_is_the_share_without_cuts() {
    let sandbox = Sandbox::new();
    scale(&sandbox, "--weak --emulate --ranks 8 --devices-per-rank 2 --steps 2 --repeats 1").succeeds();
    assert!(sandbox.read(LOG).contains("(emulated), with 2 blocks"));
    let alone = sandbox.json("study/trials/ranks-00008/repeat-1.json")["seconds_alone"].as_f64().unwrap();
    let [seconds, efficiency, speedup] =
        ["seconds_per_step", "efficiency", "speedup"].map(|name| column(&sandbox, name)[0]);
    assert_close(efficiency, alone / seconds);
    assert_close(speedup, 8.0 * efficiency);
}

#[test]
fn every_physics_on_a_grid_is_emulated_with_its_own_number_of_steps() {
    let sandbox = Sandbox::new();
    sandbox.solver("stirred.toml --output first").succeeds();
    let from_file = "stirred.toml --set initial={from='first'}";
    let small = ["blast", "taylor-green", "mhd-custom"].map(|case| format!("{case} --set grid.points=[24,24,24]"));
    let others = [from_file, "seismic-shot", "orszag-tang --set constants.n=64", "wave-pulse"];
    for (number, case) in small.iter().map(String::as_str).chain(others).enumerate() {
        let options = format!("--strong --emulate --ranks 8 --steps 2 --repeats 1 --devices {}", devices(1));
        sandbox.solver(&format!("scale {case} {options} --output {number}")).succeeds();
        let plan = sandbox.solver(&format!("plan {case} --json")).succeeds().stdout;
        let steps = serde_json::from_str::<serde_json::Value>(&plan).unwrap()["prediction"]["steps"].as_f64().unwrap();
        let [hours, seconds] =
            ["run_hours", "seconds_per_step"].map(|name| sandbox.column_of(&format!("{number}/scaling.csv"), name)[0]);
        assert_close(3600.0 * hours / seconds, steps);
    }
}

#[test]
fn atoms_are_emulated_with_the_atoms_of_the_job_and_the_mesh_is_labelled_as_modelled() {
    let table = [
        ("lj-melt --set constants.cells=5 --weak --devices-per-rank 2", 4000.0),
        ("lj-melt --set constants.cells=10 --strong", 4000.0),
        ("water --set constants.cells=20 --strong", 24000.0),
        ("amoeba-water --set amoeba.water=1728 --set amoeba.minimize.iterations=2 --strong", 5184.0),
    ];
    for (case, atoms) in table {
        let (sandbox, has_mesh) = (Sandbox::new(), case.contains("water"));
        let options = format!("--emulate --ranks 8 --steps 3 --repeats 1 --output study --devices {}", devices(1));
        let printed = sandbox.solver(&format!("scale {case} {options}")).succeeds().stdout;
        assert!(printed.starts_with("emulated") && printed.contains("cut as 2 x 2 x 2"), "{printed}");
        assert_eq!(["points", "emulated"].map(|name| column(&sandbox, name)[0]), [atoms, 1.0], "{case}");
        let [trial, page] = [sandbox.read("study/trials/ranks-00008/repeat-1.json"), report(&sandbox, "study")];
        assert_eq!([&printed, &page].map(|text| text.contains("mesh were not sent")), [has_mesh; 2], "{trial}");
    }
}

#[test]
fn a_share_that_cannot_be_made_is_refused() {
    let table = [
        ("polymer-melt", "too large for a rank's box"),
        ("lj-melt --set constants.cells=21", "64 ranks cannot be emulated: cut as 2 x 4 x 8"),
        ("amoeba-water", "Enlarge the system"),
        ("slab.toml", "must be periodic along it"),
    ];
    for (case, cause) in table {
        let options =
            format!("--strong --emulate --ranks 64 --steps 1 --repeats 1 --output study --devices {}", devices(1));
        let (sandbox, liquid) = (Sandbox::new(), include_str!("../../../launch/cases/lj-melt.toml"));
        sandbox.write("slab.toml", &liquid.replace("[md]\n", "[md]\nboundary = 'p p f'\n"));
        sandbox.solver(&format!("scale {case} {options}")).fails(2, &[cause]);
        assert_eq!(sandbox.path("study").exists(), case != "slab.toml");
    }
}

#[test]
fn a_plan_of_atoms_says_what_it_models_and_counts_the_memory_of_ghosts() {
    let sandbox = Sandbox::new();
    let [liquid, water] = ["lj-melt", "water"].map(|case| sandbox.solver(&format!("plan {case}")).succeeds().stdout);
    assert!(liquid.contains("all periodic images") && !liquid.contains("Ewald"), "{liquid}");
    assert!(water.contains("a guess of 22 x 22 x 22 points"), "{water}");
    let printed = sandbox.solver("plan lj-melt --ranks 4096 --json").succeeds().stdout;
    let plan: serde_json::Value = serde_json::from_str(&printed).unwrap();
    let [bytes, ghosts] = [&plan["memory"]["device_bytes"], &plan["layout"]["ghosts_per_block"]];
    assert!(bytes.as_u64().unwrap() > 32 * ghosts.as_u64().unwrap(), "{plan}");
}

#[test]
fn a_corner_rank_is_timed_too_where_a_cut_axis_has_absorbing_layers() {
    for (case, played_ranks) in [("stirred.toml", 1), ("seismic-shot", 2)] {
        let sandbox = Sandbox::new();
        let options = "--strong --emulate --latency 0 --ranks 27 --steps 1 --repeats 1 --output study";
        sandbox.solver(&format!("scale {case} {options} --devices {}", devices(1))).succeeds();
        let log = sandbox.read("study/trials/ranks-00027/log.txt");
        let emulated = log.split("layout: ").filter(|opening| opening.starts_with("one of 27 ranks"));
        let shares = emulated.map(|opening| opening.split_once("rank 0 on").unwrap().1.lines().next().unwrap());
        assert_eq!(std::collections::BTreeSet::from_iter(shares).len(), played_ranks, "{log}");
    }
}

#[test]
fn a_cut_that_does_not_fit_a_count_is_named() {
    let sandbox = Sandbox::new();
    let options = "--strong --emulate --set grid.ranks=[2,1,2] --steps 1 --repeats 1";
    let fitting = scale(&sandbox, &format!("{options} --ranks 4")).succeeds();
    assert!(fitting.stdout.contains("cut as 2 x 1 x 2") && !fitting.to_string().contains("does not fit"));
    assert!(report(&sandbox, "study").contains("points, on 4 ranks:"));
    let warning = "grid.ranks does not fit 2 ranks, so they were cut as 1 x 1 x 2";
    scale(&sandbox, &format!("{options} --ranks 2,4")).succeeds().logged(&[warning]);
    assert!(report(&sandbox, "study").contains(warning));
}

#[test]
fn what_cannot_be_emulated_is_refused_before_anything_is_written() {
    let sandbox = Sandbox::new();
    let table = [
        ("--ranks 2 --bandwidth 50", "--emulate"),
        ("--ranks 2 --emulate --bandwidth 0", "--bandwidth"),
        ("--ranks 6 --emulate --ranks-per-node 4", "does not fill whole nodes"),
        ("--ranks 8 --emulate --devices-per-rank 64", "cannot be cut"),
    ];
    for (arguments, phrase) in table {
        scale(&sandbox, &format!("--strong {arguments}")).fails(2, &[phrase]);
    }
    assert!(!sandbox.path("study").exists());
}

#[test]
fn an_emulated_job_under_slurm_has_one_task() {
    let script =
        scale(&Sandbox::new(), "--strong --emulate --ranks 8 --ranks-per-node 4 --slurm --dry-run").succeeds().stdout;
    for part in ["--nodes=1\n", "--ntasks=1\n", "--ntasks-per-node=1\n", " -n 1 ", "--ranks 8"] {
        assert!(script.contains(part), "{script}");
    }
}
