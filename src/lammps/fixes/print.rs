//! `fix print`: a line of text every so many steps.

use super::Style;
use crate::error::Result;
use crate::lammps::Note;
use crate::lammps::System;
use crate::lammps::language::words::Words;
use crate::particles::Group;
use std::path::PathBuf;
use std::rc::Rc;

struct Print {
    every: u64,
    text: String,
    path: Option<PathBuf>,
    on_screen: bool,
}

pub fn define(system: &mut System, id: &str, _: Group, words: &mut Words) -> Result<Rc<dyn Style>> {
    let (every, text) = (words.whole("the interval", 1)?, words.word("the text")?);
    let (mut file, mut on_screen, mut title) = (None, true, format!("# Fix print output for fix {id}"));
    while let Some(keyword) = words.keyword(&["file", "append", "screen", "title"])? {
        match keyword {
            "screen" => on_screen = words.yes(keyword)?,
            "title" => title = words.word("the title")?,
            _ => file = Some((system.output(&words.word("the file")?)?, keyword == "append")),
        }
    }
    if let Some((path, appends)) = file.clone() {
        system.note(Note::opening(path, title + "\n", appends));
    }
    Ok(Rc::new(Print { every, text, path: file.map(|(path, _)| path), on_screen }))
}

impl Style for Print {
    fn next_sample(&self, _: &[f64], step: u64) -> u64 {
        step.next_multiple_of(self.every)
    }

    fn sample(&self, _: &mut Vec<f64>, system: &mut System) -> Result<()> {
        let text = system.substituted(&self.text)? + "\n";
        if let Some(path) = self.path.clone() {
            system.note(Note::Write { path, text: text.clone(), appends: true });
        }
        system.note(Note::Say { text, on_screen: self.on_screen, in_log: self.on_screen });
        Ok(())
    }
}
