//! Converts between the values of a case and Rust's types. An error names the key at fault, in a case file's terms.

use crate::error::{Cause, Error, Result, suggestion};
use crate::math::formula::number::{Finite, with_constants};
use crate::math::formula::{Constants, Formula, syntax};
use serde::de::{self, DeserializeOwned, DeserializeSeed, IntoDeserializer, Visitor};
use serde::{Deserialize, Serialize};
use std::fmt::{self, Display};
use std::path::{Path, PathBuf};
use toml::{Table, Value};

const MOST_CONSTANTS: usize = 1000;

/// An error about the value of `key`, to which [`Document::locate`](super::Document::locate) can add the place.
pub fn refusal(key: &str, message: impl Display) -> Error {
    Error::input(message).at_key(key)
}

/// Fails with a [`refusal`] of `key` unless the condition `holds`.
pub fn require(holds: bool, key: &str, message: impl Display) -> Result<()> {
    if holds { Ok(()) } else { Err(refusal(key, message)) }
}

/// Deserializes the `value` of `key`. A word that chooses a variant of an enum may be in any letter case.
pub fn read<T: DeserializeOwned>(key: &str, value: impl Into<Value>) -> Result<T> {
    T::deserialize(ValueReader(value.into())).map_err(|Misread { path, error }| error.at_key(key.to_owned() + &path))
}

/// Evaluates the table `[constants]`, in which each entry may use the ones before it.
pub fn constants(table: Table) -> Result<Constants> {
    if table.len() > MOST_CONSTANTS {
        return Err(refusal("constants", format!("a case may have at most {MOST_CONSTANTS}")));
    }
    let mut constants = Constants::new();
    for (name, value) in table {
        let key = format!("constants.{name}");
        if !syntax::is_name(&name) {
            return Err(refusal(&key, "a name has letters, digits and `_`, and does not start with a digit"));
        }
        if Formula::is_reserved(&name) {
            return Err(refusal(&key, "formulas already give this name a meaning"));
        }
        let Finite(value) = with_constants(&constants, || read(&key, value))?;
        constants.insert(name, value);
    }
    Ok(constants)
}

/// Whether a value is other than `false`, which stands for an absent key so that `--set` can switch a thing off.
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
    table([("file", Some(path.display().to_string().into()))]).into()
}

/// A table of the entries that have a value.
pub fn table<'a>(entries: impl IntoIterator<Item = (&'a str, Option<Value>)>) -> Table {
    entries.into_iter().filter_map(|(key, value)| Some((key.to_owned(), value?))).collect()
}

/// The inverse of [`read`] for a struct. Members that are `None` are left out.
pub fn table_of(keys: &impl Serialize) -> Table {
    Table::try_from(keys).expect("the keys came from TOML")
}

pub fn integer(count: u64) -> Value {
    Value::Integer(count as i64)
}

/// Hands a value to serde. Unlike TOML's own deserializer, it keeps the structure of an error.
struct ValueReader(Value);

/// An error of a [`ValueReader`], with the path from that value to the part at fault, such as `.sources[2]`.
#[derive(Debug)]
struct Misread {
    path: String,
    error: Error,
}

impl Misread {
    fn new(cause: Cause, message: impl Display) -> Self {
        Self { path: String::new(), error: Error::new(cause, message) }
    }

    fn within(self, part: fmt::Arguments) -> Self {
        Self { path: format!("{part}{}", self.path), ..self }
    }
}

impl Display for Misread {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.error.fmt(formatter)
    }
}

impl std::error::Error for Misread {}

impl de::Error for Misread {
    fn custom<T: Display>(message: T) -> Self {
        Self::new(Cause::Value, message)
    }

    fn invalid_type(found: de::Unexpected, expected: &dyn de::Expected) -> Self {
        let expected = expected.to_string().replace("a sequence", "a list").replace("a map", "a table");
        let expected = if expected.starts_with("struct ") { "a table" } else { &expected };
        Self::new(Cause::Syntax, format!("invalid type: {found}, expected {expected}"))
    }

    fn unknown_variant(word: &str, known: &'static [&'static str]) -> Self {
        Self::new(Cause::Value, format!("must be one of {}, not `{word}`", known.join(", ")))
    }

    fn unknown_field(name: &str, known: &'static [&'static str]) -> Self {
        Self::new(Cause::Syntax, format!("unknown key{}", suggestion(name, known.iter().copied())))
    }

    fn missing_field(name: &'static str) -> Self {
        Self::new(Cause::Syntax, format!("the key `{name}` is missing"))
    }
}

impl<'de> de::Deserializer<'de> for ValueReader {
    type Error = Misread;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Misread> {
        match self.0 {
            Value::Boolean(value) => visitor.visit_bool(value),
            Value::Integer(value) => visitor.visit_i64(value),
            Value::Float(value) => visitor.visit_f64(value),
            Value::String(value) => visitor.visit_string(value),
            Value::Datetime(value) => visitor.visit_string(value.to_string()),
            Value::Table(table) => visitor.visit_map(TableReader(table.into_iter().peekable())),
            Value::Array(list) => {
                let (length, mut items) = (list.len(), ListReader(list.into_iter().enumerate()));
                let value = visitor.visit_seq(&mut items)?;
                if items.0.len() == 0 { Ok(value) } else { Err(de::Error::invalid_length(length, &"fewer entries")) }
            }
        }
    }

    fn deserialize_enum<V: Visitor<'de>>(self, _: &str, _: &[&str], visitor: V) -> Result<V::Value, Misread> {
        let word = self.0.as_str().map_or_else(|| self.0.to_string(), |word| word.trim().to_lowercase());
        visitor.visit_enum(word.into_deserializer())
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Misread> {
        visitor.visit_some(self)
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(self, _: &str, visitor: V) -> Result<V::Value, Misread> {
        visitor.visit_newtype_struct(self)
    }

    serde::forward_to_deserialize_any! {
        bool u8 u16 u32 u64 i8 i16 i32 i64 f32 f64 char str string bytes byte_buf unit unit_struct seq tuple
        tuple_struct map struct identifier ignored_any
    }
}

struct ListReader(std::iter::Enumerate<std::vec::IntoIter<Value>>);

impl<'de> de::SeqAccess<'de> for ListReader {
    type Error = Misread;

    fn next_element_seed<T: DeserializeSeed<'de>>(&mut self, seed: T) -> Result<Option<T::Value>, Misread> {
        let Some((index, item)) = self.0.next() else { return Ok(None) };
        seed.deserialize(ValueReader(item)).map(Some).map_err(|error| error.within(format_args!("[{index}]")))
    }
}

struct TableReader(std::iter::Peekable<toml::map::IntoIter<String, Value>>);

impl<'de> de::MapAccess<'de> for TableReader {
    type Error = Misread;

    fn next_key_seed<K: DeserializeSeed<'de>>(&mut self, seed: K) -> Result<Option<K::Value>, Misread> {
        let Some((name, _)) = self.0.peek() else { return Ok(None) };
        let key = seed.deserialize(name.as_str().into_deserializer());
        key.map(Some).map_err(|error: Misread| error.within(format_args!(".{name}")))
    }

    fn next_value_seed<V: DeserializeSeed<'de>>(&mut self, seed: V) -> Result<V::Value, Misread> {
        let (name, value) = self.0.next().expect("serde asks for a value after its key");
        seed.deserialize(ValueReader(value)).map_err(|error| error.within(format_args!(".{name}")))
    }
}
