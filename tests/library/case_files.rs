//! Case files and the arrays that they name, as users write them.

use crate::support::{FIELDS, after, assert_refused, devices, distance, mhd, start, try_on, whole};
use slabwise::Case;
use slabwise::ndarray::Array3;
use std::fs;
use std::path::Path;

const CLEAN: &str = r#"physics = "mhd"
[constants]
k = 2
[grid]
points = [12, 10, 9]
size = ["2*pi", 3, 4.5]
[initial]
ux = "0.1 * sin(k * x)"
[mhd]
viscosity = 0.01
lnT0 = 0.3
[time]
dt = 0.02
steps = 10
"#;

fn read(name: &str, bytes: impl AsRef<[u8]>) -> slabwise::Result<Case> {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join(name), bytes).unwrap();
    Case::read(folder.path().join(name))
}

#[test]
fn the_way_a_file_was_typed_makes_no_difference() {
    let clean = after(&Case::from_toml(CLEAN).unwrap(), 2);
    let variants = [
        format!("\u{feff}{}", CLEAN.replace('\n', "\r\n")).into_bytes(),
        CLEAN.replace(" = ", "\t=\t").replace('\n', "  \n\n\t").into_bytes(),
        CLEAN.to_uppercase().replace('\n', "\r").into_bytes(),
        CLEAN.replace("12, 10", "12.0, '5 * k'").replace("0.01", "'1 / 100'").replace("lnT0", "lnt0").into_bytes(),
        [b"# Alfv\xe9n, in Latin-1\n", CLEAN.as_bytes()].concat(),
    ];
    for text in variants {
        assert_eq!(distance(&after(&read("a.toml", text).unwrap(), 2), &clean, &FIELDS), 0.0);
    }
}

#[test]
fn each_mistake_names_its_line_and_key() {
    let mistakes: [(&str, &str, &[&str]); 27] = [
        ("viscosity", "viscocity", &["a.toml:10: mhd.viscocity: unknown key", "`viscosity`"]),
        ("[time]", "[tmie]", &["a.toml:12: tmie: unknown key", "`time`"]),
        ("ux =", "uxx =", &["a.toml:8: initial.uxx", "`ux`"]),
        ("0.01", "-0.01", &["a.toml:10: mhd.viscosity", "not negative"]),
        ("0.01", "nan", &["a.toml:10: mhd.viscosity", "NaN"]),
        ("0.01", "0,01", &["a.toml:10:", "viscosity = 0,01"]),
        ("0.01", "true", &["a.toml:10: mhd.viscosity", "a number"]),
        ("lnT0", "Viscosity", &["a.toml:1", "mhd.viscosity", "twice"]),
        ("lnT0 = 0.3", "forcing = { kmin = 1 }", &["a.toml:11: mhd.forcing", "`magnitude` is missing"]),
        ("lnT0 = 0.3", "forcing = { magnitude = 1, kmin = 3, kmax = 2 }", &["a.toml:11: mhd.forcing.kmax"]),
        ("k * x", "q * x", &["a.toml:8: initial.ux", "unknown name `q`"]),
        ("k = 2", "pi = 3", &["a.toml:3: constants.pi"]),
        ("k = 2", "k = 'm'\nm = 2", &["a.toml:3: constants.k", "unknown name `m`"]),
        ("12, 10", "12, 0", &["a.toml:5: grid.points[1]", "from 1"]),
        ("12, 10", "12, 10.5", &["a.toml:5: grid.points[1]", "whole number"]),
        ("12, 10", "12, 1e9", &["a.toml:5: grid.points", "at most 16777216"]),
        ("12, 10, 9", "1e7, 1e7, 1e7", &["a.toml:5: grid.points", "at most 2^48"]),
        ("12, 10, 9", "12, 10", &["a.toml:6: grid.size", "3 entries"]),
        ("[initial]", "spacing = 1\n[initial]", &["grid.size", "not both"]),
        ("[initial]", "ranks = [2, 2]\n[initial]", &["a.toml:7: grid.ranks", "2 entries"]),
        ("[initial]", "[boundary]\ny = ['wall', 'open']\n[initial]", &["a.toml:8: boundary.y", "\"open\""]),
        ("[mhd]", "from = 'out/coarse'\n[mhd]", &["a.toml:9: initial.from", "cannot open"]),
        ("\"mhd\"", "'plasma'", &["a.toml:1: physics", "not supported"]),
        ("[constants]", "precision = 'f16'\n[constants]", &["a.toml:2: precision", "f64, f32"]),
        ("steps = 10", "", &["a.toml:12: time", "time.steps"]),
        ("steps = 10", "steps = 1\n[output]\nseries = { step = 1 }", &["a.toml:16: output.series.step", "`steps`"]),
        ("steps = 10", "steps = 1\n[output]\ncheckpoints = 1", &["a.toml:16: output.checkpoints", "wall"]),
    ];
    for (right, wrong, phrases) in mistakes {
        assert_refused(read("a.toml", CLEAN.replace(right, wrong)), phrases);
    }
}

#[test]
fn what_is_no_case_is_refused_at_once() {
    assert_refused(Case::read("no/such.toml"), &["no/such.toml"]);
    assert_refused(Case::builtin("blats"), &["`blast`"]);
    assert_refused(read("a.toml", ""), &["a.toml: physics", "missing"]);
    assert_refused(read("a.toml", b"p\0h\0y\0"), &["not UTF-8"]);
    assert_refused(read("a.toml", "#".repeat(2 << 20)), &["1 MiB"]);
    assert_refused(read("a.toml", format!("a = {}", "[".repeat(100_000))), &["a.toml:1"]);
}

#[test]
fn formulas_see_the_coordinates_and_each_field_its_own_noise() {
    let simulation = start(&mhd(&[
        ("grid", "{ points = [4, 3, 10], spacing = [1, 10, 100], origin = [-1, 0, 1000] }"),
        ("initial", "{ ux = 'x + y + z', uy = 'noise()', uz = 'noise()', ss = -2 }"),
    ]));
    let position = Array3::from_shape_fn((10, 3, 4), |(k, j, i)| (999 + i + 10 * j + 100 * k) as f64);
    assert_eq!(whole(&simulation, "ux"), position);
    assert!((whole(&simulation, "uy") * whole(&simulation, "uz")).mean().unwrap().abs() < 0.1);
    assert!(whole(&simulation, "ss").iter().all(|&value| value == -2.0));
    assert_refused(try_on(&mhd(&[("initial.ux", "1 / x")]), &devices()), &["initial.ux", "inf", "index [0]"]);
}

fn write_npy(path: &Path, dtype: &str, fortran: bool, shape: &str, data: &[u8]) {
    let order = if fortran { "True" } else { "False" };
    let header = format!("{:117}\n", format!("{{'descr': '{dtype}', 'fortran_order': {order}, 'shape': ({shape}), }}"));
    fs::write(path, [b"\x93NUMPY\x01\x00\x76\x00", header.as_bytes(), data].concat()).unwrap();
}

/// Reads a case in `folder` that takes `ux` from `file`, with the working directory elsewhere.
fn case_with_array(folder: &Path, points: &str, file: &str) -> slabwise::Result<Case> {
    let text = format!("physics = 'mhd'\ngrid.points = {points}\ntime.steps = 1\ninitial.ux.file = '{file}'");
    fs::write(folder.join("a.toml"), text).unwrap();
    Case::read(folder.join("a.toml"))
}

#[test]
fn arrays_load_in_any_real_type_byte_order_and_axis_order() {
    type Encode = fn(f64) -> Vec<u8>;
    let types: [(&str, Encode); 8] = [
        ("<f8", |value| value.to_le_bytes().into()),
        (">f8", |value| value.to_be_bytes().into()),
        ("<f4", |value| (value as f32).to_le_bytes().into()),
        (">f2", |value| half::f16::from_f64(value).to_be_bytes().into()),
        ("<i8", |value| (value as i64).to_le_bytes().into()),
        (">i4", |value| (value as i32).to_be_bytes().into()),
        ("<i2", |value| (value as i16).to_le_bytes().into()),
        ("|i1", |value| (value as i8).to_le_bytes().into()),
    ];
    let folder = tempfile::tempdir().unwrap();
    for (points, shape, lengths) in
        [("[4, 3, 10]", "10, 3, 4", (10, 3, 4)), ("[5, 7]", "7, 5", (1, 7, 5)), ("[9]", "9,", (1, 1, 9))]
    {
        let values = Array3::from_shape_fn(lengths, |(k, j, i)| (i + 5 * j + 15 * k) as f64 - 60.0);
        for ((dtype, encode), fortran) in types.into_iter().flat_map(|kind| [(kind, false), (kind, true)]) {
            let stored = if fortran { values.t() } else { values.view() };
            let data: Vec<u8> = stored.iter().flat_map(|&value| encode(value)).collect();
            write_npy(&folder.path().join("u.npy"), dtype, fortran, shape, &data);
            let case = case_with_array(folder.path(), points, "u.npy").unwrap();
            assert_eq!(whole(&try_on(&case, "cpu,cpu").unwrap(), "ux"), values, "{dtype}, {points}, {fortran}");
        }
    }
}

#[test]
fn a_snapshots_dataset_loads() {
    let folder = tempfile::tempdir().unwrap();
    let values = Array3::from_shape_fn((10, 3, 4), |(k, j, i)| (i + 5 * j + 15 * k) as f32);
    let file = hdf5_metno::File::create(folder.path().join("state.h5")).unwrap();
    file.new_dataset_builder().with_data(&values).create("ux").unwrap();
    file.close().unwrap();
    let mut case = case_with_array(folder.path(), "[4, 3, 10]", "state.h5").unwrap();
    assert_eq!(whole(&try_on(&case, "cpu,cpu,cpu").unwrap(), "ux"), values.mapv(f64::from));
    case.set("initial.uy.file", "state.h5").unwrap();
    assert_refused(try_on(&case, "cpu"), &["initial.uy", "no dataset `uy`"]);
}

#[test]
fn a_bad_array_is_named_with_its_fault() {
    let folder = tempfile::tempdir().unwrap();
    let (path, load) = (folder.path().join("u.npy"), || case_with_array(folder.path(), "[4, 3]", "u.npy"));
    assert_refused(load(), &["a.toml:4: initial.ux", "u.npy", "cannot open"]);
    write_npy(&path, "<f8", false, "4, 3", &[0; 96]);
    assert_refused(load(), &["(4, 3)", "(ny, nx) = (3, 4)", "transpose"]);
    write_npy(&path, "<f8", false, "3, 4", &[0; 95]);
    assert_refused(load(), &["truncated"]);
    write_npy(&path, "<c8", false, "3, 4", &[0; 96]);
    assert_refused(load(), &["<c8", "not real"]);
    fs::write(&path, b"\x93NUMPY\x01\x00\x76\x00{'descr'").unwrap();
    assert_refused(load(), &["header is damaged"]);
    fs::write(&path, b"\x93NUMPY\x02\x00\xff\xff\xff\xff{}").unwrap();
    assert_refused(load(), &["at most 10000 bytes, not 4294967295"]);
    write_npy(&path, "<f8", false, &"[".repeat(50), &[]);
    assert_refused(load(), &["header is damaged"]);
    fs::write(&path, "1,2,3").unwrap();
    assert_refused(load(), &["neither a .npy file"]);
    write_npy(&path, "<f8", false, "3, 4", &[[0; 88].as_slice(), &f64::NAN.to_le_bytes()].concat());
    assert_refused(try_on(&load().unwrap(), &devices()), &["initial.ux", "NaN", "index [3, 2]"]);
}

const CONF: &str = "AC_ngrid = {20, 20, 20}\nAC_len = {2, 2, 2}\nAC_max_steps = 5\nAC_ampl_uu = 0.5\n";

#[test]
fn an_astaroth_configuration_starts_with_an_outflow_and_a_seed_field() {
    let mut simulation = start(&read("astaroth.conf", CONF).unwrap());
    // One width from the centre.
    assert!((whole(&simulation, "uy")[[10, 12, 10]] - 0.5).abs() < 1e-14);
    assert!((simulation.reduce("u").unwrap().max - 0.5).abs() < 1e-14);
    assert!((1e-5..1e-3).contains(&simulation.reduce("b").unwrap().rms));
}

#[test]
fn each_mistake_in_an_astaroth_configuration_names_its_line_and_key() {
    let mistakes: [(&str, &[&str]); 10] = [
        ("AC_eta = -1", &["a.conf:5: AC_eta", "not negative"]),
        ("AC_eta = 0,1", &["a.conf:5: AC_eta", "a number"]),
        ("AC_eta 1", &["a.conf:5:", "key = value"]),
        ("AC_ngrid = {8, 8}", &["a.conf:5: AC_ngrid", "{x, y, z}"]),
        ("AC_ngrid = {8, 0, 8}", &["a.conf:5: AC_ngrid", "from 1"]),
        ("AC_len = {1, -1, 1}", &["a.conf:5: AC_len", "positive"]),
        ("AC_start_step = 50", &["a.conf:5: AC_start_step", "not supported"]),
        ("AC_periodic_grid = {T, F}", &["a.conf:5: AC_periodic_grid", "{x, y, z}"]),
        ("AC_shear = True", &["a.conf:5: AC_shear", "--set mhd.shear="]),
        ("/* AC_eta = 1", &["a.conf:5:", "`*/`"]),
    ];
    for (line, phrases) in mistakes {
        assert_refused(read("a.conf", format!("{CONF}{line}")), phrases);
    }
    assert_refused(read("a.conf", "AC_nx = 8\nAC_nz = 8"), &["AC_ny is missing"]);
}

#[test]
fn the_manual_shows_the_diffusion_that_the_unit_tests_run() {
    let page = include_str!("../../docs/adding-a-physics.md");
    let blocks = page.split("```rust,ignore\n").skip(1).map(|rest| rest.split_once("```").unwrap().0);
    assert_eq!(blocks.collect::<Vec<_>>().join("\n"), include_str!("../../src/physics/diffusion.rs"));
}
