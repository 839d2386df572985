//! A resumed job notices every change of its inputs, and applies and records it or refuses it. No change loses a file.

use super::{ALONE, LIQUID, rows, solver};
use crate::common::{Run, Sandbox};
use std::process::Command;

const MELT: &str = "lj-melt --set constants.cells=3 --output out --resume";

fn script(sandbox: &Sandbox, commands: &str, options: &str) -> Command {
    sandbox.write("in.test", &format!("variable n index 3\n{LIQUID}fix move all nve\n{commands}"));
    solver(sandbox, ALONE, &format!("in.test {options}"))
}

fn steps_of_frames(sandbox: &Sandbox, dump: &str) -> Vec<u64> {
    sandbox.read(dump).split("TIMESTEP\n").skip(1).map(|frame| frame.lines().next().unwrap().parse().unwrap()).collect()
}

fn frames_of_dcd(sandbox: &Sandbox) -> u8 {
    sandbox.files("out")["trajectory.dcd"][8]
}

#[test]
fn a_trajectory_stays_whichever_outputs_come_and_go() {
    let sandbox = Sandbox::new();
    let melt = |steps: u64, keys: &str| {
        let keys = format!("--set time.steps={steps} --set output.trajectory={{steps=10}} {keys}");
        solver(&sandbox, ALONE, &format!("{MELT} {keys}")).succeeds();
        frames_of_dcd(&sandbox)
    };
    assert_eq!(melt(50, ""), 6);
    let first_end = sandbox.read("out/final.data");
    assert_eq!(melt(70, "--set output.snapshots={steps=10}"), 8);
    assert_eq!(sandbox.read("out/previous-1/final.data"), first_end);
    assert_eq!(melt(80, "--set output.trajectory=false --set output.series=false"), 8);
    assert_eq!(melt(90, "--set output.rdf=false"), 9);
    assert_eq!(steps_of_frames(&sandbox, "out/snapshots.lammpstrj"), [60, 70]);
    assert_eq!(sandbox.column("out", "step")[0], 0.0);
}

#[test]
fn a_dcd_file_never_mixes_two_spacings() {
    let sandbox = Sandbox::new();
    let melt = |steps: u64, every: u64, dt: f64| {
        let keys = format!("--set time.steps={steps} --set output.trajectory={{steps={every}}} --set time.dt={dt}");
        solver(&sandbox, ALONE, &format!("{MELT} {keys}")).succeeds();
        frames_of_dcd(&sandbox)
    };
    assert_eq!([melt(40, 10, 0.004), melt(80, 20, 0.002), melt(100, 5, 0.002), melt(110, 5, 0.001)], [5, 7, 4, 2]);
    let files = sandbox.files("out");
    assert_eq!(["previous-2", "previous-3"].map(|folder| files[&format!("{folder}/trajectory.dcd")][8]), [7, 4]);
}

#[test]
fn a_dcd_file_whose_script_changes_its_interval_goes_on() {
    let sandbox = Sandbox::new();
    for steps in [40, 80] {
        let commands = format!("dump d all dcd 10 t.dcd\nrun 40\ndump_modify d every 20\nrun {steps}");
        script(&sandbox, &commands, "--resume").succeeds();
    }
    assert_eq!(sandbox.files("")["t.dcd"][8], 9);
}

#[test]
fn a_hard_link_keeps_the_dump_of_an_overwritten_run() {
    let sandbox = Sandbox::new();
    script(&sandbox, "dump a all atom 10 a.dump\nrun 20", "").succeeds();
    std::fs::hard_link(sandbox.path("a.dump"), sandbox.path("backup.dump")).unwrap();
    script(&sandbox, "dump a all atom 5 a.dump\nrun 5", "--overwrite").succeeds();
    assert_eq!(steps_of_frames(&sandbox, "backup.dump"), [0, 10, 20]);
    assert_eq!(steps_of_frames(&sandbox, "a.dump"), [0, 5]);
}

#[test]
fn a_dump_is_known_by_its_file() {
    let sandbox = Sandbox::new();
    let resume = |commands: &str| script(&sandbox, commands, "--resume").succeeds();
    resume("dump a all atom 10 a.dump\nrun 20");
    resume("write_dump all xyz start.xyz\ndump a all atom 10 a.dump\nrun 30").logged(&["start.xyz` comes before"]);
    resume("dump a all atom 10 b.dump\nrun 40");
    resume("dump a all atom 10 a.dump\nrun 50");
    assert_eq!(
        [steps_of_frames(&sandbox, "a.dump"), steps_of_frames(&sandbox, "b.dump")],
        [vec![0, 10, 20, 30, 50], vec![40]]
    );
    resume("dump a all custom 10 a.dump id vx\nrun 60");
    assert_eq!(steps_of_frames(&sandbox, "a.dump"), [60]);
    assert_eq!(steps_of_frames(&sandbox, "out/test/previous-4/a.dump"), [0, 10, 20, 30, 50]);
}

#[test]
fn a_longer_run_leaves_the_last_files_of_the_shorter_and_adds_no_frame_of_its_own() {
    let sandbox = Sandbox::new();
    let commands = "dump a all xyz 20 *.xyz\ndump_modify a first yes\nrun $s\nwrite_data $s.data\nwrite_data last.data";
    for steps in [13, 25] {
        script(&sandbox, commands, &format!("--resume -var s {steps}")).succeeds();
    }
    let names: Vec<_> = sandbox.outputs().into_keys().filter(|name| !name.starts_with("out/")).collect();
    assert_eq!(names, ["0.xyz", "13.data", "20.xyz", "25.data", "in.test", "last.data", "log.lammps", "stirred.toml"]);
    assert_eq!(sandbox.read("out/test/previous-1/last.data"), sandbox.read("13.data"));
}

#[test]
fn a_task_of_a_sweep_never_takes_over_the_results_of_another() {
    let sweeps = [
        ("velocity all create ${x} 5\nrun 20", "`velocity all create 1 5`"),
        ("variable v equal ${x}\nvelocity all set v_v 0 0\nrun 20", "v_v: 1"),
        ("fix bath all langevin $x $x 1 7\nrun 20", "no step is left"),
        ("fix bath all langevin $x $x 1 7\nrun 10\nunfix bath\nrun $(10*v_x)", "`fix bath all langevin 1 1 1 7`"),
        ("fix bath all langevin $x $x 1 7\nrun 20\nif '$(temp) > 99' then 'run 5'", "no step is left"),
        ("variable e equal pe*$x\nfix a all ave/time 10 1 10 v_e file a.txt\nrun 20", "v_e: pe*2"),
        ("run $(10*v_x)\nrun 30", "`run 10`"),
        ("run $(30-10*v_x)", "no step is left"),
        ("dump a all atom 10 $x.dump\nrun 20", "no step is left"),
    ];
    for (commands, phrase) in sweeps {
        let (sandbox, commands) = (Sandbox::new(), format!("{commands}\nwrite_data $x.data"));
        script(&sandbox, &commands, "--resume -var x 1").succeeds();
        let before = sandbox.files("");
        script(&sandbox, &commands, "--resume -var x 2").fails(2, &["cannot resume", phrase]);
        assert!(sandbox.files("") == before, "{commands}");
    }
}

#[test]
fn the_environment_is_an_input_and_what_follows_the_last_run_may_change() {
    let (sandbox, commands) = (Sandbox::new(), "variable t getenv HEAT\nvelocity all scale $t\nrun 10\n");
    let job = |heat: &str, more: &str| {
        let mut job = script(&sandbox, &format!("{commands}{more}"), "--resume");
        job.env("HEAT", heat);
        job
    };
    job("1", "").succeeds();
    assert!(job("1", "").succeeds().stdout.contains("already finished"));
    job("2", "").fails(2, &["`velocity all scale 1`", "`velocity all scale 2`"]);
    job("1", "write_data end.data").succeeds();
    assert!(sandbox.read("end.data").contains("timestep = 10"));
}

#[test]
fn edited_coefficients_apply_and_are_recorded_but_other_atoms_are_refused() {
    let sandbox = Sandbox::new();
    script(&sandbox, "write_data system.data nocoeff", "").succeeds();
    sandbox.write(
        "in.k",
        "read_data system.data\npair_style lj/cut 2.5\ninclude co\nfix 1 all nve\nrun $s\nwrite_data end.data",
    );
    sandbox.write("co", "pair_coeff 1 1 1 1");
    let job = |steps: u64| solver(&sandbox, ALONE, &format!("in.k --resume -var s {steps}"));
    job(10).succeeds();
    let data = sandbox.read("system.data");
    sandbox.write("co", "pair_coeff 1 1 2 1");
    job(10).fails(2, &["pair_coeff 1 1 2 1", "no step is left"]);
    sandbox.write("system.data", &data.replace("Masses\n\n1 1", "Masses\n\n1 50"));
    job(20).succeeds();
    assert!(["Masses\n\n1 50", "\n1 2 1\n"].iter().all(|text| sandbox.read("end.data").contains(text)));
    let changes = sandbox.json("out/k/summary.json")["changes"].to_string();
    assert!(
        ["inputs.co", "inputs.system.data", "pair_coeff 1 1 2 1"].iter().all(|key| changes.contains(key)),
        "{changes}"
    );

    script(&sandbox, "velocity all scale 1\nwrite_data system.data nocoeff", "--overwrite").succeeds();
    job(30).fails(2, &["cannot resume", "read_data of 108 atoms"]);
}

#[test]
fn an_average_starts_anew_when_what_it_measures_changes() {
    let sandbox = Sandbox::new();
    let melt = |keys: &str| solver(&sandbox, ALONE, &format!("{MELT} --set output.rdf={{steps=10}} {keys}")).succeeds();
    melt("--set time.steps=30");
    let earlier = sandbox.read("out/rdf.txt");
    melt("--set time.steps=50 --set output.rdf.cutoff=1.5").logged(&["starts anew"]);
    assert_eq!(rows(&sandbox.read("out/rdf.txt")).last().unwrap()[1], 1.4925);
    assert_eq!(sandbox.read("out/previous-1/rdf.txt"), earlier);

    let mean = |compute: &str, more: &str| {
        let commands =
            format!("compute t all {compute}\nfix a all ave/time 10 1 10 c_t ave running file a.txt\n{more}");
        script(&sandbox, &commands, "--resume").succeeds();
        rows(&sandbox.read("a.txt"))
    };
    assert!(mean("temp", "run 20").iter().all(|row| row[1] > 0.0));
    let energies = mean("pe", "run 40");
    assert!(energies.len() == 2 && energies.iter().all(|row| row[1] < -400.0), "{energies:?}");
    assert_eq!(rows(&sandbox.read("out/test/previous-1/a.txt")).len(), 3);
    // Twice the depth of the well, and no sample from before.
    assert!(mean("pe", "pair_coeff 1 1 2 1\nrun 50")[2][1] < 1.8 * energies[1][1]);
}

#[test]
fn a_file_that_the_run_has_not_written_moves_out_of_its_way() {
    let sandbox = Sandbox::new();
    let commands = "dump a all atom 10 a.dump\nprint x file note.txt\nrun 0\nwrite_data end.data";
    let theirs = ["a.dump", "note.txt", "end.data", "log.lammps"];
    theirs.iter().for_each(|name| sandbox.write(name, name));
    script(&sandbox, commands, "").succeeds();
    assert!(theirs.iter().all(|name| sandbox.read(&format!("out/test/previous-1/{name}")) == *name));
    sandbox.write("note.txt", "edited");
    script(&sandbox, commands, "--overwrite").succeeds();
    assert_eq!(sandbox.files("out/test/previous-2"), [("note.txt".into(), b"edited".into())].into());
}

#[test]
fn overwrite_keeps_the_users_files_of_any_name() {
    let sandbox = Sandbox::new();
    let melt = "lj-melt --set constants.cells=3 --set time.steps=10 --output out --overwrite";
    solver(&sandbox, ALONE, melt).succeeds();
    ["snapshots.lammpstrj", "final.data"].iter().for_each(|name| sandbox.write(&format!("out/{name}"), "mine"));
    solver(&sandbox, ALONE, melt).succeeds();
    assert_eq!(
        ["snapshots.lammpstrj", "previous-1/final.data"].map(|name| sandbox.read(&format!("out/{name}"))),
        ["mine"; 2]
    );
}

#[test]
fn a_job_that_cannot_write_as_it_resumes_leaves_the_folder_usable() {
    let sandbox = Sandbox::new();
    solver(&sandbox, ALONE, &format!("{MELT} --set time.steps=10")).succeeds();
    for call in (1..30).step_by(4) {
        let mut job = solver(&sandbox, ALONE, &format!("{MELT} --set time.steps=20"));
        assert_eq!(sandbox.kill_at_call(&mut job, call).finish().code, None);
        assert!(sandbox.path("out/case.toml").exists());
    }
    solver(&sandbox, ALONE, &format!("{MELT} --set time.steps=20")).succeeds().logged(&["resuming at step"]);
}

#[test]
fn outputs_cannot_take_each_others_files() {
    let sandbox = Sandbox::new();
    std::fs::create_dir_all(sandbox.path("out/test")).unwrap();
    script(&sandbox, "dump 1 all atom 1 out/test/series.csv\nrun 2", "").fails(2, &["series.csv", "a file of its own"]);
    script(&sandbox, "dump 1 all atom 1 f\ndump 2 all xyz 1 ./f\nrun 2", "").fails(2, &["`1` and `2` both write"]);
    solver(&sandbox, ALONE, "lj-melt --set constants.cells=3 --set time.steps=0 --output a*b%/o").succeeds();
    assert!(sandbox.path("a*b%/o/trajectory.dcd").exists());
}

#[test]
fn a_condition_on_a_result_may_choose_a_value() {
    let sandbox = Sandbox::new();
    let choice = "run 0\nif '$(pe) > 0' then 'variable d equal 0' elif '$(pe) < 0' 'variable d equal 0.002' else 'variable d equal 0'\n";
    script(&sandbox, &format!("{choice}velocity all create $(1+v_d)\nrun 5"), "").fails(2, &["the seed is missing"]);
    assert!(!sandbox.path("out").exists());
    script(&sandbox, &format!("{choice}timestep $d\nrun 5"), "").succeeds();
    assert_eq!(sandbox.json("out/test/summary.json")["time"], 0.01);
}

#[test]
fn a_run_whose_energy_drifts_fails_and_can_go_on() {
    let sandbox = Sandbox::new();
    script(&sandbox, "run 100", "").succeeds().logged(&["drift of the total energy"]);
    let drift = sandbox.json("out/test/summary.json")["energy_drift"].as_f64().unwrap();
    assert!(drift != 0.0 && drift.abs() < 2e-3, "{drift}");
    let careless = |options: &str| script(&sandbox, "timestep 0.01\nrun 300", options);
    careless("--overwrite --set time.max_drift=1e-4").fails(3, &["total energy", "step 300", "Shorten the time step"]);
    assert_eq!(steps_of_frames(&sandbox, "out/test/failed.lammpstrj"), [300]);
    careless("--resume --set time.max_drift=false").succeeds().logged(&["resuming at step 300"]);
    assert!(!sandbox.path("out/test/failed.lammpstrj").exists());
}

#[test]
fn a_run_that_loses_an_atom_leaves_its_state() {
    let sandbox = Sandbox::new();
    script(&sandbox, "run 3\nset atom 5 vx 1000\nrun 50", "").fails(3, &["lost atom", "atom 5"]);
    assert_eq!(super::atoms(&sandbox.read("out/test/failed.lammpstrj")).len(), 108);
}

#[test]
fn the_swings_of_one_fast_bond_and_energies_of_rounding_are_no_drift() {
    let sandbox = Sandbox::new();
    let data = "pair\n\n2 atoms\n1 bonds\n1 atom types\n1 bond types\n0 30 xlo xhi\n0 30 ylo yhi\n0 30 zlo zhi\n\n\
                Atoms # bond\n\n1 1 1 10 10 10\n2 1 1 11.012 10 10\n\nBonds\n\n1 1 1 2\n";
    sandbox.write("pair.data", data);
    for (start, least) in [("set atom 1 vx 0.01\nset atom 2 vx -0.01", 0.05), ("", 0.0)] {
        let commands = format!(
            "units real\natom_style bond\nread_data pair.data\nmass 1 2\npair_style lj/cut 9\npair_coeff * * 0 1
            bond_style harmonic\nbond_coeff 1 530 1.012\n{start}\nfix move all nve\nrun 9000"
        );
        super::run(&sandbox, ALONE, &commands);
        assert!(sandbox.json("out/test/summary.json")["energy_drift"].as_f64().unwrap().abs() >= least);
    }
}
