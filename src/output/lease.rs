//! Keeps two jobs out of one folder, without the locks that many parallel file systems lack.
//!
//! A job marks the folder with an empty file whose name identifies its process, and touches that
//! file every second. On the same machine the process itself shows whether a mark is live. From
//! another, a mark is live if it is touched while we watch, which needs no common clock.

use super::names::entries;
use crate::device::host;
use crate::error::{Context, Error, Result};
use serde::{Deserialize, Serialize};
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread;
use std::time::{Duration, Instant, SystemTime};

const PREFIX: &str = ".running.";
const HEARTBEAT: Duration = Duration::from_secs(1);
/// A mark from another machine that stays untouched this long is a dead job's.
const SILENCE: Duration = Duration::from_secs(15);
/// Ranks outlive a killed launcher by about a second.
const LINGERING: Duration = Duration::from_secs(2);
const BETWEEN_LOOKS: Duration = Duration::from_millis(50);

/// The finding that no live job uses a folder.
#[derive(Default, Serialize, Deserialize)]
pub struct Vacancy {
    dead_marks: Vec<String>,
}

/// This job's mark, which goes when this is dropped.
pub struct Lease {
    path: PathBuf,
    /// Dropping it ends the heartbeat.
    _alive: Sender<()>,
}

struct Mark {
    /// Stands for the set of processes that share process numbers.
    machine: String,
    process: String,
    /// Tells the process from a later one with its number.
    started: String,
    host: String,
}

impl Vacancy {
    pub(super) fn find(folder: &Path) -> Result<Self> {
        let mut vacancy = Self::default();
        for (name, mark) in marks(folder)? {
            if mark.is_live(&folder.join(&name)) {
                return Err(mark.refusal(folder));
            }
            vacancy.dead_marks.push(name);
        }
        Ok(vacancy)
    }

    /// Marks first and looks second, so that of two jobs at least one sees the other.
    pub(super) fn take(&self, folder: &Path) -> Result<Lease> {
        let own = Mark::own().name();
        let lease = Lease::new(folder.join(&own))?;
        let is_new = |name: &String| *name != own && !self.dead_marks.contains(name);
        if let Some((_, rival)) = marks(folder)?.iter().find(|(name, _)| is_new(name)) {
            return Err(rival.refusal(folder));
        }
        self.remove_dead_marks(folder);
        Ok(lease)
    }

    pub(super) fn remove_dead_marks(&self, folder: &Path) {
        self.dead_marks.iter().for_each(|name| drop(fs::remove_file(folder.join(name))));
    }
}

fn marks(folder: &Path) -> Result<Vec<(String, Mark)>> {
    Ok(entries(folder)?.into_iter().filter_map(|(name, _)| Mark::parse(&name).map(|mark| (name, mark))).collect())
}

impl Lease {
    fn new(path: PathBuf) -> Result<Self> {
        let failure = format!("cannot write in {}", path.parent().unwrap_or(&path).display());
        File::create(&path).or_system(&failure)?;
        let (alive, ended) = mpsc::channel();
        let lease = Self { path: path.clone(), _alive: alive };
        let beat = move || {
            while ended.recv_timeout(HEARTBEAT) == Err(RecvTimeoutError::Timeout) {
                let _ = File::options().write(true).open(&path).and_then(|file| file.set_modified(SystemTime::now()));
            }
        };
        thread::Builder::new().name("heartbeat".into()).spawn(beat).or_system(failure).map(|_| lease)
    }

    /// A job that was suspended for long may find that another has taken its place.
    pub fn check(&self) -> Result<()> {
        if self.path.try_exists().unwrap_or(true) {
            return Ok(());
        }
        let path = self.path.display();
        Err(Error::system(format!("{path} is gone: the folder was moved or cleared, or another job has taken it over")))
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.path);
    }
}

impl Mark {
    fn own() -> Self {
        let boot = fs::read_to_string("/proc/sys/kernel/random/boot_id").unwrap_or_default();
        let numbering = fs::read_link("/proc/self/ns/pid").unwrap_or_default();
        let (host, process) = (host::name().replace('/', "-"), std::process::id().to_string());
        let machine = format!("{:08x}", crc32fast::hash(format!("{host}{boot}{}", numbering.display()).as_bytes()));
        Self { machine, started: start_of(&process).unwrap_or_default(), process, host }
    }

    fn name(&self) -> String {
        format!("{PREFIX}{}.{}.{}.{}", self.machine, self.process, self.started, self.host)
    }

    fn parse(name: &str) -> Option<Self> {
        let parts: Vec<_> = name.strip_prefix(PREFIX)?.splitn(4, '.').map(String::from).collect();
        let [machine, process, started, host] = parts.try_into().ok()?;
        Some(Self { machine, process, started, host })
    }

    fn is_live(&self, path: &Path) -> bool {
        if self.machine == Self::own().machine {
            return !happens_within(LINGERING, || start_of(&self.process).as_ref() != Some(&self.started));
        }
        // Opening makes a network file system ask its server.
        let touched = || File::open(path).and_then(|file| file.metadata()?.modified()).ok();
        let first = touched();
        tracing::info!("waiting up to {SILENCE:?} to see whether the job on {} still uses the folder", self.host);
        happens_within(SILENCE, || touched().is_none_or(|time| Some(time) != first)) && touched().is_some()
    }

    fn refusal(&self, folder: &Path) -> Error {
        Error::input(format!(
            "{} is in use by a live run, process {} on {}; stop that first, or choose another --output (if these \
             are meant to be ranks of one job, MPI has not joined them: try `srun --mpi=pmix`)",
            folder.display(),
            self.process,
            self.host
        ))
    }
}

/// When a process began, in the kernel's ticks, unless it has ended. See proc(5).
fn start_of(process: &str) -> Option<String> {
    let status = fs::read_to_string(format!("/proc/{process}/stat")).ok()?;
    let mut after_name = status.rsplit_once(')')?.1.split_whitespace();
    let has_ended = matches!(after_name.next()?, "Z" | "X");
    after_name.nth(18).filter(|_| !has_ended).map(String::from)
}

fn happens_within(limit: Duration, has_happened: impl Fn() -> bool) -> bool {
    let start = Instant::now();
    while !has_happened() {
        if start.elapsed() > limit {
            return false;
        }
        thread::sleep(BETWEEN_LOOKS);
    }
    true
}
