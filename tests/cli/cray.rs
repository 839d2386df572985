//! `build.rs` links Cray's GTL library, of which a mock says when it is loaded.

use crate::common::{Run, Sandbox};

const MOCK: &str = "#include <stdio.h>\n__attribute__((constructor)) static void load(void) { puts(\"GTL\"); }\n";

#[test]
fn a_program_loads_gtl_where_the_modules_ask_for_nvidia_gpus() {
    let sandbox = Sandbox::new();
    sandbox.write("Cargo.toml", "package = { name = 'probe', edition = '2024' }\n[workspace]");
    sandbox.write("build.rs", include_str!("../../build.rs"));
    sandbox.write("src/main.rs", "fn main() {}");
    sandbox.write("cray/gtl/lib/mock.c", MOCK);
    let library = ["-o", "cray/gtl/lib/libmpi_gtl_cuda.so", "-Wl,-soname,libmpi_gtl_cuda.so"];
    sandbox.command("cc").args(["-shared", "-fPIC", "cray/gtl/lib/mock.c"]).args(library).succeeds();

    let root = sandbox.path("cray").display().to_string();
    let flag = format!("-L{root}/gtl/lib");
    let table = [
        ("nvidia80", ("PE_MPICH_GTL_DIR_nvidia80", flag.as_str()), "GTL\n"),
        ("host", ("CRAY_MPICH_ROOTDIR", &root), ""),
        ("nvidia90", ("CRAY_MPICH_ROOTDIR", &root), "GTL\n"),
        ("nvidia90", ("CRAY_MPICH_ROOTDIR", "/absent"), ""),
    ];
    for (accelerator, (variable, value), expected) in table {
        let mut cargo = sandbox.command(env!("CARGO"));
        cargo.args(["build", "--offline", "--target-dir", "target"]).env_remove("MPICH_GPU_SUPPORT_ENABLED");
        cargo.env("CRAY_ACCEL_TARGET", accelerator).env(variable, value).succeeds();
        assert_eq!(sandbox.command(sandbox.path("target/debug/probe")).succeeds().stdout, expected, "{accelerator}");
    }
}
