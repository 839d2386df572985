//! `solver run`.

use super::placement::PlacementArguments;
use super::{console, demo};
use crate::case::{Case, Source, duration};
use crate::comm::{Communicator, HeldSignals, check_launcher, launcher_rank};
use crate::error::{Error, Result};
use crate::output::{Destination, Earlier, names};
use crate::run::job::{self, Ending, Limits};
use crate::run::stop::{Reason, Signals};
use crate::run::trace::traced;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::{Duration, Instant};

#[derive(clap::Args)]
pub struct Arguments {
    /// A .toml file, a built-in case's name or an astaroth.conf [default: ./case.toml, or else a short demo]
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
    let named = || arguments.case.as_deref().or_else(local);
    let is_demo = comm.on_root(|| Ok(named().is_none()))?;
    let has_folder = !is_demo || arguments.output.is_some();
    let signals = if has_folder { comm.agree(Signals::listen())? } else { Signals::default() };
    drop(held);

    let placement = arguments.placement.apply(comm)?;
    let source = comm.on_root(|| named().map(Source::find).transpose())?;
    if is_demo && arguments.resume {
        return Err(Error::input("--resume needs the case: give the same one as before, or the folder's case.toml"));
    }
    let source = source.unwrap_or_else(|| demo::source(comm.size(), &placement.devices));
    let case = comm.agree(Case::unchecked(source, &arguments.overrides))?;
    let home = comm.on_root(|| Ok(named().filter(|_| arguments.resume).and_then(Destination::around)))?;
    let folder = arguments.output.clone().or(home).or_else(|| (!is_demo).then(|| Path::new("out").join(&case.name)));
    let earlier = match arguments {
        Arguments { resume: true, .. } => Earlier::Resume,
        Arguments { overwrite: true, .. } => Earlier::Overwrite,
        _ => Earlier::Refuse,
    };
    let destination = folder.map(|path| Destination { path, earlier });

    let limits = Limits { started, walltime: arguments.walltime, signals };
    let ending =
        traced(arguments.trace.as_deref(), comm, || job::run(&case, comm, &placement, destination.as_ref(), &limits))?;

    let folder = destination.as_ref().map(|destination| destination.path.as_path());
    console::print_once(comm, last_line(&ending, folder))?;
    Ok(if matches!(ending, Ending::Ran(summary) if summary.stop.is_some()) {
        STOPPED.into()
    } else {
        ExitCode::SUCCESS
    })
}

fn last_line(ending: &Ending, folder: Option<&Path>) -> String {
    let place = |folder: &Path| format!("results are in {}", folder.display());
    let (state, step, time, rest) = match ending {
        Ending::AlreadyFinished(clock) => ("already finished".into(), clock.step, clock.time, folder.map(place)),
        Ending::Ran(summary) => {
            let state = summary.stop.map_or("finished".into(), |reason| format!("stopped by {}", reason.name()));
            let rest = folder.map_or_else(|| demo::results(&summary.diagnostics), place);
            let advice = match summary.stop {
                Some(Reason::StopFile) => format!("; remove {} there, and go on with --resume", names::STOP),
                Some(_) => "; go on with --resume".into(),
                None => String::new(),
            };
            (state, summary.steps, summary.time, Some(rest + &advice))
        }
    };
    format!("{state} at step {step}, time {time}; {}", rest.unwrap_or_default())
}
