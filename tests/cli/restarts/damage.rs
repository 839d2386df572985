//! Damaged files and a full disk cost no earlier checkpoint.

use super::{assert_same_results, checkpoint, field, on, sandbox};
use crate::common::{Run, devices};
use std::fs;

#[test]
fn a_damaged_checkpoint_is_named_and_skipped_and_kept() {
    let sandbox = sandbox();
    for folder in ["unbroken", "out"] {
        on(&sandbox, (1, 1), &format!("busy.toml --output {folder}")).succeeds();
    }
    let path = sandbox.path("out").join(checkpoint(40));
    let whole = fs::read(&path).unwrap();
    let flipped = |place: usize| {
        let mut bytes = whole.clone();
        bytes[place] ^= 0x10;
        bytes
    };
    let damages = [
        (flipped(whole.len() - 4000), "the checksum of ss is wrong"),
        (whole[..whole.len() / 2].to_vec(), "bytes in place of"),
        (whole[..100].to_vec(), "cut short"),
        (Vec::new(), "cut short"),
        (flipped(2), "does not start as a checkpoint does"),
        (flipped(8), "the checksum of its header is wrong"),
        (flipped(15), "cut short"),
        (flipped(60), "the checksum of its header is wrong"),
        (flipped(4096), "the checksum of lnrho is wrong"),
        (flipped(whole.len() - 1), "the checksum of ss is wrong"),
        (fs::read(sandbox.path("out").join(checkpoint(20))).unwrap(), "it holds step 20"),
    ];
    for (number, (damaged, phrase)) in (1..).zip(damages) {
        fs::write(&path, &damaged).unwrap();
        let mut job = on(&sandbox, (if number == 1 { 3 } else { 1 }, 1), "busy.toml --output out --resume");
        let outcome = job.env("SLABWISE_CHUNK_BYTES", "1000").succeeds();
        outcome.logged(&[&format!("skipping out/{}", checkpoint(40)), phrase, "resuming at step 30"]);
        assert_same_results(&sandbox, "out", "unbroken");
        assert!(fs::read(&path).unwrap() == whole);
        assert!(sandbox.files(&format!("out/previous-{number}"))[&checkpoint(40)] == damaged);
        assert_eq!(sandbox.json("out/summary.json")["resumed"]["skipped"].as_array().unwrap().len(), 1);
    }
}

#[test]
fn with_only_damaged_checkpoints_nothing_is_touched() {
    let sandbox = sandbox();
    on(&sandbox, (1, 1), "busy.toml --output out").succeeds();
    [20, 30, 40].into_iter().for_each(|step| sandbox.write(&format!("out/{}", checkpoint(step)), "SLABWISE"));
    let before = sandbox.files("out");
    on(&sandbox, (2, 1), "busy.toml --output out --resume").fails(2, &["no checkpoint is valid", &checkpoint(20)]);
    assert!(sandbox.files("out") == before);
}

#[test]
fn a_full_disk_on_any_rank_keeps_the_only_checkpoint() {
    let sandbox = sandbox();
    sandbox.write("full_disk.c", include_str!("full_disk.c"));
    sandbox.command("cc").args(["-shared", "-fPIC", "-o", "full_disk.so", "full_disk.c"]).succeeds();
    let case = "stirred.toml --set output.checkpoints={steps=10,keep=1} --set output.snapshots={}";
    on(&sandbox, (1, 1), &format!("{case} --set time.steps=40 --output unbroken")).succeeds();
    on(&sandbox, (1, 1), &format!("{case} --output out")).succeeds();
    let before = sandbox.files("out/checkpoints");
    let longer = format!("{case} --set time.steps=40 --output out --resume");
    for (rank, disk) in [(0, "ROOM=30000"), (1, "ROOM=30000"), (1, "ROOM=30000 LATE=1")] {
        let script = format!(r#"[ "$rank" = {rank} ] && export LD_PRELOAD="$PWD/full_disk.so" {disk}; exec "$@""#);
        let mut job = sandbox.mpirun_through(2, &script, &format!("{longer} --devices {}", devices(1)));
        job.env("SLABWISE_CHUNK_BYTES", "4096").fails(1, &[&checkpoint(20), "No space left on device"]);
        assert!(sandbox.files("out/checkpoints") == before, "{disk}");
        assert_eq!(sandbox.json("out/summary.json")["status"], "failed");
    }
    on(&sandbox, (1, 1), &longer).succeeds();
    assert_eq!(sandbox.read("out/series.csv"), sandbox.read("unbroken/series.csv"));
    assert_eq!(field(&sandbox, "out", 40, "az"), field(&sandbox, "unbroken", 40, "az"));
}
