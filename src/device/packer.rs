//! Copies of boxes with short rows, which a GPU's copy engines would move one row at a time.

use super::memory::MemoryKind;
use super::{Argument, Buffer, Extent, Gpu, Kernel, KernelSource, Stream, Window};
use crate::error::Result;
use std::sync::Arc;

const WORD: usize = size_of::<u32>();
const THREADS: usize = 1024;
/// This many thread blocks fill the link to the host, while the other multiprocessors go on computing.
const MOST_BLOCKS: usize = 8;

/// The first address of a box, and its pitches in words. It mirrors `Strided` in `kernels/pack.cu`.
#[repr(C)]
struct Strided {
    first: usize,
    row: usize,
    layer: usize,
}

#[repr(C)]
struct Copy {
    ends: [Strided; 2],
    row_words: u32,
    rows: u32,
    words: u32,
}

pub struct Packer(Kernel);

impl Packer {
    pub fn source() -> KernelSource {
        KernelSource { text: include_str!("../../kernels/pack.cu").into(), threads: THREADS, shared_bytes: 0 }
    }

    pub fn new(gpu: &Arc<Gpu>) -> Result<Self> {
        Kernel::new(gpu, &Self::source()).map(Self)
    }

    /// Whether a box is better copied here than by [`Stream::copy`].
    pub fn suits([bytes, rows, layers]: Extent) -> bool {
        const LONG_ROW: usize = 256;
        bytes < LONG_ROW && bytes.is_multiple_of(WORD) && rows * layers > 1
    }

    /// Does what [`Stream::copy`] does, for a box that [`Self::suits`], between this GPU's memory and pinned memory.
    pub fn copy(&self, stream: &Stream, to: (&Buffer, Window), from: (&Buffer, Window), extent: Extent) -> Result<()> {
        let ends = [to, from].map(|(buffer, window)| {
            let Window { offset, row_pitch, layer_pitch } = window;
            assert!(window.end(extent) <= buffer.bytes() && !matches!(buffer.kind, MemoryKind::Host));
            assert!(buffer.queued_copies.is_none(), "only a stream counts the copies of a host buffer");
            assert!([offset, row_pitch, layer_pitch].iter().all(|bytes| bytes.is_multiple_of(WORD)));
            Strided { first: buffer.address() + offset, row: row_pitch / WORD, layer: layer_pitch / WORD }
        });
        let words = extent.iter().product::<usize>() / WORD;
        let narrow = |count: usize| i32::try_from(count).expect("boxes are cut into chunks") as u32;
        let copy = Copy { ends, row_words: narrow(extent[0] / WORD), rows: narrow(extent[1]), words: narrow(words) };
        // SAFETY: both boxes lie in memory that the GPU reaches, as checked above.
        unsafe { self.0.launch(stream, words.div_ceil(THREADS).min(MOST_BLOCKS), &mut [Argument::of(&copy)]) }
    }
}
