//! Kills a job of particles again and again, and compares its files with those of an unbroken run.
//!
//! `SLABWISE_TEST_KILLS` sets the number of kills.

use super::{Results, Run, Sandbox, max_norm, signal};
use std::process::Command;
use std::time::{Duration, Instant};

/// Knuth's linear congruential generator.
pub struct Random(pub u64);

impl Random {
    pub fn below(&mut self, limit: u64) -> u64 {
        self.0 = self.0.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (self.0 >> 33) % limit
    }
}

pub fn number_of_kills(usual: u64) -> u64 {
    std::env::var("SLABWISE_TEST_KILLS").map_or(usual, |count| count.parse().unwrap())
}

impl Sandbox {
    /// Makes `job` die within the call that is this `number` among those that change a file.
    pub fn kill_at_call<'a>(&self, job: &'a mut Command, number: u64) -> &'a mut Command {
        let library = self.scratch.path().join("kill_at_call.so");
        if !library.exists() {
            let source = library.with_extension("c");
            std::fs::write(&source, include_str!("kill_at_call.c")).unwrap();
            self.command("cc").args(["-shared", "-fPIC", "-o"]).args([&library, &source]).succeeds();
        }
        job.env("LD_PRELOAD", library).env("KILL_AT_CALL", number.to_string())
    }

    /// All files in the working directory but those that say how a run was made.
    pub fn outputs(&self) -> Results {
        let is_bookkeeping = |part: &str| {
            ["summary.json", "case.toml", "checkpoints", ".record"].contains(&part) || part.starts_with("previous-")
        };
        let mut files = self.files("");
        files.retain(|name, _| !name.split('/').any(is_bookkeeping));
        files
    }
}

/// Runs `job`, which has `--resume`, in sandboxes that `prepare` makes. It makes about so many `calls` that change files.
/// Three kills in four fall within such a call, and the others at some time.
pub fn check_kills(prepare: impl Fn() -> Sandbox, job: impl Fn(&Sandbox) -> Command, calls: u64) {
    let (unbroken, start) = (prepare(), Instant::now());
    job(&unbroken).succeeds();
    let (expected, duration) = (unbroken.outputs(), start.elapsed());
    let (mut random, mut kills, mut runs, wanted) = (Random(calls), 0, 0, number_of_kills(8));
    while kills < wanted {
        let (sandbox, mut story) = (prepare(), Vec::new());
        for _ in 0..1 + random.below(4) {
            let outcome = if random.below(4) == 0 {
                let (running, delay) = (job(&sandbox).start(), duration * (500 + random.below(500) as u32) / 1000);
                std::thread::sleep(delay.min(Duration::from_secs(10)));
                signal(running.id(), libc::SIGKILL);
                story.push(format!("after {delay:?}"));
                running.finish()
            } else {
                // The first calls of a resumed job are those that take its files back.
                let limit = if story.is_empty() || random.below(2) == 0 { calls } else { 60 };
                let call = 1 + random.below(limit);
                story.push(format!("at call {call}"));
                sandbox.kill_at_call(&mut job(&sandbox), call).finish()
            };
            if outcome.code.is_some() {
                outcome.exited_with(0);
                break;
            }
            kills += 1;
        }
        let last = job(&sandbox).succeeds();
        assert_same_to_rounding(&sandbox.outputs(), &expected, &format!("kills {story:?}, and then {last}"));
        runs += 1;
    }
    println!("{kills} kills in {runs} runs, each of which has ended with {} files as they should be", expected.len());
}

/// Expects the same files with the same words. Numbers may differ by what rounding does to a short trajectory.
#[track_caller]
pub fn assert_same_to_rounding(found: &Results, expected: &Results, story: &str) {
    assert!(found.keys().eq(expected.keys()), "{:?} for {:?} after {story}", found.keys(), expected.keys());
    for (name, bytes) in found {
        let [found, expected] = [bytes, &expected[name]].map(|bytes| words(name, bytes));
        assert_eq!(found.len(), expected.len(), "the words of {name} after {story}");
        let error = |(found, expected): (&String, &String)| match (found.parse::<f64>(), expected.parse::<f64>()) {
            _ if found == expected => 0.0,
            (Ok(found), Ok(expected)) => (found - expected) / expected.abs().max(1.0),
            _ => panic!("{name} has `{found}` for `{expected}` after {story}"),
        };
        // Most formats have six digits.
        let largest = max_norm(found.iter().zip(&expected).map(error).chain([0.0]));
        assert!(largest < 2e-5, "{name} is off by {largest} after {story}");
    }
}

/// Those of a DCD file are the integers of its header, and then floats. A log's lines on the speed are left out.
fn words(name: &str, bytes: &[u8]) -> Vec<String> {
    if name.ends_with(".dcd") {
        const HEADER_BYTES: usize = 276;
        let (header, frames) = bytes.split_at(HEADER_BYTES);
        // The low half of a double of the cell is noise as a float, but it is the same without a barostat.
        let floats = frames.as_chunks().0.iter().map(|&word| f32::from_le_bytes(word).to_string());
        return floats.chain([format!("{header:?}")]).collect();
    }
    let text = String::from_utf8_lossy(bytes);
    let is_of_speed =
        |line: &str| ["Loop time", "Performance", "Neighbor list builds"].iter().any(|own| line.starts_with(own));
    let lines = text.lines().filter(|line| !is_of_speed(line) && !line.is_empty());
    lines
        .flat_map(|line| line.split([' ', ',']).filter(|word| !word.is_empty()).chain(["\n"]))
        .map(String::from)
        .collect()
}
