//! The command-line options of LAMMPS, which start with one dash.

use crate::api::front_ends::{self, CaseInput};
use crate::case::CaseSource;
use crate::error::{Error, Result};
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// The options that are ignored. They choose an accelerator package, or concern the messages of LAMMPS.
const IGNORED: [&str; 10] = ["-sf", "-suffix", "-pk", "-package", "-k", "-kokkos", "-nc", "-nocite", "-nb", "-nonbuf"];

#[derive(clap::Args)]
#[command(next_help_heading = "LAMMPS scripts (also with one dash, as in -in)")]
pub struct ScriptArguments {
    /// The script, whatever its name
    #[arg(long = "in", value_name = "FILE")]
    pub script: Option<PathBuf>,
    /// Define an index variable, which overrides the script's; repeatable
    #[arg(long = "var", num_args = 2, value_names = ["NAME", "VALUE"], allow_hyphen_values = true)]
    variables: Vec<String>,
    /// The log, or none [default: log.lammps]
    #[arg(long, value_name = "FILE")]
    log: Option<String>,
    #[arg(long, hide = true, allow_hyphen_values = true)]
    passed_over: Vec<String>,
}

impl ScriptArguments {
    /// The script of `-in`, or else the `case`.
    pub fn source(&self, case: Option<&Path>) -> Result<CaseSource> {
        self.script.as_deref().map_or_else(|| CaseSource::find(case.unwrap_or(Path::new(""))), CaseSource::script)
    }

    /// Reads a case, with these options and the `overrides` of `--set`.
    pub fn input(&self, source: CaseSource, overrides: &[String]) -> Result<Arc<dyn CaseInput>> {
        let pairs: Vec<_> = self.variables.chunks(2).map(<[_]>::to_vec).collect();
        let variables = (!pairs.is_empty()).then(|| format!("script.variables={}", toml::Value::from(pairs)));
        let log = self.log.as_deref().map(|name| format!("script.log={}", toml::Value::from(name)));
        let settings: Vec<_> = variables.into_iter().chain(log).collect();
        if !settings.is_empty() && !source.is_script() {
            return Err(Error::input("-var and -log are for LAMMPS scripts; a case file takes --set"));
        }
        front_ends::read(source.document(&[overrides, &settings].concat())?, &self.passed_over)
    }
}

/// Rewrites the options of LAMMPS in a command line into the form that `clap` reads.
pub fn rewrite_options(given: Vec<OsString>) -> Vec<OsString> {
    // Without -in, the word after the value of a variable is the case.
    let most_values = if given.iter().any(|word| word == "-in" || word == "-i") { usize::MAX } else { 1 };
    let is_value =
        |word: &OsString| word.to_str().is_none_or(|word| !word.starts_with('-') || word.parse::<f64>().is_ok());
    let (mut given, mut words) = (given.into_iter().peekable(), Vec::new());
    while let Some(word) = given.next() {
        match word.to_str().unwrap_or_default() {
            "-in" | "-i" => words.push("--in".into()),
            "-log" | "-l" => words.push("--log".into()),
            "-var" | "-v" => {
                let (name, first) = (given.next(), given.next());
                words.extend(["--var".into()].into_iter().chain(name.clone()).chain(first));
                for value in std::iter::from_fn(|| given.next_if(is_value)).take(most_values - 1) {
                    words.extend(["--var".into(), name.clone().unwrap_or_default(), value]);
                }
            }
            option if IGNORED.contains(&option) => {
                let count = if option.starts_with("-n") { 0 } else { most_values };
                std::iter::from_fn(|| given.next_if(is_value)).take(count).for_each(drop);
                words.extend(["--passed-over".into(), word]);
            }
            _ => words.push(word),
        }
    }
    words
}
