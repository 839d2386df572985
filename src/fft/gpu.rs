//! The transforms along one axis on a GPU: the plan of `kernels/fft.cu`, its tables and its launch.

use super::{AxisLines, Cancellation, Direction, FftQueue, LineWork};
use crate::device::{Argument, Buffer, Device, Gpu, Kernel, KernelSource, Stream, Window};
use crate::error::Result;
use crate::math::real::with_float;
use crate::math::{Precision, Real};
use std::f64::consts::TAU;
use std::sync::Arc;

/// A butterfly's points must fit in a thread's registers.
const LARGEST_RADIX: usize = 16;
const CACHE_LINE_BYTES: usize = 128;
const FEWEST_THREADS: usize = 128;
/// This many threads can have 128 registers each. One long line may need more threads.
const MOST_THREADS: usize = 512;
/// The shared memory that every supported GPU gives a thread block.
const MOST_SHARED_BYTES: usize = 64 << 10;

/// The kernel's argument, which `Launch` in `kernels/fft.cu` mirrors.
#[repr(C)]
struct FftLaunch<'a> {
    values: usize,
    reals: usize,
    twiddles: usize,
    factors: usize,
    cancellation: Cancellation<'a>,
    lines: u32,
    stride: u32,
    real_rows: u32,
    sign: i32,
}

/// The fewest factors of `length` up to `largest`, as even as can be, from the largest down.
fn radices(length: usize, largest: usize) -> Option<Vec<usize>> {
    if length == 1 {
        return Some(Vec::new());
    }
    let firsts = (2..=largest).filter(|&first| length.is_multiple_of(first));
    let choices = firsts.filter_map(|first| Some([vec![first], radices(length / first, first)?].concat()));
    choices.min_by_key(|choice| (choice.len(), std::cmp::Reverse(choice[choice.len() - 1])))
}

/// exp(-2 pi i power / order), from an angle within half a turn, which is rounded less.
fn root(order: usize, power: usize) -> [f64; 2] {
    let nearest = if 2 * power > order { power as f64 - order as f64 } else { power as f64 };
    let (sine, cosine) = (-TAU * nearest / order as f64).sin_cos();
    [cosine, sine]
}

pub struct KernelPlan {
    lines: AxisLines,
    precision: Precision,
    radices: Vec<usize>,
    /// The lines of a thread block.
    batch: usize,
}

impl KernelPlan {
    pub fn new(lines: AxisLines, precision: Precision) -> Self {
        let radices = radices(lines.length, LARGEST_RADIX).expect("the length has no large prime factor");
        let mut plan = Self { lines, precision, radices, batch: CACHE_LINE_BYTES / (2 * precision.bytes()) };
        while plan.threads() < FEWEST_THREADS {
            plan.batch *= 2;
        }
        while plan.batch > 1 && (plan.threads() > MOST_THREADS || plan.shared_bytes() > MOST_SHARED_BYTES) {
            plan.batch /= 2;
        }
        plan
    }

    /// The threads of a block: one for each butterfly of the stage with the most, which is the last.
    fn threads(&self) -> usize {
        self.batch * self.lines.length / self.radices[self.radices.len() - 1]
    }

    /// The number of points between two gaps in shared memory. Runs of an odd length need none.
    fn padded_run(&self) -> usize {
        let (first, whole) = (self.radices[0], self.batch * self.lines.length);
        if self.lines.stride == 1 && first.is_multiple_of(2) { first } else { whole }
    }

    fn shared_bytes(&self) -> usize {
        let points = self.batch * self.lines.length;
        (points + (points - 1) / self.padded_run()) * 2 * self.precision.bytes()
    }

    /// A kernel that `has_fixed_stride` computes fewer addresses. Any other serves all shares of a mesh, so that none
    /// needs a compilation of its own.
    pub fn source(&self, has_fixed_stride: bool) -> KernelSource {
        let (threads, AxisLines { length, stride, real_rows, .. }) = (self.threads(), self.lines);
        let real = if self.precision == Precision::F64 { "double" } else { "float" };
        let constants = [
            ("LENGTH", length),
            ("STRIDE", if has_fixed_stride || stride == 1 { stride } else { 0 }),
            ("IS_REAL", real_rows.is_some().into()),
            ("BATCH", self.batch),
            ("THREADS", threads),
            ("PADDED_RUN", self.padded_run()),
        ];
        let constants = constants.map(|(name, value)| format!("constexpr unsigned {name} = {value};\n")).concat();
        let radices = self.radices.iter().map(usize::to_string).collect::<Vec<_>>().join(", ");
        let roots = (1..=self.radices[0]).flat_map(|order| (0..order).map(move |power| root(order, power)));
        let roots: String = roots.map(|[re, im]| format!("{{real({re:e}), real({im:e})}}, ")).collect();
        let macros = format!("#define RADICES {radices}\n#define ROOTS {{{roots}}}\n");
        let text = format!("using real = {real};\n{constants}{macros}{}", include_str!("../../kernels/fft.cu"));
        KernelSource { text, threads, shared_bytes: self.shared_bytes() }
    }

    /// The table of twiddle factors. A stage's part starts at its span, the length of the transforms that it joins.
    pub fn twiddles(&self) -> Vec<u8> {
        let mut table = vec![root(1, 0)];
        for &radix in &self.radices {
            let span = table.len();
            table.extend((span..span * radix).map(|index| root(span * radix, index / span * (index % span))));
        }
        let parts = table.as_flattened().iter();
        with_float!(self.precision, Stored => parts.flat_map(|&part| Stored::of(part).to_ne_bytes()).collect())
    }
}

pub struct AxisTransform {
    kernel: Kernel,
    pub twiddles: Buffer,
    lines: AxisLines,
    batch: usize,
}

impl AxisTransform {
    pub fn new(gpu: &Arc<Gpu>, lines: AxisLines, precision: Precision, has_fixed_stride: bool) -> Result<Self> {
        let (plan, device) = (KernelPlan::new(lines, precision), Device::Gpu(gpu.clone()));
        let table = plan.twiddles();
        let (twiddles, extent) = (Buffer::on(&device, table.len())?, [table.len(), 1, 1]);
        Stream::new(&device)?.upload((&twiddles, Window::packed(extent)), &table, extent)?;
        Ok(Self { kernel: Kernel::new(gpu, &plan.source(has_fixed_stride))?, twiddles, lines, batch: plan.batch })
    }

    /// # Safety
    /// `buffer` must be memory of this GPU that holds the lines. So must any factors, and the array at the address
    /// `reals` if the lines are real.
    pub unsafe fn run(&self, queue: &FftQueue, buffer: &Buffer, reals: usize, work: LineWork) -> Result<()> {
        let (sign, factors) = match work {
            LineWork::Transform(direction) => (if direction == Direction::Forward { 1 } else { -1 }, 0),
            LineWork::Filter(factors) => (1, factors.address()),
        };
        let (values, twiddles) = (buffer.address(), self.twiddles.address());
        let (AxisLines { count, stride, real_rows, .. }, FftQueue { stream, cancellation }) = (self.lines, *queue);
        let [lines, stride, real_rows] = [count, stride, real_rows.unwrap_or(0)].map(|number| number as u32);
        let launch = FftLaunch { values, reals, twiddles, factors, cancellation, lines, stride, real_rows, sign };
        // SAFETY: `launch` mirrors the kernel's argument, the caller is responsible for its buffers, and the kernel
        // waits for the one before it.
        unsafe { self.kernel.launch_early(stream, count.div_ceil(self.batch), &mut [Argument::of(&launch)]) }
    }
}
