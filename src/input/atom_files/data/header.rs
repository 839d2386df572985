//! The counts and the box at the top of a data file.

use super::frame::Frame;
use crate::domain::Cell;
use crate::error::{Error, Result, suggestion};
use crate::input::atom_files::lines::{Lines, integer, quoted, real, spells, vector};
use crate::output::atoms::AtomStyle;
use crate::particles::{LARGEST_ID, MOST_TERM_TYPES, MOST_TYPES};

/// What has a count and types.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Family {
    Atom,
    Bond,
    Angle,
    Dihedral,
    Improper,
}

impl Family {
    pub const ALL: [Self; 5] = [Self::Atom, Self::Bond, Self::Angle, Self::Dihedral, Self::Improper];

    pub fn name(self) -> &'static str {
        ["atom", "bond", "angle", "dihedral", "improper"][self as usize]
    }

    pub fn members(self) -> usize {
        [1, 2, 3, 4, 4][self as usize]
    }

    fn is_in(self, style: AtomStyle) -> bool {
        [true, style.has_bonds(), style.has_angles(), style.has_dihedrals(), style.has_dihedrals()][self as usize]
    }
}

#[derive(Clone, Copy)]
enum Key {
    Count(Family),
    Types(Family),
    /// Room to set aside, which lists that grow have no use for.
    Extra,
    /// Of things that no supported atom style has.
    Foreign,
    Bounds(usize),
    Tilt,
    /// Three edges, and then the origin.
    Vector(usize),
}

const KEYS: [(&str, Key); 28] = [
    ("atoms", Key::Count(Family::Atom)),
    ("bonds", Key::Count(Family::Bond)),
    ("angles", Key::Count(Family::Angle)),
    ("dihedrals", Key::Count(Family::Dihedral)),
    ("impropers", Key::Count(Family::Improper)),
    ("atom types", Key::Types(Family::Atom)),
    ("bond types", Key::Types(Family::Bond)),
    ("angle types", Key::Types(Family::Angle)),
    ("dihedral types", Key::Types(Family::Dihedral)),
    ("improper types", Key::Types(Family::Improper)),
    ("extra bond per atom", Key::Extra),
    ("extra angle per atom", Key::Extra),
    ("extra dihedral per atom", Key::Extra),
    ("extra improper per atom", Key::Extra),
    ("extra special per atom", Key::Extra),
    ("ellipsoids", Key::Foreign),
    ("lines", Key::Foreign),
    ("triangles", Key::Foreign),
    ("bodies", Key::Foreign),
    ("crossterms", Key::Foreign),
    ("xlo xhi", Key::Bounds(0)),
    ("ylo yhi", Key::Bounds(1)),
    ("zlo zhi", Key::Bounds(2)),
    ("xy xz yz", Key::Tilt),
    ("avec", Key::Vector(0)),
    ("bvec", Key::Vector(1)),
    ("cvec", Key::Vector(2)),
    ("abc origin", Key::Vector(3)),
];

/// The arrays of counts and types are by [`Family`].
#[derive(Default)]
pub struct Header {
    pub counts: [u64; 5],
    pub types: [usize; 5],
    bounds: [Option<[f64; 2]>; 3],
    tilt: Option<[f64; 3]>,
    vectors: [Option<[f64; 3]>; 4],
}

impl Header {
    /// Stops at the name of the first section, or at the end of the file.
    pub fn read(lines: &mut Lines, style: AtomStyle) -> Result<Self> {
        let mut header = Self::default();
        lines.titles(1)?;
        while lines.next_content()? {
            let words = lines.words();
            let is_value = |word: &str| !starts_with_letter(word) || word.parse::<f64>().is_ok();
            let (numbers, name) = words.split_at(words.iter().take_while(|word| is_value(word)).count());
            if numbers.is_empty() {
                break;
            }
            let found = KEYS.iter().find(|(key, _)| spells(name, key));
            let Some(&(name, key)) = found else {
                let nearest =
                    if name.is_empty() { String::new() } else { suggestion(&name.join(" "), KEYS.map(|key| key.0)) };
                return Err(Error::input(format!("{} has no header keyword{nearest}", quoted(lines.content()))));
            };
            header.set(name, key, numbers, style)?;
        }
        if header.types[Family::Atom as usize] == 0 {
            return Err(Error::input("the header ends without `atom types`; the first line of a data file is a title"));
        }
        Ok(header)
    }

    fn set(&mut self, name: &str, key: Key, numbers: &[&str], style: AtomStyle) -> Result<()> {
        let what = &format!("`{name}`");
        let expected = match key {
            Key::Bounds(_) => 2,
            Key::Tilt | Key::Vector(_) => 3,
            _ => 1,
        };
        if numbers.len() != expected {
            return Err(Error::input(format!("{what} follows {} numbers, but takes {expected}", numbers.len())));
        }
        let count = |most: u64, allowed: bool| match integer(numbers[0], what, 0..=most)? {
            1.. if !allowed => Err(Error::input(format!("atom_style {} has no {name}", style.name()))),
            count => Ok(count),
        };
        match key {
            Key::Count(family) => self.counts[family as usize] = count(LARGEST_ID, family.is_in(style))?,
            Key::Types(family) => {
                let most = if family == Family::Atom { MOST_TYPES } else { MOST_TERM_TYPES };
                self.types[family as usize] = count(most as u64, family.is_in(style))? as usize;
            }
            Key::Extra | Key::Foreign => drop(count(LARGEST_ID, matches!(key, Key::Extra))?),
            Key::Bounds(axis) => match [real(numbers[0], what)?, real(numbers[1], what)?] {
                [low, high] if low < high => self.bounds[axis] = Some([low, high]),
                _ => return Err(Error::input(format!("the first of {what} must be less than the second"))),
            },
            Key::Tilt => self.tilt = Some(vector(numbers, what)?),
            Key::Vector(place) => self.vectors[place] = Some(vector(numbers, what)?),
        }
        Ok(())
    }

    /// What is not given has the default of LAMMPS.
    pub fn frame(&self, periodic: [bool; 3]) -> Result<Frame> {
        if self.vectors == [None; 4] {
            let [low, high] = [0, 1].map(|end| self.bounds.map(|bounds| bounds.unwrap_or([-0.5, 0.5])[end]));
            return Frame::upright(Cell { low, high, tilt: self.tilt, periodic });
        }
        if self.bounds != [None; 3] || self.tilt.is_some() {
            return Err(Error::input("the header above this line gives the box both by bounds and by vectors"));
        }
        let edges = [0, 1, 2].map(|edge| self.vectors[edge].unwrap_or([0, 1, 2].map(|axis| f64::from(axis == edge))));
        Frame::turned(edges, self.vectors[3].unwrap_or_default(), periodic)
    }
}

pub fn starts_with_letter(text: &str) -> bool {
    text.starts_with(char::is_alphabetic)
}
