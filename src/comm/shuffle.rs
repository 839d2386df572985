//! Many small messages between few pairs of ranks, through two bounded buffers.
//!
//! Each rank sends one parcel and receives one at a time. Both queues follow one order that all
//! ranks share, so the first parcel still under way heads its two queues, and nothing can deadlock.

use super::Communicator;
use super::message::{Peer, Request, SHUFFLE_TAG};
use crate::error::Result;

/// One message, as its sender or its receiver lists it. Both list a pair's parcels in one order.
pub struct ShuffleMessage<T> {
    pub peer: usize,
    pub bytes: usize,
    pub label: T,
}

/// The parcels that travel in one direction, one at a time.
struct Queue<T> {
    /// The next parcel is the last in the list.
    waiting: Vec<ShuffleMessage<T>>,
    moving: Option<(ShuffleMessage<T>, Request)>,
    /// Room for the longest parcel. It is a list of words, so that it is aligned for any number type.
    buffer: Vec<u64>,
}

impl<T> Queue<T> {
    /// Orders the parcels by the `distance` in ranks from sender to receiver, so that ranks do not all start with the same peer.
    fn new(mut waiting: Vec<ShuffleMessage<T>>, distance: impl Fn(usize) -> usize) -> Self {
        waiting.sort_by_key(|parcel| distance(parcel.peer));
        waiting.reverse();
        let longest = waiting.iter().map(|parcel| parcel.bytes).max().unwrap_or(0);
        Self { waiting, moving: None, buffer: vec![0; longest.div_ceil(size_of::<u64>())] }
    }

    fn bytes(&mut self, parcel: &ShuffleMessage<T>) -> &mut [u8] {
        &mut bytemuck::cast_slice_mut(&mut self.buffer)[..parcel.bytes]
    }

    fn take_arrived(&mut self) -> Option<ShuffleMessage<T>> {
        self.moving.take_if(|(_, request)| request.is_done()).map(|(parcel, _)| parcel)
    }

    fn take_next(&mut self) -> Option<ShuffleMessage<T>> {
        if self.moving.is_none() { self.waiting.pop() } else { None }
    }

    fn is_done(&self) -> bool {
        self.moving.is_none() && self.waiting.is_empty()
    }
}

impl Communicator {
    /// Delivers parcels between different ranks. Every rank calls this.
    ///
    /// After an error on this rank the parcels still travel, so that no other is left waiting.
    pub(crate) fn shuffle<T>(
        &self,
        (outgoing, mut pack): (Vec<ShuffleMessage<T>>, impl FnMut(&T, &mut [u8]) -> Result<()>),
        (incoming, mut unpack): (Vec<ShuffleMessage<T>>, impl FnMut(&T, &[u8]) -> Result<()>),
    ) -> Result<()> {
        let Some(world) = &self.world else { return Ok(()) };
        let (rank, size) = (self.rank(), self.size());
        let peer = |rank| Peer { communicator: world.handle, rank, tag: SHUFFLE_TAG };
        let mut outgoing = Queue::new(outgoing, |to| (to + size - rank) % size);
        let mut incoming = Queue::new(incoming, |from| (rank + size - from) % size);
        let mut result = Ok(());
        self.wait_until(|| {
            if let Some(parcel) = incoming.take_arrived() {
                result = result.clone().and_then(|()| unpack(&parcel.label, incoming.bytes(&parcel)));
            }
            if let Some(parcel) = incoming.take_next() {
                let address = incoming.bytes(&parcel).as_mut_ptr() as usize;
                // SAFETY: the buffer is next touched once the request is done, which ends the wait.
                let request = unsafe { Request::receive(peer(parcel.peer), address, parcel.bytes) };
                incoming.moving = Some((parcel, request));
            }
            outgoing.take_arrived();
            if let Some(parcel) = outgoing.take_next() {
                let bytes = outgoing.bytes(&parcel);
                result = result.clone().and_then(|()| pack(&parcel.label, bytes));
                // SAFETY: the buffer is next filled once the request is done, and the wait lasts until then.
                let request = unsafe { Request::send(peer(parcel.peer), bytes.as_ptr() as usize, parcel.bytes) };
                outgoing.moving = Some((parcel, request));
            }
            Ok(incoming.is_done() && outgoing.is_done())
        })?;
        result
    }
}
