//! Translates the periodic events of an `opencfd-scu.in`: reports, saved fields, filters and analyses.

use super::Importer;
use crate::error::Result;
use crate::input::document::table;
use crate::math::formula::AXES;
use toml::Value;

/// The points at a boundary face that OpenCFD-SCU's filter leaves alone.
const UNFILTERED: i64 = 6;

impl Importer<'_> {
    pub(super) fn events(&mut self) -> Result<()> {
        self.document.imply("output.opencfd", true)?;
        let mut saves = None;
        for (theirs, ours) in [("KSTEP_SHOW", "output.series.steps"), ("KSTEP_SAVE", "output.opencfd.steps")] {
            let Some(line) = self.lines.take(theirs) else { continue };
            let [steps] = line.integers()?;
            self.set(ours, steps, &line)?;
            saves = (theirs == "KSTEP_SAVE").then_some(steps);
        }
        for (_, line) in self.lines.take_all("ANA_EVENT") {
            match line.integers()? {
                // Every step is checked for values that are not finite and for negative temperatures.
                [100, _] => {}
                [101, steps] => {
                    self.set("flow.statistics.steps", steps, &line)?;
                    if self.beside("opencfd.average").is_some() {
                        self.warn("opencfd.average is not read, so the means start afresh");
                    }
                    saves.map_or(Ok(()), |steps| self.document.imply("output.streams.statistics.steps", steps))?;
                }
                [103, steps] => {
                    self.set("output.streams.q_criterion.steps", steps, &line)?;
                    self.document.imply("output.streams.q_criterion.fields", vec!["q_criterion"])?;
                }
                [code, _] => return Err(line.unsupported(format_args!("the event {code}, unlike 100, 101 and 103,"))),
            }
        }
        self.filters()
    }

    fn filters(&mut self) -> Result<()> {
        let mut filters = Vec::new();
        for (number, line) in self.lines.take_all("FILTER_NPARA") {
            let [steps, x, y, z, bounds @ .., kind] = line.integers::<11>()?;
            if kind != 2 {
                return Err(line.unsupported(format_args!("the filter {kind}, unlike the shock filter 2,")));
            }
            let [strength, threshold, end] = self.lines.need(&format!("FILTER_RPARA{number}"))?.reals()?;
            let within = |axis: usize| {
                let margin = if self.periodic[axis] || self.points[axis] == 1 { 0 } else { UNFILTERED };
                let (first, end) =
                    (bounds[2 * axis].max(margin), bounds[2 * axis + 1].min(self.points[axis] as i64 - margin));
                format!("(index_{0} >= {first}) * (index_{0} < {end})", AXES[axis])
            };
            let axes: Vec<_> = (0..3).filter(|&axis| [x, y, z][axis] == 1).map(|axis| AXES[axis]).collect();
            let has_effect = !axes.is_empty() && strength != 0.0;
            let keys: [(_, Value); 6] = [
                ("steps", steps.into()),
                ("strength", strength.into()),
                ("threshold", threshold.into()),
                ("end", end.into()),
                ("axes", axes.into()),
                ("where", [0, 1, 2].map(within).join(" * ").into()),
            ];
            if has_effect {
                filters.push(table(keys.map(|(key, value)| (key, Some(value)))));
                self.set("flow.filter", filters.clone(), &line)?;
            }
            if filters.len() > crate::physics::flow::input::MOST_FILTERS {
                break;
            }
        }
        Ok(())
    }
}
