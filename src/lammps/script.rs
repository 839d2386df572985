//! A case of molecular dynamics: the commands of a script or of a case file, and how they are to be run.

use super::language::lines::{self, Listing};
use super::lowering::{LoweredCase, lower};
use super::molecule::Molecule;
use crate::case::{CheckpointSettings, MaxDrift};
use crate::error::{Error, Result, suggestion};
use crate::input::document::{Document, constants, read, refusal, section, shortened};
use crate::math::formula::number::with_constants;
use crate::output::checkpoint::CaseValues;
use crate::particles::Arithmetic;
use serde::Deserialize;
use std::collections::BTreeMap;
use std::path::PathBuf;
use std::rc::Rc;
use toml::{Table, Value};

pub struct Script {
    pub name: String,
    pub arithmetic: Arithmetic,
    pub checkpoints: Option<CheckpointSettings>,
    pub has_series: bool,
    pub max_drift: MaxDrift,
    /// The options of the command line that affect only the speed of LAMMPS.
    pub passed_over: Vec<String>,
    /// The file that the script or the case came from.
    pub path: Option<PathBuf>,
    pub(super) listing: Rc<Listing>,
    /// The folder that the script's relative paths are resolved against.
    pub folder: PathBuf,
    /// Whether the script's files go into that folder too, as in LAMMPS, and not into the output folder.
    pub writes_in_place: bool,
    /// The variables that `-var` has given, with their values.
    pub(super) variables: BTreeMap<String, Vec<String>>,
    pub(super) log: Option<String>,
    pub(super) molecules: BTreeMap<String, Rc<Molecule>>,
    table: Table,
}

/// The table `[script]`: a whole script, with what its command line said.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Embedded {
    text: String,
    /// The name of the script in messages.
    file: Option<String>,
    /// Pairs of a name and a value. A name that comes again gains another value.
    #[serde(default)]
    variables: Vec<[String; 2]>,
    log: Option<String>,
}

impl Script {
    pub(crate) fn new(document: &Document) -> Result<Self> {
        let resolve = || {
            let constants = constants(section(document, "constants")?)?;
            with_constants(&constants, || Self::validate(document, &constants))
        };
        resolve().map_err(|error| if error.place().is_some() { error } else { document.locate(error) })
    }

    fn validate(document: &Document, constants: &crate::math::formula::Constants) -> Result<Self> {
        let is_embedded = document.table.contains_key("script");
        let tables: &[&str] = if is_embedded { &["script"] } else { &["constants", "md"] };
        let keys = [&["physics", "precision", "folder", "time", "output"], tables].concat();
        if let Some(key) = document.table.keys().find(|key| !keys.contains(&key.as_str())) {
            let advice = if is_embedded { "; a script takes `-var NAME VALUE`".into() } else { suggestion(key, keys) };
            return Err(refusal(key, format!("unknown key{advice}")));
        }
        let optional = |key: &str| document.table.get(key).cloned();
        let folder = document.given_folder()?;
        let (mut time, mut output) = (section(document, "time")?, section(document, "output")?);
        let mut script = Self {
            name: document.name.clone(),
            arithmetic: optional("precision").map(|word| read("precision", word)).transpose()?.unwrap_or_default(),
            checkpoints: CheckpointSettings::read(output.remove("checkpoints"))?,
            has_series: output.get("series").and_then(Value::as_bool) != Some(false),
            max_drift: MaxDrift::take(&mut time)?,
            passed_over: Vec::new(),
            path: document.path.clone(),
            listing: Rc::default(),
            folder: shortened(&folder),
            writes_in_place: is_embedded,
            variables: BTreeMap::new(),
            log: None,
            molecules: BTreeMap::new(),
            table: document.table.clone(),
        };
        script.table.insert("folder".into(), folder.to_string_lossy().as_ref().into());
        script.table.insert("precision".into(), Value::try_from(script.arithmetic).expect("it is a word"));
        if !is_embedded {
            let LoweredCase { lines, molecules } = lower(document, constants, time, output)?;
            return Ok(Self { listing: Listing::new(lines), molecules, ..script });
        }
        if let Some(key) = time.keys().next() {
            return Err(refusal(&format!("time.{key}"), "unknown key; a script takes `-var NAME VALUE`"));
        }
        if let Some((key, _)) = output.iter().find(|(key, value)| *key != "series" || !value.is_bool()) {
            return Err(refusal(&format!("output.{key}"), "a script's own commands say what it writes, and when"));
        }
        let Embedded { text, file, variables, log } = read("script", section(document, "script")?)?;
        variables.into_iter().for_each(|[name, value]| script.variables.entry(name).or_default().push(value));
        script.log = Some(log.unwrap_or("log.lammps".into())).filter(|name| name != "none");
        script.listing = Listing::new(lines::commands(file.as_deref().unwrap_or("script"), &text)?);
        if script.listing.lines.is_empty() {
            return Err(Error::input("the script has no command").at_place(&document.label));
        }
        Ok(script)
    }

    /// A case file that repeats the run from any folder.
    pub fn resolved(&self) -> String {
        self.table.to_string()
    }

    /// All that could make two jobs of a run differ, by dotted key. A checksum stands for the text of a script.
    pub fn settings(&self) -> CaseValues {
        fn add(all: &mut CaseValues, key: String, value: &Value) {
            match value {
                Value::Table(table) => table.iter().for_each(|(name, item)| add(all, format!("{key}.{name}"), item)),
                _ if ["folder", "script.file"].contains(&key.as_str()) => {}
                _ if key == "script.text" => {
                    let checksum = crc32fast::hash(value.as_str().unwrap_or_default().as_bytes());
                    all.insert(key, format!("checksum {checksum:08x}").into());
                }
                _ => drop(all.insert(key, serde_json::to_value(value).unwrap_or_default())),
            }
        }
        let mut all = CaseValues::new();
        self.table.iter().for_each(|(key, value)| add(&mut all, key.clone(), value));
        all
    }
}
