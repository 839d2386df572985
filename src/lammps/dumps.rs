//! `dump`, `dump_modify`, `undump` and `write_dump`.

use super::formula::Reference;
use super::language::words::{Words, undefined, unknown};
use super::{Action, System};
use crate::error::{Error, Result};
use crate::output::atoms::{Column, DumpSettings, DumpStyle};
use std::collections::HashMap;
use std::path::Path;

const STYLES: [&str; 6] = ["atom", "custom", "xyz", "dcd", "image", "movie"];

#[derive(Clone, Debug)]
pub struct Dump {
    pub id: String,
    /// No two dumps of a script have the same.
    pub serial: u64,
    /// Those of a picture are `None`.
    pub settings: Option<DumpSettings>,
    /// Whether its first frame comes at once, whatever the step.
    pub starts_at_once: bool,
    /// No frame comes before this step.
    pub delay: u64,
}

pub fn check_style(style: &str) -> Result<()> {
    Words::new([style]).one_of("the dump style", &STYLES).map(drop)
}

pub fn dump(system: &mut System, words: &mut Words) -> Result<()> {
    let id = words.word("the dump's id")?;
    if system.dumps.iter().any(|dump| dump.id == id) {
        return Err(Error::input(format!("there is a dump `{id:.60}` already")));
    }
    let dump = define(system, words, Some(id))?;
    dump.check(system)?;
    system.dumps.push(dump);
    Ok(())
}

pub fn write_dump(system: &mut System, words: &mut Words) -> Result<()> {
    let mut dump = define(system, &mut Words::new(words.until(&["modify"])), None)?;
    words.take("modify");
    dump.modify(system, words)?;
    dump.extras(&mut system.sketch())?;
    system.action = Some(Action::WriteDump(dump.into()));
    Ok(())
}

pub fn dump_modify(system: &mut System, words: &mut Words) -> Result<()> {
    let place = place(system, words)?;
    let mut dump = system.dumps[place].clone();
    dump.modify(system, words)?;
    system.dumps[place] = dump;
    Ok(())
}

pub fn undump(system: &mut System, words: &mut Words) -> Result<()> {
    place(system, words).map(|place| drop(system.dumps.remove(place)))
}

/// Refuses two dumps that would write over each other in one file.
pub fn check_files(dumps: &[Dump]) -> Result<()> {
    let mut writers = HashMap::new();
    for (id, settings) in dumps.iter().filter_map(|dump| Some((&dump.id, dump.settings.as_ref()?))) {
        match writers.insert(Path::new(".").join(&settings.folder).join(&settings.name), (id, settings.append)) {
            Some((other, appends)) if !(appends && settings.append) => {
                return Err(Error::input(format!("the dumps `{other}` and `{id}` both write {}", settings.name)));
            }
            _ => {}
        }
    }
    Ok(())
}

fn place(system: &System, words: &mut Words) -> Result<usize> {
    let (id, ids) = (words.word("the dump's id")?, || system.dumps.iter().map(|dump| dump.id.as_str()));
    ids().position(|own| own == id).ok_or_else(|| undefined("dump", &id, ids()))
}

/// One without an `id` is written once, and has no interval.
fn define(system: &mut System, words: &mut Words, id: Option<String>) -> Result<Dump> {
    let group = system.group(&words.word("the group")?)?;
    let style = words.one_of("the dump style", &STYLES)?;
    let every = if id.is_some() { words.whole("the interval", 1)? } else { 1 };
    let name = words.word("the file")?;
    let style = match style {
        "atom" => Some(DumpStyle::Atom),
        "xyz" => Some(DumpStyle::Xyz),
        "dcd" => Some(DumpStyle::Dcd),
        "custom" => {
            let names = system.expanded([vec![words.word("a column")?], words.rest()].concat())?;
            Some(DumpStyle::Custom(names.iter().map(|name| column(system, name)).collect::<Result<_>>()?))
        }
        picture => {
            system.passed_over.insert(format!("dump {picture}"));
            words.rest();
            None
        }
    };
    words.finish()?;
    style.is_some().then(|| system.output(&name)).transpose()?;
    let settings = style.map(|style| DumpSettings::new(&system.files.folders[1], &name, group, style, every));
    system.clock.career.dumps += 1;
    Ok(Dump {
        id: id.unwrap_or_default(),
        serial: system.clock.career.dumps,
        settings,
        starts_at_once: false,
        delay: 0,
    })
}

fn column(system: &System, name: &str) -> Result<Column> {
    match Column::named(name) {
        Some(Column::Molecule) => system.check_carried("mol").map(|()| Column::Molecule),
        Some(Column::Charge) => system.check_carried("charge").map(|()| Column::Charge),
        Some(column) => Ok(column),
        None if Reference::of(name).is_some() => Ok(Column::Extra(name.into())),
        None => Err(unknown("the column", name, Column::all().collect::<Vec<_>>().iter().map(Column::name))),
    }
}

impl Dump {
    fn check(&self, system: &System) -> Result<()> {
        self.settings.as_ref().map_or(Ok(()), |settings| settings.check(system.roll()?.types()))
    }

    /// The values of the columns that computes and variables give. Every rank calls this.
    pub fn extras(&self, system: &mut System) -> Result<Vec<Vec<f64>>> {
        let columns = self.settings.iter().flat_map(DumpSettings::columns);
        let names = columns.filter_map(|column| if let Column::Extra(name) = column { Some(name) } else { None });
        names
            .map(|name| system.per_atom(&name).map_err(|error| error.at(format_args!("the dump column {name}"))))
            .collect()
    }

    fn modify(&mut self, system: &System, words: &mut Words) -> Result<()> {
        const KEYWORDS: [&str; 16] = [
            "sort", "format", "element", "append", "every", "first", "delay", "scale", "image", "unwrap", "header",
            "time", "units", "pad", "flush", "buffer",
        ];
        let Some(own) = &mut self.settings else {
            words.rest();
            return Ok(());
        };
        while let Some(keyword) = words.keyword(&KEYWORDS)? {
            match keyword {
                // Atoms always come in the order of their ids.
                "sort" => drop(words.one_of("the order", &["id", "off"])?),
                "format" => words.format(&mut own.formats, |words| Ok(words.whole("the column", 1)? as usize - 1))?,
                "element" => {
                    let names = (0..system.roll()?.types()).map(|_| words.word("the element of a type"));
                    own.elements = Some(names.collect::<Result<_>>()?);
                }
                "append" => own.append = words.yes(keyword)?,
                "every" => own.every = words.whole("the interval", 1)?,
                "first" => self.starts_at_once = words.yes(keyword)?,
                "delay" => self.delay = words.whole("the delay", 0)?,
                "scale" => own.scale = words.yes(keyword)?,
                "image" => own.image = words.yes(keyword)?,
                "unwrap" => own.unwrap = words.yes(keyword)?,
                "header" => own.header = words.yes(keyword)?,
                "time" => own.time = words.yes(keyword)?,
                "units" => own.units = words.yes(keyword)?.then_some(system.units.name),
                "pad" => own.pad = words.whole("the number of digits", 0)? as usize,
                _ => drop(words.yes(keyword)?),
            }
        }
        self.check(system)
    }
}
