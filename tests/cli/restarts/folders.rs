//! One folder has one job at a time.

use super::{ENDLESS, on, process_of, sandbox, traceable, wait_for_step};
use crate::common::{Run, signal};
use std::fs::{self, File};
use std::time::{Duration, SystemTime};

#[test]
fn tasks_that_mpi_has_not_joined_are_refused_before_anything_is_written() {
    let sandbox = sandbox();
    let task = |variables: &[(&str, &str)]| {
        let mut task = sandbox.solver("stirred.toml");
        task.envs(variables.iter().copied());
        task
    };
    task(&[("SLURM_STEP_NUM_TASKS", "4"), ("SLURM_PROCID", "0")]).fails(2, &["4 tasks", "--mpi=pmix"]);
    let later = task(&[("SLURM_STEP_NUM_TASKS", "4"), ("SLURM_PROCID", "3")]).finish().exited_with(2);
    assert!(!later.stderr.contains("--mpi=pmix"), "{later}");
    assert!(!sandbox.path("out").exists());
    // A batch script runs outside any step.
    task(&[("SLURM_NTASKS", "4"), ("SLURM_PROCID", "0")]).succeeds();
}

#[test]
fn a_live_runs_folder_is_refused_and_a_killed_ones_is_not() {
    let sandbox = sandbox();
    let mut job = traceable(&sandbox, (1, 1), ENDLESS).start();
    wait_for_step(&sandbox, 3);
    let process = process_of(&sandbox, 0);
    for flag in ["--resume", "--overwrite"] {
        let phrase = format!("in use by a live run, process {process}");
        on(&sandbox, (1, 1), &format!("stirred.toml --output out {flag}")).fails(2, &[&phrase]);
    }
    assert!(!job.has_ended());
    signal(process, libc::SIGKILL);
    job.finish();
    on(&sandbox, (1, 1), "stirred.toml --output out --resume").succeeds();
    assert!(sandbox.files("out").keys().all(|name| !name.starts_with(".running")));
}

#[test]
fn a_job_on_another_host_counts_as_live_while_it_touches_its_mark() {
    let (sandbox, mark) = (sandbox(), "out/.running.00000000.77.123.node9");
    sandbox.write(mark, "");
    let mut job = sandbox.solver("stirred.toml --output out --resume").start();
    while !job.has_ended() {
        File::open(sandbox.path(mark)).unwrap().set_modified(SystemTime::now()).unwrap();
        std::thread::sleep(Duration::from_millis(50));
    }
    job.finish().exited_with(2).logged(&["process 77 on node9"]);
    sandbox.solver("stirred.toml --output out --resume").succeeds();
    assert!(!sandbox.path(mark).exists());
}

#[test]
fn the_mark_of_a_job_that_was_killed_after_its_summary_goes() {
    let sandbox = sandbox();
    let job = on(&sandbox, (1, 1), ENDLESS).start();
    wait_for_step(&sandbox, 3);
    let mut names = fs::read_dir(sandbox.path("out")).unwrap().map(|entry| entry.unwrap().file_name());
    let mark = format!("out/{}", names.find(|name| name.to_string_lossy().starts_with(".running")).unwrap().display());
    drop(job);
    sandbox.solver("stirred.toml --output out --overwrite").succeeds();
    sandbox.write(&mark, "");
    assert!(sandbox.solver("stirred.toml --output out --resume").succeeds().stdout.contains("already finished"));
    assert!(!sandbox.path(&mark).exists());
}

#[test]
fn a_job_whose_folder_was_taken_from_it_ends_and_writes_no_summary_there() {
    let sandbox = sandbox();
    let job = on(&sandbox, (2, 1), ENDLESS).start();
    wait_for_step(&sandbox, 3);
    fs::rename(sandbox.path("out"), sandbox.path("moved")).unwrap();
    sandbox.write("out/notes.txt", "theirs");
    job.finish().exited_with(1).logged(&["the folder was moved or cleared"]);
    assert_eq!(sandbox.files("out").len(), 1);
}
