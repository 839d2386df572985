//! A fingerprint of the atoms and their parameters, by which a resumed job checks that the model has not changed.

use crate::comm::{Communicator, checksum};
use crate::error::{Error, Result};
use crate::forcefield::amoeba::{AmoebaModel, AmoebaSite, AtomIndex, BondStretch, Valence};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::slice::from_ref;

const CHECKSUM: &str = "checksum ";

/// A value or a checksum for each part of a model, under the name that messages give it. Checkpoints store these names.
/// The settings of the dipole solver are left out.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct ModelIdentity(BTreeMap<String, String>);

type TermParts<'a> = (&'a [AtomIndex], &'a [f64]);

/// The CRC-32 of some bytes, and their number.
#[derive(Default)]
struct Checksum(crc32fast::Hasher, u64);

impl Checksum {
    /// Adds the `values` rounded to f32, so that the last bits of another machine's functions make no difference.
    fn add(mut self, atoms: &[AtomIndex], values: &[f64]) -> Self {
        self.0.update(bytemuck::cast_slice(atoms));
        values.iter().for_each(|&value| self.0.update(&(value as f32 + 0.0).to_le_bytes()));
        Self(self.0, self.1 + (size_of_val(atoms) + values.len() * size_of::<f32>()) as u64)
    }
}

/// The entries of a [`ModelIdentity`] so far. Every rank calls the methods.
struct Entries<'a>(&'a Communicator, BTreeMap<String, String>);

impl<'a> Entries<'a> {
    fn value(&mut self, name: &str, value: impl std::fmt::Debug) {
        self.1.insert(name.into(), format!("{value:?}"));
    }

    /// Enters the checksum of a `kind` of bonded term, where `parts` gives the atoms and the parameters of one term.
    fn terms<T>(&mut self, kind: &str, terms: &'a [T], shared: &[f64], parts: impl Fn(&'a T) -> TermParts<'a>) {
        self.sum(&format!("the {kind} parameters"), terms, shared, |sum, term| sum.add(parts(term).0, parts(term).1));
    }

    /// Enters a checksum of the `shared` parameters and of what `add` takes from each of the `items` of one rank after
    /// the other, if there are any.
    fn sum<T>(&mut self, name: &str, items: &'a [T], shared: &[f64], add: impl Fn(Checksum, &'a T) -> Checksum) {
        let Checksum(own, bytes) = items.iter().fold(Checksum::default(), add);
        let by_rank = self.0.concatenated(&[[own.finalize().into(), bytes]]);
        if by_rank.iter().any(|&[_, bytes]| bytes > 0) {
            let start = Checksum::default().add(&[], shared).0.finalize();
            let sum = by_rank.iter().fold(start, |sum, &[part, bytes]| checksum::concatenated(sum, part as u32, bytes));
            self.1.insert(name.into(), format!("{CHECKSUM}{sum:08x}"));
        }
    }
}

impl ModelIdentity {
    /// Every rank calls this, and gets the identity of the whole model.
    pub fn of(model: &AmoebaModel) -> Self {
        let AmoebaModel { share, sites, neighbors, valence, van_der_waals, electrostatics, restraints } = model;
        let mut all = Entries(&share.comm, BTreeMap::new());
        all.value("the number of atoms", share.total);
        all.sum("the bonds", neighbors, &[], |sum, bonded| sum.add(bonded, &[0.0]));
        all.sum("the masses", sites, &[], |sum, site| sum.add(&[], &[site.mass]));
        let spring = |sum: Checksum, term: &BondStretch| sum.add(&term.atoms, &[term.stiffness, term.rest]);
        all.sum("the bond parameters", &valence.bonds, &valence.bond_series, spring);
        all.sum("the Urey-Bradley parameters", &valence.urey_bradleys, &valence.urey_bradley_series, spring);
        all.sum("the angle parameters", &valence.angles, &valence.angle_series, |sum, term| {
            sum.add(&term.atoms, &[term.stiffness, term.rest]).add(term.plane.as_slice(), &[])
        });
        all.terms("stretch-bend", &valence.stretch_bends, &[], |term| (&term.atoms, &term.couplings));
        let series = [&valence.out_of_plane_series[..], &[valence.is_allinger.into()]].concat();
        all.terms("out-of-plane", &valence.out_of_plane, &series, |term| (&term.atoms, from_ref(&term.stiffness)));
        all.terms("torsion", &valence.torsions, &[], |term| (&term.atoms, term.series.as_flattened()));
        all.terms("pi-torsion", &valence.pi_torsions, &[], |term| (&term.atoms, from_ref(&term.stiffness)));
        let Valence { stretch_torsions, angle_torsions, torsion_torsions, surfaces, .. } = valence;
        all.terms("stretch-torsion", stretch_torsions, &[], |term| (&term.atoms, term.couplings.as_flattened()));
        all.terms("angle-torsion", angle_torsions, &[], |term| (&term.atoms, term.couplings.as_flattened()));
        all.terms("torsion-torsion", torsion_torsions, &[], |term| (&term.atoms, &surfaces[term.surface].energies));
        // Every rank has all restraints.
        let restraints = if share.comm.rank() == 0 { &restraints[..] } else { &[] };
        all.sum("the restraints", restraints, &[], |sum, restraint| {
            sum.add(&[restraint.atom], &restraint.position)
                .add(&restraint.axes.map(AtomIndex::from), &[restraint.stiffness, restraint.radius])
        });
        if let Some(vdw) = van_der_waals {
            let shared = [vdw.pairs.as_flattened(), &vdw.buffers, &vdw.scales].concat();
            all.sum("the van der Waals parameters", sites, &shared, |sum, site| {
                sum.add(&[site.vdw_class], site.reduction.map(|(_, factor)| factor).as_slice())
            });
            vdw.cutoff.iter().for_each(|ends| all.value("the van der Waals taper and cutoff", ends.map(|r| r as f32)));
            all.value("vdw-correction", vdw.has_tail);
        }
        let Some(electrostatics) = electrostatics else { return Self(all.1) };
        let constants = [electrostatics.coulomb, electrostatics.has_permanent.into()];
        let shared = [&electrostatics.scales[..], &constants].concat();
        all.sum("the multipoles", sites, &shared, |sum, AmoebaSite { multipole, frame, axes, .. }| {
            let (frame, axes) = (*frame as AtomIndex, axes.map(|atom| atom.unwrap_or(AtomIndex::MAX)));
            sum.add(&[frame], &[multipole.charge]).add(&axes, &multipole.dipole).add(&[], &multipole.quadrupole)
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
        Self(all.1)
    }

    /// Refuses to continue from a checkpoint whose `earlier` identity differs from this one.
    pub fn check(&self, earlier: &Self) -> Result<()> {
        let difference = |name: &str| match [self, earlier].map(|of| of.0.get(name).map_or("none", String::as_str)) {
            [now, then] if now == then => None,
            both if both.iter().any(|value| value.starts_with(CHECKSUM)) => Some(format!("{name} differ")),
            [now, then] => Some(format!("{name}: {now}, but the checkpoint has {then}")),
        };
        let mut names = self.0.clone();
        names.extend(earlier.0.clone());
        let all: Vec<_> = names.keys().filter_map(|name| difference(name)).collect();
        // If the number of atoms differs then so does everything else, and it alone is reported.
        let all = difference("the number of atoms").map_or(all, |only| vec![only]);
        if all.is_empty() { Ok(()) } else { Err(Error::input(all.join("; "))) }
    }
}
