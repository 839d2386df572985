//! The one transport between blocks. It moves boxes of bytes, by a route picked for each pair.
//!
//! An exchange has three moments. `mark` says that a block's outgoing data is queued, `start` and
//! `poll` move it while the devices go on computing, and `finish` holds later work back until all
//! of it has arrived.

mod local;
mod remote;

use super::message::Peer;
use super::{Communicator, Route};
use crate::device::{Buffer, Device, Event, Extent, Stream, Window, timeline};
use crate::error::Result;
use local::Local;
use remote::{Direction, Packers, Remote};
use std::collections::HashMap;
use std::time::{Duration, Instant};

/// A box in one of this rank's blocks.
#[derive(Clone, Copy)]
pub struct Site {
    pub block: usize,
    pub window: Window,
}

#[derive(Clone, Copy)]
pub enum End {
    Here(Site),
    Rank(usize),
}

/// One message. Two ranks must list the transfers between them in the same order.
pub struct Transfer {
    pub from: End,
    pub to: End,
    pub extent: Extent,
}

/// What an exchange needs of a block.
pub trait Side {
    fn device(&self) -> &Device;
    /// The stream that computes the block.
    fn stream(&self) -> &Stream;
    /// The buffer that is being exchanged.
    fn buffer(&self) -> &Buffer;
}

/// A side that borrows its parts.
pub struct Port<'a>(pub &'a Device, pub &'a Stream, pub &'a Buffer);

impl Side for Port<'_> {
    fn device(&self) -> &Device {
        self.0
    }
    fn stream(&self) -> &Stream {
        self.1
    }
    fn buffer(&self) -> &Buffer {
        self.2
    }
}

/// Two events on a block's stream.
struct Marks {
    /// Its outgoing data is written, and nothing reads its ghosts any more.
    ready: Event,
    /// It has nothing left to compute.
    idle: Event,
}

pub struct Exchange {
    comm: Communicator,
    marks: Vec<Marks>,
    local: Vec<Local>,
    remote: Vec<Remote>,
}

impl Exchange {
    pub fn new(comm: &Communicator, sides: &[impl Side], transfers: &[Transfer], route: Route) -> Result<Self> {
        let marks =
            sides.iter().map(|side| Ok(Marks { ready: Event::new(side.device())?, idle: Event::new(side.device())? }));
        let mut exchange =
            Self { comm: comm.clone(), marks: marks.collect::<Result<_>>()?, local: vec![], remote: vec![] };
        exchange.redirect(sides, transfers, route)?;
        let mut packers = Packers::default();
        exchange.remote.iter_mut().try_for_each(|remote| remote.find_packer(&mut packers))?;
        Ok(exchange)
    }

    /// Gives it other transfers among the same sides. Those between the same ends as before keep their streams and,
    /// if these are large enough, their buffers.
    pub fn redirect(&mut self, sides: &[impl Side], transfers: &[Transfer], route: Route) -> Result<()> {
        let (mut local, mut remote) = (std::mem::take(&mut self.local), std::mem::take(&mut self.remote));
        let mut tags = HashMap::new();
        for &Transfer { from, to, extent } in transfers {
            let (direction, site, rank) = match (from, to) {
                (End::Here(from), End::Here(to)) => {
                    let known = local.iter().position(|local| local.blocks() == [from.block, to.block]);
                    self.local.push(match known {
                        Some(known) => local.swap_remove(known).aimed(from, to, extent),
                        None => Local::new(sides, from, to, extent, self.local.len())?,
                    });
                    continue;
                }
                (End::Here(site), End::Rank(rank)) => (Direction::Out, site, rank),
                (End::Rank(rank), End::Here(site)) => (Direction::In, site, rank),
                (End::Rank(_), End::Rank(_)) => continue,
            };
            let tag = *tags.entry((direction, rank)).and_modify(|tag| *tag += 1).or_insert(0);
            let peer = Peer { world: self.comm.world.as_ref().expect("another rank means MPI").handle, rank, tag };
            let known = remote.iter().position(|remote| remote.ends() == (direction, site.block, rank, tag));
            self.remote.push(match known {
                Some(known) => remote.swap_remove(known).aimed(site, extent, route)?,
                None => Remote::new(sides[site.block].device(), direction, site, peer, extent, route)?,
            });
        }
        Ok(())
    }

    pub fn is_empty(&self) -> bool {
        self.local.is_empty() && self.remote.is_empty()
    }

    /// A whole exchange, after the work that the sides have queued and before any more.
    pub fn run(&mut self, sides: &[impl Side]) -> Result<()> {
        sides.iter().enumerate().try_for_each(|(block, side)| self.mark(block, side.stream()))?;
        self.start(sides)?;
        self.finish(sides).map(drop)
    }

    /// Says that everything `block` sends is queued on its `stream`.
    pub fn mark(&self, block: usize, stream: &Stream) -> Result<()> {
        stream.record(&self.marks[block].ready)
    }

    /// Begins all transfers, once every block is marked.
    pub fn start(&mut self, sides: &[impl Side]) -> Result<()> {
        self.remote.iter_mut().try_for_each(|remote| remote.start(sides, &self.marks))?;
        self.local.iter().try_for_each(|local| local.start(sides, &self.marks))
    }

    /// Moves each message as far as it can go now. True when the host has nothing left to do.
    pub fn poll(&mut self, sides: &[impl Side]) -> Result<bool> {
        self.remote.iter_mut().try_fold(true, |done, remote| Ok(remote.poll(sides)? && done))
    }

    /// Completes the exchange. Returns how long all devices sat idle, waiting for other ranks.
    pub fn finish(&mut self, sides: &[impl Side]) -> Result<Duration> {
        let mut idle_since = None;
        if !self.remote.is_empty() {
            sides.iter().zip(&self.marks).try_for_each(|(side, marks)| side.stream().record(&marks.idle))?;
            let start = Instant::now();
            self.comm.clone().wait_until(|| {
                let all_idle =
                    |marks: &[Marks]| marks.iter().try_fold(true, |all, marks| Ok(all && marks.idle.has_happened()?));
                if idle_since.is_none() && all_idle(&self.marks)? {
                    idle_since = Some(Instant::now());
                }
                self.poll(sides)
            })?;
            timeline::since(start, "host", "drive transfers");
            idle_since.inspect(|&since| timeline::since(since, "all devices", "wait for halos"));
        }
        self.remote.iter().try_for_each(|remote| remote.finish(sides))?;
        self.local.iter().try_for_each(|local| local.finish(sides))?;
        Ok(idle_since.map_or(Duration::ZERO, |since| since.elapsed()))
    }
}
