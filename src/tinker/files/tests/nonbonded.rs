//! Pairs, frames, damping and cutoffs.

use super::*;
use crate::forcefield::amoeba::VanDerWaals;
use crate::forcefield::multipole::{FrameKind, Polarization};

fn van_der_waals(key: &str) -> VanDerWaals {
    dimer(key).unwrap().model.van_der_waals.unwrap()
}

fn electrostatics(key: &str) -> Electrostatics {
    dimer(key).unwrap().model.electrostatics.unwrap()
}

fn polarization(key: &str) -> Polarization {
    electrostatics(key).polarization.unwrap()
}

#[test]
fn unlike_atoms_combine_by_the_rules() {
    let sixth = 2f64.powf(1.0 / 6.0);
    for (rules, expected) in [
        ("", [65.0 / 17.0, 0.16 / 9.0]),
        ("radiusrule arithmetic\nepsilonrule arithmetic", [2.5, 0.025]),
        ("radiusrule geometric\nepsilonrule geometric\nradiussize radius", [4.0, 0.02]),
        ("radiusrule geometric\nepsilonrule harmonic\nradiustype sigma", [2.0 * sixth, 0.016]),
        ("epsilonrule w-h", [65.0 / 17.0, 0.04 * 64.0 / 4097.0]),
        ("vdwpr 2 1 3.0 0.5\nradiussize radius", [3.0, 0.5]),
        ("vdw 2 0.0 0.01", [1.0, 0.0]),
    ] {
        let pairs = van_der_waals(&format!("vdw 1 4.0 0.04\nvdw 2 1.0 0.01\n{rules}")).pairs;
        assert_close(pairs[1], expected);
        assert_eq!(pairs[1], pairs[2]);
    }
    let sites = dimer("vdw 1 3.4 0.1 0.5").unwrap().model.sites;
    assert_eq!([sites[3].reduction, sites[4].reduction], [None, Some((3, 0.91))]);
    let by = |index| van_der_waals(&format!("atom 2 1 H \"h\" 1 1.0 1\nvdwterm only\nvdwindex {index}")).classes;
    assert_eq!([by("class"), by("type")], [1, 2]);
}

#[test]
fn constants_have_tinkers_defaults_and_large_scales_divide() {
    assert_eq!(van_der_waals("vdw-14-scale 2.0\nvdw-13-scale 0.1").scales, [0.0, 0.1, 0.5, 1.0]);
    assert_eq!(van_der_waals("gamma-halgren 0.2").buffers, [0.07, 0.2]);
    assert_eq!(electrostatics("electric 300\ndielectric 4").coulomb, 75.0);
    let (usual, given) = (polarization(""), polarization("polarization DIRECT\npolar-predict NONE\nusolve-cutoff 0"));
    assert_eq!((usual.is_mutual, usual.predicts, usual.near_cutoff, usual.tolerance), (true, true, 4.5, 1e-6));
    assert_eq!((given.is_mutual, given.predicts, given.near_cutoff), (false, false, 0.0));
    assert_eq!([usual.intra_scales, usual.direct_scales], [[0.0, 0.0, 0.5, 1.0], [0.0, 1.0, 1.0, 1.0]]);
}

#[test]
fn the_smaller_thole_constant_counts_unless_a_pair_has_its_own() {
    let between = |key, [a, b]: [usize; 2]| {
        let AmoebaModel { sites, electrostatics, .. } = dimer(key).unwrap().model;
        let Polarization { damping: thole, classes, .. } = electrostatics.unwrap().polarization.unwrap();
        thole[sites[a].thole_class as usize * classes + sites[b].thole_class as usize]
    };
    assert_eq!(polarization("").classes, 1);
    assert_eq!(between("polarize 1 0.8 0.2 2", [0, 4]), 0.2);
    assert_eq!(between("polarize 1 0.8 2", [0, 4]), 0.39);
    assert_eq!(between("polarize 1 0.0 0.39 2", [0, 4]), 0.0);
    assert_eq!([[0, 4], [4, 0], [0, 3]].map(|pair| between("polpair 2 1 0.5", pair)), [0.5, 0.5, 0.39]);
    assert_eq!([[3, 1], [0, 1]].map(|pair| between("polarize -4 1.0 0.1", pair)), [0.1, 0.39]);
}

#[test]
fn groups_join_along_listed_bonds() {
    let of = |key| {
        let AssignedModel { model, warnings, .. } = dimer(key).unwrap();
        (model.sites.iter().map(|site| site.group).collect::<Vec<_>>(), warnings.len())
    };
    assert_eq!(of("polarize 1 0.8 0.39\npolarize 2 0.5 0.39"), (vec![0, 1, 2, 3, 4, 5], 0));
    assert_eq!(of("polarize 1 0.8 0.39"), (vec![0, 0, 0, 3, 3, 3], 1));
}

#[test]
fn multipoles_of_the_key_come_first_within_a_pass() {
    let site = |head: &str, atom: usize| {
        let site = dimer(&format!("multipole {head}\n0 0 0\n0\n0 0\n0 0 0")).unwrap().model.sites[atom];
        (site.frame, site.axes, site.multipole.charge)
    };
    assert_eq!(site("1 2 2 0.5", 3), (FrameKind::ZThenX, [Some(4), Some(5), None], 0.5));
    assert_eq!(site("1 2 0.5", 3), (FrameKind::Bisector, [Some(4), Some(5), None], -0.51966));
    assert_eq!(site("-4 6 0.5", 3), (FrameKind::ZOnly, [Some(5), None, None], 0.5));
    assert_eq!(site("-4 1 -5 -6 0.5", 3), (FrameKind::ZBisect, [Some(0), Some(4), Some(5)], 0.5));
    assert_eq!(site("-4 1", 3), (FrameKind::None, [None; 3], 1.0));
    assert_eq!(site("-4 1", 0).0, FrameKind::Bisector);
}

#[test]
fn cutoffs_follow_the_cell_and_the_keywords() {
    for (key, taper, cutoff) in [
        ("vdw-correction", None, None),
        ("cutoff 10", Some([9.0, 10.0]), Some(10.0)),
        ("a-axis 18", Some([8.1, 9.0]), Some(9.0)),
        ("a-axis 30\newald\nmpole-cutoff 5\nvdw-taper 8", Some([8.0, 9.0]), Some(7.0)),
        ("a-axis 30\newald\ncutoff 12\ntaper 0.5", Some([6.0, 12.0]), Some(12.0)),
        ("a-axis 30\newald\ncutoff 12\newald-cutoff 8\ntruncate", Some([12.0, 12.0]), Some(8.0)),
    ] {
        let found = van_der_waals(key);
        assert_eq!((found.cutoff, electrostatics(key).cutoff, found.has_tail), (taper, cutoff, false), "{key}");
    }
    let AssignedModel { model, warnings, .. } = dimer("vdw-cutoff 10\ncutoff 8").unwrap();
    assert_eq!(model.van_der_waals.unwrap().cutoff, Some([7.2, 8.0]));
    assert_eq!(warnings, ["in.key:1: as in Tinker, the `cutoff` of line 2 replaces this `vdw-cutoff`"]);
}

#[test]
fn the_mesh_is_raised_to_small_factors_and_polarization_has_its_own_splitting() {
    let ewald = |key: &str| electrostatics(&format!("a-axis 20\nb-axis 35\nc-axis 62.23\newald\n{key}")).ewald.unwrap();
    let grids = ["", "pme-grid 25", "pme-grid 8 2047"].map(|key| ewald(key).points);
    assert_eq!(grids, [[24, 48, 80], [30; 3], [16, 2048, 16]]);
    let given = ewald("ewald-alpha 0.4\npme-order 6");
    assert_eq!((given.permanent.alpha, given.permanent.order, given.polarization.order), (0.4, 6, 5));
    assert_close([libm::erfc(7.0 * given.polarization.alpha) / 7.0 * 1e8], [1.0]);
}

#[test]
fn impossible_cells_and_meshes_are_refused() {
    for (key, expected) in [
        ("ewald", "in.key:1: `ewald` needs a periodic cell"),
        ("a-axis 17", "less than twice the default `vdw-cutoff` of 9.0; the largest cutoff that fits is 8.5"),
        ("a-axis 20\ngamma 60\ncutoff 9", "in.key:3: the box is 17.321 angstrom between opposite faces"),
        ("a-axis 20\newald\newald-cutoff 10.1", "`ewald-cutoff` of 10.1; the largest cutoff that fits is 10"),
        ("a-axis 20\nalpha 10\nbeta 10", "in.key:3: no cell has the angles 10.0, 10.0 and 90.0"),
        ("a-axis 20\newald\npme-order 3", "in.key:3: `pme-order`: its value must be a whole number from 4 to 12"),
        ("a-axis 20\newald\nppme-order 13", "from 4 to 12, not `13`"),
        ("a-axis 20\newald\npme-grid 20 2049", "from 1 to 2048, not `2049`"),
        ("a-axis 2000\newald", "needs a grid of [2400, 2400, 2400] for this cell, but 2048 is the most"),
    ] {
        assert_refused(dimer(key), expected);
    }
}
