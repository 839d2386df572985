//! Stored and derived fields at chosen points, on the host.
//!
//! A box of each field that a term reads is copied from its block, ghosts included, and the term is
//! interpreted there. So a plane or a point costs only its neighbourhood, on any device.

use super::block::Block;
use super::footprint::POINTS_AT_ONCE;
use super::traced::Access;
use super::{Fields, Lattice, Parameters, Pooling, Shape, Traced};
use crate::codegen::graph::{Graph, Node};
use crate::codegen::interpreter::{BATCH, Batch, evaluate};
use crate::comm::{Operation, Side};
use crate::domain::{Global, Region};
use crate::error::Result;
use crate::math::lanes::{Job, Lanes};
use crate::math::real::with_float;
use crate::math::{Float, Real};
use std::collections::BTreeMap;

pub(super) const POINTS_PER_PIECE: usize = POINTS_AT_ONCE / 4;

/// One number at each point: a stored field, or a function of the fields around the point.
#[derive(Clone, Debug)]
pub struct Term {
    graph: Graph<Access>,
    pub pooling: Pooling,
}

impl Term {
    pub fn stored(field: usize) -> Self {
        let graph = Graph { nodes: vec![Node::Input(Access::Field { field, offset: [0; 3] })], outputs: vec![0] };
        Self { graph, pooling: Pooling::default() }
    }

    /// The term that a pass with one output computes.
    pub fn derived(traced: Traced) -> Self {
        assert_eq!(traced.graph.outputs.len(), 1);
        Self { graph: traced.graph, pooling: Pooling::default() }
    }

    pub(super) fn as_stored(&self) -> Option<usize> {
        match self.graph.nodes[..] {
            [Node::Input(Access::Field { field, offset: [0, 0, 0] })] => Some(field),
            _ => None,
        }
    }

    /// How far from its point the term reads each field, along each axis.
    fn reaches(&self) -> BTreeMap<usize, [usize; 3]> {
        let mut reaches = BTreeMap::<_, [usize; 3]>::new();
        for access in self.graph.inputs() {
            if let Access::Field { field, offset } = *access {
                let reach = reaches.entry(field).or_default();
                *reach = [0, 1, 2].map(|axis| reach[axis].max(offset[axis].unsigned_abs() as usize));
            }
        }
        reaches
    }
}

/// The present fields with their ghosts filled, and the numbers that terms may use.
#[derive(Clone, Copy)]
pub struct View<'a> {
    pub fields: &'a Fields,
    pub(super) parameters: &'a Parameters,
}

impl View<'_> {
    /// An upper bound on the host memory in which a term is evaluated for the points of `region`, ghosts included.
    pub fn scratch_bytes(shape: Shape, region: &Region<Global>) -> usize {
        // A piece may be one layer with ghosts on either side.
        let patch = (POINTS_PER_PIECE * (2 * shape.depth + 2)).min(region.volume());
        patch * shape.fields * shape.precision.bytes()
    }

    /// The values of all `terms` at each of the grid's `points` in turn. Every rank calls this, and gets the same
    /// result.
    pub fn probe(&self, points: &[[usize; 3]], terms: &[Term]) -> Result<Vec<f64>> {
        let Fields { geometry, blocks, shape, machine, .. } = self.fields;
        let mut bits = vec![0; points.len() * terms.len()];
        let mut probe_local = || {
            for (&point, row) in points.iter().zip(bits.chunks_mut(terms.len())) {
                let region = Region::sized(point, [1; 3]);
                let Some(owner) = blocks.iter().find(|block| block.region.intersection(&region).is_some()) else {
                    continue;
                };
                for (term, bits) in terms.iter().zip(row) {
                    let value = with_float!(shape.precision, F => {
                        self.evaluate::<F>(owner, term, &Lattice::whole(geometry), &region)?[0].widen()
                    });
                    *bits = value.to_bits() as i64;
                }
            }
            Ok(())
        };
        machine.comm.agree(probe_local())?;
        // All ranks but the owner add 0.
        machine.comm.all_reduce(&mut bits, Operation::Sum);
        Ok(bits.into_iter().map(|bits| f64::from_bits(bits as u64)).collect())
    }

    /// Hands `take` the bytes of a term on each piece of `part`, a box of lattice points in `block`, in order.
    pub(super) fn sample(
        &self,
        block: &Block,
        term: &Term,
        lattice: &Lattice,
        part: &Region<Global>,
        mut take: impl FnMut(&Region<Global>, &[u8]) -> Result<()>,
    ) -> Result<()> {
        // The boxes that are copied are several times larger with their ghosts, and a stride adds the points in
        // between.
        let [nx, ny, _] = part.size();
        let limit = (POINTS_PER_PIECE / lattice.stride.pow(2)).max(1);
        part.pieces(if lattice.stride > 1 { limit.min(nx * ny) } else { limit }).try_for_each(|piece| {
            with_float!(self.fields.shape.precision, F => {
                take(&piece, bytemuck::cast_slice(&self.evaluate::<F>(block, term, lattice, &piece)?))
            })
        })
    }

    pub(super) fn evaluate<F: Float>(
        &self,
        block: &Block,
        term: &Term,
        lattice: &Lattice,
        piece: &Region<Global>,
    ) -> Result<Vec<F>> {
        const POINTS_PER_TASK: usize = 128 * BATCH;
        let hull = lattice.hull(piece);
        let download = |(field, reach)| Ok((field, FieldPatch::<F>::download(block, field, hull.grown(reach))?));
        let mut patches = term.reaches().into_iter().map(download).collect::<Result<BTreeMap<_, _>>>()?;
        if let Some(field) = term.as_stored().filter(|_| lattice.stride == 1) {
            return Ok(patches.remove(&field).expect("the term reads its field").values);
        }
        let (machine, parameters) = (&self.fields.machine, self.parameters);
        let width = machine.placement.width;
        let tasks: Vec<_> = piece.pieces(POINTS_PER_TASK).collect();
        let run = |&piece: &_| width.dispatch(TermEvaluation { term, lattice, piece, patches: &patches, parameters });
        Ok(machine.team.map(&tasks, run).concat())
    }
}

impl Fields {
    /// Sets a field, layers included, to a term that reads that field at no other point, plus what is `added` at some
    /// points. The ghosts that the term reads must be filled. Every rank calls this.
    pub fn assign(
        &mut self,
        field: usize,
        term: &Term,
        parameters: &Parameters,
        added: &[([i64; 3], f64)],
    ) -> Result<()> {
        let (view, lattice) = (View { fields: self, parameters }, Lattice::with_layers(&self.geometry));
        let assign_piece = |block: &Block, piece: Region<Global>| {
            let (hull, [nx, ny, _]) = (lattice.hull(&piece), piece.size());
            with_float!(self.shape.precision, F => {
                let mut values = view.evaluate::<F>(block, term, &lattice, &piece)?;
                for (point, value) in added.iter().filter(|(point, _)| hull.contains(*point)) {
                    let [i, j, k] = [0, 1, 2].map(|axis| (point[axis] - hull.start[axis]) as usize);
                    values[i + nx * (j + ny * k)] += F::of(*value);
                }
                let (window, extent) = block.layout.field_window(field, &hull.within(&block.region));
                block.stream.upload((block.buffer(), window), bytemuck::cast_slice(&values), extent)
            })
        };
        let assigned = self.blocks.iter().try_for_each(|block| {
            let part = lattice.within(&block.region).expect("a block has points");
            part.pieces(POINTS_PER_PIECE).try_for_each(|piece| assign_piece(block, piece))
        });
        self.has_stale_ghosts = true;
        self.machine.comm.or_abort(assigned)
    }
}

/// A box of one field, on the host.
struct FieldPatch<F> {
    region: Region<Global>,
    values: Vec<F>,
}

impl<F: Float> FieldPatch<F> {
    fn download(block: &Block, field: usize, region: Region<Global>) -> Result<Self> {
        let mut values = vec![F::of(0.0); region.volume()];
        let (window, extent) = block.layout.field_window(field, &region.within(&block.region));
        block.stream.download(bytemuck::cast_slice_mut(&mut values), (block.buffer(), window), extent)?;
        Ok(Self { region, values })
    }

    #[inline(always)]
    fn at(&self, index: [i64; 3], offset: [i32; 3]) -> F {
        let Region { start, end, .. } = self.region;
        let along = |axis: usize| index[axis] + i64::from(offset[axis]) - start[axis];
        self.values[(along(0) + (end[0] - start[0]) * (along(1) + (end[1] - start[1]) * along(2))) as usize]
    }
}

struct TermEvaluation<'a, F> {
    term: &'a Term,
    lattice: &'a Lattice,
    piece: Region<Global>,
    patches: &'a BTreeMap<usize, FieldPatch<F>>,
    parameters: &'a Parameters,
}

impl<F: Float> Job<F> for TermEvaluation<'_, F> {
    type Output = Vec<F>;

    #[inline(always)]
    fn run<L: Lanes<Element = F>>(self) -> Vec<F> {
        let Self { term: Term { graph, .. }, lattice, piece, patches, parameters } = self;
        let parameters: &[F] = bytemuck::cast_slice(parameters.bytes(F::PRECISION));
        let along =
            |axis: usize| (piece.start[axis]..piece.end[axis]).map(move |i| lattice.grid_index(axis, i as usize));
        let points: Vec<_> =
            along(2).flat_map(|k| along(1).flat_map(move |j| along(0).map(move |i| [i, j, k]))).collect();
        let mut values = vec![Batch([F::of(0.0); BATCH]); graph.nodes.len()];
        let mut results = Vec::with_capacity(points.len());
        for points in points.chunks(BATCH) {
            evaluate::<L, _>(graph, &mut values, |access, batch| match *access {
                Access::Field { field, offset } => {
                    let patch = &patches[&field];
                    batch.iter_mut().zip(points).for_each(|(value, &point)| *value = patch.at(point, offset));
                }
                Access::Parameter(slot) => batch.fill(parameters[slot]),
                Access::Index(axis) => {
                    batch.iter_mut().zip(points).for_each(|(value, point)| *value = F::of(point[axis] as f64));
                }
                _ => unreachable!("a term reads the present fields"),
            });
            results.extend_from_slice(&values[graph.outputs[0]].0[..points.len()]);
        }
        results
    }
}
