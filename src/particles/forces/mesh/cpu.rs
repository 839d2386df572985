//! Spreading and gathering on the CPU's threads. `DEPTH` is the highest derivative plus 1.

use super::stencil::{FIRST_SPLINE, StencilLaunch, TransferShape, derivative_index, derivatives};
use crate::device::host::ThreadTeam;
use crate::math::Float;
use crate::math::real::with_float;
use crate::particles::cpu::memory::RawArray;
use std::ops::Range;

const HIGHEST_ORDER: usize = 12;
const ATOMS_PER_TASK: usize = 64;
/// Adding this leaves the nearest integer in the lowest bits.
const ROUNDER: f64 = (3u64 << 51) as f64;
/// The bytes of sources that one task clears.
const CLEARED_PER_TASK: usize = 1 << 18;

/// The members of a [`StencilLaunch`] that all threads share, and the shape of its transfer.
#[derive(Clone, Copy)]
struct Transfer {
    shape: TransferShape,
    stencils: usize,
    rows: usize,
    /// The address of the sources or of the potentials.
    brick: usize,
    scale: f64,
    first: [usize; 3],
    size: [usize; 3],
    atoms: usize,
}

/// # Safety
/// The `launch` must describe host arrays of this `shape` that nothing else uses meanwhile.
/// The functions below rely on that.
pub unsafe fn run(team: &ThreadTeam, shape: TransferShape, launch: &StencilLaunch) {
    let &StencilLaunch { stencils, rows, sources, source_bytes, potentials, scale, .. } = launch;
    let [first, size] = [launch.first, launch.size].map(|counts| counts.map(|count| count as usize));
    let (atoms, planes, threads) = (launch.atoms as usize, size[2], team.threads());
    let brick = if shape.spreads { sources } else { potentials };
    let transfer = &Transfer { shape, stencils, rows, brick, scale, first, size, atoms };
    if !shape.spreads {
        let length = |start: usize| CLEARED_PER_TASK.min(source_bytes - start);
        // SAFETY: the bytes lie in the sources, and only one task has them.
        let clear = |start| unsafe { RawArray::<u8>::at(sources).slice_mut(start, length(start)).fill(0) };
        team.for_each(source_bytes.div_ceil(CLEARED_PER_TASK), |n| clear(n * CLEARED_PER_TASK), || {});
    }
    // SAFETY: the block's status is host memory, like its other arrays.
    if unsafe { launch.cancellation.is_raised_on_host() } {
        return;
    }
    with_float!(shape.mesh.precision, F => if shape.spreads {
        let of_one = [spread::<F, 1, 1>, spread::<F, 2, 1>, spread::<F, 3, 1>];
        let spread = [of_one, [spread::<F, 1, 2>, spread::<F, 2, 2>, spread::<F, 3, 2>]][shape.sets - 1][shape.highest];
        // Each thread writes only its own range of z planes.
        team.for_each(threads, |n| spread(transfer, n * planes / threads..(n + 1) * planes / threads), || {});
    } else {
        let all = [[gather::<F, 2, 1>, gather::<F, 4, 1>], [gather::<F, 2, 2>, gather::<F, 4, 2>]];
        let gather = all[shape.sets - 1][shape.highest / 2];
        let atoms_of = |task: usize| task * ATOMS_PER_TASK..atoms.min((task + 1) * ATOMS_PER_TASK);
        team.for_each(atoms.div_ceil(ATOMS_PER_TASK), |task| gather(transfer, atoms_of(task)), || {});
    })
}

impl Transfer {
    #[inline(always)]
    fn row<F: Float>(&self, atom: usize) -> &[F] {
        let width = self.shape.mesh.stencil_width();
        // SAFETY: the table has a row for each atom, which nothing writes meanwhile.
        unsafe { RawArray::<F>::at(self.stencils).slice(atom * width, width) }
    }

    /// The indices of an atom's points along one axis.
    #[inline(always)]
    fn indices<F: Float>(&self, atom: usize, axis: usize) -> impl Iterator<Item = usize> {
        let (period, last) = (self.shape.mesh.points[axis], self.size[axis] - 1);
        let wrapped = move |index: usize| if index < period { index } else { index - period };
        let first = wrapped(self.row::<F>(atom)[axis].widen() as u32 as usize + self.first[axis]);
        (first..first + self.shape.mesh.order).map(move |index| wrapped(index).min(last))
    }

    /// For each axis, the indices of an atom's points, each with its spline and as many derivatives as fill `DEPTH`.
    #[inline(always)]
    fn stencil<F: Float, const DEPTH: usize>(&self, atom: usize) -> [[(usize, [f64; DEPTH]); HIGHEST_ORDER]; 3] {
        let (order, width) = (self.shape.mesh.order, self.shape.mesh.spline_width());
        let (entries, mut axes) = (&self.row::<F>(atom)[FIRST_SPLINE..], [[(0, [0.0; DEPTH]); HIGHEST_ORDER]; 3]);
        let computed = (width == 0).then(|| splines([0, 1, 2].map(|axis| entries[axis].widen()), order));
        for (axis, points) in axes.iter_mut().enumerate() {
            for (number, (point, index)) in points.iter_mut().zip(self.indices::<F>(atom, axis)).enumerate() {
                let spline = |derivative: usize| match &computed {
                    Some(computed) => computed[derivative][number][axis],
                    None => entries[(axis * order + number) * width + derivative].widen(),
                };
                *point = (index, std::array::from_fn(spline));
            }
        }
        axes
    }
}

/// The [`weights`](super::splines::weights) and their first derivatives, by point and then by axis, without allocating.
#[inline(always)]
fn splines(fractions: [f64; 3], order: usize) -> [[[f64; 3]; HIGHEST_ORDER]; 2] {
    let [mut values, mut slopes] = [[[0.0; 3]; HIGHEST_ORDER]; 2];
    values[0] = [1.0; 3];
    for degree in 1..order {
        let (inverse, mut before) = (1.0 / degree as f64, [0.0; 3]);
        for (n, (value, slope)) in values[..=degree].iter_mut().zip(&mut slopes).enumerate() {
            let (here, falling, rising) = (*value, (degree - n) as f64, (n + 1) as f64);
            *value =
                [0, 1, 2].map(|a| inverse * (before[a] * (falling + fractions[a]) + here[a] * (rising - fractions[a])));
            (*slope, before) = ([0, 1, 2].map(|a| before[a] - here[a]), here);
        }
    }
    [values, slopes]
}

/// Adds `values` times a `factor` to the sums of all sets.
#[inline(always)]
fn add<const SETS: usize>(sums: &mut [f64; SETS], values: [f64; SETS], factor: f64) {
    for set in 0..SETS {
        sums[set] += values[set] * factor;
    }
}

fn spread<F: Float, const DEPTH: usize, const SETS: usize>(transfer: &Transfer, planes: Range<usize>) {
    let &Transfer { shape, size: [nx, ny, _], brick, scale, .. } = transfer;
    for atom in 0..transfer.atoms {
        if !transfer.indices::<F>(atom, 2).any(|z| planes.contains(&z)) {
            continue;
        }
        let [xs, ys, zs] = &transfer.stencil::<F, DEPTH>(atom);
        // SAFETY: the table of sources has a row for each atom, which nothing writes meanwhile.
        let row = unsafe { RawArray::<F>::at(transfer.rows).slice(atom * shape.width(), shape.width()) };
        let of_set = |set: usize, power| row[set * derivatives(DEPTH - 1) + derivative_index(power)].widen();
        let source = |power| std::array::from_fn(|set| scale * of_set(set, power));
        for (k, z) in zs[..shape.mesh.order].iter().filter(|z| planes.contains(&z.0)) {
            let mut in_plane = [[[0.0; SETS]; DEPTH]; DEPTH];
            for (a, sums) in in_plane.iter_mut().enumerate() {
                for (b, sum) in sums[..DEPTH - a].iter_mut().enumerate() {
                    (0..DEPTH - a - b).for_each(|c| add(sum, source([a, b, c]), z[c]));
                }
            }
            for (j, y) in &ys[..shape.mesh.order] {
                let mut in_line = [[0.0; SETS]; DEPTH];
                (0..DEPTH).for_each(|a| (0..DEPTH - a).for_each(|b| add(&mut in_line[a], in_plane[a][b], y[b])));
                let line = (k * ny + j) * nx;
                for (i, x) in &xs[..shape.mesh.order] {
                    let mut values = [0.0; SETS];
                    (0..DEPTH).for_each(|a| add(&mut values, in_line[a], x[a]));
                    // SAFETY: the point lies in the brick, and in this thread's planes.
                    let deposit = |(index, value): (usize, f64)| unsafe {
                        if shape.mesh.is_32_bit {
                            let sum = (brick as *mut i32).add(index);
                            *sum = (*sum).wrapping_add((value + ROUNDER).to_bits() as i32);
                        } else {
                            let sum = (brick as *mut i64).add(index);
                            *sum = (*sum).wrapping_add(value as i64);
                        }
                    };
                    (0..SETS).for_each(|set| deposit(((line + i) * SETS + set, values[set])));
                }
            }
        }
    }
}

fn gather<F: Float, const DEPTH: usize, const SETS: usize>(transfer: &Transfer, atoms: Range<usize>) {
    let &Transfer { shape, size: [nx, ny, _], brick, .. } = transfer;
    for atom in atoms {
        let [xs, ys, zs] = &transfer.stencil::<F, DEPTH>(atom);
        let mut results = [[0.0; SETS]; derivatives(3)];
        for (k, z) in &zs[..shape.mesh.order] {
            let mut in_plane = [[[0.0; SETS]; DEPTH]; DEPTH];
            for (j, y) in &ys[..shape.mesh.order] {
                // SAFETY: the line lies in the brick, which nothing writes meanwhile.
                let line = unsafe { RawArray::<[F; SETS]>::at(brick).slice((k * ny + j) * nx, nx) };
                let mut in_line = [[0.0; SETS]; DEPTH];
                for (i, x) in &xs[..shape.mesh.order] {
                    (0..DEPTH).for_each(|a| add(&mut in_line[a], line[*i].map(F::widen), x[a]));
                }
                (0..DEPTH).for_each(|a| (0..DEPTH - a).for_each(|b| add(&mut in_plane[a][b], in_line[a], y[b])));
            }
            for a in 0..DEPTH {
                for b in 0..DEPTH - a {
                    (0..DEPTH - a - b)
                        .for_each(|c| add(&mut results[derivative_index([a, b, c])], in_plane[a][b], z[c]));
                }
            }
        }
        // SAFETY: the table has a row for each atom, and this one is this thread's.
        let row = unsafe { RawArray::<F>::at(transfer.rows).slice_mut(atom * shape.width(), shape.width()) };
        for (set, row) in row.chunks_mut(derivatives(DEPTH - 1)).take(SETS).enumerate() {
            row.iter_mut().zip(&results).for_each(|(value, result)| *value = F::of(result[set]));
        }
    }
}
