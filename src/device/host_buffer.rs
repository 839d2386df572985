//! Host memory that devices copy to and from, and that the CPU reads as a slice.

use super::{Buffer, Device};
use crate::error::Result;
use std::sync::Arc;
use std::sync::atomic::Ordering;

pub struct HostBuffer(Buffer);

// SAFETY: a shared reference only reads the bytes. Streams reach the inner buffer through `for_copies` alone.
unsafe impl Sync for HostBuffer {}

impl HostBuffer {
    /// Allocates memory that is aligned to a page, and pinned if `device` is a GPU.
    pub fn new(device: &Device, bytes: usize) -> Result<Self> {
        let mut buffer = Buffer::staging(device, bytes.max(1))?;
        buffer.queued_copies = Some(Arc::default());
        Ok(Self(buffer))
    }

    /// The buffer, for copies on streams. Reading the bytes panics until those streams are synchronized.
    pub fn for_copies(&mut self) -> &Buffer {
        &self.0
    }

    pub fn bytes(&self) -> &[u8] {
        // SAFETY: the allocation is this long and was cleared. No copy is under way, and `&self` lets none start.
        unsafe { std::slice::from_raw_parts(self.idle_address(), self.0.bytes()) }
    }

    pub fn bytes_mut(&mut self) -> &mut [u8] {
        // SAFETY: the allocation is this long and was cleared. No copy is under way, and nothing else borrows it.
        unsafe { std::slice::from_raw_parts_mut(self.idle_address(), self.0.bytes()) }
    }

    fn idle_address(&self) -> *mut u8 {
        let is_idle = self.0.queued_copies.iter().all(|count| count.load(Ordering::Acquire) == 0);
        assert!(is_idle, "a copy to or from this host buffer may still be under way");
        self.0.address() as *mut u8
    }
}
