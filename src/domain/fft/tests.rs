use super::gpu::Plan;
use super::lines::Lines;
use super::*;
use crate::comm::Communicator;
use crate::device::{Window, compiler};
use crate::domain::Placement;
use crate::math::Float;
use crate::math::lanes::Width;
use crate::math::real::with_float;
use rustfft::num_complex::Complex64;
use std::f64::consts::TAU;
use std::time::Instant;

const PRECISIONS: [(Precision, f64); 2] = [(Precision::F64, 1e-14), (Precision::F32, 2e-6)];

struct Bench {
    fft: Fft,
    streams: Vec<Stream>,
}

impl Bench {
    fn new(devices: &str, points: [usize; 3], precision: Precision) -> Result<Self> {
        let placement = Placement {
            devices: devices.parse()?,
            threads: Some(2),
            route: None,
            overlap: true,
            width: Width::default(),
        };
        let machine = Rc::new(Machine::new(&Communicator::single(), &placement)?);
        let streams = machine.devices.iter().map(Stream::new).collect::<Result<_>>()?;
        Ok(Self { fft: Fft::new(&machine, points, precision)?, streams })
    }

    /// A block's mesh or spectrum, and the place in the whole of each of its points.
    fn share(&self, block: usize, is_mesh: bool) -> (&Buffer, Vec<usize>) {
        let (fft, [nx, ny, nz]) = (&self.fft, self.fft.shares.points);
        let (planes, rows) = if is_mesh { (fft.planes(block), 0..ny) } else { (0..nz, fft.rows(block)) };
        let places = planes.flat_map(|z| (z * ny + rows.start) * nx..(z * ny + rows.end) * nx);
        (if is_mesh { fft.mesh(block) } else { fft.spectrum(block) }, places.collect())
    }

    fn transform(&mut self, given: &[Complex64], direction: Direction) -> Vec<Complex64> {
        with_float!(self.fft.precision, Stored => self.transform_as::<Stored>(given, direction))
    }

    fn transform_as<T: Float>(&mut self, given: &[Complex64], direction: Direction) -> Vec<Complex64> {
        let (is_forward, mut result) = (direction == Direction::Forward, vec![Complex64::ZERO; given.len()]);
        for (block, stream) in self.streams.iter().enumerate() {
            let (buffer, places) = self.share(block, is_forward);
            let values: Vec<_> = places.iter().map(|&place| [given[place].re, given[place].im].map(T::of)).collect();
            let extent = [size_of_val(&values[..]), 1, 1];
            if !values.is_empty() {
                stream.upload((buffer, Window::packed(extent)), bytemuck::cast_slice(&values), extent).unwrap();
            }
        }
        let streams: Vec<_> = self.streams.iter().collect();
        if is_forward { self.fft.forward(&streams) } else { self.fft.backward(&streams) }.unwrap();
        for (block, stream) in self.streams.iter().enumerate() {
            let (buffer, places) = self.share(block, !is_forward);
            let (mut values, extent) = (vec![[T::of(0.0); 2]; places.len()], [places.len() * 2 * size_of::<T>(), 1, 1]);
            if !values.is_empty() {
                stream
                    .download(bytemuck::cast_slice_mut(&mut values), (buffer, Window::packed(extent)), extent)
                    .unwrap();
            }
            places
                .iter()
                .zip(values)
                .for_each(|(&place, [re, im])| result[place] = Complex64::new(re.widen(), im.widen()));
        }
        result
    }
}

/// A chirp, which has all wave numbers.
fn signal(points: [usize; 3]) -> Vec<Complex64> {
    let value = |n: usize| Complex64::new((0.7 * (n * n) as f64).sin(), (1.3 * (n * n + n) as f64).cos());
    (0..points.iter().product()).map(value).collect()
}

/// Along each axis in turn.
fn direct_sum(given: &[Complex64], points: [usize; 3], direction: Direction) -> Vec<Complex64> {
    let turn = if direction == Direction::Forward { -TAU } else { TAU };
    (0..3).fold(given.to_vec(), |values, axis| {
        let (length, stride) = (points[axis], points[..axis].iter().product::<usize>());
        let sum = |place: usize| {
            let wave = place / stride % length;
            let phase = |n: usize| Complex64::cis(turn * (n * wave % length) as f64 / length as f64);
            (0..length).map(|n| values[place - wave * stride + n * stride] * phase(n)).sum()
        };
        (0..values.len()).map(sum).collect()
    })
}

/// The largest difference, over the largest value.
fn distance(found: &[Complex64], expected: &[Complex64]) -> f64 {
    let differences = found.iter().zip(expected).map(|(found, expected)| (found - expected).norm());
    differences.max_by(f64::total_cmp).unwrap() / expected.iter().map(|value| value.norm()).fold(0.0, f64::max)
}

#[test]
fn transforms_equal_direct_sums_for_uneven_and_empty_shares() {
    for points in [[6, 5, 7], [35, 27, 20], [1, 9, 2], [18, 1, 4], [8, 3, 1]] {
        for direction in [Direction::Forward, Direction::Backward] {
            let given = signal(points);
            let expected = direct_sum(&given, points, direction);
            for devices in ["cpu", "cpu,cpu", "cpu,cpu,cpu,cpu"] {
                for (precision, tolerance) in PRECISIONS {
                    let found = Bench::new(devices, points, precision).unwrap().transform(&given, direction);
                    let error = distance(&found, &expected);
                    assert!(error < tolerance, "{points:?} on {devices} in {precision:?}: {error}");
                }
            }
        }
    }
}

#[test]
fn lengths_are_products_of_small_primes() {
    assert_eq!([0, 11, 113, 121, 2026, 5000].map(good_length), [1, 12, 120, 125, 2048, 5000]);
    for length in [0, 22, 2100] {
        let message = Bench::new("cpu", [4, length, 4], Precision::F32).err().unwrap().to_string();
        assert!(message.contains(&format!("cannot have {length} points")), "{message}");
    }
}

#[test]
fn memory_is_that_of_the_shares() {
    let bytes = |devices, block| Bench::new(devices, [4, 5, 7], Precision::F32).unwrap().fft.bytes(block);
    assert_eq!([bytes("cpu", 0), bytes("cpu,cpu", 1)], [8 * 4 * 5 * 7, 8 * 4 * (5 * 4 + 3 * 7)]);
}

#[test]
fn the_kernel_of_every_length_fits_a_thread_block() {
    for length in (2..=LONGEST).filter(|&length| lines::is_good(length)) {
        for (stride, precision) in [(1, Precision::F64), (1, Precision::F32), (9, Precision::F64), (9, Precision::F32)]
        {
            let source = Plan::new(Lines { length, stride, count: 9 }, precision).source();
            assert!(source.threads <= 1024 && source.shared_bytes <= 64 << 10, "{length}");
        }
    }
}

#[test]
#[ignore = "needs NVRTC"]
fn nvrtc_compiles_the_kernels_of_transforms() {
    for (length, stride, architecture) in
        [(2, 1, 75), (120, 1, 90), (120, 14400, 90), (1701, 1, 80), (2048, 1 << 22, 75)]
    {
        for (precision, _) in PRECISIONS {
            let source = Plan::new(Lines { length, stride, count: stride }, precision).source();
            assert!(!compiler::compile(&source.text, architecture).unwrap().is_empty());
        }
    }
}

#[test]
#[ignore = "needs a GPU"]
fn transforms_on_a_gpu_equal_those_of_the_cpu() {
    for (precision, tolerance) in PRECISIONS {
        for points in [[120, 120, 120], [35, 54, 2], [7, 2048, 5], [1701, 2, 16], [1, 98, 375]] {
            let (given, mut cpu) = (signal(points), Bench::new("cpu", points, Precision::F64).unwrap());
            for devices in ["0", "0,0,0", "0,cpu"] {
                let mut gpu = Bench::new(devices, points, precision).unwrap();
                for direction in [Direction::Forward, Direction::Backward] {
                    let error = distance(&gpu.transform(&given, direction), &cpu.transform(&given, direction));
                    assert!(error < tolerance, "{points:?} on {devices} in {precision:?}: {error}");
                }
            }
        }
        const REPEATS: u32 = 500;
        let Bench { mut fft, streams } = Bench::new("0", [120; 3], precision).unwrap();
        let [_warming, time] = [(); 2].map(|()| {
            let start = Instant::now();
            (0..REPEATS).try_for_each(|_| fft.forward(&[&streams[0]])).and_then(|()| streams[0].synchronize()).unwrap();
            start.elapsed() / REPEATS
        });
        println!("a transform of 120^3 points in {} takes {time:.1?}", precision.name());
    }
}
