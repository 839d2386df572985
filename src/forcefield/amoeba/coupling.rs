//! The electrostatics of pairs within the cutoff, as loops over the kept lists. The Coulomb constant is left out.

use super::Electrostatics;
use super::poles::{End, Poles, field_of_dipole, products};
use super::radial::Radial;
use super::scaling::{DIRECT, MULTIPOLE, MUTUAL, POLAR};
use super::sites::UNDAMPED;
use crate::codegen::gradient::gradient;
use crate::codegen::trace::Trace;
use crate::math::{Precision, Real, Vector};
use crate::particles::forces::context::{ForceContext, VIRIAL_SUM};
use crate::particles::pass::{Loop, Over};
use crate::particles::program::{Input, Line, Program, Sketch, Target};
use crate::particles::registry::{Registry, Slot, Table};

/// The kept lists: the pairs within the cutoff, and those of the preconditioner.
const WITHIN: usize = 0;
const NEAR: usize = 1;

/// A row of the table of poles has a multipole in the laboratory's frame, and then its atom's hardness and Thole class.
pub const POLES: usize = Poles::<f64>::PARTS + 2;

/// The accumulators of the loop of forces, after the force and the virial: the permanent energy and that of
/// polarization, and then the derivatives by the atom's dipole and quadrupole.
pub const ENERGY_SUM: usize = VIRIAL_SUM + 6;
pub const TORQUE_SUM: usize = ENERGY_SUM + 2;

#[derive(Clone, Copy)]
pub struct Coupling {
    precision: Precision,
    has_permanent: bool,
    /// With polarization, whether it is mutual.
    is_mutual: Option<bool>,
    /// The square of the cutoff of each kept list, and the number of Thole classes.
    constants: Slot,
    /// With an Ewald sum, the splitting of the permanent term and that of polarization.
    alphas: Option<[Slot; 2]>,
    thole: Table,
    scales: Table,
    pub poles: Table,
}

/// Both sets of dipoles in a row.
pub fn both(line: &Line) -> [Vector<Trace>; 2] {
    [0, 3].map(|first| line.vector(first))
}

fn add_fields(kernel: &Sketch, fields: [Vector<Trace>; 2]) {
    fields
        .iter()
        .flat_map(|field| field.0)
        .enumerate()
        .for_each(|(number, part)| kernel.add(number, part, Trace::of(1.0)));
}

/// The loop of a method over a kept list.
macro_rules! over {
    ($coupling:ident, $list:expr, $draw:ident($($argument:expr),*)) => {
        Loop {
            over: Over::Kept($list),
            program: Program::record_in($coupling.precision, |kernel| $coupling.$draw(kernel, $($argument),*)),
        }
    };
}

impl Coupling {
    /// No pair is further apart than the `farthest`.
    pub fn new(
        registry: &mut Registry,
        own: &Electrostatics,
        (precision, farthest): (Precision, f64),
        [scales, poles]: [Table; 2],
    ) -> Self {
        let (cutoff, polarization) = (own.cutoff.unwrap_or(farthest), own.polarization.as_ref());
        let (near, classes) = polarization.map_or((0.0, 0), |own| (own.near_cutoff.min(cutoff), own.classes));
        let thole: Vec<_> =
            polarization.iter().flat_map(|own| &own.thole).map(|&a| [if a > 0.0 { a } else { UNDAMPED }]).collect();
        let alphas = own.ewald.map(|ewald| {
            let first = registry.allot(&[ewald.permanent.alpha, ewald.polarization.alpha]);
            [first, first.plus(usize::from(ewald.permanent.alpha != ewald.polarization.alpha))]
        });
        Self {
            precision,
            has_permanent: own.has_permanent,
            is_mutual: polarization.map(|own| own.is_mutual),
            constants: registry.allot(&[cutoff * cutoff, near * near, classes as f64]),
            alphas,
            thole: registry.constant(precision, &thole),
            scales,
            poles,
        }
    }

    /// Makes a loop over neighbours keep the lists.
    pub fn keep(&self, kernel: &Sketch) {
        for list in [WITHIN].into_iter().chain((self.is_mutual == Some(true)).then_some(NEAR)) {
            kernel
                .put(Target::Keep(list), kernel.offset(0).squared().less(kernel.parameter(self.constants.plus(list))));
        }
    }

    /// They gather the direct and the polar field of the multipoles, each with that of its set of `dipoles`, and note
    /// B_1 and B_2 of each pair for [`Self::mutual_field`].
    pub fn first_fields(&self, dipoles: Table) -> Vec<Loop> {
        let near = (self.is_mutual == Some(true)).then(|| over!(self, NEAR, note_near()));
        [over!(self, WITHIN, draw_first_fields(dipoles))].into_iter().chain(near).collect()
    }

    /// It gathers the field of both sets of `dipoles`: that of the Ewald sum's pairs, or the whole of the `near` ones.
    pub fn mutual_field(&self, dipoles: Table, near: bool) -> Loop {
        over!(self, if near { NEAR } else { WITHIN }, draw_mutual_field(dipoles))
    }

    /// It gathers the force on the atom at fixed multipoles, the derivatives by its multipole, and half of the energies
    /// and the virial.
    pub fn forces(&self, dipoles: Option<Table>) -> Loop {
        over!(self, WITHIN, draw_forces(dipoles))
    }

    fn scale(&self, kernel: &Sketch, which: usize) -> Trace {
        kernel.line(self.scales, kernel.get(Input::Label)).get(which)
    }

    /// For the permanent term (0) or for polarization (1).
    fn radial(&self, kernel: &Sketch, term: usize) -> Radial {
        Radial::new(kernel.offset(0).squared(), self.alphas.map(|alphas| kernel.parameter(alphas[term])))
    }

    fn damped(&self, kernel: &Sketch, radial: &Radial, which: usize) -> [Trace; 4] {
        let [[.., own_hardness, own_class], [.., hardness, class]] =
            [kernel.own(self.poles), kernel.other(self.poles)].map(|line| line.first::<POLES>());
        let thole = kernel.line(self.thole, own_class.mul_add(kernel.parameter(self.constants.plus(2)), class)).get(0);
        radial.damped(self.scale(kernel, which), thole * own_hardness * hardness)
    }

    fn note(&self, kernel: &Sketch, radial: &Radial) -> [Trace; 4] {
        let mutual = self.damped(kernel, radial, MUTUAL);
        (0..2).for_each(|number| kernel.put(Target::Note(number), mutual[number]));
        mutual
    }

    fn note_near(&self, kernel: &Sketch) {
        self.note(kernel, &Radial::new(kernel.offset(0).squared(), None));
    }

    fn draw_first_fields(&self, kernel: &Sketch, dipoles: Table) {
        let (r, radial) = (kernel.offset(0), self.radial(kernel, 1));
        let other = End::new(Poles::from_parts(kernel.other(self.poles).first()), r);
        let mut fields = [DIRECT, POLAR].map(|which| other.field_of_neighbor(&self.damped(kernel, &radial, which)));
        if self.is_mutual == Some(true) {
            let (mutual, dipoles) = (self.note(kernel, &radial), both(&kernel.other(dipoles)));
            fields = [0, 1].map(|set| fields[set] + field_of_dipole(dipoles[set], r, &mutual));
        }
        add_fields(kernel, fields);
    }

    fn draw_mutual_field(&self, kernel: &Sketch, dipoles: Table) {
        let (r, [b1, b2]) = (kernel.offset(0), [0, 1].map(|number| kernel.get(Input::Note(number))));
        for (set, dipole) in both(&kernel.other(dipoles)).into_iter().enumerate() {
            for axis in 0..3 {
                kernel.add(3 * set + axis, r[axis], dipole.dot(r) * b2);
                kernel.add(3 * set + axis, dipole[axis], -b1);
            }
        }
    }

    /// The energy of polarization is -(mu_d.E_p + mu_p.E_d + mu_d.T mu_p - mu_d.mu_p / alpha) / 2, which is stationary
    /// in the dipoles.
    fn draw_forces(&self, kernel: &Sketch, dipoles: Option<Table>) {
        let (r, zero, half) = (kernel.offset(0), Trace::of(0.0), Trace::of(0.5));
        let [own, other] =
            [kernel.own(self.poles), kernel.other(self.poles)].map(|line| Poles::from_parts(line.first()));
        let [i, k] = [own, other].map(|poles| End::new(poles, r));
        let permanent = if self.has_permanent {
            i.energy(&k, &self.radial(kernel, 0).weighted(self.scale(kernel, MULTIPOLE)))
        } else {
            zero
        };
        let doubled = dipoles.map_or(zero, |dipoles| {
            let (radial, [at_i, at_k]) =
                (self.radial(kernel, 1), [kernel.own(dipoles), kernel.other(dipoles)].map(|line| both(&line)));
            let in_fields = |set: usize, which| {
                let damped = self.damped(kernel, &radial, which);
                k.energy_of_dipole(1.0, at_i[set], &damped) + i.energy_of_dipole(-1.0, at_k[set], &damped)
            };
            let [b1, b2, ..] = self.damped(kernel, &radial, MUTUAL);
            let along = products([0, 1].map(|set| (at_i[set].dot(r), at_k[1 - set].dot(r))));
            let mutual = products([(at_i[0].dot(at_k[1]) + at_i[1].dot(at_k[0]), b1), (-along, b2)]);
            let direct = in_fields(0, POLAR) + in_fields(1, DIRECT);
            if self.is_mutual == Some(true) { direct + mutual } else { direct }
        });
        let slopes = gradient(doubled.mul_add(half, permanent), &[&r.0, &own.parts()[1..]].concat());
        let force = Vector([0, 1, 2].map(|axis| slopes[axis]));
        kernel.add_force(force, Trace::of(1.0));
        kernel.add_virial(r, force, -0.5);
        kernel.add(ENERGY_SUM, permanent, half);
        kernel.add(ENERGY_SUM + 1, doubled, Trace::of(0.25));
        (TORQUE_SUM..).zip(&slopes[3..]).for_each(|(number, &slope)| kernel.add(number, slope, Trace::of(1.0)));
    }
}
