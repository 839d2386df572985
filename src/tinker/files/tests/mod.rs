mod files;
mod nonbonded;
mod reference;
mod valence;

use super::record::Layer;
use super::text::LineReader;
use super::*;
use crate::comm::Communicator;

const DIMER: &str = "     6  two waters
     1  O      0.000000    0.000000    0.000000     1     2     3
     2  H      0.957200    0.000000    0.000000     2     1
     3  H     -0.303700    0.907700    0.000000     2     1
     4  O      2.900000    0.100000   -0.200000     1     5     6
     5  H      3.300000   -0.400000    0.550000     2     4
     6  H      3.300000   -0.400000   -0.950000     2     4
";

fn frames(text: &[u8]) -> Result<Vec<XyzFrame>> {
    // A tiny buffer splits CR from LF.
    archive(LineReader::buffered("in.xyz", 3, Box::new(std::io::Cursor::new(text.to_vec()))))?.collect()
}

fn archive(lines: LineReader) -> Result<XyzFrames> {
    XyzFrames::new(SharedRows::new(&Communicator::single(), lines, LineReader::next_with_word))
}

fn geometry(text: &str) -> XyzFrame {
    frames(text.as_bytes()).unwrap().remove(0)
}

fn keywords(parameters: &[u8], key: &[u8]) -> Result<Keywords> {
    let mut keywords = Keywords::default();
    keywords.add(LineReader::new("in.key", key), Layer::Key)?;
    keywords.add(LineReader::new("in.prm", parameters), Layer::Parameters).map(|()| keywords)
}

fn assigned(geometry: &XyzFrame, parameters: &str, key: &str) -> Result<AssignedModel> {
    assign(geometry, &keywords(parameters.as_bytes(), key.as_bytes())?)
}

fn dimer(key: &str) -> Result<AssignedModel> {
    assigned(&geometry(DIMER), water::PARAMETERS, key)
}

/// Atoms of these types along a line, with bonds between their numbers.
fn molecule(types: &[u32], bonds: &[[usize; 2]]) -> XyzFrame {
    let line = |(number, kind): (usize, &u32)| {
        let partners = bonds.iter().filter(|bond| bond.contains(&number)).map(|[a, b]| format!(" {}", a + b - number));
        format!("{number} X {number} 0 0 {kind}{}\n", partners.collect::<String>())
    };
    geometry(&format!("{}\n{}", types.len(), (1..).zip(types).map(line).collect::<String>()))
}

/// Types 1 to 8 are carbons of their own classes, and 9 is hydrogen.
fn with_atoms(records: &str) -> String {
    let carbons: String = (1..9).map(|kind| format!("atom {kind} {kind} C \"carbon\" 6 12 4\n")).collect();
    format!("{carbons}atom 9 H \"hydrogen\" 1 1 1\n{records}")
}

#[track_caller]
fn assert_refused<T>(result: Result<T>, expected: &str) {
    let error = result.err().unwrap_or_else(|| panic!("no error, where `{expected}` is expected"));
    assert!(error.kind() == crate::error::ErrorKind::Input && error.to_string().contains(expected), "{error}");
}

#[track_caller]
fn assert_close<const N: usize>(found: [f64; N], expected: [f64; N]) {
    assert!(found.iter().zip(expected).all(|(a, b)| (a - b).abs() < 1e-9), "{found:?} is not {expected:?}");
}
