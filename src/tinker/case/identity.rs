//! What the jobs of one run must have in common: the atoms and their parameters.

use crate::error::{Error, Result};
use crate::forcefield::amoeba::{Index, Model, Site};
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};

const CHECKSUM: &str = "checksum ";

/// By what users call it, a value or a checksum. How the dipoles are solved for is no part of it.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Identity(BTreeMap<String, String>);

#[derive(Default)]
struct Sum(crc32fast::Hasher);

impl Sum {
    /// Rounded, so that the last bits of another machine's functions make no difference.
    fn add(&mut self, atoms: &[Index], values: &[f64]) -> &mut Self {
        self.0.update(bytemuck::cast_slice(atoms));
        values.iter().for_each(|&value| self.0.update(&(value as f32 + 0.0).to_le_bytes()));
        self
    }
}

impl Identity {
    pub fn of(Model { sites, neighbors, valence: own, van_der_waals, electrostatics, restraints }: &Model) -> Self {
        let mut all = Self::default();
        all.value("the number of atoms", sites.len());
        all.sum("the bonds", neighbors, &[], |sum, own| sum.add(own, &[0.0]));
        all.sum("the masses", sites, &[], |sum, own| sum.add(&[], &[own.mass]));
        for (name, terms, series) in [
            ("the bond parameters", &own.bonds, own.bond_series),
            ("the Urey-Bradley parameters", &own.urey_bradleys, own.urey_bradley_series),
        ] {
            all.sum(name, terms, &series, |sum, own| sum.add(&own.atoms, &[own.stiffness, own.rest]));
        }
        all.sum("the angle parameters", &own.angles, &own.angle_series, |sum, own| {
            sum.add(&own.atoms, &[own.stiffness, own.rest]).add(own.plane.as_slice(), &[])
        });
        all.sum("the stretch-bend parameters", &own.stretch_bends, &[], |sum, own| sum.add(&own.atoms, &own.couplings));
        let series = [&own.out_of_plane_series[..], &[own.is_allinger.into()]].concat();
        all.sum("the out-of-plane parameters", &own.out_of_plane, &series, |sum, own| {
            sum.add(&own.atoms, &[own.stiffness])
        });
        all.sum("the torsion parameters", &own.torsions, &[], |sum, own| {
            sum.add(&own.atoms, own.series.as_flattened())
        });
        all.sum("the pi-torsion parameters", &own.pi_torsions, &[], |sum, own| sum.add(&own.atoms, &[own.stiffness]));
        all.sum("the stretch-torsion parameters", &own.stretch_torsions, &[], |sum, own| {
            sum.add(&own.atoms, own.couplings.as_flattened())
        });
        all.sum("the angle-torsion parameters", &own.angle_torsions, &[], |sum, own| {
            sum.add(&own.atoms, own.couplings.as_flattened())
        });
        all.sum("the torsion-torsion parameters", &own.torsion_torsions, &[], |sum, term| {
            sum.add(&term.atoms, &own.surfaces[term.surface].energies)
        });
        all.sum("the restraints", restraints, &[], |sum, own| {
            sum.add(&[own.atom], &own.position).add(&own.axes.map(Index::from), &[own.stiffness, own.radius])
        });
        if let Some(own) = van_der_waals {
            let shared = [own.pairs.as_flattened(), &own.buffers, &own.scales].concat();
            all.sum("the van der Waals parameters", sites, &shared, |sum, site| {
                sum.add(&[site.vdw_class], site.reduction.map(|own| own.1).as_slice())
            });
            own.cutoff
                .into_iter()
                .for_each(|ends| all.value("the van der Waals taper and cutoff", ends.map(|end| end as f32)));
            all.value("vdw-correction", own.has_tail);
        }
        let Some(own) = electrostatics else { return all };
        let shared = [&own.scales[..], &[own.coulomb, own.has_permanent.into()]].concat();
        all.sum("the multipoles", sites, &shared, |sum, Site { multipole, frame, axes, .. }| {
            sum.add(&[*frame as Index], &[multipole.charge])
                .add(&axes.map(|own| own.unwrap_or(Index::MAX)), &multipole.dipole);
            sum.add(&[], &multipole.quadrupole)
        });
        own.cutoff.into_iter().for_each(|cutoff| all.value("the cutoff of the multipoles", cutoff as f32));
        if let Some(ewald) = own.ewald {
            all.value("pme-grid", ewald.points);
            all.value(
                "ewald-alpha and pewald-alpha",
                [ewald.permanent, ewald.polarization].map(|own| own.alpha as f32),
            );
            all.value("pme-order and ppme-order", [ewald.permanent.order, ewald.polarization.order]);
        }
        if let Some(own) = &own.polarization {
            let shared = [&own.thole[..], &own.polar_scales, &own.intra_scales, &own.direct_scales, &own.mutual_scales];
            all.sum("the polarization parameters", sites, &shared.concat(), |sum, site| {
                sum.add(&[site.thole_class, site.group], &[site.polarizability])
            });
            all.value("mutual polarization", own.is_mutual);
        }
        all
    }

    fn value(&mut self, name: &str, value: impl std::fmt::Debug) {
        self.0.insert(name.into(), format!("{value:?}"));
    }

    fn sum<T>(
        &mut self,
        name: &str,
        items: &[T],
        shared: &[f64],
        add: impl for<'a> Fn(&'a mut Sum, &T) -> &'a mut Sum,
    ) {
        if !items.is_empty() {
            let mut sum = Sum::default();
            items.iter().fold(sum.add(&[], shared), add);
            self.0.insert(name.into(), format!("{CHECKSUM}{:08x}", sum.0.finalize()));
        }
    }

    /// Refuses to go on from a checkpoint of an `earlier` one that differs.
    pub fn check(&self, earlier: &Self) -> Result<()> {
        const ATOMS: &str = "the number of atoms";
        let difference = |name: &String| match [self, earlier].map(|own| own.0.get(name).map_or("none", String::as_str))
        {
            [now, then] if now == then => None,
            both if both.iter().any(|own| own.starts_with(CHECKSUM)) => Some(format!("{name} differ")),
            [now, then] => Some(format!("{name}: {now}, but the checkpoint has {then}")),
        };
        let names: BTreeSet<_> = self.0.keys().chain(earlier.0.keys()).collect();
        // With other atoms all else differs too.
        let all = difference(&ATOMS.into())
            .map_or_else(|| names.into_iter().filter_map(difference).collect(), |own| vec![own]);
        if all.is_empty() { Ok(()) } else { Err(Error::input(all.join("; "))) }
    }
}
