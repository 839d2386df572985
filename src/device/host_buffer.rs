//! Host memory that devices copy to and from, and that the CPU reads as a slice.

use super::{Buffer, Device};
use crate::error::Result;

pub struct HostBuffer(Buffer);

impl HostBuffer {
    /// Pinned if `device` is a GPU, and aligned to a page.
    pub fn new(device: &Device, bytes: usize) -> Result<Self> {
        Buffer::staging(device, bytes.max(1)).map(Self)
    }

    /// For copies on a stream, which must have ended before the bytes are next looked at.
    pub fn for_copies(&mut self) -> &Buffer {
        &self.0
    }

    pub fn bytes(&self) -> &[u8] {
        // SAFETY: the allocation is this long and was cleared, and no copy to it is under way.
        unsafe { std::slice::from_raw_parts(self.0.address() as *const u8, self.0.bytes()) }
    }

    pub fn bytes_mut(&mut self) -> &mut [u8] {
        // SAFETY: as for `bytes`, and nothing else borrows it.
        unsafe { std::slice::from_raw_parts_mut(self.0.address() as *mut u8, self.0.bytes()) }
    }
}
