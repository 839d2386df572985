//! Thole's damping (Chem. Phys. 59, 341, 1981), in AMOEBA's form: with w = a r^3 / sqrt(alpha_i alpha_k), each
//! 1 - lambda_n is exp(-w) times a polynomial in w.

use super::AmoebaSite;
use crate::forcefield::multipole::{BothEnds, Damping, Polarization, RadialFunctions};
use crate::math::Real;
use crate::math::elementary::exp;
use crate::particles::{ForceBuilder, KernelBuilder, Slot, Table, Value};

/// A factor in w that leaves nothing of the damping.
const UNDAMPED: f64 = 1e6;

pub struct Thole {
    /// The constant a by pair of classes.
    constants: Table,
    classes: Slot,
}

impl Thole {
    pub fn new(builder: &mut ForceBuilder, polarization: Option<&Polarization>) -> Self {
        let given = polarization.iter().flat_map(|term| &term.damping);
        let rows = Vec::from_iter(given.map(|&a| [if a > 0.0 { a } else { UNDAMPED }]));
        let classes = builder.registry.allot(&[polarization.map_or(0, |term| term.classes) as f64]);
        Self { constants: builder.registry.constant(builder.precision(), &rows), classes }
    }

    /// An atom's damping parameters: 1 / sqrt(alpha), and its class.
    pub fn parameters(site: &AmoebaSite) -> [f64; 2] {
        [if site.polarizability > 0.0 { site.polarizability.powf(-0.5) } else { UNDAMPED }, site.thole_class.into()]
    }
}

impl Damping for Thole {
    fn deficits(&self, kernel: &KernelBuilder, pair: &RadialFunctions, atoms: BothEnds, scale: Value) -> [Value; 4] {
        let ([[factor_i, class_i], [factor_k, class_k]], one, largest) = (atoms, Value::of(1.0), Value::of(60.0));
        let a = kernel.row(self.constants, class_i.mul_add(kernel.parameter(self.classes), class_k)).get(0);
        let w = (a * factor_i * factor_k * pair.squared * (pair.squared * pair.bare[0])).smaller(largest);
        let cubic = w.mul_add(Value::of(9.0 / 35.0), Value::of(18.0 / 35.0));
        let polynomials = [one, one + w, (w * w).mul_add(Value::of(0.6), one + w), (w * w).mul_add(cubic, one + w)];
        polynomials.map(|polynomial| (scale * exp(-w)).mul_add(polynomial, one - scale))
    }
}
