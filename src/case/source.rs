//! The text of a case, before it is parsed.

use super::import::{astaroth, opencfd};
use super::{BUILTINS, builtin};
use crate::error::{Cause, Context, Error, Result};
use crate::input::document::Document;
use crate::input::{ensure, text};
use serde::{Deserialize, Serialize};
use std::ffi::OsStr;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

/// The size limit of a case file. Arrays belong in separate files.
const MOST_BYTES: usize = 1 << 20;

/// The text of a case. One rank reads it and sends it to the others, so that all parse the same text.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CaseSource {
    name: String,
    /// The name of the source in messages.
    label: String,
    /// The absolute path of the file, if there is one.
    path: Option<PathBuf>,
    text: String,
    is_script: bool,
}

impl CaseSource {
    /// Reads the file at the path `argument`. If there is no such file, finds the built-in case of that name.
    pub fn find(argument: &Path) -> Result<Self> {
        if argument.exists() && !argument.is_dir() {
            return Self::read(argument);
        }
        let is_bare_word = argument.extension().is_none() && argument.parent() == Some(Path::new(""));
        match builtin(&argument.to_string_lossy()) {
            Ok(found) => Ok(found.source()),
            Err(_) if is_bare_word && !argument.is_dir() => {
                let names: Vec<_> = BUILTINS.iter().map(|known| known.name).collect();
                let (argument, names) = (argument.display(), names.join(", "));
                Err(Error::input(format!("`{argument}` is neither a file nor a built-in case ({names})")))
            }
            Err(_) => Self::read(argument),
        }
    }

    /// A case whose text comes from no file.
    pub fn text(name: &str, text: &str) -> Self {
        Self { name: name.into(), label: name.into(), path: None, text: text.into(), is_script: false }
    }

    /// Reads a file as a LAMMPS script, whatever its name and content.
    pub fn script(path: &Path) -> Result<Self> {
        Self::read(path).map(Self::into_script)
    }

    /// Marks the text as a LAMMPS script. A file `in.melt` gives the case the name `melt`.
    pub fn into_script(self) -> Self {
        let file = self.path.as_deref().and_then(Path::file_name).and_then(OsStr::to_str);
        let name = file.and_then(|file| file.strip_prefix("in.")).filter(|name| !name.trim_matches('.').is_empty());
        Self { name: name.map_or(self.name.clone(), String::from), is_script: true, ..self }
    }

    pub fn is_script(&self) -> bool {
        self.is_script
    }

    /// Reads a file, and tells from its name and content whether it is a script.
    pub fn read(path: &Path) -> Result<Self> {
        let label = path.display().to_string();
        let mut bytes = Vec::new();
        let read = File::open(path).and_then(|file| file.take(MOST_BYTES as u64 + 1).read_to_end(&mut bytes));
        let missing = |error| Error::new(Cause::MissingFile(path.into()), error);
        read.map_err(|error| missing(error).at(format_args!("cannot read the case {label}")))?;
        let absolute = std::path::absolute(path).or_input(&label)?;
        let is_utf8 = absolute.to_str().is_some();
        ensure(is_utf8, "the path of a case must be valid UTF-8")
            .map_err(|error| error.at_place(absolute.display()))?;
        let name = path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
        let text = String::from_utf8_lossy(&bytes).into_owned();
        let source = Self { name, label, path: Some(absolute), text, is_script: false };
        Ok(if source.looks_like_script() { source.into_script() } else { source })
    }

    fn extension(&self) -> Option<String> {
        self.path.as_deref()?.extension()?.to_str().map(str::to_lowercase)
    }

    /// Guesses from the content, as LAMMPS scripts have no standard extension, and OpenCFD-SCU's input also uses `.in`.
    fn looks_like_script(&self) -> bool {
        let has_key = |key: &str| {
            let mut keys = text::lines(&self.text).filter_map(|line| line.split_once('='));
            keys.any(|(name, _)| name.trim().eq_ignore_ascii_case(key))
        };
        match self.extension().as_deref() {
            Some("toml" | "conf") => false,
            Some("in") if self.name.to_lowercase().contains("opencfd") || has_key("GRID_3D") => false,
            _ => !has_key("physics"),
        }
    }

    /// Parses the text, and applies the `overrides`, each of which is `table.key=VALUE`.
    pub fn document(self, overrides: &[String]) -> Result<Document> {
        let extension = self.extension();
        let check = |holds, message: &str| ensure(holds, message).map_err(|error| error.at_place(&self.label));
        let is_tinker = matches!(extension.as_deref(), Some("xyz" | "arc" | "key"));
        check(!is_tinker, "Tinker's files are for `solver analyze`, `solver dynamic` and `solver minimize`")?;
        let is_text = !self.text.contains('\0');
        check(is_text, "this is not UTF-8 text; a case is a .toml, a .conf or an .in file, or a LAMMPS script")?;
        check(self.text.len() <= MOST_BYTES, "a case file may have at most 1 MiB; put arrays in .npy files")?;
        let text = &self.text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n");
        let mut document = Document::empty(self.name, self.label, self.path);
        match extension.as_deref() {
            _ if self.is_script => embed_script(text, &mut document),
            Some("conf") => astaroth::import(text, &mut document),
            Some("in") => return opencfd::import(text, overrides, &mut document).map(|()| document),
            _ => document.parse(text),
        }?;
        document.assign_all(overrides)?;
        Ok(document)
    }
}

/// Fills `document` with the keys of a case that runs the LAMMPS script `text` from the working directory.
fn embed_script(text: &str, document: &mut Document) -> Result<()> {
    let here = std::env::current_dir().or_input("cannot find the working directory")?;
    let (file, here) = (document.label.clone(), here.to_string_lossy().into_owned());
    let keys = [("physics", "md"), ("folder", &here), ("script.file", &file), ("script.text", text)];
    keys.into_iter().try_for_each(|(key, value)| document.imply(key, value))
}
