//! Chooses the splitting parameter and the resolution of an Ewald sum for a requested accuracy of the forces.
//!
//! The estimates of the errors from both cutoffs are those of Kolafa and Perram (Mol. Sim. 9, 351, 1992).

use crate::comm::Communicator;
use crate::domain::Cell;
use crate::error::{Error, Result};
use crate::fft;
use crate::particles::forces::mesh::splines::Aliases;
use crate::particles::{DynamicsSettings, HostAtoms};
use std::f64::consts::{PI, TAU};

const MOST_WAVES: f64 = 2e7;

/// The input of an Ewald sum. Parameters that are `None` are chosen from the accuracy.
#[derive(Clone, Copy, Debug)]
pub struct KspaceSettings {
    /// The rms error of a force, relative to the force between two unit charges at unit distance.
    pub accuracy: f64,
    /// The splitting parameter g: LAMMPS's `gewald`.
    pub splitting: Option<f64>,
    pub method: KspaceMethod,
}

#[derive(Clone, Copy, Debug)]
pub enum KspaceMethod {
    /// A plain sum, with the highest wave number along each axis: LAMMPS's `kmax/ewald`.
    Ewald { waves: Option<[usize; 3]> },
    /// Particle-mesh Ewald, with B-splines of an order from 3 to 7.
    Mesh { points: Option<[usize; 3]>, order: Option<usize> },
}

#[derive(Clone, Copy, Debug)]
pub enum Resolution {
    Waves([usize; 3]),
    Mesh { points: [usize; 3], order: usize },
}

/// The force term of an Ewald sum's reciprocal-space part, with all its parameters chosen.
#[derive(Clone, Copy, Debug)]
pub struct EwaldSum {
    pub splitting: f64,
    /// The Coulomb constant over the dielectric constant.
    pub(super) coulomb: f64,
    pub(super) net_charge: f64,
    pub(super) largest_charge: f64,
    pub(super) atoms: f64,
    /// The requested accuracy, relative to the force between two of the largest charges at unit distance.
    pub(super) relative_accuracy: f64,
    pub(super) resolution: Resolution,
    /// The cell for which the parameters were chosen.
    pub(super) cell: Cell,
}

pub fn edge_lengths(cell: &Cell) -> [f64; 3] {
    cell.edges().map(|[x, y, z]| (x * x + y * y + z * z).sqrt())
}

impl EwaldSum {
    /// Chooses the parameters for the `host` atoms and a real-space `cutoff`. Every rank calls this.
    pub fn new(
        comm: &Communicator,
        host: &HostAtoms,
        settings: &DynamicsSettings,
        wanted: KspaceSettings,
        cutoff: f64,
        dielectric: f64,
    ) -> Result<Self> {
        let (cell, coulomb) = (&settings.first_cell.unwrap_or(host.cell), settings.units.coulomb);
        let charges = || host.atoms.iter().map(|atom| atom.charge);
        let mut sums = [host.atoms.len() as f64, charges().sum(), charges().map(|charge| charge * charge).sum()];
        comm.sum(&mut sums);
        let [atoms, net_charge, squares] = sums;
        if squares == 0.0 {
            return Err(Error::input("a kspace_style needs charges, and no atom has one"));
        }
        if net_charge.abs() > 1e-5 && comm.rank() == 0 {
            let net_charge = net_charge as f32;
            tracing::warn!("the system has a net charge of {net_charge:?}, which a uniform background cancels");
        }
        let largest_charge =
            comm.gather_floats(&[charges().map(f64::abs).fold(0.0, f64::max)]).into_iter().fold(0.0, f64::max);

        // As in LAMMPS, the real and the reciprocal sum may each have the whole error. With a mesh, each may have half.
        let error =
            wanted.accuracy * coulomb * if matches!(wanted.method, KspaceMethod::Ewald { .. }) { 1.0 } else { 0.5 };
        // The last bits of the sum depend on the number of ranks. Rounding it to f32 keeps them out of the parameters.
        let (squared_charge, volume) = (f64::from(squares as f32) * coulomb / dielectric, cell.volume());
        let splitting = wanted.splitting.unwrap_or_else(|| {
            let relative_error = error * (atoms * cutoff * volume).sqrt() / (2.0 * squared_charge);
            (if relative_error < 1.0 { (-relative_error.ln()).sqrt() } else { 1.35 - 0.15 * error.ln() }).max(1.0)
                / cutoff
        });
        let too_fine = |what: &str| {
            Error::input(format!("the kspace_style needs more than {what}; ask for less accuracy or a longer cutoff"))
        };
        let resolution = match wanted.method {
            KspaceMethod::Ewald { waves } => {
                let kmax_for = |period: f64| {
                    let truncation_error = |n: f64| {
                        2.0 * squared_charge * splitting / period / (PI * n * atoms).sqrt()
                            * (-(PI * n / (splitting * period)).powi(2)).exp()
                    };
                    (1..1 << 16).find(|&n| truncation_error(n as f64) <= error).unwrap_or(1 << 16)
                };
                let waves = waves.unwrap_or_else(|| edge_lengths(cell).map(kmax_for));
                if waves.iter().map(|&n| 2.0 * n as f64 + 1.0).product::<f64>() / 2.0 > MOST_WAVES {
                    return Err(too_fine(&format!("{MOST_WAVES} wave vectors, which pppm would not")));
                }
                Resolution::Waves(waves)
            }
            KspaceMethod::Mesh { points, order } => {
                let order = order.unwrap_or((-wanted.accuracy.log10()).round().clamp(5.0, 8.0) as usize);
                let mut spacing = 2.0 / splitting;
                while squared_charge * (mesh_error(spacing * splitting, order) * splitting / (atoms * volume)).sqrt()
                    > error
                    && spacing * splitting > 1e-3
                {
                    spacing *= 0.97;
                }
                let points =
                    points.unwrap_or_else(|| edge_lengths(cell).map(|period| (period / spacing).ceil() as usize));
                if points.iter().any(|&count| count > fft::LONGEST) {
                    return Err(too_fine(&format!("{} mesh points along an axis", fft::LONGEST)));
                }
                Resolution::Mesh { points: points.map(|count| fft::good_length(count.max(order))), order }
            }
        };
        let (coulomb, relative_accuracy) =
            (coulomb / dielectric, wanted.accuracy * dielectric / largest_charge.powi(2));
        Ok(Self { splitting, coulomb, net_charge, largest_charge, atoms, relative_accuracy, resolution, cell: *cell })
    }
}

/// The integral over space of the squared error in the force between two unit charges, in units in which the splitting
/// is 1 (Ballenegger, Cerda and Holm, J. Chem. Theory Comput. 8, 936, 2012).
fn mesh_error(spacing: f64, order: usize) -> f64 {
    const SAMPLES: usize = 16;
    /// An allowance for an atom's spurious force on itself, which the integral leaves out.
    const SELF_FORCE: f64 = 2.0;
    let highest_wave = (PI / spacing).min(12.0);
    let waves = (0..SAMPLES).map(|n| (n as f64 + 0.5) * highest_wave / SAMPLES as f64);
    let by_wave: Vec<_> = waves.map(|wave| (wave, Aliases::of(wave * spacing / TAU, order))).collect();
    let mut sum = 0.0;
    for point in 0..SAMPLES.pow(3) {
        let axes = [point % SAMPLES, point / SAMPLES % SAMPLES, point / SAMPLES.pow(2)].map(|n| by_wave[n]);
        let squared: f64 = axes.iter().map(|(wave, _)| wave * wave).sum();
        let excess: f64 = axes.iter().map(|(_, aliases)| aliases.power.ln_1p()).sum();
        let aliased = |(wave, aliases): &(f64, Aliases)| {
            let others = 2.0 * excess - aliases.power.ln_1p();
            others.exp_m1() * wave * wave + others.exp() * aliases.slope * (TAU / spacing).powi(2)
        };
        let squared_error =
            squared * (-2.0 * excess).exp_m1().powi(2) + axes.iter().map(aliased).sum::<f64>() * (-4.0 * excess).exp();
        sum += (4.0 * PI * (-squared / 4.0).exp() / squared).powi(2) * squared_error;
    }
    let truncation = 8.0 * spacing / PI * (-(PI / spacing).powi(2) / 2.0).exp();
    SELF_FORCE * sum * (highest_wave / (PI * SAMPLES as f64)).powi(3) + truncation
}
