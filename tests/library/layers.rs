//! Each folder of `src` uses only those below it.

use std::path::Path;

const LAYERS: [&str; 22] = [
    "cli",
    "tools",
    "api",
    "lammps",
    "tinker",
    "job",
    "simulation",
    "case",
    "output",
    "physics",
    "forcefield",
    "input",
    "grid",
    "particles",
    "fft",
    "domain",
    "comm",
    "device",
    "codegen",
    "math",
    "error",
    "testing",
];

/// Each file's layer, its path, and its code without comments. The roots of the crates have no layer.
fn sources() -> Vec<(usize, String, String)> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let source = |path: std::path::PathBuf| {
        let name = path.strip_prefix(&root).unwrap().display().to_string();
        let folder = name.split(['/', '.']).next().filter(|folder| !["lib", "main"].contains(folder))?;
        let layer = LAYERS.iter().position(|&layer| layer == folder).unwrap_or_else(|| panic!("{name} has no layer"));
        let text = std::fs::read_to_string(&path).unwrap();
        Some((layer, name, text.lines().filter(|line| !line.trim().starts_with("//")).collect::<Vec<_>>().join("\n")))
    };
    let sources: Vec<_> = crate::common::files_under(&root).into_iter().filter_map(source).collect();
    assert!((0..LAYERS.len()).all(|layer| sources.iter().any(|source| source.0 == layer)));
    sources
}

fn is_in_name(letter: char) -> bool {
    letter.is_alphanumeric() || letter == '_'
}

/// The name after each path in `code` that starts with `start`.
fn names_after<'a>(code: &'a str, start: &'a str) -> impl Iterator<Item = &'a str> {
    let whole_words = code.match_indices(start).filter(|&(at, _)| !code[..at].ends_with(is_in_name));
    whole_words.filter_map(|(at, _)| code[at + start.len()..].split(|letter| !is_in_name(letter)).next())
}

#[test]
fn folders_use_only_those_below_them() {
    // The helpers of the unit tests are no part of the program, and set up what those tests need.
    for (layer, file, code) in sources().into_iter().filter(|(_, file, _)| file != "testing.rs") {
        let depth = file.matches('/').count() + usize::from(!file.ends_with("mod.rs"));
        let up_to_root = "super::".repeat(depth);
        let above_tests = code.split("#[cfg(test)]\nmod tests {").next().unwrap();
        for used in names_after(&code, "crate::").chain(names_after(above_tests, &up_to_root)) {
            assert!(LAYERS[layer..].contains(&used), "{file} uses `crate::{used}`, which is not a layer below it");
            assert!((LAYERS[layer], used) != ("lammps", "tinker"), "{file}: the front ends do not use each other");
        }
    }
}

#[test]
fn one_folder_knows_mpi_and_one_knows_cuda() {
    let sources = sources();
    for (library, owner) in [("mpi::", "comm"), ("cudarc::", "device")] {
        let users = sources.iter().filter(|(_, _, code)| names_after(code, library).next().is_some());
        let (inside, outside): (Vec<_>, Vec<_>) =
            users.map(|(_, file, _)| file).partition(|file| file.starts_with(owner));
        assert!(!inside.is_empty() && outside.is_empty(), "{outside:?} name `{library}`");
    }
}
