//! Which record a bonded term takes.

use super::*;
use crate::forcefield::amoeba::Valence;

fn only(term: &str, geometry: &XyzFrame, records: &str) -> Result<Valence> {
    Ok(assigned(geometry, &with_atoms(records), &format!("{term} only"))?.model.valence)
}

fn chain(types: &[u32]) -> XyzFrame {
    molecule(types, &(1..types.len()).map(|atom| [atom, atom + 1]).collect::<Vec<_>>())
}

/// A ring, with one more atom bonded to its first.
fn ring(size: usize) -> XyzFrame {
    let bonds: Vec<_> = (1..=size).map(|atom| [atom, atom % size + 1]).chain([[1, size + 1]]).collect();
    molecule(&vec![1; size + 1], &bonds)
}

#[test]
fn a_missing_record_names_its_atoms() {
    let without = |record: &str| assigned(&geometry(DIMER), &water::PARAMETERS.replace(record, "#"), "");
    let (oxygen, hydrogen) = ("1 (O, type 1, class 1)", "2 (H, type 2, class 2)");
    assert_refused(without("atom 2"), "in.xyz: there is no `atom` record for atom 2 (H, type 2) in in.prm or the key");
    assert_refused(without("bond 1"), &format!("no `bond` record for atoms {oxygen}, {hydrogen} in"));
    assert_refused(without("angle 2"), &format!("no `angle` record for atoms {hydrogen}, {oxygen}, 3 (H"));
    for word in ["vdw", "multipole", "polarize"] {
        let warning =
            format!("there is no `{word}` record, so zero is taken, for atom {hydrogen} and 3 more of its type");
        assert!(without(&format!("{word} 2")).unwrap().warnings.contains(&warning), "{word}");
    }
    let misfit = assigned(&geometry(DIMER), &water::PARAMETERS.replace("multipole 2 1 2", "multipole 2 1 1"), "");
    assert_refused(misfit, &format!("a frame that fits atom {hydrogen}, which is bonded to atom {oxygen}"));
    assert_refused(only("torsionterm", &chain(&[1, 2, 3, 4]), ""), "no `torsion` record for atoms 1 (X, type 1");
    assert_refused(only("angleterm", &chain(&[1, 2, 3]), "anglef 3 2 1 40 180 4"), "in.prm:10: `anglef` asks for");
    let unpolarized = without("polarize ").unwrap();
    assert_eq!(unpolarized.warnings, ["there are no `polarize` records, so the energy lacks their term"]);
}

#[test]
fn the_last_record_of_the_key_wins_and_else_the_first_of_the_parameters() {
    let parameters = with_atoms("bond 1 2 100 1.1\nbond 2 1 200 1.2\nbondunit 2");
    let bond = |key| assigned(&chain(&[2, 1]), &parameters, key).unwrap().model.valence.bonds[0];
    assert_eq!((bond("").stiffness, bond("").rest), (200.0, 1.1));
    assert_eq!(bond("bond 1 2 300 1.3\nbond 2 1 400 1.4\nbondunit 1").stiffness, 400.0);
}

#[test]
fn small_rings_take_their_own_records() {
    let records = |word: &str, classes: &str, tail: &str, sizes: &[u32]| -> String {
        let special = sizes.iter().map(|size| format!("{word}{size} {classes} {size} {tail}\n"));
        special.chain([format!("{word} {classes} 9 {tail}\n")]).collect()
    };
    let bonds_and_angles = records("bond", "1 1", "1.5", &[3, 4, 5]) + &records("angle", "1 1 1", "100", &[3, 4, 5]);
    let all = bonds_and_angles + &records("torsion", "1 1 1 1", "0 1", &[4, 5]);
    for size in 3..=6 {
        let AssignedModel { model, warnings, .. } =
            assigned(&ring(size), &with_atoms(&all), "nonbondterm none").unwrap();
        let Valence { bonds, angles, torsions, .. } = model.valence;
        let expected = |atoms: &[u32]| if size == 6 || atoms.contains(&(size as u32)) { 9.0 } else { size as f64 };
        assert_eq!([bonds.len(), angles.len()], [size + 1, size + 2]);
        assert_eq!(torsions.len(), if size == 3 { 2 } else { size + 2 });
        assert!(bonds.iter().all(|bond| bond.stiffness == expected(&bond.atoms)) && warnings.is_empty());
        assert!(angles.iter().all(|angle| angle.stiffness == expected(&angle.atoms)));
        assert!(torsions.iter().all(|torsion| torsion.series[0][0] == expected(&torsion.atoms)));
    }
    assert_refused(only("bondterm", &ring(5), &all.replace("bond5 1 1", "bond5 1 2")), "no `bond5` record for atoms 1");
    let only_size_five = with_atoms(&records("bond", "1 1", "1.5", &[5]));
    for (size, stiffness, warnings) in [(4, 9.0, 0), (5, 9.0, 1)] {
        let assigned = assigned(&ring(size), &only_size_five, "bondterm only").unwrap();
        assert_eq!((assigned.model.valence.bonds[0].stiffness, assigned.warnings.len()), (stiffness, warnings));
    }
}

#[test]
fn angles_count_hydrogens_and_fall_back_on_the_plane() {
    let center = molecule(&[1, 2, 9, 9], &[[1, 2], [1, 3], [1, 4]]);
    let records = "angle 2 1 9 10 100 101 102\nangle 9 1 9 20 0 111\nanglep 9 1 9 30 120\nangleunit 0.001";
    let angles = only("angleterm", &center, records).unwrap().angles;
    let found: Vec<_> = angles.iter().map(|angle| (angle.atoms, angle.plane, angle.rest)).collect();
    assert_eq!(found, [([1, 0, 2], None, 101.0), ([1, 0, 3], None, 101.0), ([2, 0, 3], Some(1), 120.0)]);
    assert_close([angles[0].stiffness * 1f64.to_radians().powi(2)], [0.01]);

    let bends =
        only("opbendterm", &center, "opbend 0 1 0 0 1\nopbend 2 1 0 0 2\nopbend 9 1 9 2 3").unwrap().out_of_plane;
    let found: Vec<_> = bends.iter().map(|bend| (bend.atoms, bend.stiffness)).collect();
    assert_eq!(found, [([1, 0, 2, 3], 2.0), ([2, 0, 1, 3], 3.0), ([3, 0, 1, 2], 3.0)]);
    assert_refused(only("opbendterm", &center, "opbend 2 1 0 0 2"), "no `opbend` record for atoms 3 (X");
}

#[test]
fn torsions_prefer_fewer_wildcards() {
    let records = ["0 2 3 0 1 0 1", "0 3 2 1 2 0 1", "0 2 3 4 3 0 1", "4 3 2 1 4 180 1"];
    for (count, expected) in [(1, [1.0, 0.0]), (3, [2.0, 0.0]), (4, [4.0, 180.0])] {
        let records: String = records[..count].iter().map(|record| format!("torsion {record}\n")).collect();
        assert_eq!(only("torsionterm", &chain(&[1, 2, 3, 4]), &records).unwrap().torsions[0].series[0], expected);
    }
}

#[test]
fn cross_terms_follow_the_direction_of_their_records() {
    let records = "bond 1 2 1 1.2\nbond 2 3 1 2.3\nbond 3 4 1 3.4\nangle 1 2 3 1 123\nangle 2 3 4 1 134\n\
        torsion 1 2 3 4 0 180 2 1 30 3\nstrbnd 3 2 1 7 8\nstrtors 4 3 2 1 1 2 3 4 5 6 7 8 9\n\
        angtors 4 3 2 1 1 2 3 4 5 6";
    let of = |term| only(term, &chain(&[1, 2, 3, 4]), records).unwrap();
    let [bend] = of("strbndterm").stretch_bends[..] else { panic!() };
    assert_eq!((bend.atoms, bend.couplings, bend.lengths, bend.angle), ([0, 1, 2], [8.0, 7.0], [1.2, 2.3], 123.0));
    let [stretch] = of("strtorterm").stretch_torsions[..] else { panic!() };
    assert_eq!((stretch.atoms, stretch.lengths, stretch.phases), ([3, 2, 1, 0], [3.4, 2.3, 1.2], [0.0, 180.0, 30.0]));
    let [angle] = of("angtorterm").angle_torsions[..] else { panic!() };
    assert_eq!((angle.angles, angle.couplings[1]), ([134.0, 123.0], [4.0, 5.0, 6.0]));
    assert_eq!(stretch.couplings[2], [7.0, 8.0, 9.0]);
}

#[test]
fn a_surface_is_ordered_by_its_angles() {
    let table =
        "tortors 5 4 3 2 1 3 3\n-180 -180 1 -180 0 2 -180 180 1\n0 -180 3 0 0 4\n0 180 3\n180 -180 1 180 0 2 180 180 1";
    let of = |branches: [u32; 2], table: &str| {
        let bonds = [[1, 2], [2, 3], [3, 4], [4, 5], [3, 6], [3, 7]];
        only("tortorterm", &molecule(&[&[1, 2, 3, 4, 5], &branches[..]].concat(), &bonds), table)
    };
    for (branches, chiral) in [([9, 6], Some(6)), ([7, 6], Some(5)), ([9, 9], None)] {
        let Valence { torsion_torsions, surfaces, .. } = of(branches, table).unwrap();
        assert!(matches!(torsion_torsions[..], [one] if one.atoms == [4, 3, 2, 1, 0] && one.chiral == chiral));
        assert_eq!(surfaces[0].energies, [1.0, 3.0, 1.0, 2.0, 4.0, 2.0, 1.0, 3.0, 1.0]);
    }
    assert_refused(of([9, 9], &table.replace("-180", "-60")), "in.prm:10: `tortors` is supported only with angles");
    assert_refused(of([9, 9], &table.replace("0 180 3", "0 180 5")), "the same energies at -180 and at 180");
    assert_refused(of([9, 9], &table.replace("0 180 3", "")), "has only 8 of its 3 by 3 points");
}

#[test]
fn switches_act_in_their_order() {
    let terms = |key| {
        let AmoebaModel { valence, van_der_waals, electrostatics, .. } = dimer(key).unwrap().model;
        let [permanent, induced] =
            electrostatics.map_or([false; 2], |all| [all.has_permanent, all.polarization.is_some()]);
        let bonded = [valence.bonds.len(), valence.angles.len(), valence.urey_bradleys.len()].map(|count| count > 0);
        let are_on = bonded.into_iter().chain([van_der_waals.is_some(), permanent, induced]);
        "bauvmp".chars().zip(are_on).filter_map(|(letter, is_on)| is_on.then_some(letter)).collect::<String>()
    };
    for (key, expected) in [
        ("", "bauvmp"),
        ("bondterm only\nvdwterm", "bv"),
        ("vdwterm\nUREYTERM ONLY", "u"),
        ("polarizeterm only", "p"),
        ("polarizeterm none\nangleterm none", "buvm"),
        ("mpoleterm none", "bauvp"),
        ("valenceterm none", "vmp"),
        ("valenceterm only", "bau"),
    ] {
        assert_eq!(terms(key), expected, "{key}");
    }
}

#[test]
fn positions_are_restrained_in_each_of_tinkers_forms() {
    let of = |values: &str| -> Vec<_> {
        let restraints = dimer(&format!("restrain-position {values}")).unwrap().model.restraints;
        restraints.iter().map(|one| (one.atom, one.position, one.axes, one.stiffness, one.radius)).collect()
    };
    let (at, all) = (geometry(DIMER).positions, [true; 3]);
    assert_eq!(of("4"), [(3, at[3], all, 100.0, 0.0)]);
    assert_eq!(of("4 1 2 3 0 0.5"), [(3, [1.0, 2.0, 3.0], all, 100.0, 0.5)]);
    assert_eq!(of("4,, 7 , ,10,"), [(3, [2.9, 7.0, -0.2], all, 10.0, 0.0)]);
    assert_eq!(of("4 Y 2.0 5.0"), [(3, [2.9, 2.0, -0.2], [false, true, false], 5.0, 0.0)]);
    assert_eq!(of("-5 9 5.0 1.5"), [(4, at[4], all, 5.0, 1.5), (5, at[5], all, 5.0, 1.5)]);
    assert_eq!(of("4\nrestrainterm none"), []);
}

#[test]
fn heavy_hydrogens_keep_the_total_mass() {
    let masses = |of: &XyzFrame, key: &str| -> [f64; 5] {
        let sites = assigned(of, &with_atoms(""), &format!("restrainterm only\n{key}")).unwrap().model.sites;
        std::array::from_fn(|atom| sites[atom].mass)
    };
    let bonds = [[1, 2], [1, 3], [1, 4], [1, 5]];
    let (methane, methyl) = (molecule(&[1, 9, 9, 9, 9], &bonds), molecule(&[1, 2, 9, 9, 9], &bonds));
    assert_close(masses(&methane, "heavy-hydrogen"), [3.2; 5]);
    assert_close(masses(&methyl, "heavy-hydrogen"), [4.0, 11.0, 4.0, 4.0, 4.0]);
    assert_close(masses(&methyl, "heavy-hydrogen 2.0"), [9.0, 12.0, 2.0, 2.0, 2.0]);
    assert_close(masses(&methyl, "atom -3 9 D \"deuterium\" 1 2.0 1"), [12.0, 12.0, 2.0, 1.0, 1.0]);
}
