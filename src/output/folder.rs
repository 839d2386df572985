//! The output folder: how a job takes it over, and what becomes of earlier results there.

use super::inventory::{Inventory, Kind, foreign, text_of};
use super::lease::{Lease, Vacancy};
use super::{PROGRAM, Traces, aside, case_copy, names, table, xdmf};
use crate::comm::Communicator;
use crate::error::{Context, Error, Result};
use std::fs;
use std::path::{Path, PathBuf};

/// Where the user wants the results.
pub struct Destination {
    pub path: PathBuf,
    pub earlier: Earlier,
}

/// What to do about the results of an earlier run.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Earlier {
    Refuse,
    Overwrite,
    /// Go on from them, or move them aside if they have no checkpoint.
    Resume,
}

/// The checkpoint to which a resumed run takes the folder back.
pub struct Rewind<'a> {
    pub step: u64,
    /// The tables whose rows at that step were written only because the run ended there.
    pub closed_tables: &'a [String],
    /// Whether tables are cut back by their steps, which a script may have set back.
    pub cuts_tables: bool,
}

/// A folder that this job has taken over.
pub struct Folder {
    pub path: PathBuf,
    /// The name that the resolved case gets.
    pub case_name: String,
    /// Rank 0 holds it.
    lease: Option<Lease>,
}

impl Destination {
    /// Refuses a folder that is in use, or in which a run would replace what it must not. Changes nothing.
    pub fn check(&self, inputs: &[PathBuf]) -> Result<Vacancy> {
        if self.path.to_str().is_none() {
            return Err(Error::input(format!("the output folder's name {:?} is not UTF-8", self.path)));
        }
        let vacancy = Vacancy::find(&self.path)?;
        self.inventory(inputs).map(|_| vacancy)
    }

    fn inventory(&self, inputs: &[PathBuf]) -> Result<Inventory> {
        let inventory = Inventory::of(&self.path, inputs)?;
        if self.earlier == Earlier::Resume {
            return inventory.dispensable(|kind| kind == Kind::OfParticles).map(|_| inventory);
        }
        if !inventory.dispensable(|kind| !kind.is_litter())?.is_empty() && self.earlier == Earlier::Refuse {
            return Err(Error::input(format!(
                "{} holds the results of an earlier run; go on from them with --resume, replace them with \
                 --overwrite, or choose another --output",
                self.path.display()
            )));
        }
        Ok(inventory)
    }

    /// Refuses a file of atoms that a run is about to write, unless an earlier one has.
    pub fn check_of_particles(&self, path: &Path) -> Result<()> {
        let is_ours = case_copy::files_of_particles(&self.path)?.iter().any(|name| path.ends_with(name));
        if path.symlink_metadata().is_ok() && !is_ours { Err(foreign(path)) } else { Ok(()) }
    }

    /// What an earlier job left in `summary.json`.
    pub fn earlier_summary<T: serde::de::DeserializeOwned>(&self) -> Option<T> {
        serde_json::from_str(&text_of(&self.path.join(names::SUMMARY), u64::MAX)).ok()
    }

    /// The folder of the run that has left the file `case` there, which may have been edited since.
    pub fn around(case: &Path) -> Option<PathBuf> {
        let folder = case.parent().filter(|parent| *parent != Path::new("")).unwrap_or(Path::new("."));
        let results = [names::SUMMARY, names::SERIES, names::CHECKPOINTS.folder, names::SNAPSHOTS.folder];
        let is_copy =
            case_copy::could_be_named(case.file_name()?.to_str()?) && case_copy::was_sealed(&text_of(case, 256));
        (is_copy && results.iter().any(|name| folder.join(name).exists())).then(|| folder.to_owned())
    }

    /// Takes the folder over, deals with earlier results, and writes the resolved `case` there.
    /// Every rank calls this.
    pub fn claim(
        &self,
        comm: &Communicator,
        vacancy: &Vacancy,
        (case, inputs): (&str, &[PathBuf]),
        rewind: Option<Rewind>,
    ) -> Result<Folder> {
        let mut folder = Folder { path: self.path.clone(), case_name: String::new(), lease: None };
        folder.case_name = comm.on_root(|| {
            fs::create_dir_all(&self.path)
                .or_input(format_args!("cannot create the folder {}", self.path.display()))?;
            folder.lease = Some(vacancy.take(&self.path)?);
            let inventory = self.inventory(inputs)?;
            remove(&inventory.dispensable(Kind::is_litter)?)?;
            match rewind {
                Some(rewind) => {
                    folder.rewind(&inventory, &rewind).and_then(|()| folder.retire_cases(&inventory, case))?
                }
                None => folder.clear(&inventory, self.earlier)?,
            }
            let is_free = |name: &String| self.path.join(name).symlink_metadata().is_err();
            let name = case_copy::names().find(is_free).expect("the names never end");
            aside::write(&self.path.join(&name), case_copy::sealed(case)).map(|()| name)
        })?;
        Ok(folder)
    }
}

impl Folder {
    fn clear(&self, inventory: &Inventory, earlier: Earlier) -> Result<()> {
        let results = inventory.dispensable(|kind| !kind.is_litter())?;
        if earlier != Earlier::Resume || results.is_empty() {
            return remove(&results);
        }
        let moved = self.move_aside(&results)?;
        tracing::warn!("there is no checkpoint, so the run starts afresh; earlier results are in {}", moved.display());
        Ok(())
    }

    /// Leaves what an unbroken run had written when it reached the checkpoint.
    fn rewind(&self, inventory: &Inventory, &Rewind { step, closed_tables, cuts_tables }: &Rewind) -> Result<()> {
        let damaged = inventory.dispensable(|kind| matches!(kind, Kind::Checkpoint(own) if own > step))?;
        let later = inventory.dispensable(|kind| matches!(kind, Kind::Snapshot(own) if own > step))?;
        remove(&inventory.dispensable(|kind| kind == Kind::Summary)?)?;
        if !damaged.is_empty() {
            tracing::warn!("the checkpoints that were skipped are now in {}", self.move_aside(&damaged)?.display());
        }
        for (kind, path) in &inventory.files {
            let is_closed = closed_tables.iter().any(|name| path.ends_with(name));
            match kind {
                Kind::Index => xdmf::cut_back(path, step)?,
                Kind::Table if cuts_tables => table::cut_back(path, step + u64::from(!is_closed))?,
                Kind::Traces => drop(Traces::cut_back(path, step)?),
                _ => {}
            }
        }
        remove(&later)
    }

    /// Makes way for the resolved `case`. Earlier ones that differ from it have made part of the results.
    fn retire_cases(&self, inventory: &Inventory, case: &str) -> Result<()> {
        let (copies, sealed) = (inventory.dispensable(|kind| kind == Kind::CaseCopy)?, case_copy::sealed(case));
        let (same, other): (Vec<_>, Vec<_>) = copies.into_iter().partition(|path| text_of(path, u64::MAX) == sealed);
        if !other.is_empty() {
            tracing::info!("the case of the job before is now in {}", self.move_aside(&other)?.display());
        }
        remove(&same)
    }

    /// Moves some of the folder's files into a new folder within it, and gives that.
    pub(super) fn move_aside(&self, files: &[PathBuf]) -> Result<PathBuf> {
        let mut names = (1..).map(|number| self.path.join(format!("previous-{number}")));
        let aside = names.find(|path| path.symlink_metadata().is_err()).expect("the names never end");
        for file in files {
            let target = aside.join(file.strip_prefix(&self.path).expect("the file is in the folder"));
            let moved = fs::create_dir_all(target.parent().unwrap_or(&aside)).and_then(|()| fs::rename(file, &target));
            moved.or_system(format_args!("cannot move {} to {}", file.display(), target.display()))?;
        }
        Ok(aside)
    }

    /// A rank may have nothing to write until the last checkpoint, when it would be too late to find this out.
    pub(super) fn check_reachable(&self) -> Result<()> {
        let found = self.path.join(&self.case_name).metadata();
        found.map(drop).or_system(format_args!("cannot reach {}, which all ranks must share", self.path.display()))
    }

    /// Whether the user has asked for the run to stop.
    pub fn has_stop_file(&self) -> bool {
        self.path.join(names::STOP).symlink_metadata().is_ok()
    }

    /// Tells a job script not to submit another job, unless the user already has.
    pub fn end_chain(&self, reason: &str) -> Result<()> {
        if self.has_stop_file() {
            return Ok(());
        }
        let path = self.path.join(names::STOP);
        tracing::warn!("{reason}, so {} is left to end a chain of jobs", path.display());
        aside::write(&path, format!("{PROGRAM}: {reason}. The next job that is started removes this file.\n"))
    }

    /// Fails on rank 0 if the folder is no longer this job's.
    pub fn check_held(&self) -> Result<()> {
        self.lease.as_ref().map_or(Ok(()), Lease::check)
    }

    /// `summary` must name the program in its first key.
    pub fn write_summary(&self, summary: &impl serde::Serialize) -> Result<()> {
        self.check_held()?;
        let text = serde_json::to_string_pretty(summary).expect("a summary is plain data");
        aside::write(&self.path.join(names::SUMMARY), text + "\n")
    }
}

pub(super) fn remove(files: &[impl AsRef<Path>]) -> Result<()> {
    let remove = |path: &Path| fs::remove_file(path).or_system(format_args!("cannot remove {}", path.display()));
    files.iter().map(AsRef::as_ref).try_for_each(remove)
}
