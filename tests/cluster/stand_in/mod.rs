//! Jobs on many GPUs where there is none, over the strict stand-in for CUDA that `driver/stand_in.h` describes.

mod atoms;
mod budgets;
mod detection;
mod list_builds;
mod machines;

use crate::common::{Outcome, Run, Sandbox, WALLED};
use std::collections::BTreeMap;
use std::ffi::OsString;
use std::os::unix::fs::symlink;
use std::process::Command;
use std::sync::OnceLock;
use std::{env, fs};

macro_rules! sources {
    ($($name:literal),*) => { [$(($name, include_str!(concat!("driver/", $name)))),*] };
}

const SOURCES: [(&str, &str); 14] = sources![
    "stand_in.h",
    "accesses.c",
    "copies.c",
    "devices.c",
    "graphs.c",
    "grid_kernels.c",
    "job.c",
    "kernels.c",
    "memory.c",
    "mpi.c",
    "nvrtc.c",
    "particle_kernels.c",
    "signals.c",
    "streams.c"
];

/// The stand-in as a shared library, which is built once for the MPI that the solver was built with.
fn library() -> &'static [u8] {
    const BUILD: &str = r#"
        set -- -O1 -Wall -shared -fPIC -fvisibility=hidden -Wl,-z,lazy *.c -o library
        if [ -n "$MPI_PKG_CONFIG" ]; then eval cc "$(pkg-config --cflags "$MPI_PKG_CONFIG")" '"$@"'
        elif [ -n "$CRAY_MPICH_DIR" ]; then cc -I"$CRAY_MPICH_DIR/include" "$@"
        else "${MPICC:-mpicc}" "$@"
        fi"#;
    static LIBRARY: OnceLock<Vec<u8>> = OnceLock::new();
    LIBRARY.get_or_init(|| {
        let sandbox = Sandbox::new();
        SOURCES.iter().for_each(|(name, text)| sandbox.write(name, text));
        sandbox.command("sh").args(["-c", BUILD]).succeeds();
        fs::read(sandbox.path("library")).unwrap()
    })
}

/// What one process has counted, by the name of the call or the counter.
pub type Counts = BTreeMap<String, i64>;

/// Environment variables.
pub type Settings<'a> = &'a [(&'a str, &'a str)];

/// A sandbox whose jobs find the stand-in in place of CUDA, with eight GPUs unless their settings say otherwise.
pub struct StandIn {
    pub sandbox: Sandbox,
}

impl StandIn {
    pub fn new() -> Self {
        let sandbox = Sandbox::new();
        sandbox.write("walled.toml", WALLED);
        sandbox.write("waves.toml", include_str!("waves.toml"));
        sandbox
            .write("nvt.toml", &include_str!("../../../launch/cases/lj-melt.toml").replace("nve", "nvt temp 1 1 0.5"));
        fs::create_dir(sandbox.path("cuda")).unwrap();
        fs::write(sandbox.path("cuda/libcuda.so"), library()).unwrap();
        symlink("libcuda.so", sandbox.path("cuda/libnvrtc.so")).unwrap();
        Self { sandbox }
    }

    /// Lets a `command` find the stand-in, and forgets the reports of earlier jobs.
    pub fn prepare(&self, mut command: Command, settings: Settings) -> Command {
        let [libraries, reports, cache] = ["cuda", "reports", "cache"].map(|name| self.sandbox.path(name));
        _ = fs::remove_dir_all(&reports);
        fs::create_dir(&reports).unwrap();
        let inherited = env::var("LD_LIBRARY_PATH").unwrap_or_default();
        command.env("LD_LIBRARY_PATH", format!("{}:{inherited}", libraries.display()));
        // The stand-in's machine code must never reach the user's cache.
        command.env("SLABWISE_CACHE", cache).env("STAND_IN_FOLDER", reports).env("STAND_IN_GPUS", "8");
        command.envs(settings.iter().copied());
        command
    }

    /// The library path of a job, less the folders with a plain `libnvrtc.so`.
    pub fn search_path_without_nvrtc(&self) -> OsString {
        let inherited = env::var("LD_LIBRARY_PATH").unwrap_or_default();
        let folders = [self.sandbox.path("cuda")].into_iter().chain(env::split_paths(&inherited));
        env::join_paths(folders.filter(|folder| !folder.join("libnvrtc.so").exists())).unwrap()
    }

    /// The solver on this many `ranks`, with the stand-in watching MPI. A single rank needs no launcher.
    pub fn job(&self, ranks: usize, arguments: &str, settings: Settings) -> Command {
        let preloaded = r#"LD_PRELOAD="$PWD/cuda/libcuda.so" exec "$@""#;
        let command = match ranks {
            1 => self.sandbox.solver(arguments),
            _ => self.sandbox.mpirun_through(ranks, preloaded, arguments),
        };
        self.prepare(command, settings)
    }

    /// Runs a [job](Self::job) that must succeed without a violation.
    #[track_caller]
    pub fn run(&self, ranks: usize, arguments: &str, settings: Settings) -> Outcome {
        let outcome = self.job(ranks, arguments, settings).succeeds();
        assert!(self.violations().is_empty(), "{}{settings:?} {outcome}", self.violations());
        outcome
    }

    /// The violations of the latest job, one on each line.
    pub fn violations(&self) -> String {
        fs::read_to_string(self.sandbox.path("reports/violations")).unwrap_or_default()
    }

    /// The counts of the latest job's processes, in the order of their ranks.
    pub fn counts(&self) -> Vec<Counts> {
        let paths = crate::common::files_under(&self.sandbox.path("reports"));
        let mut paths: Vec<_> = paths.iter().filter(|path| path.to_string_lossy().contains("/counts-")).collect();
        paths.sort();
        let entry = |line: &str| line.split_once('=').map(|(name, count)| (name.into(), count.parse().unwrap()));
        paths.iter().map(|path| fs::read_to_string(path).unwrap().lines().filter_map(entry).collect()).collect()
    }
}

/// The sum of the counts whose names are `chosen`.
pub fn total(counts: &Counts, chosen: impl Fn(&str) -> bool) -> i64 {
    counts.iter().filter(|(name, _)| chosen(name)).map(|(_, count)| count).sum()
}
