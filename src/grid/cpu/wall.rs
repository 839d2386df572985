//! Fills a wall on the CPU. Its points are gathered into batches, whichever way it faces.

use super::Tile;
use crate::codegen::interpreter::{BATCH, Batch, evaluate};
use crate::domain::{Local, Region};
use crate::grid::block::Block;
use crate::grid::sweep::Order;
use crate::grid::traced::Access;
use crate::grid::{Machine, Wall};
use crate::math::Float;
use crate::math::lanes::{Job, Lanes};
use crate::math::real::with_float;

pub fn fill_wall(machine: &Machine, block: &Block, wall: &Wall, plane: &Region<Local>, order: Order) {
    const POINTS_PER_TASK: usize = 32 * BATCH;
    let tile = Tile::new(block, block.newer, &block.layout.interior(), order, machine.placement.width);
    let pieces: Vec<_> = plane.pieces(POINTS_PER_TASK).collect();
    let fill = |number: usize| {
        let piece = Piece { tile, wall, region: pieces[number] };
        with_float!(tile.layout.shape.precision, F => tile.width.dispatch::<F, _>(piece))
    };
    machine.team.for_each(pieces.len(), fill, || {});
}

struct Piece<'a> {
    /// The whole block.
    tile: Tile<'a>,
    wall: &'a Wall,
    region: Region<Local>,
}

impl<F: Float> Job<F> for Piece<'_> {
    type Output = ();

    #[inline(always)]
    fn run<L: Lanes<Element = F>>(self) {
        let Self { tile, wall, region: Region { start, end, .. } } = self;
        let (graph, strides) = (&wall.values.graph, tile.layout.strides().map(|stride| stride as i64));
        let parameters: &[F] = bytemuck::cast_slice(tile.order.parameters.bytes(F::PRECISION));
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
                        // SAFETY: `Walls` has checked that the block has this point, and only this piece writes it.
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
                    let is_own = || (0..3).all(|axis| (0..tile.region.end[axis]).contains(&index[axis]));
                    if distance == 0 && !value.widen().is_finite() && is_own() {
                        tile.report_fault(&[value], field, index);
                    }
                }
            }
        }
    }
}
