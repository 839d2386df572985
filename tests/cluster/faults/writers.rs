//! Ranks that write unlike the others. The watchdog lets a slow one finish, and ends a job in which one has hung.

use crate::common::{Outcome, Run, Sandbox, devices};

/// Runs a `case` on three ranks with a short timeout. Each write of one `rank` has 2 kB, and takes so many `seconds`.
fn with_slow_disk(case: &str, rank: usize, seconds: f64) -> Outcome {
    let sandbox = Sandbox::new();
    sandbox.write("slow_disk.c", include_str!("slow_disk.c"));
    sandbox.command("cc").args(["-shared", "-fPIC", "-o", "slow_disk.so", "slow_disk.c"]).succeeds();
    let script = format!(r#"[ "$rank" != {rank} ] || export LD_PRELOAD=$PWD/slow_disk.so; exec "$@""#);
    let arguments = format!("{case} --stall-timeout 1s --threads 1 --devices {}", devices(1));
    let mut job = sandbox.mpirun_through(3, &script, &arguments);
    job.env("WRITE_SECONDS", seconds.to_string()).env("SLABWISE_CHUNK_BYTES", "2048").finish()
}

/// A rank makes 32 writes for the one field of this checkpoint.
const GRID: &str = "heat --set grid.points=[256,96] --set output={checkpoints=true,snapshots=false} --walltime 1ms";

#[test]
fn ranks_wait_for_one_that_writes_a_grid_slowly() {
    for rank in [0, 2] {
        with_slow_disk(GRID, rank, 0.16).exited_with(75);
    }
}

/// A rank makes 23 writes for the checkpoint of these 864 atoms.
#[test]
fn ranks_wait_for_one_that_writes_atoms_slowly() {
    with_slow_disk("lj-melt --set constants.cells=6 --walltime 1ms", 1, 0.2).exited_with(75);
}

/// A rank makes about 20 writes for the frame, and as many for the data file.
#[test]
fn ranks_wait_for_one_that_writes_a_dump_and_a_data_file_slowly() {
    let outputs = "--set output={checkpoints=false,snapshots={steps=10}}";
    with_slow_disk(&format!("lj-melt --set constants.cells=6 --set time.steps=1 {outputs}"), 1, 0.15).exited_with(0);
}

#[test]
fn a_write_that_hangs_ends_the_job() {
    with_slow_disk(GRID, 2, 1000.0).exited_with(1).logged(&["no progress for 1s: rank 2 stalled"]);
}

#[test]
fn the_chunk_of_rank_0_holds_for_all_ranks() {
    let sandbox = Sandbox::new();
    let arguments = format!("stirred.toml --stall-timeout 20s --threads 1 --devices {}", devices(1));
    sandbox.solver(&format!("{arguments} --output alone")).succeeds();
    let script = r#"[ "$rank" = 2 ] || export SLABWISE_CHUNK_BYTES=$((200 + 312 * rank)); exec "$@""#;
    sandbox.mpirun_through(3, script, &format!("{arguments} --output split")).succeeds();
    assert!(sandbox.results("split") == sandbox.results("alone"));
}
