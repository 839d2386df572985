//! Trouble on one rank ends the whole job soon, and a slow or idle rank changes nothing.

use crate::common::ranks::{is_rank, run_this_test};
use crate::common::{Outcome, Run, STIRRED, Sandbox, devices, signal, wait_for};
use slabwise::mpi::{
    self,
    collective::SystemOperation,
    topology::Color,
    traits::{AsRaw, Communicator as _, CommunicatorCollectives},
};
use slabwise::ndarray::Array3;
use slabwise::{Case, Communicator, Options, Simulation};
use std::time::{Duration, Instant};

/// Starts the calling test again under `mpirun`, where each rank runs `body` and exits.
fn on_ranks(ranks: usize, body: impl FnOnce(&Communicator)) -> Outcome {
    if is_rank() {
        body(&Communicator::world().unwrap());
        println!("this rank has come to the end");
        std::process::exit(0);
    }
    run_this_test(&mut Sandbox::new().launcher(ranks)).finish()
}

fn succeeds_on_ranks(ranks: usize, body: impl FnOnce(&Communicator)) {
    let outcome = on_ranks(ranks, body).exited_with(0);
    assert_eq!(outcome.stdout.matches("this rank has come to the end").count(), ranks, "{outcome}");
}

fn stirred(comm: &Communicator, blocks: usize, overlap: bool) -> Simulation {
    let mut options = Options::default();
    (options.devices, options.threads, options.overlap) = (devices(blocks), Some(1), overlap);
    Simulation::new(&Case::from_toml(STIRRED).unwrap(), comm, &options).unwrap()
}

fn assert_same_fields(found: &Simulation, expected: &Simulation) {
    for field in ["lnrho", "ux", "uy", "uz", "ax", "ay", "az", "ss"] {
        let [found, expected] =
            [found, expected].map(|run| run.read_field(field, .., .., ..).unwrap().mapv(f64::to_bits));
        assert!(found == expected, "{field} differs");
    }
}

#[test]
fn simulations_borrow_the_halves_of_an_mpi_that_their_host_has_started() {
    if !is_rank() {
        let outcome = run_this_test(&mut Sandbox::new().launcher(4)).succeeds();
        return assert_eq!(outcome.stdout.matches("the host has counted 4 ranks").count(), 4, "{outcome}");
    }
    let universe = mpi::initialize().unwrap();
    let world = universe.world();
    let half = world.split_by_color(Color::with_value(world.rank() % 2)).unwrap();
    // SAFETY: the handles are valid, and MPI outlives the simulation.
    let (comm, null) =
        unsafe { (Communicator::from_raw(half.as_raw()), Communicator::from_raw(mpi::ffi::RSMPI_COMM_NULL)) };
    let comm = comm.unwrap();
    assert!(null.is_err() && Communicator::world().is_err());
    assert_eq!((comm.rank(), comm.size()), (world.rank() as usize / 2, 2));

    // The halves take different numbers of steps, so they cannot be sharing collectives.
    let steps = 2 + world.rank() as u64 % 2;
    let (mut shared, mut alone) = (stirred(&comm, 1, true), stirred(&Communicator::single(), 1, true));
    shared.step(steps).unwrap();
    alone.step(steps).unwrap();
    assert_same_fields(&shared, &alone);
    drop((shared, comm));

    assert!(std::panic::catch_unwind(|| panic!("the host handles its own panics")).is_err());
    let mut count = 0;
    world.all_reduce_into(&1, &mut count, SystemOperation::sum());
    println!("the host has counted {count} ranks");
}

/// Ghosts are allocated as NaN, so one that is read before it has arrived shows.
#[test]
fn a_slow_rank_changes_no_bit() {
    succeeds_on_ranks(3, |comm| {
        let mut alone = stirred(&Communicator::single(), 1, true);
        alone.step(12).unwrap();
        for overlap in [true, false] {
            let mut shared = stirred(comm, 2, overlap);
            for turn in 0..6 {
                if comm.rank() == turn % 3 {
                    std::thread::sleep(Duration::from_millis(60));
                }
                shared.step(2).unwrap();
            }
            assert_same_fields(&shared, &alone);
        }
    });
}

#[test]
fn ranks_that_own_nothing_of_a_box_take_part() {
    succeeds_on_ranks(4, |comm| {
        let plane = Array3::from_shape_fn((1, 7, 11), |(_, j, i)| 1e-3 * (i + 11 * j) as f64);
        let [shared, alone] = [comm, &Communicator::single()].map(|comm| {
            let mut simulation = stirred(comm, 1, true);
            simulation.write_field("ux", .., .., 20..21, plane.view()).unwrap();
            assert_eq!(simulation.read_field("ux", 3..4, 2..3, 20..21).unwrap()[[0, 0, 0]], plane[[0, 2, 3]]);
            simulation.step(3).unwrap();
            simulation
        });
        assert_same_fields(&shared, &alone);
    });
}

fn a_panic_ends_the_job(trouble: fn()) -> Outcome {
    let outcome = on_ranks(3, |comm| {
        let mut simulation = stirred(comm, 1, true);
        if comm.rank() == 1 {
            trouble();
        }
        simulation.step(u64::MAX).unwrap();
    });
    outcome.logged(&["rank 1 panicked"])
}

#[test]
fn a_panic_on_one_rank_ends_the_job() {
    a_panic_ends_the_job(|| panic!("on purpose")).exited_with(1);
}

#[test]
fn a_panic_on_another_thread_ends_the_job() {
    let outcome = a_panic_ends_the_job(|| drop(std::thread::spawn(|| panic!("on purpose")).join()));
    // That thread may not call MPI, so the launcher kills the other ranks. MPICH's reports the signal that it used.
    assert!(matches!(outcome.code, Some(1 | libc::SIGKILL)), "{outcome}");
}

#[test]
fn an_error_on_one_rank_is_printed_once_and_gives_all_the_same_code() {
    let sandbox = Sandbox::new();
    // As on a node that does not mount the output folder.
    let script = r#"home=$PWD; if [ "$rank" = 2 ]; then mkdir apart; cd apart; fi; "$@"; echo $? > "$home/code-$rank""#;
    let outcome = sandbox.mpirun_through(3, script, "stirred.toml --devices cpu").finish();
    outcome.logged(&["error: ", "rank 2: cannot reach out/stirred"]);
    assert_eq!([0, 1, 2].map(|rank| sandbox.read(&format!("code-{rank}"))), ["1\n"; 3]);
    assert_eq!(sandbox.json("out/stirred/summary.json")["status"], "failed");
    assert!(sandbox.files("out/stirred/snapshots").is_empty());
}

/// Sends `number` to one rank of an endless job, and gives how it ended and how long that took.
fn after_signal(rank: usize, number: i32, stall_timeout: &str) -> (Outcome, Duration) {
    let sandbox = Sandbox::new();
    let endless = "--set time.steps=1000000000 --set output.snapshots=false";
    let arguments = format!("stirred.toml {endless} --devices {} --stall-timeout {stall_timeout}", devices(1));
    let mut job = sandbox.mpirun_through(3, r#"echo $$ > "process-$rank"; exec "$@""#, &arguments).start();
    let rows = || std::fs::read_to_string(sandbox.path("out/stirred/series.csv")).unwrap_or_default().lines().count();
    wait_for("the first steps", || (rows() > 3 || job.has_ended()).then_some(()));
    assert!(!job.has_ended(), "{}", job.finish());
    let start = Instant::now();
    signal(sandbox.read(&format!("process-{rank}")).trim().parse().unwrap(), number);
    (job.finish(), start.elapsed())
}

#[test]
fn a_killed_rank_ends_the_job_within_seconds() {
    let (outcome, took) = after_signal(1, libc::SIGKILL, "10m");
    assert!(outcome.code != Some(0) && took < Duration::from_secs(10), "{took:?}: {outcome}");
}

#[test]
fn the_watchdog_names_a_stalled_rank() {
    for rank in [2, 0] {
        let (outcome, took) = after_signal(rank, libc::SIGSTOP, "3s");
        assert!(took < Duration::from_secs(30), "{took:?}: {outcome}");
        outcome.exited_with(1).logged(&[&format!("no progress for 3s: rank {rank} stalled")]);
    }
}
