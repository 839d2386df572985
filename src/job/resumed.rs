//! What a resumed job says of its checkpoint, in the log and in the summary.

use crate::error::Error;
use crate::output::checkpoint::Change;
use serde::Serialize;
use std::fmt::Display;
use std::path::PathBuf;

#[derive(Clone, Serialize)]
pub struct Resumed {
    pub step: u64,
    pub checkpoint: PathBuf,
    /// Newer ones, each with its damage.
    pub skipped: Vec<String>,
}

impl Resumed {
    /// With the `changes` that this job makes to the case.
    pub fn log(&self, time: f64, changes: &[Change]) {
        self.skipped.iter().for_each(|damage| tracing::warn!("skipping {damage}"));
        tracing::info!("resuming at step {}, time {time}, from {}", self.step, self.checkpoint.display());
        changes.iter().for_each(|change| tracing::info!("{change}"));
    }

    /// The refusal of a `change` to a run that has no step left.
    pub fn too_late_for(&self, change: impl Display) -> Error {
        Error::input(format!(
            "cannot resume from {}: {change}, but the run has ended at step {} and no step is left to apply that to; \
             make the run longer, or start another with --output or --overwrite",
            self.checkpoint.display(),
            self.step
        ))
    }
}
