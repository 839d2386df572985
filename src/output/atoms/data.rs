//! Writes a LAMMPS data file, with enough digits to give every number back exactly.

use super::ordered::OrderedWriter;
use super::{PrintfFormat, PrintfValue};
use crate::comm::Communicator;
use crate::device::host::ThreadTeam;
use crate::error::Result;
use crate::input::atom_files::AtomStyle;
use crate::output::FileRecord;
use crate::particles::HostAtoms;
use std::path::Path;
use std::sync::LazyLock;

pub struct DataFileWriter<'a> {
    /// The atoms, which must be at their home ranks.
    pub roll: &'a HostAtoms,
    pub style: AtomStyle,
    pub title: &'a str,
    /// The sections of coefficients with their headings, or nothing.
    pub coefficients: &'a str,
}

/// Appends a line of `values`.
fn row<'a>(values: impl IntoIterator<Item = PrintfValue<'a>>, text: &mut Vec<u8>) {
    static FORMATS: LazyLock<[PrintfFormat; 2]> =
        LazyLock::new(|| ["%d", "%.17g"].map(|text| PrintfFormat::new(text).unwrap()));
    for value in values {
        FORMATS[usize::from(matches!(value, PrintfValue::Float(_)))].write(value, text);
        text.push(b' ');
    }
    text.pop();
    text.push(b'\n');
}

impl DataFileWriter<'_> {
    /// Every rank calls this.
    pub fn write(self, comm: &Communicator, team: &ThreadTeam, record: &FileRecord, path: &Path) -> Result<()> {
        let atoms = self.roll.atom_count(comm);
        OrderedWriter::whole_file(comm, team, record, path, |file| {
            file.put(self.header(comm, atoms));
            if !self.coefficients.trim().is_empty() {
                file.put(format!("\n{}\n", self.coefficients.trim()));
            }
            if atoms > 0 {
                self.atoms(file);
            }
            for group in self.roll.topology.groups.iter().filter(|group| group.count(comm) > 0) {
                let first = 1 + comm.all_gather(group.tuples.len())[..comm.rank()].iter().sum::<usize>();
                file.put(format!("\n{}s\n\n", group.kind.title()));
                file.rows(group.tuples.len(), |place, text| {
                    let tuple = &group.tuples[place];
                    let numbers = [(first + place) as u64, tuple.kind + 1];
                    row(numbers.iter().chain(tuple.members()).map(|&number| PrintfValue::Integer(number as i64)), text);
                });
            }
        })
    }

    /// The title, the header and the masses, which a data file has for all types or for none. Every rank calls this.
    fn header(&self, comm: &Communicator, atoms: u64) -> Vec<u8> {
        let (roll, title) = (self.roll, self.title.replace(['\n', '\r'], " "));
        let mut text = format!("{title}\n\n{atoms} atoms\n{} atom types\n", roll.types());
        for group in roll.topology.groups.iter().filter(|group| group.types > 0) {
            text += &format!("{} {1}s\n{2} {1} types\n", group.count(comm), group.kind.name(), group.types);
        }
        let (cell, mut text) = (&roll.cell, (text + "\n").into_bytes());
        for (axis, names) in ["xlo xhi", "ylo yhi", "zlo zhi"].into_iter().enumerate() {
            row(
                [PrintfValue::Float(cell.low[axis]), PrintfValue::Float(cell.high[axis]), PrintfValue::Text(names)],
                &mut text,
            );
        }
        if let Some(tilt) = cell.tilt {
            row(tilt.map(PrintfValue::Float).into_iter().chain([PrintfValue::Text("xy xz yz")]), &mut text);
        }
        if self.style != AtomStyle::Sphere && roll.types() > 0 && roll.masses.iter().all(Option::is_some) {
            text.extend(b"\nMasses\n\n");
            for (kind, &mass) in (1..).zip(roll.masses.iter().flatten()) {
                row([PrintfValue::Integer(kind), PrintfValue::Float(mass)], &mut text);
            }
        }
        text
    }

    /// Writes the sections `Atoms` and `Velocities`.
    fn atoms(&self, file: &mut OrderedWriter) {
        let (roll, style, is_sphere) = (self.roll, self.style, self.style == AtomStyle::Sphere);
        file.put(format!("\nAtoms # {}\n\n", style.name()));
        file.rows(roll.atoms.len(), |place, text| {
            let mut atom = roll.atoms[place];
            roll.cell.wrap(&mut atom.position, &mut atom.image);
            let sphere = is_sphere.then(|| [atom.diameter, roll.mass(&atom) / AtomStyle::sphere_volume(atom.diameter)]);
            let integers =
                [Some(atom.id as i64), style.has_bonds().then_some(atom.molecule), Some(atom.kind as i64 + 1)];
            let floats = style.has_charges().then_some(atom.charge).into_iter().chain(sphere.into_iter().flatten());
            let values = integers.into_iter().flatten().map(PrintfValue::Integer);
            let values = values.chain(floats.chain(atom.position).map(PrintfValue::Float));
            row(values.chain(atom.image.map(|image| PrintfValue::Integer(image.into()))), text);
        });
        file.put("\nVelocities\n\n");
        file.rows(roll.atoms.len(), |place, text| {
            let (atom, spin) = (&roll.atoms[place], is_sphere.then_some([0.0; 3]));
            let floats = atom.velocity.into_iter().chain(spin.into_iter().flatten());
            row([PrintfValue::Integer(atom.id as i64)].into_iter().chain(floats.map(PrintfValue::Float)), text);
        });
    }
}
