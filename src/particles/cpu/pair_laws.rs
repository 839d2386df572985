//! Pair potentials compiled for the CPU's SIMD lanes. They give the interpreter's bits, several times as fast.

use super::BatchJob;
use super::batch::RowBatch;
use super::lists::BatchLists;
use super::loops::ROW_MASK;
use super::memory::RawArray;
use super::positions::{F64Position, FixedPosition, PackedPosition};
use crate::codegen::interpreter::BATCH;
use crate::math::lanes::{self, Lanes, SimdWidth};
use crate::math::vector::each_axis;
use crate::math::vector_pair::VectorPair;
use crate::math::{Float, Precision, Real, Vector};
use crate::particles::backend::LABEL_SHIFT;
use crate::particles::{EnergySum, FORCE_SUM, ForceContext, Input, PairLaw, Slot, Table};
use std::cell::Cell;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

const MOST_LANES: usize = 2 * lanes::MOST_LANES;

type BatchLoop = dyn Fn(SimdWidth, &mut RowBatch, &BatchLists) + Send + Sync;

/// A compiled loop over neighbours. It replaces the traced loop in a pass that sums only the force, [`Self::SUMS`].
#[derive(Clone)]
pub struct CompiledPairLoop(Arc<BatchLoop>);

impl CompiledPairLoop {
    pub const SUMS: [usize; 3] = [FORCE_SUM, FORCE_SUM + 1, FORCE_SUM + 2];

    pub fn of(law: impl PairLaw) -> Self {
        Self(Arc::new(move |width, rows, lists| {
            let (is_mixed, job) = (rows.encoding.is_mixed, PairJob { rows, lists, law: &law });
            // SAFETY: only `Self::run` calls this closure, and its caller is responsible for the batch.
            unsafe {
                if is_mixed { BatchJob::<f32>::dispatch(job, width) } else { BatchJob::<f64>::dispatch(job, width) }
            }
        }))
    }

    pub(super) unsafe fn run(&self, width: SimdWidth, rows: &mut RowBatch, lists: &BatchLists) {
        (self.0)(width, rows, lists);
    }
}

/// All compiled loops compare equal. Passes are compared by their traced programs, and equal programs have equal loops.
impl PartialEq for CompiledPairLoop {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl Eq for CompiledPairLoop {}

impl Hash for CompiledPairLoop {
    fn hash<H: Hasher>(&self, _: &mut H) {}
}

/// Builds a SIMD vector by evaluating the f64 expression `$value` for each lane index `$lane`.
macro_rules! each_lane {
    ($lane:ident => $value:expr) => {{
        let mut values = [L::Element::of(0.0); MOST_LANES];
        for $lane in 0..L::COUNT {
            values[$lane] = L::Element::of($value);
        }
        L::load(&values)
    }};
}

/// One atom and one of its neighbours in each lane.
struct Pairs<'a, L> {
    rows: &'a RowBatch<'a>,
    /// The batch's parameters. This copy, like that of the law, lets the compiler take their bounds checks out of the loop.
    registry: &'a [f64],
    entries: &'a [u32],
    offset: Vector<L>,
    own_type: L,
    own_scalar: L,
    sums: [Cell<L>; CompiledPairLoop::SUMS.len()],
}

/// An atom's type and scalar (usually its charge), from its packed position: f64 or fixed point, by `L`'s precision.
#[inline(always)]
unsafe fn type_and_scalar<L: Lanes>(rows: &RowBatch, row: usize) -> (f64, f64) {
    let (exact, fixed) = (|| rows.position::<F64Position>(row), || rows.position::<FixedPosition>(row));
    match L::precision() {
        Precision::F64 => ((exact().kind(rows.encoding) as i32).into(), exact().scalar(rows.encoding)),
        Precision::F32 => ((fixed().kind(rows.encoding) as i32).into(), fixed().scalar(rows.encoding)),
    }
}

impl<L: Lanes> Pairs<'_, L> {
    /// Gathers the first `N` entries of `ROWS` successive rows of a table, from `index` on, clamped to the table.
    /// The table's width must be `N` rounded up to a power of two, so that an address needs no multiplication.
    #[inline(always)]
    fn rows_from<const N: usize, const ROWS: usize>(&self, table: Table, index: L) -> [[L; N]; ROWS] {
        let (view, width, zero) = (self.rows.tables[table.number], N.next_power_of_two(), L::of(0.0));
        assert!(width == table.width && table.element.bytes() == size_of::<L::Element>() && ROWS <= view.rows as usize);
        let (last, mut indices) = (view.rows - ROWS as u32, [L::Element::of(0.0); MOST_LANES]);
        // In this form the clamp turns a NaN into 0.
        let most = L::of(if L::precision() == Precision::F64 { last.into() } else { f64::from(1 << 30) });
        let clamped = L::select(zero.less(index), L::select(index.less(most), index, most), zero);
        match L::precision() {
            // Adding 2^52 leaves the integer in the lowest bits, which is faster than a conversion.
            Precision::F64 => (clamped + L::of((1u64 << 52) as f64)).store(&mut indices),
            Precision::F32 => clamped.store(&mut indices),
        }
        let mut starts = [0; MOST_LANES];
        for (start, index) in starts.iter_mut().zip(&indices[..L::COUNT]) {
            let row = match L::precision() {
                Precision::F64 => index.widen().to_bits() as u32,
                // SAFETY: the number has been clamped to 0..=2^30. An f32 may not hold `last` exactly.
                Precision::F32 => last.min(unsafe { index.widen().to_int_unchecked::<i32>() } as u32),
            };
            *start = row as usize * width;
        }
        let mut rows = [[zero; N]; ROWS];
        for (row, entries) in rows.iter_mut().enumerate() {
            let values = RawArray::<L::Element>::at(view.first + row * width * size_of::<L::Element>());
            for (entry, lanes) in entries.iter_mut().enumerate() {
                // SAFETY: the assertion and the clamping keep this within the table, which is constant and of this type.
                *lanes = each_lane!(lane => unsafe { values.get(starts[lane] + entry) }.widen());
            }
        }
        rows
    }
}

impl<L: Lanes> ForceContext for Pairs<'_, L> {
    type R = L;

    #[inline(always)]
    fn parameter(&self, slot: Slot) -> L {
        L::of(self.registry[slot.0])
    }

    #[inline(always)]
    fn get(&self, input: Input) -> L {
        let entries = &self.entries[..L::COUNT];
        match input {
            Input::Offset { axis, .. } => self.offset[axis],
            Input::OwnType => self.own_type,
            Input::OwnScalar => self.own_scalar,
            // SAFETY: only `sum_lanes` makes `Pairs`, from entries of the batch's lists.
            Input::OtherType => unsafe {
                each_lane!(lane => type_and_scalar::<L>(self.rows, (entries[lane] & ROW_MASK) as usize).0)
            },
            // SAFETY: the entries are the same.
            Input::OtherScalar => unsafe {
                each_lane!(lane => type_and_scalar::<L>(self.rows, (entries[lane] & ROW_MASK) as usize).1)
            },
            Input::Label => each_lane!(lane => ((entries[lane] >> LABEL_SHIFT) as i32).into()),
            _ => unreachable!("a pair has no other inputs"),
        }
    }

    #[inline(always)]
    fn entries<const N: usize>(&self, table: Table, index: L) -> [L; N] {
        let [entries] = self.rows_from(table, index);
        entries
    }

    #[inline(always)]
    fn two_rows<const N: usize>(&self, table: Table, index: L) -> [[L; N]; 2] {
        self.rows_from(table, index)
    }

    /// A compiled loop is used only in passes that need no energy.
    #[inline(always)]
    fn add_energy(&self, _: EnergySum, _: L, _: f64) {}

    #[inline(always)]
    fn add(&self, number: usize, a: L, b: L) {
        for (sum, wanted) in self.sums.iter().zip(CompiledPairLoop::SUMS) {
            if number == wanted {
                sum.set(a.mul_add(b, sum.get()));
            }
        }
    }
}

struct PairJob<'a, 'b, P> {
    rows: &'a mut RowBatch<'b>,
    lists: &'a BatchLists,
    law: &'a P,
}

impl<F: Float, P: PairLaw> BatchJob<F> for PairJob<'_, '_, P> {
    #[inline(always)]
    unsafe fn run<L: Lanes<Element = F>>(self) {
        // A law with a long dependency chain takes two or four vectors at once, for instruction-level parallelism.
        if const { !P::IS_LONG || L::COUNT == 1 } {
            self.in_lanes::<F, L>()
        } else if const { L::COUNT <= 4 } {
            self.in_lanes::<F, VectorPair<VectorPair<L>>>()
        } else {
            self.in_lanes::<F, VectorPair<L>>()
        }
    }
}

impl<P: PairLaw> PairJob<'_, '_, P> {
    #[inline(always)]
    unsafe fn in_lanes<F: Float, L: Lanes<Element = F>>(self) {
        let Self { rows, lists, law } = self;
        for first in (0..BATCH).step_by(L::COUNT) {
            let (sums, mut values) = (sum_lanes::<L>(rows, lists, *law, first), [F::of(0.0); MOST_LANES]);
            for (number, sum) in CompiledPairLoop::SUMS.into_iter().zip(sums) {
                sum.get().store(&mut values);
                for (gathered, value) in rows.gathered[number].0[first..].iter_mut().zip(&values[..L::COUNT]) {
                    *gathered += value.widen();
                }
            }
        }
    }
}

/// The sums over the neighbours of one vector of atoms, from lane `first` of the batch on.
#[inline(always)]
unsafe fn sum_lanes<L: Lanes>(
    rows: &RowBatch,
    lists: &BatchLists,
    law: impl PairLaw,
    first: usize,
) -> [Cell<L>; CompiledPairLoop::SUMS.len()] {
    let (lengths, row, zero) = (&lists.lengths[first..first + L::COUNT], rows.first + first, L::of(0.0));
    let (mut exact, mut fixed) = (Vector([zero; 3]), [[0; MOST_LANES]; 3]);
    for (axis, fixed) in fixed.iter_mut().enumerate() {
        match L::precision() {
            Precision::F64 => exact.0[axis] = each_lane!(lane => rows.position::<F64Position>(row + lane).0[axis]),
            Precision::F32 => {
                (0..L::COUNT).for_each(|lane| fixed[lane] = rows.position::<FixedPosition>(row + lane).0[axis])
            }
        }
    }
    let mut pairs = Pairs {
        rows,
        registry: rows.registry,
        entries: &[],
        offset: exact,
        own_type: each_lane!(lane => type_and_scalar::<L>(rows, row + lane).0),
        own_scalar: each_lane!(lane => type_and_scalar::<L>(rows, row + lane).1),
        sums: [Cell::new(zero), Cell::new(zero), Cell::new(zero)],
    };
    let (mut remaining, far, unit) =
        (each_lane!(lane => lengths[lane].into()), L::of(rows.launch.far), L::of(rows.encoding.unit));
    for entries in &lists.entries[..lengths.iter().fold(0, |most, &length| length.max(most)) as usize] {
        let entries = &entries[first..first + L::COUNT];
        pairs.offset = each_axis!(a => match L::precision() {
            Precision::F64 => each_lane!(lane => rows.position::<F64Position>((entries[lane] & ROW_MASK) as usize).0[a]) - exact[a],
            Precision::F32 => unit * each_lane!(lane => {
                (rows.position::<FixedPosition>((entries[lane] & ROW_MASK) as usize).0[a].wrapping_sub(fixed[a][lane]) as i32).into()
            }),
        });
        (pairs.entries, pairs.offset.0[0], remaining) =
            (entries, L::select(zero.less(remaining), pairs.offset[0], far), remaining - L::of(1.0));
        law.accumulate(&pairs);
    }
    pairs.sums
}
