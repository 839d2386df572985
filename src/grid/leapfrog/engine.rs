//! Passes over all of a rank's blocks.

use super::folds::Folds;
use super::gpu::{self, Kernels, Problem};
use super::signals::{self, Cadence, Channel, Due};
use super::tiling::{Site, Tiling};
use super::{Leap, Scheme, Signals, U, Updates, cpu};
use crate::device::Stream;
use crate::error::Result;
use crate::grid::block::Block;
use crate::grid::overlap::{Part, Work, overlapped};
use crate::grid::status::STAMPS;
use crate::grid::{Fields, Machine, Parameters};
use std::cell::Cell;
use std::sync::Arc;
use std::time::Duration;

/// Rims start on whole vectors of either back end.
pub(super) const GRAIN: [usize; 3] = [16, 1, 1];

/// What the field of the old level holds.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum History {
    /// `u` one step ago, however long the steps will be.
    #[default]
    Step,
    /// `u` so long ago.
    Lag(f64),
    /// The rate of change of `u`.
    Velocity,
    /// Nothing: `u` is at rest.
    Unchanged,
    /// Nothing: `u` one step ago was the same as now.
    Repeated,
}

impl History {
    /// Those of `u`, of what is held, and of `dt² u_tt`, in `u` one step `dt` ago. They come from its Taylor series.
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

pub struct Engine {
    pub(super) updates: Updates,
    /// By block.
    crews: Vec<Crew>,
    pub steps_per_pass: usize,
    /// The most steps of one [`Self::run`].
    pub steps_per_batch: usize,
    /// Whether passes have run since [`Self::complete`].
    pub(super) is_ahead: Cell<bool>,
}

/// What one block needs besides its fields.
pub(super) struct Crew {
    /// The axes along which it has neighbours.
    pub cut: [bool; 3],
    pub folds: Folds,
    pub driven: Channel,
    pub heard: Channel,
    /// Only a flat grid has one.
    pub tiling: Option<Tiling>,
    pub gpu: Option<(Arc<Kernels>, gpu::Lists)>,
}

/// A run of steps of one length, which ends after step `last`.
pub struct Batch<'a> {
    pub taken: u64,
    pub last: u64,
    pub dt: f64,
    pub cadence: Cadence,
    /// The time after so many steps.
    pub time: &'a dyn Fn(u64) -> f64,
}

impl Engine {
    /// Compiles and tunes the kernels, which spoils the older arrays. Every rank calls this.
    pub fn new(fields: &Fields, scheme: &dyn Scheme, parameters: &Parameters) -> Result<Self> {
        const MOST_VALUES: usize = 1 << 20;
        let (updates, signals, cut) = (Updates::of(scheme), scheme.signals(), fields.cut.cut_axes());
        let steps_per_pass = fields.cut.steps_per_pass;
        let values_per_step = signals.driven().len().max(signals.heard().len()).max(1);
        let steps_per_batch = steps_per_pass * (MOST_VALUES / values_per_step / steps_per_pass).clamp(1, STAMPS - 1);

        let idle = Leap {
            steps: steps_per_pass,
            parameters,
            stamp: 0,
            is_checked: false,
            forcing_row: 0,
            samples: Due::NEVER,
        };
        let has_marks = !(signals.driven().is_empty() && signals.heard().is_empty());
        let problem = |block: &Block| Problem { updates: &updates, layout: block.layout, has_marks };
        let kernels = fields.per_gpu(|block, gpu| gpu::tuned(gpu, (fields, block), problem(block), idle))?;
        let crew =
            |(block, kernels): (&Block, _)| Crew::new(block, &updates, cut, Some((signals, steps_per_batch)), kernels);
        let crews = fields.machine.comm.agree(fields.blocks.iter().zip(kernels).map(crew).collect())?;
        Ok(Self { updates, crews, steps_per_pass, steps_per_batch, is_ahead: false.into() })
    }

    /// A line about the kernel of this rank's first GPU.
    pub fn describe(&self) -> Option<String> {
        self.crews.iter().find_map(|crew| crew.gpu.as_ref()).map(|(kernels, _)| kernels.describe())
    }

    /// Queues the steps, in passes whose stamps count from 0, and returns how long the devices waited for halos.
    /// Every rank calls this.
    pub fn run(
        &self,
        fields: &mut Fields,
        signals: &dyn Signals,
        batch: &Batch,
        parameters: &Parameters,
    ) -> Result<Duration> {
        let &Batch { taken, last, dt, cadence, time } = batch;
        let steps = (last - taken) as usize;
        assert!(steps <= self.steps_per_batch, "the channels have no more rows");
        let channels = fields.blocks.iter().zip(&self.crews).map(|(block, crew)| (block, &crew.driven));
        signals::send(signals, ((0..steps).map(|n| time(taken + n as u64)), dt), channels, &fields.machine.comm)?;
        self.is_ahead.set(true);
        let mut waited = Duration::ZERO;
        for (stamp, done) in (0..steps).step_by(self.steps_per_pass).enumerate() {
            let samples = Due::between(taken, taken + done as u64, cadence);
            let (count, is_checked) = (self.steps_per_pass.min(steps - done), done + 1 == steps || stamp % 8 == 7);
            let leap = Leap { steps: count, parameters, stamp, is_checked, forcing_row: done, samples };
            let passed = self.pass(fields, leap);
            waited += fields.machine.comm.or_abort(passed)?;
        }
        Ok(waited)
    }

    /// What the receivers heard in the first `rows` samples of the latest batch. Every rank calls this.
    pub fn received(&self, fields: &Fields, signals: &dyn Signals, rows: usize) -> Result<Vec<Vec<f64>>> {
        let channels = fields.blocks.iter().zip(&self.crews).map(|(block, crew)| (block, &crew.heard));
        signals::receive(signals, rows, channels, &fields.machine.comm)
    }

    /// Copies the present `u` at the receivers' points into a row of samples.
    pub fn listen(&self, fields: &Fields, row: usize) -> Result<()> {
        let mut listening = fields.blocks.iter().zip(&self.crews).filter(|(_, crew)| crew.heard.slots > 0);
        listening.try_for_each(|(block, crew)| match &crew.gpu {
            Some((kernels, _)) => kernels.listen(block, &crew.heard, row),
            None => {
                cpu::listen(block, &crew.heard, row);
                Ok(())
            }
        })
    }

    fn pass(&self, fields: &mut Fields, leap: Leap) -> Result<Duration> {
        fields.blocks.iter_mut().for_each(|block| block.newer = block.older());
        let waited =
            overlapped(&fields.machine, &fields.blocks, Some(&mut fields.exchange), &Passing { engine: self, leap })?;
        if !self.updates.storage.is_flat() {
            self.fold(fields, U)?;
            leap.samples.row_after(1).map_or(Ok(()), |row| self.listen(fields, row))?;
        }
        Ok(waited)
    }

    /// Fills the ghosts of a field that one step reads and no halo fills, once the halos have arrived.
    pub(super) fn fold(&self, fields: &Fields, field: usize) -> Result<()> {
        fields.blocks.iter().zip(&self.crews).try_for_each(|(block, crew)| match &crew.gpu {
            Some((kernels, _)) => kernels.fold(block, &crew.folds, field),
            None => {
                cpu::fold(&fields.machine.team, block, &crew.folds, field);
                Ok(())
            }
        })
    }
}

impl Crew {
    /// With `signals` comes the number of steps for which their values need room.
    pub fn new(
        block: &Block,
        Updates { storage, .. }: &Updates,
        cut: [bool; 3],
        signals: Option<(&dyn Signals, usize)>,
        kernels: Option<Arc<Kernels>>,
    ) -> Result<Self> {
        let (driven, heard, rows) =
            signals.map_or((&[][..], &[][..], 0), |(own, rows)| (own.driven(), own.heard(), rows));
        // Skirts are computed too, so sources act in them.
        let depth = if storage.is_flat() { block.layout.ghosts } else { [0; 3] };
        let driven = Channel::new(driven, &storage.walls, block, depth, rows)?;
        let heard = Channel::new(heard, &storage.walls, block, [0; 3], rows)?;
        let site = Site { block, walls: &storage.walls, cut, marks: [&driven.marks, &heard.marks] };
        let (tile, leave_plain) = kernels.as_ref().map_or((cpu::flat_tile(block), false), |kernels| kernels.tile());
        let tiling = storage.is_flat().then(|| Tiling::new(site, tile, leave_plain));
        let gpu = kernels.map(|kernels| gpu::Lists::new(block, tiling.as_ref()).map(|lists| (kernels, lists)));
        Ok(Self { cut, folds: Folds::new(storage, block, cut)?, driven, heard, tiling, gpu: gpu.transpose()? })
    }
}

struct Passing<'a> {
    engine: &'a Engine,
    leap: Leap<'a>,
}

impl Work for Passing<'_> {
    fn has_core(&self, number: usize, block: &Block) -> bool {
        let crew = &self.engine.crews[number];
        crew.tiling.as_ref().map_or_else(|| block.rims_and_core(crew.cut, GRAIN).is_some(), Tiling::has_core)
    }

    fn compute(
        &self,
        machine: &Machine,
        (number, block): (usize, &Block),
        (part, stream): (Part, &Stream),
        between: &mut dyn FnMut(),
    ) -> Result<()> {
        let (crew, leap) = (&self.engine.crews[number], self.leap);
        if let Some((kernels, _)) = &crew.gpu {
            return kernels.pass((block, stream), block.older(), crew, part, leap);
        }
        let job = cpu::Job::new(machine, (block, crew), &self.engine.updates, leap);
        match &crew.tiling {
            Some(tiling) => job.flat(tiling, part, between),
            None => block.regions(part, crew.cut, GRAIN).for_each(|region| job.deep(&region, between)),
        }
        Ok(())
    }
}
