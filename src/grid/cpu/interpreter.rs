//! The interpreter of [`Bytecode`], which runs the passes that are known only at run time.
//!
//! Each instruction works on a stretch: eight SIMD vectors of consecutive points, which stay in registers from one
//! instruction to the next. Fields are read where they lie in the block.

use super::bytecode::{Bytecode, Opcode, Operand};
use super::tile::Tile;
use crate::codegen::interpreter::{BATCH, Batch};
use crate::domain::Region;
use crate::grid::status::{SPEED, speed_word};
use crate::grid::{BlockLayout, GridAccess};
use crate::math::Float;
use crate::math::lanes::{CACHE_LINE, Lanes, MOST_LANES, SimdLoop, prefetch};
use std::ops::Range;
use std::slice::{from_raw_parts, from_raw_parts_mut};

/// The vectors of a stretch. Eight keep the arithmetic units busy, and hide the cost of decoding an instruction.
const VECTORS: usize = 8;
pub const LONGEST_STRETCH: usize = VECTORS * MOST_LANES;

/// An operand is an address, with a flag in its lowest bits. A moving operand is a field, whose address advances with
/// the stretch. A uniform one is a single number for all points. One without a flag is a slot.
const MOVING: usize = 1;
const UNIFORM: usize = 2;

/// Gives the address of a field at an offset from the first point.
type FieldAddress<'a, F> = dyn Fn(usize, [i32; 3]) -> *mut F + 'a;

/// The operands of some bytecode as addresses, with the memory of its slots and constants.
struct BoundOperands<F> {
    addresses: Vec<usize>,
    /// After the bytecode's slots come one for the indices along x, one for those along y and z, and a spare.
    first_slot: *mut F,
    _memory: (Vec<Batch<F>>, Vec<F>),
}

impl<F: Float> BoundOperands<F> {
    /// `length` is the number of points in a stretch. Fields are read from `source` and written to `target`.
    fn new(tile: &Tile, bytecode: &Bytecode, length: usize, [source, target]: [&FieldAddress<F>; 2]) -> Self {
        let mut memory = vec![Batch([F::of(0.0); BATCH]); ((bytecode.slots + 3) * length).div_ceil(BATCH)];
        let first_slot = memory.as_mut_ptr().cast::<F>();
        let slot = |number: usize| first_slot.wrapping_add(number * length);
        let parameters = tile.arguments.parameters.slots::<F>();
        let constant = |operand| F::of(if let &Operand::Constant(bits) = operand { f64::from_bits(bits) } else { 0.0 });
        let constants: Vec<F> = bytecode.operands.iter().map(constant).collect();
        let address = |(operand, constant): (&Operand, &F)| match *operand {
            Operand::Input(GridAccess::Field { field, offset }) => source(field, offset) as usize | MOVING,
            Operand::Input(GridAccess::Previous(field)) | Operand::Target(field) => {
                target(field, [0; 3]) as usize | MOVING
            }
            Operand::Input(GridAccess::Parameter(number)) => &raw const parameters[number] as usize | UNIFORM,
            Operand::Input(GridAccess::Index(0)) => slot(bytecode.slots) as usize,
            Operand::Input(GridAccess::Index(axis)) => slot(bytecode.slots + 1).wrapping_add(axis) as usize | UNIFORM,
            Operand::Input(GridAccess::Carried(_)) => unreachable!("only a GPU marches"),
            Operand::Constant(_) => std::ptr::from_ref(constant) as usize | UNIFORM,
            Operand::Slot(number) => slot(number) as usize,
        };
        let distinct: Vec<_> = bytecode.operands.iter().zip(&constants).map(address).collect();
        let addresses = bytecode.references.iter().map(|&number| distinct[number]).collect();
        Self { addresses, first_slot, _memory: (memory, constants) }
    }
}

/// Runs bytecode that reads no indices on `count` consecutive points of a scratch array.
///
/// # Safety
/// Each address from `at` must be valid for `count` values and a stretch more, and no other thread may use those.
pub unsafe fn run_row<F: Float>(tile: &Tile, bytecode: &Bytecode, at: &FieldAddress<F>, count: usize) {
    struct RowLoop<'a, F> {
        tile: &'a Tile<'a>,
        bytecode: &'a Bytecode,
        at: &'a FieldAddress<'a, F>,
        count: usize,
    }
    impl<F: Float> SimdLoop<F> for RowLoop<'_, F> {
        type Output = ();

        #[inline(always)]
        fn run<L: Lanes<Element = F>>(self) {
            let (Self { tile, bytecode, at, count }, length) = (self, VECTORS * L::COUNT);
            let bound = BoundOperands::new(tile, bytecode, length, [at, at]);
            for i in (0..count).step_by(length) {
                let operands = OperandCursor { next: bound.addresses.as_ptr(), shift: i * size_of::<F>() };
                // SAFETY: the caller of `run_row` vouches for whole stretches, which need no spare slot.
                unsafe { execute::<L>(&bytecode.opcodes, operands, &[], 0..length, std::ptr::null_mut()) };
            }
        }
    }
    tile.width.dispatch(RowLoop { tile, bytecode, at, count });
}

/// Cuts a row of `count` points into stretches of this `length`. Yields the first point of each, and the lanes that
/// no earlier stretch has stored. Only those are stored, so a pass that reads `previous` updates no point twice.
///
/// The points past the row's end may be another thread's, so a stretch must not read them. The last stretch therefore
/// moves back until it ends with the row. Only a row shorter than one stretch sticks out: see [`RowCopies`].
#[inline(always)]
fn stretches(count: usize, length: usize) -> impl Iterator<Item = (usize, Range<usize>)> {
    (0..count).step_by(length).map(move |first_new| {
        let start = first_new.min(count.saturating_sub(length));
        (start, first_new - start..length.min(count))
    })
}

/// Lets a tile that is narrower than a stretch read the array being written through padded copies of its rows.
struct RowCopies<F> {
    /// The address of each row that is copied, for the block's first point.
    rows: Vec<usize>,
    /// The number of each operand that reads a copy, and the number of that copy.
    operands: Vec<(usize, usize)>,
    copies: Vec<F>,
}

impl<F: Float> RowCopies<F> {
    /// `addresses` are the bound operands of the `bytecode`.
    fn new(bytecode: &Bytecode, addresses: &[usize], is_in_place: bool, length: usize) -> Self {
        let (mut rows, mut operands) = (Vec::new(), Vec::new());
        for (number, operand) in bytecode.references.iter().map(|&n| bytecode.operands[n]).enumerate() {
            if let (Operand::Input(GridAccess::Previous(_)), _) | (Operand::Input(GridAccess::Field { .. }), true) =
                (operand, is_in_place)
            {
                let row = addresses[number] - MOVING;
                let copy = rows.iter().position(|&known| known == row).unwrap_or(rows.len());
                rows.extend((copy == rows.len()).then_some(row));
                operands.push((number, copy));
            }
        }
        Self { copies: vec![F::of(0.0); rows.len() * length], rows, operands }
    }

    /// Copies `count` values of each row, `shift` bytes further on, and points the `addresses` at the copies.
    ///
    /// # Safety
    /// Those values must be valid, and no other thread may write them.
    #[inline(always)]
    unsafe fn load(&mut self, addresses: &mut [usize], shift: usize, count: usize, length: usize) {
        for (row, copy) in self.rows.iter().zip(self.copies.chunks_exact_mut(length)) {
            // SAFETY: the caller vouches for the values.
            copy[..count].copy_from_slice(unsafe { from_raw_parts((row + shift) as *const F, count) });
        }
        for &(operand, copy) in &self.operands {
            // The interpreter adds the shift again.
            addresses[operand] =
                (self.copies.as_ptr().wrapping_add(copy * length) as usize).wrapping_sub(shift) | MOVING;
        }
    }
}

/// # Safety
/// The contract of [`Tile`] must hold. Unless the tile is computed in place, nothing may write the array that it reads.
pub unsafe fn run_tile<F: Float>(tile: Tile, bytecode: &Bytecode) {
    struct TileLoop<'a> {
        tile: Tile<'a>,
        bytecode: &'a Bytecode,
    }
    impl<F: Float> SimdLoop<F> for TileLoop<'_> {
        type Output = ();

        #[inline(always)]
        fn run<L: Lanes<Element = F>>(self) {
            let (Self { tile, bytecode }, length) = (self, VECTORS * L::COUNT);
            let (Region { start, end, .. }, strides, count) =
                (tile.region, tile.layout.strides(), tile.region.size()[0]);
            let address = |array: usize, field, offset: [i32; 3]| {
                (array as *mut F).wrapping_offset(tile.layout.distance(field, offset.map(i64::from)))
            };
            let source = |field, offset| address(tile.source, field, offset);
            let target = |field, offset| address(tile.target, field, offset);
            let BoundOperands { mut addresses, first_slot, _memory } =
                BoundOperands::new(&tile, bytecode, length, [&source, &target]);
            let slot = |number: usize| first_slot.wrapping_add(number * length);
            let [columns, indices, spare] = [0, 1, 2].map(|n| slot(bytecode.slots + n));
            let has_columns = bytecode.operands.contains(&Operand::Input(GridAccess::Index(0)));
            let lines = lines_ahead::<F>(&tile, bytecode, length);
            let mut copies =
                (count < length).then(|| RowCopies::<F>::new(bytecode, &addresses, tile.source == tile.target, length));

            let mut fastest = 0;
            for (k, j) in (start[2]..end[2]).flat_map(|k| (start[1]..end[1]).map(move |j| (k, j))) {
                let row = start[0] as usize + j as usize * strides[1] + k as usize * strides[2];
                if let Some(copies) = &mut copies {
                    // SAFETY: these are the points that the pass reads for this row of the tile.
                    unsafe { copies.load(&mut addresses, row * size_of::<F>(), count, length) };
                }
                // SAFETY: a slot holds a stretch, which is at least eight values.
                unsafe {
                    [*indices.add(1), *indices.add(2)] =
                        [tile.origin[1] + j, tile.origin[2] + k].map(|n| F::of(n as f64))
                };
                for (i, new_lanes) in stretches(count, length) {
                    if has_columns {
                        let first = (tile.origin[0] + start[0]) as i32 + i as i32;
                        // SAFETY: a slot holds a stretch.
                        (0..length).for_each(|n| unsafe { *columns.add(n) = F::of(f64::from(first + n as i32)) });
                    }
                    let operands = OperandCursor { next: addresses.as_ptr(), shift: (row + i) * size_of::<F>() };
                    // SAFETY: a stretch that lies in the tile reads what the pass reads. One that sticks out reads the
                    // copies, and an array that nothing writes and that ends in a stretch of slack.
                    unsafe { execute::<L>(&bytecode.opcodes, operands, &lines, new_lanes.clone(), spare) };
                    if let Some(speed) = bytecode.speed {
                        // SAFETY: a slot holds a stretch.
                        let speeds = &unsafe { from_raw_parts(slot(speed), length) }[new_lanes];
                        fastest = speeds.iter().fold(fastest, |most, speed| most.max(speed_word(speed.widen())));
                    }
                }
                for field in bytecode.stored.clone() {
                    // SAFETY: the row is this tile's.
                    unsafe { tile.finish_row(target(field, [0; 3]).add(row), field, [start[0], j, k]) };
                }
            }
            tile.raise(SPEED, fastest);
        }
    }
    tile.width.dispatch::<F, _>(TileLoop { tile, bytecode });
}

/// The cache lines to prefetch for a later plane, for a stretch of this `length` at the block's first point.
fn lines_ahead<F>(tile: &Tile, bytecode: &Bytecode, length: usize) -> Vec<usize> {
    let BlockLayout { pitch, shape, .. } = tile.layout;
    let read = (0..shape.fields).flat_map(|field| tile.rows_ahead().map(|ahead| (tile.source, field * pitch + ahead)));
    let written = bytecode.stored.clone().map(|field| (tile.target, field * pitch + tile.layout.strides()[1]));
    let starts = read.chain(written).map(|(array, elements)| array + elements * size_of::<F>());
    starts.flat_map(|start| (start..start + length * size_of::<F>()).step_by(CACHE_LINE)).collect()
}

/// Hands out the operands of the instructions, one after the other.
///
/// Its methods are unsafe, and need an operand to be left. It must be of the kind that they name.
struct OperandCursor {
    next: *const usize,
    /// The bytes from the first point to the present stretch, which are added to a moving operand.
    shift: usize,
}

/// An operand with a value for each point. Its methods need it to be valid for a whole stretch.
#[derive(Clone, Copy)]
struct Stretch<L: Lanes>(*mut L::Element);

/// An operand with one value for all points.
#[derive(Clone, Copy)]
struct Uniform<L>(L);

impl OperandCursor {
    #[inline(always)]
    unsafe fn is_uniform(&self) -> bool {
        // SAFETY: an operand is left.
        unsafe { *self.next & UNIFORM != 0 }
    }

    #[inline(always)]
    unsafe fn take(&mut self) -> usize {
        let taken = self.next;
        self.next = taken.wrapping_add(1);
        // SAFETY: an operand was left.
        unsafe { *taken }
    }

    #[inline(always)]
    unsafe fn uniform<L: Lanes>(&mut self) -> Uniform<L> {
        // SAFETY: an operand is left, and a uniform one is the address of a parameter, a constant or an index.
        unsafe { Uniform(L::splat(*((self.take() - UNIFORM) as *const L::Element))) }
    }

    #[inline(always)]
    unsafe fn field<L: Lanes>(&mut self) -> Stretch<L> {
        // SAFETY: an operand is left.
        Stretch((unsafe { self.take() } - MOVING).wrapping_add(self.shift) as *mut L::Element)
    }

    /// Takes a field or a slot, without a branch.
    #[inline(always)]
    unsafe fn stretch<L: Lanes>(&mut self) -> Stretch<L> {
        // SAFETY: an operand is left.
        let address = unsafe { self.take() };
        Stretch(address.wrapping_add((address & MOVING).wrapping_neg() & self.shift.wrapping_sub(MOVING)) as *mut _)
    }
}

impl<L: Lanes> Stretch<L> {
    #[inline(always)]
    unsafe fn at(self, vector: usize) -> L {
        // SAFETY: the vector is one of the stretch.
        L::load(unsafe { from_raw_parts(self.0.add(vector * L::COUNT), L::COUNT) })
    }

    #[inline(always)]
    unsafe fn write(self, values: [L; VECTORS]) {
        // The array's own iterator may be left as a loop over a copy, which takes the vectors out of their registers.
        for (vector, value) in values.iter().enumerate() {
            // SAFETY: the vector is one of the stretch.
            value.store(unsafe { from_raw_parts_mut(self.0.add(vector * L::COUNT), L::COUNT) });
        }
    }
}

impl<L: Lanes> Uniform<L> {
    #[inline(always)]
    fn at(self, _: usize) -> L {
        self.0
    }
}

/// Runs all instructions on one stretch, and stores its `new_lanes`. Each instruction prefetches one of the cache
/// `lines`, since asking for all at once would stall the core.
///
/// # Safety
/// The `operands` must be those of the `opcodes`. Each that is read must be valid for a whole stretch, which no other
/// thread writes, and each target for the new lanes. Unless all lanes are new, `spare` must have room for a stretch.
#[inline(always)]
unsafe fn execute<L: Lanes>(
    opcodes: &[Opcode],
    mut operands: OperandCursor,
    lines: &[usize],
    new_lanes: Range<usize>,
    spare: *mut L::Element,
) {
    let (first_new, points) = (new_lanes.start, new_lanes.len());
    let mut held = [L::of(0.0); VECTORS];
    let (zero, one, minus_two) = (L::of(0.0), L::of(1.0), L::of(-2.0));
    macro_rules! each_vector {
        ($h:ident, $($operand:ident)* => $value:expr) => {
            for (vector, result) in held.iter_mut().enumerate() {
                let ($h, _) = (*result, vector);
                $(let $operand = $operand.at(vector);)*
                *result = $value;
            }
        };
    }
    // This makes a loop for each mix of uniform operands and others.
    macro_rules! general {
        ($h:ident, [$($taken:ident)*] => $value:expr) => { each_vector!($h, $($taken)* => $value) };
        ($h:ident, [$($taken:ident)*] $next:ident $($rest:ident)* => $value:expr) => {
            if operands.is_uniform() {
                let $next = operands.uniform::<L>();
                general!($h, [$($taken)* $next] $($rest)* => $value)
            } else {
                let $next = operands.stretch::<L>();
                general!($h, [$($taken)* $next] $($rest)* => $value)
            }
        };
    }
    macro_rules! difference {
        ($h:ident, $($field:ident)*, $weight:ident => $value:expr) => {{
            $(let $field = operands.field::<L>();)*
            let $weight = operands.uniform::<L>();
            each_vector!($h, $($field)* $weight => $value)
        }};
    }
    let mut lines = lines.iter();
    for opcode in opcodes {
        if let Some(line) = lines.next() {
            prefetch((line + operands.shift) as *const u8);
        }
        // SAFETY: each instruction takes the operands that `Bytecode` lists for it, which the caller vouches for.
        unsafe {
            match opcode {
                Opcode::Load => general!(_h, [] a => a),
                Opcode::Keep => Stretch(operands.take() as *mut _).write(held),
                Opcode::Store if points == VECTORS * L::COUNT => operands.field().write(held),
                Opcode::Store => {
                    Stretch(spare).write(held);
                    operands.field::<L>().0.add(first_new).copy_from_nonoverlapping(spare.add(first_new), points);
                }
                Opcode::Neg => general!(h, [] => -h),
                Opcode::Abs => general!(h, [] => h.abs()),
                Opcode::Sqrt => general!(h, [] => h.sqrt()),
                Opcode::ShiftToExponent => general!(h, [] => h.shift_to_exponent()),
                Opcode::ShiftFromExponent => general!(h, [] a => h.shift_from_exponent(a)),
                Opcode::Add => general!(h, [] a => h + a),
                Opcode::Sub => general!(h, [] a => h - a),
                Opcode::SubFrom => general!(h, [] a => a - h),
                Opcode::Mul => general!(h, [] a => h * a),
                Opcode::Div => general!(h, [] a => h / a),
                Opcode::DivInto => general!(h, [] a => a / h),
                Opcode::Less => general!(h, [] a => L::select(h.less(a), one, zero)),
                Opcode::Greater => general!(h, [] a => L::select(a.less(h), one, zero)),
                Opcode::Scale => general!(h, [] a b => h.mul_add(a, b)),
                Opcode::ScaleNegated => general!(h, [] a b => (-h).mul_add(a, b)),
                Opcode::Accumulate => general!(h, [] a b => a.mul_add(b, h)),
                Opcode::AccumulateNegated => general!(h, [] a b => (-a).mul_add(b, h)),
                Opcode::Select => general!(h, [] a b => L::select(zero.less(h), a, b)),
                Opcode::Odd => difference!(_h, a b, w => (a - b) * w),
                Opcode::Even => difference!(_h, a b c, w => c.mul_add(minus_two, a + b) * w),
                Opcode::Crossed => difference!(_h, a b c d, w => ((a - b) - (c - d)) * w),
                Opcode::PlusOdd => difference!(h, a b, w => (a - b).mul_add(w, h)),
                Opcode::PlusEven => difference!(h, a b c, w => c.mul_add(minus_two, a + b).mul_add(w, h)),
                Opcode::PlusCrossed => difference!(h, a b c d, w => ((a - b) - (c - d)).mul_add(w, h)),
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::grid::{GridPoint, TracedPass};
    use crate::math::Precision;

    #[test]
    fn stretches_store_each_point_once_and_stay_within_a_row_that_holds_one() {
        for (count, length) in (1..300).flat_map(|count| [8, 32, 64, 128].map(|length| (count, length))) {
            let stored = stretches(count, length).flat_map(|(start, lanes)| lanes.map(move |lane| start + lane));
            assert!(stored.eq(0..count), "{count} points in stretches of {length}");
            assert!(stretches(count, length).all(|(start, _)| start + length <= count.max(length)));
        }
    }

    #[test]
    fn a_narrow_tile_reads_the_written_array_only_through_copies_of_its_own_points() {
        let pass = TracedPass::new(Precision::F64, |point| vec![point.load(0, [0; 3]) + point.previous(0)]);
        let (bytecode, array) = (Bytecode::new(&pass), [1.0, 2.0, 3.0, 4.0f64]);
        for is_in_place in [false, true] {
            let mut addresses = vec![array.as_ptr() as usize | MOVING; bytecode.references.len()];
            let mut copies = RowCopies::<f64>::new(&bytecode, &addresses, is_in_place, 8);
            // SAFETY: the two values lie in the array.
            unsafe { copies.load(&mut addresses, 8, 2, 8) };
            assert_eq!(copies.copies, [2.0, 3.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0]);
            let reads_copy = addresses.iter().map(|address| address - MOVING + 8 == copies.copies.as_ptr() as usize);
            // The operands are the field, its previous value and the target.
            assert!(reads_copy.eq([is_in_place, true, false]));
        }
    }
}
