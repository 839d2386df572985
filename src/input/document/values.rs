//! From the value of a key to a type, or to an error in a case file's terms.

use super::join;
use crate::error::{Error, Result, suggestion};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use std::path::{Path, PathBuf};
use toml::{Table, Value};

/// An error about `key`, ready for [`Document::locate`].
pub fn refusal(key: &str, message: impl std::fmt::Display) -> Error {
    Error::input(message).at(key)
}

/// Deserializes the `value` of `key`.
pub fn read<T: DeserializeOwned>(key: &str, value: impl Into<Value>) -> Result<T> {
    serde_path_to_error::deserialize(value.into()).map_err(|error| {
        let key = match error.path().to_string().as_str() {
            "." => key.to_owned(),
            index if index.starts_with('[') => format!("{key}{index}"),
            inner => join(key, inner),
        };
        refusal(&key, plain_words(error.inner().message()))
    })
}

/// Says in a case file's terms what serde says in Rust's.
fn plain_words(message: &str) -> String {
    let quoted: Vec<_> = message.split('`').skip(1).step_by(2).collect();
    match quoted.split_first() {
        Some((word, known)) if message.starts_with("unknown field") => {
            format!("unknown key{}", suggestion(word, known.iter().copied()))
        }
        Some((word, known)) if message.starts_with("unknown variant") => {
            format!("must be one of {}, not `{word}`", known.join(", "))
        }
        Some((word, _)) if message.starts_with("missing field") => format!("the key `{word}` is missing"),
        _ => match message.split_once("expected struct ") {
            Some((found, _)) => format!("{found}expected a table"),
            None => message.replace("a sequence", "a list").replace("a map", "a table"),
        },
    }
}

/// `false` leaves a thing out, so that `--set` can switch it off.
pub fn is_wanted(value: &Value) -> bool {
    value.as_bool() != Some(false)
}

/// The path in `{ file = "..." }`, as it is written.
pub fn file_of(key: &str, value: Value) -> Result<PathBuf> {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Keys {
        file: PathBuf,
    }
    read(key, value).map(|Keys { file }| file)
}

/// The inverse of [`file_of`].
pub fn file_value(path: &Path) -> Value {
    Table::from_iter([("file".into(), path.display().to_string().into())]).into()
}
