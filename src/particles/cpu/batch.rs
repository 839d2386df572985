//! Runs tapes on a batch of rows, one lane for each.

use super::memory::Shared;
use super::sites::{Code, Exact, Fixed, Site, Sites};
use super::tape::{Register, Step};
use crate::codegen::interpreter;
use crate::codegen::interpreter::{BATCH, Batch};
use crate::math::lanes::Lanes;
use crate::math::random::Key;
use crate::math::{Float, Real};
use crate::particles::backend::{Bound, Launch};
use crate::particles::pass::MOST_SUMS;
use crate::particles::program::{Input, Place, Target};
use crate::particles::registry::{Element, Table};
use crate::particles::shape::{GROUPS, ID};
use std::sync::atomic::{AtomicI32, AtomicI64, Ordering};

/// A batch of rows in a launch. Its arrays have room for whole batches, and no other thread has these rows.
pub struct Rows<'a> {
    pub launch: &'a Launch,
    pub parameters: &'a [f64],
    /// All parameters and tables, by their numbers in the registry.
    pub registry: &'a [f64],
    pub constants: &'a [Bound],
    pub code: Code,
    pub mixed: bool,
    /// Whether other threads are at work on the launch.
    pub shared: bool,
    pub first: usize,
    pub count: usize,
    pub gathered: &'a mut [Batch<f64>; MOST_SUMS],
}

impl Rows<'_> {
    #[inline(always)]
    pub fn column<'c>(&self, column: usize) -> &'c mut [f64] {
        // SAFETY: programs name only columns that the store has, and the rows are this thread's.
        unsafe { Shared::at(self.launch.columns).slice_mut(column * self.launch.pitch + self.first, BATCH) }
    }

    #[inline(always)]
    pub fn site<S: Site>(&self, row: usize) -> S {
        // SAFETY: rows come from this batch or its lists, and no pass writes the present sites.
        unsafe { S::load(Sites { first: self.launch.sites, pitch: self.launch.site_pitch }, row) }
    }

    /// `members` has the rows of each member of the items.
    #[inline(always)]
    pub fn play<L: Lanes>(&self, steps: &[Step], members: &[[u32; BATCH]], registers: &mut [Batch<L::Element>]) {
        let mut sought = [0; BATCH];
        for &step in steps {
            match step {
                Step::Constant(value, to) => registers[to].0.fill(Real::of(value)),
                Step::Input(input, to) => self.read(input, registers, to),
                Step::Seek(table, indices) => self.seek(table, &registers[indices], &mut sought),
                Step::SeekOwn => sought = std::array::from_fn(|lane| (self.first + lane.min(self.count - 1)) as u32),
                Step::SeekMember(member) => sought = members[member],
                Step::Entry(table, entry, to) => self.read_entry(table, entry, &sought, &mut registers[to]),
                Step::Apply(operation, [a, b, c], to) => {
                    let first = registers.as_mut_ptr();
                    // SAFETY: there are as many registers as the tape asks for.
                    unsafe {
                        let operands = [
                            first.add(a).cast_const().cast(),
                            first.add(b).cast_const().cast(),
                            first.add(c).cast_const().cast(),
                        ];
                        interpreter::apply::<L>(operation, operands, first.add(to).cast());
                    }
                }
            }
        }
    }

    #[inline(always)]
    fn read<F: Float>(&self, input: Input, registers: &mut [Batch<F>], to: Register) {
        macro_rules! each {
            ($lane:ident => $value:expr) => {{
                let values = &mut registers[to].0;
                for $lane in 0..BATCH {
                    values[$lane] = F::of($value);
                }
            }};
        }
        macro_rules! own {
            ($part:ident) => {
                if self.mixed {
                    each!(lane => self.site::<Fixed>(self.first + lane).$part(self.code).into())
                } else {
                    each!(lane => self.site::<Exact>(self.first + lane).$part(self.code).into())
                }
            };
        }
        match input {
            Input::Parameter(slot) => registers[to].0.fill(F::of(self.parameters[slot])),
            Input::Column(column) => {
                let column = self.column(column);
                each!(lane => column[lane]);
            }
            Input::Row => each!(lane => (self.first + lane) as f64),
            Input::Member(group) => each!(lane => f64::from(self.column(GROUPS)[lane] as u32 >> group.0 & 1)),
            Input::Random { seed, offset, stream } => {
                let counter = self.launch.step + self.parameters[offset] as u64;
                let key = Key::new(self.parameters[seed] as u64).with(stream).with(counter);
                each!(lane => key.with(self.column(ID)[lane] as u64).uniform());
            }
            Input::Gathered(number) => each!(lane => self.gathered[number].0[lane]),
            Input::OwnType => own!(kind),
            Input::OwnScalar => own!(scalar),
            _ => unreachable!("loops fill in the rest, and entries have steps of their own"),
        }
    }

    #[inline(always)]
    fn seek<F: Float>(&self, table: Table, indices: &Batch<F>, rows: &mut [u32; BATCH]) {
        let last = f64::from((self.launch.tables[table.number].rows - 1).min(i32::MAX as u32));
        for (row, index) in rows.iter_mut().zip(&indices.0) {
            let above = if index.widen() > 0.0 { index.widen() } else { 0.0 };
            // SAFETY: the number is within the range of the type. The checked conversion is not done in SIMD lanes.
            *row = unsafe { if above < last { above } else { last }.to_int_unchecked::<i32>() } as u32;
        }
    }

    /// That of an entry in the first row of a table.
    #[inline(always)]
    fn address(&self, table: Table, entry: usize) -> usize {
        let bound = self.launch.tables[table.number];
        bound.first + table.element.bytes() * if table.width == 1 { entry * bound.pitch as usize } else { entry }
    }

    #[inline(always)]
    fn read_entry<F: Float>(&self, table: Table, entry: usize, rows: &[u32; BATCH], values: &mut Batch<F>) {
        let first = self.address(table, entry);
        macro_rules! each {
            ($element:ty) => {
                for (value, &row) in values.0.iter_mut().zip(rows) {
                    // SAFETY: the row lies in the table, and other threads write no entry that this one reads.
                    *value = F::of(unsafe { *Shared::<$element>::at(first).get(row as usize * table.width) } as f64);
                }
            };
        }
        match table.element {
            Element::F64 => each!(f64),
            Element::F32 => each!(f32),
            Element::U32 => each!(u32),
            Element::I32 => each!(i32),
            Element::I64 => each!(i64),
        }
    }

    /// Writes a store or a deposit.
    #[inline(always)]
    pub fn write_entry<F: Float>(&self, target: Target, registers: &[Batch<F>], from: Register) {
        let (Place { table, row, entry }, mut rows) =
            (target.place().expect("loops have no other targets"), [0; BATCH]);
        self.seek(table, &registers[row], &mut rows);
        let (width, element, table) = (table.width, table.element, self.address(table, entry));
        for (&row, value) in rows.iter().zip(&registers[from].0[..self.count]) {
            let index = row as usize * width;
            // SAFETY: the index lies in the table. Rows store to different entries, and deposit atomically.
            unsafe {
                let whole = || value.widen().round_ties_even() as i64;
                match target {
                    Target::Store(_) if element == Element::F32 => {
                        *Shared::at(table).get_mut(index) = value.widen() as f32
                    }
                    Target::Store(_) if element == Element::I32 => {
                        *Shared::at(table).get_mut(index) = value.widen() as i32
                    }
                    Target::Store(_) => *Shared::at(table).get_mut(index) = value.widen(),
                    _ if value.widen() == 0.0 => {}
                    _ if element == Element::I32 => {
                        _ = Shared::<AtomicI32>::at(table).get(index).fetch_add(whole() as i32, Ordering::Relaxed)
                    }
                    _ if self.shared => {
                        _ = Shared::<AtomicI64>::at(table).get(index).fetch_add(whole(), Ordering::Relaxed)
                    }
                    _ => *Shared::<i64>::at(table).get_mut(index) += whole(),
                }
            }
        }
    }
}
