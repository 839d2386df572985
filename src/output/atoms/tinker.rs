//! Tinker's coordinate files, archives and restart files.

use super::sink::Sink;
use crate::comm::Communicator;
use crate::device::host::Team;
use crate::domain::Cell;
use crate::error::Result;
use crate::output::Record;
use crate::particles::{Atom, Roll, Units};
use std::io::Write;
use std::path::Path;

/// After the point. A minimum needs more than Tinker's 6 to keep its small gradient.
pub(super) const DIGITS_IN_ARCHIVES: usize = 6;
const DIGITS: usize = 10;

/// All of a frame but its positions and its cell.
#[derive(Debug, PartialEq, Eq)]
pub struct Labels {
    pub title: String,
    pub names: Vec<String>,
    pub types: Vec<u32>,
    /// From 0.
    pub neighbors: Vec<Vec<u32>>,
}

fn lattice(cell: &Cell) -> Option<[f64; 6]> {
    (cell.periodic == [true; 3]).then(|| cell.lattice())
}

/// Every rank calls these, with a settled roll of these atoms.
impl Labels {
    fn heading(&self) -> String {
        format!("{:6}  {}", self.names.len(), self.title.replace(char::is_control, " ")).trim_end().to_owned() + "\n"
    }

    pub(super) fn write_frame(&self, sink: &mut Sink, roll: &Roll, digits: usize) {
        let real = |value: f64| format!(" {value:width$.digits$}", width = digits + 5);
        sink.put(self.heading());
        if let Some(lattice) = lattice(&roll.cell) {
            sink.put(format!(" {}\n", lattice.map(real).concat()));
        }
        sink.rows(roll.atoms.len(), |place, text| {
            let Atom { id, position, .. } = roll.atoms[place];
            let (own, [x, y, z]) = (id as usize - 1, position.map(real));
            let _ = write!(text, "{id:6}  {:3}{x}{y}{z} {:5}", self.names[own], self.types[own]);
            self.neighbors[own].iter().for_each(|neighbor| drop(write!(text, " {:5}", neighbor + 1)));
            text.push(b'\n');
        });
    }

    pub fn write_xyz(&self, comm: &Communicator, team: &Team, record: &Record, path: &Path, roll: &Roll) -> Result<()> {
        Sink::whole_file(comm, team, record, path, |sink| self.write_frame(sink, roll, DIGITS))
    }

    /// The `units` have femtoseconds, and the file has picoseconds.
    pub fn write_dyn(
        &self,
        comm: &Communicator,
        team: &Team,
        record: &Record,
        path: &Path,
        roll: &Roll,
        units: &Units,
    ) -> Result<()> {
        let line = |[x, y, z]: [f64; 3]| format!("{x:26.16e}{y:26.16e}{z:26.16e}\n");
        let acceleration = |atom: &Atom| atom.force.map(|force| 1e6 * force / (atom.mass * units.inertia));
        type Quantity<'a> = &'a (dyn Fn(&Atom) -> [f64; 3] + Sync);
        let sections: [(&str, Quantity); 4] = [
            ("Current Atomic Positions", &|atom| atom.position),
            ("Current Atomic Velocities", &|atom| atom.velocity.map(|velocity| 1e3 * velocity)),
            ("Current Atomic Accelerations", &acceleration),
            ("Alternate Atomic Accelerations", &acceleration),
        ];
        Sink::whole_file(comm, team, record, path, |sink| {
            let shape: String =
                lattice(&roll.cell).unwrap_or_default().as_chunks().0.iter().copied().map(line).collect();
            sink.put(format!(" Number of Atoms and Title :\n{} Periodic Box Dimensions :\n{shape}", self.heading()));
            for (heading, vector) in sections {
                sink.put(format!(" {heading} :\n"));
                sink.rows(roll.atoms.len(), |place, text| text.extend(line(vector(&roll.atoms[place])).bytes()));
            }
        })
    }
}
