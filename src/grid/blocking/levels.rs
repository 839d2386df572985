//! Converts the two time levels between the form in which passes keep them and the form that the rest of the code sees.
//!
//! Outside, the newer array has `u` and its previous value, each with ghosts as deep as one step reads. The passes of a
//! flat grid fill no ghosts at walls. The passes of other grids keep the old level as the older array's `u`.

use super::{LeapfrogExecutor, PREVIOUS, U};
use crate::domain::Clock;
use crate::error::Result;
use crate::grid::{Block, Fields, Parameters};
use ndarray::Array3;

/// What the field of the old time level holds when it is set from outside.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum OldLevel {
    /// `u` one step ago, however long the steps will be.
    #[default]
    Step,
    /// `u` this long ago.
    Lag(f64),
    /// The rate of change of `u`.
    Velocity,
    /// Nothing: `u` is at rest.
    Unchanged,
    /// Nothing: `u` one step ago was the same as now.
    Repeated,
}

impl OldLevel {
    /// The weights of `u`, of the field `PREVIOUS` and of `dt² u_tt` in the Taylor series for `u` one step `dt` ago.
    pub fn weights(self, dt: f64) -> [f64; 3] {
        match self {
            Self::Step => [0.0, 1.0, 0.0],
            Self::Lag(lag) => [1.0 - dt / lag, dt / lag, 0.5 * (1.0 - lag / dt)],
            Self::Velocity => [1.0, -dt, 0.5],
            Self::Unchanged => [1.0, 0.0, 0.5],
            Self::Repeated => [1.0, 0.0, 0.0],
        }
    }
}

impl LeapfrogExecutor {
    /// Prepares fields that were stored from outside for steps of `clock.dt`. Every rank calls this.
    pub fn import_levels(
        &self,
        fields: &mut Fields,
        old_level: OldLevel,
        clock: Clock,
        parameters: &Parameters,
    ) -> Result<()> {
        let (scheme, Clock { time, dt, .. }, zero) = (&self.scheme, clock, Array3::zeros([1; 3]));
        for (face, field) in self.passes.storage.walls.fixed_faces().flat_map(|face| [(face, U), (face, PREVIOUS)]) {
            fields.store(field, &face, zero.broadcast(face.shape()).expect("one value fits any shape"))?;
        }
        match old_level {
            OldLevel::Step => {}
            OldLevel::Repeated => each_block(fields, &|block| block.copy_field(block.newer, U, block.newer, PREVIOUS))?,
            OldLevel::Lag(_) | OldLevel::Velocity | OldLevel::Unchanged => {
                self.refresh_ghosts(fields)?;
                let (signals, [.., weight_of_u_tt]) = (scheme.signals(), old_level.weights(dt));
                let mut forcing = vec![0.0; signals.source_points().len()];
                signals.write_forcing(time, &mut forcing);
                let active = signals.source_points().iter().zip(forcing).filter(|(_, value)| value.is_normal());
                let added: Vec<_> = active.map(|(&point, value)| (point, weight_of_u_tt * dt * dt * value)).collect();
                fields.assign(PREVIOUS, &scheme.level_before(fields.shape.precision), parameters, &added)?;
            }
        }
        self.refresh_ghosts(fields)?;
        // Passes write neither the speed nor memory variables outside their layers, so both arrays must have them.
        each_block(fields, &Block::duplicate)?;
        if !self.passes.storage.is_flat() {
            each_block(fields, &|block| block.copy_field(block.newer, PREVIOUS, block.older(), U))?;
            fields.swap_arrays();
            self.refresh_ghosts(fields)?;
            fields.swap_arrays();
        }
        self.needs_export.set(true);
        fields.machine.comm.or_abort(self.export_levels(fields))
    }

    /// Brings the newer array into the form that is seen outside.
    pub fn export_levels(&self, fields: &Fields) -> Result<()> {
        if !self.needs_export.take() {
            Ok(())
        } else if self.passes.storage.is_flat() {
            self.fill_ghosts(fields, U).and_then(|()| self.fill_ghosts(fields, PREVIOUS))
        } else {
            fields.blocks.iter().try_for_each(|block| block.copy_field(block.older(), U, block.newer, PREVIOUS))
        }
    }

    fn refresh_ghosts(&self, fields: &mut Fields) -> Result<()> {
        fields.has_stale_ghosts = true;
        fields.refresh_ghosts()?;
        fields.machine.comm.or_abort(self.fill_ghosts(fields, U))
    }
}

fn each_block(fields: &Fields, action: &dyn Fn(&Block) -> Result<()>) -> Result<()> {
    fields.machine.comm.or_abort(fields.blocks.iter().try_for_each(action))
}
