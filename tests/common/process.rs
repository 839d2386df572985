//! Child processes that cannot outlive their test.

use std::fs::{self, File};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};
use tempfile::NamedTempFile;

const TIMEOUT: Duration = Duration::from_secs(180);

/// Polls until `probe` has something, for at most `limit`.
fn poll<T>(limit: Duration, mut probe: impl FnMut() -> Option<T>) -> Option<T> {
    let start = Instant::now();
    loop {
        match probe() {
            None if start.elapsed() < limit => std::thread::sleep(Duration::from_millis(5)),
            found => return found,
        }
    }
}

#[track_caller]
pub fn wait_for<T>(what: &str, probe: impl FnMut() -> Option<T>) -> T {
    poll(TIMEOUT, probe).unwrap_or_else(|| panic!("timed out waiting for {what}"))
}

pub fn signal(process: u32, signal: i32) {
    // SAFETY: the call takes two numbers.
    unsafe { libc::kill(process as i32, signal) };
}

pub trait Run {
    fn start(&mut self) -> Running;

    #[track_caller]
    fn finish(&mut self) -> Outcome {
        self.start().finish()
    }

    #[track_caller]
    fn succeeds(&mut self) -> Outcome {
        self.finish().exited_with(0)
    }

    /// Expects the exit `code` and a single error, which holds all the `phrases`.
    #[track_caller]
    fn fails(&mut self, code: i32, phrases: &[&str]) -> Outcome {
        let outcome = self.finish().exited_with(code);
        let errors: Vec<_> = outcome.stderr.split("error: ").skip(1).collect();
        assert!(errors.len() == 1 && phrases.iter().all(|phrase| errors[0].contains(phrase)), "{phrases:?}\n{outcome}");
        outcome
    }
}

impl Run for Command {
    fn start(&mut self) -> Running {
        let logs = [(); 2].map(|()| NamedTempFile::new().unwrap());
        let [stdout, stderr] = logs.each_ref().map(|log| File::create(log).unwrap());
        let child = self.stdin(Stdio::null()).stdout(stdout).stderr(stderr).spawn();
        let command = format!("{:?} {:?}", self.get_program(), self.get_args().collect::<Vec<_>>());
        Running { child: child.unwrap_or_else(|cause| panic!("{command}: {cause}")), command, logs }
    }
}

pub struct Running {
    child: Child,
    command: String,
    logs: [NamedTempFile; 2],
}

impl Running {
    pub fn id(&self) -> u32 {
        self.child.id()
    }

    pub fn has_ended(&mut self) -> bool {
        self.child.try_wait().unwrap().is_some()
    }

    #[track_caller]
    pub fn finish(mut self) -> Outcome {
        let status = poll(TIMEOUT, || self.child.try_wait().unwrap());
        let [stdout, stderr] = self.logs.each_ref().map(|log| String::from_utf8_lossy(&fs::read(log).unwrap()).into());
        let code = status.and_then(|status| status.code());
        let outcome = Outcome { command: self.command.clone(), code, stdout, stderr };
        assert!(status.is_some(), "timed out: {outcome}");
        outcome
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        if !self.has_ended() {
            // A launcher that is asked to end takes its ranks along.
            signal(self.child.id(), libc::SIGTERM);
            poll(Duration::from_secs(10), || self.has_ended().then_some(()));
            let _ = self.child.kill().and_then(|()| self.child.wait());
        }
    }
}

pub struct Outcome {
    command: String,
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Outcome {
    #[track_caller]
    pub fn exited_with(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "{self}");
        self
    }

    /// Expects each of the `phrases` exactly once on standard error.
    #[track_caller]
    pub fn logged(self, phrases: &[&str]) -> Self {
        for phrase in phrases {
            assert_eq!(self.stderr.matches(phrase).count(), 1, "`{phrase}` in {self}");
        }
        self
    }
}

impl std::fmt::Display for Outcome {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(out, "{}\nexit code {:?}\n{}\n{}", self.command, self.code, self.stdout, self.stderr)
    }
}
