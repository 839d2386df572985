//! How a case differs from the one that wrote a checkpoint, and which differences a resumed run can take.

use super::{GridCase, resolve};
use crate::comm::Communicator;
use crate::error::{Error, Result};
use crate::input::reader::{EarlierRun, StoredSettings};
use crate::output::checkpoint::{Change, CheckpointHeader};
use crate::output::checksum_of_input;
use crate::physics::{Feature, PhysicsEntry};
use serde_json::Value;
use std::path::{Path, PathBuf};

/// The ending of the key that holds the checksum of a file. It replaces the ending `.file`.
const CHECKSUM: &str = ".checksum";

impl GridCase {
    /// Each value of the resolved case, by its dotted key.
    pub fn settings(&self) -> StoredSettings {
        flattened(&resolve::resolved(self))
    }

    /// The [settings](Self::settings), with the checksum of each file that the case names. A file that is gone keeps
    /// its checksum from the `earlier` settings of the run. Every rank calls this.
    pub fn settings_with_inputs(&self, comm: &Communicator, earlier: &StoredSettings) -> Result<StoredSettings> {
        let mut resumed = self.clone();
        resumed.recall_initial_from(earlier);
        let mut settings = resumed.settings();
        for (key, value) in settings.clone() {
            let (files, mut checksums) = (files_in(&key, &value), Vec::new());
            for path in &files {
                let path = comm.on_root(|| Ok(same_state_in(path, earlier)))?;
                let is_folder = comm.on_root(|| Ok(path.is_dir()))?;
                checksums.push(if is_folder { Some("another run".into()) } else { checksum_of_input(comm, &path)? });
            }
            let key = format!("{}{CHECKSUM}", key.strip_suffix(".file").unwrap_or(&key));
            let found = checksums.into_iter().collect::<Option<Vec<_>>>().map(|all| all.join(", ").into());
            if let Some(value) = found.or_else(|| earlier.get(&key).cloned()).filter(|_| !files.is_empty()) {
                settings.insert(key, value);
            }
        }
        Ok(settings)
    }

    /// Pins `initial.from` to the file that the run began from, which the `earlier` settings name.
    pub fn recall_initial_from(&mut self, earlier: &StoredSettings) {
        if let Some(file) = earlier.get("initial.from").and_then(Value::as_str) {
            self.pin_initial_from(file.as_ref());
        }
    }

    /// The case with which a run continues from the `earlier` settings and the step `dt`. It differs from this one only
    /// if its physics takes the defaults that the run began with.
    pub fn with_stored_defaults(&self, earlier: &StoredSettings, dt: f64) -> Result<Self> {
        if !PhysicsEntry::find(self.physics.name()).is_some_and(|entry| entry.has(Feature::StoredDefaults)) {
            return Ok(self.clone());
        }
        let case = resolve::resumed_case(self.document.clone(), Some(EarlierRun { settings: earlier, dt }))?;
        Ok(Self { initial_from: self.initial_from.clone(), ..case })
    }

    /// The changes from the settings `then` to those `now`. A new key counts only if the user has given it: otherwise
    /// it is a default that a later version has added, or a checksum that an earlier version lacked.
    pub fn changes_between(&self, then: &StoredSettings, now: &StoredSettings, step: u64) -> Vec<Change> {
        let given = flattened(&self.document.table);
        let is_within = |key: &str, table: &str| {
            key.strip_prefix(table).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
        };
        let is_given = |key: &str| given.keys().any(|name| is_within(key, name) && (name == key || name.contains('.')));
        let mut changes = Change::between(then, now, step);
        changes.retain(|change| change.from.is_some() || (is_given(&change.key) && !change.key.ends_with(CHECKSUM)));
        // The files of a list of tables may move too. Their checksums are a key of their own.
        changes.retain(|change| change.from.as_ref().map(without_paths) != change.to.as_ref().map(without_paths));
        changes
    }

    /// The current settings, and what has changed since the checkpoint `old`. Fails if the run cannot continue from
    /// that checkpoint. Every rank calls this.
    pub fn changes_since(&self, comm: &Communicator, old: &CheckpointHeader) -> Result<(StoredSettings, Vec<Change>)> {
        let clock = old.position.clock;
        let settings = self.with_stored_defaults(&old.case, clock.dt)?.settings_with_inputs(comm, &old.case)?;
        let changes = self.changes_between(&old.case, &settings, clock.step);
        let refusal = |Change { key, from, to, .. }: &Change| {
            let is_refused = self.refuses_change(key, from.is_none() || to.is_none(), clock.time);
            let shown = |value: &Option<Value>, absent: &str| value.as_ref().map_or(absent.into(), Value::to_string);
            let (from, to, place) = (shown(from, "none"), shown(to, "not given"), self.document.place(key));
            is_refused.then(|| format!("{place}: {key} is {to}, but the checkpoint has {from}"))
        };
        let mut refusals: Vec<_> = changes.iter().filter_map(refusal).collect();
        if refusals.is_empty() && (old.geometry(), old.mesh) != self.grid() {
            refusals.push(format!("{}: the points lie elsewhere than in the checkpoint", self.document.place("grid")));
        }
        let stored: Vec<_> = old.fields.iter().map(String::as_str).collect();
        if refusals.is_empty() && !self.physics.can_resume_from(&stored) {
            let mut keys: Vec<_> = changes.iter().map(|change| change.key.as_str()).collect();
            keys.retain(|key| self.physics.depends_on(key));
            let (stored, points, keys) = (stored.join(" "), old.points, keys.join(", "));
            refusals.push(format!(
                "the checkpoint has the fields {stored} on {points:?} points, which the change of [{keys}] does not keep"
            ));
        }
        if refusals.is_empty() {
            return Ok((settings, changes));
        }
        Err(Error::input(format!(
            "{}\na resumed run can change [time], [output] and coefficients; for anything else, start a new run \
             with initial.from in another --output",
            refusals.join("\n")
        )))
    }

    /// How many fields a resumed run loads from the checkpoint `earlier`, after these `changes`.
    pub fn fields_to_resume(&self, earlier: &CheckpointHeader, changes: &[Change]) -> usize {
        let changes: Vec<_> = changes.iter().map(|change| (&*change.key, change.to_string())).collect();
        self.physics.fields_to_resume(earlier.fields.len(), earlier.position.clock.time, &changes)
    }

    /// Whether a run that is resumed at `time` refuses a change of this dotted `key` of the resolved case.
    fn refuses_change(&self, key: &str, is_added_or_removed: bool, time: f64) -> bool {
        let (table, rest) = key.split_once('.').unwrap_or((key, ""));
        match table {
            _ if table == self.physics.name() => self.physics.refuses_change(rest, is_added_or_removed, time),
            // Most keys may be added or removed, but not the initial values.
            _ if is_added_or_removed => key.starts_with("initial."),
            "time" | "output" | "constants" => false,
            // Files may move. Their checksums must stay.
            "initial" => rest != "from" && !rest.ends_with(".file"),
            // The header has a checksum of the coordinates themselves.
            "grid" => !["file", "checksum"].iter().any(|end| rest.ends_with(end)),
            _ => true,
        }
    }
}

/// The files that the `value` of a resolved case's `key` names, itself or within a list of tables.
fn files_in(key: &str, value: &Value) -> Vec<PathBuf> {
    match value {
        Value::String(path) if key.rsplit('.').next() == Some("file") || key == "initial.from" => vec![path.into()],
        Value::Array(items) => items.iter().flat_map(|item| files_in("", item)).collect(),
        Value::Object(table) => table.iter().flat_map(|(name, item)| files_in(name, item)).collect(),
        _ => Vec::new(),
    }
}

fn without_paths(value: &Value) -> Value {
    let entry = |(key, item): (&String, &Value)| (key.clone(), without_paths(item));
    match value {
        Value::Array(items) => items.iter().map(without_paths).collect(),
        Value::Object(table) => table.iter().filter(|(key, _)| *key != "file").map(entry).collect(),
        other => other.clone(),
    }
}

/// If `from` is a folder, the file in it that the run with the `earlier` settings started from, even if the folder has
/// moved. Otherwise `from` itself.
fn same_state_in(from: &Path, earlier: &StoredSettings) -> PathBuf {
    let file = earlier.get("initial.from").and_then(Value::as_str).map(Path::new);
    let within = file.and_then(|file| file.strip_prefix(file.parent()?.parent()?).ok());
    within.map(|name| from.join(name)).filter(|moved| moved.is_file()).unwrap_or_else(|| from.into())
}

/// Each value of a case, by its dotted key.
pub fn flattened(case: &toml::Table) -> StoredSettings {
    let mut settings = StoredSettings::new();
    flatten("", serde_json::to_value(case).expect("TOML fits in JSON"), &mut settings);
    settings
}

fn flatten(key: &str, value: Value, settings: &mut StoredSettings) {
    match value {
        Value::Object(table) if !table.is_empty() => {
            let dot = if key.is_empty() { "" } else { "." };
            table.into_iter().for_each(|(name, value)| flatten(&format!("{key}{dot}{name}"), value, settings));
        }
        leaf => drop(settings.insert(key.into(), leaf)),
    }
}
