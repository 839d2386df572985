//! Finding GPUs, and holding one open.

use super::{checked, compiler};
use crate::error::{Error, Result};
use cudarc::driver::sys::{self, CUdevice_attribute as Attribute, CUresult};
use cudarc::driver::{DriverError, result};
use serde::{Deserialize, Serialize};
use std::collections::btree_map::{BTreeMap, Entry};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::path::Path;
use std::sync::{Arc, Mutex};

const EXCLUSIVE_MODE_ADVICE: &str = "; the GPU is in exclusive-process mode, and another rank or job may have it. Start \
    no more ranks on a node than it has GPUs, or run them under MPS (nvidia-cuda-mps-control -d)";

/// A GPU that this process sees.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct VisibleGpu {
    pub uuid: String,
    /// The processors on the GPU's NUMA node, as Linux lists them. The list is empty if they are not known.
    pub near_processors: String,
    /// Whether the GPU's compute mode refuses a second process.
    pub is_exclusive: bool,
}

fn has_driver() -> bool {
    // SAFETY: this only tries to load the driver's library.
    unsafe { sys::is_culib_present() }
}

/// The GPUs that this process sees, by ordinal.
/// A machine without one gives an empty list; one whose GPUs cannot be used gives the reason.
pub fn discover() -> Result<Vec<VisibleGpu>> {
    match has_driver().then(result::init) {
        Some(Ok(())) => {}
        Some(Err(DriverError(CUresult::CUDA_ERROR_NO_DEVICE))) => return Ok(Vec::new()),
        None | Some(Err(DriverError(CUresult::CUDA_ERROR_STUB_LIBRARY))) => {
            if Path::new("/dev/nvidia0").exists() {
                return Err(Error::system("the driver's library libcuda.so.1 is not on the library path"));
            }
            return Ok(Vec::new());
        }
        Some(failure) => checked("starting the driver", failure)?,
    }
    let count = checked("counting GPUs", result::device::get_count())?;
    if count > 0 {
        require_driver_for_compiler()?;
    }
    (0..count).map(identify).collect()
}

/// The newest CUDA that the driver supports.
pub fn driver_version() -> Result<(i32, i32)> {
    if !has_driver() {
        return Err(Error::system("there is no NVIDIA driver"));
    }
    let mut driver = 0;
    // SAFETY: the call writes one integer.
    checked("asking its version", unsafe { sys::cuDriverGetVersion(&mut driver) }.result())?;
    Ok((driver / 1000, driver % 1000 / 10))
}

/// Machine code loads on any driver of the compiler's major version, or a later one.
fn require_driver_for_compiler() -> Result<()> {
    let ((major, minor), (driver_major, driver_minor)) = (compiler::version()?, driver_version()?);
    if driver_major < major {
        return Err(Error::system(format!(
            "the driver supports CUDA {driver_major}.{driver_minor}, which is too old for NVRTC {major}.{minor}; \
             load a toolkit that matches the driver"
        )));
    }
    Ok(())
}

fn identify(ordinal: i32) -> Result<VisibleGpu> {
    let (doing, mut uuid, mut bus) = ("identifying a GPU", sys::CUuuid { bytes: [0; 16] }, [0_u8; 32]);
    let handle = checked(doing, result::device::get(ordinal))?;
    // SAFETY: `handle` comes from the driver, and each call writes no more than its variable holds.
    let mode = unsafe {
        // For a MIG slice, the first version of this call gives the UUID of the whole card.
        checked(doing, sys::cuDeviceGetUuid_v2(&mut uuid, handle).result())?;
        // If this fails, the empty address names no file below.
        sys::cuDeviceGetPCIBusId(bus.as_mut_ptr().cast(), bus.len() as i32, handle);
        checked(doing, result::device::get_attribute(handle, Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_MODE))?
    };
    let bus = String::from_utf8_lossy(&bus).trim_end_matches('\0').to_lowercase();
    let near_processors = std::fs::read_to_string(format!("/sys/bus/pci/devices/{bus}/local_cpulist"));
    Ok(VisibleGpu {
        uuid: format!("{:032x}", u128::from_be_bytes(bytemuck::cast(uuid.bytes))),
        near_processors: near_processors.unwrap_or_default().trim().into(),
        is_exclusive: mode == sys::CUcomputemode::CU_COMPUTEMODE_EXCLUSIVE_PROCESS as i32,
    })
}

/// The optional features of a GPU that kernels use.
#[derive(Clone, Copy)]
pub struct Capabilities {
    /// Threads can copy from global to shared memory without waiting (`cp.async`).
    pub async_copy: bool,
    /// The tensor memory accelerator can copy a whole tile to shared memory.
    pub bulk_copy: bool,
    /// A kernel can start before the one ahead of it on its stream has ended (programmatic dependent launch).
    pub early_launch: bool,
}

impl Capabilities {
    /// `architecture` is the compute capability as one number: 90 for an H100.
    pub fn of(architecture: u32) -> Self {
        Self { async_copy: architecture >= 80, bulk_copy: architecture >= 90, early_launch: architecture >= 90 }
    }
}

pub(super) fn is_context_per_block() -> bool {
    std::env::var("SLABWISE_CONTEXT_PER_BLOCK").is_ok_and(|value| value == "1")
}

/// A CUDA context on a GPU. It lives until the process ends, since MPI keeps streams and registrations in it.
pub struct Gpu {
    pub(super) context: sys::CUcontext,
    pub ordinal: usize,
    pub uuid: String,
    /// Tells GPUs apart, alike in every process. With a context for each block, each context counts as a GPU.
    pub(super) identity: u64,
    pub name: String,
    /// The compute capability as one number: 90 for an H100.
    pub architecture: u32,
    pub multiprocessors: usize,
    /// The threads that one multiprocessor holds.
    pub most_threads: usize,
    /// The most shared memory that one thread block may have, in bytes.
    pub shared_memory: usize,
    /// Whether the context runs under MPS, at the same time as others on the GPU. Otherwise they take turns.
    pub has_mps: bool,
}

// SAFETY: the driver allows a context to be used from any thread, and every use binds it first.
unsafe impl Send for Gpu {}
// SAFETY: the driver's calls are thread-safe, and the other members never change.
unsafe impl Sync for Gpu {}

impl Gpu {
    /// Opens a GPU that [`discover`] has listed. Context 0 is the GPU's primary context. Each further number gives a
    /// context of its own, which the driver keeps apart from the others as it does those of different GPUs.
    pub fn open(ordinal: usize, context_number: usize) -> Result<Arc<Self>> {
        static OPEN: Mutex<BTreeMap<(usize, usize), Arc<Gpu>>> = Mutex::new(BTreeMap::new());
        let mut open = OPEN.lock().expect("opening a GPU does not panic");
        Ok(match open.entry((ordinal, context_number)) {
            Entry::Occupied(entry) => entry.get().clone(),
            Entry::Vacant(entry) => entry.insert(Self::new(ordinal, context_number)?.into()).clone(),
        })
    }

    fn new(ordinal: usize, context_number: usize) -> Result<Self> {
        let doing = &format!("opening GPU {ordinal}");
        let handle = checked(doing, result::device::get(ordinal as i32))?;
        // SAFETY: `handle` comes from the driver.
        let attribute = |name| checked(doing, unsafe { result::device::get_attribute(handle, name) });
        let major = attribute(Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?;
        let minor = attribute(Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?;
        let (name, architecture) = (checked(doing, result::device::get_name(handle))?, (10 * major + minor) as u32);
        compiler::target(architecture).map_err(|error| error.at(format_args!("GPU {ordinal} ({name})")))?;
        let (VisibleGpu { uuid, is_exclusive, .. }, mut context) = (identify(ordinal as i32)?, std::ptr::null_mut());
        // SAFETY: `handle` comes from the driver, and either call writes one context.
        let status = unsafe {
            if context_number == 0 {
                sys::cuDevicePrimaryCtxRetain(&mut context, handle)
            } else {
                sys::cuCtxCreate_v2(&mut context, 0, handle)
            }
        };
        let advice = if is_exclusive { EXCLUSIVE_MODE_ADVICE } else { "" };
        checked(doing, status.result()).map_err(|error| error.followed_by(advice))?;
        Ok(Self {
            context,
            ordinal,
            identity: BuildHasherDefault::<DefaultHasher>::default().hash_one((
                &uuid,
                context_number,
                is_context_per_block().then(std::process::id),
            )),
            uuid,
            name,
            architecture,
            multiprocessors: attribute(Attribute::CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)? as usize,
            most_threads: attribute(Attribute::CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR)? as usize,
            shared_memory: attribute(Attribute::CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN)? as usize,
            // Drivers before CUDA 12.3 do not know this attribute.
            has_mps: attribute(Attribute::CU_DEVICE_ATTRIBUTE_MPS_ENABLED).is_ok_and(|enabled| enabled == 1),
        })
    }

    /// Tells contexts apart. A kernel, a stream or an event serves only the context in which it was made.
    pub fn context_id(&self) -> usize {
        self.context as usize
    }

    /// Makes this the GPU of the calling thread.
    pub fn bind(&self) -> Result<()> {
        // SAFETY: contexts are never destroyed.
        checked("selecting a GPU", unsafe { result::ctx::set_current(self.context) })
    }

    pub fn free_memory(&self) -> Result<u64> {
        self.bind()?;
        Ok(checked("asking for free memory", result::mem_get_info())?.0 as u64)
    }

    /// Lets this GPU's kernels and copies reach the memory of `peer`, and says whether they can. Without peer access
    /// the driver takes copies through its own pinned memory. Two contexts on one GPU are never peers.
    pub fn enable_peer_access(&self, peer: &Self) -> Result<bool> {
        if self.ordinal == peer.ordinal {
            return Ok(self.context_id() == peer.context_id());
        }
        self.bind()?;
        // SAFETY: contexts are never destroyed.
        match unsafe { sys::cuCtxEnablePeerAccess(peer.context, 0) } {
            CUresult::CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED => Ok(true),
            CUresult::CUDA_ERROR_PEER_ACCESS_UNSUPPORTED | CUresult::CUDA_ERROR_TOO_MANY_PEERS => Ok(false),
            status => checked("enabling peer access", status.result()).map(|()| true),
        }
    }

    /// Undoes [`Self::enable_peer_access`], if that had any effect. No work that uses the access may be queued.
    pub fn disable_peer_access(&self, peer: &Self) -> Result<()> {
        if self.ordinal == peer.ordinal {
            return Ok(());
        }
        self.bind()?;
        // SAFETY: contexts are never destroyed.
        match unsafe { sys::cuCtxDisablePeerAccess(peer.context) } {
            CUresult::CUDA_ERROR_PEER_ACCESS_NOT_ENABLED => Ok(()),
            status => checked("disabling peer access", status.result()),
        }
    }
}
