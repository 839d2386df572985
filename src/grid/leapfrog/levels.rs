//! The two time levels, between the form in which passes keep them and the one that all else sees.
//!
//! Outside, the newer array has `u` and its previous value, each with ghosts as deep as one step reads. The
//! passes of a flat grid fill no ghosts at walls. The others keep the old level as the older array's `u`.

use super::{Engine, History, PREVIOUS, Scheme, U};
use crate::domain::Clock;
use crate::error::Result;
use crate::grid::block::Block;
use crate::grid::{Fields, Parameters};
use ndarray::Array3;

impl Engine {
    /// Takes fields that were stored from outside, where the old level has this `history`. Every rank calls this.
    pub fn settle(
        &self,
        fields: &mut Fields,
        scheme: &dyn Scheme,
        (history, Clock { time, dt, .. }): (History, Clock),
        parameters: &Parameters,
    ) -> Result<()> {
        let zero = Array3::zeros([1; 3]);
        for (face, field) in self.updates.storage.walls.fixed_faces().flat_map(|face| [(face, U), (face, PREVIOUS)]) {
            fields.store(field, &face, zero.broadcast(face.shape()).expect("one value fits any shape"))?;
        }
        match history {
            History::Step => {}
            History::Repeated => each(fields, |block| block.copy_field((block.newer, PREVIOUS), (block.newer, U)))?,
            History::Lag(_) | History::Velocity | History::Unchanged => {
                self.refresh(fields)?;
                let (signals, [.., of_curvature]) = (scheme.signals(), history.weights(dt));
                let mut forcing = vec![0.0; signals.driven().len()];
                signals.drive(time, &mut forcing);
                let driven = signals.driven().iter().zip(forcing).filter(|(_, value)| value.is_normal());
                let added: Vec<_> = driven.map(|(&point, value)| (point, of_curvature * dt * dt * value)).collect();
                fields.assign(PREVIOUS, (&scheme.level_before(fields.shape.precision), parameters), &added)?;
            }
        }
        self.refresh(fields)?;
        // Passes do not write the speed, nor memories outside their layers.
        each(fields, Block::duplicate)?;
        if !self.updates.storage.is_flat() {
            each(fields, |block| block.copy_field((block.older(), U), (block.newer, PREVIOUS)))?;
            fields.blocks.iter_mut().for_each(|block| block.newer = block.older());
            self.refresh(fields)?;
            fields.blocks.iter_mut().for_each(|block| block.newer = block.older());
        }
        self.is_ahead.set(true);
        fields.machine.comm.or_abort(self.complete(fields))
    }

    /// Brings the newer array into the form that is seen outside.
    pub fn complete(&self, fields: &Fields) -> Result<()> {
        if !self.is_ahead.take() {
            Ok(())
        } else if self.updates.storage.is_flat() {
            self.fold(fields, U).and_then(|()| self.fold(fields, PREVIOUS))
        } else {
            fields.blocks.iter().try_for_each(|block| block.copy_field((block.newer, PREVIOUS), (block.older(), U)))
        }
    }

    fn refresh(&self, fields: &mut Fields) -> Result<()> {
        fields.stale = true;
        fields.refresh_ghosts()?;
        fields.machine.comm.or_abort(self.fold(fields, U))
    }
}

fn each(fields: &Fields, action: impl FnMut(&Block) -> Result<()>) -> Result<()> {
    fields.machine.comm.or_abort(fields.blocks.iter().try_for_each(action))
}
