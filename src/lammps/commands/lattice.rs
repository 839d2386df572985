//! `lattice`. Its arithmetic has the order of LAMMPS's, since `velocity ... loop geom` hashes the bits of positions.

use crate::error::{Result, require};
use crate::input::vectors::{cross, direction, dot};
use crate::lammps::Setup;
use crate::lammps::language::words::Words;

type LatticeMatrix = [[f64; 3]; 3];
const AXES: LatticeMatrix = [[1.0, 0.0, 0.0], [0.0, 1.0, 0.0], [0.0, 0.0, 1.0]];
const FCC_BASIS: [[f64; 3]; 4] = [[0.0; 3], [0.5, 0.5, 0.0], [0.5, 0.0, 0.5], [0.0, 0.5, 0.5]];

#[derive(Clone)]
pub struct Lattice {
    /// The sites of a unit cell, as fractions of its edges.
    pub basis: Vec<[f64; 3]>,
    /// The lengths that `units lattice` counts in.
    pub spacings: [f64; 3],
    /// The edges of a unit cell, in units of `scale`.
    edges: LatticeMatrix,
    scale: f64,
    /// The directions of the lattice that lie along the axes of the box.
    orientation: LatticeMatrix,
    /// The shift of the lattice, in units of the spacings.
    origin: [f64; 3],
}

/// The lowest and the highest corner of a box around the image of `bounds` under an affine `map`.
pub fn bounding_box(bounds: [[f64; 3]; 2], map: impl Fn([f64; 3]) -> [f64; 3]) -> [[f64; 3]; 2] {
    let corners = || (0..8).map(|corner: usize| map([0, 1, 2].map(|axis| bounds[corner >> axis & 1][axis])));
    [f64::min, f64::max].map(|pick| [0, 1, 2].map(|axis| corners().map(|corner| corner[axis]).fold(f64::NAN, pick)))
}

impl Lattice {
    pub fn none(spacing: f64) -> Self {
        Self { basis: Vec::new(), spacings: [spacing; 3], edges: AXES, scale: 1.0, orientation: AXES, origin: [0.0; 3] }
    }

    /// The position of a point that is given in unit cells.
    pub fn position(&self, cells: [f64; 3]) -> [f64; 3] {
        let unrotated = [0, 1, 2].map(|axis| dot(self.edges.map(|edge| edge[axis]), cells) * self.scale);
        [0, 1, 2].map(|axis| dot(self.orientation[axis], unrotated) + self.spacings[axis] * self.origin[axis])
    }

    /// The inverse of [`Self::position`].
    pub fn cells(&self, position: [f64; 3]) -> [f64; 3] {
        let shifted = [0, 1, 2].map(|axis| position[axis] - self.spacings[axis] * self.origin[axis]);
        let unrotated = [0, 1, 2].map(|axis| dot(self.orientation.map(|row| row[axis]), shifted) / self.scale);
        [0, 1, 2].map(|n| dot(cross(self.edges[(n + 1) % 3], self.edges[(n + 2) % 3]), unrotated) / self.determinant())
    }

    fn determinant(&self) -> f64 {
        dot(self.edges[0], cross(self.edges[1], self.edges[2]))
    }

    pub fn volume_per_site(&self) -> f64 {
        self.determinant().abs() * self.scale.powi(3) / self.basis.len() as f64
    }

    /// Reads the value of a `units` keyword, and returns the factor that it puts on lengths along each axis.
    pub fn units(&self, words: &mut Words) -> Result<[f64; 3]> {
        words.choice("the unit", &[("lattice", self.spacings), ("box", [1.0; 3])])
    }
}

pub fn lattice(setup: &mut Setup, words: &mut Words) -> Result<()> {
    let style = words.one_of("the lattice", &["none", "sc", "bcc", "fcc", "hcp", "diamond", "custom"])?;
    let scale = words.positive("the scale")?;
    let mut new = Lattice::none(scale);
    if style == "none" {
        setup.lattice = new;
        return Ok(());
    }
    new.basis = match style {
        "sc" => vec![[0.0; 3]],
        "bcc" => vec![[0.0; 3], [0.5; 3]],
        "fcc" => FCC_BASIS.into(),
        "hcp" => {
            (new.edges[1][1], new.edges[2][2]) = (3f64.sqrt(), (8.0f64 / 3.0).sqrt());
            vec![[0.0; 3], [0.5, 0.5, 0.0], [0.5, 5.0 / 6.0, 0.5], [0.0, 1.0 / 3.0, 0.5]]
        }
        "diamond" => {
            let sites = |shift: f64| [0, 3, 2, 1].map(|site| FCC_BASIS[site].map(|fraction| fraction + shift));
            [sites(0.0), sites(0.25)].concat()
        }
        _ => Vec::new(),
    };
    let fractions = |words: &mut Words, what: &str| {
        let fraction = |word: &str| word.parse().ok().filter(|value| (0.0..1.0).contains(value));
        words.three(|words| words.parsed(what, "at least 0 and less than 1", fraction))
    };
    let mut spacings = None;
    let keywords = ["origin", "orient", "spacing", "a1", "a2", "a3", "basis"];
    while let Some(keyword) = words.keyword(&keywords[..if style == "custom" { 7 } else { 3 }])? {
        match keyword {
            "origin" => new.origin = fractions(words, "the origin")?,
            "basis" => new.basis.push(fractions(words, "a site")?),
            "spacing" => spacings = Some(words.three(|words| words.positive("a spacing"))?),
            "orient" => {
                let axis = words.choice("the axis", &[("x", 0), ("y", 1), ("z", 2)])?;
                new.orientation[axis] = words.three(|words| Ok(words.integer("an index", -9999..=9999)? as f64))?;
            }
            edge => new.edges[usize::from(edge.as_bytes()[1] - b'1')] = words.vector("an edge")?,
        }
    }
    let [x, y, z] = new.orientation;
    let is_right_handed = [dot(x, y), dot(y, z), dot(x, z)] == [0.0; 3] && dot(cross(x, y), z) > 0.0;
    require(is_right_handed, "the three `orient` directions must be orthogonal and right-handed")?;
    let has_sites = !new.basis.is_empty() && new.determinant().is_normal();
    require(has_sites, "a custom lattice needs a `basis` site, and edges that span a volume")?;
    new.orientation = new.orientation.map(|row| direction(row).unwrap_or_default());
    // In lj units the scale is a number density.
    let edge = (new.basis.len() as f64 / new.determinant().abs() / scale).powf(1.0 / 3.0);
    (new.scale, new.spacings) = (if setup.units.name == "lj" { edge } else { scale }, [0.0; 3]);
    let [low, high] = bounding_box([[0.0; 3], [1.0; 3]], |corner| new.position(corner));
    new.spacings = [0, 1, 2].map(|axis| spacings.map_or(high[axis] - low[axis], |given| given[axis] * new.scale));
    setup.lattice = new;
    Ok(())
}
