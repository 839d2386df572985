//! Signals order the streams of different processes, as events order those of one.
//!
//! A signal is a counter in pinned host memory that reaches a value. One stream writes it and others wait for it, so
//! the hosts can queue work ahead. CUDA does not see this order, and may run two streams of a process one after the
//! other. So a process must queue each of its own signals before any wait that depends on it.

use super::memory::MemoryKind;
use super::{Buffer, Stream};
use crate::error::Result;
use cudarc::driver::sys;

/// The most operations in one call of the driver.
const MOST_AT_ONCE: usize = 255;

#[derive(Clone, Copy, Debug, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub struct Signal {
    /// The counter's offset in its buffer, in bytes.
    pub offset: u32,
    /// Values are compared cyclically, so they may wrap round.
    pub value: u32,
}

impl Signal {
    fn address(self, counters: &Buffer) -> u64 {
        let offset = self.offset as usize;
        assert!(matches!(counters.kind(), MemoryKind::Pinned(_)));
        assert!(offset.is_multiple_of(size_of::<u32>()) && offset < counters.bytes());
        (counters.address() + offset) as u64
    }
}

impl Stream {
    /// Raises a `signal` once the work queued so far has ended, and all devices can see what it has written.
    pub fn raise(&self, counters: &Buffer, signal: Signal) -> Result<()> {
        let address = signal.address(counters);
        // SAFETY: the counter lies in pinned memory, which outlives queued work.
        let write = |stream| unsafe { sys::cuStreamWriteValue32_v2(stream, address, signal.value, 0) }.result();
        self.call("raising a signal", write)
    }

    /// Holds later work back until all these `signals` have been raised.
    pub fn wait_for_signals(&self, counters: &Buffer, signals: impl IntoIterator<Item = Signal>) -> Result<()> {
        let wait = |signal: Signal| {
            // SAFETY: the union holds only integers, and an enumeration that is set before anything reads it.
            let mut wait: sys::CUstreamBatchMemOpParams = unsafe { std::mem::zeroed() };
            wait.waitValue.operation = sys::CUstreamBatchMemOpType::CU_STREAM_MEM_OP_WAIT_VALUE_32;
            wait.waitValue.address = signal.address(counters);
            wait.waitValue.__bindgen_anon_1.value = signal.value;
            wait
        };
        Vec::from_iter(signals.into_iter().map(wait)).chunks_mut(MOST_AT_ONCE).try_for_each(|waits| {
            // SAFETY: the driver reads as many operations as there are, whose counters lie in pinned memory.
            self.call("waiting for signals", |stream| unsafe {
                sys::cuStreamBatchMemOp_v2(stream, waits.len() as u32, waits.as_mut_ptr(), 0).result()
            })
        })
    }
}
