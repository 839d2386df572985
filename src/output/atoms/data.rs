//! Writes a LAMMPS data file, with enough digits to give every number back exactly.

use super::PrintfFormat;
use super::PrintfValue::{self, Float, Integer, Text};
use super::ordered::{OrderedWriter, whole_file};
use crate::comm::Communicator;
use crate::domain::Machine;
use crate::error::Result;
use crate::input::atom_files::AtomStyle;
use crate::output::FileRecord;
use crate::particles::HostAtoms;
use std::path::Path;
use std::sync::LazyLock;

pub struct DataFileWriter<'a> {
    /// The atoms, which must be at their home ranks.
    pub atoms: &'a HostAtoms,
    pub style: AtomStyle,
    pub title: &'a str,
    /// The sections of coefficients with their headings, or nothing.
    pub coefficients: &'a str,
}

/// Appends a value and a blank.
fn field(value: PrintfValue, text: &mut Vec<u8>) {
    static FORMATS: LazyLock<[PrintfFormat; 2]> =
        LazyLock::new(|| ["%d", "%.17g"].map(|text| PrintfFormat::new(text).unwrap()));
    FORMATS[usize::from(matches!(value, Float(_)))].write(value, text);
    text.push(b' ');
}

/// Appends the last `values` of a row, and ends its line.
fn row<'a>(values: impl IntoIterator<Item = PrintfValue<'a>>, text: &mut Vec<u8>) {
    values.into_iter().for_each(|value| field(value, text));
    text.pop();
    text.push(b'\n');
}

impl DataFileWriter<'_> {
    /// Every rank calls this.
    pub fn write(self, machine: &Machine, record: &FileRecord, path: &Path) -> Result<()> {
        let (comm, atoms) = (&machine.comm, self.atoms.atom_count(&machine.comm));
        whole_file(machine, record, path, &|file| {
            file.put(self.header(comm, atoms));
            if !self.coefficients.trim().is_empty() {
                file.put(format!("\n{}\n", self.coefficients.trim()));
            }
            if atoms > 0 {
                self.atoms(file);
            }
            for group in self.atoms.topology.groups.iter().filter(|group| group.count(comm) > 0) {
                let first = 1 + comm.concatenated(&[group.tuples.len()])[..comm.rank()].iter().sum::<usize>();
                file.put(format!("\n{}s\n\n", group.kind.title()));
                file.rows(group.tuples.len(), |index, text| {
                    let tuple = &group.tuples[index];
                    let numbers = [(first + index) as u64, tuple.kind + 1];
                    row(numbers.iter().chain(tuple.members()).map(|&number| Integer(number as i64)), text);
                });
            }
        })
    }

    /// The title, the header and the masses, which a data file has for all types or for none. Every rank calls this.
    fn header(&self, comm: &Communicator, atoms: u64) -> Vec<u8> {
        let (host, title) = (self.atoms, self.title.replace(['\n', '\r'], " "));
        let mut text = format!("{title}\n\n{atoms} atoms\n{} atom types\n", host.types());
        for group in host.topology.groups.iter().filter(|group| group.types > 0) {
            text += &format!("{} {1}s\n{2} {1} types\n", group.count(comm), group.kind.name(), group.types);
        }
        let (cell, mut text) = (&host.cell, (text + "\n").into_bytes());
        for (axis, names) in ["xlo xhi", "ylo yhi", "zlo zhi"].into_iter().enumerate() {
            row([Float(cell.low[axis]), Float(cell.high[axis]), Text(names)], &mut text);
        }
        if let Some(tilt) = cell.tilt {
            row(tilt.map(Float).into_iter().chain([Text("xy xz yz")]), &mut text);
        }
        if self.style != AtomStyle::Sphere && host.types() > 0 && host.masses.iter().all(Option::is_some) {
            text.extend(b"\nMasses\n\n");
            for (kind, &mass) in (1..).zip(host.masses.iter().flatten()) {
                row([Integer(kind), Float(mass)], &mut text);
            }
        }
        text
    }

    /// Writes the sections `Atoms` and `Velocities`.
    fn atoms(&self, file: &mut OrderedWriter) {
        let (host, style, is_sphere) = (self.atoms, self.style, self.style == AtomStyle::Sphere);
        file.put(format!("\nAtoms # {}\n\n", style.name()));
        file.rows(host.atoms.len(), |index, text| {
            let mut atom = host.atoms[index];
            host.cell.wrap(&mut atom.position, &mut atom.image);
            field(Integer(atom.id as i64), text);
            if style.has_bonds() {
                field(Integer(atom.molecule), text);
            }
            field(Integer(i64::from(atom.kind) + 1), text);
            if style.has_charges() {
                field(Float(atom.charge), text);
            }
            if is_sphere {
                field(Float(atom.diameter), text);
                field(Float(host.mass(&atom) / AtomStyle::sphere_volume(atom.diameter)), text);
            }
            atom.position.into_iter().for_each(|x| field(Float(x), text));
            row(atom.image.map(|image| Integer(image.into())), text);
        });
        file.put("\nVelocities\n\n");
        file.rows(host.atoms.len(), |index, text| {
            let (atom, spin) = (&host.atoms[index], is_sphere.then_some([0.0; 3]));
            let floats = atom.velocity.into_iter().chain(spin.into_iter().flatten());
            row([Integer(atom.id as i64)].into_iter().chain(floats.map(Float)), text);
        });
    }
}
