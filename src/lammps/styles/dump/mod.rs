//! `dump`, `dump_modify`, `undump` and `write_dump`. Each style is a line of [`STYLES`], and a file of this folder if
//! it has arguments. The formats themselves are in `output::atoms`.

mod custom;

use crate::error::{Error, Result, require};
use crate::lammps::formula::Evaluator;
use crate::lammps::language::words::{Words, undefined};
use crate::lammps::{Action, Setup, System};
use crate::output::atoms::{DumpColumn, DumpSettings, DumpStyle};
use std::collections::HashMap;
use std::path::Path;

/// Reads the arguments that follow the name of the file. `image` and `movie` are ignored, and give `None`.
type Define = fn(&mut System, &mut Words) -> Result<Option<DumpStyle>>;

pub const STYLES: &[(&str, Define)] = &[
    ("atom", |_, _| Ok(Some(DumpStyle::Atom))),
    ("custom", custom::define),
    ("xyz", |_, _| Ok(Some(DumpStyle::Xyz))),
    ("dcd", |_, _| Ok(Some(DumpStyle::Dcd))),
    ("image", |_, _| Ok(None)),
    ("movie", |_, _| Ok(None)),
];

#[derive(Clone, Debug)]
pub struct DumpDefinition {
    pub id: String,
    /// A number that no other dump of the script has.
    pub serial: u64,
    /// `None` for `image` and `movie`, which write nothing.
    pub settings: Option<DumpSettings>,
    /// `first yes`: whether the first frame comes at once, whatever the step.
    pub starts_at_once: bool,
    /// No frame comes before this step.
    pub delay: u64,
}

pub fn dump(system: &mut System, words: &mut Words) -> Result<()> {
    let id = words.word("the dump's id")?;
    require(system.setup.dumps.iter().all(|dump| dump.id != id), format_args!("there is a dump `{id:.60}` already"))?;
    let dump = define(system, words, Some(id))?;
    dump.check(system)?;
    system.setup.dumps.push(dump);
    Ok(())
}

pub fn write_dump(system: &mut System, words: &mut Words) -> Result<()> {
    let mut dump = define(system, &mut Words::new(words.until(&["modify"])), None)?;
    words.take("modify");
    dump.modify(system, words)?;
    dump.extra_columns(&mut system.without_atoms().output_evaluator())?;
    system.script.action = Some(Action::WriteDump(dump.into()));
    Ok(())
}

pub fn dump_modify(system: &mut System, words: &mut Words) -> Result<()> {
    let index = index_of(&system.setup, words)?;
    let mut dump = system.setup.dumps[index].clone();
    dump.modify(system, words).map(|()| system.setup.dumps[index] = dump)
}

pub fn undump(setup: &mut Setup, words: &mut Words) -> Result<()> {
    index_of(setup, words).map(|index| drop(setup.dumps.remove(index)))
}

/// Refuses two dumps that would write over each other in one file.
pub fn check_files(dumps: &[DumpDefinition]) -> Result<()> {
    let mut writers = HashMap::new();
    for (id, settings) in dumps.iter().filter_map(|dump| Some((&dump.id, dump.settings.as_ref()?))) {
        let earlier = writers.insert(Path::new(".").join(&settings.folder).join(&settings.name), (id, settings.append));
        if let Some((other, _)) = earlier.filter(|&(_, appends)| !(appends && settings.append)) {
            return Err(Error::input(format!("the dumps `{other}` and `{id}` both write {}", settings.name)));
        }
    }
    Ok(())
}

fn index_of(setup: &Setup, words: &mut Words) -> Result<usize> {
    let (id, ids) = (words.word("the dump's id")?, || setup.dumps.iter().map(|dump| dump.id.as_str()));
    ids().position(|known| known == id).ok_or_else(|| undefined("dump", &id, ids()))
}

/// A dump without an `id` is written once, and has no interval.
fn define(system: &mut System, words: &mut Words, id: Option<String>) -> Result<DumpDefinition> {
    let group = system.setup.read_group(words)?;
    let (style_name, define) = (words.peek().unwrap_or_default().to_owned(), words.choice("the dump style", STYLES)?);
    let every = if id.is_some() { words.whole("the interval", 1)? } else { 1 };
    let (name, style) = (words.word("the file")?, define(system, words)?);
    let System { comm, script, setup, .. } = system;
    if style.is_some() {
        words.finish()?;
        script.files.output(comm, &name)?;
    } else {
        words.rest();
        setup.passed_over.insert(format!("dump {style_name}"));
    }
    let settings = style.map(|style| DumpSettings::new(&script.files.output_folder, &name, group, style, every));
    setup.clock.totals.dumps += 1;
    let (id, serial) = (id.unwrap_or_default(), setup.clock.totals.dumps);
    Ok(DumpDefinition { id, serial, settings, starts_at_once: false, delay: 0 })
}

impl DumpDefinition {
    fn check(&self, system: &System) -> Result<()> {
        self.settings.as_ref().map_or(Ok(()), |settings| settings.check(system.atoms.host()?.types()))
    }

    /// The values of the columns that computes and variables give. Every rank calls this.
    pub fn extra_columns(&self, evaluator: &mut Evaluator) -> Result<Vec<Vec<f64>>> {
        let columns = self.settings.iter().flat_map(DumpSettings::columns);
        let names = columns.filter_map(|column| if let DumpColumn::Extra(name) = column { Some(name) } else { None });
        let located = |error: Error, name: &str| error.at(format_args!("the dump column {name}"));
        names.map(|name| evaluator.per_atom(&name).map_err(|error| located(error, &name))).collect()
    }

    fn modify(&mut self, system: &System, words: &mut Words) -> Result<()> {
        const KEYWORDS: [&str; 16] = [
            "sort", "format", "element", "append", "every", "first", "delay", "scale", "image", "unwrap", "header",
            "time", "units", "pad", "flush", "buffer",
        ];
        let Some(settings) = &mut self.settings else {
            words.rest();
            return Ok(());
        };
        let column = |words: &mut Words| Ok(words.whole("the column", 1)? as usize - 1);
        while let Some(keyword) = words.keyword(&KEYWORDS)? {
            match keyword {
                // Atoms always come in the order of their ids.
                "sort" => drop(words.one_of("the order", &["id", "off"])?),
                "format" => words.format(&mut settings.formats, &column)?,
                "element" => {
                    let names = (0..system.atoms.host()?.types()).map(|_| words.word("the element of a type"));
                    settings.elements = Some(names.collect::<Result<_>>()?);
                }
                "append" => settings.append = words.yes_or_no(keyword)?,
                "every" => settings.every = words.whole("the interval", 1)?,
                "first" => self.starts_at_once = words.yes_or_no(keyword)?,
                "delay" => self.delay = words.whole("the delay", 0)?,
                "scale" => settings.scale = words.yes_or_no(keyword)?,
                "image" => settings.image = words.yes_or_no(keyword)?,
                "unwrap" => settings.unwrap = words.yes_or_no(keyword)?,
                "header" => settings.header = words.yes_or_no(keyword)?,
                "time" => settings.time = words.yes_or_no(keyword)?,
                "units" => settings.units = words.yes_or_no(keyword)?.then_some(system.setup.units.name),
                "pad" => settings.pad = words.whole("the number of digits", 0)? as usize,
                _ => drop(words.yes_or_no(keyword)?),
            }
        }
        self.check(system)
    }
}
