//! The electrostatics of the pairs within the cutoff, as loops over pruned lists. The Coulomb constant is left out.

use super::poles::{PairEnd, field_of_dipole};
use super::radial::ORDERS;
use super::{Damping, MultipoleSetup, Poles, RadialFunctions, products};
use crate::codegen::gradient::gradient;
use crate::error::Result;
use crate::math::{Precision, Real, Vector};
use crate::particles::{
    DeviceSystem, EntryType, ForceContext, GhostAtoms, Input, KernelBuilder, Loop, Over, Slot, Table, TableRow, Target,
    TracedVector, VIRIAL_SUM, Value,
};

/// The entries of a row of scale factors: on the permanent energy, and on the direct, the polar and the mutual field.
pub const PERMANENT: usize = 0;
pub const DIRECT: usize = 1;
pub const POLAR: usize = 2;
pub const MUTUAL: usize = 3;

/// The pruned lists: the pairs within the cutoff, and the near pairs of the preconditioner.
pub const WITHIN_CUTOFF: usize = 0;
pub const NEAR: usize = 1;

/// The accumulators of [`RealSpace::forces`] that follow the force and the virial: the permanent energy and that of
/// polarization, and then the derivatives by the atom's dipole and quadrupole.
pub const ENERGY_SUM: usize = VIRIAL_SUM + 6;
pub(super) const BY_MULTIPOLE_SUM: usize = ENERGY_SUM + 2;
pub(super) const SUMS: usize = BY_MULTIPOLE_SUM + 9;

/// A row of the table of poles has a multipole in the laboratory frame, and then its atom's two damping parameters.
const POLES: usize = Poles::<f64>::PARTS + 2;

pub struct RealSpace {
    precision: Precision,
    has_permanent: bool,
    /// Whether there are induced dipoles that induce further ones.
    is_mutual: bool,
    /// The square of the cutoff of each pruned list.
    cutoffs: Slot,
    /// With an Ewald sum, the alpha of the permanent term and that of polarization.
    alphas: Option<[Slot; 2]>,
    damping: Box<dyn Damping>,
    scales: Table,
    /// A row for each atom and ghost.
    pub poles: Table,
}

/// A vector for the set d of induced dipoles, and one for the set p.
pub type BothSets = [TracedVector; 2];

/// The vectors of both sets that a `row` starts with.
pub fn both_sets(row: &TableRow) -> BothSets {
    [0, 3].map(|first| row.vector(first))
}

impl RealSpace {
    pub fn new(system: &mut DeviceSystem, ghosts: &mut GhostAtoms, setup: MultipoleSetup) -> Result<Self> {
        let MultipoleSetup { parameters, cutoff, damping, scales, .. } = setup;
        let (precision, polarization) = (system.layout.precision(), parameters.polarization);
        let near = polarization.as_ref().map_or(0.0, |given| given.near_cutoff.min(cutoff));
        // Equal alphas share a slot, so that the trace computes their radial functions once.
        let alphas = parameters.ewald.map(|ewald| {
            let first = system.registry.allot(&[ewald.permanent.alpha, ewald.polarization.alpha]);
            [first, first.plus(usize::from(ewald.permanent.alpha != ewald.polarization.alpha))]
        });
        let (has_permanent, is_mutual) = (parameters.has_permanent, polarization.is_some_and(|given| given.is_mutual));
        let cutoffs = system.registry.allot(&[cutoff * cutoff, near * near]);
        let poles = ghosts.table(system, EntryType::of(precision), POLES)?;
        Ok(Self { precision, has_permanent, is_mutual, cutoffs, alphas, damping, scales, poles })
    }

    /// Makes a loop over all neighbours fill the pruned lists.
    pub fn prune(&self, kernel: &KernelBuilder) {
        for list in [WITHIN_CUTOFF].into_iter().chain(self.is_mutual.then_some(NEAR)) {
            kernel.put(Target::Keep(list), kernel.offset(0).squared().less(kernel.parameter(self.cutoffs.plus(list))));
        }
    }

    /// The loops that sum the direct and the polar field of the multipoles, each plus the field of its set of `dipoles`.
    /// They cache B_1 and B_2 of each pair for [`Self::mutual_field`].
    pub(super) fn first_fields(&self, dipoles: Table) -> Vec<Loop> {
        let fields = self.over(WITHIN_CUTOFF, &|kernel| {
            let (r, radial) = (kernel.offset(0), self.radial(kernel, 1));
            let other = PairEnd::new(Poles::from_parts(kernel.other_row(self.poles).first()), r);
            let mut fields = [DIRECT, POLAR].map(|field| other.field_of_neighbor(&self.damped(kernel, &radial, field)));
            if self.is_mutual {
                let (mutual, dipoles) = (self.cache_mutual(kernel, &radial), both_sets(&kernel.other_row(dipoles)));
                fields = [0, 1].map(|set| fields[set] + field_of_dipole(dipoles[set], r, &mutual));
            }
            let parts = fields.iter().flat_map(|field| field.0);
            parts.enumerate().for_each(|(sum, part)| kernel.add(sum, part, Value::of(1.0)));
        });
        let unscreened = |kernel: &KernelBuilder| RadialFunctions::new(kernel.offset(0).squared(), None);
        let near = |kernel: &KernelBuilder| _ = self.cache_mutual(kernel, &unscreened(kernel));
        [fields].into_iter().chain(self.is_mutual.then(|| self.over(NEAR, &near))).collect()
    }

    /// The loop that sums the field of both sets of `dipoles` over a pruned `list`, unscreened for [`NEAR`].
    pub(super) fn mutual_field(&self, dipoles: Table, list: usize) -> Loop {
        self.over(list, &|kernel| {
            let (r, [b1, b2]) = (kernel.offset(0), [0, 1].map(|number| kernel.get(Input::Cached(number))));
            for (set, dipole) in both_sets(&kernel.other_row(dipoles)).into_iter().enumerate() {
                for axis in 0..3 {
                    kernel.add(3 * set + axis, r[axis], dipole.dot(r) * b2);
                    kernel.add(3 * set + axis, dipole[axis], -b1);
                }
            }
        })
    }

    /// The loop that sums the force on the atom at fixed multipoles, the derivatives by its multipole, and half of the
    /// energies and the virial.
    pub(super) fn forces(&self, dipoles: Option<Table>) -> Loop {
        self.over(WITHIN_CUTOFF, &|kernel| {
            let (r, zero, half) = (kernel.offset(0), Value::of(0.0), Value::of(0.5));
            let poles =
                [kernel.own_row(self.poles), kernel.other_row(self.poles)].map(|row| Poles::from_parts(row.first()));
            let ends @ [i, k] = poles.map(|poles| PairEnd::new(poles, r));
            let scaled =
                || self.radial(kernel, 0).corrected(0, [Value::of(1.0) - self.scale(kernel, PERMANENT); ORDERS]);
            let permanent = if self.has_permanent { i.energy(&k, &scaled()) } else { zero };
            let doubled = dipoles.map_or(zero, |dipoles| self.doubled_polarization(kernel, ends, dipoles));
            let slopes = gradient(doubled.mul_add(half, permanent), &[&r.0, &poles[0].parts()[1..]].concat());
            let force = Vector([0, 1, 2].map(|axis| slopes[axis]));
            kernel.add_force(force, Value::of(1.0));
            kernel.add_virial(r, force, -0.5);
            kernel.add(ENERGY_SUM, permanent, half);
            kernel.add(ENERGY_SUM + 1, doubled, Value::of(0.25));
            (BY_MULTIPOLE_SUM..).zip(&slopes[3..]).for_each(|(sum, &slope)| kernel.add(sum, slope, Value::of(1.0)));
        })
    }

    /// Twice the pair's part of the polarization energy -(mu_d.E_p + mu_p.E_d + mu_d.T mu_p - mu_d.mu_p / alpha) / 2.
    /// That form is stationary in the dipoles, so the forces need no derivatives of them.
    fn doubled_polarization(&self, kernel: &KernelBuilder, ends: [PairEnd<Value>; 2], dipoles: Table) -> Value {
        let ([i, k], r, radial) = (ends, kernel.offset(0), self.radial(kernel, 1));
        let [at_i, at_k] = [kernel.own_row(dipoles), kernel.other_row(dipoles)].map(|row| both_sets(&row));
        let in_field = |set: usize, field| {
            let damped = self.damped(kernel, &radial, field);
            k.energy_of_dipole(1.0, at_i[set], &damped) + i.energy_of_dipole(-1.0, at_k[set], &damped)
        };
        let [b1, b2, ..] = self.damped(kernel, &radial, MUTUAL);
        let along = products([0, 1].map(|set| (at_i[set].dot(r), at_k[1 - set].dot(r))));
        let mutual = products([(at_i[0].dot(at_k[1]) + at_i[1].dot(at_k[0]), b1), (-along, b2)]);
        let direct = in_field(0, POLAR) + in_field(1, DIRECT);
        if self.is_mutual { direct + mutual } else { direct }
    }

    fn over(&self, list: usize, body: &dyn Fn(&KernelBuilder)) -> Loop {
        Loop::in_precision(Over::Pruned(list), self.precision, body)
    }

    fn scale(&self, kernel: &KernelBuilder, entry: usize) -> Value {
        kernel.row(self.scales, kernel.get(Input::Label)).get(entry)
    }

    /// The pair's radial functions for the permanent `term` (0) or for polarization (1).
    fn radial(&self, kernel: &KernelBuilder, term: usize) -> RadialFunctions {
        RadialFunctions::new(kernel.offset(0).squared(), self.alphas.map(|alphas| kernel.parameter(alphas[term])))
    }

    /// B_1 to B_4 for the [`DIRECT`], [`POLAR`] or [`MUTUAL`] `field`.
    fn damped(&self, kernel: &KernelBuilder, radial: &RadialFunctions, field: usize) -> [Value; 4] {
        let atoms = [kernel.own_row(self.poles), kernel.other_row(self.poles)]
            .map(|row| [row.get(POLES - 2), row.get(POLES - 1)]);
        radial.corrected(1, self.damping.deficits(kernel, radial, atoms, self.scale(kernel, field)))
    }

    fn cache_mutual(&self, kernel: &KernelBuilder, radial: &RadialFunctions) -> [Value; 4] {
        let mutual = self.damped(kernel, radial, MUTUAL);
        (0..2).for_each(|number| kernel.put(Target::Cached(number), mutual[number]));
        mutual
    }
}
