//! How a case differs from the one that wrote a checkpoint, and which differences a resumed run can take.

use super::{Case, resolve};
use crate::error::{Error, Result};
use crate::output::checkpoint::{Change, Header, Settings};
use crate::physics;
use serde_json::Value;
use std::collections::BTreeSet;

impl Case {
    /// Each value of the resolved case, by its dotted key.
    pub(crate) fn settings(&self) -> Settings {
        flattened(&resolve::resolved(self))
    }

    /// Takes the file to which `initial.from` led when the run began.
    pub(crate) fn recall_ancestor(&mut self, earlier: &Header) {
        if let Some(file) = earlier.case.get("initial.from").and_then(Value::as_str) {
            self.pin_ancestor(file.as_ref());
        }
    }

    /// What has changed since `earlier` was written, unless the run cannot go on from there.
    pub(crate) fn changes_since(&self, earlier: &Header) -> Result<Vec<Change>> {
        let mut resumed = self.clone();
        resumed.recall_ancestor(earlier);
        let (settings, step) = (resumed.settings(), earlier.position.clock.step);
        let keys: BTreeSet<_> = settings.keys().chain(earlier.case.keys()).collect();
        let change = |key: &String| {
            let (from, to) = (earlier.case.get(key).cloned(), settings.get(key).cloned());
            (from != to).then(|| Change { step, key: key.clone(), from, to })
        };
        let changes: Vec<_> = keys.into_iter().filter_map(change).collect();
        let refusal = |Change { key, from, to, .. }: &Change| {
            // A key on one side only may be a default that a later version has added, but [initial] lists every field.
            // Shear has moved the boundaries since time 0.
            let is_listed = key.starts_with("initial.") || key == "mhd.shear";
            let is_refused = if from.is_some() && to.is_some() { self.is_fixed(key) } else { is_listed };
            let shown = |value: &Option<Value>, absent: &str| value.as_ref().map_or(absent.into(), Value::to_string);
            let (from, to, place) = (shown(from, "none"), shown(to, "not given"), self.document.place(key));
            is_refused.then(|| format!("{place}: {key} is {to}, but the checkpoint has {from}"))
        };
        let mut refusals: Vec<_> = changes.iter().filter_map(refusal).collect();
        if refusals.is_empty() && (earlier.geometry(), earlier.mesh) != self.grid() {
            refusals.push(format!("{}: the points lie elsewhere than in the checkpoint", self.document.place("grid")));
        }
        let held: Vec<_> = earlier.fields.iter().map(String::as_str).collect();
        let has_state = match self.physics {
            // Running means and shock viscosity may come and go.
            physics::Settings::Flow(_) | physics::Settings::Mhd(_) => held.starts_with(&self.physics.shown_fields()),
            _ => held == self.physics.fields(),
        };
        if refusals.is_empty() && !has_state {
            let own = changes.iter().map(|change| change.key.as_str()).filter(|key| self.physics.depends_on(key));
            refusals.push(format!(
                "the checkpoint has the fields {} on {:?} points, which the change of [{}] does not keep",
                held.join(" "),
                earlier.points,
                own.collect::<Vec<_>>().join(", ")
            ));
        }
        if refusals.is_empty() {
            return Ok(changes);
        }
        Err(Error::input(format!(
            "{}\na resumed run can change [time], [output] and coefficients; for anything else, start a new run \
             with initial.from in another --output",
            refusals.join("\n")
        )))
    }

    /// How many of its fields a resumed run takes from the checkpoint with this header.
    pub(crate) fn fields_to_resume(&self, earlier: &Header) -> usize {
        match &self.physics {
            // Means that are yet to start hold nothing of the past.
            physics::Settings::Flow(own)
                if own.statistics.as_ref().is_none_or(|own| own.start.0 >= earlier.position.clock.time) =>
            {
                self.physics.shown_fields().len()
            }
            physics::Settings::Mhd(_) => self.physics.shown_fields().len(),
            _ => earlier.fields.len(),
        }
    }

    fn is_fixed(&self, key: &str) -> bool {
        match key.split_once('.').unwrap_or((key, "")) {
            ("time" | "output" | "constants", _) => false,
            // Files move, and are not read again.
            ("initial", rest) => rest != "from" && !rest.ends_with(".file"),
            ("grid", rest) => !rest.ends_with(".file"),
            (table, rest) if table == self.physics.name() => self.physics.is_switch(rest),
            _ => true,
        }
    }
}

/// Each value of a case, by its dotted key.
pub(super) fn flattened(case: &toml::Table) -> Settings {
    let mut settings = Settings::new();
    flatten("", serde_json::to_value(case).expect("TOML fits in JSON"), &mut settings);
    settings
}

fn flatten(key: &str, value: Value, settings: &mut Settings) {
    match value {
        Value::Object(table) if !table.is_empty() => {
            let dot = if key.is_empty() { "" } else { "." };
            table.into_iter().for_each(|(name, value)| flatten(&format!("{key}{dot}{name}"), value, settings));
        }
        leaf => drop(settings.insert(key.into(), leaf)),
    }
}
