//! Numbers the distinct values that the ranks meet, such as the types of bonded terms.

use super::Communicator;
use serde::Serialize;
use serde::de::DeserializeOwned;
use std::borrow::Borrow;
use std::collections::HashMap;
use std::hash::Hash;

/// So many keys are found sooner by comparing them all than by a hash.
const FEW: usize = 8;

/// Gives distinct keys the numbers from 0, in the order in which they first appear.
#[derive(Default)]
pub struct Numbering<K> {
    keys: Vec<K>,
    numbers: HashMap<K, u32>,
}

impl<K: Hash + Eq + Default + Serialize + DeserializeOwned + Clone> Numbering<K> {
    /// The number of a `key` on this rank.
    pub fn number<Q: Hash + Eq + ToOwned<Owned = K> + ?Sized>(&mut self, key: &Q) -> u32
    where
        K: Borrow<Q>,
    {
        let known = match self.keys.len() {
            ..=FEW => self.keys.iter().position(|other| other.borrow() == key).map(|number| number as u32),
            _ => self.numbers.get(key).copied(),
        };
        known.unwrap_or_else(|| {
            self.keys.push(key.to_owned());
            *self.numbers.entry(key.to_owned()).or_insert(self.keys.len() as u32 - 1)
        })
    }

    /// The keys of all ranks, in the order in which one rank would have met them, and the place among them of each of
    /// this rank's numbers. Every rank calls this.
    pub fn agreed(self, comm: &Communicator) -> (Vec<K>, Vec<u32>) {
        let (mut all, by_rank) = (Self::default(), comm.all_gather(self.keys));
        let places = by_rank.iter().map(|keys| Vec::from_iter(keys.iter().map(|key| all.number::<K>(key))));
        let own_places = Vec::from_iter(places).swap_remove(comm.rank());
        (all.keys, own_places)
    }
}
