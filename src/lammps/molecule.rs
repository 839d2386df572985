//! `molecule`: a template that `create_atoms` makes copies of, from a molecule file or from a table of a case.

use super::System;
use super::language::words::{Words, unknown};
use crate::error::{Error, Result, require, suggestion};
use crate::input::atom_files::lines::{LineReader, heading};
use crate::input::document::{read, refusal};
use crate::particles::{BondedKind, BondedTuple, HostAtoms, Topology, TypeFamily};
use serde::Deserialize;

#[derive(Clone, Debug, Default, Deserialize)]
pub struct Molecule {
    pub positions: Vec<[f64; 3]>,
    /// The atoms' types, from 1. If there are none, all are 1.
    #[serde(default)]
    pub types: Vec<u32>,
    #[serde(default)]
    pub charges: Vec<f64>,
    /// The members of the tuples are the numbers of the molecule's atoms, from 1.
    #[serde(skip)]
    pub topology: Topology,
}

impl Molecule {
    /// Reads the `table` at `key` of a case. Each row of `bonds`, `angles` and so on is a type and then the atoms.
    pub fn of_case(key: &str, table: toml::Value) -> Result<Self> {
        let known = || ["positions", "types", "charges"].into_iter().chain(BondedKind::ALL.map(BondedKind::plural));
        let mut names = table.as_table().into_iter().flat_map(|table| table.keys());
        if let Some(name) = names.find(|name| !known().any(|known| known == *name)) {
            return Err(refusal(&format!("{key}.{name}"), format!("unknown key{}", suggestion(name, known()))));
        }
        let mut molecule: Self = read(key, table.clone())?;
        for group in &mut molecule.topology.groups {
            let Some(rows) = table.get(group.kind.plural()) else { continue };
            let (key, arity) = (format!("{key}.{}", group.kind.plural()), group.kind.arity());
            for (index, row) in read::<Vec<Vec<u64>>>(&key, rows.clone())?.iter().enumerate() {
                if row.len() != 1 + arity {
                    return Err(refusal(&format!("{key}[{index}]"), format!("give a type and {arity} atoms")));
                }
                group.tuples.push(BondedTuple::new(row[0].wrapping_sub(1), &row[1..]));
            }
        }
        Ok(molecule)
    }

    /// Checks that the molecule suits the types of the `host` box, when its atom types are raised by `offset`.
    pub fn check(&self, host: &HostAtoms, offset: u32) -> Result<()> {
        let atoms = self.positions.len();
        let is_complete = atoms > 0 && [self.types.len(), self.charges.len()].iter().all(|&n| n == 0 || n == atoms);
        require(is_complete, "each atom of a molecule needs a position, and a type and a charge if any has one")?;
        let is_finite = self.positions.iter().flatten().chain(&self.charges).all(|value| value.is_finite());
        require(is_finite, "the positions and charges of a molecule must be finite")?;
        let is_known = |kind: &u32| (1..=host.types() as u64).contains(&(u64::from(*kind) + u64::from(offset)));
        let mut types = self.types.iter().chain(self.types.is_empty().then_some(&1));
        require(types.all(is_known), "the molecule has an atom type that the box lacks")?;
        for group in &self.topology.groups {
            let fits = |tuple: &BondedTuple| {
                let known_members = tuple.members().iter().filter(|&&member| member <= atoms as u64).count();
                known_members == group.kind.arity() && tuple.kind < host.topology[group.kind].types as u64
            };
            let name = group.kind.name();
            let fault = format_args!("an atom that it lacks, or a type beyond the box's `{name}/types`");
            require(group.tuples.iter().all(fits), format_args!("one of the molecule's {name}s names {fault}"))?;
        }
        Ok(())
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Section {
    Positions,
    Types,
    Charges,
    Tuples(BondedKind),
    /// The 1-2, 1-3 and 1-4 neighbours. They are skipped, since they follow from the bonds.
    Special,
}

/// `molecule ID FILE`.
pub fn molecule(system: &mut System, words: &mut Words) -> Result<()> {
    let (id, name) = (words.name("the molecule's id")?, words.word("the file")?);
    let of_atoms = [("Coords", Section::Positions), ("Types", Section::Types), ("Charges", Section::Charges)];
    let special = ["Special Bond Counts", "Special Bonds"].map(|name| (name, Section::Special));
    let mut sections = Vec::from_iter(of_atoms.iter().chain(&special).map(|&(name, kind)| (name.to_owned(), kind)));
    sections.extend(BondedKind::ALL.map(|kind| (kind.title() + "s", Section::Tuples(kind))));
    let counted = Vec::from_iter(["atoms"].into_iter().chain(BondedKind::ALL.map(BondedKind::plural)).zip(0..));

    let text = system.text_of_file(&name)?;
    let (mut lines, labels) = (LineReader::new(&name, text.as_bytes()), &system.setup.labels);
    // `counts` has the header's numbers. Rows may come in any order, so each keeps its number with its values.
    let (mut molecule, mut counts, mut rows, mut section) =
        (Molecule::default(), [0; TypeFamily::COUNT], Vec::new(), None);
    let mut read_rows = || {
        lines.titles(1)?;
        while lines.next_content()? {
            let given = lines.words();
            if given[0].starts_with(char::is_alphabetic) {
                let refusal = || unknown("the section", &given.join(" "), sections.iter().map(|(name, _)| &**name));
                section = Some(heading(&given, &sections).ok_or_else(refusal)?.1);
                continue;
            }
            // Letter case matters only in the labels of types, which a header does not have.
            let spelt = |word: &&str| if section.is_some() { word.to_string() } else { word.to_lowercase() };
            let words = &mut Words::new(given.iter().map(spelt));
            let (number, mut values) = (words.whole("the first number", 0)?, [0.0; 3]);
            match section {
                None => counts[words.choice("the header line", &counted)?] = number,
                Some(Section::Positions) => values = words.vector("a value")?,
                Some(Section::Charges) => values[0] = words.number("a value")?,
                Some(Section::Types) => values[0] = (labels.read_type(TypeFamily::Atom, words, usize::MAX)? + 1) as f64,
                Some(Section::Tuples(kind)) => {
                    let tuple_type = labels.read_type(TypeFamily::Bonded(kind), words, usize::MAX)? as u64;
                    let members = (0..kind.arity()).map(|_| words.whole("an atom", 1)).collect::<Result<Vec<_>>>()?;
                    molecule.topology[kind].tuples.push(BondedTuple::new(tuple_type, &members));
                }
                Some(Section::Special) => continue,
            }
            rows.extend(section.map(|content| (number, content, values)));
        }
        Ok(())
    };
    read_rows().map_err(|error| lines.locate(error))?;

    rows.sort_unstable_by_key(|(number, ..)| *number);
    let rows_of = |section: Section| rows.iter().filter(move |(_, content, _)| *content == section);
    for (heading, content) in sections {
        let count = match content {
            Section::Tuples(kind) => counts[TypeFamily::Bonded(kind).index()],
            Section::Charges | Section::Special if rows_of(content).next().is_none() => 0,
            _ => counts[0],
        };
        if !rows_of(content).map(|(number, ..)| *number).eq(1..=count) {
            let message = format!("`{heading}` must have the rows 1 to {count}; is the file cut short?");
            return Err(Error::input(message).at_place(name));
        }
    }
    molecule.positions = rows_of(Section::Positions).map(|(.., values)| *values).collect();
    molecule.types = rows_of(Section::Types).map(|(.., values)| values[0] as u32).collect();
    molecule.charges = rows_of(Section::Charges).map(|(.., values)| values[0]).collect();
    system.setup.molecules.insert(id, molecule.into());
    Ok(())
}
