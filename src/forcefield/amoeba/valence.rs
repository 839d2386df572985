//! The bonded terms and restraints, as energies. Each member of a term takes its own derivative, and the last counts the
//! energy and the virial.

use super::geometry::{Point, angle, atan2, dihedral, if_left_handed, length, twist, unit};
use super::surface::Patches;
use super::terms::Collector;
use super::{Index, Model, Stretch, Valence};
use crate::codegen::gradient::gradient;
use crate::math::{Real, Vector};
use crate::particles::Roll;
use crate::particles::frame::FRAME;
use crate::particles::interactions::{Account, Interactions, Part};
use crate::particles::pass::{Loop, Over};
use crate::particles::program::{Input, Program, Sketch, Value, choose};
use crate::particles::scene::Scene;
use crate::particles::shape::POSITION;

const RADIANS: f64 = std::f64::consts::PI / 180.0;

/// Of a term's members and constants.
type Energy<'a> = &'a dyn Fn(&Sketch, &[Point], &[Value]) -> Value;

/// x^2 (1 + c_0 x + c_1 x^2 + ...)
fn well(x: Value, series: &[Value]) -> Value {
    x * x
        * series
            .iter()
            .rev()
            .copied()
            .chain([Value::of(1.0)])
            .reduce(|sum, part| sum.mul_add(x, part))
            .expect("there is 1")
}

/// The cosine and the sine of each multiple of an angle.
fn multiples(turn @ [cos, sin]: [Value; 2]) -> impl Iterator<Item = [Value; 2]> {
    std::iter::successors(Some(turn), move |&[c, s]| Some([c.mul_add(cos, -(s * sin)), s.mul_add(cos, c * sin)]))
}

/// The sum of v_n (1 + cos(n phi - phase_n)), from the cosine and the sine of each phase.
fn fourier(turn: [Value; 2], sizes: &[Value], phases: &[Value]) -> Value {
    let parts = multiples(turn)
        .zip(phases.chunks(2))
        .map(|([cos, sin], phase)| cos.mul_add(phase[0], sin.mul_add(phase[1], Value::of(1.0))));
    parts.zip(sizes).fold(Value::of(0.0), |sum, (part, &size)| size.mul_add(part, sum))
}

fn turns(degrees: impl IntoIterator<Item = f64>) -> Vec<f64> {
    degrees.into_iter().flat_map(|phase| [phase.to_radians().cos(), phase.to_radians().sin()]).collect()
}

struct Builder<'a, 'b> {
    interactions: &'a mut Interactions<'b>,
    roll: &'a Roll,
}

impl Builder<'_, '_> {
    /// A family whose `terms` are their members and constants.
    fn add<const N: usize>(
        &mut self,
        (name, account): (&'static str, Account),
        terms: impl Iterator<Item = ([Index; N], Vec<f64>)>,
        energy: Energy,
    ) {
        let mut collector = Collector::new(self.roll, name, N);
        // A first member that only gives a sign may also be among the others.
        terms.for_each(|(atoms, constants)| {
            collector.add(&atoms[usize::from(atoms[1..].contains(&atoms[0]))..], &atoms, &constants)
        });
        self.trace(collector, (N, account), energy);
    }

    fn trace(&mut self, collector: Collector, (members, account): (usize, Account), energy: Energy) {
        let Some((family, table)) = collector.finish(self.interactions) else { return };
        let program = Program::record(|sketch| {
            let (kind, role, zero) = (sketch.get(Input::Label), sketch.get(Input::Role), Value::of(0.0));
            let (points, line) =
                (Vec::from_iter((0..members).map(|member| sketch.offset(member))), sketch.line(table, kind));
            let energy = energy(sketch, &points, &Vec::from_iter((0..table.width).map(|entry| line.get(entry))));
            let slopes = gradient(energy, &Vec::from_iter(points.iter().flat_map(|point| point.0)));
            let present = |value| Value::select(kind.less(zero), zero, value);
            let counted = |value| Value::select(role.less(Value::of(members as f64 - 1.5)), zero, present(value));
            let own = |axis: usize| present(choose(role, &Vec::from_iter(slopes[axis..].iter().copied().step_by(3))));
            sketch.add_force(Vector([0, 1, 2].map(own)), Value::of(-1.0));
            sketch.add_energy(account, counted(energy), 1.0);
            for (&point, slope) in points.iter().zip(slopes.as_chunks().0) {
                sketch.add_virial(point, Vector(slope.map(counted)), -1.0);
            }
        });
        self.interactions.loops.push((Part::Bonds, Loop { over: Over::Terms(family), program }));
    }

    fn stretches(&mut self, family: (&'static str, Account), terms: &[Stretch], series: [f64; 2]) {
        let series = self.interactions.registry.allot(&series);
        self.add(
            family,
            terms.iter().map(|term| (term.atoms, vec![term.stiffness, term.rest])),
            &|sketch, x, constants| {
                constants[0] * well(length(x[1] - x[0]) - constants[1], &sketch.parameters::<2>(series))
            },
        );
    }

    fn bends(&mut self, valence: &Valence) {
        let [series, out_of_plane] =
            [valence.angle_series, valence.out_of_plane_series].map(|series| self.interactions.registry.allot(&series));
        let constants = |term: &super::Bend| vec![term.stiffness * RADIANS * RADIANS, term.rest];
        let bend = |sketch: &Sketch, angle, constants: &[Value]| {
            constants[0] * well(angle - constants[1], &sketch.parameters::<4>(series))
        };

        let plain = valence.angles.iter().filter(|term| term.plane.is_none()).map(|term| (term.atoms, constants(term)));
        self.add(("angles", Account::Angles), plain, &|sketch, x, constants| {
            bend(sketch, angle(x[0], x[1], x[2]), constants)
        });

        let in_plane = valence
            .angles
            .iter()
            .filter_map(|term| Some(([term.atoms[0], term.atoms[1], term.atoms[2], term.plane?], constants(term))));
        self.add(("in-plane angles", Account::Angles), in_plane, &|sketch, x, constants| {
            let normal = unit((x[0] - x[3]).cross(x[2] - x[3]));
            bend(sketch, angle(x[0], x[1].plus(normal, normal.dot(x[3] - x[1])), x[2]), constants)
        });

        let coupled = valence.stretch_bends.iter().map(|term| {
            (term.atoms, [&term.couplings.map(|k| k * RADIANS)[..], &term.lengths, &[term.angle]].concat())
        });
        self.add(("stretch-bends", Account::StretchBends), coupled, &|_, x, constants| {
            let stretch = |end: usize| constants[end] * (length(x[2 * end] - x[1]) - constants[2 + end]);
            (stretch(0) + stretch(1)) * (angle(x[0], x[1], x[2]) - constants[4])
        });

        let puckers = valence.out_of_plane.iter().map(|term| (term.atoms, vec![term.stiffness * RADIANS * RADIANS]));
        self.add(("out-of-plane bends", Account::OutOfPlane), puckers, &|sketch, x, constants| {
            let corner = x[if valence.is_allinger { 0 } else { 1 }];
            let (normal, bond) = ((x[2] - corner).cross(x[3] - corner), x[0] - x[1]);
            constants[0]
                * well(atan2(normal.dot(bond).abs(), length(normal.cross(bond))), &sketch.parameters::<4>(out_of_plane))
        });
    }

    fn torsions(&mut self, valence: &Valence) {
        let plain = valence.torsions.iter().filter(|term| term.series.iter().any(|part| part[0] != 0.0));
        let plain = plain.map(|term| {
            (term.atoms, [&term.series.map(|part| part[0])[..], &turns(term.series.map(|part| part[1]))].concat())
        });
        self.add(("torsions", Account::Torsions), plain, &|_, x, constants| {
            fourier(dihedral(x), &constants[..6], &constants[6..])
        });

        let pi = valence.pi_torsions.iter().map(|term| (term.atoms, vec![2.0 * term.stiffness]));
        self.add(("pi-torsions", Account::PiTorsions), pi, &|_, x, constants| {
            let [_, sin] = twist([(x[0] - x[3]).cross(x[1] - x[3]), x[3] - x[2], (x[4] - x[2]).cross(x[5] - x[2])]);
            constants[0] * sin * sin
        });

        // The constants of both kinds are the phases, each rest value, and three couplings for each.
        let coupled = |x: &[Point], constants: &[Value], measures: &[Value]| {
            let (turn, (rests, couplings)) = (dihedral(x), constants[6..].split_at(measures.len()));
            let parts = measures.iter().zip(rests).zip(couplings.chunks(3));
            parts.fold(Value::of(0.0), |sum, ((&measure, &rest), sizes)| {
                (measure - rest).mul_add(fourier(turn, sizes, &constants[..6]), sum)
            })
        };
        let stretched = valence
            .stretch_torsions
            .iter()
            .map(|term| (term.atoms, [&turns(term.phases), &term.lengths[..], term.couplings.as_flattened()].concat()));
        self.add(("stretch-torsions", Account::StretchTorsions), stretched, &|_, x, constants| {
            coupled(x, constants, &[0, 1, 2].map(|bond| length(x[bond + 1] - x[bond])))
        });
        let bent = valence.angle_torsions.iter().map(|term| {
            (
                term.atoms,
                [
                    &turns(term.phases),
                    &term.angles[..],
                    term.couplings.map(|row| row.map(|v| v * RADIANS)).as_flattened(),
                ]
                .concat(),
            )
        });
        self.add(("angle-torsions", Account::AngleTorsions), bent, &|_, x, constants| {
            coupled(x, constants, &[0, 1].map(|first| angle(x[first], x[first + 1], x[first + 2])))
        });

        let patches = Patches::new(&mut self.interactions.registry, &valence.surfaces);
        let paired = valence.torsion_torsions.iter().map(|term| {
            let [a, b, c, d, e] = term.atoms;
            ([term.chiral.unwrap_or(c), a, b, c, d, e], patches.constants[term.surface].to_vec())
        });
        self.add(("torsion-torsions", Account::TorsionTorsions), paired, &|sketch, x, constants| {
            let sign = if_left_handed([0, 2, 4].map(|member| x[member] - x[3]), -1.0, 1.0);
            patches.energy(
                sketch,
                constants,
                [1, 2].map(|first| dihedral(&x[first..])).map(|[cos, sin]| sign * atan2(sin, cos)),
            )
        });
    }

    /// As in Tinker, the virial is that of a spring to a point that a strain would move too.
    fn restraints(&mut self, model: &Model) {
        let mut collector = Collector::new(self.roll, "restraints", 0);
        for own in &model.restraints {
            collector.add(
                &[own.atom],
                &[],
                &[&own.position[..], &own.axes.map(f64::from), &[own.stiffness, own.radius]].concat(),
            );
        }
        let Some((family, table)) = collector.finish(self.interactions) else { return };
        let program = Program::record(|sketch| {
            let (kind, zero) = (sketch.get(Input::Label), Value::of(0.0));
            let line = sketch.line(table, kind);
            let counted = |vector: Point| Vector([0, 1, 2].map(|axis| vector[axis] * line.get(3 + axis)));
            let away = counted(FRAME.shortest(sketch, counted(sketch.vector(POSITION) - line.vector(0))));
            let (stiffness, excess) =
                (Value::select(kind.less(zero), zero, line.get(6)), (length(away) - line.get(7)).larger(zero));
            let force = unit(away) * (Value::of(-2.0) * stiffness * excess);
            sketch.add_force(force, Value::of(1.0));
            sketch.add_virial(away, force, 1.0);
            sketch.add_energy(Account::Restraints, stiffness * excess * excess, 1.0);
        });
        self.interactions.loops.push((Part::Bonds, Loop { over: Over::Terms(family), program }));
    }
}

pub fn add(interactions: &mut Interactions, model: &Model, roll: &Roll) {
    let (mut builder, valence) = (Builder { interactions, roll }, &model.valence);
    builder.stretches(("bonds", Account::Bonds), &valence.bonds, valence.bond_series);
    builder.stretches(
        ("Urey-Bradley terms", Account::UreyBradleys),
        &valence.urey_bradleys,
        valence.urey_bradley_series,
    );
    builder.bends(valence);
    builder.torsions(valence);
    builder.restraints(model);
}
