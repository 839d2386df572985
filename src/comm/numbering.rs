//! Numbers the distinct values that the ranks meet, such as the types of bonded terms.

use super::Communicator;
use serde::Serialize;
use serde::de::DeserializeOwned;
use std::borrow::Borrow;
use std::collections::HashMap;
use std::hash::Hash;

/// Gives distinct keys the numbers from 0, in the order in which they first appear.
pub struct Numbering<K>(HashMap<K, u32>);

impl<K> Default for Numbering<K> {
    fn default() -> Self {
        Self(HashMap::new())
    }
}

impl<K: Hash + Eq + Clone + Serialize + DeserializeOwned> Numbering<K> {
    /// The number of a `key` on this rank.
    pub fn number<Q: Hash + Eq + ToOwned<Owned = K> + ?Sized>(&mut self, key: &Q) -> u32
    where
        K: Borrow<Q>,
    {
        let next = self.0.len() as u32;
        self.0.get(key).copied().unwrap_or_else(|| *self.0.entry(key.to_owned()).or_insert(next))
    }

    fn into_keys(self) -> Vec<K> {
        let mut entries = Vec::from_iter(self.0);
        entries.sort_unstable_by_key(|&(_, number)| number);
        entries.into_iter().map(|(key, _)| key).collect()
    }

    /// The keys of all ranks, in the order in which one rank would have met them, and the place among them of each of
    /// this rank's numbers. Every rank calls this.
    pub fn agreed(self, comm: &Communicator) -> (Vec<K>, Vec<u32>) {
        let (mut all, by_rank) = (Self::default(), comm.all_gather(self.into_keys()));
        let places = by_rank.iter().map(|keys| Vec::from_iter(keys.iter().map(|key| all.number::<K>(key))));
        let own_places = Vec::from_iter(places).swap_remove(comm.rank());
        (all.into_keys(), own_places)
    }
}
