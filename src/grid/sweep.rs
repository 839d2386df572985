//! The passes of a Runge-Kutta step, on all of a rank's blocks.

use super::block::Block;
use super::cpu::{self, Tile};
use super::gpu::SweepKernels;
use super::overlap::{Part, Work, overlapped};
use super::seam::Seam;
use super::walls::{Wall, Walls};
use super::{Fields, Machine, Parameters, Pass, Traced};
use crate::device::Stream;
use crate::error::Result;
use crate::math::Precision;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

/// A [`Pass`] with its generic method instantiated for each back end.
pub trait Program: Sync {
    fn trace(&self, precision: Precision) -> Traced;
    fn sweep_tile(&self, tile: Tile);
}

impl<T: Pass> Program for T {
    fn trace(&self, precision: Precision) -> Traced {
        Traced::of(self, precision)
    }
    fn sweep_tile(&self, tile: Tile) {
        tile.sweep(self);
    }
}

/// The passes of a time step, ready to run on each of this rank's blocks.
pub trait Passes {
    fn passes(&self) -> usize;
    /// A line about the kernel of this rank's first GPU.
    fn describe(&self) -> Option<String>;
    /// Runs a pass, and returns how long the devices waited for halos. Every rank calls this.
    fn run(&mut self, fields: &mut Fields, order: Order) -> Result<Duration>;
    /// Makes of fields that were stored from outside what a step would leave, such as filled walls. Their halos must
    /// be fresh. Every rank calls this.
    fn settle(&mut self, fields: &mut Fields, parameters: &Parameters) -> Result<()>;
}

/// Passes from one array into the other, or within the newer.
pub struct Sweeps {
    programs: Vec<Box<dyn Program>>,
    traced: Vec<Traced>,
    walls: Walls,
    seam: Option<Seam>,
    /// By block; the CPU has none.
    kernels: Vec<Option<Arc<SweepKernels>>>,
}

/// One pass, with its run-time numbers.
#[derive(Clone, Copy)]
pub struct Order<'a> {
    pub pass: usize,
    pub parameters: &'a Parameters,
    /// Marks a non-finite value that this pass makes.
    pub stamp: usize,
}

impl Sweeps {
    /// Compiles and tunes the kernels. The last stage is timed on the present fields with `idle`,
    /// parameters under which it leaves them finite.
    pub fn new(
        fields: &Fields,
        programs: Vec<Box<dyn Program>>,
        (walls, slide): (Vec<Wall>, Option<usize>),
        idle: &Parameters,
    ) -> Result<Self> {
        let traced: Vec<_> = programs.iter().map(|program| program.trace(fields.shape.precision)).collect();
        // The back ends read and write without checking bounds.
        assert!(
            traced.iter().all(|pass| pass.fits(fields.shape.fields, fields.cut.ghosts)),
            "a pass must fit its fields"
        );
        let team = &fields.machine.team;
        let usual_size = fields.cut.largest_block();
        let kernels =
            fields.per_gpu(|block, gpu| SweepKernels::tuned(gpu, (block, usual_size), &traced, idle, team))?;
        let seam = slide.map(|slot| Seam::new(fields, slot)).transpose()?;
        Ok(Self { programs, traced, walls: Walls::new(fields, walls)?, seam, kernels })
    }

    /// Fills the ghosts that the halos do not. A seam takes the ghosts of the walls along.
    fn fill_ends(&mut self, fields: &Fields, stored: Range<usize>, order: Order) -> Result<()> {
        self.walls.fill(fields, stored, order)?;
        self.seam.as_mut().map_or(Ok(()), |seam| seam.fill(fields, order.parameters))
    }
}

impl Passes for Sweeps {
    fn passes(&self) -> usize {
        self.programs.len()
    }

    fn describe(&self) -> Option<String> {
        self.kernels.iter().flatten().next().map(|kernels| kernels.describe())
    }

    fn run(&mut self, fields: &mut Fields, order: Order) -> Result<Duration> {
        let pass = &self.traced[order.pass];
        if !pass.in_place {
            fields.blocks.iter_mut().for_each(|block| block.newer = block.older());
        }
        let result = overlapped(
            &fields.machine,
            &fields.blocks,
            Some(&mut fields.exchange),
            &Sweep { sweeps: self, cut: fields.cut.cut_axes(), order },
        );
        let stored = pass.stored();
        let result = result.and_then(|waited| self.fill_ends(fields, stored, order).map(|()| waited));
        fields.machine.comm.or_abort(result)
    }

    fn settle(&mut self, fields: &mut Fields, parameters: &Parameters) -> Result<()> {
        let (all, order) = (0..fields.shape.fields, |pass| Order { pass, parameters, stamp: 0 });
        let mut result = self.fill_ends(fields, all.clone(), order(0));
        if self.traced.iter().any(|pass| pass.stored() != all) {
            // Fields that no pass stores are read from either array.
            result = result.and_then(|()| fields.blocks.iter().try_for_each(Block::duplicate));
        }
        fields.machine.comm.or_abort(result)?;
        let last = self.traced.iter().rev().take_while(|pass| pass.in_place).count();
        (self.passes() - last..self.passes()).try_for_each(|pass| self.run(fields, order(pass)).map(drop))
    }
}

struct Sweep<'a> {
    sweeps: &'a Sweeps,
    cut: [bool; 3],
    order: Order<'a>,
}

impl Sweep<'_> {
    fn grain(&self, number: usize) -> [usize; 3] {
        self.sweeps.kernels[number].as_ref().map_or(cpu::GRAIN, |kernels| kernels.grain())
    }
}

impl Work for Sweep<'_> {
    fn has_core(&self, number: usize, block: &Block) -> bool {
        block.rims_and_core(self.cut, self.grain(number)).is_some()
    }

    fn compute(
        &self,
        machine: &Machine,
        (number, block): (usize, &Block),
        (part, stream): (Part, &Stream),
        between: &mut dyn FnMut(),
    ) -> Result<()> {
        let Self { sweeps: Sweeps { programs, traced, kernels, .. }, cut, order } = *self;
        let source = if traced[order.pass].in_place { block.newer } else { block.older() };
        for region in block.regions(part, cut, self.grain(number)) {
            match &kernels[number] {
                Some(kernels) => kernels.launch((block, stream), source, &region, order)?,
                None => cpu::sweep(machine, &*programs[order.pass], (block, source), &region, order, &mut *between),
            }
        }
        block.wrap(block.thin_axes())
    }
}
