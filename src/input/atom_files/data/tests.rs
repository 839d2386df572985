use super::*;
use crate::input::atom_files::tests::{damaged, file};
use crate::particles::BondedTuple;
use crate::testing::ranks::{LAUNCHER_SETTINGS, is_rank, run_this_test};
use proptest::prelude::*;
use std::io::Write;
use std::os::fd::AsRawFd;

const CHAIN: &str = "4 atoms in a title
4 atoms\n2 bonds\n1 angles\n1 dihedrals
2 atom types\n1 bond types\n1 angle types\n1 dihedral types\n2 extra bond per atom
0 4 xlo xhi\n0 4 ylo yhi\n-2 2 zlo zhi

Atom Type Labels\n\n2 H\n1 O

Masses\n\nO 16 # oxygen\n2 1.0D0

PairIJ Coeffs # lj/cut\n\n1 1 0.1 3\nO H 0 1\n2 2 0 1

BondBond Coeffs\n\n1 0 1 1

Atoms # full

9 1 H 0.4 4 1 0 0 0 0
1 1 1 -0.8 -0.5 9 1 2 0 5
2 1 2 0.4 1 1 -2 0 0 0
3 2 2 0 2 2 0 0 0 0

Angles\n\n1 1 2 1 9

Bonds\n\n1 1 9 1\n2 1 1 2

Dihedrals\n\n1 1 3 2 1 9

Velocities\n\n3 0 0 0\n9 1 2 3\n1 0 0 0\n2 0 0 0
";

fn read_text(text: &str, style: AtomStyle) -> Result<DataFile> {
    read(&Communicator::single(), &ThreadTeam::new(1)?, file(text).path(), style, [true, true, false])
}

/// All that the ranks have read of the file at `path`, or their error without the file's name.
fn outcome(comm: &Communicator, team: &ThreadTeam, path: &Path, piece_bytes: u64) -> String {
    let describe = |DataFile { atoms: host, labels, coefficients }| {
        let tuples = Vec::from_iter(host.topology.groups.iter().map(|group| comm.concatenated(&group.tuples)));
        format!("{:?}", (comm.concatenated(&host.atoms), tuples, host.masses, labels, coefficients))
    };
    let data = read_in_pieces(comm, team, path, AtomStyle::Full, [true, true, false], piece_bytes);
    data.map_or_else(|error| error.to_string().split_once(':').unwrap().1.into(), describe)
}

/// Compares the ranks of `comm`, with files cut at any bytes, with one rank that reads a pipe from start to end.
fn check_any_split(comm: &Communicator) {
    let (team, line_ends) = (&ThreadTeam::new(2).unwrap(), vec!["\n", "\r\n", "\r", " # 1 2\n\n# Atoms\r\n"]);
    let texts = prop_oneof![1 => Just(CHAIN.to_owned()), 4 => damaged(CHAIN), 4 => with_other_digits(CHAIN)];
    let cases = (texts, prop::sample::select(line_ends), 1..100u64);
    let compare = |(text, line_end, piece_bytes): (String, &str, u64)| {
        let text = text.replace('\n', line_end);
        let piped = |comm: &Communicator| {
            let (source, mut sink) = std::io::pipe().unwrap();
            sink.write_all(text.as_bytes()).unwrap();
            drop(sink);
            outcome(comm, team, Path::new(&format!("/proc/self/fd/{}", source.as_raw_fd())), 1)
        };
        let (expected, own_file) = (piped(&Communicator::single()), file(&text));
        let path = comm.on_root(|| Ok(own_file.path().to_owned())).unwrap();
        assert_eq!([outcome(comm, team, &path, piece_bytes), piped(comm)], [&*expected; 2], "{text}");
        comm.barrier();
        Ok(())
    };
    proptest::test_runner::TestRunner::new(crate::testing::repeatable()).run(&cases, compare).unwrap();
}

/// Copies of `text` with a few other digits from `Atoms` on, which repeat ids and name atoms that do not exist.
fn with_other_digits(text: &'static str) -> impl Strategy<Value = String> {
    let digits = text.match_indices(|c: char| c.is_ascii_digit()).map(|(place, _)| place);
    let places = prop::sample::select(Vec::from_iter(digits.filter(|&place| place > text.find("Atoms #").unwrap())));
    (prop::collection::vec((places, "[0-9x]"), 1..5), any::<bool>()).prop_map(|(edits, is_gapless)| {
        let mut text = if is_gapless { text.replace("\n9 ", "\n4 ").replace(" 9", " 4") } else { text.into() };
        edits.iter().for_each(|(place, digit)| text.replace_range(*place..place + 1, digit));
        text
    })
}

#[test]
fn any_split_gives_the_same_atoms_or_the_same_error() {
    if is_rank() {
        check_any_split(&Communicator::world().unwrap());
        return println!("all the same");
    }
    check_any_split(&Communicator::single());
    let mut launcher = std::process::Command::new("mpirun");
    let output = run_this_test(launcher.envs(LAUNCHER_SETTINGS).args(["-n", "3"])).output().unwrap();
    assert_eq!(String::from_utf8_lossy(&output.stdout).matches("all the same").count(), 3, "{output:?}");
}

#[test]
fn every_section_arrives_however_the_file_was_saved() {
    let windows = format!("\u{feff}{}", CHAIN.replace('\n', " \r\n\r\n").replace(' ', "\t"));
    let lowered = CHAIN.replace("4 atoms in a title", "\nA title");
    let odd = CHAIN.replace(" atom", "\u{a0}atom").replace(" xlo", "\x0bxlo");
    for text in [CHAIN, CHAIN.trim_end(), &lowered, &windows, &odd, &CHAIN.replace('\n', "\r"), &CHAIN.to_uppercase()] {
        let DataFile { atoms: host, labels, coefficients } = read_text(text, AtomStyle::Full).unwrap();
        let [first, _, _, last] = host.atoms[..] else { panic!("{:?}", host.atoms) };
        assert_eq!((first.id, first.charge, first.position, first.image), (1, -0.8, [3.5, 1.0, 1.0], [1, 2, 0]));
        assert_eq!((last.id, last.kind, last.position, last.image), (9, 1, [0.0, 1.0, 0.0], [1, 0, 0]));
        assert_eq!((last.velocity, &host.masses[..]), ([1.0, 2.0, 3.0], &[Some(16.0), Some(1.0)][..]));
        let tuples =
            host.topology.groups.iter().map(|group| Vec::from_iter(group.tuples.iter().map(BondedTuple::members)));
        let expected: [&[&[u64]]; 4] = [&[&[1, 2], &[9, 1]], &[&[2, 1, 9]], &[&[3, 2, 1, 9]], &[]];
        assert_eq!(Vec::from_iter(tuples), expected);
        assert_eq!(labels[0], ["O", "H"]);
        assert_eq!((coefficients.len(), coefficients[1].style_hint.as_deref()), (3, Some("lj/cut")));
        assert_eq!(coefficients[1].words, ["1", "2", "0", "1"]);
    }
}

#[test]
fn a_cell_of_any_vectors_is_turned_with_its_atoms() {
    let text = "\n1 atoms\n1 atom types\n0 2 0 avec\n0 1 3 bvec\n4 0 1 cvec\n1 1 1 abc origin\n
Atoms\n\n1 1 3 2.5 2\n\nVelocities\n\n1 7 8 9";
    let host = read_text(text, AtomStyle::Atomic).unwrap().atoms;
    assert_eq!(host.cell.edges(), [[2.0, 0.0, 0.0], [1.0, 3.0, 0.0], [0.0, 1.0, 4.0]]);
    assert_eq!((host.atoms[0].position, host.atoms[0].velocity), ([2.5, 2.0, 3.0], [8.0, 9.0, 7.0]));
}

#[test]
fn mistakes_are_named_with_their_line() {
    for (right, wrong, expected) in [
        ("4 atoms\n", "9000000000000000 atoms\n", ":42: the section ends after 4 of the 9000000000000000 rows"),
        ("4 atoms\n", "3 atoms\n", ":40: `Atoms` has more rows than the header says"),
        ("2 atom types", "5000 atom types", ":6: `atom types` must be a whole number from 0 to 4096"),
        ("atom types", "atom typs", ":6: `2 atom typs` has no header keyword; the nearest valid one is `atom types`"),
        ("0 4 xlo", "4 4 xlo", ":11: the first of `xlo xhi` must be less"),
        ("# full", "# sphere", ":35: the file is for atom_style sphere, not full"),
        ("9 1 H 0.4", "9 1 H", ":37: the row has 9 columns"),
        ("9 1 H 0.4", "9 1 3 0.4", ":37: the atom type `3` is neither"),
        ("9 1 H 0.4", "9 1 H NaN", ":37: a charge must be a finite number"),
        ("9 1 H 0.4", "2 1 H 0.4", ":40: `Atoms`, which ends here, has the id 2 twice"),
        ("1 1 -2 0", "1 1 -2.5 0", ":39: the atom lies outside the box along z"),
        ("2 2 0 0 0 0", "2 2 0", ":40: all rows of `Atoms` must have image flags"),
        ("2 1 1 2", "2 1 1 4", ":49: `Atoms` has no atom 4"),
        ("1 1 3 2 1 9", "1 1 3 2 1 3", ":53: the dihedral has atom 3 twice"),
        ("Angles\n\n1 1 2 1 9", "\n\n", ":60: the file ends without `Angles`"),
        ("Masses", "Mases", ":20: `Mases` is not a supported section; the nearest valid one is `Masses`"),
        ("1 0 0 0\n2 0 0 0\n", "", ":58: the file ends after 2 of the 4 rows of `Velocities`"),
        ("Masses", &" ".repeat(2 << 20), ":20: a line may have at most 1 MiB"),
    ] {
        let message = read_text(&CHAIN.replace(right, wrong), AtomStyle::Full).unwrap_err().to_string();
        assert!(message.contains(expected), "{message}");
    }
    let message = read_text(CHAIN, AtomStyle::Bond).unwrap_err().to_string();
    assert!(message.ends_with(":4: atom_style bond has no angles"), "{message}");
}

#[test]
#[ignore = "needs SLABWISE_REFERENCE"]
fn reference_files_of_other_programs_are_read_as_lammps_reads_them() {
    let folder = Path::new(&std::env::var_os("SLABWISE_REFERENCE").unwrap()).join("md/foreign_data");
    let table = std::fs::read_to_string(folder.join("expected.txt")).unwrap();
    assert!(table.lines().count() > 8);
    for row in table.lines().skip(1) {
        let (words, comm): (Vec<_>, _) = (row.split_whitespace().collect(), Communicator::single());
        let data = read(
            &comm,
            &ThreadTeam::new(2).unwrap(),
            &folder.join(words[0]),
            AtomStyle::named(words[1]).unwrap(),
            [true; 3],
        )
        .unwrap();
        let (host, cell) = (&data.atoms, data.atoms.cell);
        let sum = |axis: usize| host.atoms.iter().map(|a| cell.unwrapped(a.position, a.image)[axis]).sum::<f64>();
        let means = [0, 1, 2].map(|axis| sum(axis) / host.atoms.len() as f64);
        let tuples = host.topology.groups[..3].iter().map(|group| group.count(&comm));
        let counts = [host.atom_count(&comm)].into_iter().chain(tuples).map(|count| count as f64);
        let found = counts.chain(cell.lengths()).chain(cell.tilt.unwrap_or_default()).chain(means);
        for (found, expected) in found.zip(&words[2..]) {
            assert!((found - expected.parse::<f64>().unwrap()).abs() < 1e-10, "{found} for {expected} in {row}");
        }
    }
}

proptest! {
    #![proptest_config(crate::testing::repeatable())]

    #[test]
    fn a_damaged_file_is_sound_or_refused(text in damaged(CHAIN)) {
        if let Ok(DataFile { atoms: host, .. }) = read_text(&text, AtomStyle::Full) {
            prop_assert!(host.atoms.iter().all(|atom| atom.position.iter().all(|x| x.is_finite())));
            prop_assert!(host.atoms.iter().all(|atom| (atom.kind as usize) < host.types()));
        }
    }
}
