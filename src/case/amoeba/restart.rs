//! Tinker's `.dyn` file: the cell, positions and velocities at which a run has ended.

use super::method::PICOSECOND;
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
        let no_cell = || mistake(shape[0].0, "these lengths and angles make no cell, but the system has one".into());
        let lattice = triples(&shape)?;
        Ok(Self {
            cell: has_cell.then(|| cell(lattice[0], lattice[1]).ok_or_else(no_cell)).transpose()?,
            positions: triples(&section("atomic positions", atoms)?)?,
            velocities: triples(&section("atomic velocities", atoms)?)?
                .iter()
                .map(|own| own.map(|part| part / PICOSECOND))
                .collect(),
        })
    }
}

/// Centred on the origin.
fn cell([a, b, c]: [f64; 3], angles: [f64; 3]) -> Option<Cell> {
    let [alpha, beta, gamma] = angles.map(|angle| (90.0 - angle).to_radians().sin());
    let (xy, xz, ly) = (b * gamma, c * beta, b * (1.0 - gamma * gamma).sqrt());
    let yz = (b * c * alpha - xy * xz) / ly;
    let lengths = [a, ly, (c * c - xz * xz - yz * yz).sqrt()];
    let low = [a + xy + xz, ly + yz, lengths[2]].map(|span| -span / 2.0);
    let (high, tilt) =
        ([0, 1, 2].map(|axis| low[axis] + lengths[axis]), Some([xy, xz, yz]).filter(|own| *own != [0.0; 3]));
    lengths.iter().all(|&length| length > 0.0).then_some(Cell { low, high, tilt, periodic: [true; 3] })
}
