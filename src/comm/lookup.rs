//! Looks values up in a table whose entries are spread over the ranks.

use super::Communicator;
use bytemuck::{Pod, Zeroable};

/// One value of a key, on its way to the rank that has asked for it.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, packed)]
struct Reply<T> {
    rank: u32,
    key: u32,
    value: T,
}

/// A list of values for each key. A key that was never entered has an empty list.
#[derive(Clone, Debug)]
pub struct ListsByKey<T> {
    /// The key of each of the `values`, in ascending order.
    keys: Vec<u32>,
    pub values: Vec<T>,
}

impl<T> ListsByKey<T> {
    pub fn of(&self, key: u32) -> &[T] {
        let first = self.keys.partition_point(|&other| other < key);
        &self.values[first..][..self.keys[first..].iter().take_while(|&&other| other == key).count()]
    }

    /// The keys that have values, in ascending order.
    pub fn keys(&self) -> impl Iterator<Item = u32> {
        self.keys.chunk_by(|a, b| a == b).map(|same| same[0])
    }
}

/// The values of a key keep their order.
impl<T> FromIterator<(u32, T)> for ListsByKey<T> {
    fn from_iter<I: IntoIterator<Item = (u32, T)>>(pairs: I) -> Self {
        let mut pairs = Vec::from_iter(pairs);
        pairs.sort_by_key(|&(key, _)| key);
        let (keys, values) = pairs.into_iter().unzip();
        Self { keys, values }
    }
}

impl Communicator {
    /// The values of the `keys`, which `values_of` gives on the `home` rank of each. Every rank calls this.
    pub(crate) fn look_up<T: Pod, I: IntoIterator<Item = T>>(
        &self,
        keys: impl IntoIterator<Item = u32>,
        home: impl Fn(u32) -> usize,
        values_of: impl Fn(u32) -> I,
    ) -> ListsByKey<T> {
        let mut requests = Vec::from_iter(keys.into_iter().map(|key| [key, self.rank() as u32]));
        requests.sort_unstable();
        requests.dedup();
        let requests = self.deliver(requests, |&[key, _]| home(key));
        let reply = |[key, rank]: [u32; 2]| values_of(key).into_iter().map(move |value| Reply { rank, key, value });
        let replies = self.deliver(requests.into_iter().flat_map(reply).collect(), |reply| reply.rank as usize);
        replies.into_iter().map(|Reply { key, value, .. }| (key, value)).collect()
    }
}
