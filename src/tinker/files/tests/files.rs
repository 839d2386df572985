//! Reading, finding and making files.

use super::*;
use crate::error::{Cause, ErrorKind};
use crate::input::atom_files::tests::damaged;
use crate::math::vector::Vector;
use proptest::prelude::*;
use std::path::Path;

const KEY: &str = "a-axis 20.0\newald\newald-cutoff 6.5\npme-grid 20 24 30\npolar-eps 1.0e-5\nheavy-hydrogen 3.0
restrain-position -1 3 5.0 0.5
multipole -1 -2 -3 -0.5\n0.0 0.0 0.1\n0.3\n0.0 -0.4\n0.0 0.0 0.1\npolarize -4 1.0 0.3\n";

#[test]
fn files_as_people_save_them_give_the_same_model() {
    let changes: [fn(&str) -> Vec<u8>; 12] = [
        |text| text.replace("-cu", "_cu").replace("-axis", "_axis").replace("-eps", "_eps").into(),
        |text| text.replace('\n', "\r\n").into(),
        |text| text.replace('\n', "\r").into(),
        |text| text.replace('\n', "\n \n").into(),
        |text| text.replace(' ', "\t").into(),
        |text| text.replace(' ', ", ").into(),
        |text| text.to_uppercase().into(),
        |text| text.replace("0e-", "0D-").replace("e-7", "d-7").into(),
        |text| text.trim_end().into(),
        |text| format!("\u{feff}{text}\x1a").into(),
        |text| text.lines().flat_map(|line| [line.as_bytes(), b" !! \xc5ngstr\xf6m\n"].concat()).collect(),
        |text| text.replace("0    -", "0-").replace("0   -", "0-").replace("H     -", "H-").into(),
    ];
    let clean = format!("{:?}", dimer(KEY).unwrap().model);
    for (number, change) in changes.iter().enumerate() {
        let keywords = keywords(&change(water::PARAMETERS), &change(KEY)).unwrap();
        let (read, plain) = (frames(&change(DIMER)).unwrap().remove(0), geometry(DIMER));
        let AssignedModel { model, warnings, .. } = assign(&read, &keywords).unwrap();
        assert_eq!(format!("{model:?}"), clean, "{number}");
        assert_eq!((read.positions, warnings), (plain.positions, vec![]), "{number}");
    }
}

#[test]
fn bad_coordinates_are_refused_at_their_line() {
    for (old, new, expected) in [
        ("     6  two", "     7  two", "in.xyz:7: the file ends after 6 of the 7 atoms"),
        ("     6  two", "     3  two", "in.xyz:5: there are more atoms than the 3 of line 1"),
        ("     6  two", "99999999999 two", "in.xyz:1: the number of atoms must be a whole number from 1 to 50000000"),
        ("1     2     3", "1 2", "in.xyz:4: atom 3 has a one-sided bond to atom 1, which does not list it on line 2"),
        ("1     2     3", "1 2 3 9", "in.xyz:2: atom 1 is bonded to atom 9, which is not in the file"),
        ("1     2     3", "1 2 3 1", "in.xyz:2: atom 1 is bonded to itself"),
        ("1     2     3", "1 2 3 2", "in.xyz:2: atom 1 lists its bond to atom 2 twice"),
        ("1     2     3", "1 2 3 4 5 6 7 8 9 10", "in.xyz:2: atom 1 has more than 8 bonds"),
        ("3  H", "2  H", "in.xyz:4: atom 2 is already on line 3"),
        ("0.957200", "NaN", "in.xyz:3: a coordinate must be a finite number, not `NaN`"),
        ("0.957200", "************", "in.xyz:3: a coordinate must be a finite number"),
        ("0.957200", "1e30", "in.xyz:3: atom 2 is more than 1000000 angstrom"),
        ("0.000000     1     2     3", "0.0", "in.xyz:2: an atom needs its number, name, x, y, z and type"),
        ("waters", "waters\n9 9 9 60 60 150", "in.xyz:2: no cell has the angles 60.0, 60.0 and 150.0"),
        ("waters", "waters\n9 9 9 90 90 270", "in.xyz:2: no cell has the angles"),
        ("waters", "waters\n9 -9 9 90 90 90", "in.xyz:2: an edge of the cell must be"),
        ("waters", "waters\n9 9 9 90", "in.xyz:2: expected a cell's three lengths and three angles"),
        ("waters", "w\0a\0", "in.xyz:1: this is not plain text"),
        ("waters", &"s".repeat(1 << 20), "in.xyz:1: a line may have at most 1 MiB"),
        (DIMER, "\n", "in.xyz: the file is empty"),
    ] {
        assert_refused(frames(DIMER.replace(old, new).as_bytes()), expected);
    }
}

#[test]
fn atoms_may_not_share_a_place() {
    let moved =
        |x, key| assigned(&geometry(&DIMER.replace("2.900000    0.100000   -0.200000", x)), water::PARAMETERS, key);
    let pair = "in.xyz: atoms 1 (O, type 1, class 1), 4 (O, type 1, class 1) are at the same place";
    assert_refused(moved("-0.0 0 0", ""), pair);
    assert_refused(moved("20 0 -40", "a-axis 20"), "the same place in the cell");
    assert!(moved("20 0 -40", "a-axis 21").is_ok());
}

#[test]
fn gaps_in_the_numbering_are_closed() {
    let read = geometry("3\n40 O 0 0 0 1 7 12 0\n12 1HB 1 0 0 2 40\n7 H 0 1 0 2 40\n");
    assert_eq!((read.neighbors, read.names[1].as_str()), (vec![vec![1, 2], vec![0], vec![0]], "1HB"));
}

#[test]
fn an_archive_gives_each_frame_with_its_cell() {
    let text = format!("{DIMER}{}", DIMER.replace("waters", "waters\n19.5 18.6 20.4 80 100 72"));
    let [first, second] = frames(text.as_bytes()).unwrap().try_into().unwrap();
    assert_eq!((first.cell, first.title.as_str(), &first.positions), (None, "two waters", &second.positions));
    assert_close(second.cell.unwrap().lattice(), [19.5, 18.6, 20.4, 80.0, 100.0, 72.0]);
    assert_close(second.cell.unwrap().cartesian([0.5; 3]), [0.0; 3]);
    let cut = archive(LineReader::new("in.arc", &text.as_bytes()[..text.len() - 70])).unwrap();
    assert_eq!(cut.map(|frame| frame.is_ok()).collect::<Vec<_>>(), [true, false]);
}

#[test]
fn the_cell_of_the_coordinates_wins_over_the_keys() {
    let key = "b-axis 30\nc-axis 25\nc-axis 26\ngamma 100";
    assert_close(dimer(key).unwrap().cell.unwrap().lattice(), [30.0, 30.0, 25.0, 90.0, 90.0, 100.0]);
    let boxed = geometry(&DIMER.replace("waters", "waters\n20 21 22 90 90 90"));
    let cell = assigned(&boxed, water::PARAMETERS, key).unwrap().cell.unwrap();
    assert_eq!((cell.lengths(), cell.tilt), ([20.0, 21.0, 22.0], None));
}

#[test]
fn files_are_found_by_tinkers_rules() {
    let folder = tempfile::tempdir().unwrap();
    let at = |name: &str| folder.path().join(name);
    let write = |name: &str, text: &str| std::fs::write(at(name), text).unwrap();
    ["a.xyz", "a.xyz_2", "a.xyz_3", "a.xyz_5", "b.1.xyz", "c.arc"].iter().for_each(|name| write(name, DIMER));
    let names = [("a", "a.xyz_3"), ("a.xyz", "a.xyz"), ("a.xyz_2", "a.xyz_2"), ("b.1", "b.1.xyz"), ("c", "c.arc")];
    for (name, found) in names {
        assert_eq!(find_xyz(&at(name)).unwrap(), at(found));
    }
    assert_refused(find_xyz(&at("d")), "there is no coordinate file");
    assert_eq!(find_key(&at("a.xyz_3"), None).unwrap(), None);
    for key in ["tinker.key", "a.key"] {
        write(key, "parameters \"my water\"\nvdw-cutoff 8\na-axis 20");
        assert_eq!(find_key(&at("a.xyz_3"), None).unwrap(), Some(at(key)));
    }
    ["other.key", "other.key_2"].iter().for_each(|name| write(name, ""));
    for (name, found) in [("other", "other.key_2"), ("other.key", "other.key"), ("tinker", "tinker.key")] {
        assert_eq!(find_key(&at("a.xyz"), Some(&at(name))).unwrap(), Some(at(found)));
    }
    assert_refused(find_key(&at("a.xyz"), Some(&at("absent"))), "there is no key file");

    let read = |extra| Keywords::read(Some(&at("a.key")), Some(("case", extra)), Path::new("."));
    assert_refused(read(""), "a.key:1: `parameters` names");
    write("my water.prm", water::PARAMETERS);
    let keywords = read("cutoff 10\na-axis 30").unwrap();
    let AssignedModel { model, files, cell, .. } = assign(&geometry(DIMER), &keywords).unwrap();
    assert_eq!(files, [at("a.key"), at("my water.prm")]);
    assert_eq!((model.van_der_waals.unwrap().cutoff, cell.unwrap().lengths()), (Some([9.0, 10.0]), [30.0; 3]));
    assert_refused(assign(&geometry(DIMER), &read("parameters none").unwrap()), "no key file names a parameter file");
}

#[test]
fn a_slip_that_would_change_the_physics_is_refused() {
    for (line, cure) in [
        ("ewlad", "correct it to `ewald`"),
        ("polar-esp 1e-5", "correct it to `polar-eps`"),
        ("VDWCUTOFF 12", "correct it to `vdw-cutoff`"),
        ("polarisation direct", "correct it to `polarization`"),
        ("vdw-corection", "correct it to `vdw-correction`"),
        ("ewald-cutoff=8", "write a blank in place of the = after `ewald-cutoff`"),
        ("restrain-com 1 2", "it seems to ask for a restraint"),
    ] {
        let word = line.split(' ').next().unwrap();
        assert_refused(dimer(&format!("\n{line}")), &format!("in.key:2: `{word}` is no keyword; {cure}"));
    }
    for heading in ["Bonds", "Integration settings", "Cutoffs:", "atoms 1 to 6 are water", "Restraints", "Water box"] {
        assert_eq!(dimer(heading).unwrap().warnings.len(), 1, "{heading}");
    }
}

#[test]
fn unknown_words_get_one_warning_and_prose_gets_none() {
    let key = "verbse\nverbose\nNEIGHBOR-LIST\n# a note\n=====\nprintot 5\nverbse\nrattle-eps 1e-6";
    let expected = "unknown keywords are ignored: `verbse` (in.key:1; the nearest valid one is `verbose`), \
        `printot` (in.key:6; the nearest valid one is `printout`)";
    assert_eq!(dimer(key).unwrap().warnings, [expected]);
    let prose = "beta version of the\ncharge penetration and\npolarization of water, in a\ngroup 2 study of\nangle\n\
        polarization model.\n2003, with a\ncutoff 7 and\nsolute 1 2.0 3.0\nbiotype 1 N \"Glycine\" 1\nbond lengths";
    let with_prose = assigned(&geometry(DIMER), &format!("{}{prose}", water::PARAMETERS), "").unwrap();
    assert_eq!(format!("{with_prose:?}"), format!("{:?}", dimer("").unwrap()));
}

#[test]
fn lines_without_an_effect_are_accepted() {
    let plain = format!("{:?}", dimer("").unwrap());
    for key in [
        "chgpen 1 0.0 0.0\nchgtrn 2 0 0\nbndcflux 1 2 0.0\ncharge 1 0.0\ncharge -4 0",
        "repulsion 7 2.0 4.0 3.0\ncharge 7 -0.8\nimptors 7 1 2 2 1.0 180 2\nhbond 1 7 2.0 0.5",
        "atom 7 7 M \"dummy\" 0 0.0 1\npolarize 7 1.0 0.39 0.7\npolpair 1 7 0.3 0.7\nmultipole 7 -1 0.5",
        "ligand -1 3\nele-lambda 0.5\nele-lambda 1.0\nvdw-lambda 1\ntors-lambda 0.2",
        "ele-lambda 0.0\ngroup 1 -1 3\ngroup-molecule\nactive -1 4 5\nactive 6\npolarizable -1 6",
        "external-field 0 0 0\nexfld-freq 3\newald-boundary\nfriction-scaling\ndegrees-freedom 0",
        "mlpot none\nml-model ani2x\npolar-alg 5\nnbeads 1\nsmdk 10\nA_GAMMA 0.1\nnlupdate 10",
    ] {
        assert_eq!(format!("{:?}", dimer(key).unwrap()), plain, "{key}");
    }
    for key in ["chgpen 1 0.0 4.0", "charge -4 1", "vdw14 1 0 0", "active -1 5", "ele-lambda 0.9\nligand 1"] {
        assert_refused(dimer(key), "which is not supported");
    }
}

#[test]
fn what_we_lack_is_refused_by_name_unless_its_term_is_off() {
    let mut seen = std::collections::HashSet::new();
    let context = "a-axis 20\newald\nligand 1\nrotatable-bond 1 2\nintegrator stochastic";
    for feature in unsupported::FEATURES {
        for word in feature.words.split(' ') {
            assert!(seen.insert(word));
            let values = if word == "polar-alg" { "3" } else { "2 1 1 2 3" };
            let result = dimer(&format!("\n{} {values}\n{context}", word.to_uppercase()));
            let error = match feature.affected {
                unsupported::Affected::Energy => result.err(),
                unsupported::Affected::Motion => result.unwrap().control.refusal_of_motion,
                unsupported::Affected::Dynamics => result.unwrap().control.refusal_of_dynamics,
            };
            let error = error.expect(word);
            assert_eq!((error.cause(), error.place()), (&Cause::Unsupported, Some("in.key:2")));
            assert!(error.to_string().contains(&format!("`{word}` asks for")), "{error}");
            let is_accepted = |term| dimer(&format!("{word} {values}\n{context}\n{term} none")).is_ok();
            assert!(feature.term.is_none_or(is_accepted), "{word}");
        }
    }
    for (key, expected) in [
        ("polarization OPT4", "in.key:1: `polarization` `OPT4` is not supported; it may be mutual, direct"),
        ("polarization tcg", "`tcg` is not supported"),
        ("vdwtype LENNARD-JONES", "`LENNARD-JONES` is not supported"),
        ("radiusrule MMFF94", "`MMFF94` is not supported"),
        ("bondtype morse", "`morse` is not supported"),
        ("polarize 1 0.8 0.39 0.7 2", "(AMOEBA+), which is not supported"),
        ("polpair 1 2 0.39 0.7", "(AMOEBA+), which is not supported"),
        ("vdw -1 3.0 0.1", "`vdw` is not supported for single atoms"),
    ] {
        assert_refused(dimer(key), expected);
    }
    let with = |parameters: &str| assigned(&geometry(DIMER), parameters, "");
    assert_refused(with(&format!("charge 1 -0.8\n{}", water::PARAMETERS)), "in.prm:1: `charge` asks for");
    assert_refused(with(&format!("polarization OPT3 for speed\n{}", water::PARAMETERS)), "`OPT3` is not supported");
    assert_refused(with(&water::PARAMETERS.replace("vdwtype", "#")), "in.prm: there is no `vdwtype buffered-14-7`");
}

#[test]
fn bad_values_are_refused_at_their_line() {
    for (key, expected) in [
        ("cutoff", "in.key:1: `cutoff` lacks its value"),
        ("cutoff 7,5", "in.key:1: `cutoff` needs a decimal point in `7,5`"),
        ("cutoff -1", "in.key:1: `cutoff`: its value must be positive, not `-1`"),
        ("polar-eps 1e999", "must be a finite number"),
        ("bond 1 2 500.0", "in.key:1: `bond` lacks the length"),
        ("bond 1 H 500.0 1.0", "a type or class must be a whole number"),
        ("bondterm nnoe", "`nnoe` is not supported; it may be none, only"),
        ("atom 1 1 O oxygen 8 16 2", "lacks a description in double quotes"),
        ("atom 1 1 O \"oxygen\" 8 0.0 2", "the mass must be positive"),
        ("multipole 1 2 2 0.1\n0 0 0\n0", "in.key:1: `multipole` must be followed by a line for the dipole"),
        ("multipole 1 2 2 0.1\n0 0 0\n0\n0\n0 0 0", "in.key:4: `multipole` lacks a component"),
        ("multipole 1 -2 0.1", "needs both a Z and an X atom"),
        ("multipole -1 2 1 0.1\n0 0 0\n0\n0 0\n0 0 0", "needs different atoms from 1 to 6"),
        ("torsion 1 1 1 1 0.5 0.0 7", "a periodicity must be a whole number from 1 to 6"),
        ("restrain-position 7", "an atom's number must be a whole number from 1 to 6"),
        ("restrain-position -4 2", "runs back from 4 to 2"),
        ("tau-temperature 0", "`tau-temperature`: its value must be positive"),
    ] {
        assert_refused(dimer(key), expected);
    }
    let with = |record| assigned(&geometry(DIMER), &format!("{record}\n{}", water::PARAMETERS), "");
    assert_refused(with("bond 1 2 5O0.0 1.0"), "in.prm:1: `bond`: the force constant must be a finite number");
    assert!(with("bond 7 8 5O0.0 1.0").is_ok());
}

#[test]
fn the_keywords_of_dynamics_are_passed_on() {
    let key = "INTEGRATE RESPA\nthermostat Bussi\ntau-temperature 0.1\nrandomseed 42\narchive\ndcd-archive\n\
        save-velocity\nrespa-inner 0.25\naniso-pressure\nmaxiter 50";
    fn given<T>(value: impl Into<T>, line: u32) -> KeyValue<T> {
        KeyValue { value: value.into(), place: format!("in.key:{line}") }
    }
    let expected = RunControl {
        integrator: Some(given("respa", 1)),
        thermostat: Some(given("bussi", 2)),
        tau_temperature: Some(0.1),
        random_seed: Some(42),
        is_dcd: true,
        saves: vec![given("save-velocity", 7)],
        respa_inner: Some(given(0.25, 8)),
        pressure_shape: Some(given("aniso", 9)),
        most_iterations: Some(50),
        ..RunControl::default()
    };
    assert_eq!(dimer(key).unwrap().control, expected);
}

#[test]
fn copies_keep_their_bonds_even_through_a_face() {
    let mut one = geometry(&DIMER.replace("waters", "waters\n19.5 18.6 20.4 80 100 72"));
    let cell = one.cell.unwrap();
    let length = |of: &XyzFrame, a: usize, b: u32| {
        let difference = Vector(of.positions[a]).plus(Vector(of.positions[b as usize]), -1.0);
        Vector(of.cell.unwrap().minimum_image(difference.0)).squared()
    };
    one.positions[1] = cell.moved(one.positions[1], [0.0, 1.0, -1.0]);
    let many = one.replicate([1, 3, 2]).unwrap();
    assert_close(many.cell.unwrap().lattice(), [19.5, 55.8, 40.8, 80.0, 100.0, 72.0]);
    for (atom, neighbors) in many.neighbors.iter().enumerate() {
        assert!(neighbors.iter().all(|&other| many.neighbors[other as usize].contains(&(atom as u32))));
        for &other in neighbors {
            assert_close([length(&many, atom, other)], [length(&one, atom % 6, other % 6)]);
        }
    }
    assert_eq!(assigned(&many, water::PARAMETERS, "cutoff 8").unwrap().model.valence.bonds.len(), 24);
    assert_refused(one.replicate([usize::MAX, 2, 2]), "must make 1 to 50000000 atoms");
    assert_refused(geometry(DIMER).replicate([2; 3]), "only a periodic cell");
}

#[test]
fn water_has_its_density_and_no_close_contacts() {
    for molecules in [4, 9, 17, 55, 216, 251] {
        let water = water(&Communicator::single(), molecules).unwrap();
        let (cell, keywords) = (water.cell.unwrap(), keywords(water::PARAMETERS.as_bytes(), b"cutoff 2").unwrap());
        let mass: f64 = assign(&water, &keywords).unwrap().model.sites.iter().map(|site| site.mass).sum();
        assert_close([mass / cell.volume() / 0.602_214_076], [0.997]);
        for (a, b) in (0..3 * molecules).flat_map(|a| (0..a).map(move |b| (a, b))) {
            let difference = Vector(water.positions[a]).plus(Vector(water.positions[b]), -1.0);
            let distance = Vector(cell.minimum_image(difference.0)).squared().sqrt();
            let hydrogens = usize::from(a % 3 > 0) + usize::from(b % 3 > 0);
            if a / 3 == b / 3 {
                let bond_lengths = if hydrogens == 1 { 1.0 } else { 2.0 * 54.25f64.to_radians().sin() };
                assert_close([distance], [0.9572 * bond_lengths]);
            } else {
                let least = if molecules < 200 { [2.4, 1.6, 1.3] } else { [2.8, 1.85, 1.6] };
                assert!(distance > least[hydrogens], "{distance} between {a} and {b} of {molecules} molecules");
            }
        }
    }
    assert_refused(water(&Communicator::single(), 0), "1 to 16666666 molecules");
}

fn assert_sound(result: Result<AssignedModel>) {
    match result {
        Ok(AssignedModel { model, .. }) => assert!(model.sites.iter().all(|site| {
            site.mass > 0.0 && site.axes.iter().flatten().all(|&atom| (atom as usize) < model.sites.len())
        })),
        Err(error) => assert!(error.kind() == ErrorKind::Input && error.to_string().starts_with("in."), "{error}"),
    }
}

proptest! {
    #![proptest_config(crate::testing::repeatable())]

    #[test]
    fn damaged_coordinates_are_whole_or_refused(
        text in damaged(&DIMER.replace("   ", " ").replace("waters", "\n19 20 21 80 90 95"))
    ) {
        assert_sound(frames(text.as_bytes()).and_then(|frames| assigned(&frames[0], water::PARAMETERS, KEY)));
    }

    #[test]
    fn damaged_keys_are_whole_or_refused(key in damaged(KEY)) {
        assert_sound(dimer(&key));
    }

    #[test]
    fn damaged_parameters_are_whole_or_refused(parameters in damaged(water::PARAMETERS)) {
        assert_sound(assigned(&geometry(DIMER), &parameters, ""));
    }
}
