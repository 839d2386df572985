//! Particle-mesh Ewald for multipoles and induced dipoles (Sagui, Pedersen and Darden, J. Chem. Phys. 120, 73, 2004),
//! with the self terms. The Coulomb constant is left out.

use super::poles::{Poles, products};
use super::real_space::{BothSets, both_sets};
use super::{AtomElectrostatics, Electrostatics, Ewald, Splitting};
use crate::codegen::gradient::gradient;
use crate::error::Result;
use crate::math::{Matrix, Precision, Real, Vector};
use crate::particles::mesh::splines::weights;
use crate::particles::mesh::{MeshSettings, MeshTransfer, ParticleMesh, derivative_index, derivatives, powers};
use crate::particles::{DeviceSystem, KernelBuilder, Pass, Slot, TENSOR, Table, TracedVector, Value};
use std::f64::consts::{PI, TAU};

/// Sources are spread in 32 bits only if the dipoles' tolerance is no tighter than the first of these, and the mesh has
/// no more points per angstrom than the second. The quadrupoles on a finer mesh could overflow.
const TIGHTEST_FOR_32_BITS: f64 = 1e-6;
const FINEST_FOR_32_BITS: f64 = 2.0;

/// Tinker's deconvolution factor: one over the squared modulus of the spline's transform, corrected for aliases.
fn deconvolution(wave: f64, count: usize, order: usize) -> f64 {
    let modulus = |wave: f64| {
        let angles = (0..).map(|j: i32| TAU * wave * f64::from(j) / count as f64);
        let add = |[cos, sin]: [f64; 2], (x, weight): (f64, f64)| [cos + weight * x.cos(), sin + weight * x.sin()];
        let [cos, sin] = angles.zip(weights(0.0, order, 0)).fold([0.0; 2], add);
        cos * cos + sin * sin
    };
    let alias = |j: i32| wave / (wave + f64::from(j) * count as f64);
    let aliases = |power: usize| (-50..=50).map(|j| alias(j).powi(power as i32)).sum::<f64>();
    let squared = if modulus(wave) >= 1e-7 { modulus(wave) } else { 0.5 * (modulus(wave - 1.0) + modulus(wave + 1.0)) };
    (if wave == 0.0 { 1.0 } else { aliases(order) / aliases(2 * order) }).powi(2) / squared
}

/// A multipole as a source on the mesh: its coefficients in the mesh's coordinates, whose gradients are the `axes`.
fn source(poles: &Poles<Value>, axes: Matrix<Value>) -> Vec<Value> {
    let Poles { charge, dipole: Vector([x, y, z]), quadrupole: [xx, yy, zz, xy, xz, yz] } = poles.along(axes);
    vec![charge, x, y, z, xx, xy + xy, xz + xz, yy, yz + yz, zz]
}

fn source_of_dipole(dipole: TracedVector, axes: Matrix<Value>) -> Vec<Value> {
    [Value::of(0.0)].into_iter().chain(axes.times(dipole).0).collect()
}

/// A mesh with its splitting, and the transfers of the permanent multipoles and their potential.
pub struct EwaldMesh {
    pub mesh: ParticleMesh,
    alpha: Slot,
    spread: MeshTransfer,
    gather: MeshTransfer,
}

impl EwaldMesh {
    fn new(system: &mut DeviceSystem, points: [usize; 3], split: Splitting, tolerance: f64, skin: f64) -> Result<Self> {
        let (Splitting { alpha, order }, precision) = (split, system.layout.precision());
        let widths = system.cell().widths();
        let is_coarse = (0..3).all(|axis| points[axis] as f64 <= FINEST_FOR_32_BITS * widths[axis]);
        let settings = MeshSettings {
            points,
            order,
            precision,
            sets: 2,
            highest: 3,
            largest_source: 1.0,
            is_32_bit: precision == Precision::F32 && tolerance >= TIGHTEST_FOR_32_BITS && is_coarse,
            splitting: alpha,
            strength: 1.0,
            deconvolution,
            drift: skin,
        };
        let mesh = ParticleMesh::new(system, settings)?;
        let alpha = system.registry.allot(&[alpha]);
        Ok(Self { alpha, spread: mesh.spreader(system, 2, 1)?, gather: mesh.gatherer(system, 3, 1)?, mesh })
    }

    /// The factor 4 alpha^3 / 3 sqrt(pi) that takes a dipole's field on itself out of the mesh's field.
    fn self_field(&self, kernel: &KernelBuilder) -> Value {
        let alpha = kernel.parameter(self.alpha);
        Value::of(4.0 / 3.0 / PI.sqrt()) * alpha * alpha * alpha
    }

    /// The field at an atom with this `dipole`, from the potential's `slopes` by the mesh's coordinates.
    fn field(&self, kernel: &KernelBuilder, slopes: TracedVector, dipole: TracedVector) -> TracedVector {
        (-self.mesh.cartesian(kernel, slopes)).plus(dipole, self.self_field(kernel))
    }
}

/// The transfers of both sets of induced dipoles. `fields` gathers first derivatives, and `all` up to the third.
struct DipoleTransfers {
    is_mutual: bool,
    spread: MeshTransfer,
    fields: MeshTransfer,
    all: MeshTransfer,
    /// Spreads multipoles with induced dipoles added, once the virial is wanted.
    mixtures: Option<MeshTransfer>,
}

pub struct ReciprocalSpace {
    /// The mesh of the permanent term comes first, and that of polarization last. Mostly they are the same one.
    pub meshes: Vec<EwaldMesh>,
    has_permanent: bool,
    induced: Option<DipoleTransfers>,
}

impl ReciprocalSpace {
    /// Every rank calls this, and the methods that take the system.
    pub fn new(system: &mut DeviceSystem, ewald: &Ewald, parameters: &Electrostatics, drift: f64) -> Result<Self> {
        let (has_permanent, polarization) = (parameters.has_permanent, parameters.polarization.as_ref());
        let is_mutual = polarization.map(|given| given.is_mutual);
        let tolerance = polarization.filter(|given| given.is_mutual).map_or(f64::INFINITY, |given| given.tolerance);
        let mut splittings: Vec<_> =
            has_permanent.then_some(ewald.permanent).into_iter().chain(is_mutual.map(|_| ewald.polarization)).collect();
        splittings.dedup();
        let mesh = |splitting| EwaldMesh::new(system, ewald.points, splitting, tolerance, drift);
        let meshes: Vec<_> = splittings.into_iter().map(mesh).collect::<Result<_>>()?;
        let induced = is_mutual.zip(meshes.last()).map(|(is_mutual, EwaldMesh { mesh, .. })| -> Result<_> {
            let (spread, fields) = (mesh.spreader(system, 1, 2)?, mesh.gatherer(system, 1, 2)?);
            Ok(DipoleTransfers { is_mutual, spread, fields, all: mesh.gatherer(system, 3, 2)?, mixtures: None })
        });
        Ok(Self { induced: induced.transpose()?, meshes, has_permanent })
    }

    fn polarized(&self) -> (&EwaldMesh, &DipoleTransfers) {
        self.meshes.last().zip(self.induced.as_ref()).expect("there is polarization")
    }

    /// Stores the atom's stencils, and its multipole for [`Self::solve_permanent`].
    pub fn place(&self, kernel: &KernelBuilder, poles: &Poles<Value>) {
        for EwaldMesh { mesh, spread, .. } in &self.meshes {
            kernel.own_row(spread.table).store_all(0, source(poles, mesh.gradients(kernel)));
        }
        ParticleMesh::place(kernel, self.meshes.iter().map(|ewald| &ewald.mesh));
    }

    /// Stores the atom's induced dipoles for [`Self::solve_induced`].
    pub fn place_dipoles(&self, kernel: &KernelBuilder, dipoles: BothSets) {
        let (EwaldMesh { mesh, .. }, DipoleTransfers { spread, .. }) = self.polarized();
        let sources = dipoles.map(|dipole| source_of_dipole(dipole, mesh.gradients(kernel)));
        kernel.own_row(spread.table).store_all(0, sources.concat());
    }

    pub fn solve_permanent(&mut self, system: &mut DeviceSystem) -> Result<()> {
        self.meshes.iter_mut().try_for_each(|EwaldMesh { mesh, spread, gather, .. }| mesh.solve(system, spread, gather))
    }

    /// Finds the fields of the induced dipoles, and for the final ones all derivatives that the forces need.
    pub fn solve_induced(&mut self, system: &mut DeviceSystem, is_final: bool) -> Result<()> {
        let (Some(ewald), Some(induced)) = (self.meshes.last_mut(), &self.induced) else { return Ok(()) };
        ewald.mesh.solve(system, &induced.spread, if is_final { &induced.all } else { &induced.fields })
    }

    /// The field of the permanent multipoles at the atom, whose own permanent `dipole` is given.
    pub fn permanent_field(&self, kernel: &KernelBuilder, dipole: TracedVector) -> TracedVector {
        let (ewald, _) = self.polarized();
        ewald.field(kernel, kernel.own_row(ewald.gather.table).vector(1), dipole)
    }

    /// The field of one `set` of induced dipoles at the atom, whose own `dipole` in that set is given.
    pub fn induced_field(&self, kernel: &KernelBuilder, set: usize, dipole: TracedVector) -> TracedVector {
        let (ewald, DipoleTransfers { fields, .. }) = self.polarized();
        ewald.field(kernel, kernel.own_row(fields.table).vector(set * derivatives(1) + 1), dipole)
    }

    /// The atom's part of the sums. This part of the virial arises because multipoles keep their size under a strain.
    pub fn of_atom(&self, kernel: &KernelBuilder, poles: &Poles<Value>, sets: Option<BothSets>) -> AtomElectrostatics {
        let (axes, zero, half) = (self.meshes[0].mesh.gradients(kernel), Value::of(0.0), Value::of(0.5));
        let potential = |transfer: &MeshTransfer, set: usize| {
            Vec::from_iter((0..derivatives(3)).map(|n| kernel.own_row(transfer.table).get(set * derivatives(3) + n)))
        };
        // Each pair is a source, the potential that it lies in, and the share of their product in both energies.
        let (mut pairs, mut self_energies) = (Vec::new(), [zero; 2]);
        if self.has_permanent {
            let alpha = kernel.parameter(self.meshes[0].alpha);
            let squares = [poles.charge * poles.charge, poles.dipole.squared(), poles.contracted(poles)];
            let sizes = [1.0, 2.0 / 3.0, 8.0 / 5.0].into_iter().zip(squares);
            let add =
                |sum: Value, (c, size): (f64, Value)| sum.mul_add(alpha * alpha, Value::of(-c / PI.sqrt()) * size);
            self_energies[0] = alpha * sizes.rfold(zero, add);
            pairs.push((source(poles, axes), potential(&self.meshes[0].gather, 0), [0.5, 0.0]));
        }
        if let Some([d, p]) = sets {
            let ((ewald, induced), mean) = (self.polarized(), (d + p) * half);
            let halves =
                [0, 1].map(|set| Vec::from_iter(potential(&induced.all, set).into_iter().map(|part| part * half)));
            let of_mean = halves[0].iter().zip(&halves[1]).map(|(&d, &p)| d + p).collect();
            pairs.push((source(poles, axes), of_mean, [0.0, 0.5]));
            pairs.push((source_of_dipole(mean, axes), potential(&ewald.gather, 0), [0.0, 0.5]));
            self_energies[1] = -ewald.self_field(kernel) * mean.dot(poles.dipole);
            if induced.is_mutual {
                let crossed = [p, d].into_iter().zip(halves);
                pairs.extend(crossed.map(|(dipole, other)| (source_of_dipole(dipole, axes), other, [0.0, 0.5])));
                self_energies[1] = self_energies[1] - ewald.self_field(kernel) * half * d.dot(p);
            }
        }
        // A source times the derivative of its potential that has `more` powers of each of the mesh's coordinates.
        let product = |source: &[Value], potential: &[Value], more: [usize; 3]| {
            let derivatives = powers(2).map(|power| potential[derivative_index([0, 1, 2].map(|a| power[a] + more[a]))]);
            products(source.iter().copied().zip(derivatives))
        };
        let sum = |more: [usize; 3], weight: &dyn Fn([f64; 2]) -> f64| {
            let weights = pairs.iter().map(|&(.., parts)| Value::of(weight(parts)));
            products(pairs.iter().map(|(source, potential, _)| product(source, potential, more)).zip(weights))
        };
        let by = [&poles.parts()[1..], axes.0.map(|axis| axis.0).as_flattened()].concat();
        let slopes = gradient(sum([0; 3], &|_| 1.0) + self_energies[1], &by);
        let (by_multipole, by_axes) = slopes.split_at(Poles::<f64>::PARTS - 1);
        let by_position = [[1, 0, 0], [0, 1, 0], [0, 0, 1]].map(|more| sum(more, &|_| 1.0));
        AtomElectrostatics {
            force: -self.meshes[0].mesh.cartesian(kernel, Vector(by_position)),
            by_multipole: std::array::from_fn(|n| by_multipole[n]),
            energies: [0, 1].map(|term| sum([0; 3], &|parts| parts[term]) + self_energies[term]),
            virial: TENSOR.map(|[a, b]| products((0..3).map(|axis| (by_axes[3 * axis + a], axes[axis][b])))),
        }
    }

    /// The virial from a strain's change of the wave vectors, for the tables of `poles` and `dipoles`.
    ///
    /// With M for the multipoles, and m and D for the mean and half the difference of the two sets, the energy of
    /// polarization is E(M + m) - E(M) - E(D). Without mutual fields m stands for D.
    pub fn virial(&mut self, system: &mut DeviceSystem, poles: Table, dipoles: Option<Table>) -> Result<[f64; 6]> {
        let mut virial = [0.0; 6];
        let mut add =
            |sign: f64, parts: [f64; 6]| virial.iter_mut().zip(parts).for_each(|(sum, part)| *sum += sign * part);
        if let Some(EwaldMesh { mesh, spread, .. }) = self.meshes.first_mut().filter(|_| self.has_permanent) {
            add(1.0, mesh.virial_of(system, spread)?);
        }
        if let (Some(ewald), Some(induced), Some(dipoles)) = (self.meshes.last_mut(), &mut self.induced, dipoles) {
            let mesh = &mut ewald.mesh;
            let mixtures = induced.mixtures.take().map_or_else(|| mesh.spreader(system, 2, 2), Ok)?;
            for is_whole in [true, false] {
                let pass = system.compile(Pass::plain(|kernel| {
                    let permanent = Poles::from_parts(kernel.own_row(poles).first());
                    let ([d, p], half) = (both_sets(&kernel.own_row(dipoles)), Value::of(0.5));
                    let (mean, nothing) = ((d + p) * half, Poles::from_parts([Value::of(0.0); 10]));
                    let second = Poles { dipole: if induced.is_mutual { (d - p) * half } else { mean }, ..nothing };
                    let whole = Poles { dipole: permanent.dipole + mean, ..permanent };
                    let sets = if is_whole { [whole, nothing] } else { [permanent, second] };
                    let sources = sets.map(|set| source(&set, mesh.gradients(kernel)));
                    kernel.own_row(mixtures.table).store_all(0, sources.concat());
                }))?;
                system.run(pass)?;
                add(if is_whole { 1.0 } else { -1.0 }, mesh.virial_of(system, &mixtures)?);
            }
            induced.mixtures = Some(mixtures);
        }
        Ok(virial)
    }
}
