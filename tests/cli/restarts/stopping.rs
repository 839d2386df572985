//! Signals, time limits and the file `STOP`: all ranks stop at one step, with a checkpoint and the code 75.

use super::{ENDLESS, assert_same_results, on, process_of, sandbox, steps_in, traceable, wait_for_step};
use crate::common::{Run, STIRRED, Sandbox, signal, wait_for};
use std::fs::File;
use std::io::Write;
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::time::{Duration, Instant, SystemTime};

/// The step at which the job in `out` has stopped for `reason`.
#[track_caller]
fn stopped_by(sandbox: &Sandbox, reason: &str) -> u64 {
    let summary = sandbox.json("out/summary.json");
    assert_eq!([&summary["status"], &summary["stopped_by"]], ["stopped", reason]);
    let step = summary["steps"].as_u64().unwrap();
    assert_eq!(steps_in(sandbox, "out/checkpoints").last(), Some(&step));
    step
}

#[test]
fn a_signal_to_any_one_rank_stops_all_and_the_chain_has_the_bits_of_one_job() {
    let (sandbox, mut step) = (sandbox(), 0);
    for (ranks, target, number, name) in
        [(3, 2, libc::SIGTERM, "SIGTERM"), (2, 0, libc::SIGINT, "SIGINT"), (3, 1, libc::SIGUSR1, "SIGUSR1")]
    {
        let job = traceable(&sandbox, (ranks, 1), &format!("{ENDLESS} --resume")).start();
        wait_for_step(&sandbox, step + 4);
        signal(process_of(&sandbox, target), number);
        let outcome = job.finish().exited_with(75);
        step = stopped_by(&sandbox, name);
        assert!(outcome.stdout.contains(&format!("stopped by {name} at step {step},")), "{outcome}");
        assert!(!sandbox.path("out/STOP").exists());
    }
    let case = format!("stirred.toml --set time.steps={} --set output.snapshots={{}}", step + 5);
    on(&sandbox, (1, 1), &format!("{case} --output out --resume")).succeeds();
    on(&sandbox, (1, 1), &format!("{case} --output unbroken")).succeeds();
    assert_same_results(&sandbox, "out", "unbroken");
}

#[test]
fn a_signal_while_mpi_starts_is_a_stop() {
    let sandbox = sandbox();
    // MPI cannot start without rank 1.
    let script = r#"echo $$ > "process-$rank"; while [ "$rank" = 1 ] && [ ! -e go ]; do sleep 0.05; done; exec "$@""#;
    sandbox.write("process-0", "0");
    let job = sandbox.mpirun_through(2, script, ENDLESS).start();
    wait_for("rank 0 to hold its signals", || {
        let status = std::fs::read_to_string(format!("/proc/{}/status", sandbox.read("process-0").trim())).ok()?;
        let blocked = u64::from_str_radix(status.split("SigBlk:").nth(1)?.split_whitespace().next()?, 16).ok()?;
        (status.starts_with("Name:\tsolver") && blocked >> (libc::SIGUSR1 - 1) & 1 == 1).then_some(())
    });
    signal(process_of(&sandbox, 0), libc::SIGUSR1);
    sandbox.write("go", "");
    job.finish().exited_with(75);
    stopped_by(&sandbox, "SIGUSR1");
}

#[test]
fn a_signal_while_the_case_is_read_is_a_stop() {
    let sandbox = sandbox();
    sandbox.command("mkfifo").arg("slow.toml").succeeds();
    let job = traceable(&sandbox, (1, 1), &ENDLESS.replace("stirred", "slow")).start();
    let open = || File::options().write(true).custom_flags(libc::O_NONBLOCK).open(sandbox.path("slow.toml")).ok();
    let mut pipe = wait_for("the job to open its case", open);
    signal(process_of(&sandbox, 0), libc::SIGUSR1);
    pipe.write_all(STIRRED.as_bytes()).unwrap();
    drop(pipe);
    job.finish().exited_with(75);
    stopped_by(&sandbox, "SIGUSR1");
}

#[test]
fn an_interrupt_during_start_up_takes_an_overwrite_back_and_a_second_one_kills() {
    let (sandbox, mark) = (sandbox(), "out/.running.00000000.77.123.node9");
    sandbox.solver("stirred.toml --output out").succeeds();
    let before = sandbox.files("out");
    for insists in [false, true] {
        // The job waits to see whether this mark is live.
        sandbox.write(mark, "");
        sandbox.write("process-0", "0");
        let job = traceable(&sandbox, (1, 1), "stirred.toml --output out --overwrite").start();
        let listens = || {
            let tasks = std::fs::read_dir(format!("/proc/{}/task", sandbox.read("process-0").trim())).ok()?;
            tasks.flatten().find(|task| std::fs::read(task.path().join("comm")).is_ok_and(|name| name == b"signals\n"))
        };
        wait_for("the job to listen", listens);
        signal(process_of(&sandbox, 0), libc::SIGINT);
        std::thread::sleep(Duration::from_millis(1500));
        if insists {
            signal(process_of(&sandbox, 0), libc::SIGINT);
            let outcome = job.finish();
            assert!(outcome.code != Some(0) && !outcome.stderr.contains("stopped by"), "{outcome}");
        } else {
            std::fs::remove_file(sandbox.path(mark)).unwrap();
            job.finish().exited_with(1).logged(&["stopped by SIGINT while starting"]);
            assert!(sandbox.files("out") == before);
        }
    }
}

#[test]
fn the_stop_file_stops_every_job_until_it_is_removed() {
    let sandbox = sandbox();
    let job = on(&sandbox, (2, 1), &format!("{ENDLESS} --set output.checkpoints=false")).start();
    wait_for_step(&sandbox, 3);
    sandbox.write("out/STOP", "mine");
    job.finish().exited_with(75);
    let step = stopped_by(&sandbox, "STOP");
    on(&sandbox, (1, 1), &format!("{ENDLESS} --resume")).finish().exited_with(75);
    assert_eq!((stopped_by(&sandbox, "STOP"), sandbox.read("out/STOP")), (step, "mine".into()));
    std::fs::remove_file(sandbox.path("out/STOP")).unwrap();
    on(&sandbox, (1, 1), &format!("{ENDLESS} --resume --set time.steps={}", step + 1)).succeeds();
}

#[test]
fn a_job_ends_within_its_walltime_having_timed_a_checkpoint() {
    let (sandbox, start) = (sandbox(), Instant::now());
    on(&sandbox, (2, 1), &format!("{ENDLESS} --walltime 6s")).finish().exited_with(75).logged(&["set by --walltime"]);
    assert!(stopped_by(&sandbox, "walltime") > 0 && start.elapsed() > Duration::from_secs(2));
    let summary = sandbox.json("out/summary.json");
    assert!(summary["wall_seconds"].as_f64().unwrap() < 6.0, "{summary}");
    assert_eq!(steps_in(&sandbox, "out/checkpoints").len(), 2);
}

#[test]
fn a_job_that_makes_no_step_ends_the_chain_but_not_the_run() {
    let sandbox = sandbox();
    on(&sandbox, (2, 1), "busy.toml --output out --walltime 1ms").finish().exited_with(75);
    assert_eq!(stopped_by(&sandbox, "walltime"), 0);
    assert!(sandbox.read("out/STOP").contains("stopped by walltime before it made a step"));
    on(&sandbox, (1, 1), "busy.toml --output out --resume").succeeds().logged(&["resuming at step 0"]);
    on(&sandbox, (1, 1), "busy.toml --output unbroken").succeeds();
    assert_same_results(&sandbox, "out", "unbroken");
}

#[test]
fn slurm_gives_the_limit_through_a_variable_or_through_squeue() {
    let sandbox = sandbox();
    sandbox.write("bin/squeue", "#!/bin/sh\n[ \"$*\" = '--noheader --format=%L --jobs=42' ] && echo \"$LEFT\"\n");
    std::fs::set_permissions(sandbox.path("bin/squeue"), PermissionsExt::from_mode(0o755)).unwrap();
    let job = |arguments: &str, left: &str| {
        let mut job = on(&sandbox, (1, 1), &format!("{arguments} --overwrite"));
        job.env("PATH", sandbox.path("bin")).env("SLURM_JOB_ID", "42").env("LEFT", left);
        job
    };
    let soon = (SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs() + 2).to_string();
    job(ENDLESS, "UNLIMITED").env("SLURM_JOB_END_TIME", &soon).finish().exited_with(75).logged(&["set by SLURM"]);
    job(ENDLESS, "0:01").finish().exited_with(75);
    stopped_by(&sandbox, "walltime");
    job("stirred.toml", "1-02:03:59").succeeds().logged(&["time limit: 1day 2h 3m"]);
    job("stirred.toml --walltime 1:00:00", "0:00").env("SLURM_JOB_END_TIME", &soon).succeeds();
    assert!(!job("stirred.toml", "UNLIMITED").succeeds().stderr.contains("--walltime"));
    job("stirred.toml", "INVALID").succeeds().logged(&["give --walltime"]);
    job("stirred.toml --walltime 12:00", "").fails(2, &["--walltime", "11:50:00"]);
}

#[test]
fn the_wall_clock_calls_for_checkpoints() {
    let sandbox = sandbox();
    let job = on(&sandbox, (2, 1), &format!("{ENDLESS} --set output.checkpoints={{wall='200ms',keep=9}}")).start();
    let named = || crate::common::files_under(&sandbox.path("out/checkpoints"));
    wait_for("checkpoints", || named().iter().filter(|path| path.extension().unwrap() == "ckpt").nth(2).map(drop));
    sandbox.write("out/STOP", "");
    job.finish().exited_with(75);
    let seconds = sandbox.json("out/summary.json")["wall_seconds"].as_f64().unwrap();
    assert!(named().len() as f64 <= 1.0 + seconds / 0.2);
}
