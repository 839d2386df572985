//! A case that several ranks load together, against the same case on one rank.

use super::{AmoebaCase, AmoebaSetup, ModelIdentity};
use crate::case::CaseSource;
use crate::comm::Communicator;
use crate::error::Result;
use crate::testing::ranks::{LAUNCHER_SETTINGS, is_rank, run_this_test};

const XYZ: &str = include_str!("../../../tests/cli/amoeba/chain/chain.xyz");
const KEY: &str = include_str!("../../../tests/cli/amoeba/chain/chain.key");
const RANKS: usize = 5;

/// Runs `check` on several ranks. The chunks are so short that each rank reads several pieces of a file.
fn on_ranks(check: impl FnOnce(&Communicator)) {
    if is_rank() {
        let comm = Communicator::world().unwrap();
        check(&comm);
        return println!("this rank is content");
    }
    let mut launcher = std::process::Command::new("mpirun");
    launcher.envs(LAUNCHER_SETTINGS).env("SLABWISE_CHUNK_BYTES", "2000").args(["-n", &RANKS.to_string()]);
    let output = run_this_test(&mut launcher).output().unwrap();
    assert_eq!(String::from_utf8_lossy(&output.stdout).matches("this rank is content").count(), RANKS, "{output:?}");
}

/// Loads a case with these lines in `[amoeba]`, from a new folder with these `files`.
fn load(comm: &Communicator, keys: &str, files: &[(&str, &str)]) -> Result<AmoebaSetup, String> {
    let own = tempfile::tempdir().unwrap();
    files.iter().for_each(|(name, text)| std::fs::write(own.path().join(name), text).unwrap());
    let folder = own.path().display().to_string();
    let text = format!("physics = 'amoeba'\nfolder = '{folder}'\ntime.steps = 0\n[amoeba]\ntemperature = 300\n{keys}");
    let case = AmoebaCase::new(CaseSource::text("case", &text).document(&[]).unwrap()).unwrap();
    let (loaded, folders) = (case.load(comm), comm.all_gather(folder));
    loaded.map_err(|error| folders.iter().fold(error.to_string(), |text, folder| text.replace(folder, "")))
}

/// All that was loaded, with the ranks' lists in a row.
fn contents(setup: AmoebaSetup) -> String {
    let (geometry, comm) = (&setup.geometry, &setup.model.share.comm);
    let atoms = (0..geometry.names.len()).map(|n| {
        let labels = (&geometry.names[n], geometry.types[n], &geometry.neighbors[n]);
        format!("{labels:?} {:?} {:?}\n", geometry.positions[n], setup.model.sites[n])
    });
    let atoms = comm.all_gather(String::from_iter(atoms)).concat();
    let velocities = comm.concatenated(&setup.velocities(&geometry.positions));
    let identity = serde_json::to_string(&ModelIdentity::of(&setup.model)).unwrap();
    format!("{atoms}{velocities:?}\n{identity}\n{:?} {:?} {:?}", setup.mass, setup.terms.counts(), setup.warnings)
}

fn restart() -> String {
    let rows = |row: fn(usize) -> String| String::from_iter((0..72).map(row));
    let positions = rows(|n| XYZ.lines().nth(2 + n).unwrap()[6..30].to_owned() + "\n\n");
    let head = "Number of Atoms\n72\nBox Dimensions\n30.1 12 12\n90 90 90";
    format!("{head}\nAtomic Positions\n{positions}Atomic Velocities\n{}", rows(|n| format!("{n} 1 2\n")))
}

#[test]
fn each_rank_holds_only_its_share_of_a_replicated_system() {
    on_ranks(|comm| {
        let AmoebaSetup { geometry, model, terms, .. } =
            load(comm, "water = 50\nreplicate = [2, 2, 5]\nkeywords = ['cutoff 7']", &[]).unwrap();
        let (atoms, valence) = (3000 / RANKS, &model.valence);
        assert_eq!(terms.counts(), [("bond", 2000), ("angle", 1000), ("urey_bradley", 1000)]);
        assert_eq!(
            [geometry.positions.len(), geometry.names.len(), model.neighbors.len(), model.sites.len()],
            [atoms; 4]
        );
        assert_eq!(
            [3 * valence.bonds.len() / 2, 3 * valence.angles.len(), 3 * valence.urey_bradleys.len()],
            [atoms; 3]
        );
    });
}

#[test]
fn the_shares_of_the_ranks_add_up_to_the_system_of_one_rank() {
    on_ranks(|comm| {
        let (restart, windows) = (restart(), XYZ.replace('\n', "\r\n! a remark\r\n,\r\n"));
        let dimer = "2\n1 O 0 0 0 3 2\n2 O 1.5 0 0 3 1\n";
        for (keys, xyz) in [
            ("xyz = 'in.xyz'\nkeywords = ['restrain-position -60 80', 'restrain-position 3 y']", XYZ),
            ("xyz = 'in.xyz'\ndyn = 'in.dyn'\nreplicate = [2, 1, 3]", &windows),
            ("xyz = 'in.xyz'\nkeywords = ['heavy-hydrogen 7']", &XYZ.repeat(2)),
            ("xyz = 'in.xyz'\nkey = false\nkeywords = ['atom 3 3 O \"o\" 8 16 1', 'bond 3 3 500 1.2']", dimer),
            ("water = 34\nkeywords = ['cutoff 4']", ""),
        ] {
            let files = [("in.xyz", xyz), ("in.key", KEY), ("in.dyn", &restart)];
            let [alone, spread] =
                [&Communicator::single(), comm].map(|comm| contents(load(comm, keys, &files).unwrap()));
            assert_eq!(alone, spread, "{keys}");
        }
    });
}

#[test]
fn a_mistake_gets_the_same_message_on_any_number_of_ranks() {
    on_ranks(|comm| {
        let (restart, line) = (restart(), |number: usize| XYZ.lines().nth(number - 1).unwrap());
        let with = |number: usize, text: &str| XYZ.replace(line(number), text);
        let appended = |number: usize, text: &str| with(number, &format!("{} {text}", line(number)));
        let mistakes = [
            ("in.xyz", appended(40, "x").replace(line(70), "\0"), "in.xyz:40: a bonded atom's number"),
            ("in.xyz", with(70, "\0"), "in.xyz:70: this is not plain text"),
            ("in.xyz", XYZ[..XYZ.find(line(50)).unwrap()].into(), "in.xyz:49: the file ends after 47 of the 72"),
            ("in.xyz", XYZ.replacen("72", "71", 1), "in.xyz:74: there are more atoms"),
            ("in.xyz", with(60, line(5)), "in.xyz:60: atom 5 is already on line 5"),
            ("in.xyz", appended(60, "2"), "in.xyz:60: atom 115 is bonded to atom 2, which is not"),
            ("in.xyz", appended(60, "1"), "atom 115 has a one-sided bond to atom 1, which does not list it on line 3"),
            ("in.xyz", XYZ.replace(&line(60)[6..30], &line(20)[6..30]), "are at the same place"),
            ("in.key", KEY.replace("atom 5", "#"), "no `atom` record"),
            ("in.key", KEY.replace("angle 6 3 6", "#"), "no `angle` record"),
            (
                "in.key",
                KEY.replace("multipole 6 4 3", "multipole 6 4 4"),
                "no `multipole` record has a frame that fits",
            ),
            ("in.key", format!("{KEY}atom -70 7 C \"other\" 6 12 4"), "no `bond"),
            ("in.key", format!("{KEY}active -1 40 -42 72"), "holding atoms still"),
            ("in.dyn", restart.replace("\n50 1 2", "\n50 1"), "in.dyn:202: expected three numbers"),
            ("in.dyn", restart.replace("71 1 2\n", ""), "in.dyn:222: it ends before the last of the atomic velocities"),
        ];
        for (name, text, expected) in mistakes {
            let files = [("in.xyz", XYZ), ("in.key", KEY), ("in.dyn", &restart), (name, &text)];
            let message = |comm| load(comm, "xyz = 'in.xyz'\ndyn = 'in.dyn'", &files).err().expect(expected);
            let [alone, spread] = [&Communicator::single(), comm].map(message);
            assert!(alone.contains(expected) && alone == spread, "{alone}\n{spread}");
        }
    });
}
