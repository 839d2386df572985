//! Writes Tinker's coordinate files, archives and restart files.

use super::decimal;
use super::ordered::{OrderedWriter, whole_file};
use crate::domain::{Cell, Machine};
use crate::error::Result;
use crate::forcefield::amoeba::UNITS;
use crate::output::FileRecord;
use crate::particles::{Atom, HostAtoms};
use std::io::Write;
use std::path::Path;

/// The decimals of a coordinate in an archive, as in Tinker.
pub(super) const DIGITS_IN_ARCHIVES: usize = 6;
/// The decimals in an `.xyz` file. With only 6, a minimised structure would lose its small gradient.
const DIGITS: usize = 10;

/// Everything in a frame but the positions and the cell. The lists have an entry for each of this rank's atoms.
#[derive(Debug, PartialEq, Eq)]
pub struct TinkerLabels {
    pub title: String,
    /// The number of atoms on all ranks.
    pub total: usize,
    pub names: Vec<String>,
    pub types: Vec<u32>,
    /// The atoms that each is bonded to, numbered from 0.
    pub neighbors: Vec<Vec<u32>>,
}

fn lattice(cell: &Cell) -> Option<[f64; 6]> {
    (cell.periodic == [true; 3]).then(|| cell.lattice())
}

/// Appends a blank, and `value` with these `digits` after the point and room for four characters before it.
fn put_real(text: &mut Vec<u8>, value: f64, digits: usize) {
    let start = text.len();
    if !decimal::write(value, b'f', digits, text) {
        let _ = write!(text, "{value:.digits$}");
    }
    let blanks = 1 + (digits + 5).saturating_sub(text.len() - start);
    text.resize(text.len() + blanks, b' ');
    text[start..].rotate_right(blanks);
}

/// Every rank calls these methods, with the same atoms as the labels describe, at their home ranks.
impl TinkerLabels {
    fn heading(&self) -> String {
        format!("{:6}  {}", self.total, self.title.replace(char::is_control, " ")).trim_end().to_owned() + "\n"
    }

    pub(super) fn write_frame(&self, writer: &mut OrderedWriter, host: &HostAtoms, digits: usize) {
        writer.put(self.heading());
        if let Some(lattice) = lattice(&host.cell) {
            let mut line = vec![b' '];
            lattice.into_iter().for_each(|value| put_real(&mut line, value, digits));
            line.push(b'\n');
            writer.put(line);
        }
        writer.rows(host.atoms.len(), |place, text| {
            let Atom { id, position, .. } = host.atoms[place];
            let _ = write!(text, "{id:6}  {:3}", self.names[place]);
            position.into_iter().for_each(|value| put_real(text, value, digits));
            let _ = write!(text, " {:5}", self.types[place]);
            self.neighbors[place].iter().for_each(|neighbor| drop(write!(text, " {:5}", neighbor + 1)));
            text.push(b'\n');
        });
    }

    pub fn write_xyz(&self, machine: &Machine, record: &FileRecord, path: &Path, host: &HostAtoms) -> Result<()> {
        whole_file(machine, record, path, &|writer| self.write_frame(writer, host, DIGITS))
    }

    /// Writes a `.dyn` restart file. Its unit of time is the picosecond, where ours is the femtosecond.
    pub fn write_dyn(&self, machine: &Machine, record: &FileRecord, path: &Path, host: &HostAtoms) -> Result<()> {
        let line = |[x, y, z]: [f64; 3]| format!("{x:26.16e}{y:26.16e}{z:26.16e}\n");
        let acceleration = |atom: &Atom| atom.force.map(|force| 1e6 * force / (atom.mass * UNITS.inertia));
        type AtomVector<'a> = &'a (dyn Fn(&Atom) -> [f64; 3] + Sync);
        let sections: [(&str, AtomVector); 4] = [
            ("Current Atomic Positions", &|atom| atom.position),
            ("Current Atomic Velocities", &|atom| atom.velocity.map(|velocity| 1e3 * velocity)),
            ("Current Atomic Accelerations", &acceleration),
            ("Alternate Atomic Accelerations", &acceleration),
        ];
        whole_file(machine, record, path, &|writer| {
            let shape: String =
                lattice(&host.cell).unwrap_or_default().as_chunks().0.iter().copied().map(line).collect();
            writer.put(format!(" Number of Atoms and Title :\n{} Periodic Box Dimensions :\n{shape}", self.heading()));
            for (heading, vector) in sections {
                writer.put(format!(" {heading} :\n"));
                writer.rows(host.atoms.len(), |place, text| text.extend(line(vector(&host.atoms[place])).bytes()));
            }
        })
    }
}
