//! The names of the files in an output folder.

use crate::error::{Context, Result};
use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

pub const SUMMARY: &str = "summary.json";
pub const SERIES: &str = "series.csv";
pub const PROBES: &str = "probes.csv";
pub const SPECTRA: &str = "spectra.csv";
pub const TRACES: &str = "traces.npy";
pub const TRACE_POSITIONS: &str = "trace_positions.npy";
pub const RAW: &str = "data";
/// JSON files that describe the raw files and the OpenCFD-SCU files, which have no header of their own.
pub const RAW_METADATA: &str = "data.json";
pub const OPENCFD_METADATA: &str = "opencfd.json";
pub const INDEX: &str = "run.xdmf";
pub const STREAMS: &str = "streams";
pub const DUMP: &str = "snapshots.lammpstrj";
pub const TRAJECTORY: &str = "trajectory.dcd";
pub const RDF: &str = "rdf.txt";
pub const LAST_STATE: &str = "final.data";
/// The files that `[output]` can ask for in a case file of molecular dynamics.
pub const MD_ATOM_FILES: [&str; 4] = [DUMP, TRAJECTORY, RDF, LAST_STATE];
pub const ARCHIVE: &str = "trajectory.arc";
pub const FIRST_XYZ: &str = "initial.xyz";
pub const LAST_XYZ: &str = "final.xyz";
pub const FIRST_DYN: &str = "initial.dyn";
pub const LAST_DYN: &str = "final.dyn";
/// The files of atoms that a case of AMOEBA can write.
pub const AMOEBA_ATOM_FILES: [&str; 5] = [ARCHIVE, TRAJECTORY, FIRST_XYZ, LAST_XYZ, LAST_DYN];
/// The state in which a run of atoms has failed.
pub const FAILED_DUMP: &str = "failed.lammpstrj";
pub const FAILED_XYZ: &str = "failed.xyz";
/// The record of the files that the run has read and written.
pub const RECORD: &str = ".record/files.jsonl";
/// The folder for earlier versions of a script's files, which its checkpoints need after the script has replaced them.
pub const REPLACED: &str = ".record/replaced";
/// The file that stops a run, and ends a chain of jobs.
pub const STOP: &str = "STOP";

const FAILED: &str = "failed-";

pub const SNAPSHOTS: Numbered = Numbered { folder: "snapshots/", extension: "h5" };
pub const CHECKPOINTS: Numbered = Numbered { folder: "checkpoints/", extension: "ckpt" };
/// The frames of a stream, within the stream's folder.
pub const STREAM_FRAMES: Numbered = Numbered { folder: "", extension: "h5" };

/// A kind of file that is named by its step, as in `step-000000010.h5`.
#[derive(Clone, Copy)]
pub struct Numbered {
    pub folder: &'static str,
    extension: &'static str,
}

impl Numbered {
    pub(super) fn name(self, step: u64) -> String {
        format!("step-{step:09}.{}", self.extension)
    }

    pub fn path(self, step: u64) -> String {
        format!("{}{}", self.folder, self.name(step))
    }

    pub fn step(self, name: &str) -> Option<u64> {
        let step = name.strip_prefix("step-")?.split('.').next()?.parse().ok()?;
        (self.name(step) == name).then_some(step)
    }

    /// The steps and paths of these files under `parent`, the newest first.
    pub fn list(self, parent: &Path) -> Result<Vec<(u64, PathBuf)>> {
        let numbered = |(name, path): (String, _)| Some((self.step(&name)?, path));
        let mut found: Vec<_> = entries(&parent.join(self.folder))?.into_iter().filter_map(numbered).collect();
        found.sort_unstable_by(|a, b| b.cmp(a));
        Ok(found)
    }
}

/// The snapshot of a solution that has failed. It lies outside the folder of snapshots, so no search for those finds it.
pub fn failed_state(step: u64) -> String {
    format!("{FAILED}{}", SNAPSHOTS.name(step))
}

pub(super) fn is_failed_state(name: &str) -> bool {
    name.strip_prefix(FAILED).and_then(|rest| SNAPSHOTS.step(rest)).is_some()
}

/// Whether this path within the output folder is one that the job itself needs, so that a script may not write it.
pub fn is_reserved(path: &Path) -> bool {
    let first = path.iter().next().unwrap_or_default().to_string_lossy();
    let is_own_folder = [CHECKPOINTS.folder, RECORD].iter().any(|reserved| Path::new(reserved).starts_with(&*first));
    is_own_folder || [SUMMARY, SERIES].contains(&&*first) || super::case_copy::could_be_named(&first)
}

pub fn opencfd_state(step: u64) -> String {
    format!("OCFD{step:08}.dat")
}

pub fn stream_index(stream: &str) -> String {
    format!("{stream}.xdmf")
}

/// The names and paths in a folder, which need not exist.
pub fn entries(folder: &Path) -> Result<Vec<(String, PathBuf)>> {
    let entry = |entry: fs::DirEntry| (entry.file_name().to_string_lossy().into_owned(), entry.path());
    match fs::read_dir(folder) {
        Err(cause) if cause.kind() == ErrorKind::NotFound => Ok(Vec::new()),
        listing => listing
            .and_then(|listing| listing.map(|found| found.map(entry)).collect())
            .or_input(format_args!("cannot use {} as a folder for output", folder.display())),
    }
}
