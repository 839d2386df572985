//! What a resumed job says of its checkpoint, in the log and in the summary.

use crate::output::checkpoint::Change;
use serde::Serialize;
use serde_json::Value;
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
        let shown = |value: &Option<Value>| value.as_ref().map_or("nothing".into(), Value::to_string);
        for Change { key, from, to, .. } in changes {
            tracing::info!("{key} changes from {:.100} to {:.100}", shown(from), shown(to));
        }
    }
}
