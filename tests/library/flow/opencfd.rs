//! Folders of OpenCFD-SCU, made here.

use super::files::{farthest, last, planes, read_state, state};
use crate::common::{Run, Sandbox, devices};
use std::process::Command;

const INPUT: &str = "# A plate\nGRID_3D = 16 14 9\nPARALLEL_3D = 2 1 1\nIPERIODIC = 0 0 1\nJAC_BOUND = 1 1 1
NON_REFLETION = 0 1 0 1 0 0\nSCHEME_INVIS = WENO7_SYMBO_LIM\nSCHEME_VIS = CD6\nCHARTERIC = 1\nEPSL_SW = 0.1
RE = 100\nAMA = 2\nGAMMA = 1.4\nPR = 0.7\nDT = 0.05\nEND_TIME = 1.49\nKSTEP_SHOW = 5\nKSTEP_SAVE = 4\nINIT_STAT = 1
IBC = 108\nBC_NPARA = 2 2 1 0\nBC_RPARA = 1.5 0.05 4 10 0.5 1.5 6.5 9 // Tw and so on
FILTER_NPARA0 = 3 1 0 1 0 16 0 14 0 9 2\nFILTER_RPARA0 = 1.0 1.e-5 1000\nANA_EVENT0 = 101 2\n";
const PLANE: usize = 16 * 14;
const VOLUME: usize = 9 * PLANE;

fn folder() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("opencfd-scu.in", INPUT);
    let speed = |j: usize| (j as f64 / 4.0).min(1.0);
    let rows: String = (0..14).map(|j| format!("{j} 1 {} 0 1\n", speed(j))).collect();
    sandbox.write("flow1d-inlet.dat", &format!(" variables=y,d,u,v,T\n{rows}"));
    let place =
        |n: usize| [(n % 16) as f64, (n / 16 % 14) as f64 + 0.002 * ((n % 16) as f64).powi(2), (n / PLANE) as f64];
    let mesh: Vec<_> = (0..3 * VOLUME).map(|n| place(n % VOLUME)[n / VOLUME]).collect();
    let fields: Vec<_> = (0..5 * VOLUME).map(|n| [1.0, speed(n / 16 % 14), 0.0, 0.0, 1.0][n / VOLUME]).collect();
    std::fs::write(sandbox.path("OCFD3d-Mesh.dat"), planes(&mesh, PLANE)).unwrap();
    std::fs::write(sandbox.path("opencfd.dat"), state(2, 1.0, &fields, PLANE)).unwrap();
    sandbox
}

fn solver(sandbox: &Sandbox, keys: &str) -> Command {
    sandbox.solver(&format!("opencfd-scu.in --devices {} {keys}", devices(1)))
}

#[test]
fn a_plate_runs_from_its_clock_and_saves_states_from_which_it_goes_on() {
    let sandbox = folder();
    solver(&sandbox, "--output out").succeeds();
    let saved: Vec<_> = sandbox.files("out").into_keys().filter(|name| name.starts_with("OCFD")).collect();
    assert_eq!(saved, ["OCFD00000004.dat", "OCFD00000008.dat", "OCFD00000012.dat"]);
    let (step, time, values) = read_state(&sandbox.path("out/OCFD00000012.dat"), PLANE);
    assert!(step == 12 && (time - 1.5).abs() < 1e-12);
    assert_eq!(farthest(&values[VOLUME..], &last(&sandbox.path("out/snapshots"), "u")), 0.0);
    let on_wall = |field: usize| &values[field * VOLUME..][..16];
    assert!(on_wall(4)[2..] == [1.5; 14] && on_wall(4)[1] != 1.5);
    assert!(on_wall(2)[5].abs() > 1e-4 && on_wall(2)[11] == 0.0);
    assert!((last(&sandbox.path("out/streams/statistics"), "averaged_time")[[0, 0, 0]] - 0.5).abs() < 1e-12);

    sandbox.mpirun(2, &format!("out/case.toml --output again --devices {}", devices(1))).succeeds();
    assert!(read_state(&sandbox.path("again/OCFD00000012.dat"), PLANE).2 == values);
    std::fs::copy(sandbox.path("out/OCFD00000008.dat"), sandbox.path("OCFD00000008.dat")).unwrap();
    std::fs::write(sandbox.path("Opencfd.msg"), 8i32.to_le_bytes()).unwrap();
    solver(&sandbox, "--output out --overwrite").succeeds();
    assert!(!sandbox.path("out/OCFD00000004.dat").exists());
    assert!(farthest(&read_state(&sandbox.path("out/OCFD00000012.dat"), PLANE).2, &values) < 1e-13);
    sandbox.write("Opencfd.msg", "100\n");
    solver(&sandbox, "--output typed").fails(2, &["OCFD00000100.dat", "Opencfd.msg"]);
    sandbox.write("Opencfd.msg", "8\r\n");
    solver(&sandbox, "--output . --overwrite").fails(2, &["OCFD00000008.dat", "never replaced"]);
}

#[test]
fn the_input_reads_the_same_however_it_was_saved() {
    let sandbox = folder();
    let texts =
        [INPUT.into(), format!("\u{feff}{}", INPUT.to_lowercase().replace('\n', "\r\n\r\n").replace(' ', "\t"))];
    let [clean, other] = texts.map(|text| {
        sandbox.write("opencfd-scu.in", &text);
        solver(&sandbox, "--output out --overwrite --set time.steps=4").succeeds();
        read_state(&sandbox.path("out/OCFD00000004.dat"), PLANE)
    });
    assert!(clean == other);
}

#[test]
fn what_is_missing_or_wrong_is_refused_by_name() {
    let sandbox = folder();
    let table: [(&str, &[&str]); 18] = [
        ("SCHEME_INVIS = SCHEME_HYBRIDAUTO", &["opencfd-scu.in:26", "SCHEME_HYBRIDAUTO", "not supported"]),
        ("IBC = 124", &["IBC = 124", "not supported"]),
        ("INIT_STAT = 0", &["INIT_STAT", "not supported"]),
        ("ANA_EVENT1 = 105 10", &["ANA_EVENT1", "105", "not supported"]),
        ("FILTER_NPARA0 = 3 1 0 1 0 16 0 14 0 9 1", &["FILTER_NPARA0", "not supported"]),
        ("RE = 1,5", &["opencfd-scu.in:26: RE", "1,5"]),
        ("RE = 1 600", &["opencfd-scu.in:26: RE", "expected 1 number", "1 600"]),
        ("RE = 1, 600", &["opencfd-scu.in:26: RE", "expected 1 number"]),
        ("RE = 1.6 e3", &["opencfd-scu.in:26: RE", "expected 1 number"]),
        ("DT = 1 / 20", &["opencfd-scu.in:26: DT", "expected 1 number"]),
        ("SCHEME_INVIS = WENO7 SYMBO", &["SCHEME_INVIS", "expected one name"]),
        ("RE = 200", &["opencfd-scu.in:26: RE", "line 11 gives it another value"]),
        ("TREF = 108", &["opencfd-scu.in:26: TREF", "unknown key", "T_REF"]),
        ("NON-REFLETION = 0 1 0 1 0 0", &["opencfd-scu.in:26", "unknown key"]),
        ("T_REF 108", &["opencfd-scu.in:26: T_REF", "`=`"]),
        ("AMA = -2", &["opencfd-scu.in:26: AMA", "positive"]),
        ("GRID_3D = 16 14 8", &["OCFD3d-Mesh.dat", "16 x 14 x 8"]),
        ("BC_NPARA = 2 2", &["BC_NPARA", "expected 4"]),
    ];
    for (line, phrases) in table {
        sandbox.write("opencfd-scu.in", &format!("{INPUT}{line}"));
        solver(&sandbox, "--output out").fails(2, phrases);
    }
    sandbox.write("opencfd-scu.in", INPUT);
    // The files hold no grid size, and the first two fit them byte for byte.
    for points in ["[14,16,9]", "[8,28,9]", "[32,28,18]"] {
        solver(&sandbox, &format!("--output out --set grid.points={points}")).fails(2, &["grid.points", "GRID_3D"]);
    }
    let whole = std::fs::read(sandbox.path("opencfd.dat")).unwrap();
    std::fs::write(sandbox.path("opencfd.dat"), &whole[..whole.len() - 9]).unwrap();
    solver(&sandbox, "--output out").fails(2, &["opencfd.dat", "bytes"]);
    assert!(!sandbox.path("out").exists());
}
