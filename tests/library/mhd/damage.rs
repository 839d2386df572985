//! The checksums of snapshots and streams.

use crate::common::{Run, Sandbox, devices};
use std::os::unix::fs::FileExt;

const LAST: &str = "step-000000010.h5";

#[test]
fn a_frame_has_the_same_checksums_however_it_was_written() {
    let sandbox = Sandbox::new();
    let job = "stirred.toml --set output.streams.single={precision='f32'} --set output.checkpoints=false --threads 1";
    sandbox.solver(&format!("{job} --output whole --devices {}", devices(1))).succeeds();
    let mut in_parts = sandbox.mpirun(3, &format!("{job} --output parts --devices {}", devices(1)));
    in_parts.env("SLABWISE_CHUNK_BYTES", "1000").succeeds();
    for folder in ["snapshots", "streams"] {
        assert!(sandbox.files(&format!("whole/{folder}")) == sandbox.files(&format!("parts/{folder}")), "{folder}");
    }
    let dataset = |name: &str| hdf5_metno::File::open(sandbox.path(name)).unwrap().dataset("ux").unwrap();
    let (double, single) =
        (dataset(&format!("parts/snapshots/{LAST}")), dataset(&format!("parts/streams/single/{LAST}")));
    let stored = |dataset: &hdf5_metno::Dataset| dataset.attr("crc32").unwrap().read_scalar::<u32>().unwrap();
    assert_eq!(stored(&double), crc32fast::hash(bytemuck::cast_slice(&double.read_raw::<f64>().unwrap())));
    assert_eq!(stored(&single), crc32fast::hash(bytemuck::cast_slice(&single.read_raw::<f32>().unwrap())));
}

#[test]
fn a_zeroed_block_is_noticed_wherever_a_snapshot_is_read() {
    let sandbox = Sandbox::new();
    let job = |arguments: &str| format!("stirred.toml {arguments} --threads 1 --devices {}", devices(1));
    sandbox.solver(&job("--set precision=f32 --output first")).succeeds();
    let path = format!("first/snapshots/{LAST}");
    let starts = [format!("initial={{from='{path}'}}"), format!("initial.ux={{file='{path}'}}")];
    let starts = starts.map(|start| job(&format!("--set {start} --set time.steps=0 --output next --overwrite")));
    starts.iter().for_each(|start| drop(sandbox.solver(start).succeeds()));

    let offset = hdf5_metno::File::open(sandbox.path(&path)).unwrap().dataset("ux").unwrap().offset().unwrap();
    std::fs::File::options()
        .write(true)
        .open(sandbox.path(&path))
        .unwrap()
        .write_all_at(&[0; 512], offset + 4096)
        .unwrap();
    sandbox.solver(&starts[0]).fails(2, &["initial.from", "`ux` does not match its checksum"]);
    sandbox.mpirun(2, &starts[1]).fails(2, &["initial.ux", "`ux` does not match its checksum"]);
}
