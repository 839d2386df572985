//! The electrostatics of pairs within the cutoff, as loops over the kept lists. The Coulomb constant is left out.

use super::Electrostatics;
use super::poles::{End, Poles, field_of_dipole, products};
use super::radial::Radial;
use super::scaling::{DIRECT, MULTIPOLE, MUTUAL, POLAR};
use super::sites::UNDAMPED;
use crate::codegen::gradient::gradient;
use crate::codegen::trace::Trace;
use crate::math::{Precision, Real, Vector};
use crate::particles::interactions::{Account, GATHERED_ENERGY};
use crate::particles::pass::{Loop, Over};
use crate::particles::program::{Input, Line, Program, Sketch, Target};
use crate::particles::registry::{Registry, Slot, Table};
use crate::particles::scene::Scene;

/// The kept lists: the pairs within the cutoff, and those of the preconditioner.
const WITHIN: usize = 0;
const NEAR: usize = 1;

/// A row of the table of poles has a multipole in the laboratory's frame, and then its atom's hardness and Thole class.
pub const POLES: usize = Poles::<f64>::PARTS + 2;

/// The derivatives by the atom's dipole and quadrupole are gathered in place of the energies of bonded terms.
pub const GATHERED_TURNING: usize = GATHERED_ENERGY + Account::Polarization as usize + 1;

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

fn add_fields(sketch: &Sketch, fields: [Vector<Trace>; 2]) {
    fields
        .iter()
        .flat_map(|field| field.0)
        .enumerate()
        .for_each(|(number, part)| sketch.add(number, part, Trace::of(1.0)));
}

/// The loop of a method over a kept list.
macro_rules! over {
    ($coupling:ident, $list:expr, $draw:ident($($argument:expr),*)) => {
        Loop {
            over: Over::Kept($list),
            program: Program::record_in($coupling.precision, |sketch| $coupling.$draw(sketch, $($argument),*)),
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
    pub fn keep(&self, sketch: &Sketch) {
        for list in [WITHIN].into_iter().chain((self.is_mutual == Some(true)).then_some(NEAR)) {
            sketch
                .put(Target::Keep(list), sketch.offset(0).squared().less(sketch.parameter(self.constants.plus(list))));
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

    fn scale(&self, sketch: &Sketch, which: usize) -> Trace {
        sketch.line(self.scales, sketch.get(Input::Label)).get(which)
    }

    /// For the permanent term (0) or for polarization (1).
    fn radial(&self, sketch: &Sketch, term: usize) -> Radial {
        Radial::new(sketch.offset(0).squared(), self.alphas.map(|alphas| sketch.parameter(alphas[term])))
    }

    fn damped(&self, sketch: &Sketch, radial: &Radial, which: usize) -> [Trace; 4] {
        let [[.., own_hardness, own_class], [.., hardness, class]] =
            [sketch.own(self.poles), sketch.other(self.poles)].map(|line| line.first::<POLES>());
        let thole = sketch.line(self.thole, own_class.mul_add(sketch.parameter(self.constants.plus(2)), class)).get(0);
        radial.damped(self.scale(sketch, which), thole * own_hardness * hardness)
    }

    fn note(&self, sketch: &Sketch, radial: &Radial) -> [Trace; 4] {
        let mutual = self.damped(sketch, radial, MUTUAL);
        (0..2).for_each(|number| sketch.put(Target::Note(number), mutual[number]));
        mutual
    }

    fn note_near(&self, sketch: &Sketch) {
        self.note(sketch, &Radial::new(sketch.offset(0).squared(), None));
    }

    fn draw_first_fields(&self, sketch: &Sketch, dipoles: Table) {
        let (r, radial) = (sketch.offset(0), self.radial(sketch, 1));
        let other = End::new(Poles::from_parts(sketch.other(self.poles).first()), r);
        let mut fields = [DIRECT, POLAR].map(|which| other.field_of_neighbor(&self.damped(sketch, &radial, which)));
        if self.is_mutual == Some(true) {
            let (mutual, dipoles) = (self.note(sketch, &radial), both(&sketch.other(dipoles)));
            fields = [0, 1].map(|set| fields[set] + field_of_dipole(dipoles[set], r, &mutual));
        }
        add_fields(sketch, fields);
    }

    fn draw_mutual_field(&self, sketch: &Sketch, dipoles: Table) {
        let (r, [b1, b2]) = (sketch.offset(0), [0, 1].map(|number| sketch.get(Input::Note(number))));
        for (set, dipole) in both(&sketch.other(dipoles)).into_iter().enumerate() {
            for axis in 0..3 {
                sketch.add(3 * set + axis, r[axis], dipole.dot(r) * b2);
                sketch.add(3 * set + axis, dipole[axis], -b1);
            }
        }
    }

    /// The energy of polarization is -(mu_d.E_p + mu_p.E_d + mu_d.T mu_p - mu_d.mu_p / alpha) / 2, which is stationary
    /// in the dipoles.
    fn draw_forces(&self, sketch: &Sketch, dipoles: Option<Table>) {
        let (r, zero, half) = (sketch.offset(0), Trace::of(0.0), Trace::of(0.5));
        let [own, other] =
            [sketch.own(self.poles), sketch.other(self.poles)].map(|line| Poles::from_parts(line.first()));
        let [i, k] = [own, other].map(|poles| End::new(poles, r));
        let permanent = if self.has_permanent {
            i.energy(&k, &self.radial(sketch, 0).weighted(self.scale(sketch, MULTIPOLE)))
        } else {
            zero
        };
        let doubled = dipoles.map_or(zero, |dipoles| {
            let (radial, [at_i, at_k]) =
                (self.radial(sketch, 1), [sketch.own(dipoles), sketch.other(dipoles)].map(|line| both(&line)));
            let in_fields = |set: usize, which| {
                let damped = self.damped(sketch, &radial, which);
                k.energy_of_dipole(1.0, at_i[set], &damped) + i.energy_of_dipole(-1.0, at_k[set], &damped)
            };
            let [b1, b2, ..] = self.damped(sketch, &radial, MUTUAL);
            let along = products([0, 1].map(|set| (at_i[set].dot(r), at_k[1 - set].dot(r))));
            let mutual = products([(at_i[0].dot(at_k[1]) + at_i[1].dot(at_k[0]), b1), (-along, b2)]);
            let direct = in_fields(0, POLAR) + in_fields(1, DIRECT);
            if self.is_mutual == Some(true) { direct + mutual } else { direct }
        });
        let slopes = gradient(doubled.mul_add(half, permanent), &[&r.0, &own.parts()[1..]].concat());
        let force = Vector([0, 1, 2].map(|axis| slopes[axis]));
        sketch.add_force(force, Trace::of(1.0));
        sketch.add_virial(r, force, -0.5);
        sketch.add_energy(Account::Coulomb, permanent, 0.5);
        sketch.add_energy(Account::Polarization, doubled, 0.25);
        (GATHERED_TURNING..).zip(&slopes[3..]).for_each(|(number, &slope)| sketch.add(number, slope, Trace::of(1.0)));
    }
}
