//! Converts between the values of a case and Rust's types. An error names the key at fault, in a case file's terms.

use crate::error::{Cause, Error, Result, suggestion};
use crate::math::formula::number::{Finite, with_constants};
use crate::math::formula::{Constants, Formula, syntax};
use serde::de::{self, DeserializeOwned, DeserializeSeed, Expected, IntoDeserializer, Unexpected, Visitor};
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
    T::deserialize(ValueReader(value.into())).map_err(|ValueError { path, error }| error.at_key(key.to_owned() + &path))
}

/// Evaluates the table `[constants]`, in which each entry may use the ones before it.
pub fn constants(table: Table) -> Result<Constants> {
    require(table.len() <= MOST_CONSTANTS, "constants", format_args!("a case may have at most {MOST_CONSTANTS}"))?;
    let mut constants = Constants::new();
    for (name, value) in table {
        let key = format!("constants.{name}");
        require(syntax::is_name(&name), &key, "a name has letters, digits and `_`, and does not start with a digit")?;
        require(!Formula::is_reserved(&name), &key, "formulas already give this name a meaning")?;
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
///
/// Its methods are compiled once for each type that is read. So a struct, a map or a list gets only the branch for its
/// own kind of value, and the other branches are in functions that are not generic.
struct ValueReader(Value);

impl ValueReader {
    #[inline(never)]
    fn into_table(self, expected: &dyn Expected) -> Result<TableReader, ValueError> {
        let Value::Table(table) = self.0 else { return Err(self.wrong_type(expected)) };
        Ok(TableReader(table.into_iter().peekable()))
    }

    #[inline(never)]
    fn into_list(self, expected: &dyn Expected) -> Result<ListReader, ValueError> {
        let Value::Array(list) = self.0 else { return Err(self.wrong_type(expected)) };
        Ok(ListReader(list.into_iter().enumerate()))
    }

    fn wrong_type(&self, expected: &dyn Expected) -> ValueError {
        let found = match &self.0 {
            Value::Boolean(value) => Unexpected::Bool(*value),
            Value::Integer(value) => Unexpected::Signed(*value),
            Value::Float(value) => Unexpected::Float(*value),
            Value::String(value) => Unexpected::Str(value),
            Value::Datetime(value) => Unexpected::Str(&value.to_string()),
            Value::Array(_) => Unexpected::Seq,
            Value::Table(_) => Unexpected::Map,
        };
        de::Error::invalid_type(found, expected)
    }
}

/// An error of a [`ValueReader`], with the path from that value to the part at fault, such as `.sources[2]`.
#[derive(Debug)]
struct ValueError {
    path: String,
    error: Error,
}

impl ValueError {
    fn new(cause: Cause, message: impl Display) -> Self {
        Self { path: String::new(), error: Error::new(cause, message) }
    }

    #[cold]
    fn within(self, part: fmt::Arguments) -> Self {
        Self { path: format!("{part}{}", self.path), ..self }
    }
}

impl Display for ValueError {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.error.fmt(formatter)
    }
}

impl std::error::Error for ValueError {}

impl de::Error for ValueError {
    fn custom<T: Display>(message: T) -> Self {
        Self::new(Cause::Value, message)
    }

    fn invalid_type(found: Unexpected, expected: &dyn Expected) -> Self {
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
    type Error = ValueError;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, ValueError> {
        match self.0 {
            Value::Boolean(value) => visitor.visit_bool(value),
            Value::Integer(value) => visitor.visit_i64(value),
            Value::Float(value) => visitor.visit_f64(value),
            Value::String(value) => visitor.visit_string(value),
            Value::Datetime(value) => visitor.visit_string(value.to_string()),
            Value::Table(_) => self.deserialize_map(visitor),
            Value::Array(_) => self.deserialize_seq(visitor),
        }
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, ValueError> {
        let entries = self.into_table(&visitor)?;
        visitor.visit_map(entries)
    }

    fn deserialize_struct<V: Visitor<'de>>(self, _: &str, _: &[&str], visitor: V) -> Result<V::Value, ValueError> {
        self.deserialize_map(visitor)
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, ValueError> {
        let mut items = self.into_list(&visitor)?;
        let (length, value) = (items.0.len(), visitor.visit_seq(&mut items)?);
        if items.0.len() == 0 { Ok(value) } else { Err(de::Error::invalid_length(length, &"fewer entries")) }
    }

    fn deserialize_tuple<V: Visitor<'de>>(self, _: usize, visitor: V) -> Result<V::Value, ValueError> {
        self.deserialize_seq(visitor)
    }

    fn deserialize_enum<V: Visitor<'de>>(self, _: &str, _: &[&str], visitor: V) -> Result<V::Value, ValueError> {
        let word = self.0.as_str().map_or_else(|| self.0.to_string(), |word| word.trim().to_lowercase());
        visitor.visit_enum(word.into_deserializer())
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, ValueError> {
        visitor.visit_some(self)
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(self, _: &str, visitor: V) -> Result<V::Value, ValueError> {
        visitor.visit_newtype_struct(self)
    }

    serde::forward_to_deserialize_any! {
        bool u8 u16 u32 u64 i8 i16 i32 i64 f32 f64 char str string bytes byte_buf unit unit_struct
        tuple_struct identifier ignored_any
    }
}

struct ListReader(std::iter::Enumerate<std::vec::IntoIter<Value>>);

impl<'de> de::SeqAccess<'de> for ListReader {
    type Error = ValueError;

    fn next_element_seed<T: DeserializeSeed<'de>>(&mut self, seed: T) -> Result<Option<T::Value>, ValueError> {
        let Some((index, item)) = self.0.next() else { return Ok(None) };
        seed.deserialize(ValueReader(item)).map(Some).map_err(|error| error.within(format_args!("[{index}]")))
    }
}

struct TableReader(std::iter::Peekable<toml::map::IntoIter<String, Value>>);

impl<'de> de::MapAccess<'de> for TableReader {
    type Error = ValueError;

    fn next_key_seed<K: DeserializeSeed<'de>>(&mut self, seed: K) -> Result<Option<K::Value>, ValueError> {
        let Some((name, _)) = self.0.peek() else { return Ok(None) };
        let key = seed.deserialize(name.as_str().into_deserializer());
        key.map(Some).map_err(|error: ValueError| error.within(format_args!(".{name}")))
    }

    fn next_value_seed<V: DeserializeSeed<'de>>(&mut self, seed: V) -> Result<V::Value, ValueError> {
        let (name, value) = self.0.next().expect("serde asks for a value after its key");
        seed.deserialize(ValueReader(value)).map_err(|error| error.within(format_args!(".{name}")))
    }
}
