//! The traced passes of particle-mesh Ewald: over atoms, over mesh points and over waves.

use super::MeshSettings;
use super::splines::weights;
use super::stencil::FIRST_SPLINE;
use crate::math::{Real, Vector};
use crate::particles::forces::ewald::influence;
use crate::particles::layout::POSITION;
use crate::particles::program::divide;
use crate::particles::{CELL, Input, KernelBuilder, Pass, Slot, Table, Value, Wanted, floor};
use std::f64::consts::TAU;

#[derive(Clone, Copy)]
pub struct MeshTables {
    /// The points along each axis, the source that the integer 1 stands for, the potential's factor, and 1 / 4 g^2.
    pub constants: Slot,
    /// One row, with the first point and the size of the block's brick.
    pub brick: Table,
    pub stencils: Table,
    /// A box of points that a pass goes over: its size, its corner, and where its values start.
    pub piece: Slot,
    /// The fixed-point sums of the sources, and the pieces of them that arrive from the bricks.
    pub sources: Table,
    pub arrivals: Table,
    pub waves: Table,
    pub factors: Table,
    /// For each axis, the signed number and the deconvolution factor of each wave.
    pub axes: [Table; 3],
}

impl MeshTables {
    /// Stores the atom's first mesh point and splines along each axis. Returns, by axis, whether they fit the brick.
    pub fn place(&self, kernel: &KernelBuilder, mesh: &MeshSettings) -> [Value; 3] {
        let (order, width) = (mesh.order, mesh.spline_width());
        let points = kernel.parameters::<3>(self.constants);
        let brick = kernel.row(self.brick, Value::of(0.0)).first::<6>();
        let (fractional, row) = (CELL.fractional(kernel, kernel.vector(POSITION)), kernel.own_row(self.stencils));
        // This entry is only padding.
        row.store(FIRST_SPLINE - 1, Value::of(0.0));
        [0, 1, 2].map(|a| {
            let (coordinate, last_offset) = (fractional[a] * points[a], Value::of(order as f64 - 1.0));
            let first = divide(floor(coordinate) - brick[a] - last_offset, points[a]).1;
            row.store(a, first);
            for derivative in 0..width {
                for (n, weight) in weights(coordinate - floor(coordinate), order, derivative).into_iter().enumerate() {
                    row.store(FIRST_SPLINE + (a * order + n) * width + derivative, weight);
                }
            }
            let last = Value::select((first + last_offset).less(points[a]), first + last_offset, first);
            last.less(brick[3 + a])
        })
    }

    /// The indices of a row's point in the box of a pass.
    fn point(&self, kernel: &KernelBuilder) -> [Value; 3] {
        let [nx, ny, _, x, y, z] = kernel.parameters(self.piece);
        let (line, i) = divide(kernel.get(Input::Row), nx);
        let (k, j) = divide(line, ny);
        [i + x, j + y, k + z]
    }

    /// The pass that adds a piece of a brick into the slab.
    pub fn add_piece(&self) -> Pass {
        Pass::plain(|kernel| {
            let ([nx, ny], [i, j, k]) = (kernel.parameters(self.constants), self.point(kernel));
            let arrived = kernel.row(self.arrivals, kernel.get(Input::Row) + kernel.parameter(self.piece.plus(6)));
            let sum = kernel.row(self.sources, k.mul_add(ny, j).mul_add(nx, i));
            (0..self.sources.width).for_each(|set| sum.deposit(set, arrived.get(set)));
        })
    }

    /// The pass that turns the integers into the transform's input, and clears them for the next sources.
    pub fn to_complex(self) -> Pass {
        Pass::plain(|kernel| {
            let (sources, wave, zero) = (kernel.own_row(self.sources), kernel.own_row(self.waves), Value::of(0.0));
            let unit = kernel.parameter(self.constants.plus(3));
            let part = |set| if set < self.sources.width { sources.get(set) * unit } else { zero };
            wave.store_all(0, [0, 1].map(part));
            (0..self.sources.width).for_each(|set| sources.store(set, zero));
        })
    }

    /// The potential of the row's wave for a source of 1, and the factors that turn its energy into its virial.
    fn factor(&self, kernel: &KernelBuilder) -> (Value, [Value; 6]) {
        let ([strength, gaussian_width], point, zero) =
            (kernel.parameters(self.constants.plus(4)), self.point(kernel), Value::of(0.0));
        let [[i, x], [j, y], [k, z]] = [0, 1, 2].map(|a| kernel.row(self.axes[a], point[a]).first());
        let reciprocal = CELL.reciprocal(kernel);
        let wave = (reciprocal[0] * i).plus(reciprocal[1], j).plus(reciprocal[2], k) * Value::of(TAU);
        let is_wave = zero.less(wave.squared());
        let (potential, parts) =
            influence(Vector([Value::select(is_wave, wave[0], Value::of(1.0)), wave[1], wave[2]]), gaussian_width);
        (Value::select(is_wave, potential * x * y * z * strength / CELL.volume(kernel), zero), parts)
    }

    pub fn store_factors(&self) -> Pass {
        Pass::plain(|kernel| kernel.own_row(self.factors).store(0, self.factor(kernel).0))
    }

    /// The pass that turns the sources' spectrum into the potential's, and sums the virial if that is `wanted`.
    pub fn multiply(&self, wanted: Wanted) -> Pass {
        Pass::plain(|kernel| {
            let (factor, parts) = self.factor(kernel);
            let wave = kernel.own_row(self.waves);
            let [real, imaginary] = wave.first();
            if wanted == Wanted::Virial {
                let energy = Value::of(0.5) * factor * real.mul_add(real, imaginary * imaginary);
                kernel.put_sums(parts.map(|part| energy * part));
            }
            let factor = if let Wanted::VirialShare(part) = wanted { factor * parts[part] } else { factor };
            wave.store_all(0, [real * factor, imaginary * factor]);
        })
    }
}
