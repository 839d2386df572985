//! The cases that the arguments of Tinker's programs `dynamic` and `minimize` stand for.

use super::method::PICOSECOND;
use super::{AmoebaCase, path_value};
use crate::error::{Error, Result};
use crate::input::document::Document;
use crate::tinker::files as tinker;
use std::path::Path;
use std::str::FromStr;
use toml::Value;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Ensemble {
    Nve,
    Nvt,
    Nph,
    Npt,
}

impl FromStr for Ensemble {
    type Err = &'static str;

    fn from_str(word: &str) -> Result<Self, Self::Err> {
        match word.to_lowercase().as_str() {
            "1" | "nve" => Ok(Self::Nve),
            "2" | "nvt" => Ok(Self::Nvt),
            "3" | "nph" => Ok(Self::Nph),
            "4" | "npt" => Ok(Self::Npt),
            _ => Err("give 1 or nve, 2 or nvt, 3 or nph, or 4 or npt"),
        }
    }
}

/// The arguments that `dynamic`, `minimize` and `analyze` have in common.
pub struct TinkerCommand<'a> {
    pub xyz: &'a Path,
    pub key: Option<&'a Path>,
    /// A parameter file in place of the key file's.
    pub parameters: Option<&'a str>,
    pub precision: &'a str,
    /// The values of `--set`, each of which is `table.key=VALUE`.
    pub overrides: &'a [String],
}

/// The key of a case, its value, and the argument that gave it.
type CommandArgument = (&'static str, Value, &'static str);

impl TinkerCommand<'_> {
    /// The case of `dynamic`, with steps of `dt` femtoseconds and a frame every `save` picoseconds. The `targets` are
    /// the temperature, the pressure or both, as the ensemble has them.
    pub fn dynamic(&self, steps: u64, dt: f64, save: f64, ensemble: Ensemble, targets: &[f64]) -> Result<AmoebaCase> {
        const TEMPERATURE: (&str, f64, &str) = ("amoeba.temperature", 298.0, "T");
        const PRESSURE: (&str, f64, &str) = ("amoeba.pressure", 1.0, "ENSEMBLE");
        let (controlled, advice): (&[_], _) = match ensemble {
            Ensemble::Nve => (&[], "at constant energy Tinker takes no temperature or pressure"),
            Ensemble::Nvt => (&[TEMPERATURE], "at constant volume Tinker takes no pressure"),
            Ensemble::Nph if targets.len() > 1 => {
                return Err(Error::input("ensemble 3 (NPH) takes one more number, the pressure"));
            }
            Ensemble::Nph => (&[PRESSURE], ""),
            Ensemble::Npt => (&[TEMPERATURE, PRESSURE], ""),
        };
        let mut entries: Vec<CommandArgument> = vec![
            ("time.steps", Value::Float(steps as f64), "STEPS"),
            ("time.dt", dt.into(), "DT_FS"),
            ("output.trajectory.time", (save * PICOSECOND).into(), "SAVE_PS"),
        ];
        for (n, &(key, usual, place)) in controlled.iter().enumerate() {
            entries.push((key, (*targets.get(n).unwrap_or(&usual)).into(), place));
        }
        let xyz = tinker::find_xyz(self.xyz)?;
        let restart = tinker::latest(&xyz.with_extension("dyn"));
        entries.extend(restart.map(|path| ("amoeba.dyn", path_value(&path), "FILE.xyz")));
        let mut case = self.case(&xyz, "", entries)?;
        if let Some(unused) = targets.get(controlled.len()) {
            let hint = "; --set amoeba.initial_temperature=T gives the atoms velocities";
            let hint = if controlled.is_empty() { hint } else { "" };
            case.document.warnings.push(format!("the argument {unused} is not used, as {advice}{hint}"));
        }
        Ok(case)
    }

    pub fn minimize(&self, gradient: f64) -> Result<AmoebaCase> {
        let xyz = tinker::find_xyz(self.xyz)?;
        // A repeated `minimize` reads the next version, such as NAME.xyz_2, and so gets a folder of its own.
        let version = xyz.extension().and_then(|end| end.to_str()?.strip_prefix("xyz")).unwrap_or_default();
        let entries = vec![("amoeba.minimize.gradient", gradient.into(), "GRADIENT")];
        self.case(&xyz, &format!("{version}-minimize"), entries)
    }

    fn case(&self, xyz: &Path, suffix: &str, entries: Vec<CommandArgument>) -> Result<AmoebaCase> {
        let name = format!("{}{suffix}", xyz.file_stem().unwrap_or_default().display());
        let key = tinker::find_key(xyz, self.key)?;
        if let Some(path) = [xyz].into_iter().chain(key.as_deref()).find(|path| path.to_str().is_none()) {
            return Err(Error::input("a path must be valid UTF-8").at_place(path.display()));
        }
        let mut document = Document::empty(name, xyz.display().to_string(), None);
        let common = [
            ("physics", "amoeba".into(), "FILE.xyz"),
            ("precision", self.precision.into(), "--precision"),
            ("amoeba.xyz", path_value(xyz), "FILE.xyz"),
            ("amoeba.key", key.as_deref().map_or(false.into(), path_value), "--key"),
        ];
        let parameters = self.parameters.map(|name| ("amoeba.parameters", name.into(), "--parameters"));
        for (key, value, place) in common.into_iter().chain(parameters).chain(entries) {
            document.insert(key, value, place.into())?;
        }
        document.assign_all(self.overrides)?;
        Ok(AmoebaCase { beside: Some(xyz.into()), is_command: true, ..AmoebaCase::new(document)? })
    }
}
