//! Against OpenCFD-SCU's fields, and a resolved solution of Shu and Osher's problem.

use crate::support::{after, largest_difference, start, whole, with};
use slabwise::Case;
use slabwise::ndarray::{Array4, Axis};
use std::path::{Path, PathBuf};

fn file(name: &str) -> PathBuf {
    Path::new(&std::env::var_os("SLABWISE_REFERENCE").expect("SLABWISE_REFERENCE is set")).join("flow").join(name)
}

#[test]
#[ignore = "needs SLABWISE_REFERENCE"]
fn taylor_green_matches_with_five_schemes() {
    let choices = [
        ("up7_cd8", "upwind7", false, 8),
        ("weno5_cd6", "weno5", false, 6),
        ("weno7_cd8", "weno7", false, 8),
        ("symbo_cd8", "weno7-symbo", false, 8),
        ("symbo_char_cd8", "weno7-symbo", true, 8),
    ];
    for (name, scheme, characteristic, order) in choices {
        let flow = format!(
            "{{ mach = 1.25, reynolds = 1600, prandtl = 0.71, reference_temperature = 273.15, variants = 'opencfd-scu', \
             positivity = false, scheme = '{scheme}', characteristic = {characteristic}, viscous_order = {order} }}"
        );
        let settings = [
            ("constants.mach", "1.25"),
            ("grid.points", "[24, 20, 16]"),
            ("flow", &flow),
            ("time", "{ dt = 0.02, steps = 20 }"),
        ];
        let simulation = after(&with(Case::builtin("taylor-green").unwrap(), &settings), 20);
        let bytes = std::fs::read(file(&format!("opencfd/tgv_24x20x16/step20_{name}.npy"))).unwrap();
        let theirs =
            Array4::from_shape_vec((5, 16, 20, 24), npyz::NpyFile::new(&bytes[..]).unwrap().into_vec().unwrap())
                .unwrap();
        let difference = |(field, theirs): (&str, _)| largest_difference(&whole(&simulation, field), &theirs);
        let fields = ["rho", "u", "v", "w", "T"].into_iter().zip(theirs.axis_iter(Axis(0)).map(|own| own.to_owned()));
        let worst = fields.map(difference).fold(0.0, f64::max);
        println!("{name}: within {worst:.1e}");
        assert!(worst < 1e-11);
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
