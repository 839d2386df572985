//! One device's share of the fields.

use super::layout::Layout;
use super::overlap::Part;
use super::reduce::{Limbs, MOST_TERMS};
use super::status::Words;
use crate::comm::{Port, Side};
use crate::device::{Buffer, Device, Event, Stream, Window};
use crate::domain::{Global, Local, Region};
use crate::error::Result;

/// A block's rims, by face, and its core.
pub type Parts = ([Option<Region<Local>>; 6], Region<Local>);

/// Two arrays of all fields. A pass reads the older and writes the newer. A chain has only the newer.
pub struct Block {
    pub device: Device,
    pub stream: Stream,
    /// Computes the rims, ahead of the core and beside it.
    urgent: Stream,
    /// Orders one of the two streams after the other.
    handover: Event,
    pub region: Region<Global>,
    pub layout: Layout,
    /// The points of the whole grid.
    pub domain: [usize; 3],
    /// The axes along which the block is its own neighbour.
    periodic: [bool; 3],
    arrays: [Buffer; 2],
    /// Which array is the newer.
    pub newer: usize,
    /// The [`Words`] that sweeps raise.
    pub status: Buffer,
    /// Where a GPU's reductions gather.
    pub totals: Buffer,
}

impl Block {
    pub fn new(
        device: &Device,
        region: Region<Global>,
        layout: Layout,
        domain: [usize; 3],
        wraps: [bool; 3],
    ) -> Result<Self> {
        let stream = Stream::new(device)?;
        let arrays = [
            Buffer::on(device, layout.bytes())?,
            Buffer::on(device, if layout.shape.arrays == 2 { layout.bytes() } else { 1 })?,
        ];
        // These bytes are a NaN in both precisions, so a ghost read before it arrives is found.
        arrays.iter().try_for_each(|array| stream.fill(array, 0xff))?;
        let status = Buffer::on(device, size_of::<Words>())?;
        stream.fill(&status, 0)?;
        let totals = Buffer::on(device, MOST_TERMS * size_of::<Limbs>())?;
        let periodic = [0, 1, 2].map(|axis| wraps[axis] && layout.ghosts[axis] > 0);
        Ok(Self {
            device: device.clone(),
            stream,
            urgent: Stream::urgent(device)?,
            handover: Event::new(device)?,
            region,
            layout,
            domain,
            periodic,
            arrays,
            newer: 0,
            status,
            totals,
        })
    }

    /// Its points that lie in the grid rather than in a layer, if it has any.
    pub fn shown(&self) -> Option<Region<Local>> {
        Some(self.region.intersection(&Region::sized([0; 3], self.domain))?.within(&self.region))
    }

    pub fn array(&self, which: usize) -> &Buffer {
        &self.arrays[which]
    }

    pub fn older(&self) -> usize {
        1 - self.newer
    }

    /// The address of an array's first point.
    pub fn first_point(&self, which: usize) -> usize {
        self.arrays[which].address() + self.layout.offset([0; 3])
    }

    /// How many layers at each end of each axis a sweep also stores as ghosts of the other end.
    /// That costs less than copying them later, but needs a block in which no point has two images.
    pub fn image_depths(&self) -> [usize; 3] {
        let margins = self.layout.margins();
        [0, 1, 2].map(|a| if self.periodic[a] && self.layout.size[a] >= 2 * margins[a] { margins[a] } else { 0 })
    }

    /// The periodic axes whose ghosts a sweep leaves to [`Self::wrap`].
    pub fn thin_axes(&self) -> [bool; 3] {
        [0, 1, 2].map(|axis| self.periodic[axis] && self.image_depths()[axis] == 0)
    }

    /// Fills the newer array's ghosts along those of `axes` that are periodic.
    pub fn wrap(&self, axes: [bool; 3]) -> Result<()> {
        let whole = self.layout.interior().grown(self.layout.ghosts);
        for axis in (0..3).filter(|&axis| axes[axis] && self.periodic[axis]) {
            let (length, depth) = (self.layout.size[axis] as i64, self.layout.ghosts[axis] as i64);
            // Ghosts deeper than the block are copies of nearer ghosts.
            for done in (0..depth).step_by(length as usize) {
                let layers = length.min(depth - done);
                for (start, shift) in [(-done - layers, length), (length + done, -length)] {
                    let at = |start: i64| self.layout.window(&whole.along(axis, start, start + layers));
                    let ((to, extent), (from, _)) = (at(start), at(start + shift));
                    self.stream.copy((self.buffer(), to), (self.buffer(), from), extent)?;
                }
            }
        }
        Ok(())
    }

    /// The rims, which hold all that neighbours along the `cut` axes need, and the core that is left,
    /// if there is one. Parts start on multiples of `tile`, so that no kernel computes half of one.
    pub fn rims_and_core(&self, cut: [bool; 3], tile: [usize; 3]) -> Option<Parts> {
        let mut core = self.layout.interior();
        for axis in (0..3).filter(|&axis| cut[axis]) {
            let (length, depth) = (self.layout.size[axis], self.layout.ghosts[axis]);
            let [start, end] = [depth.next_multiple_of(tile[axis]), (length - depth) / tile[axis] * tile[axis]];
            if start >= end {
                return None;
            }
            core = core.along(axis, start as i64, end as i64);
        }
        (self.thin_axes() == [false; 3]).then(|| (self.layout.interior().around(&core), core))
    }

    /// The boxes of a part. Only a block that has [`Self::rims_and_core`] has more than its whole.
    pub fn regions(&self, part: Part, cut: [bool; 3], tile: [usize; 3]) -> impl Iterator<Item = Region<Local>> + use<> {
        let (rims, rest) = match (part, self.rims_and_core(cut, tile)) {
            (Part::Rims, Some((rims, _))) => (rims, None),
            (Part::Core, Some((_, core))) => ([None; 6], Some(core)),
            _ => ([None; 6], Some(self.layout.interior())),
        };
        rims.into_iter().flatten().chain(rest)
    }

    /// A stream that goes first, and starts after all that is queued on the block's own.
    pub fn fork(&self) -> Result<&Stream> {
        self.stream.record(&self.handover)?;
        self.urgent.wait(&self.handover).map(|()| &self.urgent)
    }

    /// Holds back later work until that of [`Self::fork`]'s stream is done.
    pub fn join(&self) -> Result<()> {
        self.urgent.record(&self.handover)?;
        self.stream.wait(&self.handover)
    }

    /// Makes the older array a copy of the newer.
    pub fn duplicate(&self) -> Result<()> {
        let extent = [self.layout.bytes(), 1, 1];
        let whole = Window::packed(extent);
        self.stream.copy((self.array(self.older()), whole), (self.buffer(), whole), extent)
    }

    /// Copies one field with its ghosts. Each end is an array and a field.
    pub fn copy_field(&self, to: (usize, usize), from: (usize, usize)) -> Result<()> {
        let whole = self.layout.interior().grown(self.layout.margins());
        let [(target, extent), (source, _)] = [to, from].map(|(_, field)| self.layout.field_window(field, &whole));
        self.stream.copy((self.array(to.0), target), (self.array(from.0), source), extent)
    }

    /// Another buffer on its device, as the end of an exchange.
    pub fn port<'a>(&'a self, buffer: &'a Buffer) -> Port<'a> {
        Port(&self.device, &self.stream, buffer)
    }

    /// A copy of the `items` on the block's device.
    pub fn buffer_of<T: bytemuck::Pod>(&self, items: &[T]) -> Result<Buffer> {
        let (buffer, extent) = (Buffer::on(&self.device, size_of_val(items).max(1))?, [size_of_val(items), 1, 1]);
        if !items.is_empty() {
            self.stream.upload((&buffer, Window::packed(extent)), bytemuck::cast_slice(items), extent)?;
        }
        Ok(buffer)
    }

    /// Waits for the queued work, and reads the first `count` items of a buffer.
    pub fn download<T: bytemuck::Pod>(&self, buffer: &Buffer, count: usize) -> Result<Vec<T>> {
        let (mut items, extent) = (vec![T::zeroed(); count], [count * size_of::<T>(), 1, 1]);
        self.stream.download(bytemuck::cast_slice_mut(&mut items), (buffer, Window::packed(extent)), extent)?;
        Ok(items)
    }

    /// Waits for the queued sweeps, and takes what they reported.
    pub fn take_status(&self) -> Result<Words> {
        let mut words = Words::default();
        let extent = [size_of::<Words>(), 1, 1];
        self.stream.download(bytemuck::cast_slice_mut(&mut words), (&self.status, Window::packed(extent)), extent)?;
        if words != Words::default() {
            self.stream.fill(&self.status, 0)?;
        }
        Ok(words)
    }
}

impl Side for Block {
    fn device(&self) -> &Device {
        &self.device
    }
    fn stream(&self) -> &Stream {
        &self.stream
    }
    fn buffer(&self) -> &Buffer {
        &self.arrays[self.newer]
    }
}
