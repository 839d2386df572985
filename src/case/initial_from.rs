//! Reads `initial.from`, which starts a run from the state of another.

use super::remesh::Remesh;
use crate::comm::Communicator;
use crate::error::{Cause, Error, Result};
use crate::grid::Fields;
use crate::grid::blocking::OldLevel;
use crate::input::array::SnapshotField;
use crate::input::document::{Document, read, require};
use crate::input::ensure;
use crate::math::formula::AXES;
use crate::output::checkpoint::{Checkpoint, CheckpointSearch};
use crate::output::names;
use crate::physics::PhysicsEntry;
use ndarray::Array3;
use std::path::{Path, PathBuf};
use toml::Table;

const KEY: &str = "initial.from";

#[derive(Clone, Debug)]
pub struct InitialFromRun {
    /// The absolute path of a run's folder, a checkpoint or a snapshot.
    pub path: PathBuf,
}

enum StoredState {
    Checkpoint(Box<Checkpoint>),
    Snapshot(PathBuf),
}

impl InitialFromRun {
    /// Takes the key out of the table `[initial]`.
    pub fn take(initial: &mut Table, document: &Document) -> Result<Option<Self>> {
        let Some(given) = initial.remove("from") else { return Ok(None) };
        Ok(Some(Self { path: document.path_of(KEY, read::<PathBuf>(KEY, given)?)? }))
    }

    pub fn check(&self) -> Result<()> {
        let (shown, cause) = (self.path.display(), Cause::MissingFile(self.path.clone()));
        let missing = |error| Error::new(cause, format!("cannot open {shown}: {error}")).at_key(KEY);
        let found = self.path.metadata().map_err(missing)?;
        // Opening a pipe would wait for a writer.
        require(found.is_file() || found.is_dir(), KEY, format_args!("{shown} is neither a file nor a folder"))
    }

    /// Sets the `wanted` fields, each given by its number and name. Returns the file that was read, and what its old
    /// time level holds. Every rank calls this.
    pub fn fill(&self, fields: &mut Fields, wanted: &[(usize, &str)]) -> Result<(PathBuf, OldLevel)> {
        let comm = fields.machine.comm.clone();
        comm.on_root(|| self.check())?;
        let state = StoredState::find(&comm, &self.path).map_err(|error| error.at_key(KEY))?;
        let history = state.fill(fields, wanted).map_err(|error| error.at(state.path().display()).at_key(KEY))?;
        Ok((state.path().to_owned(), history))
    }
}

impl StoredState {
    /// The checkpoint or the snapshot at `path`, or the latest one in that folder. Every rank calls this.
    fn find(comm: &Communicator, path: &Path) -> Result<Self> {
        if !comm.on_root(|| Ok(path.is_dir()))? {
            return match Checkpoint::is_named(path) {
                true => Checkpoint::open(comm, path).map(|found| Self::Checkpoint(found.into())),
                false => Ok(Self::Snapshot(path.to_owned())),
            };
        }
        let CheckpointSearch { found, skipped } = CheckpointSearch::of(comm, path)?;
        skipped.iter().for_each(|damage| tracing::warn!("{KEY}: skipping {damage}"));
        let snapshot = comm.on_root(|| Ok(names::SNAPSHOTS.list(path)?.into_iter().next()))?;
        let is_latest = |found: &Checkpoint| snapshot.as_ref().is_none_or(|(step, _)| *step <= found.step());
        match (found.filter(is_latest), snapshot) {
            (Some(found), _) if comm.on_root(|| Ok(path.join(names::failed_state(found.step())).exists()))? => {
                let (folder, latest) = (path.display(), found.path.display());
                let advice = format!("name an earlier checkpoint or snapshot, or {latest} to start from that state");
                let message = format!("the run in {folder} has failed at its latest checkpoint; {advice} all the same");
                Err(Error::input(message))
            }
            (Some(found), _) => Ok(Self::Checkpoint(found.into())),
            (None, Some((_, path))) => Ok(Self::Snapshot(path)),
            (None, None) => Err(Error::input(format!("{} holds no valid checkpoint and no snapshot", path.display()))),
        }
    }

    fn path(&self) -> &Path {
        match self {
            Self::Checkpoint(checkpoint) => &checkpoint.path,
            Self::Snapshot(path) => path,
        }
    }

    fn fill(&self, fields: &mut Fields, wanted: &[(usize, &str)]) -> Result<OldLevel> {
        let comm = fields.machine.comm.clone();
        let (geometry, held) = comm.agree(match self {
            Self::Checkpoint(checkpoint) => Ok((checkpoint.header.geometry(), checkpoint.header.fields.clone())),
            Self::Snapshot(path) => SnapshotField::outline(path),
        })?;
        let remesh = Remesh::new(geometry, fields.geometry)?;
        let place_of = |name: &str| held.iter().position(|held| held == name);
        let missing: Vec<_> = wanted.iter().map(|(_, name)| *name).filter(|name| place_of(name).is_none()).collect();
        let has_some = missing.is_empty() || missing.len() < wanted.len();
        ensure(has_some, format_args!("it has none of the fields {}", missing.join(" ")))?;
        let points = &geometry.points[..geometry.dimensions];
        tracing::info!("initial state: {}, which has {points:?} points", self.path().display());
        if geometry.is_mapped || fields.geometry.is_mapped {
            tracing::info!("{KEY}: values are carried over as if neither grid were stretched or curved");
        }
        let lost = (0..3).filter(|&axis| geometry.active()[axis] && !fields.geometry.active()[axis]);
        let cuts: Vec<_> = lost.map(|axis| format!("{} = {}", AXES[axis], fields.geometry.origin[axis])).collect();
        if !cuts.is_empty() {
            tracing::warn!("{KEY}: this grid has fewer axes, so it takes only the values at {}", cuts.join(", "));
        }
        if let Self::Checkpoint(stored) = self
            && let Some(entry) = stored.header.case.get("physics").and_then(|name| PhysicsEntry::find(name.as_str()?))
        {
            (entry.warn_of_new_start)(&stored.header.case, &geometry, stored.header.position.clock.time);
        }
        if !missing.is_empty() {
            let missing = missing.join(" ");
            tracing::warn!("{KEY}: these fields are not in that file, and start at their defaults: {missing}");
        }
        wanted.iter().try_for_each(|&(number, name)| match (self, place_of(name)) {
            (_, None) => fields.fill(number, |piece| Ok(Array3::zeros(piece.shape()))),
            (Self::Checkpoint(checkpoint), Some(place)) => {
                fields.fill(number, |piece| remesh.values(piece, &|region| checkpoint.read(place, region)))
            }
            (Self::Snapshot(path), Some(_)) => {
                let dataset = comm.agree(SnapshotField::open(path, name, &geometry))?;
                dataset.verify(&comm)?;
                fields.fill(number, |piece| remesh.values(piece, &|region| dataset.read(region)))
            }
        })?;
        let dt = match self {
            _ if !missing.is_empty() => return Ok(OldLevel::Unchanged),
            Self::Checkpoint(checkpoint) => Some(checkpoint.header.position.clock.dt),
            Self::Snapshot(path) => comm.agree(SnapshotField::step_length(path))?,
        };
        Ok(dt.filter(|dt| *dt > 0.0).map_or(OldLevel::Step, OldLevel::Lag))
    }
}
