//! The cut of a flat block into tiles, each of which takes all the steps of a pass by itself.

use super::Walls;
use super::signals::Mark;
use crate::domain::{Local, Region};
use crate::grid::block::Block;
use crate::grid::overlap::Part;
use std::collections::HashMap;
use std::ops::Range;

/// It mirrors `Tile` in `kernels/leapfrog/tile.cu`.
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub struct Tile {
    start: [i32; 2],
    end: [i32; 2],
    /// Where the marks lie that drive the tile or its skirt, and those that are heard in the tile.
    marks: [[u32; 2]; 2],
}

impl Tile {
    pub fn region(&self) -> Region<Local> {
        let [[x0, y0], [x1, y1]] = [self.start, self.end].map(|corner| corner.map(i64::from));
        Region::new([x0, y0, 0], [x1, y1, 1])
    }

    pub fn marks<'a>(&self, all: &'a [Mark]) -> [&'a [Mark]; 2] {
        self.marks.map(|[start, end]| &all[start as usize..end as usize])
    }
}

pub struct Tiling {
    /// First come the rims, which hold all that other blocks need.
    pub tiles: Vec<Tile>,
    rims: usize,
    pub marks: Vec<Mark>,
    /// A box that is left to a faster kernel, which knows no walls, layers or marks. Its tiles that have marks
    /// are listed all the same, to be computed again.
    pub plain: Option<Region<Local>>,
}

/// A block, the axes along which it has neighbours, and its driven and heard points.
#[derive(Clone, Copy)]
pub struct Site<'a> {
    pub block: &'a Block,
    pub walls: &'a Walls,
    pub cut: [bool; 3],
    pub marks: [&'a [Mark]; 2],
}

impl Tiling {
    pub fn new(Site { block, walls, cut, marks }: Site, [width, height]: [usize; 2], leave_plain: bool) -> Self {
        let (interior, ghosts, size) = (block.layout.interior(), block.layout.ghosts, [width, height, 1]);
        let shrunk = |region: Region<Local>, by: [usize; 3]| {
            let by = by.map(|depth| depth as i64);
            Region::new([0, 1, 2].map(|a| region.start[a] + by[a]), [0, 1, 2].map(|a| region.end[a] - by[a]))
        };
        let whole_tiles = |region: Region<Local>| {
            let round = |corner: [i64; 3], up: i64| {
                [0, 1, 2].map(|a| (corner[a] + up * (size[a] as i64 - 1)).div_euclid(size[a] as i64) * size[a] as i64)
            };
            Region::new(round(region.start, 1), round(region.end, 0)).intersection(&interior)
        };
        let shown = block.region.intersection(&walls.grid).filter(|_| leave_plain);
        let plain = shown.and_then(|shown| whole_tiles(shrunk(shown.within(&block.region), ghosts)));
        let core = shrunk(interior, [0, 1, 2].map(|axis| if cut[axis] { ghosts[axis] } else { 0 }));

        let mut marked = HashMap::<[i64; 3], [Vec<Mark>; 2]>::new();
        for (kind, reach) in [ghosts, [0; 3]].into_iter().enumerate() {
            for mark in marks[kind] {
                let point = Region::new(mark.index(), mark.index().map(|index| index + 1));
                let Some(near) = point.grown(reach).intersection(&interior) else { continue };
                let first = [0, 1, 2].map(|a| near.start[a] / size[a] as i64 * size[a] as i64);
                for tile in Region::<Local>::new(first, near.end).tiles(size) {
                    marked.entry(tile.start).or_default()[kind].push(*mark);
                }
            }
        }

        let lies_in = |tile: &Region<Local>, region: &Region<Local>| tile.intersection(region) == Some(*tile);
        let is_needed = |tile: &Region<Local>| {
            !plain.is_some_and(|plain| lies_in(tile, &plain)) || marked.contains_key(&tile.start)
        };
        let (rest, rims): (Vec<_>, Vec<_>) =
            interior.tiles(size).filter(is_needed).partition(|tile| lies_in(tile, &core));
        let mut marks = Vec::new();
        let mut describe = |region: &Region<Local>| {
            let [start, end] = [region.start, region.end].map(|[x, y, _]| [x as i32, y as i32]);
            let own = marked.remove(&region.start).unwrap_or_default().map(|own| {
                let first = marks.len() as u32;
                marks.extend(own);
                [first, marks.len() as u32]
            });
            Tile { start, end, marks: own }
        };
        let tiles = rims.iter().chain(&rest).map(&mut describe).collect();
        Self { tiles, rims: rims.len(), marks, plain }
    }

    pub fn has_core(&self) -> bool {
        self.plain.is_some() || self.rims < self.tiles.len()
    }

    pub fn range(&self, part: Part) -> Range<usize> {
        match part {
            Part::Whole => 0..self.tiles.len(),
            Part::Rims => 0..self.rims,
            Part::Core => self.rims..self.tiles.len(),
        }
    }
}
