//! Whether the MPI library says that it takes GPU addresses.

use crate::error::{Error, Result};
use std::ffi::c_int;

/// Cray MPICH, MVAPICH and Intel MPI are told by a variable to take GPU addresses.
const SWITCHES: [&str; 3] = ["MPICH_GPU_SUPPORT_ENABLED", "MV2_USE_CUDA", "I_MPI_OFFLOAD"];

/// An MPI that does not would crash in the first halo. Call this after MPI has started.
pub fn require() -> Result<()> {
    let switched_on = SWITCHES.iter().any(|name| std::env::var(name).is_ok_and(|value| value != "0"));
    if switched_on || query() {
        return Ok(());
    }
    Err(Error::input(format!(
        "--halo cuda-aware: this MPI does not report CUDA support through MPIX_Query_cuda_support, \
         and none of {} is set; use `--halo staged`",
        SWITCHES.join(", ")
    )))
}

fn query() -> bool {
    // SAFETY: where the symbol exists, it is `int MPIX_Query_cuda_support(void)`.
    unsafe {
        let symbol = libc::dlsym(libc::RTLD_DEFAULT, c"MPIX_Query_cuda_support".as_ptr());
        !symbol.is_null() && std::mem::transmute::<*mut libc::c_void, extern "C" fn() -> c_int>(symbol)() != 0
    }
}
