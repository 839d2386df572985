//! What the initial field must do at the faces. A jump in `u` has infinite energy, and the grid turns it into ripples.
//! A jump in the velocity, as of a struck string, is harmless.

use super::Settings;
use crate::grid::leapfrog::{U, Wall};
use crate::grid::{EndCondition, EndRule, Geometry};

const ACROSS_PERIOD: &str = "the jump would spread as a false wave; give a field that repeats along this axis, or give the \
                             axis faces such as \"absorbing\" in [boundary]";
const ON_FIXED_FACE: &str = "a fixed face holds u at 0, so the jump would spread as a false wave; give a field that is 0 \
                             there, or make the face \"mirror\" or \"absorbing\"";

impl Settings {
    /// Each rule comes with its reason and its cure.
    pub fn start_rules(&self, geometry: &Geometry) -> Vec<(EndRule, &'static str)> {
        let mut rules = Vec::new();
        for axis in (0..3).filter(|&axis| geometry.active()[axis]) {
            let rule = |condition| EndRule { field: U, vector: U..U + 1, axis, condition };
            for (side, wall) in self.storage.walls.faces[axis].into_iter().enumerate() {
                match wall {
                    Wall::Periodic if side == 0 => rules.push((rule(EndCondition::Periodic), ACROSS_PERIOD)),
                    Wall::Fixed => rules.push((rule(EndCondition::Reaches { side, value: 0.0 }), ON_FIXED_FACE)),
                    _ => {}
                }
            }
        }
        rules
    }
}
