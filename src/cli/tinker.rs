//! `solver analyze`, `solver dynamic` and `solver minimize`, which take the arguments of Tinker's programs.

use super::console::print;
use super::placement::PlacementArguments;
use super::run::JobArguments;
use crate::comm::Communicator;
use crate::error::{Error, Result};
use crate::particles::Arithmetic;
use crate::tinker::case::{AmoebaCase, Ensemble, TinkerCommand};
use crate::tinker::job::analysis::{self, Analysis};
use crate::tinker::job::stages;
use std::ffi::OsString;
use std::path::PathBuf;
use std::process::ExitCode;

#[derive(clap::Args)]
struct TinkerFiles {
    /// Tinker's coordinates; a name without an extension takes the highest version, such as FILE.xyz_2
    #[arg(value_name = "FILE.xyz")]
    xyz: PathBuf,
    /// The key file [default: FILE.key, or else tinker.key]
    #[arg(long, short, value_name = "FILE")]
    key: Option<PathBuf>,
    /// The parameter file, in place of those that the key file names
    #[arg(long, short, value_name = "FILE")]
    parameters: Option<String>,
    /// The arithmetic of the forces between atoms that are not bonded
    #[arg(long, default_value = "f64", value_parser = ["f64", "mixed"])]
    precision: String,
}

#[derive(clap::Args)]
pub struct Analyze {
    #[command(flatten)]
    files: TinkerFiles,
    /// What to print: E for the energy and its terms, V for the virial [default: E]
    letters: Vec<String>,
    /// Print the energies, forces, dipoles and virial as one line of JSON for each frame
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    placement: PlacementArguments,
}

#[derive(clap::Args)]
#[command(allow_negative_numbers = true)]
pub struct Dynamic {
    #[command(flatten)]
    files: TinkerFiles,
    /// The number of steps
    steps: u64,
    /// The length of a step, in femtoseconds
    dt_fs: f64,
    /// The time between frames of the trajectory, in picoseconds
    save_ps: f64,
    /// 1 or nve, 2 or nvt, and with a cell 3 or nph, 4 or npt
    ensemble: Ensemble,
    /// The temperature in kelvin and the pressure in atmospheres, of those that are constant [default: 298 and 1]
    #[arg(value_names = ["T", "P"], num_args = 0..=2)]
    targets: Vec<f64>,
    #[command(flatten)]
    job: JobArguments,
}

#[derive(clap::Args)]
#[command(allow_negative_numbers = true)]
pub struct Minimize {
    #[command(flatten)]
    files: TinkerFiles,
    /// The root mean square of the gradient per atom at which to stop, in kcal/mol/angstrom
    #[arg(default_value = "0.01")]
    gradient: f64,
    #[command(flatten)]
    job: JobArguments,
}

/// Rewrites Tinker's options into the form that `clap` reads, if the command line is that of one of these commands.
pub fn rewrite_options(given: &[OsString]) -> Option<Vec<OsString>> {
    let is_ours = ["analyze", "dynamic", "minimize"].iter().any(|name| given.get(1).is_some_and(|word| word == name));
    let rewrite = |word: &OsString| word.to_str().and_then(long_option).map_or_else(|| word.clone(), OsString::from);
    is_ours.then(|| given.iter().map(rewrite).collect())
}

/// Tinker looks only at an option's first letter, in either case, so its users write `-k`, `-K` and `-key` alike.
fn long_option(word: &str) -> Option<&'static str> {
    const OPTIONS: [(&str, &str); 4] = [
        ("-keyfile", "--key"),
        ("-parameters", "--parameters"),
        ("-prmfile", "--parameters"),
        ("-threads", "--threads"),
    ];
    let word = word.to_lowercase();
    OPTIONS.iter().find(|(whole, _)| word.len() > 1 && whole.starts_with(&word)).map(|&(_, long)| long)
}

pub fn analyze(Analyze { files, letters, json, placement }: &Analyze, comm: &Communicator) -> Result<()> {
    if let Some(file) = letters.iter().find(|word| word.contains(['.', '/'])) {
        return Err(Error::input(format!("`{file}` is no option letter; name a parameter file with -p")));
    }
    let letters = letters.concat().to_uppercase().replace([',', ' '], "");
    if let Some(letter) = letters.chars().find(|letter| !"EV".contains(*letter)) {
        let known = "there are E for the energy and V for the virial, and --json adds forces and dipoles";
        return Err(Error::input(format!("the option letter `{letter}` is not supported; {known}")));
    }
    let text = |frame: usize, analysis: &Analysis| {
        let parts = [
            (frame > 1).then(|| format!("\n Analysis for Archive Structure : {frame:16}")),
            (letters.is_empty() || letters.contains('E')).then(|| analysis.energy_table()),
            letters.contains('V').then(|| analysis.virial_table()),
        ];
        parts.into_iter().flatten().collect::<Vec<_>>().join("\n")
    };
    let arithmetic = if files.precision == "mixed" { Arithmetic::Mixed } else { Arithmetic::F64 };
    analysis::run(files.command(&[]), arithmetic, comm, &placement.apply(comm)?, |machine, frame, analysis| {
        if *json { analysis.print_json(machine) } else { comm.on_root(|| print(text(frame, &analysis))) }
    })
}

pub fn dynamic(Dynamic { files, steps, dt_fs, save_ps, ensemble, targets, job }: &Dynamic) -> ExitCode {
    files.run(job, &|command| command.dynamic(*steps, *dt_fs, *save_ps, *ensemble, targets))
}

pub fn minimize(Minimize { files, gradient, job }: &Minimize) -> ExitCode {
    files.run(job, &|command| command.minimize(*gradient))
}

impl TinkerFiles {
    fn command<'a>(&'a self, overrides: &'a [String]) -> TinkerCommand<'a> {
        let (key, parameters) = (self.key.as_deref(), self.parameters.as_deref());
        TinkerCommand { xyz: &self.xyz, key, parameters, precision: &self.precision, overrides }
    }

    fn run(&self, job: &JobArguments, make_case: &dyn Fn(&TinkerCommand) -> Result<AmoebaCase>) -> ExitCode {
        let is_demo = || false;
        job.run(&is_demo, &|comm, _, earlier| {
            let mut case = comm.agree(make_case(&self.command(&job.overrides)))?;
            // A folder that the user has chosen gets all results.
            case.beside.take_if(|_| job.output.is_some());
            let folder = stages::choose(comm, &mut case, earlier)?;
            Ok((std::sync::Arc::new(case), folder))
        })
    }
}
