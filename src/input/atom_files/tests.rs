use super::potential::{self, EamPotential};
use crate::error::Result;
use proptest::prelude::*;
use tempfile::NamedTempFile;

pub fn file(text: &str) -> NamedTempFile {
    let file = NamedTempFile::new().unwrap();
    std::fs::write(&file, text).unwrap();
    file
}

/// Copies of `text` in which a few stretches are replaced by words that test limits.
pub fn damaged(text: &str) -> impl Strategy<Value = String> + use<> {
    let words = ["", "0", "-1", " ", "\n", "#", "nan", "1e308", "1e-308", "999999999999", "é", "\0", "Atoms", "avec"];
    let (edit, text) = ((0..text.len(), 0..6usize, prop::sample::select(words.to_vec())), text.to_string());
    prop::collection::vec(edit, 1..4).prop_map(move |edits| {
        edits.into_iter().fold(text.clone(), |mut text, (start, length, word)| {
            text.replace_range(text.floor_char_boundary(start)..text.floor_char_boundary(start + length), word);
            text
        })
    })
}

const SETFL: &str = "UNITS: metal\n\n\n2 Ni Cu\n6 0.5 6 0.25 1.2
28 58.7 3.52 fcc\n1 1 1\n1 1 1.0D+00\n2 2 2 2 2 2
29 63.5 3.61 fcc\n3 3 3 3 3 3\n4 4 4 4 4 4
5 5 5 5 5 5\n6 6 6 6 6 6\n7 7 7 7 7 7\n";

fn setfl(text: &str) -> Result<EamPotential> {
    potential::setfl(file(text).path(), &["Cu", "Ni", "Cu"])
}

/// Each table is this cubic.
fn funcfl(mass: f64, points: usize, step: f64) -> String {
    let table: String = (0..points).map(|point| format!("{}\n", cubic(point as f64 * step))).collect();
    format!("a title\n29 {mass} 3.6 FCC\n{points} {step} {points} {step} {}\n{}", 8.0 * step, table.repeat(3))
}

fn cubic(x: f64) -> f64 {
    1.0 + x * (2.0 - x * x)
}

#[test]
fn setfl_tables_follow_the_types() {
    let EamPotential { eam, masses, units } = setfl(&SETFL.replace('\n', "\r")).unwrap();
    let firsts = |tables: &[Vec<f64>]| tables.iter().map(|table| table[0]).collect::<Vec<_>>();
    assert_eq!((masses, eam.elements, &*units[0].1), (vec![63.5, 58.7, 63.5], vec![0, 1, 0], "metal"));
    assert_eq!([firsts(&eam.embedding), firsts(&eam.density)], [[3.0, 1.0], [4.0, 2.0]]);
    assert_eq!(firsts(&eam.pair), [7.0, 6.0, 5.0]);
    assert_eq!([eam.density_step, eam.distance_step, eam.cutoff, eam.largest_density], [0.5, 0.25, 1.2, 2.5]);
}

#[test]
fn blank_lines_and_the_case_of_elements_make_no_difference() {
    let titled = |comment| SETFL.replace("\n\n\n", &format!("\n{comment}\nby someone\n"));
    let spread = format!("\n{}", titled("two elements").replace('\n', "\n\n"));
    for text in [titled("2 elements"), spread, SETFL.replace("Ni Cu", "NI CU")] {
        let EamPotential { masses, units, .. } = setfl(&text).unwrap();
        assert_eq!((masses, &*units[0].1), (vec![63.5, 58.7, 63.5], "metal"));
    }
    for start in ["\na title", ""] {
        let file = file(&funcfl(2.0, 6, 0.5).replace("a title", start));
        assert_eq!(potential::funcfl(&[file]).unwrap().masses, [2.0]);
    }
}

#[test]
fn funcfl_tables_meet_on_the_coarsest_grid() {
    let (fine, coarse) = (file(&funcfl(1.0, 41, 0.03)), file(&funcfl(2.0, 11, 0.1)));
    let EamPotential { eam, masses, .. } = potential::funcfl(&[&fine, &coarse, &fine]).unwrap();
    assert_eq!((masses, eam.elements, eam.cutoff), (vec![1.0, 2.0, 1.0], vec![0, 1, 0], 0.8));
    assert_eq!((eam.distance_step, eam.density[0].len()), (0.1, 12));
    for point in 0..12 {
        // The coarse table ends first.
        let (x, held) = (0.1 * point as f64, 0.1 * point.min(10) as f64);
        assert!((eam.embedding[0][point] - cubic(x)).abs() < 1e-13);
        assert!((eam.pair[1][point] - 27.2 * 0.529 * cubic(x) * cubic(held)).abs() < 1e-12);
    }
}

#[test]
fn mistakes_in_a_potential_are_named_with_their_line() {
    for (right, wrong, expected) in [
        ("7 7 7 7 7 7\n", "7 7", ":15: the file ends after 2 of the 6 values of the pair energy of Cu and Cu"),
        ("7 7 7 7 7 7\n", "7 7 7 7 7 7\n8\n", ":16: numbers follow the last table"),
        ("2 Ni Cu\n6 0.5 6", "9 Ni Cu A B C D E F G\n6 1 1000000", ":5: the pairs of 9 elements at 1000000 distances"),
        ("29 63.5", "2.5 2.5", ":10: expected an element's atomic number, not `2.5`"),
        ("2 Ni Cu", "2 Ni Al", ":4: the file has no element `Cu`, only Ni Al"),
        ("6 0.5", "6000000000 0.5", ":5: Nrho must be a whole number from 6 to 1048576"),
        ("3 3 3 3", "3 nan 3 3", ":11: the embedding energy of Cu must be a finite number"),
    ] {
        let message = setfl(&SETFL.replace(right, wrong)).unwrap_err().to_string();
        assert!(message.contains(expected), "{message}");
    }
}

proptest! {
    #![proptest_config(crate::testing::repeatable())]

    #[test]
    fn damaged_potentials_are_whole_or_refused(alloy in damaged(SETFL), pure in damaged(&funcfl(1.0, 6, 0.5))) {
        for EamPotential { eam, .. } in [setfl(&alloy), potential::funcfl(&[file(&pure)])].into_iter().flatten() {
            prop_assert!([eam.embedding, eam.density, eam.pair].concat().iter().all(|table| table.len() >= 5));
        }
    }
}
