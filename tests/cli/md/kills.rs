//! After any kill, a resumed run leaves the files of an unbroken one.

use super::shared_files::SHORT_CHUNKS;
use super::{ALONE, LIQUID, solver};
use crate::common::kills::{assert_same_to_rounding, check_kills};
use crate::common::{Run, Sandbox};

/// It appends in every way, reuses a dump's name, and reads files that it has written and goes on to replace.
const BUSY: &str = "fix move all nve
thermo 5
dump film all atom 10 film.dump
dump movie all dcd 10 film.dcd
compute heat all temp
fix mean all ave/time 2 3 10 c_heat ave running file mean.txt
fix latest all ave/time 5 1 5 c_heat ave running overwrite file latest.txt
fix notes all print 10 '$(step) $(pe:%.5f)' append shared.txt screen no
run 30
print \"variable first equal $(step)\" file first.in
include first.in
write_dump all xyz gathered.xyz modify append yes
undump film
dump film all custom 5 film.dump id x
dump late all atom 10 late.dump
dump_modify late append yes
dump single all xyz 10 frame-*.xyz
timestep $(v_first*1e-4)
run 20
print \"variable first equal $(step)\" file first.in
variable turn loop 2
label again
write_data state.data
clear
pair_style lj/cut 2.5
read_data state.data
fix press all nph iso 2 2 1
run 15
print '${turn} ${first} $(lx:%.6f)' append shared.txt
next turn
jump SELF again
write_data state.data
";

const OFTEN: &str = "--resume --set output.checkpoints={steps=12}";

fn busy() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("in.test", &format!("variable n index 3\n{LIQUID}{BUSY}"));
    sandbox.write("shared.txt", "of another task\n");
    sandbox
}

#[test]
fn a_script_that_is_killed_again_and_again() {
    check_kills(busy, |sandbox| solver(sandbox, ALONE, &format!("in.test {OFTEN}")), 700);
}

#[test]
fn a_script_that_is_killed_with_frames_in_flight() {
    let job = |sandbox: &Sandbox| {
        let mut job = solver(sandbox, ALONE, &format!("in.test {OFTEN}"));
        job.envs(SHORT_CHUNKS);
        job
    };
    check_kills(busy, job, 800);
}

#[test]
fn a_case_file_that_is_killed_again_and_again() {
    let outputs = "--set output.snapshots={steps=10} --set output.trajectory={steps=10} --set output.rdf={steps=10}";
    let case = format!("lj-melt --set constants.cells=3 --set time.steps=60 --set output.series={{steps=5}} {outputs}");
    check_kills(Sandbox::new, |sandbox| solver(sandbox, ALONE, &format!("{case} {OFTEN}")), 300);
}

#[test]
fn a_kill_before_the_first_checkpoint_repeats_no_append() {
    let [unbroken, killed] = [busy(), busy()];
    let job = |sandbox: &Sandbox| solver(sandbox, ALONE, "in.test --resume --set output.checkpoints=false");
    job(&unbroken).succeeds();
    assert_eq!(killed.kill_at_call(&mut job(&killed), 300).finish().code, None);
    assert!(killed.read("shared.txt").lines().count() > 4 && killed.path("gathered.xyz").exists());
    job(&killed).succeeds().logged(&["there is no checkpoint"]);
    assert_same_to_rounding(&killed.outputs(), &unbroken.outputs(), "a kill");
}

#[test]
fn what_a_kill_has_left_of_an_included_file_fails_no_check() {
    for torn in ["", "variable fi"] {
        let sandbox = busy();
        sandbox.write("first.in", torn);
        solver(&sandbox, ALONE, &format!("in.test {OFTEN}")).succeeds();
        assert_eq!(sandbox.read("first.in"), "variable first equal 50\n");
    }
}

#[test]
fn tasks_that_share_a_file_keep_each_others_lines() {
    let sandbox = Sandbox::new();
    let notes = "fix notes all print 10 '${task} $(step)' append shared.txt screen no title '# a task'";
    sandbox.write(
        "in.test",
        &format!("print ${{task}}\n{LIQUID}fix move all nve\n{notes}\nrun 40\nprint '${{task}} end' append shared.txt"),
    );
    let task =
        |name: &str| solver(&sandbox, ALONE, &format!("in.test -var task {name} --output {name} {OFTEN}")).succeeds();
    for name in ["a", "b"] {
        task(name);
    }
    let (whole, log) = (sandbox.read("shared.txt"), sandbox.read("log.lammps"));
    assert_eq!(whole.lines().count(), 14);
    for lost in ["summary.json", "checkpoints/step-000000040.ckpt", "checkpoints/step-000000036.ckpt"] {
        std::fs::remove_file(sandbox.path("a").join(lost)).unwrap();
    }
    task("a").logged(&["resuming at step 24"]);
    assert_eq!(sandbox.read("shared.txt"), whole);
    assert!(sandbox.read("log.lammps").starts_with(&log), "the log is the second task's");
    assert!(sandbox.read("b/previous-1/log.lammps").contains("a end"));
}
