//! Reads a data file section by section. The rows of masses, labels and coefficients are parsed here too.

use super::header::{DataHeader, FileCell, starts_with_letter};
use super::{CoefficientLine, CoefficientSection, DataFile};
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

/// A section whose heading has been read.
pub struct Section {
    name: &'static str,
    /// The number of the heading's line.
    pub line: usize,
    pub rows: u64,
    /// The family whose members the section lists, as `Atoms` and `Bonds` do.
    pub family: Option<TypeFamily>,
}

impl Section {
    /// Goes to the next row, which has this number in the section, and gives its words.
    pub fn next_row<'a>(&self, row: u64, lines: &'a mut LineReader) -> Result<Vec<&'a str>> {
        lines.next_content()?;
        self.words_of(row, lines)
    }

    /// The words of the current line, which should be this `row` of the section.
    pub fn words_of<'a>(&self, row: u64, lines: &'a LineReader) -> Result<Vec<&'a str>> {
        let (words, Self { name, rows, .. }) = (lines.words(), self);
        if words.is_empty() || section_headed_by(&words).is_some() {
            let what = if words.is_empty() { "the file" } else { "the section" };
            return Err(malformed(format!("{what} ends after {row} of the {rows} rows of `{name}`")));
        }
        Ok(words)
    }
}

/// What is known of a file so far. After an error of a method, the current line is the one at fault.
pub struct DataFileReader {
    pub style: AtomStyle,
    pub file_cell: FileCell,
    pub host: HostAtoms,
    /// Whether the first row of `Atoms` has image flags.
    pub has_images: bool,
    header: DataHeader,
    /// The type that each label stands for, by [`TypeFamily::index`].
    labels: [HashMap<String, usize>; TypeFamily::COUNT],
    /// The indices of the family and of the type, for each type that has a label.
    labelled: HashSet<(usize, usize)>,
    coefficients: Vec<CoefficientLine>,
    /// The headings of the sections that have been read.
    seen: Vec<&'static str>,
}

impl DataFileReader {
    /// Reads the header.
    pub fn new(lines: &mut LineReader, style: AtomStyle, periodic: [bool; 3]) -> Result<Self> {
        let header = DataHeader::read(lines, style)?;
        let file_cell = header.file_cell(periodic)?;
        let mut host = HostAtoms::new(file_cell.cell, header.types[TypeFamily::Atom.index()]);
        host.topology.groups.iter_mut().zip(&header.types[1..]).for_each(|(group, &types)| group.types = types);
        let (labels, labelled, coefficients, seen) = Default::default();
        Ok(Self { style, file_cell, host, has_images: false, header, labels, labelled, coefficients, seen })
    }

    /// Reads on to the next section that has rows of atoms, velocities or bonded tuples, which the caller parses.
    pub fn next_long_section(&mut self, lines: &mut LineReader) -> Result<Option<Section>> {
        loop {
            // The header ends at the first heading, and a section at its last row.
            if !self.seen.is_empty() {
                lines.next_content()?;
            }
            if lines.content().is_empty() {
                return Ok(None);
            }
            let (name, content) =
                section_headed_by(&lines.words()).ok_or_else(|| self.not_a_section(lines.content()))?;
            let hint = lines.hint().map(|hint| format!("{hint:.60}").to_lowercase());
            self.begin_section(name, content, hint.as_deref())?;
            let family = if let Members(family) = content { Some(family) } else { None };
            let section = Section { name, line: lines.number, rows: self.row_count(content), family };
            for row in 0..section.rows {
                match content {
                    Members(TypeFamily::Atom) => {
                        lines.peek_content()?;
                        self.has_images = lines.words().len() > self.style.columns().len();
                        return Ok(Some(section));
                    }
                    Members(_) | Velocities => return Ok(Some(section)),
                    Masses => self.read_mass(&section.next_row(row, lines)?)?,
                    Labels(family) => self.read_label(family, &section.next_row(row, lines)?)?,
                    Coefficients(family, kind) => {
                        let types = if kind == Some(CoefficientSection::PairIJ) { 2 } else { 1 };
                        let words = self.with_type_numbers(family, types, &section.next_row(row, lines)?)?;
                        let (style_hint, line) = (hint.clone(), lines.number);
                        let kept = kind.map(|section| CoefficientLine { section, style_hint, line, words });
                        self.coefficients.extend(kept);
                    }
                }
            }
        }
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

    pub fn finish(self) -> Result<DataFile> {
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
