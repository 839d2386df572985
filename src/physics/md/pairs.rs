//! Lennard-Jones and Coulomb terms within cutoffs.

use super::screening::{self, LARGEST_SQUARE, polynomial};
use super::{Coefficients, Cut, Special};
use crate::comm::{Communicator, Operation};
use crate::math::real::with_float;
use crate::math::trace::Trace;
use crate::math::{Float, Precision, Real};
use crate::particles::interactions::{Account, Interactions, Part, Treatment};
use crate::particles::pass::{Loop, Over};
use crate::particles::program::{Input, Program, Sketch, choose};
use crate::particles::registry::{Registry, Slot, Table};
use crate::particles::{Central, Direct, Roll};
use std::f64::consts::PI;

pub struct Setting {
    pub precision: Precision,
    pub types: usize,
    pub special: Special,
    /// The energy of two unit charges a unit apart.
    pub coulomb: f64,
}

/// Of a pair of types: 48 eps sigma^12, 24 eps sigma^6, the squares of both cutoffs, and the energy's shift.
type Row = [f64; 8];

fn row(cut: &Cut, given: Coefficients) -> Row {
    let [lj_cutoff, coulomb_cutoff] = [given.lj_cutoff, given.coulomb_cutoff].map(Option::unwrap_or_default);
    let ratio = (given.sigma / lj_cutoff).powi(6);
    let shift = if cut.shift && lj_cutoff > 0.0 { 4.0 * given.epsilon * ratio * (ratio - 1.0) } else { 0.0 };
    let (repulsion, attraction) =
        (48.0 * given.epsilon * given.sigma.powi(12), 24.0 * given.epsilon * given.sigma.powi(6));
    [repulsion, attraction, lj_cutoff.powi(2), coulomb_cutoff.powi(2), shift, 0.0, 0.0, 0.0]
}

enum Rows {
    One(Slot),
    Many { table: Table, types: Slot },
}

/// The polynomials of an Ewald sum, with their numbers of terms.
struct Screening {
    /// The factor from the squared distance to their variable.
    scale: Slot,
    fits: [(Slot, usize); 2],
    /// Whether the cutoff lies beyond their range.
    ends: bool,
}

impl Screening {
    fn new(registry: &mut Registry, splitting: f64, cutoff: f64, precision: Precision) -> Self {
        let square = (splitting * cutoff).powi(2);
        let [energy, slope] =
            screening::fit(square.min(LARGEST_SQUARE), if precision == Precision::F64 { 1e-15 } else { 2e-8 });
        let fits = [(energy, splitting), (slope, splitting.powi(3))]
            .map(|(fit, unit)| (registry.allot(&fit.iter().map(|part| part * unit).collect::<Vec<_>>()), fit.len()));
        Self {
            scale: registry.allot(&[2.0 * splitting * splitting / square.min(LARGEST_SQUARE)]),
            fits,
            ends: square > LARGEST_SQUARE,
        }
    }

    /// erf(g r) / r and its derivative over r, given the same of 1 / r.
    fn at<F: Float>(&self, sketch: &Sketch<F>, squared: Trace<F>, bare: [Trace<F>; 2]) -> [Trace<F>; 2] {
        let x = squared.mul_add(sketch.parameter(self.scale), Real::of(-1.0));
        [0, 1].map(|which| {
            let (first, terms) = self.fits[which];
            let value = polynomial((0..terms).map(|power| sketch.parameter(first.plus(power))), x);
            if self.ends { Real::select(x.less(Real::of(1.0)), value, bare[which]) } else { value }
        })
    }
}

#[inline(always)]
fn lennard_jones_pull<R: Real>(inverse_squared: R, repulsion: R, attraction: R) -> R {
    let sixth = inverse_squared * inverse_squared * inverse_squared;
    (-repulsion).mul_add(sixth, attraction) * sixth * inverse_squared
}

/// Of one type, with no charges and no weights.
struct LennardJones;

impl Central for LennardJones {
    #[inline(always)]
    fn pull<R: Real>(squared: R, [repulsion, attraction, limit]: [R; 3]) -> R {
        R::select(squared.less(limit), lennard_jones_pull(R::of(1.0) / squared, repulsion, attraction), R::of(0.0))
    }
}

struct Law<'a> {
    cut: &'a Cut,
    rows: Rows,
    /// For Lennard-Jones and for Coulomb, by how many bonds apart a pair is, if any is weighted.
    weights: Option<Slot>,
    coulomb: Slot,
    screening: Option<Screening>,
}

impl Law<'_> {
    fn draw<F: Float>(&self, sketch: &Sketch<F>) {
        let (offset, zero, one) = (sketch.offset(0), Trace::<F>::of(0.0), Trace::<F>::of(1.0));
        let squared = offset.squared();
        let [repulsion, attraction, lj_squared, coulomb_squared, shift] = match self.rows {
            Rows::One(first) => sketch.parameters(first),
            Rows::Many { table, types } => sketch
                .line(table, sketch.get(Input::OwnType).mul_add(sketch.parameter(types), sketch.get(Input::OtherType)))
                .first(),
        };
        let weighted = |term: usize, value: Trace<F>| {
            self.weights.map_or(value, |first| {
                value * choose(sketch.get(Input::Label), &sketch.parameters::<4>(first.plus(4 * term)))
            })
        };
        let inverse = one / squared.sqrt();
        let inverse_squared = if self.cut.coulomb.is_some() { inverse * inverse } else { one / squared };

        let lennard_jones = self.cut.lj_cutoff.map(|_| {
            let (sixth, is_near) = (inverse_squared * inverse_squared * inverse_squared, squared.less(lj_squared));
            let energy = sixth
                .mul_add((repulsion * Real::of(1.0 / 12.0)).mul_add(sixth, attraction * Real::of(-1.0 / 6.0)), -shift);
            sketch.add_energy(Account::VanDerWaals, Real::select(is_near, weighted(0, energy), zero), 0.5);
            Trace::select(is_near, weighted(0, lennard_jones_pull(inverse_squared, repulsion, attraction)), zero)
        });
        let coulomb = self.cut.coulomb.map(|_| {
            let strength =
                sketch.parameter(self.coulomb) * sketch.get(Input::OwnScalar) * sketch.get(Input::OtherScalar);
            let bare = [inverse, -inverse * inverse_squared];
            let screened = self.screening.as_ref().map(|screening| screening.at(sketch, squared, bare));
            let [energy, pull] = [0, 1].map(|which| {
                let value =
                    screened.map_or(weighted(1, bare[which]), |screened| weighted(1, bare[which]) - screened[which]);
                Trace::select(squared.less(coulomb_squared), strength * value, zero)
            });
            sketch.add_energy(Account::Coulomb, energy, 0.5);
            pull
        });
        sketch.add_central(offset, lennard_jones.into_iter().chain(coulomb).reduce(|a, b| a + b).unwrap_or(zero));
    }
}

pub fn add(interactions: &mut Interactions, cut: &Cut, &Setting { precision, types, special, coulomb }: &Setting) {
    let rows: Vec<_> =
        (0..types * types).map(|pair| row(cut, cut.between(pair / types, pair % types).unwrap_or_default())).collect();
    let (splitting, registry) = (interactions.long_range.map(|sum| sum.splitting), &mut interactions.registry);
    interactions.cutoffs = rows.iter().map(|row| row[2].max(row[3]).sqrt()).collect();
    interactions.charged = cut.coulomb.is_some();
    interactions.special = [0, 1, 2].map(|rank| {
        let weights = [cut.lj_cutoff.map(|_| special.lj[rank]), cut.coulomb.map(|_| special.coulomb[rank])];
        let all_are = |value: f64| weights.into_iter().flatten().all(|weight| weight == value);
        match () {
            () if all_are(1.0) => Treatment::Plain,
            () if all_are(0.0) && splitting.is_none() => Treatment::Dropped,
            () => Treatment::Weighted,
        }
    });
    let law = Law {
        cut,
        rows: match types {
            1 => Rows::One(registry.allot(&rows[0])),
            _ => Rows::Many { table: registry.constant(precision, &rows), types: registry.allot(&[types as f64]) },
        },
        weights: interactions
            .special
            .contains(&Treatment::Weighted)
            .then(|| registry.allot(&[&[1.0][..], &special.lj, &[1.0], &special.coulomb].concat())),
        coulomb: registry.allot(&[coulomb]),
        screening: splitting
            .zip(cut.coulomb)
            .map(|(splitting, coulomb)| Screening::new(registry, splitting, coulomb.cutoff, precision)),
    };
    let mut program = with_float!(precision, F => Program::record::<F>(|sketch| law.draw(sketch)));
    if let (Rows::One(first), None, None) = (&law.rows, law.weights, cut.coulomb) {
        program.direct = Some(Direct::of::<LennardJones>(*first));
    }
    interactions.loops.push((Part::Pairs, Loop { over: Over::Neighbors, program }));
}

/// The Lennard-Jones energy of a uniform fluid beyond the cutoffs, and each diagonal part of its virial, times the
/// volume. Every rank calls this.
pub fn tail(comm: &Communicator, cut: &Cut, roll: &Roll) -> [f64; 2] {
    let (types, mut tail) = (roll.types(), [0.0; 2]);
    let mut counts = vec![0; types];
    roll.atoms.iter().for_each(|atom| counts[atom.kind as usize] += 1);
    comm.all_reduce(&mut counts, Operation::Sum);
    for (a, b) in (0..types * types).map(|pair| (pair / types, pair % types)) {
        let Some(Coefficients { epsilon, sigma, lj_cutoff: Some(cutoff @ f64::MIN_POSITIVE..), .. }) =
            cut.between(a, b)
        else {
            continue;
        };
        let (factor, ratio) =
            (8.0 * PI * counts[a] as f64 * counts[b] as f64 * epsilon * sigma.powi(3), (sigma / cutoff).powi(3));
        tail[0] += factor * (ratio.powi(3) / 9.0 - ratio / 3.0);
        tail[1] += factor * (4.0 * ratio.powi(3) / 9.0 - 2.0 * ratio / 3.0);
    }
    tail
}
