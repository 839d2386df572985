//! Against OpenCFD-SCU's folders, a resolved solution of Shu and Osher's problem, and a similarity profile.

use super::files::{farthest, planes, read_state};
use crate::common::{Run, Sandbox, devices, max_norm};
use crate::support::{start, whole, with};
use slabwise::Case;
use std::path::{Path, PathBuf};

fn file(name: &str) -> PathBuf {
    Path::new(&std::env::var_os("SLABWISE_REFERENCE").expect("SLABWISE_REFERENCE is set")).join("flow").join(name)
}

fn array(name: &str) -> Vec<f64> {
    npyz::NpyFile::new(&std::fs::read(file(name)).unwrap()[..]).unwrap().into_vec().unwrap()
}

fn copy_of(folder: &str, names: &[&str]) -> Sandbox {
    let sandbox = Sandbox::new();
    for name in names {
        std::fs::write(sandbox.path(name), std::fs::read(file(folder).join(name)).unwrap()).unwrap();
    }
    sandbox
}

#[test]
#[ignore = "needs SLABWISE_REFERENCE"]
fn taylor_green_matches_with_five_schemes() {
    let sandbox = copy_of("opencfd/tgv_24x20x16", &["opencfd-scu.in", "OCFD3d-Mesh.dat", "opencfd.dat"]);
    let input = sandbox.read("opencfd-scu.in");
    let choices = [
        ("symbo_char_cd8", ""),
        ("up7_cd8", "CHARTERIC = 0\nSCHEME_INVIS = UP7"),
        ("weno5_cd6", "CHARTERIC = 0\nSCHEME_INVIS = WENO5\nSCHEME_VIS = CD6"),
        ("weno7_cd8", "CHARTERIC = 0\nSCHEME_INVIS = WENO7"),
        ("symbo_cd8", "CHARTERIC = 0"),
    ];
    for (name, lines) in choices {
        sandbox.write("opencfd-scu.in", &format!("{input}\n{lines}"));
        sandbox.solver(&format!("opencfd-scu.in --output out --overwrite --devices {}", devices(1))).succeeds();
        let (step, _, ours) = read_state(&sandbox.path("out/OCFD00000020.dat"), 24 * 20);
        let theirs = array(&format!("opencfd/tgv_24x20x16/step20_{name}.npy"));
        println!("{name}: within {:.1e}", farthest(&ours, &theirs));
        assert!(step == 20 && ours.len() == theirs.len() && farthest(&ours, &theirs) < 1e-11);
    }
}

#[test]
#[ignore = "needs SLABWISE_REFERENCE"]
fn the_ramp_runs_from_its_own_input_and_holds_its_wall_and_its_inflow() {
    const PLANE: usize = 25 * 240;
    let sandbox = copy_of("opencfd/ramp", &["opencfd-scu.in", "flow1d-inlet.dat"]);
    let plane = array("opencfd/ramp/mesh_xy.npy");
    let z = (0..20 * PLANE).map(|n| (n / PLANE) as f64 * 14.0 / 19.0);
    let mesh: Vec<_> = plane.chunks(PLANE).flat_map(|own| own.repeat(20)).chain(z).collect();
    std::fs::write(sandbox.path("OCFD3d-Mesh.dat"), planes(&mesh, PLANE)).unwrap();
    // The CPU takes the first tenth.
    let steps = if devices(1) == "cpu" { 100 } else { 1000 };
    sandbox
        .solver(&format!("opencfd-scu.in --output out --set time.steps={steps} --devices {}", devices(1)))
        .succeeds();
    let (.., values) = read_state(&sandbox.path(&format!("out/OCFD{steps:08}.dat")), PLANE);
    let at = |field: usize, [i, j, k]: [usize; 3]| values[(20 * field + k) * PLANE + 25 * j + i];
    assert!((0..25 * 20).all(|n| at(4, [n % 25, 0, n / 25]) == 2.84));
    for (j, row) in sandbox.read("flow1d-inlet.dat").lines().skip(1).enumerate() {
        let row: Vec<f64> = row.split_whitespace().map(|word| word.parse().unwrap()).collect();
        assert_eq!([0, 1, 2, 4].map(|field| at(field, [0, j, 7])), row[1..]);
    }
}

#[test]
#[ignore = "needs SLABWISE_REFERENCE"]
fn a_plate_at_mach_2_keeps_the_similarity_profile() {
    let case = Case::from_toml(
        "physics = 'flow'\ngrid = { points = [41, 49], size = [400, 1], y = '30 * sinh(3 * y) / sinh(3)' }
        boundary = { x = [{ kind = 'inflow', profile = true }, 'outflow'], y = ['wall', 'outflow'] }\ninitial = { rho = 1, u = 1, T = 1 }
        flow = { mach = 2, reynolds = 2000, reference_temperature = 288, profile.displacement_thickness = 1 }\ntime = { cfl = 0.9, steps = 1 }",
    );
    let mut simulation = start(&case.unwrap());
    while simulation.time() < 3000.0 {
        simulation.step(100).unwrap();
    }
    let rows = csv::Reader::from_path(file("wall/similarity_mach2_adiabatic.csv")).unwrap().into_deserialize();
    let rows: Vec<[f64; 4]> = rows.map(Result::unwrap).collect();
    let x = 2000.0 / 3.276333f64.powi(2) + 300.0;
    for (field, column) in [("u", 1), ("T", 3)] {
        let error = |(j, found): (usize, &f64)| {
            let height = 30.0 * (j as f64 / 16.0).sinh() / 3f64.sinh() * (2000.0 / x).sqrt();
            let above = rows.partition_point(|row| row[0] <= height).min(rows.len() - 1);
            let share = ((height - rows[above - 1][0]) / (rows[above][0] - rows[above - 1][0])).min(1.0);
            let exact = rows[above - 1][column] + share * (rows[above][column] - rows[above - 1][column]);
            (found - exact).abs() / exact.max(1.0)
        };
        let worst = max_norm(simulation.read_field(field, 30..31, .., ..).unwrap().iter().enumerate().map(error));
        println!("the similarity profile: {field} within {worst:.1e}");
        assert!(worst < 0.01);
    }
}

#[test]
#[ignore = "needs SLABWISE_REFERENCE"]
fn shu_osher_is_near_the_resolved_density() {
    let mut simulation = start(&with(Case::builtin("shu-osher").unwrap(), &[("time", "{ dt = 0.001, steps = 1 }")]));
    simulation.step(1800).unwrap();
    let mut reader = csv::Reader::from_path(file("shock/shu_osher_t1.8.csv")).unwrap();
    let cells: Vec<f64> = reader.records().map(|row| row.unwrap()[1].parse().unwrap()).collect();
    // Every fourth face of those cells is one of our points.
    let density = whole(&simulation, "rho");
    let error =
        (1..800).map(|i| (density[[0, 0, i]] - f64::midpoint(cells[4 * i - 1], cells[4 * i])).abs()).sum::<f64>()
            / 799.0;
    println!("Shu-Osher: mean error {error:.1e}");
    assert!(error < 0.01);
}
