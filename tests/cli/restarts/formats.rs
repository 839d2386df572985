//! Files of every format that was ever released still open.

use super::{checkpoint, field};
use crate::common::{Run, Sandbox};
use std::fs;

const CHECKPOINT: &[u8] = include_bytes!("format-1/step-000000003.ckpt");

fn with_format_1(stored: &[u8]) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("case.toml", include_str!("format-1/case.toml"));
    fs::create_dir_all(sandbox.path("out/checkpoints")).unwrap();
    fs::write(sandbox.path("out").join(checkpoint(3)), stored).unwrap();
    fs::write(sandbox.path("stored.h5"), include_bytes!("format-1/step-000000003.h5")).unwrap();
    sandbox
}

/// The files may come from other arithmetic than this machine's.
#[track_caller]
fn assert_close(sandbox: &Sandbox, (folder, step): (&str, u64), fresh_step: u64) {
    for name in ["lnrho", "ux", "uy", "uz"] {
        let (found, fresh) = (field(sandbox, folder, step, name), field(sandbox, "fresh", fresh_step, name));
        assert!(found.len() == 60 && found.iter().zip(fresh).all(|(a, b)| (a - b).abs() < 1e-13), "{name}");
    }
}

#[test]
fn format_1_resumes_and_starts_a_run() {
    let sandbox = with_format_1(CHECKPOINT);
    sandbox.solver("--set time.steps=6 --set output.snapshots.steps=3 --output fresh").succeeds();
    sandbox.solver("--set time.steps=6 --output out --resume").succeeds().logged(&["resuming at step 3"]);
    assert_close(&sandbox, ("out", 6), 6);
    sandbox.solver("--set initial={from='stored.h5'} --set time.steps=0 --output started").succeeds();
    assert_close(&sandbox, ("started", 0), 3);
}

#[test]
fn a_later_format_is_refused_and_not_taken_for_damage() {
    let mut later = CHECKPOINT.to_vec();
    later[8] = 2;
    let checksum = crc32fast::hash(&later[..4092]);
    later[4092..4096].copy_from_slice(&checksum.to_le_bytes());
    with_format_1(&later).solver("--output out --resume").fails(2, &["it has format 2, but this version reads only 1"]);
}
