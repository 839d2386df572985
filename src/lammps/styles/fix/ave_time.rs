//! `fix ave/time`: means over time of global values or vectors.

use super::{Evaluator, FixStyle, GlobalValues, StyleContext, TextOutput, Words};
use crate::error::{Result, require};
use crate::lammps::formula::Reference;
use crate::output::atoms::{PrintfFormat, PrintfKind, PrintfValue};
use std::path::PathBuf;

/// The keywords that end the list of inputs. All but the last are supported.
const KEYWORDS: [&str; 11] =
    ["mode", "file", "append", "ave", "start", "overwrite", "format", "title1", "title2", "title3", "off"];

// The state starts with the step of the next sample, the number of samples towards the next mean, and the number of
// means so far. Blocks follow, each with a number for every row of every input: first the sum of those samples, and
// then the means in the window, or under `ave running` the sum of all means.
const NEXT_STEP: usize = 0;
const SAMPLES: usize = 1;
const MEANS: usize = 2;
const BLOCKS: usize = 3;

struct TimeAverage {
    /// Nevery, Nrepeat and Nfreq of LAMMPS: each `period` ends with the mean of `repeats` samples, `every` steps apart.
    every: u64,
    repeats: u64,
    period: u64,
    start: u64,
    inputs: Vec<String>,
    extensive: Vec<bool>,
    /// The length of each input under `mode vector`.
    rows: Option<usize>,
    /// How many of the latest means are averaged for the output. Under `ave running`, all are.
    window: Option<usize>,
    path: Option<PathBuf>,
    /// Under `overwrite`, the heading with which each output starts the file again.
    overwrites: Option<String>,
    format: PrintfFormat,
}

pub fn define(context: &mut StyleContext, words: &mut Words) -> Result<Box<dyn FixStyle>> {
    let (every, repeats, period) = (words.whole("Nevery", 1)?, words.whole("Nrepeat", 1)?, words.whole("Nfreq", 1)?);
    let fits = period.is_multiple_of(every) && repeats <= period / every;
    require(fits, "Nfreq must be a multiple of Nevery, and at least Nrepeat times it")?;
    let inputs = context.try_out(|evaluator| evaluator.expand_wildcards(words.until(&KEYWORDS)))?;
    let are_references = !inputs.is_empty() && inputs.iter().all(|input| Reference::of(input).is_some());
    require(are_references, "give one input or more, each such as c_ID, c_ID[2], f_ID or v_name")?;
    let (mut has_rows, mut path, mut appends, mut window, mut start) = (false, None, false, Some(1), 0);
    let (mut overwrites, mut format, mut titles) = (false, PrintfFormat::new(" %g")?, [None, None, None]);
    while let Some(keyword) = words.keyword(&KEYWORDS[..10])? {
        match keyword {
            "mode" => has_rows = words.one_of("the mode", &["scalar", "vector"])? == "vector",
            "file" | "append" => (path, appends) = (Some(context.read_output_path(words)?), keyword == "append"),
            "ave" if words.take("window") => window = Some(words.whole("the window", 1)? as usize),
            "ave" => window = words.choice("the average", &[("one", Some(1)), ("running", None), ("window", None)])?,
            "start" => start = words.whole("the first step", 0)?,
            "overwrite" => overwrites = true,
            "format" => format = PrintfFormat::of(PrintfKind::Float, &words.word("the format")?)?,
            title => titles[usize::from(title.as_bytes()[5] - b'1')] = Some(words.word("the title")?),
        }
    }
    let (rows, extensive) = context.try_out(|evaluator| match has_rows {
        true => Ok((Some(evaluator.vector(&inputs[0])?.len()), vec![false; inputs.len()])),
        false => Ok((None, inputs.iter().map(|input| evaluator.is_extensive(input)).collect::<Result<_>>()?)),
    })?;

    let legend = if has_rows { "# TimeStep Number-of-rows\n# Row" } else { "# TimeStep" };
    let default = format!("# Time-averaged data for fix {}\n{legend} {}", context.id, inputs.join(" "));
    let heading: String =
        default.lines().zip(titles).map(|(default, given)| given.unwrap_or(default.into()) + "\n").collect();
    path.iter().for_each(|path| context.write_heading(path, heading.clone(), appends));
    let overwrites = overwrites.then_some(heading);
    let fix = TimeAverage { every, repeats, period, start, inputs, extensive, rows, window, path, overwrites, format };
    Ok(Box::new(fix))
}

impl TimeAverage {
    fn block_length(&self) -> usize {
        self.inputs.len() * self.rows.unwrap_or(1)
    }

    /// The average that the fix reports, which is 0 until the first mean is complete.
    fn average(&self, state: &[f64]) -> Vec<f64> {
        let block = self.block_length();
        let means = state.get(BLOCKS + block..).unwrap_or_default();
        let count =
            if self.window.is_some() || means.is_empty() { (means.len() / block).max(1) as f64 } else { state[MEANS] };
        (0..block).map(|n| means.iter().skip(n).step_by(block).fold(0.0, |sum, mean| sum + mean) / count).collect()
    }

    fn text(&self, average: &[f64], step: u64) -> String {
        let row = |row: usize| -> String {
            let values = average.iter().skip(row).step_by(self.rows.unwrap_or(1));
            values.map(|&value| self.format.text(PrintfValue::Float(value))).collect()
        };
        let Some(rows) = self.rows else { return format!("{step}{}\n", row(0)) };
        (0..rows).fold(format!("{step} {rows}\n"), |text, n| text + &format!("{}{}\n", n + 1, row(n)))
    }
}

impl FixStyle for TimeAverage {
    fn next_sample(&self, state: &[f64], step: u64) -> u64 {
        let sampling_steps = (self.repeats - 1) * self.every;
        let first_of_period = (step + sampling_steps).max(self.start).next_multiple_of(self.period) - sampling_steps;
        state.get(NEXT_STEP).map(|&next| next as u64).filter(|&next| next >= step).unwrap_or(first_of_period)
    }

    fn sample(&self, state: &mut Vec<f64>, evaluator: &mut Evaluator) -> Result<Vec<TextOutput>> {
        let (step, block) = (evaluator.setup.clock.step, self.block_length());
        let mut sample = Vec::new();
        for input in &self.inputs {
            sample.extend(if self.rows.is_some() { evaluator.vector(input)? } else { vec![evaluator.scalar(input)?] });
        }
        require(sample.len() == block, "its inputs must have the same length")?;
        // A checkpoint without a history may hold the means of inputs of another length.
        let kept_means = state.get(MEANS).map_or(0, |&means| means.min(self.window.unwrap_or(1) as f64) as usize);
        if state.len() != block.saturating_mul(1 + kept_means).saturating_add(BLOCKS) {
            state.clear();
        }
        state.resize(state.len().max(BLOCKS + block), 0.0);
        // Steps that the fix did not see, such as those of a minimisation, spoil the samples before them.
        if state[NEXT_STEP] != step as f64 {
            state[SAMPLES] = 0.0;
        }
        let is_first = state[SAMPLES] == 0.0;
        for (sum, value) in state[BLOCKS..].iter_mut().zip(sample) {
            *sum = if is_first { value } else { *sum + value };
        }
        (state[NEXT_STEP], state[SAMPLES]) = ((step + self.every) as f64, state[SAMPLES] + 1.0);
        if state[SAMPLES] < self.repeats as f64 {
            return Ok(Vec::new());
        }
        state[NEXT_STEP] = (step + self.period - (self.repeats - 1) * self.every) as f64;
        (state[SAMPLES], state[MEANS]) = (0.0, state[MEANS] + 1.0);
        let mut latest: Vec<_> = state[BLOCKS..][..block].iter().map(|sum| sum / self.repeats as f64).collect();
        if state[MEANS] > self.window.unwrap_or(1) as f64 {
            let oldest = state.drain(BLOCKS + block..BLOCKS + 2 * block);
            latest.iter_mut().zip(oldest).filter(|_| self.window.is_none()).for_each(|(mean, total)| *mean += total);
        }
        state.extend(latest);
        let text = || self.overwrites.clone().unwrap_or_default() + &self.text(&self.average(state), step);
        let appends = self.overwrites.is_none();
        Ok(Vec::from_iter(self.path.clone().map(|path| TextOutput::Write { path, text: text(), appends })))
    }

    fn values(&self, state: &[f64], _: f64) -> GlobalValues {
        match (self.rows, self.average(state)) {
            (Some(rows), average) if self.inputs.len() > 1 => {
                GlobalValues { columns: average.chunks(rows).map(Vec::from).collect(), ..GlobalValues::default() }
            }
            (_, average) => GlobalValues::of_list(average, self.extensive.clone()),
        }
    }
}
