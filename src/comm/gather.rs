//! Collectives that keep the order of the ranks, built from messages between pairs.
//!
//! In Open MPI's non-blocking all-gather each rank sends to every other one. Here a rank sends log2(ranks) messages, by
//! the method of Bruck et al. (1997, IEEE Trans. Parallel Distrib. Syst. 8, 1143).

use super::message::{Peer, Request, SHUFFLE_TAG};
use super::{Communicator, chunk_bytes};
use bytemuck::{Pod, cast_slice, cast_slice_mut};

impl Communicator {
    /// Sends some bytes to the rank `to` while it receives others `from` a rank. An empty slice makes no message.
    ///
    /// All ranks call collectives and shuffles in one order, and MPI keeps the order of a pair's messages. So they can
    /// all share one tag.
    fn send_and_receive(&self, to: usize, sent: &[u8], from: usize, received: &mut [u8]) {
        let Some(world) = &self.world else { return };
        let peer = |rank| Peer { communicator: world.handle, rank, tag: SHUFFLE_TAG };
        let (mut sent, mut received) = (sent.chunks(chunk_bytes()), received.chunks_mut(chunk_bytes()));
        while sent.len() + received.len() > 0 {
            // SAFETY: both chunks stay borrowed until their requests are complete.
            let requests = unsafe {
                let receive = |chunk: &mut [u8]| Request::receive(peer(from), chunk.as_mut_ptr() as usize, chunk.len());
                let send = |chunk: &[u8]| Request::send(peer(to), chunk.as_ptr() as usize, chunk.len());
                [received.next().map(receive), sent.next().map(send)]
            };
            requests.into_iter().flatten().for_each(|request| self.complete(request));
        }
    }

    /// The `local` values of all ranks, one rank after the other. Each rank has the `count` that is given for it.
    ///
    /// A rank holds the parts of the ranks from itself on. In each round it doubles them, by appending those of the
    /// first rank that it lacks.
    fn gather_counted<T: Pod>(&self, local: &[T], count: impl Fn(usize) -> usize) -> Vec<T> {
        let (rank, size) = (self.rank(), self.size());
        let values_of = |ranks: usize| (rank..rank + ranks).map(|other| count(other % size)).sum::<usize>();
        let mut all = vec![T::zeroed(); values_of(size)];
        all[..local.len()].copy_from_slice(local);
        for held in (0..).map(|round| 1 << round).take_while(|&held| held < size) {
            let added = held.min(size - held);
            let (known, missing) = all[..values_of(held + added)].split_at_mut(values_of(held));
            let (to, from) = ((rank + size - held) % size, (rank + held) % size);
            self.send_and_receive(to, cast_slice(&known[..values_of(added)]), from, cast_slice_mut(missing));
        }
        all.rotate_left(values_of(size - rank));
        all
    }

    /// Gathers the `values` of all ranks, in the order of the ranks. Each must pass the same number of them.
    pub(crate) fn gather_floats(&self, values: &[f64]) -> Vec<f64> {
        self.gather_counted(values, |_| values.len())
    }

    /// The `local` lists of all ranks, one rank after the other. They may differ in length.
    pub(crate) fn concatenated<T: Pod>(&self, local: &[T]) -> Vec<T> {
        let counts = self.gather_counted(&[local.len()], |_| 1);
        self.gather_counted(local, |rank| counts[rank])
    }

    /// The `local` list of every rank, by rank.
    pub(crate) fn gather_lists<T: Pod>(&self, local: &[T]) -> Vec<Vec<T>> {
        let counts = self.gather_counted(&[local.len()], |_| 1);
        let mut all = self.gather_counted(local, |rank| counts[rank]).into_iter();
        counts.iter().map(|&count| all.by_ref().take(count).collect()).collect()
    }

    /// Sums `values` over the ranks. All ranks get the same bits. A value may be NaN or infinite.
    pub(crate) fn sum(&self, values: &mut [f64]) {
        self.combine(values, &|sums, more| sums.iter_mut().zip(more).for_each(|(sum, more)| *sum += more));
    }

    /// An all-reduce by recursive doubling, in which `add` adds its second argument to its first. All ranks combine the
    /// `values` along one tree, with those of lower ranks first, and so get the same bits.
    pub(crate) fn combine(&self, values: &mut [f64], add: &dyn Fn(&mut [f64], &[f64])) {
        let (rank, doubling) = (self.rank(), 1 << self.size().ilog2());
        // A rank beyond the largest power of two leaves its part to one below that.
        if let Some(deputy) = rank.checked_sub(doubling) {
            self.send_and_receive(deputy, cast_slice(values), deputy, &mut []);
            return self.send_and_receive(deputy, &[], deputy, cast_slice_mut(values));
        }
        let (extra, mut theirs) = (Some(rank + doubling).filter(|&extra| extra < self.size()), values.to_vec());
        if let Some(extra) = extra {
            self.send_and_receive(extra, &[], extra, cast_slice_mut(&mut theirs));
            add(values, &theirs);
        }
        for partner in (0..doubling.ilog2()).map(|round| rank ^ 1 << round) {
            self.send_and_receive(partner, cast_slice(values), partner, cast_slice_mut(&mut theirs));
            if partner < rank {
                values.swap_with_slice(&mut theirs);
            }
            add(values, &theirs);
        }
        extra.into_iter().for_each(|extra| self.send_and_receive(extra, cast_slice(values), extra, &mut []));
    }

    /// Hands the `totals` from each rank to the next, which may `add` to them, and gives all ranks those of the last.
    /// So terms are added in the order that a single rank would take.
    pub(crate) fn accumulate(&self, totals: &mut [f64], add: impl FnOnce(&mut [f64])) {
        let (rank, last) = (self.rank(), self.size() - 1);
        if rank > 0 {
            self.send_and_receive(rank, &[], rank - 1, cast_slice_mut(totals));
        }
        add(totals);
        if rank < last {
            self.send_and_receive(rank + 1, cast_slice(totals), rank, &mut []);
        }
        self.broadcast_bytes(last, cast_slice_mut(totals));
    }

    /// The totals of every rank's `terms`. They are added one rank after the other, so that no bit depends on the
    /// number of ranks.
    pub(crate) fn sum_in_order<const N: usize>(&self, terms: impl Iterator<Item = [f64; N]>) -> [f64; N] {
        let mut totals = [0.0; N];
        self.accumulate(&mut totals, |totals| terms.for_each(|term| (0..N).for_each(|n| totals[n] += term[n])));
        totals
    }
}

#[cfg(test)]
mod tests {
    use crate::comm::{Communicator, ReduceOperation};
    use crate::testing::ranks::{LAUNCHER_SETTINGS, is_rank, run_this_test};

    /// The chunks are so short that most messages have several.
    #[test]
    fn collectives_keep_the_order_of_any_number_of_ranks() {
        if !is_rank() {
            for ranks in [2, 5, 6] {
                let mut launcher = std::process::Command::new("mpirun");
                launcher.envs(LAUNCHER_SETTINGS).env("SLABWISE_CHUNK_BYTES", "20").args(["-n", &ranks.to_string()]);
                let output = run_this_test(&mut launcher).output().unwrap();
                assert_eq!(
                    String::from_utf8_lossy(&output.stdout).matches("all in order").count(),
                    ranks,
                    "{output:?}"
                );
            }
            return;
        }
        let comm = Communicator::world().unwrap();
        let (rank, ranks) = (comm.rank(), 0..comm.size());
        let list = |rank: usize| Vec::from_iter((0..rank * 5 % 3 * 4).map(|n| 100 * rank + n));
        assert_eq!(comm.gather_lists(&list(rank)), Vec::from_iter(ranks.clone().map(list)));
        assert_eq!(comm.all_gather(list(rank)), Vec::from_iter(ranks.clone().map(list)));

        // Rounding makes the sum of these terms depend on their order.
        let term = |rank: usize| [1e16, 1.0, -1e16, 3.0, 0.3, 0.1][rank];
        let (mut summed, mut accumulated) = ([term(rank); 3], [0.0; 3]);
        comm.sum(&mut summed);
        comm.accumulate(&mut accumulated, |totals| totals.iter_mut().for_each(|total| *total += term(rank)));
        assert_eq!(accumulated, [ranks.clone().map(term).sum::<f64>(); 3]);
        assert!(comm.gather_floats(&summed).iter().all(|&sum| sum == summed[0]));
        let mut powers = [(1 << rank).into(); 3];
        comm.sum(&mut powers);
        assert_eq!(powers, [f64::from((1 << comm.size()) - 1); 3]);

        let mut multiples = Vec::from_iter((0..7).map(|n| n * rank as i64));
        comm.all_reduce(&mut multiples, ReduceOperation::Sum);
        assert_eq!(multiples, Vec::from_iter((0..7).map(|n| n * ranks.clone().sum::<usize>() as i64)));
        println!("all in order");
    }
}
