//! Tests that run on several ranks. The library's unit tests include this file too.

use std::process::Command;

/// Lets Open MPI 4 and 5 run as root and with more ranks than cores. Other MPIs need nothing.
pub const LAUNCHER_SETTINGS: [(&str, &str); 6] = [
    ("OMPI_ALLOW_RUN_AS_ROOT", "1"),
    ("OMPI_ALLOW_RUN_AS_ROOT_CONFIRM", "1"),
    ("OMPI_MCA_rmaps_base_oversubscribe", "1"),
    ("OMPI_MCA_hwloc_base_binding_policy", "none"),
    ("PRTE_MCA_rmaps_default_mapping_policy", ":oversubscribe"),
    ("PRTE_MCA_hwloc_default_binding_policy", "none"),
];

const IS_RANK: &str = "SLABWISE_TEST_IS_RANK";

/// Whether this process is one of the ranks of [`run_this_test`].
pub fn is_rank() -> bool {
    std::env::var_os(IS_RANK).is_some()
}

/// Makes `launcher`, an `mpirun` with its options, start the calling test again on each rank.
pub fn run_this_test(launcher: &mut Command) -> &mut Command {
    let test = std::thread::current().name().unwrap().to_owned();
    launcher.env(IS_RANK, "1").arg(std::env::current_exe().unwrap()).args([
        &test,
        "--exact",
        "--include-ignored",
        "--nocapture",
    ])
}
