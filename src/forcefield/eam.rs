//! The embedded-atom method: E = sum_i F_i(sum_j rho_j(r_ij)) + sum_pairs z_ij(r) / r.
//!
//! A first pass sums the densities and makes F' each site's scalar. Tables are interpolated as in LAMMPS, by cubics
//! that meet the values and five-point slopes at the ends of each interval.

use super::Eam;
use crate::math::{Precision, Real};
use crate::particles::interactions::{Account, GATHERED_OTHER, Interactions, Part, Preparation};
use crate::particles::pass::{Loop, Over};
use crate::particles::program::{Input, Program, Sketch, Target, Value, floor};
use crate::particles::registry::{Registry, Slot, Table};
use crate::particles::scene::{PairLaw, Scene, parameters};
use crate::particles::shape::{OWN_ENERGY, TYPE};

/// Functions on one grid, of which each row is a point's value and its slope per step. That is half the memory of
/// the cubics' coefficients, so more of it stays in the first cache.
#[derive(Clone, Copy)]
struct Curves {
    table: Table,
    /// The steps per unit, and the points of a curve.
    grid: Slot,
}

fn knots(values: &[f64]) -> impl Iterator<Item = [f64; 2]> {
    let last = values.len() - 1;
    let slope = move |n: usize| match n.min(last - n) {
        0 => values[n.max(1)] - values[n.max(1) - 1],
        1 => 0.5 * (values[n + 1] - values[n - 1]),
        _ => ((values[n - 2] - values[n + 2]) + 8.0 * (values[n + 1] - values[n - 1])) / 12.0,
    };
    (0..=last).map(move |n| [values[n], slope(n)])
}

impl Curves {
    fn new(registry: &mut Registry, precision: Precision, curves: &[Vec<f64>], step: f64) -> Self {
        // In f32 the difference of two values would be noise, so there a row has the coefficients.
        let knots: Vec<_> = curves.iter().flat_map(|values| knots(values)).collect();
        let table = match precision {
            Precision::F64 => registry.constant(precision, &knots),
            Precision::F32 => registry
                .constant(precision, &knots.windows(2).map(|ends| cubic([ends[0], ends[1]])).collect::<Vec<_>>()),
        };
        Self { table, grid: registry.allot(&[1.0 / step, curves[0].len() as f64]) }
    }

    /// The value and slope of one `curve`, or the only one. Beyond its last point, both stay what they are there.
    #[inline(always)]
    fn at<S: Scene>(self, scene: &S, curve: Option<S::R>, x: S::R) -> [S::R; 2] {
        let ([per_unit, points], one) = (parameters(scene, self.grid), S::R::of(1.0));
        let place = smaller(x * per_unit, points - one);
        let interval = smaller(floor(place.larger(Real::of(0.0))), points - Real::of(2.0));
        let row = if let Some(curve) = curve { curve.mul_add(points, interval) } else { interval };
        let [value, slope, second, third] = match S::R::precision() {
            Precision::F64 => cubic(scene.two_rows(self.table, row)),
            Precision::F32 => scene.entries(self.table, row),
        };
        let t = place - interval;
        [
            third.mul_add(t, second).mul_add(t, slope).mul_add(t, value),
            (third * Real::of(3.0)).mul_add(t, second + second).mul_add(t, slope) * per_unit,
        ]
    }
}

#[inline(always)]
fn smaller<R: Real>(a: R, b: R) -> R {
    R::select(a.less(b), a, b)
}

/// The coefficients, lowest first, between two knots.
#[inline(always)]
fn cubic<R: Real>([[value, slope], [next, next_slope]]: [[R; 2]; 2]) -> [R; 4] {
    let rise = next - value;
    let third = R::of(-2.0).mul_add(rise, slope + next_slope);
    [value, slope, rise - slope - third, third]
}

#[derive(Clone, Copy)]
struct Law {
    embedding: Curves,
    density: Curves,
    pair: Curves,
    /// By type, if there are several elements, in the precision of the pairs and in f64.
    elements: Option<[Table; 2]>,
    /// The square of the cutoff, the cutoff, the largest density, and 1.
    limits: Slot,
}

impl Law {
    #[inline(always)]
    fn element<S: Scene>(&self, scene: &S, kind: Input) -> Option<S::R> {
        let [element] =
            scene.entries(self.elements?[usize::from(S::R::precision() == Precision::F64)], scene.get(kind));
        Some(element)
    }

    /// Whether the pair is within the cutoff, and its distance and the inverse of that. All pairs beyond the cutoff
    /// read the same row of a table.
    #[inline(always)]
    fn distance<S: Scene>(&self, scene: &S) -> (<S::R as Real>::Mask, [S::R; 2]) {
        let ([limit, cutoff], squared) = (parameters(scene, self.limits), scene.offset(0).squared());
        let inverse = S::R::of(1.0) / squared.sqrt();
        (squared.less(limit), [Real::select(squared.less(limit), squared * inverse, cutoff), inverse])
    }

    fn embed(self, sketch: &Sketch) -> Value {
        let density = sketch.get(Input::Gathered(GATHERED_OTHER));
        let [energy, slope] = self.embedding.at(sketch, self.element(sketch, Input::Column(TYPE)), density);
        let excess = (density - sketch.parameter(self.limits.plus(2))).larger(Value::of(0.0));
        sketch.put(Target::Column(OWN_ENERGY), slope.mul_add(excess, energy));
        slope
    }
}

struct Densities(Law);

impl PairLaw for Densities {
    #[inline(always)]
    fn draw<S: Scene>(&self, scene: &S) {
        let (is_near, [distance, _]) = self.0.distance(scene);
        let [density, _] = self.0.density.at(scene, self.0.element(scene, Input::OtherType), distance);
        scene.add(GATHERED_OTHER, Real::select(is_near, density, Real::of(0.0)), Real::of(1.0));
    }
}

impl PairLaw for Law {
    #[inline(always)]
    fn draw<S: Scene>(&self, scene: &S) {
        let ((is_near, [distance, inverse]), zero) = (self.distance(scene), S::R::of(0.0));
        let (own, other) = (self.element(scene, Input::OwnType), self.element(scene, Input::OtherType));
        let [_, given] = self.density.at(scene, own, distance);
        let (pair, taken) = match (own, other) {
            (Some(a), Some(b)) => (
                Some((a.larger(b) * (a.larger(b) - Real::of(1.0))).mul_add(Real::of(0.5), a + b)),
                self.density.at(scene, other, distance)[1],
            ),
            _ => (None, given),
        };
        let [product, product_slope] = self.pair.at(scene, pair, distance);
        let energy = product * inverse;
        let embedding = scene.get(Input::OwnScalar).mul_add(taken, scene.get(Input::OtherScalar) * given);
        let slope = (product_slope - energy).mul_add(inverse, embedding);
        scene.add_energy(Account::VanDerWaals, Real::select(is_near, energy, zero), 0.5);
        scene.add_central(scene.offset(0), Real::select(is_near, slope * inverse, zero));
    }
}

pub fn add(interactions: &mut Interactions, eam: &Eam, precision: Precision) {
    let registry = &mut interactions.registry;
    let elements: Vec<_> = eam.elements.iter().map(|&element| [element as f64]).collect();
    let law = Law {
        embedding: Curves::new(registry, Precision::F64, &eam.embedding, eam.density_step),
        density: Curves::new(registry, precision, &eam.density, eam.distance_step),
        pair: Curves::new(registry, precision, &eam.pair, eam.distance_step),
        elements: (eam.embedding.len() > 1)
            .then(|| [precision, Precision::F64].map(|precision| registry.constant(precision, &elements))),
        limits: registry.allot(&[eam.cutoff * eam.cutoff, eam.cutoff, eam.largest_density, 1.0]),
    };
    let embedding = Program::record(|sketch| sketch.add_energy(Account::VanDerWaals, sketch.column(OWN_ENERGY), 1.0));
    interactions.cutoffs = vec![eam.cutoff; eam.elements.len().pow(2)];
    interactions.preparation = Some(Preparation {
        gather: Loop::over_neighbors(Densities(law), precision),
        scalar: Box::new(move |sketch| law.embed(sketch)),
    });
    interactions.loops.push((Part::Pairs, Loop::over_neighbors(law, precision)));
    interactions.loops.push((Part::Pairs, Loop { over: Over::Turns(law.limits.plus(3)), program: embedding }));
}
