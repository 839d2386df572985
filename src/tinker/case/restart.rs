//! Tinker's `.dyn` file: the cell, positions and velocities at which a run has ended.

use super::method::PICOSECOND;
use crate::domain::Cell;
use crate::error::{Error, Result, require};
use crate::forcefield::amoeba::AtomShare;
use crate::input::atom_files::lines::LineReader;
use crate::input::text::real;
use crate::tinker::files::{FARTHEST, SharedRows, from_lattice};
use std::path::Path;

/// The lists have this rank's atoms.
pub struct Restart {
    /// The cell, if the system is periodic.
    pub cell: Option<Cell>,
    pub positions: Vec<[f64; 3]>,
    /// The velocities in angstrom per femtosecond.
    pub velocities: Vec<[f64; 3]>,
}

impl Restart {
    /// Reads the file of a system whose atoms have this `share`. The accelerations follow from the positions.
    /// Every rank calls this.
    pub fn read(path: &Path, share: &AtomShare, has_cell: bool) -> Result<Self> {
        Self::of(&mut SharedRows::open(&share.comm, path, LineReader::next_content)?, share, has_cell)
    }

    fn of(rows: &mut SharedRows, share: &AtomShare, has_cell: bool) -> Result<Self> {
        let position = |words: &[&str]| match triple(words)? {
            near if near.iter().all(|x| x.abs() <= FARTHEST) => Ok(near),
            _ => Err(Error::input(format!("the atom is more than {FARTHEST} angstrom from the origin"))),
        };
        let velocity = |words: &[&str]| triple(words).map(|parts| parts.map(|part| part / PICOSECOND));
        Ok(Self {
            cell: rows.on_all_ranks(|rows| head(rows, share.total, has_cell))?,
            positions: of_atoms(rows, "atomic positions", share, position)?,
            velocities: of_atoms(rows, "atomic velocities", share, velocity)?,
        })
    }
}

/// Checks the number of `atoms`, and reads the cell.
fn head(rows: &mut SharedRows, atoms: usize, has_cell: bool) -> Result<Option<Cell>> {
    let next_line = |rows: &mut SharedRows, heading| rows.advance()?.then_some(()).ok_or_else(|| too_short(heading));
    let [count, shape] = ["number of atoms", "box dimensions"];
    check_heading(rows, count).and_then(|()| next_line(rows, count))?;
    if let Some(given) = rows.lines.words().first().filter(|given| given.parse() != Ok(atoms)) {
        return Err(Error::input(format!("it has {given:.20} atoms, but the coordinates have {atoms}")));
    }
    check_heading(rows, shape)?;
    let mut three_numbers = || next_line(rows, shape).and_then(|()| triple(&rows.lines.words()));
    let ([a, b, c], [alpha, beta, gamma]) = (three_numbers()?, three_numbers()?);
    let missing = || Error::input("it has no cell, but the coordinates or the key file have");
    has_cell.then(|| from_lattice([a, b, c, alpha, beta, gamma])?.ok_or_else(missing)).transpose()
}

/// Checks a `heading`, and parses the lines of this rank's atoms below it.
fn of_atoms(
    rows: &mut SharedRows,
    heading: &str,
    share: &AtomShare,
    parse: impl Fn(&[&str]) -> Result<[f64; 3]>,
) -> Result<Vec<[f64; 3]>> {
    rows.on_all_ranks(|rows| check_heading(rows, heading))?;
    let mut vectors = Vec::new();
    rows.read_atoms(share, |lines| parse(&lines.words()).map(|vector| vectors.push(vector)), |_| too_short(heading))?;
    Ok(vectors)
}

fn check_heading(rows: &mut SharedRows, heading: &str) -> Result<()> {
    let is_wrong = rows.advance()? && !rows.lines.words().join(" ").to_lowercase().contains(heading);
    require(!is_wrong, format_args!("expected the heading of the {heading}"))
}

fn too_short(heading: &str) -> Error {
    Error::input(format!("it ends before the last of the {heading}"))
}

fn triple(words: &[&str]) -> Result<[f64; 3]> {
    let values: Option<Vec<_>> = words.iter().map(|word| real(word)).collect();
    values.and_then(|values| values.try_into().ok()).ok_or_else(|| Error::input("expected three numbers"))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::comm::Communicator;
    use crate::input::atom_files::tests::damaged;
    use proptest::prelude::*;

    const TEXT: &str = " Number of Atoms and Title :\n 1  argon\n Periodic Box Dimensions :\n 9 8 7\n 90 90 90
 Current Atomic Positions :\n 0.1D+01 2 3\n Current Atomic Velocities :\n 1000 0 -2000\n";

    fn read(text: &str) -> Result<Restart> {
        let (comm, lines) = (Communicator::single(), LineReader::new("in.dyn", text.as_bytes()));
        Restart::of(&mut SharedRows::new(&comm, lines, LineReader::next_content), &AtomShare::new(&comm, 1), true)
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
