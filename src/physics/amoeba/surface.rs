//! Periodic bicubic splines over two dihedrals.

use super::Surface;
use crate::math::gradient::with_slopes;
use crate::math::{Precision, Real};
use crate::particles::program::{Sketch, Value, floor};
use crate::particles::registry::{Registry, Table};

/// The 16 coefficients of each cell of all surfaces.
pub struct Patches {
    table: Table,
    /// By surface, its first cell and its cells along each angle.
    pub constants: Vec<[f64; 3]>,
}

/// The slopes per spacing of the periodic cubic spline through values whose last repeats the first.
fn slopes(values: &[f64]) -> Vec<f64> {
    let (cells, mut slopes) = (values.len() - 1, vec![0.0; values.len()]);
    // Each sweep at least halves the error of m_(i-1) + 4 m_i + m_(i+1) = 3 (f_(i+1) - f_(i-1)).
    for i in (0..f64::MANTISSA_DIGITS).flat_map(|_| 0..cells) {
        let (before, after) = ((i + cells - 1) % cells, (i + 1) % cells);
        slopes[i] = (3.0 * (values[i + 1] - values[before]) - slopes[before] - slopes[after]) / 4.0;
    }
    slopes[cells] = slopes[0];
    slopes
}

/// For each cell, the coefficients of the spline's cubic from 0 to 1.
fn cubics(values: &[f64]) -> Vec<[f64; 4]> {
    let cubic = |(f, m): (&[f64], &[f64])| {
        [f[0], m[0], 3.0 * (f[1] - f[0]) - 2.0 * m[0] - m[1], 2.0 * (f[0] - f[1]) + m[0] + m[1]]
    };
    values.windows(2).zip(slopes(values).windows(2)).map(cubic).collect()
}

impl Patches {
    pub fn new(registry: &mut Registry, surfaces: &[Surface]) -> Self {
        let (mut cells, mut constants) = (Vec::new(), Vec::new());
        for Surface { points: [nx, ny], energies } in surfaces {
            constants.push([cells.len() / 4, nx - 1, ny - 1].map(|count| count as f64));
            let rows: Vec<_> = energies.chunks(*nx).map(cubics).collect();
            for i in 0..nx - 1 {
                let by_power = [0, 1, 2, 3].map(|power| cubics(&Vec::from_iter(rows.iter().map(|row| row[i][power]))));
                cells.extend((0..ny - 1).flat_map(|j| by_power.each_ref().map(|cubics| cubics[j])));
            }
        }
        Self { table: registry.constant_of_width(Precision::F64, 16, cells.as_flattened()), constants }
    }

    /// At two angles from -180 to 180 degrees.
    pub fn energy(&self, sketch: &Sketch<f64>, constants: &[Value], angles: [Value; 2]) -> Value {
        let [(i, x), (j, y)] = [0, 1].map(|axis| {
            let (cells, one) = (constants[1 + axis], Value::of(1.0));
            let place = angles[axis].mul_add(Value::of(1.0 / 360.0), Value::of(0.5)) * cells;
            let cell =
                with_slopes(Value::select(place.less(cells), floor(place).larger(Value::of(0.0)), cells - one), &[]);
            (cell, place - cell)
        });
        let patch: [Value; 16] = sketch.line(self.table, i.mul_add(constants[2], j) + constants[0]).first();
        let cubic =
            |parts: &[Value], at: Value| parts[3].mul_add(at, parts[2]).mul_add(at, parts[1]).mul_add(at, parts[0]);
        cubic(&[0, 4, 8, 12].map(|first| cubic(&patch[first..], y)), x)
    }
}
