//! The sum of all bricks' sources in an owner's share of the mesh, which becomes the input of the transform.

use super::bricks::BrickPiece;
use super::kernels::MeshKernels;
use super::{MeshSettings, cancellation};
use crate::device::host::ThreadTeam;
use crate::device::{Argument, Buffer, Stream};
use crate::error::Result;
use crate::fft::Cancellation;
use crate::math::Float;
use crate::math::real::with_float;
use crate::particles::cpu::memory::RawArray;
use crate::particles::gpu::source::THREADS;
use crate::particles::{DeviceArray, DeviceSystem};

const POINTS_PER_THREAD: usize = 4;

/// One z plane of a piece of a brick: the address of its sources, and its corner and size in the share, around which it
/// may wrap. `kernels/particles/brick_sum.cu` declares this structure and the next again.
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
struct Patch {
    sources: usize,
    first: [u32; 2],
    size: [u32; 2],
}

#[repr(C)]
struct SumLaunch<'a> {
    /// The patches of all planes. Those of plane z are from `starts[z]` to `starts[z + 1]`.
    patches: usize,
    starts: usize,
    mesh: usize,
    cancellation: Cancellation<'a>,
    /// The source that the integer 1 stands for.
    unit: f64,
    size: [u32; 3],
}

/// A block's tables for [`SumLaunch`], and the size of its share.
struct PlanePatches {
    patches: DeviceArray,
    starts: DeviceArray,
    size: [usize; 3],
}

pub struct BrickSum {
    settings: MeshSettings,
    sets: usize,
    kernels: MeshKernels,
    blocks: Vec<PlanePatches>,
}

impl BrickSum {
    /// Every rank calls this.
    pub fn new(system: &mut DeviceSystem, settings: MeshSettings, sets: usize) -> Result<Self> {
        let constants = [("SETS", sets), ("POINTS_PER_THREAD", POINTS_PER_THREAD)];
        let code = include_str!("../../../../kernels/particles/brick_sum.cu");
        let tables = |device| {
            let [patches, starts] = [size_of::<Patch>(), size_of::<u32>()].map(|row| DeviceArray::new(device, row, 1));
            Ok(PlanePatches { patches: patches?, starts: starts?, size: [0; 3] })
        };
        let blocks = system.machine.devices.iter().map(tables).collect::<Result<_>>()?;
        Ok(Self { settings, sets, kernels: MeshKernels::new(system, &settings, &constants, code)?, blocks })
    }

    /// Sets the `pieces` that make up a `block`'s share of this `size`. Each comes with the address of its first
    /// source, and the bytes from one of its planes to the next. Its rows follow each other without a gap.
    pub fn set_pieces(
        &mut self,
        block: usize,
        stream: &Stream,
        size: [usize; 3],
        pieces: &[(BrickPiece, usize, usize)],
    ) -> Result<()> {
        let mut by_plane = vec![Vec::new(); size[2]];
        for &(BrickPiece { in_share: [x, y, z], size: [nx, ny, nz], .. }, address, pitch) in pieces {
            let patch =
                |k| Patch { sources: address + k * pitch, first: [x as u32, y as u32], size: [nx as u32, ny as u32] };
            (0..nz).for_each(|k| by_plane[(z + k) % size[2]].push(patch(k)));
        }
        let mut starts = vec![0];
        by_plane.iter().for_each(|patches| starts.push(starts[starts.len() - 1] + patches.len() as u32));
        let tables = &mut self.blocks[block];
        tables.size = size;
        tables.patches.upload(stream, &by_plane.concat())?;
        tables.starts.upload(stream, &starts)
    }

    /// Queues the sum into a `block`'s share of the `mesh`.
    ///
    /// # Safety
    /// The addresses of the block's pieces must still be valid, and the mesh must be on its device and hold its share.
    pub unsafe fn run(&self, system: &DeviceSystem, block: usize, mesh: &Buffer) -> Result<()> {
        let PlanePatches { patches, starts, size } = &self.blocks[block];
        let launch = SumLaunch {
            patches: patches.address(),
            starts: starts.address(),
            mesh: mesh.address(),
            cancellation: cancellation(system, block),
            unit: 1.0 / self.settings.scale(),
            size: size.map(|count| count as u32),
        };
        let (stream, team) = (&system.blocks[block].store.stream, &system.machine.team);
        let thread_blocks = (size[0] * size[1]).div_ceil(THREADS * POINTS_PER_THREAD) * size[2];
        // SAFETY: the caller is responsible for the addresses. Without a kernel they are those of host memory.
        unsafe {
            match self.kernels.of(block) {
                Some(kernel) => kernel.launch_early(stream, thread_blocks, &mut [Argument::of(&launch)])?,
                None if thread_blocks == 0 || launch.cancellation.is_raised_on_host() => {}
                None => with_float!(self.settings.precision, F => match self.settings.is_32_bit {
                    true => on_cpu::<F, i32>(team, &launch, self.sets, value_of_32_bits),
                    false => on_cpu::<F, i64>(team, &launch, self.sets, |sum| sum as f64),
                }),
            }
        }
        Ok(())
    }
}

/// A sum that is near to wrapping becomes NaN, so that the forces do too and the run ends.
fn value_of_32_bits(sum: i64) -> f64 {
    if (sum as i32).unsigned_abs() > 1 << 30 { f64::NAN } else { f64::from(sum as i32) }
}

/// `value` turns a sum into a real. It must cut the sum to the width of `I`, since a brick's part of it may have
/// wrapped.
///
/// # Safety
/// The addresses of the `launch` must be those of host arrays that nothing else uses meanwhile.
unsafe fn on_cpu<F: Float, I: Copy + Into<i64>>(
    team: &ThreadTeam,
    &SumLaunch { patches, starts, mesh, unit, size, .. }: &SumLaunch,
    sets: usize,
    value: impl Fn(i64) -> f64 + Sync,
) {
    let [width, rows, planes] = [size[0] as usize * sets, size[1] as usize, size[2] as usize];
    // SAFETY: the tables describe these planes, each patch has its sources, and only one task writes a plane.
    let sum_plane = |z: usize| unsafe {
        let [start, end] = [z, z + 1].map(|z| *RawArray::<u32>::at(starts).get(z) as usize);
        let mut sums = vec![0_i64; width];
        for (y, results) in
            RawArray::<F>::at(mesh).slice_mut(z * rows * width, rows * width).chunks_mut(width).enumerate()
        {
            for patch in RawArray::<Patch>::at(patches).slice(start, end - start) {
                let (row, length) = ((y + rows - patch.first[1] as usize) % rows, patch.size[0] as usize * sets);
                if row < patch.size[1] as usize {
                    let (wrapped, direct) = sums.split_at_mut(patch.first[0] as usize * sets);
                    let sources = RawArray::<I>::at(patch.sources).slice(row * length, length);
                    let (first, rest) = sources.split_at(direct.len().min(length));
                    for (sums, sources) in [(direct, first), (wrapped, rest)] {
                        sums.iter_mut().zip(sources).for_each(|(sum, &source)| *sum = sum.wrapping_add(source.into()));
                    }
                }
            }
            results
                .iter_mut()
                .zip(&mut sums)
                .for_each(|(result, sum)| *result = F::of(value(std::mem::take(sum)) * unit));
        }
    };
    team.for_each(planes, sum_plane, || {});
}
