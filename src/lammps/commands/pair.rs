//! `pair_style`, `pair_coeff` and `pair_modify`.

use crate::error::{Cause, Error, Result};
use crate::forcefield::{Coefficients, Coulomb, Cut, Eam, Mixing, Pair};
use crate::input::atom_files::potential;
use crate::input::atom_files::potential::Potential;
use crate::lammps::System;
use crate::lammps::language::words::{Words, lacking};
use crate::particles::TypeFamily;
use std::path::PathBuf;

/// On each rank, with the copies that rehearsals make.
const BYTES_PER_PAIR: usize = 512;

pub fn pair_style(system: &mut System, words: &mut Words) -> Result<()> {
    let style = system.style_of("pair_style", words)?;
    let forces = &mut system.forces;
    // The same style again keeps its coefficients, but not their cutoffs.
    let kept = forces.field.pair.take().filter(|_| forces.pair_style == style);
    forces.pair_style = style;
    if kept.is_none() {
        forces.potentials.clear();
    }
    forces.field.pair = match (style, kept) {
        ("none", _) => None,
        ("eam" | "eam/alloy", kept) => kept.or(Some(Pair::Eam(Eam::default()))),
        (_, kept) => {
            let mut cut = if let Some(Pair::Cut(cut)) = kept { cut } else { Cut::default() };
            let (first, has_lj, has_coulomb) =
                (words.positive("the cutoff")?, style.contains("lj"), style.contains("coul"));
            let second = optional_cutoff(words, has_lj && has_coulomb)?.unwrap_or(first);
            cut.lj_cutoff = has_lj.then_some(first);
            cut.coulomb = has_coulomb.then_some(Coulomb { cutoff: second, long: style.ends_with("long") });
            cut.given.values_mut().for_each(|own| (own.lj_cutoff, own.coulomb_cutoff) = (None, None));
            Some(Pair::Cut(cut))
        }
    };
    Ok(())
}

fn optional_cutoff(words: &mut Words, is_allowed: bool) -> Result<Option<f64>> {
    (is_allowed && words.peek().is_some()).then(|| words.non_negative("the cutoff")).transpose()
}

pub fn pair_coeff(system: &mut System, words: &mut Words) -> Result<()> {
    let (firsts, seconds) = (system.types(TypeFamily::Atom, words)?, system.types(TypeFamily::Atom, words)?);
    let is_one = firsts.len() == 1 && seconds.len() == 1;
    let pairs =
        firsts.flat_map(|a| seconds.clone().filter(move |&b| is_one || a <= b).map(move |b| [a.min(b), a.max(b)]));
    if pairs.clone().next().is_none() {
        return Err(Error::input("the first types must not all be above the second"));
    }
    let types = system.roll()?.types();
    if let Some(Pair::Cut(cut)) = &system.forces.field.pair {
        let new = pairs.clone().count().min((types * (types + 1) / 2).saturating_sub(cut.given.len()));
        if let Some(shortage) = system.shortage((new * BYTES_PER_PAIR * system.comm.size()) as f64) {
            return Err(Error::new(
                Cause::OutOfMemory,
                format!("{new} pairs of types {shortage}; give like pairs only, to be mixed"),
            ));
        }
    }
    match (&mut system.forces.field.pair, system.forces.pair_style) {
        (None, _) => Err(Error::input("a pair_style must come first")),
        (Some(Pair::Cut(cut)), _) => {
            let mut given = Coefficients::default();
            if cut.lj_cutoff.is_some() {
                (given.epsilon, given.sigma) = (words.number("epsilon")?, words.non_negative("sigma")?);
                given.lj_cutoff = optional_cutoff(words, true)?;
            }
            if cut.coulomb.is_some_and(|coulomb| !coulomb.long) {
                given.coulomb_cutoff = optional_cutoff(words, true)?.or(given.lj_cutoff);
            }
            cut.given.extend(pairs.map(|pair| (pair, given)));
            Ok(())
        }
        (_, "eam") => {
            let path = potential_file(system, words)?;
            let mass = read(system, potential::funcfl(&[&path]))?.masses[0];
            system.forces.potentials.resize(types, None);
            for [kind, _] in pairs.filter(|[a, b]| a == b) {
                (system.forces.potentials[kind], system.roll_mut()?.masses[kind]) = (Some(path.clone()), Some(mass));
            }
            let paths: Vec<_> = system.forces.potentials.iter().map_while(Clone::clone).collect();
            // Until the last type has its file, the field lacks the elements of the others.
            let eam = if paths.is_empty() { Eam::default() } else { read(system, potential::funcfl(&paths))?.eam };
            system.forces.field.pair = Some(Pair::Eam(eam));
            Ok(())
        }
        _ => {
            let (path, elements) = (potential_file(system, words)?, words.rest());
            if pairs.count() != types * (types + 1) / 2 || elements.len() != types {
                return Err(Error::input(format!(
                    "give `* *`, the file, and the element of each of the {types} types"
                )));
            }
            let Potential { eam, masses, .. } = read(system, potential::setfl(&path, &elements))?;
            system.roll_mut()?.masses = masses.into_iter().map(Some).collect();
            system.forces.field.pair = Some(Pair::Eam(eam));
            Ok(())
        }
    }
}

fn potential_file(system: &mut System, words: &mut Words) -> Result<PathBuf> {
    let path = potential::find(&system.input(words.word("the potential file")?));
    system.files.inputs.insert(path.clone());
    Ok(path)
}

fn read(system: &System, potential: Result<Potential>) -> Result<Potential> {
    let potential = system.comm.agree(potential)?;
    match potential.units.iter().find(|(_, units)| units != system.units.name) {
        Some((path, units)) => Err(lacking(format_args!("converting {} from {units:.20} units", path.display()))),
        None => Ok(potential),
    }
}

pub fn pair_modify(system: &mut System, words: &mut Words) -> Result<()> {
    let mixings =
        [("geometric", Mixing::Geometric), ("arithmetic", Mixing::Arithmetic), ("sixthpower", Mixing::SixthPower)];
    let mut unused = Cut::default();
    let cut = match &mut system.forces.field.pair {
        Some(Pair::Cut(cut)) => cut,
        Some(Pair::Eam(_)) => &mut unused,
        None => return Err(Error::input("a pair_style must come first")),
    };
    while let Some(keyword) = words.keyword(&["mix", "shift", "tail", "table", "tabinner", "compute"])? {
        match keyword {
            "mix" => cut.mixing = words.choice("the mixing rule", &mixings)?,
            "shift" => cut.shift = words.yes(keyword)?,
            "tail" => cut.tail = words.yes(keyword)?,
            "compute" => words.only(keyword, true)?,
            // No look-up table stands in for the error function.
            _ => drop(words.non_negative(keyword)?),
        }
    }
    Ok(())
}
