//! Case files of molecular dynamics, and the tools that take them.

use super::{ALONE, rows, run, solver};
use crate::common::{Run, Sandbox};

#[test]
fn a_case_file_says_what_its_script_does() {
    let sandbox = Sandbox::new();
    solver(&sandbox, ALONE, "glass --set constants.cells=4 --set time.steps=60").succeeds();
    // The case measures g(r), which lengthens the lists. On a GPU that changes the order in which forces are added.
    let script = "lattice fcc 1.2\nregion box block 0 4 0 4 0 4\ncreate_box 2 box\ncreate_atoms 1 box\nmass * 1
        set type 1 type/ratio 2 0.2 1995\npair_style lj/cut 2.5\npair_coeff 1 1 1 1\npair_coeff 1 2 1.5 0.8 2
        pair_coeff 2 2 0.5 0.88 2.2\npair_modify shift yes\nvelocity all create 2 4626\nfix bath all nvt temp 2 2 0.5
        compute g all rdf 100\ntimestep 0.004\nrun 60\ngroup small type 2";
    assert!(run(&sandbox, ALONE, script).stdout.contains("51 atoms in group small"));
    assert_eq!(sandbox.column("out/glass", "etotal"), sandbox.column("out/test", "etotal"));
}

#[test]
fn a_longer_time_takes_a_finished_case_further_as_if_unbroken() {
    let sandbox = Sandbox::new();
    let case = "lj-melt --set constants.cells=4 --set output.rdf={steps=50} --set output.snapshots={time=0.25}";
    solver(&sandbox, ALONE, &format!("{case} --set time.steps=300 --output whole")).succeeds();
    solver(&sandbox, ALONE, &format!("{case} --set time.steps=130 --output parts")).succeeds();
    std::fs::rename(sandbox.path("parts"), sandbox.path("moved")).unwrap();
    solver(&sandbox, ALONE, "moved/case.toml --resume --set time.steps=300").succeeds();
    for name in ["series.csv", "rdf.txt", "snapshots.lammpstrj", "final.data"] {
        let [whole, moved] =
            ["whole", "moved"].map(|own| rows(&sandbox.read(&format!("{own}/{name}")).replace(',', " ")));
        assert!(super::largest_difference(&whole, &moved) < 1e-8, "{name}");
    }
    // A liquid has its first shell just beyond the minimum of the potential, and is uniform further out.
    let shells = rows(&sandbox.read("whole/rdf.txt")).split_off(1);
    let peak = shells.iter().max_by(|a, b| a[2].total_cmp(&b[2])).unwrap();
    assert!((1.0..1.2).contains(&peak[1]) && (shells[99][3] / (0.8442 * 65.45) - 1.0).abs() < 0.05, "{shells:?}");
}

#[test]
fn a_mistake_in_a_case_file_has_its_line() {
    let sandbox = Sandbox::new();
    let text = sandbox.solver("cases glass").succeeds().stdout;
    let mistakes = [
        ("pair_modify =", "pair_modfy =", "`pair_modify`"),
        ("mass = \"* 1.0\"", "mass = \"3 1.0\"", "from 1 to 2"),
        ("nvt temp ${hot} ${cold}", "nvt tmp ${hot} ${cold}", "`tmp`"),
        ("dt = 0.004", "cfl = 0.4", "time.cfl"),
        ("msd = true", "msd = 3", "output.msd"),
    ];
    for (right, wrong, phrase) in mistakes {
        sandbox.write("glass.toml", &text.replace(right, wrong));
        let line = text.lines().position(|line| line.contains(right)).unwrap() + 1;
        solver(&sandbox, ALONE, "glass.toml").fails(2, &[&format!("glass.toml:{line}:"), phrase]);
    }
    solver(&sandbox, ALONE, "glass --set precision=f32").fails(2, &["f64, mixed"]);
    solver(&sandbox, ALONE, "glass -var hot 1").fails(2, &["--set"]);
    sandbox.write("mine/final.data", "mine");
    solver(&sandbox, ALONE, "glass --output mine --overwrite").fails(2, &["final.data", "never replaced"]);
}

#[test]
fn plan_report_and_bench_take_particles() {
    let sandbox = Sandbox::new();
    let plan = sandbox.solver("plan lj-melt --set constants.cells=2000 --ranks 64 --json").succeeds().stdout;
    let plan: serde_json::Value = serde_json::from_str(&plan).unwrap();
    assert!(plan["atoms"] == 32_000_000_000u64 && !sandbox.path("out").exists(), "{plan}");
    solver(&sandbox, ALONE, "lj-melt --set constants.cells=4 --set time.steps=200").succeeds();
    sandbox.solver("report out/lj-melt").succeeds();
    let page = sandbox.read("out/lj-melt/report.html");
    assert!(["etotal", "Atom-steps per second", "md in f64"].iter().all(|phrase| page.contains(phrase)));
    let rows = solver(&sandbox, ALONE, "bench lj-mixed --points 4,4,5 --json").succeeds().stdout;
    let row = &serde_json::from_str::<serde_json::Value>(&rows).unwrap()[0];
    assert!(row["size"][0] == 320 && row["precision"] == "mixed" && row["steps_per_list"] == 20.0, "{row}");
}

#[test]
fn a_study_times_the_first_run_and_a_weak_one_replicates_the_atoms() {
    let (sandbox, liquid, devices) = (Sandbox::new(), super::LIQUID, super::devices(1));
    sandbox.write(
        "in.liquid",
        &format!("{liquid}minimize 0 0 2 9\nfix move all nve\ndump all all atom 1 atoms.dump\nrun 5000"),
    );
    for (mode, atoms) in [("strong", 500.0), ("weak", 1000.0)] {
        let mut study = sandbox.solver(&format!(
            "scale in.liquid -var n 5 --{mode} --ranks 1,2 --steps 10 --repeats 1 --devices {devices}"
        ));
        study.envs(crate::common::LAUNCHER_SETTINGS).succeeds();
        assert_eq!(sandbox.column_of(&format!("out/liquid-{mode}/scaling.csv"), "points"), [500.0, atoms]);
    }
    sandbox.solver("report out/liquid-weak").succeeds();
    assert!(sandbox.read("out/liquid-weak/report.html").contains("500 atoms per rank"));
    assert!(!sandbox.path("atoms.dump").exists() && !sandbox.path("log.lammps").exists());
}

#[test]
#[ignore = "needs python3 with MDAnalysis and ase"]
fn mdanalysis_and_ase_open_the_output() {
    let sandbox = Sandbox::new();
    let outputs = "--set output.trajectory={steps=2} --set output.snapshots={steps=2} --set time.steps=4";
    solver(&sandbox, (2, 1), &format!("water --set constants.cells=6 {outputs} --output out")).succeeds();
    sandbox.write("read_back.py", include_str!("read_back.py"));
    sandbox.command("python3").arg("read_back.py").succeeds();
}
