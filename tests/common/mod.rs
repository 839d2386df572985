//! Starts the solver as a user does, in a folder of its own and under a timeout.
//!
//! These variables let the tests run on a GPU host, and away from the source tree:
//! `SLABWISE_TEST_SOLVER` (the binary), `SLABWISE_TEST_DEVICES` (`cpu`, or a GPU's number),
//! `SLABWISE_TEST_MPIRUN` (further flags for `mpirun`) and `SLABWISE_TEST_HALO` (the route).

// Each test program uses a part of this module.
#![allow(dead_code, unused_imports)]

pub mod kills;
mod process;
pub mod ranks;
mod results;

pub use process::{Outcome, Run, Running, signal, wait_for};
pub use results::{Results, assert_same_files, max_norm};

pub use ranks::LAUNCHER_SETTINGS;
use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};
use tempfile::TempDir;

/// All fields vary along all axes of a grid whose sizes are prime.
pub const STIRRED: &str = include_str!("stirred.toml");

/// Custom equations with every kind of boundary, and with auxiliary and coefficient fields.
pub const WALLED: &str = include_str!("walled.toml");

pub fn binary() -> String {
    env::var("SLABWISE_TEST_SOLVER").unwrap_or(env!("CARGO_BIN_EXE_solver").into())
}

/// The value of `--devices` for `count` blocks per rank.
pub fn devices(count: usize) -> String {
    vec![env::var("SLABWISE_TEST_DEVICES").unwrap_or("cpu".into()); count].join(",")
}

/// The option that chooses the route of halos between ranks, if the environment names one.
pub fn halo() -> String {
    env::var("SLABWISE_TEST_HALO").map_or(String::new(), |route| format!("--halo {route}"))
}

/// A working directory that holds [`STIRRED`] as `stirred.toml`.
pub struct Sandbox {
    work: TempDir,
    /// For the launcher's own files, so that jobs which start together do not race for a folder.
    scratch: TempDir,
}

impl Sandbox {
    pub fn new() -> Self {
        let sandbox = Self { work: TempDir::new().unwrap(), scratch: TempDir::new().unwrap() };
        sandbox.write("stirred.toml", STIRRED);
        sandbox
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.work.path().join(name)
    }

    pub fn write(&self, name: &str, text: &str) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), text).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap_or_else(|cause| panic!("{name}: {cause}"))
    }

    pub fn json(&self, name: &str) -> serde_json::Value {
        serde_json::from_str(&self.read(name)).unwrap()
    }

    /// The content of every file under `folder`, by its path from there.
    pub fn files(&self, folder: &str) -> BTreeMap<String, Vec<u8>> {
        let root = self.path(folder);
        let entry = |path: PathBuf| (path.strip_prefix(&root).unwrap().display().to_string(), fs::read(&path).unwrap());
        files_under(&root).into_iter().map(entry).collect()
    }

    /// One column of the series in `folder`.
    pub fn column(&self, folder: &str, name: &str) -> Vec<f64> {
        self.column_of(&format!("{folder}/series.csv"), name)
    }

    pub fn column_of(&self, table: &str, name: &str) -> Vec<f64> {
        let mut reader = csv::Reader::from_path(self.path(table)).unwrap();
        let column = reader.headers().unwrap().iter().position(|header| header == name).expect(name);
        reader.records().map(|row| row.unwrap()[column].parse().unwrap()).collect()
    }

    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.current_dir(self.work.path()).env("TMPDIR", self.scratch.path()).env_remove("SLABWISE_LOG");
        // The tests may themselves run in a job, whose end is not theirs.
        command.env_remove("SLURM_JOB_ID").env_remove("SLURM_JOB_END_TIME");
        command
    }

    /// `mpirun`, still to be given a program.
    pub fn launcher(&self, ranks: usize) -> Command {
        let mut command = self.command("mpirun");
        command.envs(LAUNCHER_SETTINGS).args(env::var("SLABWISE_TEST_MPIRUN").unwrap_or_default().split_whitespace());
        command.args(["-n", &ranks.to_string()]);
        command
    }

    /// The solver without a launcher. White space separates the `arguments`.
    pub fn solver(&self, arguments: &str) -> Command {
        let mut command = self.command(binary());
        command.args(arguments.split_whitespace());
        command
    }

    pub fn mpirun(&self, ranks: usize, arguments: &str) -> Command {
        let mut command = self.launcher(ranks);
        command.arg(binary()).args(arguments.split_whitespace());
        command
    }

    /// Each rank runs a shell `script`, in which `$rank` is its number and `"$@"` the solver's command.
    pub fn mpirun_through(&self, ranks: usize, script: &str, arguments: &str) -> Command {
        let script = format!("rank=${{OMPI_COMM_WORLD_RANK:-$PMI_RANK}}; {script}");
        let mut command = self.launcher(ranks);
        command.args(["sh", "-c", &script, "sh", &binary()]).args(arguments.split_whitespace());
        command
    }
}

pub fn files_under(folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).into_iter().flatten().map(|entry| entry.unwrap().path());
    paths.flat_map(|path| if path.is_dir() { files_under(&path) } else { vec![path] }).collect()
}
