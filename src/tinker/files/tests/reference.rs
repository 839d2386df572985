//! Tinker's own counts, frames and groups.

use crate::comm::Communicator;
use crate::forcefield::multipole::FrameKind;
use crate::tinker::case::PresentTerms;
use crate::tinker::files::*;
use serde_json::{Value, json};
use std::collections::{BTreeMap, HashSet};
use std::path::Path;

fn folders() -> Vec<PathBuf> {
    let root = Path::new(&std::env::var_os("SLABWISE_REFERENCE").unwrap()).join("amoeba");
    let folders = std::fs::read_dir(root).unwrap().map(|entry| entry.unwrap().path());
    folders.filter(|folder| folder.join("input.xyz").exists()).collect()
}

fn starts_with(folder: &Path, start: &str) -> bool {
    folder.file_name().unwrap().to_string_lossy().starts_with(start)
}

fn load(folder: &Path) -> Result<AssignedModel> {
    let xyz = find_xyz(&folder.join("input"))?;
    assign(
        &XyzFrame::read(&Communicator::single(), &xyz)?,
        &Keywords::read(find_key(&xyz, None)?.as_deref(), None, folder)?,
    )
}

fn name(frame: FrameKind) -> &'static str {
    ["None", "Z-Only", "Z-then-X", "Bisector", "Z-Bisect", "3-Fold"][frame as usize]
}

#[test]
#[ignore = "needs SLABWISE_REFERENCE"]
fn reference_cases_have_tinkers_terms_frames_groups_and_mesh() {
    // These keys have a lambda below 1, or a restraint other than one on a position.
    let is_refused = |folder: &PathBuf| starts_with(folder, "lambda") || starts_with(folder, "restraints");
    let of_amoeba = folders().into_iter().filter(|folder| !starts_with(folder, "hippo"));
    let (refused, folders): (Vec<_>, Vec<_>) = of_amoeba.partition(is_refused);
    assert_eq!([folders.len(), refused.len()], [13, 6]);
    refused.iter().for_each(|folder| super::assert_refused(load(folder), "which is not supported"));
    for folder in folders {
        let expected: Value = serde_json::from_slice(&std::fs::read(folder.join("expected.json")).unwrap()).unwrap();
        let AssignedModel { model, cell, warnings, .. } = load(&folder).unwrap();
        assert_eq!(warnings, [""; 0], "{folder:?}");
        let counts = PresentTerms::of(&model).counts().into_iter().filter(|&(name, _)| name != "restraint");
        let counts: BTreeMap<_, _> = counts.collect();
        assert_eq!(json!(counts), expected["term_counts"], "{folder:?}");
        let mut frames = BTreeMap::new();
        model.sites.iter().for_each(|site| *frames.entry(name(site.frame)).or_insert(0) += 1);
        assert_eq!(json!(frames), expected["frame_counts"], "{folder:?}");
        let groups: HashSet<_> = model.sites.iter().map(|site| site.group).collect();
        assert_eq!(groups.len(), expected["polarization_groups"], "{folder:?}");
        assert_eq!(cell.is_some(), expected["box"].is_array(), "{folder:?}");
        for (place, value) in cell.iter().flat_map(|cell| cell.lattice()).enumerate() {
            assert!((value - expected["box"][place].as_f64().unwrap()).abs() < 1e-10, "{folder:?}");
        }
        let (ewald, pme) = (model.electrostatics.unwrap().ewald, &expected["pme"]);
        assert_eq!(ewald.is_some(), pme.is_object(), "{folder:?}");
        if let Some(ewald) = ewald {
            assert_eq!(json!([ewald.points, ewald.permanent.order]), json!([pme["grid"], pme["order"]]), "{folder:?}");
            assert!((ewald.permanent.alpha - pme["alpha"].as_f64().unwrap()).abs() < 1e-8, "{folder:?}");
            assert_eq!(ewald.permanent, ewald.polarization, "{folder:?}");
        }
    }
}

#[test]
#[ignore = "needs SLABWISE_REFERENCE"]
fn reference_sites_have_tinkers_frame_atoms_groups_and_moments() {
    let folders: Vec<_> = folders().into_iter().filter(|folder| folder.join("sites.csv").exists()).collect();
    assert_eq!(folders.len(), 6);
    for folder in folders {
        let (sites, table) =
            (load(&folder).unwrap().model.sites, std::fs::read_to_string(folder.join("sites.csv")).unwrap());
        assert_eq!(sites.len() + 1, table.lines().count());
        for (site, row) in sites.iter().zip(table.lines().skip(1)) {
            let fields: Vec<_> = row.split(',').collect();
            let numbers: Vec<f64> = fields[2..].iter().map(|field| field.parse().unwrap()).collect();
            let [z, x, y] = site.axes.map(|atom| atom.map_or(0.0, |atom| f64::from(atom + 1)));
            let own = [z, x, y, f64::from(site.group + 1), site.polarizability, site.multipole.charge];
            assert_eq!((name(site.frame), &own[..]), (fields[1], &numbers[..6]), "{folder:?}: {row}");
            // The table's moments are in the laboratory frame, so only their norms compare.
            let norm = |moments: &[f64]| moments.iter().map(|moment| moment * moment).sum::<f64>().sqrt();
            let [xx, yy, zz, xy, xz, yz] = site.multipole.quadrupole;
            let theirs = [9, 10, 11, 10, 12, 13, 11, 13, 14].map(|column| numbers[column]);
            assert!((norm(&site.multipole.dipole) - norm(&numbers[6..9])).abs() < 1e-9, "{folder:?}: {row}");
            assert!((norm(&[xx, xy, xz, xy, yy, yz, xz, yz, zz]) - norm(&theirs)).abs() < 1e-9, "{folder:?}: {row}");
        }
    }
}

#[test]
#[ignore = "needs SLABWISE_REFERENCE"]
fn reference_hippo_cases_are_refused_by_name() {
    let folders: Vec<_> = folders().into_iter().filter(|folder| starts_with(folder, "hippo")).collect();
    assert_eq!(folders.len(), 8);
    for folder in folders {
        let message = load(&folder).unwrap_err().to_string();
        assert!(message.contains(".prm:") && message.contains("`repulsion` asks for HIPPO"), "{message}");
    }
}

#[test]
#[ignore = "needs SLABWISE_REFERENCE"]
fn reference_water_has_the_built_in_parameters() {
    let folder = folders().into_iter().find(|folder| folder.ends_with("water_dimer")).unwrap();
    let keywords = Keywords::read(None, Some(("key", "polar-eps 1e-10")), &folder).unwrap().or_water();
    let built_in =
        assign(&XyzFrame::read(&Communicator::single(), &folder.join("input.xyz")).unwrap(), &keywords).unwrap();
    assert_eq!(format!("{:?}", built_in.model), format!("{:?}", load(&folder).unwrap().model));
}
