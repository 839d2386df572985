//! Writes a LAMMPS data file, with enough digits to give every number back exactly.

use super::sink::OrderedWriter;
use super::{Format, Value};
use crate::comm::Communicator;
use crate::device::host::Team;
use crate::error::Result;
use crate::input::atom_files::AtomStyle;
use crate::output::Record;
use crate::particles::{BondedGroup, Roll};
use std::path::Path;

pub struct DataFileWriter<'a> {
    /// The atoms, which must be at their home ranks.
    pub roll: &'a Roll,
    pub style: AtomStyle,
    pub title: &'a str,
    /// The sections of coefficients with their headings, or nothing.
    pub coefficients: &'a str,
}

impl DataFileWriter<'_> {
    /// Every rank calls this.
    pub fn write(self, comm: &Communicator, team: &Team, record: &Record, path: &Path) -> Result<()> {
        let Self { roll, style, title, coefficients } = self;
        let (atoms, rows) = (roll.atom_count(comm), RowFormatter::new()?);
        let counts = roll.topology.groups.each_ref().map(|group| group.count(comm));
        OrderedWriter::whole_file(comm, team, record, path, |sink| {
            sink.put(format!("{}\n\n", title.replace(['\n', '\r'], " ")));
            sink.put(rows.header(roll, style, atoms, &counts));
            if !coefficients.trim().is_empty() {
                sink.put(format!("\n{}\n", coefficients.trim()));
            }
            if atoms > 0 {
                rows.atoms(sink, roll, style);
            }
            roll.topology.groups.iter().for_each(|group| rows.tuples(sink, comm, group));
        })
    }
}

struct RowFormatter {
    integer: Format,
    float: Format,
}

impl RowFormatter {
    fn new() -> Result<Self> {
        Ok(Self { integer: Format::new("%d")?, float: Format::new("%.17g")? })
    }

    fn row<'a>(&self, values: impl IntoIterator<Item = Value<'a>>, text: &mut Vec<u8>) {
        for value in values {
            if matches!(value, Value::Float(_)) { &self.float } else { &self.integer }.write(value, text);
            text.push(b' ');
        }
        text.pop();
        text.push(b'\n');
    }

    /// The header and the masses, which a data file has for all types or for none.
    fn header(&self, roll: &Roll, style: AtomStyle, atoms: u64, tuple_counts: &[u64]) -> Vec<u8> {
        let mut text = format!("{atoms} atoms\n{} atom types\n", roll.types());
        for (group, count) in roll.topology.groups.iter().zip(tuple_counts).filter(|(group, _)| group.types > 0) {
            text += &format!("{count} {}\n{} {} types\n", group.kind.plural(), group.types, group.kind.name());
        }
        let (cell, mut text) = (&roll.cell, (text + "\n").into_bytes());
        for (axis, names) in ["xlo xhi", "ylo yhi", "zlo zhi"].into_iter().enumerate() {
            self.row([Value::Float(cell.low[axis]), Value::Float(cell.high[axis]), Value::Text(names)], &mut text);
        }
        if let Some(tilt) = cell.tilt {
            self.row(tilt.map(Value::Float).into_iter().chain([Value::Text("xy xz yz")]), &mut text);
        }
        if style != AtomStyle::Sphere && roll.types() > 0 && roll.masses.iter().all(Option::is_some) {
            text.extend(b"\nMasses\n\n");
            for (kind, &mass) in (1..).zip(roll.masses.iter().flatten()) {
                self.row([Value::Integer(kind), Value::Float(mass)], &mut text);
            }
        }
        text
    }

    fn atoms(&self, sink: &mut OrderedWriter, roll: &Roll, style: AtomStyle) {
        let is_sphere = style == AtomStyle::Sphere;
        sink.put(format!("\nAtoms # {}\n\n", style.name()));
        sink.rows(roll.atoms.len(), |place, text| {
            let mut atom = roll.atoms[place];
            roll.cell.wrap(&mut atom.position, &mut atom.image);
            let sphere = is_sphere.then(|| [atom.diameter, roll.mass(&atom) / AtomStyle::sphere_volume(atom.diameter)]);
            let integers =
                [Some(atom.id as i64), style.has_bonds().then_some(atom.molecule), Some(atom.kind as i64 + 1)];
            let floats = style.has_charges().then_some(atom.charge).into_iter().chain(sphere.into_iter().flatten());
            let values = integers.into_iter().flatten().map(Value::Integer);
            let values = values.chain(floats.chain(atom.position).map(Value::Float));
            self.row(values.chain(atom.image.map(|image| Value::Integer(image.into()))), text);
        });
        sink.put("\nVelocities\n\n");
        sink.rows(roll.atoms.len(), |place, text| {
            let (atom, spin) = (&roll.atoms[place], is_sphere.then_some([0.0; 3]));
            let floats = atom.velocity.into_iter().chain(spin.into_iter().flatten());
            self.row([Value::Integer(atom.id as i64)].into_iter().chain(floats.map(Value::Float)), text);
        });
    }

    fn tuples(&self, sink: &mut OrderedWriter, comm: &Communicator, group: &BondedGroup) {
        let counts = comm.all_gather(group.tuples.len());
        if counts.iter().all(|&count| count == 0) {
            return;
        }
        let first = 1 + counts[..comm.rank()].iter().sum::<usize>();
        sink.put(format!("\n{}s\n\n", group.kind.title()));
        sink.rows(group.tuples.len(), |place, text| {
            let tuple = &group.tuples[place];
            let numbers = [(first + place) as u64, tuple.kind + 1].into_iter().chain(tuple.members().iter().copied());
            self.row(numbers.map(|number| Value::Integer(number as i64)), text);
        });
    }
}
