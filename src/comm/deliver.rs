//! Records on their way to the ranks that they belong to.

use super::{Communicator, ShuffleMessage, chunk_bytes};
use bytemuck::Pod;

impl Communicator {
    /// Sends each of the `records` to the rank that `address` names. Returns the records for this rank: first those
    /// that it had, and then the other ranks' in no set order. Every rank calls this.
    pub(crate) fn deliver<T: Pod>(&self, mut records: Vec<T>, address: impl Fn(&T) -> usize) -> Vec<T> {
        if self.size() == 1 {
            return records;
        }
        let mut outgoing = vec![Vec::new(); self.size()];
        records.retain(|record| {
            let rank = address(record);
            outgoing[rank].extend((rank != self.rank()).then_some(*record));
            rank == self.rank()
        });
        let sent: Vec<_> = outgoing.iter().map(|records| records.len() as i64).collect();
        let received = self.all_to_all(&sent);
        records.reserve_exact(received.iter().sum::<i64>() as usize);
        let parcels = |counts: &[i64]| {
            let most = (chunk_bytes() / size_of::<T>()).max(1);
            let to_peer = |(peer, &count): (usize, &i64)| {
                (0..count as usize).step_by(most).map(move |first| ShuffleMessage {
                    peer,
                    bytes: most.min(count as usize - first) * size_of::<T>(),
                    label: (peer, first),
                })
            };
            counts.iter().enumerate().flat_map(to_peer).collect()
        };
        let pack = |&(peer, first): &(usize, usize), bytes: &mut [u8]| {
            bytes.copy_from_slice(&bytemuck::cast_slice(&outgoing[peer][first..])[..bytes.len()]);
            Ok(())
        };
        let unpack = |_: &(usize, usize), bytes: &[u8]| {
            records.extend_from_slice(bytemuck::cast_slice(bytes));
            Ok(())
        };
        self.shuffle((parcels(&sent), pack), (parcels(&received), unpack)).expect("copying cannot fail");
        records
    }
}
