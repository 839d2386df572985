//! Translates the tables `[md]`, `[time]` and `[output]` of a case file into script commands.

use super::clock::LAST_STEP;
use super::commands;
use super::language::lines::{self, SourceLine};
use super::molecule::Molecule;
use crate::case::OutputInterval;
use crate::error::{Result, suggestion};
use crate::input::document::{Document, read, refusal, section};
use crate::math::formula::Constants;
use crate::math::formula::number::{Count, NonNegative, Positive, Whole};
use crate::output::names;
use serde::Deserialize;
use std::collections::BTreeMap;
use std::rc::Rc;
use toml::{Table, Value};

/// The commands that are not keys of `[md]`. `[time]` and `steps` take the place of `run`.
const NOT_KEYS: [&str; 3] = ["clear", "reset_timestep", "run"];
const DEFAULT_INTERVAL: u64 = 100;

#[derive(Default)]
pub struct LoweredCase {
    pub lines: Vec<SourceLine>,
    pub molecules: BTreeMap<String, Rc<Molecule>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct TimeTable {
    dt: Option<Positive>,
    steps: Option<Whole>,
    end: Option<NonNegative>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct OutputTable {
    series: Option<Value>,
    snapshots: Option<Value>,
    trajectory: Option<Value>,
    rdf: Option<Value>,
    msd: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct RdfOutput {
    steps: Option<Count>,
    bins: Option<Count>,
    cutoff: Option<Positive>,
    pairs: Vec<[Count; 2]>,
    start: Whole,
}

struct CaseLowering<'a> {
    document: &'a Document,
    time: TimeTable,
    lowered: LoweredCase,
}

/// `time` and `output` are the case's tables of those names, without the keys that no command stands for.
pub fn lower(document: &Document, constants: &Constants, time: Table, output: Table) -> Result<LoweredCase> {
    let mut lowering = CaseLowering { document, time: read("time", time)?, lowered: LoweredCase::default() };
    let (output, mut set_up): (OutputTable, _) = (read("output", output)?, section(document, "md")?);
    let stages: Vec<Table> = set_up.remove("stage").map_or(Ok(Vec::new()), |list| read("md.stage", list))?;
    let steps_to_end = lowering.time.end.map(|end| lowering.steps_in("time.end", end.0)).transpose()?;
    let last = lowering.time.steps.map(|steps| steps.0).into_iter().chain(steps_to_end).min();

    constants.iter().for_each(|(name, value)| lowering.add("constants", format!("variable {name} equal {value:e}")));
    let series = lowering.interval("output.series", output.series.clone(), DEFAULT_INTERVAL)?;
    lowering.add("output.series", format!("thermo {}", series.unwrap_or(0)));
    let named = stages.into_iter().enumerate().map(|(number, stage)| (format!("md.stage[{number}]"), stage));
    let tables: Vec<_> = [("md".to_owned(), set_up)].into_iter().chain(named).collect();
    let (count, mut step, mut columns) = (tables.len(), 0, "step temp pe etotal press vol".to_owned());
    let mut outputs = Some(lowering.outputs(&output)?);
    for (number, (key, mut table)) in tables.into_iter().enumerate() {
        let given = table.remove("steps").map(|steps| read::<Whole>(&format!("{key}.steps"), steps)).transpose()?;
        let stop = match (given, last) {
            (Some(Whole(steps)), _) => Some(step + steps),
            (None, None) if number + 1 == count && step == 0 && !table.contains_key("minimize") => {
                return Err(refusal("time", "nothing ends the run; give time.steps or time.end"));
            }
            (None, last) => last.filter(|_| number + 1 == count),
        };
        if let Some(style) = table.get("thermo_style").and_then(Value::as_str) {
            columns = style.trim().strip_prefix("custom").unwrap_or(&columns).trim().into();
        }
        let after_run = lowering.before_run(&key, &mut table, step, number == 0)?;
        if let Some(stop) = stop {
            lowering.lowered.lines.extend(outputs.take().into_iter().flatten());
            if output.msd {
                lowering.add("output.msd", format!("thermo_style custom {columns} c_msd[4]"));
                lowering.add("output.msd", "thermo_modify colname -1 msd".into());
                lowering.command(&key, "thermo_modify", table.get("thermo_modify"))?;
            }
            let end = stop.min(last.unwrap_or(stop));
            lowering.add(&key, format!("run {end} upto stop {stop}"));
            step = end;
        }
        after_run.iter().try_for_each(|name| lowering.command(&key, name, table.get(*name)))?;
        if stop.is_some() && Some(step) == last {
            break;
        }
    }
    if output.snapshots.as_ref().and_then(Value::as_bool) != Some(false) {
        lowering.add("output.snapshots", format!("write_data {} nocoeff", names::LAST_STATE));
    }
    Ok(lowering.lowered)
}

impl CaseLowering<'_> {
    fn line(&self, key: &str, text: String) -> SourceLine {
        SourceLine { place: self.document.place(key).into(), text }
    }

    fn add(&mut self, key: &str, text: String) {
        self.lowered.lines.push(self.line(key, text));
    }

    /// The number of steps that cover `time`, which the case gives under `key`.
    fn steps_in(&self, key: &str, time: f64) -> Result<u64> {
        let dt = self.time.dt.ok_or_else(|| refusal(key, "a time needs time.dt"))?.0;
        // A quotient that rounding has lifted just past a whole number is that number.
        Ok((time / dt * (1.0 - 1e-12)).ceil().min(LAST_STEP as f64) as u64)
    }

    /// The steps between outputs, if there are any. A `default` of 0 stands for none.
    fn interval(&self, key: &str, given: Option<Value>, default: u64) -> Result<Option<u64>> {
        let interval = OutputInterval::read(key, given, OutputInterval::every(default))?;
        let Some(OutputInterval { steps, time }) = interval else { return Ok(None) };
        let by_time = time.map(|time| self.steps_in(key, time)).transpose()?;
        Ok(steps.into_iter().chain(by_time).min().filter(|&steps| steps > 0))
    }

    /// Adds the commands of a table that come before its run, and gives the names of those that come after.
    fn before_run(&mut self, key: &str, table: &mut Table, step: u64, is_first: bool) -> Result<Vec<&'static str>> {
        let known = || commands::names().filter(|name| !NOT_KEYS.contains(name)).chain(["commands", "steps"]);
        if let Some(name) = table.keys().find(|name| !known().any(|key| key == *name)) {
            return Err(refusal(&format!("{key}.{name}"), format!("unknown key{}", suggestion(name, known()))));
        }
        if let Some(templates) = table.get("molecule").and_then(Value::as_table).cloned() {
            table.remove("molecule");
            for (name, template) in templates {
                let molecule = Molecule::of_case(&format!("{key}.molecule.{name}"), template)?;
                self.lowered.molecules.insert(name, molecule.into());
            }
        }
        for name in commands::names().take_while(|name| *name != "run") {
            match (name, self.time.dt) {
                ("timestep", Some(_)) if table.contains_key(name) => {
                    return Err(refusal(&format!("{key}.timestep"), "give either this or time.dt"));
                }
                ("timestep", Some(Positive(dt))) if is_first => self.add("time.dt", format!("timestep {dt:e}")),
                // The iterations of a minimisation do not count as steps.
                ("minimize", _) if table.contains_key(name) => {
                    self.add(key, "variable time_of_stage equal $(time)".into());
                    self.command(key, name, table.get(name))?;
                    self.add(key, format!("reset_timestep {step} time $(v_time_of_stage)"));
                }
                _ => self.command(key, name, table.get(name))?,
            }
        }
        self.command(key, "commands", table.get("commands"))?;
        Ok(commands::names().skip_while(|name| *name != "run").collect())
    }

    /// Adds the command `name` with `value` as its arguments. A list stands for the command several times over.
    fn command(&mut self, table: &str, name: &str, value: Option<&Value>) -> Result<()> {
        let key = format!("{table}.{name}");
        let all = value.map_or(&[][..], |value| value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice));
        for item in all {
            let arguments = match item {
                Value::String(text) => text.clone(),
                Value::Integer(_) | Value::Float(_) => item.to_string(),
                _ => Err(refusal(&key, format!("must be a string, a number or a list of them, not {item:.60}")))?,
            };
            let text = match name {
                "commands" => arguments,
                "print" if !arguments.starts_with(['"', '\'']) => format!("print {}", lines::quoted(&arguments)),
                _ => format!("{name} {}", arguments.replace('\n', " ")),
            };
            for line in lines::commands(&format!("{}: {key}", self.document.place(&key)), &text)? {
                self.add(&key, line.text);
            }
        }
        Ok(())
    }

    /// The commands that start the outputs.
    fn outputs(&self, output: &OutputTable) -> Result<Vec<SourceLine>> {
        let mut lines = Vec::new();
        let mut add = |key: &str, text: String| lines.push(self.line(&format!("output.{key}"), text));
        if let Some(steps) = self.interval("output.snapshots", output.snapshots.clone(), 0)? {
            let columns = "id type x y z ix iy iz vx vy vz";
            add("snapshots", format!("dump snapshots all custom {steps} {} {columns}", names::DUMP));
            add("snapshots", "dump_modify snapshots format float %.17g".into());
        }
        let trajectory = output.trajectory.clone().or(Some(false.into()));
        if let Some(steps) = self.interval("output.trajectory", trajectory, DEFAULT_INTERVAL)? {
            add("trajectory", format!("dump trajectory all dcd {steps} {}", names::TRAJECTORY));
        }
        let rdf = match output.rdf.clone() {
            None | Some(Value::Boolean(false)) => None,
            Some(Value::Boolean(true)) => Some(RdfOutput::default()),
            Some(table) => Some(read("output.rdf", table)?),
        };
        if let Some(RdfOutput { steps, bins, cutoff, pairs, start: Whole(start) }) = &rdf {
            let (steps, bins) = (steps.map_or(DEFAULT_INTERVAL, |steps| steps.0), bins.map_or(100, |bins| bins.0));
            let pairs: String = pairs.iter().map(|[first, second]| format!(" {} {}", first.0, second.0)).collect();
            let cutoff = cutoff.map_or(String::new(), |Positive(cutoff)| format!(" cutoff {cutoff}"));
            add("rdf", format!("compute rdf all rdf {bins}{pairs}{cutoff}"));
            let options = format!("mode vector ave running start {start} overwrite file {}", names::RDF);
            add("rdf", format!("fix rdf all ave/time {steps} 1 {steps} c_rdf[*] {options}"));
        }
        if output.msd {
            add("msd", "compute msd all msd com yes".into());
        }
        Ok(lines)
    }
}
