//! A resumed script goes on as an unbroken one does.

use super::{ALONE, LIQUID, Layout, atoms, largest_difference, prepared, rows, solver};
use crate::common::kills::assert_same_to_rounding;
use crate::common::{Run, Sandbox, wait_for};
use std::fs;

/// Its later runs depend on what earlier ones have measured, and it has every kind of state and output.
const STAGES: &str = "minimize 0 0 5 50
reset_timestep 0
fix move all nve
fix bath all langevin 2 1 0.5 77
thermo 7
dump film all custom 10 film.dump id xu yu zu
dump_modify film format float %.17g
dump movie all dcd 10 film.dcd
run 20
region low block INF INF INF INF INF $(0.4*lz+0.01*temp) units box
group low region low
unfix move
unfix bath
compute moved low msd com yes
fix mean all ave/time 4 3 20 c_moved[4] c_thermo_temp ave running file mean.txt format ' %.17g'
thermo_style custom step temp pe vol c_moved[4] f_mean[2]
thermo_modify format float %.17g
fix press all npt temp $(temp) 1 0.2 iso 2 2 1
variable turn loop 3
label again
run 30
print '${turn} $(pe) $(random(0,1,5)) $(lx)' append turns.txt
next turn
jump SELF again
write_dump all custom last.dump id xu yu zu vx vy vz modify format float %.17g
";
const OFTEN: &str = "--set output.checkpoints={steps=16,keep=100}";

/// Takes a finished run back to where a job was killed, after its checkpoint of so many `steps`.
fn kill_after(sandbox: &Sandbox, steps: u64) {
    fs::remove_file(sandbox.path("out/test/summary.json")).unwrap();
    let kept = format!("step-{steps:09}.ckpt");
    let names = sandbox.files("out/test/checkpoints");
    assert!(names.contains_key(&kept), "{:?}", names.keys());
    for name in names.keys().filter(|name| **name > kept) {
        fs::remove_file(sandbox.path(&format!("out/test/checkpoints/{name}"))).unwrap();
    }
}

fn results(sandbox: &Sandbox) -> Vec<Vec<f64>> {
    let names = ["film.dump", "last.dump", "mean.txt", "turns.txt", "out/test/series.csv"];
    let frames = vec![sandbox.files("")["film.dcd"].len() as f64];
    names.iter().flat_map(|name| rows(&sandbox.read(name).replace(',', " "))).chain([frames]).collect()
}

#[test]
fn a_restart_on_any_layout_continues_the_trajectory_and_every_file() {
    let sandbox = Sandbox::new();
    prepared(&sandbox, (2, 1), &format!("{LIQUID}{STAGES}"), OFTEN).succeeds();
    let unbroken = results(&sandbox);
    // The five iterations of the minimisation count among the steps of a checkpoint.
    let restarts: [(u64, Layout); 4] = [(101, (1, 1)), (85, (3, 2)), (53, (4, 1)), (21, (1, 3))];
    for (steps, layout) in restarts {
        kill_after(&sandbox, steps);
        let outcome = solver(&sandbox, layout, &format!("in.test --resume {OFTEN}")).succeeds();
        outcome.logged(&[&format!("resuming at step {}", steps - 5)]);
        let difference = largest_difference(&results(&sandbox), &unbroken);
        println!("from {steps} on {layout:?}: {difference:e}");
        assert!(difference < 1e-9);
    }
    let finished = sandbox.files("");
    assert!(
        solver(&sandbox, ALONE, &format!("in.test --resume {OFTEN}")).succeeds().stdout.contains("already finished")
    );
    assert!(sandbox.files("") == finished);
}

#[test]
fn a_damaged_checkpoint_is_skipped_and_other_atoms_are_refused() {
    let sandbox = Sandbox::new();
    let script = format!("{LIQUID}fix move all nve\nrun ${{steps}}\nwrite_dump all atom last.dump");
    prepared(&sandbox, ALONE, &script, &format!("-var steps 40 {OFTEN}")).succeeds();
    let resume = |arguments: &str| solver(&sandbox, (2, 1), &format!("in.test --resume -var steps 50 {arguments}"));
    resume("-var n 5").fails(2, &["in.test:4", "`region box block 0 4 0 4 0 4`", "`region box block 0 5 0 5 0 5`"]);

    let newest = sandbox.path("out/test/checkpoints/step-000000040.ckpt");
    let mut bytes = fs::read(&newest).unwrap();
    *bytes.last_mut().unwrap() ^= 1;
    fs::write(&newest, bytes).unwrap();
    resume("").succeeds().logged(&["the checksum of its atoms is wrong", "resuming at step 32"]);
    let summary = sandbox.json("out/test/summary.json");
    assert!(summary["steps"] == 50 && summary["changes"].to_string().contains("script.variables"), "{summary}");

    for name in sandbox.files("out/test/checkpoints").keys() {
        sandbox.write(&format!("out/test/checkpoints/{name}"), "SLABATOM");
    }
    resume("--set precision=mixed").fails(2, &["no checkpoint is valid", "cut short"]);
}

#[test]
fn a_stop_file_and_a_time_limit_leave_a_job_that_can_go_on() {
    let sandbox = Sandbox::new();
    let job = prepared(&sandbox, (2, 1), &format!("{LIQUID}fix move all nve\nthermo 5\nrun 1000000000"), "").start();
    wait_for("three rows", || {
        fs::read_to_string(sandbox.path("out/test/series.csv")).ok().filter(|own| own.lines().count() > 3)
    });
    sandbox.write("out/test/STOP", "");
    assert!(job.finish().exited_with(75).stdout.contains("stopped by STOP"));
    let first = sandbox.json("out/test/summary.json")["steps"].clone();

    fs::remove_file(sandbox.path("out/test/STOP")).unwrap();
    solver(&sandbox, ALONE, "out/test/case.toml --resume --walltime 2s").finish().exited_with(75);
    let summary = sandbox.json("out/test/summary.json");
    assert!(summary["stopped_by"] == "walltime" && summary["resumed"]["step"] == first, "{summary}");
    let steps = (0..=summary["steps"].as_u64().unwrap()).step_by(5).map(|step| step as f64);
    assert!(steps.eq(sandbox.column("out/test", "step")));
}

/// The file was written at step 3 of this script, when the format was new.
#[test]
fn a_checkpoint_of_format_1_is_still_read() {
    let [unbroken, resumed] = [false, true].map(|resumes| {
        let sandbox = Sandbox::new();
        sandbox.write("in.test", include_str!("format-1/in.test"));
        if resumes {
            sandbox.write("out/test/checkpoints/step-000000003.ckpt", "");
            fs::write(
                sandbox.path("out/test/checkpoints/step-000000003.ckpt"),
                include_bytes!("format-1/step-000000003.ckpt"),
            )
            .unwrap();
        }
        let outcome = solver(&sandbox, ALONE, "in.test --resume -var steps 10").succeeds();
        assert_eq!(outcome.stderr.contains("resuming at step 3"), resumes);
        atoms(&sandbox.read("last.dump"))
    });
    assert!(largest_difference(&unbroken, &resumed) < 1e-10);
}

/// The files are those of the first release after 4 steps. It kept no record of them.
#[test]
fn a_checkpoint_of_format_1_with_bonds_and_angles_goes_on_with_its_files() {
    let stored: [(&str, &[u8]); 6] = [
        ("in.test", include_bytes!("format-1/bonded/in.test")),
        ("chain.data", include_bytes!("format-1/bonded/chain.data")),
        ("film.dump", include_bytes!("format-1/bonded/film.dump")),
        ("mean.txt", include_bytes!("format-1/bonded/mean.txt")),
        ("out/test/series.csv", include_bytes!("format-1/bonded/series.csv")),
        ("out/test/checkpoints/step-000000004.ckpt", include_bytes!("format-1/bonded/step-000000004.ckpt")),
    ];
    let [unbroken, resumed] = [2, stored.len()].map(|count| {
        let sandbox = Sandbox::new();
        for (name, bytes) in &stored[..count] {
            sandbox.write(name, "");
            fs::write(sandbox.path(name), bytes).unwrap();
        }
        let outcome = solver(&sandbox, (1, 2), "in.test --resume -var steps 12 -log none").succeeds();
        assert_eq!(outcome.stderr.contains("resuming at step 4"), count > 2);
        sandbox.outputs()
    });
    assert_same_to_rounding(&resumed, &unbroken, "a resume");
}

#[test]
fn an_ewald_sum_under_a_barostat_keeps_its_splitting_across_a_restart() {
    let sandbox = Sandbox::new();
    let charged = "group odd id 1:256:2\nset group all charge -0.5\nset group odd charge 0.5
pair_style lj/cut/coul/long 2.5\npair_coeff 1 1 1 1\nkspace_style pppm 1e-3
fix press all npt temp 2 1 0.2 iso 9 9 0.3\nrun 24\nprint \"energy $(pe)\"";
    let unbroken = prepared(&sandbox, ALONE, &format!("atom_style charge\n{LIQUID}{charged}"), OFTEN).succeeds();
    kill_after(&sandbox, 16);
    let resumed = solver(&sandbox, (1, 2), &format!("in.test --resume {OFTEN}")).succeeds();
    let [unbroken, resumed] = [unbroken, resumed].map(|outcome| super::printed(&outcome, "energy"));
    assert!(largest_difference(&unbroken, &resumed) < 1e-10);
}

#[test]
fn a_mean_whose_input_has_changed_its_length_starts_again() {
    let sandbox = Sandbox::new();
    let mean = "compute shells all rdf ${bins}\nfix mean all ave/time 1 1 1 c_shells[1] mode vector ave running";
    sandbox.write("in.test", &format!("{LIQUID}{mean}\nrun ${{bins}}\nprint 'first shell $(f_mean[1]:%g);'"));
    solver(&sandbox, ALONE, "in.test -var bins 2").succeeds();
    assert!(solver(&sandbox, ALONE, "in.test -var bins 5 --resume").succeeds().stdout.contains("first shell 0.25;"));
}
