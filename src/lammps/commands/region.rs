//! `region`: the shapes that select atoms and give a new box its size.

use super::lattice::bounding_box;
use crate::domain::Cell;
use crate::error::{Result, require};
use crate::input::vectors::dot;
use crate::lammps::System;
use crate::lammps::language::words::{Words, refuse_if};
use std::rc::Rc;

/// The coordinate that `INF` stands for.
const INF: f64 = 1e20;
/// The limit on the shapes in one union or intersection, with those of its members.
const MAX_SHAPES: usize = 1000;
const STYLES: [&str; 8] = ["block", "prism", "sphere", "cylinder", "plane", "union", "intersect", "delete"];

pub struct ScriptRegion {
    shape: Shape,
    /// `side in`: whether the region is the inside of its shape, and not the outside.
    is_inside: bool,
    shape_count: usize,
}

/// Each shape includes its surface. A `Cell` is a block or a prism. A cylinder's `center` is any point of its axis.
enum Shape {
    Cell(Cell),
    Sphere { center: [f64; 3], radius: f64 },
    Cylinder { axis: usize, center: [f64; 3], radius: f64, ends: [f64; 2] },
    Plane { point: [f64; 3], normal: [f64; 3] },
    Union(Vec<Rc<ScriptRegion>>),
    Intersection(Vec<Rc<ScriptRegion>>),
}

impl ScriptRegion {
    pub fn has(&self, position: [f64; 3]) -> bool {
        let from = |center: &[f64; 3]| [0, 1, 2].map(|axis| position[axis] - center[axis]);
        let is_between = |low: f64, high: f64, axis: usize| (low..=high).contains(&position[axis]);
        let is_in_shape = match &self.shape {
            Shape::Cell(cell @ Cell { tilt: None, .. }) => (0..3).all(|a| is_between(cell.low[a], cell.high[a], a)),
            Shape::Cell(cell) => cell.fractional(position).iter().all(|part| (0.0..=1.0).contains(part)),
            Shape::Sphere { center, radius } => dot(from(center), from(center)).sqrt() <= *radius,
            Shape::Cylinder { axis, center, radius, ends } => {
                let mut across = from(center);
                across[*axis] = 0.0;
                dot(across, across).sqrt() <= *radius && is_between(ends[0], ends[1], *axis)
            }
            Shape::Plane { point, normal } => dot(from(point), *normal) >= 0.0,
            Shape::Union(members) => members.iter().any(|member| member.has(position)),
            Shape::Intersection(members) => members.iter().all(|member| member.has(position)),
        };
        is_in_shape == self.is_inside
    }

    /// The lowest and the highest corner of a box around the region.
    pub fn bounds(&self) -> [[f64; 3]; 2] {
        let around = |center: [f64; 3], radius: f64| [-radius, radius].map(|reach| center.map(|x| x + reach));
        let everywhere = around([0.0; 3], INF);
        match &self.shape {
            _ if !self.is_inside => everywhere,
            Shape::Cell(cell) => bounds_of(cell),
            Shape::Sphere { center, radius } => around(*center, *radius),
            Shape::Cylinder { axis, center, radius, ends } => {
                let mut bounds = around(*center, *radius);
                [bounds[0][*axis], bounds[1][*axis]] = *ends;
                bounds
            }
            Shape::Plane { .. } => everywhere,
            Shape::Union(members) => members.iter().map(|member| member.bounds()).reduce(hull).unwrap_or(everywhere),
            Shape::Intersection(members) => members.iter().map(|member| member.bounds()).fold(everywhere, overlap),
        }
    }

    /// The cell that `create_box` makes of the region.
    pub fn cell(&self, periodic: [bool; 3]) -> Result<Cell> {
        let [low, high] = self.bounds();
        let is_bad = |axis: usize| low[axis].abs() >= INF || high[axis].abs() >= INF || low[axis] >= high[axis];
        require(!(0..3).any(is_bad), "the region must be bounded, and not empty")?;
        let cell = if let Shape::Cell(cell) = self.shape { cell } else { Cell { low, high, tilt: None, periodic } };
        Ok(Cell { periodic, ..cell })
    }
}

pub fn bounds_of(cell: &Cell) -> [[f64; 3]; 2] {
    if cell.tilt.is_some() { bounding_box([[0.0; 3], [1.0; 3]], |p| cell.cartesian(p)) } else { [cell.low, cell.high] }
}

/// The smallest box around two boxes.
fn hull(a: [[f64; 3]; 2], b: [[f64; 3]; 2]) -> [[f64; 3]; 2] {
    [[0, 1, 2].map(|n| a[0][n].min(b[0][n])), [0, 1, 2].map(|n| a[1][n].max(b[1][n]))]
}

/// The intersection of two boxes, each given by its lowest and its highest corner.
pub fn overlap(a: [[f64; 3]; 2], b: [[f64; 3]; 2]) -> [[f64; 3]; 2] {
    [[0, 1, 2].map(|n| a[0][n].max(b[0][n])), [0, 1, 2].map(|n| a[1][n].min(b[1][n]))]
}

pub fn region(system: &mut System, words: &mut Words) -> Result<()> {
    let id = words.word("the region's id")?;
    let style = words.one_of("the region style", &STYLES)?;
    if style == "delete" {
        return system.setup.region(&id).map(|_| drop(system.setup.regions.remove(&id)));
    }
    require(!system.setup.regions.contains_key(&id), format_args!("there is a region `{id:.60}` already"))?;
    let mut sizes = Words::new(words.until(&["side", "units", "move", "rotate", "open"]));
    let (mut is_inside, mut units) = (true, system.setup.lattice.spacings);
    while let Some(keyword) = words.keyword(&["side", "units"])? {
        match keyword {
            "side" => is_inside = words.choice("the side", &[("in", true), ("out", false)])?,
            _ => units = system.setup.lattice.units(words)?,
        }
    }
    let shape = shape(system, style, &mut sizes, units)?;
    sizes.finish()?;
    let members = if let Shape::Union(members) | Shape::Intersection(members) = &shape { &members[..] } else { &[] };
    let shape_count = 1 + members.iter().map(|member| member.shape_count).sum::<usize>();
    refuse_if(shape_count > MAX_SHAPES, format_args!("a region of more than {MAX_SHAPES} shapes"))?;
    system.setup.regions.insert(id, ScriptRegion { shape, is_inside, shape_count }.into());
    Ok(())
}

fn shape(system: &System, style: &str, words: &mut Words, units: [f64; 3]) -> Result<Shape> {
    let point = |words: &mut Words, what| words.vector(what).map(|p| [0, 1, 2].map(|axis| p[axis] * units[axis]));
    let ends = |words: &mut Words, axis: usize| {
        let mut end = |side: usize| match () {
            () if words.take("INF") => Ok([-INF, INF][side]),
            () if words.take("EDGE") => Ok(bounds_of(&system.atoms.cell()?)[side][axis]),
            () => words.number(["a lower bound", "an upper bound"][side]).map(|bound| units[axis] * bound),
        };
        let ends = [end(0)?, end(1)?];
        require(ends.is_sorted(), format_args!("the bounds {ends:?} are in the wrong order")).map(|()| ends)
    };
    Ok(match style {
        "block" | "prism" => {
            let bounds = [ends(words, 0)?, ends(words, 1)?, ends(words, 2)?];
            let tilt = (style == "prism").then(|| words.vector("a tilt")).transpose()?;
            let tilt = tilt.map(|[xy, xz, yz]| [xy * units[0], xz * units[0], yz * units[1]]);
            let [low, high] = [0, 1].map(|side| bounds.map(|ends| ends[side]));
            Shape::Cell(Cell { low, high, tilt, periodic: [false; 3] })
        }
        "sphere" => {
            Shape::Sphere { center: point(words, "the centre")?, radius: units[0] * words.non_negative("the radius")? }
        }
        "cylinder" => {
            let axis = words.choice("the axis", &[("x", 0), ("y", 1), ("z", 2)])?;
            let across = [[1, 2], [0, 2], [0, 1]][axis];
            let mut center = [0.0; 3];
            for other in across {
                center[other] = units[other] * words.number("the centre")?;
            }
            let radius = units[across[0]] * words.positive("the radius")?;
            Shape::Cylinder { axis, center, radius, ends: ends(words, axis)? }
        }
        "plane" => Shape::Plane { point: point(words, "the point")?, normal: point(words, "the normal")? },
        _ => {
            let count = words.whole("the number of regions", 1)?;
            let members = (0..count).map(|_| system.setup.region(&words.word("a region")?)).collect::<Result<_>>()?;
            if style == "union" { Shape::Union(members) } else { Shape::Intersection(members) }
        }
    })
}
