//! Reads a data file section by section. The rows of masses, labels and coefficients are parsed here too.

use super::header::{DataHeader, FileCell, starts_with_letter};
use super::{CoefficientLine, CoefficientSection, DataFile};
use crate::comm::Communicator;
use crate::error::{Error, Result, suggestion};
use crate::input::atom_files::AtomStyle;
use crate::input::atom_files::lines::{LineReader, heading, integer, malformed, positive, quoted};
use crate::input::ensure;
use crate::particles::{BondedKind, HostAtoms, TypeFamily};
use SectionKind::{Coefficients, Labels, Masses, Members, Velocities};
use std::collections::{HashMap, HashSet};
use std::sync::LazyLock;

#[derive(Clone, Copy, PartialEq, Eq)]
enum SectionKind {
    /// The rows of `Atoms`, `Bonds` and so on.
    Members(TypeFamily),
    Velocities,
    Masses,
    Labels(TypeFamily),
    /// Coefficients by type. The section is `None` for class 2 cross terms, which no supported style takes and which
    /// are skipped.
    Coefficients(TypeFamily, Option<CoefficientSection>),
}

/// The cross terms of class 2 force fields, whose sections have a row for each type of a kind.
const CROSS_TERMS: [(BondedKind, &[&str]); 3] = [
    (BondedKind::Angle, &["BondBond", "BondAngle"]),
    (BondedKind::Dihedral, &["MiddleBondTorsion", "EndBondTorsion", "AngleTorsion", "AngleAngleTorsion", "BondBond13"]),
    (BondedKind::Improper, &["AngleAngle"]),
];

/// The heading and the kind of every section that a data file can have.
static SECTIONS: LazyLock<Vec<(String, SectionKind)>> = LazyLock::new(|| {
    let mut sections = vec![("Velocities".into(), Velocities), ("Masses".into(), Masses)];
    let mut add = |heading: String, content| sections.push((heading, content));
    add("Pair Coeffs".into(), Coefficients(TypeFamily::Atom, Some(CoefficientSection::Pair)));
    add("PairIJ Coeffs".into(), Coefficients(TypeFamily::Atom, Some(CoefficientSection::PairIJ)));
    for family in TypeFamily::all() {
        let title = if let TypeFamily::Bonded(kind) = family { kind.title() } else { "Atom".into() };
        add(format!("{title}s"), Members(family));
        add(format!("{title} Type Labels"), Labels(family));
        if let TypeFamily::Bonded(kind) = family {
            add(format!("{title} Coeffs"), Coefficients(family, Some(CoefficientSection::Bonded(kind))));
        }
    }
    for (kind, names) in CROSS_TERMS {
        names.iter().for_each(|name| add(format!("{name} Coeffs"), Coefficients(TypeFamily::Bonded(kind), None)));
    }
    sections
});

fn section_headed_by(words: &[&str]) -> Option<(&'static str, SectionKind)> {
    // Most lines are rows, which start with a number and need no search of the table.
    words.first().filter(|word| starts_with_letter(word)).and_then(|_| heading(words, &SECTIONS))
}

pub struct DataFileReader<'a> {
    pub style: AtomStyle,
    pub comm: &'a Communicator,
    pub file_cell: FileCell,
    pub host: HostAtoms,
    /// Whether the first row of `Atoms` has image flags.
    pub has_images: Option<bool>,
    header: DataHeader,
    /// The type that each label stands for, by [`TypeFamily::index`].
    labels: [HashMap<String, usize>; TypeFamily::COUNT],
    /// The indices of the family and of the type, for each type that has a label.
    labelled: HashSet<(usize, usize)>,
    coefficients: Vec<CoefficientLine>,
    /// The headings of the sections that have been read.
    seen: Vec<&'static str>,
}

/// Reads the whole file. After an error, the current line of `lines` is the one at fault.
pub fn read(lines: &mut LineReader, style: AtomStyle, periodic: [bool; 3], comm: &Communicator) -> Result<DataFile> {
    let header = DataHeader::read(lines, style)?;
    let file_cell = header.file_cell(periodic)?;
    let mut host = HostAtoms::new(file_cell.cell, header.types[TypeFamily::Atom.index()]);
    host.topology.groups.iter_mut().zip(&header.types[1..]).for_each(|(group, &types)| group.types = types);
    let (labels, labelled, coefficients, seen) = Default::default();
    let mut reader =
        DataFileReader { style, comm, file_cell, host, has_images: None, header, labels, labelled, coefficients, seen };
    while !lines.content().is_empty() {
        reader.read_section(lines)?;
        lines.next_content()?;
    }
    reader.finish()
}

impl DataFileReader<'_> {
    fn read_section(&mut self, lines: &mut LineReader) -> Result<()> {
        let (name, content) = section_headed_by(&lines.words()).ok_or_else(|| self.not_a_section(lines.content()))?;
        let (rows, hint) = (self.row_count(content), lines.hint().map(|hint| format!("{hint:.60}").to_lowercase()));
        self.begin_section(name, content, hint.as_deref())?;
        for row in 0..rows {
            lines.next_content()?;
            let words = lines.words();
            if words.is_empty() || section_headed_by(&words).is_some() {
                let what = if words.is_empty() { "the file" } else { "the section" };
                return Err(malformed(format!("{what} ends after {row} of the {rows} rows of `{name}`")));
            }
            match content {
                Members(TypeFamily::Atom) => self.read_atom(&words)?,
                Members(TypeFamily::Bonded(kind)) => self.read_tuple(kind, &words)?,
                Velocities => self.read_velocity(&words)?,
                Masses => self.read_mass(&words)?,
                Labels(family) => self.read_label(family, &words)?,
                Coefficients(family, section) => {
                    let types = if section == Some(CoefficientSection::PairIJ) { 2 } else { 1 };
                    let words = self.with_type_numbers(family, types, &words)?;
                    let (style_hint, line) = (hint.clone(), lines.number);
                    let kept = section.map(|section| CoefficientLine { section, style_hint, line, words });
                    self.coefficients.extend(kept);
                }
            }
        }
        if content == Members(TypeFamily::Atom) { self.sort_atoms() } else { Ok(()) }
    }

    fn not_a_section(&self, text: &str) -> Error {
        let nearest = suggestion(text, SECTIONS.iter().map(|section| &*section.0));
        Error::input(match self.seen.last() {
            Some(last) if !starts_with_letter(text) => format!("`{last}` has more rows than the header says"),
            _ => format!("{} is not a supported section{nearest}", quoted(text)),
        })
    }

    fn row_count(&self, content: SectionKind) -> u64 {
        let types = |family: TypeFamily| self.header.types[family.index()] as u64;
        match content {
            Members(family) => self.header.counts[family.index()],
            Velocities => self.header.counts[TypeFamily::Atom.index()],
            Masses => types(TypeFamily::Atom),
            Coefficients(family, Some(CoefficientSection::PairIJ)) => types(family) * (types(family) + 1) / 2,
            Labels(family) | Coefficients(family, _) => types(family),
        }
    }

    /// Checks that a section may start here, and notes that it has been seen.
    fn begin_section(&mut self, name: &'static str, content: SectionKind, hint: Option<&str>) -> Result<()> {
        ensure(!self.seen.contains(&name), format_args!("this is the second section `{name}`"))?;
        self.seen.push(name);
        match content {
            Members(TypeFamily::Atom) => hint.map_or(Ok(()), |hint| self.check_style(hint)),
            Members(_) | Velocities if self.row_count(content) > 0 && !self.seen.contains(&"Atoms") => {
                Err(Error::input(format!("`{name}` must come after `Atoms`")))
            }
            Masses if self.style == AtomStyle::Sphere => {
                Err(Error::input("atom_style sphere has no `Masses`: each atom has its own density"))
            }
            _ => Ok(()),
        }
    }

    /// The type, from 0, that a number or a label stands for.
    pub fn type_index(&self, family: TypeFamily, word: &str) -> Result<usize> {
        let (types, name) = (self.header.types[family.index()], family.name());
        let number = word.parse::<usize>().ok().filter(|number| (1..=types).contains(number));
        number.map(|number| number - 1).or_else(|| self.labels[family.index()].get(word).copied()).ok_or_else(|| {
            let cause = format!("is neither one of the header's {types} {name} types nor a label from above");
            Error::input(format!("the {name} type {} {cause}", quoted(word)))
        })
    }

    fn read_mass(&mut self, words: &[&str]) -> Result<()> {
        check_columns(words, &["type", "mass"])?;
        let kind = self.type_index(TypeFamily::Atom, words[0])?;
        let earlier = self.host.masses[kind].replace(positive(words[1], "a mass")?);
        ensure(earlier.is_none(), format_args!("type {} has a mass already", kind + 1))
    }

    fn read_label(&mut self, family: TypeFamily, words: &[&str]) -> Result<()> {
        check_columns(words, &["type", "label"])?;
        let kind = integer(words[0], "the type", 1..=self.header.types[family.index()])? - 1;
        let (labels, label) = (&mut self.labels[family.index()], words[1]);
        let is_name = !label.starts_with(|first: char| first.is_ascii_digit() || first == '*');
        ensure(is_name, format_args!("the label {} may not start with a digit or `*`", quoted(label)))?;
        let is_new = self.labelled.insert((family.index(), kind)) && labels.insert(label.into(), kind).is_none();
        ensure(is_new, format_args!("the type {} or the label {} is here twice", kind + 1, quoted(label)))
    }

    /// A row of coefficients, in which labels of types are replaced by their numbers.
    fn with_type_numbers(&self, family: TypeFamily, type_count: usize, words: &[&str]) -> Result<Vec<String>> {
        let (types, rest) = words.split_at_checked(type_count).ok_or_else(|| malformed("the row needs two types"))?;
        let types = types.iter().map(|word| Ok((self.type_index(family, word)? + 1).to_string()));
        types.chain(rest.iter().map(|word| Ok(word.to_string()))).collect()
    }

    fn finish(self) -> Result<DataFile> {
        for (name, content) in SECTIONS.iter() {
            let (&Members(_), count) = (content, self.row_count(*content)) else { continue };
            if count > 0 && !self.seen.contains(&name.as_str()) {
                let plural = name.to_lowercase();
                return Err(malformed(format!("the file ends without `{name}`, but its header has {count} {plural}")));
            }
        }
        let labels = self.labels.map(|labels| {
            let mut names = vec![String::new(); labels.len()];
            labels.into_iter().for_each(|(label, kind)| names[kind] = label);
            names
        });
        Ok(DataFile { atoms: self.host, labels, coefficients: self.coefficients })
    }
}

pub fn check_columns(words: &[&str], names: &[&str]) -> Result<()> {
    if words.len() == names.len() {
        return Ok(());
    }
    Err(malformed(format!("the row has {} columns, but needs {}: {}", words.len(), names.len(), names.join(" "))))
}
