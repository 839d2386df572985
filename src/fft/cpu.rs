//! The transforms along one axis on a team of threads.

use super::{AxisLines, Direction, LineWork};
use crate::device::Buffer;
use crate::device::host::ThreadTeam;
use rustfft::num_complex::Complex;
use rustfft::num_traits::Zero;
use rustfft::{FftNum, FftPlanner};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

/// The lines that a thread takes at a time: whole cache lines across them, and few enough to stay in its cache.
const BATCH: usize = 16;
/// Fewer points than this take less time than waking a thread.
const POINTS_PER_THREAD: usize = 1 << 13;

pub struct AxisTransform<T> {
    lines: AxisLines,
    /// RustFFT's plan for each [`Direction`].
    plans: [Arc<dyn rustfft::Fft<T>>; 2],
    /// For each thread, room for a batch and then for the library's own use.
    scratch: Vec<Mutex<Vec<Complex<T>>>>,
}

impl<T: FftNum> AxisTransform<T> {
    pub fn new(lines: AxisLines, team: &ThreadTeam) -> Self {
        let mut planner = FftPlanner::new();
        let plans = [planner.plan_fft_forward(lines.length), planner.plan_fft_inverse(lines.length)];
        let room = BATCH * lines.length + plans[0].get_inplace_scratch_len().max(plans[1].get_inplace_scratch_len());
        let threads = team.threads().min(lines.points().div_ceil(POINTS_PER_THREAD));
        Self { lines, plans, scratch: (0..threads).map(|_| Mutex::new(vec![Complex::zero(); room])).collect() }
    }

    /// # Safety
    /// `buffer` must be host memory that holds the lines, and that nothing else uses meanwhile. So must any factors.
    pub unsafe fn run(&self, team: &ThreadTeam, buffer: &Buffer, work: LineWork) {
        let AxisLines { length, stride, count } = self.lines;
        let (direction, factors) = match work {
            LineWork::Transform(direction) => (direction, None),
            LineWork::Filter(factors) => (Direction::Forward, Some(factors.address() as *const T)),
        };
        // SAFETY: the caller gives a factor for each point, in host memory that nothing writes meanwhile.
        let factors = factors.map(|first| unsafe { std::slice::from_raw_parts(first, self.lines.points()) });
        // Transforms the lines of a batch, whose factors start at `first` and lie `spacing` apart.
        let transform = |lines: &mut [Complex<T>], scratch: &mut [Complex<T>], first: usize, spacing: usize| {
            self.plans[direction as usize].process_with_scratch(lines, scratch);
            let Some(factors) = factors else { return };
            for (number, line) in lines.chunks_mut(length).enumerate() {
                let factors = factors[first + number * spacing..].iter().step_by(stride);
                line.iter_mut().zip(factors).for_each(|(value, &factor)| *value = value.scale(factor));
            }
            self.plans[Direction::Backward as usize].process_with_scratch(lines, scratch);
        };
        // A sheet is a set of lines whose starts are evenly spaced. No batch spans two sheets.
        let sheet = if stride == 1 { count } else { stride };
        let (address, batches_per_sheet, next) = (buffer.address(), sheet.div_ceil(BATCH), AtomicUsize::new(0));
        let take = || Some(next.fetch_add(1, Ordering::Relaxed)).filter(|&n| n < count / sheet * batches_per_sheet);
        // SAFETY: each run below lies in the buffer and belongs to the lines of one batch, which only one thread takes.
        let run = |first: usize, points| unsafe {
            std::slice::from_raw_parts_mut((address as *mut Complex<T>).add(first), points)
        };
        let work_of_thread = |thread: usize| {
            let mut scratch = self.scratch[thread].lock().expect("a panic ends the job");
            let (gathered, scratch) = scratch.split_at_mut(BATCH * length);
            while let Some(batch) = take() {
                let first = batch % batches_per_sheet * BATCH;
                let width = BATCH.min(sheet - first);
                if stride == 1 {
                    transform(run(first * length, width * length), scratch, first * length, length);
                    continue;
                }
                let start = batch / batches_per_sheet * length * stride + first;
                let across = |point: usize| run(start + point * stride, width);
                for point in 0..length {
                    across(point).iter().enumerate().for_each(|(line, value)| gathered[line * length + point] = *value);
                }
                transform(&mut gathered[..width * length], scratch, start, 1);
                for point in 0..length {
                    let values = across(point).iter_mut().enumerate();
                    values.for_each(|(line, value)| *value = gathered[line * length + point]);
                }
            }
        };
        team.for_each(self.scratch.len(), work_of_thread, || {});
    }
}
