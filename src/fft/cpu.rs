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

    /// Shares out this many `batches`. `work` gets the number of one, room for its lines, and the library's scratch.
    fn in_batches(
        &self,
        team: &ThreadTeam,
        batches: usize,
        work: impl Fn(usize, &mut [Complex<T>], &mut [Complex<T>]) + Sync,
    ) {
        let next = AtomicUsize::new(0);
        let work_of_thread = |thread: usize| {
            let mut scratch = self.scratch[thread].lock().expect("a panic ends the job");
            let (gathered, scratch) = scratch.split_at_mut(BATCH * self.lines.length);
            let take = || Some(next.fetch_add(1, Ordering::Relaxed)).filter(|&batch| batch < batches);
            std::iter::from_fn(take).for_each(|batch| work(batch, gathered, scratch));
        };
        team.for_each(self.scratch.len(), work_of_thread, || {});
    }

    /// # Safety
    /// `buffer` must be host memory that holds the lines, and that nothing else uses meanwhile. So must any factors,
    /// and the array at the address `reals` if the lines are real.
    pub unsafe fn run(&self, team: &ThreadTeam, buffer: &Buffer, reals: usize, work: LineWork) {
        let AxisLines { length, stride, count, real_rows } = self.lines;
        let (direction, factors) = match work {
            LineWork::Transform(direction) => (direction, None),
            LineWork::Filter(factors) => (Direction::Forward, Some(factors.address() as *const T)),
        };
        if let Some(rows) = real_rows {
            // SAFETY: the caller is responsible for both arrays.
            return unsafe { self.run_real(team, rows, [reals, buffer.address()], direction) };
        }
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
        let (address, batches_per_sheet) = (buffer.address(), sheet.div_ceil(BATCH));
        // SAFETY: each run below lies in the buffer and belongs to the lines of one batch, which only one thread takes.
        let run = |first: usize, points| unsafe { run_at::<Complex<T>>(address, first, points) };
        self.in_batches(team, count / sheet * batches_per_sheet, |batch, gathered, scratch| {
            let first = batch % batches_per_sheet * BATCH;
            let width = BATCH.min(sheet - first);
            if stride == 1 {
                return transform(run(first * length, width * length), scratch, first * length, length);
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
        });
    }

    /// Transforms between real rows and their half spectra. If the rows a and b have the spectra A and B, then a + i b
    /// has Z(k) = A(k) + i B(k), and Z(-k) = conj A(k) + i conj B(k).
    ///
    /// # Safety
    /// The `addresses` must be those of the rows and of the spectra, in host memory that nothing else uses meanwhile.
    unsafe fn run_real(&self, team: &ThreadTeam, rows: usize, addresses: [usize; 2], direction: Direction) {
        let (AxisLines { length, count, .. }, pairs) = (self.lines, rows.div_ceil(2));
        let (waves, half, i) = (length / 2 + 1, T::from_f64(0.5).expect("it is a float"), Complex::i());
        // The one or two rows of a line, and their spectra.
        let pair = |line: usize| {
            let (first, count) = (line / pairs * rows + line % pairs * 2, (rows - line % pairs * 2).min(2));
            // SAFETY: the rows lie in the arrays, and belong to a line that only one thread takes.
            unsafe {
                let reals = run_at::<T>(addresses[0], first * length, count * length).split_at_mut(length);
                (reals, run_at::<Complex<T>>(addresses[1], first * waves, count * waves).split_at_mut(waves))
            }
        };
        self.in_batches(team, count.div_ceil(BATCH), |batch, gathered, scratch| {
            let numbers = batch * BATCH..count.min((batch + 1) * BATCH);
            let gathered = &mut gathered[..numbers.len() * length];
            for (line, ((a, b), (of_a, of_b))) in gathered.chunks_mut(length).zip(numbers.clone().map(pair)) {
                if direction == Direction::Forward {
                    line.iter_mut().zip(a).for_each(|(value, a)| *value = Complex::from(*a));
                    line.iter_mut().zip(b).for_each(|(value, b)| value.im = *b);
                    continue;
                }
                for (k, &a) in of_a.iter().enumerate() {
                    let b = of_b.get(k).copied().unwrap_or(Complex::zero());
                    if k == 0 || 2 * k == length {
                        line[k] = Complex::new(a.re, b.re);
                    } else {
                        line[k] = Complex::new(a.re - b.im, a.im + b.re);
                        line[length - k] = Complex::new(a.re + b.im, b.re - a.im);
                    }
                }
            }
            self.plans[direction as usize].process_with_scratch(gathered, scratch);
            for (line, ((a, b), (of_a, of_b))) in gathered.chunks(length).zip(numbers.map(pair)) {
                if direction == Direction::Backward {
                    a.iter_mut().zip(line).for_each(|(a, value)| *a = value.re);
                    b.iter_mut().zip(line).for_each(|(b, value)| *b = value.im);
                    continue;
                }
                let opposite = |k: usize| line[if k == 0 { 0 } else { length - k }].conj();
                of_a.iter_mut().enumerate().for_each(|(k, wave)| *wave = (opposite(k) + line[k]) * half);
                of_b.iter_mut().enumerate().for_each(|(k, wave)| *wave = (opposite(k) - line[k]) * half * i);
            }
        });
    }
}

/// # Safety
/// The `count` values from the `first` on must lie in the array at this `address`, and nothing else may use them.
unsafe fn run_at<'a, V>(address: usize, first: usize, count: usize) -> &'a mut [V] {
    // SAFETY: the caller is responsible for the bounds and for the other users.
    unsafe { std::slice::from_raw_parts_mut((address as *mut V).add(first), count) }
}
