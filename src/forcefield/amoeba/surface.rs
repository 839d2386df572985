//! The energy of torsion-torsion coupling, as bicubic splines over two dihedrals.

use super::TorsionSurface;
use crate::codegen::gradient::with_slopes;
use crate::math::{Precision, Real};
use crate::particles::{KernelBuilder, Registry, Table, Value, floor};

/// The 16 coefficients of each cell of all surfaces.
pub struct BicubicPatches {
    table: Table,
    /// For each surface: its first cell, its cells along each angle, and one over the range of each angle.
    pub constants: Vec<[f64; 5]>,
}

/// The slopes per spacing of a cubic spline. Either the last value repeats the first, or the ends have no curvature.
fn slopes(values: &[f64], is_periodic: bool) -> Vec<f64> {
    let (last, mut slopes) = (values.len() - 1, vec![0.0; values.len()]);
    // Each sweep at least halves the error of m_(i-1) + 4 m_i + m_(i+1) = 3 (f_(i+1) - f_(i-1)).
    for i in (0..f64::MANTISSA_DIGITS).flat_map(|_| 0..=last) {
        let before = i.checked_sub(1).or(is_periodic.then_some(last - 1));
        let after = (i < last).then_some(i + 1).or(is_periodic.then_some(1));
        let rise = values[after.unwrap_or(i)] - values[before.unwrap_or(i)];
        let beside = || before.into_iter().chain(after);
        slopes[i] = (3.0 * rise - beside().map(|n| slopes[n]).sum::<f64>()) / (2 * beside().count()) as f64;
    }
    slopes
}

/// For each cell, the coefficients of the spline's cubic from 0 to 1.
fn cubics(values: &[f64], is_periodic: bool) -> Vec<[f64; 4]> {
    let cubic = |(f, m): (&[f64], &[f64])| {
        [f[0], m[0], 3.0 * (f[1] - f[0]) - 2.0 * m[0] - m[1], 2.0 * (f[0] - f[1]) + m[0] + m[1]]
    };
    values.windows(2).zip(slopes(values, is_periodic).windows(2)).map(cubic).collect()
}

impl BicubicPatches {
    pub fn new(registry: &mut Registry, surfaces: &[TorsionSurface]) -> Self {
        let (mut cells, mut constants) = (Vec::new(), Vec::new());
        for TorsionSurface { points: [nx, ny], reaches, energies } in surfaces {
            let [first, along_x, along_y] = [cells.len() / 4, nx - 1, ny - 1].map(|count| count as f64);
            constants.push([first, along_x, along_y, 0.5 / reaches[0], 0.5 / reaches[1]]);
            let cubics = |values: &[f64]| cubics(values, *reaches == [180.0; 2]);
            let rows: Vec<_> = energies.chunks(*nx).map(cubics).collect();
            for i in 0..nx - 1 {
                let by_power = [0, 1, 2, 3].map(|power| cubics(&Vec::from_iter(rows.iter().map(|row| row[i][power]))));
                cells.extend((0..ny - 1).flat_map(|j| by_power.each_ref().map(|cubics| cubics[j])));
            }
        }
        Self { table: registry.constant_of_width(Precision::F64, 16, cells.as_flattened()), constants }
    }

    /// The energy at two `angles` from -180 to 180 degrees, on the surface with these `constants`.
    pub fn energy(&self, kernel: &KernelBuilder, constants: &[Value], angles: [Value; 2]) -> Value {
        let [(i, x), (j, y)] = [0, 1].map(|axis| {
            let (cells, one) = (constants[1 + axis], Value::of(1.0));
            let in_cells = angles[axis].mul_add(constants[3 + axis], Value::of(0.5)) * cells;
            let clamped = Value::select(in_cells.less(cells), floor(in_cells).larger(Value::of(0.0)), cells - one);
            let cell = with_slopes(clamped, &[]);
            (cell, in_cells - cell)
        });
        let patch: [Value; 16] = kernel.row(self.table, i.mul_add(constants[2], j) + constants[0]).first();
        let cubic =
            |parts: &[Value], at: Value| parts[3].mul_add(at, parts[2]).mul_add(at, parts[1]).mul_add(at, parts[0]);
        cubic(&[0, 4, 8, 12].map(|first| cubic(&patch[first..], y)), x)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn splines_have_no_jump_in_their_curvature() {
        for is_periodic in [false, true] {
            let cubics = cubics(&[1.0, -2.0, 0.5, 4.0, 3.0, 1.0], is_periodic);
            let ends: Vec<_> = cubics.iter().map(|&[_, _, a, b]| [a, a + 3.0 * b]).collect();
            assert!(ends.windows(2).all(|pair| (pair[0][1] - pair[1][0]).abs() < 1e-13));
            let [first, last] = [ends[0][0], ends[4][1]];
            assert!(if is_periodic { (first - last).abs() } else { first.abs() + last.abs() } < 1e-13);
        }
    }
}
