//! A growable array in the memory of a device.

use super::backend::TableView;
use crate::codegen::interpreter::BATCH;
use crate::device::{Buffer, Device, Stream, Window};
use crate::error::Result;
use bytemuck::Pod;

/// One or more planes, each with the same number of rows of `record` bytes. The room is a whole number of batches, since
/// the CPU reads whole batches.
pub struct DeviceArray {
    device: Device,
    /// Whether the array is pinned host memory, which `device` copies to and from.
    is_pinned: bool,
    pub buffer: Buffer,
    pub record: usize,
    planes: usize,
    /// The rows that each plane has room for, which is also the distance between planes.
    pub pitch: usize,
}

impl DeviceArray {
    pub fn new(device: &Device, record: usize, planes: usize) -> Result<Self> {
        Self::allocate(device, false, record, planes, 0)
    }

    /// An array for records that travel between blocks. On the CPU it is pinned if they travel to a `partner_gpu`.
    pub fn exchanged(device: &Device, partner_gpu: Option<&Device>, record: usize, planes: usize) -> Result<Self> {
        Self::allocate(partner_gpu.unwrap_or(device), partner_gpu.is_some(), record, planes, 0)
    }

    fn allocate(device: &Device, is_pinned: bool, record: usize, planes: usize, rows: usize) -> Result<Self> {
        // An odd number of batches keeps the planes out of each other's cache sets.
        let pitch = (rows.div_ceil(BATCH) | 1) * BATCH;
        let buffer = if is_pinned { Buffer::staging } else { Buffer::on }(device, record * pitch * planes.max(1))?;
        Ok(Self { device: device.clone(), is_pinned, buffer, record, planes, pitch })
    }

    pub fn address(&self) -> usize {
        self.buffer.address()
    }

    /// The array as a table. The view dangles once the array is resized or dropped.
    pub(super) fn view(&self) -> TableView {
        TableView { first: self.address(), rows: self.pitch as u32, pitch: self.pitch as u32 }
    }

    /// The part from `plane` and `row` on, for a copy whose lines are the planes.
    pub fn window(&self, plane: usize, row: usize) -> Window {
        let row_pitch = self.pitch * self.record;
        Window { offset: plane * row_pitch + row * self.record, row_pitch, layer_pitch: row_pitch * self.planes.max(1) }
    }

    /// Makes room for `rows` records in each plane, and keeps the first `kept`.
    pub fn reserve(&mut self, stream: &Stream, rows: usize, kept: usize) -> Result<()> {
        if rows > self.pitch { self.resize(stream, rows, kept) } else { Ok(()) }
    }

    /// Reallocates for `rows` records and some spare ones, even if that shrinks the array, and keeps the first `kept`.
    pub fn resize(&mut self, stream: &Stream, rows: usize, kept: usize) -> Result<()> {
        if kept == 0 {
            // Freeing the old memory first lowers the peak.
            *self = Self::allocate(&self.device, self.is_pinned, self.record, self.planes, 0)?;
        }
        let resized = Self::allocate(&self.device, self.is_pinned, self.record, self.planes, rows + rows / 16 + BATCH)?;
        if kept > 0 {
            let [to, from] = [&resized, self].map(|array| (&array.buffer, array.window(0, 0)));
            stream.copy(to, from, [kept * self.record, self.planes, 1])?;
        }
        *self = resized;
        Ok(())
    }

    /// Makes `values` the first records of an array with one plane.
    pub fn upload<T: Pod>(&mut self, stream: &Stream, values: &[T]) -> Result<()> {
        let bytes: &[u8] = bytemuck::cast_slice(values);
        self.reserve(stream, bytes.len() / self.record, 0)?;
        let extent = [bytes.len(), 1, 1];
        if bytes.is_empty() { Ok(()) } else { stream.upload((&self.buffer, Window::packed(extent)), bytes, extent) }
    }

    /// Reads `rows` records from each of as many planes as `values` has room for, from the `first` plane and row on.
    pub fn download<T: Pod>(&self, stream: &Stream, values: &mut [T], first: [usize; 2], rows: usize) -> Result<()> {
        let (bytes, length) = (bytemuck::cast_slice_mut(values), rows * self.record);
        let Some(planes) = bytes.len().checked_div(length).filter(|&planes| planes > 0) else { return Ok(()) };
        stream.download(bytes, (&self.buffer, self.window(first[0], first[1])), [length, planes, 1])
    }
}
