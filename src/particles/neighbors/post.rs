//! Messages between blocks, of lengths that change.

use crate::comm::{End, Exchange, Port, Side, Site, Transfer};
use crate::device::{Buffer, Extent, Window};
use crate::error::Result;
use crate::particles::array::Array;
use crate::particles::system::System;
use std::collections::BTreeMap;

/// By block of this rank, the other blocks of all ranks that it has records for or gets some from, and how many.
#[derive(Default)]
pub struct Traffic {
    pub sent: Vec<Vec<(usize, usize)>>,
    pub received: Vec<Vec<(usize, usize)>>,
}

impl Traffic {
    /// Every rank calls this.
    pub fn new(system: &System, sent: Vec<Vec<(usize, usize)>>) -> Self {
        let (comm, most) =
            (&system.machine.comm, system.firsts.windows(2).map(|ends| ends[1] - ends[0]).max().unwrap_or(1));
        let mut counts = vec![0; comm.size() * most * most];
        for (from, sent) in sent.iter().enumerate() {
            for &(to, count) in sent {
                let rank = system.rank_of(to);
                counts[(rank * most + from) * most + to - system.firsts[rank]] = count as i64;
            }
        }
        let mut received = vec![Vec::new(); sent.len()];
        for (place, count) in comm.all_to_all(&counts).into_iter().enumerate().filter(|&(_, count)| count > 0) {
            received[place % most].push((system.firsts[place / most / most] + place / most % most, count as usize));
        }
        Self { sent, received }
    }

    pub fn total(counts: &[(usize, usize)]) -> usize {
        counts.iter().map(|(_, count)| count).sum()
    }
}

/// One message of a block of this rank.
pub struct Message {
    pub block: usize,
    /// The block at its other end, among those of all ranks.
    pub other: usize,
    /// Tells apart the messages between two blocks.
    pub number: usize,
    pub window: Window,
    pub extent: Extent,
}

/// Each block has a buffer to send from and one to receive in.
pub struct Post(Exchange);

fn mailboxes<'a>(system: &'a System, buffers: impl Fn(usize) -> [&'a Buffer; 2]) -> Vec<Port<'a>> {
    let both =
        system.blocks.iter().enumerate().map(|(number, block)| {
            buffers(number).map(|buffer| Port(&block.store.device, &block.store.stream, buffer))
        });
    both.flatten().collect()
}

/// Any buffer will do where only the devices matter.
fn devices(system: &System) -> Vec<Port<'_>> {
    mailboxes(system, |block| [&system.blocks[block].store.status.buffer; 2])
}

impl Post {
    pub fn new(system: &System) -> Result<Self> {
        Exchange::new(&system.machine.comm, &devices(system), &[], system.machine.route).map(Self)
    }

    pub fn aim(&mut self, system: &System, outgoing: Vec<Message>, incoming: Vec<Message>) -> Result<()> {
        let (first, mut transfers) = (system.own_blocks().start, BTreeMap::new());
        for (is_incoming, message) in
            outgoing.iter().map(|message| (false, message)).chain(incoming.iter().map(|message| (true, message)))
        {
            let Message { block, other, number, window, extent } = *message;
            let (here, there) = (
                End::Here(Site { block: 2 * block + usize::from(is_incoming), window }),
                End::Rank(system.rank_of(other)),
            );
            if is_incoming {
                transfers
                    .entry((other, first + block, number))
                    .or_insert(Transfer { from: there, to: here, extent })
                    .to = here;
            } else {
                transfers.insert((first + block, other, number), Transfer { from: here, to: there, extent });
            }
        }
        self.0.redirect(&devices(system), &transfers.into_values().collect::<Vec<_>>(), system.machine.route)
    }

    /// For records that lie in the order of the `traffic`. `ends` gives a block's outgoing and incoming array, each
    /// with the row of the first.
    pub fn aim_records<'a>(
        &mut self,
        system: &System,
        traffic: &Traffic,
        [record, planes]: [usize; 2],
        ends: impl Fn(usize) -> [(&'a Array, usize); 2],
    ) -> Result<()> {
        let messages = |end: usize, counts: &[Vec<(usize, usize)>]| {
            let mut messages = Vec::new();
            for (block, counts) in counts.iter().enumerate() {
                let (array, mut row) = ends(block)[end];
                for &(other, count) in counts {
                    messages.push(Message {
                        block,
                        other,
                        number: 0,
                        window: array.window(0, row),
                        extent: [count * record, planes, 1],
                    });
                    row += count;
                }
            }
            messages
        };
        self.aim(system, messages(0, &traffic.sent), messages(1, &traffic.received))
    }

    /// Moves the messages between each block's two `buffers`, in the order of its stream.
    pub fn send<'a>(&mut self, system: &'a System, buffers: impl Fn(usize) -> [&'a Buffer; 2]) -> Result<()> {
        if self.0.is_empty() {
            return Ok(());
        }
        let sides = mailboxes(system, buffers);
        sides.iter().enumerate().try_for_each(|(number, side)| self.0.mark(number, side.stream()))?;
        let in_flight = self.0.start(&sides)?;
        self.0.finish(in_flight, &sides).map(|idle| system.waits[0].update(|waited| waited + idle))
    }
}
