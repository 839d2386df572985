//! What the initial state of MHD must do at its walls and across its periods.
//!
//! A jump of the density, the entropy or the velocity is a shock tube or a shear layer, and a flow along a no-slip wall
//! is an impulsive start, so none of those has a rule. A jump of the potential is an infinite field.

use super::equations::{POTENTIAL, VELOCITY};
use super::walls::MagneticWall;
use super::{MhdSettings, is_shear_periodic};
use crate::grid::{EndCondition, EndRule, GridGeometry};
use crate::physics::StartRule;

/// An initial flow into a wall below this Mach number is accepted as a perturbation, which the wall sets to 0.
const NEGLIGIBLE_MACH: f64 = 0.02;

const JUMP: &str = "its curl would be a false sheet of magnetic field there; give the uniform part of the field as \
                    mhd.imposed_field = [bx, by, bz], and only the rest as a potential that is periodic";
const ON_CONDUCTOR: &str = "a conducting wall holds it at 0, so its curl would be a false sheet of magnetic field \
                            there; give the uniform part of the field as mhd.imposed_field = [bx, by, bz], and only the \
                            rest as a potential that is 0 on the wall (subtracting a constant changes no field)";
const ON_NORMAL_FIELD: &str = "a normal-field wall has no magnetic field along it, and no potential across it; give the \
                               uniform part of the field as mhd.imposed_field = [bx, by, bz], or make the wall a conductor";
const THROUGH_WALL: &str = "no gas passes a wall; give a velocity that is 0 on it, or make the axis periodic (for gas \
                            that runs into the wall, multiply by a condition such as (x > 0), which is 0 on the wall alone)";
const SHEARED: &str = "a shearing box starts plainly periodic, which one that has run is only at the multiples of \
                       Ly / (|S| Lx); resume that run to such a time.end first";

impl MhdSettings {
    /// The start rules. `inherits` tells whether a field comes from another run.
    pub(super) fn rules_at_ends(&self, geometry: &GridGeometry, inherits: &dyn Fn(usize) -> bool) -> Vec<StartRule> {
        let (mut rules, switches) = (Vec::new(), self.switches());
        let vector_of = |field: usize| {
            let vectors = [Some(VELOCITY), switches.magnetic.then_some(POTENTIAL)].into_iter().flatten();
            vectors.map(|first| first..first + 3).find(|vector| vector.contains(&field)).unwrap_or(field..field + 1)
        };
        let mut add = |field, axis, condition, reason| {
            rules.push((EndRule { field, vector: vector_of(field), axis, condition }, reason));
        };
        if self.shear.is_some() && is_shear_periodic(geometry) {
            let inherited = (0..switches.evolved()).filter(|&field| inherits(field));
            inherited.for_each(|field| add(field, 0, EndCondition::Periodic, SHEARED));
        }
        for axis in (0..3).filter(|&axis| geometry.active()[axis]) {
            // The curl has no normal derivative of the potential's normal component, so that one has no rule.
            let along_wall = (0..3).filter(|&part| switches.magnetic && part != axis).map(|part| POTENTIAL + part);
            let Some(walls) = &self.walls[axis] else {
                along_wall.for_each(|field| add(field, axis, EndCondition::Periodic, JUMP));
                continue;
            };
            for (side, wall) in walls.iter().enumerate() {
                let negligible = NEGLIGIBLE_MACH * self.sound_speed.0;
                add(VELOCITY + axis, axis, EndCondition::Vanishes { side, negligible }, THROUGH_WALL);
                let zero = EndCondition::Reaches { side, value: 0.0 };
                if wall.magnetic == MagneticWall::Conductor {
                    along_wall.clone().for_each(|field| add(field, axis, zero, ON_CONDUCTOR));
                } else if switches.magnetic {
                    add(POTENTIAL + axis, axis, zero, ON_NORMAL_FIELD);
                    along_wall.clone().for_each(|field| add(field, axis, EndCondition::Flat { side }, ON_NORMAL_FIELD));
                }
            }
        }
        rules
    }
}
