//! The commands that set one thing each.

use crate::error::{Error, Result};
use crate::input::atom_files::AtomStyle;
use crate::lammps::language::words::{Words, lacking};
use crate::lammps::{Note, System};
use crate::particles::Units;

pub fn clear(system: &mut System, _: &mut Words) -> Result<()> {
    system.clear();
    Ok(())
}

pub fn log(system: &mut System, words: &mut Words) -> Result<()> {
    let path = (!words.take("none")).then(|| system.output(&words.word("the file")?)).transpose()?;
    system.note(Note::Log { path, appends: words.take("append") });
    Ok(())
}

pub fn echo(system: &mut System, words: &mut Words) -> Result<()> {
    let places = [("none", [false; 2]), ("screen", [true, false]), ("log", [false, true]), ("both", [true; 2])];
    words.choice("the place", &places).map(|places| system.files.echo = places)
}

pub fn print(system: &mut System, words: &mut Words) -> Result<()> {
    let (text, mut on_screen) = (system.substituted(&words.word("the text")?)? + "\n", true);
    while let Some(keyword) = words.keyword(&["file", "append", "screen", "universe"])? {
        match keyword {
            "screen" => on_screen = words.yes(keyword)?,
            "universe" => drop(words.yes(keyword)?),
            _ => {
                let path = system.output(&words.word("the file")?)?;
                system.note(Note::Write { path, text: text.clone(), appends: keyword == "append" });
            }
        }
    }
    system.note(Note::Say { text, on_screen, in_log: on_screen });
    Ok(())
}

pub fn units(system: &mut System, words: &mut Words) -> Result<()> {
    system.check_no_box()?;
    let name = system.style_of("units", words)?;
    system.units = [Units::REAL, Units::METAL].into_iter().find(|own| own.name == name).unwrap_or(Units::LJ);
    (system.clock.dt, system.lists.skin) = (system.units.dt, system.units.skin);
    Ok(())
}

pub fn dimension(_: &mut System, words: &mut Words) -> Result<()> {
    match words.integer("the number of dimensions", 2..=3)? {
        3 => Ok(()),
        _ => Err(lacking("a system in two dimensions")),
    }
}

pub fn boundary(system: &mut System, words: &mut Words) -> Result<()> {
    system.check_no_box()?;
    system.periodic = words.three(|words| match words.word("the boundary of an axis")?.as_str() {
        "p" | "pp" => Ok(true),
        "f" | "ff" => Ok(false),
        word if word.len() <= 2 && word.contains(['s', 'm']) => Err(lacking(format_args!(
            "the shrink-wrapped boundary `{word}`, in whose place `f` and a larger box may do,"
        ))),
        word => Err(Error::input(format!("a boundary must be p or f, not `{word:.60}`"))),
    })?;
    Ok(())
}

pub fn atom_style(system: &mut System, words: &mut Words) -> Result<()> {
    system.check_no_box()?;
    system.style = AtomStyle::named(system.style_of("atom_style", words)?).unwrap_or_default();
    Ok(())
}

/// Atoms always have ids, can be found by them, and are sorted.
pub fn atom_modify(system: &mut System, words: &mut Words) -> Result<()> {
    while let Some(keyword) = words.keyword(&["id", "map", "first", "sort"])? {
        words.word(keyword)?;
        if keyword == "sort" {
            words.non_negative("the size of a bin")?;
        }
    }
    system.passed_over.insert("atom_modify".into());
    Ok(())
}

pub fn neighbor(system: &mut System, words: &mut Words) -> Result<()> {
    system.lists.skin = words.non_negative("the skin")?;
    words.one_of("the style", &["bin", "nsq", "multi"]).map(drop)
}

pub fn neigh_modify(system: &mut System, words: &mut Words) -> Result<()> {
    while let Some(keyword) =
        words.keyword(&["every", "delay", "check", "once", "one", "page", "binsize", "cluster"])?
    {
        match keyword {
            "every" => system.lists.every = words.whole("the interval", 1)?,
            "delay" => system.lists.delay = words.whole("the delay", 0)?,
            "check" => system.lists.check = words.yes(keyword)?,
            "once" => words.only(keyword, false)?,
            _ => {
                words.word(keyword)?;
                system.passed_over.insert(format!("neigh_modify {keyword}"));
            }
        }
    }
    Ok(())
}
