//! Overlaps a pass over all of a rank's blocks with the exchange of its halos.
//!
//! Each block first computes its boundary regions, which hold all that its neighbours need. Their exchange then starts,
//! and the interior is computed while the messages travel.

use crate::comm::{Exchange, InFlight};
use crate::device::{Stream, timeline};
use crate::domain::Machine;
use crate::error::Result;
use crate::grid::block::Block;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum BlockPart {
    Whole,
    BoundaryRegions,
    Interior,
}

/// `compute(block, part, stream, poll)` computes a part of a block's newer array. A GPU queues the work on `stream`.
/// The CPU does it at once, and calls `poll` between its tiles, so that MPI makes progress.
type Compute<'a> = dyn Fn(usize, BlockPart, &Stream, &mut dyn FnMut()) -> Result<()> + 'a;

/// Computes all `blocks`, and starts the `exchange` as early as possible. The caller must finish it. `has_interior`
/// says whether the block with the given number has any points besides its boundary regions.
pub fn compute_and_start_exchange(
    machine: &Machine,
    blocks: &[Block],
    exchange: Option<&mut Exchange>,
    has_interior: &dyn Fn(usize) -> bool,
    compute: &Compute,
) -> Result<Option<InFlight>> {
    let is_on_gpu = |number: &usize| blocks[*number].device.gpu().is_some();
    let on_cpu = (0..blocks.len()).filter(|number| !is_on_gpu(number));
    // A GPU only queues its work, so it gets all of it before the CPU starts to compute.
    let mut gpus_first = (0..blocks.len()).filter(is_on_gpu).chain(on_cpu.clone());
    let compute = |number: usize, part, stream: &Stream, poll: &mut dyn FnMut()| {
        let name = match part {
            BlockPart::Whole => "compute",
            BlockPart::BoundaryRegions => "compute rim",
            BlockPart::Interior => "compute core",
        };
        let work = || compute(number, part, stream, poll);
        timeline::on_stream(stream, format_args!("device {number} {name}"), name, work)
    };

    let Some(exchange) = exchange.filter(|exchange| !exchange.is_empty()) else {
        gpus_first.try_for_each(|number| compute(number, BlockPart::Whole, &blocks[number].stream, &mut || {}))?;
        return Ok(None);
    };
    let is_split = |&number: &usize| machine.placement.overlap && has_interior(number);
    for number in gpus_first {
        let block = &blocks[number];
        if !is_split(&number) {
            compute(number, BlockPart::Whole, &block.stream, &mut || {})?;
            exchange.mark(number, &block.stream)?;
            continue;
        }
        let priority_stream = block.fork()?;
        compute(number, BlockPart::BoundaryRegions, priority_stream, &mut || {})?;
        exchange.mark(number, priority_stream)?;
        if is_on_gpu(&number) {
            compute(number, BlockPart::Interior, &block.stream, &mut || {})?;
        }
        block.join()?;
    }
    let exchanged = Block::for_halos(blocks);
    let in_flight = exchange.start(&exchanged)?;
    let mut has_arrived = Ok(false);
    for number in on_cpu.filter(is_split) {
        compute(number, BlockPart::Interior, &blocks[number].stream, &mut || {
            if matches!(has_arrived, Ok(false)) {
                has_arrived = exchange.poll(&exchanged);
            }
        })?;
    }
    has_arrived.map(|_| Some(in_flight))
}
