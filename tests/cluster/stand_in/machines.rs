//! Machines that differ from the one at hand, or that are broken: the solver adapts, or says what is wrong.

use super::{StandIn, total};
use crate::common::Run;

const MHD: &str = "stirred.toml --set grid.points=[64,48,48] --set time.steps=2 --overwrite";
const ONE_GPU: (&str, &str) = ("STAND_IN_GPUS", "1");
const TWO_GPUS: (&str, &str) = ("STAND_IN_GPUS", "2");

#[test]
fn broken_peer_copies_go_through_the_host() {
    let stand_in = StandIn::new();
    stand_in.run(1, MHD, &[]).logged(&["by peer access, checked"]);
    stand_in.run(1, MHD, &[("STAND_IN_PEERS", "refused")]).logged(&["through the host, checked"]);
    for fault in ["dropped", "corrupted-by-engines", "corrupted-by-kernels"] {
        let outcome = stand_in.run(1, MHD, &[("STAND_IN_PEERS", fault)]);
        outcome.logged(&["peer copies failed their check", "through the host, checked"]);
    }
}

#[test]
fn broken_ipc_gives_way_to_shared_memory() {
    let stand_in = StandIn::new();
    stand_in.run(2, MHD, &[]).logged(&["by ipc, checked"]);
    for fault in ["refused", "dropped", "corrupted-by-engines", "corrupted-by-kernels"] {
        stand_in.run(2, MHD, &[("STAND_IN_IPC", fault)]).logged(&["cannot go by ipc", "by shared-memory, checked"]);
    }
    stand_in
        .run(4, MHD, &[("STAND_IN_IPC", "refused-on-gpu-0")])
        .logged(&["by ipc where it works, else by shared-memory within a node"]);
}

#[test]
fn walls_seams_spectra_and_output_run_on_ranks_of_several_devices() {
    let stand_in = StandIn::new();
    let survey = "waves.toml --set wave.receivers={points=[[9,20,15],[80,30,35]],interval=0.1}";
    for case in ["convection", "mri", "helical-dynamo", "walled.toml", "wave-pulse", survey] {
        stand_in.run(2, &format!("{case} --set time.steps=3"), &[("STAND_IN_GPUS", "4")]);
        stand_in.run(1, &format!("{case} --set time.steps=3 --devices 0,1,2 --no-overlap --overwrite"), &[]);
    }
    // A CPU block really computes. Only a linear equation stays finite beside GPUs that do not.
    stand_in.run(2, &format!("{survey} --set time.steps=3 --devices 0,cpu,1 --overwrite"), &[]);
}

#[test]
fn blocks_with_contexts_of_their_own_share_a_gpu() {
    let stand_in = StandIn::new();
    for case in [MHD, "lj-melt --set time.steps=2"] {
        let arguments = format!("{case} --devices 0,0,0 --trace trace.json");
        stand_in.run(1, &arguments, &[("SLABWISE_CONTEXT_PER_BLOCK", "1")]).logged(&["through the host, checked"]);
        assert_eq!(stand_in.counts()[0]["cuCtxCreate_v2"], 2);
    }
}

#[test]
fn doctor_names_the_toolkit_that_a_v100_needs() {
    let (stand_in, v100) = (StandIn::new(), ("STAND_IN_MODEL", "V100"));
    let phrases = ["V100", "NVRTC 13.0 cannot compile for compute capability 7.0", "CUDA 12"];
    stand_in.job(1, "doctor", &[ONE_GPU, v100]).fails(1, &phrases);
    let outcome = stand_in.run(1, "doctor", &[ONE_GPU, v100, ("STAND_IN_NVRTC", "12")]);
    assert!(outcome.stdout.contains("a test kernel runs on every GPU"), "{outcome}");
}

#[test]
fn doctor_fails_on_a_gpu_that_does_not_compute() {
    for (fault, cause) in [(("STAND_IN_KERNELS", "dropped"), "are wrong"), (("STAND_IN_BAD_SOURCE", "doctor"), "NVRTC")]
    {
        StandIn::new()
            .job(1, "doctor", &[ONE_GPU, fault])
            .fails(1, &["GPU 0 (Stand-in H100) fails a test kernel", cause]);
    }
}

#[test]
fn the_nvrtc_of_cuda_13_is_found_by_its_versioned_name() {
    let stand_in = StandIn::new();
    std::fs::rename(stand_in.sandbox.path("cuda/libnvrtc.so"), stand_in.sandbox.path("cuda/libnvrtc.so.13")).unwrap();
    let mut job = stand_in.job(1, MHD, &[ONE_GPU]);
    job.env("LD_LIBRARY_PATH", stand_in.search_path_without_nvrtc()).succeeds();
}

#[test]
fn each_model_times_the_variants_that_suit_it() {
    let stand_in = StandIn::new();
    let table = [
        ("H100", &["32x8-deep-bulk", "32x8-bulk", "16x16-deep-bulk", "16x8-bulk"][..]),
        ("A100", &["16x8", "32x6", "16x6"]),
        ("L40", &["16x6"]),
    ];
    for (model, expected) in table {
        let log = stand_in.run(1, MHD, &[ONE_GPU, ("STAND_IN_MODEL", model), ("SLABWISE_LOG", "debug")]).stderr;
        let timed = log.split("ns per point by marching-").skip(1).filter_map(|rest| rest.split(',').next());
        assert_eq!(timed.collect::<Vec<_>>(), expected);
    }
    stand_in.run(1, MHD, &[ONE_GPU, ("SLABWISE_KERNEL", "marching-32x6")]).logged(&["kernel: marching-32x6,"]);
}

#[test]
fn a_variant_that_does_not_compile_is_left_out() {
    let outcome = StandIn::new().run(1, MHD, &[ONE_GPU, ("STAND_IN_BAD_SOURCE", "struct MarchingPoint")]);
    outcome.logged(&["marching-32x8-bulk is left out", "kernel: simple"]);
}

#[test]
fn ranks_that_cannot_share_a_gpu_are_told_of_mps() {
    let (stand_in, exclusive) = (StandIn::new(), ("STAND_IN_EXCLUSIVE", "1"));
    stand_in.job(2, MHD, &[ONE_GPU, exclusive]).fails(1, &["opening GPU 0", "exclusive-process mode", "MPS"]);
    stand_in.run(2, MHD, &[TWO_GPUS, exclusive]);
}

#[test]
fn a_rank_that_knows_its_gpu_opens_it_before_mpi_starts() {
    let stand_in = StandIn::new();
    stand_in.run(2, MHD, &[ONE_GPU]);
    for counts in stand_in.counts() {
        assert_eq!([counts["contexts before MPI"], total(&counts, |name| name.starts_with("contexts"))], [1, 1]);
    }
}

#[test]
fn a_cuda_aware_mpi_gets_no_addresses_of_several_gpus_unasked() {
    let (stand_in, aware, by_mpi) = (StandIn::new(), ("STAND_IN_CUDA_AWARE", "1"), ("SLABWISE_NODE_HALO", "mpi"));
    stand_in.run(2, MHD, &[aware, by_mpi]).logged(&["a rank has several GPUs"]);
}

#[test]
fn contexts_outlive_mpi_in_a_scaling_study() {
    let stand_in = StandIn::new();
    let study = "scale stirred.toml --strong --ranks 2 --steps 2 --repeats 2 --halo cuda-aware --output study";
    let mut job = stand_in.job(1, study, &[TWO_GPUS, ("STAND_IN_CUDA_AWARE", "1"), ("SLABWISE_NODE_HALO", "mpi")]);
    job.envs(crate::common::LAUNCHER_SETTINGS).env("LD_PRELOAD", stand_in.sandbox.path("cuda/libcuda.so")).succeeds();
    assert_eq!(stand_in.violations(), "");
    let ranks: Vec<_> = stand_in.counts().into_iter().filter(|counts| counts.contains_key("MPI_Isend")).collect();
    assert_eq!(ranks.len(), 2);
    for counts in ranks {
        assert!(counts["GPU addresses in MPI"] > 0 && counts["MPI_Finalize"] == 1, "{counts:?}");
        assert_eq!(total(&counts, |name| name.starts_with("contexts")), 1, "{counts:?}");
    }
}

#[test]
fn a_solve_takes_one_sum_of_bricks_on_each_owner_of_the_mesh() {
    let stand_in = StandIn::new();
    let water = "water --set time.steps=2 --devices 0,1,2,3 --overwrite";
    for (owners, count) in [("1", 1), ("3", 3), ("2x2", 4)] {
        stand_in.run(1, water, &[("SLABWISE_MESH_OWNERS", owners)]);
        let counts = &stand_in.counts()[0];
        // Each of the four blocks spreads and gathers once in a solve.
        let solves = counts["a spread or a gather"] / 8;
        assert!(solves > 2 && counts["a sum of bricks"] == count * solves, "{owners}: {counts:?}");
    }
}

#[test]
fn particles_with_a_mesh_run_on_several_gpus_and_one_rank_compiles_for_all() {
    let (stand_in, water) = (StandIn::new(), "water --set time.steps=2 --overwrite");
    stand_in.run(1, water, &[]);
    assert!(stand_in.counts()[0]["a packing of ghosts"] > 0);
    stand_in.run(4, water, &[("SLABWISE_CACHE", "/dev/null/nowhere")]);
    let counts = stand_in.counts();
    let compiled = Vec::from_iter(counts.iter().map(|counts| total(counts, |name| name == "nvrtcCompileProgram")));
    assert!(compiled[0] > 20 && compiled[1..] == [0; 3], "{compiled:?}");
}
