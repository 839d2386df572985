//! Van der Waals pairs by the buffered 14-7 law (Halgren, J. Am. Chem. Soc. 114, 7827, 1992), and their tail.

use super::scaling::VDW;
use super::{AmoebaModel, NO_CUTOFF, VanDerWaals};
use crate::codegen::gradient::gradient;
use crate::forcefield::{multipole::real_space::ENERGY_SUM, pair::VAN_DER_WAALS};
use crate::math::Real;
use crate::particles::{ForceBuilder, ForceContext, Input, KernelBuilder, Slot, Table, TailCorrection, Value};
use std::f64::consts::TAU;

/// Where Tinker ends the integral of the tail.
const TAIL_END: f64 = 100.0;

/// The energy over the well's depth, at `ratio` times the distance of the minimum. `buffers` are delta and gamma.
fn buffered_14_7<R: Real>(ratio: R, buffers: [R; 2]) -> R {
    let ([delta, gamma], one, seventh) = (buffers, R::of(1.0), |x: R| (x * x * x) * (x * x * (x * x)));
    seventh((one + delta) * (one / (ratio + delta)))
        * (one + gamma).mul_add(one / (seventh(ratio) + gamma), R::of(-2.0))
}

/// The factor that falls from 1 to 0 before the cutoff, with two continuous derivatives.
fn taper<R: Real>(distance: R, start: R, per_width: R) -> R {
    let t = ((distance - start) * per_width).larger(R::of(0.0)).smaller(R::of(1.0));
    (t * t * t).mul_add(t.mul_add(R::of(-6.0), R::of(15.0)).mul_add(t, R::of(-10.0)), R::of(1.0))
}

impl VanDerWaals {
    /// Where the taper starts, and one over its width.
    fn taper(&self) -> [f64; 2] {
        let [start, end] = self.cutoff.unwrap_or([NO_CUTOFF; 2]);
        [start, 1.0 / (end - start).max(1e-9)]
    }

    /// The correction for what the taper leaves out, by Tinker's midpoint rule. Every rank calls this.
    fn tail(&self, model: &AmoebaModel) -> Option<TailCorrection> {
        let [start, _] = self.cutoff.filter(|_| self.has_tail)?;
        let mut counts = vec![0.0; self.classes];
        model.sites.iter().for_each(|site| counts[site.vdw_class as usize] += 1.0);
        model.share.comm.sum(&mut counts);
        let intervals = (2.0 * (TAIL_END - start)).floor();
        let mut tail = TailCorrection { term: VAN_DER_WAALS, energy: 0.0, virial: 0.0 };
        let (step, [delta, gamma], [_, per_width]) = ((TAIL_END - start) / intervals, self.buffers, self.taper());
        for (pair, &[minimum, depth]) in self.pairs.iter().enumerate().filter(|(_, pair)| pair[1] != 0.0) {
            let weight = TAU * counts[pair / self.classes] * counts[pair % self.classes] * depth * step;
            for r in (0..intervals as usize).map(|n| start + (n as f64 + 0.5) * step) {
                let (ratio, t, left_out) =
                    (r / minimum, ((r - start) * per_width).min(1.0), 1.0 - taper(r, start, per_width));
                let (energy, buffered) = (buffered_14_7(ratio, self.buffers), ratio.powi(7) + gamma);
                let core =
                    ((1.0 + delta) / (ratio + delta)).powi(7) * (1.0 + gamma) * ratio.powi(6) / (buffered * buffered);
                let slope = left_out * -7.0 * (energy / (ratio + delta) + core) / minimum
                    + energy * 30.0 * (t * (1.0 - t)).powi(2) * per_width;
                tail.energy += weight * left_out * energy * r * r;
                tail.virial -= weight * slope * r * r * r / 3.0;
            }
        }
        Some(tail)
    }
}

#[derive(Clone, Copy)]
pub struct VdwPairs {
    /// The two buffers, the start and the inverse width of the taper, and the number of classes.
    constants: Slot,
    /// One over the distance of the minimum, and the depth, for each pair of classes.
    pairs: Table,
    scales: Table,
}

impl VdwPairs {
    pub fn add(builder: &mut ForceBuilder, model: &AmoebaModel, term: &VanDerWaals, scales: Table) -> Self {
        term.tail(model).into_iter().for_each(|tail| builder.add_tail(tail));
        let row = |&[minimum, depth]: &[f64; 2]| if minimum > 0.0 { [1.0 / minimum, depth] } else { [1.0, 0.0] };
        let (rows, precision) = (Vec::from_iter(term.pairs.iter().map(row)), builder.precision());
        let constants = builder.registry.allot(&[&term.buffers[..], &term.taper(), &[term.classes as f64]].concat());
        Self { constants, pairs: builder.registry.constant(precision, &rows), scales }
    }

    /// Adds the force on the atom's site, and half of the energy and the virial. A row of `sites` has the vector from an
    /// atom to its site, and the site's class.
    pub fn accumulate(&self, kernel: &KernelBuilder, sites: Table) {
        let [delta, gamma, start, per_width, classes] = kernel.parameters(self.constants);
        let (own, other) = (kernel.own_row(sites), kernel.other_row(sites));
        let offset = kernel.offset(0) + (other.vector(0) - own.vector(0));
        let inverse = Value::of(1.0) / offset.squared().sqrt();
        let distance = offset.squared() * inverse;
        let [per_minimum, depth] = kernel.row(self.pairs, own.get(3).mul_add(classes, other.get(3))).first();
        let shape = buffered_14_7(distance * per_minimum, [delta, gamma]) * taper(distance, start, per_width);
        let depth = depth * kernel.row(self.scales, kernel.get(Input::Label)).get(VDW);
        kernel.add(ENERGY_SUM, depth * shape, Value::of(0.5));
        kernel.add_central(offset, depth * inverse * gradient(shape, &[distance])[0]);
    }
}
