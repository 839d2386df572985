//! The terms of the energy that a model has, and their numbers of interactions.

use crate::forcefield::amoeba::{AmoebaModel, TERMS};
use crate::particles::EnergyVirial;

/// A term of the energy that a model has.
#[derive(Clone)]
pub struct PresentTerm {
    pub name: &'static str,
    /// What Tinker's `analyze` calls the term.
    pub title: &'static str,
    /// The number of its interactions on all ranks, unless they are pairs within a cutoff.
    pub count: Option<usize>,
}

#[derive(Clone)]
pub struct PresentTerms {
    pub terms: Vec<PresentTerm>,
    in_plane_angles: usize,
}

impl PresentTerms {
    /// Every rank calls this.
    pub fn of(model: &AmoebaModel) -> Self {
        let AmoebaModel { share, valence, van_der_waals, electrostatics, restraints, .. } = model;
        let present = |name| {
            let counted = |title, count: usize| (count > 0).then_some(PresentTerm { name, title, count: Some(count) });
            let listed = |title, count_here: usize| counted(title, share.summed([count_here])[0]);
            let paired = |title, is_present: bool| is_present.then_some(PresentTerm { name, title, count: None });
            match name {
                "bond" => listed("Bond Stretching", valence.bonds.len()),
                "angle" => listed("Angle Bending", valence.angles.len()),
                "stretch_bend" => listed("Stretch-Bend", valence.stretch_bends.len()),
                "urey_bradley" => listed("Urey-Bradley", valence.urey_bradleys.len()),
                "out_of_plane" => listed("Out-of-Plane Bend", valence.out_of_plane.len()),
                "torsion" => listed("Torsional Angle", valence.torsions.len()),
                "pi_torsion" => listed("Pi-Orbital Torsion", valence.pi_torsions.len()),
                "stretch_torsion" => listed("Stretch-Torsion", valence.stretch_torsions.len()),
                "angle_torsion" => listed("Angle-Torsion", valence.angle_torsions.len()),
                "torsion_torsion" => listed("Torsion-Torsion", valence.torsion_torsions.len()),
                "vdw" => paired("Van der Waals", van_der_waals.is_some()),
                "multipole" => paired("Atomic Multipoles", electrostatics.iter().any(|term| term.has_permanent)),
                "polarization" => paired("Polarization", electrostatics.iter().any(|term| term.polarization.is_some())),
                _ => counted("Geometric Restraints", restraints.len()),
            }
        };
        let [in_plane_angles] = share.summed([valence.angles.iter().filter(|angle| angle.plane.is_some()).count()]);
        Self { terms: TERMS.into_iter().filter_map(present).collect(), in_plane_angles }
    }

    pub fn energies(&self, sums: &EnergyVirial) -> Vec<(&'static str, f64)> {
        self.terms.iter().map(|term| (term.name, sums.named(term.name))).collect()
    }

    /// The number of interactions of each term that has a list of them.
    pub fn counts(&self) -> Vec<(&'static str, usize)> {
        let listed = self.terms.iter().filter_map(|term| Some((term.name, term.count?)));
        listed.chain((self.in_plane_angles > 0).then_some(("angle_in_plane", self.in_plane_angles))).collect()
    }
}
