//! The command line of `solver`, with one file per subcommand.
//!
//! [`main`] parses the arguments, and starts a subcommand on all ranks or on the first alone. `run.rs` reads a case and
//! hands it to [`job::run`](crate::job::run), which is the place to go on reading.

mod bench;
mod cases;
mod completions;
mod console;
mod demo;
mod doctor;
mod lammps;
mod manual;
mod placement;
mod plan;
mod report;
mod run;
mod scale;
mod tinker;
mod verify;

use crate::comm::{self, Communicator, launcher_rank};
use crate::error::{Error, Result};
use crate::job::stdout::delivered;
use crate::output::VERSION;
use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};
use std::process::{ExitCode, Termination};

/// MHD, waves, compressible flow and molecular dynamics, with AMOEBA too, on many GPUs or CPUs. Start it under mpirun or srun to use several ranks.
#[derive(Parser)]
#[command(name = "solver", args_conflicts_with_subcommands = true)]
#[command(
    after_help = "Exit codes: 0 finished, 2 bad input, 3 the solution failed, 75 stopped early and resumable, 1 anything else."
)]
struct CommandLine {
    #[command(subcommand)]
    command: Option<SolverCommand>,
    #[command(flatten)]
    run: run::Arguments,
}

#[derive(Subcommand)]
enum SolverCommand {
    /// Run a case (the default)
    Run(run::Arguments),
    /// Print the AMOEBA energy of Tinker's coordinates, or its forces and dipoles too
    Analyze(tinker::Analyze),
    /// Run AMOEBA dynamics, with the arguments of Tinker's program
    Dynamic(tinker::Dynamic),
    /// Minimise the AMOEBA energy, with the arguments of Tinker's program
    Minimize(tinker::Minimize),
    /// List the built-in cases, or print one to start from
    Cases(cases::Arguments),
    /// Show the layout, memory, halos and disk that a case would take, and predict its speed
    Plan(plan::Arguments),
    /// Examine MPI, the GPUs, the binding and the links of this machine
    Doctor(doctor::Arguments),
    /// Check this machine's ranks and devices against exact solutions
    Verify(verify::Arguments),
    /// Measure speed and memory on this machine
    Bench(bench::Arguments),
    /// Time a case on several numbers of ranks, here or as SLURM jobs
    Scale(scale::Arguments),
    #[command(hide = true)]
    Trial(scale::TrialArguments),
    /// Write a page of plots about a run or a scaling study
    Report(report::Arguments),
    /// Print the script that completes these commands and options in a shell
    Completions(completions::Arguments),
    /// Print the man page, or write those of all commands into a folder
    Manual(manual::Arguments),
}

/// Runs the whole program. `--version` names the `commit` that it was built from.
pub fn main(commit: &str) -> ExitCode {
    let version: &str = format!("{VERSION} (commit {commit}, {})", comm::library()).leak();
    let definition = || CommandLine::command().version(version);
    let given: Vec<_> = std::env::args_os().collect();
    let matches = definition().try_get_matches_from(tinker::respelt(&given).unwrap_or_else(|| lammps::respelt(given)));
    let command = match matches.and_then(|matches| CommandLine::from_arg_matches(&matches)) {
        Ok(CommandLine { command, run }) => command.unwrap_or(SolverCommand::Run(run)),
        Err(mistake) if mistake.use_stderr() => return on_all_ranks(|_| Err::<(), _>(usage_error(&mistake))),
        Err(help) => return on_first_rank(|| delivered(help.print())),
    };
    match command {
        SolverCommand::Run(arguments) => run::main(&arguments),
        SolverCommand::Analyze(arguments) => on_all_ranks(|comm| tinker::analyze(&arguments, comm)),
        SolverCommand::Dynamic(arguments) => tinker::dynamic(&arguments),
        SolverCommand::Minimize(arguments) => tinker::minimize(&arguments),
        SolverCommand::Cases(arguments) => on_first_rank(|| cases::main(&arguments)),
        SolverCommand::Plan(arguments) if arguments.measure => on_all_ranks(|comm| plan::main(&arguments, comm)),
        SolverCommand::Plan(arguments) => on_first_rank(|| plan::main(&arguments, &Communicator::single())),
        SolverCommand::Doctor(arguments) => on_all_ranks(|comm| doctor::main(&arguments, comm)),
        SolverCommand::Bench(arguments) if arguments.list => on_first_rank(bench::list),
        SolverCommand::Bench(arguments) => on_all_ranks(|comm| bench::main(&arguments, comm)),
        SolverCommand::Scale(arguments) => on_first_rank(|| scale::main(&arguments)),
        SolverCommand::Trial(arguments) => on_all_ranks(|comm| scale::trial(&arguments, comm)),
        SolverCommand::Report(arguments) => on_first_rank(|| report::main(&arguments)),
        SolverCommand::Verify(arguments) => on_all_ranks(|comm| verify::main(&arguments, comm)),
        SolverCommand::Completions(arguments) => on_first_rank(|| completions::main(&arguments, definition())),
        SolverCommand::Manual(arguments) => on_first_rank(|| manual::main(&arguments, definition().version(VERSION))),
    }
}

fn usage_error(mistake: &clap::Error) -> Error {
    Error::input(mistake.to_string().trim_start_matches("error: ").trim_end())
}

/// Starts MPI and runs a command on all ranks, which must come to the same result.
fn on_all_ranks<T: Termination>(command: impl FnOnce(&Communicator) -> Result<T>) -> ExitCode {
    let comm = match Communicator::world() {
        Ok(comm) => comm,
        Err(error) => return console::conclude(Err::<(), _>(error), 0),
    };
    console::start_log(comm.rank());
    let code = console::conclude(command(&comm), comm.rank());
    // A launcher kills all ranks when one exits with an error, so none leaves before rank 0 has spoken.
    comm.barrier();
    code
}

/// Runs a command that needs no MPI. Under a launcher, the ranks after the first have nothing to do.
fn on_first_rank(command: impl FnOnce() -> Result<()>) -> ExitCode {
    if launcher_rank() > 0 {
        return ExitCode::SUCCESS;
    }
    console::start_log(0);
    console::conclude(command(), 0)
}
