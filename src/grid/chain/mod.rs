//! Steps that are a chain of passes within one array, some of which are themselves several stages.
//!
//! A stage hands its outputs to later stages as temporaries, which they may read at neighbouring points along one
//! axis. A tile works out the temporaries that it needs for itself, in its cache or its shared memory. So a flux can
//! be split at each point, reconstructed at each face and differenced in one trip over memory.

mod cpu;
pub mod gpu;
mod link;

pub use link::{Link, TEMPORARY};

use super::block::Block;
use super::overlap::{Part, Work, overlapped};
use super::sweep::{Order, Passes};
use super::walls::{Wall, Walls};
use super::{Fields, Machine, Parameters};
use crate::comm::Exchange;
use crate::device::Stream;
use crate::error::Result;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

/// The passes of a time step, ready to run on each of this rank's blocks.
pub struct Chain {
    work: Links,
    walls: Walls,
    /// For the fields that are sent and are not the state.
    exchanges: Vec<(Range<usize>, Exchange)>,
}

struct Links {
    links: Vec<Link>,
    /// By link.
    routines: Vec<cpu::Routine>,
    /// By block; the CPU has none.
    kernels: Vec<Option<Arc<gpu::Kernels>>>,
    cut: [bool; 3],
}

impl Chain {
    /// Compiles and tunes the kernels, with the parameters `idle`. Every rank calls this.
    pub fn new(fields: &Fields, links: Vec<Link>, walls: Vec<Wall>, idle: &Parameters) -> Result<Self> {
        // The back ends read and write without checking bounds.
        assert!(links.iter().all(|link| link.fits(fields.shape.fields, fields.cut.ghosts)), "a link must fit");
        let mut exchanges: Vec<(Range<usize>, _)> = Vec::new();
        for sent in links.iter().filter(|link| link.is_sent).map(Link::stored) {
            if sent.start > 0 && exchanges.iter().all(|(known, _)| *known != sent) {
                exchanges.push((sent.clone(), fields.exchange_of(sent)?));
            }
        }
        let kernels = fields.per_gpu(|block, gpu| gpu::Kernels::tuned(gpu, (fields, block), &links, idle))?;
        let routines = links.iter().map(cpu::Routine::new).collect();
        let work = Links { links, routines, kernels, cut: fields.cut.cut_axes() };
        Ok(Self { work, walls: Walls::new(fields, walls)?, exchanges })
    }
}

impl Passes for Chain {
    fn passes(&self) -> usize {
        self.work.links.len()
    }

    fn describe(&self) -> Option<String> {
        self.work.kernels.iter().flatten().next().map(|kernels| kernels.describe())
    }

    fn run(&mut self, fields: &mut Fields, order: Order) -> Result<Duration> {
        let (link, pass) = (&self.work.links[order.pass], Pass { work: &self.work, order });
        let Fields { blocks, machine, exchange, .. } = fields;
        let own = self.exchanges.iter_mut().find(|(sent, _)| *sent == link.stored());
        let exchange = link.is_sent.then(|| own.map_or(exchange, |(_, own)| own));
        let result = overlapped(machine, blocks, exchange, &pass);
        let walled = if link.is_sent { link.stored() } else { 0..0 };
        let result = result.and_then(|waited| self.walls.fill(fields, walled, order).map(|()| waited));
        fields.machine.comm.or_abort(result)
    }

    fn settle(&mut self, fields: &mut Fields, parameters: &Parameters) -> Result<()> {
        let state = 0..fields.shape.halo_fields;
        fields.machine.comm.or_abort(self.walls.fill(fields, state, Order { pass: 0, parameters, stamp: 0 }))
    }
}

struct Pass<'a> {
    work: &'a Links,
    order: Order<'a>,
}

/// Rims start on whole vectors of either back end.
const GRAIN: [usize; 3] = [16, 1, 1];

impl Work for Pass<'_> {
    fn has_core(&self, _: usize, block: &Block) -> bool {
        block.rims_and_core(self.work.cut, GRAIN).is_some()
    }

    fn compute(
        &self,
        machine: &Machine,
        (number, block): (usize, &Block),
        (part, stream): (Part, &Stream),
        between: &mut dyn FnMut(),
    ) -> Result<()> {
        let Self { work: Links { links, routines, kernels, cut }, order } = *self;
        let link = &links[order.pass];
        for region in block.regions(part, *cut, GRAIN) {
            match &kernels[number] {
                Some(kernels) => kernels.launch((block, stream), link, &region, order)?,
                None => routines[order.pass].run(machine, block, (link, &region), order, between),
            }
        }
        block.wrap(block.thin_axes().map(|is_thin| is_thin && link.is_sent))
    }
}
