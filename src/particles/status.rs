//! The memory through which a block's kernels report to the host and to later kernels: its [`BlockStatus`], followed by
//! the values of the [resident parameters](super::Registry::make_resident).

use super::backend::BlockStatus;
use crate::comm::Communicator;
use crate::device::{Buffer, Device, Event, Extent, Stream, Window};
use crate::error::Result;

/// More than the longest Nose-Hoover chains of all fixes need.
pub const MOST_RESIDENT: usize = 4096;

pub struct StatusMemory {
    pub buffer: Buffer,
    /// Pinned memory for the copies in both directions, and the event that the latest one has ended.
    staging: Buffer,
    copied: Event,
    /// The host's copy of the resident parameters, from the latest [`Self::receive`].
    pub parameters: Vec<f64>,
}

/// The offset of a resident parameter.
fn offset(index: usize) -> usize {
    size_of::<BlockStatus>() + index * size_of::<f64>()
}

/// The box of this many `bytes` at an `offset`.
fn range(offset: usize, bytes: usize) -> (Window, Extent) {
    (Window { offset, ..Window::packed([bytes, 1, 1]) }, [bytes, 1, 1])
}

impl StatusMemory {
    pub fn new(device: &Device, stream: &Stream) -> Result<Self> {
        let bytes = offset(MOST_RESIDENT);
        let (buffer, staging) = (Buffer::on(device, bytes)?, Buffer::staging(device, bytes)?);
        stream.fill(&buffer, 0)?;
        Ok(Self { buffer, staging, copied: Event::new(device)?, parameters: Vec::new() })
    }

    pub fn address(&self) -> usize {
        self.buffer.address()
    }

    pub fn parameter_address(&self, index: usize) -> usize {
        self.address() + offset(index)
    }

    /// Lowers all flags.
    pub fn clear(&self, stream: &Stream) -> Result<()> {
        stream.fill_start(&self.buffer, size_of::<BlockStatus>(), u8::MAX)
    }

    /// Queues a change of the resident parameters from the `first` on.
    pub fn set_parameters(&self, stream: &Stream, first: usize, values: &[f64]) -> Result<()> {
        let (window, extent) = range(offset(first), size_of_val(values));
        self.copied.synchronize()?;
        stream.upload((&self.staging, window), bytemuck::cast_slice(values), extent)?;
        stream.copy((&self.buffer, window), (&self.staging, window), extent)?;
        stream.record(&self.copied)
    }

    /// Queues a copy to the host, with this many resident `parameters`.
    pub fn request(&mut self, stream: &Stream, parameters: usize) -> Result<()> {
        self.parameters.resize(parameters, 0.0);
        let (whole, extent) = range(0, offset(parameters));
        stream.copy((&self.staging, whole), (&self.buffer, whole), extent)?;
        stream.record(&self.copied)
    }

    /// Waits for the requested copy. The GPU may be waiting for that of another rank, so the watchdog times the wait.
    pub fn receive(&mut self, stream: &Stream, comm: &Communicator) -> Result<BlockStatus> {
        comm.wait_until(&mut || self.copied.has_happened())?;
        let mut status = bytemuck::Zeroable::zeroed();
        let parts =
            [(0, bytemuck::bytes_of_mut(&mut status)), (offset(0), bytemuck::cast_slice_mut(&mut self.parameters))];
        for (offset, bytes) in parts.into_iter().filter(|(_, bytes)| !bytes.is_empty()) {
            let (window, extent) = range(offset, bytes.len());
            stream.download(bytes, (&self.staging, window), extent)?;
        }
        Ok(status)
    }
}
