//! One block's share of the mesh or of the spectrum, and the transforms that are made within it.

use super::lines::Lines;
use super::{Direction, Work, cpu, gpu};
use crate::comm::Side;
use crate::device::host::Team;
use crate::device::{Buffer, Device, Event, Stream};
use crate::error::Result;
use crate::math::Precision;
use std::ops::Range;

enum Pass {
    CpuF64(cpu::Pass<f64>),
    CpuF32(cpu::Pass<f32>),
    Gpu(gpu::Pass),
}

pub struct Array {
    device: Device,
    buffer: Buffer,
    passes: Vec<Pass>,
    /// An exchange holds this stream back, and `exchanged` passes that on to the caller's.
    stream: Stream,
    exchanged: Event,
}

impl Array {
    /// Zeros, of `size` points, to be transformed along these `axes`.
    pub fn new(
        device: &Device,
        team: &Team,
        size: [usize; 3],
        axes: Range<usize>,
        precision: Precision,
    ) -> Result<Self> {
        let pass = |lines| match (device, precision) {
            (Device::Cpu, Precision::F64) => Ok(Pass::CpuF64(cpu::Pass::new(lines, team))),
            (Device::Cpu, Precision::F32) => Ok(Pass::CpuF32(cpu::Pass::new(lines, team))),
            (Device::Gpu(gpu), _) => gpu::Pass::new(gpu, lines, precision).map(Pass::Gpu),
        };
        let passes = axes.filter_map(|axis| Lines::along(axis, size)).map(pass).collect::<Result<_>>()?;
        // No allocation may be empty.
        let buffer = Buffer::on(device, size.iter().product::<usize>().max(1) * 2 * precision.bytes())?;
        let stream = Stream::new(device)?;
        stream.fill(&buffer, 0)?;
        stream.synchronize()?;
        Ok(Self { device: device.clone(), buffer, passes, stream, exchanged: Event::new(device)? })
    }

    pub fn bytes(&self) -> usize {
        let tables = self.passes.iter().map(|pass| if let Pass::Gpu(pass) = pass { pass.bytes() } else { 0 });
        self.buffer.bytes() + tables.sum::<usize>()
    }

    /// A filter goes forward along all axes but the last, does its work along that, and comes back along the others.
    pub fn transform(&mut self, stream: &Stream, team: &Team, work: Work) -> Result<()> {
        // SAFETY: each pass was made for this buffer's device and size, and no reference to its bytes exists. The
        // transform has checked any factors.
        let run = |pass: &Pass, work| unsafe {
            match pass {
                Pass::CpuF64(pass) => pass.run(team, &self.buffer, work),
                Pass::CpuF32(pass) => pass.run(team, &self.buffer, work),
                Pass::Gpu(pass) => pass.run(stream, &self.buffer, work)?,
            }
            Ok(())
        };
        let (Work::Filter(_), Some((last, others))) = (work, self.passes.split_last()) else {
            return self.passes.iter().try_for_each(|pass| run(pass, work));
        };
        others.iter().try_for_each(|pass| run(pass, Work::Transform(Direction::Forward)))?;
        run(last, work)?;
        others.iter().try_for_each(|pass| run(pass, Work::Transform(Direction::Backward)))
    }

    /// Makes `stream` wait for the copies of a finished exchange, to this array and from it.
    pub fn hold_back(&self, stream: &Stream) -> Result<()> {
        self.stream.record(&self.exchanged)?;
        stream.wait(&self.exchanged)
    }
}

impl Side for Array {
    fn device(&self) -> &Device {
        &self.device
    }

    fn stream(&self) -> &Stream {
        &self.stream
    }

    fn buffer(&self) -> &Buffer {
        &self.buffer
    }
}
