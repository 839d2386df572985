//! Queues of work on a device, copies on them, and the events that order them.
//!
//! The CPU's streams do their work at once, so its events have always happened.

use super::memory::MemoryKind;
use super::{Buffer, Device, Extent, Gpu, Window, checked};
use crate::error::Result;
use cudarc::driver::sys::{self, CUmemorytype, CUresult};
use cudarc::driver::{DriverError, result};
use std::cell::RefCell;
use std::hash::{BuildHasher, RandomState};
use std::num::NonZeroU64;
use std::ptr::null_mut;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, LazyLock};

pub struct Stream {
    on_gpu: Option<(Arc<Gpu>, sys::CUstream)>,
    /// A host buffer's counter for each copy of it that was queued since the stream was last synchronized.
    host_copies: RefCell<Vec<Arc<AtomicUsize>>>,
}

/// A point in a stream, for which the host or another stream can wait.
pub struct Event(Option<(Arc<Gpu>, sys::CUevent)>);

/// One end of a copy, checked to lie within its allocation.
struct CopyEnd<'a> {
    address: usize,
    window: Window,
    kind: &'a MemoryKind,
}

impl<'a> CopyEnd<'a> {
    fn new(address: usize, bytes: usize, kind: &'a MemoryKind, window: Window, extent: Extent) -> Self {
        assert!(window.end(extent) <= bytes, "a copy of {extent:?} at {window:?} leaves its {bytes} bytes");
        Self { address: address + window.offset, window, kind }
    }

    fn of((buffer, window): (&'a Buffer, Window), extent: Extent) -> Self {
        Self::new(buffer.address(), buffer.bytes(), buffer.kind(), window, extent)
    }

    fn is_contiguous(&self, extent: Extent) -> bool {
        self.window.end(extent) - self.window.offset == extent.iter().product::<usize>()
    }

    fn gpu(&self) -> Option<&Gpu> {
        if let MemoryKind::Gpu(gpu) = self.kind { Some(gpu) } else { None }
    }
}

impl Stream {
    pub fn new(device: &Device) -> Result<Self> {
        Self::with_priority(device, 0)
    }

    /// A stream of high priority: its work starts before the waiting thread blocks of ordinary streams.
    pub fn high_priority(device: &Device) -> Result<Self> {
        Self::with_priority(device, -1)
    }

    fn with_priority(device: &Device, priority: i32) -> Result<Self> {
        let create = |gpu: &Arc<Gpu>| {
            gpu.bind()?;
            let handle = result::stream::create_with_priority(result::stream::StreamKind::NonBlocking, priority);
            Ok((gpu.clone(), checked("creating a stream", handle)?))
        };
        Ok(Self { on_gpu: device.gpu().map(create).transpose()?, host_copies: RefCell::default() })
    }

    pub(super) fn gpu(&self) -> Option<&Arc<Gpu>> {
        self.on_gpu.as_ref().map(|(gpu, _)| gpu)
    }

    /// Makes a driver call on this stream, if it is a GPU's.
    pub(super) fn call(&self, doing: &str, call: impl FnOnce(sys::CUstream) -> Result<(), DriverError>) -> Result<()> {
        let Some((gpu, handle)) = &self.on_gpu else { return Ok(()) };
        gpu.bind()?;
        checked(doing, call(*handle))
    }

    pub fn synchronize(&self) -> Result<()> {
        // SAFETY: the handle lives as long as `self`.
        self.call("computing", |stream| unsafe { result::stream::synchronize(stream) })?;
        self.host_copies.borrow_mut().drain(..).for_each(|count| _ = count.fetch_sub(1, Ordering::Release));
        Ok(())
    }

    /// Makes `event`, which belongs to the same device, happen after the work queued so far.
    pub fn record(&self, event: &Event) -> Result<()> {
        let Some((gpu, event)) = event.0.as_ref().map(|(gpu, event)| (gpu, *event)) else { return Ok(()) };
        assert!(self.gpu().is_some_and(|own| own.context == gpu.context), "the event belongs to another device");
        // SAFETY: both handles are alive.
        self.call("recording an event", |stream| unsafe { result::event::record(event, stream) })
    }

    /// Holds back later work until the latest recording of `event` has happened.
    pub fn wait(&self, event: &Event) -> Result<()> {
        let Some((_, handle)) = event.0 else { return Ok(()) };
        if self.on_gpu.is_none() {
            return event.synchronize();
        }
        let flags = sys::CUevent_wait_flags::CU_EVENT_WAIT_DEFAULT;
        // SAFETY: both handles are alive.
        self.call("ordering streams", |stream| unsafe { result::stream::wait_event(stream, handle, flags) })
    }

    /// If `SLABWISE_RANDOM_DELAYS` is set, holds later work back for a random time of up to that many microseconds.
    /// Tests use this to bring out a missing wait.
    pub fn delay_at_random(&self) -> Result<()> {
        static LONGEST: LazyLock<Option<NonZeroU64>> =
            LazyLock::new(|| std::env::var("SLABWISE_RANDOM_DELAYS").ok()?.parse().ok());
        extern "C" fn sleep(microseconds: *mut std::ffi::c_void) {
            std::thread::sleep(std::time::Duration::from_micros(microseconds as u64));
        }
        let Some(longest) = *LONGEST else { return Ok(()) };
        let microseconds = (RandomState::new().hash_one(0) % longest) as *mut _;
        if self.on_gpu.is_none() {
            sleep(microseconds);
        }
        // SAFETY: the function makes no driver call, and its argument is a number and not an address.
        self.call("delaying", |stream| unsafe { sys::cuLaunchHostFunc(stream, Some(sleep), microseconds) }.result())
    }

    pub fn fill(&self, buffer: &Buffer, byte: u8) -> Result<()> {
        self.fill_start(buffer, buffer.bytes(), byte)
    }

    /// Fills the first `bytes` of a buffer.
    pub fn fill_start(&self, buffer: &Buffer, bytes: usize, byte: u8) -> Result<()> {
        assert!(bytes <= buffer.bytes());
        // SAFETY: the range lies in the buffer, of which no Rust reference exists.
        unsafe {
            if !matches!(buffer.kind(), MemoryKind::Gpu(_)) {
                (buffer.address() as *mut u8).write_bytes(byte, bytes);
                return Ok(());
            }
            self.call("filling memory", |stream| result::memset_d8_async(buffer.address() as u64, byte, bytes, stream))
        }
    }

    /// Queues a copy between two boxes that share no byte.
    pub fn copy(&self, to: (&Buffer, Window), from: (&Buffer, Window), extent: Extent) -> Result<()> {
        for ((host, _), (other, _)) in [(to, from), (from, to)] {
            if let (Some(count), MemoryKind::Gpu(_)) = (&host.queued_copies, other.kind()) {
                count.fetch_add(1, Ordering::Relaxed);
                self.host_copies.borrow_mut().push(count.clone());
            }
        }
        self.transfer(&CopyEnd::of(to, extent), &CopyEnd::of(from, extent), extent)
    }

    /// Copies packed bytes into a box, and waits for it.
    pub fn upload(&self, to: (&Buffer, Window), from: &[u8], extent: Extent) -> Result<()> {
        let from = CopyEnd::new(from.as_ptr() as usize, from.len(), &MemoryKind::Host, Window::packed(extent), extent);
        self.transfer(&CopyEnd::of(to, extent), &from, extent)
    }

    /// Copies a box into packed bytes, and waits for it.
    pub fn download(&self, to: &mut [u8], from: (&Buffer, Window), extent: Extent) -> Result<()> {
        let to = CopyEnd::new(to.as_mut_ptr() as usize, to.len(), &MemoryKind::Host, Window::packed(extent), extent);
        self.transfer(&to, &CopyEnd::of(from, extent), extent)
    }

    fn transfer(&self, to: &CopyEnd, from: &CopyEnd, extent: Extent) -> Result<()> {
        let is_contiguous = to.is_contiguous(extent) && from.is_contiguous(extent);
        let extent = if is_contiguous { [extent.iter().product(), 1, 1] } else { extent };
        if to.gpu().is_none() && from.gpu().is_none() {
            copy_on_host(to, from, extent);
            return Ok(());
        }
        assert!(self.on_gpu.is_some(), "a copy to or from a GPU needs a GPU's stream");
        self.call("copying", |stream| copy_with_gpu(to, from, extent, stream))?;
        // Nothing else keeps ordinary host memory alive and unchanged until the copy has run.
        let is_pageable = |end: &CopyEnd| matches!(end.kind, MemoryKind::Host);
        if is_pageable(to) || is_pageable(from) { self.synchronize() } else { Ok(()) }
    }
}

fn copy_on_host(to: &CopyEnd, from: &CopyEnd, [bytes, rows, layers]: Extent) {
    for layer in 0..layers {
        for row in 0..rows {
            let at = |end: &CopyEnd| end.address + row * end.window.row_pitch + layer * end.window.layer_pitch;
            // SAFETY: `CopyEnd::new` checked both boxes against their allocations.
            unsafe { std::ptr::copy(at(from) as *const u8, at(to) as *mut u8, bytes) };
        }
    }
}

fn copy_with_gpu(to: &CopyEnd, from: &CopyEnd, extent: Extent, stream: sys::CUstream) -> Result<(), DriverError> {
    let [bytes, rows, layers] = extent;
    let (target, source) = (to.address as u64, from.address as u64);
    let context = |end: &CopyEnd| end.gpu().or(to.gpu()).or(from.gpu()).map_or(null_mut(), |gpu| gpu.context);
    let memory_type =
        |end: &CopyEnd| end.gpu().map_or(CUmemorytype::CU_MEMORYTYPE_HOST, |_| CUmemorytype::CU_MEMORYTYPE_DEVICE);
    // SAFETY: `CopyEnd::new` checked both boxes, and GPU and pinned buffers outlive queued work.
    let status = unsafe {
        match (rows * layers, to.gpu(), from.gpu()) {
            (1, Some(a), Some(b)) => sys::cuMemcpyPeerAsync(target, a.context, source, b.context, bytes, stream),
            (1, Some(_), None) => sys::cuMemcpyHtoDAsync_v2(target, from.address as *const _, bytes, stream),
            (1, None, _) => sys::cuMemcpyDtoHAsync_v2(to.address as *mut _, source, bytes, stream),
            _ => {
                let description = sys::CUDA_MEMCPY3D_PEER {
                    srcXInBytes: 0,
                    srcY: 0,
                    srcZ: 0,
                    srcLOD: 0,
                    srcMemoryType: memory_type(from),
                    srcHost: from.address as *const _,
                    srcDevice: source,
                    srcArray: null_mut(),
                    srcContext: context(from),
                    srcPitch: from.window.row_pitch,
                    srcHeight: from.window.layer_pitch / from.window.row_pitch,
                    dstXInBytes: 0,
                    dstY: 0,
                    dstZ: 0,
                    dstLOD: 0,
                    dstMemoryType: memory_type(to),
                    dstHost: to.address as *mut _,
                    dstDevice: target,
                    dstArray: null_mut(),
                    dstContext: context(to),
                    dstPitch: to.window.row_pitch,
                    dstHeight: to.window.layer_pitch / to.window.row_pitch,
                    WidthInBytes: bytes,
                    Height: rows,
                    Depth: layers,
                };
                sys::cuMemcpy3DPeerAsync(&description, stream)
            }
        }
    };
    status.result()
}

impl Drop for Stream {
    fn drop(&mut self) {
        // SAFETY: the handle is destroyed once; the driver lets queued work finish.
        let _ = self.call("destroying a stream", |stream| unsafe { result::stream::destroy(stream) });
    }
}

impl Event {
    pub fn new(device: &Device) -> Result<Self> {
        device.gpu().map_or(Ok(Self(None)), |gpu| Self::with_flags(gpu, sys::CUevent_flags::CU_EVENT_DISABLE_TIMING))
    }

    /// An event that notes when it happens.
    pub(super) fn timed(gpu: &Arc<Gpu>) -> Result<Self> {
        Self::with_flags(gpu, sys::CUevent_flags::CU_EVENT_DEFAULT)
    }

    fn with_flags(gpu: &Arc<Gpu>, flags: sys::CUevent_flags) -> Result<Self> {
        gpu.bind()?;
        Ok(Self(Some((gpu.clone(), checked("creating an event", result::event::create(flags))?))))
    }

    /// Waits for this timed event, and gives the seconds since an `earlier` one.
    pub(super) fn since(&self, earlier: &Self) -> Result<f64> {
        let (Some((_, start)), Some((_, end))) = (&earlier.0, &self.0) else { return Ok(0.0) };
        self.synchronize()?;
        // SAFETY: both handles are alive.
        Ok(1e-3 * f64::from(checked("timing", unsafe { result::event::elapsed(*start, *end) })?))
    }

    /// Whether the latest recording has happened; true if there was none.
    pub fn has_happened(&self) -> Result<bool> {
        let Some((gpu, handle)) = &self.0 else { return Ok(true) };
        gpu.bind()?;
        // SAFETY: the handle lives as long as `self`.
        match unsafe { result::event::query(*handle) } {
            Err(DriverError(CUresult::CUDA_ERROR_NOT_READY)) => Ok(false),
            status => checked("computing", status).map(|()| true),
        }
    }

    pub fn synchronize(&self) -> Result<()> {
        let Some((gpu, handle)) = &self.0 else { return Ok(()) };
        gpu.bind()?;
        // SAFETY: the handle lives as long as `self`.
        checked("computing", unsafe { result::event::synchronize(*handle) })
    }
}

impl Drop for Event {
    fn drop(&mut self) {
        if let Some((_, handle)) = self.0.as_ref().filter(|(gpu, _)| gpu.bind().is_ok()) {
            // SAFETY: the handle is destroyed once; the driver lets a pending recording finish.
            let _ = unsafe { result::event::destroy(*handle) };
        }
    }
}
