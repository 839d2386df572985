//! The sections of a data file, and those among them that describe types.

use super::atoms::Share;
use super::frame::Frame;
use super::header::{Family, Header, starts_with_letter};
use super::{CoefficientLine, Data, Labels, Section};
use crate::error::{Error, Result, suggestion};
use crate::input::atom_files::lines::{Lines, heading, integer, positive, quoted};
use crate::output::atoms::AtomStyle;
use crate::particles::Roll;
use std::collections::{HashMap, HashSet};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Content {
    /// The atoms, the bonds and so on.
    Members(Family),
    Velocities,
    Masses,
    Labels(Family),
    /// Those that no supported style takes have no [`Section`].
    Coefficients(Family, Option<Section>),
}

const SECTIONS: [(&str, Content); 26] = [
    ("Atoms", Content::Members(Family::Atom)),
    ("Bonds", Content::Members(Family::Bond)),
    ("Angles", Content::Members(Family::Angle)),
    ("Dihedrals", Content::Members(Family::Dihedral)),
    ("Impropers", Content::Members(Family::Improper)),
    ("Velocities", Content::Velocities),
    ("Masses", Content::Masses),
    ("Atom Type Labels", Content::Labels(Family::Atom)),
    ("Bond Type Labels", Content::Labels(Family::Bond)),
    ("Angle Type Labels", Content::Labels(Family::Angle)),
    ("Dihedral Type Labels", Content::Labels(Family::Dihedral)),
    ("Improper Type Labels", Content::Labels(Family::Improper)),
    ("Pair Coeffs", Content::Coefficients(Family::Atom, Some(Section::Pair))),
    ("PairIJ Coeffs", Content::Coefficients(Family::Atom, Some(Section::PairIJ))),
    ("Bond Coeffs", Content::Coefficients(Family::Bond, Some(Section::Bond))),
    ("Angle Coeffs", Content::Coefficients(Family::Angle, Some(Section::Angle))),
    ("Dihedral Coeffs", Content::Coefficients(Family::Dihedral, None)),
    ("Improper Coeffs", Content::Coefficients(Family::Improper, None)),
    ("BondBond Coeffs", Content::Coefficients(Family::Angle, None)),
    ("BondAngle Coeffs", Content::Coefficients(Family::Angle, None)),
    ("MiddleBondTorsion Coeffs", Content::Coefficients(Family::Dihedral, None)),
    ("EndBondTorsion Coeffs", Content::Coefficients(Family::Dihedral, None)),
    ("AngleTorsion Coeffs", Content::Coefficients(Family::Dihedral, None)),
    ("AngleAngleTorsion Coeffs", Content::Coefficients(Family::Dihedral, None)),
    ("BondBond13 Coeffs", Content::Coefficients(Family::Dihedral, None)),
    ("AngleAngle Coeffs", Content::Coefficients(Family::Improper, None)),
];

fn section(words: &[&str]) -> Option<(&'static str, Content)> {
    // Nearly every line starts with a number.
    words.first().filter(|word| starts_with_letter(word)).and_then(|_| heading(words, &SECTIONS))
}

pub struct Reader {
    pub style: AtomStyle,
    pub share: Share,
    pub frame: Frame,
    pub roll: Roll,
    /// Whether the first row of `Atoms` has image flags.
    pub has_images: Option<bool>,
    header: Header,
    /// By family, the type of each label.
    labels: [HashMap<String, usize>; 5],
    /// The family and the type of each label.
    labelled: HashSet<(usize, usize)>,
    coefficients: Vec<CoefficientLine>,
    seen: Vec<&'static str>,
}

impl Reader {
    /// After an error, `lines` stands at its place.
    pub fn read(lines: &mut Lines, style: AtomStyle, periodic: [bool; 3], share: Share) -> Result<Data> {
        let header = Header::read(lines, style)?;
        let frame = header.frame(periodic)?;
        let mut roll = Roll::new(frame.cell, header.types[Family::Atom as usize]);
        [_, roll.bond_types, roll.angle_types, _, _] = header.types;
        let (labels, labelled, coefficients, seen) = Default::default();
        let mut reader =
            Self { style, share, frame, roll, has_images: None, header, labels, labelled, coefficients, seen };
        while !lines.content().is_empty() {
            reader.section(lines)?;
            lines.next_content()?;
        }
        reader.finish()
    }

    fn section(&mut self, lines: &mut Lines) -> Result<()> {
        let (name, content) = section(&lines.words()).ok_or_else(|| self.not_a_section(lines.content()))?;
        let (rows, hint) = (self.rows(content), lines.hint().map(|hint| format!("{hint:.60}").to_lowercase()));
        self.admit(name, content, hint.as_deref())?;
        for row in 0..rows {
            lines.next_content()?;
            let words = lines.words();
            if words.is_empty() || section(&words).is_some() {
                let what = if words.is_empty() { "the file" } else { "the section" };
                return Err(Error::input(format!("{what} ends after {row} of the {rows} rows of `{name}`")));
            }
            match content {
                Content::Members(Family::Atom) => self.atom(&words),
                Content::Members(family) => self.term(family, &words),
                Content::Velocities => self.velocity(&words),
                Content::Masses => self.mass(&words),
                Content::Labels(family) => self.label(family, &words),
                Content::Coefficients(family, section) => self.numbered(family, section, &words).map(|words| {
                    let (style_hint, line) = (hint.clone(), lines.number);
                    self.coefficients.extend(section.map(|section| CoefficientLine {
                        section,
                        style_hint,
                        line,
                        words,
                    }))
                }),
            }?;
        }
        if content == Content::Members(Family::Atom) { self.sort_atoms() } else { Ok(()) }
    }

    fn not_a_section(&self, text: &str) -> Error {
        Error::input(match self.seen.last() {
            Some(last) if !starts_with_letter(text) => format!("`{last}` has more rows than the header says"),
            _ => format!("{} is not a supported section{}", quoted(text), suggestion(text, SECTIONS.map(|s| s.0))),
        })
    }

    fn rows(&self, content: Content) -> u64 {
        let types = |family: Family| self.header.types[family as usize] as u64;
        match content {
            Content::Members(family) => self.header.counts[family as usize],
            Content::Velocities => self.header.counts[Family::Atom as usize],
            Content::Masses => types(Family::Atom),
            Content::Coefficients(family, Some(Section::PairIJ)) => types(family) * (types(family) + 1) / 2,
            Content::Labels(family) | Content::Coefficients(family, _) => types(family),
        }
    }

    /// Whether a section may start here.
    fn admit(&mut self, name: &'static str, content: Content, hint: Option<&str>) -> Result<()> {
        if self.seen.contains(&name) {
            return Err(Error::input(format!("this is the second section `{name}`")));
        }
        self.seen.push(name);
        match content {
            Content::Members(Family::Atom) => hint.map_or(Ok(()), |hint| self.check_style(hint)),
            Content::Members(_) | Content::Velocities if self.rows(content) > 0 && !self.seen.contains(&"Atoms") => {
                Err(Error::input(format!("`{name}` must come after `Atoms`")))
            }
            Content::Masses if self.style == AtomStyle::Sphere => {
                Err(Error::input("atom_style sphere has no `Masses`: each atom has its own density"))
            }
            _ => Ok(()),
        }
    }

    /// The type, from 0, that a number or a label stands for.
    pub fn kind(&self, family: Family, word: &str) -> Result<usize> {
        let (types, name) = (self.header.types[family as usize], family.name());
        let number = word.parse::<usize>().ok().filter(|number| (1..=types).contains(number));
        number.map(|number| number - 1).or_else(|| self.labels[family as usize].get(word).copied()).ok_or_else(|| {
            let cause = format!("is neither one of the header's {types} {name} types nor a label from above");
            Error::input(format!("the {name} type {} {cause}", quoted(word)))
        })
    }

    fn mass(&mut self, words: &[&str]) -> Result<()> {
        check_columns(words, &["type", "mass"])?;
        let kind = self.kind(Family::Atom, words[0])?;
        match self.roll.masses[kind].replace(positive(words[1], "a mass")?) {
            Some(_) => Err(Error::input(format!("type {} has a mass already", kind + 1))),
            None => Ok(()),
        }
    }

    fn label(&mut self, family: Family, words: &[&str]) -> Result<()> {
        check_columns(words, &["type", "label"])?;
        let kind = integer(words[0], "the type", 1..=self.header.types[family as usize])? - 1;
        let (labels, label) = (&mut self.labels[family as usize], words[1]);
        if label.starts_with(|first: char| first.is_ascii_digit() || first == '*') {
            return Err(Error::input(format!("the label {} may not start with a digit or `*`", quoted(label))));
        }
        if !self.labelled.insert((family as usize, kind)) || labels.insert(label.into(), kind).is_some() {
            return Err(Error::input(format!("the type {} or the label {} is here twice", kind + 1, quoted(label))));
        }
        Ok(())
    }

    /// A row of coefficients, with numbers for its types.
    fn numbered(&self, family: Family, section: Option<Section>, words: &[&str]) -> Result<Vec<String>> {
        let types = if section == Some(Section::PairIJ) { 2 } else { 1 };
        let (types, rest) = words.split_at_checked(types).ok_or_else(|| Error::input("the row needs two types"))?;
        let types = types.iter().map(|word| Ok((self.kind(family, word)? + 1).to_string()));
        types.chain(rest.iter().map(|word| Ok(word.to_string()))).collect()
    }

    fn finish(self) -> Result<Data> {
        for (family, (name, _)) in Family::ALL.into_iter().zip(SECTIONS) {
            let count = self.header.counts[family as usize];
            if count > 0 && !self.seen.contains(&name) {
                let family = family.name();
                return Err(Error::input(format!(
                    "the file ends without `{name}`, but its header has {count} {family}s"
                )));
            }
        }
        let [atoms, bonds, angles, ..] = self.labels.map(|labels| {
            let mut names = vec![String::new(); labels.len()];
            labels.into_iter().for_each(|(label, kind)| names[kind] = label);
            names
        });
        let [.., dihedrals, impropers] = self.header.counts;
        let (roll, labels, coefficients) = (self.roll, Labels { atoms, bonds, angles }, self.coefficients);
        Ok(Data { roll, labels, coefficients, dihedrals, impropers })
    }
}

pub fn check_columns(words: &[&str], names: &[&str]) -> Result<()> {
    if words.len() == names.len() {
        return Ok(());
    }
    Err(Error::input(format!("the row has {} columns, but needs {}: {}", words.len(), names.len(), names.join(" "))))
}
