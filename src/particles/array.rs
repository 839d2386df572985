//! Arrays on a device that grow.

use super::backend::Bound;
use crate::codegen::interpreter::BATCH;
use crate::device::{Buffer, Device, Stream, Window};
use crate::error::Result;

/// Several planes of equal records. The CPU reads whole batches of rows, so there is room for a whole number of them.
pub struct Array {
    device: Device,
    /// Whether it is host memory that the device copies to and from.
    is_staged: bool,
    pub buffer: Buffer,
    record: usize,
    planes: usize,
    /// The records from one plane to the next.
    pub pitch: usize,
}

impl Array {
    pub fn new(device: &Device, record: usize, planes: usize) -> Result<Self> {
        Self::with_room(device, record, planes, 0)
    }

    /// For the CPU, if it exchanges the records with this `gpu`.
    pub fn staged(gpu: &Device, record: usize, planes: usize) -> Result<Self> {
        Self::allocate(gpu, true, [record, planes, 0])
    }

    pub fn with_room(device: &Device, record: usize, planes: usize, rows: usize) -> Result<Self> {
        Self::allocate(device, false, [record, planes, rows])
    }

    fn allocate(device: &Device, is_staged: bool, [record, planes, rows]: [usize; 3]) -> Result<Self> {
        // An odd number of batches keeps the planes out of each other's cache sets.
        let pitch = (rows.div_ceil(BATCH) | 1) * BATCH;
        let buffer = if is_staged { Buffer::staging } else { Buffer::on }(device, record * pitch * planes.max(1))?;
        Ok(Self { device: device.clone(), is_staged, buffer, record, planes, pitch })
    }

    pub fn address(&self) -> usize {
        self.buffer.address()
    }

    pub fn bound(&self) -> Bound {
        Bound { first: self.address(), rows: self.pitch as u32, pitch: self.pitch as u32 }
    }

    pub fn window(&self, plane: usize, row: usize) -> Window {
        let row_pitch = self.pitch * self.record;
        Window { offset: plane * row_pitch + row * self.record, row_pitch, layer_pitch: row_pitch * self.planes.max(1) }
    }

    /// Makes room for `rows` records in each plane, and keeps the first `kept`.
    pub fn reserve(&mut self, stream: &Stream, rows: usize, kept: usize) -> Result<()> {
        if rows > self.pitch { self.resize(stream, rows, kept) } else { Ok(()) }
    }

    /// As [`Self::reserve`], but it also gives memory back.
    pub fn resize(&mut self, stream: &Stream, rows: usize, kept: usize) -> Result<()> {
        if kept == 0 {
            *self = Self::allocate(&self.device, self.is_staged, [self.record, self.planes, 0])?;
        }
        let resized =
            Self::allocate(&self.device, self.is_staged, [self.record, self.planes, rows + rows / 16 + BATCH])?;
        if kept > 0 {
            let [to, from] = [&resized, self].map(|array| (&array.buffer, array.window(0, 0)));
            stream.copy(to, from, [kept * self.record, self.planes, 1])?;
        }
        *self = resized;
        Ok(())
    }

    /// Makes these the first records of an array with one plane.
    pub fn upload<T: bytemuck::Pod>(&mut self, stream: &Stream, values: &[T]) -> Result<()> {
        let bytes: &[u8] = bytemuck::cast_slice(values);
        self.reserve(stream, bytes.len() / self.record, 0)?;
        let extent = [bytes.len(), 1, 1];
        if bytes.is_empty() { Ok(()) } else { stream.upload((&self.buffer, Window::packed(extent)), bytes, extent) }
    }

    /// Reads `rows` records from each of as many planes as `values` has room for, from this `plane` and `row` on.
    pub fn download<T: bytemuck::Pod>(
        &self,
        stream: &Stream,
        values: &mut [T],
        [plane, row]: [usize; 2],
        rows: usize,
    ) -> Result<()> {
        let (bytes, length) = (bytemuck::cast_slice_mut(values), rows * self.record);
        if bytes.is_empty() {
            return Ok(());
        }
        let extent = [length, bytes.len() / length, 1];
        stream.download(bytes, (&self.buffer, self.window(plane, row)), extent)
    }
}
