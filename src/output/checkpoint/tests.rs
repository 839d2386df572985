//! Tests of checkpoints that are wrong though their checksums are right.

use super::*;
use crate::comm::Communicator;
use crate::domain::{Cell, Region};
use crate::particles::Atom;
use proptest::prelude::*;
use serde_json::json;

/// A folder whose only checkpoint has these parts.
fn folder_with(signature: &'static [u8; 8], header: &Value, rest: &[u8]) -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    let bytes = [&Format { signature, version: 1 }.preamble(header).unwrap(), rest].concat();
    std::fs::create_dir(folder.path().join(names::CHECKPOINTS.folder)).unwrap();
    std::fs::write(folder.path().join(names::CHECKPOINTS.path(0)), bytes).unwrap();
    folder
}

fn cube(edge: f64) -> Cell {
    Cell { low: [0.0; 3], high: [edge; 3], tilt: None, periodic: [true; 3] }
}

/// Why a checkpoint of this atom and these bonds, with these `changes` to its header, is skipped.
fn faults(changes: Value, atom: Atom, bonds: &[[u64; 3]]) -> Vec<String> {
    let parts: [&[u8]; 2] = [bytemuck::bytes_of(&atom), bytemuck::cast_slice(bonds)];
    let sections = [(1, crc32fast::hash(parts[0])), (bonds.len(), crc32fast::hash(parts[1])), (0, 0)];
    let mut header =
        json!({ "step": 0, "cell": cube(1.0), "types": [1, 1, 0], "marks": [], "sections": sections, "state": 0 });
    changes.as_object().into_iter().flatten().for_each(|(key, value)| header[key] = value.clone());
    let folder = folder_with(b"SLABATOM", &header, &parts.concat());
    particles::search::<u8>(&Communicator::single(), folder.path()).unwrap().skipped
}

#[test]
fn records_that_no_run_could_take_are_damage() {
    let (atom, bond) = (Atom::new(1, 0, [0.5; 3]), |kind| [[1, 2, kind]]);
    assert_eq!(faults(Value::Null, atom, &bond(0)), [""; 0]);
    for (found, phrase) in [
        (faults(json!({ "cell": cube(-1.0) }), atom, &[]), "its header contradicts itself"),
        (faults(json!({ "types": [1, 1u64 << 60, 0] }), atom, &[]), "its header contradicts itself"),
        (faults(json!({ "groups": ["Bond", "Bond"] }), atom, &bond(0)), "its header contradicts itself"),
        (faults(Value::Null, Atom { kind: 1, ..atom }, &[]), "the record of atom 1"),
        (faults(Value::Null, Atom { id: 0, ..atom }, &[]), "the record of atom 0"),
        (faults(Value::Null, Atom { position: [f64::NAN; 3], ..atom }, &[]), "the record of atom 1"),
        (faults(Value::Null, atom, &bond(1)), "a type that its header lacks"),
    ] {
        assert!(found[0].contains(phrase), "{found:?}");
    }
}

proptest! {
    #![proptest_config(crate::testing::repeatable())]

    #[test]
    fn a_grid_of_any_counts_is_read_whole_or_is_damage(
        dimensions in 0..5usize,
        points in prop::sample::select(vec![0, 1, 2, 3, usize::MAX]),
        layer in prop::sample::select(vec![0, 1, usize::MAX]),
    ) {
        let clock = json!({ "step": 0, "time": 0, "dt": 1 });
        let header = json!({
            "position": { "clock": clock, "pace": { "courant": 1 }, "anchor": [0, 0] },
            "precision": "f64", "dimensions": dimensions, "points": [points, 1, 1],
            "spacing": [1, 1, 1], "origin": [0, 0, 0],
            "ends": { "bounded": [true, false, false], "layers": [[0, layer], [0, 0], [0, 0]] },
            "fields": ["u"], "case": {}, "changes": [], "closed_tables": [],
        });
        let array = bytemuck::cast_slice(&[7.0f64; 2]);
        let folder = folder_with(b"SLABWISE", &header, &[array, &crc32fast::hash(array).to_le_bytes()].concat());
        let CheckpointSearch { found, .. } = CheckpointSearch::of(&Communicator::single(), folder.path()).unwrap();
        prop_assert_eq!(found.is_some(), (1..=3).contains(&dimensions) && points.checked_add(layer) == Some(2) && points > 0);
        if let Some(found) = found {
            prop_assert!(found.read(0, &Region::sized([0; 3], [points, 1, 1])).unwrap().iter().all(|&value| value == 7.0));
        }
    }
}
