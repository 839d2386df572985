//! Gives the fields their initial values, and refuses a state that contradicts the walls or the periods of its grid.

use super::GridCase;
use crate::error::Result;
use crate::grid::{EndCondition, EndRule, Fields, Mismatch, Stepper};
use crate::input::document::refusal;
use crate::input::initial::FieldInput;
use crate::input::mesh::MappedGrid;
use crate::math::formula::AXES;
use std::path::PathBuf;

impl GridCase {
    /// Sets the initial values, and returns the file that `initial.from` has led to. Every rank calls this.
    pub fn initialize(&self, stepper: &mut Stepper) -> Result<Option<PathBuf>> {
        stepper.start_at(self.time.first_step, self.time.start);
        let fields = stepper.fields_mut()?;
        fields.clear()?;
        self.fill_coefficients(fields, |_| true)?;
        let mut fill = || {
            self.given_initial().try_for_each(|(number, values)| values.fill(fields, number, self.mesh.as_ref()))?;
            let mut wanted: Vec<_> = self.physics.shown_fields().into_iter().enumerate().collect();
            wanted.retain(|&(number, _)| self.is_inherited(number));
            let inherited = self.initial_from.as_ref().map(|run| run.fill(fields, &wanted)).transpose()?;
            self.physics.finish_start(&self.initial, fields).map(|()| inherited)
        };
        let (file, history) = fill().map_err(|error| self.document.locate(error))?.unzip();
        stepper.leapfrog.old_level =
            history.filter(|_| self.initial.explicit.is_empty()).unwrap_or(self.initial.history);
        Ok(file)
    }

    /// Sets the fields that no step changes, but reads a file only if its key `is_new`. Every rank calls this.
    pub fn fill_coefficients(&self, fields: &mut Fields, is_new: impl Fn(&str) -> bool) -> Result<()> {
        let grid = MappedGrid { geometry: self.geometry, mesh: self.mesh.as_ref() };
        let numbered = self.input.coefficients.iter().zip(self.physics.shown_fields().len()..);
        let mut wanted = numbered.filter(|(values, _)| values.file().is_none() || is_new(&values.key));
        let filled = wanted.try_for_each(|(values, number)| values.fill(fields, number, grid.mesh));
        filled.and_then(|()| self.physics.fill_static_fields(grid, fields)).map_err(|error| self.document.locate(error))
    }

    /// Whether the shown field with this `number` comes from the run that `initial.from` names.
    fn is_inherited(&self, number: usize) -> bool {
        let name = self.physics.shown_fields()[number];
        self.initial_from.is_some() && !self.initial.explicit.iter().any(|explicit| explicit == name)
    }

    /// The initial values that do not come from another run, each with the number of its field.
    pub(super) fn given_initial(&self) -> impl Iterator<Item = (usize, &FieldInput)> {
        self.initial.fields.iter().enumerate().filter(|&(number, _)| !self.is_inherited(number))
    }

    /// Checks the physics' start rules on the fields as [`Self::initialize`] leaves them, before the walls are filled.
    /// Every rank calls this.
    pub fn check_start(&self, stepper: &mut Stepper) -> Result<()> {
        let rules = self.physics.start_rules(&self.geometry, &|field| self.is_inherited(field));
        // The usual start, of zeros and noise, needs no pass over the grid.
        let may_break = |&EndRule { field, axis, condition, .. }: &EndRule| {
            let initial = &self.initial.fields[field];
            match condition {
                _ if self.is_inherited(field) => true,
                EndCondition::Periodic | EndCondition::Flat { .. } => initial.may_slope_along(axis),
                EndCondition::Reaches { value, .. } => initial.number() != Some(value),
                EndCondition::Vanishes { .. } => initial.number() != Some(0.0),
            }
        };
        let (rules, reasons): (Vec<_>, Vec<_>) = rules.into_iter().filter(|(rule, _)| may_break(rule)).unzip();
        let Some((number, Mismatch { index, size })) = stepper.first_broken_rule(&rules)? else { return Ok(()) };

        let EndRule { field, axis, condition, .. } = rules[number];
        let (name, axis) = (self.physics.shown_fields()[field], AXES[axis]);
        let face = |side: usize| format!("the {} face of {axis}", ["low", "high"][side]);
        let finding = match condition {
            EndCondition::Periodic => format!("jumps by {size:.3e} across the ends of the periodic axis {axis}"),
            EndCondition::Reaches { side, value } => format!("differs from {value} by {size:.3e} on {}", face(side)),
            EndCondition::Flat { side } => format!("has a slope of {size:.3e} across {}", face(side)),
            EndCondition::Vanishes { side, .. } => format!("has a size of {size:.3e} on {}", face(side)),
        };
        let key = if self.is_inherited(field) { "initial.from" } else { &self.initial.fields[field].key };
        let message = format!("{name} {finding}, at {}; {}", stepper.describe(index), reasons[number]);
        Err(self.document.locate(refusal(key, message)))
    }
}
