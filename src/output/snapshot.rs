//! Snapshots: one HDF5 file for the whole domain, written by all ranks at once.
//!
//! Rank 0 lays the file out with contiguous datasets that are allocated but not filled. Each rank
//! then writes its own points at their offsets, so nothing is gathered and serial HDF5 is enough.

use super::xdmf::Xdmf;
use super::{Folder, aside, scales};
use crate::comm::chunk_bytes;
use crate::error::{Context, Result};
use crate::grid::{Clock, Fields};
use crate::math::real::with_float;
use hdf5_metno::dataset::{AllocTime, FillTime};
use hdf5_metno::{Dataset, File};
use std::fs;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

pub(super) const FOLDER: &str = "snapshots";

/// The path of a step's snapshot inside the output folder.
fn relative_path(step: u64) -> String {
    format!("{FOLDER}/step-{step:09}.h5")
}

pub(super) fn is_name(name: &str) -> bool {
    let step = name.strip_prefix("step-").and_then(|rest| rest.strip_suffix(".h5")?.parse().ok());
    step.is_some_and(|step| relative_path(step) == format!("{FOLDER}/{name}"))
}

/// The snapshots of a run, with their index for viewers.
pub struct Snapshots {
    folder: PathBuf,
    names: Vec<String>,
    /// Rank 0 alone fills it.
    index: Xdmf,
}

impl Snapshots {
    /// Every rank calls this.
    pub fn create(folder: &Folder, fields: &Fields, names: &[&str]) -> Result<Self> {
        let path = folder.path.join(FOLDER);
        fields.machine.comm.on_root(|| fs::create_dir_all(&path).or_system(aside::cannot_write(&path)))?;
        let names: Vec<String> = names.iter().map(|&name| name.into()).collect();
        let index = Xdmf::new(&folder.path, fields.geometry, fields.shape.precision, names.clone());
        Ok(Self { folder: folder.path.clone(), names, index })
    }

    /// Every rank calls this.
    pub fn write(&mut self, fields: &Fields, clock: Clock) -> Result<()> {
        let comm = &fields.machine.comm;
        let relative = relative_path(clock.step);
        let path = self.folder.join(&relative);
        let draft = aside::draft_of(&path);
        let offsets =
            comm.on_root(|| lay_out(&draft, fields, &self.names, clock).or_system(aside::cannot_write(&path)));
        let written = offsets.and_then(|offsets| comm.agree(write_own_points(&path, fields, &offsets)));
        comm.on_root(|| {
            aside::settle(&path, written)?;
            self.index.add(&relative, clock)
        })
    }

    /// Brings the index up to date. Only rank 0 has anything to do.
    pub fn finish(&mut self) -> Result<()> {
        self.index.flush()
    }
}

/// Writes all but the fields' values, and gives the offset at which each field starts.
fn lay_out(path: &Path, fields: &Fields, names: &[String], clock: Clock) -> hdf5_metno::Result<Vec<u64>> {
    // Many parallel file systems have no locks.
    let file = File::with_options().with_fapl(|access| access.file_locking(false)).create(path)?;
    file.new_attr::<u64>().create("step")?.write_scalar(&clock.step)?;
    file.new_attr::<f64>().create("time")?.write_scalar(&clock.time)?;
    let dataset = |name: &String| {
        let builder = with_float!(fields.shape.precision, F => file.new_dataset::<F>());
        let unfilled = builder.no_chunk().alloc_time(Some(AllocTime::Early)).fill_time(FillTime::Never);
        unfilled.obj_track_times(false).shape(fields.geometry.array_shape()).create(name.as_str())
    };
    let datasets = names.iter().map(dataset).collect::<Result<Vec<_>, _>>()?;
    scales::attach(&file, &fields.geometry, &datasets)?;
    let offsets = datasets.iter().map(Dataset::offset).collect::<Option<_>>().ok_or("a dataset has no offset")?;
    drop(datasets);
    file.close()?;
    Ok(offsets)
}

/// Writes this rank's share of the draft of `path`.
fn write_own_points(path: &Path, fields: &Fields, offsets: &[u64]) -> Result<()> {
    let failure = &aside::cannot_write(path);
    let file = fs::OpenOptions::new().write(true).open(aside::draft_of(path));
    let file = file.or_system(format_args!("{failure}, which every rank must be able to reach"))?;
    let element = fields.shape.precision.bytes();
    for (field, start) in offsets.iter().enumerate() {
        fields.each_piece(field, &fields.cut.domain(), |piece, mut bytes| {
            for (index, length) in piece.runs(fields.geometry.points) {
                let run = bytes.split_off(..length * element).expect("the runs make up the piece");
                let positions = (start + index * element as u64..).step_by(chunk_bytes());
                for (chunk, position) in run.chunks(chunk_bytes()).zip(positions) {
                    file.write_all_at(chunk, position).or_system(failure)?;
                }
            }
            Ok(())
        })?;
    }
    // A network file system reports a full disk only now.
    file.sync_data().or_system(failure)
}
