//! The buffered 14-7 law (Halgren, J. Am. Chem. Soc. 114, 7827, 1992), with its taper and its tail.

use super::coupling::ENERGY_SUM;
use super::scaling::VDW;
use super::{Model, VanDerWaals};
use crate::codegen::gradient::gradient;
use crate::codegen::trace::Trace;
use crate::forcefield::pair::VAN_DER_WAALS;
use crate::math::{Precision, Real};
use crate::particles::forces::TailCorrection;
use crate::particles::forces::context::ForceContext;
use crate::particles::program::{Input, Sketch};
use crate::particles::registry::{Registry, Slot, Table};
use std::f64::consts::TAU;

/// Where Tinker ends the integral of the tail.
const TAIL_END: f64 = 100.0;

/// In depths of the well, at `ratio` times the distance of the minimum.
fn law<R: Real>(ratio: R, [delta, gamma]: [R; 2]) -> R {
    let (one, seventh) = (R::of(1.0), |x: R| (x * x * x) * (x * x * (x * x)));
    seventh((one + delta) * (one / (ratio + delta)))
        * (one + gamma).mul_add(one / (seventh(ratio) + gamma), R::of(-2.0))
}

/// It falls from 1 to 0 with two continuous derivatives.
fn taper<R: Real>(distance: R, [start, per_width]: [R; 2]) -> R {
    let (t, one) = (((distance - start) * per_width).larger(R::of(0.0)), R::of(1.0));
    let t = R::select(t.less(one), t, one);
    (t * t * t).mul_add(t.mul_add(R::of(-6.0), R::of(15.0)).mul_add(t, R::of(-10.0)), one)
}

impl VanDerWaals {
    /// Where the taper starts, and one over its width.
    fn taper(&self, farthest: f64) -> [f64; 2] {
        let [start, end] = self.cutoff.unwrap_or([farthest; 2]);
        [start, 1.0 / (end - start).max(1e-9)]
    }

    /// The correction for what the taper leaves out, by Tinker's midpoint rule.
    pub(super) fn tail(&self, model: &Model) -> Option<TailCorrection> {
        let [start, _] = self.cutoff.filter(|_| self.has_tail)?;
        let mut counts = vec![0.0; self.classes];
        model.sites.iter().for_each(|site| counts[site.vdw_class as usize] += 1.0);
        let (intervals, mut sums) = ((2.0 * (TAIL_END - start)).floor(), [0.0; 2]);
        let (step, [delta, gamma], switch @ [_, per_width]) =
            ((TAIL_END - start) / intervals, self.buffers, self.taper(0.0));
        for (pair, &[minimum, depth]) in self.pairs.iter().enumerate().filter(|(_, pair)| pair[1] != 0.0) {
            let weight = TAU * counts[pair / self.classes] * counts[pair % self.classes] * depth * step;
            for r in (0..intervals as usize).map(|n| start + (n as f64 + 0.5) * step) {
                let (ratio, t, left_out) = (r / minimum, ((r - start) * per_width).min(1.0), 1.0 - taper(r, switch));
                let (energy, buffered) = (law(ratio, self.buffers), ratio.powi(7) + gamma);
                let core =
                    ((1.0 + delta) / (ratio + delta)).powi(7) * (1.0 + gamma) * ratio.powi(6) / (buffered * buffered);
                let slope = left_out * -7.0 * (energy / (ratio + delta) + core) / minimum
                    + energy * 30.0 * (t * (1.0 - t)).powi(2) * per_width;
                sums = [sums[0] + weight * left_out * energy * r * r, sums[1] - weight * slope * r * r * r / 3.0];
            }
        }
        Some(TailCorrection { term: VAN_DER_WAALS, energy: sums[0], virial: sums[1] })
    }
}

#[derive(Clone, Copy)]
pub struct Dispersion {
    /// The buffers, the taper and the number of classes.
    constants: Slot,
    /// By pair of classes, one over the distance of the minimum, and the depth.
    pairs: Table,
    scales: Table,
    /// By atom and ghost, the shift of its site and its class.
    pub shifts: Table,
}

impl Dispersion {
    /// No pair is further apart than the `farthest`.
    pub fn new(
        registry: &mut Registry,
        own: &VanDerWaals,
        (precision, farthest): (Precision, f64),
        [scales, shifts]: [Table; 2],
    ) -> Self {
        let rows: Vec<_> = own
            .pairs
            .iter()
            .map(|&[minimum, depth]| if minimum > 0.0 { [1.0 / minimum, depth] } else { [1.0, 0.0] })
            .collect();
        let constants = registry.allot(&[&own.buffers[..], &own.taper(farthest), &[own.classes as f64]].concat());
        Self { constants, pairs: registry.constant(precision, &rows), scales, shifts }
    }

    /// Adds the force on the atom's site, and half of the energy and the virial.
    pub fn draw(&self, kernel: &Sketch) {
        let ([delta, gamma, start, per_width, classes], own, other) =
            (kernel.parameters(self.constants), kernel.own(self.shifts), kernel.other(self.shifts));
        let offset = kernel.offset(0) + (other.vector(0) - own.vector(0));
        let inverse = Trace::of(1.0) / offset.squared().sqrt();
        let (distance, [per_minimum, depth]) =
            (offset.squared() * inverse, kernel.line(self.pairs, own.get(3).mul_add(classes, other.get(3))).first());
        let (shape, depth) = (
            law(distance * per_minimum, [delta, gamma]) * taper(distance, [start, per_width]),
            depth * kernel.line(self.scales, kernel.get(Input::Label)).get(VDW),
        );
        kernel.add(ENERGY_SUM, depth * shape, Trace::of(0.5));
        kernel.add_central(offset, depth * inverse * gradient(shape, &[distance])[0]);
    }
}
