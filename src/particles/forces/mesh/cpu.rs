//! Spreading and gathering on the CPU's threads. `DEPTH` is the highest derivative plus 1.

use super::MeshSettings;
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

/// # Safety
/// The `launch` must describe host arrays of this `shape` that nothing else uses meanwhile.
/// The functions below rely on that.
pub unsafe fn run(team: &ThreadTeam, shape: TransferShape, launch: &StencilLaunch) {
    let (atoms, planes, threads) = (launch.atoms as usize, launch.size[2] as usize, team.threads());
    with_float!(shape.mesh.precision, F => if shape.spreads {
        // Each thread writes only its own range of z planes.
        let spread = [spread::<F, 1>, spread::<F, 2>, spread::<F, 3>][shape.highest];
        team.for_each(threads, |n| spread(shape, launch, n * planes / threads..(n + 1) * planes / threads), || {});
    } else {
        let gather = if shape.highest == 1 { gather::<F, 2> } else { gather::<F, 4> };
        team.for_each(atoms.div_ceil(ATOMS_PER_TASK), |n| gather(shape, launch, n * ATOMS_PER_TASK..atoms.min((n + 1) * ATOMS_PER_TASK)), || {});
    })
}

/// The indices of an atom's points along one axis, each with its spline and as many derivatives as fill `DEPTH`.
#[inline(always)]
fn stencil<F: Float, const DEPTH: usize>(
    mesh: &MeshSettings,
    launch: &StencilLaunch,
    atom: usize,
    axis: usize,
) -> [(usize, [f64; DEPTH]); HIGHEST_ORDER] {
    let (width, period, last) = (mesh.stencil_width(), launch.points[axis] as usize, launch.size[axis] as usize - 1);
    // SAFETY: the table has a row for each atom, which nothing writes meanwhile.
    let row = unsafe { RawArray::<F>::at(launch.stencils).slice(atom * width, width) };
    let first = row[axis].widen() as u32 as usize;
    let mut points = [(0, [0.0; DEPTH]); HIGHEST_ORDER];
    for (number, point) in points[..mesh.order].iter_mut().enumerate() {
        let index = if first + number < period { first + number } else { first + number - period };
        let spline = &row[FIRST_SPLINE + (axis * mesh.order + number) * mesh.spline_width()..][..DEPTH];
        *point = (index.min(last), std::array::from_fn(|n| spline[n].widen()));
    }
    points
}

/// Adds `values` times a `factor` to the sums of both sets.
#[inline(always)]
fn add(sum: &mut [f64; 2], values: [f64; 2], factor: f64) {
    *sum = [sum[0] + values[0] * factor, sum[1] + values[1] * factor];
}

fn spread<F: Float, const DEPTH: usize>(shape: TransferShape, launch: &StencilLaunch, planes: Range<usize>) {
    let [nx, ny, _] = launch.size.map(|count| count as usize);
    for atom in 0..launch.atoms as usize {
        let zs = stencil::<F, DEPTH>(&shape.mesh, launch, atom, 2);
        if !zs[..shape.mesh.order].iter().any(|z| planes.contains(&z.0)) {
            continue;
        }
        let [xs, ys] = [0, 1].map(|axis| stencil::<F, DEPTH>(&shape.mesh, launch, atom, axis));
        // SAFETY: the table of sources has a row for each atom, which nothing writes meanwhile.
        let row = unsafe { RawArray::<F>::at(launch.rows).slice(atom * shape.width(), shape.width()) };
        let of_set = |set: usize, power| row[set * derivatives(DEPTH - 1) + derivative_index(power)].widen();
        let source = |power| [0, shape.sets - 1].map(|set| launch.scale * of_set(set, power));
        for (k, z) in zs[..shape.mesh.order].iter().filter(|z| planes.contains(&z.0)) {
            let mut in_plane = [[[0.0; 2]; DEPTH]; DEPTH];
            for (a, sums) in in_plane.iter_mut().enumerate() {
                for (b, sum) in sums[..DEPTH - a].iter_mut().enumerate() {
                    (0..DEPTH - a - b).for_each(|c| add(sum, source([a, b, c]), z[c]));
                }
            }
            for (j, y) in &ys[..shape.mesh.order] {
                let mut in_line = [[0.0; 2]; DEPTH];
                (0..DEPTH).for_each(|a| (0..DEPTH - a).for_each(|b| add(&mut in_line[a], in_plane[a][b], y[b])));
                let line = (k * ny + j) * nx;
                for (i, x) in &xs[..shape.mesh.order] {
                    let mut value = [0.0; 2];
                    (0..DEPTH).for_each(|a| add(&mut value, in_line[a], x[a]));
                    // SAFETY: the point lies in the brick, and in this thread's planes.
                    let deposit = |set: usize| unsafe {
                        let (brick, index) = (launch.brick, (line + i) * shape.mesh.sets + set);
                        if shape.mesh.is_32_bit {
                            let sum = (brick as *mut i32).add(index);
                            *sum = (*sum).wrapping_add((value[set] + ROUNDER).to_bits() as i32);
                        } else {
                            let sum = (brick as *mut i64).add(index);
                            *sum = (*sum).wrapping_add(value[set] as i64);
                        }
                    };
                    deposit(0);
                    if shape.sets == 2 {
                        deposit(1);
                    }
                }
            }
        }
    }
}

fn gather<F: Float, const DEPTH: usize>(shape: TransferShape, launch: &StencilLaunch, atoms: Range<usize>) {
    let [nx, ny, _] = launch.size.map(|count| count as usize);
    for atom in atoms {
        let [xs, ys, zs] = [0, 1, 2].map(|axis| stencil::<F, DEPTH>(&shape.mesh, launch, atom, axis));
        let mut results = [[0.0; 2]; derivatives(3)];
        for (k, z) in &zs[..shape.mesh.order] {
            let mut in_plane = [[[0.0; 2]; DEPTH]; DEPTH];
            for (j, y) in &ys[..shape.mesh.order] {
                // SAFETY: the line lies in the brick, which nothing writes meanwhile.
                let line = unsafe { RawArray::<[F; 2]>::at(launch.brick).slice((k * ny + j) * nx, nx) };
                let mut in_line = [[0.0; 2]; DEPTH];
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
        let row = unsafe { RawArray::<F>::at(launch.rows).slice_mut(atom * shape.width(), shape.width()) };
        for (set, row) in row.chunks_mut(derivatives(DEPTH - 1)).take(shape.sets).enumerate() {
            row.iter_mut().zip(&results).for_each(|(value, result)| *value = F::of(result[set]));
        }
    }
}
