//! Sources and receivers: the points that they touch in each block, and their values for a batch of steps.

use super::Walls;
use crate::comm::{Communicator, Operation};
use crate::device::{Buffer, Window};
use crate::error::{Error, Result};
use crate::grid::block::Block;
use crate::math::real::with_float;
use crate::math::{Float, Real};
use std::collections::HashMap;

/// What drives `u_tt` at some points, and what listens at others. Points are distinct, stored, and not on a
/// fixed face.
pub trait Signals: Sync {
    fn driven(&self) -> &[[i64; 3]];
    /// The forcing at each of them, for the step that starts at `time`.
    fn drive(&self, time: f64, forcing: &mut [f64]);
    fn heard(&self) -> &[[i64; 3]];
    /// One value per receiver, from `u` at those points.
    fn receive(&self, u: &[f64]) -> Vec<f64>;
    fn steps_per_sample(&self, dt: f64) -> u64;
    /// The time between samples, if the step has to divide it.
    fn interval(&self) -> Option<f64>;
}

/// The steps after which samples are taken: those for which `step + shift` is a multiple of `every`.
#[derive(Clone, Copy)]
pub struct Cadence {
    every: u64,
    shift: u64,
}

impl Cadence {
    /// For steps of `dt` that count from this `step` and `time`. Samples at an interval lie at its multiples, even if
    /// earlier steps had another length.
    pub fn new(signals: &dyn Signals, dt: f64, (step, time): (u64, f64)) -> Self {
        let every = signals.steps_per_sample(dt);
        let steps_of_this_length = if signals.interval().is_some() { (time / dt).round() as u64 } else { step };
        Self { every, shift: (steps_of_this_length % every + every - step % every) % every }
    }

    /// The steps with a sample, after step `taken` and up to step `last`.
    pub fn steps_between(self, taken: u64, last: u64) -> impl Iterator<Item = u64> + Clone {
        (self.samples_until(taken) + 1..=self.samples_until(last)).map(move |number| number * self.every - self.shift)
    }

    fn samples_until(self, step: u64) -> u64 {
        (step + self.shift) / self.every
    }
}

/// What the receivers heard at one step.
pub struct Sample {
    pub step: u64,
    pub time: f64,
    pub values: Vec<f64>,
}

/// The samples of one pass: after its step `first`, counted from 1, and then `every` so many. They go into the
/// rows from `row` on.
#[derive(Clone, Copy)]
pub struct Due {
    pub first: usize,
    pub every: usize,
    pub row: usize,
}

impl Due {
    /// No pass has so many steps.
    const FAR: u64 = 1 << 20;
    pub const NEVER: Self = Self { first: Self::FAR as usize, every: 1, row: 0 };

    /// For a pass that starts after `taken` steps, in a batch that started after `before`.
    pub fn between(before: u64, taken: u64, cadence: Cadence) -> Self {
        let Cadence { every, shift } = cadence;
        let near = |steps: u64| steps.min(Self::FAR) as usize;
        let row = (cadence.samples_until(taken) - cadence.samples_until(before)) as usize;
        Self { first: near(every - (taken + shift) % every), every: near(every), row }
    }

    /// The row that is written after `step`.
    pub fn row_after(&self, step: usize) -> Option<usize> {
        let since = step.checked_sub(self.first).filter(|since| since.is_multiple_of(self.every))?;
        Some(self.row + since / self.every)
    }
}

/// A point that is driven or heard. It mirrors `Mark` in `kernels/leapfrog/leap.cuh`.
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub struct Mark {
    pub at: [i32; 3],
    /// Its place in a row of values.
    pub slot: i32,
    /// The image of a source beyond a fixed face pulls the other way.
    pub sign: i32,
}

impl Mark {
    pub fn index(&self) -> [i64; 3] {
        self.at.map(i64::from)
    }

    /// Those of the `points` that the block has, and their images up to `depth` beyond it, with x fastest.
    fn all(points: &[[i64; 3]], walls: &Walls, block: &Block, depth: [usize; 3]) -> Vec<Self> {
        let (origin, size) = (block.region.start, block.layout.size.map(|length| length as i64));
        let ghosts = [0, 1, 2].map(|axis| {
            let mut images = HashMap::<_, Vec<_>>::new();
            for index in (-(depth[axis] as i64)..0).chain((size[axis]..).take(depth[axis])) {
                let (point, sign) = walls.fold(axis, origin[axis] + index);
                images.entry(point).or_default().extend((sign != 0).then_some((index as i32, i32::from(sign))));
            }
            images
        });
        let mut marks = Vec::new();
        for (slot, point) in (0..).zip(points) {
            let images = |axis: usize| {
                let own = Some(point[axis] - origin[axis]).filter(|index| (0..size[axis]).contains(index));
                ghosts[axis].get(&point[axis]).into_iter().flatten().copied().chain(own.map(|own| (own as i32, 1)))
            };
            for ((k, along_z), (j, along_y)) in images(2).flat_map(|z| images(1).map(move |y| (z, y))) {
                marks.extend(images(0).map(|(i, sign)| Self { at: [i, j, k], slot, sign: sign * along_y * along_z }));
            }
        }
        marks.sort_by_key(|&Self { at: [i, j, k], .. }| [k, j, i]);
        marks
    }
}

/// Some points of a block, with rows of one value for each such point of the whole domain.
pub struct Channel {
    pub marks: Vec<Mark>,
    pub on_device: Buffer,
    pub slots: usize,
    values: Buffer,
    element: usize,
}

impl Channel {
    pub fn new(points: &[[i64; 3]], walls: &Walls, block: &Block, depth: [usize; 3], rows: usize) -> Result<Self> {
        let (marks, element) = (Mark::all(points, walls, block, depth), block.layout.element());
        let slots = if marks.is_empty() { 0 } else { points.len() };
        let values = block.buffer_of(&vec![0u8; rows * slots * element])?;
        Ok(Self { on_device: block.buffer_of(&marks)?, marks, slots, values, element })
    }

    /// The address of a row.
    pub fn row(&self, row: usize) -> usize {
        self.values.address() + row * self.slots * self.element
    }
}

/// Gives each block `dt²` times the forcing of the steps that start at these `times`.
pub fn send<'a>(
    signals: &dyn Signals,
    (times, dt): (impl ExactSizeIterator<Item = f64>, f64),
    channels: impl Iterator<Item = (&'a Block, &'a Channel)>,
    comm: &Communicator,
) -> Result<()> {
    let slots = signals.driven().len();
    if slots == 0 {
        return Ok(());
    }
    let mut forcing = vec![0.0; times.len() * slots];
    for (time, row) in times.zip(forcing.chunks_mut(slots)) {
        signals.drive(time, row);
        if !row.iter().all(|value| value.is_finite()) {
            return Err(Error::solution(format!("a source is not finite at the time {time}")));
        }
    }
    comm.or_abort(channels.filter(|(_, channel)| channel.slots > 0).try_for_each(|(block, channel)| {
        with_float!(block.layout.shape.precision, F => {
            let values: Vec<F> = forcing.iter().map(|value| F::of(dt * dt * value)).collect();
            let extent = [size_of_val(&values[..]), 1, 1];
            block.stream.upload((&channel.values, Window::packed(extent)), bytemuck::cast_slice(&values), extent)
        })
    }))
}

/// The receivers' values in the first `rows`, on rank 0. Every rank calls this.
pub fn receive<'a>(
    signals: &dyn Signals,
    rows: usize,
    channels: impl Iterator<Item = (&'a Block, &'a Channel)>,
    comm: &Communicator,
) -> Result<Vec<Vec<f64>>> {
    let slots = signals.heard().len();
    let mut bits = vec![0; rows * slots];
    comm.or_abort(channels.filter(|(_, channel)| channel.slots > 0).try_for_each(|(block, channel)| {
        with_float!(block.layout.shape.precision, F => {
            let values = block.download::<F>(&channel.values, bits.len())?;
            // All blocks but a point's owner have 0.
            bits.iter_mut().zip(values).for_each(|(bits, value)| *bits |= value.widen().to_bits() as i64);
        });
        Ok(())
    }))?;
    comm.all_reduce(&mut bits, Operation::Sum);
    let heard = bytemuck::cast_slice(&bits).chunks(slots.max(1));
    Ok(if comm.rank() == 0 { heard.map(|u| signals.receive(u)).collect() } else { Vec::new() })
}
