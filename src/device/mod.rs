//! Devices: discovery, memory, streams, compilation and tuning. Only this folder knows cudarc.

pub mod bandwidth;
pub mod cache;
pub mod check;
pub mod compiler;
mod gpu;
mod graph;
pub mod host;
mod kernel;
mod memory;
mod nvrtc;
mod packer;
pub mod selection;
mod sharing;
mod signal;
mod stream;
mod tensor_map;
pub mod timeline;
pub mod tuner;

pub use gpu::{Capabilities, Gpu, driver_version};
pub use graph::GraphRecorder;
pub use kernel::{Argument, Kernel, KernelSource};
pub use memory::{Buffer, BufferAlias, Extent, HostBuffer, Window};
pub use packer::{BoxCopy, Packer};
pub use sharing::MemoryHandle;
pub use signal::Signal;
pub use stream::{Event, Stream};
pub use tensor_map::TensorMap;
pub use tuner::Stopwatch;

use crate::error::{Error, Result};
use cudarc::driver::DriverError;
use std::sync::Arc;

/// What computes a block: a GPU, or the rank's team of threads.
#[derive(Clone)]
pub enum Device {
    Cpu,
    Gpu(Arc<Gpu>),
}

impl Device {
    pub fn gpu(&self) -> Option<&Arc<Gpu>> {
        if let Self::Gpu(gpu) = self { Some(gpu) } else { None }
    }
}

/// Adds the name of the failed action to a driver error.
fn checked<T>(doing: &str, result: Result<T, DriverError>) -> Result<T> {
    result.map_err(|error| {
        let meaning = error.error_string().map(|text| text.to_string_lossy()).unwrap_or_default();
        Error::system(format!("CUDA failed while {doing}: {meaning} ({:?})", error.0))
    })
}
