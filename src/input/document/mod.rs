//! A case as a table of values, each of which remembers where it was written.

mod folding;
mod values;

pub use values::{constants, file_of, file_value, integer, is_wanted, read, refusal, require, table, table_of};

use crate::error::{Cause, Context, Error, Result, suggestion};
use folding::Folding;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use toml::de::{DeTable, DeValue};
use toml::{Table, Value};

/// Dotted keys, each with the key of the same table that setting it removes.
const ALTERNATIVES: [(&str, &str); 4] =
    [("time.dt", "cfl"), ("time.cfl", "dt"), ("grid.spacing", "size"), ("grid.size", "spacing")];
const DEEPEST_KEY: usize = 8;
/// The longest key in bytes, with the names of the tables that hold it.
const LONGEST_KEY: usize = 256;
const MOST_KEYS: usize = 100_000;

#[derive(Clone, Debug)]
pub struct Document {
    pub name: String,
    /// The name of the whole document in messages, such as the name of its file.
    pub label: String,
    pub path: Option<PathBuf>,
    pub table: Table,
    pub warnings: Vec<String>,
    pub deferred: Option<Arc<dyn Deferred>>,
    /// Where each dotted key was written, such as `case.toml:12` or `--set time.end=1`.
    places: BTreeMap<String, String>,
}

/// The part of an import that has to wait until all overrides are known.
pub trait Deferred: std::fmt::Debug + Send + Sync {
    /// Checks the `document`, and adds the keys that follow from it. An error has its place.
    fn complete(&self, document: &mut Document) -> Result<()>;
}

impl Document {
    pub fn empty(name: String, label: String, path: Option<PathBuf>) -> Self {
        Self { name, label, path, table: Table::new(), warnings: Vec::new(), deferred: None, places: BTreeMap::new() }
    }

    pub fn parse(&mut self, text: &str) -> Result<()> {
        let breaks: Vec<_> = text.match_indices('\n').map(|(offset, _)| offset).collect();
        let line = |offset: usize| breaks.partition_point(|&end| end < offset);
        let label = self.label.clone();
        let place = |offset: usize| format!("{label}:{}", line(offset) + 1);
        let syntax = |error: toml::de::Error| {
            let offset = error.span().map_or(0, |span| span.start);
            let excerpt = text.lines().nth(line(offset)).unwrap_or_default().trim();
            Error::new(Cause::Syntax, format!("{}\n    {excerpt:.100}", error.message())).at_place(place(offset))
        };
        let spanned = DeTable::parse(text).map_err(syntax)?;
        check_keys(spanned.get_ref(), 0, &mut 0)
            .map_err(|(offset, rule)| Error::input(rule).at_place(place(offset)))?;
        let table: Table = text.parse().map_err(syntax)?;
        let folding = Folding::of(&table);
        self.record_places(folding, "", spanned.get_ref(), &place);
        self.table = folding.table("", table).map_err(|error| self.locate(error))?;
        Ok(())
    }

    fn record_places(&mut self, folding: Folding, parent: &str, table: &DeTable, place: &dyn Fn(usize) -> String) {
        for (name, value) in table {
            let key = join(parent, &folding.name(parent, name.get_ref()));
            if let DeValue::Table(inner) = value.get_ref() {
                self.record_places(folding, &key, inner, place);
            }
            if let (DeValue::Array(stages), "md.stage") = (value.get_ref(), key.as_str()) {
                for (number, stage) in stages.iter().enumerate() {
                    let key = format!("{key}[{number}]");
                    if let DeValue::Table(keys) = stage.get_ref() {
                        self.record_places(folding, &key, keys, place);
                    }
                    self.places.insert(key, place(stage.span().start));
                }
            }
            self.places.insert(key, place(name.span().start));
        }
    }

    /// Applies each `table.key=VALUE` of the command line.
    pub fn assign_all(&mut self, assignments: &[String]) -> Result<()> {
        let declared = self.constants();
        for assignment in assignments {
            let place = format!("--set {assignment:.100}");
            let malformed = || Error::new(Cause::Syntax, "expected table.key=VALUE").at_place(&place);
            let (key, value) = assignment.split_once('=').ok_or_else(malformed)?;
            self.set(key, value, place)?;
        }
        // A new constant that no formula uses is a misspelt old one.
        let is_used = |name: &str| self.table.values().any(|value| mentions(value, name));
        let mut names = self.constants().into_iter().map(|(name, _)| name);
        let Some(unused) = names.find(|name| !declared.contains_key(name) && !is_used(name)) else { return Ok(()) };
        let nearest = suggestion(&unused, declared.keys().map(String::as_str));
        Err(self.locate(refusal(&join("constants", &unused), format!("the case has no such constant{nearest}"))))
    }

    fn constants(&self) -> Table {
        self.table.get("constants").and_then(Value::as_table).cloned().unwrap_or_default()
    }

    /// Sets a dotted `key` that was given at `place`. `value` is TOML, or else a bare string.
    pub fn set(&mut self, key: &str, value: &str, place: String) -> Result<()> {
        let value = value.trim();
        self.insert(key, value.parse().unwrap_or_else(|_| value.into()), place)
    }

    pub fn insert(&mut self, key: &str, value: Value, place: String) -> Result<()> {
        let names: Vec<_> = key.split('.').map(str::trim).collect();
        if names.contains(&"") || names.len() > DEEPEST_KEY {
            return Err(Error::new(Cause::Syntax, "expected a key such as time.steps").at_place(place));
        }
        let folding = Folding::of(&self.table);
        let (mut table, mut parent) = (&mut self.table, String::new());
        for name in &names[..names.len() - 1] {
            let name = folding.name(&parent, name);
            parent = join(&parent, &name);
            let entry = table.entry(name).or_insert(false.into());
            if !entry.is_table() {
                *entry = Table::new().into();
                self.places.insert(parent.clone(), place.clone());
            }
            table = entry.as_table_mut().expect("it was made a table");
        }
        let name = folding.name(&parent, names[names.len() - 1]);
        let key = join(&parent, &name);
        if let Some((_, other)) = ALTERNATIVES.into_iter().find(|&(known, _)| known == key) {
            table.remove(other);
        }
        table.insert(name, folding.value(&key, value).map_err(|error| error.at_place(&place))?);
        let inside = format!("{key}.");
        self.places.retain(|known, _| !known.starts_with(&inside));
        self.places.insert(key, place);
        Ok(())
    }

    /// Sets a key that an importer derives, and that has no line of its own in the imported file.
    pub fn imply(&mut self, key: &str, value: impl Into<Value>) -> Result<()> {
        self.insert(key, value.into(), self.label.clone())
    }

    /// The absolute path of the `file` that `key` names.
    pub fn path_of(&self, key: &str, file: impl AsRef<Path>) -> Result<PathBuf> {
        std::path::absolute(self.folder().join(file)).map_err(|error| refusal(key, error))
    }

    /// The folder that relative paths are resolved against.
    pub fn folder(&self) -> &Path {
        self.path.as_deref().and_then(Path::parent).unwrap_or(Path::new("."))
    }

    /// The absolute folder that relative paths are resolved against, in a case that may have the key `folder`.
    pub fn given_folder(&self) -> Result<PathBuf> {
        let given = self.table.get("folder").map(|path| read::<PathBuf>("folder", path.clone())).transpose()?;
        let folder = given.map_or(self.folder().into(), |given| self.folder().join(given));
        std::path::absolute(folder).or_input("cannot find the working directory")
    }

    /// Where `key` was written, or else the nearest table that holds it.
    pub fn place(&self, key: &str) -> &str {
        let mut enclosing = std::iter::successors(Some(key), |key| key.rfind(['.', '[']).map(|end| &key[..end]));
        enclosing.find_map(|key| self.places.get(key)).unwrap_or(&self.label)
    }

    /// Adds the place of the error's key, or else the name of the document.
    pub fn locate(&self, error: Error) -> Error {
        let place = self.place(error.key().unwrap_or_default());
        error.at_place(place)
    }
}

/// The table with this `key`, which is empty if the case leaves it out.
pub fn section(document: &Document, key: &str) -> Result<Table> {
    document.table.get(key).map_or(Ok(Table::new()), |value| read(key, value.clone()))
}

/// Refuses too many and too long keys, with their offset in the text. `length` is that of the table's dotted name.
fn check_keys(table: &DeTable, length: usize, count: &mut usize) -> Result<(), (usize, String)> {
    fn within(value: &DeValue, length: usize, count: &mut usize) -> Result<(), (usize, String)> {
        match value {
            DeValue::Table(table) => check_keys(table, length, count),
            DeValue::Array(list) => list.iter().try_for_each(|item| within(item.get_ref(), length, count)),
            _ => Ok(()),
        }
    }
    table.iter().try_for_each(|(name, value)| {
        let (length, offset) = (length + name.get_ref().len(), name.span().start);
        *count += 1;
        if length > LONGEST_KEY {
            return Err((offset, format!("a key may have at most {LONGEST_KEY} bytes, with the names of its tables")));
        }
        if *count > MOST_KEYS {
            return Err((offset, format!("a case may have at most {MOST_KEYS} keys")));
        }
        within(value.get_ref(), length + ".".len(), count)
    })
}

/// An absolute path as seen from the working directory, if it lies within that, which makes messages shorter.
pub fn shortened(path: &Path) -> PathBuf {
    std::env::current_dir().ok().and_then(|here| path.strip_prefix(here).ok()).unwrap_or(path).into()
}

/// Whether `name` is a word of some string in `value`.
fn mentions(value: &Value, name: &str) -> bool {
    let is_name = |word: &str| word == name || word.strip_prefix("v_") == Some(name);
    match value {
        Value::String(text) => text.split(|c: char| !c.is_alphanumeric() && c != '_').any(is_name),
        Value::Array(list) => list.iter().any(|item| mentions(item, name)),
        Value::Table(table) => table.values().any(|item| mentions(item, name)),
        _ => false,
    }
}

fn join(parent: &str, name: &str) -> String {
    if parent.is_empty() { name.into() } else { format!("{parent}.{name}") }
}
