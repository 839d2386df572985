//! Bonded terms. A style states only its energy, which is traced and differentiated to give the forces and the virial.
//!
//! Each member of a term computes all of it, and keeps its own force and an equal share of the energy and the virial. No
//! force is therefore sent to another atom.

use super::context::ForceContext;
use super::{Category, EnergyTerm, ForceBuilder, ForceTerm};
use crate::codegen::gradient::{gradient, with_slopes};
use crate::comm::{Numbering, ReduceOperation};
use crate::error::Result;
use crate::math::formula::Function;
use crate::math::{Precision, Real, Vector};
use crate::particles::bonded_columns::TermRecords;
use crate::particles::host_atoms::over_ranks;
use crate::particles::{BondedKind, CELL, Input, KernelBuilder, Loop, Over, Table, Value, choose};
use std::cell::RefCell;
use std::ops::Range;

/// The energy of one term, from the geometry of its members and the coefficients of its type.
pub type BondedEnergy = fn(members: &Members, coefficients: &[Value]) -> Value;

/// A force term over the bonds, angles, dihedrals or impropers of the topology.
#[derive(Clone)]
pub struct BondedPotential {
    pub kind: BondedKind,
    pub coefficients: Vec<Vec<f64>>,
    pub energy: BondedEnergy,
}

impl ForceTerm for BondedPotential {
    fn build(&self, builder: &mut ForceBuilder) -> Result<()> {
        let Some(first) = self.coefficients.first() else { return Ok(()) };
        let terms = TermRecords::of_group(builder.comm, builder.host, self.kind)?;
        let family = builder.add_family(terms, first.len(), &self.coefficients.concat());
        let term = EnergyTerm { name: self.kind.name(), category: Category::Bonded(self.kind) };
        builder.add_bonded(term, TermFamily { takes_nearest_images: true, ..family }, &self.energy);
        Ok(())
    }
}

pub type TracedVector = Vector<Value>;

/// The length, but at least 1e-15, so that derivatives stay finite where the geometry degenerates.
pub fn length(vector: TracedVector) -> Value {
    vector.squared().larger(Value::of(1e-30)).sqrt()
}

pub fn unit(vector: TracedVector) -> TracedVector {
    vector * (Value::of(1.0) / length(vector))
}

/// The cosine and the sine of the dihedral angle of three bonds in a row. Trans is 180 degrees.
pub fn dihedral_of_bonds(first: TracedVector, middle: TracedVector, last: TracedVector) -> [Value; 2] {
    let (normal, next_normal) = (first.cross(middle), middle.cross(last));
    let scale = Value::of(1.0) / (length(normal) * length(next_normal));
    [normal.dot(next_normal) * scale, first.dot(next_normal) * length(middle) * scale]
}

/// The cosine and the sine of n times an angle, for n = 1, 2, ..., from those of the angle.
pub fn multiples(angle: [Value; 2]) -> impl Iterator<Item = [Value; 2]> {
    let [cos, sin] = angle;
    std::iter::successors(Some(angle), move |&[c, s]| Some([c.mul_add(cos, -(s * sin)), s.mul_add(cos, c * sin)]))
}

/// -1 where the triple product a . (b x c) is negative, and else 1.
pub fn handedness(a: TracedVector, b: TracedVector, c: TracedVector) -> Value {
    Value::select(a.dot(b.cross(c)).less(Value::of(0.0)), Value::of(-1.0), Value::of(1.0))
}

/// The atoms of one bonded term, numbered from 0. An energy must take all its geometry from these methods.
pub struct Members<'a> {
    pub kernel: &'a KernelBuilder,
    family: TermFamily,
    /// Whether some term of the family has the same atom twice, as a pi-torsion in a three-membered ring does.
    has_repeats: bool,
    /// The vectors between members that the energy has used. The forces come from its derivatives by these.
    vectors: RefCell<Vec<([usize; 2], TracedVector)>>,
}

impl Members<'_> {
    /// The vector from one member to another, in a term of more than two.
    pub fn between(&self, from: usize, to: usize) -> TracedVector {
        assert!(self.family.members > 2, "the energy of two atoms depends only on their distance");
        let mut vectors = self.vectors.borrow_mut();
        let known = vectors.iter().find(|(ends, _)| *ends == [from, to]).map(|&(_, vector)| vector);
        known.unwrap_or_else(|| {
            let vector = self.kernel.offset(to) - self.kernel.offset(from);
            let vector = if self.family.takes_nearest_images { CELL.shortest(self.kernel, vector) } else { vector };
            vectors.push(([from, to], vector));
            vector
        })
    }

    /// In a term of two members, the vector from the atom to the other one. The atom's own offset is 0.
    fn to_partner(&self) -> TracedVector {
        self.kernel.offset(0) + self.kernel.offset(1)
    }

    pub fn squared_distance(&self, from: usize, to: usize) -> Value {
        if self.family.members == 2 { self.to_partner() } else { self.between(from, to) }.squared()
    }

    /// The distance between two members. It gives no force if they coincide.
    pub fn distance(&self, from: usize, to: usize) -> Value {
        let (squared, zero) = (self.squared_distance(from, to), Value::of(0.0));
        let slope = Value::select(zero.less(squared), Value::of(0.5) / squared.sqrt(), zero);
        with_slopes(squared.sqrt(), &[(squared, slope)])
    }

    /// The angle at `apex` in radians. A straight angle has no plane to bend in, and gives no force.
    pub fn angle(&self, first: usize, apex: usize, last: usize) -> Value {
        let ([a, b], zero) = ([first, last].map(|end| self.between(apex, end)), Value::of(0.0));
        let (normal, along) = (a.cross(b), a.dot(b));
        let across = normal.squared().sqrt();
        let inverse = Value::select(zero.less(across), Value::of(1.0) / across, zero);
        let slopes = [a.cross(normal) * (inverse / a.squared()), normal.cross(b) * (inverse / b.squared())];
        let slopes = Vec::from_iter(a.0.into_iter().chain(b.0).zip(slopes.into_iter().flat_map(|slope| slope.0)));
        with_slopes(Function::Atan2.over([across, along, along]), &slopes)
    }

    /// The cosine and the sine of the dihedral angle of a `chain` of four members. Trans is 180 degrees.
    pub fn dihedral(&self, chain: [usize; 4]) -> [Value; 2] {
        let [first, middle, last] = [0, 1, 2].map(|bond| self.between(chain[bond], chain[bond + 1]));
        dihedral_of_bonds(first, middle, last)
    }

    /// Adds the force that `energy` gives the atom, and its `share` of the virial. `mask` zeroes a value for padding.
    fn add_derivatives(&self, energy: Value, share: f64, mask: &dyn Fn(Value) -> Value) {
        let kernel = self.kernel;
        if self.family.members == 2 {
            let by_squared = gradient(energy, &[self.squared_distance(0, 1)])[0];
            return kernel.add_central(self.to_partner(), mask(by_squared + by_squared));
        }
        let vectors = self.vectors.borrow();
        let slopes = gradient(energy, &Vec::from_iter(vectors.iter().flat_map(|(_, vector)| vector.0)));
        let mut by_member: Vec<Option<TracedVector>> = vec![None; self.family.members];
        for (&([from, to], vector), &slope) in vectors.iter().zip(slopes.as_chunks().0) {
            kernel.add_virial(vector, Vector(slope.map(mask)), -share);
            by_member[to] = Some(by_member[to].map_or(Vector(slope), |sum| sum + Vector(slope)));
            by_member[from] = Some(by_member[from].map_or(-Vector(slope), |sum| sum - Vector(slope)));
        }
        let along = |axis: usize| by_member.iter().map(move |sum| sum.map_or(Value::of(0.0), |sum| sum[axis]));
        let slope = [0, 1, 2].map(|axis| mask(self.of_this_atom(&Vec::from_iter(along(axis)))));
        kernel.add_force(Vector(slope), Value::of(-1.0));
    }

    /// Picks the computing atom's element of `values`, which has one for each member. An atom that a term names several
    /// times computes the term as often, and so takes the mean over the holders that lie at its own position.
    fn of_this_atom(&self, values: &[Value]) -> Value {
        if !self.has_repeats {
            return choose(self.kernel.get(Input::Role), values);
        }
        let zero = Value::of(0.0);
        let sum = |value: &dyn Fn(usize) -> Value| {
            let is_other = |member| zero.less(self.kernel.offset(member).squared());
            self.family.holding_members().fold(zero, |sum, n| Value::select(is_other(n), sum, sum + value(n)))
        };
        sum(&|member| values[member]) / sum(&|_| Value::of(1.0))
    }
}

/// Bonded terms of one functional form, such as all harmonic angles. A loop goes over one family.
#[derive(Clone, Copy)]
pub struct TermFamily {
    /// The family's index in [`Over::Terms`].
    pub number: usize,
    pub coefficients: Table,
    pub members: usize,
    /// How many members, counted from the last, compute each term. The others must feel no force from it.
    pub holders: usize,
    /// Whether a vector between two members is taken to its nearest image. In a small cell, the image of a member that is
    /// nearest to the computing atom need not be the bonded one.
    pub takes_nearest_images: bool,
}

impl TermFamily {
    fn holding_members(&self) -> Range<usize> {
        self.members - self.holders..self.members
    }
}

impl ForceBuilder<'_> {
    /// Gives the atoms a family of `terms`, whose types have rows of `width` `coefficients`.
    fn add_family(&mut self, terms: TermRecords, width: usize, coefficients: &[f64]) -> TermFamily {
        let (number, members) = (self.bonding.families.len(), terms.members);
        self.bonding.families.push(terms);
        let coefficients = self.registry.constant_of_width(Precision::F64, width, coefficients);
        TermFamily { number, coefficients, members, holders: members, takes_nearest_images: false }
    }

    /// Adds the loop that gives the terms of a `family` this `energy`, reported as `term`. Every rank calls this.
    pub fn add_bonded(&mut self, term: EnergyTerm, family: TermFamily, energy: &dyn Fn(&Members, &[Value]) -> Value) {
        let (sum, share) = (self.energy(term), 1.0 / family.holders as f64);
        let mut records = self.bonding.families[family.number].records.iter();
        let repeats_here = records.any(|[holder, _, members @ ..]| {
            members[family.holding_members()].iter().filter(|&member| member == holder).count() > 1
        });
        let has_repeats = over_ranks(self.comm, ReduceOperation::Max, repeats_here.into()) > 0;
        let force_loop = Loop::new(Over::Terms(family.number), &|kernel| {
            let (term_type, zero) = (kernel.get(Input::Label), Value::of(0.0));
            let row = kernel.row(family.coefficients, term_type);
            let members = Members { kernel, family, has_repeats, vectors: RefCell::default() };
            let energy = energy(&members, &Vec::from_iter((0..family.coefficients.width).map(|entry| row.get(entry))));
            let mask = |value| Value::select(term_type.less(zero), zero, value);
            kernel.add_energy(sum, mask(energy), share);
            members.add_derivatives(energy, share, &mask);
        });
        self.add_loop(term.category, force_loop);
    }
}

/// Collects a family from terms that each have their own coefficients. Each term is added on any one rank.
///
/// Atoms are numbered from 0, as their id less 1. Terms with equal coefficients get one type, the same on all ranks.
pub struct TermCollector {
    terms: TermRecords,
    /// The types of this rank's terms, by the bits of their coefficients.
    types: Numbering<Vec<u64>>,
}

impl TermCollector {
    /// `name` is the plural by which messages call the terms.
    pub fn new(name: &'static str, members: usize) -> Self {
        Self { terms: TermRecords { members, name, records: Vec::new() }, types: Numbering::default() }
    }

    /// Adds a term with these `members`, which its `holders` compute.
    pub fn add(&mut self, holders: &[u32], members: &[u32], coefficients: &[f64]) {
        let term_type = self.types.number::<[u64]>(bytemuck::cast_slice(coefficients));
        for holder in holders {
            let mut parts = [holder + 1, term_type].into_iter().chain(members.iter().map(|member| member + 1));
            self.terms.records.push(std::array::from_fn(|_| parts.next().unwrap_or(0)));
        }
    }

    /// Gives the atoms the family, unless no rank has a term. Every rank calls this.
    pub fn finish(self, builder: &mut ForceBuilder) -> Option<TermFamily> {
        let (mut terms, (rows, agreed_types)) = (self.terms, self.types.agreed(builder.comm));
        let width = rows.first()?.len();
        terms.records.iter_mut().for_each(|[_, term_type, ..]| *term_type = agreed_types[*term_type as usize]);
        terms.records = builder.comm.deliver(terms.records, |record| builder.host.home_rank(record[0].into()));
        Some(builder.add_family(terms, width, bytemuck::cast_slice(&rows.concat())))
    }
}
