//! The styles and coefficients of bonds and angles, and `special_bonds`.

use crate::error::{Error, Result};
use crate::forcefield::{Bonds, Fene, Special, Spring};
use crate::lammps::System;
use crate::lammps::language::words::Words;
use crate::particles::{BondedKind, TypeFamily};
use std::ops::Range;

pub fn bond_style(system: &mut System, words: &mut Words) -> Result<()> {
    system.forces.field.bonds = match system.style_of("bond_style", words)? {
        "harmonic" => Some(Bonds::Harmonic(Vec::new())),
        "fene" => Some(Bonds::Fene(Vec::new())),
        _ => None,
    };
    Ok(())
}

pub fn angle_style(system: &mut System, words: &mut Words) -> Result<()> {
    system.forces.field.angles = (system.style_of("angle_style", words)? == "harmonic").then(Vec::new);
    Ok(())
}

pub fn torsion_style(system: &mut System, words: &mut Words) -> Result<()> {
    system.style_of("dihedral_style", words).map(drop)
}

fn assign<T: Copy>(all: &mut Vec<Option<T>>, types: Range<usize>, given: T) {
    all.resize(all.len().max(types.end), None);
    all[types].fill(Some(given));
}

fn spring(words: &mut Words, rest: &str) -> Result<Spring> {
    Ok(Spring { stiffness: words.number("K")?, rest: words.non_negative(rest)? })
}

pub fn bond_coeff(system: &mut System, words: &mut Words) -> Result<()> {
    let types = system.types(TypeFamily::Bonded(BondedKind::Bond), words)?;
    match &mut system.forces.field.bonds {
        Some(Bonds::Harmonic(all)) => assign(all, types, spring(words, "r0")?),
        Some(Bonds::Fene(all)) => {
            let (stiffness, longest) = (words.number("K")?, words.positive("R0")?);
            let (epsilon, sigma) = (words.number("epsilon")?, words.non_negative("sigma")?);
            assign(all, types, Fene { stiffness, longest, epsilon, sigma });
        }
        None => return Err(Error::input("a bond_style must come first")),
    }
    Ok(())
}

pub fn angle_coeff(system: &mut System, words: &mut Words) -> Result<()> {
    let types = system.types(TypeFamily::Bonded(BondedKind::Angle), words)?;
    let all = system.forces.field.angles.as_mut().ok_or_else(|| Error::input("an angle_style must come first"))?;
    spring(words, "theta0").map(|given| assign(all, types, given))
}

pub fn special_bonds(system: &mut System, words: &mut Words) -> Result<()> {
    const KEYWORDS: [&str; 9] = ["lj/coul", "lj", "coul", "fene", "amber", "charmm", "dreiding", "angle", "dihedral"];
    let weight = |word: &str| word.parse().ok().filter(|own| (0.0..=1.0).contains(own));
    let weights = |words: &mut Words| words.three(|words| words.parsed("a weight", "from 0 to 1", weight));
    let both = |weights| Special { lj: weights, coulomb: weights };
    let mut special = Special::default();
    while let Some(keyword) = words.keyword(&KEYWORDS)? {
        match keyword {
            "lj/coul" => special = both(weights(words)?),
            "lj" => special.lj = weights(words)?,
            "coul" => special.coulomb = weights(words)?,
            "fene" => special = both([0.0, 1.0, 1.0]),
            "amber" => special = Special { lj: [0.0, 0.0, 0.5], coulomb: [0.0, 0.0, 5.0 / 6.0] },
            "charmm" => special = Special::default(),
            "dreiding" => special = both([0.0, 0.0, 1.0]),
            _ => words.only(keyword, false)?,
        }
    }
    system.forces.field.special = special;
    Ok(())
}
