//! The end of a pass on the CPU: the program for each row, and its targets.

use super::batch::Rows;
use super::memory::Shared;
use super::sites::{Exact, Fixed, Site, Sites};
use super::tape::Tape;
use crate::codegen::interpreter::Batch;
use crate::math::lanes::{Job, Lanes};
use crate::particles::backend::Status;
use crate::particles::pass::MOST_SUMS;
use crate::particles::program::Target;
use std::mem::offset_of;
use std::sync::atomic::{AtomicU64, Ordering};

pub struct Finishing<'a, 'b> {
    pub rows: &'a Rows<'b>,
    pub tape: &'a Tape,
    pub registers: &'a mut [Batch<f64>],
    pub totals: &'a mut [f64; MOST_SUMS],
}

/// Lowers the number at this `offset` in a status to at most `value`.
pub fn lower(status: usize, offset: usize, value: u64) {
    // SAFETY: the status is aligned, and during a launch it is only ever used atomically.
    unsafe { Shared::<AtomicU64>::at(status + offset).get(0) }.fetch_min(value, Ordering::Relaxed);
}

impl Job<f64> for Finishing<'_, '_> {
    type Output = ();

    #[inline(always)]
    fn run<L: Lanes<Element = f64>>(self) {
        let Self { rows, tape, registers, totals } = self;
        let launch = rows.launch;
        rows.play::<L>(&tape.each, &[], registers);
        let (mut site, mut mark) = (None, None);
        for &(target, from) in &tape.outputs {
            let values = &registers[from].0[..rows.count];
            match target {
                Target::Column(column) => rows.column(column)[..rows.count].copy_from_slice(values),
                Target::Store(_) | Target::Deposit(_) => rows.write_entry(target, registers, from),
                Target::Site(part) => site.get_or_insert([values; 5])[part] = values,
                Target::Mark(part) => mark.get_or_insert([values; 4])[part] = values,
                Target::Sum(number) => totals[number] += values.iter().sum::<f64>(),
                Target::Largest(number) => totals[number] = values.iter().copied().fold(totals[number], f64::max),
                Target::Trigger | Target::Fault => {
                    let Some(lane) = values.iter().position(|&value| value != 0.0) else { continue };
                    lower(launch.status, offset_of!(Status, halt), launch.step + 1);
                    if target == Target::Fault {
                        lower(
                            launch.status,
                            offset_of!(Status, fault),
                            ((rows.first + lane) << 8) as u64 | values[lane] as u64,
                        );
                    }
                }
                Target::Running(_) | Target::Keep(_) | Target::Note(_) => unreachable!("only loops have them"),
            }
        }
        match site {
            Some(parts) if rows.mixed => publish::<Fixed>(rows, parts),
            Some(parts) => publish::<Exact>(rows, parts),
            None => {}
        }
        if let Some([x, y, z, ids]) = mark {
            // SAFETY: there is a mark for each row.
            let marks = unsafe { Shared::<[f32; 4]>::at(launch.marks).slice_mut(rows.first, rows.count) };
            for (lane, mark) in marks.iter_mut().enumerate() {
                // Only an atom that has left has the mark 0.
                let id = (ids[lane] as u64).checked_sub(1).map_or(0, |id| id % u64::from(u32::MAX) + 1);
                *mark = [x[lane] as f32, y[lane] as f32, z[lane] as f32, f32::from_bits(id as u32)];
            }
        }
    }
}

#[inline(always)]
fn publish<S: Site>(rows: &Rows, [x, y, z, scalar, kind]: [&[f64]; 5]) {
    let sites = Sites { first: rows.launch.next_sites, pitch: rows.launch.site_pitch };
    for lane in 0..rows.count {
        // SAFETY: there is a next site for each row, which no pass reads.
        unsafe {
            S::new([x[lane], y[lane], z[lane]], scalar[lane], kind[lane] as u32, rows.code)
                .store(sites, rows.first + lane)
        };
    }
}
