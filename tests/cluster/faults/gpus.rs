//! A GPU job never runs on the CPU unasked, and a CPU job never needs a GPU.

use crate::common::{Run, Sandbox};
use std::process::Command;

/// A folder that holds the mock under the names of `libraries`.
fn with_mock(libraries: &[&str]) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("mock/cuda.c", include_str!("mock_cuda.c"));
    for library in libraries {
        sandbox.command("cc").args(["-shared", "-fPIC", "mock/cuda.c", "-o", &format!("mock/{library}")]).succeeds();
    }
    sandbox
}

/// Two ranks that find the mock first, after the shell assignments `settings`.
fn job(sandbox: &Sandbox, settings: &str, devices: &str) -> Command {
    let script = format!(r#"LD_LIBRARY_PATH="$PWD/mock:$LD_LIBRARY_PATH" {settings} exec "$@""#);
    sandbox.mpirun_through(2, &script, &format!("stirred.toml --devices {devices}"))
}

#[test]
fn asking_for_a_gpu_where_there_is_none_is_one_error() {
    let sandbox = with_mock(&["libcuda.so"]);
    job(&sandbox, "MOCK_GPUS=0", "gpu").fails(2, &["--devices gpu", "sees no NVIDIA GPU"]);
    job(&sandbox, "MOCK_GPUS=0", "0").fails(2, &["names GPU 0"]);
    assert!(!sandbox.path("out").exists());
}

#[test]
fn the_log_says_when_the_cpu_stands_in() {
    job(&with_mock(&["libcuda.so"]), "MOCK_GPUS=0", "auto").succeeds().logged(&["no GPU was found"]);
}

#[test]
fn a_cpu_job_never_loads_cuda() {
    let sandbox = with_mock(&["libcuda.so"]);
    let run = |devices| {
        let mut solver = sandbox.solver(&format!("stirred.toml --overwrite --devices {devices}"));
        let inherited = std::env::var("LD_LIBRARY_PATH").unwrap_or_default();
        solver.env("LD_LIBRARY_PATH", format!("{}:{inherited}", sandbox.path("mock").display())).succeeds();
        sandbox.path("cuda-was-loaded").exists()
    };
    assert_eq!([run("cpu,cpu"), run("auto")], [false, true]);
}

#[test]
fn a_gpu_that_cannot_be_used_is_an_error_that_says_why() {
    let sandbox = with_mock(&["libcuda.so", "libnvrtc.so"]);
    job(&sandbox, "MOCK_GPUS=1 MOCK_DRIVER=11040", "auto").fails(1, &["CUDA 11.4", "too old for NVRTC 13.0"]);
    job(&sandbox, "MOCK_GPUS=1 MOCK_STATUS=803", "auto").fails(1, &["cannot use its GPUs", "the mock driver refuses"]);
}

#[test]
fn a_gpu_without_a_fitting_compiler_is_an_error() {
    // A machine may have an NVRTC that no variable can hide. The mock driver is too old for any.
    let sandbox = with_mock(&["libcuda.so"]);
    let mut solver = sandbox.solver("stirred.toml");
    let inherited = std::env::var("LD_LIBRARY_PATH").unwrap_or_default();
    let others = std::env::split_paths(&inherited).filter(|folder| !folder.join("libnvrtc.so").exists());
    solver.env("LD_LIBRARY_PATH", std::env::join_paths([sandbox.path("mock")].into_iter().chain(others)).unwrap());
    solver.env("MOCK_GPUS", "1").fails(1, &["NVRTC", "--devices cpu"]);
}

#[test]
fn ranks_that_disagree_about_gpus_are_an_error() {
    let sandbox = with_mock(&["libcuda.so", "libnvrtc.so"]);
    job(&sandbox, "MOCK_GPUS=$rank MOCK_DRIVER=13000", "auto").fails(2, &["rank 1", "sees a GPU but rank 0"]);
}
