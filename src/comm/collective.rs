//! Operations that every rank calls, in the same order.

use super::message::{Request, count};
use super::{Communicator, chunk_bytes};
use crate::device::{cache, timeline};
use crate::error::{Error, Result};
use mpi::ffi;
use serde::Serialize;
use serde::de::DeserializeOwned;

/// How ranks combine integers. Each way is exact, so the order of ranks cannot matter.
#[derive(Clone, Copy)]
pub enum ReduceOperation {
    Max,
    Sum,
}

impl Communicator {
    pub(super) fn complete(&self, mut request: Request) {
        let waited = timeline::on_host("wait for ranks", || self.wait_until(&mut || Ok(request.is_done())));
        self.or_abort(waited).expect("only an exchange with another rank can fail here");
    }

    /// Combines `values`, element by element, over the ranks.
    pub(crate) fn all_reduce(&self, values: &mut [i64], operation: ReduceOperation) {
        let Some(world) = &self.world else { return };
        for chunk in values.chunks_mut(chunk_bytes() / size_of::<i64>()) {
            let local = chunk.to_vec();
            // SAFETY: both arrays hold `chunk.len()` values and outlive the request.
            self.complete(Request::begin(|request| unsafe {
                let operation = match operation {
                    ReduceOperation::Max => ffi::RSMPI_MAX,
                    ReduceOperation::Sum => ffi::RSMPI_SUM,
                };
                let (from, to) = (local.as_ptr().cast(), chunk.as_mut_ptr().cast());
                ffi::MPI_Iallreduce(from, to, count(chunk.len()), ffi::RSMPI_INT64_T, operation, world.handle, request)
            }));
        }
    }

    /// Gives each rank its equal part of `values`, and returns the parts from all ranks in order.
    pub(crate) fn all_to_all(&self, values: &[i64]) -> Vec<i64> {
        let mut received = values.to_vec();
        let Some(world) = &self.world else { return received };
        // SAFETY: both arrays hold a part for each rank and outlive the request.
        self.complete(Request::begin(|request| unsafe {
            let (part, kind) = (count(values.len() / self.size()), ffi::RSMPI_INT64_T);
            let (from, to) = (values.as_ptr().cast(), received.as_mut_ptr().cast());
            ffi::MPI_Ialltoall(from, part, kind, to, part, kind, world.handle, request)
        }));
        received
    }

    /// Whether the `condition` of every rank is true.
    pub(crate) fn holds_everywhere(&self, condition: bool) -> bool {
        self.first_rank(!condition).is_none()
    }

    pub(crate) fn barrier(&self) {
        self.all_reduce(&mut [0], ReduceOperation::Max);
    }

    /// Gives every rank the bytes of `root`. All must pass the same length.
    pub(crate) fn broadcast_bytes(&self, root: usize, bytes: &mut [u8]) {
        let Some(world) = &self.world else { return };
        for chunk in bytes.chunks_mut(chunk_bytes()) {
            // SAFETY: the chunk outlives the request.
            self.complete(Request::begin(|request| unsafe {
                let (address, length) = (chunk.as_mut_ptr().cast(), count(chunk.len()));
                ffi::MPI_Ibcast(address, length, ffi::RSMPI_UINT8_T, root as i32, world.handle, request)
            }));
        }
    }

    /// Gives every rank the bytes or the error that `root` passes. The argument of any other rank is ignored.
    fn broadcast(&self, root: usize, sent: Result<Vec<u8>>) -> Result<Vec<u8>> {
        if self.size() == 1 {
            return sent;
        }
        let is_error = sent.is_err();
        let mut bytes = sent.unwrap_or_else(|error| encode(&error.into_details()));
        let mut header = [bytes.len(), is_error.into()];
        self.broadcast_bytes(root, bytemuck::cast_slice_mut(&mut header));
        let [length, is_error] = header;
        bytes.resize(length, 0);
        self.broadcast_bytes(root, &mut bytes);
        if is_error == 0 { Ok(bytes) } else { Err(Error::from_details(decode(&bytes))) }
    }

    /// Gives every rank the `result` of `root`, which alone has one. All callers with one `T` share one copy of this.
    #[inline(never)]
    fn result_of<T: Serialize + DeserializeOwned>(&self, root: usize, result: Option<Result<T>>) -> Result<T> {
        let sent = match &result {
            Some(Ok(value)) if self.size() > 1 => Ok(encode(value)),
            Some(Err(error)) => Err(error.clone()),
            _ => Ok(Vec::new()),
        };
        let bytes = self.broadcast(root, sent)?;
        result.unwrap_or_else(|| Ok(decode(&bytes)))
    }

    /// Every rank's small `value`, by rank.
    pub(crate) fn all_gather<T: Serialize + DeserializeOwned>(&self, value: T) -> Vec<T> {
        if self.world.is_none() {
            return vec![value];
        }
        self.gather_lists(&encode(&value)).iter().map(|text| decode(text)).collect()
    }

    /// The lowest rank that `is_candidate`, if any is.
    fn first_rank(&self, is_candidate: bool) -> Option<usize> {
        let mut first_from_end = [if is_candidate { (self.size() - self.rank()) as i64 } else { 0 }];
        self.all_reduce(&mut first_from_end, ReduceOperation::Max);
        Some(self.size() - first_from_end[0] as usize).filter(|&first| first < self.size())
    }

    /// If any rank has an error, gives all ranks the error of the lowest such rank.
    pub(crate) fn agree<T>(&self, result: Result<T>) -> Result<T> {
        self.first_error(result.as_ref().err()).map_or(result, Err)
    }

    /// Like [`Self::agree`] for a mistake in input that the ranks check in parts, in the order of the ranks. The
    /// message names no rank, and so is the same on any number of them.
    pub(crate) fn first_mistake<T>(&self, result: Result<T>) -> Result<T> {
        let Some(first) = self.first_rank(result.is_err()) else { return result };
        self.broadcast(first, result.map(|_| Vec::new())).map(|_| unreachable!("that rank has an error"))
    }

    fn first_error(&self, local: Option<&Error>) -> Option<Error> {
        let first = self.first_rank(local.is_some())?;
        let error = self.broadcast(first, local.cloned().map_or(Ok(Vec::new()), Err)).err()?;
        Some(if first == 0 { error } else { error.at(format_args!("rank {first}")) })
    }

    /// Runs `work` once on every rank, but first on the lowest rank that has each of the `kinds` of GPU. That rank then
    /// sends the others the kernels that it has compiled and the variants that it has chosen.
    pub(crate) fn leaders_first(&self, kinds: Vec<String>, work: &mut dyn FnMut()) {
        let (mut unseen, mut has_worked) = (kinds, false);
        while let Some(leader) = self.first_rank(self.size() > 1 && !unseen.is_empty()) {
            let made = (leader == self.rank()).then(|| {
                work();
                has_worked = true;
                Ok((unseen.clone(), cache::take_new_entries()))
            });
            let (seen, entries) = self.result_of(leader, made).expect("no error is sent");
            unseen.retain(|kind| !seen.contains(kind));
            cache::add_entries(entries);
        }
        if !has_worked {
            work();
        }
    }

    /// Runs `action` on rank 0 alone, and gives every rank its result.
    pub(crate) fn on_root<T: Serialize + DeserializeOwned>(&self, action: impl FnOnce() -> Result<T>) -> Result<T> {
        self.result_of(0, (self.rank() == 0).then(action))
    }
}

fn encode<T: Serialize>(value: &T) -> Vec<u8> {
    serde_json::to_vec(value).expect("what ranks share is plain data")
}

fn decode<T: DeserializeOwned>(bytes: &[u8]) -> T {
    serde_json::from_slice(bytes).expect("all ranks run the same program")
}
