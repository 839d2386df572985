//! The counts and the box at the top of a data file, and how the file's coordinates are brought into that box.

use crate::domain::Cell;
use crate::error::{Error, Result, suggestion};
use crate::input::atom_files::AtomStyle;
use crate::input::atom_files::lines::{LineReader, integer, malformed, quoted, real, spells, vector};
use crate::input::ensure;
use crate::input::vectors::{cross, direction, dot};
use crate::particles::{LARGEST_ID, MOST_BONDED_TYPES, MOST_TYPES, TypeFamily};

/// What a line of the header sets.
#[derive(Clone, Copy)]
enum HeaderKey {
    Count(TypeFamily),
    Types(TypeFamily),
    /// A line such as `extra bond per atom`, which reserves memory in LAMMPS and has no effect here.
    ExtraSlots,
    /// A count of things that no supported atom style has, such as ellipsoids.
    Unsupported,
    Bounds(usize),
    Tilt,
    /// The edge a, b or c (0 to 2) of a general triclinic cell, or its origin (3).
    CellVector(usize),
}

/// All keywords of the header: `atoms`, `bond types`, `xlo xhi` and so on.
fn keys() -> Vec<(String, HeaderKey)> {
    let mut keys = Vec::new();
    for family in TypeFamily::all() {
        let name = family.name();
        keys.push((format!("{name}s"), HeaderKey::Count(family)));
        keys.push((format!("{name} types"), HeaderKey::Types(family)));
        keys.extend((family != TypeFamily::Atom).then(|| (format!("extra {name} per atom"), HeaderKey::ExtraSlots)));
    }
    let mut add = |names: &[&str], key: fn(usize) -> HeaderKey| {
        keys.extend(names.iter().enumerate().map(|(index, &name)| (name.into(), key(index))));
    };
    add(&["extra special per atom"], |_| HeaderKey::ExtraSlots);
    add(&["ellipsoids", "lines", "triangles", "bodies", "crossterms"], |_| HeaderKey::Unsupported);
    add(&["xlo xhi", "ylo yhi", "zlo zhi"], HeaderKey::Bounds);
    add(&["xy xz yz"], |_| HeaderKey::Tilt);
    add(&["avec", "bvec", "cvec", "abc origin"], HeaderKey::CellVector);
    keys
}

/// The header of a data file. `counts` and `types` are indexed by [`TypeFamily::index`].
#[derive(Default)]
pub struct DataHeader {
    pub counts: [u64; TypeFamily::COUNT],
    pub types: [usize; TypeFamily::COUNT],
    bounds: [Option<[f64; 2]>; 3],
    tilt: Option<[f64; 3]>,
    vectors: [Option<[f64; 3]>; 4],
}

impl DataHeader {
    /// Reads up to the heading of the first section, or to the end of the file.
    pub fn read(lines: &mut LineReader, style: AtomStyle) -> Result<Self> {
        let (mut header, keys) = (Self::default(), keys());
        lines.titles(1)?;
        while lines.next_content()? {
            let words = lines.words();
            let is_value = |word: &str| !starts_with_letter(word) || word.parse::<f64>().is_ok();
            let (numbers, name) = words.split_at(words.iter().take_while(|word| is_value(word)).count());
            if numbers.is_empty() {
                break;
            }
            let Some((name, key)) = keys.iter().find(|(key, _)| spells(name, key)) else {
                let nearest = suggestion(&name.join(" "), keys.iter().map(|key| &*key.0));
                return Err(malformed(format!("{} has no header keyword{nearest}", quoted(lines.content()))));
            };
            header.set(name, *key, numbers, style)?;
        }
        let has_types = header.types[TypeFamily::Atom.index()] > 0;
        ensure(has_types, "the header ends without `atom types`; the first line of a data file is a title")?;
        Ok(header)
    }

    /// Stores the `numbers` that precede the keyword `name` on a line.
    fn set(&mut self, name: &str, key: HeaderKey, numbers: &[&str], style: AtomStyle) -> Result<()> {
        let what = &format!("`{name}`");
        let expected = match key {
            HeaderKey::Bounds(_) => 2,
            HeaderKey::Tilt | HeaderKey::CellVector(_) => 3,
            _ => 1,
        };
        if numbers.len() != expected {
            return Err(malformed(format!("{what} follows {} numbers, but takes {expected}", numbers.len())));
        }
        let count = |most: u64, allowed: bool| match integer(numbers[0], what, 0..=most)? {
            1.. if !allowed => Err(Error::input(format!("atom_style {} has no {name}", style.name()))),
            count => Ok(count),
        };
        let is_allowed = |family| !matches!(family, TypeFamily::Bonded(kind) if !style.allows(kind));
        match key {
            HeaderKey::Count(family) => self.counts[family.index()] = count(LARGEST_ID, is_allowed(family))?,
            HeaderKey::Types(family) => {
                let most = if family == TypeFamily::Atom { MOST_TYPES } else { MOST_BONDED_TYPES };
                self.types[family.index()] = count(most as u64, is_allowed(family))? as usize;
            }
            HeaderKey::ExtraSlots => _ = count(LARGEST_ID, true)?,
            HeaderKey::Unsupported => _ = count(LARGEST_ID, false)?,
            HeaderKey::Bounds(axis) => match [real(numbers[0], what)?, real(numbers[1], what)?] {
                [low, high] if low < high => self.bounds[axis] = Some([low, high]),
                _ => return Err(Error::input(format!("the first of {what} must be less than the second"))),
            },
            HeaderKey::Tilt => self.tilt = Some(vector(numbers, what)?),
            HeaderKey::CellVector(index) => self.vectors[index] = Some(vector(numbers, what)?),
        }
        Ok(())
    }

    /// The cell that the header describes, with LAMMPS's defaults for what it leaves out.
    pub fn file_cell(&self, periodic: [bool; 3]) -> Result<FileCell> {
        if self.vectors == [None; 4] {
            let [low, high] = [0, 1].map(|end| self.bounds.map(|bounds| bounds.unwrap_or([-0.5, 0.5])[end]));
            return FileCell::restricted(Cell { low, high, tilt: self.tilt, periodic });
        }
        let message = "the header above this line gives the box both by bounds and by vectors";
        ensure(self.bounds == [None; 3] && self.tilt.is_none(), message)?;
        let edges = [0, 1, 2].map(|edge| self.vectors[edge].unwrap_or([0, 1, 2].map(|axis| f64::from(axis == edge))));
        FileCell::general(edges, self.vectors[3].unwrap_or_default(), periodic)
    }
}

pub fn starts_with_letter(text: &str) -> bool {
    text.starts_with(char::is_alphabetic)
}

/// The largest image flag in a file. The limit leaves room in 32 bits for the crossings of a run.
pub const LARGEST_IMAGE: i32 = 1 << 29;

type Cartesian = [f64; 3];

pub struct FileCell {
    pub cell: Cell,
    /// The cell's axes in the file's coordinates, where those differ.
    axes: Option<[Cartesian; 3]>,
}

impl FileCell {
    /// A cell in LAMMPS's restricted form, with edge a along x and edge b in the xy plane.
    pub fn restricted(cell: Cell) -> Result<Self> {
        let is_normal = cell.volume().is_normal() && cell.widths().iter().all(|width| width.is_normal());
        ensure(is_normal, "the box above this line is too large, too small or too flat")?;
        Ok(Self { cell, axes: None })
    }

    /// Rotates a general triclinic cell about its origin, until edge a lies along x and edge b in the xy plane.
    pub fn general(edges: [Cartesian; 3], origin: Cartesian, periodic: [bool; 3]) -> Result<Self> {
        let [a, b, c] = edges;
        let Some((x, z)) = direction(a).zip(direction(cross(a, b))).filter(|_| dot(cross(a, b), c) > 0.0) else {
            return Err(Error::input("avec, bvec and cvec above this line must be right-handed and span a volume"));
        };
        let axes = [x, cross(z, x), z];
        let [a, b, c] = [a, b, c].map(|edge| axes.map(|axis| dot(axis, edge)));
        let high = [origin[0] + a[0], origin[1] + b[1], origin[2] + c[2]];
        let cell = Cell { low: origin, high, tilt: Some([b[0], c[0], c[1]]), periodic };
        Ok(Self { axes: Some(axes), ..Self::restricted(cell)? })
    }

    /// Rotates a vector of the file as the cell was rotated.
    pub fn rotated(&self, given: Cartesian) -> Cartesian {
        self.axes.map_or(given, |axes| axes.map(|axis| dot(axis, given)))
    }

    /// Wraps a position of the file into the cell, and updates its image flags. As in LAMMPS, the flag of an axis that
    /// is not periodic becomes 0.
    pub fn wrap(&self, mut position: Cartesian, mut image: [i32; 3]) -> Result<(Cartesian, [i32; 3])> {
        let cell = &self.cell;
        if self.axes.is_some() {
            let offset = self.rotated([0, 1, 2].map(|axis| position[axis] - cell.low[axis]));
            position = [0, 1, 2].map(|axis| cell.low[axis] + offset[axis]);
        }
        let fractional = cell.fractional(position);
        for (axis, name) in ["x", "y", "z"].into_iter().enumerate() {
            if !cell.periodic[axis] && !cell.spans(position, axis) {
                return Err(Error::input(format!("the atom lies outside the box along {name}, which is not periodic")));
            } else if !cell.periodic[axis] {
                image[axis] = 0;
            } else if fractional[axis].is_nan() || fractional[axis].abs() > LARGEST_IMAGE.into() {
                return Err(Error::input(format!("the atom lies over {LARGEST_IMAGE} box lengths away along {name}")));
            }
        }
        cell.wrap(&mut position, &mut image);
        Ok((position, image))
    }
}
