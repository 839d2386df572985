//! Runs a pass that is known only at run time. Each instruction works on a stretch of a row: eight SIMD vectors,
//! which stay in registers from one instruction to the next. Fields are read where they lie.

use super::Tile;
use super::script::{Code, Operand, Script};
use crate::codegen::interpreter::{BATCH, Batch};
use crate::domain::Region;
use crate::grid::layout::Layout;
use crate::grid::status::{SPEED, speed_word};
use crate::grid::traced::Access;
use crate::grid::{Program, Traced};
use crate::math::lanes::{CACHE_LINE, Job, Lanes, MOST_LANES, prefetch};
use crate::math::real::with_float;
use crate::math::{Float, Precision};
use std::slice::{from_raw_parts, from_raw_parts_mut};
use std::sync::OnceLock;

/// Enough to keep the arithmetic units busy and to hide the cost of an instruction.
const VECTORS: usize = 8;

/// An operand is an address, whose lowest bits say that it moves along with the stretch, or holds one number for all.
const MOVING: usize = 1;
const UNIFORM: usize = 2;

/// The program of a function that traces a pass. It serves one precision.
pub struct Interpreted<T> {
    trace: T,
    script: OnceLock<(Precision, Script)>,
}

impl<T> Interpreted<T> {
    pub fn new(trace: T) -> Self {
        Self { trace, script: OnceLock::new() }
    }
}

impl<T: Fn(Precision) -> Traced + Sync> Program for Interpreted<T> {
    fn trace(&self, precision: Precision) -> Traced {
        (self.trace)(precision)
    }

    fn sweep_tile(&self, tile: Tile) {
        let precision = tile.layout.shape.precision;
        let (own, script) = self.script.get_or_init(|| (precision, Script::new(&self.trace(precision))));
        assert_eq!(*own, precision);
        sweep(tile, script);
    }
}

fn sweep(tile: Tile, script: &Script) {
    with_float!(tile.layout.shape.precision, F => tile.width.dispatch::<F, _>(Rows { tile, script }));
}

/// A script's operands as addresses, with the memory that they point to.
struct Bound<F> {
    addresses: Vec<usize>,
    /// After the script's slots come one for the indices along x, one for those along y and z, and a spare.
    first_slot: *mut F,
    _memory: (Vec<Batch<F>>, Vec<F>),
}

impl<F: Float> Bound<F> {
    /// For stretches of this `length`, given where fields are read and where they are written.
    fn new(
        tile: &Tile,
        script: &Script,
        length: usize,
        source: &dyn Fn(usize, [i32; 3]) -> *mut F,
        target: &dyn Fn(usize) -> *mut F,
    ) -> Self {
        let mut memory = vec![Batch([F::of(0.0); BATCH]); ((script.slots + 3) * length).div_ceil(BATCH)];
        let first_slot = memory.as_mut_ptr().cast::<F>();
        let slot = |number: usize| first_slot.wrapping_add(number * length);
        let parameters: &[F] = bytemuck::cast_slice(tile.order.parameters.bytes(F::PRECISION));
        let constant =
            |operand: &Operand| if let Operand::Constant(value) = *operand { Some(F::of(value)) } else { None };
        let constants: Vec<F> = script.operands.iter().filter_map(constant).collect();
        let mut next_constant = constants.iter();
        let address = |operand: &Operand| match *operand {
            Operand::Input(Access::Field { field, offset }) => source(field, offset) as usize | MOVING,
            Operand::Input(Access::Previous(field)) | Operand::Target(field) => target(field) as usize | MOVING,
            Operand::Input(Access::Parameter(number)) => &raw const parameters[number] as usize | UNIFORM,
            Operand::Input(Access::Index(0)) => slot(script.slots) as usize,
            Operand::Input(Access::Index(axis)) => slot(script.slots + 1).wrapping_add(axis) as usize | UNIFORM,
            Operand::Input(Access::Carried(_)) => unreachable!("only a GPU marches"),
            Operand::Constant(_) => {
                std::ptr::from_ref(next_constant.next().expect("each is listed")) as usize | UNIFORM
            }
            Operand::Slot(number) => slot(number) as usize,
        };
        Self { addresses: script.operands.iter().map(address).collect(), first_slot, _memory: (memory, constants) }
    }
}

/// Makes room in `scratch` for `count` sheets of so many `points`, and gives their distance and the first.
pub fn lay_out_sheets<F>(points: usize, count: usize, scratch: &mut Vec<u8>) -> (usize, *mut F) {
    // An odd number of cache lines apart, sheets do not compete for the same sets.
    let length = (points + VECTORS * MOST_LANES).next_multiple_of(2 * MOST_LANES) + CACHE_LINE / size_of::<F>();
    scratch.resize(scratch.len().max(count * length * size_of::<F>() + CACHE_LINE), 0);
    (length, (scratch.as_mut_ptr() as usize).next_multiple_of(CACHE_LINE) as *mut F)
}

/// Runs a script that needs no indices on `count` points, whose fields at each offset start at `at`.
///
/// # Safety
/// Each of those must be valid for `count` values and a stretch more, and no other thread may use them.
pub unsafe fn interpret_row<F: Float>(
    tile: &Tile,
    script: &Script,
    at: &dyn Fn(usize, [i32; 3]) -> *mut F,
    count: usize,
) {
    struct Row<'a, F>(&'a Tile<'a>, &'a Script, &'a dyn Fn(usize, [i32; 3]) -> *mut F, usize);
    impl<F: Float> Job<F> for Row<'_, F> {
        type Output = ();

        #[inline(always)]
        fn run<L: Lanes<Element = F>>(self) {
            let (Self(tile, script, at, count), length) = (self, VECTORS * L::COUNT);
            let machine = Bound::new(tile, script, length, at, &|field| at(field, [0; 3]));
            for i in (0..count).step_by(length) {
                let operands = Operands { next: machine.addresses.as_ptr(), shift: i * size_of::<F>() };
                // SAFETY: as the caller says. Whole stretches need no spare.
                unsafe { execute::<L>(&script.codes, operands, &[], length, std::ptr::null_mut()) };
            }
        }
    }
    tile.width.dispatch(Row(tile, script, at, count));
}

struct Rows<'a> {
    tile: Tile<'a>,
    script: &'a Script,
}

impl<F: Float> Job<F> for Rows<'_> {
    type Output = ();

    #[inline(always)]
    fn run<L: Lanes<Element = F>>(self) {
        let (Self { tile, script }, length) = (self, VECTORS * L::COUNT);
        let (Region { start, end, .. }, strides, count) = (tile.region, tile.layout.strides(), tile.region.size()[0]);
        let moving = |array: usize, field: usize, offset: [i32; 3]| {
            let across: isize = (0..3).map(|axis| offset[axis] as isize * strides[axis] as isize).sum();
            (array as *mut F).wrapping_add(field * tile.layout.pitch).wrapping_offset(across)
        };
        let (source, target) =
            (|field, offset| moving(tile.source, field, offset), |field| moving(tile.target, field, [0; 3]));
        let machine = Bound::<F>::new(&tile, script, length, &source, &target);
        let (addresses, slot) = (&machine.addresses, |number: usize| machine.first_slot.wrapping_add(number * length));
        let [columns, indices, spare] = [0, 1, 2].map(|n| slot(script.slots + n));
        let has_columns = script.operands.contains(&Operand::Input(Access::Index(0)));
        let lines = lines_ahead::<F>(&tile, script, length);

        let mut fastest = 0;
        for (k, j) in (start[2]..end[2]).flat_map(|k| (start[1]..end[1]).map(move |j| (k, j))) {
            let row = start[0] as usize + j as usize * strides[1] + k as usize * strides[2];
            // SAFETY: see `Tile`. A slot holds a stretch. Lanes past the row's end stay within the layout's slack,
            // and whatever they read is dropped.
            unsafe {
                *indices.add(1) = F::of((tile.origin[1] + j) as f64);
                *indices.add(2) = F::of((tile.origin[2] + k) as f64);
                for i in (0..count).step_by(length) {
                    if has_columns {
                        let first = (tile.origin[0] + start[0]) as i32 + i as i32;
                        (0..length).for_each(|n| *columns.add(n) = F::of(f64::from(first + n as i32)));
                    }
                    let points = length.min(count - i);
                    let operands = Operands { next: addresses.as_ptr(), shift: (row + i) * size_of::<F>() };
                    execute::<L>(&script.codes, operands, &lines, points, spare);
                    if let Some(speed) = script.speed {
                        let speeds = from_raw_parts(slot(speed), points);
                        fastest = speeds.iter().fold(fastest, |most, speed| most.max(speed_word(speed.widen())));
                    }
                }
                for field in script.stored.clone() {
                    let first = (tile.target as *mut F).add(row + field * tile.layout.pitch);
                    tile.finish_row(first, field, [start[0], j, k]);
                }
            }
        }
        tile.raise(SPEED, fastest);
    }
}

/// The cache lines that a later plane needs, for a stretch of this `length` at the block's first point.
fn lines_ahead<F>(tile: &Tile, script: &Script, length: usize) -> Vec<usize> {
    let Layout { pitch, shape, .. } = tile.layout;
    let read = (0..shape.fields).flat_map(|field| tile.rows_ahead().map(|ahead| (tile.source, field * pitch + ahead)));
    let written = script.stored.clone().map(|field| (tile.target, field * pitch + tile.layout.strides()[1]));
    let starts = read.chain(written).map(|(array, elements)| array + elements * size_of::<F>());
    starts.flat_map(|start| (start..start + length * size_of::<F>()).step_by(CACHE_LINE)).collect()
}

/// The addresses of the instructions to come, and the bytes by which those that move have moved.
struct Operands {
    next: *const usize,
    shift: usize,
}

/// The vectors of an operand.
#[derive(Clone, Copy)]
struct Stretch<L: Lanes>(*mut L::Element);

/// An operand whose vectors are all alike.
#[derive(Clone, Copy)]
struct Uniform<L>(L);

// SAFETY of the functions from here on: each instruction takes the operands that `Script` has written for it,
// and their addresses are valid for a stretch, or for one number if they are uniform.
impl Operands {
    #[inline(always)]
    unsafe fn is_uniform(&self) -> bool {
        unsafe { *self.next & UNIFORM != 0 }
    }

    #[inline(always)]
    unsafe fn take(&mut self) -> usize {
        let taken = self.next;
        self.next = taken.wrapping_add(1);
        unsafe { *taken }
    }

    #[inline(always)]
    unsafe fn uniform<L: Lanes>(&mut self) -> Uniform<L> {
        unsafe { Uniform(L::splat(*((self.take() - UNIFORM) as *const L::Element))) }
    }

    #[inline(always)]
    unsafe fn field<L: Lanes>(&mut self) -> Stretch<L> {
        Stretch((unsafe { self.take() } - MOVING + self.shift) as *mut L::Element)
    }

    #[inline(always)]
    unsafe fn stretch<L: Lanes>(&mut self) -> Stretch<L> {
        let address = unsafe { self.take() };
        Stretch(address.wrapping_add((address & MOVING).wrapping_neg() & self.shift.wrapping_sub(MOVING)) as *mut _)
    }
}

impl<L: Lanes> Stretch<L> {
    #[inline(always)]
    unsafe fn at(self, vector: usize) -> L {
        L::load(unsafe { from_raw_parts(self.0.add(vector * L::COUNT), L::COUNT) })
    }

    #[inline(always)]
    unsafe fn write(self, values: [L; VECTORS]) {
        // The array's own iterator may be left as a loop over a copy, which takes the vectors out of their registers.
        for (vector, value) in values.iter().enumerate() {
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

/// Runs all instructions on one stretch, of which the first `points` are stored.
/// Each asks for one of the `lines`, as all at once would hold it up.
#[inline(always)]
unsafe fn execute<L: Lanes>(
    codes: &[Code],
    mut operands: Operands,
    lines: &[usize],
    points: usize,
    spare: *mut L::Element,
) {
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
    // A loop for each mix of uniform operands and others.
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
    for code in codes {
        if let Some(line) = lines.next() {
            prefetch((line + operands.shift) as *const u8);
        }
        unsafe {
            match code {
                Code::Load => general!(_h, [] a => a),
                Code::Keep => Stretch(operands.take() as *mut _).write(held),
                Code::Store if points == VECTORS * L::COUNT => operands.field().write(held),
                Code::Store => {
                    Stretch(spare).write(held);
                    operands.field::<L>().0.copy_from_nonoverlapping(spare, points);
                }
                Code::Neg => general!(h, [] => -h),
                Code::Abs => general!(h, [] => h.abs()),
                Code::Sqrt => general!(h, [] => h.sqrt()),
                Code::ShiftToExponent => general!(h, [] => h.shift_to_exponent()),
                Code::ShiftFromExponent => general!(h, [] a => h.shift_from_exponent(a)),
                Code::Add => general!(h, [] a => h + a),
                Code::Sub => general!(h, [] a => h - a),
                Code::SubFrom => general!(h, [] a => a - h),
                Code::Mul => general!(h, [] a => h * a),
                Code::Div => general!(h, [] a => h / a),
                Code::DivInto => general!(h, [] a => a / h),
                Code::Less => general!(h, [] a => L::select(h.less(a), one, zero)),
                Code::Greater => general!(h, [] a => L::select(a.less(h), one, zero)),
                Code::Scale => general!(h, [] a b => h.mul_add(a, b)),
                Code::ScaleNegated => general!(h, [] a b => (-h).mul_add(a, b)),
                Code::Accumulate => general!(h, [] a b => a.mul_add(b, h)),
                Code::AccumulateNegated => general!(h, [] a b => (-a).mul_add(b, h)),
                Code::Select => general!(h, [] a b => L::select(zero.less(h), a, b)),
                Code::Odd => difference!(_h, a b, w => (a - b) * w),
                Code::Even => difference!(_h, a b c, w => c.mul_add(minus_two, a + b) * w),
                Code::Crossed => difference!(_h, a b c d, w => ((a - b) - (c - d)) * w),
                Code::PlusOdd => difference!(h, a b, w => (a - b).mul_add(w, h)),
                Code::PlusEven => difference!(h, a b c, w => c.mul_add(minus_two, a + b).mul_add(w, h)),
                Code::PlusCrossed => difference!(h, a b c d, w => ((a - b) - (c - d)).mul_add(w, h)),
            }
        }
    }
}
