//! The arithmetic of particle-mesh Ewald: on an atom and its stencil, and on a point of the mesh.

use super::splines::weights;
use super::{Weight, kernel};
use crate::math::{Real, Vector};
use crate::particles::faults::{self, Fault};
use crate::particles::frame::FRAME;
use crate::particles::interactions::Account;
use crate::particles::pass::{Loop, Over, Pass};
use crate::particles::program::{Input, Program, Sketch, Target, Value, choose, divide, floor};
use crate::particles::registry::{Slot, Table};
use crate::particles::scene::Scene;
use crate::particles::shape::{CHARGE, POSITION};
use std::f64::consts::TAU;

/// What the programs refer to.
#[derive(Clone, Copy)]
pub struct Names {
    pub order: usize,
    /// The mesh, then the order, the count per charge, the strength and the spread of the kernel.
    pub constants: Slot,
    /// One row, with the first point and the size of the block's brick.
    pub brick: Table,
    /// A box of points that a pass goes over: its size, its corner, and where its values start.
    pub piece: Slot,
    pub counts: Table,
    pub arrivals: Table,
    pub waves: Table,
    pub potentials: Table,
    /// By axis, the signed number and the sharpening of each wave.
    pub axes: [Table; 3],
}

/// An atom's weights, slopes and indices in its brick, by axis.
struct Stencil {
    weights: [[Vec<Value>; 2]; 3],
    offsets: [Vec<Value>; 3],
    /// Whether it lies in the brick, by axis.
    fits: [Value; 3],
}

impl Names {
    fn stencil(&self, sketch: &Sketch<f64>) -> Stencil {
        let (points, brick) =
            (sketch.parameters::<3>(self.constants), sketch.line(self.brick, Value::of(0.0)).first::<6>());
        let fractional = FRAME.fractional(sketch, sketch.vector(POSITION));
        let places = [0, 1, 2].map(|a| fractional[a] * points[a]);
        let indices = [0, 1, 2].map(|a| {
            let first = divide(floor(places[a]) - brick[a] - Value::of(self.order as f64 - 1.0), points[a]).1;
            let wrapped = |index: Value| Value::select(index.less(points[a]), index, index - points[a]);
            (0..self.order).map(|n| wrapped(first + Value::of(n as f64))).collect::<Vec<_>>()
        });
        let strides = [Value::of(1.0), brick[3], brick[3] * brick[4]];
        Stencil {
            weights: places.map(|place| weights(place - floor(place), self.order)),
            offsets: [0, 1, 2].map(|a| indices[a].iter().map(|&index| index * strides[a]).collect()),
            fits: [0, 1, 2].map(|a| indices[a][0].larger(indices[a][self.order - 1]).less(brick[3 + a])),
        }
    }

    /// Both loops take one plane of the stencil in each turn.
    fn over_planes(&self, draw: impl FnOnce(&Sketch<f64>, &Stencil, Value)) -> Loop {
        Loop {
            over: Over::Turns(self.constants.plus(3)),
            program: Program::record(|sketch| draw(sketch, &self.stencil(sketch), sketch.get(Input::Label))),
        }
    }

    pub fn spread(&self) -> Pass {
        let spreading = self.over_planes(|sketch, Stencil { weights: [[x, _], [y, _], [z, _]], offsets, .. }, turn| {
            let in_plane = sketch.column(CHARGE) * sketch.parameter(self.constants.plus(4)) * choose(turn, z);
            for (j, i) in (0..self.order).flat_map(|j| (0..self.order).map(move |i| (j, i))) {
                sketch
                    .line(self.counts, choose(turn, &offsets[2]) + offsets[1][j] + offsets[0][i])
                    .deposit(in_plane * y[j] * x[i]);
            }
        });
        Pass::new([&spreading], |sketch| {
            faults::report(sketch, self.stencil(sketch).fits.map(|fits| (Fault::TooFast, fits)))
        })
    }

    pub fn forces(&self) -> Loop {
        self.over_planes(|sketch, Stencil { weights: [x, y, z], offsets, .. }, turn| {
            let dot = |weights: &[Value], values: &[Value]| {
                (1..self.order).fold(weights[0] * values[0], |sum, n| weights[n].mul_add(values[n], sum))
            };
            let line = |j: usize| {
                let at = |&offset: &Value| {
                    sketch.line(self.potentials, choose(turn, &offsets[2]) + offsets[1][j] + offset).get(0)
                };
                let values: Vec<_> = offsets[0].iter().map(at).collect();
                (dot(&x[0], &values), dot(&x[1], &values))
            };
            let (lines, line_slopes): (Vec<_>, Vec<_>) = (0..self.order).map(line).unzip();
            let (plane, weight, charge) = (dot(&y[0], &lines), choose(turn, &z[0]), sketch.column(CHARGE));
            let slopes = [dot(&y[0], &line_slopes) * weight, dot(&y[1], &lines) * weight, plane * choose(turn, &z[1])];
            let (points, reciprocal) = (sketch.parameters::<3>(self.constants), FRAME.reciprocal(sketch));
            (0..3).for_each(|a| sketch.add_force(reciprocal[a] * (-charge * points[a]), slopes[a]));
            sketch.add_energy(Account::LongRange, charge * plane * weight, 0.5);
        })
    }

    /// The indices of a row's point in the box of a pass.
    fn point(&self, sketch: &Sketch<f64>) -> [Value; 3] {
        let [nx, ny, _, x, y, z] = sketch.parameters(self.piece);
        let (line, i) = divide(sketch.get(Input::Row), nx);
        let (k, j) = divide(line, ny);
        [i + x, j + y, k + z]
    }

    pub fn add_piece(&self) -> Pass {
        Pass::plain(|sketch| {
            let ([nx, ny], [i, j, k]) = (sketch.parameters(self.constants), self.point(sketch));
            let count =
                sketch.line(self.arrivals, sketch.get(Input::Row) + sketch.parameter(self.piece.plus(6))).get(0);
            sketch.line(self.counts, k.mul_add(ny, j).mul_add(nx, i)).deposit(count);
        })
    }

    pub fn to_complex(self) -> Pass {
        Pass::plain(|sketch| {
            let (count, wave) = (
                sketch.line(self.counts, sketch.get(Input::Row)).get(0),
                sketch.line(self.waves, sketch.get(Input::Row)),
            );
            wave.store(0, count / sketch.parameter(self.constants.plus(4)));
            wave.store(1, Value::of(0.0));
        })
    }

    pub fn multiply(&self, weight: Weight) -> Pass {
        Pass::plain(|sketch| {
            let ([strength, spread], point, zero) =
                (sketch.parameters(self.constants.plus(5)), self.point(sketch), Value::of(0.0));
            let [[i, x], [j, y], [k, z]] = [0, 1, 2].map(|a| sketch.line(self.axes[a], point[a]).first());
            let reciprocal = FRAME.reciprocal(sketch);
            let wave = (reciprocal[0] * i).plus(reciprocal[1], j).plus(reciprocal[2], k) * Value::of(TAU);
            let is_wave = zero.less(wave.squared());
            let (potential, parts) =
                kernel(Vector([Value::select(is_wave, wave[0], Value::of(1.0)), wave[1], wave[2]]), spread);
            let factor = Value::select(is_wave, potential * x * y * z * strength / FRAME.volume(sketch), zero);
            let line = sketch.line(self.waves, sketch.get(Input::Row));
            let [real, imaginary] = line.first();
            if weight == Weight::WithVirial {
                let energy = Value::of(0.5) * factor * real.mul_add(real, imaginary * imaginary);
                (0..).zip(parts).for_each(|(number, part)| sketch.put(Target::Sum(number), energy * part));
            }
            let factor = if let Weight::Virial(part) = weight { factor * parts[part] } else { factor };
            line.store(0, real * factor);
            line.store(1, imaginary * factor);
        })
    }
}
