//! One block's values in one stage of a transform, and the transforms along lines that are made within them.

use super::{AxisLines, Direction, FftQueue, LineWork, cpu, gpu};
use crate::device::host::ThreadTeam;
use crate::device::{Buffer, Device, Stream};
use crate::error::Result;
use crate::math::Precision;
use std::ops::Range;

enum AxisPass {
    CpuF64(cpu::AxisTransform<f64>),
    CpuF32(cpu::AxisTransform<f32>),
    Gpu(gpu::AxisTransform),
}

/// What an [`FftArray`] is made for.
pub struct ArrayShape {
    /// The number of complex values along each axis.
    pub size: [usize; 3],
    /// The axes that are transformed.
    pub axes: Range<usize>,
    /// The length of the real lines along x, if those are transformed into this array.
    pub real_length: Option<usize>,
    pub precision: Precision,
    /// Whether the array is the whole of its transform.
    pub is_whole: bool,
}

pub struct FftArray {
    pub device: Device,
    pub complex: Buffer,
    pub reals: Option<Buffer>,
    passes: Vec<AxisPass>,
}

impl FftArray {
    /// An array of zeros.
    pub fn new(device: &Device, team: &ThreadTeam, shape: ArrayShape) -> Result<Self> {
        let ArrayShape { size: size @ [nx, ny, nz], axes, real_length, precision, is_whole } = shape;
        let pass = |lines| match (device, precision) {
            (Device::Cpu, Precision::F64) => Ok(AxisPass::CpuF64(cpu::AxisTransform::new(lines, team))),
            (Device::Cpu, Precision::F32) => Ok(AxisPass::CpuF32(cpu::AxisTransform::new(lines, team))),
            (Device::Gpu(gpu), _) => gpu::AxisTransform::new(gpu, lines, precision, is_whole).map(AxisPass::Gpu),
        };
        let lines = |axis| match real_length {
            Some(length) if axis == 0 => AxisLines::real_pairs([length, ny, nz]),
            _ => AxisLines::along(axis, size),
        };
        let passes = axes.filter_map(lines).map(pass).collect::<Result<_>>()?;
        let stream = Stream::new(device)?;
        let zeros = |value_bytes: usize, count: usize| {
            // No allocation may be empty.
            let buffer = Buffer::on(device, count.max(1) * value_bytes)?;
            stream.fill(&buffer, 0).map(|()| buffer)
        };
        let complex = zeros(2 * precision.bytes(), nx * ny * nz)?;
        let reals = real_length.map(|length| zeros(precision.bytes(), length * ny * nz)).transpose()?;
        stream.synchronize()?;
        Ok(Self { device: device.clone(), complex, reals, passes })
    }

    pub fn bytes(&self) -> usize {
        let twiddles = |pass: &AxisPass| if let AxisPass::Gpu(pass) = pass { pass.twiddles.bytes() } else { 0 };
        let values = self.complex.bytes() + self.reals.as_ref().map_or(0, Buffer::bytes);
        values + self.passes.iter().map(twiddles).sum::<usize>()
    }

    /// A filter goes forward along all axes but the last, filters along that one, and goes back along the others.
    pub fn transform(&mut self, queue: &FftQueue, team: &ThreadTeam, work: LineWork) -> Result<()> {
        let (complex, reals) = (&self.complex, self.reals.as_ref().map_or(0, Buffer::address));
        // SAFETY: each pass was made for the device and the sizes of these buffers, and `&mut self` excludes other
        // users of their bytes. `Fft::filter` has checked the size of any factors.
        let run = |pass: &AxisPass, work| unsafe {
            match pass {
                AxisPass::Gpu(pass) => pass.run(queue, complex, reals, work)?,
                _ if queue.cancellation.is_raised_on_host() => {}
                AxisPass::CpuF64(pass) => pass.run(team, complex, reals, work),
                AxisPass::CpuF32(pass) => pass.run(team, complex, reals, work),
            }
            Ok(())
        };
        let sweep = |passes: &[AxisPass], direction| {
            let run = |pass| run(pass, LineWork::Transform(direction));
            let mut passes = passes.iter();
            if direction == Direction::Forward { passes.try_for_each(run) } else { passes.rev().try_for_each(run) }
        };
        match (work, self.passes.split_last()) {
            (LineWork::Transform(direction), _) => sweep(&self.passes, direction),
            (LineWork::Filter(_), Some((last, others))) => {
                sweep(others, Direction::Forward)?;
                run(last, work)?;
                sweep(others, Direction::Backward)
            }
            (LineWork::Filter(_), None) => Ok(()),
        }
    }
}
