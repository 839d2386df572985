//! The table of pair styles, and the commands `pair_style`, `pair_coeff` and `pair_modify`.

mod eam;
mod lj_coulomb;

use super::force_field::no_style;
use crate::error::{Result, require};
use crate::forcefield::pair::{Coulomb, Mixing};
use crate::lammps::language::words::Words;
use crate::lammps::{Setup, System};
use crate::particles::{ForceTerm, TypeFamily};
use lj_coulomb::{COUL_CUT, COUL_LONG};
use std::ops::Range;

/// Makes a style that has no settings or coefficients yet.
type Constructor = fn() -> Box<dyn PairStyle>;

pub const STYLES: &[(&str, Constructor)] = &[
    ("lj/cut", || lj_coulomb::lennard_jones(None)),
    ("lj/cut/coul/cut", || lj_coulomb::lennard_jones(Some(COUL_CUT))),
    ("lj/cut/coul/long", || lj_coulomb::lennard_jones(Some(COUL_LONG))),
    ("coul/cut", || lj_coulomb::coulomb(COUL_CUT)),
    ("coul/long", || lj_coulomb::coulomb(COUL_LONG)),
    ("eam", eam::funcfl),
    ("eam/alloy", eam::setfl),
];

/// A pair style with its settings and coefficients. Atom types count from 0.
pub trait PairStyle {
    /// Reads the arguments of `pair_style`. A script that names the same style again keeps its coefficients.
    fn read_settings(&mut self, _words: &mut Words) -> Result<()> {
        Ok(())
    }

    /// Reads the arguments of `pair_coeff` that follow the types. Every rank calls this.
    fn read_coefficients(&mut self, system: &mut System, pairs: &TypePairs, words: &mut Words) -> Result<()>;

    /// Applies a keyword of `pair_modify`. As in LAMMPS, a style ignores those that it has no use for.
    fn modify(&mut self, _option: PairOption) {}

    /// Checks that a run with this number of atom `types` has all the coefficients that it needs.
    fn check(&self, types: usize) -> Result<()>;

    /// The longest cutoff of any pair of types.
    fn cutoff(&self) -> f64;

    fn coulomb(&self) -> Option<Coulomb> {
        None
    }

    /// The coefficients of the types `a` and `b` in a data file, if the style writes any.
    fn data_row(&self, _a: usize, _b: usize, _with_cutoffs: bool) -> Option<String> {
        None
    }

    /// The force term. `splitting` is the parameter of the Ewald sum, if the run has one.
    fn term(&self, dielectric: f64, splitting: Option<f64>) -> Box<dyn ForceTerm + '_>;

    /// Copies the style for a dry run.
    fn cloned(&self) -> Box<dyn PairStyle>;
}

pub(super) struct ChosenPair {
    pub name: &'static str,
    pub style: Box<dyn PairStyle>,
}

impl Clone for ChosenPair {
    fn clone(&self) -> Self {
        Self { name: self.name, style: self.style.cloned() }
    }
}

pub enum PairOption {
    Mix(Mixing),
    Shift(bool),
    Tail(bool),
}

/// The two ranges of types with which `pair_coeff` starts.
pub struct TypePairs([Range<usize>; 2]);

impl TypePairs {
    /// Each pair once, with the lower type first. As in LAMMPS, only two single types may be given in either order.
    pub fn iter(&self) -> impl Iterator<Item = [usize; 2]> {
        let [firsts, seconds] = &self.0;
        let is_single = firsts.len() == 1 && seconds.len() == 1;
        let pairs = firsts.clone().flat_map(|a| seconds.clone().map(move |b| [a, b]));
        pairs.filter(move |[a, b]| is_single || a <= b).map(|[a, b]| [a.min(b), a.max(b)])
    }
}

pub fn pair_style(setup: &mut Setup, words: &mut Words) -> Result<()> {
    let name = setup.style_of("pair_style", words)?;
    let kept = setup.forces.pair.take().filter(|old| old.name == name);
    let new = || STYLES.iter().find(|(known, _)| *known == name).map(|(_, make)| ChosenPair { name, style: make() });
    setup.forces.pair = kept.or_else(new);
    setup.forces.pair.as_mut().map_or(Ok(()), |chosen| chosen.style.read_settings(words))
}

pub fn pair_coeff(system: &mut System, words: &mut Words) -> Result<()> {
    let pairs = TypePairs([system.read_types(TypeFamily::Atom, words)?, system.read_types(TypeFamily::Atom, words)?]);
    require(pairs.iter().next().is_some(), "the first types must not all be above the second")?;
    let mut chosen = system.setup.forces.pair.take().ok_or_else(|| no_style("pair"))?;
    let result = chosen.style.read_coefficients(system, &pairs, words);
    system.setup.forces.pair = Some(chosen);
    result
}

pub fn pair_modify(setup: &mut Setup, words: &mut Words) -> Result<()> {
    let rules =
        [("geometric", Mixing::Geometric), ("arithmetic", Mixing::Arithmetic), ("sixthpower", Mixing::SixthPower)];
    let ChosenPair { style, .. } = setup.forces.pair.as_mut().ok_or_else(|| no_style("pair"))?;
    while let Some(keyword) = words.keyword(&["mix", "shift", "tail", "table", "tabinner", "compute"])? {
        match keyword {
            "mix" => style.modify(PairOption::Mix(words.choice("the mixing rule", &rules)?)),
            "shift" => style.modify(PairOption::Shift(words.yes_or_no(keyword)?)),
            "tail" => style.modify(PairOption::Tail(words.yes_or_no(keyword)?)),
            "compute" => words.only(keyword, true)?,
            // These size LAMMPS's look-up table of the error function, which is not used here.
            _ => drop(words.non_negative(keyword)?),
        }
    }
    Ok(())
}
