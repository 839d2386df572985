//! Tinker's `.dyn` file: the cell, positions and velocities at which a run has ended.

use super::method::PICOSECOND;
use crate::case::tinker::from_lattice;
use crate::domain::Cell;
use crate::error::{Context, Error, Result};
use std::path::Path;

pub struct Restart {
    /// If the system has one.
    pub cell: Option<Cell>,
    pub positions: Vec<[f64; 3]>,
    /// Per femtosecond.
    pub velocities: Vec<[f64; 3]>,
}

impl Restart {
    /// The accelerations are not read, since they follow from the positions.
    pub fn read(path: &Path, atoms: usize, has_cell: bool) -> Result<Self> {
        let bytes = std::fs::read(path).or_input(format_args!("cannot read {}", path.display()))?;
        let text = String::from_utf8_lossy(&bytes);
        let mut lines = (1..).zip(text.lines()).filter(|(_, line)| !line.trim().is_empty());
        let mistake =
            |number: usize, cause: String| Error::input(cause).at(format_args!("{}:{number}", path.display()));
        let mut section = |heading: &str, count: usize| {
            let section: Vec<_> = lines.by_ref().take(1 + count).collect();
            match section.first() {
                Some((number, line)) if !line.to_lowercase().contains(heading) => {
                    Err(mistake(*number, format!("expected the heading of the {heading}")))
                }
                _ if section.len() <= count => {
                    Err(Error::input(format!("it ends before the last of the {heading}")).at(path.display()))
                }
                _ => Ok(section[1..].to_vec()),
            }
        };
        let triple = |&(number, line): &(usize, &str)| {
            let real = |word: &str| word.replace(['d', 'D'], "e").parse().ok().filter(|own: &f64| own.is_finite());
            let values: Option<Vec<_>> = line.split_whitespace().map(real).collect();
            values
                .and_then(|values| values.try_into().ok())
                .ok_or_else(|| mistake(number, "expected three numbers".into()))
        };
        let triples = |lines: &[_]| lines.iter().map(triple).collect::<Result<Vec<[f64; 3]>>>();

        let (number, line) = section("number of atoms", 1)?[0];
        let count = line.split_whitespace().next().unwrap_or_default();
        if count.parse() != Ok(atoms) {
            return Err(mistake(number, format!("it has {count:.20} atoms, but the coordinates have {atoms}")));
        }
        let shape = section("box dimensions", 2)?;
        let lattice = triples(&shape)?.concat().try_into().expect("they are two lines of three");
        let cell = || {
            let cell = from_lattice(lattice).map_err(|error| mistake(shape[0].0, error.to_string()))?;
            cell.ok_or_else(|| mistake(shape[0].0, "it has no cell, but the coordinates or the key file have".into()))
        };
        Ok(Self {
            cell: has_cell.then(cell).transpose()?,
            positions: triples(&section("atomic positions", atoms)?)?,
            velocities: triples(&section("atomic velocities", atoms)?)?
                .iter()
                .map(|own| own.map(|part| part / PICOSECOND))
                .collect(),
        })
    }
}
