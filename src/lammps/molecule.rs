//! `molecule`: a template that `create_atoms` makes copies of.

use super::System;
use super::language::words::{Words, lacking, unknown};
use crate::error::{Error, Result};
use crate::input::atom_files::lines::{Lines, heading};
use crate::particles::Roll;
use serde::Deserialize;

/// Atoms and types count from 1.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Molecule {
    pub positions: Vec<[f64; 3]>,
    /// Without them, all are 1.
    #[serde(default)]
    pub types: Vec<u32>,
    #[serde(default)]
    pub charges: Vec<f64>,
    /// Each is its type and its atoms.
    #[serde(default)]
    pub bonds: Vec<[u64; 3]>,
    #[serde(default)]
    pub angles: Vec<[u64; 4]>,
}

impl Molecule {
    /// Whether it suits the types of `roll`, when its own are raised by `offset`.
    pub fn check(&self, roll: &Roll, offset: u32) -> Result<()> {
        let atoms = self.positions.len();
        let fits = |terms: &mut dyn Iterator<Item = &[u64]>, types: usize| {
            let within = |number: &u64, most: usize| (1..=most as u64).contains(number);
            terms.filter(|own| !within(&own[0], types) || !own[1..].iter().all(|atom| within(atom, atoms))).count() == 0
        };
        let is_known = |kind: &u32| (1..=roll.types() as u64).contains(&(u64::from(*kind) + u64::from(offset)));
        Err(Error::input(match () {
            () if atoms == 0 || [self.types.len(), self.charges.len()].iter().any(|&own| own != 0 && own != atoms) => {
                "each atom of a molecule needs a position, and a type and a charge if any has one"
            }
            () if self.positions.iter().flatten().chain(&self.charges).any(|own| !own.is_finite()) => {
                "the positions and charges of a molecule must be finite"
            }
            () if !self.types.iter().chain(self.types.is_empty().then_some(&1)).all(is_known) => {
                "the molecule has an atom type that the box lacks"
            }
            () if !fits(&mut self.bonds.iter().map(|own| &own[..]), roll.bond_types) => {
                "a bond of the molecule names an atom that it lacks, or a type beyond the box's `bond/types`"
            }
            () if !fits(&mut self.angles.iter().map(|own| &own[..]), roll.angle_types) => {
                "an angle of the molecule names an atom that it lacks, or a type beyond the box's `angle/types`"
            }
            () => return Ok(()),
        }))
    }
}

#[derive(Clone, Copy)]
enum Section {
    Positions,
    Types,
    Charges,
    Bonds,
    Angles,
    /// It follows from the bonds.
    Special,
}

const SECTIONS: [(&str, Section); 7] = [
    ("Coords", Section::Positions),
    ("Types", Section::Types),
    ("Charges", Section::Charges),
    ("Bonds", Section::Bonds),
    ("Angles", Section::Angles),
    ("Special Bond Counts", Section::Special),
    ("Special Bonds", Section::Special),
];

pub fn molecule(system: &mut System, words: &mut Words) -> Result<()> {
    let (id, name) = (words.name("the molecule's id")?, words.word("the file")?);
    let text = system.text_of_file(&name)?;
    let (mut counts, mut section) = ([0; 3], None);
    // Rows may come in any order, so each keeps its number.
    let mut rows: [Vec<(u64, [f64; 4])>; 6] = Default::default();
    let mut read = |given: &[&str]| {
        if given[0].starts_with(char::is_alphabetic) {
            let found = heading(given, &SECTIONS);
            section = Some(found.ok_or_else(|| unknown("the section", &given.join(" "), SECTIONS.map(|own| own.0)))?.1);
            return Ok(());
        }
        // Letter case matters only in the labels of types, which a header does not have.
        let mut words =
            Words::new(given.iter().map(|&word| if section.is_some() { word.into() } else { word.to_lowercase() }));
        let number = words.whole("the first number", 0)?;
        let Some(section) = section else {
            return match words.one_of("the header line", &["atoms", "bonds", "angles", "dihedrals", "impropers"])? {
                "dihedrals" | "impropers" if number > 0 => Err(lacking("a molecule with dihedrals or impropers")),
                name => {
                    ["atoms", "bonds", "angles"]
                        .iter()
                        .zip(&mut counts)
                        .filter(|own| *own.0 == name)
                        .for_each(|own| *own.1 = number);
                    Ok(())
                }
            };
        };
        let mut row = [0.0; 4];
        for (place, value) in row.iter_mut().enumerate().take([3, 1, 1, 3, 4, 0][section as usize]) {
            *value = match (section, place) {
                (Section::Positions | Section::Charges, _) => words.number("a value")?,
                (Section::Types, _) => (system.labels.kind(0, &mut words, usize::MAX)? + 1) as f64,
                (_, 0) => (system.labels.kind(section as usize - 2, &mut words, usize::MAX)? + 1) as f64,
                _ => words.whole("an atom", 1)? as f64,
            };
        }
        rows[section as usize].push((number, row));
        Ok(())
    };
    let mut lines = Lines::new(&name, text.as_bytes());
    let mut read_all = || -> Result<()> {
        lines.titles(1)?;
        while lines.next_content()? {
            read(&lines.words())?;
        }
        Ok(())
    };
    read_all().map_err(|error| lines.locate(error))?;
    let [atoms, bonds, angles] = counts;
    for ((rows, count), (section, _)) in rows.iter_mut().zip([atoms, atoms, atoms, bonds, angles]).zip(SECTIONS) {
        rows.sort_by_key(|row| row.0);
        if !(rows.iter().map(|row| row.0).eq(1..=count) || (rows.is_empty() && section == "Charges")) {
            return Err(Error::input(format!(
                "{name}: `{section}` must have the rows 1 to {count}; is the file cut short?"
            )));
        }
    }
    let of = |section: Section| rows[section as usize].iter().map(|row| row.1);
    let molecule = Molecule {
        positions: of(Section::Positions).map(|[x, y, z, _]| [x, y, z]).collect(),
        types: of(Section::Types).map(|row| row[0] as u32).collect(),
        charges: of(Section::Charges).map(|row| row[0]).collect(),
        bonds: of(Section::Bonds).map(|[kind, a, b, _]| [kind, a, b].map(|own| own as u64)).collect(),
        angles: of(Section::Angles).map(|row| row.map(|own| own as u64)).collect(),
    };
    system.molecules.insert(id, molecule.into());
    Ok(())
}
