//! The table of the styles of the reciprocal-space sum, and the commands `kspace_style` and `kspace_modify`.

mod ewald;
mod pppm;

use super::force_field::no_style;
use crate::error::{Error, Result};
use crate::lammps::Setup;
use crate::lammps::language::words::Words;
use crate::particles::{KspaceMethod, KspaceSettings};

pub const STYLES: &[KspaceStyle] = &[ewald::STYLE, pppm::STYLE];

pub struct KspaceStyle {
    pub name: &'static str,
    /// The method, with its parameters left to be chosen from the accuracy.
    method: KspaceMethod,
    /// The style's own keywords of `kspace_modify`.
    keywords: &'static [&'static str],
    /// Reads the values of one of the `keywords`. As in LAMMPS, they have no effect on the method of another style.
    modify: fn(keyword: &str, method: &mut KspaceMethod, words: &mut Words) -> Result<()>,
}

pub fn kspace_style(setup: &mut Setup, words: &mut Words) -> Result<()> {
    let name = setup.style_of("kspace_style", words)?;
    let read = |method| Ok(KspaceSettings { accuracy: words.positive("the accuracy")?, splitting: None, method });
    let method = STYLES.iter().find(|style| style.name == name).map(|style| style.method);
    method.map(read).transpose().map(|settings| setup.forces.kspace = settings)
}

pub fn kspace_modify(setup: &mut Setup, words: &mut Words) -> Result<()> {
    let sum = setup.forces.kspace.as_mut().ok_or_else(|| no_style("kspace"))?;
    let mut keywords = vec!["gewald", "force", "diff", "compute"];
    keywords.extend(STYLES.iter().flat_map(|style| style.keywords));
    while let Some(keyword) = words.keyword(&keywords)? {
        match (keyword, STYLES.iter().find(|style| style.keywords.contains(&keyword))) {
            (_, Some(style)) => (style.modify)(keyword, &mut sum.method, words)?,
            ("gewald", _) => sum.splitting = Some(words.non_negative(keyword)?).filter(|&splitting| splitting > 0.0),
            ("force", _) => sum.accuracy = words.positive("the accuracy")? / setup.units.coulomb,
            ("diff", _) => {
                words.one_of("the derivative", &["ik", "ad"])?;
                setup.passed_over.insert("kspace_modify diff".into());
            }
            _ => words.only(keyword, true)?,
        }
    }
    Ok(())
}

/// Reads a number of waves or mesh points along each axis. Three zeros leave them to be chosen from the accuracy.
fn counts(words: &mut Words) -> Result<Option<[usize; 3]>> {
    const MAX_PER_AXIS: i64 = 4096;
    match words.three(|words| words.integer("a count", 0..=MAX_PER_AXIS))? {
        [0, 0, 0] => Ok(None),
        counts if counts.contains(&0) => Err(Error::input("give three counts above 0, or three zeros")),
        counts => Ok(Some(counts.map(|count| count as usize))),
    }
}
