//! The thermo table: `thermo_style` and `thermo_modify`, and the values and the text of its rows.

use super::formula::{Evaluator, Reference, keywords};
use super::language::words::{Words, unknown, unsupported};
use super::styles::compute::Pressure;
use super::{Setup, System};
use crate::error::{Error, Result, require};
use crate::output::atoms::{ColumnFormats, PrintfFormat, PrintfKind, PrintfValue};
use std::collections::HashMap;
use std::rc::Rc;

const COLUMNS_OF_ONE: [&str; 6] = ["step", "temp", "epair", "emol", "etotal", "press"];
const COLUMNS_OF_MULTI: [&str; 12] =
    ["etotal", "ke", "temp", "pe", "ebond", "eangle", "edihed", "eimp", "evdwl", "ecoul", "elong", "press"];

#[derive(Clone)]
pub struct Thermo {
    /// The steps between rows, or 0 for only the first and the last of a run.
    pub every: u64,
    /// Each column is a thermo keyword, or a reference such as `c_ID`.
    columns: Vec<String>,
    /// Whether a column for the volume is added if a barostat changes it.
    adds_volume: bool,
    is_multi_line: bool,
    /// `thermo_modify norm`, if the script has given it.
    norm: Option<bool>,
    /// The ids of the computes behind the keywords `temp` and `press`.
    pub temperature: String,
    pub pressure: String,
    formats: ColumnFormats,
    /// The headings of `colname`, by the index of their column.
    headings: HashMap<usize, String>,
}

impl Default for Thermo {
    fn default() -> Self {
        Self {
            every: 0,
            columns: COLUMNS_OF_ONE.map(String::from).into(),
            adds_volume: true,
            is_multi_line: false,
            norm: None,
            temperature: "thermo_temp".into(),
            pressure: "thermo_press".into(),
            formats: ColumnFormats::default(),
            headings: HashMap::new(),
        }
    }
}

pub fn thermo_style(system: &mut System, words: &mut Words) -> Result<()> {
    let mut thermo = Thermo { every: system.setup.thermo.every, ..Thermo::default() };
    match words.one_of("the thermo style", &["one", "multi", "custom"])? {
        "one" => {}
        "multi" => (thermo.columns, thermo.is_multi_line) = (COLUMNS_OF_MULTI.map(String::from).into(), true),
        _ => {
            thermo.columns = system.try_out(|evaluator| evaluator.expand_wildcards(words.one_or_more("a keyword")?))?;
            thermo.adds_volume = false;
        }
    }
    let is_unknown = |word: &&String| keywords::find(word).is_none() && Reference::of(word).is_none();
    if let Some(word) = thermo.columns.iter().find(is_unknown) {
        return Err(unknown("the thermo keyword", word, keywords::names()));
    }
    system.setup.thermo = thermo;
    Ok(())
}

pub fn thermo_modify(setup: &mut Setup, words: &mut Words) -> Result<()> {
    const KEYWORDS: [&str; 10] =
        ["norm", "format", "line", "temp", "press", "colname", "flush", "lost", "lost/bond", "warn"];
    while let Some(keyword) = words.keyword(&KEYWORDS)? {
        let thermo = &mut setup.thermo;
        match keyword {
            "norm" => thermo.norm = Some(words.yes_or_no(keyword)?),
            "line" => thermo.is_multi_line = words.one_of("the line style", &["one", "multi"])? == "multi",
            "format" => words.format(&mut thermo.formats, &|words| column(&thermo.columns, words))?,
            "colname" if words.take("default") => thermo.headings.clear(),
            "colname" => drop(thermo.headings.insert(column(&thermo.columns, words)?, words.word("the heading")?)),
            "temp" => {
                let id = words.word("the compute")?;
                setup.computes.insert("thermo_press".into(), Rc::new(Pressure::total(setup.temperature_compute(&id)?)));
                setup.thermo.temperature = id;
            }
            "press" => {
                let id = words.word("the compute")?;
                require(setup.compute(&id)?.is_pressure(), format_args!("the compute `{id}` gives no pressure"))?;
                setup.thermo.pressure = id;
            }
            // Each row is flushed in any case, and each warning is given once.
            "flush" | "warn" => drop(words.word(keyword)?),
            // No atom can be lost from a periodic box, so `lost ignore` is harmless there.
            _ if words.one_of(keyword, &["error", "warn", "ignore"])? == "error" || setup.periodic == [true; 3] => {}
            _ => return Err(unsupported("going on without atoms that have left through a fixed face")),
        }
    }
    Ok(())
}

/// Reads a column, which is given by its keyword or by its number from either end, and returns its index.
fn column(columns: &[String], words: &mut Words) -> Result<usize> {
    let count = columns.len() as i64;
    words.defined("the column", &format!("one of the {count} of thermo_style"), |word| match word.parse::<i64>() {
        Ok(number) if (1..=count).contains(&number) => Some(number as usize - 1),
        Ok(number) if (-count..0).contains(&number) => Some((count + number) as usize),
        _ => columns.iter().position(|column| column == word),
    })
}

impl Thermo {
    fn heading<'a>(&'a self, index: usize, name: &'a str) -> &'a str {
        self.headings.get(&index).map_or(keywords::find(name).map_or(name, |keyword| keyword.heading), String::as_str)
    }

    /// The text of the `row` of a `step` that came `seconds` into its run.
    pub fn text(&self, row: &[(String, f64)], step: u64, seconds: f64) -> Result<String> {
        let mut text = String::new();
        if self.is_multi_line {
            let seconds = PrintfFormat::new("%12.7g")?.text(PrintfValue::Float(seconds));
            text = format!("------------ Step {step:14} ----- CPU = {seconds} (sec) -------------");
        }
        for (index, (name, value)) in row.iter().enumerate() {
            let (kind, value, default) = match keywords::is_whole_number(name) {
                true => (PrintfKind::Integer, PrintfValue::Integer(*value as i64), ["%10d ", "%14d"]),
                false => (PrintfKind::Float, PrintfValue::Float(*value), ["% -14.8g", "%14.4f"]),
            };
            let format = self.formats.choose(index, name, kind, default[usize::from(self.is_multi_line)])?;
            if self.is_multi_line {
                text += &format!("{}{:<8} = ", if index % 3 == 0 { "\n" } else { "" }, self.heading(index, name));
            }
            text += &(format.text(value) + " ");
        }
        Ok(text + "\n")
    }
}

impl Setup {
    fn thermo_columns(&self) -> impl Iterator<Item = &str> {
        let volume = (self.thermo.adds_volume && self.has_barostat()).then_some("vol");
        self.thermo.columns.iter().map(String::as_str).chain(volume)
    }

    /// The line above the rows of the table, with its line end. The multi-line form has none.
    pub fn thermo_header(&self) -> String {
        let headings = self.thermo_columns().enumerate().map(|(index, name)| {
            let width = if keywords::is_whole_number(name) { 11 } else { 14 };
            format!("{:^width$} ", self.thermo.heading(index, name))
        });
        if self.thermo.is_multi_line { String::new() } else { headings.collect::<String>() + "\n" }
    }

    /// Whether extensive values are divided by the number of atoms, which is the default in `lj` units.
    pub fn prints_per_atom(&self) -> bool {
        self.thermo.norm.unwrap_or(self.units.name == "lj")
    }
}

impl Evaluator<'_> {
    /// Each column of the thermo table with its current value.
    pub fn thermo_row(&mut self) -> Result<Vec<(String, f64)>> {
        let columns = self.setup.thermo_columns();
        let mut value =
            |name: &str| Ok(self.scalar(name)? / if self.is_extensive(name)? { self.norm_divisor()? } else { 1.0 });
        let located = |name: &str, error: Error| error.at(format_args!("the thermo column {name}"));
        columns.map(|name| Ok((name.into(), value(name).map_err(|error| located(name, error))?))).collect()
    }
}
