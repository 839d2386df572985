//! One pass over all of a rank's blocks, overlapped with the exchange of its halos.

use super::Machine;
use super::block::Block;
use crate::comm::Exchange;
use crate::device::{Stream, timeline};
use crate::error::Result;
use std::time::Duration;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Part {
    Whole,
    /// All that other blocks need.
    Rims,
    /// The rest.
    Core,
}

/// What a pass does to a block, which is given with its number.
pub trait Work {
    /// Whether the block has anything besides its rims.
    fn has_core(&self, number: usize, block: &Block) -> bool;
    /// Writes a part of the newer array. A GPU queues it on the stream; the CPU runs `between` now and then.
    fn compute(
        &self,
        machine: &Machine,
        block: (usize, &Block),
        part: (Part, &Stream),
        between: &mut dyn FnMut(),
    ) -> Result<()>;
}

/// Returns how long the devices waited for halos. A pass whose results no other block reads has no `exchange`.
pub fn overlapped(
    machine: &Machine,
    blocks: &[Block],
    exchange: Option<&mut Exchange>,
    work: &dyn Work,
) -> Result<Duration> {
    let on = |gpus: bool| blocks.iter().enumerate().filter(move |(_, block)| block.device.gpu().is_some() == gpus);
    let compute = |(number, block): (usize, &Block), part, stream: &Stream, between: &mut dyn FnMut()| {
        let name = match part {
            Part::Whole => "compute",
            Part::Rims => "compute rim",
            Part::Core => "compute core",
        };
        timeline::on_stream(stream, format_args!("device {number} {name}"), name, || {
            work.compute(machine, (number, block), (part, stream), between)
        })
    };

    let Some(exchange) = exchange.filter(|exchange| !exchange.is_empty()) else {
        let whole = |own: (usize, &Block)| compute(own, Part::Whole, &own.1.stream, &mut || {});
        return on(true).chain(on(false)).try_for_each(whole).map(|()| Duration::ZERO);
    };
    let is_split = |&(number, block): &(usize, &Block)| machine.placement.overlap && work.has_core(number, block);

    // A GPU only queues its work, so it gets all of it before the CPU starts to compute.
    for own @ (number, block) in on(true).chain(on(false)) {
        if !is_split(&own) {
            compute(own, Part::Whole, &block.stream, &mut || {})?;
            exchange.mark(number, &block.stream)?;
            continue;
        }
        let urgent = block.fork()?;
        compute(own, Part::Rims, urgent, &mut || {})?;
        exchange.mark(number, urgent)?;
        if block.device.gpu().is_some() {
            compute(own, Part::Core, &block.stream, &mut || {})?;
        }
        block.join()?;
    }
    let in_flight = exchange.start(blocks)?;
    let mut polled = Ok(false);
    for own @ (_, block) in on(false).filter(is_split) {
        compute(own, Part::Core, &block.stream, &mut || {
            if matches!(polled, Ok(false)) {
                polled = exchange.poll(blocks);
            }
        })?;
    }
    polled?;
    exchange.finish(in_flight, blocks)
}
