//! What the build learns from its surroundings: the commit of a packaged crate, and a library that Crays need.

use std::path::{Path, PathBuf};

const PACKAGE_ORIGIN: &str = ".cargo_vcs_info.json";
const LIBRARY: &str = "libmpi_gtl_cuda.so";

fn main() {
    name_commit();
    link_transport_layer();
}

/// Sets `SLABWISE_COMMIT` for sources that are no checkout. In one, `main.rs` asks Git, since every commit would
/// otherwise run this script again, and so rebuild the library and all the tests.
fn name_commit() {
    if let Ok(origin) = std::fs::read_to_string(PACKAGE_ORIGIN) {
        let commit = origin.split('"').skip_while(|&word| word != "sha1").nth(2).and_then(|hash| hash.get(..12));
        let mark = if origin.contains(r#""dirty": true"#) { "-modified" } else { "" };
        println!("cargo::rerun-if-changed={PACKAGE_ORIGIN}");
        println!("cargo::rustc-env=SLABWISE_COMMIT={}{mark}", commit.unwrap_or("unknown"));
    } else if !Path::new(".git").exists() {
        // Git would answer for any repository around this folder.
        println!("cargo::rustc-env=SLABWISE_COMMIT=unknown");
    }
}

fn variable(name: &str) -> Option<String> {
    println!("cargo::rerun-if-env-changed={name}");
    std::env::var(name).ok()
}

/// On a Cray, links the GPU Transport Layer (GTL), which the compiler wrappers add but `mpich.pc` leaves out.
/// Without it, MPI aborts as it starts under `MPICH_GPU_SUPPORT_ENABLED=1`.
fn link_transport_layer() {
    // Crays without NVIDIA GPUs have the library too, but cannot load it. So, like the wrappers, ask the modules.
    let accelerator = variable("CRAY_ACCEL_TARGET").unwrap_or_default();
    let is_wanted = accelerator.starts_with("nvidia") || variable("MPICH_GPU_SUPPORT_ENABLED").as_deref() == Some("1");
    let folders = [
        variable(&format!("PE_MPICH_GTL_DIR_{accelerator}")).map(|flag| flag.trim().trim_start_matches("-L").into()),
        variable("CRAY_MPICH_ROOTDIR").map(|root| PathBuf::from(root).join("gtl/lib")),
    ];
    let Some(folder) = folders.into_iter().flatten().find(|folder| folder.join(LIBRARY).exists()) else { return };
    if is_wanted {
        // The program calls nothing in it, so the linker would drop it.
        let folder = folder.display();
        println!(
            "cargo::rustc-link-arg=-Wl,-rpath,{folder},--push-state,--no-as-needed,{folder}/{LIBRARY},--pop-state"
        );
    } else if accelerator.is_empty() {
        println!("cargo::warning=MPI will take no GPU addresses; for that, build with a craype-accel-nvidia module");
    }
}
