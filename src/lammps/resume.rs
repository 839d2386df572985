//! Resumes a script: replays it up to the run of its checkpoint, restores that run, and reports how it was edited.

use super::history::Edits;
use super::journal::{Journal, mismatch};
use super::{Action, Atoms, Interpreter, ScriptCheckpoint, System, TextOutput};
use crate::error::{Error, Result};
use crate::output::checkpoint::Change;
use crate::particles::{BondedKind, HostAtoms, TypeFamily};
use serde_json::Value;

/// What a resumed job must know once the script has reached its checkpoint.
#[derive(Debug, Default)]
pub struct ResumeReport {
    /// The settings that differ from the checkpoint's, and apply from there on.
    pub changes: Vec<Change>,
    /// The commands before the checkpoint that would have written something, and that its script did not have.
    pub unwritten: Vec<String>,
    /// Whether the current run was to end before the checkpoint's step.
    pub is_past_end: bool,
    /// The headings of the files of the fixes that start anew.
    pub headings: Vec<TextOutput>,
}

impl Interpreter {
    /// Replays the script up to the run that the `saved` checkpoint with these `atoms` was made in, which becomes the
    /// next action. If the checkpoint has no history, `is_edited` says whether the averages of fixes must start anew.
    pub fn resume(&mut self, saved: &ScriptCheckpoint, atoms: HostAtoms, is_edited: bool) -> Result<ResumeReport> {
        saved.check()?;
        let (entries, own_files) = (saved.journal.clone(), saved.own_files.clone());
        self.system.atoms = Atoms::replay(&self.system.comm, Journal { entries, own_files, ..Journal::default() });
        self.replay_to_run(saved.totals.runs)?;
        let is_past_end = self.system.setup.clock.span[1] < saved.step;
        self.system.restore(saved, atoms).map_err(|error| error.at_place(&self.place))?;

        let System { script, setup, atoms, .. } = &mut self.system;
        let journal = atoms.journal().expect("real atoms have a journal");
        let edits = saved.history.as_ref().map(|then| journal.history.edits_since(then));
        let changes_motion = |edits: &Edits| edits.applied.iter().flatten().flatten().any(|entry| entry.moves_atoms);
        let restarts_averages = edits.as_ref().map_or(is_edited, changes_motion);
        let Edits { applied, removed, added } = edits.unwrap_or_default();
        let [then, now] = [&removed, &added].map(|all| Some(&*all.iter().find(|entry| entry.moves_atoms)?.text));
        if then.or(now).is_some() {
            return Err(mismatch(then.or(Some("nothing")), now.unwrap_or("nothing")));
        }
        let mut edited = Vec::from_iter(applied.into_iter().map(|pair| pair.map(|entry| Some(entry?.text))));
        // An observer's command may be the same while a variable that it names has changed.
        let observers = journal.history.observers(&script.variables);
        for (key, now) in &observers {
            let is_listed = edited.iter().any(|[_, new]| new.as_ref().is_some_and(|new| now.starts_with(new)));
            let then = saved.observers.get(key).filter(|then| *then != now && !is_listed);
            edited.extend(then.map(|then| [Some(then.clone()), Some(now.clone())]));
        }
        let mut headings = Vec::new();
        for fix in setup.fixes.iter_mut().filter(|fix| !fix.acts_on_atoms) {
            let key = format!("fix {}", fix.id);
            let is_new = saved.history.is_some() && saved.observers.get(&key) != observers.get(&key);
            headings.extend(journal.fix_headings.remove(&fix.id).filter(|_| is_new).unwrap_or_default());
            if (is_new || restarts_averages) && !std::mem::take(&mut fix.state).is_empty() {
                tracing::warn!("the average of {key} starts anew, since the case has changed what it measures");
            }
        }
        let change = |texts: [Option<String>; 2]| {
            let [from, to] = texts.map(|text| text.map(Value::from));
            Change { step: saved.step, key: "command".into(), from, to }
        };
        let unwritten = added.into_iter().map(|entry| entry.text).collect();
        Ok(ResumeReport { changes: edited.into_iter().map(change).collect(), unwritten, is_past_end, headings })
    }

    /// Skips this number of `runs`, and all that the script would write meanwhile.
    fn replay_to_run(&mut self, runs: u64) -> Result<()> {
        let (mut log, is_log) = (None, |item: &TextOutput| matches!(item, TextOutput::Log { .. }));
        loop {
            let (action, ended) = (self.next_action()?, self.system.setup.clock.totals.runs);
            match action {
                Some(Action::Text(text)) => log = text.into_iter().rfind(is_log).or(log),
                Some(Action::Run(_)) if ended == runs => break self.system.script.action = action,
                Some(Action::Run(_)) => self.system.finish_run().map_err(|error| error.at_place(&self.place))?,
                Some(_) => {}
                None => {
                    let refusal = format!("the checkpoint is of run {}, but the case has {ended}", runs + 1);
                    return Err(Error::input(refusal).at("cannot resume"));
                }
            }
        }
        if let Some(TextOutput::Log { path, .. }) = log {
            self.system.script.files.emit(TextOutput::Log { path, appends: true });
        }
        Ok(())
    }
}

impl System {
    /// Ends a replay that has reached the run of its `checkpoint`, and takes over the `saved` atoms.
    fn restore(&mut self, checkpoint: &ScriptCheckpoint, mut saved: HostAtoms) -> Result<()> {
        let journal = self.atoms.journal().expect("a replay has a journal");
        if let Some((then, _)) = journal.entries.get(journal.entries_replayed) {
            return Err(mismatch(Some(then), "run"));
        }
        journal.own_files.truncate(journal.own_files_read);
        let mut host = self.atoms.host()?.clone();
        for family in TypeFamily::all() {
            let [then, now] = [&saved, &host].map(|host| host.type_count(family));
            let may_be_lost = |kind: BondedKind| !kind.is_in_format_1() && !self.setup.forces.has_style(kind);
            let is_lost = then == 0 && matches!(family, TypeFamily::Bonded(kind) if may_be_lost(kind));
            let name = family.name();
            if then != now && !is_lost {
                return Err(mismatch(Some(&format!("{then} {name} types")), &format!("{now} {name} types")));
            }
            if then != now && self.setup.data_file_counts.get(family.index()).is_some_and(|&count| count > 0) {
                tracing::warn!("the run goes on without its {name}s, which checkpoints of format 1 did not keep");
            }
        }
        (host.atoms, host.topology) = (saved.atoms, saved.topology);
        for (id, column) in &mut host.columns {
            *column = saved.columns.remove(id).ok_or_else(|| mismatch(None, &format!("compute {id}")))?;
        }
        // The columns of fixes have a space in their names. The others belong to computes that the script has lost.
        host.columns.extend(saved.columns.into_iter().filter(|(name, _)| name.contains(' ')));
        self.first_cell = Some(std::mem::replace(&mut host.cell, saved.cell));
        for fix in &mut self.setup.fixes {
            let state = checkpoint.fixes.get(&fix.id).filter(|(signature, _)| *signature == fix.signature);
            fix.state = state.into_iter().flat_map(|(_, bits)| bits).map(|&bits| f64::from_bits(bits)).collect();
        }
        let clock = &mut self.setup.clock;
        if checkpoint.step < clock.step {
            let [then, now] = [checkpoint.step, clock.step].map(|step| format!("a run at step {step}"));
            return Err(mismatch(Some(&then), &now));
        }
        (clock.step, clock.totals.steps) = (checkpoint.step, checkpoint.totals.steps);
        clock.span[1] = clock.span[1].max(checkpoint.step);
        // The times differ only if `timestep` was edited. Setting the time in any case would change its last bits.
        if clock.time() != checkpoint.time {
            clock.set_time(checkpoint.time);
        }
        self.script.random.clone_from(&checkpoint.random);
        self.atoms.go_live(host)
    }
}
