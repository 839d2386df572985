//! The lines of a key file and of its parameter files.

use super::geometry::{XyzFrame, from_lattice};
use super::paths::{find_parameters, latest};
use super::record::{KeywordLine, Layer};
use super::spelling::misspelling_advice;
use super::text::{LineReader, is_numeric, words};
use super::vocabulary::{KEYWORDS, KeywordKind, all_keywords, is_record, look_up};
use crate::domain::Cell;
use crate::error::{Cause, Error, Result, suggestion};
use crate::input::atom_files::lines::{malformed, quoted};
use std::collections::HashMap;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::sync::Arc;

const MOST_LINES: usize = 1_000_000;
const MOST_NAMED: usize = 10;

#[derive(Clone, Debug, Default)]
pub struct Keywords {
    /// The lines of each keyword. A later one overrides an earlier one.
    records: HashMap<&'static str, Vec<KeywordLine>>,
    /// The first words that Tinker does not know either, and their places.
    unknown: Vec<(String, String)>,
    /// The names of the parameter files, for messages.
    pub(super) parameters: Vec<String>,
    /// The key file, and then the parameter files.
    pub files: Vec<PathBuf>,
    /// The number of copies along each edge, if the cell for which `pme-grid` was given has been replicated.
    pub copies: Option<[usize; 3]>,
}

impl Keywords {
    /// A key file and the parameter files that it names, which are read as if they were one. The `extra` lines win
    /// over the key file: they are a name for messages and a text, whose `parameters` replace the key file's and are
    /// looked for from `folder`.
    pub fn read(key: Option<&Path>, extra: Option<(&str, &str)>, folder: &Path) -> Result<Self> {
        let mut keywords = Self::default();
        if let Some(key) = key {
            keywords.add(LineReader::open(key)?, Layer::Key)?;
            keywords.files.push(key.into());
        }
        if let Some((name, text)) = extra {
            keywords.add(LineReader::new(name, text.as_bytes()), Layer::Extra)?;
        }
        let parameters: Vec<_> = match keywords.last("parameters").map(|record| record.layer) {
            Some(layer) => {
                let folder = key.and_then(Path::parent).filter(|_| layer == Layer::Key).unwrap_or(folder);
                let records = keywords.all("parameters").iter().filter(|record| record.layer == layer);
                records.filter_map(|record| named_file(record, folder).transpose()).collect::<Result<_>>()?
            }
            None => key.and_then(|key| latest(&key.with_extension("prm"))).into_iter().collect(),
        };
        for path in parameters {
            keywords.add(LineReader::open(&path)?, Layer::Parameters)?;
            keywords.files.push(path);
        }
        Ok(keywords)
    }

    pub fn parameters_line(name: impl std::fmt::Display) -> String {
        format!("parameters \"{name}\"")
    }

    /// Takes the built-in parameters of [`super::water()`], unless a parameter file is named.
    pub fn or_water(mut self) -> Self {
        if self.parameters.is_empty() {
            let lines = LineReader::new("the built-in water.prm", super::water::PARAMETERS.as_bytes());
            self.add(lines, Layer::Parameters).expect("the built-in parameters are plain text");
        }
        self
    }

    /// The cell in effect, which a geometry needs before it is replicated. As in Tinker, the geometry's own comes
    /// first, and then the first value in the key file.
    pub fn cell(&self, geometry: &XyzFrame) -> Result<Option<Cell>> {
        if geometry.cell.is_some() {
            return Ok(geometry.cell);
        }
        let (mut lattice, mut place) = ([0.0; 6], String::new());
        for (value, word) in lattice.iter_mut().zip(["a-axis", "b-axis", "c-axis", "alpha", "beta", "gamma"]) {
            if let Some(record) = self.all(word).iter().rev().max_by_key(|record| record.layer) {
                (*value, place) = (record.single()?.not_negative("its value")?, record.place());
            }
        }
        from_lattice(lattice).map_err(|error| error.at_place(place))
    }

    pub(super) fn add(&mut self, mut lines: LineReader, layer: Layer) -> Result<()> {
        let (file, file_number): (Arc<str>, _) = (lines.name.as_str().into(), self.parameters.len());
        let (mut records, mut takes_rows) = (Vec::<KeywordLine>::new(), false);
        while lines.next_with_word().map_err(|error| lines.locate(error))? {
            if lines.number > MOST_LINES {
                return Err(lines.locate(Error::input(format!("the file may have at most {MOST_LINES} lines"))));
            }
            let mut values = words(&lines.line);
            let (first, line) = (values.next().unwrap_or_default(), lines.number);
            let (file, rows) = (file.clone(), Vec::new());
            let record = |word, text: String| KeywordLine { word, text, rows, file, line, layer, file_number };
            if let Some(head) = records.last_mut().filter(|_| takes_rows && is_numeric(first)) {
                head.rows.push(record(head.word, lines.line.clone()));
                continue;
            }
            takes_rows = false;
            match look_up(first) {
                Some((_, KeywordKind::Ignored)) => {}
                Some((word, kind)) if layer != Layer::Parameters || is_record(kind, values.rest()) => {
                    takes_rows = matches!(word, "multipole" | "tortors");
                    records.push(record(word, values.rest().into()));
                }
                None if layer != Layer::Parameters && first.contains(char::is_alphabetic) => {
                    if let Some(advice) = misspelling_advice(first, values.rest()) {
                        return Err(lines.locate(malformed(format!("{} is no keyword; {advice}", quoted(first)))));
                    }
                    let word = first.to_lowercase();
                    if self.unknown.len() <= MOST_NAMED && self.unknown.iter().all(|(known, _)| *known != word) {
                        self.unknown.push((word, format!("{}:{line}", lines.name)));
                    }
                }
                _ => {}
            }
        }
        records.into_iter().for_each(|record| self.records.entry(record.word).or_default().push(record));
        self.records.values_mut().for_each(|records| records.sort_unstable_by_key(KeywordLine::order));
        if layer == Layer::Parameters {
            self.parameters.push(lines.name);
        }
        Ok(())
    }

    pub(super) fn warnings(&self) -> Vec<String> {
        let describe = |(word, place): &(String, String)| {
            format!("{} ({place}{})", quoted(word), suggestion(word, all_keywords().map(|(known, _)| known)))
        };
        let mut named: Vec<_> = self.unknown.iter().take(MOST_NAMED).map(describe).collect();
        named.extend((self.unknown.len() > MOST_NAMED).then(|| "and more".into()));
        Vec::from_iter((!named.is_empty()).then(|| format!("unknown keywords are ignored: {}", named.join(", "))))
    }

    pub(super) fn all(&self, word: &str) -> &[KeywordLine] {
        assert!(KEYWORDS.contains_key(word), "`{word}` is not in the vocabulary");
        self.records.get(word).map_or(&[], Vec::as_slice)
    }

    pub(super) fn last(&self, word: &str) -> Option<&KeywordLine> {
        self.all(word).last()
    }

    pub(super) fn has(&self, word: &str) -> bool {
        self.last(word).is_some()
    }

    pub(super) fn real(&self, word: &str) -> Result<Option<f64>> {
        self.last(word).map(|record| record.single()?.real("its value")).transpose()
    }

    pub(super) fn positive(&self, word: &str) -> Result<Option<f64>> {
        self.last(word).map(|record| record.single()?.positive("its value")).transpose()
    }

    pub(super) fn not_negative(&self, word: &str) -> Result<Option<f64>> {
        self.last(word).map(|record| record.single()?.not_negative("its value")).transpose()
    }

    pub(super) fn whole(&self, word: &str, range: RangeInclusive<u64>) -> Result<Option<u64>> {
        self.last(word).map(|record| record.single()?.whole("its value", range)).transpose()
    }

    /// The value of a keyword, which must be one of the `choices`. The first of them is the default.
    pub(super) fn choice(&self, word: &str, choices: &[&'static str]) -> Result<&'static str> {
        self.last(word).map_or(Ok(choices[0]), |record| record.choice(choices))
    }

    /// Overrides the default `scales` by four keywords such as `vdw-12-scale` to `vdw-15-scale`, where `first` is 12.
    /// A value above 1 is a divisor.
    pub(super) fn scales(&self, term: &str, first: u32, kind: &str, mut scales: [f64; 4]) -> Result<[f64; 4]> {
        for (rank, scale) in (first..).zip(&mut scales) {
            if let Some(value) = self.not_negative(&format!("{term}-{rank}-{kind}"))? {
                *scale = if value > 1.0 { 1.0 / value } else { value };
            }
        }
        Ok(scales)
    }
}

/// The file of a `parameters` line, unless that says `none`.
fn named_file(record: &KeywordLine, folder: &Path) -> Result<Option<PathBuf>> {
    let in_quotes = ['"', '\''].iter().find_map(|&mark| record.text.strip_prefix(mark)?.split(mark).next());
    let first_word = record.text.split_whitespace().next();
    let name = in_quotes.or(first_word).ok_or_else(|| record.error("lacks a file's name"))?;
    match find_parameters(name, folder).or_else(|| find_parameters(&name.replace('\\', "/"), folder)) {
        None if !name.eq_ignore_ascii_case("none") => {
            let path = folder.join(name);
            let message = format!("names {}, but there is no such file, with or without .prm", path.display());
            Err(record.error_of(Cause::MissingFile(path), message))
        }
        found => Ok(found),
    }
}
