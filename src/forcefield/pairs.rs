//! Lennard-Jones and Coulomb terms within cutoffs.

use super::screening::{self, LARGEST_SQUARE};
use super::{Coefficients, Cut, Special};
use crate::comm::{Communicator, Operation};
use crate::math::{Precision, Real};
use crate::particles::Roll;
use crate::particles::interactions::{Account, GATHERED_AT_CUTOFFS, Interactions, Part, Treatment};
use crate::particles::pass::Loop;
use crate::particles::program::{Input, choose};
use crate::particles::registry::{Registry, Slot, Table};
use crate::particles::scene::{PairLaw, Scene, parameters};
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

/// The polynomials of an Ewald sum, with their even numbers of terms.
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
        let fits = [(energy, splitting), (slope, splitting.powi(3))].map(|(mut fit, unit)| {
            fit.resize(fit.len().next_multiple_of(2), 0.0);
            (registry.allot(&fit.iter().map(|part| part * unit).collect::<Vec<_>>()), fit.len())
        });
        Self {
            scale: registry.allot(&[2.0 * splitting * splitting / square.min(LARGEST_SQUARE)]),
            fits,
            ends: square > LARGEST_SQUARE,
        }
    }

    /// erf(g r) / r, or with `which` 1 its derivative over r. `bare` is the same of 1 / r.
    #[inline(always)]
    fn at<S: Scene>(&self, scene: &S, which: usize, squared: S::R, bare: S::R) -> S::R {
        let (x, (first, terms)) = (squared.mul_add(scene.parameter(self.scale), Real::of(-1.0)), self.fits[which]);
        // The even and the odd powers make two chains of half the length.
        let (square, mut even, mut odd) =
            (x * x, scene.parameter(first.plus(terms - 2)), scene.parameter(first.plus(terms - 1)));
        for half in (0..terms / 2 - 1).rev() {
            even = even.mul_add(square, scene.parameter(first.plus(2 * half)));
            odd = odd.mul_add(square, scene.parameter(first.plus(2 * half + 1)));
        }
        if self.ends { Real::select(x.less(Real::of(1.0)), odd.mul_add(x, even), bare) } else { odd.mul_add(x, even) }
    }
}

/// Whether it has a Coulomb term is known to the compiler, since that decides how the distance is inverted.
struct Law<const CHARGED: bool> {
    has_lennard_jones: bool,
    rows: Rows,
    /// For Lennard-Jones and for Coulomb, by how many bonds apart a pair is, if any is weighted.
    weights: Option<Slot>,
    coulomb: Slot,
    screening: Option<Screening>,
}

impl<const CHARGED: bool> Law<CHARGED> {
    #[inline(always)]
    fn weighted<S: Scene>(&self, scene: &S, term: usize, value: S::R) -> S::R {
        let Some(first) = self.weights else { return value };
        value * choose(scene.get(Input::Label), &parameters::<S, 4>(scene, first.plus(4 * term)))
    }

    /// The energy of unit charges, or with `which` 1 its derivative over r. `bare` is the same of 1 / r.
    #[inline(always)]
    fn screened<S: Scene>(&self, scene: &S, which: usize, squared: S::R, bare: S::R) -> S::R {
        match &self.screening {
            Some(screening) => self.weighted(scene, 1, bare) - screening.at(scene, which, squared, bare),
            None => self.weighted(scene, 1, bare),
        }
    }
}

/// The energy of a pair, from the coefficients of its [`Row`] and 1 / r^6.
#[inline(always)]
fn lennard_jones<R: Real>([repulsion, attraction, shift]: [R; 3], sixth: R) -> R {
    sixth.mul_add((repulsion * R::of(1.0 / 12.0)).mul_add(sixth, attraction * R::of(-1.0 / 6.0)), -shift)
}

impl<const CHARGED: bool> PairLaw for Law<CHARGED> {
    const IS_LONG: bool = CHARGED;

    #[inline(always)]
    fn draw<S: Scene>(&self, scene: &S) {
        let (offset, zero, half, one) = (scene.offset(0), S::R::of(0.0), S::R::of(0.5), S::R::of(1.0));
        let squared = offset.squared();
        let [repulsion, attraction, lj_squared, coulomb_squared, shift] = match self.rows {
            Rows::One(first) => parameters(scene, first),
            Rows::Many { table, types } => scene
                .entries(table, scene.get(Input::OwnType).mul_add(scene.parameter(types), scene.get(Input::OtherType))),
        };
        let inverse = one / squared.sqrt();
        let (inverse_squared, mut pull) = (if CHARGED { inverse * inverse } else { one / squared }, zero);
        if self.has_lennard_jones {
            let (sixth, is_near) = (inverse_squared * inverse_squared * inverse_squared, squared.less(lj_squared));
            let energy = lennard_jones([repulsion, attraction, shift], sixth);
            let at_cutoff = lennard_jones([repulsion, attraction, shift], one / (lj_squared * lj_squared * lj_squared));
            scene.add(GATHERED_AT_CUTOFFS, Real::select(is_near, self.weighted(scene, 0, at_cutoff), zero), half);
            let slope = (-repulsion).mul_add(sixth, attraction) * (sixth * inverse_squared);
            scene.add_energy(Account::VanDerWaals, Real::select(is_near, self.weighted(scene, 0, energy), zero), 0.5);
            pull = Real::select(is_near, self.weighted(scene, 0, slope), zero);
        }
        if CHARGED {
            let strength = scene.parameter(self.coulomb) * scene.get(Input::OwnScalar) * scene.get(Input::OtherScalar);
            let (energy, is_near) = (self.screened(scene, 0, squared, inverse), squared.less(coulomb_squared));
            let slope = self.screened(scene, 1, squared, -inverse * inverse_squared);
            scene.add_energy(Account::Coulomb, Real::select(is_near, strength * energy, zero), 0.5);
            if self.screening.is_none() {
                let at_cutoff = strength * self.weighted(scene, 1, one / coulomb_squared.sqrt());
                scene.add(GATHERED_AT_CUTOFFS, Real::select(is_near, at_cutoff, zero), half);
            }
            pull = pull + Real::select(is_near, strength * slope, zero);
        }
        scene.add_central(offset, pull);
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
        match () {
            () if special.excludes(rank) && splitting.is_none() => Treatment::Dropped,
            () if special.excludes(rank) => Treatment::Excluded,
            () if weights.into_iter().flatten().all(|weight| weight == 1.0) => Treatment::Plain,
            () => Treatment::Weighted,
        }
    });
    let rows = match types {
        1 => Rows::One(registry.allot(&rows[0])),
        _ => Rows::Many { table: registry.constant(precision, &rows), types: registry.allot(&[types as f64]) },
    };
    let weights = interactions
        .special
        .iter()
        .any(|treatment| matches!(treatment, Treatment::Weighted | Treatment::Excluded))
        .then(|| registry.allot(&[&[1.0][..], &special.lj, &[1.0], &special.coulomb].concat()));
    let screening = splitting
        .zip(cut.coulomb)
        .map(|(splitting, coulomb)| Screening::new(registry, splitting, coulomb.cutoff, precision));
    let (has_lennard_jones, coulomb) = (cut.lj_cutoff.is_some(), registry.allot(&[coulomb]));
    let pairs = match cut.coulomb {
        Some(_) => {
            Loop::over_neighbors(Law::<true> { has_lennard_jones, rows, weights, coulomb, screening }, precision)
        }
        None => Loop::over_neighbors(Law::<false> { has_lennard_jones, rows, weights, coulomb, screening }, precision),
    };
    interactions.loops.push((Part::Pairs, pairs));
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
