//! `fix ave/time`: means over time of global values or vectors.

use super::Style;
use crate::error::{Error, Result};
use crate::lammps::System;
use crate::lammps::formula::Reference;
use crate::lammps::language::words::Words;
use crate::lammps::{Note, Values};
use crate::output::atoms::{Format, Kind, Value};
use crate::particles::Group;
use std::path::PathBuf;
use std::rc::Rc;

const KEYWORDS: [&str; 11] =
    ["mode", "file", "append", "ave", "start", "overwrite", "format", "title1", "title2", "title3", "off"];

// The state starts with these, and goes on with blocks that have a number for each row of each input:
// the sum of the samples so far, and then the latest means, or the sum of all if the average is running.
const NEXT_STEP: usize = 0;
const SAMPLES: usize = 1;
const MEANS: usize = 2;
const BLOCKS: usize = 3;

struct Average {
    every: u64,
    repeats: u64,
    period: u64,
    start: u64,
    inputs: Vec<String>,
    extensive: Vec<bool>,
    /// Of each input, in the vector mode.
    rows: Option<usize>,
    /// How many means are averaged in turn. Without one, all are.
    window: Option<usize>,
    path: Option<PathBuf>,
    /// The head of the file, if each mean replaces the one before.
    overwrites: Option<String>,
    format: Format,
}

pub fn define(system: &mut System, id: &str, _: Group, words: &mut Words) -> Result<Rc<dyn Style>> {
    let (every, repeats, period) = (words.whole("Nevery", 1)?, words.whole("Nrepeat", 1)?, words.whole("Nfreq", 1)?);
    if !period.is_multiple_of(every) || repeats > period / every {
        return Err(Error::input("Nfreq must be a multiple of Nevery, and at least Nrepeat times it"));
    }
    let inputs = system.expanded(words.until(&KEYWORDS))?;
    if inputs.is_empty() || inputs.iter().any(|input| Reference::of(input).is_none()) {
        return Err(Error::input("give one input or more, each such as c_ID, c_ID[2], f_ID or v_name"));
    }
    let (mut has_rows, mut file, mut window, mut start, mut overwrites) = (false, None, Some(1), 0, false);
    let (mut format, mut titles) = (Format::new(" %g")?, [None, None, None]);
    while let Some(keyword) = words.keyword(&KEYWORDS[..10])? {
        match keyword {
            "mode" => has_rows = words.one_of("the mode", &["scalar", "vector"])? == "vector",
            "file" | "append" => file = Some((system.output(&words.word("the file")?)?, keyword == "append")),
            "ave" if words.take("window") => window = Some(words.whole("the window", 1)? as usize),
            "ave" => window = words.choice("the average", &[("one", Some(1)), ("running", None), ("window", None)])?,
            "start" => start = words.whole("the first step", 0)?,
            "overwrite" => overwrites = true,
            "format" => format = Format::of(Kind::Float, &words.word("the format")?)?,
            title => titles[usize::from(title.as_bytes()[5] - b'1')] = Some(words.word("the title")?),
        }
    }
    let mut sketch = system.sketch();
    sketch.engine.pretend();
    let rows = has_rows.then(|| sketch.vector(&inputs[0]).map(|vector| vector.len())).transpose()?;
    let extensive = inputs.iter().map(|input| Ok(!has_rows && sketch.is_extensive(input)?)).collect::<Result<_>>()?;

    let names = inputs.join(" ");
    let legend =
        if has_rows { format!("# TimeStep Number-of-rows\n# Row {names}") } else { format!("# TimeStep {names}") };
    let usual = format!("# Time-averaged data for fix {id}\n{legend}");
    let head: String = usual.lines().zip(titles).map(|(usual, given)| given.unwrap_or(usual.into()) + "\n").collect();
    if let Some((path, appends)) = file.clone() {
        system.note(Note::opening(path, head.clone(), appends));
    }
    let (path, overwrites) = (file.map(|(path, _)| path), overwrites.then_some(head));
    Ok(Rc::new(Average { every, repeats, period, start, inputs, extensive, rows, window, path, overwrites, format }))
}

impl Average {
    fn block(&self) -> usize {
        self.inputs.len() * self.rows.unwrap_or(1)
    }

    /// It is 0 until the first is complete.
    fn mean(&self, state: &[f64]) -> Vec<f64> {
        let means = state.get(BLOCKS + self.block()..).unwrap_or_default();
        let count = if self.window.is_some() || means.is_empty() {
            (means.len() / self.block()).max(1) as f64
        } else {
            state[MEANS]
        };
        (0..self.block())
            .map(|n| means.iter().skip(n).step_by(self.block()).fold(0.0, |sum, own| sum + own) / count)
            .collect()
    }

    fn text(&self, mean: &[f64], step: u64) -> String {
        let row = |row: usize| -> String {
            mean.iter()
                .skip(row)
                .step_by(self.rows.unwrap_or(1))
                .map(|&own| self.format.text(Value::Float(own)))
                .collect()
        };
        match self.rows {
            Some(rows) => {
                (0..rows).fold(format!("{step} {rows}\n"), |text, n| text + &format!("{}{}\n", n + 1, row(n)))
            }
            None => format!("{step}{}\n", row(0)),
        }
    }
}

impl Style for Average {
    fn next_sample(&self, state: &[f64], step: u64) -> u64 {
        let lead = (self.repeats - 1) * self.every;
        let planned = state.get(NEXT_STEP).map(|&own| own as u64).filter(|&own| own >= step);
        planned.unwrap_or_else(|| (step + lead).max(self.start).next_multiple_of(self.period) - lead)
    }

    fn sample(&self, state: &mut Vec<f64>, system: &mut System) -> Result<()> {
        let (step, block) = (system.clock.step, self.block());
        let mut sample = Vec::new();
        for input in &self.inputs {
            sample.extend(if self.rows.is_some() { system.vector(input)? } else { vec![system.scalar(input)?] });
        }
        if sample.len() != block {
            return Err(Error::input("its inputs must have the same length"));
        }
        // A checkpoint without a history may hold the means of inputs of another length.
        let held = state.get(MEANS).map_or(0, |&means| means.min(self.window.unwrap_or(1) as f64) as usize);
        if state.len() != block.saturating_mul(1 + held).saturating_add(BLOCKS) {
            state.clear();
        }
        state.resize(state.len().max(BLOCKS + block), 0.0);
        // Steps that it did not see, such as those of a minimisation, spoil the samples before them.
        if state[NEXT_STEP] != step as f64 {
            state[SAMPLES] = 0.0;
        }
        let is_first = state[SAMPLES] == 0.0;
        state[BLOCKS..]
            .iter_mut()
            .zip(sample)
            .for_each(|(sum, value)| *sum = if is_first { value } else { *sum + value });
        (state[NEXT_STEP], state[SAMPLES]) = ((step + self.every) as f64, state[SAMPLES] + 1.0);
        if state[SAMPLES] < self.repeats as f64 {
            return Ok(());
        }
        state[NEXT_STEP] = (step + self.period - (self.repeats - 1) * self.every) as f64;
        (state[SAMPLES], state[MEANS]) = (0.0, state[MEANS] + 1.0);
        let mut latest: Vec<_> = state[BLOCKS..][..block].iter().map(|sum| sum / self.repeats as f64).collect();
        if state[MEANS] > self.window.unwrap_or(1) as f64 {
            let oldest = state.drain(BLOCKS + block..BLOCKS + 2 * block);
            latest.iter_mut().zip(oldest).filter(|_| self.window.is_none()).for_each(|(own, total)| *own += total);
        }
        state.extend(latest);
        if let Some(path) = self.path.clone() {
            let text = self.overwrites.clone().unwrap_or_default() + &self.text(&self.mean(state), step);
            system.note(Note::Write { path, text, appends: self.overwrites.is_none() });
        }
        Ok(())
    }

    fn values(&self, state: &[f64], _: f64) -> Values {
        match (self.rows, self.mean(state)) {
            (Some(rows), mean) if self.inputs.len() > 1 => {
                Values { columns: mean.chunks(rows).map(Vec::from).collect(), ..Values::default() }
            }
            (_, mean) => Values::of_list(mean, self.extensive.clone()),
        }
    }
}
