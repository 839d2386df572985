//! Vector calculus for typed equations: it expands vectors, matrices and operators such as `curl` into scalar nodes.

use super::expressions::{Derivative, ExpressionId, ExpressionNode, Expressions, ONE, Reduction, Variation, ZERO};
use crate::grid::GridGeometry;
use crate::math::formula::{AXES, Function};

/// A scalar, the three components of a vector, or the nine of a matrix, row by row.
pub type Tensor = Vec<ExpressionId>;

/// A value, or a message that says what is wrong with the call.
type Outcome<T = Tensor> = Result<T, String>;

#[derive(Clone, Copy, PartialEq)]
pub enum Operator {
    Partial(Derivative),
    Laplace,
    Grad,
    Div,
    Curl,
    GradDiv,
    Advect,
    Upwind,
    Dot,
    Cross,
    Outer,
    Norm,
    Transpose,
    Trace,
    Vector,
    Reduce(Reduction),
    Mean,
    Rms,
    Integral,
}

use Derivative::{First, Mixed, Second, Upwinding};
use Operator::*;

/// The operators by name. `min` and `max` are reductions over the grid only when they have one argument.
#[rustfmt::skip]
pub const OPERATORS: &[(&str, Operator)] = &[
    ("dx", Partial(First(0))), ("dy", Partial(First(1))), ("dz", Partial(First(2))),
    ("dxx", Partial(Second(0))), ("dyy", Partial(Second(1))), ("dzz", Partial(Second(2))),
    ("dxy", Partial(Mixed(2))), ("dxz", Partial(Mixed(1))), ("dyz", Partial(Mixed(0))),
    ("dyx", Partial(Mixed(2))), ("dzx", Partial(Mixed(1))), ("dzy", Partial(Mixed(0))),
    ("laplace", Laplace), ("laplacian", Laplace), ("grad", Grad), ("div", Div), ("curl", Curl), ("grad_div", GradDiv),
    ("advect", Advect), ("advection", Advect), ("upwind", Upwind), ("advect_upwind", Upwind),
    ("dot", Dot), ("cross", Cross), ("outer", Outer), ("norm", Norm), ("transpose", Transpose), ("trace", Trace),
    ("vec", Vector), ("vector", Vector),
    ("min", Reduce(Reduction::Min)), ("max", Reduce(Reduction::Max)), ("sum", Reduce(Reduction::Sum)),
    ("mean", Mean), ("rms", Rms), ("integral", Integral),
];

pub fn kind(tensor: &[ExpressionId]) -> &'static str {
    match tensor.len() {
        1 => "a scalar",
        3 => "a vector",
        _ => "a matrix",
    }
}

pub fn scalar(tensor: &[ExpressionId]) -> Outcome<ExpressionId> {
    match tensor {
        &[id] => Ok(id),
        _ => Err(format!("a scalar is needed here, not {}; take norm(...), or a component with .x", kind(tensor))),
    }
}

/// Builds a vector from up to three scalars. Components that are not given are 0.
pub fn vector(components: &[Tensor]) -> Outcome {
    if !(1..=3).contains(&components.len()) {
        return Err(format!("a vector has up to 3 components, not {}", components.len()));
    }
    (0..3).map(|axis| components.get(axis).map_or(Ok(ZERO), |component| scalar(component))).collect()
}

/// A component of a vector, or a row of a matrix.
pub fn component(tensor: &[ExpressionId], axis: usize) -> Outcome {
    let length = tensor.len() / 3;
    if length == 0 { Err("a scalar has no components".into()) } else { Ok(tensor[axis * length..][..length].into()) }
}

/// Component `n` of a `value` that must have the shape of `subject`. A plain 0 suits any shape.
pub fn component_for(subject: &[ExpressionId], value: &[ExpressionId], n: usize) -> Outcome<ExpressionId> {
    match value {
        [ZERO] => Ok(ZERO),
        _ if subject.len() == 1 => scalar(value),
        _ if subject.len() == value.len() => Ok(value[n]),
        _ => Err(format!("{} is needed here, not {}", kind(subject), kind(value))),
    }
}

pub fn identity() -> Tensor {
    (0..9).map(|n| if n % 4 == 0 { ONE } else { ZERO }).collect()
}

pub struct Calculus<'a> {
    pub graph: Expressions,
    pub geometry: &'a GridGeometry,
}

impl Calculus<'_> {
    pub fn spacing(&mut self, axis: usize) -> ExpressionId {
        self.graph.constant(&format!("spacing along {}", AXES[axis]), self.geometry.spacing[axis])
    }

    pub fn coordinate(&mut self, axis: usize) -> ExpressionId {
        let origin = self.graph.constant(&format!("origin along {}", AXES[axis]), self.geometry.origin[axis]);
        if !self.geometry.active()[axis] {
            return origin;
        }
        let spacing = self.spacing(axis);
        let index = self.graph.leaf(ExpressionNode::Index(axis), Variation::Position, 0);
        self.graph.sum_of_products([[ONE, origin], [spacing, index]])
    }

    /// Applies a function. Sums, products with a scalar and `if` act on each component. All others take scalars.
    pub fn function(&mut self, function: Function, arguments: &[Tensor]) -> Outcome {
        let is_pointwise =
            |id: &ExpressionId| (Variation::Position..Variation::Reduced).contains(&self.graph.variation(*id));
        let all = || arguments.iter().flatten();
        if all().any(is_pointwise) && all().any(|&id| self.graph.variation(id) == Variation::Reduced) {
            return Err("this mixes a reduction with values at points; reduce those too".into());
        }
        let mut arguments = arguments.to_vec();
        let lengths: Vec<_> = arguments.iter().map(Vec::len).collect();
        match (function, &lengths[..]) {
            (Function::Negate, _) | (Function::Multiply, [1, _] | [_, 1]) | (Function::Divide, [1, 1]) => {}
            (Function::Multiply, _) => return Err("one factor must be a scalar; write dot, cross or outer".into()),
            (Function::Divide, [_, 1]) => {
                let reciprocal = self.graph.divide(ONE, arguments[1][0]);
                return self.function(Function::Multiply, &[arguments.swap_remove(0), vec![reciprocal]]);
            }
            (Function::Add | Function::Subtract, _) | (Function::If, [1, _, _]) => {
                let [.., a, b] = &arguments[..] else { unreachable!("these have two arguments or more") };
                if a.len() != b.len() && *a != [ZERO] && *b != [ZERO] {
                    return Err(format!("{} and {} do not go together here", kind(a), kind(b)));
                }
            }
            _ => arguments.iter().try_for_each(|argument| scalar(argument).map(drop))?,
        }
        let component = |n: usize| {
            let operands: Vec<_> = arguments.iter().map(|argument| argument[n % argument.len()]).collect();
            self.graph.call(function, &operands)
        };
        Ok((0..lengths.into_iter().fold(1, usize::max)).map(component).collect())
    }

    pub fn operator(&mut self, operator: Operator, arguments: &[Tensor]) -> Outcome {
        let wanted = match operator {
            Vector => return vector(arguments),
            Advect | Upwind | Dot | Cross | Outer => 2,
            _ => 1,
        };
        if arguments.len() != wanted {
            return Err(format!("this takes {wanted} argument(s), not {}", arguments.len()));
        }
        let (first, last) = (&arguments[0], &arguments[wanted - 1]);
        let reaches = |tensor: &[ExpressionId], least| tensor.iter().any(|&id| self.graph.variation(id) >= least);
        if arguments.iter().any(|argument| reaches(argument, Variation::Reduced)) {
            return Err("this takes values at points, not a reduction".into());
        }
        let differentiates = matches!(operator, Partial(_) | Laplace | Grad | Div | Curl | GradDiv | Advect | Upwind);
        if differentiates && reaches(last, Variation::Derivative) {
            return Err("derivatives of derivatives go through auxiliary fields: give the inner one a name in \
                        [custom.auxiliary], or write dxx, dxy, laplace or grad_div"
                .into());
        }
        let has_scalar = first.len() == 1 || last.len() == 1;
        Ok(match operator {
            Partial(kind) => self.partial(kind, last),
            Laplace => self.over_axes(|calculus, axis| Ok(calculus.partial(Second(axis), last)))?,
            Grad if last.len() == 9 => return Err("this takes a scalar or a vector, not a matrix".into()),
            Grad => self.along_axes(First, last),
            Div => {
                let rows = if last.len() == 9 { last.clone() } else { self.as_vector(last)?.into() };
                self.over_axes(|calculus, axis| Ok(calculus.partial(First(axis), &component(&rows, axis)?)))?
            }
            Curl => {
                let of = self.as_vector(last)?;
                self.antisymmetric(|graph, b, c| graph.derivative(First(b), of[c]))
            }
            GradDiv => self.as_vector(last).map(|of| (0..3).map(|axis| self.graph.grad_div(of, axis)).collect())?,
            Advect | Upwind => self.advection(self.as_vector(first)?, last, operator == Upwind)?,
            Dot if has_scalar => return Err("this takes vectors or matrices, not a scalar".into()),
            Dot => self.contracted(first, last),
            Cross => {
                let (left, right) = (self.as_vector(first)?, self.as_vector(last)?);
                self.antisymmetric(|graph, b, c| graph.multiply(left[b], right[c]))
            }
            Outer => {
                let (left, right) = (self.as_vector(first)?, self.as_vector(last)?);
                (0..9).map(|n| self.graph.multiply(left[n / 3], right[n % 3])).collect()
            }
            Norm => vec![self.norm(last)],
            Transpose | Trace if last.len() != 9 => return Err(format!("this takes a matrix, not {}", kind(last))),
            Transpose => (0..9).map(|n| last[n % 3 * 3 + n / 3]).collect(),
            Trace => self.over_axes(|_, axis| Ok(vec![last[4 * axis]]))?,
            _ => vec![self.reduced(operator, scalar(last)?)],
        })
    }

    /// The components of a vector. On a one-dimensional grid a scalar counts as the x component.
    fn as_vector(&self, tensor: &[ExpressionId]) -> Outcome<[ExpressionId; 3]> {
        match *tensor {
            [x, y, z] => Ok([x, y, z]),
            [x] if self.geometry.dimensions == 1 => Ok([x, ZERO, ZERO]),
            _ => Err(format!("this takes a vector, such as [a, b], not {}", kind(tensor))),
        }
    }

    fn partial(&mut self, kind: Derivative, of: &[ExpressionId]) -> Tensor {
        of.iter().map(|&id| self.graph.derivative(kind, id)).collect()
    }

    /// The derivatives of a tensor along each axis. The axis is the first index of the result.
    fn along_axes(&mut self, kind: fn(usize) -> Derivative, of: &[ExpressionId]) -> Tensor {
        (0..3).flat_map(|axis| self.partial(kind(axis), of)).collect()
    }

    /// The sum of a `term` for each axis.
    fn over_axes(&mut self, term: impl Fn(&mut Self, usize) -> Outcome) -> Outcome {
        (0..3).try_fold(vec![ZERO], |sum, axis| {
            let term = term(self, axis)?;
            self.function(Function::Add, &[sum, term])
        })
    }

    /// The vector with `term(y, z) - term(z, y)` along x, and so on in turn.
    fn antisymmetric(&mut self, term: impl Fn(&mut Expressions, usize, usize) -> ExpressionId) -> Tensor {
        let component = |axis: usize| {
            let (b, c) = ((axis + 1) % 3, (axis + 2) % 3);
            let (forward, backward) = (term(&mut self.graph, b, c), term(&mut self.graph, c, b));
            self.graph.subtract(forward, backward)
        };
        (0..3).map(component).collect()
    }

    /// The product of two tensors, summed over the last index of `left` and the first of `right`.
    fn contracted(&mut self, left: &[ExpressionId], right: &[ExpressionId]) -> Tensor {
        let columns = right.len() / 3;
        let pairs = |n: usize| [0, 1, 2].map(|k| [left[n / columns * 3 + k], right[k * columns + n % columns]]);
        (0..left.len() / 3 * columns).map(|n| self.graph.sum_of_products(pairs(n))).collect()
    }

    fn advection(&mut self, velocity: [ExpressionId; 3], of: &[ExpressionId], upwind: bool) -> Outcome {
        let gradient = self.along_axes(First, of);
        let central = self.contracted(&velocity, &gradient);
        if !upwind {
            return Ok(central);
        }
        let speeds = velocity.map(|id| self.graph.call(Function::Abs, &[id]));
        let upwinding = self.along_axes(Upwinding, of);
        let damping = self.contracted(&speeds, &upwinding);
        self.function(Function::Subtract, &[central, damping])
    }

    pub fn norm(&mut self, tensor: &[ExpressionId]) -> ExpressionId {
        if let &[id] = tensor {
            return self.graph.call(Function::Abs, &[id]);
        }
        let square = self.graph.sum_of_products(tensor.iter().map(|&id| [id, id]));
        self.graph.call(Function::Sqrt, &[square])
    }

    pub fn reduced(&mut self, operator: Operator, id: ExpressionId) -> ExpressionId {
        let (kind, id) = match operator {
            Reduce(kind) => (kind, id),
            Rms => (Reduction::SumOfSquares, id),
            Integral => (Reduction::Sum, (0..3).fold(id, |id, axis| self.halved_on_faces(id, axis))),
            _ => (Reduction::Sum, id),
        };
        let total = self.graph.leaf(ExpressionNode::Reduction(kind, [id]), Variation::Reduced, 0);
        let points = self.graph.constant("number of points", self.geometry.count() as f64);
        let mean = self.graph.divide(total, points);
        match operator {
            Mean => mean,
            Rms => self.graph.call(Function::Sqrt, &[mean]),
            Integral => (0..self.geometry.dimensions).fold(total, |total, axis| {
                let spacing = self.spacing(axis);
                self.graph.multiply(total, spacing)
            }),
            _ => total,
        }
    }

    /// Multiplies a node by the weights of the trapezoid rule along a bounded `axis`.
    fn halved_on_faces(&mut self, id: ExpressionId, axis: usize) -> ExpressionId {
        if !self.geometry.ends.bounded[axis] {
            return id;
        }
        let graph = &mut self.graph;
        let last = graph.constant(&format!("last index along {}", AXES[axis]), self.geometry.intervals(axis) as f64);
        let (index, half) = (graph.leaf(ExpressionNode::Index(axis), Variation::Position, 0), graph.number(0.5));
        let rest = graph.subtract(last, index);
        let inside = graph.multiply(index, rest);
        let weight = graph.call(Function::If, &[inside, ONE, half]);
        graph.multiply(weight, id)
    }
}
