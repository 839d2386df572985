//! Tinker's `.dyn` file: the cell, positions and velocities at which a run has ended.

use super::method::PICOSECOND;
use crate::domain::Cell;
use crate::error::{Error, Result};
use crate::input::atom_files::lines::LineReader;
use crate::input::text::real;
use crate::tinker::files::{FARTHEST, from_lattice};
use std::path::Path;

pub struct Restart {
    /// The cell, if the system is periodic.
    pub cell: Option<Cell>,
    pub positions: Vec<[f64; 3]>,
    /// The velocities in angstrom per femtosecond.
    pub velocities: Vec<[f64; 3]>,
}

type RowParser<'a, T> = dyn Fn(&[&str]) -> Result<T> + 'a;

impl Restart {
    /// Reads the file of a system with this number of `atoms`. The accelerations follow from the positions.
    pub fn read(path: &Path, atoms: usize, has_cell: bool) -> Result<Self> {
        let mut lines = LineReader::open(path)?;
        Self::of(&mut lines, atoms, has_cell).map_err(|error| lines.locate(error))
    }

    fn of(lines: &mut LineReader, atoms: usize, has_cell: bool) -> Result<Self> {
        section(lines, "number of atoms", 1, &|words| match words[0].parse() == Ok(atoms) {
            true => Ok(()),
            false => Err(Error::input(format!("it has {:.20} atoms, but the coordinates have {atoms}", words[0]))),
        })?;
        let lattice = section(lines, "box dimensions", 2, &triple)?.concat();
        let cell = || {
            let cell = from_lattice(lattice.try_into().expect("they are two lines of three"))?;
            cell.ok_or_else(|| Error::input("it has no cell, but the coordinates or the key file have"))
        };
        let position = |words: &[&str]| match triple(words)? {
            near if near.iter().all(|x| x.abs() <= FARTHEST) => Ok(near),
            _ => Err(Error::input(format!("the atom is more than {FARTHEST} angstrom from the origin"))),
        };
        let velocity = |words: &[&str]| triple(words).map(|parts| parts.map(|part| part / PICOSECOND));
        Ok(Self {
            cell: has_cell.then(cell).transpose()?,
            positions: section(lines, "atomic positions", atoms, &position)?,
            velocities: section(lines, "atomic velocities", atoms, &velocity)?,
        })
    }
}

/// Checks a `heading`, and parses each of the `count` lines below it with `row`.
fn section<T>(lines: &mut LineReader, heading: &str, count: usize, row: &RowParser<T>) -> Result<Vec<T>> {
    if lines.next_content()? && !lines.words().join(" ").to_lowercase().contains(heading) {
        return Err(Error::input(format!("expected the heading of the {heading}")));
    }
    let too_short = || Error::input(format!("it ends before the last of the {heading}"));
    (0..count).map(|_| if lines.next_content()? { row(&lines.words()) } else { Err(too_short()) }).collect()
}

fn triple(words: &[&str]) -> Result<[f64; 3]> {
    let values: Option<Vec<_>> = words.iter().map(|word| real(word)).collect();
    values.and_then(|values| values.try_into().ok()).ok_or_else(|| Error::input("expected three numbers"))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::input::atom_files::tests::damaged;
    use proptest::prelude::*;

    const TEXT: &str = " Number of Atoms and Title :\n 1  argon\n Periodic Box Dimensions :\n 9 8 7\n 90 90 90
 Current Atomic Positions :\n 0.1D+01 2 3\n Current Atomic Velocities :\n 1000 0 -2000\n";

    fn read(text: &str) -> Result<Restart> {
        Restart::of(&mut LineReader::new("in.dyn", text.as_bytes()), 1, true)
    }

    #[test]
    fn a_file_reads_the_same_however_it_was_saved() {
        let windows = format!("\u{feff}{}", TEXT.replace('\n', "\r\n\r\n").replace(' ', "\t").to_uppercase());
        for text in [TEXT, &windows, &TEXT.replace('\n', "\r")] {
            let Restart { cell, positions, velocities } = read(text).unwrap();
            let found = [cell.unwrap().lengths(), positions[0], velocities[0]];
            assert_eq!(found, [[9., 8., 7.], [1., 2., 3.], [1., 0., -2.]]);
        }
    }

    proptest! {
        #![proptest_config(crate::testing::repeatable())]

        #[test]
        fn a_damaged_file_is_refused_or_has_its_atom_within_reach(text in damaged(TEXT)) {
            prop_assert!(read(&text).ok().is_none_or(|restart| restart.positions[0].iter().all(|x| x.abs() <= FARTHEST)));
        }
    }
}
