//! Reads the rows of a data file that name atoms: `Atoms`, `Velocities`, `Bonds` and so on.

use super::header::LARGEST_IMAGE;
use super::sections::{DataFileReader, check_columns};
use crate::error::{Error, Result};
use crate::input::atom_files::AtomStyle;
use crate::input::atom_files::lines::{integer, malformed, positive, real, vector};
use crate::input::ensure;
use crate::particles::{Atom, BondedKind, BondedTuple, LARGEST_ID, TypeFamily};

/// Atom styles of LAMMPS that are not supported, and whose rows could be mistaken for those of one that is.
const UNSUPPORTED_STYLES: [&str; 12] =
    ["amoeba", "body", "dipole", "dpd", "electron", "ellipsoid", "hybrid", "line", "peri", "spin", "template", "tri"];

fn id(word: &str) -> Result<u64> {
    integer(word, "an atom's id", 1..=LARGEST_ID)
}

impl DataFileReader<'_> {
    /// Whether this rank keeps the atom while it reads. The atom's home rank is not yet known, as it depends on the
    /// largest id.
    fn keeps(&self, id: u64) -> bool {
        id % self.comm.size() as u64 == self.comm.rank() as u64
    }

    /// Refuses a `hint`, the comment after `Atoms`, that names a style with other columns than the script's.
    pub fn check_style(&self, hint: &str) -> Result<()> {
        let name = hint.split_once('/').map_or(hint, |(name, _accelerator)| name);
        let has_other_columns = AtomStyle::named(name).is_some_and(|named| named.columns() != self.style.columns());
        let fits = !has_other_columns && !UNSUPPORTED_STYLES.contains(&name);
        ensure(fits, format_args!("the file is for atom_style {name}, not {}", self.style.name()))
    }

    pub fn read_atom(&mut self, words: &[&str]) -> Result<()> {
        let (style, names) = (self.style, self.style.columns());
        let has_images = words.len() == names.len() + 3;
        if !has_images && words.len() != names.len() {
            let (found, style, names) = (words.len(), style.name(), names.join(" "));
            let expected = format!("atom_style {style} has `{names}`, then 3 image flags or none");
            return Err(malformed(format!("the row has {found} columns, but {expected}")));
        }
        let is_like_first = *self.has_images.get_or_insert(has_images) == has_images;
        ensure(is_like_first, "all rows of `Atoms` must have image flags, or none")?;
        let mut atom = Atom::new(id(words[0])?, 0, [0.0; 3]);
        if !self.keeps(atom.id) {
            return Ok(());
        }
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
        self.host.atoms.push(atom);
        Ok(())
    }

    pub fn sort_atoms(&mut self) -> Result<()> {
        self.host.atoms.sort_unstable_by_key(|atom| atom.id);
        let Some(pair) = self.host.atoms.windows(2).find(|pair| pair[0].id == pair[1].id) else { return Ok(()) };
        Err(Error::input(format!("`Atoms`, which ends here, has the id {} twice", pair[0].id)))
    }

    /// The index of an atom in this rank's list, or `None` if another rank keeps it.
    fn index_of(&self, id: u64) -> Result<Option<usize>> {
        if !self.keeps(id) {
            return Ok(None);
        }
        // If the ids have no gaps, the index follows from the id.
        let (atoms, guess) = (&self.host.atoms, ((id - 1) / self.comm.size() as u64) as usize);
        if atoms.get(guess).is_some_and(|atom| atom.id == id) {
            return Ok(Some(guess));
        }
        let index = atoms.binary_search_by_key(&id, |atom| atom.id);
        index.map(Some).map_err(|_| Error::input(format!("`Atoms` has no atom {id}")))
    }

    /// Reads a row of `Velocities`. Spheres do not rotate here, so their angular velocities are only checked.
    pub fn read_velocity(&mut self, words: &[&str]) -> Result<()> {
        let names = ["id", "vx", "vy", "vz", "wx", "wy", "wz"];
        check_columns(words, if self.style == AtomStyle::Sphere { &names } else { &names[..4] })?;
        if let Some(index) = self.index_of(id(words[0])?)? {
            self.host.atoms[index].velocity = self.file_cell.rotated(vector(&words[1..], "a velocity")?);
            words[4..].iter().try_for_each(|word| real(word, "a spin").map(drop))?;
        }
        Ok(())
    }

    pub fn read_tuple(&mut self, kind: BondedKind, words: &[&str]) -> Result<()> {
        check_columns(words, &["id", "type", "atom1", "atom2", "atom3", "atom4"][..2 + kind.arity()])?;
        integer(words[0], "the row's id", 0..=u64::MAX)?;
        let (tuple_type, mut members) = (self.type_index(TypeFamily::Bonded(kind), words[1])? as u64, [0; 4]);
        for (index, word) in words[2..].iter().enumerate() {
            let id = id(word)?;
            if members.contains(&id) {
                return Err(Error::input(format!("the {} has atom {id} twice", kind.name())));
            }
            // The rank that keeps the atom checks that it exists.
            self.index_of(id)?;
            members[index] = id;
        }
        if self.keeps(members[0]) {
            self.host.topology[kind].tuples.push(BondedTuple::new(tuple_type, &members));
        }
        Ok(())
    }
}
