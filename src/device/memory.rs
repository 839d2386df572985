//! Allocations on the host and on GPUs, and strided boxes of bytes within them.

use super::{Device, Gpu, checked};
use crate::error::{Error, Result};
use cudarc::driver::{result, sys};
use std::cell::Cell;
use std::marker::PhantomData;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Weak};

/// A box of bytes: `[bytes per row, rows, layers]`.
pub type Extent = [usize; 3];

/// Where a box lies in a buffer. `layer_pitch` is a multiple of `row_pitch`.
#[derive(Clone, Copy, Debug)]
pub struct Window {
    pub offset: usize,
    pub row_pitch: usize,
    pub layer_pitch: usize,
}

impl Window {
    /// A box without gaps at the start of a buffer.
    pub fn packed([bytes, rows, _]: Extent) -> Self {
        Self { offset: 0, row_pitch: bytes, layer_pitch: bytes * rows }
    }

    /// The window of the box that starts at this offset within the current one.
    pub fn moved(self, [bytes, rows, layers]: Extent) -> Self {
        Self { offset: self.offset + bytes + rows * self.row_pitch + layers * self.layer_pitch, ..self }
    }

    /// The offset just past the box.
    pub(super) fn end(self, [bytes, rows, layers]: Extent) -> usize {
        self.moved([bytes, rows - 1, layers - 1]).offset
    }
}

pub(super) enum MemoryKind {
    Host,
    /// Host memory that GPUs copy to and from without the CPU.
    Pinned(Arc<Gpu>),
    Gpu(Arc<Gpu>),
}

/// Bytes that devices, copy engines and MPI reach by address.
///
/// Streams write to a buffer through a shared reference, so like a `Cell` it cannot be shared between threads.
pub struct Buffer {
    address: usize,
    bytes: usize,
    pub(super) kind: MemoryKind,
    /// The number of copies that no stream has waited for yet. Only a [`HostBuffer`] counts them.
    pub(super) queued_copies: Option<Arc<AtomicUsize>>,
    alive: Arc<()>,
    not_sync: PhantomData<Cell<u8>>,
}

impl Buffer {
    fn new(address: usize, bytes: usize, kind: MemoryKind) -> Self {
        Self { address, bytes, kind, queued_copies: None, alive: Arc::new(()), not_sync: PhantomData }
    }

    /// A token for whoever keeps the buffer's address. Its strong count is 0 once the memory has been freed.
    pub fn liveness(&self) -> Weak<()> {
        Arc::downgrade(&self.alive)
    }

    /// Memory that `device` computes on. On a GPU it is a plain allocation: those from the
    /// stream-ordered pool work with neither CUDA-aware MPI nor ordinary peer access.
    pub fn on(device: &Device, bytes: usize) -> Result<Self> {
        let Device::Gpu(gpu) = device else { return Self::host(bytes) };
        gpu.bind()?;
        // SAFETY: GPU memory is only ever read by copies and kernels, for which any bytes will do.
        let address = checked(&format!("allocating {bytes} bytes"), unsafe { result::malloc_sync(bytes) })?;
        Ok(Self::new(address as usize, bytes, MemoryKind::Gpu(gpu.clone())))
    }

    /// Host memory for copies to and from `device`.
    pub fn staging(device: &Device, bytes: usize) -> Result<Self> {
        let Device::Gpu(gpu) = device else { return Self::host(bytes) };
        gpu.bind()?;
        // SAFETY: the memory is cleared below, before anything reads it.
        let pinned = unsafe { result::malloc_host(bytes, sys::CU_MEMHOSTALLOC_PORTABLE) };
        let address = checked(&format!("pinning {bytes} bytes"), pinned)?.cast::<u8>();
        // SAFETY: the allocation is `bytes` long.
        unsafe { address.write_bytes(0, bytes) };
        Ok(Self::new(address as usize, bytes, MemoryKind::Pinned(gpu.clone())))
    }

    fn host(bytes: usize) -> Result<Self> {
        let (access, kind) = (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS);
        // SAFETY: a new anonymous mapping touches no existing memory.
        let mapping = unsafe { libc::mmap(std::ptr::null_mut(), bytes, access, kind, -1, 0) };
        if mapping == libc::MAP_FAILED {
            let cause = std::io::Error::last_os_error();
            return Err(Error::system(format!("cannot allocate {bytes} bytes of host memory: {cause}")));
        }
        // SAFETY: advice about our own mapping. A stencil touches too many small pages for the TLB.
        unsafe { libc::madvise(mapping, bytes, libc::MADV_HUGEPAGE) };
        Ok(Self::new(mapping as usize, bytes, MemoryKind::Host))
    }

    pub fn address(&self) -> usize {
        self.address
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        // SAFETY: each address is freed once, by the allocator that gave it, and on a GPU only
        // after all queued work has ended.
        unsafe {
            let idle = |gpu: &Gpu| gpu.bind().is_ok() && result::ctx::synchronize().is_ok();
            match &self.kind {
                MemoryKind::Host => _ = libc::munmap(self.address as *mut _, self.bytes),
                MemoryKind::Pinned(gpu) if idle(gpu) => _ = result::free_host(self.address as *mut _),
                MemoryKind::Gpu(gpu) if idle(gpu) => _ = result::free_sync(self.address as u64),
                _ => {}
            }
        }
    }
}

/// Host memory that devices copy to and from, and that the CPU reads as a slice.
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
