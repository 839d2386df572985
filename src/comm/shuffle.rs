//! Many small messages between few pairs of ranks, through two bounded buffers.
//!
//! Each rank sends one message and receives one at a time. Both queues follow one order that all
//! ranks share, so the first message still under way heads its two queues, and nothing can deadlock.

use super::message::{Peer, Request, SHUFFLE_TAG};
use super::{Communicator, chunk_bytes};
use crate::error::Result;
use bytemuck::Pod;

/// One message, as its sender or its receiver lists it. Both list a pair's messages in one order.
pub struct ShuffleMessage<T> {
    pub peer: usize,
    pub bytes: usize,
    pub label: T,
}

/// The messages that travel in one direction, one at a time.
struct Queue<T> {
    /// The next message is the last in the list.
    waiting: Vec<ShuffleMessage<T>>,
    moving: Option<(ShuffleMessage<T>, Request)>,
    /// Room for the longest message. It is a list of words, so that it is aligned for any number type.
    buffer: Vec<u64>,
}

impl<T> Queue<T> {
    /// Orders the messages by the `distance` from sender to receiver, so that ranks start with different peers.
    fn new(mut waiting: Vec<ShuffleMessage<T>>, distance: impl Fn(usize) -> usize) -> Self {
        waiting.sort_by_cached_key(|message| distance(message.peer));
        waiting.reverse();
        let longest = waiting.iter().map(|message| message.bytes).max().unwrap_or(0);
        Self { waiting, moving: None, buffer: vec![0; longest.div_ceil(size_of::<u64>())] }
    }

    fn bytes(&mut self, message: &ShuffleMessage<T>) -> &mut [u8] {
        &mut bytemuck::cast_slice_mut(&mut self.buffer)[..message.bytes]
    }

    fn take_arrived(&mut self) -> Option<ShuffleMessage<T>> {
        self.moving.take_if(|(_, request)| request.is_done()).map(|(message, _)| message)
    }

    fn take_next(&mut self) -> Option<ShuffleMessage<T>> {
        if self.moving.is_none() { self.waiting.pop() } else { None }
    }
}

impl Communicator {
    /// Sends the `outgoing` messages, which `pack` fills, and hands the `incoming` ones to `unpack`. If either fails,
    /// the messages still travel, so that no other rank is left waiting. Every rank calls this.
    pub(crate) fn shuffle<T>(
        &self,
        outgoing: Vec<ShuffleMessage<T>>,
        incoming: Vec<ShuffleMessage<T>>,
        mut pack: impl FnMut(&T, &mut [u8]) -> Result<()>,
        mut unpack: impl FnMut(&T, &[u8]) -> Result<()>,
    ) -> Result<()> {
        let Some(world) = &self.world else { return Ok(()) };
        let (rank, size) = (self.rank(), self.size());
        let peer = |rank| Peer { communicator: world.handle, rank, tag: SHUFFLE_TAG };
        let mut outgoing = Queue::new(outgoing, |to| (to + size - rank) % size);
        let mut incoming = Queue::new(incoming, |from| (rank + size - from) % size);
        let mut result = Ok(());
        let waited = self.wait_until(&mut || {
            if let Some(message) = incoming.take_arrived() {
                self.note_progress();
                result = result.clone().and_then(|()| unpack(&message.label, incoming.bytes(&message)));
            }
            if let Some(message) = incoming.take_next() {
                let address = incoming.bytes(&message).as_mut_ptr() as usize;
                // SAFETY: the buffer is next touched once the request is done, which ends the wait.
                let request = unsafe { Request::receive(peer(message.peer), address, message.bytes) };
                incoming.moving = Some((message, request));
            }
            outgoing.take_arrived();
            if let Some(message) = outgoing.take_next() {
                let bytes = outgoing.bytes(&message);
                result = result.clone().and_then(|()| pack(&message.label, bytes));
                // SAFETY: the buffer is next filled once the request is done, and the wait lasts until then.
                let request = unsafe { Request::send(peer(message.peer), bytes.as_ptr() as usize, message.bytes) };
                outgoing.moving = Some((message, request));
            }
            Ok([&incoming, &outgoing].iter().all(|queue| queue.moving.is_none() && queue.waiting.is_empty()))
        });
        self.or_abort(waited).and(result)
    }

    /// Sends each of the `records` to the rank that `destination` names. Returns the records for this rank: first those
    /// that it had, and then the other ranks' in no set order. Every rank calls this.
    pub(crate) fn deliver<T: Pod>(&self, mut records: Vec<T>, destination: impl Fn(&T) -> usize) -> Vec<T> {
        if self.size() == 1 {
            return records;
        }
        let mut outgoing = vec![Vec::new(); self.size()];
        records.retain(|record| {
            let rank = destination(record);
            outgoing[rank].extend((rank != self.rank()).then_some(*record));
            rank == self.rank()
        });
        self.deliver_lists(&outgoing, &mut records);
        records
    }

    /// Sends each other rank its list among `outgoing`, and appends the lists for this rank to `records`, each in one
    /// piece. This rank's own list must be empty. Every rank calls this.
    pub(crate) fn deliver_lists<T: Pod>(&self, outgoing: &[Vec<T>], records: &mut Vec<T>) {
        let sent: Vec<_> = outgoing.iter().map(|records| records.len() as i64).collect();
        let received = self.all_to_all(&sent);
        records.reserve_exact(received.iter().sum::<i64>() as usize);
        let per_message = (chunk_bytes() / size_of::<T>()).max(1);
        let to_peer = |(peer, &count): (usize, &i64)| {
            let bytes = move |first: usize| per_message.min(count as usize - first) * size_of::<T>();
            let message = move |first| ShuffleMessage { peer, bytes: bytes(first), label: (peer, first) };
            (0..count as usize).step_by(per_message).map(message)
        };
        let messages = |counts: &[i64]| counts.iter().enumerate().flat_map(to_peer).collect();
        let pack = |&(peer, first): &(usize, usize), bytes: &mut [u8]| {
            bytes.copy_from_slice(&bytemuck::cast_slice(&outgoing[peer][first..])[..bytes.len()]);
            Ok(())
        };
        let unpack = |_: &(usize, usize), bytes: &[u8]| {
            records.extend_from_slice(bytemuck::cast_slice(bytes));
            Ok(())
        };
        self.shuffle(messages(&sent), messages(&received), pack, unpack).expect("copying cannot fail");
    }
}
