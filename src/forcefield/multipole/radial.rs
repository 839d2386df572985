//! The radial functions B_n of a pair of multipoles: bare, screened for an Ewald sum, scaled and damped.
//!
//! B_0 is 1 / r or erfc(alpha r) / r, and each next one follows from dB_n / d(r^2) = -B_(n+1) / 2.

use crate::codegen::gradient::with_slopes;
use crate::math::Real;
use crate::math::elementary::exp;
use crate::math::erf::erfc_from_gaussian;
use crate::particles::{KernelBuilder, Value};
use std::array::from_fn;
use std::f64::consts::PI;

/// The energy of two quadrupoles has B_4, and its derivative B_5.
pub(super) const ORDERS: usize = 6;

/// The two damping parameters of the atom, and those of its neighbour.
pub type BothEnds = [[Value; 2]; 2];

/// How the fields that induce dipoles weaken at short range, where the bare B_n become lambda_n B_n.
pub trait Damping {
    /// The *deficits* 1 - `scale` lambda_n for n from 1 to 4: the parts of the bare B_n that the pair lacks.
    fn deficits(&self, kernel: &KernelBuilder, pair: &RadialFunctions, atoms: BothEnds, scale: Value) -> [Value; 4];
}

pub struct RadialFunctions {
    pub squared: Value,
    /// The bare B_n = (2n - 1)!! / r^(2n + 1).
    pub bare: [Value; ORDERS],
    /// The B_n of the Ewald sum's real-space part, or the bare ones if there is no such sum.
    screened: [Value; ORDERS],
}

impl RadialFunctions {
    pub fn new(squared: Value, alpha: Option<Value>) -> Self {
        let inverse = Value::of(1.0) / squared.sqrt();
        let (mut bare, odd) = ([inverse; ORDERS], |n: usize| Value::of((2 * n - 1) as f64));
        (1..ORDERS).for_each(|n| bare[n] = bare[n - 1] * (odd(n) * (inverse * inverse)));
        let mut screened = bare;
        if let Some(alpha) = alpha {
            let gaussian = exp(-(alpha * alpha) * squared);
            screened[0] = erfc_from_gaussian(alpha * (squared * inverse), gaussian) * inverse;
            let mut factor = Value::of(2.0 / PI.sqrt()) * alpha;
            for n in 1..ORDERS {
                screened[n] = odd(n).mul_add(screened[n - 1], factor * gaussian) * (inverse * inverse);
                factor = factor * (Value::of(2.0) * alpha * alpha);
            }
        }
        Self { squared, bare, screened }
    }

    /// The screened B_n from n = `first` on, each minus its deficit times the bare B_n. The last serves only as the
    /// derivative of the one before it.
    pub fn corrected<const N: usize>(&self, first: usize, deficits: [Value; N]) -> [Value; N] {
        let all: [_; N] = from_fn(|n| (-deficits[n]).mul_add(self.bare[first + n], self.screened[first + n]));
        all.windows(2).for_each(|pair| _ = with_slopes(pair[0], &[(self.squared, Value::of(-0.5) * pair[1])]));
        all
    }
}
