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
        let fold_part = |number| {
            for [x, y, z] in face.tile([width, height, PLANES_PER_TASK], number).rows() {
                let (runs, length) = if axis == 0 { (width, 1) } else { (1, width) };
                for ghost in (x..).take(runs).map(|x| [x, y, z]) {
                    let (mut source, sign);
                    source = ghost;
                    (source[axis], sign) = table.of(axis, ghost[axis]);
                    let [from, to] = [source, ghost].map(|index| first + layout.offset(index));
                    // SAFETY: a fold leads from a ghost at a wall, which only this task writes, to a stored point.
                    with_float!(layout.shape.precision, F => unsafe { copy_signed(from as *const F, to as *mut F, length, sign) });
                }
            }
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
