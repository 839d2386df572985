//! Walks along bonds, also where they lead to the atoms of other ranks.

use super::{AtomIndex, AtomShare};
use crate::comm::ListsByKey;

/// The neighbours of this rank's atoms, and those of the *halo*: the other ranks' atoms that lie a few bonds away.
pub struct BondGraph<'a> {
    share: &'a AtomShare,
    own: &'a [Vec<AtomIndex>],
    pub halo: ListsByKey<AtomIndex>,
}

impl<'a> BondGraph<'a> {
    /// Fetches the atoms within `depth` bonds of this rank's, whose neighbours are `own`. Every rank calls this.
    pub fn new(share: &'a AtomShare, own: &'a [Vec<AtomIndex>], depth: usize) -> Self {
        let halo = halo(share, || own.iter().flatten().copied(), depth, |place| own[place].iter().copied());
        Self { share, own, halo }
    }

    /// An atom beyond the halo has no neighbours.
    pub fn neighbors(&self, atom: AtomIndex) -> &[AtomIndex] {
        self.share.place(atom).map_or_else(|| self.halo.of(atom), |place| &self.own[place])
    }
}

/// The neighbours of other ranks' nodes in a graph: those of the `seeds`, then of their neighbours, and so on for
/// `depth` layers. `neighbors_at` gives those of this rank's nodes by their places. Every rank calls this.
pub fn halo<S: Iterator<Item = AtomIndex>, I: Iterator<Item = AtomIndex>>(
    share: &AtomShare,
    seeds: impl Fn() -> S,
    depth: usize,
    neighbors_at: impl Fn(usize) -> I,
) -> ListsByKey<AtomIndex> {
    (0..depth).fold(ListsByKey::from_iter([]), |known, _| share.fetch(seeds().chain(known.values), &neighbors_at))
}

/// The nodes within `depth` steps of `start` in a graph, each with its steps. It stops once it has over `limit` nodes.
pub fn breadth_first<I: Iterator<Item = AtomIndex>>(
    start: AtomIndex,
    depth: usize,
    limit: usize,
    next: impl Fn(AtomIndex) -> I,
) -> Vec<(AtomIndex, usize)> {
    let (mut found, mut done) = (vec![(start, 0)], 0);
    while let Some(&(node, steps)) = found.get(done).filter(|&&(_, steps)| steps < depth && found.len() <= limit) {
        for other in next(node) {
            if found.iter().all(|&(known, _)| known != other) {
                found.push((other, steps + 1));
            }
        }
        done += 1;
    }
    found
}

/// For each of this rank's atoms, the lowest atom of its connected component. Each of the `bonds` must be listed on
/// some rank. Every rank calls this.
///
/// The atoms form trees, whose roots are their lowest atoms. Each round hangs roots below the lowest root that a bond
/// leads to, and flattens the trees by pointer jumping (Shiloach and Vishkin, J. Algorithms 3, 57, 1982). The rounds
/// grow only with the logarithm of a component's size, however its atoms are numbered.
pub fn lowest_connected(share: &AtomShare, mut bonds: Vec<[AtomIndex; 2]>) -> Vec<AtomIndex> {
    let mut parents = Vec::from_iter(share.atoms());
    while !share.comm.holds_everywhere(bonds.is_empty()) {
        for [high, low] in share.to_owners(bonds.iter().map(|&[a, b]| [a.max(b), a.min(b)]).collect()) {
            let parent = &mut parents[share.own_place(high)];
            *parent = low.min(*parent);
        }
        loop {
            let parent = share.extended(&parents, parents.iter().copied());
            let grandparents = Vec::from_iter(parents.iter().copied().map(parent));
            if share.comm.holds_everywhere(grandparents == parents) {
                break;
            }
            parents = grandparents;
        }
        // From here on a bond joins the roots of its two trees.
        let root = share.extended(&parents, bonds.iter().flatten().copied());
        let between_trees = Vec::from_iter(bonds.iter().map(|bond| bond.map(&root)).filter(|[a, b]| a != b));
        drop(root);
        bonds = between_trees;
    }
    parents
}
