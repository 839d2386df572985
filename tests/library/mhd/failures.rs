//! A failed run says where it went wrong, and leaves its state in a file that no run starts from.

use crate::common::{Run, Sandbox, devices};
use hdf5_metno::types::VarLenUnicode;

#[test]
fn a_shock_tube_without_diffusion_names_the_place_and_leaves_its_state() {
    let sandbox = Sandbox::new();
    sandbox.write("tube.toml", include_str!("samples/failed-run-no-fields.toml"));
    let job = |blocks| format!("tube.toml --set output.snapshots=false --threads 1 --devices {}", devices(blocks));
    sandbox.solver(&format!("{} --output one", job(1))).fails(3, &[" at index [", "], position ["]);
    let summary = sandbox.json("one/summary.json");
    let (error, step) = (summary["error"].as_str().unwrap(), summary["steps"].as_u64().unwrap());
    let name = format!("failed-step-{step:09}.h5");

    let file = hdf5_metno::File::open(sandbox.path(&format!("one/{name}"))).unwrap();
    assert_eq!(file.attr("failure").unwrap().read_scalar::<VarLenUnicode>().unwrap().as_str(), error);
    let lnrho = file.dataset("lnrho").unwrap().read_raw::<f64>().unwrap();
    // The waves have not reached the ends.
    assert!(lnrho[0].abs() < 1e-9 && (lnrho[512] - 0.125f64.ln()).abs() < 1e-9);

    sandbox.mpirun(2, &format!("{} --output many", job(2))).fails(3, &[error]);
    assert!(sandbox.files("many")[&name] == sandbox.files("one")[&name]);

    let start = |initial: &str| sandbox.solver(&format!("{} --set initial={initial} --output next", job(1)));
    start("{from='one'}").fails(2, &["initial.from"]);
    start(&format!("{{from='one/{name}'}}")).fails(2, &["in which a run has failed"]);
    start(&format!("{{ux={{file='one/{name}'}}}}")).fails(2, &["in which a run has failed"]);
}

#[test]
fn a_step_that_collapses_names_the_fastest_point_and_its_fields() {
    let keys = "grid = { points = [16, 12], spacing = 0.5 }\ntime.min_dt = 1
                initial.uz = '30 * exp(-((x - 4)^2 + (y - 2.5)^2))'";
    let error = super::start(keys).step(1).unwrap_err().to_string();
    assert!(error.contains("at index [8, 5], position [4.000000, 2.500000], where lnrho = "), "{error}");
    assert!(error.contains("uz = 3.000e1"), "{error}");
}
