//! Reductions on the CPU. Their terms are interpreted, so a new diagnostic costs no compile time.

use super::{Tile, tile_size};
use crate::codegen::interpreter::{BATCH, Batch, evaluate};
use crate::domain::{Local, Region};
use crate::grid::reduce::{SumMethod, TermTotals, ordered};
use crate::grid::{Block, FieldView, GridAccess, PassArguments, TracedPass};
use crate::math::Float;
use crate::math::lanes::{Lanes, SimdLoop};
use crate::math::real::with_float;

/// The sums of the `terms` over each tile of a block, if `sums` says how to sum each, and otherwise their bounds.
pub fn reduce(view: FieldView, block: &Block, terms: &TracedPass, sums: Option<&[SumMethod]>) -> Vec<Vec<TermTotals>> {
    let (machine, parameters) = (&view.fields.machine, view.parameters);
    assert!(terms.stays_within(block.layout.shape.fields, block.layout.ghosts));
    let tiles_of = |region: Region<Local>| region.tiles(tile_size(&region, machine.team.threads()));
    let regions: Vec<_> = block.without_layers().into_iter().flat_map(tiles_of).collect();
    let whole = Tile::whole(block, block.newer, PassArguments { parameters, stamp: 0 }, machine.placement.width);
    machine.team.map(&regions, |&region| {
        let reduction = TileReduction { tile: Tile { region, ..whole }, terms, sums };
        with_float!(terms.precision, F => whole.width.dispatch::<F, _>(reduction))
    })
}

struct TileReduction<'a> {
    tile: Tile<'a>,
    terms: &'a TracedPass,
    sums: Option<&'a [SumMethod]>,
}

impl<F: Float> SimdLoop<F> for TileReduction<'_> {
    type Output = Vec<TermTotals>;

    #[inline(always)]
    fn run<L: Lanes<Element = F>>(self) -> Vec<TermTotals> {
        let Self { tile, terms: TracedPass { graph, .. }, sums } = self;
        let (parameters, Region { start, end, .. }) = (tile.arguments.parameters.slots(), tile.region);
        let mut values = vec![Batch([F::of(0.0); BATCH]); graph.nodes.len()];
        let mut totals = vec![TermTotals::EMPTY; graph.outputs.len()];
        for index in tile.region.rows().flat_map(|[_, j, k]| (start[0]..end[0]).step_by(BATCH).map(move |i| [i, j, k]))
        {
            evaluate::<L, _>(
                graph,
                &mut values,
                #[inline(always)]
                |access, batch| match *access {
                    GridAccess::Field { field, offset } => {
                        let first = tile.in_target::<F>(field, [0, 1, 2].map(|a| index[a] + i64::from(offset[a])));
                        // SAFETY: `reduce` has checked the offset against the ghosts, a batch ends within the layout's
                        // slack, and no thread writes during a reduction.
                        *batch = unsafe { first.cast::<[F; BATCH]>().read() };
                    }
                    GridAccess::Parameter(slot) => batch.fill(parameters[slot]),
                    GridAccess::Index(axis) => {
                        let first = tile.origin[axis] + index[axis];
                        *batch = std::array::from_fn(|n| F::of((first + i64::from(axis == 0) * n as i64) as f64));
                    }
                    GridAccess::Previous(_) | GridAccess::Carried(_) => unreachable!("only a stencil reads these"),
                },
            );
            for (term, (total, &id)) in totals.iter_mut().zip(&graph.outputs).enumerate() {
                let values = values[id].0[..BATCH.min((end[0] - index[0]) as usize)].iter().map(|value| value.widen());
                if let Some((power, scale)) = sums.map(|sums| sums[term]) {
                    total.sum = total.sum.wrapping_add(scale.sum(values.map(|value| power.of(value))));
                } else {
                    let keys = values.map(|value| ordered(value.to_bits() as i64));
                    total.bounds = keys.fold(total.bounds, |[low, high], key| [low.max(!key), high.max(key)]);
                }
            }
        }
        totals
    }
}
