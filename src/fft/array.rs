//! One block's share of the mesh or of the spectrum, and the transforms that are made within it.

use super::{AxisLines, Direction, LineWork, cpu, gpu};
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

pub struct FftArray {
    pub device: Device,
    pub buffer: Buffer,
    passes: Vec<AxisPass>,
}

impl FftArray {
    /// An array of zeros of this `size`, to be transformed along these `axes`.
    pub fn new(
        device: &Device,
        team: &ThreadTeam,
        size: [usize; 3],
        axes: Range<usize>,
        precision: Precision,
    ) -> Result<Self> {
        let pass = |lines| match (device, precision) {
            (Device::Cpu, Precision::F64) => Ok(AxisPass::CpuF64(cpu::AxisTransform::new(lines, team))),
            (Device::Cpu, Precision::F32) => Ok(AxisPass::CpuF32(cpu::AxisTransform::new(lines, team))),
            (Device::Gpu(gpu), _) => gpu::AxisTransform::new(gpu, lines, precision).map(AxisPass::Gpu),
        };
        let passes = axes.filter_map(|axis| AxisLines::along(axis, size)).map(pass).collect::<Result<_>>()?;
        // No allocation may be empty.
        let buffer = Buffer::on(device, size.iter().product::<usize>().max(1) * 2 * precision.bytes())?;
        let stream = Stream::new(device)?;
        stream.fill(&buffer, 0)?;
        stream.synchronize()?;
        Ok(Self { device: device.clone(), buffer, passes })
    }

    pub fn bytes(&self) -> usize {
        let twiddles = |pass: &AxisPass| if let AxisPass::Gpu(pass) = pass { pass.twiddles.bytes() } else { 0 };
        self.buffer.bytes() + self.passes.iter().map(twiddles).sum::<usize>()
    }

    /// A filter goes forward along all axes but the last, filters along that one, and goes back along the others.
    pub fn transform(&mut self, stream: &Stream, team: &ThreadTeam, work: LineWork) -> Result<()> {
        // SAFETY: each pass was made for this buffer's device and size, and `&mut self` excludes other users of its
        // bytes. `Fft::filter` has checked the size of any factors.
        let run = |pass: &AxisPass, work| unsafe {
            match pass {
                AxisPass::CpuF64(pass) => pass.run(team, &self.buffer, work),
                AxisPass::CpuF32(pass) => pass.run(team, &self.buffer, work),
                AxisPass::Gpu(pass) => pass.run(stream, &self.buffer, work)?,
            }
            Ok(())
        };
        let (LineWork::Filter(_), Some((last, others))) = (work, self.passes.split_last()) else {
            return self.passes.iter().try_for_each(|pass| run(pass, work));
        };
        others.iter().try_for_each(|pass| run(pass, LineWork::Transform(Direction::Forward)))?;
        run(last, work)?;
        others.iter().try_for_each(|pass| run(pass, LineWork::Transform(Direction::Backward)))
    }
}
