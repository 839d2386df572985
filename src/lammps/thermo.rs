//! The thermo table: `thermo`, `thermo_style` and `thermo_modify`, and its rows.

use super::computes::Pressure;
use super::formula::Reference;
use super::language::words::{Words, lacking};
use super::vocabulary::unknown;
use super::{System, keywords};
use crate::error::{Error, Result};
use crate::output::atoms::{Format, Formats, Kind, Value};
use std::collections::BTreeMap;
use std::rc::Rc;

const ONE: [&str; 6] = ["step", "temp", "epair", "emol", "etotal", "press"];
const MULTI: [&str; 12] =
    ["etotal", "ke", "temp", "pe", "ebond", "eangle", "edihed", "eimp", "evdwl", "ecoul", "elong", "press"];

#[derive(Clone)]
pub struct Thermo {
    /// The steps between rows, or 0 for only the first and the last of a run.
    pub every: u64,
    /// Keywords and references.
    columns: Vec<String>,
    /// Whether the volume is added if a barostat changes it.
    adds_volume: bool,
    is_multi_line: bool,
    /// `norm`
    pub(super) is_per_atom: Option<bool>,
    /// The ids of computes.
    pub(super) temperature: String,
    pub(super) pressure: String,
    formats: Formats,
    headings: BTreeMap<usize, String>,
}

impl Default for Thermo {
    fn default() -> Self {
        Self {
            every: 0,
            columns: ONE.map(String::from).into(),
            adds_volume: true,
            is_multi_line: false,
            is_per_atom: None,
            temperature: "thermo_temp".into(),
            pressure: "thermo_press".into(),
            formats: Formats::default(),
            headings: BTreeMap::new(),
        }
    }
}

pub fn thermo_style(system: &mut System, words: &mut Words) -> Result<()> {
    let mut thermo = Thermo { every: system.thermo.every, ..Thermo::default() };
    match words.one_of("the thermo style", &["one", "multi", "custom"])? {
        "one" => {}
        "multi" => (thermo.columns, thermo.is_multi_line) = (MULTI.map(String::from).into(), true),
        _ => {
            thermo.columns = system.expanded([vec![words.word("a keyword")?], words.rest()].concat())?;
            thermo.adds_volume = false;
        }
    }
    if let Some(word) = thermo.columns.iter().find(|own| keywords::find(own).is_none() && Reference::of(own).is_none())
    {
        return Err(unknown("the thermo keyword", word, keywords::names()));
    }
    system.thermo = thermo;
    Ok(())
}

pub fn thermo_modify(system: &mut System, words: &mut Words) -> Result<()> {
    const KEYWORDS: [&str; 10] =
        ["norm", "format", "line", "temp", "press", "colname", "flush", "lost", "lost/bond", "warn"];
    while let Some(keyword) = words.keyword(&KEYWORDS)? {
        let thermo = &mut system.thermo;
        match keyword {
            "norm" => thermo.is_per_atom = Some(words.yes(keyword)?),
            "line" => thermo.is_multi_line = words.one_of("the line style", &["one", "multi"])? == "multi",
            "format" => words.format(&mut thermo.formats, |words| column(&thermo.columns, words))?,
            "colname" if words.take("default") => thermo.headings.clear(),
            "colname" => drop(thermo.headings.insert(column(&thermo.columns, words)?, words.word("the heading")?)),
            "temp" => {
                let id = words.word("the compute")?;
                let pressure = Pressure::new(Some(system.thermometer(&id)?));
                system.computes.insert("thermo_press".into(), Rc::new(pressure));
                system.thermo.temperature = id;
            }
            "press" => {
                let id = words.word("the compute")?;
                if !system.compute(&id)?.is_pressure() {
                    return Err(Error::input(format!("the compute `{id}` gives no pressure")));
                }
                system.thermo.pressure = id;
            }
            // Each row is flushed, and each warning is given once.
            "flush" | "warn" => drop(words.word(keyword)?),
            // No atom can be lost from a periodic box, so that scripts often say this without need.
            _ if words.one_of(keyword, &["error", "warn", "ignore"])? == "error" || system.periodic == [true; 3] => {}
            _ => return Err(lacking("going on without atoms that have left through a fixed face")),
        }
    }
    Ok(())
}

/// By its keyword, or by its number from either end.
fn column(columns: &[String], words: &mut Words) -> Result<usize> {
    let count = columns.len() as i64;
    words.defined("the column", &format!("one of the {count} of thermo_style"), |word| match word.parse::<i64>() {
        Ok(number) if number != 0 && (-count..=count).contains(&number) => {
            Some(if number < 0 { count + number } else { number - 1 } as usize)
        }
        _ => columns.iter().position(|own| own == word),
    })
}

impl Thermo {
    fn heading<'a>(&'a self, place: usize, name: &'a str) -> &'a str {
        self.headings.get(&place).map_or(keywords::find(name).map_or(name, |own| own.1), String::as_str)
    }

    /// The line above the rows, with its end.
    pub fn header(&self, columns: &[String]) -> String {
        let heading = |(place, name): (usize, &String)| {
            format!("{:^width$} ", self.heading(place, name), width = if is_whole(name) { 11 } else { 14 })
        };
        if self.is_multi_line {
            String::new()
        } else {
            columns.iter().enumerate().map(heading).collect::<String>() + "\n"
        }
    }

    /// The `row` of a `step` that came so many `seconds` into its run.
    pub fn text(&self, row: &[(String, f64)], step: u64, seconds: f64) -> Result<String> {
        let mut text = String::new();
        if self.is_multi_line {
            let seconds = Format::new("%12.7g")?.text(Value::Float(seconds));
            text = format!("------------ Step {step:14} ----- CPU = {seconds} (sec) -------------");
        }
        for (place, (name, value)) in row.iter().enumerate() {
            let (kind, value) = match is_whole(name) {
                true => (Kind::Integer, Value::Integer(*value as i64)),
                false => (Kind::Float, Value::Float(*value)),
            };
            let usual = match (kind, self.is_multi_line) {
                (Kind::Integer, false) => "%10d ",
                (Kind::Integer, true) => "%14d",
                (_, false) => "% -14.8g",
                (_, true) => "%14.4f",
            };
            let format = self.formats.choose(place, name, kind, usual)?;
            if self.is_multi_line {
                text += &format!("{}{:<8} = ", if place % 3 == 0 { "\n" } else { "" }, self.heading(place, name));
            }
            text += &(format.text(value) + " ");
        }
        Ok(text + "\n")
    }
}

fn is_whole(name: &str) -> bool {
    keywords::find(name).is_some_and(keywords::Keyword::is_whole)
}

impl System {
    pub fn thermo_columns(&self) -> Vec<String> {
        let volume = (self.thermo.adds_volume && self.has_barostat()).then(|| "vol".into());
        self.thermo.columns.iter().cloned().chain(volume).collect()
    }

    /// Each column of the table, and its present value. Every rank calls this.
    pub fn thermo_row(&mut self) -> Result<Vec<(String, f64)>> {
        let names = self.thermo_columns();
        let column = |name: String| {
            let value = self.scalar(&name).and_then(|value| match self.is_extensive(&name)? {
                true => Ok(value / self.divisor()?),
                false => Ok(value),
            });
            value.map_err(|error| error.at(format_args!("the thermo column {name}"))).map(|value| (name, value))
        };
        names.into_iter().map(column).collect()
    }

    /// Whether `word` names a value of a compute or a fix that grows with the system.
    pub(super) fn is_extensive(&mut self, word: &str) -> Result<bool> {
        let Some(Reference { name, index }) = Reference::of(word).filter(|own| !own.name.starts_with("v_")) else {
            return Ok(false);
        };
        let entry = index.map(|index| index.parse::<usize>().unwrap_or(0).wrapping_sub(1));
        Ok(self.totals(name)?.is_extensive(entry))
    }
}
