//! Evaluates a formula: at one point, over a box of points, or over any `Real` so that it can be traced into a kernel.

use super::functions::Function;
use super::{Distribution, Formula, Instruction};
use crate::math::Real;
use crate::math::random::RandomKey;
use ndarray::{Array3, Zip};

#[derive(Default)]
pub struct PointBox {
    /// The global index of the first point, which keys the random numbers.
    pub start: [usize; 3],
    /// The numbers of points, as (nz, ny, nx).
    pub shape: [usize; 3],
    /// x, y and z, each of length 1 along the axes that it does not depend on.
    pub coordinates: [Array3<f64>; 3],
}

impl PointBox {
    pub fn rectilinear(start: [usize; 3], lines: [Vec<f64>; 3]) -> Self {
        let shape = [2, 1, 0].map(|axis| lines[axis].len());
        let line = |axis: usize| {
            let shape = [2, 1, 0].map(|other| if other == axis { lines[axis].len() } else { 1 });
            Array3::from_shape_fn(shape, |(k, j, i)| lines[axis][i + j + k])
        };
        Self { start, shape, coordinates: [0, 1, 2].map(line) }
    }
}

impl Formula {
    /// The value in f64, for these values of the `variables`.
    pub fn value(&self, variables: &[f64]) -> f64 {
        let mut stack = Vec::new();
        for instruction in &self.code {
            let value = match *instruction {
                Instruction::Number(value) => value,
                Instruction::Variable(number) => variables[number],
                Instruction::Call(function) => {
                    let mut arguments = stack.drain(stack.len() - function.arguments()..);
                    function.value([(); 3].map(|()| arguments.next().unwrap_or(0.0)))
                }
                Instruction::Random { .. } => unreachable!("only a formula in the coordinates has noise"),
            };
            stack.push(value);
        }
        stack[0]
    }

    /// The value over any `Real`, where `variable` gives each variable by its number. Constant parts are folded in f64.
    pub fn over<R: Real>(&self, variable: &dyn Fn(usize) -> R) -> R {
        let mut stack: Vec<(R, Option<f64>)> = Vec::new();
        let constant = |value: f64| (R::of(value), Some(value));
        for instruction in &self.code {
            let value = match *instruction {
                Instruction::Number(value) => constant(value),
                Instruction::Variable(number) => (variable(number), None),
                Instruction::Call(function) => {
                    let (mut arguments, first) = ([constant(0.0); 3], stack.len() - function.arguments());
                    arguments.iter_mut().zip(stack.drain(first..)).for_each(|(to, from)| *to = from);
                    let values = arguments.map(|argument| argument.0);
                    match (function, arguments.map(|argument| argument.1)) {
                        (_, [Some(a), Some(b), Some(c)]) => constant(function.value([a, b, c])),
                        (Function::Power, [_, Some(power @ (2.0 | 3.0 | 4.0)), _]) => {
                            ((1..power as usize).fold(values[0], |product, _| product * values[0]), None)
                        }
                        _ => (function.over(values), None),
                    }
                }
                Instruction::Random { .. } => unreachable!("only a formula in the coordinates has noise"),
            };
            stack.push(value);
        }
        stack[0].0
    }

    /// The values of a formula in the coordinates, with shape (nz, ny, nx). Different `stream`s draw independent noise.
    pub fn evaluate(&self, points: &PointBox, stream: u64) -> Array3<f64> {
        // An array has length 1 along the axes that it does not depend on, so `sin(x) * cos(y)` takes one sine per
        // column and one cosine per row.
        let mut stack: Vec<Array3<f64>> = Vec::new();
        for instruction in &self.code {
            let value = match *instruction {
                Instruction::Number(value) => Array3::from_elem([1; 3], value),
                Instruction::Variable(axis) => points.coordinates[axis].clone(),
                Instruction::Call(function) => call(function, &stack.split_off(stack.len() - function.arguments())),
                Instruction::Random { distribution, seed, call } => {
                    random(distribution, RandomKey::new(seed).with(stream).with(call), points)
                }
            };
            stack.push(value);
        }
        stack[0].broadcast(points.shape).expect("each axis is whole or 1").as_standard_layout().into_owned()
    }
}

fn call(function: Function, arguments: &[Array3<f64>]) -> Array3<f64> {
    let shape = [0, 1, 2].map(|axis| arguments.iter().map(|value| value.shape()[axis]).fold(1, usize::max));
    let [a, b, c] =
        [0, 1, 2].map(|n| arguments[n % arguments.len()].broadcast(shape).expect("each axis is whole or 1"));
    Zip::from(a).and(b).and(c).map_collect(|&a, &b, &c| function.value([a, b, c]))
}

fn random(distribution: Distribution, key: RandomKey, points: &PointBox) -> Array3<f64> {
    let [i0, j0, k0] = points.start;
    Array3::from_shape_fn(points.shape, |(k, j, i)| {
        let key = key.with((k0 + k) as u64).with((j0 + j) as u64).with((i0 + i) as u64);
        match distribution {
            Distribution::Noise => 2.0 * key.uniform() - 1.0,
            Distribution::Uniform => key.uniform(),
            Distribution::Normal => key.normal(),
        }
    })
}
