//! The choice of how data travels between the GPUs of different ranks.

use super::{Communicator, CudaAwareness, LinkProbe, Partners, ReduceOperation};
use crate::device::Device;
use crate::error::{Error, Result};
use std::ffi::c_int;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Route {
    /// Through pinned host memory at both ends.
    Staged,
    /// MPI is given GPU addresses.
    CudaAware,
}

impl Route {
    pub fn name(self) -> &'static str {
        if self == Self::Staged { "staged" } else { "cuda-aware" }
    }

    /// Returns the `wanted` route if it works, or the faster working route if none is wanted, with the reason for the
    /// log. Every rank calls this, and gets the same answer.
    pub fn choose(comm: &Communicator, devices: &[Device], wanted: Option<Self>) -> Result<(Self, String)> {
        let gpus: Vec<_> = devices.iter().filter(|device| device.gpu().is_some()).collect();
        if gpus.is_empty() || comm.size() == 1 {
            return Ok((wanted.unwrap_or(Self::Staged), "no halo passes between the GPUs of different ranks".into()));
        }
        if wanted == Some(Self::Staged) {
            return Ok((Self::Staged, "as asked".into()));
        }
        let CudaAwareness { aware, reason } = CudaAwareness::of_all(comm);
        let refusal = |cause: &str| Error::input(format!("--halo cuda-aware: {cause}; use `--halo staged`"));
        match (wanted, aware) {
            (None, Some(false)) => return Ok((Self::Staged, format!("MPI is not CUDA-aware: {reason}"))),
            (None, None) => return Ok((Self::Staged, format!("MPI may not be CUDA-aware: {reason}"))),
            (Some(_), Some(false)) => return Err(refusal(&format!("MPI is not CUDA-aware: {reason}"))),
            _ => {}
        }
        match (wanted, explaining_a_crash(|| Self::CudaAware.check(comm, &gpus))) {
            (Some(_), Err(cause)) => Err(refusal(&format!("the check failed: {cause}"))),
            (Some(_), Ok(_)) => Ok((Self::CudaAware, "as asked, and checked from every GPU".into())),
            (None, Err(cause)) => Ok((Self::Staged, format!("{reason}, but the check failed: {cause}"))),
            (None, Ok(direct)) => {
                let (staged, direct) = (Self::Staged.check(comm, &gpus)? / 1e9, direct / 1e9);
                let reason = format!("both routes work: staged {staged:.2} GB/s, cuda-aware {direct:.2} GB/s");
                Ok((if direct > staged { Self::CudaAware } else { Self::Staged }, reason))
            }
        }
    }

    /// Sends a pattern round the ring of ranks from each GPU in turn. Returns the lowest bandwidth, in bytes/s.
    fn check(self, comm: &Communicator, gpus: &[&Device]) -> Result<f64> {
        const BYTES: usize = 8 << 20;
        let mut most = [gpus.len() as i64];
        comm.all_reduce(&mut most, ReduceOperation::Max);
        let (rank, size) = (comm.rank(), comm.size());
        let partners = Some(Partners { to: (rank + 1) % size, from: (rank + size - 1) % size });
        gpus.iter().cycle().take(most[0] as usize).try_fold(f64::INFINITY, |lowest, device| {
            let seconds = LinkProbe { comm, device, route: self, partners }.seconds(BYTES, 3)?;
            Ok(lowest.min(BYTES as f64 / seconds))
        })
    }
}

/// Runs `work` with a handler that explains a segmentation fault. An MPI that is not CUDA-aware causes one when it
/// takes a GPU's address for the host's.
fn explaining_a_crash<T>(work: impl FnOnce() -> T) -> T {
    extern "C" fn explain(_: c_int) {
        const TEXT: &str = "error: MPI crashed on a GPU's address, so it is not CUDA-aware; use `--halo staged`\n";
        // SAFETY: both calls are allowed in a signal handler.
        unsafe {
            libc::write(libc::STDERR_FILENO, TEXT.as_ptr().cast(), TEXT.len());
            libc::_exit(1)
        }
    }
    // SAFETY: all zeros is an action without flags, and the earlier action is put back.
    unsafe {
        let (mut action, mut earlier): (libc::sigaction, libc::sigaction) = std::mem::zeroed();
        action.sa_sigaction = explain as *const () as usize;
        libc::sigaction(libc::SIGSEGV, &action, &mut earlier);
        let result = work();
        libc::sigaction(libc::SIGSEGV, &earlier, std::ptr::null_mut());
        result
    }
}
