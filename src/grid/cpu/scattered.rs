//! Evaluates a graph at scattered points, which are gathered into batches for SIMD. Walls and sampled terms use this.

use crate::codegen::graph::Graph;
use crate::codegen::interpreter::{BATCH, Batch, evaluate};
use crate::grid::{GridAccess, Parameters};
use crate::math::Float;
use crate::math::lanes::{Lanes, SimdLoop};

/// Loads a field, at an offset, for the points from the given number on.
type FieldLoader<'a, F> = dyn Fn(usize, [i32; 3], usize, &mut [F]) + 'a;
/// Takes the values of an output for the points from the given number on.
type OutputSink<'a, F> = dyn FnMut(usize, usize, &[F]) + 'a;

pub struct ScatteredPoints<'a, F> {
    pub graph: &'a Graph<GridAccess>,
    pub parameters: &'a Parameters,
    /// The global indices of the points.
    pub points: &'a [[i64; 3]],
    pub load: &'a FieldLoader<'a, F>,
    pub take: &'a mut OutputSink<'a, F>,
}

impl<F: Float> SimdLoop<F> for ScatteredPoints<'_, F> {
    type Output = ();

    #[inline(always)]
    fn run<L: Lanes<Element = F>>(self) {
        let mut values = vec![Batch([F::of(0.0); BATCH]); self.graph.nodes.len()];
        for (first, points) in (0..).step_by(BATCH).zip(self.points.chunks(BATCH)) {
            evaluate::<L, _>(self.graph, &mut values, |access, batch| match *access {
                GridAccess::Field { field, offset } => (self.load)(field, offset, first, &mut batch[..points.len()]),
                GridAccess::Parameter(slot) => batch.fill(self.parameters.slots()[slot]),
                GridAccess::Index(axis) => {
                    batch.iter_mut().zip(points).for_each(|(to, at)| *to = F::of(at[axis] as f64))
                }
                GridAccess::Previous(_) | GridAccess::Carried(_) => unreachable!("only a stencil reads these"),
            });
            for (output, &id) in self.graph.outputs.iter().enumerate() {
                (self.take)(output, first, &values[id].0[..points.len()]);
            }
        }
    }
}
