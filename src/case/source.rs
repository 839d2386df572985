//! The text of a case, before it is parsed.

use super::document::Document;
use super::{BUILTINS, astaroth, builtin, opencfd};
use crate::error::{Context, Error, Result};
use serde::{Deserialize, Serialize};
use std::ffi::OsStr;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

/// Arrays belong in files of their own, so no case comes near this.
const MOST_BYTES: usize = 1 << 20;

/// One rank reads this and sends it to the others, so that all parse the same text.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Source {
    name: String,
    /// What messages call it.
    label: String,
    /// Absolute.
    path: Option<PathBuf>,
    text: String,
}

impl Source {
    /// The file `argument`, or else the built-in case of that name.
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

    /// A case file that lies in no folder.
    pub fn text(name: &str, text: &str) -> Self {
        Self { name: name.into(), label: name.into(), path: None, text: text.into() }
    }

    pub(super) fn read(path: &Path) -> Result<Self> {
        let label = path.display().to_string();
        let mut bytes = Vec::new();
        let read = File::open(path).and_then(|file| file.take(MOST_BYTES as u64 + 1).read_to_end(&mut bytes));
        read.or_input(format_args!("cannot read the case {label}"))?;
        let absolute = std::path::absolute(path).or_input(&label)?;
        if absolute.to_str().is_none() {
            return Err(Error::input("the path of a case must be valid UTF-8").at(absolute.display()));
        }
        let name = path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
        Ok(Self { name, label, path: Some(absolute), text: String::from_utf8_lossy(&bytes).into_owned() })
    }

    pub(super) fn document(self) -> Result<Document> {
        if self.text.contains('\0') {
            return Err(
                Error::input("this is not UTF-8 text; a case is a .toml, a .conf or an .in file").at(self.label)
            );
        }
        if self.text.len() > MOST_BYTES {
            return Err(Error::input("a case file may have at most 1 MiB; put arrays in .npy files").at(self.label));
        }
        let extension = self.path.as_ref().and_then(|path| path.extension()).map(OsStr::to_ascii_lowercase);
        let text = self.text.trim_start_matches('\u{feff}');
        let mut document = Document::empty(self.name, self.label, self.path);
        match extension.as_ref().and_then(|extension| extension.to_str()) {
            Some("conf") => astaroth::lower(text, &mut document),
            Some("in") => opencfd::lower(text, &mut document),
            _ => document.parse(text),
        }?;
        Ok(document)
    }
}
