//! What the jobs of one run must have in common: the atoms and their parameters.

use crate::error::{Error, Result};
use crate::forcefield::amoeba::{AmoebaModel, AmoebaSite, AtomIndex};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

const CHECKSUM: &str = "checksum ";

/// A value or a checksum for each part of a model, under the name that messages give it. Checkpoints store these names.
/// The settings of the dipole solver are left out.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct ModelIdentity(BTreeMap<String, String>);

#[derive(Default)]
struct Checksum(crc32fast::Hasher);

impl Checksum {
    /// Adds the `values` rounded to f32, so that the last bits of another machine's functions make no difference.
    fn add(&mut self, atoms: &[AtomIndex], values: &[f64]) -> &mut Self {
        self.0.update(bytemuck::cast_slice(atoms));
        values.iter().for_each(|&value| self.0.update(&(value as f32 + 0.0).to_le_bytes()));
        self
    }
}

impl ModelIdentity {
    pub fn of(model: &AmoebaModel) -> Self {
        let AmoebaModel { sites, neighbors, valence, van_der_waals, electrostatics, restraints } = model;
        let mut all = Self::default();
        all.value("the number of atoms", sites.len());
        all.sum("the bonds", neighbors, &[], |sum, bonded| sum.add(bonded, &[0.0]));
        all.sum("the masses", sites, &[], |sum, site| sum.add(&[], &[site.mass]));
        for (name, terms, series) in [
            ("the bond parameters", &valence.bonds, valence.bond_series),
            ("the Urey-Bradley parameters", &valence.urey_bradleys, valence.urey_bradley_series),
        ] {
            all.sum(name, terms, &series, |sum, term| sum.add(&term.atoms, &[term.stiffness, term.rest]));
        }
        all.sum("the angle parameters", &valence.angles, &valence.angle_series, |sum, term| {
            sum.add(&term.atoms, &[term.stiffness, term.rest]).add(term.plane.as_slice(), &[])
        });
        all.sum("the stretch-bend parameters", &valence.stretch_bends, &[], |sum, term| {
            sum.add(&term.atoms, &term.couplings)
        });
        let series = [&valence.out_of_plane_series[..], &[valence.is_allinger.into()]].concat();
        all.sum("the out-of-plane parameters", &valence.out_of_plane, &series, |sum, term| {
            sum.add(&term.atoms, &[term.stiffness])
        });
        all.sum("the torsion parameters", &valence.torsions, &[], |sum, term| {
            sum.add(&term.atoms, term.series.as_flattened())
        });
        all.sum("the pi-torsion parameters", &valence.pi_torsions, &[], |sum, term| {
            sum.add(&term.atoms, &[term.stiffness])
        });
        all.sum("the stretch-torsion parameters", &valence.stretch_torsions, &[], |sum, term| {
            sum.add(&term.atoms, term.couplings.as_flattened())
        });
        all.sum("the angle-torsion parameters", &valence.angle_torsions, &[], |sum, term| {
            sum.add(&term.atoms, term.couplings.as_flattened())
        });
        all.sum("the torsion-torsion parameters", &valence.torsion_torsions, &[], |sum, term| {
            sum.add(&term.atoms, &valence.surfaces[term.surface].energies)
        });
        all.sum("the restraints", restraints, &[], |sum, restraint| {
            sum.add(&[restraint.atom], &restraint.position)
                .add(&restraint.axes.map(AtomIndex::from), &[restraint.stiffness, restraint.radius])
        });
        if let Some(vdw) = van_der_waals {
            let shared = [vdw.pairs.as_flattened(), &vdw.buffers, &vdw.scales].concat();
            all.sum("the van der Waals parameters", sites, &shared, |sum, site| {
                sum.add(&[site.vdw_class], site.reduction.map(|(_, factor)| factor).as_slice())
            });
            if let Some(ends) = vdw.cutoff {
                all.value("the van der Waals taper and cutoff", ends.map(|end| end as f32));
            }
            all.value("vdw-correction", vdw.has_tail);
        }
        let Some(electrostatics) = electrostatics else { return all };
        let shared =
            [&electrostatics.scales[..], &[electrostatics.coulomb, electrostatics.has_permanent.into()]].concat();
        all.sum("the multipoles", sites, &shared, |sum, AmoebaSite { multipole, frame, axes, .. }| {
            sum.add(&[*frame as AtomIndex], &[multipole.charge])
                .add(&axes.map(|atom| atom.unwrap_or(AtomIndex::MAX)), &multipole.dipole);
            sum.add(&[], &multipole.quadrupole)
        });
        electrostatics.cutoff.into_iter().for_each(|cutoff| all.value("the cutoff of the multipoles", cutoff as f32));
        if let Some(ewald) = electrostatics.ewald {
            all.value("pme-grid", ewald.points);
            let sums = [ewald.permanent, ewald.polarization];
            all.value("ewald-alpha and pewald-alpha", sums.map(|sum| sum.alpha as f32));
            all.value("pme-order and ppme-order", sums.map(|sum| sum.order));
        }
        if let Some(polar) = &electrostatics.polarization {
            let scales = [polar.polar_scales, polar.intra_scales, polar.direct_scales, polar.mutual_scales];
            let shared = [&polar.damping[..], scales.as_flattened()];
            all.sum("the polarization parameters", sites, &shared.concat(), |sum, site| {
                sum.add(&[site.thole_class, site.group], &[site.polarizability])
            });
            all.value("mutual polarization", polar.is_mutual);
        }
        all
    }

    fn value(&mut self, name: &str, value: impl std::fmt::Debug) {
        self.0.insert(name.into(), format!("{value:?}"));
    }

    /// Enters a checksum of the `shared` parameters and of what `add` takes from each of the `items`, if there are any.
    fn sum<T>(
        &mut self,
        name: &str,
        items: &[T],
        shared: &[f64],
        add: impl for<'a> Fn(&'a mut Checksum, &T) -> &'a mut Checksum,
    ) {
        if !items.is_empty() {
            let mut sum = Checksum::default();
            items.iter().fold(sum.add(&[], shared), add);
            self.0.insert(name.into(), format!("{CHECKSUM}{:08x}", sum.0.finalize()));
        }
    }

    /// Refuses to continue from a checkpoint whose `earlier` identity differs from this one.
    pub fn check(&self, earlier: &Self) -> Result<()> {
        const ATOMS: &str = "the number of atoms";
        let difference =
            |name: &String| match [self, earlier].map(|identity| identity.0.get(name).map_or("none", String::as_str)) {
                [now, then] if now == then => None,
                both if both.iter().any(|value| value.starts_with(CHECKSUM)) => Some(format!("{name} differ")),
                [now, then] => Some(format!("{name}: {now}, but the checkpoint has {then}")),
            };
        let mut names = self.0.clone();
        names.extend(earlier.0.clone());
        // With other atoms all else differs too.
        let all =
            difference(&ATOMS.into()).map_or_else(|| names.keys().filter_map(difference).collect(), |one| vec![one]);
        if all.is_empty() { Ok(()) } else { Err(Error::input(all.join("; "))) }
    }
}
