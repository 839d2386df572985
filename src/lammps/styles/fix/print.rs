//! `fix print`: a line of text at regular steps.

use super::{Evaluator, FixStyle, StyleContext, TextOutput, Words};
use crate::error::Result;
use std::path::PathBuf;

struct Print {
    every: u64,
    text: String,
    path: Option<PathBuf>,
    on_screen: bool,
}

pub fn define(context: &mut StyleContext, words: &mut Words) -> Result<Box<dyn FixStyle>> {
    let (every, text) = (words.whole("the interval", 1)?, words.word("the text")?);
    let (mut path, mut appends, mut on_screen) = (None, false, true);
    let mut title = format!("# Fix print output for fix {}", context.id);
    while let Some(keyword) = words.keyword(&["file", "append", "screen", "title"])? {
        match keyword {
            "screen" => on_screen = words.yes_or_no(keyword)?,
            "title" => title = words.word("the title")?,
            _ => (path, appends) = (Some(context.read_output_path(words)?), keyword == "append"),
        }
    }
    path.iter().for_each(|path| context.write_heading(path, format!("{title}\n"), appends));
    Ok(Box::new(Print { every, text, path, on_screen }))
}

impl FixStyle for Print {
    fn next_sample(&self, _: &[f64], step: u64) -> u64 {
        step.next_multiple_of(self.every)
    }

    fn sample(&self, _: &mut Vec<f64>, evaluator: &mut Evaluator) -> Result<Vec<TextOutput>> {
        let text = evaluator.substituted(&self.text)? + "\n";
        let written = self.path.clone().map(|path| TextOutput::Write { path, text: text.clone(), appends: true });
        let printed = TextOutput::Print { text, on_screen: self.on_screen, in_log: self.on_screen };
        Ok(written.into_iter().chain([printed]).collect())
    }
}
