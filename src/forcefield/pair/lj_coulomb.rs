//! The loop of Lennard-Jones and Coulomb pairs, and the tail correction.

use super::{COULOMB, LjCoulomb, PairCoefficients, VAN_DER_WAALS};
use crate::comm::ReduceOperation;
use crate::error::Result;
use crate::math::erf::{LARGEST_SQUARE, fit_erf_over_x};
use crate::math::{Precision, Real};
use crate::particles::{
    AT_CUTOFFS_SUM, Category, EnergySum, ForceBuilder, ForceContext, ForceTerm, Input, Loop, PairLaw, Registry, Slot,
    Table, TailCorrection, Treatment, choose, parameters,
};
use std::f64::consts::PI;

/// Indices of the two terms in [`Law::weights`].
const LENNARD_JONES: usize = 0;
const ELECTROSTATIC: usize = 1;
/// Indices in [`Screening::fits`] of a function f(r), and of its slope (df/dr) / r.
const VALUE: usize = 0;
const SLOPE: usize = 1;

pub struct LjCoulombTerm<'a> {
    pub law: &'a LjCoulomb,
    pub dielectric: f64,
    /// The splitting parameter g of the Ewald sum whose real-space part this is, if there is one.
    pub splitting: Option<f64>,
}

impl ForceTerm for LjCoulombTerm<'_> {
    fn build(&self, builder: &mut ForceBuilder) -> Result<()> {
        let (law, special, types, precision) = (self.law, builder.special, builder.host.types(), builder.precision());
        let given = |a: usize, b: usize| law.between(a, b).unwrap_or_default();
        let rows: Vec<_> = (0..types * types).map(|pair| pair_row(law, given(pair / types, pair % types))).collect();
        builder.list_pairs(&|a, b| {
            let [_, _, lj_squared, coulomb_squared, ..] = rows[a * types + b];
            lj_squared.max(coulomb_squared).sqrt()
        });
        builder.reads_charges |= law.coulomb.is_some();
        let treatments = [0, 1, 2].map(|n| {
            let weights = [law.lj_cutoff.map(|_| special.lj[n]), law.coulomb.map(|_| special.coulomb[n])];
            match special.excludes(n) {
                true if self.splitting.is_some() => Treatment::Excluded,
                true => Treatment::Dropped,
                false if weights.into_iter().flatten().all(|weight| weight == 1.0) => Treatment::Plain,
                false => Treatment::Weighted,
            }
        });
        builder.treat_special_pairs(treatments);
        if law.tail {
            builder.add_tail(tail(builder, law));
        }

        let lennard_jones = law.lj_cutoff.map(|_| builder.energy(VAN_DER_WAALS));
        let (electrostatic, registry) = (law.coulomb.map(|_| builder.energy(COULOMB)), &mut builder.registry);
        let rows = match types {
            1 => PairRows::One(registry.allot(&rows[0])),
            _ => PairRows::Many { table: registry.constant(precision, &rows), types: registry.allot(&[types as f64]) },
        };
        let is_weighted = treatments.iter().any(|each| matches!(each, Treatment::Weighted | Treatment::Excluded));
        let weights =
            is_weighted.then(|| registry.allot(&[&[1.0][..], &special.lj, &[1.0], &special.coulomb].concat()));
        let ewald = self.splitting.zip(law.coulomb);
        let screening = ewald.map(|(splitting, term)| Screening::new(registry, splitting, term.cutoff, precision));
        let coulomb = registry.allot(&[builder.settings.units.coulomb / self.dielectric]);
        let pair_loop = if law.coulomb.is_some() {
            Loop::compiled(Law::<true> { lennard_jones, electrostatic, rows, weights, coulomb, screening }, precision)
        } else {
            Loop::compiled(Law::<false> { lennard_jones, electrostatic, rows, weights, coulomb, screening }, precision)
        };
        builder.add_loop(Category::Pair, pair_loop);
        Ok(())
    }
}

/// A type pair's 48 eps sigma^12, 24 eps sigma^6, squared Lennard-Jones and Coulomb cutoffs, and energy shift.
fn pair_row(law: &LjCoulomb, given: PairCoefficients) -> [f64; 8] {
    let [lj_cutoff, coulomb_cutoff] = [given.lj_cutoff, given.coulomb_cutoff].map(Option::unwrap_or_default);
    let ratio = (given.sigma / lj_cutoff).powi(6);
    let shift = if law.shift && lj_cutoff > 0.0 { 4.0 * given.epsilon * ratio * (ratio - 1.0) } else { 0.0 };
    let repulsion = 48.0 * given.epsilon * given.sigma.powi(12);
    let attraction = 24.0 * given.epsilon * given.sigma.powi(6);
    [repulsion, attraction, lj_cutoff.powi(2), coulomb_cutoff.powi(2), shift, 0.0, 0.0, 0.0]
}

/// With one type, the only [`pair_row`] is among the parameters, which saves a look-up per pair.
#[derive(Clone, Copy)]
enum PairRows {
    One(Slot),
    Many { table: Table, types: Slot },
}

/// The part erf(g r) / r of the Coulomb term that an Ewald sum takes to reciprocal space, as polynomials in r^2.
#[derive(Clone, Copy)]
struct Screening {
    /// The variable of the polynomials is this factor times r^2, less 1.
    scale: Slot,
    /// The first coefficient of each polynomial, and the number of its coefficients, which is even.
    fits: [(Slot, usize); 2],
    /// Whether the cutoff lies beyond the polynomials' range, where erf is 1.
    saturates: bool,
}

impl Screening {
    fn new(registry: &mut Registry, splitting: f64, cutoff: f64, precision: Precision) -> Self {
        let square = (splitting * cutoff).powi(2);
        let [value, slope] =
            fit_erf_over_x(square.min(LARGEST_SQUARE), if precision == Precision::F64 { 1e-15 } else { 2e-8 });
        let fits = [(value, splitting), (slope, splitting.powi(3))].map(|(mut fit, unit)| {
            fit.resize(fit.len().next_multiple_of(2), 0.0);
            (registry.allot(&fit.iter().map(|part| part * unit).collect::<Vec<_>>()), fit.len())
        });
        let scale = registry.allot(&[2.0 * splitting * splitting / square.min(LARGEST_SQUARE)]);
        Self { scale, fits, saturates: square > LARGEST_SQUARE }
    }

    /// The [`VALUE`] or the [`SLOPE`] of erf(g r) / r. `bare` is the value or the slope of 1 / r.
    #[inline(always)]
    fn at<C: ForceContext>(&self, pair: &C, which: usize, squared: C::R, bare: C::R) -> C::R {
        let (x, (first, terms)) = (squared.mul_add(pair.parameter(self.scale), Real::of(-1.0)), self.fits[which]);
        // The even and the odd powers make two chains of half the length.
        let (square, mut even, mut odd) =
            (x * x, pair.parameter(first.plus(terms - 2)), pair.parameter(first.plus(terms - 1)));
        for half in (0..terms / 2 - 1).rev() {
            even = even.mul_add(square, pair.parameter(first.plus(2 * half)));
            odd = odd.mul_add(square, pair.parameter(first.plus(2 * half + 1)));
        }
        let fitted = odd.mul_add(x, even);
        if self.saturates { Real::select(x.less(Real::of(1.0)), fitted, bare) } else { fitted }
    }
}

/// The pair law. `CHARGED` says whether it has a Coulomb term, which decides how the distance is inverted.
#[derive(Clone, Copy)]
struct Law<const CHARGED: bool> {
    lennard_jones: Option<EnergySum>,
    electrostatic: Option<EnergySum>,
    rows: PairRows,
    /// For each term, the `special_bonds` weights by a pair's label: 0 for a plain pair, and 1 to 3 for 1-2 to 1-4
    /// neighbours. `None` if no pair is weighted.
    weights: Option<Slot>,
    /// The Coulomb constant over the dielectric constant.
    coulomb: Slot,
    screening: Option<Screening>,
}

impl<const CHARGED: bool> Law<CHARGED> {
    #[inline(always)]
    fn weighted<C: ForceContext>(&self, pair: &C, term: usize, value: C::R) -> C::R {
        let Some(first) = self.weights else { return value };
        value * choose(pair.get(Input::Label), &parameters::<C, 4>(pair, first.plus(4 * term)))
    }

    /// The [`VALUE`] or the [`SLOPE`] of the energy of two unit charges. `bare` is the value or the slope of 1 / r.
    #[inline(always)]
    fn screened<C: ForceContext>(&self, pair: &C, which: usize, squared: C::R, bare: C::R) -> C::R {
        let whole = self.weighted(pair, ELECTROSTATIC, bare);
        if let Some(screening) = &self.screening { whole - screening.at(pair, which, squared, bare) } else { whole }
    }
}

/// The Lennard-Jones energy of a pair, from the coefficients of its [`pair_row`] and `sixth` = 1 / r^6.
#[inline(always)]
fn lennard_jones<R: Real>(repulsion: R, attraction: R, shift: R, sixth: R) -> R {
    sixth.mul_add((repulsion * R::of(1.0 / 12.0)).mul_add(sixth, attraction * R::of(-1.0 / 6.0)), -shift)
}

impl<const CHARGED: bool> PairLaw for Law<CHARGED> {
    const IS_LONG: bool = CHARGED;

    #[inline(always)]
    fn accumulate<C: ForceContext>(&self, pair: &C) {
        let (offset, zero, half, one) = (pair.offset(0), C::R::of(0.0), C::R::of(0.5), C::R::of(1.0));
        let squared = offset.squared();
        let [repulsion, attraction, lj_squared, coulomb_squared, shift] = match self.rows {
            PairRows::One(first) => parameters(pair, first),
            PairRows::Many { table, types } => {
                pair.entries(table, pair.get(Input::OwnType).mul_add(pair.parameter(types), pair.get(Input::OtherType)))
            }
        };
        let inverse = one / squared.sqrt();
        let (inverse_squared, mut slope_over_r) = (if CHARGED { inverse * inverse } else { one / squared }, zero);
        if let Some(sum) = self.lennard_jones {
            let (sixth, is_near) = (inverse_squared * inverse_squared * inverse_squared, squared.less(lj_squared));
            let energy = lennard_jones(repulsion, attraction, shift, sixth);
            let at_cutoff = lennard_jones(repulsion, attraction, shift, one / (lj_squared * lj_squared * lj_squared));
            pair.add(AT_CUTOFFS_SUM, Real::select(is_near, self.weighted(pair, LENNARD_JONES, at_cutoff), zero), half);
            let slope = (-repulsion).mul_add(sixth, attraction) * (sixth * inverse_squared);
            pair.add_energy(sum, Real::select(is_near, self.weighted(pair, LENNARD_JONES, energy), zero), 0.5);
            slope_over_r = Real::select(is_near, self.weighted(pair, LENNARD_JONES, slope), zero);
        }
        if CHARGED {
            // The scalar that travels with each position is the charge.
            let strength = pair.parameter(self.coulomb) * pair.get(Input::OwnScalar) * pair.get(Input::OtherScalar);
            let (energy, is_near) = (self.screened(pair, VALUE, squared, inverse), squared.less(coulomb_squared));
            let slope = self.screened(pair, SLOPE, squared, -inverse * inverse_squared);
            if let Some(sum) = self.electrostatic {
                pair.add_energy(sum, Real::select(is_near, strength * energy, zero), 0.5);
            }
            if self.screening.is_none() {
                let at_cutoff = strength * self.weighted(pair, ELECTROSTATIC, one / coulomb_squared.sqrt());
                pair.add(AT_CUTOFFS_SUM, Real::select(is_near, at_cutoff, zero), half);
            }
            slope_over_r = slope_over_r + Real::select(is_near, strength * slope, zero);
        }
        pair.add_central(offset, slope_over_r);
    }
}

/// The Lennard-Jones energy and virial of a uniform fluid beyond the cutoffs. Every rank calls this.
fn tail(builder: &ForceBuilder, law: &LjCoulomb) -> TailCorrection {
    let (types, mut tail) = (builder.host.types(), TailCorrection { term: VAN_DER_WAALS, energy: 0.0, virial: 0.0 });
    let mut counts = vec![0; types];
    builder.host.atoms.iter().for_each(|atom| counts[atom.kind as usize] += 1);
    builder.comm.all_reduce(&mut counts, ReduceOperation::Sum);
    for (a, b) in (0..types * types).map(|pair| (pair / types, pair % types)) {
        let PairCoefficients { epsilon, sigma, lj_cutoff, .. } = law.between(a, b).unwrap_or_default();
        let Some(cutoff @ f64::MIN_POSITIVE..) = lj_cutoff else { continue };
        let factor = 8.0 * PI * counts[a] as f64 * counts[b] as f64 * epsilon * sigma.powi(3);
        let ratio = (sigma / cutoff).powi(3);
        tail.energy += factor * (ratio.powi(3) / 9.0 - ratio / 3.0);
        tail.virial += factor * (4.0 * ratio.powi(3) / 9.0 - 2.0 * ratio / 3.0);
    }
    tail
}
