//! AMOEBA's bonded terms, each as its energy, and the position restraints.

use super::surface::BicubicPatches;
use super::{AmoebaModel, AtomIndex, Bend, StretchBend, Valence, anchors};
use crate::codegen::gradient::with_slopes;
use crate::error::Result;
use crate::math::formula::Function;
use crate::math::{Real, Vector};
use crate::particles::BondedKind::{self, Angle, Bond, Dihedral, Improper};
use crate::particles::cell::CELL;
use crate::particles::layout::POSITION;
use crate::particles::{
    Category, EnergyTerm, ForceBuilder, ForceContext, ForceTerm, Input, Loop, Members, Over, TermCollector, TermFamily,
    TracedVector, Value, dihedral_of_bonds, handedness, length, multiples, unit,
};

/// One degree in radians.
const DEGREE: f64 = std::f64::consts::PI / 180.0;
const CHAIN: [usize; 4] = [0, 1, 2, 3];

pub struct ValenceTerm<'a>(pub &'a AmoebaModel);

impl ForceTerm for ValenceTerm<'_> {
    fn build(&self, builder: &mut ForceBuilder) -> Result<()> {
        let (model, valence) = (self.0, &self.0.valence);
        add_stretches(builder, valence);
        add_bends(builder, valence);
        add_torsions(builder, valence);
        add_torsion_torsions(builder, valence);
        add_restraints(builder, model);
        builder.anchors = builder.settings.monte_carlo.map(|_| anchors::add(builder, model));
        Ok(())
    }
}

fn energy_term(name: &'static str, kind: BondedKind) -> EnergyTerm {
    EnergyTerm { name, category: Category::Bonded(kind) }
}

/// Adds a family of `terms`, each given as its atoms and its coefficients. Messages call them by their `plural`.
fn add_family<const N: usize>(
    builder: &mut ForceBuilder,
    plural: &'static str,
    name: EnergyTerm,
    terms: impl Iterator<Item = ([AtomIndex; N], Vec<f64>)>,
    energy: &dyn Fn(&Members, &[Value]) -> Value,
) {
    let mut collector = TermCollector::new(plural, N);
    terms.for_each(|(atoms, coefficients)| collector.add(&atoms, &atoms, &coefficients));
    if let Some(family) = collector.finish(builder) {
        builder.add_bonded(name, family, energy);
    }
}

/// The anharmonic well x^2 (1 + c_0 x + c_1 x^2 + ...), with the c of the `series`.
fn anharmonic(x: Value, series: &[Value]) -> Value {
    let coefficients = series.iter().rev().copied().chain([Value::of(1.0)]);
    x * x * coefficients.reduce(|sum, part| sum.mul_add(x, part)).expect("there is 1")
}

/// The sum of v_n (1 + cos(n phi - phase_n)), where the `dihedral` phi and each of the `phases` are a cosine and a sine.
fn fourier(dihedral: [Value; 2], amplitudes: &[Value], phases: &[Value]) -> Value {
    let part = |[cos, sin]: [Value; 2], phase: &[Value]| cos.mul_add(phase[0], sin.mul_add(phase[1], Value::of(1.0)));
    let parts = multiples(dihedral).zip(phases.chunks(2)).map(|(multiple, phase)| part(multiple, phase));
    parts.zip(amplitudes).fold(Value::of(0.0), |sum, (part, &amplitude)| amplitude.mul_add(part, sum))
}

fn cosines_and_sines(degrees: impl IntoIterator<Item = f64>) -> Vec<f64> {
    degrees.into_iter().flat_map(|phase| [phase.to_radians().cos(), phase.to_radians().sin()]).collect()
}

/// The angle of the point (x, y) in degrees, with finite derivatives at the origin.
fn atan2(y: Value, x: Value) -> Value {
    let degrees = Value::of(1f64.to_degrees());
    let per_square = degrees / x.mul_add(x, y * y).larger(Value::of(1e-60));
    with_slopes(Function::Atan2.over([y, x, x]) * degrees, &[(y, x * per_square), (x, -y * per_square)])
}

/// The angle between two vectors in degrees. As in Tinker, its slope fades to 0 just short of a straight angle, where
/// the force has no direction.
fn angle(a: TracedVector, b: TracedVector) -> Value {
    const LEAST_AREA: f64 = 1e-4;
    let squared = a.cross(b).squared();
    let slope = Value::of(0.5) / squared.sqrt().larger(Value::of(LEAST_AREA));
    atan2(with_slopes(squared.sqrt(), &[(squared, slope)]), a.dot(b))
}

/// The angle of the three members from `first` on, in degrees.
fn angle_from(atoms: &Members, first: usize) -> Value {
    angle(atoms.between(first + 1, first), atoms.between(first + 1, first + 2))
}

fn add_stretches(builder: &mut ForceBuilder, valence: &Valence) {
    for (plural, name, terms, series) in [
        ("bonds", "bond", &valence.bonds, valence.bond_series),
        ("Urey-Bradley terms", "urey_bradley", &valence.urey_bradleys, valence.urey_bradley_series),
    ] {
        let series = builder.registry.allot(&series);
        let terms = terms.iter().map(|term| (term.atoms, vec![term.stiffness, term.rest]));
        add_family(builder, plural, energy_term(name, Bond), terms, &|atoms, k| {
            k[0] * anharmonic(atoms.distance(0, 1) - k[1], &atoms.kernel.parameters::<2>(series))
        });
    }
}

fn add_bends(builder: &mut ForceBuilder, valence: &Valence) {
    let [series, out_of_plane] =
        [valence.angle_series, valence.out_of_plane_series].map(|series| builder.registry.allot(&series));
    let row = |term: &Bend| vec![term.stiffness * DEGREE * DEGREE, term.rest];
    let bend =
        |atoms: &Members, angle, k: &[Value]| k[0] * anharmonic(angle - k[1], &atoms.kernel.parameters::<4>(series));

    let plain = valence.angles.iter().filter(|term| term.plane.is_none()).map(|term| (term.atoms, row(term)));
    add_family(builder, "angles", energy_term("angle", Angle), plain, &|atoms, k| bend(atoms, angle_from(atoms, 0), k));

    let in_plane = valence.angles.iter().filter_map(|term| {
        let [first, apex, last] = term.atoms;
        Some(([first, apex, last, term.plane?], row(term)))
    });
    // The apex is projected onto the plane of its three neighbours.
    add_family(builder, "in-plane angles", energy_term("angle", Angle), in_plane, &|atoms, k| {
        let [first, apex, last] = [0, 1, 2].map(|member| atoms.between(3, member));
        let normal = unit(first.cross(last));
        let projected = apex.plus(normal, -normal.dot(apex));
        bend(atoms, angle(first - projected, last - projected), k)
    });

    let row = |term: &StretchBend| [&term.couplings.map(|k| k * DEGREE)[..], &term.lengths, &[term.angle]].concat();
    let coupled = valence.stretch_bends.iter().map(|term| (term.atoms, row(term)));
    add_family(builder, "stretch-bends", energy_term("stretch_bend", Angle), coupled, &|atoms, k| {
        let stretch = |end: usize| k[end] * (atoms.distance(1, 2 * end) - k[2 + end]);
        (stretch(0) + stretch(1)) * (angle_from(atoms, 0) - k[4])
    });

    let terms = valence.out_of_plane.iter().map(|term| (term.atoms, vec![term.stiffness * DEGREE * DEGREE]));
    add_family(builder, "out-of-plane bends", energy_term("out_of_plane", Improper), terms, &|atoms, k| {
        let corner = if valence.is_allinger { 0 } else { 1 };
        let (normal, bond) = (atoms.between(corner, 2).cross(atoms.between(corner, 3)), atoms.between(1, 0));
        let angle = atan2(normal.dot(bond).abs(), length(normal.cross(bond)));
        k[0] * anharmonic(angle, &atoms.kernel.parameters::<4>(out_of_plane))
    });
}

fn add_torsions(builder: &mut ForceBuilder, valence: &Valence) {
    let plain = valence.torsions.iter().filter(|term| term.series.iter().any(|&[amplitude, _]| amplitude != 0.0));
    let plain = plain.map(|term| {
        let [amplitudes, phases] = [0, 1].map(|which| term.series.map(|part| part[which]));
        (term.atoms, [&amplitudes[..], &cosines_and_sines(phases)].concat())
    });
    let energy = |atoms: &Members, k: &[Value]| fourier(atoms.dihedral(CHAIN), &k[..6], &k[6..]);
    add_family(builder, "torsions", energy_term("torsion", Dihedral), plain, &energy);

    let pi = valence.pi_torsions.iter().map(|term| (term.atoms, vec![2.0 * term.stiffness]));
    add_family(builder, "pi-torsions", energy_term("pi_torsion", Dihedral), pi, &|atoms, k| {
        let normal = |from, first| atoms.between(from, first).cross(atoms.between(from, first + 1));
        let [_, sin] = dihedral_of_bonds(normal(3, 0), atoms.between(2, 3), normal(2, 4));
        k[0] * sin * sin
    });

    // The coefficients of both kinds are the phases, the rest value of each length or angle, and three couplings for each.
    let coupled = |atoms: &Members, k: &[Value], measures: &[Value]| {
        let (dihedral, (rests, couplings)) = (atoms.dihedral(CHAIN), k[6..].split_at(measures.len()));
        let parts = measures.iter().zip(rests).zip(couplings.chunks(3));
        parts.fold(Value::of(0.0), |sum, ((&measure, &rest), amplitudes)| {
            (measure - rest).mul_add(fourier(dihedral, amplitudes, &k[..6]), sum)
        })
    };
    let stretched = valence.stretch_torsions.iter().map(|term| {
        (term.atoms, [&cosines_and_sines(term.phases), &term.lengths[..], term.couplings.as_flattened()].concat())
    });
    let energy = |atoms: &Members, k: &[Value]| coupled(atoms, k, &[0, 1, 2].map(|n| atoms.distance(n, n + 1)));
    add_family(builder, "stretch-torsions", energy_term("stretch_torsion", Dihedral), stretched, &energy);
    let bent = valence.angle_torsions.iter().map(|term| {
        let couplings = term.couplings.map(|row| row.map(|v| v * DEGREE));
        (term.atoms, [&cosines_and_sines(term.phases), &term.angles[..], couplings.as_flattened()].concat())
    });
    let energy = |atoms: &Members, k: &[Value]| coupled(atoms, k, &[0, 1].map(|first| angle_from(atoms, first)));
    add_family(builder, "angle-torsions", energy_term("angle_torsion", Dihedral), bent, &energy);
}

/// Member 0 only gives the sign of both dihedrals, so it feels no force and does not compute the term.
fn add_torsion_torsions(builder: &mut ForceBuilder, valence: &Valence) {
    let patches = BicubicPatches::new(&mut builder.registry, &valence.surfaces);
    let mut collector = TermCollector::new("torsion-torsions", 6);
    for term in &valence.torsion_torsions {
        let [a, b, c, d, e] = term.atoms;
        collector.add(&term.atoms, &[term.chiral.unwrap_or(c), a, b, c, d, e], &patches.constants[term.surface]);
    }
    let Some(family) = collector.finish(builder) else { return };
    builder.add_bonded(energy_term("torsion_torsion", Dihedral), TermFamily { holders: 5, ..family }, &|atoms, k| {
        let sign = handedness(atoms.between(3, 0), -atoms.between(2, 3), atoms.between(3, 4));
        let dihedrals = [1, 2].map(|first| atoms.dihedral(CHAIN.map(|member| first + member)));
        patches.energy(atoms.kernel, k, dihedrals.map(|[cos, sin]| sign * atan2(sin, cos)))
    });
}

/// As in Tinker, the virial is that of a spring to a point that a strain would move too.
fn add_restraints(builder: &mut ForceBuilder, model: &AmoebaModel) {
    let mut collector = TermCollector::new("restraints", 0);
    for term in model.restraints.iter().filter(|term| model.share.place(term.atom).is_some()) {
        let row = [&term.position[..], &term.axes.map(f64::from), &[term.stiffness, term.radius]].concat();
        collector.add(&[term.atom], &[], &row);
    }
    let Some(family) = collector.finish(builder) else { return };
    let name = energy_term("restraint", Bond);
    let energy = builder.energy(name);
    let springs = Loop::new(Over::Terms(family.number), &|kernel| {
        let (term_type, zero) = (kernel.get(Input::Label), Value::of(0.0));
        let row = kernel.row(family.coefficients, term_type);
        let counted = |vector: TracedVector| Vector([0, 1, 2].map(|axis| vector[axis] * row.get(3 + axis)));
        let away = counted(CELL.shortest(kernel, counted(kernel.vector(POSITION) - row.vector(0))));
        let stiffness = Value::select(term_type.less(zero), zero, row.get(6));
        let excess = (length(away) - row.get(7)).larger(zero);
        let force = unit(away) * (Value::of(-2.0) * stiffness * excess);
        kernel.add_force(force, Value::of(1.0));
        kernel.add_virial(away, force, 1.0);
        kernel.add_energy(energy, stiffness * excess * excess, 1.0);
    });
    builder.add_loop(name.category, springs);
}
