//! `read_data`.

use super::{Labels, bonded, pair};
use crate::comm::Communicator;
use crate::domain::Cell;
use crate::error::{Error, Result};
use crate::input::atom_files::data;
use crate::input::atom_files::data::{CoefficientLine, Section};
use crate::lammps::System;
use crate::lammps::language::words::{Words, lacking};
use crate::particles::{Atom, MOST_TERM_TYPES, MOST_TYPES, Roll};
use bytemuck::{bytes_of, cast_slice};
use serde::{Deserialize, Serialize};
use std::path::Path;

/// Lists grow as they need to, so the room that these ask for is not needed.
pub const ROOM: [&str; 5] = [
    "extra/bond/per/atom",
    "extra/angle/per/atom",
    "extra/dihedral/per/atom",
    "extra/improper/per/atom",
    "extra/special/per/atom",
];

/// All of a data file but its atoms, bonds and angles, which is what a replay needs of it.
#[derive(Clone, Serialize, Deserialize)]
struct Outline {
    cell: Cell,
    masses: Vec<Option<f64>>,
    bond_types: usize,
    angle_types: usize,
    /// Of atoms, bonds and angles.
    counts: [u64; 3],
    labels: [Vec<String>; 3],
    coefficients: Vec<CoefficientLine>,
    has_torsions: bool,
}

pub fn read_data(system: &mut System, words: &mut Words) -> Result<()> {
    let (name, mut takes_coefficients, mut more) = (words.word("the file")?, true, [0; 3]);
    let keywords = [&["extra/atom/types", "extra/bond/types", "extra/angle/types", "nocoeff"], &ROOM[..]].concat();
    while let Some(keyword) = words.keyword(&keywords)? {
        match keywords.iter().position(|own| *own == keyword) {
            Some(family @ ..3) => more[family] = words.whole("the number of types", 0)? as usize,
            Some(3) => takes_coefficients = false,
            _ => drop(words.whole(keyword, 0)?),
        }
    }
    system.check_no_box()?;
    let (path, mut read) = (system.input(&name), None);
    let mut outline = system.content_of(&path, |system| {
        let (outline, roll) = read_file(system, &path)?;
        read = Some(roll);
        Ok(outline)
    })?;
    outline.coefficients.retain(|_| takes_coefficients);
    if let Some(roll) = read.as_ref().filter(|_| system.keeps_history() && !system.has_written(&path)) {
        let (atoms, coefficients) = (checksum_of_atoms(&system.comm, roll), outline.checksum_of_coefficients());
        system.journal.history.enter_data(
            format!("read_data of {} atoms with the checksum {atoms:08x}", outline.counts[0]),
            format!("read_data of masses and coefficients with the checksum {coefficients:08x}"),
            system.clock.career.runs,
        );
    }

    let mut roll = read.filter(|_| system.is_live()).unwrap_or_else(|| Roll::new(outline.cell, 0));
    (roll.masses, roll.bond_types, roll.angle_types) =
        (outline.masses, outline.bond_types + more[1], outline.angle_types + more[2]);
    if roll.types() + more[0] > MOST_TYPES || roll.bond_types.max(roll.angle_types) > MOST_TERM_TYPES {
        return Err(lacking(format_args!(
            "having more than {MOST_TYPES} atom or {MOST_TERM_TYPES} bond or angle types"
        )));
    }
    roll.masses.resize(roll.types() + more[0], None);
    let [atoms, bonds, angles] = outline.counts;
    system.labels = Labels(outline.labels.map(|names| names.into_iter().zip(0..).collect()));
    (system.roll, system.expected, system.has_torsions) = (Some(roll), atoms as f64, outline.has_torsions);
    for line in &outline.coefficients {
        apply(system, line).map_err(|error| error.at(format_args!("{}:{}", path.display(), line.line)))?;
    }
    system.say(format_args!("Read {atoms} atoms, {bonds} bonds and {angles} angles from {name}"));
    Ok(())
}

fn read_file(system: &System, path: &Path) -> Result<(Outline, Roll)> {
    let data::Data { roll, labels, coefficients, dihedrals, impropers } =
        data::read(&system.comm, path, system.style, system.periodic)?;
    let outline = Outline {
        cell: roll.cell,
        masses: roll.masses.clone(),
        bond_types: roll.bond_types,
        angle_types: roll.angle_types,
        counts: roll.counts(&system.comm),
        labels: [labels.atoms, labels.bonds, labels.angles],
        coefficients,
        has_torsions: dihedrals + impropers > 0,
    };
    Ok((outline, roll))
}

impl Outline {
    fn checksum_of_coefficients(&self) -> u32 {
        let lines: Vec<_> = self.coefficients.iter().map(|line| (line.section, &line.words)).collect();
        crc32fast::hash(serde_json::json!([self.masses, lines]).to_string().as_bytes())
    }
}

/// Of the cell, the atoms and their bonds, in any order and on any ranks. Reals are rounded, so that the last bits of
/// another machine's arithmetic make no difference. Every rank calls this.
fn checksum_of_atoms(comm: &Communicator, roll: &Roll) -> u32 {
    let rounded =
        |values: &[f64]| values.iter().flat_map(|&value| (value as f32 + 0.0).to_le_bytes()).collect::<Vec<_>>();
    let of_atom = |atom: &Atom| {
        let (place, others) = (roll.cell.unwrapped(atom.position, atom.image), [atom.charge, atom.mass, atom.diameter]);
        let numbers = [atom.id, atom.molecule as u64, atom.kind.into()];
        crc32fast::hash(&[cast_slice(&numbers), &rounded([place, atom.velocity, others].as_flattened())[..]].concat())
    };
    let bonds = roll.bonds.iter().map(bytes_of).chain(roll.angles.iter().map(bytes_of)).map(crc32fast::hash);
    let own = roll.atoms.iter().map(of_atom).chain(bonds).fold(0, u32::wrapping_add);
    let cell =
        crc32fast::hash(&rounded([roll.cell.low, roll.cell.high, roll.cell.tilt.unwrap_or_default()].as_flattened()));
    comm.all_gather(own).into_iter().fold(cell, u32::wrapping_add)
}

fn apply(system: &mut System, CoefficientLine { section, style_hint, words, .. }: &CoefficientLine) -> Result<()> {
    let twice = words.first().filter(|_| *section == Section::Pair);
    let words = &mut Words::new(twice.into_iter().chain(words));
    let result = match section {
        Section::Pair | Section::PairIJ => pair::pair_coeff(system, words),
        Section::Bond => bonded::bond_coeff(system, words),
        Section::Angle => bonded::angle_coeff(system, words),
    };
    result.and_then(|()| words.finish()).map_err(|error| {
        let hint = style_hint.as_ref().map_or(String::new(), |style| format!(" are for the style {style}, and"));
        Error::input(format!("{error}; these coefficients{hint} can be left out with `read_data ... nocoeff`"))
    })
}
