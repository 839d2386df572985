//! Refuses an initial state that contradicts the walls or the periods of its grid.

use super::Case;
use crate::error::{Error, Result};
use crate::grid::{EndCondition, EndRule, Mismatch, Stepper};
use crate::math::formula::AXES;
use crate::physics::Settings;

impl Case {
    /// Call it on the fields as [`Self::initialize`] leaves them, before the walls are filled. Every rank calls this.
    pub(crate) fn check_start(&self, stepper: &mut Stepper) -> Result<()> {
        let names = self.physics.shown_fields();
        let is_inherited = |field: usize| self.ancestor.as_ref().is_some_and(|ancestor| ancestor.gives(names[field]));
        let rules = match &self.physics {
            Settings::Mhd(settings) => settings.start_rules(&self.geometry, is_inherited),
            Settings::Custom(system) => system.start_rules(&self.geometry),
            Settings::Wave(settings) => settings.start_rules(&self.geometry),
            Settings::Flow(_) => Vec::new(),
        };
        // The usual start, of zeros and noise, needs no trip over the grid.
        let may_break = |&EndRule { field, axis, condition, .. }: &EndRule| {
            let initial = &self.initial[field];
            is_inherited(field)
                || match condition {
                    EndCondition::Periodic | EndCondition::Flat { .. } => initial.may_slope_along(axis),
                    EndCondition::Reaches { value, .. } => initial.number() != Some(value),
                    EndCondition::Vanishes { .. } => initial.number() != Some(0.0),
                }
        };
        let (rules, reasons): (Vec<_>, Vec<_>) = rules.into_iter().filter(|(rule, _)| may_break(rule)).unzip();
        let Some((number, Mismatch { index, size })) = stepper.first_broken(&rules)? else { return Ok(()) };

        let EndRule { field, axis, condition, .. } = rules[number];
        let face = |side: usize| format!("the {} face of {}", ["low", "high"][side], AXES[axis]);
        let finding = match condition {
            EndCondition::Periodic => {
                format!("jumps by {size:.3e} across the ends of the periodic axis {}", AXES[axis])
            }
            EndCondition::Reaches { side, value } => {
                format!("differs from {value} by {size:.3e} on {}", face(side))
            }
            EndCondition::Flat { side } => format!("has a slope of {size:.3e} across {}", face(side)),
            EndCondition::Vanishes { side, .. } => format!("has a size of {size:.3e} on {}", face(side)),
        };
        let key = if is_inherited(field) { "initial.from" } else { self.initial[field].key() };
        let message = format!("{} {finding}, at {}; {}", names[field], stepper.describe(index), reasons[number]);
        Err(self.document.locate(Error::input(message).at_key(key)))
    }
}
