//! The traced passes of particle-mesh Ewald: over atoms and over waves.

use super::MeshSettings;
use super::splines::weights;
use super::stencil::FIRST_SPLINE;
use crate::domain::{Global, Region};
use crate::math::elementary::rounder;
use crate::math::{Precision, Real, Vector};
use crate::particles::forces::ewald::influence;
use crate::particles::layout::POSITION;
use crate::particles::program::divide;
use crate::particles::{CELL, EntryType, Input, KernelBuilder, Pass, Registry, Slot, Table, Value, Wanted, floor};
use std::f64::consts::TAU;

/// The virial is summed exactly up to this many times the splitting, the number of atoms and the square of the largest
/// source. Their product bounds the self energy.
const VIRIAL_RANGE: f64 = 128.0;

#[derive(Clone, Copy)]
pub struct MeshTables {
    /// The points along each axis, the potential's factor, 1 / 4 g^2, and a number that rounds the terms of the virial.
    pub constants: Slot,
    /// One row, with the first point and the size of the block's brick.
    pub brick: Table,
    pub stencils: Table,
    /// The box of waves that a pass goes over: its size along x and y, its corner, and 1 if the spectrum is a half one.
    share: Slot,
    pub waves: Table,
    pub factors: Table,
    /// For each axis and wave: its signed number, the same with the other sign for the Nyquist wave, its deconvolution
    /// factor, and 1 if the opposite wave has another index.
    axes: [Table; 3],
}

/// Whether a solve for what is `wanted` sums the virial.
pub fn has_virial(wanted: Wanted) -> bool {
    matches!(wanted, Wanted::Virial | Wanted::VirialShare(_))
}

impl MeshTables {
    /// The tables of a `mesh` for this many `atoms` in all.
    pub fn new(registry: &mut Registry, mesh: &MeshSettings, stencils: Table, atoms: f64) -> Self {
        let axes = mesh.points.map(|count| {
            let row = |n: usize| {
                let (wave, is_nyquist) =
                    (if 2 * n < count { n as f64 } else { n as f64 - count as f64 }, 2 * n == count);
                let (alias, has_opposite) = (if is_nyquist { -wave } else { wave }, n > 0 && !is_nyquist);
                [wave, alias, (mesh.deconvolution)(wave, count, mesh.order), has_opposite.into()]
            };
            registry.constant(Precision::F64, &Vec::from_iter((0..count).map(row)))
        });
        // Multiples of a step add up without rounding, and so in any order, while their sums are below 2^53 steps.
        let range = VIRIAL_RANGE * mesh.strength * mesh.splitting * atoms.max(1.0) * mesh.largest_source.powi(2);
        let step = (range.log2().ceil() - f64::from(f64::MANTISSA_DIGITS)).exp2();
        let ([x, y, z], real) = (mesh.points.map(|count| count as f64), EntryType::of(mesh.precision));
        Self {
            constants: registry.allot(&[
                x,
                y,
                z,
                mesh.strength,
                0.25 / mesh.splitting.powi(2),
                step * rounder::<f64>(),
            ]),
            brick: registry.table(EntryType::F64, 6),
            stencils,
            share: registry.allot(&[0.0; 6]),
            waves: registry.table(real, 2),
            factors: registry.table(real, 1),
            axes,
        }
    }

    /// Stores the atom's first mesh point and splines along each axis. Returns, by axis, whether they fit the brick.
    pub fn place(&self, kernel: &KernelBuilder, mesh: &MeshSettings) -> [Value; 3] {
        let (order, width) = (mesh.order, mesh.spline_width());
        let points = kernel.parameters::<3>(self.constants);
        let brick = kernel.row(self.brick, Value::of(0.0)).first::<6>();
        let (fractional, row) = (CELL.fractional(kernel, kernel.vector(POSITION)), kernel.own_row(self.stencils));
        // Storing the padding too lets a GPU store whole words.
        let padding = FIRST_SPLINE + 3 * (order * width).max(1)..mesh.stencil_width();
        padding.chain([FIRST_SPLINE - 1]).for_each(|entry| row.store(entry, Value::of(0.0)));
        [0, 1, 2].map(|a| {
            let (coordinate, last_offset) = (fractional[a] * points[a], Value::of(order as f64 - 1.0));
            let first = divide(floor(coordinate) - brick[a] - last_offset, points[a]).1;
            row.store(a, first);
            if width == 0 {
                row.store(FIRST_SPLINE + a, coordinate - floor(coordinate));
            }
            for derivative in 0..width {
                for (n, weight) in weights(coordinate - floor(coordinate), order, derivative).into_iter().enumerate() {
                    row.store(FIRST_SPLINE + (a * order + n) * width + derivative, weight);
                }
            }
            let last = Value::select((first + last_offset).less(points[a]), first + last_offset, first);
            last.less(brick[3 + a])
        })
    }

    /// Sets the `waves` that the next passes go over, and whether they belong to a spectrum that `is_half`.
    pub fn set_waves(&self, registry: &mut Registry, waves: Region<Global>, is_half: bool) {
        let ([nx, ny, _], [x, y, z]) = (waves.size().map(|count| count as f64), waves.start.map(|index| index as f64));
        registry.set(self.share, &[nx, ny, x, y, z, is_half.into()]);
    }

    /// The potential of the row's wave for a source of 1, that times the factors which turn the wave's energy into its
    /// virial, and the number of waves that the row stands for.
    ///
    /// A Nyquist wave has both signs, and gets the mean of their factors. So opposite waves have the same factors, as a
    /// real potential needs.
    fn factors_of_wave(&self, kernel: &KernelBuilder) -> (Value, [Value; 6], Value) {
        let ([strength, gaussian_width], zero) = (kernel.parameters(self.constants.plus(3)), Value::of(0.0));
        let [nx, ny, x, y, z, is_half] = kernel.parameters(self.share);
        let (line, i) = divide(kernel.get(Input::Row), nx);
        let (k, j) = divide(line, ny);
        let [x, y, z]: [[Value; 4]; 3] =
            [(0, i + x), (1, j + y), (2, k + z)].map(|(a, n)| kernel.row(self.axes[a], n).first());
        let (reciprocal, scale) =
            (CELL.reciprocal(kernel), x[2] * y[2] * z[2] * (Value::of(0.5) * strength / CELL.volume(kernel)));
        let [(first, first_parts), (second, second_parts)] = [0, 1].map(|n| {
            let wave = (reciprocal[0] * x[n]).plus(reciprocal[1], y[n]).plus(reciprocal[2], z[n]) * Value::of(TAU);
            let is_wave = zero.less(wave.squared());
            let (potential, parts) =
                influence(Vector([Value::select(is_wave, wave[0], Value::of(1.0)), wave[1], wave[2]]), gaussian_width);
            (Value::select(is_wave, potential * scale, zero), parts)
        });
        let parts = std::array::from_fn(|n| first.mul_add(first_parts[n], second * second_parts[n]));
        (first + second, parts, is_half.mul_add(x[3], Value::of(1.0)))
    }

    pub fn store_factors(&self) -> Pass {
        Pass::plain(|kernel| kernel.own_row(self.factors).store(0, self.factors_of_wave(kernel).0))
    }

    /// The pass that turns the sources' spectrum into the potential's, and sums the virial if it [`has_virial`].
    pub fn multiply(&self, wanted: Wanted) -> Pass {
        Pass::plain(|kernel| {
            let (factor, parts, count) = self.factors_of_wave(kernel);
            let wave = kernel.own_row(self.waves);
            let [real, imaginary] = wave.first();
            if has_virial(wanted) {
                let power = Value::of(0.5) * count * real.mul_add(real, imaginary * imaginary);
                let rounder = kernel.parameter(self.constants.plus(5));
                kernel.put_sums(parts.map(|part| power.mul_add(part, rounder) - rounder));
            }
            let factor = if let Wanted::VirialShare(part) = wanted { parts[part] } else { factor };
            wave.store_all(0, [real * factor, imaginary * factor]);
        })
    }
}
