//! The end of a pass on the CPU: runs the program that follows the loops, and writes its outputs.

use super::BatchJob;
use super::batch::RowBatch;
use super::memory::RawArray;
use super::positions::{F64Position, FixedPosition, PackedArray, PackedPosition};
use super::tape::Tape;
use crate::codegen::interpreter::Batch;
use crate::math::lanes::Lanes;
use crate::particles::Target;
use crate::particles::backend::BlockStatus;
use crate::particles::pass::MOST_SUMS;
use std::mem::offset_of;
use std::sync::atomic::{AtomicU64, Ordering};

pub struct FinishJob<'a, 'b> {
    pub rows: &'a RowBatch<'b>,
    pub tape: &'a Tape,
    pub registers: &'a mut [Batch<f64>],
    pub totals: &'a mut [f64; MOST_SUMS],
}

/// `atomicMin` on the member at this `offset` of a [`BlockStatus`].
///
/// # Safety
/// `status` must be its address, and all other threads may use it only through this function.
pub unsafe fn atomic_min(status: usize, offset: usize, value: u64) {
    // SAFETY: the members are aligned `u64`s, and the caller is responsible for the rest.
    unsafe { RawArray::<AtomicU64>::at(status + offset).get(0) }.fetch_min(value, Ordering::Relaxed);
}

impl BatchJob<f64> for FinishJob<'_, '_> {
    #[inline(always)]
    unsafe fn run<L: Lanes<Element = f64>>(self) {
        let Self { rows, tape, registers, totals } = self;
        let launch = rows.launch;
        rows.interpret::<L>(&tape.body, &[], registers);
        let (mut packed, mut search) = (None, None);
        for &(target, from) in &tape.outputs {
            let values = &registers[from].0[..rows.count];
            match target {
                Target::Column(column) => {
                    // SAFETY: the store has this column, the rows are this thread's, and no slice of them is alive.
                    unsafe { RawArray::at(launch.columns).slice_mut(column * launch.pitch + rows.first, rows.count) }
                        .copy_from_slice(values)
                }
                // SAFETY: the status has room for all resident parameters, and the pass has one row.
                Target::Resident(index) => unsafe { *RawArray::at(launch.resident).get_mut(index) = values[0] },
                Target::Store(_) | Target::Deposit(_) => rows.write_entry(target, registers, from),
                Target::PackedPosition(part) => packed.get_or_insert([values; 5])[part] = values,
                Target::SearchPosition(part) => search.get_or_insert([values; 4])[part] = values,
                Target::Sum(number) => totals[number] += values.iter().sum::<f64>(),
                Target::Largest(number) => totals[number] = values.iter().copied().fold(totals[number], f64::max),
                Target::Rebuild | Target::Fault => {
                    let Some(lane) = values.iter().position(|&value| value != 0.0) else { continue };
                    // SAFETY: the address is that of the status, which is only lowered during a launch.
                    let lower = |offset, value| unsafe { atomic_min(launch.status, offset, value) };
                    lower(offset_of!(BlockStatus, rebuild_step), launch.step + 1);
                    if target == Target::Fault {
                        lower(offset_of!(BlockStatus, fault), ((rows.first + lane) << 8) as u64 | values[lane] as u64);
                    }
                }
                Target::Running(_) | Target::Keep(_) | Target::Cached(_) => unreachable!("only loops have them"),
            }
        }
        match packed {
            Some(parts) if rows.encoding.is_mixed => store_packed::<FixedPosition>(rows, parts),
            Some(parts) => store_packed::<F64Position>(rows, parts),
            None => {}
        }
        if let Some([x, y, z, ids]) = search {
            // SAFETY: each atom has a search position, and these are this thread's.
            let records =
                unsafe { RawArray::<[f32; 4]>::at(launch.search_positions).slice_mut(rows.first, rows.count) };
            for (lane, search) in records.iter_mut().enumerate() {
                // Ids are mapped into 1..2^32, so that only an atom that has migrated has 0.
                let id = (ids[lane] as u64).checked_sub(1).map_or(0, |id| id % u64::from(u32::MAX) + 1);
                *search = [x[lane] as f32, y[lane] as f32, z[lane] as f32, f32::from_bits(id as u32)];
            }
        }
    }
}

#[inline(always)]
unsafe fn store_packed<S: PackedPosition>(rows: &RowBatch, [x, y, z, scalar, kind]: [&[f64]; 5]) {
    let array = PackedArray { first: rows.launch.next_packed_positions, pitch: rows.launch.packed_pitch };
    for lane in 0..rows.count {
        let position = S::new([x[lane], y[lane], z[lane]], scalar[lane], kind[lane] as u32, rows.encoding);
        // SAFETY: each atom has a next packed position, which no pass reads and only this thread writes.
        unsafe { position.store(array, rows.first + lane) };
    }
}
