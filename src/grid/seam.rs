//! Shearing-periodic boundaries: the box's images along x slide along y (Hawley, Gammie and Balbus,
//! Astrophys. J. 440, 742, 1995).
//!
//! A block at an end of x packs its outermost columns into a strip that has room for all of y. It gets the parts that
//! now lie opposite from the blocks at the other end, and interpolates its ghosts there. Only true points of x and y are
//! read, so the result depends neither on the cut nor on what the ghosts held.

use super::block::Block;
use super::{Fields, Parameters, Pass, Point, gpu};
use crate::comm::{Exchange, Transfer};
use crate::device::{Buffer, Kernel, Window};
use crate::domain::{Decomposition, Local, Region};
use crate::error::Result;
use crate::math::real::with_float;
use crate::math::{Float, Real};
use std::sync::Arc;

/// With so many points, second derivatives across the seam keep their sixth order.
const TAPS: usize = 8;
/// The tap at the place that is sought, or just below it.
const CENTRE: usize = TAPS / 2 - 1;

/// Lagrange's polynomial through the first field's rows from here on, with the first parameters as its weights.
pub struct Interpolation;

impl Pass for Interpolation {
    fn evaluate<P: Point>(&self, point: &mut P) {
        point.store(0, interpolated(|tap| point.load(0, [0, tap as i32, 0]), |tap| point.parameter(tap)));
    }
}

#[inline(always)]
fn interpolated<R: Real>(value: impl Fn(usize) -> R, weight: impl Fn(usize) -> R) -> R {
    let (centre, others) = (value(CENTRE), (0..TAPS).filter(|&tap| tap != CENTRE));
    centre + others.fold(R::of(0.0), |sum, tap| sum + weight(tap) * (value(tap) - centre))
}

/// For a place so large a `fraction` of a spacing above the centre.
fn weights(fraction: f64) -> Parameters {
    let mut weights = Parameters::default();
    for tap in 0..TAPS {
        let factor = |other: usize| (fraction + CENTRE as f64 - other as f64) / (tap as f64 - other as f64);
        weights.set(tap, (0..TAPS).filter(|&other| other != tap).map(factor).product());
    }
    weights
}

/// A move between some columns of a block and a strip, whose order is y, z, field, x.
/// It mirrors `Move` in `kernels/seam.cu`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Move {
    first_point: usize,
    strip: usize,
    /// Along x, the fields, z and y: the elements between neighbours in the block, and their number.
    strides: [usize; 4],
    counts: [usize; 4],
    /// The strip's row for the first of the block, or for its lowest tap.
    first_row: usize,
    period: usize,
    /// 1 from the block to the strip, and 0 back.
    packs: usize,
}

impl Move {
    pub fn elements(&self) -> usize {
        self.counts.iter().product()
    }

    /// # Safety
    /// Both ends must be in host memory, and no other thread may use this row of the target.
    unsafe fn make_row<F: Float>(&self, row: usize, weights: &[F]) {
        let Self { strides, counts: [columns, fields, planes, _], .. } = *self;
        let taps: [*mut F; TAPS] = std::array::from_fn(|tap| {
            (self.strip as *mut F).wrapping_add((self.first_row + row + tap) % self.period * columns * fields * planes)
        });
        for (plane, field) in (0..planes).flat_map(|plane| (0..fields).map(move |field| (plane, field))) {
            let first = field * strides[1] + plane * strides[2] + row * strides[3];
            for column in 0..columns {
                let place = column + columns * (field + fields * plane);
                // SAFETY: the counts are those of a region of the block, and the strip has `period` such rows.
                unsafe {
                    let point = (self.first_point as *mut F).add(first + column);
                    match self.packs {
                        0 => *point = interpolated(|tap| *taps[tap].add(place), |tap| weights[tap]),
                        _ => *taps[0].add(place) = *point,
                    }
                }
            }
        }
    }
}

/// The columns at one `end` of the block `from`, which lie opposite the block `to` at some times.
#[derive(Clone, Copy, PartialEq)]
struct Link {
    from: usize,
    to: usize,
    end: usize,
}

pub struct Seam {
    slot: usize,
    /// By block: a strip for the columns of each end.
    strips: Vec<Buffer>,
    kernels: Vec<Option<Arc<Kernel>>>,
    /// All that have a block of this rank, and those that the exchange serves.
    links: Vec<Link>,
    active: Vec<Link>,
    exchange: Exchange,
}

impl Seam {
    /// The parameter in `slot` is that of [`Model::slide`](super::Model::slide). Every rank calls this.
    pub fn new(fields: &Fields, slot: usize) -> Result<Self> {
        let Fields { cut, blocks, machine, shape, .. } = fields;
        // The back ends read and write without checking bounds.
        assert!(blocks.iter().all(|block| block.layout.size[0] >= cut.ghosts[0]) && cut.ghosts[0] > 0);
        let own = cut.blocks_of(machine.comm.rank());
        let kernels = fields.per_gpu(|_, gpu| Kernel::new(gpu, &gpu::seam::source(*shape)))?;
        let pairs = cut.pairs_of(machine.comm.rank());
        let faces = |&Link { from, to, end }: &Link| {
            let is_level = cut.block(from).start[2] == cut.block(to).start[2];
            from != to && is_level && is_at(cut, from, end) && is_at(cut, to, 1 - end)
        };
        let links = pairs.flat_map(|(from, to)| [0, 1].map(|end| Link { from, to, end })).filter(faces).collect();
        let strip = |(block, number): (&Block, usize)| {
            let is_outer = is_at(cut, number, 0) || is_at(cut, number, 1);
            Buffer::on(&block.device, if is_outer { 2 * cut.load.points[1] * row_bytes(fields, number) } else { 1 })
        };
        let strips = machine.comm.agree(blocks.iter().zip(own).map(strip).collect())?;
        let exchange = machine.comm.agree(Exchange::new(&machine.comm, blocks, &[], machine.route))?;
        Ok(Self { slot, strips, kernels, links, active: Vec::new(), exchange })
    }

    /// Fills the ghosts at both ends of x in the newer arrays, whose other ghosts must be filled. Every rank calls this.
    pub fn fill(&mut self, fields: &Fields, parameters: &Parameters) -> Result<()> {
        // By end, how far along y the ghosts that its columns fill lie from their images.
        let shifts = [-1.0, 1.0].map(|sign| sign * parameters.get(self.slot));
        let lowest_taps = shifts.map(|shift| shift.floor() as i64 - CENTRE as i64);
        let depth = fields.cut.ghosts[0] as i64;
        for end in 0..2 {
            let columns = |block: &Block| {
                let (first, ghosts) = (end as i64 * (block.layout.size[0] as i64 - depth), block.layout.ghosts);
                block.layout.interior().grown([0, 0, ghosts[2]]).along(0, first, first + depth)
            };
            self.make_moves(fields, (end, end), &columns, (0, None))?;
        }
        self.swap_strips(fields, lowest_taps)?;
        for end in 0..2 {
            let ghosts = |block: &Block| {
                let first = if end == 0 { block.layout.size[0] as i64 } else { -depth };
                block.layout.interior().grown(block.layout.ghosts).along(0, first, first + depth)
            };
            let weights = weights(shifts[end] - shifts[end].floor());
            self.make_moves(fields, (1 - end, end), &ghosts, (lowest_taps[end], Some(&weights)))?;
        }
        Ok(())
    }

    /// Between the strip of the `end` and a `region` of each block on the `face`. Without weights it packs.
    fn make_moves(
        &self,
        fields: &Fields,
        (face, end): (usize, usize),
        region: &dyn Fn(&Block) -> Region<Local>,
        (shift, weights): (i64, Option<&Parameters>),
    ) -> Result<()> {
        let Fields { cut, blocks, machine, shape, .. } = fields;
        let (period, none) = (cut.load.points[1], Parameters::default());
        let numbers = cut.blocks_of(machine.comm.rank()).enumerate();
        for (own, number) in numbers.filter(|&(_, number)| is_at(cut, number, face)) {
            let (block, region) = (&blocks[own], region(&blocks[own]));
            let ([columns, rows, planes], [_, row, plane]) = (region.size(), block.layout.strides());
            let order = Move {
                first_point: block.array(block.newer).address() + block.layout.offset(region.start),
                strip: self.strips[own].address() + end * period * row_bytes(fields, number),
                strides: [1, block.layout.pitch, plane, row],
                counts: [columns, shape.fields, planes, rows],
                first_row: (block.region.start[1] + region.start[1] + shift).rem_euclid(period as i64) as usize,
                period,
                packs: weights.is_none().into(),
            };
            let weights = weights.unwrap_or(&none).bytes(shape.precision);
            // SAFETY: the region lies in the block, for which the strip was made. Each row has one task.
            match &self.kernels[own] {
                Some(kernel) => unsafe { gpu::seam::launch(kernel, &block.stream, &order, weights)? },
                None => with_float!(shape.precision, F => {
                    let make = |row| unsafe { order.make_row::<F>(row, bytemuck::cast_slice(weights)) };
                    machine.team.for_each(rows, make, || {});
                }),
            }
        }
        Ok(())
    }

    /// A block sends all its rows to each block that needs any, so the transfers seldom change.
    fn swap_strips(&mut self, fields: &Fields, lowest_taps: [i64; 2]) -> Result<()> {
        let Fields { cut, blocks, machine, .. } = fields;
        if self.links.is_empty() {
            return Ok(());
        }
        let (rank, period) = (machine.comm.rank(), cut.load.points[1]);
        let is_needed = |link: &Link| {
            let (held, wanted) = (cut.block(link.from), cut.block(link.to).grown(cut.ghosts));
            let gap = held.start[1] - wanted.start[1] - lowest_taps[link.end];
            let [ahead, behind] = [gap, -gap].map(|gap| gap.rem_euclid(period as i64) as usize);
            ahead < wanted.size()[1] + TAPS - 1 || behind < held.size()[1]
        };
        let transfer = |&Link { from, to, end }: &Link| {
            let (held, row) = (cut.block(from), row_bytes(fields, from));
            let extent = [held.size()[1] * row, 1, 1];
            let window = Window::packed(extent).moved([(end * period + held.start[1] as usize) * row, 0, 0]);
            Transfer { from: cut.end(rank, 0, from, window), to: cut.end(rank, 0, to, window), extent }
        };
        let strips: Vec<_> = blocks.iter().zip(&self.strips).map(|(block, strip)| block.port(strip)).collect();
        let needed = self.links.iter().copied().filter(is_needed);
        if !needed.clone().eq(self.active.iter().copied()) {
            self.active = needed.collect();
            // The buffers of earlier transfers may go.
            blocks.iter().try_for_each(|block| block.stream.synchronize())?;
            self.exchange.redirect(&strips, &self.active.iter().map(transfer).collect::<Vec<_>>(), machine.route)?;
        }
        self.exchange.run(&strips)
    }
}

/// Whether a block lies at this `end` of x.
fn is_at(cut: &Decomposition, block: usize, end: usize) -> bool {
    let (own, all) = (cut.block(block), cut.domain());
    [own.start[0] == all.start[0], own.end[0] == all.end[0]][end]
}

/// Of a block's strips.
fn row_bytes(Fields { cut, shape, .. }: &Fields, block: usize) -> usize {
    cut.ghosts[0] * shape.fields * cut.block(block).grown(cut.ghosts).size()[2] * shape.precision.bytes()
}
