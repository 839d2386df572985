//! Blocks signals while MPI starts, which can take minutes and may replace their handlers.

use libc::{SIG_BLOCK, SIG_UNBLOCK, c_int};

/// Blocks signals, which stay pending until this guard is dropped. Make it before any thread, so that all threads
/// inherit the mask.
pub struct HeldSignals(&'static [c_int]);

impl HeldSignals {
    pub fn new(signals: &'static [c_int]) -> Self {
        mask(SIG_BLOCK, signals);
        Self(signals)
    }
}

impl Drop for HeldSignals {
    fn drop(&mut self) {
        mask(SIG_UNBLOCK, self.0);
    }
}

fn mask(how: c_int, signals: &[c_int]) {
    // SAFETY: the set is plain data that outlives the calls, and the pointer for the old mask may be null.
    unsafe {
        let mut set = std::mem::zeroed();
        libc::sigemptyset(&mut set);
        for &signal in signals {
            libc::sigaddset(&mut set, signal);
        }
        libc::pthread_sigmask(how, &set, std::ptr::null_mut());
    }
}
