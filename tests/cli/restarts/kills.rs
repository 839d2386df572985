//! SIGKILL at seeded moments, each followed by `--resume` on another layout.
//!
//! `SLABWISE_TEST_KILLS` sets their number.

use super::{assert_same_results, latest_row, on, process_of, sandbox, traceable};
use crate::common::kills::{Random, number_of_kills};
use crate::common::{Run, Sandbox, signal, wait_for};
use std::fs;
use std::time::{Duration, Instant};

/// The ranks along each axis, and the blocks of each.
const LAYOUTS: [([usize; 3], usize); 7] =
    [([1, 1, 1], 1), ([1, 1, 1], 3), ([1, 1, 2], 1), ([2, 1, 1], 2), ([1, 1, 3], 1), ([2, 2, 1], 1), ([1, 2, 2], 1)];
const KILLS_PER_RUN: u64 = 10;
const STEPS_PER_KILL: u64 = 12;

fn has_draft(sandbox: &Sandbox, folder: &str) -> bool {
    let mut files = fs::read_dir(sandbox.path("out").join(folder)).into_iter().flatten().flatten();
    files.any(|file| file.path().extension().is_some_and(|extension| extension == "partial"))
}

#[test]
fn a_run_that_is_killed_again_and_again_ends_with_the_files_of_an_unbroken_one() {
    let kills = number_of_kills(KILLS_PER_RUN);
    let sandbox = sandbox();
    let case = format!(
        "busy.toml --set grid.points=[24,20,37] --set output.checkpoints={{steps=4,keep=2}} --set time.steps={}",
        (KILLS_PER_RUN + 8) * STEPS_PER_KILL
    );
    on(&sandbox, (1, 1), &format!("{case} --output unbroken")).succeeds();
    let resumed = format!("{case} --output out --resume");
    let (mut random, mut layout) = (Random(3), 0);
    let (mut done, mut in_writes, mut slowest) = (0, 0, Duration::ZERO);
    while done < kills {
        for turn in 0..KILLS_PER_RUN.min(kills - done) {
            layout = (layout + 1 + random.below(LAYOUTS.len() as u64 - 1) as usize) % LAYOUTS.len();
            let (cuts, blocks) = LAYOUTS[layout];
            let (ranks, arguments) =
                (cuts.iter().product(), format!("{resumed} --set grid.ranks={}", format!("{cuts:?}").replace(' ', "")));
            let victim = random.below(ranks as u64) as usize;
            let (step, delay) = (turn * STEPS_PER_KILL + random.below(STEPS_PER_KILL), random.below(3000));
            let moment = random.below(5);
            let marks =
                || fs::read_dir(sandbox.path("out")).into_iter().flatten().flatten().map(|file| file.file_name());
            let dead_marks: Vec<_> = marks().collect();
            let mut job = traceable(&sandbox, (ranks, blocks), &arguments).env("SLABWISE_CHUNK_BYTES", "20000").start();
            let is_new = |name: std::ffi::OsString| {
                name.to_string_lossy().starts_with(".running") && !dead_marks.contains(&name)
            };
            wait_for("the job to take the folder", || (marks().any(is_new) || job.has_ended()).then_some(()));
            let has_come = || match moment {
                // While it cuts the output back.
                0 => true,
                1 => latest_row(&sandbox) >= Some(step),
                2 => latest_row(&sandbox) >= Some(step) && has_draft(&sandbox, "snapshots"),
                _ => latest_row(&sandbox) >= Some(step) && has_draft(&sandbox, "checkpoints"),
            };
            wait_for("the moment", || (has_come() || job.has_ended()).then_some(()));
            std::thread::sleep(Duration::from_micros(delay));
            if job.has_ended() {
                job.finish().exited_with(0);
                break;
            }
            let start = Instant::now();
            signal(process_of(&sandbox, victim), libc::SIGKILL);
            let outcome = job.finish();
            slowest = slowest.max(start.elapsed());
            assert!(slowest < Duration::from_secs(10), "the death of rank {victim} took {slowest:?}: {outcome}");
            assert!(!outcome.stderr.contains("skipping"), "a kill has damaged a checkpoint: {outcome}");
            done += u64::from(outcome.code != Some(0));
            in_writes += u64::from(["snapshots", "checkpoints"].iter().any(|folder| has_draft(&sandbox, folder)));
        }
        on(&sandbox, (1, 2), &resumed).succeeds();
        assert_same_results(&sandbox, "out", "unbroken");
        let last = |folder| sandbox.files(folder).pop_last();
        assert!(last("out/checkpoints") == last("unbroken/checkpoints"));
        fs::remove_dir_all(sandbox.path("out")).unwrap();
    }
    println!("{done} kills, {in_writes} of them during a write; the slowest job took {slowest:?} to end");
    assert!(in_writes > 0);
}
