//! Against Tinker. `SLABWISE_REFERENCE` names the folder that holds `amoeba/`.

use super::{ALONE, Layout, analyze, largest_difference, numbers, numbers_in, solver};
use crate::common::{Run, Sandbox};
use serde_json::Value;
use std::fs;
use std::path::{Path, PathBuf};

const EVERY_LAYOUT: [Layout; 6] = [(1, 1), (1, 2), (2, 1), (2, 2), (3, 1), (3, 2)];

/// The `usual` ones, or all if `SLABWISE_TEST_EVERY_LAYOUT` is set.
fn layouts(usual: &[Layout]) -> Vec<Layout> {
    if std::env::var_os("SLABWISE_TEST_EVERY_LAYOUT").is_some() { EVERY_LAYOUT.into() } else { usual.into() }
}

fn file(case: &str, name: &str) -> PathBuf {
    let root = std::env::var_os("SLABWISE_REFERENCE").expect("SLABWISE_REFERENCE is set");
    Path::new(&root).join("amoeba").join(case).join(name).canonicalize().unwrap()
}

fn input(case: &str) -> String {
    file(case, "input.xyz").display().to_string()
}

fn expected(case: &str) -> Value {
    serde_json::from_str(&fs::read_to_string(file(case, "expected.json")).unwrap()).unwrap()
}

/// Ours and Tinker's, for the atoms that it lists: the forces, and then each set of dipoles.
fn by_atom(case: &str, ours: &Value) -> [[Vec<f64>; 2]; 3] {
    let rows = numbers_in(&fs::read_to_string(file(case, "atoms.csv")).unwrap());
    [("forces", 1), ("induced_dipoles", 4), ("induced_dipoles_p", 7)].map(|(key, first)| {
        [
            rows.chunks(10).flat_map(|row| numbers(&ours[key][row[0] as usize - 1])).collect(),
            rows.chunks(10).flat_map(|row| row[first..first + 3].to_vec()).collect(),
        ]
    })
}

/// Relative to the largest element, which at a minimum is nearly 0 and then counts as 0.1.
fn virial_error(ours: &Value, theirs: &Value, background: f64) -> f64 {
    let [mut found, virial] = [ours, theirs].map(|own| numbers(&own["virial"]));
    found.iter_mut().step_by(4).for_each(|diagonal| *diagonal -= background);
    // Tinker transposes a part of the virial of a pi-torsion, which spoils its other elements.
    let step = if theirs["energy"].get("pi_torsion").is_some() { 4 } else { 1 };
    let [found, compared] = [&found, &virial].map(|all| Vec::from_iter(all.iter().copied().step_by(step)));
    largest_difference(&found, &compared) / virial.iter().fold(0.1, |largest, part| part.abs().max(largest))
}

/// Tinker's virial lacks the energy of a net charge in its background.
fn background(case: &str, theirs: &Value) -> f64 {
    let charge = match case {
        "ions_triclinic_charged" => 2.0,
        "dhfr" => -11.0,
        _ => return 0.0,
    };
    let [a, b, c, angles @ ..] = <[f64; 6]>::try_from(numbers(&theirs["box"])).unwrap();
    let [x, y, z] = angles.map(|angle| angle.to_radians().cos());
    let volume = a * b * c * (1.0 - x * x - y * y - z * z + 2.0 * x * y * z).sqrt();
    let alpha = theirs["pme"]["alpha"].as_f64().unwrap();
    332.063_713_3 * std::f64::consts::PI * charge * charge / (2.0 * volume * alpha * alpha)
}

fn compare(case: &str, usual: &[Layout]) {
    let theirs = expected(case);
    for layout in layouts(usual) {
        let ours = analyze(&Sandbox::new(), layout, &input(case));
        let (energies, mut worst) = (theirs["energy"].as_object().unwrap(), 0.0_f64);
        assert!(energies.keys().all(|term| ours["energy"].get(term).is_some()), "{}", ours["energy"]);
        for (term, found) in ours["energy"].as_object().unwrap() {
            let energy = energies.get(term).map_or(0.0, |own| own.as_f64().unwrap());
            let error = (found.as_f64().unwrap() - energy).abs();
            assert!(error < (1e-9 * energy.abs()).max(1e-6), "{term} on {layout:?}: {found} against {energy}");
            worst = worst.max(error);
        }
        for (term, count) in theirs["term_counts"].as_object().unwrap() {
            assert_eq!(&ours["term_counts"][term], count, "{term}");
        }
        let [forces, direct, polar] = by_atom(case, &ours).map(|[ours, theirs]| largest_difference(&ours, &theirs));
        let (dipoles, virial) = (direct.max(polar), virial_error(&ours, &theirs, background(case, &theirs)));
        println!(
            "{case} on {layout:?}: energy {worst:.0e}, forces {forces:.0e}, dipoles {dipoles:.0e}, virial {virial:.0e}"
        );
        assert!(forces < 1e-6 && dipoles < 1e-8 && virial < 1e-7);
    }
}

macro_rules! cases {
    ($($case:ident: $layouts:expr,)*) => {$(
        #[test]
        #[ignore = "needs SLABWISE_REFERENCE"]
        fn $case() {
            compare(stringify!($case), &$layouts);
        }
    )*};
}

cases! {
    water_dimer: [ALONE, (3, 2)],
    frames: [ALONE, (1, 2)],
    peptide: [ALONE, (2, 2)],
    peptide_mirror: [(3, 1)],
    rna: [ALONE, (2, 1)],
    water216: [ALONE, (3, 2)],
    water216_defaults: [(1, 2)],
    water216_direct: [ALONE, (2, 1)],
    water216_converged: [ALONE],
    ions_water: [ALONE, (3, 1)],
    ions_triclinic_charged: [ALONE, (2, 2)],
    water4000: [(1, 2)],
    dhfr: [(2, 1)],
}

#[test]
#[ignore = "needs SLABWISE_REFERENCE"]
fn verlet_from_rest() {
    for case in ["water216", "peptide"] {
        for layout in layouts(&[ALONE, (2, 2)]) {
            let (sandbox, theirs) = (Sandbox::new(), &expected(case)["verlet_from_rest"]);
            let arguments =
                format!("dynamic {} 20 0.5 1 nve --output out --set output.series={{steps=1}}", input(case));
            solver(&sandbox, layout, &arguments).succeeds();
            let errors = ["potential", "kinetic"]
                .map(|name| largest_difference(&sandbox.column("out", name)[1..], &numbers(&theirs[name])));
            println!("{case} from rest on {layout:?}: {errors:?}");
            assert!(errors.iter().all(|&error| error < 1e-5));
        }
    }
}

/// With the settings of the benchmark.
#[test]
#[ignore = "needs SLABWISE_REFERENCE"]
fn mixed_precision_has_the_forces_of_dhfr_to_four_digits() {
    let (sandbox, key) = (Sandbox::new(), fs::read_to_string(file("dhfr", "input.key")).unwrap());
    let key = key.replace("../params", &file("params", "").display().to_string());
    sandbox.write("rough.key", &key.replace("0.0000000001", "0.00001"));
    let ours = analyze(&sandbox, ALONE, &format!("{} -k rough.key --precision mixed", input("dhfr")));
    let [[ours, theirs], ..] = by_atom("dhfr", &ours);
    let squares: f64 = ours.iter().zip(&theirs).map(|(a, b)| (a - b).powi(2)).sum();
    let error = (squares / theirs.iter().map(|part| part * part).sum::<f64>()).sqrt();
    println!("relative rms error of the forces: {error:.1e}");
    assert!(error > 1e-8 && error < 1e-4);
}

#[test]
#[ignore = "needs SLABWISE_REFERENCE"]
fn hippo_is_refused_by_name() {
    for case in ["hippo_dimer", "hippo_water216", "hippo_repulsion10"] {
        solver(&Sandbox::new(), ALONE, &format!("analyze {}", input(case))).fails(2, &["HIPPO"]);
    }
}
