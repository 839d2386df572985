//! Scaling studies: one case timed on several numbers of ranks.
//!
//! A study lives in its folder, so whatever has been timed stays timed. Each count of ranks is one
//! launch of [`trial`], here or in a SLURM job.

mod launcher;
mod script;
mod slurm;
mod study;
pub mod table;
pub mod trial;

pub use launcher::Launcher;
pub use script::Template;
pub use study::{ScalingMode, Study, StudySettings};

use crate::api::front_ends::CaseInput;
use crate::device::host;
use crate::error::{Context, Error, Result};
use crate::job::log::counted;
use std::fs::{self, File};
use std::path::Path;
use std::process::Stdio;
use tracing::info;

/// How the trials are started.
pub enum LaunchMode {
    Here,
    Slurm { template: Template, waits: bool },
}

/// A study with the counts of ranks that are asked for now.
pub struct StudyRun {
    pub study: Study,
    /// Each count of ranks, with the text of its case.
    cases: Vec<(usize, String)>,
    launcher: Launcher,
    venue: LaunchMode,
}

impl StudyRun {
    /// Checks all that can be checked without a launch. Writes nothing.
    pub fn new(
        study: Study,
        case: &dyn CaseInput,
        counts: &[usize],
        launcher: Launcher,
        venue: LaunchMode,
    ) -> Result<Self> {
        let with_case = |&ranks: &usize| {
            let text = case.trial_case(ranks, study.settings.mode == ScalingMode::Weak);
            Ok((ranks, text.map_err(|error| error.at(counted(ranks, "rank")))?.unwrap_or_else(|| study.case.clone())))
        };
        let cases = counts.iter().map(with_case).collect::<Result<_>>()?;
        Ok(Self { study, cases, launcher, venue })
    }

    fn pending(&self) -> Vec<usize> {
        self.cases.iter().map(|(ranks, _)| *ranks).filter(|&ranks| !self.study.is_done(ranks)).collect()
    }

    /// The commands or job scripts that [`Self::run`] would start.
    pub fn dry_run(&self) -> Result<String> {
        let describe = |&(ranks, _): &(usize, String)| {
            let heading = format!("# {}", counted(ranks, "rank"));
            Ok(match &self.venue {
                _ if self.study.is_done(ranks) => format!("{heading}: done"),
                LaunchMode::Here => {
                    format!("{heading}\n{}", script::quoted(&self.launcher.command(&self.study, ranks)?)?)
                }
                LaunchMode::Slurm { template, .. } => {
                    format!("{heading}\n{}", template.script(&self.study, ranks, &self.launcher)?)
                }
            })
        };
        Ok(self.cases.iter().map(describe).collect::<Result<Vec<_>>>()?.join("\n"))
    }

    /// Takes the trials that are missing. Returns whether the study is complete.
    pub fn run(&self) -> Result<bool> {
        let _lock = self.study.save(&self.cases)?;
        let pending = self.pending();
        match &self.venue {
            LaunchMode::Here => pending.iter().try_for_each(|&ranks| self.launch(ranks))?,
            LaunchMode::Slurm { template, waits } => {
                let jobs = slurm::submit(&self.study, &pending, template, &self.launcher)?;
                if !waits && !jobs.is_empty() {
                    return Ok(false);
                }
                slurm::wait(jobs)?;
            }
        }
        self.pending().first().map_or(Ok(true), |&ranks| Err(self.failure(ranks, None)))
    }

    fn launch(&self, ranks: usize) -> Result<()> {
        info!("timing {}", counted(ranks, "rank"));
        let path = self.study.log(ranks);
        let cannot_write = format!("cannot write {}", path.display());
        let log = File::create(&path).or_system(&cannot_write)?;
        let words = self.launcher.command(&self.study, ranks)?;
        let mut command = launcher::process(&words);
        host::end_with_this_thread(&mut command);
        command.stdin(Stdio::null()).stdout(log.try_clone().or_system(&cannot_write)?).stderr(log);
        let status = command.status().or_input(format_args!("cannot start `{}`; see --launcher", words[0]))?;
        if self.study.is_done(ranks) { Ok(()) } else { Err(self.failure(ranks, status.code())) }
    }

    fn failure(&self, ranks: usize, exit_code: Option<i32>) -> Error {
        let log = self.study.log(ranks);
        let (count, cause, log) = (counted(ranks, "rank"), failure_in_log(&log), log.display());
        let next = "The same command goes on from here.";
        let message = format!("the trial on {count} did not finish: {cause}\nIts log is {log}. {next}");
        match exit_code {
            Some(2) => Error::input(message),
            Some(3) => Error::solution(message),
            _ => Error::system(message),
        }
    }
}

/// The solver's own error in a log, or else its last lines.
fn failure_in_log(log: &Path) -> String {
    const LINES: usize = 12;
    let text = String::from_utf8_lossy(&fs::read(log).unwrap_or_default()).into_owned();
    let lines: Vec<_> = text.lines().filter(|line| line.contains(char::is_alphanumeric)).collect();
    match lines.iter().find_map(|line| line.strip_prefix("error: ")) {
        Some(error) => error.into(),
        None if lines.is_empty() => "it printed nothing".into(),
        None => lines[lines.len().saturating_sub(LINES)..].iter().map(|line| format!("\n    {line}")).collect(),
    }
}
