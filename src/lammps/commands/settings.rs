//! The short commands: output to the log, the units and the kind of box, neighbour lists, and LAMMPS's tuning.

use crate::error::{Error, Result};
use crate::input::atom_files::AtomStyle;
use crate::lammps::language::words::{Words, refuse_if, unsupported};
use crate::lammps::{Setup, System, TextOutput};
use crate::particles::Units;

pub fn clear(system: &mut System, _: &mut Words) -> Result<()> {
    let old = std::mem::take(&mut system.setup);
    (system.setup.clock.totals, system.setup.passed_over) = (old.clock.totals, old.passed_over);
    system.atoms.clear();
    Ok(())
}

pub fn log(system: &mut System, words: &mut Words) -> Result<()> {
    let System { comm, script, .. } = system;
    let path = (!words.take("none")).then(|| script.files.output(comm, &words.word("the file")?)).transpose()?;
    script.files.emit(TextOutput::Log { path, appends: words.take("append") });
    Ok(())
}

pub fn echo(system: &mut System, words: &mut Words) -> Result<()> {
    let targets = [("none", [false; 2]), ("screen", [true, false]), ("log", [false, true]), ("both", [true; 2])];
    words.choice("the place", &targets).map(|screen_and_log| system.script.files.echo = screen_and_log)
}

pub fn print(system: &mut System, words: &mut Words) -> Result<()> {
    let (text, mut on_screen) = (system.evaluator().substituted(&words.word("the text")?)? + "\n", true);
    while let Some(keyword) = words.keyword(&["file", "append", "screen", "universe"])? {
        match keyword {
            "screen" => on_screen = words.yes_or_no(keyword)?,
            "universe" => drop(words.yes_or_no(keyword)?),
            _ => {
                let path = system.script.files.output(&system.comm, &words.word("the file")?)?;
                system.script.files.emit(TextOutput::Write { path, text: text.clone(), appends: keyword == "append" });
            }
        }
    }
    system.script.files.emit(TextOutput::Print { text, on_screen, in_log: on_screen });
    Ok(())
}

pub fn units(system: &mut System, words: &mut Words) -> Result<()> {
    system.atoms.check_no_box()?;
    let name = system.setup.style_of("units", words)?;
    system.setup.units = [Units::REAL, Units::METAL].into_iter().find(|units| units.name == name).unwrap_or(Units::LJ);
    (system.setup.clock.dt, system.setup.lists.skin) = (system.setup.units.dt, system.setup.units.skin);
    Ok(())
}

pub fn dimension(_: &mut Setup, words: &mut Words) -> Result<()> {
    refuse_if(words.integer("the number of dimensions", 2..=3)? == 2, "a system in two dimensions")
}

pub fn boundary(system: &mut System, words: &mut Words) -> Result<()> {
    system.atoms.check_no_box()?;
    system.setup.periodic = words.three(|words| match words.word("the boundary of an axis")?.as_str() {
        "p" | "pp" => Ok(true),
        "f" | "ff" => Ok(false),
        word if word.len() <= 2 && word.contains(['s', 'm']) => Err(unsupported(format_args!(
            "the shrink-wrapped boundary `{word}`, in whose place `f` and a larger box may do,"
        ))),
        word => Err(Error::input(format!("a boundary must be p or f, not `{word:.60}`"))),
    })?;
    Ok(())
}

pub fn atom_style(system: &mut System, words: &mut Words) -> Result<()> {
    system.atoms.check_no_box()?;
    system.setup.atom_style = AtomStyle::named(system.setup.style_of("atom_style", words)?).unwrap_or_default();
    Ok(())
}

/// No keyword has an effect: atoms always have ids, can be found by them, and are sorted.
pub fn atom_modify(setup: &mut Setup, words: &mut Words) -> Result<()> {
    while let Some(keyword) = words.keyword(&["id", "map", "first", "sort"])? {
        words.word(keyword)?;
        if keyword == "sort" {
            words.non_negative("the size of a bin")?;
        }
    }
    setup.passed_over.insert("atom_modify".into());
    Ok(())
}

pub fn neighbor(setup: &mut Setup, words: &mut Words) -> Result<()> {
    setup.lists.skin = words.non_negative("the skin")?;
    words.one_of("the style", &["bin", "nsq", "multi"]).map(drop)
}

pub fn neigh_modify(setup: &mut Setup, words: &mut Words) -> Result<()> {
    const KEYWORDS: [&str; 8] = ["every", "delay", "check", "once", "one", "page", "binsize", "cluster"];
    while let Some(keyword) = words.keyword(&KEYWORDS)? {
        match keyword {
            "every" => setup.lists.every = words.whole("the interval", 1)?,
            "delay" => setup.lists.delay = words.whole("the delay", 0)?,
            "check" => setup.lists.check = words.yes_or_no(keyword)?,
            "once" => words.only(keyword, false)?,
            _ => {
                words.word(keyword)?;
                setup.passed_over.insert(format!("neigh_modify {keyword}"));
            }
        }
    }
    Ok(())
}

/// Accepts a command that tunes LAMMPS and changes no result. The few keywords that do change one are refused.
pub fn take_any_arguments(_: &mut Setup, words: &mut Words) -> Result<()> {
    words.rest();
    Ok(())
}

/// The word after each occurrence of `keyword`. All other words are dropped.
fn values_of(keyword: &str, words: &mut Words) -> Vec<String> {
    words.rest().windows(2).filter(|pair| pair[0] == keyword).map(|pair| pair[1].clone()).collect()
}

pub fn comm_modify(_: &mut Setup, words: &mut Words) -> Result<()> {
    let has_group = values_of("group", words).iter().any(|group| group != "all");
    refuse_if(has_group, "`group`, which hides the other atoms from those across the faces of a subdomain,")
}

pub fn timer(_: &mut Setup, words: &mut Words) -> Result<()> {
    const ADVICE: &str = "; the option --walltime stops a job so that it can resume";
    let has_timeout = values_of("timeout", words).iter().any(|time| time != "off" && time != "unlimited");
    refuse_if(has_timeout, "`timeout`, which cuts runs short,").map_err(|error| error.followed_by(ADVICE))
}
