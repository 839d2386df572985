//! Fills a wall on the CPU. The wall's points are gathered into batches, so SIMD serves it whichever way it faces.

use super::tile::Tile;
use crate::codegen::interpreter::{BATCH, Batch, evaluate};
use crate::domain::{Local, Machine, Region};
use crate::grid::Wall;
use crate::grid::block::Block;
use crate::grid::schedule::PassArguments;
use crate::grid::traced::Access;
use crate::math::Float;
use crate::math::lanes::{Job, Lanes};
use crate::math::real::with_float;

/// # Safety
/// The block must hold all that the wall reaches from `plane`, and nothing else may use those points meanwhile.
pub unsafe fn fill_wall(
    machine: &Machine,
    block: &Block,
    wall: &Wall,
    plane: &Region<Local>,
    arguments: PassArguments,
) {
    const POINTS_PER_TASK: usize = 32 * BATCH;
    let tile = Tile::new(block, block.newer, &block.layout.interior(), arguments, machine.placement.width);
    let pieces: Vec<_> = plane.pieces(POINTS_PER_TASK).collect();
    let fill = |number: usize| {
        let piece = WallPiece { tile, wall, region: pieces[number] };
        with_float!(tile.layout.shape.precision, F => tile.width.dispatch::<F, _>(piece))
    };
    machine.team.for_each(pieces.len(), fill, || {});
}

/// A part of a wall's plane for one thread. Only [`fill_wall`] makes one, so its contract holds.
struct WallPiece<'a> {
    /// The tile of the whole block.
    tile: Tile<'a>,
    wall: &'a Wall,
    region: Region<Local>,
}

impl<F: Float> Job<F> for WallPiece<'_> {
    type Output = ();

    #[inline(always)]
    fn run<L: Lanes<Element = F>>(self) {
        let Self { tile, wall, region: Region { start, end, .. } } = self;
        let (graph, strides) = (&wall.values.graph, tile.layout.strides().map(|stride| stride as i64));
        let parameters = tile.parameters::<F>();
        let mut points = Vec::with_capacity(self.region.volume());
        for (k, j) in (start[2]..end[2]).flat_map(|k| (start[1]..end[1]).map(move |j| (k, j))) {
            points.extend((start[0]..end[0]).map(|i| ([i, j, k], (i + j * strides[1] + k * strides[2]) as isize)));
        }
        let first = |field: usize, distance: i32| {
            let across = i64::from(distance) * strides[wall.axis];
            (tile.target as *mut F).wrapping_add(field * tile.layout.pitch).wrapping_offset(across as isize)
        };
        let mut values = vec![Batch([F::of(0.0); BATCH]); graph.nodes.len()];
        for points in points.chunks(BATCH) {
            evaluate::<L, _>(graph, &mut values, |access, batch| match *access {
                Access::Field { field, offset } => {
                    let first = first(field, offset[wall.axis]);
                    for (value, &(_, place)) in batch.iter_mut().zip(points) {
                        // SAFETY: the block has this point, and only this piece has the line through it.
                        *value = unsafe { first.wrapping_offset(place).read() };
                    }
                }
                Access::Parameter(slot) => batch.fill(parameters[slot]),
                Access::Index(axis) => {
                    for (value, (index, _)) in batch.iter_mut().zip(points) {
                        *value = F::of((tile.origin[axis] + index[axis]) as f64);
                    }
                }
                Access::Previous(_) | Access::Carried(_) => unreachable!("a wall reads the present fields"),
            });
            for (&id, &(field, distance)) in graph.outputs.iter().zip(&wall.targets) {
                let first = first(field, distance);
                for (&value, &(index, place)) in values[id].0.iter().zip(points) {
                    // SAFETY: the block has this point, and only this piece has the line through it.
                    unsafe { first.wrapping_offset(place).write(value) };
                    let is_in_block = || (0..3).all(|axis| (0..tile.region.end[axis]).contains(&index[axis]));
                    if distance == 0 && !value.widen().is_finite() && is_in_block() {
                        tile.report_fault(&[value], field, index);
                    }
                }
            }
        }
    }
}
