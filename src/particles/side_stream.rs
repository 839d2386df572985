//! A second stream for each GPU's block, on which a mesh sum runs beside the pairs.
//!
//! The mesh's messages and transforms then hide behind the pairs, and its short kernels fill the gaps that those leave.

use super::{AtomStore, DeviceSystem, KernelBuilder, Loop, Pass, PassHandle};
use crate::device::{Event, Stream};
use crate::error::Result;

pub struct SideStream {
    stream: Stream,
    /// The point at which one of the block's streams branches off from the other, or joins it.
    junction: Event,
}

/// A pass whose loops may run beside the work that its `last` kernel needs.
#[derive(Clone, Copy)]
pub struct PassBeside {
    loops: Option<PassHandle>,
    pub last: PassHandle,
}

impl DeviceSystem {
    /// Whether the job uses side streams. The CPU does one thing at a time, so only its unit tests pretend to.
    pub fn has_side_streams(&self) -> bool {
        self.machine.placement.overlap && (self.machine.transport.has_gpu() || cfg!(test))
    }

    /// Marks the work after which [`Self::on_side_streams`] may begin.
    pub fn fork(&mut self) -> Result<()> {
        let has_side_streams = self.has_side_streams();
        for store in self.blocks.iter_mut().map(|block| &mut block.store).filter(|_| has_side_streams) {
            let new = || {
                Ok(SideStream { stream: Stream::high_priority(&store.device)?, junction: Event::new(&store.device)? })
            };
            let side = store.side_stream.take().map_or_else(new, Result::Ok)?;
            store.stream.record(&side.junction).and_then(|()| side.stream.wait(&side.junction))?;
            store.side_stream = Some(side);
        }
        Ok(())
    }

    /// Queues `work` beside what has been queued since the [fork](Self::fork), ahead of which it goes on a GPU. Later
    /// work waits for both. Only one of the two may have totals.
    pub fn on_side_streams(&mut self, work: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        self.swap_streams();
        work(self).and(self.join())
    }

    /// Sends later work to the side streams, or back to the blocks' own. [`Self::join`] ends work on the side streams.
    pub fn swap_streams(&mut self) {
        for AtomStore { stream, side_stream, .. } in self.blocks.iter_mut().map(|block| &mut block.store) {
            side_stream.iter_mut().for_each(|side| std::mem::swap(stream, &mut side.stream));
        }
    }

    pub fn join(&mut self) -> Result<()> {
        self.swap_streams();
        for AtomStore { stream, side_stream, .. } in self.blocks.iter().map(|block| &block.store) {
            let Some(side) = side_stream else { continue };
            side.stream.record(&side.junction).and_then(|()| stream.wait(&side.junction))?;
        }
        Ok(())
    }

    /// Compiles a pass for [`Self::run_beside`]. It is split only if there `is_work_beside` it. Every rank calls this.
    pub fn compile_beside(
        &mut self,
        is_work_beside: bool,
        loops: &[Loop],
        finish: &dyn Fn(&KernelBuilder),
    ) -> Result<PassBeside> {
        if !(is_work_beside && self.has_side_streams()) {
            return Ok(PassBeside { loops: None, last: self.compile(Pass::new(loops, finish))? });
        }
        let [loops, last] = Pass::in_two(&Vec::from_iter(loops), &[], finish).map(|pass| self.compile(pass));
        Ok(PassBeside { loops: Some(loops?), last: last? })
    }

    /// Runs the loops of a `pass` beside some `work`, after a [fork](Self::fork), and the rest of it after both.
    pub fn run_beside(&mut self, pass: PassBeside, work: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        pass.loops.into_iter().try_for_each(|loops| self.run(loops))?;
        self.on_side_streams(work)?;
        self.run(pass.last)
    }
}
