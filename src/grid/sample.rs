//! Stored and derived fields at chosen points, on the host.
//!
//! A box of each field that a term reads is copied from its block, ghosts included, and the term is
//! interpreted there. So a plane or a point costs only its neighbourhood, on any device.

use super::cpu::ScatteredPoints;
use super::footprint::POINTS_AT_ONCE;
use super::{AveragingRule, Block, FieldShape, Fields, GridAccess, OutputLattice, Parameters, TracedPass};
use crate::codegen::graph::{Graph, Node};
use crate::comm::ReduceOperation;
use crate::domain::{Global, Region};
use crate::error::Result;
use crate::math::real::with_float;
use crate::math::{Float, Real};
use std::collections::BTreeMap;

pub(super) const POINTS_PER_PIECE: usize = POINTS_AT_ONCE / 4;

/// One number at each point: a stored field, or a function of the fields around the point.
#[derive(Clone, Debug)]
pub struct FieldTerm {
    graph: Graph<GridAccess>,
    pub averaging: AveragingRule,
}

impl FieldTerm {
    pub fn stored(field: usize) -> Self {
        let graph = Graph { nodes: vec![Node::Input(GridAccess::Field { field, offset: [0; 3] })], outputs: vec![0] };
        Self { graph, averaging: AveragingRule::default() }
    }

    /// The term that a pass with one output computes.
    pub fn derived(traced: TracedPass) -> Self {
        assert_eq!(traced.graph.outputs.len(), 1);
        Self { graph: traced.graph, averaging: AveragingRule::default() }
    }

    pub(super) fn as_stored(&self) -> Option<usize> {
        match self.graph.nodes[..] {
            [Node::Input(GridAccess::Field { field, offset: [0, 0, 0] })] => Some(field),
            _ => None,
        }
    }

    /// How far from its point the term reads each field, along each axis.
    fn reaches(&self) -> BTreeMap<usize, [usize; 3]> {
        let mut reaches = BTreeMap::<_, [usize; 3]>::new();
        for access in self.graph.inputs() {
            if let GridAccess::Field { field, offset } = *access {
                let reach = reaches.entry(field).or_default();
                *reach = [0, 1, 2].map(|axis| reach[axis].max(offset[axis].unsigned_abs() as usize));
            }
        }
        reaches
    }
}

/// The current fields with their ghosts filled, and the parameters that terms may read.
#[derive(Clone, Copy)]
pub struct FieldView<'a> {
    pub fields: &'a Fields,
    pub(super) parameters: &'a Parameters,
}

impl FieldView<'_> {
    /// An upper bound on the host memory in which a term is evaluated for the points of `region`, ghosts included.
    pub fn scratch_bytes(shape: FieldShape, region: &Region<Global>) -> usize {
        // A piece may be one layer with ghosts on either side.
        let patch = (POINTS_PER_PIECE * (2 * shape.depth + 2)).min(region.volume());
        patch * shape.fields * shape.precision.bytes()
    }

    /// The values of all `terms` at each of the `points` in turn. Every rank calls this, and gets the same result.
    pub fn probe(&self, points: &[[usize; 3]], terms: &[FieldTerm]) -> Result<Vec<f64>> {
        let Fields { geometry, blocks, shape, machine, .. } = self.fields;
        let (mut bits, lattice) = (vec![0; points.len() * terms.len()], OutputLattice::whole(geometry));
        let mut probe_local = || {
            for (&point, row) in points.iter().zip(bits.chunks_mut(terms.len())) {
                let region = Region::sized(point, [1; 3]);
                let Some(owner) = blocks.iter().find(|block| block.region.contains(region.start)) else { continue };
                for (term, bits) in terms.iter().zip(row) {
                    let value = with_float!(shape.precision, F => self.evaluate::<F>(owner, term, &lattice, &region)?[0].widen());
                    *bits = value.to_bits() as i64;
                }
            }
            Ok(())
        };
        machine.comm.agree(probe_local())?;
        // All ranks but the owner add 0.
        machine.comm.all_reduce(&mut bits, ReduceOperation::Sum);
        Ok(bits.into_iter().map(|bits| f64::from_bits(bits as u64)).collect())
    }

    /// Hands `take` the bytes of a term on each piece of `part`, a box of lattice points in `block`, in order.
    pub(super) fn sample(
        &self,
        block: &Block,
        term: &FieldTerm,
        lattice: &OutputLattice,
        part: &Region<Global>,
        mut take: impl FnMut(&Region<Global>, &[u8]) -> Result<()>,
    ) -> Result<()> {
        // The copied boxes also hold ghosts and the points that a stride skips, so pieces are kept small.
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
        term: &FieldTerm,
        lattice: &OutputLattice,
        piece: &Region<Global>,
    ) -> Result<Vec<F>> {
        const POINTS_PER_TASK: usize = 1 << 13;
        let hull = lattice.hull(piece);
        let mut patches = BTreeMap::new();
        for (field, reach) in term.reaches() {
            patches.insert(field, (hull.grown(reach), block.download_box::<F>(field, &hull.grown(reach))?));
        }
        let copied = term.as_stored().filter(|_| lattice.stride == 1);
        if let Some((_, values)) = copied.and_then(|field| patches.remove(&field)) {
            return Ok(values);
        }
        let (machine, graph, parameters) = (&self.fields.machine, &term.graph, self.parameters);
        let width = machine.placement.width;
        let run = |task: &Region<Global>| {
            let (points, mut results) = (task.points().map(|at| lattice.on_grid(at)).collect::<Vec<_>>(), Vec::new());
            let load = &|field, [x, y, z]: [i32; 3], first, batch: &mut [F]| {
                let (region, values) = &patches[&field];
                for (to, [i, j, k]) in batch.iter_mut().zip(&points[first..]) {
                    *to = values[region.position([i + i64::from(x), j + i64::from(y), k + i64::from(z)])];
                }
            };
            let take = &mut |_, _, values: &[F]| results.extend_from_slice(values);
            width.dispatch(ScatteredPoints { graph, parameters, points: &points, load, take });
            results
        };
        Ok(machine.team.map(&piece.pieces(POINTS_PER_TASK).collect::<Vec<_>>(), run).concat())
    }
}

impl Fields {
    /// Sets a field, layers included, to a term that reads that field at no other point, plus what is `added` at some
    /// points. The ghosts that the term reads must be filled. Every rank calls this.
    pub fn assign(
        &mut self,
        field: usize,
        term: &FieldTerm,
        parameters: &Parameters,
        added: &[([i64; 3], f64)],
    ) -> Result<()> {
        let (view, lattice) = (FieldView { fields: self, parameters }, OutputLattice::with_layers(&self.geometry));
        let assign_piece = |block: &Block, piece: Region<Global>| {
            let hull = lattice.hull(&piece);
            with_float!(self.shape.precision, F => {
                let mut values = view.evaluate::<F>(block, term, &lattice, &piece)?;
                for &(point, value) in added.iter().filter(|(point, _)| hull.contains(*point)) {
                    values[hull.position(point)] += F::of(value);
                }
                block.upload_box(field, &hull, &values)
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
