//! The leapfrog's small tasks on a CPU block: ghosts at walls, receivers, and the search for non-finite values.

use crate::device::host::ThreadTeam;
use crate::grid::block::Block;
use crate::grid::blocking::walls::GhostMap;
use crate::grid::signals::SignalTable;
use crate::math::Float;
use crate::math::lanes::{Lanes, MOST_LANES, SimdLoop};
use crate::math::real::with_float;

#[inline(always)]
pub fn signed<F: Float>(value: F, sign: i32) -> F {
    match sign {
        1 => value,
        0 => F::of(0.0),
        _ => -value,
    }
}

/// # Safety
/// Both pointers must be valid for `count` values, and must not overlap.
#[inline(always)]
pub unsafe fn copy_signed<F: Float>(from: *const F, to: *mut F, count: usize, sign: i32) {
    // SAFETY: the caller is responsible for both ranges.
    unsafe {
        match sign {
            1 => from.copy_to_nonoverlapping(to, count),
            _ => (0..count).for_each(|n| *to.add(n) = signed(*from.add(n), sign)),
        }
    }
}

/// Fills the ghosts of a field at the walls, in the newer array.
///
/// # Safety
/// The block must be in host memory and have the field, and the map must have been made for it.
pub unsafe fn fill_ghosts(team: &ThreadTeam, block: &Block, map: &GhostMap, field: usize) {
    const PLANES_PER_TASK: usize = 16;
    let layout = block.layout;
    let first = block.newer_array().address() + field * layout.pitch * layout.element();
    for (axis, face) in map.faces.iter().enumerate().filter_map(|(n, face)| Some((n / 2, face.as_ref()?))) {
        let [width, height, _] = face.size();
        // Each layer of ghosts has a distance in bytes to the layer that it copies, and a sign.
        let image = |ghost: i64| {
            let (source, sign) = map.source_of(axis, ghost);
            ((source - ghost) as isize * (layout.strides()[axis] * layout.element()) as isize, sign)
        };
        let images: Vec<_> = (face.start[axis]..face.end[axis]).map(image).collect();
        let fill_part = |number| {
            with_float!(layout.shape.precision, F => for row in face.tile([width, height, PLANES_PER_TASK], number).rows() {
                let to = (first + layout.offset(row)) as *mut F;
                // SAFETY: the map leads from a ghost at a wall, which only this task writes, to a stored point.
                unsafe {
                    if axis > 0 {
                        let (distance, sign) = images[(row[axis] - face.start[axis]) as usize];
                        copy_signed(to.byte_offset(distance), to, width, sign);
                        continue;
                    }
                    // Each row misses the caches, so this loop is kept short enough for the misses to overlap.
                    for (n, &(distance, sign)) in images.iter().enumerate() {
                        *to.add(n) = signed(*to.add(n).byte_offset(distance), sign);
                    }
                }
            })
        };
        team.for_each(face.tile_count([width, height, PLANES_PER_TASK]), fill_part, || {});
    }
}

/// Copies the newer array's `u` at the receiver points into a row of their table.
///
/// # Safety
/// The block must be in host memory, and the table must have been made for it and have the row.
pub unsafe fn sample_receivers(block: &Block, receivers: &SignalTable, row: usize) {
    let (first, element) = (block.newer_array().address(), block.layout.element());
    for point in &receivers.points {
        let (from, to) =
            (first + block.layout.offset(point.index()), receivers.row_address(row) + point.column as usize * element);
        // SAFETY: the point lies in the block, and its column in the row.
        unsafe { (from as *const u8).copy_to_nonoverlapping(to as *mut u8, element) };
    }
}

/// Finds the position of the first value that is not finite. It sums `x - x`, which is 0 only if `x` is finite.
pub struct FirstNotFinite<'a, F>(pub &'a [F]);

impl<F: Float> SimdLoop<F> for FirstNotFinite<'_, F> {
    type Output = Option<usize>;

    #[inline(always)]
    fn run<L: Lanes<Element = F>>(self) -> Option<usize> {
        let (vectors, mut zero_if_finite) = (self.0.chunks_exact(L::COUNT), L::of(0.0));
        let tail = self.0.len() - vectors.remainder().len();
        for vector in vectors {
            zero_if_finite = zero_if_finite + (L::load(vector) - L::load(vector));
        }
        let mut lanes = [F::of(0.0); MOST_LANES];
        zero_if_finite.store(&mut lanes);
        let start = if lanes.iter().all(|lane| lane.widen() == 0.0) { tail } else { 0 };
        (start..self.0.len()).find(|&n| !self.0[n].widen().is_finite())
    }
}
