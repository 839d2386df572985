//! A study's folder: its settings in `study.json`, and under `trials/` a folder for each count of ranks.

use super::trial::{TrialRecord, TrialTiming};
use super::{EmulatedCluster, table};
use crate::api::front_ends::CaseInput;
use crate::domain::RankCounts;
use crate::error::{Context, Error, Result};
use crate::job::log::counted;
use crate::output::{PROGRAM, names, write_whole};
use serde::{Deserialize, Serialize};
use std::fs;
use std::path::{Path, PathBuf};

const NAME: &str = "study.json";
const TRIALS: &str = "trials";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ScalingMode {
    Strong,
    Weak,
}

/// What all trials of a study must have in common. The names are those of the options.
#[derive(Serialize, Deserialize)]
pub struct StudySettings {
    pub mode: ScalingMode,
    pub steps: u64,
    pub ranks_per_node: Option<usize>,
    pub devices: String,
    pub threads: Option<usize>,
    pub halo: String,
    pub no_overlap: bool,
    pub slurm: bool,
    pub emulate: Option<EmulatedCluster>,
}

#[derive(Serialize, Deserialize)]
pub struct Study {
    program: String,
    pub name: String,
    pub settings: StudySettings,
    pub repeats: usize,
    /// Each rank gets one of this many shares of a node at every count, so that twice the ranks have twice the hardware.
    pub shares_per_node: usize,
    /// The processors of a node, if the trials run where the study was started. A bound rank sees fewer.
    pub processors: Option<usize>,
    pub case: String,
    /// Whether the case has atoms, which are then counted in place of grid points.
    pub has_atoms: bool,
    /// The absolute path of the study's folder.
    #[serde(skip)]
    pub folder: PathBuf,
}

impl Study {
    /// The study that `folder` holds or will hold. Refuses one whose trials could not be compared with these.
    pub fn new(folder: &Path, input: &dyn CaseInput, settings: StudySettings, most_ranks: usize) -> Result<Self> {
        let mut study = Self {
            program: PROGRAM.into(),
            name: input.name().into(),
            folder: std::path::absolute(folder).or_input("--output")?,
            case: input.study_case(settings.mode == ScalingMode::Weak)?,
            shares_per_node: settings.emulate.map_or(settings.ranks_per_node.unwrap_or(most_ranks), |_| 1),
            settings,
            repeats: 3,
            processors: None,
            has_atoms: input.grid().is_none(),
        };
        let refusal = |why: String| Err(Error::input(format!("{} {why}; choose another --output", folder.display())));
        if !Self::is_in(folder) {
            let needed = [table::NAME, TRIALS, names::SUMMARY, names::SERIES];
            let taken = needed.into_iter().find(|name| folder.join(name).symlink_metadata().is_ok());
            return taken.map_or(Ok(study), |name| refusal(format!("holds a {name} that belongs to no study")));
        }
        let earlier = Self::open(folder)?;
        if earlier.has_timings() {
            if let Some(difference) = earlier.difference(&study) {
                return refusal(format!("holds a study {difference}"));
            }
            (study.shares_per_node, study.repeats) = (earlier.shares_per_node, earlier.repeats);
        }
        Ok(study)
    }

    /// Each of the `counts` of ranks, with the text of the case that it times.
    pub fn trial_cases(&self, input: &dyn CaseInput, counts: &[usize]) -> Result<Vec<(usize, String)>> {
        let with_case = |&ranks: &usize| {
            let counts =
                self.settings.emulate.map_or(RankCounts::uniform(ranks, 1, 1), |cluster| cluster.counts(ranks));
            let is_weak = self.settings.mode == ScalingMode::Weak;
            let checked = self.settings.emulate.map_or(Ok(()), |_| input.check_emulation(counts, is_weak));
            let text = checked.and_then(|()| input.trial_case(counts, is_weak));
            Ok((ranks, text.map_err(|error| error.at(counted(ranks, "rank")))?.unwrap_or_else(|| self.case.clone())))
        };
        counts.iter().map(with_case).collect()
    }

    pub fn is_in(folder: &Path) -> bool {
        folder.join(NAME).symlink_metadata().is_ok()
    }

    pub fn open(folder: &Path) -> Result<Self> {
        let path = folder.join(NAME);
        let failure = format!("cannot read the study {}", path.display());
        let study = serde_json::from_slice(&fs::read(&path).or_input(&failure)?).or_input(&failure)?;
        Ok(Self { folder: folder.into(), ..study })
    }

    fn difference(&self, other: &Self) -> Option<String> {
        if self.case != other.case {
            return Some("of another case".into());
        }
        let [was, is] = match (self.settings.emulate, other.settings.emulate) {
            (Some(_), None) => return Some("that is emulated".into()),
            (None, Some(_)) => return Some("that is not emulated".into()),
            (Some(was), Some(is)) if was != is => [was, is].map(serde_json::to_value),
            _ => [&self.settings, &other.settings].map(serde_json::to_value),
        }
        .map(|settings| settings.expect("plain data"));
        let (key, old) = was.as_object()?.iter().find(|&(key, old)| is[key] != *old)?;
        Some(format!("with {} = {old}, not {}", key.replace('_', "-"), is[key]).replace("null", "unset"))
    }

    /// Writes the settings, and the case for each count of ranks. No other command can have the study while the
    /// result lives.
    pub fn save(&self, cases: &[(usize, String)]) -> Result<fs::File> {
        let create = |path: &Path| {
            fs::create_dir_all(path).or_input(format_args!("cannot create the folder {}", path.display()))
        };
        create(&self.folder)?;
        let lock = fs::File::open(&self.folder).or_input(self.folder.display())?;
        // Any other error means a file system without locks.
        if let Err(fs::TryLockError::WouldBlock) = lock.try_lock() {
            return Err(Error::input(format!("{} is in use by another `solver scale`", self.folder.display())));
        }
        // While no trial has been timed, failed ones are retried: the case or the settings may have been corrected.
        if !self.has_timings() {
            self.counts().into_iter().for_each(|ranks| drop(fs::remove_file(self.record(ranks, 1))));
        }
        write_whole(&self.folder.join(NAME), &serde_json::to_string_pretty(self).expect("plain data"))?;
        for (ranks, text) in cases {
            create(&self.trial(*ranks))?;
            write_whole(&self.trial(*ranks).join("case.toml"), text)?;
        }
        Ok(lock)
    }

    pub fn trial(&self, ranks: usize) -> PathBuf {
        self.folder.join(TRIALS).join(format!("ranks-{ranks:05}"))
    }

    pub fn log(&self, ranks: usize) -> PathBuf {
        self.trial(ranks).join("log.txt")
    }

    pub fn record(&self, ranks: usize, repeat: usize) -> PathBuf {
        self.trial(ranks).join(format!("repeat-{repeat}.json"))
    }

    /// Every count that has been asked for so far, in order.
    pub fn counts(&self) -> Vec<usize> {
        let count = |entry: fs::DirEntry| entry.file_name().to_str()?.strip_prefix("ranks-")?.parse().ok();
        let entries = fs::read_dir(self.folder.join(TRIALS)).into_iter().flatten().flatten();
        let mut counts: Vec<_> = entries.filter_map(count).collect();
        counts.sort_unstable();
        counts
    }

    /// The outcome of one trial. A record that cannot be read counts as not taken.
    fn outcome(&self, ranks: usize, repeat: usize) -> Option<TrialRecord> {
        serde_json::from_slice(&fs::read(self.record(ranks, repeat)).ok()?).ok()
    }

    fn why_unfit(&self, ranks: usize) -> Option<String> {
        if let TrialRecord::DoesNotFit { reason } = self.outcome(ranks, 1)? { Some(reason) } else { None }
    }

    /// A line for each count that cannot run the case, or cannot be emulated.
    pub fn unfit_counts(&self) -> Vec<String> {
        let failure = if self.settings.emulate.is_some() { "cannot be emulated" } else { "cannot run the case" };
        let line = |ranks| Some(format!("{} {failure}: {}", counted(ranks, "rank"), self.why_unfit(ranks)?));
        self.counts().into_iter().filter_map(line).collect()
    }

    pub fn timing(&self, ranks: usize, repeat: usize) -> Option<TrialTiming> {
        if let TrialRecord::Timed(timing) = self.outcome(ranks, repeat)? { Some(*timing) } else { None }
    }

    fn has_timings(&self) -> bool {
        self.counts().into_iter().any(|ranks| self.timing(ranks, 1).is_some())
    }

    pub fn missing_repeats(&self, ranks: usize) -> Vec<usize> {
        let repeats = if self.why_unfit(ranks).is_some() { 0 } else { self.repeats };
        (1..=repeats).filter(|&repeat| self.outcome(ranks, repeat).is_none()).collect()
    }

    pub fn is_done(&self, ranks: usize) -> bool {
        self.missing_repeats(ranks).is_empty()
    }

    /// The processes that the trial on `ranks` takes.
    pub fn processes(&self, ranks: usize) -> usize {
        if self.settings.emulate.is_some() { 1 } else { ranks }
    }

    /// The nodes that the trial on `ranks` takes, and its processes on each.
    pub fn nodes_and_ranks_per_node(&self, ranks: usize) -> (usize, usize) {
        let ranks = self.processes(ranks);
        let per_node = self.settings.ranks_per_node.unwrap_or(ranks).min(ranks);
        (ranks.div_ceil(per_node), per_node)
    }

    pub fn warm_up_steps(&self) -> u64 {
        (self.settings.steps / 5).max(3)
    }
}
