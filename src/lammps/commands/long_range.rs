//! `kspace_style`, `kspace_modify` and `dielectric`.

use crate::error::{Error, Result};
use crate::lammps::System;
use crate::lammps::language::words::Words;
use crate::particles::{Method, Reciprocal};

/// Along one axis.
const MOST_POINTS: i64 = 4096;

pub fn dielectric(system: &mut System, words: &mut Words) -> Result<()> {
    words.positive("the dielectric constant").map(|value| system.forces.field.dielectric = value)
}

pub fn kspace_style(system: &mut System, words: &mut Words) -> Result<()> {
    let method = match system.style_of("kspace_style", words)? {
        "ewald" => Some(Method::Ewald { waves: None }),
        "pppm" => Some(Method::Mesh { points: None, order: None }),
        _ => None,
    };
    let with =
        |method| Ok::<_, Error>(Reciprocal { accuracy: words.positive("the accuracy")?, splitting: None, method });
    system.forces.field.reciprocal = method.map(with).transpose()?;
    Ok(())
}

pub fn kspace_modify(system: &mut System, words: &mut Words) -> Result<()> {
    let sum = system.forces.field.reciprocal.as_mut().ok_or_else(|| Error::input("a kspace_style must come first"))?;
    let counts = |words: &mut Words| match words.three(|words| words.integer("a count", 0..=MOST_POINTS))? {
        [0, 0, 0] => Ok(None),
        counts if counts.contains(&0) => Err(Error::input("give three counts above 0, or three zeros")),
        counts => Ok(Some(counts.map(|count| count as usize))),
    };
    while let Some(keyword) = words.keyword(&["gewald", "kmax/ewald", "mesh", "order", "force", "diff", "compute"])? {
        match (keyword, &mut sum.method) {
            ("gewald", _) => sum.splitting = Some(words.non_negative(keyword)?).filter(|&own| own > 0.0),
            ("force", _) => sum.accuracy = words.positive("the accuracy")? / system.units.coulomb,
            ("kmax/ewald", Method::Ewald { waves }) => *waves = counts(words)?,
            ("mesh", Method::Mesh { points, .. }) => *points = counts(words)?,
            ("order", Method::Mesh { order, .. }) => *order = Some(words.integer("the order", 3..=7)? as usize),
            // Those of the other method do nothing, as in LAMMPS.
            ("kmax/ewald" | "mesh", _) => drop(counts(words)?),
            ("order", _) => drop(words.whole("the order", 2)?),
            ("diff", _) => {
                words.one_of("the derivative", &["ik", "ad"])?;
                system.passed_over.insert("kspace_modify diff".into());
            }
            _ => words.only(keyword, true)?,
        }
    }
    Ok(())
}
