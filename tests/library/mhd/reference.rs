//! Against the fields and reductions that Astaroth computed, and its configuration files.

use crate::support::{FIELDS, after, largest_difference, mhd, start, whole, with};
use serde_json::Value;
use slabwise::Case;
use slabwise::ndarray::Array3;
use std::fs::{self, File};
use std::io::BufReader;
use std::path::{Path, PathBuf};

const TOLERANCE: f64 = 1e-12;

const COEFFICIENTS: [(&str, &str); 12] = [
    ("sound_speed", "cs_sound"),
    ("gamma", "gamma"),
    ("cp", "cp_sound"),
    ("lnrho0", "lnrho0"),
    ("lnT0", "lnT0"),
    ("mu0", "mu0"),
    ("viscosity", "nu_visc"),
    ("bulk_viscosity", "zeta"),
    ("resistivity", "eta"),
    ("conductivity", "K_heatcond"),
    ("entropy", "entropy"),
    ("upwind", "upwind"),
];

fn folder(name: &str) -> PathBuf {
    Path::new(&std::env::var_os("SLABWISE_REFERENCE").expect("SLABWISE_REFERENCE is set")).join("mhd").join(name)
}

fn json(path: PathBuf) -> Value {
    serde_json::from_str(&fs::read_to_string(path).unwrap()).unwrap()
}

fn array(path: PathBuf) -> Array3<f64> {
    let file = npyz::NpyFile::new(BufReader::new(File::open(path).unwrap())).unwrap();
    let shape = [0, 1, 2].map(|axis| file.shape()[axis] as usize);
    Array3::from_shape_vec(shape, file.into_vec().unwrap()).unwrap()
}

/// The coefficients go to the `table` of the case.
fn case_of(case: Case, table: &str, folder: &Path, given: &Value, fields: &[&str]) -> Case {
    let triple = |prefix: &str| Value::from_iter(["x", "y", "z"].map(|axis| given[format!("{prefix}{axis}")].clone()));
    let grid = format!("{{ points = {}, spacing = {} }}", triple("n"), triple("d"));
    let mut case = with(case, &[("grid", &grid), ("time.dt", &given["dt"].to_string())]);
    for (ours, theirs) in COEFFICIENTS.into_iter().filter(|(_, theirs)| table == "mhd" || given[theirs].is_number()) {
        case.set(&format!("{table}.{ours}"), &given[theirs].to_string()).unwrap();
    }
    if let Some(forcing) = given["forcing"].as_object() {
        let keys = [("k", "k"), ("phase", "phase"), ("re", "ff_re"), ("im", "ff_im"), ("kaver", "kaver")];
        let mode = keys.map(|(ours, theirs)| format!("{ours} = {}", forcing[theirs])).join(", ");
        case.set("mhd.forcing", &format!("{{ magnitude = {}, mode = {{ {mode} }} }}", forcing["magnitude"])).unwrap();
    }
    for field in fields {
        case.set(&format!("initial.{field}.file"), folder.join(format!("{field}_00.npy")).to_str().unwrap()).unwrap();
    }
    case
}

fn compare(name: &str) {
    compare_with(name, mhd(&[]), "mhd");
}

fn compare_with(name: &str, case: Case, table: &str) {
    let folder = folder(name);
    let (given, reductions) = (json(folder.join("params.json")), json(folder.join("reductions.json")));
    let fields = if given["entropy"] == true { &FIELDS[..] } else { &FIELDS[..7] };
    let mut simulation = start(&case_of(case, table, &folder, &given, fields));
    let points = whole(&simulation, "lnrho").len() as f64;
    for step in [0, 1, 10] {
        simulation.step(step - simulation.steps()).unwrap();
        let (mut worst_field, mut worst_reduction) = (0.0f64, 0.0f64);
        for field in fields {
            let expected = array(folder.join(format!("{field}_{step:02}.npy")));
            let error = largest_difference(&whole(&simulation, field), &expected);
            assert!(error <= TOLERANCE, "{field} after {step} steps differs by {error:e}");
            worst_field = worst_field.max(error);
        }
        for quantity in fields.iter().chain(&["u", "a"]) {
            let ours = simulation.reduce(quantity).unwrap();
            let kinds =
                [("min", ours.min), ("max", ours.max), ("sum", ours.sum), ("rms", ours.rms), ("rms_exp", ours.rms_exp)];
            for (kind, value) in kinds {
                let expected = reductions[step.to_string()][quantity][kind].as_f64().unwrap();
                let error = (value - expected).abs() / if kind == "sum" { points } else { 1.0 };
                assert!(error <= TOLERANCE, "{kind} of {quantity} after {step} steps is {value}, not {expected}");
                worst_reduction = worst_reduction.max(error);
            }
        }
        println!("{name}, step {step}: fields within {worst_field:.1e}, reductions within {worst_reduction:.1e}");
    }
}

#[test]
#[ignore = "needs SLABWISE_REFERENCE"]
fn full() {
    compare("full");
}

#[test]
#[ignore = "needs SLABWISE_REFERENCE"]
fn full_as_formulas() {
    compare_with("full", Case::builtin("mhd-custom").unwrap(), "constants");
}

#[test]
#[ignore = "needs SLABWISE_REFERENCE"]
fn upwind() {
    compare("upwind");
}

#[test]
#[ignore = "needs SLABWISE_REFERENCE"]
fn isothermal() {
    compare("isothermal");
}

#[test]
#[ignore = "needs SLABWISE_REFERENCE"]
fn forced() {
    compare("forced");
}

#[test]
#[ignore = "needs SLABWISE_REFERENCE"]
fn astaroths_configurations_run_and_move() {
    for (name, steps, points) in
        [("default-2026", 100, 32), ("default-2019", 3, 128), ("forced-turbulence-2026", 3, 128)]
    {
        let mut simulation = after(&Case::read(folder("conf").join(format!("{name}.conf"))).unwrap(), steps);
        assert_eq!(whole(&simulation, "lnrho").dim(), (points, points, points));
        let (speed, field) = (simulation.reduce("u").unwrap(), simulation.reduce("b").unwrap());
        assert!(speed.rms > 1e-3 && speed.max < 1.5 && field.rms > 1e-6, "{name}: {speed:?}, {field:?}");
    }
}
