//! The arithmetic of particle-mesh Ewald: on an atom and its stencil, and on a point of the mesh.

use super::splines::weights;
use super::stencil::{FIRST_SPLINE, Form};
use crate::math::{Matrix, Real, Vector};
use crate::particles::forces::{Wanted, ewald::influence};
use crate::particles::frame::FRAME;
use crate::particles::pass::Pass;
use crate::particles::program::{Input, Sketch, Target, Value, divide, floor};
use crate::particles::registry::{Slot, Table};
use crate::particles::shape::POSITION;
use std::f64::consts::TAU;

/// What the programs refer to.
#[derive(Clone, Copy)]
pub struct Names {
    /// The points, then the source that an integer stands for, the strength and the spread of the kernel.
    pub constants: Slot,
    /// One row, with the first point and the size of the block's brick.
    pub brick: Table,
    pub stencils: Table,
    /// A box of points that a pass goes over: its size, its corner, and where its values start.
    pub piece: Slot,
    pub counts: Table,
    pub arrivals: Table,
    pub waves: Table,
    pub factors: Table,
    /// By axis, the signed number and the deconvolution of each wave.
    pub axes: [Table; 3],
}

impl Names {
    pub fn gradients(&self, kernel: &Sketch) -> Matrix<Value> {
        let points = kernel.parameters::<3>(self.constants);
        Vector([0, 1, 2].map(|axis| FRAME.reciprocal(kernel)[axis] * points[axis]))
    }

    /// Says by axis whether the stencil lies in the brick.
    pub fn place(&self, kernel: &Sketch, Form { order, stored, .. }: Form) -> [Value; 3] {
        let (points, brick) =
            (kernel.parameters::<3>(self.constants), kernel.line(self.brick, Value::of(0.0)).first::<6>());
        let (fractional, row) = (FRAME.fractional(kernel, kernel.vector(POSITION)), kernel.own(self.stencils));
        // It fills up a piece.
        row.store(FIRST_SPLINE - 1, Value::of(0.0));
        [0, 1, 2].map(|a| {
            let (place, further) = (fractional[a] * points[a], Value::of(order as f64 - 1.0));
            let first = divide(floor(place) - brick[a] - further, points[a]).1;
            row.store(a, first);
            for derivative in 0..stored {
                for (n, weight) in weights(place - floor(place), order, derivative).into_iter().enumerate() {
                    row.store(FIRST_SPLINE + (a * order + n) * stored + derivative, weight);
                }
            }
            let last = Value::select((first + further).less(points[a]), first + further, first);
            last.less(brick[3 + a])
        })
    }

    /// The indices of a row's point in the box of a pass.
    fn point(&self, kernel: &Sketch) -> [Value; 3] {
        let [nx, ny, _, x, y, z] = kernel.parameters(self.piece);
        let (line, i) = divide(kernel.get(Input::Row), nx);
        let (k, j) = divide(line, ny);
        [i + x, j + y, k + z]
    }

    pub fn add_piece(&self) -> Pass {
        Pass::plain(|kernel| {
            let ([nx, ny], [i, j, k]) = (kernel.parameters(self.constants), self.point(kernel));
            let arrived = kernel.line(self.arrivals, kernel.get(Input::Row) + kernel.parameter(self.piece.plus(6)));
            let sum = kernel.line(self.counts, k.mul_add(ny, j).mul_add(nx, i));
            (0..self.counts.width).for_each(|set| sum.deposit(set, arrived.get(set)));
        })
    }

    /// It leaves the integers 0, for the next sources.
    pub fn to_complex(self) -> Pass {
        Pass::plain(|kernel| {
            let (counts, wave, zero) = (kernel.own(self.counts), kernel.own(self.waves), Value::of(0.0));
            let part = |set| {
                if set < self.counts.width { counts.get(set) * kernel.parameter(self.constants.plus(3)) } else { zero }
            };
            wave.store_all(0, [0, 1].map(part));
            (0..self.counts.width).for_each(|set| counts.store(set, zero));
        })
    }

    /// The potential of a wave of size 1, and its parts of the virial.
    fn factor(&self, kernel: &Sketch) -> (Value, [Value; 6]) {
        let ([strength, spread], point, zero) =
            (kernel.parameters(self.constants.plus(4)), self.point(kernel), Value::of(0.0));
        let [[i, x], [j, y], [k, z]] = [0, 1, 2].map(|a| kernel.line(self.axes[a], point[a]).first());
        let reciprocal = FRAME.reciprocal(kernel);
        let wave = (reciprocal[0] * i).plus(reciprocal[1], j).plus(reciprocal[2], k) * Value::of(TAU);
        let is_wave = zero.less(wave.squared());
        let (potential, parts) =
            influence(Vector([Value::select(is_wave, wave[0], Value::of(1.0)), wave[1], wave[2]]), spread);
        (Value::select(is_wave, potential * x * y * z * strength / FRAME.volume(kernel), zero), parts)
    }

    pub fn note_factors(&self) -> Pass {
        Pass::plain(|kernel| kernel.own(self.factors).store(0, self.factor(kernel).0))
    }

    pub fn multiply(&self, wanted: Wanted) -> Pass {
        Pass::plain(|kernel| {
            let (factor, parts) = self.factor(kernel);
            let line = kernel.own(self.waves);
            let [real, imaginary] = line.first();
            if wanted == Wanted::Virial {
                let energy = Value::of(0.5) * factor * real.mul_add(real, imaginary * imaginary);
                (0..).zip(parts).for_each(|(number, part)| kernel.put(Target::Sum(number), energy * part));
            }
            let factor = if let Wanted::VirialShare(part) = wanted { factor * parts[part] } else { factor };
            line.store(0, real * factor);
            line.store(1, imaginary * factor);
        })
    }
}
