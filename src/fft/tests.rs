use super::gpu::KernelPlan;
use super::*;
use crate::device::{Window, compiler};
use crate::math::real::with_float;
use crate::math::{Float, Real};
use rustfft::num_complex::Complex64;
use std::f64::consts::TAU;

const PRECISIONS: [(Precision, f64); 2] = [(Precision::F64, 1e-14), (Precision::F32, 2e-6)];

/// Devices, and the owners among their blocks with their number of columns.
type TestLayout = (&'static str, &'static [usize], usize);
const ONE_CPU: TestLayout = ("cpu", &[0], 1);
const SIX_CPUS: &str = "cpu,cpu,cpu,cpu,cpu,cpu";
const CPU_LAYOUTS: [TestLayout; 5] = [
    ONE_CPU,
    ("cpu,cpu", &[1], 1),
    (SIX_CPUS, &[0, 1, 3, 5], 1),
    (SIX_CPUS, &[1, 2, 3, 4], 2),
    (SIX_CPUS, &[0, 1, 2, 3, 4, 5], 3),
];

/// It takes and gives whole meshes and spectra as complex numbers. A real one has zeros for what it does not store.
struct TestFft {
    fft: Fft,
    precision: Precision,
    streams: Vec<Stream>,
}

impl TestFft {
    fn new(layout: TestLayout, points: [usize; 3], values: Values, precision: Precision) -> Result<Self> {
        let (machine, owners) =
            (crate::testing::machine(layout.0), MeshOwners { blocks: layout.1.into(), columns: layout.2 });
        let streams = machine.devices.iter().map(Stream::new).collect::<Result<_>>()?;
        Ok(Self { fft: Fft::new(&machine, points, values, precision, owners)?, precision, streams })
    }

    /// A block's mesh or spectrum, the reals in one of its values, and the index in the whole of each value.
    fn share(&self, block: usize, is_mesh: bool) -> (&Buffer, usize, Vec<usize>) {
        let (fft, whole) = (&self.fft, Region::<Global>::sized([0; 3], self.fft.layout.points));
        let (buffer, region) =
            if is_mesh { (fft.mesh(block), fft.points(block)) } else { (fft.spectrum(block), fft.waves(block)) };
        let parts = if is_mesh && fft.layout.values == Values::Real { 1 } else { 2 };
        (buffer, parts, region.points().map(|point| whole.position(point)).collect())
    }

    fn transform(&mut self, given: &[Complex64], direction: Direction) -> Vec<Complex64> {
        let is_forward = direction == Direction::Forward;
        with_float!(self.precision, Stored => self.write::<Stored>(given, is_forward));
        let queues = Vec::from_iter(self.streams.iter().map(FftQueue::from));
        if is_forward { self.fft.forward(&queues) } else { self.fft.backward(&queues) }.unwrap();
        with_float!(self.precision, Stored => self.read::<Stored>(!is_forward))
    }

    /// Filters the `given` values with the [`factor`] of each wave, unless the number 7 is at most the `limit`.
    fn filter(&mut self, given: &[Complex64], limit: u64) -> Vec<Complex64> {
        with_float!(self.precision, Stored => {
            self.write::<Stored>(given, true);
            let (mut factors, mut sevens) = (Vec::new(), Vec::new());
            for (block, device) in self.fft.machine.devices.iter().enumerate() {
                let (spectrum, _, indices) = self.share(block, false);
                factors.push(Buffer::on(device, spectrum.bytes() / 2).unwrap());
                sevens.push(Buffer::on(device, 16).unwrap());
                let values = indices.into_iter().map(|index| Stored::of(factor(self.fft.layout.points, index)));
                upload(&self.streams[block], &factors[block], &Vec::from_iter(values));
                upload(&self.streams[block], &sevens[block], &[0, 7_u64]);
            }
            let queue = |(stream, seven)| FftQueue { stream, cancellation: Cancellation::new(seven, 8, limit) };
            let queues = Vec::from_iter(self.streams.iter().zip(&sevens).map(queue));
            self.fft.filter(&queues, &Vec::from_iter(&factors)).unwrap();
            self.read::<Stored>(true)
        })
    }

    fn write<T: Float>(&self, given: &[Complex64], is_mesh: bool) {
        for (block, stream) in self.streams.iter().enumerate() {
            let (buffer, parts, indices) = self.share(block, is_mesh);
            let values = indices.iter().flat_map(|&n| [given[n].re, given[n].im].into_iter().take(parts).map(T::of));
            upload(stream, buffer, &Vec::from_iter(values));
        }
    }

    fn read<T: Float>(&self, is_mesh: bool) -> Vec<Complex64> {
        let mut result = vec![Complex64::ZERO; self.fft.layout.points.iter().product()];
        for (block, stream) in self.streams.iter().enumerate() {
            let (buffer, parts, indices) = self.share(block, is_mesh);
            let mut values = vec![T::of(0.0); indices.len() * parts];
            let extent = [size_of_val(&values[..]), 1, 1];
            if !values.is_empty() {
                let from = (buffer, Window::packed(extent));
                stream.download(bytemuck::cast_slice_mut(&mut values), from, extent).unwrap();
            }
            let values = values
                .chunks(parts)
                .map(|parts| Complex64::new(parts[0].widen(), parts.get(1).map_or(0.0, |im| im.widen())));
            indices.into_iter().zip(values).for_each(|(index, value)| result[index] = value);
        }
        result
    }
}

fn upload<T: bytemuck::Pod>(stream: &Stream, buffer: &Buffer, values: &[T]) {
    let extent = [size_of_val(values), 1, 1];
    if !values.is_empty() {
        stream.upload((buffer, Window::packed(extent)), bytemuck::cast_slice(values), extent).unwrap();
    }
}

/// A factor that opposite waves share.
fn factor([nx, ny, nz]: [usize; 3], index: usize) -> f64 {
    let [x, y, z] = [(index % nx, nx), (index / nx % ny, ny), (index / nx / ny, nz)].map(|(n, all)| n.min(all - n));
    ((x + 17 * y + 301 * z) as f64).cos()
}

/// Asserts that `work` gives the `expected` values in both precisions, with the same bits on all `layouts`.
fn check(
    layouts: &[TestLayout],
    (points, values): ([usize; 3], Values),
    expected: &[Complex64],
    work: impl Fn(&mut TestFft) -> Vec<Complex64>,
) {
    for (precision, tolerance) in PRECISIONS {
        let on = |layout| work(&mut TestFft::new(layout, points, values, precision).unwrap());
        let (found, case) = (on(layouts[0]), format!("{points:?} {values:?} in {precision:?}"));
        let differences = found.iter().zip(expected).map(|(found, expected)| (found - expected).norm());
        let largest = expected.iter().map(|value| value.norm()).fold(0.0, f64::max);
        let error = differences.max_by(f64::total_cmp).unwrap() / largest;
        assert!(error < tolerance, "{case} on {:?}: {error}", layouts[0]);
        layouts[1..].iter().for_each(|&layout| assert!(on(layout) == found, "{case} on {layout:?}"));
    }
}

/// Checks both transforms of complex and of real values against `exact`, which transforms complex ones.
fn check_transforms(
    layouts: &[TestLayout],
    points: [usize; 3],
    exact: impl Fn(&[Complex64], Direction) -> Vec<Complex64>,
) {
    for values in [Values::Complex, Values::Real].into_iter().take(points[0]) {
        let mesh = signal(points, values);
        let waves = exact(&mesh, Direction::Forward);
        let is_stored = |index: usize| values == Values::Complex || index % points[0] <= points[0] / 2;
        let stored = Vec::from_iter(waves.iter().enumerate().map(|(n, wave)| wave * f64::from(is_stored(n))));
        check(layouts, (points, values), &stored, |tested| tested.transform(&mesh, Direction::Forward));
        let back = exact(&waves, Direction::Backward);
        check(layouts, (points, values), &back, |tested| tested.transform(&stored, Direction::Backward));
    }
}

fn on_cpu(points: [usize; 3], given: &[Complex64], direction: Direction) -> Vec<Complex64> {
    TestFft::new(ONE_CPU, points, Values::Complex, Precision::F64).unwrap().transform(given, direction)
}

/// Compares a filter with separate complex transforms on the CPU, and checks that a cancelled one changes nothing.
fn check_filter(layouts: &[TestLayout], points: [usize; 3]) {
    for values in [Values::Complex, Values::Real] {
        let given = signal(points, values);
        let waves = on_cpu(points, &given, Direction::Forward).into_iter().enumerate();
        let waves = Vec::from_iter(waves.map(|(index, wave)| wave * factor(points, index)));
        check(layouts, (points, values), &on_cpu(points, &waves, Direction::Backward), |fft| fft.filter(&given, 6));
        check(layouts, (points, values), &given, |fft| fft.filter(&given, 7));
    }
}

/// A chirp, which has all wave numbers.
fn signal(points: [usize; 3], values: Values) -> Vec<Complex64> {
    let imaginary = |n: usize| if values == Values::Real { 0.0 } else { (1.3 * (n * n + n) as f64).cos() };
    (0..points.iter().product()).map(|n| Complex64::new((0.7 * (n * n) as f64).sin(), imaginary(n))).collect()
}

/// The transform by its definition, along each axis in turn.
fn direct_sum(given: &[Complex64], points: [usize; 3], direction: Direction) -> Vec<Complex64> {
    let turn = if direction == Direction::Forward { -TAU } else { TAU };
    (0..3).fold(given.to_vec(), |values, axis| {
        let (length, stride) = (points[axis], points[..axis].iter().product::<usize>());
        let sum = |index: usize| {
            let wave = index / stride % length;
            let phase = |n: usize| Complex64::cis(turn * (n * wave % length) as f64 / length as f64);
            (0..length).map(|n| values[index - wave * stride + n * stride] * phase(n)).sum()
        };
        (0..values.len()).map(sum).collect()
    })
}

#[test]
fn transforms_equal_direct_sums_for_uneven_and_empty_shares() {
    for points in [[6, 5, 7], [35, 27, 10], [1, 9, 2], [18, 1, 4], [8, 3, 1], [2, 4, 3]] {
        check_transforms(&CPU_LAYOUTS, points, |given, direction| direct_sum(given, points, direction));
    }
}

#[test]
fn a_filter_equals_two_transforms_with_a_product_between() {
    [[35, 12, 20], [6, 5, 7], [9, 3, 2]].into_iter().for_each(|points| check_filter(&CPU_LAYOUTS, points));
}

#[test]
fn lengths_are_products_of_small_primes() {
    assert_eq!([0, 11, 113, 121, 2026, 5000].map(good_length), [1, 12, 120, 125, 2048, 5000]);
    for length in [0, 22, 2100] {
        let message = TestFft::new(ONE_CPU, [4, length, 4], Values::Real, Precision::F32).err().unwrap().to_string();
        assert!(message.contains(&format!("cannot have {length} points")), "{message}");
    }
}

#[test]
fn memory_is_that_of_the_shares() {
    let bytes = |layout, values, n| TestFft::new(layout, [4, 5, 7], values, Precision::F32).unwrap().fft.bytes(n);
    assert_eq!(bytes(ONE_CPU, Values::Complex, 0), 8 * 4 * 5 * 7);
    assert_eq!(bytes(ONE_CPU, Values::Real, 0), (4 * 4 + 8 * 3) * 5 * 7);
    assert_eq!(bytes(("cpu,cpu", &[0, 1], 1), Values::Complex, 1), 8 * 4 * (5 * 4 + 3 * 7));
}

#[test]
fn the_kernel_of_every_length_fits_a_thread_block() {
    for length in (2..=LONGEST).filter(|&length| is_supported(length)) {
        for (stride, precision) in PRECISIONS.into_iter().flat_map(|(precision, _)| [(1, precision), (9, precision)]) {
            let source =
                KernelPlan::new(AxisLines { length, stride, count: 9, real_rows: None }, precision).source(true);
            assert!(source.threads <= 1024 && source.shared_bytes <= 64 << 10, "{length}");
        }
    }
}

#[test]
#[ignore = "needs NVRTC"]
fn nvrtc_compiles_the_kernels_of_transforms() {
    let kernels = [
        (2, 1, Some(3), true, 120),
        (120, 1, None, true, 100),
        (135, 1, Some(120), true, 90),
        (120, 7320, None, false, 90),
        (1701, 1, None, true, 80),
        (2048, 1 << 22, None, true, 75),
    ];
    for (length, stride, real_rows, has_fixed_stride, architecture) in kernels {
        for (precision, _) in PRECISIONS {
            let plan = KernelPlan::new(AxisLines { length, stride, count: stride, real_rows }, precision);
            assert!(!compiler::compile(&plan.source(has_fixed_stride).text, architecture).unwrap().is_empty());
        }
    }
}

#[test]
#[ignore = "needs a GPU"]
fn transforms_on_a_gpu_equal_those_of_the_cpu() {
    let layouts: [TestLayout; 3] = [("0", &[0], 1), ("0,0,cpu,0", &[0, 1, 3], 1), ("0,0,0,0", &[0, 1, 2, 3], 2)];
    let mixed: [TestLayout; 1] = [("0,cpu", &[0, 1], 1)];
    for points in [[120, 120, 120], [35, 54, 2], [7, 2048, 5], [1701, 3, 16], [1, 98, 375]] {
        check_transforms(&layouts, points, |given, direction| on_cpu(points, given, direction));
    }
    check_transforms(&mixed, [35, 54, 2], |given, direction| on_cpu([35, 54, 2], given, direction));
    check_filter(&layouts, [64, 45, 120]);
    check_filter(&mixed, [7, 98, 375]);
}
