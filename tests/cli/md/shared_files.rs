//! Dumps and data files that ranks and threads write together, and in the background.

use super::{ALONE, LIQUID, prepared, solver};
use crate::common::{Results, Run, Sandbox, devices};
use std::process::Command;

/// With chunks this short, a few hundred atoms are read, formatted and written as millions are.
pub const SHORT_CHUNKS: [(&str, &str); 1] = [("SLABWISE_CHUNK_BYTES", "4096")];

/// Atoms without forces take the same path on any layout, to the last bit. Each dump fetches other vectors.
const FREE_FLIGHT: &str = "pair_coeff 1 1 0.0 1.0
group some id 40:200
fix move all nve
compute energy all ke/atom
dump scaled all atom 7 scaled.dump
dump unwrapped some custom 5 unwrapped.dump id xu yu zu
dump speeds all custom 9 speeds.dump id vx c_energy
dump_modify speeds format float %.17g append yes
dump movie all dcd 4 movie.dcd
dump single all xyz 20 frame-*.xyz
fix notes all print 9 'step $(step)' append speeds.dump screen no
run 40
write_data first.data
clear
pair_style lj/cut 2.5
read_data first.data
write_data second.data
write_dump all custom last.dump id x ix vz
";

fn files_of_atoms(sandbox: &Sandbox, folder: &str) -> Results {
    let mut files = sandbox.files(folder);
    files.retain(|name, _| [".dump", ".dcd", ".xyz", ".data"].iter().any(|end| name.ends_with(end)));
    files
}

/// Runs `in.test` on two ranks, of which the second first carries out the shell's `commands`.
fn with_other_second_rank(sandbox: &Sandbox, commands: &str, arguments: &str) -> Command {
    let script = format!(r#"if [ "$rank" = 1 ]; then {commands}; fi; exec "$@""#);
    let arguments = format!("in.test --overwrite --threads 1 --devices {} {arguments}", devices(1));
    let mut job = sandbox.mpirun_through(2, &script, &arguments);
    job.envs(SHORT_CHUNKS);
    job
}

#[test]
fn files_have_the_same_bytes_however_they_are_written() {
    let (plain, script) = (Sandbox::new(), format!("{LIQUID}{FREE_FLIGHT}"));
    prepared(&plain, ALONE, &script, "").succeeds();
    let expected = files_of_atoms(&plain, "");
    assert_eq!(expected.len(), 10);
    for ranks in [1, 3] {
        let sandbox = Sandbox::new();
        prepared(&sandbox, (ranks, 1), &script, "").envs(SHORT_CHUNKS).succeeds();
        assert!(files_of_atoms(&sandbox, "") == expected, "on {ranks} ranks");
        // The record proves that the run has written all of each file, so none is kept when it is replaced.
        prepared(&sandbox, (ranks, 1), &script, "").succeeds();
        assert!(!sandbox.path("out/test/previous-1").exists());
    }
}

#[test]
fn threads_write_what_one_thread_does() {
    let script = format!("{LIQUID}{}", FREE_FLIGHT.replace("run 40", "run 10"));
    let [alone, together] = [1, 3].map(|threads| {
        let sandbox = Sandbox::new();
        sandbox.write("in.test", &script);
        sandbox.solver(&format!("in.test -var n 14 --devices {} --threads {threads}", devices(1))).succeeds();
        files_of_atoms(&sandbox, "")
    });
    assert!(alone.len() == 8 && alone == together);
}

/// The second rank finds other files under the same names, as it may on the disk of another node.
#[test]
fn files_that_only_rank_0_reaches_are_complete() {
    let (plain, sandbox) = (Sandbox::new(), Sandbox::new());
    let script = format!("{LIQUID}{}", FREE_FLIGHT.split_once("clear").unwrap().0);
    prepared(&plain, ALONE, &script, "").succeeds();
    sandbox.write("in.test", &script);
    let commands = "mkdir elsewhere; cp in.test elsewhere; cd elsewhere; : > scaled.dump";
    with_other_second_rank(&sandbox, commands, "--set output.checkpoints=false").succeeds();
    let mut found = files_of_atoms(&sandbox, "");
    assert_eq!(found.remove("elsewhere/scaled.dump"), Some(Vec::new()));
    assert!(found == files_of_atoms(&plain, ""));
}

#[test]
fn a_full_disk_leaves_whole_frames_and_the_earlier_data_file() {
    let sandbox = Sandbox::new();
    sandbox.write("full_disk.c", include_str!("../restarts/full_disk.c"));
    sandbox.command("cc").args(["-shared", "-fPIC", "-o", "full_disk.so", "full_disk.c"]).succeeds();
    let fails = |commands: &str, disk: &str, name: &str| {
        sandbox.write("in.test", &format!("{LIQUID}fix move all nve\n{commands}"));
        let preload = format!("export LD_PRELOAD=$PWD/full_disk.so {disk}");
        let mut job = with_other_second_rank(&sandbox, &preload, "--set output.checkpoints=false");
        job.fails(1, &[&format!("cannot write {name}"), "No space left on device"]);
    };
    // The second rank has about 4 kB of each frame.
    fails("dump film all atom 5 film.dump\nrun 1000", "ROOM=14000", "film.dump");
    let film = sandbox.read("film.dump");
    assert!(film.lines().count() == 3 * (9 + 256) && film.ends_with('\n') && !film.contains('\0'));
    sandbox.write("state.data", "earlier");
    for disk in ["ROOM=1000", "ROOM=1000 LATE=1"] {
        fails("write_data state.data", disk, "state.data");
        assert!(sandbox.read("state.data") == "earlier" && !sandbox.path(".state.data.partial").exists());
    }
}

#[test]
fn a_frame_that_a_kill_has_torn_is_the_runs_to_take_back() {
    let script = format!("{LIQUID}fix move all nve\nthermo 1\ndump film all atom 1 film.dump\nrun 40");
    let job = |sandbox: &Sandbox| {
        sandbox.write("in.test", &script);
        solver(sandbox, ALONE, "in.test --resume --set output.checkpoints={steps=5}")
    };
    let unbroken = Sandbox::new();
    job(&unbroken).succeeds();
    for call in 150..158 {
        let sandbox = Sandbox::new();
        assert_eq!(sandbox.kill_at_call(job(&sandbox).envs(SHORT_CHUNKS), call).finish().code, None);
        job(&sandbox).succeeds().logged(&["resuming at step"]);
        assert!(sandbox.read("film.dump") == unbroken.read("film.dump"));
        assert!(!sandbox.path("out/test/previous-1").exists(), "at call {call}");
    }
}

#[test]
fn a_dump_goes_on_after_what_other_commands_add_to_its_file() {
    let commands =
        "fix move all nve\ndump film all atom 5 film.dump\nfix notes all print 4 note append ./film.dump screen no
        run 12\nwrite_dump all atom film.dump modify append yes\nprint MARK append film.dump\nrun 8";
    let sandbox = Sandbox::new();
    prepared(&sandbox, ALONE, &format!("{LIQUID}{commands}"), "").envs(SHORT_CHUNKS).succeeds();
    let text = sandbox.read("film.dump");
    let steps = Vec::from_iter(text.split("ITEM: TIMESTEP\n").skip(1).filter_map(|frame| frame.lines().next()));
    assert_eq!(steps, ["0", "5", "10", "12", "15", "20"]);
    assert!(text.contains("\nMARK\n") && text.matches("\nnote\n").count() >= 5 && !text.contains('\0'));
}
