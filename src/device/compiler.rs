//! CUDA C++ to machine code, by NVRTC. This needs no GPU.

use super::cache;
use crate::error::{Context, Error, Result};
use cudarc::nvrtc::{result, sys};
use std::ffi::CString;

/// NVRTC's major and minor version.
pub fn version() -> Result<(i32, i32)> {
    static PRESENT: std::sync::OnceLock<bool> = std::sync::OnceLock::new();
    // SAFETY: this only tries to load the library.
    if !PRESENT.get_or_init(|| unsafe { sys::is_culib_present() }) {
        return Err(Error::system(
            "NVRTC, the CUDA toolkit's compiler library, was not found: \
             put the folder that holds libnvrtc.so on LD_LIBRARY_PATH, often by `module load cuda`",
        ));
    }
    let (mut major, mut minor) = (0, 0);
    // SAFETY: the call writes two integers.
    unsafe { sys::nvrtcVersion(&mut major, &mut minor) }.result().or_system("NVRTC")?;
    Ok((major, minor))
}

/// The cubin of `source` for an architecture such as 90, from the cache if it is there.
pub fn compile_cached(source: &str, architecture: u32) -> Result<Vec<u8>> {
    let key = format!("cubin {:?} {:?}\n{source}", version()?, options(architecture));
    cache::get_or_make(&key, || {
        tracing::debug!("compiling a kernel for sm_{architecture}");
        compile(source, architecture)
    })
}

/// NVRTC's options. Contraction into fused multiply-adds is off, so a kernel fuses exactly the operations that the CPU
/// fuses. Without `-default-device`, NVRTC 13.0 takes a generic lambda for host code.
fn options(architecture: u32) -> [String; 4] {
    let target = format!("--gpu-architecture=sm_{architecture}");
    [&target, "--fmad=false", "--std=c++17", "-default-device"].map(String::from)
}

/// Compiles to machine code. PTX would not do, since a driver refuses the PTX of a newer compiler.
pub fn compile(source: &str, architecture: u32) -> Result<Vec<u8>> {
    version()?;
    let text = CString::new(source).or_system("kernel source")?;
    let program = result::create_program(&text, None).or_system("NVRTC")?;
    // SAFETY: `program` and `text` live until the last call, and `cubin` has the size NVRTC asked for.
    unsafe {
        let mut cubin = Vec::<u8>::new();
        let mut size = 0;
        let status = result::compile_program(program, &options(architecture))
            .and_then(|()| sys::nvrtcGetCUBINSize(program, &mut size).result())
            .and_then(|()| {
                cubin.resize(size, 0);
                sys::nvrtcGetCUBIN(program, cubin.as_mut_ptr().cast()).result()
            });
        let log = result::get_program_log(program).unwrap_or_default();
        result::destroy_program(program).or_system("NVRTC")?;
        status.map(|()| cubin).map_err(|status| {
            let log = String::from_utf8_lossy(bytemuck::cast_slice(&log));
            let log = log.trim_end_matches(['\0', '\n']);
            Error::system(format!("NVRTC cannot compile a kernel for sm_{architecture} ({status}):\n{log}"))
        })
    }
}
