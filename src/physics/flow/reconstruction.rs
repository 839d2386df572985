//! Upwind reconstruction of a flux that moves towards higher indices, at the face between the points 0 and 1.

use super::gas::{smaller, weighted};
use super::settings::{FluxScheme, Variants};
use crate::math::{Precision, Real};

/// The values at the points -3 to 4. Only those that a scheme uses are ever read.
#[derive(Clone, Copy)]
pub struct StencilValues<R>(pub [R; 8]);

impl<R: Real> StencilValues<R> {
    fn at(&self, point: i32) -> R {
        self.0[(point + 3) as usize]
    }

    /// The difference of this `order` that starts at a `point`.
    fn difference(&self, order: usize, point: i32) -> R {
        let lower = |point| self.difference(order - 1, point);
        if order == 0 { self.at(point) } else { lower(point + 1) - lower(point) }
    }

    /// The sum of `weights / scale` times the values from the point `first` on, minus `total` times the value at point
    /// 0. The scaled weights must add up to `total`. The sum is over differences, so a constant gives exactly 0.
    fn sum(&self, first: i32, weights: &[f64], scale: f64, total: f64) -> R {
        let beyond = |point: i32| {
            let later = (first..).zip(weights).filter(|(other, _)| *other > point).map(|(_, weight)| weight);
            (later.sum::<f64>() - if point < 0 { total * scale } else { 0.0 }) / scale
        };
        let points = first.min(0)..(first + weights.len() as i32 - 1).max(0);
        weighted(points.map(|point| (beyond(point), self.difference(1, point))))
    }

    /// The face value of a linear scheme, minus the value at point 0.
    fn increment(&self, first: i32, weights: &[f64], scale: f64) -> R {
        self.sum(first, weights, scale, 1.0)
    }

    /// The reconstructed value at the face. `scale` multiplies WENO's epsilon.
    pub fn face(&self, scheme: FluxScheme, variants: Variants, scale: R) -> R {
        let epsilon = |size: f64| R::of(size) * scale;
        let increment = match scheme {
            FluxScheme::Weno5 | FluxScheme::Hybrid => self.weno5(epsilon(1e-6)),
            FluxScheme::Weno7 => self.weno7(variants, epsilon(1e-8)),
            FluxScheme::Weno7Symbo => self.symbo(variants, epsilon(1e-10), None),
            FluxScheme::Weno7SymboLimited => self.symbo(variants, epsilon(1e-10), Some(R::of(0.2) * scale.sqrt())),
            FluxScheme::Upwind7 => self.increment(-3, &[-3.0, 25.0, -101.0, 319.0, 214.0, -38.0, 4.0], 420.0),
            FluxScheme::Omp6 => self.omp6(0.001, 0.0),
            FluxScheme::Omp6Robust => self.omp6(0.015, 0.0),
            FluxScheme::Omp6Central => self.omp6(0.0, -1.0 / 140.0),
            FluxScheme::Nnd2 => R::of(0.5) * minmod(self.difference(1, -1), self.difference(1, 0)),
            FluxScheme::Central => unreachable!("its flux is not split"),
        };
        self.at(0) + increment
    }

    /// Fifth-order WENO of Jiang and Shu, J. Comput. Phys. 126, 202 (1996).
    fn weno5(&self, epsilon: R) -> R {
        const PARABOLAS: [[f64; 3]; 3] = [[2.0, -7.0, 11.0], [-1.0, 5.0, 2.0], [2.0, 5.0, -1.0]];
        let parabola = |(first, (weights, ideal)): (i32, ([f64; 3], f64))| {
            let curvature = self.difference(2, first);
            // The slope at the point 0.
            let near = first + i32::from(first < 0);
            let slope = R::of(-0.5 - f64::from(near)).mul_add(curvature, self.difference(1, near));
            let indicator = (R::of(13.0 / 12.0) * curvature).mul_add(curvature, slope.mul_add(slope, epsilon));
            Candidate { ideal, indicator, increment: self.increment(first, &weights, 6.0) }
        };
        blend(&(-2..).zip(PARABOLAS.into_iter().zip([0.1, 0.6, 0.3])).map(parabola).collect::<Vec<_>>(), 2)
    }

    /// The cubic through four points from `first` on: its first three derivatives at point 0, and its face value minus
    /// the value at point 0.
    fn cubic(&self, first: i32, variants: Variants) -> ([R; 3], R) {
        const SLOPES: [[f64; 4]; 5] = [
            [-2.0, 9.0, -18.0, 11.0],
            [1.0, -6.0, 3.0, 2.0],
            [-2.0, -3.0, 6.0, -1.0],
            [-11.0, 18.0, -9.0, 2.0],
            [-26.0, 57.0, -42.0, 11.0],
        ];
        const FACES: [[f64; 4]; 5] = [
            [-3.0, 13.0, -23.0, 25.0],
            [1.0, -5.0, 13.0, 3.0],
            [-1.0, 7.0, 7.0, -1.0],
            [3.0, 13.0, -5.0, 1.0],
            [25.0, -23.0, 13.0, -3.0],
        ];
        let (number, third) = ((first + 3) as usize, self.difference(3, first));
        let second = match first {
            -1 if variants == Variants::OpencfdScu => self.difference(2, 0),
            -2 | -1 => self.difference(2, -1),
            _ => R::of(f64::from(-1 - first)).mul_add(third, self.difference(2, first)),
        };
        ([self.sum(first, &SLOPES[number], 6.0, 0.0), second, third], self.increment(first, &FACES[number], 12.0))
    }

    /// The smoothness indicator `epsilon + D1² + 13/12 D2² + weight D3²` of a cubic with the derivatives D1, D2 and D3.
    fn indicator([first, second, third]: [R; 3], weight: f64, epsilon: R) -> R {
        let lower = (R::of(13.0 / 12.0) * second).mul_add(second, first.mul_add(first, epsilon));
        (R::of(weight) * third).mul_add(third, lower)
    }

    /// Seventh-order WENO of Balsara and Shu, J. Comput. Phys. 160, 405 (2000).
    fn weno7(&self, variants: Variants, epsilon: R) -> R {
        let candidate = |(first, ideal): (i32, f64)| {
            let (derivatives, increment) = self.cubic(first, variants);
            let squares = Self::indicator(derivatives, 1043.0 / 960.0, epsilon);
            let indicator = (R::of(1.0 / 12.0) * derivatives[0]).mul_add(derivatives[2], squares);
            Candidate { ideal, indicator, increment }
        };
        blend(&(-3..).zip([1.0, 12.0, 18.0, 4.0]).map(candidate).collect::<Vec<_>>(), 2)
    }

    /// The bandwidth-optimised WENO of Martín, Taylor, Wu and Weirs, J. Comput. Phys. 220, 270 (2006). With a `limit`,
    /// the ideal weights are used where the total variations of all stencils are below it and within a factor of 5 of
    /// each other (Wu and Martín, AIAA J. 45, 879, 2007).
    fn symbo(&self, variants: Variants, epsilon: R, limit: Option<R>) -> R {
        const IDEAL: [f64; 5] = [0.040195483373, 0.249380000671, 0.480268625626, 0.200977547673, 0.029178342658];
        let candidate = |(first, ideal): (i32, f64)| {
            let (derivatives, increment) = self.cubic(first, variants);
            Candidate { ideal, indicator: Self::indicator(derivatives, 781.0 / 720.0, epsilon), increment }
        };
        let mut all: Vec<_> = (-3..).zip(IDEAL).map(candidate).collect();
        // The downwind cubic counts only where all are smooth.
        all[4].indicator = all.iter().map(|stencil| stencil.indicator).reduce(R::larger).expect("there are five");
        let Some(limit) = limit else { return blend(&all, 1) };
        let variation = |first: i32| (first..first + 3).map(|at| self.difference(1, at).abs()).reduce(R::add);
        let [least, most] = [smaller, R::larger]
            .map(|pick: fn(R, R) -> R| (-3..2).filter_map(variation).reduce(pick).expect("there are five"));
        let ideal = weighted(all.iter().map(|stencil| (stencil.ideal, stencil.increment)));
        R::select(most.less(smaller(limit, R::of(5.0) * least)), ideal, blend(&all, 1))
    }

    /// Li, Leng and He, Int. J. Numer. Meth. Fluids 73, 560 (2013): the central flux of sixth order plus a seventh
    /// difference and two sixth ones, within the bounds of Suresh and Huynh, J. Comput. Phys. 136, 83 (1997).
    fn omp6(&self, dissipation: f64, dispersion: f64) -> R {
        let central = self.increment(-2, &[1.0, -8.0, 37.0, 37.0, -8.0, 1.0], 60.0);
        let sixth = self.difference(6, -3) + self.difference(6, -2);
        let linear = weighted([(1.0, central), (dissipation / 2.0, self.difference(7, -3)), (dispersion / 2.0, sixth)]);
        let curvature = |first: i32| {
            let (a, b) = (self.difference(2, first), self.difference(2, first + 1));
            minmod(minmod(R::of(4.0).mul_add(a, -b), R::of(4.0).mul_add(b, -a)), minmod(a, b))
        };
        let (zero, behind, ahead) = (R::of(0.0), self.difference(1, -1), self.difference(1, 0));
        let median = [zero, ahead, R::of(0.5) * (ahead - curvature(-1))];
        let upstream = [zero, R::of(4.0) * behind, R::of(4.0 / 3.0).mul_add(curvature(-2), R::of(0.5) * behind)];
        let [least, most] =
            [smaller, R::larger].map(|pick: fn(R, R) -> R| [median, upstream].map(|[a, b, c]| pick(pick(a, b), c)));
        let (lowest, highest) = (least[0].larger(least[1]), smaller(most[0], most[1]));
        smaller(linear.larger(lowest), highest)
    }
}

/// The argument that is nearer to 0, or 0 if their signs differ.
pub fn minmod<R: Real>(a: R, b: R) -> R {
    smaller(a, b).larger(smaller(a.larger(b), R::of(0.0)))
}

/// One of WENO's candidate stencils, with its ideal weight.
struct Candidate<R> {
    ideal: f64,
    /// The smoothness indicator, with epsilon added.
    indicator: R,
    /// The stencil's face value minus the value at point 0.
    increment: R,
}

/// The mean of the candidates' values under the nonlinear weights `ideal / indicator^power`.
fn blend<R: Real>(candidates: &[Candidate<R>], power: u32) -> R {
    let raised = |value: R| if power == 2 { value * value } else { value };
    let (sum, total) = if R::precision() == Precision::F32 {
        // Products of smoothness indicators would overflow in f32.
        let smoothest = candidates.iter().map(|stencil| stencil.indicator).reduce(smaller).expect("there are some");
        candidates.iter().fold((R::of(0.0), R::of(0.0)), |(sum, total), stencil| {
            let weight = R::of(stencil.ideal) * raised(smoothest / stencil.indicator);
            (weight.mul_add(stencil.increment, sum), total + weight)
        })
    } else {
        // The sum and the total weight have the common denominator `product`, which saves all divisions but one.
        let Candidate { ideal, indicator, increment } = candidates[0];
        let start = (R::of(ideal) * increment, R::of(ideal), raised(indicator));
        let (sum, total, _) = candidates[1..].iter().fold(start, |(sum, total, product), stencil| {
            let (weight, factor) = (R::of(stencil.ideal) * product, raised(stencil.indicator));
            (weight.mul_add(stencil.increment, sum * factor), total.mul_add(factor, weight), product * factor)
        });
        (sum, total)
    };
    sum / total
}
