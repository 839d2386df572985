//! Small jobs on a CPU block: ghosts at walls, receivers, and the look for values that are not finite.

use crate::device::host::Team;
use crate::grid::block::Block;
use crate::grid::leapfrog::folds::Folds;
use crate::grid::leapfrog::signals::Channel;
use crate::math::Float;
use crate::math::lanes::{Job, Lanes, MOST_LANES};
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
/// Both must be valid for `count` values, and must not overlap.
#[inline(always)]
pub unsafe fn copy_signed<F: Float>(from: *const F, to: *mut F, count: usize, sign: i32) {
    // SAFETY: as the caller says.
    unsafe {
        match sign {
            1 => from.copy_to_nonoverlapping(to, count),
            _ => (0..count).for_each(|n| *to.add(n) = signed(*from.add(n), sign)),
        }
    }
}

/// Fills the ghosts at the walls of a field in the newer array.
pub fn fold(team: &Team, block: &Block, folds: &Folds, field: usize) {
    const PLANES_PER_TASK: usize = 16;
    let (layout, table) = (block.layout, folds.table());
    let first = block.array(block.newer).address() + field * layout.pitch * layout.element();
    for (axis, face) in folds.faces.iter().enumerate().filter_map(|(n, face)| Some((n / 2, face.as_ref()?))) {
        let [width, height, _] = face.size();
        // For each layer of ghosts, the bytes to its source, and the sign.
        let image = |ghost: i64| {
            let (source, sign) = table.of(axis, ghost);
            ((source - ghost) as isize * (layout.strides()[axis] * layout.element()) as isize, sign)
        };
        let images: Vec<_> = (face.start[axis]..face.end[axis]).map(image).collect();
        let fold_part = |number| {
            with_float!(layout.shape.precision, F => for row in face.tile([width, height, PLANES_PER_TASK], number).rows() {
                let to = (first + layout.offset(row)) as *mut F;
                // SAFETY: a fold leads from a ghost at a wall, which only this task writes, to a stored point.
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
        team.for_each(face.tile_count([width, height, PLANES_PER_TASK]), fold_part, || {});
    }
}

/// Copies the newer array's `u` at the marks into a row of the channel.
pub fn listen(block: &Block, heard: &Channel, row: usize) {
    let (first, element) = (block.array(block.newer).address(), block.layout.element());
    for mark in &heard.marks {
        let (from, to) = (first + block.layout.offset(mark.index()), heard.row(row) + mark.slot as usize * element);
        // SAFETY: the mark is a point of the block, and the channel has a row for each step of the batch.
        unsafe { (from as *const u8).copy_to_nonoverlapping(to as *mut u8, element) };
    }
}

pub struct FirstNotFinite<'a, F>(pub &'a [F]);

impl<F: Float> Job<F> for FirstNotFinite<'_, F> {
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
