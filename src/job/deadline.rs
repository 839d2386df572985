//! When a job must have ended, and how long before that it has to stop stepping.

use crate::input::duration::clock_duration;
use std::env;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant, SystemTime};

/// The assumed write rate of checkpoints until one has been timed, in bytes per second and host.
const ASSUMED_RATE: f64 = 100e6;

pub struct Deadline {
    end: Instant,
    /// The time that is kept free for the summary and the end of MPI.
    reserve: Duration,
    assumed_checkpoint: Duration,
    /// If no checkpoint has been timed by then, one is written just to time it.
    measure_from: Option<Instant>,
    /// When [`Self::is_near`] was last called, and the longest time between two calls.
    last_poll: Instant,
    longest_gap: Duration,
}

impl Deadline {
    /// The deadline of a job whose steps start `now`, and whose checkpoints have this size.
    pub fn new(now: Instant, end: Instant, bytes_per_host: f64) -> Self {
        let budget = end.saturating_duration_since(now);
        let reserve = (budget / 100).clamp(Duration::from_millis(250), Duration::from_secs(60));
        let assumed_checkpoint = Duration::from_secs_f64(bytes_per_host / ASSUMED_RATE).min(budget / 5);
        let measure_from = Some(now + budget / 4);
        Self { end, reserve, assumed_checkpoint, measure_from, last_poll: now, longest_gap: Duration::ZERO }
    }

    /// Whether another batch of steps might leave too little time. After the batch there must be room for the
    /// `output` of its last step, for a file that is still being written, and for a checkpoint of twice its usual time.
    pub fn is_near(&mut self, now: Instant, output: Duration, checkpoint_time: Option<Duration>) -> bool {
        self.longest_gap = self.longest_gap.max(now - std::mem::replace(&mut self.last_poll, now));
        let checkpoint = checkpoint_time.unwrap_or(self.assumed_checkpoint);
        now + self.longest_gap + output + 3 * checkpoint + self.reserve >= self.end
    }

    /// Asks once for a checkpoint, if a quarter of the time has passed and none has been timed.
    pub fn wants_measurement(&mut self, now: Instant, checkpoint_time: Option<Duration>) -> bool {
        self.measure_from.take_if(|from| *from <= now).is_some() && checkpoint_time.is_none()
    }
}

/// The time left to this job, if it runs under SLURM with a time limit.
pub fn left_under_slurm() -> Option<Duration> {
    // SLURM sets this from version 23.02 on.
    let end = env::var("SLURM_JOB_END_TIME").ok().and_then(|seconds| seconds.parse::<u64>().ok());
    if let Some(end) = end.filter(|&end| end > 0) {
        return Some(Duration::from_secs(end.min(1 << 40)).saturating_sub(SystemTime::UNIX_EPOCH.elapsed().ok()?));
    }
    let job = env::var("SLURM_JOB_ID").ok()?;
    let mut squeue = Command::new("squeue");
    let answer = squeue.args(["--noheader", "--format=%L", &format!("--jobs={job}")]).stdin(Stdio::null()).output();
    let answer = answer.map(|output| String::from_utf8_lossy(&output.stdout).into_owned()).unwrap_or_default();
    // The first task of a job array has the id of the whole array, for which squeue prints a line per task.
    let lines = || answer.lines().map(str::trim);
    let left = lines().filter_map(|line| clock_duration(line).or_else(|| clock_duration(&format!("0:{line}")))).min();
    if left.is_none() && !lines().any(|line| line == "UNLIMITED") {
        tracing::warn!("squeue does not say when job {job} ends; give --walltime so that it stops in time");
    }
    left
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The seconds left when a 12-hour job that polls every `gap` seconds stops.
    fn left(gap: usize, bytes: f64, checkpoint_time: Option<u64>) -> u64 {
        let start = Instant::now();
        let at = |second: u64| start + Duration::from_secs(second);
        let mut deadline = Deadline::new(start, at(43_200), bytes);
        let measured = checkpoint_time.map(Duration::from_secs);
        43_200 - (0..).step_by(gap).find(|&second| deadline.is_near(at(second), Duration::ZERO, measured)).unwrap()
    }

    #[test]
    fn the_margin_follows_the_measured_checkpoint_and_the_length_of_a_step() {
        assert_eq!(left(1, 1e10, None), 1 + 3 * 100 + 60);
        assert_eq!(left(1, 1e10, Some(5)), 1 + 3 * 5 + 60);
        assert_eq!(left(1, 1e10, Some(900)), 1 + 3 * 900 + 60);
        assert_eq!(left(600, 1e10, Some(5)), 600);
    }

    #[test]
    fn a_checkpoint_is_timed_before_even_the_largest_guess_stops_the_job() {
        let start = Instant::now();
        let at = |second: u64| start + Duration::from_secs(second);
        let mut deadline = Deadline::new(start, at(1000), 1e15);
        let is_measured = |second| {
            let is_running = !deadline.is_near(at(second), Duration::ZERO, None);
            is_running.then(|| deadline.wants_measurement(at(second), None).then_some(second))
        };
        assert_eq!(Vec::from_iter((0..1000).map_while(is_measured).flatten()), [250]);
    }
}
