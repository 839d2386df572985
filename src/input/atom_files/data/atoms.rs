//! Parses the rows of a data file that name atoms: `Atoms`, `Velocities`, `Bonds` and so on.

use super::header::LARGEST_IMAGE;
use super::sections::{DataFileReader, Section, check_columns};
use crate::error::{Error, Result};
use crate::input::atom_files::AtomStyle;
use crate::input::atom_files::lines::{LineReader, integer, malformed, positive, real, vector};
use crate::input::ensure;
use crate::particles::{Atom, BondedKind, BondedTuple, LARGEST_ID, TypeFamily};
use bytemuck::{Pod, Zeroable};
use std::ops::Range;

/// Atom styles of LAMMPS that are not supported, and whose rows could be mistaken for those of one that is.
const UNSUPPORTED_STYLES: [&str; 12] =
    ["amoeba", "body", "dipole", "dpd", "electron", "ellipsoid", "hybrid", "line", "peri", "spin", "template", "tri"];

fn id(word: &str) -> Result<u64> {
    integer(word, "an atom's id", 1..=LARGEST_ID)
}

/// A place that names an atom which may not exist. Only the atom's home rank can tell.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct AtomReference {
    pub id: u64,
    pub line: u64,
    pub column: u64,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct VelocityRow {
    pub id: u64,
    pub line: u64,
    pub velocity: [f64; 3],
}

/// What some rows of one section hold, in the order of the file.
#[derive(Default)]
pub struct ParsedRows {
    pub atoms: Vec<Atom>,
    pub velocities: Vec<VelocityRow>,
    pub tuples: Vec<BondedTuple>,
    pub references: Vec<AtomReference>,
}

impl ParsedRows {
    /// Moves the `later` rows here, which keeps their memory for the next ones.
    pub fn append(&mut self, later: &mut Self) {
        self.atoms.append(&mut later.atoms);
        self.velocities.append(&mut later.velocities);
        self.tuples.append(&mut later.tuples);
        self.references.append(&mut later.references);
    }
}

/// Parses the id in a column of the current row, and notes that this atom must exist.
type NamedId<'a> = &'a mut dyn FnMut(usize) -> Result<u64>;

impl DataFileReader {
    /// Refuses a `hint`, the comment after `Atoms`, that names a style with other columns than the script's.
    pub fn check_style(&self, hint: &str) -> Result<()> {
        let name = hint.split_once('/').map_or(hint, |(name, _accelerator)| name);
        let has_other_columns = AtomStyle::named(name).is_some_and(|named| named.columns() != self.style.columns());
        let fits = !has_other_columns && !UNSUPPORTED_STYLES.contains(&name);
        ensure(fits, format_args!("the file is for atom_style {name}, not {}", self.style.name()))
    }

    /// Goes to the next line that has content, which is this `row` of a long `section`, and adds what it holds to
    /// `parsed`. Atoms with the `known_ids` exist.
    pub fn read_row(
        &self,
        section: &Section,
        row: u64,
        lines: &mut LineReader,
        known_ids: &Range<u64>,
        parsed: &mut ParsedRows,
    ) -> Result<()> {
        lines.next_content()?;
        let (words, line) = (section.words_of(row, lines)?, lines.number as u64);
        let named_id = &mut |column: usize| {
            let id = id(words[column])?;
            parsed.references.extend((!known_ids.contains(&id)).then_some(AtomReference {
                id,
                line,
                column: column as u64,
            }));
            Ok(id)
        };
        match section.family {
            Some(TypeFamily::Atom) => self.atom(&words).map(|atom| parsed.atoms.push(atom)),
            Some(TypeFamily::Bonded(kind)) => self.tuple(kind, &words, named_id).map(|tuple| parsed.tuples.push(tuple)),
            None => self.velocity(&words, line, named_id).map(|velocity| parsed.velocities.push(velocity)),
        }
    }

    fn atom(&self, words: &[&str]) -> Result<Atom> {
        let (style, names) = (self.style, self.style.columns());
        let has_images = words.len() == names.len() + 3;
        if !has_images && words.len() != names.len() {
            let (found, style, names) = (words.len(), style.name(), names.join(" "));
            let expected = format!("atom_style {style} has `{names}`, then 3 image flags or none");
            return Err(malformed(format!("the row has {found} columns, but {expected}")));
        }
        ensure(has_images == self.has_images, "all rows of `Atoms` must have image flags, or none")?;
        let mut atom = Atom::new(id(words[0])?, 0, [0.0; 3]);
        let (words, flags) = words.split_at(names.len());
        let (properties, position) = words.split_at(names.len() - 3);
        for (&name, word) in names.iter().zip(properties) {
            match name {
                "mol" => atom.molecule = integer(word, "a molecule's id", -(LARGEST_ID as i64)..=LARGEST_ID as i64)?,
                "type" => atom.kind = self.type_index(TypeFamily::Atom, word)? as u32,
                "q" => atom.charge = real(word, "a charge")?,
                "diameter" => atom.diameter = real(word, "a diameter")?,
                "density" => atom.mass = positive(word, "a density")? * AtomStyle::sphere_volume(atom.diameter),
                _ => {}
            }
        }
        let is_valid = style != AtomStyle::Sphere || (atom.diameter >= 0.0 && atom.mass.is_normal());
        ensure(is_valid, "a diameter may not be negative, and must give a finite mass above 0")?;
        for (image, word) in atom.image.iter_mut().zip(flags) {
            *image = integer(word, "an image flag", -LARGEST_IMAGE..=LARGEST_IMAGE)?;
        }
        (atom.position, atom.image) = self.file_cell.wrap(vector(position, "a coordinate")?, atom.image)?;
        Ok(atom)
    }

    /// Parses a row of `Velocities`. Spheres do not rotate here, so their angular velocities are only checked.
    fn velocity(&self, words: &[&str], line: u64, named_id: NamedId) -> Result<VelocityRow> {
        let names = ["id", "vx", "vy", "vz", "wx", "wy", "wz"];
        check_columns(words, if self.style == AtomStyle::Sphere { &names } else { &names[..4] })?;
        let (id, velocity) = (named_id(0)?, self.file_cell.rotated(vector(&words[1..], "a velocity")?));
        words[4..].iter().try_for_each(|word| real(word, "a spin").map(drop))?;
        Ok(VelocityRow { id, line, velocity })
    }

    fn tuple(&self, kind: BondedKind, words: &[&str], named_id: NamedId) -> Result<BondedTuple> {
        check_columns(words, &["id", "type", "atom1", "atom2", "atom3", "atom4"][..2 + kind.arity()])?;
        integer(words[0], "the row's id", 0..=u64::MAX)?;
        let (tuple_type, mut members) = (self.type_index(TypeFamily::Bonded(kind), words[1])? as u64, [0; 4]);
        for index in 0..kind.arity() {
            let id = named_id(2 + index)?;
            if members.contains(&id) {
                return Err(Error::input(format!("the {} has atom {id} twice", kind.name())));
            }
            members[index] = id;
        }
        Ok(BondedTuple::new(tuple_type, &members))
    }
}
