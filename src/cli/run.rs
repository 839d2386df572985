//! `solver run`.

use super::lammps::ScriptArguments;
use super::placement::PlacementArguments;
use super::{console, demo};
use crate::case::{Input, Source, duration};
use crate::comm::{Communicator, HeldSignals, check_launcher, launcher_rank};
use crate::error::{Error, Result};
use crate::output::{Destination, Earlier, names};
use crate::run::job::{self, Ending, Limits};
use crate::run::md;
use crate::run::stop::{Reason, Signals};
use crate::run::trace::traced;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::{Duration, Instant};

#[derive(clap::Args)]
pub struct Arguments {
    /// A .toml file, a built-in case's name, an astaroth.conf, an opencfd-scu.in or a LAMMPS script
    /// [default: ./case.toml, or else a short demo]
    #[arg(conflicts_with = "script")]
    case: Option<PathBuf>,
    /// The folder for the results [default: out/<case name>; with --resume and a run's case.toml, that run's]
    #[arg(long, value_name = "DIR")]
    output: Option<PathBuf>,
    /// Replace the results of an earlier run in that folder
    #[arg(long)]
    overwrite: bool,
    /// Go on from the newest valid checkpoint in that folder, or start afresh if it has none
    #[arg(long, conflicts_with = "overwrite")]
    resume: bool,
    /// Checkpoint and stop within this time, such as 11h50m [default: what SLURM gives the job]
    #[arg(long, value_name = "TIME", value_parser = duration)]
    walltime: Option<Duration>,
    /// Override one key of the case; repeatable
    #[arg(long = "set", value_name = "TABLE.KEY=VALUE")]
    overrides: Vec<String>,
    /// Write a timeline of every rank and device, which ui.perfetto.dev opens
    #[arg(long, value_name = "FILE")]
    trace: Option<PathBuf>,
    #[command(flatten)]
    lammps: ScriptArguments,
    #[command(flatten)]
    placement: PlacementArguments,
}

/// `EX_TEMPFAIL` of sysexits.h: try again later.
const STOPPED: u8 = 75;

pub fn main(arguments: &Arguments) -> ExitCode {
    let (started, held) = (Instant::now(), Signals::hold());
    if let Err(error) = check_launcher() {
        return refuse_unjoined(error);
    }
    super::together(|comm| match comm.check_joined() {
        Ok(()) => run(arguments, comm, started, held),
        Err(error) => Ok(refuse_unjoined(error)),
    })
}

/// Tasks that MPI has not joined cannot wait for the first to speak, except by the clock.
fn refuse_unjoined(error: Error) -> ExitCode {
    if launcher_rank() > 0 {
        std::thread::sleep(Duration::from_secs(1));
    }
    console::conclude(Err::<(), _>(error), launcher_rank())
}

fn run(arguments: &Arguments, comm: &Communicator, started: Instant, held: HeldSignals) -> Result<ExitCode> {
    let local = || Some(Path::new("case.toml")).filter(|path| path.symlink_metadata().is_ok());
    let named = || arguments.lammps.script.as_deref().or(arguments.case.as_deref()).or_else(local);
    let is_demo = comm.on_root(|| Ok(named().is_none()))?;
    let has_folder = !is_demo || arguments.output.is_some();
    let signals = if has_folder { comm.agree(Signals::listen())? } else { Signals::default() };
    drop(held);

    let placement = arguments.placement.apply(comm)?;
    let source = comm.on_root(|| {
        named().map(if arguments.lammps.script.is_some() { Source::script } else { Source::find }).transpose()
    })?;
    if is_demo && arguments.resume {
        return Err(Error::input("--resume needs the case: give the same one as before, or the folder's case.toml"));
    }
    let source = source.unwrap_or_else(|| demo::source(comm.size(), &placement.devices));
    let input = comm.agree(arguments.lammps.input(source, &arguments.overrides))?;
    let name = match &input {
        Input::Grid(case) => &case.name,
        Input::Particles(script) => &script.name,
    };
    let home = comm.on_root(|| Ok(named().filter(|_| arguments.resume).and_then(Destination::around)))?;
    let folder = arguments.output.clone().or(home).or_else(|| (!is_demo).then(|| Path::new("out").join(name)));
    let earlier = match arguments {
        Arguments { resume: true, .. } => Earlier::Resume,
        Arguments { overwrite: true, .. } => Earlier::Overwrite,
        _ => Earlier::Refuse,
    };
    let destination = folder.map(|path| Destination { path, earlier });

    let limits = Limits { started, walltime: arguments.walltime, signals };
    let work = || match (&input, &destination) {
        (Input::Grid(case), _) => job::run(case, comm, &placement, destination.as_ref(), &limits),
        (Input::Particles(script), Some(destination)) => md::run(script, comm, &placement, destination, &limits),
        (Input::Particles(_), None) => Err(Error::input("the demo has no particles; try `solver lj-melt`")),
    };
    let ending = traced(arguments.trace.as_deref(), comm, work)?;

    let folder = destination.as_ref().map(|destination| destination.path.as_path());
    console::print_once(comm, last_line(&ending, folder))?;
    Ok(if ending.stop.is_some() { STOPPED.into() } else { ExitCode::SUCCESS })
}

fn last_line(Ending { step, time, has_run, stop, diagnostics, .. }: &Ending, folder: Option<&Path>) -> String {
    let finished = if *has_run { "finished" } else { "already finished" };
    let state = stop.map_or(finished.into(), |reason| format!("stopped by {}", reason.name()));
    let rest = folder.map_or_else(|| demo::results(diagnostics), |own| format!("results are in {}", own.display()));
    let advice = match stop {
        Some(Reason::StopFile) => format!("; remove {} there, and go on with --resume", names::STOP),
        Some(_) => "; go on with --resume".into(),
        None => String::new(),
    };
    format!("{state} at step {step}, time {time}; {rest}{advice}")
}
