//! Other programs can read the files, and cannot disturb a run by doing so.

use crate::common::{Run, Sandbox, devices, files_under, wait_for};
use std::collections::BTreeMap;
use std::fs::{self, File};

/// The fields tell the axes apart. `read_back.py` holds the same formulas.
const CASE: &str = r#"
physics = "mhd"

[initial]
lnrho = "0.01 * x"
ux = "0.01 * (x + 2 * y + 4 * z)"

[time]
dt = 0.125
steps = 2

[output]
snapshots = { steps = 1 }
streams.coarse = { steps = 1, fields = ["ux"], stride = 2 }
"#;

#[test]
#[ignore = "needs python3 with h5py, xarray, h5netcdf and vtk"]
fn h5py_xarray_and_vtk_read_a_moved_folder() {
    let sandbox = Sandbox::new();
    sandbox.write("axes.toml", CASE);
    sandbox.write("read_back.py", include_str!("read_back.py"));
    let mut python = sandbox.command("python3");
    python.arg("read_back.py");
    for (dimensions, precision) in (1..=3).flat_map(|dimensions| [(dimensions, "f64"), (dimensions, "f32")]) {
        let grid = [("points", ["13", "7", "11"]), ("spacing", ["0.5", "0.75", "1.25"]), ("origin", ["-1", "2", "3"])];
        let grid = grid.map(|(key, values)| format!("--set grid.{key}=[{}]", values[..dimensions].join(","))).join(" ");
        let planes = ["x=1.1", "y=5", "z=8"].into_iter().take(if dimensions > 1 { dimensions } else { 0 });
        let planes: String = planes
            .map(|plane| format!(" --set output.streams.{}={{steps=1,plane={{{plane}}}}}", &plane[..1]))
            .collect();
        let case =
            format!("axes.toml {grid}{planes} --set precision={precision} --devices {} --output out", devices(1));
        sandbox.mpirun(2, &case).succeeds();
        let moved = format!("moved {dimensions} {precision}");
        fs::rename(sandbox.path("out"), sandbox.path(&moved)).unwrap();
        python.arg(moved);
    }
    assert_eq!(python.succeeds().stdout.matches("read by all three").count(), 6);
}

#[test]
fn a_reader_that_locks_every_file_sees_only_whole_ones_and_disturbs_nothing() {
    let sandbox = Sandbox::new();
    let case = "stirred.toml --set grid.points=[32,32,32] --set time.steps=40 --set output.snapshots={steps=1}";
    let mut job = sandbox.mpirun(2, &format!("{case} --devices {} --output out", devices(1))).start();
    let (mut first_seen, mut held) = (BTreeMap::new(), Vec::new());
    wait_for("the run to end", || {
        for path in files_under(&sandbox.path("out")) {
            let is_hidden = path.file_name().unwrap().as_encoded_bytes().starts_with(b".");
            if !is_hidden && !first_seen.contains_key(&path) {
                first_seen.insert(path.clone(), fs::read(&path).unwrap());
                held.push(File::open(&path).inspect(|file| file.lock().unwrap()).unwrap());
            }
        }
        if let Ok(index) = fs::read_to_string(sandbox.path("out/run.xdmf")) {
            let newest = index.rsplit("Format=\"HDF\">").next().unwrap().split(':').next().unwrap();
            assert!(index.ends_with("</Xdmf>\n") && sandbox.path("out").join(newest).exists(), "{index}");
        }
        job.has_ended().then_some(())
    });
    job.finish().exited_with(0);
    first_seen.retain(|path, _| path.extension().unwrap() == "h5");
    assert!(first_seen.len() > 20);
    assert!(first_seen.iter().all(|(path, bytes)| fs::read(path).unwrap() == *bytes));
}
