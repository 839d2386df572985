//! Reductions on the CPU. Their terms are interpreted, so a new diagnostic costs no compile time.

use super::tile_size;
use crate::codegen::interpreter::{BATCH, Batch, evaluate};
use crate::domain::{Local, Machine, Region};
use crate::grid::block::Block;
use crate::grid::layout::Layout;
use crate::grid::reduce::{Bounds, Moment, ordered};
use crate::grid::traced::Access;
use crate::grid::{Parameters, Traced};
use crate::math::Float;
use crate::math::exact_sum::Scale;
use crate::math::lanes::{Job, Lanes};
use crate::math::real::with_float;

pub fn bounds(machine: &Machine, block: &Block, terms: &Traced, parameters: &Parameters) -> Vec<Bounds> {
    fold(machine, block, terms, parameters, &Bounding)
}

pub fn sums(
    machine: &Machine,
    block: &Block,
    terms: &Traced,
    parameters: &Parameters,
    moments: &[Moment],
    scales: &[Scale],
) -> Vec<i128> {
    fold(machine, block, terms, parameters, &Summing { moments, scales })
}

/// A reduction of each term's values whose result does not depend on their order.
trait Fold: Sync {
    type Total: Copy + Send + Sync;
    const EMPTY: Self::Total;

    fn total<F: Float>(&self, term: usize, values: &[F]) -> Self::Total;
    fn combine(a: Self::Total, b: Self::Total) -> Self::Total;
}

struct Bounding;

impl Fold for Bounding {
    type Total = Bounds;
    const EMPTY: Bounds = [i64::MIN; 2];

    #[inline(always)]
    fn total<F: Float>(&self, _: usize, values: &[F]) -> Bounds {
        let keys = values.iter().map(|value| ordered(value.widen().to_bits() as i64));
        keys.fold(Self::EMPTY, |bounds, key| Self::combine(bounds, [!key, key]))
    }
    #[inline(always)]
    fn combine(a: Bounds, b: Bounds) -> Bounds {
        [a[0].max(b[0]), a[1].max(b[1])]
    }
}

struct Summing<'a> {
    moments: &'a [Moment],
    scales: &'a [Scale],
}

impl Fold for Summing<'_> {
    type Total = i128;
    const EMPTY: i128 = 0;

    #[inline(always)]
    fn total<F: Float>(&self, term: usize, values: &[F]) -> i128 {
        let moment = self.moments[term];
        self.scales[term].sum(values.iter().map(|value| moment.of(value.widen())))
    }
    #[inline(always)]
    fn combine(a: i128, b: i128) -> i128 {
        a.wrapping_add(b)
    }
}

fn fold<T: Fold>(machine: &Machine, block: &Block, terms: &Traced, parameters: &Parameters, fold: &T) -> Vec<T::Total> {
    assert!(block.device.gpu().is_none());
    assert!(terms.stays_within(block.layout.shape.fields, block.layout.ghosts));
    let tiles_of = |region: Region<Local>| region.tiles(tile_size(&region, machine.team.threads()));
    let tiles: Vec<_> = block.without_layers().into_iter().flat_map(tiles_of).collect();
    let (source, layout, origin) = (block.first_point(block.newer), block.layout, block.region.start);
    let width = machine.placement.width;
    let totals = machine.team.map(&tiles, |&region| {
        with_float!(terms.precision, F => width.dispatch::<F, _>(TileReduction { source, layout, origin, region, terms, parameters, fold }))
    });
    (0..terms.graph.outputs.len()).map(|term| totals.iter().map(|tile| tile[term]).fold(T::EMPTY, T::combine)).collect()
}

struct TileReduction<'a, T> {
    source: usize,
    layout: Layout,
    origin: [i64; 3],
    region: Region<Local>,
    terms: &'a Traced,
    parameters: &'a Parameters,
    fold: &'a T,
}

impl<F: Float, T: Fold> Job<F> for TileReduction<'_, T> {
    type Output = Vec<T::Total>;

    #[inline(always)]
    fn run<L: Lanes<Element = F>>(self) -> Self::Output {
        let graph = &self.terms.graph;
        let parameters: &[F] = bytemuck::cast_slice(self.parameters.bytes(F::PRECISION));
        let strides = self.layout.strides();
        let mut values = vec![Batch([F::of(0.0); BATCH]); graph.nodes.len()];
        let mut totals = vec![T::EMPTY; graph.outputs.len()];
        let Region { start, end, .. } = self.region;
        for (k, j) in (start[2]..end[2]).flat_map(|k| (start[1]..end[1]).map(move |j| (k, j))) {
            for i in (start[0]..end[0]).step_by(BATCH) {
                let index = [i, j, k];
                evaluate::<L, _>(
                    graph,
                    &mut values,
                    #[inline(always)]
                    |access, batch| match *access {
                        Access::Field { field, offset } => {
                            let place: i64 =
                                (0..3).map(|a| (index[a] + i64::from(offset[a])) * strides[a] as i64).sum();
                            let first = (self.source as *const F)
                                .wrapping_offset(place as isize)
                                .wrapping_add(field * self.layout.pitch);
                            // SAFETY: `fold` has checked the offset against the ghosts, a batch
                            // ends within the layout's slack, and no thread writes during a reduction.
                            *batch = unsafe { first.cast::<[F; BATCH]>().read() };
                        }
                        Access::Parameter(slot) => batch.fill(parameters[slot]),
                        Access::Index(axis) => {
                            let first = self.origin[axis] + index[axis];
                            *batch = std::array::from_fn(|n| F::of((first + i64::from(axis == 0) * n as i64) as f64));
                        }
                        Access::Previous(_) | Access::Carried(_) => unreachable!("a term reads the present fields"),
                    },
                );
                let count = BATCH.min((end[0] - i) as usize);
                for (term, &id) in graph.outputs.iter().enumerate() {
                    totals[term] = T::combine(totals[term], self.fold.total(term, &values[id].0[..count]));
                }
            }
        }
        totals
    }
}
