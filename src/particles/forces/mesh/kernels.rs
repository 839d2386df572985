//! A hand-written kernel of the mesh, compiled for each block that is on a GPU.

use super::MeshSettings;
use crate::device::{Device, Kernel};
use crate::error::Result;
use crate::particles::gpu::source::{assemble, type_of};
use crate::particles::{DeviceSystem, EntryType};

pub struct MeshKernels(Vec<Option<Kernel>>);

impl MeshKernels {
    /// Compiles the `code` with these `constants` and the types of the `mesh`. Every rank calls this.
    pub fn new(
        system: &mut DeviceSystem,
        mesh: &MeshSettings,
        constants: &[(&str, usize)],
        code: &str,
    ) -> Result<Self> {
        let [real, integer] = [EntryType::of(mesh.precision), mesh.fixed_point()].map(type_of);
        let shared = include_str!("../../../../kernels/particles/mesh.cuh");
        let code = format!("using real = {real};\nusing FixedPoint = {integer};\n{shared}{code}");
        let source = assemble(&system.layout, constants, &code);
        let kernel = |device: &Device| device.gpu().map(|gpu| Kernel::new(gpu, &source)).transpose();
        let kernels = system.machine.once_per_model(0, || system.machine.devices.iter().map(kernel).collect())?;
        #[cfg(test)]
        system.other_sources.push(source.text);
        Ok(Self(kernels))
    }

    /// The kernel of a block of this rank, unless that is on the CPU.
    pub fn of(&self, block: usize) -> Option<&Kernel> {
        self.0[block].as_ref()
    }
}
