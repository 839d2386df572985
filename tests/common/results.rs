//! The one comparison of two runs' results, and the error norm of the tests.

use super::Sandbox;
use std::collections::BTreeMap;
use std::fmt::Display;

/// The content of files, by their paths within an output folder.
pub type Results = BTreeMap<String, Vec<u8>>;

/// These say how a run was made, and differ between runs that have the same results.
const BOOKKEEPING: [&str; 5] = ["summary.json", "case.", "checkpoints/", "previous-", ".record"];

impl Sandbox {
    /// The tables and arrays of a run on a grid. There must be arrays, or comparing them would prove nothing.
    #[track_caller]
    pub fn results(&self, folder: &str) -> Results {
        let mut files = self.files(folder);
        files.retain(|name, _| !BOOKKEEPING.iter().any(|start| name.starts_with(start)));
        let has_arrays = files.keys().any(|name| name.ends_with(".h5") || name.ends_with(".dat"));
        assert!(has_arrays, "{folder} holds no arrays: {:?}", files.keys());
        files
    }
}

/// Expects the same files with the same bytes. `run` says which run has given those that were `found`.
#[track_caller]
pub fn assert_same_files(found: &Results, expected: &Results, run: impl Display) {
    assert!(!expected.is_empty(), "there is nothing to compare with {run}");
    assert!(found.keys().eq(expected.keys()), "{:?} for {:?} from {run}", found.keys(), expected.keys());
    for (name, bytes) in found {
        assert!(*bytes == expected[name], "{name} differs after {run}");
    }
}

/// The largest magnitude among some errors, or NaN if any is NaN, which `f64::max` would drop.
#[track_caller]
pub fn max_norm(errors: impl IntoIterator<Item = f64>) -> f64 {
    errors.into_iter().map(f64::abs).max_by(f64::total_cmp).expect("there are errors to compare")
}
