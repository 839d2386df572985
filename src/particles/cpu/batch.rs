//! Interprets a [tape](super::tape) on a batch of rows, with one row in each SIMD lane.

use super::memory::RawArray;
use super::positions::{Encoding, F64Position, FixedPosition, PackedArray, PackedPosition};
use super::tape::{Instruction, Register};
use crate::codegen::interpreter::{self, BATCH, Batch};
use crate::math::lanes::Lanes;
use crate::math::random::RandomKey;
use crate::math::{Float, Real};
use crate::particles::backend::{PassLaunch, TableView};
use crate::particles::layout::{GROUPS, ID};
use crate::particles::pass::MOST_SUMS;
use crate::particles::program::EntryAddress;
use crate::particles::{EntryType, Input, Table, Target};
use std::sync::atomic::{AtomicI32, AtomicI64, Ordering};

/// The rows `first..first + count` of a launch.
pub struct RowBatch<'a> {
    pub launch: &'a PassLaunch,
    pub parameters: &'a [f64],
    /// All parameters and tables by their numbers in the registry, which is how compiled pair laws know them.
    pub registry: &'a [f64],
    pub tables: &'a [TableView],
    pub encoding: Encoding,
    /// Whether other threads share the launch, so that additions to tables must be atomic.
    pub is_threaded: bool,
    pub first: usize,
    pub count: usize,
    pub gathered: &'a mut [Batch<f64>; MOST_SUMS],
}

impl RowBatch<'_> {
    #[inline(always)]
    pub unsafe fn column(&self, column: usize) -> &[f64] {
        // SAFETY: programs name only columns that the store has, and these rows are this thread's.
        unsafe { RawArray::at(self.launch.columns).slice(column * self.launch.pitch + self.first, BATCH) }
    }

    #[inline(always)]
    pub unsafe fn position<S: PackedPosition>(&self, row: usize) -> S {
        // SAFETY: callers take the row from this batch or from its lists. Passes write only the next packed positions,
        // and ghosts that are still arriving are in no list of a launch that runs meanwhile.
        unsafe { S::load(PackedArray { first: self.launch.packed_positions, pitch: self.launch.packed_pitch }, row) }
    }

    /// `members` has the rows of the neighbours, or of each member of the bonded terms, in this iteration.
    #[inline(always)]
    pub unsafe fn interpret<L: Lanes>(
        &self,
        instructions: &[Instruction],
        members: &[[u32; BATCH]],
        registers: &mut [Batch<L::Element>],
    ) {
        let mut selected = [0; BATCH];
        for &instruction in instructions {
            match instruction {
                Instruction::Constant(value, to) => registers[to].0.fill(Real::of(value)),
                Instruction::Input(input, to) => self.read(input, registers, to),
                Instruction::SelectRows(table, indices) => self.clamp_rows(table, &registers[indices], &mut selected),
                Instruction::SelectOwnRows => {
                    (0..BATCH).for_each(|lane| selected[lane] = (self.first + lane.min(self.count - 1)) as u32)
                }
                Instruction::SelectMemberRows(member) => selected = members[member],
                Instruction::Entry(table, entry, to) => self.read_entry(table, entry, &selected, &mut registers[to]),
                Instruction::Apply(operation, [a, b, c], to) => {
                    let first = registers.as_mut_ptr();
                    // SAFETY: there are as many registers as the tape has, and its instructions name no others.
                    unsafe {
                        let [a, b, c]: [*const Batch<L::Element>; 3] = [first.add(a), first.add(b), first.add(c)];
                        interpreter::apply::<L>(operation, [a.cast(), b.cast(), c.cast()], first.add(to).cast());
                    }
                }
            }
        }
    }

    #[inline(always)]
    unsafe fn read<F: Float>(&self, input: Input, registers: &mut [Batch<F>], to: Register) {
        macro_rules! each {
            ($lane:ident => $value:expr) => {{
                let values = &mut registers[to].0;
                for $lane in 0..BATCH {
                    values[$lane] = F::of($value);
                }
            }};
        }
        macro_rules! of_atom {
            ($part:ident) => {
                if self.encoding.is_mixed {
                    each!(lane => self.position::<FixedPosition>(self.first + lane).$part(self.encoding).into())
                } else {
                    each!(lane => self.position::<F64Position>(self.first + lane).$part(self.encoding).into())
                }
            };
        }
        match input {
            Input::Parameter(slot) => registers[to].0.fill(F::of(self.parameters[slot])),
            Input::Resident(index) => {
                // SAFETY: the status has room for all resident parameters, which only a pass with one row writes.
                registers[to].0.fill(F::of(unsafe { *RawArray::at(self.launch.resident).get(index) }))
            }
            Input::Column(column) => {
                let column = self.column(column);
                each!(lane => column[lane]);
            }
            Input::Row => each!(lane => (self.first + lane) as f64),
            Input::Member(group) => each!(lane => f64::from(self.column(GROUPS)[lane] as u32 >> group.0 & 1)),
            Input::Random { seed, offset, stream } => {
                let counter = self.launch.step + self.parameters[offset] as u64;
                let key = RandomKey::new(self.parameters[seed] as u64).with(stream).with(counter);
                each!(lane => key.with(self.column(ID)[lane] as u64).uniform());
            }
            Input::Gathered(number) => each!(lane => self.gathered[number].0[lane]),
            Input::OwnType => of_atom!(kind),
            Input::OwnScalar => of_atom!(scalar),
            _ => unreachable!("loops fill in the rest, and entries have instructions of their own"),
        }
    }

    /// Converts `indices` to rows, clamped to those that the table has.
    #[inline(always)]
    fn clamp_rows<F: Float>(&self, table: Table, indices: &Batch<F>, rows: &mut [u32; BATCH]) {
        let last = f64::from((self.launch.tables[table.number].rows - 1).min(i32::MAX as u32));
        for (row, index) in rows.iter_mut().zip(&indices.0) {
            let above = if index.widen() > 0.0 { index.widen() } else { 0.0 };
            // SAFETY: the number has been clamped to the range of `i32`. A checked conversion is not vectorised.
            *row = unsafe { if above < last { above } else { last }.to_int_unchecked::<i32>() } as u32;
        }
    }

    /// The address of an entry in the first row of a table.
    #[inline(always)]
    fn address(&self, table: Table, entry: usize) -> usize {
        let view = self.launch.tables[table.number];
        view.first + table.element.bytes() * if table.width == 1 { entry * view.pitch as usize } else { entry }
    }

    #[inline(always)]
    unsafe fn read_entry<F: Float>(&self, table: Table, entry: usize, rows: &[u32; BATCH], values: &mut Batch<F>) {
        let first = self.address(table, entry);
        macro_rules! each {
            ($element:ty) => {
                for (value, &row) in values.0.iter_mut().zip(rows) {
                    // SAFETY: the row lies in the table, and other threads write no entry that this one reads.
                    *value = F::of(unsafe { *RawArray::<$element>::at(first).get(row as usize * table.width) } as f64);
                }
            };
        }
        match table.element {
            EntryType::F64 => each!(f64),
            EntryType::F32 => each!(f32),
            EntryType::U32 => each!(u32),
            EntryType::I32 => each!(i32),
            EntryType::I64 => each!(i64),
        }
    }

    /// Stores the register `from` in the table entry that `target` names, or adds it to that entry as an integer.
    #[inline(always)]
    pub unsafe fn write_entry<F: Float>(&self, target: Target, registers: &[Batch<F>], from: Register) {
        let EntryAddress { table, row, entry } = target.address().expect("loops have no other targets");
        let mut rows = [0; BATCH];
        self.clamp_rows(table, &registers[row], &mut rows);
        let (width, element, first) = (table.width, table.element, self.address(table, entry));
        for (&row, value) in rows.iter().zip(&registers[from].0[..self.count]) {
            let index = row as usize * width;
            // SAFETY: `clamp_rows` has clamped the index to the table. Programs store to different entries from different
            // rows, and additions are atomic if there are other threads.
            unsafe {
                let whole = || value.widen().round_ties_even() as i64;
                match target {
                    Target::Store(_) if element == EntryType::F32 => {
                        *RawArray::at(first).get_mut(index) = value.widen() as f32
                    }
                    Target::Store(_) if element == EntryType::I32 => {
                        *RawArray::at(first).get_mut(index) = value.widen() as i32
                    }
                    Target::Store(_) => *RawArray::at(first).get_mut(index) = value.widen(),
                    _ if value.widen() == 0.0 => {}
                    _ if element == EntryType::I32 => {
                        _ = RawArray::<AtomicI32>::at(first).get(index).fetch_add(whole() as i32, Ordering::Relaxed)
                    }
                    _ if self.is_threaded => {
                        _ = RawArray::<AtomicI64>::at(first).get(index).fetch_add(whole(), Ordering::Relaxed)
                    }
                    _ => *RawArray::<i64>::at(first).get_mut(index) += whole(),
                }
            }
        }
    }
}
