//! Small systems that between them have every kind of interaction.

use crate::codegen::gradient::{gradient, with_slopes};
use crate::domain::Cell;
use crate::error::Result;
use crate::forcefield::pair::{Coulomb, LjCoulomb, PairCoefficients, VAN_DER_WAALS};
use crate::input::atom_files::potential::EamTables;
use crate::math::Real;
use crate::math::elementary::exp;
use crate::math::formula::Function;
use crate::math::random::RandomKey;
use crate::particles::BondedKind::*;
use crate::particles::{
    Atom, BondedPotential, BondedTuple, Category, ForceBuilder, ForceContext, ForceTerm, HostAtoms, KspaceMethod,
    KspaceSettings, Loop, Members, Over, SpecialBonds, Value,
};

/// The parameters from which a test makes the terms of a force field.
#[derive(Clone, Default)]
pub struct Field {
    pub pair: Option<LjCoulomb>,
    pub eams: Vec<EamTables>,
    pub bonded: Vec<BondedPotential>,
    pub sums: Vec<KspaceSettings>,
    pub special: SpecialBonds,
    pub dielectric: Option<f64>,
    pub morse: Option<Morse>,
}

/// The traced pair term of `docs/adding-a-style.md`: E = D (1 - exp(a (r0 - r)))^2 within a cutoff.
#[derive(Clone, Copy)]
pub struct Morse([f64; 4]);

impl ForceTerm for Morse {
    fn build(&self, builder: &mut ForceBuilder) -> Result<()> {
        let (sum, slots) = (builder.energy(VAN_DER_WAALS), builder.registry.allot(&self.0));
        builder.list_pairs(&|_, _| self.0[3]);
        let pairs = Loop::in_precision(Over::Neighbors, builder.precision(), &|kernel| {
            let ([depth, a, rest, cutoff], offset) = (kernel.parameters(slots), kernel.offset(0));
            let r = offset.squared().sqrt();
            let decay = exp(a * (rest - r));
            let rise = Value::of(1.0) - with_slopes(decay, &[(r, -a * decay)]);
            let energy = Value::select(r.less(cutoff), depth * rise * rise, Value::of(0.0));
            kernel.add_energy(sum, energy, 0.5);
            kernel.add_central(offset, gradient(energy, &[r])[0] / r);
        });
        builder.add_loop(Category::Pair, pairs);
        Ok(())
    }
}

/// A shaken lattice of three types in a tilted cell. Its rows along x are charged chains of four atoms.
pub fn lattice(side: u64) -> HostAtoms {
    let length = 1.1 * side as f64;
    let high = [length - 1.0, 0.5 + 1.05 * length, 2.0 + 1.1 * length];
    let cell = Cell { low: [-1.0, 0.5, 2.0], high, tilt: Some([0.6, -0.4, 0.5]), periodic: [true; 3] };
    let mut host = HostAtoms::new(cell, 3);
    (host.masses, host.topology[Bond].types, host.topology[Angle].types) =
        (vec![Some(1.0), Some(2.0), Some(0.7)], 2, 1);
    for n in 0..side.pow(3) {
        let noise = |stream: u64| [0, 1, 2].map(|axis| RandomKey::new(n).with(3 * stream + axis).uniform() - 0.5);
        let place = [n % side, n / side % side, n / side / side];
        let position = cell.cartesian([0, 1, 2].map(|a| (place[a] as f64 + 0.12 * noise(0)[a]) / side as f64));
        let (charge, groups) = ([0.5, -0.3, -0.6, 0.4][n as usize % 4], 1 + 2 * u32::from(n % 5 != 0));
        let velocity = noise(1).map(|v| 3.0 * v);
        host.atoms.push(Atom { velocity, charge, groups, ..Atom::new(n + 1, n as u32 % 3, position) });
        host.topology[Bond].tuples.extend((n % 4 >= 1).then(|| BondedTuple::new(n % 2, &[n, n + 1])));
        host.topology[Angle].tuples.extend((n % 4 >= 2).then(|| BondedTuple::new(0, &[n - 1, n, n + 1])));
    }
    host
}

fn lennard_jones(coulomb: Option<Coulomb>) -> Option<LjCoulomb> {
    let of_type =
        |n: f64| PairCoefficients { epsilon: 1.0 - 0.2 * n, sigma: 1.0 - 0.04 * n, ..PairCoefficients::default() };
    let like = |kind: usize| ([kind; 2], of_type(kind as f64));
    let unlike = ([0, 2], PairCoefficients { epsilon: 1.3, sigma: 0.9, lj_cutoff: Some(1.7), coulomb_cutoff: None });
    let given = [like(0), like(1), like(2), unlike].into();
    Some(LjCoulomb { lj_cutoff: Some(2.1), coulomb, given, shift: true, ..LjCoulomb::default() })
}

pub fn molecules(reciprocal: Option<KspaceSettings>) -> Field {
    let (bonds, angles) = (vec![vec![60.0, 1.05], vec![40.0, 1.15]], vec![vec![3.0, 160f64.to_radians()]]);
    Field {
        pair: lennard_jones(Some(Coulomb { cutoff: 2.1, long: reciprocal.is_some() })),
        bonded: vec![
            BondedPotential { kind: Bond, coefficients: bonds, energy: |x, k| spring(x.distance(0, 1), k) },
            BondedPotential { kind: Angle, coefficients: angles, energy: |x, k| spring(x.angle(0, 1, 2), k) },
        ],
        special: SpecialBonds { lj: [0.0, 0.3, 0.5], coulomb: [0.0, 0.6, 0.8] },
        sums: Vec::from_iter(reciprocal),
        dielectric: Some(1.5),
        ..Field::default()
    }
}

pub fn summed(accuracy: f64, on_mesh: bool) -> Option<KspaceSettings> {
    let method =
        if on_mesh { KspaceMethod::Mesh { points: None, order: None } } else { KspaceMethod::Ewald { waves: None } };
    Some(KspaceSettings { accuracy, splitting: None, method })
}

fn spring(x: Value, k: &[Value]) -> Value {
    k[0] * (x - k[1]) * (x - k[1])
}

/// A FENE spring, and the repulsive part of the Lennard-Jones potential in reduced units.
fn fene(atoms: &Members, k: &[Value]) -> Value {
    let (squared, one) = (atoms.squared_distance(0, 1), Value::of(1.0));
    let core = (Value::of(2.0) / (squared * squared * squared) - one).larger(Value::of(0.0));
    let slack = one - squared / (k[1] * k[1]);
    let logarithm = with_slopes(Function::Ln.over([slack; 3]), &[(slack, one / slack)]);
    core * core - Value::of(0.5) * k[0] * k[1] * k[1] * logarithm
}

pub fn polymer() -> Field {
    let bonds = BondedPotential { kind: Bond, coefficients: vec![vec![10.0, 1.6]; 2], energy: fene };
    let special = SpecialBonds { lj: [0.0, 1.0, 1.0], coulomb: [0.0; 3] };
    Field { pair: lennard_jones(None), bonded: vec![bonds], special, ..Field::default() }
}

pub fn alloy() -> Field {
    let table =
        |step: f64, curve: &dyn Fn(f64) -> f64| (0..400).map(|n| curve(f64::from(n) * step)).collect::<Vec<_>>();
    let fading = |size: f64, power: i32| table(0.005, &|r| size * (1.0 - r / 1.99).max(0.0).powi(power));
    let eam = EamTables {
        density_step: 0.01,
        distance_step: 0.005,
        cutoff: 1.99,
        largest_density: 3.99,
        embedding: [1.0, 1.4].map(|size| table(0.01, &|density| size * (0.2 * density * density - density))).into(),
        density: vec![fading(1.0, 3), fading(2.0, 4)],
        pair: vec![fading(200.0, 8), fading(250.0, 8), fading(150.0, 7)],
        elements: vec![1, 0, 1],
    };
    Field { eams: vec![eam], special: SpecialBonds { lj: [1.0; 3], coulomb: [1.0; 3] }, ..Field::default() }
}

pub fn fields() -> [(&'static str, Field); 7] {
    [
        ("polymer", polymer()),
        ("bonds alone", Field { pair: None, ..molecules(None) }),
        ("cut", molecules(None)),
        ("ewald", molecules(summed(1e-4, false))),
        ("mesh", molecules(summed(1e-4, true))),
        ("alloy", alloy()),
        ("overlay", Field { eams: alloy().eams, morse: Some(Morse([0.5, 2.0, 1.2, 1.9])), ..molecules(None) }),
    ]
}
